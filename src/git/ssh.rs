//! The ssh that git would run without us, and which of its host names are aliases for GitHub.
//!
//! With `Host work` and `HostName github.com` in the operator's ssh configuration, `git@work:o/r` is the repository
//! `o/r` on GitHub. We never read that configuration ourselves, but ask `ssh -G`, as gh does.

use std::time::Duration;

use super::RealFacts;
use crate::classify::{ConfigFacts, Surroundings, is_computed};
use crate::context::Context;
use crate::failure::Result;
use crate::launch::Launch;
use crate::model::{Destination, Location};
use crate::text;
use crate::url::Url;

/// Holds the `GIT_SSH_COMMAND` that our callback replaced.
pub const USUAL_VARIABLE: &str = "AGENT_SYSTEM_USUAL_SSH";
/// The command of ours that stands in for ssh.
pub const CALLBACK: &str = "ssh-helper";

const TIME_LIMIT: Duration = Duration::from_secs(10);

/// `GIT_SSH_COMMAND` as it would be without our callback.
pub fn inherited_command(context: &Context) -> Option<&str> {
    match context.variable("GIT_SSH_COMMAND") {
        Some(command) if command.ends_with(&format!(" {CALLBACK}")) => {
            context.variable(USUAL_VARIABLE)
        }
        command => command,
    }
}

/// The program that takes the place of plain `ssh`, in git's own order. `configured` is `core.sshCommand`.
pub fn chosen(context: &Context, configured: Option<&str>) -> Option<Launch> {
    let configured = configured.filter(|script| !script.is_empty());
    match inherited_command(context).or(configured) {
        Some(script) => {
            let script = format!("{script} \"$@\"");
            Some(Launch::program("/bin/sh").with_args(&["-c", &script, "ssh"]))
        }
        None => context.path_variable("GIT_SSH").map(Launch::program),
    }
}

/// The settings that `ssh` would connect with, given `args`. Empty if it has no option `-G`.
pub fn settings(ssh: &Launch, args: &[String]) -> Result<Vec<(String, String)>> {
    let question = ssh.with_args(&["-G"]).with_args(args);
    let output = question.output_within(TIME_LIMIT)?;
    let Some(output) = output.filter(|output| output.status.success()) else {
        return Ok(Vec::new());
    };

    let mut settings = Vec::new();
    for line in text::from_bytes(&output.stdout).lines() {
        if let Some((key, value)) = line.split_once(' ') {
            settings.push((key.to_owned(), value.to_owned()));
        }
    }
    Ok(settings)
}

impl RealFacts<'_> {
    /// `text` under GitHub's own name, if its host is an ssh alias for that. Otherwise `text` itself.
    pub(super) fn without_ssh_alias(&self, location: &Location, text: String) -> String {
        let Some(url) = Url::parse(&text).filter(|url| url.scheme.contains("ssh")) else {
            return text;
        };
        let github = self.github_host();
        // Behind a prefix, ssh has another configuration than here.
        let can_be_alias = github.destination(&text) == Destination::OtherHost
            && !url.host.starts_with('-')
            && !is_computed(url.host)
            && self.agent.tool_site().is_here();
        if !can_be_alias {
            return text;
        }

        let mut known = self.ssh_hosts.borrow_mut();
        let real_name = known
            .entry(url.host.to_owned())
            .or_insert_with(|| self.github_name_of(location, url.host));
        match real_name {
            Some(name) => format!("git@{name}:{}", url.path),
            None => text,
        }
    }

    /// The aliases for GitHub among the URLs that have been asked for so far.
    pub fn ssh_aliases(&self) -> Vec<String> {
        let known = self.ssh_hosts.borrow();
        let aliases = known.iter().filter(|(_, real_name)| real_name.is_some());
        aliases.map(|(alias, _)| alias.clone()).collect()
    }

    /// git asks the ssh that was chosen for it, and gh asks the plain one, so either can make `alias` GitHub. An ssh
    /// that cannot be asked could not connect either.
    fn github_name_of(&self, location: &Location, alias: &str) -> Option<String> {
        // The command has no verdict yet, so a program that it names itself is not run.
        let operators = Location::at(location.effective_folder());
        let config = self.config(&operators).ok()?;
        let chosen = chosen(self.context, config.get("core.sshcommand"));

        for ssh in chosen.into_iter().chain([Launch::program("ssh")]) {
            for (key, name) in settings(&ssh, &[alias.to_owned()]).unwrap_or_default() {
                let destination = self.github_host().destination(&format!("git@{name}:"));
                if key == "hostname" && destination == Destination::GitHubSsh {
                    return Some(name);
                }
            }
        }
        None
    }
}
