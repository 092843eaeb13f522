//! Works out the [`Transport`] of one call.

use std::fs;

use manifest_schema::Transfers;

use super::netrc::{self, Outbid};
use super::rewrites::{Rewrites, SshUrls};
use super::transport::Transport;
use super::{CallContext, Variables, callbacks, git_settings};
use crate::agent::AgentKind;
use crate::classify::{Canonical, ConfigFacts};
use crate::credentials::Credentials;
use crate::failure::Result;
use crate::git::{self, Hints};
use crate::launch::PreparedCommand;
use crate::model::Config;
use crate::text;

/// Overrides for the tracing variables with which git or LFS would print a credential. `None` removes one.
const TRACING: [(&str, Option<&str>); 4] = [
    ("GIT_TRACE_REDACT", Some("1")),
    ("GIT_TRACE2_CONFIG_PARAMS", Some("")),
    ("GIT_TRACE2_ENV_VARS", None),
    ("LFS_DEBUG_HTTP", None),
];

impl CallContext<'_> {
    /// How this call reaches GitHub. `None` for an inert command, which can neither connect nor run a hook. One that is
    /// merely not expected to connect still gets our callbacks, but its transport is built without the operator's
    /// configuration.
    pub(super) fn transport(
        &self,
        credentials: &Credentials,
        git: &mut PreparedCommand,
        hints: &Hints,
        runs_programs: bool,
    ) -> Result<Option<Transport>> {
        let needs = &self.assessment.needs;
        let may_connect = needs.network
            || runs_programs
            || hints.is_partial_clone()
            || (!needs.inert && hints.uses_lfs());
        if !may_connect && needs.inert {
            return Ok(None);
        }
        if !may_connect {
            return self.with_callbacks(Config::default()).map(Some);
        }

        let mut transport = self.with_callbacks(self.operators_config()?)?;
        transport.urls = self.named_urls();
        if needs.network && self.agent.manifest.git.transfers == Some(Transfers::Strict) {
            transport.further.extend(git_settings(&[
                ("submodule.recurse", "false"),
                ("fetch.recurseSubmodules", "false"),
                ("push.recurseSubmodules", "no"),
            ]));
        }

        let token = self.load_for_transfers(credentials, git, &mut transport.variables)?;
        let host = &transport.rewrites.host;
        if self.agent.tool_site().is_here() && netrc::answers_for(self.context, host) {
            // A hook can print git's configuration, and so can a plain read. LFS cannot do without the header.
            let may_be_listed = needs.inert || (runs_programs && !hints.uses_lfs());
            // A call that cannot have the token fails only if it turns out to need it.
            let token = token.or_else(|| credentials.optional_token().ok().flatten());

            transport.netrc = Some(match token {
                None => Outbid::Silence,
                Some(token) if !may_be_listed => Outbid::Header(token),
                Some(_) if git.launch.version()? >= netrc::PROACTIVE_GIT => Outbid::Proactive,
                Some(_) => Outbid::EmptyUser,
            });
        }
        Ok(Some(transport))
    }

    /// A transport with our credential helper and ssh command, and with [`TRACING`]. `operators` is the operator's
    /// configuration.
    fn with_callbacks(&self, operators: Config) -> Result<Transport> {
        let rewrites = self.rewrites(&operators);
        let mut transport = match &self.agent.kind {
            // We are not installed behind a prefix, so there the account's gh answers.
            AgentKind::Account(account) if !self.agent.tool_site().is_here() => {
                let key = format!("http.https://{}/.proactiveAuth", rewrites.host.name());
                let mut transport = Transport::plain(rewrites, "!gh auth git-credential".into());
                transport.further.push((key, "basic".to_owned()));
                transport.variables = vec![
                    ("GH_CONFIG_DIR", Some(account.entry.gh_config_dir.clone())),
                    ("GIT_ASKPASS", Some(String::new())),
                    ("GIT_TERMINAL_PROMPT", Some("0".to_owned())),
                    ("GH_TOKEN", None),
                    ("GITHUB_TOKEN", None),
                ];
                transport
            }
            _ => {
                let mut transport = Transport::plain(rewrites, callbacks::credential_helper()?);
                transport.variables = callbacks::variables(self.context, Some(self.agent))?;
                transport.variables.extend(self.for_usual_ssh(&operators));
                transport
            }
        };

        let tracing = TRACING.map(|(name, value)| (name, value.map(str::to_owned)));
        transport.variables.extend(tracing);
        let mut curl_traces = ["GIT_TRACE_CURL", "GIT_CURL_VERBOSE"].iter();
        if curl_traces.any(|name| self.context.variable(name).is_some()) {
            // Older gits do not redact what newer curls trace of HTTP/2.
            let version = git_settings(&[("http.version", "HTTP/1.1")]);
            transport.further.extend(version);
        }
        transport.operators = operators;
        Ok(transport)
    }

    /// The URL rewrites for this call. ssh URLs are kept only if there is a key to sign in with: the agent's, or under
    /// `--as-me` the operator's.
    pub(super) fn rewrites(&self, operators: &Config) -> Rewrites {
        let aliases = self.facts.ssh_aliases();
        let has_keys = if self.is_as_me() {
            !aliases.is_empty() || self.operator_has_ssh(operators)
        } else {
            !self.agent.manifest.git.ssh.private_keys.is_empty()
        };

        Rewrites {
            host: self.agent.github_host(),
            ssh: match has_keys {
                true => SshUrls::Kept,
                false => SshUrls::CarriedOverHttps,
            },
            aliases,
        }
    }

    /// Whether there is any sign that the operator's own git could sign in over ssh.
    fn operator_has_ssh(&self, operators: &Config) -> bool {
        if git::ssh::chosen(self.context, operators.get("core.sshcommand")).is_some()
            || self.context.variable("SSH_AUTH_SOCK").is_some()
        {
            return true;
        }

        let entries = fs::read_dir(self.agent.resolve_path(self.context, "~/.ssh"));
        let entries = entries.into_iter().flatten().flatten();
        let mut names = entries.map(|entry| text::from_os(entry.file_name()));
        names.any(|name| name == "config" || name.starts_with("id_"))
    }

    /// The URLs of the call's transfers, both as they are written and where they lead.
    pub(super) fn named_urls(&self) -> Vec<String> {
        let mut urls = Vec::new();
        for transfer in &self.assessment.needs.transfers {
            urls.push(transfer.remote.clone());
            urls.extend_from_slice(&transfer.urls);
        }
        urls
    }

    /// All the configuration that git would read for this call without us. For a command that may clone, a submodule
    /// too, it adds the conditional includes, since they may match a directory which does not exist yet.
    pub(super) fn operators_config(&self) -> Result<Config> {
        let needs = &self.assessment.needs;
        let location = match needs.transfers.first() {
            Some(transfer) => &transfer.location,
            None => &needs.location,
        };
        let mut entries = self.facts.config(location)?.0.clone();

        let has_conditions = entries.iter().any(|it| it.key.starts_with("includeif."));
        if has_conditions && self.assessment.commands.iter().any(makes_repository) {
            for mut entry in self.facts.repo(location)?.conditional_config()? {
                // git lists a file that it is asked about as the command's own.
                entry.scope = "global".to_owned();
                entries.push(entry);
            }
        }
        Ok(Config(entries))
    }

    /// The variables by which the ssh callback finds the ssh that git would have run without us: a clone's directory,
    /// and a `-c core.sshCommand`. It cannot find those out itself, since git starts it with neither `-c` nor
    /// `GIT_DIR`.
    fn for_usual_ssh(&self, operators: &Config) -> Variables {
        let mut variables = Variables::new();
        for command in &self.assessment.commands {
            if let ("git clone", [directory]) = (&*command.family, &command.directories[..]) {
                let directory = text::from_os(self.facts.absolute(&command.location, directory));
                variables.push((callbacks::CLONE_VARIABLE, Some(directory)));
            }
        }

        let configured = operators.0.iter().rfind(|it| it.key == "core.sshcommand");
        if let Some(entry) = configured.filter(|entry| entry.scope == "command")
            && git::ssh::inherited_command(self.context).is_none()
        {
            variables.push((git::ssh::USUAL_VARIABLE, entry.value.clone()));
        }
        variables
    }
}

fn makes_repository(command: &Canonical) -> bool {
    command.family.ends_with(" clone") || command.family.starts_with("git submodule")
}
