//! All that git is told, worked out from a [`Survey`] with no I/O.

use super::commit::Authors;
use super::signing::Signer;
use super::transport::Transport;
use super::{GitSettings, Variables, callbacks};
use crate::classify::Needs;
use crate::model::Direction;

/// What is known of one call. A part that is `None` stays as the operator's git has it.
pub(super) struct Survey<'a> {
    pub needs: &'a Needs,
    /// git may run a hook, a script alias or an external command. Those get the real git, never the shim.
    pub runs_programs: bool,
    pub identity: Identity,
    pub transport: Option<Transport>,
}

/// Who commits and signs in one call. A part that is `None` stays as the operator's git has it.
pub(super) struct Identity {
    pub authors: Option<Authors>,
    pub signer: Option<Signer>,
    /// The file of the keys that the agent trusts.
    pub allowed_signers: Option<String>,
}

/// The variables and the settings for git. The settings are grouped by subject, since delivery routes each group
/// differently.
#[derive(Default)]
pub(super) struct Plan {
    pub variables: Variables,
    /// Who commits, and whose key signs.
    pub author: GitSettings,
    /// The author once more, for the routes that rank below a repository's own file. There only `author.name` and its
    /// kin can beat the repository's `user.name`.
    pub roles: GitSettings,
    /// How GitHub is reached.
    pub transport: GitSettings,
    /// Settings that hold the token. They follow `transport`, and last no longer than the call.
    pub with_token: GitSettings,
}

impl Plan {
    pub fn of(survey: &Survey) -> Self {
        let mut plan = Self::default();

        if let Some(authors) = &survey.identity.authors {
            authors.add_to(&mut plan, survey.needs.authorship);
        }
        if let Some(signer) = &survey.identity.signer {
            plan.author.extend(signer.settings(survey.needs));
        }
        if let Some(file) = &survey.identity.allowed_signers {
            let key = "gpg.ssh.allowedSignersFile".to_owned();
            plan.author.push((key, file.clone()));
        }
        if let Some(transport) = &survey.transport {
            transport.add_to(&mut plan);
        }

        let mut transfers = survey.needs.transfers.iter();
        let pushes = transfers.any(|transfer| transfer.direction == Direction::Push);
        let only_reads = !pushes && !survey.runs_programs;
        let value = only_reads.then(|| "1".to_owned());
        plan.variables.push((callbacks::ONLY_READS_VARIABLE, value));
        plan
    }

    pub fn set(&mut self, name: &'static str, value: &str) {
        self.variables.push((name, Some(value.to_owned())));
    }

    pub fn unset(&mut self, name: &'static str) {
        self.variables.push((name, None));
    }
}
