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
    users: Option<BTreeMap<String, IgnoredAny>>,
}

/// One host's entry in `hosts.yml`. We read that ourselves, since gh would migrate an older file in place.
pub(super) struct GhLogin {
    host: String,
    pub user: Option<String>,
    on_file: Option<SecretString>,
    /// Whether a gh that knows several accounts wrote it. Such a gh keeps each token in the keyring under its user's name.
    is_kept_by_name: bool,
}

impl GhLogin {
    /// The one that gh uses for `host`.
    pub fn read(directory: &Path, host: &GitHubHost) -> Result<Option<Self>> {
        Ok(entries(directory)?.remove(host.name()).map(|entry| Self {
            host: host.name().to_owned(),
            user: entry.user,
            on_file: entry.oauth_token.map(Into::into),
            is_kept_by_name: entry.users.is_some(),
        }))
    }

    /// Every login whose token may be in the keyring, on any host and whether it is the active one or not.
    fn all_in_keyring(directory: &Path) -> Result<Vec<Self>> {
        let mut logins = Vec::new();
        for (host, entry) in entries(directory)? {
            let is_kept_by_name = entry.users.is_some();
            let mut users = match entry.users {
                Some(users) => users.into_keys().map(Some).collect(),
                None => vec![entry.user.clone()],
            };
            if entry.oauth_token.is_some() {
                users.retain(|user| *user != entry.user);
            }

            logins.extend(users.into_iter().map(|user| Self {
                host: host.clone(),
                user,
                on_file: None,
                is_kept_by_name,
            }));
        }
        Ok(logins)
    }

    pub fn token(self, context: &Context, agent: &Agent) -> Result<Option<SecretString>> {
        if self.on_file.is_some() {
            return Ok(self.on_file);
        }

        // It is in the keyring, which gh reads for a directory that names the same user.
        let directory = launch::private_temporary_folder()?;
        let hosts = serde_json::json!({&self.host: {"user": self.user}}).to_string();
        for (name, content) in [("config.yml", ALREADY_MIGRATED), ("hosts.yml", &hosts)] {
            let file = directory.path().join(name);
            state::replace_file(&file, content.as_bytes(), 0o600).at("write", &file)?;
        }

        let mut real = git::real_tool(context, agent, Tool::Gh)?;
        gh::isolate(context, &mut real, directory.path(), directory.path());
        let mut question = vec!["auth", "token", "--hostname", &self.host];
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

impl Agent {
    /// The tokens that the keyring has for the logins in `directory`. They are only for recognising one that is about to
    /// leak, which is why this takes no `Credentials`. One that cannot be read is left out.
    pub fn tokens_in_keyring(&self, context: &Context, directory: &Path) -> Vec<SecretString> {
        let logins = GhLogin::all_in_keyring(directory).unwrap_or_default();
        let tokens = logins.into_iter().map(|login| login.token(context, self));
        tokens.flatten().flatten().collect()
    }
}

/// What `hosts.yml` has, by host.
fn entries(directory: &Path) -> Result<BTreeMap<String, Entry>> {
    let file = directory.join("hosts.yml");
    if !file.exists() {
        return Ok(BTreeMap::new());
    }
    let hosts = state::read_user_file(&file, MAX_BYTES, Links::Follow).at("read", &file)?;
    // That is what `gh auth logout` leaves.
    if matches!(hosts.trim(), "" | "{}") {
        return Ok(BTreeMap::new());
    }

    manifest_schema::from_yaml(&hosts).map_err(|error| manifest_file::located(&file, &error))
}
