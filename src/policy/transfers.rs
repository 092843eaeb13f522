//! Which transfers an agent may make: none that pushes as the operator, and under `git.transfers: strict` only plain ones.

use manifest_schema::Transfers;

use super::Policy;
use crate::argv;
use crate::classify::git::rules::{PUSH_NO_AGENT, STRICT, UNANSWERED};
use crate::classify::{Assessment, Finding, Transfer, TransferCommand};
use crate::failure::Result;
use crate::model::{Destination, Direction, Location, is_true};
use crate::url::Url;

const STRICT_COMMANDS: &[&str] = &["clone", "fetch", "pull", "push", "ls-remote"];

const STRICT_OPTIONS: &[&str] = &[
    "quiet",
    "verbose",
    "progress",
    "porcelain",
    "dry-run",
    "depth",
    "deepen",
    "unshallow",
    "filter",
    "tags",
    "no-tags",
    "n",
    "prune",
    "force",
    "force-with-lease",
    "force-if-includes",
    "set-upstream",
    "delete",
    "atomic",
    "follow-tags",
    "branch",
    "single-branch",
    "no-checkout",
    "ff",
    "ff-only",
    "edit",
    "rebase",
    "heads",
    "branches",
    "refs",
    "symref",
    "exit-code",
];

/// The sections of git's configuration that have no say in where a transfer goes, or in how it gets there.
const UNRELATED_SECTIONS: &str = "advice author color column commit committer diff format gc gpg grep gui hook i18n \
    init interactive log mailmap maintenance merge pager rebase safe sequence status tag user";

impl Policy<'_> {
    pub(super) fn check_transfers(&self, assessment: &mut Assessment) {
        if !self.has_agent
            && assessment
                .needs
                .transfers
                .iter()
                .any(|it| self.pushes_away(it))
        {
            assessment.push(Finding::new(&PUSH_NO_AGENT));
        }
        if self.manifest.git.transfers != Some(Transfers::Strict) {
            return;
        }

        match self.strict_problem(assessment) {
            Ok(None) => {}
            Ok(Some(problem)) => {
                assessment
                    .push(Finding::new(&STRICT).because(format!("strict transfers {problem}")));
            }
            Err(failure) => {
                assessment.push(Finding::new(&STRICT));
                assessment.push(Finding::new(&UNANSWERED).because(failure.cause));
            }
        }
    }

    fn pushes_away(&self, transfer: &Transfer) -> bool {
        let is_remote =
            |url: &String| self.facts.github_host().destination(url) != Destination::Local;
        transfer.direction == Direction::Push && transfer.urls.iter().any(is_remote)
    }

    fn strict_problem(&self, assessment: &Assessment) -> Result<Option<String>> {
        if assessment.transfer_commands.is_empty() {
            return Ok(None);
        }

        for command in &assessment.transfer_commands {
            if let Some(problem) = self.problem_with_command(command)? {
                return Ok(Some(problem));
            }
        }
        for transfer in &assessment.needs.transfers {
            if let Some(problem) = self.problem_with_urls(transfer)? {
                return Ok(Some(problem));
            }
        }
        Ok(None)
    }

    fn problem_with_command(&self, command: &TransferCommand) -> Result<Option<String>> {
        let problem = |text: &str| Ok(Some(text.to_owned()));
        if !STRICT_COMMANDS.contains(&command.name.as_str()) {
            return problem("accept only clone, fetch, pull, push and ls-remote");
        }

        let globals = argv::git::globals(&command.location.globals).options;
        let is_plain = |(name, _): &(&str, _)| matches!(*name, "-C" | "--no-pager" | "-P");
        if !globals.iter().all(is_plain) || self.is_steered_by_variables(&command.location) {
            return problem("accept no per-command configuration");
        }
        if globals.iter().filter(|(name, _)| *name == "-C").count() > 1 {
            return problem("accept at most one -C");
        }

        if let Some(option) = command
            .options
            .iter()
            .find(|it| !STRICT_OPTIONS.contains(it))
        {
            return problem(&format!("do not accept the option {option}"));
        }
        if command.has_unknown_option {
            return problem("accept only known options");
        }

        let Some(remote) = &command.remote else {
            return problem("need one explicit repository");
        };
        let config = self.facts.config(&command.location)?;
        if config.get(&format!("remotes.{remote}")).is_some() {
            return problem("need one explicit repository");
        }
        Ok(None)
    }

    /// Hosts and containers set `safe.directory` and the like through `GIT_CONFIG_COUNT`, so its keys are judged one by one.
    fn is_steered_by_variables(&self, location: &Location) -> bool {
        let variable = |name: &str| self.facts.variable_at(location, name);
        let counted = crate::model::counted_settings(variable);

        variable("GIT_CONFIG_PARAMETERS").is_some()
            || counted
                .is_none_or(|settings| settings.iter().any(|(key, value)| can_steer(key, value)))
    }

    fn problem_with_urls(&self, transfer: &Transfer) -> Result<Option<String>> {
        let mut urls = transfer.urls.clone();
        for direction in [Direction::Fetch, Direction::Push] {
            urls.extend(
                self.facts
                    .urls(&transfer.location, &transfer.remote, direction)?,
            );
        }

        let host = self.facts.github_host().name();
        let mut repositories = Vec::new();
        for url in &urls {
            let plain =
                Url::parse(url).filter(|it| it.is_https() && it.is_host(host) && it.user.is_none());
            match plain.and_then(|url| url.repository()) {
                Some(repository) => repositories.push(repository),
                None => {
                    return Ok(Some(format!(
                        "accept only credential-free HTTPS URLs of {host}"
                    )));
                }
            }
        }

        repositories.dedup();
        let problem = "need all fetch and push URLs to name one repository";
        Ok((repositories.len() > 1).then(|| problem.to_owned()))
    }
}

/// Whether a setting could change where a transfer goes, what it carries, or whom it logs in as.
fn can_steer(key: &str, value: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let (Some((section, _)), Some((_, name))) = (key.split_once('.'), key.rsplit_once('.')) else {
        return true;
    };

    match (section, name) {
        // An empty value only switches these off.
        ("credential", "helper") | ("core", "askpass" | "gitproxy" | "sshcommand") => {
            !value.is_empty()
        }
        ("credential", "interactive") | ("submodule", "recurse") => {
            is_true(value) && value != "never"
        }
        ("protocol", "allow") => value != "never",
        ("protocol", "version") | ("core", _) => false,
        _ => !UNRELATED_SECTIONS
            .split(' ')
            .any(|unrelated| unrelated == section),
    }
}
