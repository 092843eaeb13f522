//! The items and refs that gh's own commands write.

use super::{Gh, changes_github};
use crate::classify::api::named_repository;
use crate::classify::{Act, DYNAMIC, Edit, Edits, ItemName, ItemWrite, NewTip, RefName, RefWrite};
use crate::model::{Direction, Item, ItemKind, RepositoryAddress};
use crate::text;

/// The flags of `edit` that only say where to find the item, or that `edits` reads by name.
const READ_BY_NAME: [&str; 14] = [
    "add-assignee",
    "add-label",
    "attach",
    "base",
    "body",
    "body-file",
    "notes",
    "notes-file",
    "remove-assignee",
    "remove-label",
    "repo",
    "tag",
    "title",
    "verify-tag",
];

pub(super) fn record(gh: &mut Gh) {
    let mut findings = gh.assessment.findings.iter();
    let Some(finding) = findings.find(|it| changes_github(it.rule)) else {
        return;
    };
    let repository = name_of(finding.target.repository.as_ref());

    let items = match gh.command.split_once(' ') {
        _ if gh.command == "pr create" && gh.parsed.on("dry-run") => return,
        Some(("issue", verb)) => of_discussed(gh, &repository, ItemKind::Issue, verb),
        Some(("pr", verb)) => of_discussed(gh, &repository, ItemKind::PullRequest, verb),
        Some(("release", verb)) => Vec::from_iter(of_release(gh, &repository, verb)),
        _ => Vec::new(),
    };

    if let Some((name, new)) = replaced_ref(gh, items.last()) {
        gh.assessment.ref_writes.push(RefWrite {
            repository,
            name,
            new,
        });
    }
    gh.assessment.item_writes.extend(items);
}

fn name_of(repository: Option<&RepositoryAddress>) -> Option<String> {
    repository?.on_github().map(str::to_owned)
}

/// For `gh issue` and `gh pr`.
fn of_discussed(
    gh: &Gh,
    repository: &Option<String>,
    kind: ItemKind,
    verb: &str,
) -> Vec<ItemWrite> {
    let flags = gh.any_flags;
    let operands: Vec<Option<&str>> = match (verb, &gh.parsed.operands[..]) {
        ("edit", several @ [_, ..]) => several.iter().copied().map(Some).collect(),
        (_, operands) => vec![operands.first().copied()],
    };

    let mut writes = Vec::new();
    for operand in operands {
        let repository = match operand.filter(|it| it.contains("://")) {
            Some(url) => name_of(named_repository(gh.classifier.host(), url).as_ref()),
            None => repository.clone(),
        };
        let name = match verb {
            "create" | "revert" => ItemName::Unknown,
            _ => name_given_by(gh, kind, operand),
        };
        let write = |kind, name, act| ItemWrite {
            repository: repository.clone(),
            kind,
            name,
            act,
        };

        if let Some(comment) = flags.value("comment").filter(|_| verb != "review") {
            let edits = Edits::from([("body".to_owned(), set_to(comment))]);
            writes.push(write(ItemKind::Comment, name.clone(), Act::Make(edits)));
        }

        let last_comment = ItemName::LastCommentOn(Box::new(name.clone()));
        writes.push(match verb {
            "comment" if flags.on("delete-last") => {
                write(ItemKind::Comment, last_comment, Act::Delete)
            }
            "comment" if flags.on("edit-last") => {
                write(ItemKind::Comment, last_comment, Act::Change(edits(gh)))
            }
            "comment" => write(ItemKind::Comment, name, Act::Make(edits(gh))),
            "create" | "revert" => write(kind, name, Act::Make(edits(gh))),
            "edit" => write(kind, name, Act::Change(edits(gh))),
            "close" => write(kind, name, state("closed")),
            "reopen" => write(kind, name, state("open")),
            "delete" => write(kind, name, Act::Delete),
            "merge" if flags.on("auto") => write(kind, name, Act::QueueMerge),
            "merge" if !flags.on("disable-auto") => write(kind, name, Act::Merge),
            _ => write(kind, name, Act::Touch),
        });
    }
    writes
}

fn state(state: &str) -> Act {
    Act::Change(Edits::from([("state".to_owned(), set_to(state))]))
}

/// An operand is a number, a URL, or a pull request's branch. With none, it is the current branch's.
fn name_given_by(gh: &Gh, kind: ItemKind, operand: Option<&str>) -> ItemName {
    let Some(operand) = operand else {
        return of_current_branch(gh).unwrap_or(ItemName::Unknown);
    };

    let of_url = || Item::at_url(operand)?.number;
    match operand.trim_start_matches('#').parse().ok().or_else(of_url) {
        Some(number) => ItemName::Number(number),
        None if kind == ItemKind::PullRequest && !operand.contains(DYNAMIC) => {
            ItemName::Head(operand.to_owned())
        }
        None => ItemName::Unknown,
    }
}

fn of_current_branch(gh: &Gh) -> Option<ItemName> {
    let facts = gh.classifier.facts;
    let branch = facts.current_branch(gh.location).ok()??;
    let config = facts.config(gh.location).ok()?;
    let setting = |key: &str| config.get(&format!("branch.{branch}.{key}"));

    // That is how `gh pr checkout` follows a fork that cannot be pushed to.
    if let Some(rest) = setting("merge").and_then(|it| it.strip_prefix("refs/pull/")) {
        return rest.split('/').next()?.parse().ok().map(ItemName::Number);
    }

    let remote = setting("pushremote")
        .or(config.get("remote.pushdefault"))
        .or(setting("remote"))
        .unwrap_or("origin");
    let urls = facts.urls(gh.location, remote, Direction::Push).ok()?;
    let pushed_to = RepositoryAddress::at_url(gh.classifier.host(), urls.first()?);

    Some(ItemName::Head(
        match pushed_to.on_github().and_then(|name| name.split_once('/')) {
            Some((owner, _)) => format!("{owner}:{branch}"),
            None => branch,
        },
    ))
}

fn of_release(gh: &Gh, repository: &Option<String>, verb: &str) -> Option<ItemWrite> {
    let tag = gh.parsed.operand(0).filter(|it| !it.contains(DYNAMIC));
    let act = match verb {
        "create" => {
            let mut edits = edits(gh);
            edits.extend(tag.map(|tag| ("tag_name".to_owned(), set_to(tag))));
            Act::Make(edits)
        }
        "edit" => Act::Change(edits(gh)),
        "delete" => Act::Delete,
        _ => return None,
    };

    Some(ItemWrite {
        repository: repository.clone(),
        kind: ItemKind::Release,
        name: tag.map_or(ItemName::Unknown, |tag| ItemName::Tag(tag.to_owned())),
        act,
    })
}

/// What the flags of `create`, `edit` or `comment` say of the item's fields.
fn edits(gh: &Gh) -> Edits {
    let flags = gh.any_flags;
    let is_release = gh.command.starts_with("release ");
    let title = if is_release { "name" } else { "title" };
    let mut edits = Edits::new();

    for (flag, field) in [
        ("title", title),
        ("body", "body"),
        ("notes", "body"),
        ("base", "base"),
        ("tag", "tag_name"),
    ] {
        edits.extend(flags.value(flag).map(|it| (field.to_owned(), set_to(it))));
    }
    if let Some(file) = flags.value("body-file").or(flags.value("notes-file")) {
        let content = gh.classifier.facts.content(gh.location, file);
        let edit = content.map_or(Edit::Unseen, |bytes| set_to(&text::from_bytes(&bytes)));
        edits.insert("body".to_owned(), edit);
    }
    // gh adds links to the text.
    if flags.on("attach") {
        edits.insert("body".to_owned(), Edit::Unseen);
    }

    for (field, adding, removing) in [
        ("labels", "add-label", "remove-label"),
        ("assignees", "add-assignee", "remove-assignee"),
    ] {
        if flags.any(&[adding, removing]) {
            edits.insert(field.to_owned(), members(gh, adding, removing));
        }
    }

    for used in &gh.parsed.uses {
        if is_release && matches!(used.name, "draft" | "prerelease") {
            edits.insert(used.name.to_owned(), Edit::Set(used.on.into()));
        } else if gh.command.ends_with(" edit") && !READ_BY_NAME.contains(&used.name) {
            let field = used.name.trim_start_matches("add-");
            edits.insert(field.trim_start_matches("remove-").to_owned(), Edit::Unseen);
        }
    }
    edits
}

fn set_to(text: &str) -> Edit {
    match text.contains(DYNAMIC) {
        true => Edit::Unseen,
        false => Edit::Set(text.into()),
    }
}

fn members(gh: &Gh, adding: &'static str, removing: &'static str) -> Edit {
    let [added, removed] = [adding, removing].map(|flag| {
        let lists = gh.any_flags.values(flag);
        let names = lists.flat_map(|list| list.split(','));
        names.map(str::to_owned).collect::<Vec<_>>()
    });

    // gh writes `@me` out, and reads a list as CSV.
    let is_plain = |name: &String| !name.contains([DYNAMIC, '@', '"']);
    match added.iter().chain(&removed).all(is_plain) {
        true => Edit::Members { added, removed },
        false => Edit::Unseen,
    }
}

/// The ref that a flag has the command delete or overwrite.
fn replaced_ref(gh: &Gh, item: Option<&ItemWrite>) -> Option<(RefName, NewTip)> {
    let parsed = gh.parsed;
    let head = || Some(RefName::HeadOf(item?.name.clone()));

    match gh.command {
        "pr close" | "pr merge" if parsed.on("delete-branch") => Some((head()?, NewTip::Deleted)),
        "pr update-branch" if parsed.on("rebase") => Some((head()?, NewTip::Unseen)),
        "release delete" if parsed.on("cleanup-tag") => {
            let name = format!("refs/tags/{}", parsed.operand(0)?);
            Some((RefName::Full(name), NewTip::Deleted))
        }
        "repo sync" if parsed.on("force") && !parsed.operands.is_empty() => {
            let name = match parsed.value("branch") {
                Some(branch) => RefName::Full(format!("refs/heads/{branch}")),
                None => RefName::DefaultBranch,
            };
            Some((name, NewTip::Unseen))
        }
        _ => None,
    }
}
