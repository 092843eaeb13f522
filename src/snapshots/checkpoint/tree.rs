//! A work tree's files as a checkpoint notes them, and how two such trees differ.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::children::Children;
use crate::snapshots::content::{Bytes, Content};
use crate::snapshots::kept::content_at;
use crate::snapshots::stamp::Stamp;
use crate::snapshots::step::FileChange;
use crate::text;

/// A file, a link or a directory in a checkpoint.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub name: String,
    pub stamp: Stamp,
    /// Whether the next checkpoint may go by the stamp.
    pub is_settled: bool,
    pub is_ignored: bool,
    pub kind: Kind,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    /// A file or a link.
    Leaf {
        content: Content,
        is_committed: bool,
    },
    /// A file or a link that has been found, but not yet read.
    Unread,
    Directory(Children),
    /// A directory with too much in it to look at each time.
    Bulk,
    /// A directory that a tool makes again, such as `node_modules`.
    Regenerable,
    /// A submodule or any other repository, which has checkpoints of its own.
    Repository,
    /// A directory that we must not or cannot look into.
    OffLimits,
}

pub fn joined(directory: &str, name: &str) -> String {
    match directory {
        "" => name.to_owned(),
        _ => format!("{directory}/{name}"),
    }
}

impl Node {
    pub fn children(&self) -> &[Node] {
        match &self.kind {
            Kind::Directory(children) => children.nodes(),
            _ => &[],
        }
    }

    pub fn child(&self, name: &str) -> Option<&Node> {
        let children = self.children();
        children.get(
            children
                .binary_search_by(|child| child.name.as_str().cmp(name))
                .ok()?,
        )
    }

    pub fn find(&self, path: &str) -> Option<&Node> {
        path.split('/').try_fold(self, Node::child)
    }

    pub fn find_mut(&mut self, path: &str) -> Option<&mut Node> {
        path.split('/').try_fold(self, |node, name| {
            let Kind::Directory(children) = &mut node.kind else {
                return None;
            };
            let at = children
                .nodes()
                .binary_search_by(|child| child.name.as_str().cmp(name))
                .ok()?;
            children.nodes_mut().get_mut(at)
        })
    }

    pub fn content(&self) -> Content {
        match &self.kind {
            Kind::Leaf { content, .. } => content.clone(),
            Kind::Unread => Content::Absent,
            Kind::Directory(_) => Content::Directory {
                mode: self.stamp.permissions(),
            },
            Kind::Bulk | Kind::Regenerable | Kind::Repository | Kind::OffLimits => Content::Closed,
        }
    }

    pub fn is_committed(&self) -> bool {
        matches!(
            self.kind,
            Kind::Leaf {
                is_committed: true,
                ..
            }
        )
    }

    /// Whether nothing has changed here. Directories count only if they share their children, so it may say no for
    /// equal ones.
    fn is_same_as(&self, other: &Self) -> bool {
        if let (Kind::Directory(one), Kind::Directory(two)) = (&self.kind, &other.kind) {
            return one.is_shared_with(two);
        }
        let (Kind::Leaf { content: one, .. }, Kind::Leaf { content: two, .. }) =
            (&self.kind, &other.kind)
        else {
            return false;
        };
        // A file with CRLF gets the digest of its blob once it is committed, and is the same file all the same.
        one.is_same_as(two) || (self.stamp == other.stamp && self.bytes() != other.bytes())
    }

    pub fn digest(&self) -> Option<&str> {
        match &self.kind {
            Kind::Leaf { content, .. } => content.digest(),
            _ => None,
        }
    }

    /// Where its bytes are, if it is a file.
    pub fn bytes(&self) -> Option<&Bytes> {
        match &self.kind {
            Kind::Leaf { content, .. } => Some(&content.file()?.bytes),
            _ => None,
        }
    }

    /// Adds to `found` each node below it for which `is_wanted` holds, with its path. `path` is its own.
    pub fn collect<'a>(
        &'a self,
        path: &str,
        is_wanted: &impl Fn(&Node) -> bool,
        found: &mut Vec<(String, &'a Node)>,
    ) {
        for child in self.children() {
            if is_wanted(child) {
                found.push((joined(path, &child.name), child));
            }
            if !child.children().is_empty() {
                child.collect(&joined(path, &child.name), is_wanted, found);
            }
        }
    }

    /// Has each stored file below it read again for which `is_stale` holds, given its path and its digest.
    pub fn unread(&mut self, is_stale: impl Fn(&str, &str) -> bool) {
        let mut stored = self.all(|node| node.bytes() == Some(&Bytes::Stored));
        stored.retain(|(path, node)| node.digest().is_some_and(|digest| is_stale(path, digest)));
        for path in stored.into_iter().map(|(path, _)| path).collect::<Vec<_>>() {
            self.find_mut(&path)
                .into_iter()
                .for_each(|node| node.kind = Kind::Unread);
        }
    }

    /// Each node below it for which `is_wanted` holds, with its path from here.
    pub fn all(&self, is_wanted: impl Fn(&Node) -> bool) -> Vec<(String, &Node)> {
        let mut found = Vec::new();
        self.collect("", &is_wanted, &mut found);
        found
    }
}

/// Adds how the nodes in the directory `path` of the work tree at `top` differ to `changes`.
pub fn compare(
    top: &Path,
    path: &str,
    mut old: &[Node],
    mut new: &[Node],
    changes: &mut BTreeMap<String, FileChange>,
) {
    while let Some(name) = old
        .first()
        .into_iter()
        .chain(new.first())
        .map(|node| &node.name)
        .min()
    {
        let was = old.first().filter(|node| node.name == *name);
        let is = new.first().filter(|node| node.name == *name);
        old = &old[usize::from(was.is_some())..];
        new = &new[usize::from(is.is_some())..];

        if !was.zip(is).is_some_and(|(was, is)| was.is_same_as(is)) {
            compare_one(top, joined(path, name), was, is, changes);
        }
    }
}

fn compare_one(
    top: &Path,
    path: String,
    was: Option<&Node>,
    is: Option<&Node>,
    changes: &mut BTreeMap<String, FileChange>,
) {
    let before = was.map_or(Content::Absent, Node::content);
    let after = is.map_or(Content::Absent, Node::content);

    let are_directories = before.is_directory() && after.is_directory();
    match (was, is) {
        // Nothing is known of what was in it, or of what is.
        _ if are_directories && before == Content::Closed => {}
        (_, Some(is)) if is.kind == Kind::OffLimits && are_directories => {}
        (Some(was), _) if are_directories && after == Content::Closed => {
            compare_with_disk(top, &path, was, changes)
        }
        _ => compare(
            top,
            &path,
            was.map_or(&[], Node::children),
            is.map_or(&[], Node::children),
            changes,
        ),
    }
    if !are_directories {
        let change = FileChange {
            is_ignored: was.or(is).is_some_and(|node| node.is_ignored),
            was_committed: was.is_some_and(Node::is_committed),
            is_committed: is.is_some_and(Node::is_committed),
            ..FileChange::new(before, after)
        };
        changes.insert(path, change);
    }
}

/// For a directory that is no longer looked into: what has become of the files that it had.
fn compare_with_disk(
    top: &Path,
    path: &str,
    was: &Node,
    changes: &mut BTreeMap<String, FileChange>,
) {
    let mut leaves = Vec::new();
    was.collect(
        path,
        &|node| matches!(node.kind, Kind::Leaf { .. }),
        &mut leaves,
    );
    for (path, leaf) in leaves {
        let now = content_at(&top.join(text::to_path(&path)));
        if !now.is_same_as(&leaf.content()) {
            let change = FileChange {
                is_ignored: leaf.is_ignored,
                was_committed: leaf.is_committed(),
                ..FileChange::new(leaf.content(), now)
            };
            changes.insert(path, change);
        }
    }
}
