//! Other people's things on GitHub: one read of each item, just before the write.
//!
//! It gives the author, for `gh.others-work`, and the earlier state, for the receipt. An item that cannot be read is
//! someone else's. A new item or a review changes nothing that is there, so it costs no read.

use std::cell::LazyCell;

use serde_json::Value;

use super::call::Call;
use crate::audit::{self, Entry};
use crate::classify::narrower::{BULK, OTHERS_ITEM, PUSH_TAG};
use crate::classify::{Act, Edit, Finding, ItemName, ItemWrite, NewTip, RefName, RefWrite};
use crate::failure::{Failure, Result};
use crate::github::{Found, RESTORABLE, comparable, is_text};
use crate::model::{Item, ItemKind, RepositoryAddress, Target};
use crate::receipts::{ChangedItem, Deed, FieldChange, MovedRef, Receipt, Tip};
use crate::text;

/// Each takes a request. Any more that one call changes count as unread.
const MAX_READS: usize = 50;

/// `gh.bulk` is given to each such issue or pull request.
const BULK_EVERY: usize = 20;

impl Call<'_> {
    pub(super) fn look_up_items(&mut self) {
        let writes = self.assessment.item_writes.clone();
        let (mut found, mut failure) = (Vec::new(), None);
        for (index, write) in writes.iter().enumerate() {
            let is_read = write.needs_earlier_state() && index < MAX_READS;
            let read = if is_read { self.read(write) } else { Ok(None) };
            found.push(read.map_err(|it| failure = Some(it)).ok().flatten());
        }
        let refs = self.assessment.ref_writes.iter().take(MAX_READS);
        let refs = refs.filter_map(|write| self.planned_ref(write, found.last()));
        self.looked_up.refs = refs.collect();
        self.fail_if_not_signed_in();

        let history = LazyCell::new(|| self.sessions_writes());
        let (mut items, mut findings) = (Vec::new(), Vec::new());
        let posts_nothing = self.skips_its_comment(&found);
        for (write, earlier) in writes.iter().zip(&found) {
            if posts_nothing && matches!(write.act, Act::Make(_)) {
                continue;
            }
            let mut changed = planned(write, earlier.as_ref());
            // `gh pr close BRANCH --comment` comments on what the next write reads.
            if let (ItemName::Head(_), Some(Some(closed))) = (&write.name, found.last()) {
                changed.item.parent = closed.item.number.filter(|_| write.kind.is_comment());
            }

            let mut finding = self.others_item(write, &changed, || &history);
            if changed.author.is_none() {
                finding = finding.map(|it| it.advising(advice_on_unread(failure.as_ref())));
            }
            changed.is_others = finding.is_some();
            findings.extend(finding);
            items.push(changed);
        }

        let count = items
            .iter()
            .filter(|item| item.is_opened_or_closed())
            .count();
        if count > 0 && count + opened_or_closed_since_last_ask(&history) >= BULK_EVERY {
            findings.push(Finding::new(&BULK));
        }
        for write in &writes {
            findings.extend(self.new_tag_of_release(write));
        }

        drop(history);
        self.looked_up.items = items;
        if !findings.is_empty() {
            for finding in findings {
                self.assessment.push(finding);
            }
            self.decide_again();
        }
    }

    /// Whether it is gh's `close` or `reopen` of an item that has that state already. gh then leaves out `--comment` too.
    /// `found` has the earlier state for each of the call's writes.
    fn skips_its_comment(&self, found: &[Option<Found>]) -> bool {
        let last = (self.assessment.item_writes.last(), found.last());
        let (Some(write), Some(Some(item))) = last else {
            return false;
        };
        has_state_already(write, item) && !self.assessment.family().starts_with("gh api")
    }

    /// `None` if it is not there, or cannot be named.
    fn read(&self, write: &ItemWrite) -> Result<Option<Found>> {
        let known = known_of(write);
        match &write.name {
            ItemName::Unknown => Ok(None),
            ItemName::Node(id) => Ok(self.node(id).map(|node| Found::of_node(write.kind, node))),
            ItemName::LastCommentOn(parent) => {
                let github = self.github()?;
                let parent = match &**parent {
                    ItemName::Number(number) => Some(*number),
                    name => github.find(&known, name)?.and_then(|it| it.item.number),
                };
                if parent.is_none() {
                    return Ok(None);
                }
                let comments = github.siblings(&Item { parent, ..known })?;
                let login = self.login()?;
                Ok(comments.into_iter().find(|it| it.is_by(&login)))
            }
            name => self.github()?.find(&known, name),
        }
    }

    /// The finding, if the write closes, rewrites or merges what is not the agent's.
    fn others_item<'h>(
        &self,
        write: &ItemWrite,
        changed: &ChangedItem,
        history: impl Fn() -> &'h Vec<Entry>,
    ) -> Option<Finding> {
        let verb = match write.act {
            // gh itself picks one of the caller's own.
            _ if matches!(write.name, ItemName::LastCommentOn(_)) => return None,
            Act::Merge | Act::QueueMerge => "merge",
            Act::Delete => "delete",
            _ if write.closes() => "close",
            _ if write.replaces_text() => "replace the text of",
            _ => return None,
        };

        let why = match &changed.author {
            None => "whose author GitHub did not say".to_owned(),
            Some(author) if verb == "merge" && self.agent().session.is_some() => {
                if has_made(history(), &changed.item) {
                    return None;
                }
                format!("by {author}, which this session did not open")
            }
            Some(author) => {
                // Where only GitHub knows the login, the log may spare that request.
                let is_declared = self.agent().manifest.github.username.is_some();
                if (!is_declared && has_made(history(), &changed.item))
                    || self
                        .login()
                        .is_ok_and(|login| login.eq_ignore_ascii_case(author))
                {
                    return None;
                }
                format!("which {author} wrote")
            }
        };

        let title = changed.title.as_ref();
        let title = title.map_or(String::new(), |it| {
            format!(" \"{}\"", text::shortened(it, 60))
        });
        let repository = changed
            .item
            .repository
            .clone()
            .map(RepositoryAddress::GitHub);
        let finding = Finding::new(&OTHERS_ITEM)
            .because(format!("it would {verb} {}{title}, {why}", changed.item));
        Some(finding.on(Target::repository(repository)))
    }

    /// The session's entries that have a receipt.
    fn sessions_writes(&self) -> Vec<Entry> {
        let (Ok(state), Some(session)) = (self.agent().state(), &self.agent().session) else {
            return Vec::new();
        };
        let mut entries = audit::with_receipts(state, &session.id).unwrap_or_default();
        entries.retain(|entry| entry.session.as_ref() == Some(&session.id));
        entries
    }

    /// GitHub makes a release's tag if that is not there. It is asked only if that would stop the call.
    fn new_tag_of_release(&self, write: &ItemWrite) -> Option<Finding> {
        let (ItemKind::Release, Act::Make(edits)) = (write.kind, &write.act) else {
            return None;
        };
        let Edit::Set(Value::String(tag)) = edits.get("tag_name")? else {
            return None;
        };
        let is_draft = edits.get("draft") == Some(&Edit::Set(true.into()));
        if is_draft || !self.caller.stops(&PUSH_TAG) {
            return None;
        }

        let (repository, name) = (write.repository.as_ref()?, format!("refs/tags/{tag}"));
        let is_there = matches!(self.github().ok()?.tip(repository, &name), Ok(Some(_)));
        (!is_there).then(|| {
            Finding::new(&PUSH_TAG).because(format!("it would make the tag {tag} on GitHub"))
        })
    }

    /// A ref that is changed through the API, with its tip. `last_item` is what the call's last write has read.
    fn planned_ref(&self, write: &RefWrite, last_item: Option<&Option<Found>>) -> Option<MovedRef> {
        let mut repository = write.repository.clone();
        let (name, mut old) = match &write.name {
            RefName::New(name) => (name.clone(), Tip::Absent),
            RefName::Full(name) => (name.clone(), Tip::Unknown),
            RefName::DefaultBranch => {
                let branch = self.github().ok()?.default_branch(repository.as_ref()?)?;
                (format!("refs/heads/{branch}"), Tip::Unknown)
            }
            RefName::HeadOf(name) => {
                let pull_request = last_item.cloned().flatten().or_else(|| {
                    self.read(&ItemWrite {
                        repository: repository.clone(),
                        kind: ItemKind::PullRequest,
                        name: name.clone(),
                        act: Act::Touch,
                    })
                    .ok()?
                })?;
                let is_open = pull_request.is_open();
                let head = pull_request.head?;
                repository = head.repository.or(repository);
                let tip = match head.tip {
                    Some(tip) if is_open => Tip::from(Some(tip)),
                    // A closed pull request no longer follows its branch.
                    _ => Tip::Unknown,
                };
                (format!("refs/heads/{}", head.branch), tip)
            }
            // The node is a repository, and then the write names the ref. Or it is the ref itself.
            RefName::Node(id, name) => {
                let node = self.node(id)?;
                let of_ref = node["repository"]["nameWithOwner"].as_str();
                repository = node["nameWithOwner"]
                    .as_str()
                    .or(of_ref)
                    .map(str::to_lowercase);
                let name = match name {
                    Some(name) => name.clone(),
                    None => [node["prefix"].as_str()?, node["name"].as_str()?].concat(),
                };
                match node["target"]["oid"].as_str() {
                    Some(tip) => (name, Tip::from(Some(tip.to_owned()))),
                    None => (name, Tip::Unknown),
                }
            }
        };

        if old == Tip::Unknown
            && let Ok(github) = self.github()
            && let Ok(tip) = github.tip(repository.as_ref()?, &name)
        {
            old = tip.into();
        }
        Some(MovedRef {
            repository,
            name,
            old,
            new: match &write.new {
                NewTip::Deleted => Tip::Absent,
                NewTip::At(tip) => Tip::At(tip.clone()),
                NewTip::Unseen => Tip::Unknown,
            },
            ..MovedRef::default()
        })
    }
}

/// Whether `write` only gives `item` the state that it is in.
fn has_state_already(write: &ItemWrite, item: &Found) -> bool {
    let Act::Change(edits) = &write.act else {
        return false;
    };
    let state = item.fields.get("state").cloned().map(Edit::Set);
    state.is_some() && edits.get("state") == state.as_ref()
}

/// The usual advice is for someone else's item, and this one may well be the agent's own.
fn advice_on_unread(failure: Option<&Failure>) -> String {
    match failure {
        Some(failure) => format!("try again once this is mended: {}", failure.cause),
        None => "check that it exists, and that the agent's token can read it".to_owned(),
    }
}

fn has_made(history: &[Entry], item: &Item) -> bool {
    let receipts = history.iter().filter_map(|entry| entry.receipt.as_ref());
    receipts
        .flat_map(Receipt::changed_items)
        .any(|it| it.deed == Deed::Made && it.item.is_same_as(item))
}

fn opened_or_closed_since_last_ask(history: &[Entry]) -> usize {
    let recent = history
        .iter()
        .rev()
        .take_while(|entry| !entry.has_rule(BULK.id));
    recent
        .filter_map(|entry| entry.receipt.as_ref())
        .filter(|receipt| receipt.undoes.is_none())
        .flat_map(Receipt::changed_items)
        .filter(|changed| changed.is_opened_or_closed())
        .count()
}

/// What the command itself says of its item.
pub(super) fn known_of(write: &ItemWrite) -> Item {
    let (number, parent) = match (&write.name, &write.act) {
        (ItemName::Number(parent), Act::Make(_)) => (None, Some(*parent)),
        (ItemName::Number(number), _) => (Some(*number), None),
        (ItemName::Review { id, on }, _) => (Some(*id), Some(*on)),
        _ => (None, None),
    };
    Item {
        kind: write.kind,
        repository: write.repository.clone(),
        number,
        parent,
    }
}

/// What the write will have done, if it succeeds.
fn planned(write: &ItemWrite, earlier: Option<&Found>) -> ChangedItem {
    let mut changed = ChangedItem {
        item: earlier.map_or(known_of(write), |found| found.item.clone()),
        deed: match write.act {
            Act::Make(_) => Deed::Made,
            Act::Change(_) => Deed::Changed,
            Act::Delete => Deed::Deleted,
            Act::Merge => Deed::Merged,
            Act::QueueMerge => Deed::Queued,
            Act::Touch => Deed::Touched,
        },
        url: earlier.and_then(|found| found.url.clone()),
        title: before(earlier, "title").and_then(|title| title.as_str().map(str::to_owned)),
        author: earlier.and_then(|found| found.author.clone()),
        is_others: false,
        is_confirmed: false,
        fields: Default::default(),
    };

    if let Act::Make(edits) = &write.act
        && let Some(Edit::Set(Value::String(title))) = edits.get("title").or(edits.get("tag_name"))
    {
        changed.title = Some(title.clone());
    }
    for (field, after) in fields_written(&write.act, earlier) {
        let change = FieldChange {
            before: before(earlier, &field),
            whole_text: None,
            after: after.map(|value| comparable(&field, &value)),
        };
        changed.fields.insert(field, change);
    }
    changed
}

/// The fields that a receipt notes for `act`, each with its new value if that is known and may be kept.
fn fields_written(act: &Act, earlier: Option<&Found>) -> Vec<(String, Option<Value>)> {
    let mut fields = Vec::new();
    match act {
        Act::Make(edits) => {
            for (field, edit) in edits {
                if is_text(field) || field == "tag_name" {
                    fields.push((field.clone(), after(edit, None)));
                }
            }
        }
        Act::Change(edits) => {
            for (field, edit) in edits.iter().take(MAX_READS) {
                // The value of any other field is of no use to an undo, and may be a secret.
                let is_kept = RESTORABLE.contains(&field.as_str());
                let value = after(edit, before(earlier, field)).filter(|_| is_kept);
                fields.push((text::shortened(field, 40), value));
            }
            // To close it again, an undo needs the reason that it had.
            if edits.get("state") == Some(&Edit::Set("open".into()))
                && before(earlier, "state_reason").is_some()
            {
                fields.push(("state_reason".to_owned(), Some("reopened".into())));
            }
        }
        Act::Delete => {
            for field in ["title", "name", "body"] {
                if before(earlier, field).is_some() {
                    fields.push((field.to_owned(), None));
                }
            }
        }
        Act::Merge => fields.push(("state".to_owned(), Some("closed".into()))),
        Act::QueueMerge | Act::Touch => {}
    }
    fields
}

fn before(earlier: Option<&Found>, field: &str) -> Option<Value> {
    earlier?.fields.get(field).cloned()
}

fn after(edit: &Edit, before: Option<Value>) -> Option<Value> {
    match edit {
        Edit::Set(value) => Some(value.clone()),
        Edit::Unseen => None,
        Edit::Members { added, removed } => {
            let before = before?;
            let names = before.as_array()?.iter().filter_map(Value::as_str);
            let names = names.chain(added.iter().map(String::as_str));
            let removed: Vec<String> = removed.iter().map(|name| name.to_lowercase()).collect();
            Some(
                names
                    .filter(|name| !removed.contains(&name.to_lowercase()))
                    .collect(),
            )
        }
    }
}
