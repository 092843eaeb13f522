//! What a checkpoint has to know of git's configuration. Asking takes a process, so the answer is kept for a while.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::context::{self, Context};
use crate::git::{Hash, Repo, Repository};
use crate::model::Config;
use crate::text;

/// How long the answer is kept. A change to the repository's own configuration is seen at once, and one to the user's
/// within this many seconds.
const KEPT_SECONDS: u64 = 600;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GitSettings {
    pub hash: Hash,
    /// The filters that may strip something from a file. git-lfs keeps all that it takes out.
    pub filters: Vec<String>,
    /// `core.excludesFile`
    excludes: Option<String>,
    asked: u64,
}

impl GitSettings {
    /// `None` if git cannot read its configuration.
    pub fn ask(repo: &Repo) -> Option<Self> {
        let config: Config = repo.read_config().ok()?;
        let filters = config
            .each("filter", "clean")
            .chain(config.each("filter", "process"));
        let mut filters: Vec<String> = filters
            .map(|(name, _)| name.to_owned())
            .filter(|name| name != "lfs")
            .collect();
        filters.dedup();

        Some(Self {
            hash: if config.get("extensions.objectformat") == Some("sha256") {
                Hash::Sha256
            } else {
                Hash::Sha1
            },
            filters,
            excludes: config.get("core.excludesfile").map(str::to_owned),
            asked: context::now(),
        })
    }

    pub fn is_recent(&self) -> bool {
        context::is_within(self.asked, KEPT_SECONDS)
    }

    /// The files of patterns to ignore besides those in the work tree, the weakest first.
    pub fn exclude_files(
        &self,
        context: &Context,
        repository: Option<&Repository>,
    ) -> Vec<PathBuf> {
        let home = context.path_variable("HOME").unwrap_or_default();
        let users = match self.excludes.as_deref() {
            Some(path) => path
                .strip_prefix("~/")
                .map_or(text::to_path(path), |rest| home.join(text::to_path(rest))),
            None => context
                .path_variable("XDG_CONFIG_HOME")
                .unwrap_or(home.join(".config"))
                .join("git/ignore"),
        };
        let own = repository.map(|repository| repository.common_path().join("info/exclude"));
        [users].into_iter().chain(own).collect()
    }
}
