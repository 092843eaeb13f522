//! Planning what becomes of the stash.

use std::collections::HashSet;

use super::TreePlan;
use crate::git::StashEntry;
use crate::snapshots::step::Part;
use crate::snapshots::undo::files::FilePlan;

impl TreePlan<'_> {
    /// Plans to put the dropped entries back. Whether the added ones go is for [`settle_stash`](Self::settle_stash).
    pub(super) fn plan_stash(&mut self, newest_first: &[&Part]) {
        let mut stash = self.now.stash.clone();
        for part in newest_first {
            stash = with_dropped_entries(stash, part);
            self.stashed.extend(part.stash_added.iter().cloned());
        }
        self.stash = Some((self.now.stash.clone(), stash));
    }

    /// Drops the entries that the steps have added, if all that they hold comes back to the work tree.
    pub(super) fn settle_stash(&mut self, files: &FilePlan) {
        let is_all_back = !self.only_losses && files.left_alone.is_empty();
        if let Some((_, wanted)) = self.stash.as_mut().filter(|_| is_all_back) {
            wanted.retain(|entry| !self.stashed.contains(entry));
        }
        self.stash.take_if(|(now, wanted)| now == wanted);
    }
}

/// When `entry` was made, in seconds since 1970.
fn seconds(entry: &StashEntry) -> Option<i64> {
    entry.date.split(' ').next()?.parse().ok()
}

/// Merges the entries that `part` has dropped back in by their dates. Both lists are oldest first.
fn with_dropped_entries(mut stash: Vec<StashEntry>, part: &Part) -> Vec<StashEntry> {
    // An undo that was killed may have left an entry twice.
    let mut seen = HashSet::new();
    stash.retain(|entry| seen.insert(entry.clone()) || part.stash_dropped.is_empty());
    for dropped in &part.stash_dropped {
        if !seen.insert(dropped.entry.clone()) {
            continue;
        }
        let date = seconds(&dropped.entry);
        let older = stash.iter().filter(|entry| seconds(entry) < date).count();
        let not_newer = stash.iter().filter(|entry| seconds(entry) <= date).count();
        stash.insert(dropped.depth.clamp(older, not_newer), dropped.entry.clone());
    }
    stash
}
