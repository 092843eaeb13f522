//! Planning what becomes of the index.

use std::collections::BTreeMap;

use super::TreePlan;
use crate::git::{Index, Repo, Staging};
use crate::snapshots::step::Change;
use crate::snapshots::undo::files::FilePlan;
use crate::snapshots::undo::{Force, Terms, Tree};

impl<'a> TreePlan<'a> {
    /// Plans to put each entry back. One that has been staged anew since stays, unless the old one was a loss or the
    /// undo is forced.
    pub(super) fn plan_index(&mut self, tree: &'a Tree<'a>, now: Index, terms: Terms) {
        let mut wanted: BTreeMap<String, Staging> = BTreeMap::new();
        let mut in_the_way = Vec::new();
        for (part, _) in self.parts(tree).into_iter().rev() {
            for (path, change) in &part.index {
                let is_loss = change.weight.is_loss();
                if self.only_losses && !is_loss {
                    continue;
                }
                let current = wanted
                    .get(path)
                    .cloned()
                    .unwrap_or_else(|| now.staging(path));
                if is_staged_anew(change, &current) {
                    if !is_loss && terms.force == Force::No {
                        continue;
                    }
                    if is_loss && has_staged_work(&tree.preview.repo, path, &current) {
                        in_the_way.push(path.clone());
                    }
                }
                wanted.insert(path.clone(), with_later_flags(change, &current));
            }
        }
        wanted.retain(|path, staging| *staging != now.staging(path));
        self.index = wanted;
        self.staged_in_the_way = in_the_way;
        self.index_now = Some(now);
    }

    /// Fills `restaged` with the tracked files that are written in the work tree `number`, and whose entries stay.
    pub(super) fn plan_restaging(&mut self, number: usize, files: &FilePlan) {
        let Some(now) = &self.index_now else { return };
        for (_, entry) in files.changes() {
            let is_written = entry.tree == number && entry.wanted.content.file().is_some();
            if !is_written || self.index.contains_key(&entry.path) {
                continue;
            }
            let staging = now.staging(&entry.path);
            if staging.blob().is_some() {
                self.restaged.insert(entry.path.clone(), staging);
            }
        }
    }
}

/// Whether `current` is known to be neither side of `change`.
fn is_staged_anew(change: &Change<Staging>, current: &Staging) -> bool {
    change.after.as_ref().is_some_and(|after| {
        current.entries != after.entries && current.entries != change.before.entries
    })
}

/// Whether this entry has something that HEAD lacks.
fn has_staged_work(repo: &Repo, path: &str, staging: &Staging) -> bool {
    let committed = repo
        .objects(&[format!("HEAD:{path}")])
        .ok()
        .and_then(|mut found| found.pop()?);
    staging
        .objects()
        .any(|object| Some(object) != committed.as_deref())
}

/// The entry as it was, but with any flag that has been set since the step.
fn with_later_flags(change: &Change<Staging>, now: &Staging) -> Staging {
    let mut wanted = change.before.clone();
    if let Some(after) = change.after.as_ref().filter(|_| wanted.blob().is_some()) {
        wanted.assume_unchanged |= now.assume_unchanged && !after.assume_unchanged;
        wanted.skip_worktree |= now.skip_worktree && !after.skip_worktree;
    }
    wanted
}
