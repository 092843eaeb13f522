//! Reading the login that gh keeps in one of its configuration directories.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use manifest_schema::MAX_BYTES;
use secrecy::SecretString;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::agent::{Agent, manifest_file};
use crate::context::Context;
use crate::failure::{AtPath, Result};
use crate::launch::{self, gh};
use crate::model::{GitHubHost, Tool};
use crate::state::{self, Links};
use crate::{git, text};

/// The `config.yml` that must lie beside any `hosts.yml` of ours. Without it, gh migrates the directory to its format for
/// several accounts: it stores the token of whoever logged in last under the user that `hosts.yml` names, over their own.
const ALREADY_MIGRATED: &str = "version: \"1\"\n";

#[derive(Deserialize)]
struct Entry {
    user: Option<String>,
    oauth_token: Option<String>,
    users: Option<IgnoredAny>,
}

/// One host's entry in `hosts.yml`. We read that ourselves, since gh would migrate an older file in place.
pub(super) struct GhLogin {
    pub user: Option<String>,
    on_file: Option<SecretString>,
    /// Whether a gh that knows several accounts wrote it. Such a gh keeps each token in the keyring under its user's name.
    is_kept_by_name: bool,
}

impl GhLogin {
    pub fn read(directory: &Path, host: &GitHubHost) -> Result<Option<Self>> {
        let file = directory.join("hosts.yml");
        if !file.exists() {
            return Ok(None);
        }
        let hosts = state::read_user_file(&file, MAX_BYTES, Links::Follow).at("read", &file)?;
        // That is what `gh auth logout` leaves.
        if matches!(hosts.trim(), "" | "{}") {
            return Ok(None);
        }

        let mut entries: BTreeMap<String, Entry> = manifest_schema::from_yaml(&hosts)
            .map_err(|error| manifest_file::located(&file, &error))?;
        Ok(entries.remove(host.name()).map(|entry| Self {
            user: entry.user,
            on_file: entry.oauth_token.map(Into::into),
            is_kept_by_name: entry.users.is_some(),
        }))
    }

    pub fn token(self, context: &Context, agent: &Agent) -> Result<Option<SecretString>> {
        if self.on_file.is_some() {
            return Ok(self.on_file);
        }

        // It is in the keyring, which gh reads for a directory that names the same user.
        let host = agent.github_host();
        let directory = launch::private_temporary_folder()?;
        let hosts = serde_json::json!({host.name(): {"user": self.user}}).to_string();
        for (name, content) in [("config.yml", ALREADY_MIGRATED), ("hosts.yml", &hosts)] {
            let file = directory.path().join(name);
            state::replace_file(&file, content.as_bytes(), 0o600).at("write", &file)?;
        }

        let mut real = git::real_tool(context, agent, Tool::Gh)?;
        gh::isolate(context, &mut real, directory.path(), directory.path());
        let mut question = vec!["auth", "token", "--hostname", host.name()];
        // Without a name, gh may answer with the token of whoever logged in last, from any directory.
        if let Some(user) = self.user.as_deref().filter(|_| self.is_kept_by_name) {
            question.extend(["--user", user]);
        }
        let output = real
            .with_args(&question)
            .output_within(Duration::from_secs(20))?;

        let answered = output.filter(|output| output.status.success());
        Ok(answered.map(|output| text::from_bytes(&output.stdout).into()))
    }
}
