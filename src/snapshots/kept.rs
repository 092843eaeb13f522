//! Files that are kept by themselves, because no checkpoint holds them: bulk that is about to go, files outside every work
//! tree, and the one file of an edit.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::checkpoint;
use super::content::{Bytes, Content, FileContent};
use super::digest;
use super::hidden::Hidden;
use super::keeper::Keeper;
use super::scope::Root;
use super::slot::Slot;
use super::stamp::Stamp;
use super::step::{FileChange, Part};
use super::store::{Lasting, Writer, entries_of};
use crate::failure::Result;
use crate::git::{Hash, Ignores, Repository};
use crate::model::Fate;
use crate::places;
use crate::text;

/// This much of what one step deletes is copied, which protects it from a program that still has it open. The rest is
/// linked, which takes no time.
const COPIED_BYTES: u64 = 64 << 20;
/// A file up to this size is never linked, so that it cannot get round `max-total-size`.
const SMALLEST_LINKED: u64 = 1 << 20;
/// Up to this much of what is linked is read, so that an undo can tell whether it is still the same.
const DIGESTED_BYTES: u64 = 128 << 20;
/// How many paths one step looks at to keep them.
const MAX_FILES: usize = 500_000;
/// How many directories below a regenerable one are searched for repositories, which no tool would make again.
const MAX_SEARCHED: usize = 5000;

/// What some paths of one work tree, or of one directory outside any, held before a step.
#[derive(Serialize, Deserialize)]
pub struct Before {
    root: String,
    repository: Option<Repository>,
    /// What was at each path, and whether git ignores it.
    files: BTreeMap<String, (Content, bool)>,
}

/// Saves files that no checkpoint holds as a step begins, and counts them against the step's limits.
pub struct Keeping<'a> {
    keeper: &'a Keeper<'a>,
    pub writer: Writer<'a>,
    slot: &'a Slot,
    hidden: Hidden,
    pub before: Vec<Before>,
    /// What could not be kept, each with the reason.
    pub unsaved: Vec<(PathBuf, &'static str)>,
    copied: u64,
    digested: u64,
    files: usize,
}

impl Before {
    pub fn stored(&self) -> impl Iterator<Item = &str> {
        self.files
            .values()
            .filter_map(|(content, _)| content.digest())
    }
}

impl<'a> Keeping<'a> {
    pub fn new(keeper: &'a Keeper, writer: Writer<'a>, slot: &'a Slot, hidden: Hidden) -> Self {
        Self {
            keeper,
            writer,
            slot,
            hidden,
            before: Vec::new(),
            unsaved: Vec::new(),
            copied: 0,
            digested: 0,
            files: 0,
        }
    }

    /// Keeps `path` with all that lies below it. `root` holds it.
    pub fn keep(&mut self, root: &Path, path: &Path, fate: Fate) -> Result<()> {
        let repository = Repository::at(root);
        let inside = text::from_os(path.strip_prefix(root).unwrap_or(path));
        let excludes = checkpoint::last_settings(self.keeper.state, &Root::at(root))
            .exclude_files(self.keeper.context, repository.as_ref());
        let (ignores, has_git) = (Ignores::at_top(root, &excludes), repository.is_some());
        let is_ignored = has_git && ignores.ignores_below(&inside, path.is_dir());

        let mut found = BTreeMap::new();
        // The directories that an edit makes for its file go with that.
        let missing = path
            .ancestors()
            .skip(1)
            .take_while(|above| *above != root && !above.exists());
        found.extend(missing.map(|above| (above.to_owned(), Content::Absent)));
        self.look(
            path,
            fate,
            is_ignored && places::is_build_output(&format!("{inside}/")),
            &mut found,
        )?;

        let name = text::from_os(root);
        let known = self.before.iter().position(|before| before.root == name);
        let at = known.unwrap_or(self.before.len());
        if known.is_none() {
            self.before.push(Before {
                root: name,
                repository,
                files: BTreeMap::new(),
            });
        }
        for (path, content) in found {
            let inside = text::from_os(path.strip_prefix(root).unwrap_or(&path));
            let is_ignored =
                is_ignored || (has_git && ignores.ignores_below(&inside, content.is_directory()));
            self.before[at]
                .files
                .entry(inside)
                .or_insert((content, is_ignored));
        }
        Ok(())
    }

    /// Saves all that is at or below `start`, and adds it to `found`.
    fn look(
        &mut self,
        start: &Path,
        fate: Fate,
        is_output: bool,
        found: &mut BTreeMap<PathBuf, Content>,
    ) -> Result<()> {
        let state = self.keeper.real_state();
        let mut pending = vec![start.to_owned()];
        while let Some(path) = pending.pop() {
            let Ok(metadata) = path.symlink_metadata() else {
                found.insert(path, Content::Absent);
                continue;
            };
            let stamp = Stamp::of(&metadata);
            self.files += 1;
            if self.files > MAX_FILES {
                self.unsaved
                    .push((start.to_owned(), "it has more than 500,000 files"));
                return Ok(());
            }

            if path == state || self.hidden.covers(&path) {
                continue;
            } else if metadata.is_dir() && places::is_regenerable(&path, self.keeper.settings) {
                pending.extend(repositories_below(&path));
            } else if metadata.is_dir() {
                pending.extend(entries_of(&path).map(|entry| entry.path()));
                found.insert(
                    path,
                    Content::Directory {
                        mode: stamp.permissions(),
                    },
                );
            } else if let Ok(target) = path.read_link() {
                found.insert(path, Content::Link(text::from_os(target)));
            } else if metadata.is_file() {
                let file = self.keep_file(&path, &stamp, fate, is_output)?;
                found.insert(path, Content::File(file));
            }
        }
        Ok(())
    }

    /// Saves one file. Only one that is to be deleted may be linked: writing over it would change a hard link too.
    fn keep_file(
        &mut self,
        path: &Path,
        stamp: &Stamp,
        fate: Fate,
        is_output: bool,
    ) -> Result<FileContent> {
        let limit = self.keeper.limits.total;
        let may_link = fate == Fate::Deleted && stamp.size > SMALLEST_LINKED;
        if may_link
            && self.copied + stamp.size > COPIED_BYTES.min(limit)
            && let Some(linked) = self.link(path, stamp)?
        {
            return Ok(linked);
        }
        if self.copied + stamp.size > limit {
            self.unsaved.push((
                path.to_owned(),
                "it does not fit within git.snapshots.max-total-size",
            ));
            return Ok(FileContent::of(stamp, None));
        }

        let lasting = if is_output {
            Lasting::Unsynced
        } else {
            Lasting::Synced
        };
        let digest = self
            .writer
            .add_file(lasting, Hash::Sha1, path, stamp.size)?;
        self.copied += stamp.size;
        if digest.is_none() {
            self.unsaved
                .push((path.to_owned(), "it cannot be read, or is being written"));
        }
        Ok(FileContent::of(stamp, digest))
    }

    /// Keeps a file in the step's directory by a reflink, or else a hard link. `None` if neither can be made, as when
    /// the state is on another mount.
    fn link(&mut self, path: &Path, stamp: &Stamp) -> Result<Option<FileContent>> {
        let name = format!("link-{}", crate::context::random_hex(8)?);
        let link = self.keeper.state.folder(&self.slot.name())?.join(&name);
        if reflink_copy::reflink(path, &link).is_ok() {
            // It has to look unchanged, as a hard link does.
            let modified = path.metadata().and_then(|it| it.modified());
            let _ = modified.and_then(|time| fs::File::open(&link)?.set_modified(time));
        } else if fs::hard_link(path, &link).is_err() {
            return Ok(None);
        }

        self.digested = self.digested.saturating_add(stamp.size);
        let is_read = self.digested <= DIGESTED_BYTES;
        Ok(Some(FileContent {
            digest: is_read
                .then(|| digest::of_file(Hash::Sha1, &link, stamp.size).ok())
                .flatten(),
            bytes: Bytes::Linked(name),
            ..FileContent::of(stamp, None)
        }))
    }
}

/// The entries of each outermost repository at or below `directory`, the nearest first.
fn repositories_below(directory: &Path) -> Vec<PathBuf> {
    let mut pending = std::collections::VecDeque::from([directory.to_owned()]);
    let mut found = Vec::new();
    for _ in 0..MAX_SEARCHED {
        let Some(directory) = pending.pop_front() else {
            break;
        };
        let entries: Vec<_> = entries_of(&directory).collect();
        if entries.iter().any(|entry| entry.file_name() == ".git") {
            found.extend(entries.iter().map(|entry| entry.path()));
        } else {
            let below = entries
                .iter()
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            pending.extend(below.map(|entry| entry.path()));
        }
    }
    found
}

/// Whether the kept files will be looked at again.
#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    /// The step is still open.
    ForNow,
    /// The step has ended, so a link to a file that has not changed is let go.
    Last,
}

impl Before {
    /// Takes out the files that have changed, and says what has become of them.
    pub fn take_changes(
        &mut self,
        keeper: &Keeper,
        slot: &Slot,
        writer: &mut Writer,
        look: Look,
    ) -> Result<Part> {
        let (root, is_few) = (text::to_path(&self.root), self.files.len() <= 100);
        let mut part = Part {
            root: self.root.clone(),
            repository: self.repository.clone(),
            ..Part::default()
        };

        let mut budget = keeper.limits.ignored;
        budget.largest = keeper.limits.uncommitted.largest;
        for (path, (before, is_ignored)) in std::mem::take(&mut self.files) {
            let whole = root.join(text::to_path(&path));
            let mut after = content_at(&whole);
            let old_bytes = before.file().map(|file| &file.bytes);
            // Two edits can come within one tick of the clock, so a few files are read whatever their times.
            let may_have_changed =
                !after.is_same_as(&before) || (is_few && old_bytes == Some(&Bytes::Stored));
            if let Content::File(file) = &mut after
                && may_have_changed
                && budget.spend(file.size)
            {
                file.digest = writer.add_file(Lasting::Unsynced, Hash::Sha1, &whole, file.size)?;
                file.bytes = if file.digest.is_some() {
                    Bytes::Stored
                } else {
                    Bytes::NotKept
                };
            }

            if after.is_same_as(&before) {
                match old_bytes {
                    Some(Bytes::Linked(name)) if look == Look::Last => {
                        let _ = fs::remove_file(slot.directory(keeper.state).join(name));
                    }
                    _ => drop(self.files.insert(path, (before, is_ignored))),
                }
            } else if !before.is_kept() {
                part.left_out.push(path);
            } else {
                // A link takes room of its own from now on. What is stored was counted as it was written.
                let linked = before.file().filter(|file| file.bytes != Bytes::Stored);
                keeper.count_added(linked.map_or(0, |file| file.size));
                let file = FileChange {
                    is_ignored,
                    ..FileChange::new(before, after)
                };
                part.files.insert(path, file);
            }
        }
        writer.seal()?;
        Ok(part)
    }
}

/// What lies at `path`, without reading it. The last name is not followed.
pub fn content_at(path: &Path) -> Content {
    match path.symlink_metadata() {
        Ok(found) if found.is_file() => Content::File(FileContent::of(&Stamp::of(&found), None)),
        Ok(found) if found.is_dir() => Content::Directory {
            mode: Stamp::of(&found).permissions(),
        },
        _ => path.read_link().map_or(Content::Absent, |target| {
            Content::Link(text::from_os(target))
        }),
    }
}
