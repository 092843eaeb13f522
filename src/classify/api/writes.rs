//! The items and refs that a REST request or a mutation writes.

use serde_json::Value;

use super::{ApiRequest, Route, is_unseen, member, nodes, one_or_more};
use crate::classify::{
    Act, Assessment, Edit, Edits, ItemName, ItemWrite, NewTip, RefName, RefWrite,
};
use crate::git::is_object_id;
use crate::model::ItemKind::{self, *};

/// The routes of one item, whose last segment is its number.
const ITEMS: [(&str, ItemKind); 6] = [
    ("R/issues/comments/*", Comment),
    ("R/pulls/comments/*", ReviewComment),
    ("R/comments/*", CommitComment),
    ("R/issues/*", Issue),
    ("R/pulls/*", PullRequest),
    ("R/releases/*", Release),
];

/// The routes that make one.
const COLLECTIONS: [(&str, ItemKind); 7] = [
    ("R/issues", Issue),
    ("R/pulls", PullRequest),
    ("R/releases", Release),
    ("R/issues/*/comments", Comment),
    ("R/pulls/*/comments", ReviewComment),
    ("R/pulls/*/comments/*/replies", ReviewComment),
    ("R/commits/*/comments", CommitComment),
];

/// In a route, these come after `repos/OWNER/NAME`.
const SECTION: usize = 3;

pub(super) fn of_route(request: &ApiRequest, assessment: &mut Assessment) {
    let repository = request.route.repository();
    let repository = repository.and_then(|it| it.on_github().map(str::to_owned));

    if let Some((name, new)) = ref_of_route(request) {
        assessment.ref_writes.push(RefWrite {
            repository,
            name,
            new,
        });
    } else if let Some((kind, name, act)) = item_of_route(request) {
        assessment.item_writes.push(ItemWrite {
            repository,
            kind,
            name,
            act,
        });
    }
}

fn ref_of_route(request: &ApiRequest) -> Option<(RefName, NewTip)> {
    let route = request.route;
    if !route.matches("R/git/refs/**") {
        return None;
    }

    let path = route.segments[SECTION + 2..].join("/");
    let name = format!("refs/{}", path.trim_start_matches("refs/"));
    if request.method == "DELETE" {
        return Some((RefName::Full(name), NewTip::Deleted));
    }

    let edits = edits_of(request);
    let new = text_in(&edits, "sha").map_or(NewTip::Unseen, tip);
    match path.is_empty() {
        true => Some((RefName::New(text_in(&edits, "ref")?.to_owned()), new)),
        false => Some((RefName::Full(name), new)),
    }
}

/// The kind that goes with the first of the patterns in `table` that matches `route`.
fn kind_in(table: &[(&str, ItemKind)], route: &Route) -> Option<ItemKind> {
    let (_, kind) = table.iter().find(|(pattern, _)| route.matches(pattern))?;
    Some(*kind)
}

fn item_of_route(request: &ApiRequest) -> Option<(ItemKind, ItemName, Act)> {
    let route = request.route;
    let deletes = request.method == "DELETE";
    if let Some(kind) = kind_in(&ITEMS, route) {
        let act = match deletes {
            true => Act::Delete,
            false => Act::Change(edits_of(request)),
        };
        return Some((kind, numbered(route.segments.last()), act));
    }

    let name = numbered(route.segments.get(SECTION + 1));
    if route.matches("R/pulls/*/reviews/*") && !deletes {
        let name = match (name, numbered(route.segments.last())) {
            (ItemName::Number(on), ItemName::Number(id)) => ItemName::Review { id, on },
            _ => ItemName::Unknown,
        };
        return Some((Review, name, Act::Change(edits_of(request))));
    }
    if !deletes && let Some(kind) = kind_in(&COLLECTIONS, route) {
        return Some((kind, name, Act::Make(edits_of(request))));
    }

    let kind = kind_in(
        &[("R/issues/*/**", Issue), ("R/pulls/*/**", PullRequest)],
        route,
    )?;
    let act = if route.matches("R/pulls/*/merge") {
        Act::Merge
    } else if route.matches("R/pulls/*/merge-async") {
        Act::QueueMerge
    } else if route.matches("R/issues/*/labels|assignees/**") {
        let field = route.segments[SECTION + 2].to_ascii_lowercase();
        setting(&field, members_edit(request, &field))
    } else if name == ItemName::Unknown {
        return None;
    } else {
        Act::Touch
    };
    Some((kind, name, act))
}

fn numbered(segment: Option<&String>) -> ItemName {
    let number = segment.and_then(|it| it.parse().ok());
    number.map_or(ItemName::Unknown, ItemName::Number)
}

/// For the routes that add, remove or replace labels or assignees.
fn members_edit(request: &ApiRequest, field: &str) -> Edit {
    let named = match request.route.segments.get(SECTION + 3..) {
        Some(name @ [_, ..]) => vec![name.join("/")],
        _ if request.method == "DELETE" && field == "labels" => {
            return Edit::Set(Value::Array(Vec::new()));
        }
        _ => match edits_of(request).remove(field) {
            Some(Edit::Set(Value::Array(names))) => {
                let names = names.iter().filter_map(Value::as_str);
                names.map(str::to_owned).collect()
            }
            _ => return Edit::Unseen,
        },
    };

    match request.method.as_str() {
        "PUT" => Edit::Set(named.into()),
        "DELETE" => Edit::Members {
            added: Vec::new(),
            removed: named,
        },
        _ => Edit::Members {
            added: named,
            removed: Vec::new(),
        },
    }
}

/// A request's parameters. A body that cannot be seen may close its item, and replace its text.
fn edits_of(request: &ApiRequest) -> Edits {
    let mut edits = Edits::new();
    let mut sets = vec![request.route.query()];
    sets.extend(request.parameters.peek());

    for set in &sets {
        match set {
            Value::Object(fields) => {
                edits.extend(fields.iter().map(|(key, it)| (key.clone(), edit_to(it))));
            }
            _ => edits.extend(["title", "body", "state"].map(|it| (it.to_owned(), Edit::Unseen))),
        }
    }
    edits
}

fn edit_to(value: &Value) -> Edit {
    match value {
        Value::Array(items) if !items.iter().all(|it| it.is_string() && !is_unseen(it)) => {
            Edit::Unseen
        }
        _ if is_unseen(value) => Edit::Unseen,
        _ => Edit::Set(value.clone()),
    }
}

fn text_in<'a>(edits: &'a Edits, field: &str) -> Option<&'a str> {
    match edits.get(field)? {
        Edit::Set(value) => value.as_str(),
        _ => None,
    }
}

fn tip(object: &str) -> NewTip {
    if is_object_id(object) {
        NewTip::At(object.to_ascii_lowercase())
    } else if object.bytes().all(|digit| digit == b'0') {
        NewTip::Deleted
    } else {
        NewTip::Unseen
    }
}

pub(super) fn of_mutation(name: &str, input: &Value, assessment: &mut Assessment) {
    assessment.ref_writes.extend(refs_of_mutation(name, input));

    let Some((kind, id_key, act)) = item_of_mutation(name, input) else {
        return;
    };
    assessment.item_writes.push(ItemWrite {
        repository: None,
        kind,
        name: id_in(input, id_key).map_or(ItemName::Unknown, ItemName::Node),
        act,
    });
}

fn id_in(input: &Value, key: &str) -> Option<String> {
    nodes::ids_in(member(input, key)).pop()
}

/// The change of just one field.
fn setting(field: &str, edit: Edit) -> Act {
    Act::Change(Edits::from([(field.to_owned(), edit)]))
}

fn setting_state(state: &str) -> Act {
    setting("state", Edit::Set(state.into()))
}

/// The sort of item, the key of the input that has its id, and what is done to it.
fn item_of_mutation(name: &str, input: &Value) -> Option<(ItemKind, &'static str, Act)> {
    let change = || Act::Change(edits_of_input(input));
    let make = || Act::Make(edits_of_input(input));

    Some(match name {
        "createIssue" => (Issue, "", make()),
        "createPullRequest" | "revertPullRequest" => (PullRequest, "", make()),
        "addComment" => (Comment, "subjectId", make()),
        "closeIssue" => (Issue, "issueId", setting_state("closed")),
        "reopenIssue" => (Issue, "issueId", setting_state("open")),
        "updateIssue" => (Issue, "id", change()),
        "deleteIssue" => (Issue, "issueId", Act::Delete),
        "closePullRequest" => (PullRequest, "pullRequestId", setting_state("closed")),
        "reopenPullRequest" => (PullRequest, "pullRequestId", setting_state("open")),
        "updatePullRequest" => (PullRequest, "pullRequestId", change()),
        "mergePullRequest" => (PullRequest, "pullRequestId", Act::Merge),
        "enablePullRequestAutoMerge" | "enqueuePullRequest" => {
            (PullRequest, "pullRequestId", Act::QueueMerge)
        }
        "updateIssueComment" => (Comment, "id", change()),
        "updateDiscussionComment" => (Comment, "commentId", change()),
        "updatePullRequestReview" => (Review, "pullRequestReviewId", change()),
        "updatePullRequestReviewComment" => (ReviewComment, "pullRequestReviewCommentId", change()),
        "deleteIssueComment" | "deleteDiscussionComment" => (Comment, "id", Act::Delete),
        "deletePullRequestReviewComment" => (ReviewComment, "id", Act::Delete),
        "addLabelsToLabelable" | "removeLabelsFromLabelable" | "clearLabelsFromLabelable" => {
            (Issue, "labelableId", setting("labels", Edit::Unseen))
        }
        "addAssigneesToAssignable"
        | "removeAssigneesFromAssignable"
        | "replaceActorsForAssignable" => {
            (Issue, "assignableId", setting("assignees", Edit::Unseen))
        }
        _ => return None,
    })
}

/// A mutation names labels and people by their ids, so only a later read shows what they have become.
fn edits_of_input(input: &Value) -> Edits {
    let mut edits = Edits::new();
    for (key, field) in [
        ("title", "title"),
        ("body", "body"),
        ("state", "state"),
        ("stateInput", "state"),
        ("baseRefName", "base"),
        ("labelIds", "labels"),
        ("assigneeIds", "assignees"),
        ("milestoneId", "milestone"),
    ] {
        let edit = match (key, member(input, key)) {
            (_, Value::Null) => continue,
            ("title" | "body" | "baseRefName", value) => edit_to(value),
            ("state", Value::String(state)) => edit_to(&state.to_ascii_lowercase().into()),
            _ => Edit::Unseen,
        };
        edits.insert(field.to_owned(), edit);
    }
    edits
}

fn refs_of_mutation(name: &str, input: &Value) -> Vec<RefWrite> {
    let write = |id_key: &str, name: Option<&str>, new: &Value| {
        let name = name.map(|name| format!("refs/{}", name.trim_start_matches("refs/")));
        Some(RefWrite {
            repository: None,
            name: RefName::Node(id_in(input, id_key)?, name),
            new: new.as_str().map_or(NewTip::Unseen, tip),
        })
    };

    match name {
        "deleteRef" => Vec::from_iter(write("refId", None, &"0".into())),
        "updateRef" => Vec::from_iter(write("refId", None, &input["oid"])),
        "createRef" => Vec::from_iter(write("repositoryId", input["name"].as_str(), &input["oid"])),
        "updateRefs" => one_or_more(&input["refUpdates"])
            .iter()
            .take(nodes::MAX_IDS)
            .filter_map(|update| {
                write("repositoryId", update["name"].as_str(), &update["afterOid"])
            })
            .collect(),
        "updatePullRequestBranch" => {
            Vec::from_iter(id_in(input, "pullRequestId").map(|id| RefWrite {
                repository: None,
                name: RefName::HeadOf(ItemName::Node(id)),
                new: NewTip::Unseen,
            }))
        }
        _ => Vec::new(),
    }
}
