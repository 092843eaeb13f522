//! GitHub over ssh, with the agent's keys and no others.
//!
//! The operator's ssh configuration says two things: how to get to a host, and who is coming. We need the first
//! without the second. So ssh is asked what it makes of the command (`ssh -G`), and is then run with no configuration
//! file, the settings of that route, and the agent's keys.
//!
//! With `Host work`, `HostName ssh.github.com`, `Port 443` and `IdentityFile ~/.ssh/mine`, a push to `work:o/r` goes
//! to port 443 of ssh.github.com, and `~/.ssh/mine` is never offered.

use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};

use super::callbacks::{CLONE_VARIABLE, KEYS_VARIABLE};
use crate::agent::Agent;
use crate::argv::git::{Order, parse_with};
use crate::classify::ConfigFacts;
use crate::context::Context;
use crate::credentials::Credentials;
use crate::failure::{Failure, Result};
use crate::git::{self, RealFacts};
use crate::launch::{Launch, PreparedCommand, TemporaryFiles};
use crate::model::{GitHubHost, Location};
use crate::text;

/// The settings of `ssh -G` that are kept: they say how to get to the host, and none of them is a credential.
const ROUTE_SETTINGS: &[&str] = &[
    "hostname",
    "port",
    "user",
    "proxycommand",
    "hostkeyalias",
    "userknownhostsfile",
    "globalknownhostsfile",
    "stricthostkeychecking",
    "connecttimeout",
    "addressfamily",
];

/// Options that rule out an ssh-agent, a shared connection and a prompt: any of them could sign in as the operator.
const ONLY_OUR_KEYS: [&str; 5] = [
    "IdentitiesOnly=yes",
    "IdentityAgent=none",
    "ControlPath=none",
    "BatchMode=yes",
    "PreferredAuthentications=publickey",
];

/// Where an ssh command of git's leads.
pub(super) struct Route<'a> {
    /// The ssh that git would run without us.
    usual: Launch,
    args: &'a [String],
    /// What `ssh -G` printed. Empty if the usual ssh has no such option.
    settings: Vec<(String, String)>,
}

impl<'a> Route<'a> {
    pub fn of(context: &Context, agent: &Agent, args: &'a [String]) -> Result<Self> {
        let usual = usual_ssh(context, agent);
        let settings = git::ssh::settings(&usual, args)?;

        Ok(Self {
            usual,
            args,
            settings,
        })
    }

    /// Whether the command connects to `github`, by the host name as it is written or by what that is an alias of.
    pub fn leads_to(&self, github: &GitHubHost) -> bool {
        let parsed = parse_with("o|= p|= P|= l|=", Order::OptionsFirst, self.args);
        let written = parsed.operand(0).and_then(|it| it.rsplit('@').next());

        written.is_some_and(|host| github.includes(host))
            || self
                .settings
                .iter()
                .any(|(key, host)| key == "hostname" && github.includes(host))
    }

    pub fn into_usual_command(self) -> PreparedCommand {
        self.usual.with_args(self.args).into()
    }

    /// ssh along the same route, with only the agent's keys. Fails if it has none.
    pub fn into_agents_command(self, credentials: &Credentials) -> Result<PreparedCommand> {
        let mut ssh = PreparedCommand::from(Launch::program("ssh"));
        let keys = keys_for_git(credentials, &mut ssh.temporary)?;
        if keys.is_empty() {
            let host = credentials.agent.github_host();
            let instead = format!("use an https://{0} or git@{0}: URL", host.name());
            return Err(
                Failure::refused("this ssh host is GitHub, and the agent has no ssh key")
                    .hint("instead", instead)
                    .hint("operator", "declare git.ssh.private-keys"),
            );
        }

        let mut options: Vec<String> = ONLY_OUR_KEYS.map(str::to_owned).into();
        options.extend(keys.iter().map(|key| identity_file(key)));
        for (key, value) in &self.settings {
            if ROUTE_SETTINGS.contains(&key.as_str()) {
                options.push(format!("{key}={value}"));
            } else if key == "proxyjump" {
                options.push(jump_command(value));
            }
        }

        // `IdentityFile` adds up across files, so the only way to leave out the operator's is to read no file.
        ssh.launch.args = vec!["-F".to_owned(), "/dev/null".to_owned()];
        for option in options {
            ssh.launch.args.extend(["-o".to_owned(), option]);
        }
        ssh.launch.args.extend_from_slice(self.args);
        ssh.launch.unset("SSH_AUTH_SOCK");
        Ok(ssh)
    }
}

/// The ssh that git would run without us. During a clone, the new repository's `core.sshCommand` counts.
fn usual_ssh(context: &Context, agent: &Agent) -> Launch {
    // A submodule of the clone is fetched from within it.
    let here = context.folder.clone().unwrap_or_default();
    let clone = context.path_variable(CLONE_VARIABLE);
    let clone = clone.and_then(|directory| directory.canonicalize().ok());
    let location = match clone {
        Some(directory) if !here.starts_with(&directory) => Location::at(directory),
        _ => Location::default(),
    };

    let config = RealFacts::new(context, agent).config(&location);
    let configured = config
        .as_ref()
        .ok()
        .and_then(|it| it.get("core.sshcommand"));
    git::ssh::chosen(context, configured).unwrap_or(Launch::program("ssh"))
}

/// The agent's key files: those that the shim loaded before the transfer, or else those of the manifest.
fn keys_for_git(credentials: &Credentials, temporary: &mut TemporaryFiles) -> Result<Vec<String>> {
    if let Some(loaded) = credentials.context.variable(KEYS_VARIABLE)
        && let Ok(files) = serde_json::from_str(loaded)
    {
        return Ok(files);
    }

    let files = private_keys(credentials, temporary)?;
    Ok(files.iter().map(text::from_os).collect())
}

/// The `IdentityFile` option for `path`, escaped, since ssh gives quotes, backslashes and `%` a meaning.
fn identity_file(path: &str) -> String {
    let escaped = path
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('%', "%%");
    format!("IdentityFile=\"{escaped}\"")
}

/// The `ProxyCommand` that does what `ProxyJump HOPS` would. A jump host is not GitHub, and is reached by a second ssh
/// with the operator's own configuration.
fn jump_command(hops: &str) -> String {
    let (through, last) = match hops.rsplit_once(',') {
        Some((earlier, last)) => (format!("-J {} ", text::quoted(earlier)), last),
        None => (String::new(), hops),
    };

    let last = text::quoted(&format!("ssh://{last}"));
    format!("ProxyCommand=ssh {through}-W '[%h]:%p' {last}")
}

/// The files of `git.ssh.private-keys`. A key from an environment variable is written to `temporary`.
pub fn private_keys(
    credentials: &Credentials,
    temporary: &mut TemporaryFiles,
) -> Result<Vec<PathBuf>> {
    const SETTING: &str = "git.ssh.private-keys";
    let manifest = credentials.agent.manifest_for_credentials()?;

    let mut files = Vec::new();
    for key in manifest.git.ssh.private_keys.iter() {
        if let Some(variable) = &key.from_environment {
            let material = credentials.environment()?.require(variable, SETTING)?;
            files.push(key_file(temporary, &material)?);
        } else if let Some(path) = &key.path {
            files.push(existing_key(credentials, path, SETTING)?);
        }
    }
    Ok(files)
}

pub(super) fn key_file(temporary: &mut TemporaryFiles, material: &SecretString) -> Result<PathBuf> {
    // ssh rejects a key with CRLF, or without a final newline.
    let key = material.expose_secret().replace("\r\n", "\n");
    temporary.file(&format!("{}\n", key.trim()))
}

/// The path of the key file that the manifest's `setting` names. Fails if there is no such file.
pub(super) fn existing_key(
    credentials: &Credentials,
    path: &str,
    setting: &str,
) -> Result<PathBuf> {
    let agent = credentials.agent;
    let file = agent.resolve_path(credentials.context, path);
    // Behind a prefix, the path is not on this machine.
    if file.is_file() || !agent.tool_site().is_here() {
        return Ok(file);
    }

    Err(Failure::setup(format!(
        "{setting} names {}, which does not exist",
        file.display()
    ))
    .fix("create the key with ssh-keygen, or correct the path"))
}
