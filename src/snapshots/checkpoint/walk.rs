//! Finding what lies in a work tree now. This reads no file: one whose stamp has changed is left `Unread`.
//!
//! Directories with tracked files are always walked. Each other directory is walked only up to a budget, and is bulk if
//! it has more. It then stays bulk, at the cost of one `stat`, until its own entries change.

use std::borrow::Cow;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use manifest_schema::Snapshots;
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags};

use super::children::Children;
use super::tree::{Kind, Node, joined};
use crate::git::{Ignores, Index, Repository};
use crate::places;
use crate::snapshots::limits::Limits;
use crate::snapshots::stamp::Stamp;
use crate::text;

/// From this many tracked files on, a second thread pays for its start.
const WORTH_THREADS: usize = 500;
/// A directory of build output is worth less, and is bulk from this many entries on.
const MAX_BUILT: usize = 200;
/// Each level takes a descriptor and a frame.
const MAX_DEPTH: usize = 100;

/// One walk of a work tree.
pub struct Walk<'a> {
    pub top: &'a Path,
    pub index: &'a Index,
    pub excludes: &'a [PathBuf],
    pub settings: &'a Snapshots,
    pub limits: &'a Limits,
    /// Our own state, which may lie in the work tree.
    pub state: &'a Path,
    /// Set for a repository in the home directory, where whatever is not tracked is none of its business.
    pub only_tracked: bool,
    /// When this checkpoint began.
    pub started: i64,
    /// Each outermost directory that is ignored or untracked.
    pub measured: Mutex<Vec<Measured>>,
}

/// How many entries were found below a directory that has no tracked files.
pub struct Measured {
    path: String,
    is_ignored: bool,
    entries: usize,
}

/// The directory that is being walked.
struct Here<'a> {
    path: &'a str,
    descriptor: BorrowedFd<'a>,
    device: u64,
    ignores: &'a Ignores<'a>,
    zone: Zone,
    depth: usize,
    threads: usize,
}

/// Which budget a directory counts against. One with a tracked file somewhere below it is `Tracked`, and has no limit.
#[derive(Clone, Copy, PartialEq)]
enum Zone {
    Tracked,
    Untracked,
    Ignored,
}

/// A directory has more entries than its budget.
struct TooMany;

fn open_directory(above: impl AsFd, name: &Path) -> rustix::io::Result<std::os::fd::OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::openat(above, name, flags, Mode::empty())
}

// A device's type differs from one system to the next.
#[allow(clippy::unnecessary_cast)]
fn device(stat: &rustix::fs::Stat) -> u64 {
    stat.st_dev as u64
}

impl Walk<'_> {
    /// The tree as it is now. `old` is the last checkpoint's. A work tree that is gone is an empty one.
    pub fn run(&self, old: Option<&Node>) -> Node {
        let mut top = Node {
            name: String::new(),
            stamp: Stamp::default(),
            is_settled: false,
            is_ignored: false,
            kind: Kind::Directory(Children::default()),
        };
        let opened = open_directory(rustix::fs::CWD, self.top);
        let (descriptor, stat) = match opened.and_then(|it| Ok((rustix::fs::fstat(&it)?, it))) {
            Ok((stat, descriptor)) => (descriptor, stat),
            Err(rustix::io::Errno::NOENT | rustix::io::Errno::NOTDIR | rustix::io::Errno::LOOP) => {
                return top;
            }
            Err(_) => return old.cloned().unwrap_or(top),
        };

        let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8));
        let here = Here {
            path: "",
            descriptor: descriptor.as_fd(),
            device: device(&stat),
            ignores: &Ignores::at_top(self.top, self.excludes),
            zone: Zone::Tracked,
            depth: 0,
            threads: if self.index.len() < WORTH_THREADS {
                1
            } else {
                cores()
            },
        };
        top.stamp = Stamp::of_stat(&stat);
        top.is_settled = top.stamp.is_settled(self.started);
        if let Ok(children) = self.children(&here, &top.stamp, old, &mut { usize::MAX }) {
            top.kind = Kind::Directory(children);
        }
        self.close_the_largest(&mut top);
        top
    }

    /// Makes bulk of the largest directories, until the rest fit the budget together.
    fn close_the_largest(&self, top: &mut Node) {
        let mut measured =
            std::mem::take(&mut *self.measured.lock().unwrap_or_else(|it| it.into_inner()));
        measured.sort_by(|one, other| (one.entries, &one.path).cmp(&(other.entries, &other.path)));

        let (mut ignored, mut untracked) =
            (self.limits.ignored.files, self.limits.uncommitted.files);
        for directory in measured {
            let left = if directory.is_ignored {
                &mut ignored
            } else {
                &mut untracked
            };
            if let Some(rest) = left.checked_sub(directory.entries) {
                *left = rest;
            } else if let Some(node) = top.find_mut(&directory.path) {
                node.kind = Kind::Bulk;
            }
        }
    }

    /// The nodes in the directory `here`. `left` is how many more entries the budget has.
    fn children(
        &self,
        here: &Here,
        stamp: &Stamp,
        old: Option<&Node>,
        left: &mut usize,
    ) -> Result<Children, TooMany> {
        let old_children = old.map_or(&[][..], Node::children);
        let has_same_names = old.is_some_and(|old| {
            old.is_settled && old.stamp == *stamp && matches!(old.kind, Kind::Directory(_))
        });

        let listed;
        let entries: Vec<(&str, Option<&Node>)> = if has_same_names {
            old_children
                .iter()
                .map(|child| (child.name.as_str(), Some(child)))
                .collect()
        } else {
            listed = names(here, *left);
            listed
                .iter()
                .map(|name| (name.as_str(), old.and_then(|old| old.child(name))))
                .collect()
        };
        *left = left.checked_sub(entries.len()).ok_or(TooMany)?;

        let directories = old_children
            .iter()
            .filter(|child| matches!(child.kind, Kind::Directory(_)))
            .count();
        let nodes =
            match here.zone == Zone::Tracked && here.threads > 1 && directories >= 2 * here.threads
            {
                true => self.in_threads(here, &entries),
                false => self.nodes(here, &entries, left)?,
            };

        let is_as_it_was = nodes.len() == old_children.len()
            && nodes.iter().all(|node| matches!(node, Cow::Borrowed(_)));
        Ok(match old.map(|old| &old.kind) {
            Some(Kind::Directory(same)) if is_as_it_was => same.clone(),
            _ => Children::new(nodes.into_iter().map(Cow::into_owned).collect()),
        })
    }

    fn nodes<'n>(
        &self,
        here: &Here,
        entries: &[(&str, Option<&'n Node>)],
        left: &mut usize,
    ) -> Result<Vec<Cow<'n, Node>>, TooMany> {
        let mut nodes = Vec::with_capacity(entries.len());
        for (name, old) in entries {
            nodes.extend(self.node(here, name, *old, left)?);
        }
        Ok(nodes)
    }

    /// The nodes of `entries`, found by several threads. Each thread takes the next entry that no other has.
    fn in_threads<'n>(
        &self,
        here: &Here,
        entries: &[(&str, Option<&'n Node>)],
    ) -> Vec<Cow<'n, Node>> {
        let (queue, found) = (Mutex::new(entries.iter()), Mutex::new(Vec::new()));
        let work = || {
            let alone = Here {
                threads: 1,
                ..*here
            };
            while let Some((name, old)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
                if let (Ok(Some(node)), Ok(mut found)) = (
                    self.node(&alone, name, *old, &mut { usize::MAX }),
                    found.lock(),
                ) {
                    found.push(node);
                }
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..here.threads {
                // With no thread to be had, this one does it all.
                let _ = std::thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });

        let mut nodes = found.into_inner().unwrap_or_default();
        nodes.sort_by(|one: &Cow<Node>, other| one.name.cmp(&other.name));
        nodes
    }

    /// The node of the entry `name`: the old one itself if nothing has changed. `None` if there is nothing to note.
    fn node<'n>(
        &self,
        here: &Here,
        name: &str,
        old: Option<&'n Node>,
        left: &mut usize,
    ) -> Result<Option<Cow<'n, Node>>, TooMany> {
        let stat = match rustix::fs::statat(
            here.descriptor,
            &*text::as_bytes(name),
            AtFlags::SYMLINK_NOFOLLOW,
        ) {
            Ok(stat) => stat,
            Err(rustix::io::Errno::NOENT) => return Ok(None),
            Err(_) => return Ok(old.map(Cow::Borrowed)),
        };
        let stamp = Stamp::of_stat(&stat);
        let unchanged = old.filter(|old| old.is_settled && old.stamp == stamp);
        let kind = FileType::from_raw_mode(stat.st_mode);
        let is_leaf = matches!(kind, FileType::RegularFile | FileType::Symlink);
        let is_ignored =
            is_leaf && !unchanged.is_some_and(Node::is_committed) && self.is_ignored(here, name);
        if let Some(same) = unchanged.filter(|old| is_leaf && old.is_ignored == is_ignored) {
            return Ok(Some(Cow::Borrowed(same)));
        }

        let mut node = Node {
            name: name.to_owned(),
            stamp,
            is_settled: stamp.is_settled(self.started),
            is_ignored,
            kind: Kind::Unread,
        };
        match kind {
            _ if is_leaf => node.kind = unchanged.map_or(Kind::Unread, |old| old.kind.clone()),
            FileType::Directory if name == ".git" => return Ok(None),
            FileType::Directory => self.directory(here, &mut node, device(&stat), old, left)?,
            // A sandbox hides a file by putting a device in its place.
            FileType::CharacterDevice => return Ok(old.map(Cow::Borrowed)),
            _ => return Ok(None),
        }
        Ok(Some(
            unchanged
                .filter(|old| **old == node)
                .map_or(Cow::Owned(node), Cow::Borrowed),
        ))
    }

    fn is_ignored(&self, here: &Here, file: &str) -> bool {
        here.zone == Zone::Ignored || {
            let path = joined(here.path, file);
            !self.index.has(&path) && here.ignores.ignores(&path, false)
        }
    }

    /// Fills in the node of a directory, and walks it unless it is closed.
    fn directory(
        &self,
        above: &Here,
        node: &mut Node,
        device: u64,
        old: Option<&Node>,
        left: &mut usize,
    ) -> Result<(), TooMany> {
        let path = joined(above.path, &node.name);
        let ignores = above.ignores.below(&path);
        let zone = match above.zone == Zone::Tracked && self.index.has_below(&path) {
            true => Zone::Tracked,
            false if ignores.is_all_ignored() => Zone::Ignored,
            false => Zone::Untracked,
        };
        node.is_ignored = zone == Zone::Ignored;

        let unchanged = old.filter(|old| old.is_settled && old.stamp == node.stamp);
        if zone != Zone::Tracked
            && let Some(closed) = self.closed_kind(
                &path,
                unchanged.filter(|old| old.is_ignored == node.is_ignored),
            )
        {
            node.kind = closed;
            return Ok(());
        }
        let (Ok(descriptor), ..MAX_DEPTH) = (
            open_directory(above.descriptor, &text::to_path(&node.name)),
            above.depth,
        ) else {
            node.kind = Kind::OffLimits;
            return Ok(());
        };

        let here = Here {
            path: &path,
            descriptor: descriptor.as_fd(),
            device,
            ignores: &ignores,
            zone,
            depth: above.depth + 1,
            threads: above.threads,
        };
        node.kind = match zone == above.zone {
            true => Kind::Directory(self.children(&here, &node.stamp, old, left)?),
            false => self.within_budget(&here, &node.stamp, old),
        };

        // A sandbox hides a directory by mounting an empty one on it.
        if device != above.device && node.children().is_empty() {
            *node = old.cloned().unwrap_or_else(|| node.clone());
        }
        Ok(())
    }

    /// The kind of a directory without tracked files, if it is not to be looked into. `None` if it is to be walked.
    fn closed_kind(&self, path: &str, unchanged: Option<&Node>) -> Option<Kind> {
        let whole = self.top.join(text::to_path(path));
        match unchanged.map(|old| &old.kind) {
            Some(Kind::Directory(_)) => None,
            Some(closed @ (Kind::Bulk | Kind::Regenerable | Kind::Repository)) => {
                Some(closed.clone())
            }
            _ if whole == self.state => Some(Kind::OffLimits),
            _ if Repository::at(&whole).is_some_and(|it| it.top.is_some()) => {
                Some(Kind::Repository)
            }
            _ if places::is_regenerable(&whole, self.settings) => Some(Kind::Regenerable),
            _ => self.only_tracked.then_some(Kind::Bulk),
        }
    }

    /// Walks a directory that has a budget to itself for now.
    fn within_budget(&self, here: &Here, stamp: &Stamp, old: Option<&Node>) -> Kind {
        let is_ignored = here.zone == Zone::Ignored;
        let budget = match is_ignored {
            true if places::is_build_output(&format!("{}/", here.path)) => MAX_BUILT,
            true => self.limits.ignored.files,
            false => self.limits.uncommitted.files,
        };

        let mut left = budget;
        let Ok(children) = self.children(here, stamp, old, &mut left) else {
            return Kind::Bulk;
        };
        if let Ok(mut measured) = self.measured.lock() {
            measured.push(Measured {
                path: here.path.to_owned(),
                is_ignored,
                entries: budget - left,
            });
        }
        Kind::Directory(children)
    }
}

/// The sorted names in a directory. It stops at `most + 1`, which is enough to show that there are too many.
fn names(here: &Here, most: usize) -> Vec<String> {
    let entries = Dir::read_from(here.descriptor)
        .into_iter()
        .flatten()
        .map_while(Result::ok);
    let names = entries.map(|entry| text::from_bytes(entry.file_name().to_bytes()));
    let mut names: Vec<String> = names
        .filter(|name| name != "." && name != "..")
        .take(most.saturating_add(1))
        .collect();
    names.sort_unstable();
    names
}
