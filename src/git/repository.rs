//! Finding a repository. This reads the files that git reads, since most calls can afford no process for it.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Repo;
use crate::context::Context;
use crate::failure::Result;
use crate::launch::Launch;
use crate::model::Location;
use crate::state::{Links, read_user_bytes};
use crate::{argv, text};

/// A repository, by its absolute paths.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Repository {
    /// The top of the work tree. `None` for a bare repository.
    pub top: Option<String>,
    pub git_directory: String,
    /// The same as `git_directory`, except in a linked worktree.
    pub common_directory: String,
}

/// The path that a file of git's holds, such as `.git` or `commondir`. It is relative to that file's directory.
fn path_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    let content = text::from_bytes(&read_user_bytes(file, 8192, Links::Follow).ok()?);
    let path = content.strip_prefix(prefix)?.trim_end_matches(['\n', '\r']);
    file.with_file_name("")
        .join(text::to_path(path))
        .canonicalize()
        .ok()
}

impl Repository {
    /// The repository whose top is `directory`, or which is that very directory.
    pub fn at(directory: &Path) -> Option<Self> {
        // In a `.git`, the search goes on to its work tree.
        let may_be_bare = !directory.ends_with(".git");
        Self::with_top(directory)
            .or_else(|| Self::with_git_directory(None, directory).filter(|_| may_be_bare))
    }

    /// The same, but never a bare one.
    pub fn with_top(directory: &Path) -> Option<Self> {
        let dot_git = directory.join(".git");
        let git_directory = match dot_git.symlink_metadata() {
            Ok(found) if found.is_dir() => dot_git,
            Ok(_) if dot_git.is_dir() => dot_git.canonicalize().ok()?,
            Ok(_) => path_in(&dot_git, "gitdir: ")?,
            Err(_) => return None,
        };
        Self::with_git_directory(Some(directory), &git_directory)
    }

    fn with_git_directory(top: Option<&Path>, git_directory: &Path) -> Option<Self> {
        git_directory.join("HEAD").symlink_metadata().ok()?;
        let common = path_in(&git_directory.join("commondir"), "");
        let repository = Self {
            top: top.map(text::from_os),
            git_directory: text::from_os(git_directory),
            common_directory: text::from_os(common.as_deref().unwrap_or(git_directory)),
        };
        repository.has_objects().then_some(repository)
    }

    /// Whether `directory` is a `.git` or a bare repository.
    pub fn is_git_directory(directory: &Path) -> bool {
        Self::with_git_directory(None, directory).is_some()
    }

    /// The nearest one at or above `directory`, which has no link in it.
    pub fn around(directory: &Path) -> Option<Self> {
        directory.ancestors().find_map(Self::at)
    }

    /// The nearest one that has a work tree.
    pub fn of_work_tree_around(path: &Path) -> Option<Self> {
        path.ancestors().find_map(Self::with_top)
    }

    /// The top of the work tree that holds `path`.
    pub fn top_around(path: &Path) -> Option<PathBuf> {
        Self::of_work_tree_around(path)?.top_path()
    }

    /// As [`find`](Self::find), for callers that can start no process. It overlooks `--work-tree`.
    pub fn near(context: &Context, location: &Location) -> Option<Self> {
        let directory = super::repository_folder(context, location);
        Self::around(&directory.canonicalize().unwrap_or(directory))
    }

    /// The one that git would use at `location`.
    pub fn find(context: &Context, git: &Launch, location: &Location) -> Result<Option<Self>> {
        let globals = argv::git::globals(&location.globals).options;
        let by_option = globals
            .iter()
            .any(|(name, _)| matches!(*name, "--git-dir" | "--work-tree" | "--bare"));
        let by_variable = ["GIT_DIR", "GIT_WORK_TREE"]
            .iter()
            .any(|name| location.variable(name).or(context.variable(name)).is_some());
        if by_option || by_variable {
            return Self::as_git_says(&Repo::new(git, location));
        }

        let directory = context
            .absolute(&location.effective_folder())
            .canonicalize();
        Ok(directory
            .ok()
            .and_then(|directory| Self::around(&directory)))
    }

    /// Each path is asked for by itself, since it may hold a line break.
    fn as_git_says(repo: &Repo) -> Result<Option<Self>> {
        let Some(git_directory) = repo.path(&["--git-dir"])? else {
            return Ok(None);
        };
        let top = repo.path(&["--show-toplevel"])?;
        Ok(Self::with_git_directory(top.as_deref(), &git_directory))
    }

    /// The top of the work tree, or the directory of a bare repository.
    pub fn name(&self) -> &str {
        self.top.as_deref().unwrap_or(&self.git_directory)
    }

    pub fn top_path(&self) -> Option<PathBuf> {
        self.top.as_deref().map(text::to_path)
    }

    pub fn git_path(&self) -> PathBuf {
        text::to_path(&self.git_directory)
    }

    pub fn common_path(&self) -> PathBuf {
        text::to_path(&self.common_directory)
    }

    pub fn objects_path(&self) -> PathBuf {
        self.common_path().join("objects")
    }

    pub fn is_linked(&self) -> bool {
        self.git_directory != self.common_directory
    }

    /// Whether its refs are shared with another worktree.
    pub fn has_siblings(&self) -> bool {
        let linked = fs::read_dir(self.common_path().join("worktrees"));
        linked.is_ok_and(|mut entries| entries.next().is_some())
    }

    /// Whether it is a linked worktree that its repository lists in turn. Any `.git` file can name any repository.
    pub fn is_listed_worktree(&self) -> bool {
        let own = self.top_path().map(|top| top.join(".git"));
        self.is_linked() && own.is_some() && path_in(&self.git_path().join("gitdir"), "") == own
    }

    /// Whether `other` is the same repository, in any of its worktrees, or one of its submodules.
    pub fn includes(&self, other: &Self) -> bool {
        match (
            self.common_path().canonicalize(),
            other.common_path().canonicalize(),
        ) {
            (Ok(outer), Ok(inner)) => inner.starts_with(outer),
            _ => false,
        }
    }

    pub fn has_git_directory(&self) -> bool {
        self.git_path().join("HEAD").symlink_metadata().is_ok() && self.has_objects()
    }

    pub fn has_objects(&self) -> bool {
        let common = self.common_path();
        common.join("objects").is_dir()
            && common.join("refs").is_dir()
            && common.join("HEAD").symlink_metadata().is_ok()
    }

    /// Git for this repository, whatever the caller's variables say. What is left of a removed worktree or submodule
    /// still answers about refs and objects.
    pub fn git(&self, git: &Launch) -> Repo {
        let git_directory = match self.has_git_directory() {
            true => &self.git_directory,
            false => &self.common_directory,
        };
        let directory = match &self.top {
            Some(top) if text::to_path(top).is_dir() => top,
            _ => git_directory,
        };

        let mut globals = vec![format!("--git-dir={git_directory}")];
        globals.extend(
            self.top
                .as_ref()
                .map(|_| format!("--work-tree={directory}")),
        );
        let location = Location {
            globals,
            ..Location::at(text::to_path(directory))
        };
        Repo::new(&neutral(git), &location)
    }
}

/// `git` without the caller's variables that would change what our questions mean.
pub fn neutral(git: &Launch) -> Launch {
    let mut git = super::unlocated(git);
    for kind in ["LITERAL", "GLOB", "NOGLOB", "ICASE"] {
        git.unset(&format!("GIT_{kind}_PATHSPECS"));
    }
    git.set("GIT_FLUSH", "0");
    git.set("GIT_NO_REPLACE_OBJECTS", "1");
    git
}
