//! Scratch repositories: those made during this session that have no network remote.
//!
//! Test suites make them by the hundred, and force-push to their `main`. Whether a repository is one is read from the
//! repository, never from a path's name or a flag: its git directory must be younger than the session. That alone would
//! let `rm -rf .git && git init`, a new submodule or `--git-dir=/tmp/x.git --work-tree=.` make the agent's real work
//! scratch, so each of those is ruled out as well. Whatever cannot be found out means "not scratch".

use std::path::Path;

use crate::classify::{ConfigFacts, Surroundings};
use crate::failure::Result;
use crate::git::{RealFacts, Repository};
use crate::model::Location;
use crate::url;

impl RealFacts<'_> {
    /// Whether git acts on a scratch repository at `location`. The latest answers are remembered.
    pub(super) fn is_scratch_at(&self, location: &Location) -> bool {
        if self.session_start().is_none()
            || location.is_computed()
            || !self.agent.tool_site().is_here()
        {
            return false;
        }
        self.scratch
            .get_or_find(location, || matches!(self.examine(location), Ok(true)))
    }

    /// Works out [`Self::is_scratch_at`] from the repository, by ruling out each way in which it could be real work.
    fn examine(&self, location: &Location) -> Result<bool> {
        let Some(repository) = self.repository(location)? else {
            return Ok(false);
        };
        // A submodule's git directory lies within that of its superproject.
        let common = repository.common_path();
        let is_part_of_real_one = |it: &Path| {
            Repository::is_git_directory(it) && (!self.is_new(it) || self.owns_git_directory(it))
        };
        if !self.is_new(&common) || common.ancestors().any(is_part_of_real_one) {
            return Ok(false);
        }

        let config = self.config(location)?;
        let mut urls = config
            .each("remote", "url")
            .chain(config.each("remote", "pushurl"));
        if urls.any(|(_, url)| !url::is_local(url) && !url::is_loopback_daemon(url)) {
            return Ok(false);
        }

        let Some(top) = repository.top_path() else {
            return Ok(true);
        };
        // A new git directory over an old work tree, as with `--git-dir=/tmp/x.git --work-tree=.`.
        let is_borrowed = !self.is_new(&top) && !self.is_new(&top.join(".git"));
        if is_borrowed || !self.may_become_scratch(&top) {
            return Ok(false);
        }

        // Inside another work tree it may be a submodule, which is scratch only if its superproject is.
        if top.parent().and_then(Repository::top_around).is_none() {
            return Ok(true);
        }
        match self.superproject(location)? {
            Some(superproject) => Ok(self.is_scratch_at(&Location::at(superproject))),
            None => Ok(true),
        }
    }

    /// Whether this is the `.git` of a workspace, a task, or the repository that the session started in.
    fn owns_git_directory(&self, directory: &Path) -> bool {
        let top = directory.parent().filter(|_| directory.ends_with(".git"));
        top.is_some_and(|top| self.landmarks().holds_workspace(top))
    }

    /// Whether a new repository in `directory` would be scratch. `git init` does not make old work scratch.
    pub(super) fn may_become_scratch(&self, directory: &Path) -> bool {
        if self.session_start().is_none()
            || self.landmarks().holds_workspace(directory)
            || self.landmarks().holds_home(directory)
        {
            return false;
        }
        !directory.exists()
            || self.is_new(directory)
            || self.landmarks().is_temporary(directory)
            || !self.landmarks().is_lived_in(directory)
    }

    /// Whether a local URL leads to a scratch repository. git tries the path as it stands, and with `.git` appended.
    pub(super) fn is_scratch_url(&self, path: &Path) -> bool {
        let mut with_suffix = path.as_os_str().to_owned();
        with_suffix.push(".git");

        let found = [path.to_owned(), with_suffix.into()]
            .into_iter()
            .find(|it| Repository::at(it).is_some() || Repository::is_git_directory(it));
        found.is_some_and(|directory| self.is_scratch_directory(&directory))
    }

    /// Whether the repository in `directory` is scratch, even if `GIT_DIR` points at another one.
    pub(super) fn is_scratch_directory(&self, directory: &Path) -> bool {
        let mut location = Location::at(directory);
        if self.variable("GIT_DIR").is_some() {
            let own = if Repository::is_git_directory(directory) {
                "."
            } else {
                ".git"
            };
            location.globals.push(format!("--git-dir={own}"));
        }
        self.is_scratch_at(&location)
    }
}
