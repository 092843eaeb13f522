//! Cutting a part down to what an undo is to take back: the paths that were named, or only its losses.

use std::path::PathBuf;

use super::{FileChange, Part, Weight, is_within};
use crate::snapshots::content::Content;
use crate::text;

impl Part {
    /// Leaves only the changes to the files and the index entries at or below `paths`.
    pub(super) fn keep_only(&mut self, paths: &[PathBuf]) {
        let root = self.root_path();
        let is_named = |path: &String| {
            let whole = root.join(text::to_path(path));
            paths.iter().any(|named| whole.starts_with(named))
        };

        let mut index = std::mem::take(&mut self.index);
        let lost_git_directory = self.lost_git_directory.take();
        self.forget_history();
        index.retain(|path, _| is_named(path) && lost_git_directory.is_none());
        self.index = index;
        // A lost git directory stays noted, since the committed files come from its objects.
        self.lost_git_directory = lost_git_directory;

        self.files.retain(|path, _| is_named(path));
        // A file that is asked for by name comes back even if it changes by itself.
        for file in self.files.values_mut() {
            file.change.weight = file.change.weight.max(Weight::Routine);
        }
    }

    /// Takes out the new uncommitted files, except those in a directory that stands where a file has to come back.
    pub(super) fn leave_out_new_files(&mut self) {
        let replaced: Vec<String> = self
            .files
            .iter()
            .filter(|(_, file)| file.before().is_file_or_link())
            .map(|(path, _)| path.clone())
            .collect();
        self.files.retain(|path, file| {
            let is_new = *file.before() == Content::Absent && file.leaves_uncommitted();
            !is_new || replaced.iter().any(|above| is_within(path, above))
        });
    }

    /// Leaves of the refs only those that were dropped, and HEAD only if it was lost or stood on one of those.
    pub(super) fn keep_only_lost_history(&mut self) {
        self.refs.retain(|_, change| change.weight >= Weight::Name);
        // The commits that a ref has gained may not be the step's, so where it was left counts as unknown.
        for change in self.refs.values_mut() {
            change.after.take_if(|tip| tip.is_some());
        }
        self.stash_added.clear();

        let branch = self
            .head
            .as_ref()
            .and_then(|head| head.before.branch.as_ref());
        let was_on_dropped_ref = branch.is_some_and(|branch| self.refs.contains_key(branch));
        if self.lost_head().is_none() && !was_on_dropped_ref {
            self.head = None;
        }
    }

    /// Leaves of the files and the index only the losses, and what has to go back with HEAD. It follows
    /// [`keep_only_lost_history`](Self::keep_only_lost_history), which decides whether HEAD does.
    pub(super) fn keep_only_lost_files(&mut self) {
        // A file that was given new content may be someone's later edit. One that was deleted or reset is not.
        let is_sure_loss = |file: &FileChange| file.is_loss() && !file.leaves_uncommitted();
        let has_sure_loss = self.files.values().any(is_sure_loss);

        self.files.retain(|path, file| {
            if file.leaves_uncommitted() {
                file.is_loss() && !has_sure_loss
            } else if file.change.weight >= Weight::Output {
                true
            } else if self.index.contains_key(path) {
                // git changed it, so it goes back only if HEAD does.
                self.head.is_some()
            } else {
                *file.after() == Content::Absent
            }
        });
        self.index
            .retain(|path, change| change.weight.is_loss() || self.files.contains_key(path));
    }
}
