//! Node ids, by which GraphQL mutations name what they change.
//!
//! `resolveReviewThread(input: {threadId: "PRRT_…"})` says nothing of its repository. So a [`Mutation`] keeps its ids,
//! and once the rest of the verdict allows the call, the pipeline asks GitHub what they are with [`QUERY`]. A ref's id
//! also holds the ref's name. That format is not promised, so it is decoded only in order to refuse.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use serde_json::Value;

use super::is_unseen;
use crate::classify::{Assessment, BranchChange, Finding, RemoteBranch, git};
use crate::model::{Location, RepositoryAddress};

/// GitHub looks up no more than this many at once.
pub const MAX_IDS: usize = 100;

pub const QUERY: &str = "query($ids: [ID!]!) { nodes(ids: $ids) { __typename \
    ... on Repository { ...named } \
    ... on RepositoryNode { repository { ...named } } \
    ... on PullRequestReviewThread { repository { ...named } } \
    ... on Label { repository { ...named } } \
    ... on Milestone { repository { ...named } } \
    ... on Release { repository { ...named } } \
    ... on CheckRun { repository { ...named } } \
    ... on CheckSuite { repository { ...named } } \
    ... on Ref { prefix name target { oid } repository { ...named } } \
    ... on Comment { author { __typename login } body } \
    ... on Labelable { labels(first: 100) { nodes { name } } } \
    ... on Assignable { assignees(first: 100) { nodes { login } } } \
    ... on Issue { url title closed stateReason } \
    ... on PullRequest { url title closed baseRefName headRefName headRefOid headRepository { nameWithOwner } } \
    ... on IssueComment { url } \
    ... on PullRequestReview { url } \
    ... on PullRequestReviewComment { url } \
    ... on DiscussionComment { discussion { repository { ...named } } } \
    } } fragment named on Repository { nameWithOwner defaultBranchRef { name } }";

/// A mutation names these, as an assignee or a reviewer, without changing them.
const PEOPLE: [&str; 4] = ["User", "Bot", "Team", "Mannequin"];

/// These keys end like those of an id, but name nothing that a mutation changes: they hold a value that it picks from a
/// list of the organisation's, or the caller's own text. A mutation that has no other id is of no known repository.
const NOT_CHANGED: [&str; 9] = [
    "appId",
    "clientMutationId",
    "externalId",
    "fieldId",
    "issueFieldId",
    "issueTypeId",
    "multiSelectOptionIds",
    "singleSelectOptionId",
    "statusId",
];

#[derive(Debug, Clone)]
pub struct Mutation {
    /// Empty if they cannot all be seen.
    pub ids: Vec<String>,
    /// What it does to a ref that it names by id.
    pub ref_change: Option<BranchChange>,
    /// What it does to refs that it names outright, in a repository that it names by id.
    pub named_refs: Vec<(String, BranchChange)>,
}

impl Mutation {
    /// One that changes the node with this id, and no ref.
    pub fn of_node(id: &str) -> Self {
        Self {
            ids: ids_in(&id.into()),
            ref_change: None,
            named_refs: Vec::new(),
        }
    }

    pub fn ref_changes(&self) -> impl Iterator<Item = BranchChange> {
        let named = self.named_refs.iter().map(|(_, change)| *change);
        named.chain(self.ref_change)
    }

    pub fn replaces_a_ref(&self) -> bool {
        self.ref_changes().any(|it| it == BranchChange::Replace)
    }

    /// The nodes that it changes. Null stands for one that is not known, so there is always at least one.
    fn changed_nodes<'a>(&self, known: &HashMap<String, &'a Value>) -> Vec<&'a Value> {
        let mut nodes = Vec::new();
        for id in &self.ids {
            let node = known.get(id).copied().unwrap_or(&Value::Null);
            if !PEOPLE.iter().any(|kind| node["__typename"] == *kind) {
                nodes.push(node);
            }
        }

        if nodes.is_empty() {
            nodes.push(&Value::Null);
        }
        nodes
    }

    /// The branches that it changes, if `node` is one of its ids.
    fn branches_in(&self, node: &Value) -> Vec<RemoteBranch> {
        let Some(repository) = repository_of(node) else {
            return Vec::new();
        };
        let default = repository["defaultBranchRef"]["name"].as_str();

        let mut changes: Vec<(&str, BranchChange)> = Vec::new();
        for (name, change) in &self.named_refs {
            changes.push((name.trim_start_matches("refs/heads/"), *change));
        }
        if node["prefix"] == "refs/heads/" {
            changes.extend(node["name"].as_str().zip(self.ref_change));
        }

        changes
            .into_iter()
            .filter(|(name, _)| !name.starts_with("refs/"))
            .map(|(name, change)| RemoteBranch {
                known_default: default.map(str::to_owned),
                ..RemoteBranch::on_github(&Location::default(), Some(name), change)
            })
            .collect()
    }
}

/// The ids in a mutation's input. There are none to go by if a part that could hold one cannot be seen.
pub(super) fn ids_in(input: &Value) -> Vec<String> {
    let mut ids = Vec::new();
    let mut pending = vec![(true, input)];
    while let Some((may_be_id, value)) = pending.pop() {
        match value {
            _ if may_be_id && is_unseen(value) => return Vec::new(),
            Value::String(id) if may_be_id => ids.push(id.clone()),
            Value::Array(items) => pending.extend(items.iter().map(|item| (may_be_id, item))),
            Value::Object(fields) => {
                pending.extend(fields.iter().map(|(key, field)| (names_id(key), field)))
            }
            _ => {}
        }
    }
    ids
}

fn names_id(key: &str) -> bool {
    let is_id = matches!(key, "id" | "inReplyTo") || key.ends_with("Id") || key.ends_with("Ids");
    is_id && !NOT_CHANGED.contains(&key)
}

/// Both the old ids and those that start with `REF_` are base64, and end in the ref's name.
pub(super) fn ref_named_by(id: &str) -> Option<String> {
    let encoded = id.trim_start_matches("REF_").trim_end_matches('=');
    let bytes = URL_SAFE_NO_PAD
        .decode(encoded)
        .or_else(|_| STANDARD_NO_PAD.decode(encoded))
        .ok()?;

    let decoded = String::from_utf8_lossy(&bytes);
    decoded
        .find("refs/")
        .map(|start| decoded[start..].to_owned())
}

fn repository_of(node: &Value) -> Option<&Value> {
    let places = [node, &node["repository"], &node["discussion"]["repository"]];
    places
        .into_iter()
        .find(|it| it["nameWithOwner"].is_string())
}

impl Assessment {
    pub fn node_ids(&self) -> Vec<&str> {
        let ids = self.mutations.iter().flat_map(|it| &it.ids);
        let mut ids: Vec<&str> = ids.map(String::as_str).collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    /// Takes in GitHub's answer to [`QUERY`] for [`Self::node_ids`].
    ///
    /// The answers are matched by position. An object has an old id and a new one, and GitHub may answer with either.
    /// A mutation with a node that is not known stays of no known repository; if it replaces a ref, that could be any.
    pub fn resolve_nodes(&mut self, nodes: &[Value]) {
        let ids = self.node_ids();
        let mut known = HashMap::new();
        if ids.len() == nodes.len() {
            known.extend(ids.into_iter().map(str::to_owned).zip(nodes));
        }

        let mut written = Vec::new();
        for mutation in std::mem::take(&mut self.mutations) {
            for node in mutation.changed_nodes(&known) {
                let name = repository_of(node).and_then(|it| it["nameWithOwner"].as_str());
                if name.is_none() && mutation.replaces_a_ref() {
                    let reason = "GitHub did not say which ref it would replace";
                    self.push(Finding::new(&git::rules::UNANSWERED).because(reason));
                }
                written.push(name.map(|name| RepositoryAddress::GitHub(name.to_ascii_lowercase())));
                self.remote_branches.extend(mutation.branches_in(node));
            }
        }

        let first = written.iter().flatten().next();
        for finding in &mut self.findings {
            if super::rules::changes_github(finding.rule) && finding.target.repository.is_none() {
                finding.target.repository = first.cloned();
            }
        }
        self.also_writes_to.extend(written);
    }
}
