//! What `--as-me` takes from the operator's gh configuration besides the login.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use manifest_schema::{GitProtocol, MAX_BYTES};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Agent;
use crate::context::Context;
use crate::state::{self, Links};
use crate::text;

/// `config.yml`, or one host's entry in `hosts.yml`.
#[derive(Default, Deserialize)]
struct Preferences {
    git_protocol: Option<GitProtocol>,
}

/// Where gh looks for its configuration.
pub fn find_directory(context: &Context) -> Option<PathBuf> {
    let directory = if let Some(directory) = context.path_variable("GH_CONFIG_DIR") {
        directory
    } else if let Some(configuration) = context.path_variable("XDG_CONFIG_HOME") {
        configuration.join("gh")
    } else {
        context.path_variable("HOME")?.join(".config/gh")
    };
    Some(context.absolute(&directory))
}

/// These are conveniences, so a file that cannot be read gives none.
fn read<T: DeserializeOwned + Default>(file: &Path) -> T {
    let content = state::read_user_file(file, MAX_BYTES, Links::Follow).unwrap_or_default();
    manifest_schema::from_yaml(&content).unwrap_or_default()
}

impl Agent {
    /// Set only under `--as-me`.
    pub fn operators_gh_directory(&self) -> Option<PathBuf> {
        let directory = self.session.as_ref()?.choices.gh_directory.as_ref()?;
        Some(text::to_path(directory))
    }

    /// The protocol that the operator's own gh clones with. Set only under `--as-me`.
    pub fn operators_git_protocol(&self) -> Option<GitProtocol> {
        let directory = self.operators_gh_directory()?;
        let hosts: BTreeMap<String, Preferences> = read(&directory.join("hosts.yml"));
        let general: Preferences = read(&directory.join("config.yml"));

        let of_host = hosts.get(self.github_host().name());
        let protocol = of_host.and_then(|host| host.git_protocol);
        protocol
            .or(general.git_protocol)
            .or(Some(GitProtocol::Https))
    }
}
