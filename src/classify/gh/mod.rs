//! gh: the checks that hold for every command, before the command's own.

mod api;
mod commands;
mod footprints;
mod host;
pub mod jq;
mod repository;
mod sent;
mod writes;

pub use super::api::rules::{self, changes_github};
pub use host::names_other_host;
use manifest_schema::Class;
pub use repository::repository_of_remotes;
use rules::*;

use super::{Assessment, BranchChange, Canonical, Classifier, Finding, RemoteBranch, option_name};
use crate::argv::{self, Parsed};
use crate::classify::DYNAMIC;
use crate::model::{Footprint, Location, RepositoryAddress, Stakes, Tool};
use crate::url;

/// One gh command on its way through a classifier.
struct Gh<'a> {
    classifier: &'a Classifier<'a>,
    location: &'a Location,
    /// Such as `pr merge`.
    command: &'static str,
    parsed: &'a Parsed<'a>,
    /// The same, for the checks that look for a flag in whichever command has it.
    any_flags: &'a Parsed<'a>,
    assessment: &'a mut Assessment,
}

pub(super) fn assess(
    classifier: &Classifier,
    location: &Location,
    args: &[String],
    assessment: &mut Assessment,
) {
    let found = argv::gh::find(args);
    let parsed = found.parse();
    let command = found.path.strip_prefix("gh ").unwrap_or("");
    let words: Vec<String> = found
        .args
        .iter()
        .cloned()
        .chain(parsed.long_forms())
        .collect();
    assessment
        .commands
        .push(Canonical::new(found.path, &words, location));
    assessment.needs.location = location.clone();
    let mut gh = Gh {
        classifier,
        location,
        command,
        parsed: &parsed,
        any_flags: &parsed.shared_with_all(),
        assessment,
    };
    match parsed.operand(0) {
        // These hand their arguments on unread, `--help` included.
        _ if command == "copilot" => gh.extension(args.first()),
        _ if command == "extension exec" => gh.extension(args.get(2).filter(|_| args[1] == "exec")),
        None if args == ["--agent-system"] => gh.assessment.add(&READ),
        Some("help") if command.is_empty() => gh.assessment.add(&READ),
        Some("__complete" | "__completeNoDesc") if command.is_empty() => {
            gh.assessment.add(&READ);
            gh.assessment.needs.account = true;
        }
        Some(word) if found.is_group && (word.contains(DYNAMIC) || parsed.separator == Some(0)) => {
            gh.assessment.add(&UNKNOWN_COMMAND);
            gh.assessment.rests_on_computed_word = true;
        }
        Some(_) if command.is_empty() => gh.extension(args.first()),
        _ if parsed.help => gh.assessment.add(&READ),
        Some(word) if found.is_group => gh.report_unknown(Finding::new(&UNKNOWN_COMMAND), word),
        _ => {
            if found.is_group {
                gh.assessment.add(&READ)
            } else {
                gh.runnable()
            }
            if let Some(flag) = parsed.unrecognised.first() {
                gh.unknown_flag(flag);
            }
        }
    }

    if assessment.findings.len() > 1 {
        assessment.findings.retain(|finding| finding.rule != &READ);
    }
}

/// The repository that a command addresses, whether it writes there or only reads.
pub fn repository_of(classifier: &Classifier, args: &[String]) -> Option<RepositoryAddress> {
    let found = argv::gh::find(args);
    let parsed = found.parse();
    let gh = Gh {
        classifier,
        location: &Location::default(),
        command: found.path.strip_prefix("gh ")?,
        parsed: &parsed,
        any_flags: &parsed.shared_with_all(),
        assessment: &mut Assessment::default(),
    };

    match gh.command {
        "api" => api::repository(&gh),
        _ => repository::addressed(&gh),
    }
}

impl Gh<'_> {
    /// A command that does something, as opposed to a group or a request for help.
    fn runnable(&mut self) {
        self.assessment.needs.account = !commands::works_without_account(self.command);
        if self.any_flags.any(&["web", "editor"]) {
            self.assessment.add(&INTERACTIVE);
        }
        self.refuse_secrets();
        if host::aims_elsewhere(self) {
            self.assessment.add(&OTHER_HOST);
        }

        commands::classify(self);
        self.name_repository();
        self.record_replaced_branches();
        sent::record(self);
        writes::record(self);
        footprints::record(self);

        let mut deciding = self.parsed.unrecognised.clone();
        for flag in ["jq", "method", "header", "hostname"] {
            deciding.extend(self.any_flags.values(flag));
        }
        if self.assessment.can_be_hazardous {
            deciding.extend(&self.parsed.operands);
        }
        self.assessment.rests_on_computed_word |=
            deciding.iter().any(|word| word.contains(DYNAMIC));
    }

    /// It is blocked, unless the manifest names it. That is for the policy to say.
    fn extension(&mut self, name: Option<&String>) {
        let mut finding = Finding::new(&EXTENSION);
        finding.extension = name.filter(|it| !it.starts_with('-')).cloned();

        if let Some(name) = name
            && self.command.is_empty()
            && argv::gh::is_nearly_a_command(name)
            && self
                .classifier
                .facts
                .rejects(Tool::Gh, self.location, "", name)
        {
            finding = finding.staking(Stakes::Nothing);
        }

        self.assessment.push(finding);
        self.assessment
            .may_change(self.location, Footprint::Everything);
        sent::record_arguments(self);
    }

    fn unknown_flag(&mut self, flag: &str) {
        let reason = format!("the flag {} is unknown or malformed", option_name(flag));
        let finding = Finding::new(&UNKNOWN_FLAG).because(reason);

        // No flag turns a read into a hazard, but for the few that `gh api` has.
        if self.assessment.class() == Class::Read && self.command != "api" {
            return self.assessment.push(finding.staking(Stakes::Nothing));
        }
        self.report_unknown(finding, flag);
    }

    /// A word that the installed gh does not know either stakes nothing, since gh will only reject the line.
    fn report_unknown(&mut self, mut finding: Finding, word: &str) {
        if self
            .classifier
            .facts
            .rejects(Tool::Gh, self.location, self.command, word)
        {
            finding = finding.staking(Stakes::Nothing);
        }
        self.assessment.push(finding);
    }

    fn refuse_secrets(&mut self) {
        let operands = self.parsed.operands.iter().copied();
        let values = self.parsed.uses.iter().filter_map(|used| used.value);

        let is_secret = |name: &str| self.classifier.facts.is_secret_variable(name);
        let mut filters = self.any_flags.values("jq");
        if filters.any(|filter| jq::reveals_secret(filter, &is_secret))
            || values.chain(operands.clone()).any(is_process_environment)
        {
            let reason = "it would read a secret variable, or the whole environment";
            self.assessment.add_because(&TOKEN, reason.into());
        }

        let mut repositories = self.any_flags.values("repo").chain(operands);
        if repositories.any(url::argument_has_credential) {
            self.assessment.add(&super::git::rules::URL_CREDENTIAL);
        }
    }

    /// Gives the findings of a command that changes something on GitHub their repository. A request names its own.
    fn name_repository(&mut self) {
        let findings = &self.assessment.findings;
        if self.command == "api" || !findings.iter().any(|it| changes_github(it.rule)) {
            return;
        }

        self.assessment.also_writes_to = repository::further(self);
        let by_node_id = repository::by_node_id(self);
        self.assessment.mutations.extend(by_node_id);
        let repository = repository::addressed(self);
        for finding in &mut self.assessment.findings {
            if changes_github(finding.rule) {
                finding.target.repository.clone_from(&repository);
            }
        }
    }

    fn record_replaced_branches(&mut self) {
        let findings = self.assessment.findings.iter();
        let replacing = findings.filter(|it| it.rule == &REF_DELETE || it.rule == &REF_FORCE);
        let refs = replacing.flat_map(|finding| &finding.target.refs);

        let branches = refs.filter_map(|name| name.strip_prefix("refs/heads/"));
        for branch in branches.map(str::to_owned).collect::<Vec<_>>() {
            self.changes_branch(Some(&branch), BranchChange::Replace);
        }
    }

    /// `None` is the default branch.
    fn changes_branch(&mut self, name: Option<&str>, change: BranchChange) {
        let branch = RemoteBranch::on_github(self.location, name, change);
        self.assessment.remote_branches.push(branch);
    }
}

/// gh's own environment holds the token, and Linux offers it as a file.
fn is_process_environment(word: &str) -> bool {
    let path = word.rsplit(['@', '=']).next().unwrap_or(word);
    path.contains("proc/") && path.ends_with("/environ") && !path.contains(' ')
}
