//! Reading the files that a walk has found to be new or changed, and storing those that no commit holds.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::tree::{Kind, Node, joined};
use crate::failure::Result;
use crate::git::{Hash, Index, Repo, Tracked};
use crate::places;
use crate::secrets;
use crate::snapshots::content::{Bytes, Content, FileContent};
use crate::snapshots::digest;
use crate::snapshots::hidden::Hidden;
use crate::snapshots::limits::Limits;
use crate::snapshots::store::{Lasting, Writer};
use crate::text;

/// The largest file that is read to check that it is as committed. For a larger one, the stamp in the index is trusted,
/// even where git itself would look again.
const LARGEST_DOUBTED: u64 = 32 << 20;

/// Turns the `Unread` nodes of a tree into leaves.
pub struct Reader<'a> {
    pub top: &'a Path,
    pub repo: Option<&'a Repo>,
    pub index: &'a Index,
    /// When git last wrote the index. A file as young as that may have changed unseen.
    pub index_written: i64,
    /// The paths whose index entries are in no commit.
    pub staged: &'a BTreeSet<String>,
    /// The filters that may strip something from a file on its way into a commit.
    pub filters: &'a [String],
    pub hash: Hash,
    pub limits: &'a Limits,
    pub hidden: &'a Hidden,
    /// Only tracked files are stored, as for a repository in the home directory.
    pub only_tracked: bool,
}

/// A file that is to be stored, as far as the budget goes.
struct Uncommitted<'a> {
    path: String,
    node: &'a mut Node,
    /// A blob that it is or may be the same as, although the bytes differ.
    blob: Option<Likeness>,
}

/// How a file relates to the blob in its index entry.
enum Likeness {
    /// git has seen this very file, and made that blob of it.
    Known(String),
    /// Only git's filters can tell.
    Possible(String),
}

fn leaf(node: &Node, digest: Option<String>, bytes: Bytes, is_committed: bool) -> Kind {
    let file = FileContent {
        bytes,
        ..FileContent::of(&node.stamp, digest)
    };
    Kind::Leaf {
        content: Content::File(file),
        is_committed,
    }
}

fn is_unread(node: &Node) -> bool {
    node.kind == Kind::Unread || node.bytes() == Some(&Bytes::NotKept)
}

/// Counts what is stored already below `node` against the budgets, and notes the directories with something to read.
fn survey(path: &str, node: &Node, limits: &mut Limits, to_enter: &mut BTreeSet<String>) -> bool {
    let mut has_unread = false;
    for child in node.children() {
        has_unread |= is_unread(child)
            || (!child.children().is_empty()
                && survey(&joined(path, &child.name), child, limits, to_enter));
        if child.bytes() == Some(&Bytes::Stored) {
            limits.budget(child.is_ignored).count(child.stamp.size);
        }
    }
    has_unread && to_enter.insert(path.to_owned())
}

/// Collects the nodes that have to be read. It enters no other directory, since that would make a copy of it.
fn unread<'a>(
    path: &str,
    node: &'a mut Node,
    to_enter: &BTreeSet<String>,
    found: &mut Vec<(String, &'a mut Node)>,
) {
    let (Kind::Directory(children), true) = (&mut node.kind, to_enter.contains(path)) else {
        return;
    };
    for child in children.nodes_mut() {
        if is_unread(child) {
            found.push((joined(path, &child.name), child));
        } else if !child.children().is_empty() {
            unread(&joined(path, &child.name), child, to_enter, found);
        }
    }
}

impl Reader<'_> {
    pub fn run(&self, top: &mut Node, writer: &mut Writer) -> Result<()> {
        let (mut limits, mut to_enter, mut found) =
            (self.limits.clone(), BTreeSet::new(), Vec::new());
        survey("", top, &mut limits, &mut to_enter);
        unread("", top, &to_enter, &mut found);

        let filtered = LazyCell::new(|| {
            self.repo
                .and_then(|repo| repo.filtered_paths(self.filters).ok())
        });
        let mut uncommitted = Vec::new();
        for (path, node) in found {
            let tracked = self.index.tracked(&path);
            if node.stamp.mode & 0o170000 == 0o120000 {
                self.read_link(&path, node, tracked);
                continue;
            }

            let is_filtered =
                tracked.is_some() && filtered.as_ref().is_some_and(|it| it.contains(&path));
            let tracked = tracked.filter(|it| !it.is_link && !self.staged.contains(&path));
            match tracked {
                Some(tracked) if !is_filtered && self.is_as_committed(&path, node, &tracked) => {
                    node.kind = leaf(node, Some(tracked.object), Bytes::Committed, true);
                }
                _ => {
                    let blob = tracked.and_then(|tracked| likeness(node, tracked, is_filtered));
                    uncommitted.push(Uncommitted { path, node, blob });
                }
            }
        }

        // What is small or private is the most likely to be someone's work.
        uncommitted.sort_by_cached_key(|file| {
            (!secrets::is_private_file(&file.path), file.node.stamp.size)
        });
        for file in &mut uncommitted {
            self.store(file, &mut limits, writer)?;
        }
        self.ask_filters(&mut uncommitted);
        Ok(())
    }

    fn read_link(&self, path: &str, node: &mut Node, tracked: Option<Tracked>) {
        let target = fs::read_link(self.top.join(text::to_path(path))).unwrap_or_default();
        let digest = digest::of_bytes(self.hash, target.as_os_str().as_encoded_bytes());
        node.kind = Kind::Leaf {
            content: Content::Link(text::from_os(target)),
            is_committed: tracked.is_some_and(|it| it.object == digest)
                && !self.staged.contains(path),
        };
    }

    fn is_as_committed(&self, path: &str, node: &Node, tracked: &Tracked) -> bool {
        let stamp = &node.stamp;
        if stamp.is_as_git_saw_it(&tracked.seen)
            && (stamp.changed < self.index_written || stamp.size > LARGEST_DOUBTED)
        {
            return true;
        }

        let whole = self.top.join(text::to_path(path));
        may_have_size(node, tracked)
            && digest::of_file(self.hash, &whole, stamp.size).is_ok_and(|it| it == tracked.object)
    }

    /// Stores one file if it is not hidden and fits the budget, and makes its node a leaf either way.
    fn store(
        &self,
        file: &mut Uncommitted,
        limits: &mut Limits,
        writer: &mut Writer,
    ) -> Result<()> {
        let (node, whole) = (&mut *file.node, self.top.join(text::to_path(&file.path)));
        let is_left_out =
            self.hidden.covers(&whole) || (self.only_tracked && !self.index.has(&file.path));

        let mut digest = None;
        if !is_left_out && limits.budget(node.is_ignored).spend(node.stamp.size) {
            let is_output = node.is_ignored && places::is_build_output(&file.path);
            let lasting = if is_output {
                Lasting::Unsynced
            } else {
                Lasting::Synced
            };
            digest = writer.add_file(lasting, self.hash, &whole, node.stamp.size)?;
        }

        // The `.git` of a submodule or a linked worktree is git's own, and nobody's work.
        let is_gits = file.path == ".git";
        node.kind = match (digest, &file.blob) {
            (Some(digest), Some(Likeness::Known(blob) | Likeness::Possible(blob))) => {
                let is_committed = digest == *blob;
                leaf(node, Some(digest), Bytes::Stored, is_committed)
            }
            (Some(digest), None) => leaf(node, Some(digest), Bytes::Stored, is_gits),
            (None, Some(Likeness::Known(blob))) => {
                leaf(node, Some(blob.clone()), Bytes::Committed, true)
            }
            (None, _) => leaf(node, None, Bytes::NotKept, false),
        };
        Ok(())
    }

    /// Marks as committed the files of which git would make the blob in the index. A file with CRLF, or one of git-lfs,
    /// is as committed although its bytes are not the blob's.
    fn ask_filters(&self, files: &mut Vec<Uncommitted>) {
        files.retain(|file| {
            matches!(file.blob, Some(Likeness::Possible(_)))
                && file.node.digest().is_some()
                && !file.node.is_committed()
        });
        let paths: Vec<&str> = files.iter().map(|file| file.path.as_str()).collect();
        let Some(Ok(blobs)) = self.repo.map(|repo| repo.blobs_as_added(&paths)) else {
            return;
        };

        for (file, added) in files.iter_mut().zip(blobs) {
            if let (Kind::Leaf { is_committed, .. }, Some(Likeness::Possible(blob))) =
                (&mut file.node.kind, &file.blob)
            {
                *is_committed = added == *blob;
            }
        }
    }
}

/// Whether the file may have the size that the index notes, and is small enough to check. The index has a size of 0 for
/// a file that git has yet to look at.
fn may_have_size(node: &Node, tracked: &Tracked) -> bool {
    [0, node.stamp.size as u32].contains(&tracked.seen.size) && node.stamp.size <= LARGEST_DOUBTED
}

/// The blob that a tracked file may stand for. What a filter strips is in no commit, so such a file is stored whatever
/// git makes of it.
fn likeness(node: &Node, tracked: Tracked, is_filtered: bool) -> Option<Likeness> {
    match is_filtered {
        true => node
            .stamp
            .is_as_git_saw_it(&tracked.seen)
            .then_some(Likeness::Known(tracked.object)),
        false => may_have_size(node, &tracked).then_some(Likeness::Possible(tracked.object)),
    }
}
