//! What a finding is about.

use std::fmt;
use std::path::PathBuf;

use super::GitHubHost;
use crate::text;
use crate::url::{self, Url};

/// The repository, refs and paths that a command acts on. Whatever is not known is left empty.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Target {
    pub repository: Option<RepositoryAddress>,
    /// Full names, such as `refs/heads/main`, or patterns of them.
    pub refs: Vec<String>,
    pub paths: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RepositoryAddress {
    /// On this machine.
    Local(PathBuf),
    /// `owner/name` in lowercase, on the agent's own GitHub.
    GitHub(String),
    /// On any other host. Only the host is kept, since the rest of a URL may hold a secret.
    OtherHost(String),
}

impl Target {
    /// A command can name any number of refs and paths; a report needs only the first of them.
    const MAX_NAMES: usize = 100;

    pub fn repository(repository: Option<RepositoryAddress>) -> Self {
        Self {
            repository,
            ..Self::default()
        }
    }

    pub fn with_refs(mut self, refs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        add_names(&mut self.refs, refs);
        self
    }

    pub fn with_paths(mut self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        add_names(&mut self.paths, paths);
        self
    }

    pub fn merge(&mut self, other: Self) {
        self.repository = self.repository.take().or(other.repository);
        add_names(&mut self.refs, other.refs);
        add_names(&mut self.paths, other.paths);
    }

    /// The repository, if it is not on this machine.
    pub fn hosted_repository(&self) -> Option<&RepositoryAddress> {
        self.repository
            .as_ref()
            .filter(|repository| !matches!(repository, RepositoryAddress::Local(_)))
    }
}

fn add_names(list: &mut Vec<String>, names: impl IntoIterator<Item = impl Into<String>>) {
    for name in names.into_iter().take(Target::MAX_NAMES).map(Into::into) {
        if list.len() < Target::MAX_NAMES && !list.contains(&name) {
            list.push(name);
        }
    }
}

impl RepositoryAddress {
    /// The repository that a git URL leads to. A relative path stays relative.
    pub fn at_url(ours: &GitHubHost, text: &str) -> Self {
        let Some(url) = Url::parse(text).filter(|_| !url::is_local(text)) else {
            return Self::Local(url::local_path(text));
        };

        match url.repository() {
            Some(name) if ours.is_named_by(url.host) => Self::GitHub(name),
            _ => Self::OtherHost(url.host.to_owned()),
        }
    }

    /// `owner/name`, if it is on the agent's GitHub.
    pub fn on_github(&self) -> Option<&str> {
        match self {
            Self::GitHub(name) => Some(name),
            Self::Local(_) | Self::OtherHost(_) => None,
        }
    }
}

impl fmt::Display for RepositoryAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => f.write_str(&text::from_os(path)),
            Self::GitHub(name) | Self::OtherHost(name) => f.write_str(name),
        }
    }
}

/// A ref as a person names it: `branch main`, `tag v1`.
pub fn ref_in_words(name: &str) -> String {
    if let Some(branch) = name.strip_prefix("refs/heads/") {
        return format!("branch {branch}");
    }
    match name.strip_prefix("refs/tags/") {
        Some(tag) => format!("tag {tag}"),
        None => name.to_owned(),
    }
}
