//! A git directory as it was at the last checkpoint.
//!
//! git replaces an object, a ref or the index by a new file and never writes into one. So a hard link keeps each as it
//! was, at no cost in space, and a directory whose own stamp is the same needs no look. The few small files that git does
//! write into are copied. A mirror is then a git directory like any other. What differs from it is what has changed, and if
//! the real one is deleted, the mirror takes its place.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::tree::joined;
use crate::snapshots::stamp::{self, Identity, Stamp, identity};
use crate::snapshots::step::is_within;
use crate::text;

/// The directories, besides the top, in which git or a person writes into files. Their files are copied. Claude Code
/// makes no worktree while `logs/HEAD` has a second link.
const WRITTEN_INTO: [&str; 7] = [
    "hooks",
    "info",
    "logs",
    "logs/refs",
    "rebase-apply",
    "rebase-merge",
    "sequencer",
];
/// The directories, besides `refs` and [`WRITTEN_INTO`], that are mirrored even if the mirror is not deep.
const ALWAYS_MIRRORED: [&str; 1] = ["reftable"];

/// What a checkpoint notes about a mirror.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Notes {
    /// Tells the git directory from a later one at its path.
    identity: Identity,
    /// It has the objects and the reflogs too.
    pub is_deep: bool,
    /// It is on another file system, and there was more to copy than the limit allows.
    pub lacks_files: bool,
    /// The bytes that have been copied for that reason.
    copied: u64,
    /// The stamp of each directory that it has.
    directories: BTreeMap<String, Stamp>,
}

/// The paths of a git directory and of its mirror.
pub struct Mirror {
    pub real: PathBuf,
    pub copy: PathBuf,
}

/// How a git directory differs from its mirror.
#[derive(Default)]
pub struct Differences {
    /// The files that are new, gone or other ones, each with whether it is there now.
    pub files: BTreeMap<String, bool>,
    gone_directories: Vec<String>,
    stamps: BTreeMap<String, Stamp>,
}

fn is_written_into(directory: &str) -> bool {
    directory.is_empty() || WRITTEN_INTO.contains(&directory)
}

/// The files in `directory`, each with its inode, and the directories in it. Locks, samples and temporary files are
/// left out.
fn entries(directory: &Path) -> (BTreeMap<String, u64>, BTreeSet<String>) {
    let (mut files, mut directories) = (BTreeMap::new(), BTreeSet::new());
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let name = text::from_os(entry.file_name());
        let is_passing =
            name.ends_with(".lock") || name.ends_with(".sample") || name.starts_with("tmp_");
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => drop(directories.insert(name)),
            Ok(kind) if (kind.is_file() || kind.is_symlink()) && !is_passing => {
                _ = files.insert(name, entry.ino())
            }
            _ => {}
        }
    }
    (files, directories)
}

impl Notes {
    /// Whether it is of the directory that is at `real` now.
    pub fn is_of(&self, real: &Path) -> bool {
        real.metadata()
            .is_ok_and(|now| identity(&now) == self.identity)
    }

    fn covers(&self, directory: &str) -> bool {
        self.is_deep
            || is_within(directory, "refs")
            || is_written_into(directory)
            || ALWAYS_MIRRORED.contains(&directory)
    }

    /// Makes the mirror deep: the next look finds the directories that were left out, such as `objects`.
    pub fn deepen(&mut self) {
        if !self.is_deep {
            self.is_deep = true;
            self.directories
                .values_mut()
                .for_each(|stamp| *stamp = Stamp::default());
        }
    }
}

impl Mirror {
    /// Empties it, for a git directory that it has not seen before.
    pub fn start(&self) -> io::Result<Notes> {
        let _ = fs::remove_dir_all(&self.copy);
        Ok(Notes {
            identity: identity(&self.real.metadata()?),
            ..Notes::default()
        })
    }

    /// How the git directory differs from the mirror now. `started` is when the checkpoint began.
    pub fn differences(&self, notes: &Notes, started: i64) -> Differences {
        let mut found = Differences::default();
        let mut pending: Vec<String> = notes.directories.keys().cloned().collect();
        pending.extend(pending.is_empty().then(String::new));

        while let Some(directory) = pending.pop() {
            let real = self.real.join(text::to_path(&directory));
            let stamp = real
                .metadata()
                .ok()
                .filter(Metadata::is_dir)
                .map(|it| Stamp::of(&it));
            if stamp.as_ref() == notes.directories.get(&directory) && !is_written_into(&directory) {
                continue;
            }

            let (files, below) = entries(&real);
            self.compare_files(&directory, &files, &mut found);
            let below = below.iter().map(|name| joined(&directory, name));
            pending.extend(
                below.filter(|path| notes.covers(path) && !notes.directories.contains_key(path)),
            );
            match stamp {
                Some(stamp) if stamp.is_settled(started) => {
                    _ = found.stamps.insert(directory, stamp)
                }
                Some(_) => _ = found.stamps.insert(directory, Stamp::default()),
                None => found.gone_directories.push(directory),
            }
        }
        found
    }

    fn compare_files(&self, directory: &str, now: &BTreeMap<String, u64>, found: &mut Differences) {
        let (mirrored, _) = entries(&self.copy.join(text::to_path(directory)));
        for (name, inode) in now {
            let path = joined(directory, name);
            let is_same = match mirrored.get(name) {
                None => false,
                // An object's name says what it holds.
                Some(other) => {
                    other == inode || is_within(directory, "objects") || self.is_copy_of_real(&path)
                }
            };
            if !is_same {
                found.files.insert(path, true);
            }
        }
        let gone = mirrored.keys().filter(|name| !now.contains_key(*name));
        found
            .files
            .extend(gone.map(|name| (joined(directory, name), false)));
    }

    fn is_copy_of_real(&self, path: &str) -> bool {
        let [real, copy] = [&self.real, &self.copy].map(|it| it.join(text::to_path(path)));
        let (Ok(one), Ok(other)) = (real.symlink_metadata(), copy.symlink_metadata()) else {
            return false;
        };
        let is_alike = (one.len(), stamp::modified(&one), one.mode())
            == (other.len(), stamp::modified(&other), other.mode());
        // One that was copied in the tick in which it was written may have been written again.
        let is_sure = Stamp::of(&one).is_settled(Stamp::of(&other).changed);
        is_alike && (is_sure || fs::read(real).ok() == fs::read(copy).ok())
    }

    /// Makes it like the git directory again. Up to `limit` bytes are copied of what cannot be linked.
    pub fn update(
        &self,
        notes: &mut Notes,
        differences: Differences,
        limit: u64,
    ) -> io::Result<()> {
        for path in differences.files.keys() {
            let _ = fs::remove_file(self.copy.join(text::to_path(path)));
        }
        for directory in differences.gone_directories {
            let _ = fs::remove_dir_all(self.copy.join(text::to_path(&directory)));
            notes.directories.remove(&directory);
        }
        for (directory, stamp) in differences.stamps {
            if notes.directories.insert(directory.clone(), stamp).is_none() {
                fs::DirBuilder::new()
                    .recursive(true)
                    .mode(0o700)
                    .create(self.copy.join(text::to_path(&directory)))?;
            }
        }

        for (path, _) in differences.files.iter().filter(|(_, is_there)| **is_there) {
            match self.take(path, notes, limit) {
                // git has removed it meanwhile, or it is not ours to read.
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::NotFound | ErrorKind::PermissionDenied
                    ) => {}
                taken => taken?,
            }
        }
        Ok(())
    }

    /// Links or copies one file into the mirror.
    fn take(&self, path: &str, notes: &mut Notes, limit: u64) -> io::Result<()> {
        let [real, copy] = [&self.real, &self.copy].map(|it| it.join(text::to_path(path)));
        let directory = path.rsplit_once('/').map_or("", |(directory, _)| directory);
        let is_only_replaced =
            matches!(path, "index" | "packed-refs") || path.starts_with("sharedindex.");
        if (is_only_replaced || !is_written_into(directory)) && fs::hard_link(&real, &copy).is_ok()
        {
            return Ok(());
        }

        let metadata = real.symlink_metadata()?;
        if ["objects", "lfs", "modules"]
            .iter()
            .any(|large| is_within(path, large))
        {
            if notes.copied + metadata.len() > limit {
                notes.lacks_files = true;
                return Ok(());
            }
            notes.copied += metadata.len();
        }
        copy_like(&real, &metadata, &copy)
    }
}

/// Copies a file or a link with its mode and its time.
pub fn copy_like(source: &Path, metadata: &Metadata, target: &Path) -> io::Result<()> {
    if metadata.is_symlink() {
        return std::os::unix::fs::symlink(fs::read_link(source)?, target);
    }
    fs::copy(source, target)?;
    File::open(target)?.set_modified(metadata.modified()?)
}

/// Puts each file below `source` in its place below `target`, and leaves whatever else is there.
pub fn lay_over(source: &Path, target: &Path) -> io::Result<()> {
    fs::create_dir_all(target)?;
    for entry in fs::read_dir(source)? {
        let entry = entry?;
        let (from, to, metadata) = (
            entry.path(),
            target.join(entry.file_name()),
            entry.metadata()?,
        );
        if metadata.is_dir() {
            lay_over(&from, &to)?;
            continue;
        }

        let _ = fs::remove_file(&to);
        // An object is read-only, and never changes. Anything else gets a file of its own.
        let is_linked = metadata.permissions().readonly() && fs::hard_link(&from, &to).is_ok();
        if !is_linked {
            copy_like(&from, &metadata, &to)?;
        }
    }
    Ok(())
}
