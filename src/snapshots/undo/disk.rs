//! What lies in the work trees now, and whether that is a version which a step has recorded.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use crate::git::{Hash, Repo};
use crate::snapshots::content::{Bytes, Content, FileContent};
use crate::snapshots::digest;
use crate::snapshots::kept::content_at;
use crate::snapshots::step::FileChange;
use crate::text;

/// Reads the work trees while an undo is planned. It remembers its answers, so they do not hold once files are written.
#[derive(Default)]
pub struct Disk {
    is_directory: HashMap<PathBuf, bool>,
    /// The digests by which each file has been found to go.
    digests: HashMap<PathBuf, Vec<String>>,
}

impl Disk {
    /// What lies at `path`. It is absent if a link or a file stands in the place of a directory above it.
    pub fn content(&mut self, root: &Path, path: &Path) -> Content {
        match self.obstacle_above(root, path) {
            Some(_) => Content::Absent,
            None => content_at(path),
        }
    }

    /// The outermost of the paths between `root` and `path` that is no directory.
    pub fn obstacle_above<'a>(&mut self, root: &Path, path: &'a Path) -> Option<&'a Path> {
        let mut outermost = None;
        for above in path.ancestors().skip(1).take_while(|above| *above != root) {
            let known = self.is_directory.entry(above.to_owned());
            if !*known.or_insert_with(|| content_at(above).is_directory()) {
                outermost = Some(above);
            }
        }
        outermost
    }

    /// Whether the file at `path`, which is `found`, has the bytes of `recorded`.
    pub fn has_bytes(&mut self, path: &Path, found: &FileContent, recorded: &FileContent) -> bool {
        let Some(wanted) = &recorded.digest else {
            return found.has_bytes_of(recorded);
        };
        if found.size != recorded.size && recorded.bytes != Bytes::Committed {
            return false;
        }

        let known = self.digests.entry(path.to_owned()).or_default();
        if !known.iter().any(|digest| digest.len() == wanted.len()) {
            known.extend(
                digest::open(path)
                    .and_then(|file| digest::copy_like(wanted, found.size, file, io::sink())),
            );
        }
        known.contains(wanted)
    }

    /// Notes the blob that git would make of each changed file that matches neither of its recorded versions. A file
    /// with CRLF, or one of git-lfs, is a committed version although its bytes are not the blob's. Only git can tell.
    pub fn ask_filters<'a>(
        &mut self,
        repo: &Repo,
        root: &Path,
        changes: impl Iterator<Item = (&'a String, &'a FileChange)>,
    ) {
        let mut doubtful = Vec::new();
        for (path, change) in changes {
            let whole = root.join(text::to_path(path));
            let Content::File(found) = self.content(root, &whole) else {
                continue;
            };
            let sides = [change.before(), change.after()];
            let mut sides = sides.into_iter().filter_map(Content::file);
            let may_be_committed =
                change.base.is_some() || sides.clone().any(|side| side.bytes == Bytes::Committed);
            if may_be_committed && !sides.any(|side| self.has_bytes(&whole, &found, side)) {
                doubtful.push(path);
            }
        }

        let blobs = repo.blobs_as_added(&doubtful).unwrap_or_default();
        for (path, blob) in doubtful.iter().zip(blobs) {
            self.digests
                .entry(root.join(text::to_path(path)))
                .or_default()
                .push(blob);
        }
    }
}

/// Whether two versions are the same but for their modes. One from a commit may stand for a link.
pub fn is_alike(one: &Content, other: &Content) -> bool {
    match (one, other) {
        (Content::File(one), Content::File(other)) => one.has_bytes_of(other),
        (Content::File(file), Content::Link(target))
        | (Content::Link(target), Content::File(file)) => {
            let is_of_target = |digest: &String| {
                *digest == digest::of_bytes(Hash::of_id(digest), &text::to_bytes(target))
            };
            file.mode == 0 && file.digest.as_ref().is_some_and(is_of_target)
        }
        _ => one.is_same_as(other),
    }
}
