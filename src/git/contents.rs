//! What lies at a path that is about to be deleted.
//!
//! The answer is the first [`Contents`] that fits, from the most precious to the least. So `/tmp/work` is the workspace if
//! the session started there, a `node_modules` with a tracked file in it is part of its work tree, and a directory in
//! `/tmp` is temporary only if it holds no repository with commits that were never pushed.

use std::collections::VecDeque;
use std::fs;
use std::path::{Component, Path, PathBuf};

use wildmatch::WildMatch;

use super::{RealFacts, Repository};
use crate::agent::workspaces;
use crate::classify::{Contents, Extent, Facts};
use crate::failure::Result;
use crate::model::Location;
use crate::text;

const TEMPORARY: [&str; 4] = ["/tmp", "/var/tmp", "/dev/shm", "/private/tmp"];
/// Each directory in these is one program's cache.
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

/// `path` without links and dots, as far as it exists.
pub(super) fn resolved(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(real.pop()),
            Component::CurDir => {}
            name => {
                real.push(name);
                // Where names ignore case, `.GIT` is `.git`, and the system says how it is really spelled.
                if cfg!(target_os = "macos") || real.is_symlink() {
                    real = real.canonicalize().unwrap_or(real);
                }
            }
        }
    }
    real
}

/// `path` as it will be found once the line has made its directories: `new/../x` is `x`, although `new` is not there yet.
fn through_missing(path: PathBuf) -> PathBuf {
    let goes_up = path.components().any(|it| it == Component::ParentDir);
    if goes_up && path.symlink_metadata().is_err() {
        resolved(&path)
    } else {
        path
    }
}

/// On macOS each user has one, `/var/folders/xx/yyyy/T`.
fn per_user_temporary(path: &Path) -> Option<PathBuf> {
    path.ancestors().find_map(|it| {
        let is_in_folders = it.ancestors().nth(3)?.ends_with("var/folders");
        (is_in_folders && it.ends_with("T")).then(|| it.to_owned())
    })
}

impl RealFacts<'_> {
    fn homes(&self) -> Vec<PathBuf> {
        let at_launch = self
            .agent
            .session
            .as_ref()
            .and_then(|it| it.home.as_deref());
        let home = at_launch.or(self.variable("HOME"));
        Vec::from_iter(home.map(|home| resolved(&text::to_path(home))))
    }

    /// Where the session began, if that is in no work tree and so has checkpoints of its own. HOME and the temporary
    /// directories have none.
    fn plain_start(&self) -> Option<&Path> {
        let find = || {
            let start = self.agent.session.as_ref()?.start_directory.as_deref()?;
            let start = resolved(&text::to_path(start));
            let is_shared =
                self.holds_home(&start) || self.temporary_roots(&start).contains(&start);
            (!is_shared && self.project_around(&start).is_none()).then_some(start)
        };
        self.plain_start.get_or_init(find).as_deref()
    }

    /// The top of the work tree that holds `path`. A repository of dotfiles says nothing of what lies below it.
    fn project_around(&self, path: &Path) -> Option<PathBuf> {
        Repository::top_around(path).filter(|top| !self.holds_home(top))
    }

    /// The directory whose checkpoints hold `path`.
    fn root_around(&self, path: &Path) -> Option<PathBuf> {
        let start = self.plain_start().filter(|start| path.starts_with(start));
        self.project_around(path).or(start.map(Path::to_owned))
    }

    /// The workspace, and the repository or directory that the session started in. With no session, the one that we are in.
    fn workspaces(&self) -> Vec<PathBuf> {
        let current = match &self.agent.session {
            Some(session) => session.start_repository.as_deref().map(text::to_path),
            None => self
                .context
                .folder
                .as_deref()
                .and_then(Repository::top_around),
        };
        self.agent
            .workspace()
            .iter()
            .chain(&current)
            .map(|it| resolved(it))
            .chain(self.plain_start().map(Path::to_owned))
            .collect()
    }

    pub(super) fn holds_home(&self, path: &Path) -> bool {
        self.homes().iter().any(|home| home.starts_with(path))
    }

    /// Tasks and other agents' workspaces count too.
    pub(super) fn holds_workspace(&self, path: &Path) -> bool {
        let is_claimed = |state| !matches!(workspaces::exactly(state, path), Ok(None));
        self.workspaces().iter().any(|it| it.starts_with(path))
            || self.agent.state().is_ok_and(is_claimed)
    }

    /// Whether it is within HOME or the workspace.
    pub(super) fn is_lived_in(&self, path: &Path) -> bool {
        self.homes()
            .iter()
            .chain(&self.workspaces())
            .any(|it| path.starts_with(it))
    }

    fn temporary_roots(&self, path: &Path) -> Vec<PathBuf> {
        let named = TEMPORARY.into_iter().chain(self.variable("TMPDIR"));
        let mut roots: Vec<PathBuf> = named.map(|it| resolved(&text::to_path(it))).collect();
        roots.extend(per_user_temporary(path));
        roots.retain(|root| root.parent().is_some() && !self.homes().contains(root));
        roots
    }

    /// Whether it lies below a temporary directory. A directory there that holds HOME or the workspace is somebody's
    /// place of work, and none of it is temporary.
    pub(super) fn is_temporary_path(&self, path: &Path) -> bool {
        self.temporary_roots(path).iter().any(|root| {
            let first = path
                .strip_prefix(root)
                .ok()
                .and_then(|rest| rest.iter().next());
            first
                .map(|name| root.join(name))
                .is_some_and(|it| !self.holds_home(&it) && !self.holds_workspace(&it))
        })
    }

    pub(super) fn contents_of(
        &self,
        location: &Location,
        given: &str,
        extent: Extent,
    ) -> Result<Contents> {
        // `rm` follows a link only where a slash comes after it.
        let spelled = through_missing(self.absolute(location, given));
        if spelled.symlink_metadata().is_err() || spelled.is_symlink() {
            return Ok(Contents::Absent);
        }
        let path = resolved(&spelled);
        let roots = self.temporary_roots(&path);

        if extent == Extent::Part && roots.contains(&path) {
            return Ok(Contents::Temporary);
        }
        if self.holds_home(&path) {
            return Ok(Contents::Home);
        }
        if extent == Extent::Whole && self.holds_workspace(&path) {
            return Ok(Contents::Workspace);
        }
        if let Some(git_directory) = path.ancestors().find(|it| it.ends_with(".git")) {
            return self.place_in_git_directory(git_directory, &path);
        }

        // The top of a work tree takes its repository with it, so only a root above that can hold it.
        let root = match extent {
            Extent::Part => self.root_around(&path),
            Extent::Whole => path.parent().and_then(|above| self.root_around(above)),
        };
        if self.is_regenerable_path(&path, root.as_deref())? {
            return self.of_build_output(&path, root.is_some());
        }
        match root {
            Some(root) if self.is_scratch_directory(&root) => Ok(Contents::Scratch),
            Some(_) => Ok(Contents::InWorkTree),
            None => self.outside_work_trees(&path, extent),
        }
    }

    fn outside_work_trees(&self, path: &Path, extent: Extent) -> Result<Contents> {
        if extent == Extent::Whole
            && let Some(unpushed) = self.unpushed_below(path)?
        {
            return Ok(unpushed);
        }

        let is_repository = Repository::at(path).is_some();
        Ok(if self.is_temporary_path(path) {
            Contents::Temporary
        } else if is_repository && self.is_scratch_directory(path) {
            Contents::Scratch
        } else if is_repository && extent == Extent::Whole {
            Contents::Regenerable
        } else if !path.is_dir() {
            Contents::LooseFile
        } else if fs::read_dir(path).is_ok_and(|mut it| it.next().is_none()) {
            Contents::Absent
        } else {
            Contents::Elsewhere
        })
    }

    fn place_in_git_directory(&self, git_directory: &Path, path: &Path) -> Result<Contents> {
        let top = git_directory.parent().unwrap_or(git_directory);
        if self.is_scratch_directory(top) {
            return Ok(Contents::Scratch);
        }
        if path.extension().is_some_and(|it| it == "lock") {
            return Ok(Contents::Regenerable);
        }
        if self.is_temporary_path(top) && self.unpushed_in(top)?.is_none() {
            return Ok(Contents::Temporary);
        }

        let holds_history = HISTORY.iter().any(|name| {
            let history = git_directory.join(name);
            history.starts_with(path) || path.starts_with(history)
        });
        Ok(if holds_history {
            Contents::GitDirectory
        } else if path.is_dir() {
            Contents::Elsewhere
        } else {
            Contents::LooseFile
        })
    }

    /// No build makes the commits of a repository again, and `pip install -e` puts one in `.venv/src`.
    fn of_build_output(&self, path: &Path, is_in_root: bool) -> Result<Contents> {
        Ok(
            if is_in_root && self.repositories_below(path).next().is_some() {
                Contents::InWorkTree
            } else if is_in_root || self.is_cache_in_home(path) {
                Contents::Regenerable
            } else {
                self.unpushed_below(path)?.unwrap_or(Contents::Regenerable)
            },
        )
    }

    fn is_cache_in_home(&self, path: &Path) -> bool {
        self.homes().iter().any(|home| {
            let mut caches = CACHES_IN_HOME.iter().map(|cache| home.join(cache));
            caches.any(|cache| path.starts_with(&cache) && path != cache)
        })
    }

    /// Whether it is, or is within, what a build makes again. A tracked file never is.
    fn is_regenerable_path(&self, path: &Path, top: Option<&Path>) -> Result<bool> {
        let homes = self.homes();
        // Directly in HOME, `.gradle` and the like hold settings too.
        let is_build_output = |it: &Path| {
            super::is_regenerable(it, &self.agent.manifest.git.snapshots)
                && !it
                    .parent()
                    .is_some_and(|parent| homes.iter().any(|home| home == parent))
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
                if is_directory && !super::is_regenerable(&entry.path(), settings) {
                    pending.push_back(entry.path());
                }
            }
            Some(None)
        });
        searched.take(MAX_SEARCHED).flatten()
    }

    /// The first of those that holds work which exists nowhere else.
    fn unpushed_below(&self, path: &Path) -> Result<Option<Contents>> {
        for repository in self.repositories_below(path) {
            if let Some(unpushed) = self.unpushed_in(&repository)? {
                return Ok(Some(unpushed));
            }
        }
        Ok(None)
    }

    fn unpushed_in(&self, top: &Path) -> Result<Option<Contents>> {
        let location = Location::at(top);
        let is_temporary = self.is_temporary_path(top);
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
            (!commits.is_empty() || !files.is_empty()).then_some(Contents::Unpushed {
                top,
                commits,
                files,
            }),
        )
    }

    fn uncommitted_files(&self, top: &Path, is_temporary: bool) -> Result<Vec<String>> {
        let ignored = if is_temporary {
            "--ignored=no"
        } else {
            "--ignored=matching"
        };
        let question = [
            "-c",
            "core.quotePath=false",
            "status",
            "--porcelain",
            "--untracked-files=normal",
            ignored,
        ];
        let lines = self.lines(&Location::at(top), &question)?;

        let settings = &self.agent.manifest.git.snapshots;
        let files = lines.iter().filter_map(|line| line.get(3..));
        let own =
            files.filter(|file| !super::is_regenerable(&top.join(text::to_path(file)), settings));
        Ok(own.map(str::to_owned).collect())
    }

    /// The paths that a shell would put in a pattern's place, up to `limit` and one more.
    pub(super) fn expand(&self, location: &Location, pattern: &str, limit: usize) -> Vec<String> {
        let mut found = vec![String::new()];
        for part in pattern.split_inclusive('/') {
            let name = part.trim_end_matches('/');
            if !name.contains(['*', '?', '[']) {
                found.iter_mut().for_each(|path| path.push_str(part));
                continue;
            }

            // A class such as `[ab]` is taken to match anything from there on.
            let matcher = match name.split_once('[') {
                Some((before, _)) => WildMatch::new(&format!("{before}*")),
                None => WildMatch::new(name),
            };
            let fits = |entry: &String| {
                matcher.matches(entry) && (name.starts_with('.') || !entry.starts_with('.'))
            };

            let mut below = Vec::new();
            for parent in &found {
                let entries = fs::read_dir(through_missing(self.absolute(location, parent)))
                    .into_iter()
                    .flatten()
                    .flatten();
                let names = entries
                    .map(|entry| text::from_os(entry.file_name()))
                    .filter(fits);
                let room = (limit + 1).saturating_sub(below.len());
                below.extend(
                    names
                        .take(room)
                        .map(|it| format!("{parent}{it}{}", &part[name.len()..])),
                );
            }
            if below.len() > limit {
                return below;
            }
            found = below;
        }
        found
    }
}
