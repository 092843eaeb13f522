//! The record of a step: who ran what, and what that changed from what to what.
//!
//! After `git reset --hard` over an edited `a.txt`, a step has one [`Part`] with one [`FileChange`], whose bytes were
//! stored before and are committed after. A tool call that runs several git commands has a part for each stretch between
//! two checkpoints, and [`Step::net`] joins those.

mod change;
mod narrowing;
mod part;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::change::{Change, FileChange, Weight};
pub use self::part::{
    DroppedEntry, LostGitDirectory, Part, RemoteTip, Revival, forget_history_of_replacements,
};
use super::caller::CalledFrom;
use super::content::FileContent;
use crate::text;

/// Who ran what, and when.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Origin {
    pub id: String,
    pub time: u64,
    pub agent: Option<String>,
    pub session: Option<String>,
    pub caller: CalledFrom,
    pub command: String,
    /// What this command, an undo, put back.
    pub undoes: Option<String>,
    /// It put back only some paths of that.
    #[serde(default)]
    pub is_partial: bool,
    /// The top of the work tree that it ran in.
    #[serde(default)]
    pub place: Option<String>,
}

/// How a step was closed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Succeeded,
    Failed,
    /// Its process was killed, and the next checkpoint closed it.
    Killed,
    /// The host never said that the tool call had ended. Others' later work may be in it.
    Unreported,
    /// The host reports its tool calls, but not this one: most likely it never ran.
    Doubtful,
}

/// A step as read from its record.
#[derive(Debug, Clone)]
pub struct Step {
    pub origin: Origin,
    /// What it changed: oldest first as recorded, and one for each work tree after [`net`](Self::net).
    pub parts: Vec<Part>,
    /// How it was closed. `None` while it runs.
    pub ending: Option<Ending>,
    /// Holds its packs, and what it keeps by hard link.
    pub directory: PathBuf,
    /// What it holds, in the words that an earlier release stored. `None` for a step of this release.
    pub old_summary: Option<String>,
}

impl Step {
    pub fn id(&self) -> &str {
        &self.origin.id
    }

    /// The same step with one part for each work tree, the outermost first.
    pub fn net(mut self) -> Self {
        let mut joined: Vec<Part> = Vec::new();
        self.parts.sort_by_key(|part| part.order);
        forget_history_of_replacements(self.parts.iter_mut());
        for part in std::mem::take(&mut self.parts) {
            match joined.iter_mut().find(|known| known.root == part.root) {
                Some(known) => known.then(part),
                None => joined.push(part),
            }
        }
        joined.iter_mut().for_each(Part::drop_what_came_back);
        joined.retain(|part| !part.is_empty());
        joined.sort_by_key(|part| part.root.len());
        self.parts = joined;
        self
    }

    /// Only what it did to the files and the index entries at or below `paths`.
    pub fn only(mut self, paths: &[PathBuf]) -> Self {
        for part in &mut self.parts {
            part.keep_only(paths);
        }
        self.parts
            .retain(|part| !(part.files.is_empty() && part.index.is_empty()));
        self
    }

    /// Cuts a snapshot that nobody saw the end of down to what it takes to put its losses back, since it may have taken
    /// in what others did later. With `only_new_files`, as for `--force`, only its new uncommitted files are left out.
    pub fn without_later_work(mut self, only_new_files: bool) -> Self {
        let was_seen_to_end = matches!(self.ending, Some(Ending::Succeeded | Ending::Failed));
        if was_seen_to_end || self.weight() < Weight::Name || self.origin.undoes.is_some() {
            return self;
        }

        for part in &mut self.parts {
            if only_new_files {
                part.leave_out_new_files();
            } else {
                part.keep_only_lost_history();
                part.keep_only_lost_files();
            }
        }
        self
    }

    /// Each version of a file that it keeps, with whether that is bulk.
    pub fn saved_files(&self) -> impl Iterator<Item = (&FileContent, bool)> {
        let of_files = self
            .parts
            .iter()
            .flat_map(|part| &part.files)
            .map(|(path, file)| (&file.change, file.is_bulk(path)));
        let of_git = self
            .parts
            .iter()
            .flat_map(|part| part.git_files.values())
            .map(|change| (change, false));
        of_files.chain(of_git).flat_map(|(change, is_bulk)| {
            let versions = [Some(&change.before), change.after.as_ref()]
                .into_iter()
                .flatten();
            versions.filter_map(move |content| Some((content.file()?, is_bulk)))
        })
    }

    /// The digests of what it keeps in the store.
    pub fn stored_digests(&self) -> impl Iterator<Item = String> {
        self.saved_files()
            .filter_map(|(file, _)| file.stored_digest())
    }

    pub fn weight(&self) -> Weight {
        self.parts
            .iter()
            .map(Part::weight)
            .fold(Weight::Routine, Weight::max)
    }

    /// A snapshot is a step that loses something. An undo counts as one, so that the next can reverse it.
    pub fn is_snapshot(&self) -> bool {
        self.weight() >= Weight::Name || self.origin.undoes.is_some() || self.old_summary.is_some()
    }

    /// The work tree that it is about.
    pub fn root(&self) -> &str {
        self.parts.first().map_or("", |part| &part.root)
    }

    /// An absolute path as seen from the first work tree, or else from the one that holds it.
    pub fn shown(&self, path: &Path) -> String {
        text::from_os(
            self.parts
                .iter()
                .find_map(|part| path.strip_prefix(part.root_path()).ok())
                .unwrap_or(path),
        )
    }

    /// The paths whose file or staged content has changed with at least this weight. A repository's own files count as one.
    pub fn paths(&self, weight: Weight) -> Vec<String> {
        let mut paths = Vec::new();
        for part in &self.parts {
            let mut unique = BTreeSet::new();
            for (path, file) in &part.files {
                if file.is_of_file_or_link() && file.change.weight >= weight {
                    unique.insert(nested_git_directory(path).unwrap_or(path));
                }
            }
            for (path, change) in &part.index {
                if change.weight >= weight {
                    unique.insert(nested_git_directory(path).unwrap_or(path));
                }
            }
            paths.extend(unique.into_iter().map(|path| self.shown(&part.whole(path))));
        }
        paths
    }

    /// The paths that it destroyed although they had not been saved, as they are shown.
    pub fn left_out(&self) -> Vec<String> {
        let of_parts = self
            .parts
            .iter()
            .flat_map(|part| part.left_out.iter().map(move |path| (part, path)));
        of_parts
            .map(|(part, path)| self.shown(&part.whole(path)))
            .collect()
    }

    /// The commands that put the old tips back on their remotes.
    pub fn remote_commands(&self) -> Vec<String> {
        self.parts
            .iter()
            .flat_map(|part| &part.remote_tips)
            .map(RemoteTip::command)
            .collect()
    }
}

/// The git directory that `path` lies in, if it is inside a nested repository's.
pub fn nested_git_directory(path: &str) -> Option<&str> {
    let end = format!("/{path}").find("/.git/")? + ".git".len();
    Some(&path[..end])
}

/// Whether `path` is `directory` or lies in it. The empty path holds everything.
pub fn is_within(path: &str, directory: &str) -> bool {
    let rest = path.strip_prefix(directory);
    directory.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
