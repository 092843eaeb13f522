//! The secrets that can be known without asking a secret store.
//!
//! They come from this process's environment variables, from what each installed agent's manifest declares, from the
//! operator's logins, and from the work tree's dotenv files. A file that cannot be read is passed over: the agent cannot
//! send what is in it either.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use manifest_schema::{Piece, SetValue};
use secrecy::{ExposeSecret, SecretString};

use super::operator;
use crate::agent::{Agent, AgentKind, installed, variables};
use crate::classify::Facts;
use crate::context::Context;
use crate::credentials::{broker, dotenv};
use crate::failure::Result;
use crate::model::Location;
use crate::secrets::is_dotenv;
use crate::secrets::values::{self, Source};
use crate::state::{Links, read_user_bytes};
use crate::text;

/// In a directory that git does not track, dotenv files are looked for at the top, and then among this many entries.
const MAX_UNTRACKED_ENTRIES: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sensitivity {
    /// An agent's token or key, or the operator's GitHub token.
    Credential,
    Other,
}

#[derive(Clone)]
pub struct Secret {
    /// For a message, such as "the value of API_KEY from .env".
    pub name: String,
    pub value: SecretString,
    pub sensitivity: Sensitivity,
}

impl Secret {
    pub fn new(name: String, value: &str, sensitivity: Sensitivity) -> Self {
        Self {
            name,
            value: value.trim().into(),
            sensitivity,
        }
    }
}

/// A file that a manifest declares as the source of a token or a key.
#[derive(Clone)]
pub struct SourceFile {
    pub path: PathBuf,
    pub agent: String,
}

#[derive(Clone, Default)]
pub struct Known {
    pub secrets: Vec<Secret>,
    pub source_files: Vec<SourceFile>,
}

impl Known {
    /// What holds wherever the agent is working.
    pub fn of_machine(context: &Context, agent: &Agent) -> Self {
        let context = &broker::with_held_variables(context, agent);
        let mut known = Self::default();
        known.add_agent(context, agent);

        if let Ok(state) = agent.state() {
            for accepted in installed::ids(state)
                .iter()
                .filter_map(|id| installed::load(state, id).ok())
            {
                let mut other = Agent::accepted(accepted, state);
                other.session.clone_from(&agent.session);
                if other.workspace() != agent.workspace() || other.id() != agent.id() {
                    known.add_agent(context, &other);
                }
            }
        }

        // At the transfer, this is all that there is of a token from a secret store.
        if let Some(token) = context.variable(variables::HANDED_TO_GIT)
            && values::can_be_secret(token)
        {
            let name = "the agent's token".to_owned();
            known.add(Secret::new(name, token, Sensitivity::Credential));
        }
        for (place, token) in operator::tokens(context, agent) {
            let name = format!("the operator's own GitHub token, from {place}");
            known.add(Secret::new(name, &token, Sensitivity::Credential));
        }
        for (name, value) in &context.variables {
            known.add_variable(name, value, "", Source::Environment);
        }
        known
    }

    /// Adds the dotenv files of the work tree `top`, be they tracked, ignored or neither.
    pub fn add_work_tree(&mut self, facts: &dyn Facts, top: &Path) -> Result<()> {
        for file in &dotenv_files(facts, top)? {
            for (name, value) in assignments(&top.join(text::to_path(file))) {
                self.add_variable(&name, &value, &format!(" from {file}"), Source::Dotenv);
            }
        }
        Ok(())
    }

    fn add_agent(&mut self, context: &Context, agent: &Agent) {
        let (Some(id), false) = (agent.id(), matches!(agent.kind, AgentKind::Account(_))) else {
            return;
        };
        // Only the file holds the values of `set`. If it has changed, the accepted copy still names the variables.
        let manifest = agent
            .manifest_for_credentials()
            .unwrap_or_else(|_| agent.manifest.clone());
        let credentials = variables::of_credentials(&manifest);
        let signing_key = manifest
            .git
            .signing
            .as_ref()
            .and_then(|it| it.key.as_deref());

        let mut declared = Vec::new();
        for file in manifest.environment.dotenv.iter() {
            let path = agent.resolve_path(context, file);
            let assigned = assignments(&path);
            // One that is gone may have been committed first.
            if !path.exists()
                || assigned
                    .iter()
                    .any(|(name, _)| credentials.contains(&name.as_str()))
            {
                self.add_source_file(path, id);
            }
            declared.extend(assigned);
        }
        for (name, value) in &manifest.environment.set {
            declared.extend(literal(value).map(|text| (name.to_string(), text)));
        }

        let inherited = credentials
            .iter()
            .filter_map(|name| Some((*name, context.variable(name)?)));
        let all = declared
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        for (name, value) in all.chain(inherited) {
            // For gpg, the signing key is only named.
            let is_key_id = signing_key == Some(name) && !value.contains("PRIVATE KEY");
            if credentials.contains(&name) && !is_key_id && values::can_be_secret(value.trim()) {
                let name = format!("the value of {name}, a credential of the agent {id}");
                self.add(Secret::new(name, value, Sensitivity::Credential));
            } else if !is_key_id {
                self.add_variable(name, value, "", Source::Dotenv);
            }
        }

        for path in agent.key_files(context) {
            if let Some(key) = read(&path).filter(|key| key.contains("PRIVATE KEY")) {
                let name = format!("a private key of the agent {id}");
                self.add(Secret::new(name, &key, Sensitivity::Credential));
            }
            self.add_source_file(path, id);
        }
    }

    fn add_source_file(&mut self, path: PathBuf, agent: &str) {
        self.source_files.push(SourceFile {
            path: path.canonicalize().unwrap_or(path),
            agent: agent.to_owned(),
        });
    }

    fn add_variable(&mut self, name: &str, value: &str, origin: &str, source: Source) {
        if let Some(secret) = values::secret_in(name, value, source) {
            let part = if secret == value.trim() {
                "the value of"
            } else {
                "a part of"
            };
            self.add(Secret::new(
                format!("{part} {name}{origin}"),
                &secret,
                Sensitivity::Other,
            ));
        }
    }

    fn add(&mut self, secret: Secret) {
        let is_same =
            |known: &&mut Secret| known.value.expose_secret() == secret.value.expose_secret();
        match self.secrets.iter_mut().find(is_same) {
            Some(known)
                if known.sensitivity == Sensitivity::Other
                    && secret.sensitivity == Sensitivity::Credential =>
            {
                *known = secret
            }
            Some(_) => {}
            None => self.secrets.push(secret),
        }
    }
}

/// The variables of this process that hold a credential of the agent's or a GitHub token of the operator's, alone or as
/// a part of their value.
pub fn variables_with_credentials(context: &Context, agent: &Agent) -> Vec<String> {
    let mut known = Known::default();
    known.add_agent(context, agent);
    known
        .secrets
        .retain(|it| it.sensitivity == Sensitivity::Credential);
    for (place, token) in operator::tokens(context, agent) {
        known.add(Secret::new(place, &token, Sensitivity::Credential));
    }

    let mut names = Vec::new();
    for (name, value) in &context.variables {
        let mut secrets = known.secrets.iter();
        if secrets.any(|secret| value.contains(secret.value.expose_secret())) {
            names.push(name.clone());
        }
    }
    names
}

/// Each by its path below `top`.
pub fn dotenv_files(facts: &dyn Facts, top: &Path) -> Result<Vec<String>> {
    // `--directory` keeps git out of `node_modules`.
    let listed = facts.files(
        &Location::at(top),
        &["--cached", "--others", "--directory"],
        &[],
    )?;
    let (untracked, mut files): (Vec<String>, Vec<String>) =
        listed.into_iter().partition(|path| path.ends_with('/'));
    files.extend(files_below(facts, top, untracked));
    files.retain(|path| is_dotenv(path));
    Ok(files)
}

/// The files in `directories` and below them, the nearest first. Build output is left out.
fn files_below(facts: &dyn Facts, top: &Path, directories: Vec<String>) -> Vec<String> {
    let mut given = directories.len();
    let mut pending = VecDeque::from(directories);
    let (mut files, mut seen) = (Vec::new(), 0);

    while let Some(directory) = pending.pop_front() {
        if given == 0 && seen >= MAX_UNTRACKED_ENTRIES {
            break;
        }
        given = given.saturating_sub(1);
        if facts.is_build_output(&directory) || directory.ends_with("/.git/") {
            continue;
        }

        let entries = fs::read_dir(top.join(text::to_path(&directory)));
        for entry in entries.into_iter().flatten().flatten() {
            seen += 1;
            let path = format!("{directory}{}", text::from_os(entry.file_name()));
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => pending.push_back(path + "/"),
                _ => files.push(path),
            }
        }
    }
    files
}

/// A stray byte, such as a comment in Latin-1, must not hide the rest.
fn read(path: &Path) -> Option<String> {
    let bytes = read_user_bytes(path, dotenv::MAX_BYTES, Links::Follow).ok()?;
    Some(text::from_bytes(&bytes))
}

fn assignments(path: &Path) -> Vec<(String, String)> {
    read(path).map_or(Vec::new(), |text| assignments_in(&text))
}

/// These files were written for other readers than ours, so a line that we cannot read spoils only itself.
fn assignments_in(text: &str) -> Vec<(String, String)> {
    let text = text.trim_start_matches('\u{feff}');
    // Node's dotenv and Docker Compose also take `NAME: value`.
    let of_line = |line: &str| {
        let parsed = dotenv::parse(line).or_else(|_| dotenv::parse(&line.replacen(": ", "=", 1)));
        parsed.ok()
    };

    dotenv::parse(text).unwrap_or_else(|_| {
        let lines = text.split(['\n', '\r']);
        lines.filter_map(of_line).flatten().collect()
    })
}

/// Each variable of a dotenv file with this content that holds a secret, and that secret.
pub fn secrets_in(content: &[u8]) -> impl Iterator<Item = (String, String)> {
    let assigned = assignments_in(&text::from_bytes(content)).into_iter();
    assigned.filter_map(|(name, value)| {
        let secret = values::secret_in(&name, &value, Source::Dotenv)?;
        Some((name, secret))
    })
}

/// The value, if the manifest itself spells it out.
fn literal(value: &SetValue) -> Option<String> {
    let SetValue::Template(template) = value else {
        return None;
    };

    let text = |piece| match piece {
        Piece::Text(text) => Some(text),
        Piece::Variable(_) => None,
    };
    template.pieces().into_iter().map(text).collect()
}
