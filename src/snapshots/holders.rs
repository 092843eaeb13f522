//! Whose uncommitted changes each file of a work tree holds: some sessions', the operator's, or both.
//!
//! Only what is certain is noted. Where two sessions with no hook share a work tree, nothing says which of them wrote a
//! file, so it is nobody's until one names it in `git add`. A change is the operator's if it was there when a session
//! began, or appeared between two tool calls.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::authors::Authors;
use super::checkpoint::tree::{Kind, Node};
use super::checkpoint::{DIRECTORY, Lock};
use super::open::{OpenStep, Role};
use super::scope::Root;
use super::step::{FileChange, Part};
use crate::failure::Result;
use crate::git::{RefFiles, Repository};
use crate::state::State;

/// Past this many files, a further one is nobody's.
const MAX_FILES: usize = 5000;

/// Someone who has uncommitted changes in a file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Holder {
    Operator,
    Session(String),
}

/// For each file, its holders, each with the commit that was checked out when it wrote there. A commit takes no
/// checkpoint, so a holder's changes are gone once HEAD has another version of the file than that commit.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Holders(pub BTreeMap<String, BTreeMap<Holder, Option<String>>>);

fn head_of(repository: &Repository) -> Option<String> {
    RefFiles::of(repository).head().commit
}

fn is_uncommitted_work(file: &FileChange) -> bool {
    let is_deleted_from_commit = file.was_committed || file.base.is_some();
    !file.is_ignored
        && !file.is_committed
        && (file.after().is_file_or_link() || is_deleted_from_commit)
}

impl Holders {
    /// The holders of a work tree's files, as of its last checkpoint.
    pub fn of(state: &State, repository: &Repository) -> Self {
        let name = format!("{DIRECTORY}/{}", Root::of(repository).key());
        Authors::load(state, &name).holders
    }

    fn add(&mut self, path: &str, holder: Option<&Holder>, head: &Option<String>) {
        if self.0.len() < MAX_FILES || self.0.contains_key(path) {
            let holders = self.0.entry(path.to_owned()).or_default();
            holders.extend(holder.map(|holder| (holder.clone(), head.clone())));
        }
    }

    /// Takes in the changes of `part`. `holder` is `None` where it is not certain who made them.
    pub(super) fn note(&mut self, part: &Part, holder: Option<&Holder>) {
        let Some(repository) = part.repository.as_ref().filter(|_| !part.files.is_empty()) else {
            return;
        };
        let head = match part.head_after() {
            Some(head) => head.commit.clone(),
            None => head_of(repository),
        };

        for (path, file) in &part.files {
            if file.was_committed || !is_uncommitted_work(file) {
                self.0.remove(path);
            }
            if is_uncommitted_work(file) {
                self.add(path, holder, &head);
            }
        }
    }

    /// As a session begins: the uncommitted files that no step has written are the operator's.
    pub(super) fn note_rest_as_operators(&mut self, tree: &Node, repository: &Repository) {
        let is_work = |node: &Node| {
            !node.is_ignored
                && matches!(
                    node.kind,
                    Kind::Leaf {
                        is_committed: false,
                        ..
                    }
                )
        };
        let head = head_of(repository);
        if self.0.len() >= MAX_FILES {
            self.0.retain(|path, _| tree.find(path).is_some());
        }

        for (path, _) in tree.all(is_work) {
            if !self.0.contains_key(&path) {
                self.add(&path, Some(&Holder::Operator), &head);
            }
        }
    }
}

/// The sessions with no hook that work in `root`.
fn without_hooks<'a>(open: &'a [OpenStep], root: &Root) -> impl Iterator<Item = &'a str> {
    let there = open.iter().filter(|step| {
        step.role == Role::Between && step.scope_in(root).is_some() && !step.is_dead()
    });
    there.filter_map(|step| step.origin.session.as_deref())
}

/// Whether another session than `session` has no hook, and works in `root`.
pub(super) fn is_shared_without_hooks(
    open: &[OpenStep],
    root: &Root,
    session: Option<&str>,
) -> bool {
    without_hooks(open, root).any(|other| Some(other) != session)
}

/// The other sessions in `repository` whose changes cannot be told from those of `session`.
pub fn mistakable_for(state: &State, repository: &Repository, session: &str) -> Vec<String> {
    let (open, root) = (OpenStep::all(state), Root::of(repository));
    let (own, others): (Vec<&str>, _) = without_hooks(&open, &root).partition(|id| *id == session);
    if own.is_empty() {
        return Vec::new();
    }
    others.into_iter().map(str::to_owned).collect()
}

/// Gives `session` those of `paths` that no other session holds, where no step can tell who wrote them.
pub fn claim(
    state: &State,
    repository: &Repository,
    session: &str,
    paths: &[String],
) -> Result<()> {
    let root = Root::of(repository);
    if !is_shared_without_hooks(&OpenStep::all(state), &root, Some(session)) {
        return Ok(());
    }

    let lock = Lock::on(state, &root)?;
    let mut authors = Authors::load(state, &lock.name);
    let (own, head) = (Holder::Session(session.to_owned()), head_of(repository));
    for path in paths {
        let mut holders = authors
            .holders
            .0
            .get(path)
            .into_iter()
            .flat_map(BTreeMap::keys);
        if holders.all(|holder| *holder == own) {
            authors.holders.add(path, Some(&own), &head);
        }
    }
    authors.save(state, &lock)
}
