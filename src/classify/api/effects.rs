//! The narrower ids of a request, and the branches that it adds commits to.
//!
//! A parameter that cannot be seen is taken to have the value that gives the most away: a review approves, a
//! repository is public, and a commit goes to the default branch.

use serde_json::Value;

use super::{ApiRequest, is_unseen, member};
use crate::classify::narrower::{APPROVE, COMMENT, PUBLISH, PUSH_TAG};
use crate::classify::{Assessment, BranchChange, RemoteBranch, Rule};
use crate::model::Location;

const COMMENT_ROUTES: [&str; 5] = [
    "R/issues|pulls|commits/*/comments",
    "R/issues|pulls/comments/*",
    "R/comments/*",
    "R/pulls/*/comments/*/replies",
    "gists/*/comments/**",
];

const REVIEW_ROUTES: [&str; 3] = [
    "R/pulls/*/reviews",
    "R/pulls/*/reviews/*",
    "R/pulls/*/reviews/*/events",
];

const COMMENT_MUTATIONS: [&str; 9] = [
    "addComment",
    "updateIssueComment",
    "addDiscussionComment",
    "updateDiscussionComment",
    "addPullRequestReviewComment",
    "addPullRequestReviewThread",
    "addPullRequestReviewThreadReply",
    "updatePullRequestReview",
    "updatePullRequestReviewComment",
];

/// Each value that a request gives `key`.
fn values(request: &ApiRequest, key: &str) -> Vec<Value> {
    let sets = request.parameter_sets(Some(key));
    let values = sets.iter().map(|set| member(set, key).clone());
    values.filter(|value| !value.is_null()).collect()
}

fn may_be(value: &Value, word: &str) -> bool {
    match value {
        Value::Bool(switch) => switch.to_string() == word,
        Value::String(text) => is_unseen(value) || text.eq_ignore_ascii_case(word),
        _ => false,
    }
}

/// Whether `request` may give `key` the value `word`.
fn may_have(request: &ApiRequest, key: &str, word: &str) -> bool {
    values(request, key).iter().any(|value| may_be(value, word))
}

fn is_tag(name: &Value) -> bool {
    name.as_str().is_some_and(|it| it.starts_with("refs/tags/"))
}

fn of_review(events: &[Value]) -> &'static Rule {
    if events.iter().any(|event| may_be(event, "approve")) {
        &APPROVE
    } else {
        &COMMENT
    }
}

/// The narrower id of a POST, PUT or PATCH.
pub(super) fn narrower_of_route(request: &ApiRequest) -> Option<&'static Rule> {
    let route = request.route;
    if route.matches_any(&COMMENT_ROUTES) {
        return Some(&COMMENT);
    }
    if route.matches_any(&REVIEW_ROUTES) {
        return Some(of_review(&values(request, "event")));
    }
    if route.matches("R/git/refs") {
        return values(request, "ref")
            .iter()
            .any(is_tag)
            .then_some(&PUSH_TAG);
    }
    if route.matches("gists") {
        return may_have(request, "public", "true").then_some(&PUBLISH);
    }
    if route.matches_any(&["user/repos", "orgs/*/repos", "R/generate"]) {
        let is_public_by_default =
            values(request, "private").is_empty() && values(request, "visibility").is_empty();
        let is_public = is_public_by_default
            || may_have(request, "private", "false")
            || may_have(request, "visibility", "public");
        return is_public.then_some(&PUBLISH);
    }
    None
}

pub(super) fn narrower_of_mutation(name: &str, input: &Value) -> Option<&'static Rule> {
    match name {
        "addPullRequestReview" | "submitPullRequestReview" => {
            Some(of_review(&[member(input, "event").clone()]))
        }
        "createRef" => is_tag(member(input, "name")).then_some(&PUSH_TAG),
        "createRepository" | "cloneTemplateRepository" => {
            may_be(member(input, "visibility"), "public").then_some(&PUBLISH)
        }
        _ => COMMENT_MUTATIONS.contains(&name).then_some(&COMMENT),
    }
}

/// Records the branch that a route commits to, or merges into.
pub(super) fn branch_of_route(request: &ApiRequest, assessment: &mut Assessment) {
    let route = request.route;
    let key = if route.matches("R/contents/**") || route.matches("R/merge-upstream") {
        "branch"
    } else if route.matches("R/merges") {
        "base"
    } else if route.matches("R/git/refs") {
        "ref"
    } else {
        return;
    };

    let names = values(request, key);
    if names.is_empty() && key != "ref" {
        advances(&Value::Null, assessment);
    }
    for name in &names {
        advances(name, assessment);
    }
}

/// `name` is a branch or a full ref. Anything else stands for the default branch.
pub(super) fn advances(name: &Value, assessment: &mut Assessment) {
    let name = name
        .as_str()
        .filter(|it| !it.is_empty() && !is_unseen(name));
    let branch = name.map(|name| name.trim_start_matches("refs/heads/"));
    if !branch.is_some_and(|branch| branch.starts_with("refs/")) {
        let branch = RemoteBranch::on_github(&Location::default(), branch, BranchChange::Advance);
        assessment.remote_branches.push(branch);
    }
}
