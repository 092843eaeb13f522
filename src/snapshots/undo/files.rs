//! Planning what becomes of the files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::disk::{Disk, is_alike};
use super::history::TreePlan;
use super::{Force, Terms, Tree};
use crate::failure::{AtPath, Result};
use crate::git::Hash;
use crate::places::is_build_output;
use crate::snapshots::content::{Bytes, Content, FileContent};
use crate::snapshots::digest;
use crate::snapshots::step::{FileChange, Weight};
use crate::snapshots::store::{Store, entries_of};
use crate::text;

/// A larger file is not merged.
const LARGEST_MERGED: u64 = 16 << 20;

/// Where the bytes of a version are.
#[derive(Clone)]
pub enum Source<'a> {
    Disk,
    /// Where the record of the step in this directory says.
    Step(&'a Path),
    Merged(Vec<u8>),
}

/// One version of a path, and where to get it.
#[derive(Clone)]
pub struct Version<'a> {
    pub content: Content,
    pub source: Source<'a>,
}

/// One path that the steps have changed.
pub struct Entry<'a> {
    /// Which work tree it is in, and its path there.
    pub tree: usize,
    pub path: String,
    pub now: Content,
    pub wanted: Version<'a>,
    /// `wanted` is a committed version.
    pub is_committed: bool,
    /// It is a directory that goes with all that is in it.
    pub is_emptied: bool,
    /// It can stay as it is with no work missing.
    is_optional: bool,
}

/// What becomes of the files of all the work trees, by their absolute paths.
#[derive(Default)]
pub struct FilePlan<'a> {
    entries: BTreeMap<PathBuf, Entry<'a>>,
    /// What has changed since, and takes `--force`.
    pub in_the_way: BTreeSet<PathBuf>,
    /// What is not put back, and does not stop the undo.
    pub left_alone: BTreeSet<PathBuf>,
}

struct Planner<'a, 'b> {
    plan: FilePlan<'a>,
    disk: Disk,
    /// The files that later steps have seen change by themselves, each with the number of its work tree.
    restless: BTreeSet<(usize, String)>,
    store: &'b Store,
    trees: &'b [(&'a Tree<'a>, TreePlan<'a>)],
    terms: Terms,
}

impl Version<'_> {
    fn on_disk(content: Content) -> Self {
        Self {
            content,
            source: Source::Disk,
        }
    }
}

impl Entry<'_> {
    fn is_changed(&self) -> bool {
        !matches!(self.wanted.source, Source::Disk) || self.wanted.content != self.now
    }

    /// Whether the undo's own step has to look at it. A directory that stays, or goes only if it is empty, holds nothing to save.
    pub fn replaces_something(&self) -> bool {
        !self.now.is_directory() || self.is_emptied
    }
}

impl<'a> FilePlan<'a> {
    pub(super) fn make(
        store: &Store,
        trees: &[(&'a Tree<'a>, TreePlan<'a>)],
        terms: Terms,
    ) -> Result<Self> {
        let mut planner = Planner {
            plan: Self::default(),
            disk: Disk::default(),
            restless: BTreeSet::new(),
            store,
            trees,
            terms,
        };

        let mut parts = Vec::new();
        for (number, (tree, plan)) in trees.iter().enumerate() {
            let own = plan.parts(tree);
            planner.disk.ask_filters(
                &tree.preview.repo,
                &tree.root,
                own.iter().flat_map(|(part, _)| &part.files),
            );
            parts.extend(
                own.into_iter()
                    .map(|(part, directory)| (number, part, directory)),
            );
        }
        parts.sort_by_key(|(_, part, _)| part.order);

        for (number, part, directory) in parts.into_iter().rev() {
            let only_losses = trees[number].1.only_losses;
            for (path, change) in &part.files {
                let weight = change.change.weight;
                if weight == Weight::Anothers {
                    planner.restless.insert((number, path.clone()));
                    continue;
                }
                let is_wanted = weight >= Weight::Output || !only_losses;
                if is_wanted && *change.before() != Content::Closed {
                    planner.take_back(number, path, change, directory)?;
                }
            }
        }
        planner.forget_what_is_as_it_was();
        planner.make_room();
        Ok(planner.plan)
    }

    /// The planned changes, in the order of their paths.
    pub fn changes(&self) -> impl DoubleEndedIterator<Item = (&PathBuf, &Entry<'a>)> {
        self.entries.iter()
    }

    pub fn merged(&self) -> impl Iterator<Item = &PathBuf> {
        self.changes()
            .filter(|(_, entry)| matches!(entry.wanted.source, Source::Merged(_)))
            .map(|(path, _)| path)
    }
}

impl<'a> Planner<'a, '_> {
    /// Plans the undo of one change of one file. It starts from the version planned so far, or else the one on disk.
    fn take_back(
        &mut self,
        tree: usize,
        path: &str,
        change: &FileChange,
        directory: &'a Path,
    ) -> Result<()> {
        let root = &self.trees[tree].0.root;
        let whole = root.join(text::to_path(path));
        let (now, current) = match self.plan.entries.get(&whole) {
            Some(entry) => (entry.now.clone(), entry.wanted.clone()),
            None => {
                let content = self.disk.content(root, &whole);
                (content.clone(), Version::on_disk(content))
            }
        };
        let Some(mut wanted) = self.version_to_put(tree, path, &current, change, directory)? else {
            self.plan.left_alone.insert(whole);
            return Ok(());
        };
        if let Content::File(file) = &mut wanted.content {
            file.mode = mode_to_put(&current.content, change).unwrap_or(file.mode);
        }

        let entry = Entry {
            tree,
            path: path.to_owned(),
            now,
            is_committed: change.was_committed && matches!(wanted.source, Source::Step(_)),
            wanted,
            is_emptied: false,
            is_optional: self.is_optional(path, change),
        };
        self.plan.entries.insert(whole, entry);
        Ok(())
    }

    /// What takes the place of `current`, by the rule in the header of `undo`. `None` if the file is left alone. A
    /// later change that would be overwritten is noted as in the way.
    fn version_to_put(
        &mut self,
        tree: usize,
        path: &str,
        current: &Version<'a>,
        change: &FileChange,
        directory: &'a Path,
    ) -> Result<Option<Version<'a>>> {
        let whole = self.trees[tree].0.root.join(text::to_path(path));
        let before = Version {
            content: change.before().clone(),
            source: Source::Step(directory),
        };
        let is_forced = self.terms.force == Force::Yes;
        let is_gone = current.content == Content::Absent;
        // A lost edit goes back on the very version that it was made on, whatever the step left.
        let is_base = match &change.base {
            Some(base) if change.is_loss() => self.is(&whole, current, &Content::of_blob(base)),
            _ => false,
        };

        if self.is(&whole, current, &before.content) {
            return Ok(Some(current.clone()));
        }
        let Some(after) = &change.change.after else {
            return Ok(Some(before));
        };
        // A new file that was not saved may be all there is of one that was moved here.
        if !after.is_kept() && before.content == Content::Absent && !is_forced {
            return Ok(None);
        }
        if self.is(&whole, current, after) || is_base || (is_gone && change.is_loss()) {
            return Ok(Some(before));
        }

        // It has been changed since.
        if let Some(merged) = self.merge(tree, &whole, current, after, &before, directory)? {
            return Ok(Some(merged));
        }
        if !is_forced {
            let is_restless = self.restless.contains(&(tree, path.to_owned()));
            if is_gone || is_restless || self.is_optional(path, change) {
                return Ok(None);
            }
            self.plan.in_the_way.insert(whole);
        }
        Ok(Some(before))
    }

    /// Whether it can stay as it is with no work missing: it is build output, or only went from one committed version
    /// to another along with a loss.
    fn is_optional(&self, path: &str, change: &FileChange) -> bool {
        let was_uncommitted = change.before().is_file_or_link() && !change.was_committed;
        let is_only_git = !was_uncommitted && !change.leaves_uncommitted();
        let is_output = change.is_ignored && is_build_output(path) && !self.terms.has_paths;
        !change.is_loss() && (is_output || (is_only_git && self.terms.is_about_loss))
    }

    /// Whether `version` of the file at `path` is `recorded`, modes aside.
    fn is(&mut self, path: &Path, version: &Version, recorded: &Content) -> bool {
        match (&version.source, &version.content, recorded) {
            (Source::Disk, Content::File(found), Content::File(recorded)) => {
                self.disk.has_bytes(path, found, recorded)
            }
            _ => is_alike(&version.content, recorded),
        }
    }

    /// Takes the change from `before` to `after` out of `current`, by a three-way merge. `None` unless all three are
    /// text, and what has changed since is apart from what the step changed.
    fn merge(
        &self,
        tree: usize,
        path: &Path,
        current: &Version,
        after: &Content,
        before: &Version<'a>,
        directory: &Path,
    ) -> Result<Option<Version<'a>>> {
        let preview = &self.trees[tree].0.preview;
        let after = Version {
            content: after.clone(),
            source: Source::Step(directory),
        };
        let [Some(ours), Some(base)] =
            [current, &after].map(|version| self.bytes_of(tree, path, version))
        else {
            return Ok(None);
        };
        if ours == base {
            return Ok(Some(before.clone()));
        }
        let (Some(theirs), Content::File(file)) =
            (self.bytes_of(tree, path, before), &current.content)
        else {
            return Ok(None);
        };

        let names = ["ours", "base", "theirs"].map(|name| preview.temporary.path().join(name));
        for (name, bytes) in names.iter().zip([&ours, &base, &theirs]) {
            fs::write(name, bytes).at("write", name)?;
        }
        let Some(merged) = preview.repo.merged(&names[0], &names[1], &names[2])? else {
            return Ok(None);
        };

        let content = if merged != ours {
            Content::File(FileContent {
                size: merged.len() as u64,
                digest: Some(digest::of_bytes(Hash::Sha1, &merged)),
                bytes: Bytes::NotKept,
                ..file.clone()
            })
        } else if matches!(current.source, Source::Disk) {
            return Ok(Some(Version::on_disk(current.content.clone())));
        } else {
            current.content.clone()
        };
        Ok(Some(Version {
            content,
            source: Source::Merged(merged),
        }))
    }

    fn bytes_of(&self, tree: usize, path: &Path, version: &Version) -> Option<Vec<u8>> {
        let file = version
            .content
            .file()
            .filter(|file| file.size <= LARGEST_MERGED)?;
        match (&version.source, file.blob()) {
            (Source::Disk, _) => fs::read(path).ok(),
            (Source::Merged(bytes), _) => Some(bytes.clone()),
            (Source::Step(_), Some(blob)) => self.trees[tree]
                .0
                .preview
                .repo
                .blobs(&[blob.object])
                .ok()?
                .pop()?,
            (Source::Step(directory), None) => {
                let mut bytes = Vec::new();
                self.store
                    .copy_file(file, directory, &mut bytes)
                    .ok()
                    .map(|()| bytes)
            }
        }
    }

    /// Drops the entries that would change nothing. Several steps may have led back to what is there now.
    fn forget_what_is_as_it_was(&mut self) {
        for (path, mut entry) in std::mem::take(&mut self.plan.entries) {
            let now = Version::on_disk(entry.now.clone());
            if self.is(&path, &now, &entry.wanted.content) {
                let mode = entry.wanted.content.file().map(|file| file.mode);
                entry.wanted = now;
                if let (Content::File(file), Some(mode)) = (&mut entry.wanted.content, mode) {
                    file.mode = mode;
                }
            }
            if entry.is_changed() {
                self.plan.entries.insert(path, entry);
            }
        }
    }

    /// Finds what stands where a directory has to be, and the directories with something left where a file has to be.
    fn make_room(&mut self) {
        let wanted = self
            .plan
            .changes()
            .filter(|(_, entry)| entry.wanted.content != Content::Absent);
        for path in wanted.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            let Some(entry) = self.plan.entries.get(&path) else {
                continue;
            };
            let (tree, root) = (entry.tree, &self.trees[entry.tree].0.root);
            let is_full = entry.now.is_directory()
                && entry.wanted.content.is_file_or_link()
                && !self.is_emptied_by_plan(&path);
            let above = self.disk.obstacle_above(root, &path);
            let obstacle = match above {
                Some(above) if self.stays_in_the_way(above) => above.to_owned(),
                _ if is_full => path.clone(),
                _ => continue,
            };

            if self.terms.force == Force::No
                && (entry.is_optional || entry.wanted.content.is_directory())
            {
                if entry.wanted.content.is_file_or_link() {
                    self.plan.left_alone.insert(path.clone());
                }
                self.plan.entries.remove(&path);
                continue;
            }
            self.plan.in_the_way.insert(obstacle.clone());
            let directory = Entry {
                tree,
                path: text::from_os(obstacle.strip_prefix(root).unwrap_or(&obstacle)),
                now: self.disk.content(root, &obstacle),
                wanted: Version::on_disk(Content::Directory { mode: 0o755 }),
                is_committed: false,
                is_emptied: false,
                is_optional: false,
            };
            self.plan
                .entries
                .entry(obstacle)
                .or_insert(directory)
                .is_emptied = is_full;
        }
    }

    /// Whether something is at `path`, which is no directory, and the plan does not clear the way there.
    fn stays_in_the_way(&self, path: &Path) -> bool {
        let planned = self.plan.entries.get(path);
        path.symlink_metadata().is_ok()
            && planned.is_none_or(|entry| entry.wanted.content.is_file_or_link())
    }

    /// Whether the plan removes every file below `directory`.
    fn is_emptied_by_plan(&self, directory: &Path) -> bool {
        entries_of(directory).all(|found| {
            if found.file_type().is_ok_and(|kind| kind.is_dir()) {
                return self.is_emptied_by_plan(&found.path());
            }
            let planned = self.plan.entries.get(&found.path());
            planned.is_some_and(|entry| entry.wanted.content == Content::Absent)
        })
    }
}

/// The mode that a file gets, which follows the rule apart from its bytes: the old one, unless it has been changed
/// since the step. `None` unless it was a file before and after the step, and is one now.
fn mode_to_put(current: &Content, change: &FileChange) -> Option<u32> {
    let current = current.file()?;
    let (old, new) = (change.before().file()?, change.after().file()?);
    // Of a version that is known only from git, only the executable bit counts.
    let is_as_left = match new.modified {
        0 => (current.mode & 0o100) == (new.mode & 0o100),
        _ => current.mode == new.mode,
    };
    let was_link = old.mode == 0;
    Some(if is_as_left || was_link {
        old.mode
    } else {
        current.mode
    })
}
