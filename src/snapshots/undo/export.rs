//! `undo --into`: writing what steps hold to a directory. It needs no repository, and no room in the state.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::disk::Disk;
use super::write::{self, write_content};
use super::{Manner, Tree, Undone};
use crate::failure::{AtPath, Failure, Result};
use crate::git::Blob;
use crate::snapshots::catalog::Chosen;
use crate::snapshots::checkpoint::mirror;
use crate::snapshots::content::Content;
use crate::snapshots::keeper::Keeper;
use crate::snapshots::preview::Recorded;
use crate::snapshots::step::{Part, Weight};
use crate::text;

/// Holds what is not a file of the work tree.
const EXTRAS: &str = ".agent-system-undo";

/// What one exported path is written from.
enum Source<'a> {
    Saved(&'a Content, &'a Path),
    Blob(Blob),
    /// A file or a directory of the step's.
    Copy(PathBuf),
    Text(String),
}

impl Keeper<'_> {
    /// Writes the old versions in `chosen` below `target`, and overwrites nothing there. The outcome's paths are those
    /// that are written, relative to `target`.
    pub fn export(&self, chosen: &Chosen, manner: Manner, target: &Path) -> Result<Undone> {
        let trees = self.trees(&chosen.steps)?;
        // Of a snapshot, what git had anyway is of no use.
        let with_committed = manner.has_paths || chosen.is_session() || !chosen.shown.is_snapshot();
        let mut planned = Vec::new();
        for (number, tree) in trees.iter().enumerate() {
            planned.push(sources(
                tree,
                &prefix(&trees, number),
                with_committed,
                manner,
            ));
        }

        let mut disk = Disk::default();
        for name in planned.iter().flat_map(BTreeMap::keys) {
            let path = target.join(text::to_path(name));
            let in_the_way = disk.obstacle_above(target, &path).unwrap_or(&path);
            if in_the_way.symlink_metadata().is_ok() {
                return Err(
                    Failure::failed(format!("{} exists already", in_the_way.display()))
                        .fix("name a new or an empty directory"),
                );
            }
        }

        let mut outcome = Undone::default();
        if !manner.is_dry_run {
            fs::create_dir_all(target).at("make", target)?;
            for (tree, sources) in trees.iter().zip(&planned) {
                outcome
                    .failed
                    .extend(self.write_out(tree, sources, target)?);
            }
        }
        outcome.paths = planned.into_iter().flat_map(BTreeMap::into_keys).collect();
        outcome
            .paths
            .retain(|path| !outcome.failed.iter().any(|(failed, _)| failed == path));
        Ok(outcome)
    }

    /// Returns what could not be written, each with the reason.
    fn write_out(
        &self,
        tree: &Tree,
        sources: &BTreeMap<String, Source>,
        target: &Path,
    ) -> Result<Vec<(String, String)>> {
        let mut blobs = Vec::new();
        for (name, source) in sources {
            if let Source::Blob(blob) = source {
                blobs.push((name.as_str(), blob.clone()));
            }
        }
        if !blobs.is_empty() {
            tree.preview
                .repo
                .with_temporary_index(&tree.preview.temporary.path().join("index"), None, &blobs)?
                .check_out_into(target)?;
        }

        let mut failed = Vec::new();
        for (name, source) in sources {
            let path = target.join(text::to_path(name));
            let written = write::refuse_links_above(target, &path).and_then(|()| match source {
                Source::Saved(content, directory) => {
                    write_content(&self.store, content, directory, &path)
                }
                Source::Copy(saved) if saved.is_dir() => mirror::lay_over(saved, &path),
                Source::Copy(saved) => {
                    write::replace(&path, |unfinished| fs::copy(saved, unfinished).map(drop))
                }
                Source::Text(lines) => write::replace(&path, |unfinished| {
                    fs::write(unfinished, text::to_bytes(lines))
                }),
                Source::Blob(_) => path
                    .symlink_metadata()
                    .map(drop)
                    .map_err(|_| io::Error::other("git no longer has it")),
            });
            failed.extend(written.err().map(|error| (name.clone(), error.to_string())));
        }
        Ok(failed)
    }
}

/// The directory, within the target, for the work tree `number`. A submodule keeps its place below the first work tree
/// that has files. Any other goes by its name.
fn prefix(trees: &[Tree], number: usize) -> String {
    let root = &trees[number].root;
    let earlier: Vec<&Tree> = trees[..number]
        .iter()
        .filter(|tree| has_files(tree))
        .collect();
    if earlier.is_empty() {
        return String::new();
    }
    let relative = match earlier
        .iter()
        .find_map(|outer| root.strip_prefix(&outer.root).ok())
    {
        Some(inside) => text::from_os(inside),
        None => root.file_name().map_or(number.to_string(), text::from_os),
    };
    format!("{relative}/")
}

fn has_files(tree: &Tree) -> bool {
    let mut parts = tree.parts.iter().map(|recorded| recorded.part);
    parts.any(|part| !part.files.is_empty() || !part.index.is_empty())
}

/// What to write for one work tree: of each path, the version before the oldest change.
fn sources<'a>(
    tree: &Tree<'a>,
    prefix: &str,
    with_committed: bool,
    manner: Manner,
) -> BTreeMap<String, Source<'a>> {
    let mut sources = BTreeMap::new();
    let mut tips = String::new();
    for recorded @ Recorded { part, directory } in tree.parts.iter().rev() {
        let own_repository = recorded.saved_repository().filter(|it| !it.is_linked());
        for (path, file) in &part.files {
            if path == ".git" || file.change.weight == Weight::Anothers {
                continue;
            }
            let name = format!("{prefix}{path}");
            match file.before().file().and_then(|file| file.blob()) {
                Some(blob) if with_committed || own_repository.is_some() => {
                    sources.insert(name, Source::Blob(blob))
                }
                None if file.before().is_file_or_link() => {
                    sources.insert(name, Source::Saved(file.before(), directory))
                }
                _ => sources.remove(&name),
            };
        }
        for (path, change) in &part.index {
            if !change.weight.is_loss() {
                continue;
            }
            let has_file = sources.contains_key(&format!("{prefix}{path}"));
            let name = if has_file {
                format!("{prefix}{EXTRAS}/staged/{path}")
            } else {
                format!("{prefix}{path}")
            };
            sources.extend(change.before.blob().map(|blob| (name, Source::Blob(blob))));
        }

        if !manner.has_paths {
            if let Some(saved) = own_repository {
                sources.insert(format!("{prefix}.git"), Source::Copy(saved.git_path()));
            }
            let lost = lost_tips(part);
            for pack in part.objects.iter().filter(|_| !lost.is_empty()) {
                let name = format!("{prefix}{EXTRAS}/{pack}");
                sources.insert(name, Source::Copy(directory.join(pack)));
            }
            tips += &lost;
        }
    }
    if !tips.is_empty() {
        sources.insert(format!("{prefix}{EXTRAS}/refs"), Source::Text(tips));
    }
    sources
}

/// One line of `OBJECT NAME` for each ref and stash entry that was lost.
fn lost_tips(part: &Part) -> String {
    let mut lines = String::new();
    for (name, object) in part.lost_tips() {
        lines += &format!("{object} {name}\n");
    }
    for dropped in &part.stash_dropped {
        lines += &format!(
            "{} stash: {}\n",
            dropped.entry.commit, dropped.entry.message
        );
    }
    for commit in &part.expired {
        lines += &format!("{commit} reflog\n");
    }
    lines
}
