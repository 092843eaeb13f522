//! What `--as-me` takes from the operator's gh configuration besides the login.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use manifest_schema::{GitProtocol, MAX_BYTES};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Agent;
use crate::context::Context;
use crate::state::{self, Links};
use crate::{argv, text};

/// An alias may stand for another, and so for itself.
const MAX_ALIAS_DEPTH: usize = 10;

/// What a command line that begins with an alias stands for.
pub enum Alias {
    /// gh's arguments.
    Command(Vec<String>),
    /// The alias begins with `!`.
    Script { text: String, args: Vec<String> },
}

#[derive(Default, Deserialize)]
struct Aliases {
    /// A name may have several words, as `issue mine` has.
    aliases: Option<BTreeMap<String, String>>,
}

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

/// The first alias that `args` begin with, as gh expands it. None hides a command of gh's own.
fn expand(aliases: &BTreeMap<String, String>, args: &[String]) -> Option<Alias> {
    for (name, expansion) in aliases {
        let words: Vec<String> = name.split_whitespace().map(str::to_owned).collect();
        let Some(rest) = args.strip_prefix(&words[..]) else {
            continue;
        };
        // `co` is only gh's default alias.
        let command = argv::gh::find(&words);
        if name != "co" && !(command.is_group && command.args.len() == 1) {
            continue;
        }

        return match expansion.strip_prefix('!') {
            Some(script) => Some(Alias::Script {
                text: script.to_owned(),
                args: rest.to_vec(),
            }),
            None => substituted(expansion, rest).map(Alias::Command),
        };
    }
    None
}

/// Arguments take the places of `$1`, `$2` and so on, and those that are left follow. `None` if there are too few.
fn substituted(expansion: &str, args: &[String]) -> Option<Vec<String>> {
    let mut expansion = expansion.to_owned();
    let mut used = 0;
    while expansion.contains('$') && used < args.len() {
        expansion = expansion.replace(&format!("${}", used + 1), &args[used]);
        used += 1;
        if expansion.len() > MAX_BYTES {
            return None;
        }
    }

    let mut after_dollars = expansion.split('$').skip(1);
    if after_dollars.any(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) {
        return None;
    }
    let mut words = argv::git::split_alias(&expansion)?;
    words.extend_from_slice(&args[used..]);
    Some(words)
}

impl Agent {
    /// What `args` stand for, if they begin with an alias of the operator's. Set only under `--as-me`.
    pub fn operators_gh_alias(&self, args: &[String]) -> Option<Alias> {
        let file = self.operators_gh_directory()?.join("config.yml");
        let aliases = read::<Aliases>(&file).aliases?;

        let mut alias = expand(&aliases, args)?;
        for _ in 0..MAX_ALIAS_DEPTH {
            let Alias::Command(args) = &alias else {
                return Some(alias);
            };
            match expand(&aliases, args) {
                Some(inner) => alias = inner,
                None => return Some(alias),
            }
        }
        None
    }

    /// Set only under `--as-me`.
    pub fn operators_gh_directory(&self) -> Option<PathBuf> {
        self.operator_login()?;
        let directory = self.session.as_ref()?.gh_folder.as_ref()?;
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
