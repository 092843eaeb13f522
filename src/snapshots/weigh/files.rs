//! The weights of changes to files and to the index.

use std::collections::{BTreeSet, HashSet};

use super::Scales;
use crate::failure::Result;
use crate::git::{Hash, Staging};
use crate::places;
use crate::snapshots::authors::Authors;
use crate::snapshots::checkpoint::Checkpoint;
use crate::snapshots::checkpoint::tree::Node;
use crate::snapshots::content::Content;
use crate::snapshots::digest;
use crate::snapshots::step::{Change, FileChange, Part, Weight};

/// What an uncommitted file was replaced by.
enum Replacement {
    /// The same content is somewhere else now.
    Moved,
    /// Nothing, or a version that git had already.
    Discarded,
    /// New content.
    Written,
}

/// The distinct lines of `text` that are not blank.
fn lines(text: &[u8]) -> BTreeSet<&[u8]> {
    let lines = text
        .split(|byte| *byte == b'\n')
        .map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    lines.filter(|line| !line.trim_ascii().is_empty()).collect()
}

/// The digest of a file, or for a link that of the blob that git would make of it.
fn digest_of(content: &Content, hash: Hash) -> Option<String> {
    match content {
        Content::Link(target) => Some(digest::of_bytes(hash, &crate::text::to_bytes(target))),
        _ => content.digest().map(str::to_owned),
    }
}

/// What `part` has left at `path`. `None` if it has not changed that.
fn left_at<'a>(part: &'a Part, path: &str) -> Option<&'a Content> {
    part.files.get(path).map(FileChange::after)
}

/// The objects that the index entries which `part` has changed end with.
fn newly_staged(part: &Part) -> impl Iterator<Item = &str> {
    let entries = part.index.values().flat_map(|change| &change.after);
    entries.flat_map(Staging::objects)
}

impl Scales<'_> {
    /// Weighs each changed file, by its place or else by its content, and notes in `authors` who wrote it.
    pub(super) fn weigh_files(&self, part: &mut Part, authors: &mut Authors) -> Result<()> {
        let by_place: Vec<Option<Weight>> = part
            .files
            .iter()
            .map(|(path, file)| self.weight_by_place(part, path, file, authors))
            .collect();
        let mut at_risk = Vec::new();
        for ((path, file), weight) in part.files.iter_mut().zip(by_place) {
            match weight {
                Some(weight) => file.change.weight = weight,
                None => at_risk.push(path.clone()),
            }
        }

        let weighed = self.weigh_by_content(part, &at_risk, authors)?;
        for (path, file) in &part.files {
            authors.note(self.session, path, file, None);
        }
        for (path, (weight, others)) in at_risk.iter().zip(weighed) {
            if let Some(file) = part.files.get_mut(path) {
                file.change.weight = weight;
                authors.note(self.session, path, file, others);
            }
        }
        Ok(())
    }

    /// The weight, if the file's place and sort settle it. `None` for uncommitted content that has been replaced.
    fn weight_by_place(
        &self,
        part: &Part,
        path: &str,
        file: &FileChange,
        authors: &Authors,
    ) -> Option<Weight> {
        let is_output = file.is_ignored && places::is_build_output(path);
        let is_restless = authors.is_restless(path);
        let is_deleted = *file.after() == Content::Absent;

        if (is_output || is_restless) && !self.is_displaced(part, path) {
            let directory = path.rsplit_once('/').map(|(above, _)| above);
            let is_directory_gone =
                directory.and_then(|above| left_at(part, above)) == Some(&Content::Absent);
            if self.scope.only_checks_out() || (is_restless && !is_deleted) {
                return Some(Weight::Anothers);
            } else if is_output && is_directory_gone && file.before().is_file_or_link() {
                return Some(Weight::Output);
            } else if is_output {
                return Some(Weight::Routine);
            }
        }
        (!file.before().is_file_or_link() || file.was_committed).then_some(Weight::Routine)
    }

    /// Whether a tracked file has taken its place, or that of a directory above it.
    fn is_displaced(&self, part: &Part, path: &str) -> bool {
        let mut above = path.match_indices('/').map(|(end, _)| &path[..end]);
        // Bulk is kept for a checkout only where it is in the way.
        if self.checkpoint.is_none() {
            return self.scope.only_checks_out()
                || above.any(|above| left_at(part, above).is_some_and(Content::is_file_or_link));
        }
        above
            .chain([path])
            .any(|path| part.index.contains_key(path))
    }

    /// For each of `paths`: its weight, and the version of someone else's that its new content builds on.
    fn weigh_by_content(
        &self,
        part: &Part,
        paths: &[String],
        authors: &Authors,
    ) -> Result<Vec<(Weight, Option<String>)>> {
        let mut elsewhere: HashSet<&str> = HashSet::new();
        if !paths.is_empty() {
            elsewhere.extend(part.files.values().filter_map(|file| file.after().digest()));
            elsewhere.extend(newly_staged(part));
        }

        let (mut weighed, mut to_compare) = (Vec::new(), Vec::new());
        for (at, path) in paths.iter().enumerate() {
            let file = &part.files[path];
            let others = match file.before().digest() {
                Some(digest) => authors
                    .others_version(self.session, path, digest)
                    .map(str::to_owned),
                None => Some(String::new()),
            };
            let if_lost = if others.is_some() {
                Weight::Gone
            } else {
                Weight::Loss
            };

            weighed.push(match self.replacement(part, path, file, &elsewhere) {
                Replacement::Moved => (Weight::Routine, others),
                // An edit takes no checkpoint, so it has yet to be asked whether the file was committed.
                Replacement::Discarded if self.checkpoint.is_none() && !file.is_ignored => {
                    to_compare.push(at);
                    (if_lost, others)
                }
                Replacement::Discarded => (if_lost, None),
                // git writes no version of the session's own, so what it replaces is discarded whoever wrote that.
                Replacement::Written if others.is_none() && !self.scope.checks_out => {
                    (Weight::Routine, None)
                }
                Replacement::Written => {
                    to_compare.push(at);
                    (if_lost, others)
                }
            });
        }

        let commit = part.old_commit().unwrap_or("HEAD");
        let names: Vec<String> = to_compare
            .iter()
            .map(|at| format!("{commit}:{}", paths[*at]))
            .collect();
        let committed = match &self.repo {
            Some(repo) => repo.blobs(&names)?,
            None => vec![None; names.len()],
        };
        for (at, committed) in to_compare.into_iter().zip(committed) {
            let (weight, others) = &mut weighed[at];
            let committed = committed.unwrap_or_default();
            self.weigh_by_lines(&part.files[&paths[at]], &committed, weight, others);
        }
        Ok(weighed)
    }

    /// What became of a file's old content. `elsewhere` has the digests that the part's files and index entries end
    /// with.
    fn replacement(
        &self,
        part: &Part,
        path: &str,
        file: &FileChange,
        elsewhere: &HashSet<&str>,
    ) -> Replacement {
        let known = part.old_commit().or(file.before().digest());
        let hash = known.map_or(Hash::Sha1, Hash::of_id);
        let staged = self
            .checkpoint
            .and_then(Checkpoint::index)
            .map(|index| index.staging(path))
            .unwrap_or_default();
        let is_held = digest_of(file.before(), hash).is_some_and(|digest| {
            elsewhere.contains(digest.as_str())
                || staged.objects().any(|object| object == digest)
                || self.has_committed(part, &digest)
        });
        if is_held || self.has_committed_without_crs(part, file.before(), hash) {
            return Replacement::Moved;
        }

        let is_known_to_git = match file.after().digest() {
            Some(after) if file.is_committed => !self.has_committed(part, after),
            Some(after) => file.base.as_ref().is_some_and(|base| base.object == after),
            None => true,
        };
        if is_known_to_git || file.before().file().is_none() {
            Replacement::Discarded
        } else {
            Replacement::Written
        }
    }

    /// Whether `part` has committed or stashed `content` with its CRLFs turned into LFs, as git may do. It relies on
    /// `has_committed` having listed the new objects.
    fn has_committed_without_crs(&self, part: &Part, content: &Content, hash: Hash) -> bool {
        let Some(text) = self.text_of(content) else {
            return false;
        };
        if self.new_objects.get().is_none_or(|new| new.is_empty()) {
            return false;
        }
        let plain = crate::text::from_bytes(&text).replace("\r\n", "\n");
        self.has_committed(
            part,
            &digest::of_bytes(hash, &crate::text::to_bytes(&plain)),
        )
    }

    /// Lowers `weight` by what is left of the lines that no commit has. An edit to one line of a person's notes loses that
    /// line, but their file is not gone. An edit beside their own loses nothing.
    fn weigh_by_lines(
        &self,
        file: &FileChange,
        committed: &[u8],
        weight: &mut Weight,
        others: &mut Option<String>,
    ) {
        let Some(before) = self.text_of(file.before()) else {
            return;
        };
        if before == committed {
            (*weight, *others) = (Weight::Routine, None);
            return;
        }
        let Some(after) = self
            .text_of(file.after())
            .filter(|after| !after.contains(&0) && !before.contains(&0))
        else {
            return;
        };

        // Where the session has edited someone else's version, only the lines of that version are at stake.
        let mut others_text = Vec::new();
        let builds_on_others = others
            .as_deref()
            .filter(|digest| !self.scope.checks_out && Some(*digest) != file.before().digest());
        if builds_on_others.is_none_or(|digest| self.store.copy(digest, &mut others_text).is_err())
        {
            others_text.clone_from(&before);
        }
        let at_stake = &(&lines(&before) & &lines(&others_text)) - &lines(committed);
        let left = lines(&after);

        let without_indent: BTreeSet<&[u8]> = left.iter().map(|line| line.trim_ascii()).collect();
        if at_stake.is_subset(&left) {
            *weight = Weight::Routine;
        } else if at_stake
            .iter()
            .any(|line| without_indent.contains(line.trim_ascii()))
        {
            *weight = Weight::Loss;
        } else {
            *others = None;
        }
        others.take_if(|_| at_stake.is_empty());
    }

    /// Weighs the changes to the index. Staged content is lost if neither the index, a file nor a new commit has it.
    /// Staging a file's next version is no loss.
    pub(super) fn weigh_index(&self, part: &mut Part) {
        let Some(checkpoint) = self.checkpoint else {
            return;
        };
        let elsewhere: HashSet<&str> = newly_staged(part).collect();
        let mut lost = Vec::new();
        for (path, change) in &part.index {
            if !checkpoint.was_staged(path) {
                continue;
            }
            let Some(blob) = change.before.blob() else {
                continue;
            };
            let node = checkpoint.tree().and_then(|tree| tree.find(path));
            let is_superseded = self.is_superseded(part, path, change, node);
            let is_held = node.and_then(Node::digest) == Some(&blob.object)
                || elsewhere.contains(blob.object.as_str());
            if !is_held && !is_superseded && !self.has_committed(part, &blob.object) {
                lost.push((path.clone(), blob.object));
            }
        }

        // What is missing already cannot be lost.
        let names: Vec<&str> = lost.iter().map(|(_, object)| object.as_str()).collect();
        let present = self
            .repo
            .as_ref()
            .and_then(|repo| repo.objects(&names).ok())
            .unwrap_or_default();
        for ((path, _), object) in lost.iter().zip(present) {
            if object.is_some()
                && let Some(change) = part.index.get_mut(path)
            {
                change.weight = Weight::Loss;
            }
        }
    }

    /// Whether the entry at `path` gave way to the file's next version, which is `node`. It did not if the file was
    /// discarded too, or if both went back to a version from an older commit.
    fn is_superseded(
        &self,
        part: &Part,
        path: &str,
        change: &Change<Staging>,
        node: Option<&Node>,
    ) -> bool {
        let was_file_discarded = part.files.get(path).is_some_and(|file| {
            file.after().digest().is_none_or(|after| {
                self.scope.checks_out || (file.is_committed && !self.has_committed(part, after))
            })
        });
        let Some(staged) = change.after.as_ref().and_then(Staging::blob) else {
            return false;
        };
        let is_reverted =
            node.is_some_and(Node::is_committed) && !self.has_committed(part, &staged.object);
        node.and_then(Node::digest) == Some(&staged.object) && !was_file_discarded && !is_reverted
    }
}
