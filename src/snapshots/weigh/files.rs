//! The weights of changes to files and to the index.

use std::collections::{BTreeSet, HashSet};

use super::Scales;
use crate::failure::Result;
use crate::git::Hash;
use crate::places;
use crate::snapshots::authors::Authors;
use crate::snapshots::content::Content;
use crate::snapshots::digest;
use crate::snapshots::step::{FileChange, Part, Weight};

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

impl Scales<'_> {
    /// Weighs each changed file, by its place or else by its content, and notes in `authors` who wrote it.
    pub(super) fn weigh_files(&self, part: &mut Part, authors: &mut Authors) -> Result<()> {
        let mut at_risk = Vec::new();
        for (path, file) in &part.files {
            at_risk.push((
                path.clone(),
                self.weight_by_place(part, path, file, authors),
            ));
        }
        for (path, weight) in &at_risk {
            if let (Some(file), Some(weight)) = (part.files.get_mut(path), weight) {
                file.change.weight = *weight;
            }
        }
        let at_risk: Vec<String> = at_risk
            .into_iter()
            .filter(|(_, it)| it.is_none())
            .map(|(path, _)| path)
            .collect();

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
            let is_directory_gone = path.rsplit_once('/').is_some_and(|(above, _)| {
                part.files
                    .get(above)
                    .is_some_and(|it| *it.after() == Content::Absent)
            });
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
            let is_now_a_file = |above: &str| {
                part.files
                    .get(above)
                    .is_some_and(|it| it.after().is_file_or_link())
            };
            return self.scope.only_checks_out() || above.any(is_now_a_file);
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
            elsewhere.extend(
                part.index
                    .values()
                    .filter_map(|it| it.after.as_ref())
                    .flat_map(|it| it.objects()),
            );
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
            .and_then(|it| it.index())
            .map(|index| index.staging(path))
            .unwrap_or_default();
        let is_held = |digest: &str| {
            elsewhere.contains(digest)
                || staged.objects().any(|it| it == digest)
                || self.has_committed(part, digest)
        };

        // git takes the CRs out as it commits or stashes.
        let without_crs = || {
            let text = self
                .text_of(file.before())
                .filter(|_| self.new_objects.get().is_some_and(|it| !it.is_empty()))?;
            let plain = crate::text::from_bytes(&text).replace("\r\n", "\n");
            Some(digest::of_bytes(hash, &crate::text::to_bytes(&plain)))
        };
        if digest_of(file.before(), hash).is_some_and(|it| is_held(&it))
            || without_crs().is_some_and(|it| self.has_committed(part, &it))
        {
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

        let mut others_text = Vec::new();
        let builds_on_others = others
            .as_deref()
            .filter(|it| !self.scope.checks_out && Some(*it) != file.before().digest());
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
        let mut lost = Vec::new();
        let elsewhere: HashSet<&str> = part
            .index
            .values()
            .filter_map(|it| it.after.as_ref())
            .flat_map(|it| it.objects())
            .collect();

        for (path, change) in part
            .index
            .iter()
            .filter(|(path, _)| checkpoint.was_staged(path))
        {
            let Some(blob) = change.before.blob() else {
                continue;
            };
            let on_disk = checkpoint
                .tree()
                .and_then(|tree| tree.find(path))
                .and_then(|node| node.digest());
            let staged_now = change
                .after
                .as_ref()
                .and_then(|it| it.blob())
                .map(|it| it.object);
            let was_file_discarded =
                part.files
                    .get(path)
                    .is_some_and(|file| match file.after().digest() {
                        Some(after) => {
                            self.scope.checks_out
                                || (file.is_committed && !self.has_committed(part, after))
                        }
                        None => true,
                    });

            let is_superseded =
                staged_now.is_some() && staged_now.as_deref() == on_disk && !was_file_discarded;
            let is_reverted = checkpoint
                .tree()
                .and_then(|tree| tree.find(path))
                .is_some_and(|node| node.is_committed())
                && staged_now
                    .as_ref()
                    .is_some_and(|it| !self.has_committed(part, it));
            let is_held = on_disk == Some(&blob.object) || elsewhere.contains(blob.object.as_str());
            if !is_held
                && (!is_superseded || is_reverted)
                && !self.has_committed(part, &blob.object)
            {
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
        for ((path, _), _) in lost.iter().zip(present).filter(|(_, it)| it.is_some()) {
            if let Some(change) = part.index.get_mut(path) {
                change.weight = Weight::Loss;
            }
        }
    }
}
