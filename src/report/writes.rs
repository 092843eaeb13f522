//! The lines that receipts give: one for each item and each branch, and one for any other write.

use super::gathering::quoted;
use super::{Line, Summary, Topic};
use crate::audit::Entry;
use crate::github::RESTORABLE;
use crate::model::{Item, ItemKind};
use crate::receipts::{ChangedItem, Confirmation, Deed, Receipt, Tip, is_plain_url};
use crate::text;

/// For a thing with more writes than this, the way back is the whole session's.
const MAX_CHAINED: usize = 3;

/// The deed of a write that changed nothing.
const UNCHANGED: &str = "left as it was";

/// All that one session did to one item or one branch.
struct Story {
    line: Line,
    /// The issue or pull request, if it is about one.
    item: Option<Item>,
    /// Such as "opened", each with how often.
    deeds: Vec<(String, usize)>,
    /// The receipts that can be taken back, oldest first.
    ids: Vec<String>,
}

impl Story {
    fn new(topic: Topic, name: String, item: Option<Item>) -> Self {
        Self {
            line: Line::new(topic, name),
            item,
            deeds: Vec::new(),
            ids: Vec::new(),
        }
    }

    fn add(&mut self, deed: String, receipt: &Receipt, can_be_undone: bool) {
        let deed = match &receipt.undoes {
            Some(_) => format!("{deed} by an undo"),
            None => deed,
        };
        match self.deeds.iter_mut().find(|(known, _)| *known == deed) {
            Some((_, count)) => *count += 1,
            None => self.deeds.push((deed, 1)),
        }

        if let Some(undone) = &receipt.undoes {
            self.ids
                .retain(|id| id != undone && !undone.starts_with("--session"));
        } else if can_be_undone && !self.ids.contains(&receipt.id) {
            self.ids.push(receipt.id.clone());
        }
    }

    fn into_line(mut self, session: Option<&str>) -> Line {
        if self.deeds.len() > 1 {
            self.deeds.retain(|(deed, _)| deed != UNCHANGED);
        }
        let deeds = self.deeds.iter().map(|(deed, count)| match count {
            1 => deed.clone(),
            _ => format!("{deed} {count} times"),
        });
        self.line.text += &format!(": {}", Vec::from_iter(deeds).join(", "));

        let undos = self
            .ids
            .iter()
            .rev()
            .map(|id| format!("agent-system undo {id}"));
        self.line.command = match session {
            Some(session) if self.ids.len() > MAX_CHAINED => {
                Some(format!("agent-system undo --session {session}"))
            }
            _ => undos.reduce(|later, earlier| format!("{later} && {earlier}")),
        };
        self.line
    }
}

pub(super) fn add<'a>(summary: &mut Summary, entries: impl Iterator<Item = &'a Entry>) {
    let mut stories = Vec::new();
    for entry in entries.filter(|entry| entry.was_allowed() && entry.error.is_none()) {
        let receipt = entry.receipt.as_ref();
        let Some(receipt) = receipt.filter(|receipt| receipt.result != Confirmation::Unseen) else {
            let is_write = entry.receipt.is_some()
                || (entry.leaves_the_machine() && !entry.has_rule("gh.local"));
            if is_write && entry.class != "read" {
                summary.lines.push(unconfirmed(entry));
            }
            continue;
        };

        add_refs(summary, &mut stories, entry, receipt);
        for changed in receipt.changed_items() {
            add_item(&mut stories, entry, receipt, changed);
        }
        let is_bare =
            receipt.items.is_empty() && receipt.refs.is_empty() && !entry.has_rule("git.push");
        if is_bare && receipt.result == Confirmation::Succeeded {
            summary.lines.push(other_write(entry, receipt));
        }
    }

    for story in stories {
        let number = story
            .item
            .as_ref()
            .and_then(|it| Some(format!("{} #{}", it.repository.as_ref()?, it.number?)));
        match story.item.as_ref().map(|item| item.kind) {
            Some(ItemKind::PullRequest) => summary.lists.pull_requests.extend(number),
            _ => summary.lists.issues.extend(number),
        }
        summary
            .lines
            .push(story.into_line(summary.session.as_deref()));
    }
}

fn unconfirmed(entry: &Entry) -> Line {
    let marks = ["git.push.to-protected", "gh.publish", "gh.others-work"];
    let marks: Vec<&str> = marks
        .into_iter()
        .filter(|rule| entry.has_rule(rule))
        .collect();
    let marks = if marks.is_empty() {
        String::new()
    } else {
        format!(" ({})", marks.join(", "))
    };

    let text = format!(
        "{} was let through{marks}, and its result was not seen",
        quoted(&entry.command)
    );
    Line {
        command: entry
            .snapshot
            .as_ref()
            .map(|id| format!("agent-system undo {id}")),
        ..Line::new(Topic::Unconfirmed, text)
    }
}

/// A write to something that is neither an item nor a ref.
fn other_write(entry: &Entry, receipt: &Receipt) -> Line {
    let topic = if entry.has_rule("gh.publish") {
        Topic::Public
    } else if entry.has_rule("git.push.to-protected") {
        Topic::Protected
    } else if entry.is_hazard() || entry.class == "unknown" {
        Topic::Hazard
    } else {
        Topic::GitHub
    };
    Line {
        url: receipt.url.clone().filter(|url| is_plain_url(url)),
        ..Line::new(topic, quoted(&entry.command))
    }
}

fn add_refs(summary: &mut Summary, stories: &mut Vec<Story>, entry: &Entry, receipt: &Receipt) {
    let is_for_good = entry.stakes.as_deref() == Some("lost") && receipt.undoes.is_none();
    let mut new_tags = Vec::new();

    for moved in receipt.moved_refs() {
        let short = moved.name.trim_start_matches("refs/heads/");
        let listed = moved
            .repository
            .as_ref()
            .map_or(short.to_owned(), |it| format!("{it} {short}"));
        if moved.new != Tip::Absent && !summary.lists.pushes.contains(&listed) {
            summary.lists.pushes.push(listed);
        }

        if let Some(tag) = moved.name.strip_prefix("refs/tags/")
            && moved.old == Tip::Absent
            && receipt.undoes.is_none()
        {
            new_tags.push((tag, moved));
            continue;
        }

        let name = moved.shown();
        let known = stories.iter().rposition(|story| story.line.text == name);
        let story = story_at(stories, known, || Story::new(Topic::Push, name, None));
        let deed = match (&moved.old, &moved.new) {
            (_, Tip::Absent) => "deleted",
            (Tip::Absent, _) => "created",
            _ if entry.is_hazard() && entry.stakes.as_deref() != Some("nothing") => "forced",
            _ => "pushed to",
        };
        story.add(deed.to_owned(), receipt, moved.old != Tip::Unknown);

        if moved.is_protected {
            story.line.topic = Topic::Protected;
        } else if is_for_good && moved.old != Tip::Absent {
            story.line.topic = story.line.topic.min(Topic::Hazard);
        }
    }

    if let Some((_, first)) = new_tags.first() {
        let names: Vec<&str> = new_tags.iter().map(|(tag, _)| *tag).collect();
        let place = first.repository.as_ref().or(first.remote.as_ref());
        let text = format!(
            "{} to {}",
            names.join(", "),
            place.map_or("a remote", String::as_str)
        );
        summary.lines.push(Line {
            command: Some(format!("agent-system undo {}", receipt.id)),
            ..Line::new(Topic::Tag, text)
        });
    }
}

/// The story at the index `known`. If there is none, a `new` one is added.
fn story_at(
    stories: &mut Vec<Story>,
    known: Option<usize>,
    new: impl FnOnce() -> Story,
) -> &mut Story {
    let index = known.unwrap_or(stories.len());
    if known.is_none() {
        stories.push(new());
    }
    &mut stories[index]
}

/// The item whose story `changed` belongs to: itself, or for a comment or a review what that is on.
fn subject_of(entry: &Entry, changed: &ChangedItem) -> Item {
    let mut item = changed.item.clone();
    if item.parent.is_some() {
        let is_on_pull = matches!(item.kind, ItemKind::ReviewComment | ItemKind::Review)
            || entry.command.starts_with("gh pr ")
            || changed
                .url
                .as_ref()
                .is_some_and(|url| url.contains("/pull/"));
        item.kind = if is_on_pull {
            ItemKind::PullRequest
        } else {
            ItemKind::Issue
        };
        item.number = item.parent.take();
    }
    item
}

fn add_item(stories: &mut Vec<Story>, entry: &Entry, receipt: &Receipt, changed: &ChangedItem) {
    let item = subject_of(entry, changed);
    let topic = match item.kind {
        ItemKind::PullRequest => Topic::PullRequest,
        ItemKind::Issue => Topic::Issue,
        _ => Topic::GitHub,
    };

    let known = stories
        .iter()
        .rposition(|story| story.item.as_ref().is_some_and(|its| its.is_same_as(&item)));
    let story = story_at(stories, known, || {
        let title = changed
            .title
            .as_ref()
            .map(|it| format!(" \"{}\"", text::shortened(it, 60)));
        Story::new(
            topic,
            format!("{item}{}", title.unwrap_or_default()),
            item.kind.has_state().then(|| item.clone()),
        )
    });

    let url = changed.url.clone().filter(|url| is_plain_url(url));
    if story.line.url.is_none() || !changed.item.kind.is_comment() {
        story.line.url = url.or(story.line.url.take());
    }

    let mut deed = deed_in_words(entry, changed);
    if changed.is_others && receipt.undoes.is_none() {
        story.line.topic = Topic::OthersWork;
        deed += &format!(
            " (written by {})",
            changed.author.as_deref().unwrap_or("someone")
        );
    } else if matches!(changed.deed, Deed::Merged | Deed::Queued | Deed::Deleted)
        && receipt.undoes.is_none()
    {
        story.line.topic = story.line.topic.min(Topic::Hazard);
    }
    let can_be_undone = match changed.deed {
        Deed::Made => changed.item.kind != ItemKind::Release,
        Deed::Changed if deed == UNCHANGED => false,
        Deed::Changed => changed
            .fields
            .keys()
            .any(|it| RESTORABLE.contains(&it.as_str())),
        _ => false,
    };
    story.add(deed, receipt, can_be_undone);
    if changed.deed == Deed::Merged {
        story.ids.clear();
    }
}

fn deed_in_words(entry: &Entry, changed: &ChangedItem) -> String {
    let kind = changed.item.kind;
    let words = match changed.deed {
        Deed::Made if kind.is_comment() => "commented",
        Deed::Made if kind.has_state() => "opened",
        Deed::Made => "created",
        Deed::Deleted if kind.is_comment() => "comment deleted",
        Deed::Deleted => "deleted for good",
        Deed::Queued => "set to merge",
        Deed::Merged => "merged for good",
        Deed::Touched if entry.has_rule("gh.pr.review") => "reviewed",
        Deed::Touched => return quoted(&entry.command),
        Deed::Changed if kind.is_comment() => "comment edited",
        Deed::Changed => {
            let fields = changed
                .fields
                .keys()
                .filter(|field| !field.starts_with("state"));
            let mut deeds: Vec<String> = fields.map(|field| format!("{field} changed")).collect();
            match changed.new_state() {
                Some("open") => deeds.push("reopened".to_owned()),
                Some(_) => deeds.push("closed".to_owned()),
                None => {}
            }
            return if deeds.is_empty() {
                UNCHANGED.to_owned()
            } else {
                deeds.join(", ")
            };
        }
    };
    words.to_owned()
}
