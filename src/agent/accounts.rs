//! Agents that a fleet declares in `$AGENT_HOME/github-accounts.json`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use manifest_schema::{Line, MAX_BYTES, Manifest, SigningFormat};
use serde::Deserialize;
use serde_json::json;

use super::{Reference, manifest_file};
use crate::context::Context;
use crate::failure::{AtPath, Failure, Result};
use crate::state::{Links, read_user_file};
use crate::text;

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default)]
struct File {
    accounts: BTreeMap<String, Entry>,
    sessions: BTreeMap<String, String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    login: Line,
    pub gh_config_dir: String,
    pub git: Option<Git>,
    #[serde(default)]
    pub command_prefix: Vec<String>,
    #[serde(default)]
    worktree_paths: BTreeMap<PathBuf, PathBuf>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Git {
    name: Line,
    email: Line,
    signing_format: Option<SigningFormat>,
    signing_key: Option<Line>,
}

#[derive(Clone)]
pub struct Account {
    pub name: String,
    pub reference: Reference,
    pub entry: Entry,
}

fn no_account(session: &str, why: &str) -> Failure {
    Failure::setup(format!("the session `{session}` has no account: {why}"))
        .fix("bind it under `sessions` in $AGENT_HOME/github-accounts.json")
}

pub fn reference(context: &Context, session: &str) -> Result<Reference> {
    let home = context
        .path_variable("AGENT_HOME")
        .ok_or_else(|| no_account(session, "AGENT_HOME is not set"))?;
    Ok(Reference::Account {
        file: text::from_os(context.absolute(&home).join("github-accounts.json")),
        session: session.to_owned(),
    })
}

/// The account that `session` is bound to, and the manifest that it amounts to.
pub fn load(file: &str, session: &str) -> Result<(Account, Manifest)> {
    let path = text::to_path(file);
    let text = match read_user_file(&path, MAX_BYTES, Links::Follow) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err(no_account(session, &format!("{file} does not exist")));
        }
        read => read.at("read", &path)?,
    };
    if text.trim().is_empty() {
        return Err(no_account(session, &format!("{file} is empty")));
    }
    let mut parsed: File =
        manifest_schema::from_json(&text).map_err(|error| manifest_file::located(&path, &error))?;
    let name = parsed
        .sessions
        .remove(session)
        .ok_or_else(|| no_account(session, &format!("{file} does not bind it")))?;
    let entry = parsed
        .accounts
        .remove(&name)
        .ok_or_else(|| no_account(session, &format!("{file} has no account `{name}`")))?;
    if let Some(problem) = entry.problem() {
        return Err(Failure::setup(format!("{file}: accounts.{name}.{problem}")));
    }
    let mut manifest = json!({"schema-version": 1, "agent": {"id": "account"}, "github": {"username": entry.login}, "git": {"transfers": "strict"}});
    if let Some(git) = &entry.git {
        manifest["agent"] = json!({"id": "account", "name": git.name, "email": git.email});
        manifest["git"]["signing"] = git
            .signing_key
            .as_ref()
            .map(|key| json!({"path": key, "format": git.signing_format}))
            .into();
    }
    manifest["github"]["config"] = json!({"git-protocol": "https"});
    let manifest = serde_json::from_value(manifest)
        .map_err(|_| Failure::setup(format!("{file}: accounts.{name} is invalid")))?;
    Ok((
        Account {
            name,
            reference: Reference::Account {
                file: file.to_owned(),
                session: session.to_owned(),
            },
            entry,
        },
        manifest,
    ))
}

impl Entry {
    fn problem(&self) -> Option<&'static str> {
        let (format, key) = self.git.as_ref().map_or((None, None), |git| {
            (git.signing_format, git.signing_key.as_deref())
        });
        let relative = |(from, to): (&PathBuf, &PathBuf)| from.is_relative() || to.is_relative();
        [
            (
                !self.gh_config_dir.starts_with('/'),
                "gh_config_dir: expected an absolute path",
            ),
            (
                format.is_some() && key.is_none(),
                "git: signing_format needs signing_key",
            ),
            (
                matches!(format, None | Some(SigningFormat::Ssh))
                    && key.is_some_and(|key| !key.starts_with('/')),
                "git.signing_key: expected an absolute path",
            ),
            (
                self.command_prefix.first().is_some_and(String::is_empty),
                "command_prefix: expected a program first",
            ),
            (
                self.worktree_paths.iter().any(relative),
                "worktree_paths: expected absolute paths",
            ),
        ]
        .into_iter()
        .find_map(|(wrong, problem)| wrong.then_some(problem))
    }

    /// Where `folder` is for the tools behind the prefix, by the longest root that holds it.
    pub fn mapped(&self, folder: &Path) -> Option<PathBuf> {
        // `..` is resolved first, so that it cannot lead out of one root under that root's name.
        let folder = crate::paths::without_dots(folder);
        let (root, target) = self
            .worktree_paths
            .iter()
            .filter(|(root, _)| folder.starts_with(root))
            .max_by_key(|(root, _)| root.components().count())?;
        Some(
            target
                .join(folder.strip_prefix(root).ok()?)
                .components()
                .collect(),
        )
    }
}
