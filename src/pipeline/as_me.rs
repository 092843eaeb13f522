//! Where `--as-me` changes what a command is found to do: the operator's gh aliases exist, and so does their identity on
//! other hosts.

use wildmatch::WildMatch;

use super::call::Caller;
use crate::agent::operators_gh::Alias;
use crate::classify::git::rules::PUSH_OTHER_HOST;
use crate::classify::{Assessment, Canonical, Classifier, Finding, gh, shell};
use crate::model::{Destination, Location, Tool};
use crate::url::Url;

impl Caller<'_> {
    /// If `args` begin with a gh alias of the operator's: the arguments to run in their place, and what those would do.
    pub(super) fn written_out(
        &self,
        location: &Location,
        args: &[String],
    ) -> Option<(Vec<String>, Assessment)> {
        match self.agent.operators_gh_alias(args)? {
            Alias::Command(args) => {
                let assessment = Classifier::new(&self.facts).command(Tool::Gh, location, &args);
                Some((args, assessment))
            }
            // It runs with no token, so each gh and git in it meets the shim, or else the fence.
            Alias::Script { .. } => {
                let mut assessment = Assessment::default();
                let reason = "it runs the operator's alias, whose gh and git calls are each judged";
                assessment.push(Finding::new(&gh::rules::READ).because(reason));
                assessment
                    .commands
                    .push(Canonical::new("gh", args, location));
                Some((args.to_vec(), assessment))
            }
        }
    }

    /// What the line around the alias was found to do, as with its variables, still holds.
    pub(super) fn write_out_alias_in_line(&self, command: &mut shell::Command) {
        if Tool::from_program(&command.program) != Some(Tool::Gh) {
            return;
        }
        let Some((args, assessment)) = self.written_out(&command.location, &command.args) else {
            return;
        };

        command.args = args;
        let as_unknown_word = std::mem::replace(&mut command.assessment, assessment);
        for finding in as_unknown_word.findings {
            if ![&gh::rules::EXTENSION, &gh::rules::UNKNOWN_COMMAND].contains(&finding.rule) {
                command.assessment.push(finding);
            }
        }
    }

    /// Makes a push to another host an ordinary one, unless someone has a rule for just that.
    pub(super) fn accept_other_hosts(&self, assessment: &mut Assessment) {
        if self.agent.operator_login().is_none()
            || !assessment.has(&PUSH_OTHER_HOST)
            || self.has_rule_for_other_hosts()
        {
            return;
        }

        // `http://github.com` is no other host, though the rule covers it.
        let github = self.agent.github_host();
        let transfers = assessment.needs.transfers.iter();
        for text in transfers.flat_map(|transfer| &transfer.urls) {
            let is_github = Url::parse(text).is_some_and(|url| github.includes(url.host));
            if is_github && github.destination(text) == Destination::OtherHost {
                return;
            }
        }
        assessment.remove(|it| it.rule == &PUSH_OTHER_HOST && it.target.repository.is_some());
    }

    fn has_rule_for_other_hosts(&self) -> bool {
        let manifest = &self.agent.manifest;
        let own = manifest.git.policy.rules.keys();
        let own = own.chain(manifest.github.policy.rules.keys());
        let organisations = self.organisations.iter().flatten();
        let denied = organisations.flat_map(|organisation| organisation.deny.rules.iter());

        own.chain(denied)
            .any(|pattern| WildMatch::new(pattern).matches(PUSH_OTHER_HOST.id))
    }
}
