//! What has changed in a git directory since it was mirrored: HEAD, the refs, the stash, settings and work in progress.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::mirror::{Differences, Mirror};
use crate::failure::Result;
use crate::git::{Hash, RefFiles, Refs, Repo, Repository, STASH, is_per_worktree};
use crate::snapshots::content::{Content, FileContent};
use crate::snapshots::stamp::Stamp;
use crate::snapshots::step::{Change, DroppedEntry, Part, is_within};
use crate::snapshots::store::{Lasting, Writer};
use crate::{secrets, text};

/// What an undo puts back of a git directory, besides its refs, its index and its settings.
const RESTORED: [&str; 13] = [
    "CHERRY_PICK_HEAD",
    "REBASE_HEAD",
    "REVERT_HEAD",
    "SQUASH_MSG",
    "config.worktree",
    "hooks",
    "info/attributes",
    "info/exclude",
    "info/sparse-checkout",
    "rebase-apply",
    "rebase-merge",
    "sequencer",
    "MERGE_AUTOSTASH",
];
const RESTORED_PREFIXES: [&str; 4] = ["BISECT_", "MERGE_HEAD", "MERGE_MODE", "MERGE_MSG"];

/// A mirror, and how its git directory differs from it now.
pub struct Compared {
    pub mirror: Mirror,
    pub differences: Differences,
}

/// Compares a repository with its mirrors.
pub struct History<'a> {
    pub repository: &'a Repository,
    pub repo: &'a Repo,
    pub own: &'a Compared,
    /// The git directory that worktrees share. It is `own`, except in a linked worktree.
    pub common: &'a Compared,
}

impl Compared {
    pub fn has_changed(&self, path: &str) -> bool {
        self.differences
            .files
            .keys()
            .any(|changed| is_within(changed, path))
    }
}

impl History<'_> {
    /// HEAD and the stash. Of a reftable, which only git can read, it has all the refs too. `old` is the last answer.
    pub fn refs_now(&self, old: Option<&Refs>) -> Result<Refs> {
        if self.repository.has_reftable() {
            return match old {
                Some(old)
                    if !self.own.has_changed("reftable")
                        && !self.common.has_changed("reftable") =>
                {
                    Ok(old.clone())
                }
                _ => self.repository.all_refs(self.repo),
            };
        }

        let files = RefFiles::of(self.repository);
        Ok(Refs {
            head: files.head(),
            stash: files.stash(),
            ..Refs::default()
        })
    }

    /// Notes in `part` how HEAD, the refs and the stash have changed from `old` to `new`.
    pub fn compare_refs(&self, old: &Refs, new: &Refs, part: &mut Part) {
        let (mut before, mut after) = (old.objects.clone(), new.objects.clone());
        if !self.repository.has_reftable() {
            let (was, is) = (
                RefFiles::at(&self.own.mirror.copy, &self.common.mirror.copy),
                RefFiles::of(self.repository),
            );
            let names = self.names_of_changed_refs(&was, &is);
            (before, after) = (was.objects(&names), is.objects(&names));
        }
        for name in before
            .keys()
            .chain(after.keys())
            .filter(|name| *name != STASH)
        {
            let (was, is) = (before.get(name), after.get(name));
            if was != is {
                part.refs
                    .insert(name.clone(), Change::new(was.cloned(), is.cloned()));
            }
        }

        part.head = Some(Change::new(old.head.clone(), new.head.clone()));
        part.stash_added = new
            .stash
            .iter()
            .filter(|entry| !old.stash.contains(entry))
            .cloned()
            .collect();
        for (depth, entry) in old
            .stash
            .iter()
            .enumerate()
            .filter(|(_, entry)| !new.stash.contains(entry))
        {
            part.stash_dropped.push(DroppedEntry {
                entry: entry.clone(),
                depth,
                is_loss: true,
            });
        }
    }

    fn names_of_changed_refs(&self, was: &RefFiles, is: &RefFiles) -> BTreeSet<String> {
        let own = self
            .own
            .differences
            .files
            .keys()
            .filter(|name| is_per_worktree(name));
        let common = self
            .common
            .differences
            .files
            .keys()
            .filter(|name| !is_per_worktree(name));
        let mut names: BTreeSet<String> = own
            .chain(common)
            .filter(|name| name.starts_with("refs/"))
            .cloned()
            .collect();

        if self.common.has_changed("packed-refs") {
            let (was, is) = (was.all_packed(), is.all_packed());
            names.extend(
                was.keys()
                    .chain(is.keys())
                    .filter(|name| was.get(*name) != is.get(*name))
                    .cloned(),
            );
        }
        names
    }

    /// The keys of the repository's configuration that have changed. A setting that holds a secret is left out, so that
    /// it is in no record.
    pub fn compare_settings(&self) -> Result<BTreeMap<String, Change<Vec<String>>>> {
        let mut changes = BTreeMap::new();
        if !self.common.has_changed("config") {
            return Ok(changes);
        }

        let was = self
            .repo
            .settings_in(&self.common.mirror.copy.join("config"))?;
        let is = self
            .repo
            .settings_in(&self.common.mirror.real.join("config"))?;
        for key in was.keys().chain(is.keys()) {
            let [before, after] =
                [&was, &is].map(|settings| settings.get(key).cloned().unwrap_or_default());
            let has_secret = before
                .iter()
                .chain(&after)
                .chain([key])
                .any(|it| secrets::holds_secret(it));
            if before != after && !has_secret && !key.ends_with("extraheader") {
                changes.insert(key.clone(), Change::new(before, after));
            }
        }
        Ok(changes)
    }

    /// Stores both sides of each changed file. With `expired`, also the reflogs and the worktrees that git has cut down.
    pub fn compare_files(
        &self,
        expired: bool,
        writer: &mut Writer,
    ) -> Result<BTreeMap<String, Change<Content>>> {
        let mut changes = BTreeMap::new();
        for (path, is_there) in &self.own.differences.files {
            let is_restored = RESTORED.iter().any(|it| is_within(path, it))
                || RESTORED_PREFIXES.iter().any(|it| path.starts_with(it));
            let is_reflog = is_within(path, "logs") && path != "logs/refs/stash";
            let may_have_expired =
                expired && (is_reflog || (is_within(path, "worktrees") && !is_there));
            if !is_restored && !may_have_expired {
                continue;
            }

            let before = stored(&self.own.mirror.copy, path, writer)?;
            let after = stored(&self.own.mirror.real, path, writer)?;
            if !before.is_same_as(&after) && (is_restored || before != Content::Absent) {
                changes.insert(path.clone(), Change::new(before, after));
            }
        }
        Ok(changes)
    }
}

fn stored(directory: &Path, path: &str, writer: &mut Writer) -> Result<Content> {
    let path = directory.join(text::to_path(path));
    let Ok(stamp) = path.symlink_metadata().map(|metadata| Stamp::of(&metadata)) else {
        return Ok(Content::Absent);
    };
    if let Ok(target) = path.read_link() {
        return Ok(Content::Link(text::from_os(target)));
    }

    let digest = writer.add_file(Lasting::Synced, Hash::Sha1, &path, stamp.size)?;
    Ok(Content::File(FileContent::of(&stamp, digest)))
}
