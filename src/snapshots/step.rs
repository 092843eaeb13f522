//! The record of a step: who ran what, and what that changed from what to what.
//!
//! After `git reset --hard` over an edited `a.txt`, a step has one [`Part`] with one [`FileChange`], whose bytes were
//! stored before and are committed after. A tool call that runs several git commands has a part for each stretch between
//! two checkpoints, and [`Step::net`] joins those.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::caller::Caller;
use super::content::{Content, FileContent};
use crate::git::{Blob, Head, Repository, Staging, StashEntry};
use crate::text;

/// Who ran what, and when.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Origin {
    pub id: String,
    pub time: u64,
    pub agent: Option<String>,
    pub session: Option<String>,
    pub caller: Caller,
    pub command: String,
    /// What this command, an undo, put back.
    pub undoes: Option<String>,
    /// The top of the work tree that it ran in.
    #[serde(default)]
    pub place: Option<String>,
}

/// How a step was closed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Succeeded,
    Failed,
    /// Its process was killed, and the next checkpoint closed it.
    Killed,
    /// The host never said that the tool call had ended. Others' later work may be in it.
    Unreported,
    /// The host reports its tool calls, but not this one: most likely it never ran.
    Doubtful,
}

/// How much it matters that something has changed, from the least to the most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Weight {
    /// An ignored file that changes by itself. An undo takes it only by name.
    Anothers,
    #[default]
    Routine,
    /// Build output was deleted.
    Output,
    /// A ref was deleted or moved back, and another ref has all its commits.
    Name,
    Loss,
    /// A loss that leaves nothing of a file, or of an edit, that the session had not made.
    Gone,
}

impl Weight {
    fn is_routine(&self) -> bool {
        *self == Self::Routine
    }

    pub fn is_loss(self) -> bool {
        self >= Self::Loss
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(bound(deserialize = "T: Deserialize<'de>"))]
pub struct Change<T> {
    pub before: T,
    /// `None` where an earlier release did not note it. An undo then puts `before` back over whatever it finds.
    #[serde(deserialize_with = "known")]
    pub after: Option<T>,
    #[serde(default, skip_serializing_if = "Weight::is_routine")]
    pub weight: Weight,
}

/// A record always knows what came after. Its `null` is a ref that is gone.
fn known<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    record: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(record).map(Some)
}

impl<T> Change<T> {
    pub fn new(before: T, after: T) -> Self {
        Self {
            before,
            after: Some(after),
            weight: Weight::Routine,
        }
    }

    /// Takes in the next change of the same thing. An undo goes back to the first value that was lost, if any was:
    /// after `echo x >>a; git reset --hard`, to the `a` with the `x`.
    fn then(&mut self, next: Self) {
        if !self.weight.is_loss() && next.weight.is_loss() {
            self.before = next.before;
        }
        self.after = next.after;
        self.weight = self.weight.max(next.weight);
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileChange {
    #[serde(flatten)]
    pub change: Change<Content>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_ignored: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub was_committed: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_committed: bool,
    /// What the index had for it, to show an edit against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Blob>,
}

impl FileChange {
    pub fn new(before: Content, after: Content) -> Self {
        Self {
            change: Change::new(before, after),
            is_ignored: false,
            was_committed: false,
            is_committed: false,
            base: None,
        }
    }

    pub fn before(&self) -> &Content {
        &self.change.before
    }

    pub fn after(&self) -> &Content {
        self.change.after.as_ref().unwrap_or(&Content::Absent)
    }

    pub fn is_loss(&self) -> bool {
        self.change.weight.is_loss()
    }

    /// Whether it is the first to go when room is short: ignored, and either built or large.
    pub fn is_bulk(&self, path: &str) -> bool {
        let is_large = self.before().file().is_some_and(|file| file.size > 1 << 20);
        self.is_ignored
            && (is_large || crate::git::is_build_output(path))
            && !crate::secrets::is_private_file(path)
    }
}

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

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RemoteTip {
    pub remote: String,
    pub name: String,
    pub object: String,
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
    /// It grows from one checkpoint of a work tree to the next, even if the clock is put back.
    pub order: u64,
    pub root: String,
    pub repository: Option<Repository>,
    /// Where HEAD was, and where it is. Its branch may have moved while it stayed on that.
    pub head: Option<Change<Head>>,
    pub files: BTreeMap<String, FileChange>,
    pub index: BTreeMap<String, Change<Staging>>,
    /// `None` stands for a ref that does not exist.
    pub refs: BTreeMap<String, Change<Option<String>>>,
    /// Files in the git directory, such as those of a merge in progress.
    pub git_files: BTreeMap<String, Change<Content>>,
    pub settings: BTreeMap<String, Change<Vec<String>>>,
    pub stash_dropped: Vec<DroppedEntry>,
    pub stash_added: Vec<StashEntry>,
    pub remote_tips: Vec<RemoteTip>,
    pub lost_git_directory: Option<LostGitDirectory>,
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

    pub fn whole(&self, path: &str) -> PathBuf {
        self.root_path().join(text::to_path(path))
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

    pub fn moved_head(&self) -> Option<&Change<Head>> {
        let has_moved = |head: &&Change<Head>| {
            !head
                .after
                .as_ref()
                .is_some_and(|it| it.is_same_place_as(&head.before))
        };
        self.head.as_ref().filter(has_moved)
    }

    pub fn old_commit(&self) -> Option<&str> {
        self.head.as_ref()?.before.commit.as_deref()
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
            && self.index.is_empty()
            && self.left_out.is_empty()
            && !self.changes_history()
    }

    fn changes_history(&self) -> bool {
        self.moved_head().is_some()
            || !(self.refs.is_empty() && self.git_files.is_empty() && self.settings.is_empty())
            || !(self.stash_dropped.is_empty()
                && self.stash_added.is_empty()
                && self.remote_tips.is_empty())
            || self.lost_git_directory.is_some()
    }

    /// That of its heaviest change.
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
            || !(self.expired.is_empty() && self.remote_tips.is_empty())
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
    fn forget_history(&mut self) {
        *self = Self {
            order: self.order,
            root: std::mem::take(&mut self.root),
            repository: self.repository.take(),
            files: std::mem::take(&mut self.files),
            objects: std::mem::take(&mut self.objects),
            ..Self::default()
        };
    }

    fn then(&mut self, mut next: Self) {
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
        self.stash_dropped.extend(next.stash_dropped);
        self.stash_added.extend(next.stash_added);
        self.remote_tips.extend(next.remote_tips);
        self.loses_autostash |= next.loses_autostash;
        self.expired.extend(next.expired);
        self.stranded_commits += next.stranded_commits;
        self.objects.extend(next.objects);
        self.left_out.extend(next.left_out);
    }

    /// An entry that a step both makes and drops is no change to the stash. If it was never applied, it stays among the
    /// dropped ones, since it may hold what the step itself had written.
    fn cancel_stash_entries(&mut self, next: &mut Self) {
        next.stash_dropped.retain(|dropped| {
            let was_added = self.stash_added.contains(&dropped.entry);
            self.stash_added.retain(|added| *added != dropped.entry);
            dropped.is_loss || !was_added
        });
    }

    fn drop_what_came_back(&mut self) {
        let is_back = |change: &Change<Content>| {
            change
                .after
                .as_ref()
                .is_some_and(|it| it.is_same_as(&change.before))
        };
        self.files.retain(|_, file| !is_back(&file.change));
        self.git_files.retain(|_, change| !is_back(change));
        self.index
            .retain(|_, change| change.after.as_ref() != Some(&change.before));
        self.refs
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

#[derive(Debug, Clone)]
pub struct Step {
    pub origin: Origin,
    /// Oldest first.
    pub parts: Vec<Part>,
    /// `None` while it runs.
    pub ending: Option<Ending>,
    /// Holds its packs, and what it keeps by hard link.
    pub directory: PathBuf,
    /// An earlier release wrote down what a snapshot holds.
    pub old_summary: Option<String>,
}

/// `parts` are oldest first. Once a repository is gone, what happens to one in its place is nothing to undo there.
pub fn forget_history_of_replacements<'a>(parts: impl Iterator<Item = &'a mut Part>) {
    let mut lost: BTreeMap<String, &mut LostGitDirectory> = BTreeMap::new();
    for part in parts {
        if let Some(first) = lost.get_mut(&part.root) {
            let head = part.head.as_ref().and_then(|head| head.after.clone());
            first.replaced_by = part
                .lost_git_directory
                .as_ref()
                .map_or(head.or(first.replaced_by.take()), |it| {
                    it.replaced_by.clone()
                });
            part.forget_history();
        } else if let Some(first) = &mut part.lost_git_directory {
            lost.insert(part.root.clone(), first);
        }
    }
}

impl Step {
    pub fn id(&self) -> &str {
        &self.origin.id
    }

    /// The same step with one part for each work tree, the outermost first.
    pub fn net(mut self) -> Self {
        let mut joined: Vec<Part> = Vec::new();
        self.parts.sort_by_key(|part| part.order);
        forget_history_of_replacements(self.parts.iter_mut());
        for part in std::mem::take(&mut self.parts) {
            match joined.iter_mut().find(|known| known.root == part.root) {
                Some(known) => known.then(part),
                None => joined.push(part),
            }
        }
        joined.iter_mut().for_each(Part::drop_what_came_back);
        joined.retain(|part| !part.is_empty());
        joined.sort_by_key(|part| part.root.len());
        self.parts = joined;
        self
    }

    /// Only what it did to the files and the index entries at or below `paths`.
    pub fn only(mut self, paths: &[PathBuf]) -> Self {
        for part in &mut self.parts {
            let (root, mut index, lost) = (
                part.root_path(),
                std::mem::take(&mut part.index),
                part.lost_git_directory.take(),
            );
            let is_named = |path: &String| {
                paths
                    .iter()
                    .any(|named| root.join(text::to_path(path)).starts_with(named))
            };
            part.forget_history();
            part.files.retain(|path, _| is_named(path));
            part.files
                .values_mut()
                .for_each(|file| file.change.weight = file.change.weight.max(Weight::Routine));
            index.retain(|path, _| is_named(path) && lost.is_none());
            // Its objects are where the committed files come from.
            (part.index, part.lost_git_directory) = (index, lost);
        }
        self.parts
            .retain(|part| !(part.files.is_empty() && part.index.is_empty()));
        self
    }

    /// A step that nobody saw the end of may have taken in what others did later. So if it has lost something, this
    /// leaves of it only what it takes to put that back.
    pub fn without_later_work(mut self) -> Self {
        let was_seen_to_end = matches!(self.ending, Some(Ending::Succeeded | Ending::Failed));
        if was_seen_to_end || self.weight() < Weight::Name || self.origin.undoes.is_some() {
            return self;
        }

        for part in &mut self.parts {
            part.refs.retain(|_, change| change.weight >= Weight::Name);
            part.stash_added.clear();
            let branch = part
                .head
                .as_ref()
                .and_then(|head| head.before.branch.as_ref());
            if part.lost_head().is_none()
                && !branch.is_some_and(|branch| part.refs.contains_key(branch))
            {
                part.head = None;
            }

            let is_rewritten =
                |file: &FileChange| file.after().is_file_or_link() && !file.is_committed;
            let has_sure_loss = part
                .files
                .values()
                .any(|file| file.is_loss() && !is_rewritten(file));
            part.files
                .retain(|path, file| match part.index.contains_key(path) {
                    _ if is_rewritten(file) => file.is_loss() && !has_sure_loss,
                    _ if file.change.weight >= Weight::Output => true,
                    is_gits if *file.after() == Content::Absent => !is_gits || part.head.is_some(),
                    is_gits => is_gits && part.head.is_some(),
                });
            part.index
                .retain(|path, change| change.weight.is_loss() || part.files.contains_key(path));
        }
        self
    }

    /// Each version of a file that it keeps, with whether that is bulk.
    pub fn saved_files(&self) -> impl Iterator<Item = (&FileContent, bool)> {
        let of_files = self
            .parts
            .iter()
            .flat_map(|part| &part.files)
            .map(|(path, file)| (&file.change, file.is_bulk(path)));
        let of_git = self
            .parts
            .iter()
            .flat_map(|part| part.git_files.values())
            .map(|change| (change, false));
        of_files.chain(of_git).flat_map(|(change, is_bulk)| {
            let versions = [Some(&change.before), change.after.as_ref()]
                .into_iter()
                .flatten();
            versions.filter_map(move |content| Some((content.file()?, is_bulk)))
        })
    }

    pub fn weight(&self) -> Weight {
        self.parts
            .iter()
            .map(Part::weight)
            .fold(Weight::Routine, Weight::max)
    }

    /// A snapshot is a step that loses something. An undo counts as one, so that the next can reverse it.
    pub fn is_snapshot(&self) -> bool {
        self.weight() >= Weight::Name || self.origin.undoes.is_some() || self.old_summary.is_some()
    }

    /// The work tree that it is about.
    pub fn root(&self) -> &str {
        self.parts.first().map_or("", |part| &part.root)
    }

    /// An absolute path as seen from the first work tree, or else from the one that holds it.
    pub fn shown(&self, path: &Path) -> String {
        text::from_os(
            self.parts
                .iter()
                .find_map(|part| path.strip_prefix(part.root_path()).ok())
                .unwrap_or(path),
        )
    }

    /// The paths whose file or staged content has changed with at least this weight. A repository's own files count as one.
    pub fn paths(&self, weight: Weight) -> Vec<String> {
        let mut paths = Vec::new();
        for part in &self.parts {
            let files = part
                .files
                .iter()
                .filter(|(_, it)| it.before().is_file_or_link() || it.after().is_file_or_link());
            let files = files.map(|(path, file)| (path, file.change.weight));
            let staged = part
                .index
                .iter()
                .map(|(path, change)| (path, change.weight));
            let heavy = files.chain(staged).filter(|(_, it)| *it >= weight);
            let unique: BTreeSet<&str> = heavy
                .map(|(path, _)| nested_git_directory(path).unwrap_or(path))
                .collect();
            paths.extend(unique.into_iter().map(|path| self.shown(&part.whole(path))));
        }
        paths
    }

    pub fn left_out(&self) -> Vec<String> {
        let of_parts = self
            .parts
            .iter()
            .flat_map(|part| part.left_out.iter().map(move |path| (part, path)));
        of_parts
            .map(|(part, path)| self.shown(&part.whole(path)))
            .collect()
    }

    /// The commands that put the old tips back on their remotes.
    pub fn remote_commands(&self) -> Vec<String> {
        let command = |tip: &RemoteTip| {
            let refspec = format!("{}:{}", tip.object, tip.name);
            format!(
                "git push --force {} {}",
                text::quoted(&tip.remote),
                text::quoted(&refspec)
            )
        };
        self.parts
            .iter()
            .flat_map(|part| &part.remote_tips)
            .map(command)
            .collect()
    }
}

/// The git directory that `path` lies in, if it is inside a nested repository's.
pub fn nested_git_directory(path: &str) -> Option<&str> {
    let end = format!("/{path}").find("/.git/")? + ".git".len();
    Some(&path[..end])
}

/// Whether `path` is `directory` or lies in it. The empty path holds everything.
pub fn is_within(path: &str, directory: &str) -> bool {
    let rest = path.strip_prefix(directory);
    directory.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
