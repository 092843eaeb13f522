//! What a classifier may ask about the world. `git::RealFacts` answers, with `places` for the last of these traits.
//!
//! A question is asked only when a verdict depends on it, since most start a process. "There is no such ref" and
//! "this is no repository" are answers. An `Err` means that git could not say, and makes the verdict unknown.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::failure::Result;
use crate::model::{Config, Direction, GitHubHost, Location, Tool};

pub struct Ref {
    pub name: String,
    /// The ref that it stands for, if it is symbolic.
    pub points_to: Option<String>,
}

pub struct Commit {
    pub id: String,
    pub author: String,
    /// The author's and the committer's.
    pub emails: [String; 2],
    /// When it was committed, in seconds since 1970.
    pub time: u64,
    pub subject: String,
}

impl Commit {
    /// Where a list of commits is cut off.
    pub const MAX_LISTED: usize = 1000;
}

/// A `reset: moving to HEAD` in a worktree's reflog. `git stash` leaves one there.
pub struct Reset {
    pub is_in_this_worktree: bool,
    pub commit: String,
    pub time: u64,
}

pub struct Hook {
    /// Such as `pre-commit`.
    pub name: String,
    /// Its path and its script, by which a hook manager can be recognised.
    pub text: String,
    /// The command's own configuration keeps it from running.
    pub is_overridden: bool,
}

/// How much of a directory a command deletes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// Whatever `find` or a pattern picks in it.
    Part,
}

/// The kind of place that a path is.
pub enum Place {
    /// Nothing, an empty directory, or a link.
    Absent,
    /// What a build or a clone makes again.
    Regenerable,
    Temporary,
    Scratch,
    /// A checkpoint holds it: it is in a work tree, or in the directory where the session began.
    InWorkTree,
    /// A file that is in neither, and can be kept by itself.
    LooseFile,
    Home,
    Workspace,
    GitDirectory,
    /// A repository with work that exists nowhere else.
    Unpushed {
        top: PathBuf,
        commits: Vec<Commit>,
        files: Vec<String>,
    },
    /// A directory that nothing holds.
    Elsewhere,
}

/// Every question, in one object.
pub trait Facts:
    Surroundings + ToolFacts + ConfigFacts + WorkTreeFacts + HistoryFacts + PlaceFacts
{
}

impl<T: Surroundings + ToolFacts + ConfigFacts + WorkTreeFacts + HistoryFacts + PlaceFacts> Facts
    for T
{
}

/// The process that the command runs in, and the files that it can see.
pub trait Surroundings {
    /// The one host that the agent has an identity on.
    fn github_host(&self) -> &GitHubHost;
    fn variable(&self, name: &str) -> Option<&str>;
    fn is_secret_variable(&self, name: &str) -> bool;
    /// Whether `tool` on PATH is our shim.
    fn is_shimmed(&self, tool: &str) -> bool;
    /// The content of a file, or of stdin for `-`, if it can be had without taking it from the tool.
    fn content(&self, location: &Location, path: &str) -> Option<Rc<[u8]>>;
    fn exists(&self, location: &Location, path: &str) -> bool;
    /// `None` if our own working directory is gone.
    fn absolute_directory(&self, location: &Location) -> Option<PathBuf>;
    /// The paths that a shell pattern matches. More than `limit` means that the list is cut off.
    fn matching_paths(&self, location: &Location, pattern: &str, limit: usize) -> Vec<String>;

    /// A variable as a command at `location` gets it. An empty one counts as unset.
    fn variable_at<'a>(&'a self, location: &'a Location, name: &str) -> Option<&'a str> {
        let value = location.variable(name).or(self.variable(name));
        value.filter(|value| !value.is_empty())
    }
}

/// What the installed git and gh understand.
pub trait ToolFacts {
    /// Whether git has a builtin or an external command of this name.
    fn has_command(&self, location: &Location, name: &str) -> Result<bool>;
    /// What `help.autocorrect` would run for a name that is neither a command nor an alias.
    fn autocorrection(&self, location: &Location, name: &str) -> Result<Option<String>>;
    /// Whether the installed tool is known to have no option or subcommand `word` for `command`, such as `stash drop`.
    fn rejects(&self, tool: Tool, location: &Location, command: &str, word: &str) -> bool;
    /// Whether an expiry date such as `now` is later than git's default of two weeks ago.
    fn is_recent(&self, expiry: &str) -> Result<bool>;
}

/// A repository's configuration, remotes and hooks.
pub trait ConfigFacts {
    fn config(&self, location: &Location) -> Result<Rc<Config>>;
    /// Whether the global configuration is one that the session has made for itself, as test suites do.
    fn has_scratch_globals(&self, location: &Location) -> bool;
    /// The URLs of a remote's name, or of a URL, after every rewrite.
    fn urls(&self, location: &Location, remote: &str, way: Direction) -> Result<Vec<String>>;
    /// The refspecs that a remote has in the configuration, or in the older `.git/remotes`.
    fn refspecs(&self, location: &Location, remote: &str, way: Direction) -> Result<Vec<String>>;
    /// Those of `names` that the repository would run for a command with no configuration of its own.
    fn hooks(&self, location: &Location, names: &[&str]) -> Result<Vec<Hook>>;
    /// Whether the repository has any hook. It errs towards yes, and seldom needs to start git.
    fn may_run_hooks(&self, location: &Location) -> bool;
}

/// A repository's work trees, and their files.
pub trait WorkTreeFacts {
    /// The same path from every directory of one work tree, found without starting git.
    fn repository_key(&self, location: &Location) -> PathBuf;
    fn top_level(&self, location: &Location) -> Result<Option<PathBuf>>;
    /// What `git ls-files` lists with these options.
    fn files(&self, location: &Location, options: &[&str], paths: &[&str]) -> Result<Vec<String>>;
    /// The linked worktree that `git worktree` would take `name` to mean.
    fn worktree(&self, location: &Location, name: &str) -> Result<Option<PathBuf>>;
    fn has_linked_worktrees(&self, location: &Location) -> Result<bool>;
    /// The checked-out submodules below `pathspecs`, at every depth.
    fn submodules(&self, location: &Location, pathspecs: &[&str]) -> Result<Vec<PathBuf>>;
    /// Whether the work tree has no file, and nothing is staged.
    fn is_unpopulated(&self, location: &Location) -> Result<bool>;
    fn is_dirty(&self, location: &Location) -> Result<bool>;
    fn sparse_cone(&self, location: &Location) -> Result<Vec<String>>;
}

/// A repository's refs and commits, and whose those are.
pub trait HistoryFacts {
    /// The object that `revision` names.
    fn object(&self, location: &Location, revision: &str) -> Result<Option<String>>;
    /// The ref that `revision` names, such as `refs/heads/main` for `HEAD`.
    fn full_name(&self, location: &Location, revision: &str) -> Result<Option<String>>;
    fn refs(&self, location: &Location, patterns: &[&str]) -> Result<Vec<Ref>>;
    fn is_ancestor(&self, location: &Location, old: &str, new: &str) -> Result<bool>;

    /// Whether HEAD is plainly on this branch. It starts no process.
    fn is_checked_out(&self, _location: &Location, _branch: &str) -> bool {
        false
    }
    /// What `git rev-list` lists for these arguments, newest first.
    fn commits(&self, location: &Location, revisions: &[&str]) -> Result<Vec<Commit>>;
    fn is_agents_own(&self, location: &Location, commit: &Commit) -> Result<bool>;
    /// The email that the agent's commits have here, if that can be known before a verdict.
    fn commit_email(&self, location: &Location) -> Result<Option<String>>;
    /// As a stash entry names them, so a detached HEAD is `(no branch)`.
    fn branches_in_other_worktrees(&self, location: &Location) -> Result<Vec<String>>;
    /// The latest ones of each worktree.
    fn resets(&self, location: &Location) -> Result<Vec<Reset>>;

    /// `None` on a detached HEAD.
    fn current_branch(&self, location: &Location) -> Result<Option<String>> {
        let name = self.full_name(location, "HEAD")?;
        Ok(name.and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned())))
    }

    /// The branch that a remote's HEAD was last seen to name.
    fn default_branch(&self, location: &Location, remote: &str) -> Result<Option<String>> {
        let prefix = format!("refs/remotes/{remote}/");
        let head = self.full_name(location, &format!("{prefix}HEAD"))?;

        match head.as_deref().and_then(|name| name.strip_prefix(&prefix)) {
            Some(branch) => Ok(Some(branch.to_owned())),
            // A URL has no remote-tracking refs, but is most often the same repository as origin.
            None if remote != "origin" => self.default_branch(location, "origin"),
            None => Ok(None),
        }
    }
}

/// What kind of place a path is. For the questions with no `Result`, "not known" is "no".
pub trait PlaceFacts {
    fn place(&self, location: &Location, path: &str, extent: Extent) -> Result<Place>;
    /// Whether git acts on a scratch repository here.
    fn is_scratch(&self, location: &Location) -> bool;
    /// Whether a local URL leads to one.
    fn is_scratch_remote(&self, path: &Path) -> bool;
    /// Whether `directory` holds one, or a repository made there now would be one.
    fn may_be_scratch(&self, location: &Location, directory: &str) -> bool;
    /// Whether `path` is below a temporary directory, whether or not it exists.
    fn is_temporary(&self, path: &str) -> bool;
    /// Whether a directory of this name only ever holds what a build makes again.
    fn is_build_output(&self, name: &str) -> bool;
}
