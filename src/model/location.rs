//! Where a command runs.

use std::path::PathBuf;

use crate::text;

/// Where a command runs: all that it takes to make git look at the same repository with the same configuration.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Location {
    /// Empty for our own working directory.
    pub folder: PathBuf,
    /// git's options before the command.
    pub globals: Vec<String>,
    /// What a shell line assigns for the command.
    pub variables: Vec<(String, String)>,
    pub earlier: EarlierChanges,
}

/// What the earlier commands of a shell line will have changed in a repository, by the time a later one runs.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct EarlierChanges {
    /// The branch that is checked out: a name, or `@` or `@{-1}` as they stand before the line runs.
    pub branch: Option<String>,
    previous_branch: Option<String>,
    /// `KEY=VALUE`, for keys that name no program.
    pub settings: Vec<String>,
}

impl EarlierChanges {
    const MAX_SETTINGS: usize = 256;

    pub fn extend(&mut self, later: Self) {
        if let Some(named) = later.branch {
            // `git checkout -` goes back to the branch that the line has left.
            let branch = match self.previous_branch.take() {
                Some(previous) if named == "@{-1}" => previous,
                _ => named,
            };
            self.previous_branch = self.branch.replace(branch).or(Some("@".to_owned()));
        }

        self.settings.extend(later.settings);
        let excess = self.settings.len().saturating_sub(Self::MAX_SETTINGS);
        self.settings.drain(..excess);
    }
}

impl Location {
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            ..Self::default()
        }
    }

    /// What the shell line assigns to an environment variable.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let (_, value) = self.variables.iter().rfind(|(key, _)| key == name)?;
        Some(value)
    }

    /// The directory after every `-C`.
    pub fn effective_folder(&self) -> PathBuf {
        let globals = crate::argv::git::globals(&self.globals);
        let changes = globals
            .options
            .iter()
            .filter(|(name, _)| *name == "-C")
            .filter_map(|(_, value)| *value);
        changes.fold(self.folder.clone(), |folder, change| {
            folder.join(text::to_path(change))
        })
    }

    pub fn resolve(&self, path: &str) -> PathBuf {
        self.effective_folder().join(text::to_path(path))
    }
}

/// The directories that `places` tells all others by, without links.
pub struct KnownDirectories {
    pub home: Option<PathBuf>,
    /// The agent's, and the repository or directory that the session started in. With no session, the one that we are in.
    pub workspaces: Vec<PathBuf>,
    /// Where the session began, if that is in no work tree and so has checkpoints of its own.
    pub plain_start: Option<PathBuf>,
    pub temporary: Vec<PathBuf>,
}
