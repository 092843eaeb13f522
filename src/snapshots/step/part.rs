//! All that changed in one work tree between two checkpoints.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Change, FileChange, Weight};
use crate::git::authored::MadeCommit;
use crate::git::{Head, Repository, Staging, StashEntry};
use crate::snapshots::content::Content;
use crate::text;

/// A stash entry that a step has removed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DroppedEntry {
    pub entry: StashEntry,
    /// How many entries were older.
    pub depth: usize,
    /// It was not applied first.
    #[serde(default = "yes")]
    pub is_loss: bool,
}

fn yes() -> bool {
    true
}

/// Where a remote's ref stood before a step deleted or replaced it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RemoteTip {
    pub remote: String,
    pub name: String,
    pub object: String,
}

impl RemoteTip {
    /// The command that puts it back on its remote.
    pub fn command(&self) -> String {
        let refspec = format!("{}:{}", self.object, self.name);
        format!(
            "git push --force {} {}",
            text::quoted(&self.remote),
            text::quoted(&refspec)
        )
    }
}

/// A git directory that a step deleted, broke or replaced.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LostGitDirectory {
    /// Its copy, in the step's directory.
    pub saved: String,
    pub head: Head,
    /// The HEAD of the repository that the step left in its place, if it left one.
    pub replaced_by: Option<Head>,
    pub weight: Weight,
}

/// What changed in one work tree between two checkpoints. Paths are relative to `root`.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Part {
    /// When it was seen, in microseconds since 1970. It grows from one checkpoint of a work tree to the next, even if
    /// the clock is put back.
    pub order: u64,
    pub root: String,
    pub repository: Option<Repository>,
    /// Where HEAD was, and where it is. Its branch may have moved while it stayed on that.
    pub head: Option<Change<Head>>,
    pub files: BTreeMap<String, FileChange>,
    pub index: BTreeMap<String, Change<Staging>>,
    /// The changed refs, by their full names. `None` stands for a ref that does not exist.
    pub refs: BTreeMap<String, Change<Option<String>>>,
    /// Files in the git directory, such as those of a merge in progress.
    pub git_files: BTreeMap<String, Change<Content>>,
    /// The changed keys of the repository's configuration, each with all its values.
    pub settings: BTreeMap<String, Change<Vec<String>>>,
    /// For the report: the commits that were made here.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<MadeCommit>,
    pub stash_dropped: Vec<DroppedEntry>,
    pub stash_added: Vec<StashEntry>,
    pub remote_tips: Vec<RemoteTip>,
    pub lost_git_directory: Option<LostGitDirectory>,
    /// The HEAD of a repository that it has made here. An undo leaves that, unless it stands in a lost one's place.
    pub new_repository: Option<Head>,
    /// The edits that git had put aside for a merge or a rebase were neither applied nor stashed.
    pub loses_autostash: bool,
    /// Commits that only a reflog or a stale worktree held.
    pub expired: BTreeSet<String>,
    /// How many commits no ref holds any longer.
    pub stranded_commits: usize,
    /// In the step's directory: packs with those commits and the staged content, and directories of objects.
    pub objects: Vec<String>,
    /// What was removed although it had not been saved.
    pub left_out: Vec<String>,
    /// The shim has named its losses already.
    pub was_told: bool,
    /// Only in a snapshot of release 0.1.0.
    pub revival: Option<Revival>,
}

/// What git has to check out again, since release 0.1.0 kept too little of it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Revival {
    Worktree,
    Submodule,
}

impl Part {
    pub fn root_path(&self) -> PathBuf {
        text::to_path(&self.root)
    }

    /// The absolute path of `path`.
    pub fn whole(&self, path: &str) -> PathBuf {
        self.root_path().join(text::to_path(path))
    }

    /// Whether its work tree is a linked worktree.
    pub fn is_linked(&self) -> bool {
        self.repository.as_ref().is_some_and(Repository::is_linked)
    }

    /// Whether its work tree has a repository, and not only a share in another's.
    pub fn has_own_repository(&self) -> bool {
        self.repository.is_some() && !self.is_linked()
    }

    /// Where it left HEAD, if that is known.
    pub fn head_after(&self) -> Option<&Head> {
        self.head.as_ref()?.after.as_ref()
    }

    /// The commit of a detached HEAD that nothing else held.
    pub fn lost_head(&self) -> Option<&str> {
        let left = self
            .head
            .as_ref()
            .filter(|head| head.weight.is_loss())
            .map(|head| &head.before);
        let removed = self
            .lost_git_directory
            .as_ref()
            .filter(|lost| lost.weight.is_loss())
            .map(|lost| &lost.head);
        left.or(removed)?.detached_commit()
    }

    /// Each ref that it has lost, with what that held.
    pub fn lost_tips(&self) -> Vec<(&str, &str)> {
        let lost = self
            .refs
            .iter()
            .filter(|(_, change)| change.weight >= Weight::Name);
        let refs =
            lost.filter_map(|(name, change)| Some((name.as_str(), change.before.as_deref()?)));
        let remote = self
            .remote_tips
            .iter()
            .map(|tip| (tip.name.as_str(), tip.object.as_str()));
        refs.chain(remote)
            .chain(self.lost_head().map(|commit| ("HEAD", commit)))
            .collect()
    }

    /// The change of HEAD, if HEAD itself may have moved, and not only the branch that it is on.
    pub fn moved_head(&self) -> Option<&Change<Head>> {
        let head = self.head.as_ref()?;
        match &head.after {
            Some(after) if after.is_same_place_as(&head.before) => None,
            _ => Some(head),
        }
    }

    /// The keys of its changed settings, but for those that git keeps for each branch.
    pub fn notable_settings(&self) -> impl Iterator<Item = &String> {
        self.settings
            .keys()
            .filter(|key| !key.starts_with("branch."))
    }

    /// The commit that was checked out before.
    pub fn old_commit(&self) -> Option<&str> {
        self.head.as_ref()?.before.commit.as_deref()
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
            && self.index.is_empty()
            && self.left_out.is_empty()
            && self.moved_head().is_none()
            && self.refs.is_empty()
            && self.git_files.is_empty()
            && self.settings.is_empty()
            && self.stash_dropped.is_empty()
            && self.stash_added.is_empty()
            && self.remote_tips.is_empty()
            && self.lost_git_directory.is_none()
            && self.new_repository.is_none()
    }

    /// The weight of its heaviest change.
    pub fn weight(&self) -> Weight {
        let of_files = self.files.values().map(|file| file.change.weight);
        let of_index = self.index.values().map(|change| change.weight);
        of_files
            .chain(of_index)
            .fold(self.weight_of_history(), Weight::max)
    }

    pub fn weight_of_history(&self) -> Weight {
        if self.loses_autostash
            || self.stash_dropped.iter().any(|dropped| dropped.is_loss)
            || !self.expired.is_empty()
            || !self.remote_tips.is_empty()
        {
            return Weight::Loss;
        }

        let of_refs = self.refs.values().map(|change| change.weight);
        let of_head = self.head.iter().map(|change| change.weight);
        let of_git_directory = self.lost_git_directory.iter().map(|lost| lost.weight);
        of_refs
            .chain(of_head)
            .chain(of_git_directory)
            .fold(Weight::Routine, Weight::max)
    }

    /// The commits and tags that an undo needs.
    pub fn old_tips(&self) -> Vec<&str> {
        let refs = self
            .refs
            .values()
            .filter_map(|change| change.before.as_ref());
        let stashed = self
            .stash_dropped
            .iter()
            .map(|dropped| &dropped.entry.commit);
        let remote = self.remote_tips.iter().map(|tip| &tip.object);
        let head = self
            .moved_head()
            .and_then(|head| head.before.commit.as_ref());
        refs.chain(stashed)
            .chain(remote)
            .chain(&self.expired)
            .chain(head)
            .map(String::as_str)
            .collect()
    }

    /// Leaves only its changes to files.
    pub(super) fn forget_history(&mut self) {
        *self = Self {
            order: self.order,
            root: std::mem::take(&mut self.root),
            repository: self.repository.take(),
            files: std::mem::take(&mut self.files),
            objects: std::mem::take(&mut self.objects),
            ..Self::default()
        };
    }

    /// Takes in the next part of the same work tree. See [`Change::then`].
    pub(super) fn then(&mut self, mut next: Self) {
        self.cancel_stash_entries(&mut next);
        for (path, file) in next.files {
            match self.files.get_mut(&path) {
                Some(known) if known.is_loss() || !file.is_loss() => {
                    known.is_committed = file.is_committed;
                    known.change.then(file.change);
                }
                _ => drop(self.files.insert(path, file)),
            }
        }
        join(&mut self.index, next.index);
        join(&mut self.refs, next.refs);
        join(&mut self.git_files, next.git_files);
        join(&mut self.settings, next.settings);
        match (&mut self.head, next.head) {
            (Some(head), Some(next)) => head.then(next),
            (head, next) => *head = head.take().or(next),
        }

        self.repository = self.repository.take().or(next.repository);
        self.lost_git_directory = self.lost_git_directory.take().or(next.lost_git_directory);
        self.commits.extend(next.commits);
        self.stash_dropped.extend(next.stash_dropped);
        self.stash_added.extend(next.stash_added);
        self.remote_tips.extend(next.remote_tips);
        self.loses_autostash |= next.loses_autostash;
        self.expired.extend(next.expired);
        self.stranded_commits += next.stranded_commits;
        self.objects.extend(next.objects);
        self.left_out.extend(next.left_out);
    }

    /// Cancels the stash entries that this part made against those that `next` dropped. An entry that a step both makes
    /// and drops is no change to the stash. If it was never applied, it stays among the dropped ones, since it may hold
    /// what the step itself had written.
    fn cancel_stash_entries(&mut self, next: &mut Self) {
        next.stash_dropped.retain(|dropped| {
            let was_added = self.stash_added.contains(&dropped.entry);
            self.stash_added.retain(|added| *added != dropped.entry);
            dropped.is_loss || !was_added
        });
    }

    /// Forgets the files, index entries, refs and settings that ended as they began.
    pub(super) fn drop_what_came_back(&mut self) {
        self.files.retain(|_, file| !file.change.came_back());
        self.git_files.retain(|_, change| !change.came_back());
        self.index
            .retain(|_, change| change.after.as_ref() != Some(&change.before));
        self.refs
            .retain(|_, change| change.after.as_ref() != Some(&change.before));
        self.settings
            .retain(|_, change| change.after.as_ref() != Some(&change.before));
    }
}

fn join<T>(changes: &mut BTreeMap<String, Change<T>>, next: BTreeMap<String, Change<T>>) {
    for (name, change) in next {
        match changes.get_mut(&name) {
            Some(known) => known.then(change),
            None => drop(changes.insert(name, change)),
        }
    }
}

/// Leaves only the changes to files in the parts that follow the loss of their repository, since the history of one in
/// its place is nothing to undo. That one's last HEAD is noted as `replaced_by`. `parts` are oldest first.
pub fn forget_history_of_replacements<'a>(parts: impl Iterator<Item = &'a mut Part>) {
    let mut lost: BTreeMap<String, &mut LostGitDirectory> = BTreeMap::new();
    for part in parts {
        if let Some(first) = lost.get_mut(&part.root) {
            if let Some(lost_again) = &part.lost_git_directory {
                first.replaced_by = lost_again.replaced_by.clone();
            } else if let Some(head) = part.head_after().or(part.new_repository.as_ref()) {
                first.replaced_by = Some(head.clone());
            }
            part.forget_history();
        } else if let Some(first) = &mut part.lost_git_directory {
            lost.insert(part.root.clone(), first);
        }
    }
}
