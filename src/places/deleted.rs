//! What lies at a path that is about to be deleted.
//!
//! The answer is the first [`Place`] that fits, from the most precious to the least. So `/tmp/work` is the workspace if
//! the session started there, a `node_modules` with a tracked file in it is part of its work tree, and a directory in
//! `/tmp` is temporary only if it holds no repository with commits that were never pushed.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use super::regenerable::is_regenerable;
use crate::classify::{ConfigFacts, Extent, HistoryFacts, Place, WorkTreeFacts};
use crate::failure::Result;
use crate::git::{RealFacts, Repository};
use crate::model::Location;
use crate::paths::{resolved, through_missing};
use crate::text;

/// The directories of HOME in which each entry is one program's cache.
const CACHES_IN_HOME: [&str; 2] = [".cache", "Library/Caches"];
/// The parts of a `.git` that no fetch is sure to bring back. `modules` has the submodules' own.
const HISTORY: [&str; 6] = [
    "HEAD",
    "objects",
    "packed-refs",
    "refs/heads",
    "refs/tags",
    "modules",
];
/// How many directories below a target are searched for repositories.
const MAX_SEARCHED: usize = 5000;

impl RealFacts<'_> {
    /// The kind of place that a delete of `given` would hit. `given` is as the command spells it, relative to
    /// `location`.
    pub(super) fn place_of(
        &self,
        location: &Location,
        given: &str,
        extent: Extent,
    ) -> Result<Place> {
        // `rm` follows a link only where a slash comes after it.
        let spelled = through_missing(self.absolute(location, given));
        if spelled.symlink_metadata().is_err() || spelled.is_symlink() {
            return Ok(Place::Absent);
        }
        let path = resolved(&spelled);
        let landmarks = self.landmarks();

        if extent == Extent::Part && landmarks.is_temporary_root(&path) {
            return Ok(Place::Temporary);
        }
        if landmarks.holds_home(&path) {
            return Ok(Place::Home);
        }
        if extent == Extent::Whole && landmarks.holds_workspace(&path) {
            return Ok(Place::Workspace);
        }
        if let Some(git_directory) = path.ancestors().find(|it| it.ends_with(".git")) {
            return self.place_in_git_directory(git_directory, &path);
        }

        // The top of a work tree takes its repository with it, so only a root above that can hold it.
        let root = match extent {
            Extent::Part => landmarks.root_around(&path),
            Extent::Whole => path.parent().and_then(|above| landmarks.root_around(above)),
        };
        if self.is_regenerable_path(&path, root.as_deref())? {
            return self.of_build_output(&path, root.is_some());
        }
        match root {
            Some(root) if self.is_scratch_directory(&root) => Ok(Place::Scratch),
            Some(_) => Ok(Place::InWorkTree),
            None => self.outside_work_trees(&path, extent),
        }
    }

    /// The place of a path that no checkpoint holds. A whole repository with nothing unpushed is regenerable: it can be
    /// cloned again.
    fn outside_work_trees(&self, path: &Path, extent: Extent) -> Result<Place> {
        if extent == Extent::Whole
            && let Some(unpushed) = self.unpushed_below(path)?
        {
            return Ok(unpushed);
        }

        let is_repository = Repository::at(path).is_some();
        Ok(if self.landmarks().is_temporary(path) {
            Place::Temporary
        } else if is_repository && self.is_scratch_directory(path) {
            Place::Scratch
        } else if is_repository && extent == Extent::Whole {
            Place::Regenerable
        } else if !path.is_dir() {
            Place::LooseFile
        } else if fs::read_dir(path).is_ok_and(|mut it| it.next().is_none()) {
            Place::Absent
        } else {
            Place::Elsewhere
        })
    }

    /// The place of `path`, which is `git_directory` or lies within it.
    fn place_in_git_directory(&self, git_directory: &Path, path: &Path) -> Result<Place> {
        let top = git_directory.parent().unwrap_or(git_directory);
        if self.is_scratch_directory(top) {
            return Ok(Place::Scratch);
        }
        if path.extension().is_some_and(|it| it == "lock") {
            return Ok(Place::Regenerable);
        }
        if self.landmarks().is_temporary(top) && self.unpushed_in(top)?.is_none() {
            return Ok(Place::Temporary);
        }

        let holds_history = HISTORY.iter().any(|name| {
            let history = git_directory.join(name);
            history.starts_with(path) || path.starts_with(history)
        });
        Ok(if holds_history {
            Place::GitDirectory
        } else if path.is_dir() {
            Place::Elsewhere
        } else {
            Place::LooseFile
        })
    }

    /// The place of a path that looks regenerable. It may not be if a repository lies below it: no build makes commits
    /// again, and `pip install -e` puts a clone in `.venv/src`. `is_in_root` says that a checkpoint holds the path.
    fn of_build_output(&self, path: &Path, is_in_root: bool) -> Result<Place> {
        Ok(
            if is_in_root && self.repositories_below(path).next().is_some() {
                Place::InWorkTree
            } else if is_in_root || self.is_cache_in_home(path) {
                Place::Regenerable
            } else {
                self.unpushed_below(path)?.unwrap_or(Place::Regenerable)
            },
        )
    }

    fn is_cache_in_home(&self, path: &Path) -> bool {
        self.landmarks().home().is_some_and(|home| {
            let mut caches = CACHES_IN_HOME.iter().map(|cache| home.join(cache));
            caches.any(|cache| path.starts_with(&cache) && path != cache)
        })
    }

    /// Whether `path` is, or is within, what a build makes again. With a tracked file in it, it never is. `top` is the
    /// directory whose checkpoints hold it, if there is one.
    fn is_regenerable_path(&self, path: &Path, top: Option<&Path>) -> Result<bool> {
        let home = self.landmarks().home();
        // Directly in HOME, `.gradle` and the like hold settings too.
        let is_build_output = |it: &Path| {
            is_regenerable(it, &self.agent.manifest.git.snapshots) && it.parent() != home
        };

        let Some(top) = top else {
            return Ok(self.is_cache_in_home(path) || path.ancestors().any(is_build_output));
        };
        if !path
            .ancestors()
            .take_while(|it| *it != top)
            .any(is_build_output)
        {
            return Ok(false);
        }
        let pathspec = format!(":(literal){}", text::from_os(path));
        Ok(self
            .files(&Location::at(top), &[], &[&pathspec])?
            .is_empty())
    }

    /// The outermost repositories at or below `path`, the nearest first.
    fn repositories_below(&self, path: &Path) -> impl Iterator<Item = PathBuf> {
        let settings = &self.agent.manifest.git.snapshots;
        let mut pending = VecDeque::from([path.to_owned()]);

        let searched = std::iter::from_fn(move || {
            let directory = pending.pop_front()?;
            if Repository::at(&directory).is_some() {
                return Some(Some(directory));
            }

            // What cannot be listed cannot be deleted either.
            for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
                let is_directory = entry.file_type().is_ok_and(|it| it.is_dir());
                if is_directory && !is_regenerable(&entry.path(), settings) {
                    pending.push_back(entry.path());
                }
            }
            Some(None)
        });
        searched.take(MAX_SEARCHED).flatten()
    }

    /// The first repository at or below `path` that holds work which exists nowhere else, as a [`Place::Unpushed`].
    fn unpushed_below(&self, path: &Path) -> Result<Option<Place>> {
        for repository in self.repositories_below(path) {
            if let Some(unpushed) = self.unpushed_in(&repository)? {
                return Ok(Some(unpushed));
            }
        }
        Ok(None)
    }

    /// The work that would be lost with the repository at `top`, as a [`Place::Unpushed`]: commits that are on no
    /// remote, and files that no commit holds. `None` if there is none, or if the repository is a throwaway.
    fn unpushed_in(&self, top: &Path) -> Result<Option<Place>> {
        let location = Location::at(top);
        let is_temporary = self.landmarks().is_temporary(top);
        // The commits of a worktree or a submodule are kept in another directory.
        let is_linked = top.join(".git").is_file();

        // A repository in a temporary directory that was never given a remote is an experiment.
        let has_remote = self
            .config(&location)?
            .each("remote", "url")
            .next()
            .is_some();
        if self.is_scratch_directory(top) || (is_temporary && !has_remote && !is_linked) {
            return Ok(None);
        }

        let mut commits = Vec::new();
        if !is_linked {
            commits = self.commits(
                &location,
                &["--exclude=refs/tags/*", "--all", "--not", "--remotes"],
            )?;
        }
        let mut files = Vec::new();
        if Repository::at(top).is_some_and(|it| it.top.is_some()) && (is_linked || !is_temporary) {
            files = self.uncommitted_files(top, is_temporary)?;
        }

        let top = top.to_owned();
        Ok(
            (!commits.is_empty() || !files.is_empty()).then_some(Place::Unpushed {
                top,
                commits,
                files,
            }),
        )
    }

    /// The changed and untracked paths of a work tree, regenerable ones aside. Ignored ones count too, unless it is
    /// temporary.
    fn uncommitted_files(&self, top: &Path, is_temporary: bool) -> Result<Vec<String>> {
        let listed = self.status_paths(&Location::at(top), !is_temporary)?;

        let settings = &self.agent.manifest.git.snapshots;
        let files = listed.into_iter();
        let own = files.filter(|file| !is_regenerable(&top.join(text::to_path(file)), settings));
        Ok(own.collect())
    }
}
