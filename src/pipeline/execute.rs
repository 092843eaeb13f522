//! From a call that may run to the real tool running. Nothing here refuses for a reason of policy, but for one:
//! a token that has only now come from its store may turn out to be in what the call would send.

use manifest_schema::Decision;

use super::approval::Approval;
use super::call::Call;
use super::logging::Outcome;
use super::saving;
use super::transfer::TransferCheck;
use crate::agent::Agent;
use crate::approvals::UsedBy;
use crate::context::Context;
use crate::credentials::{Allowed, Credentials, Need};
use crate::failure::{Failure, Result};
use crate::launch::PreparedCommand;

/// A call that may run. Only [`Call::authorize`] and [`Call::authorize_landing`] make one, and running consumes it.
pub struct Authorized<'a> {
    pub(super) call: Call<'a>,
    /// What answers its `ask`. It is still unused, so that a call which fails to start does not waste it.
    approval: Option<Approval>,
}

impl<'a> Call<'a> {
    /// Lets the call through. Otherwise logs why not, records a request if one could help, and fails.
    pub fn authorize(self) -> Result<Authorized<'a>> {
        let approval = match self.decision() {
            Decision::Allow => None,
            Decision::Ask => Some(self.approval(UsedBy::Shim).ok_or_else(|| self.stop())?),
            Decision::Deny => return Err(self.stop()),
        };

        Ok(Authorized {
            call: self,
            approval,
        })
    }

    /// For a step of landing the task `slug`. The operator's approval of the task answers an `ask`, but no denial.
    pub fn authorize_landing(self, slug: &str) -> Result<Authorized<'a>> {
        let approval = match self.decision() {
            Decision::Allow => None,
            Decision::Ask => Some(Approval::Lasting(format!("task-{slug}"))),
            Decision::Deny => return Err(self.stop()),
        };

        Ok(Authorized {
            call: self,
            approval,
        })
    }
}

impl<'a> Allowed<'a> for Authorized<'a> {
    fn context(&self) -> &'a Context {
        self.call.caller.context
    }

    fn agent(&self) -> &'a Agent {
        self.call.agent()
    }

    fn need(&self) -> Need {
        let call = &self.call;
        Need::new(self.agent(), call.access(), call.github_repository())
    }
}

impl Authorized<'_> {
    /// Starts the real tool, and ends as it does. Returns only if it could not be started.
    pub fn run(mut self) -> Failure {
        let mut start = || {
            let mut prepared = self.prepare()?;
            let check = TransferCheck::set_on(&self.call, &mut prepared.launch);
            let check = check.map_err(|error| self.not_run(error))?;
            // Calls that race for one approval take turns, so that the step of one that loses takes in nothing.
            let state = self.approval.as_ref().and(self.call.agent().state().ok());
            let turn = state.and_then(|state| state.lock("runtime/approved.lock").ok());
            let saving = saving::before(&self.call).map_err(|error| self.not_run(error))?;
            let grant = self.use_approval()?;
            drop(turn);

            let log = |outcome: Outcome| {
                self.call.log(Outcome {
                    grant: grant.clone(),
                    ..outcome
                })
            };
            Ok(saving.run(prepared, check.filter(TransferCheck::is_waited_for), &log))
        };

        start().unwrap_or_else(|failure| failure)
    }

    /// The real tool, for a caller that reads its output. Nothing is saved, so it must be a command that loses nothing.
    pub fn into_command(mut self) -> Result<PreparedCommand> {
        let prepared = self.prepare()?;
        self.let_through()?;
        Ok(prepared)
    }

    /// Uses its approval up and logs it, for a call that someone else runs.
    pub(super) fn let_through(self) -> Result<()> {
        let grant = self.use_approval()?;
        self.call.log(Outcome {
            grant,
            ..Outcome::default()
        })
    }

    fn prepare(&mut self) -> Result<PreparedCommand> {
        let prepared = self.with_identity().map_err(|error| self.not_run(error))?;

        let Call {
            caller, assessment, ..
        } = &mut self.call;
        let tokens = prepared.launch.secrets();
        match caller
            .inspector
            .inspect_for_tokens(&caller.facts, assessment, tokens)
        {
            Ok(false) => Ok(prepared),
            Ok(true) => {
                self.call.verdict = caller.decide(assessment);
                Err(self.call.stop())
            }
            Err(failure) => Err(self.not_run(failure)),
        }
    }

    fn with_identity(&self) -> Result<PreparedCommand> {
        let Some(tool) = self.call.tool() else {
            return Err(Failure::usage("only gh and git can be run"));
        };

        let credentials = Credentials::of(self);
        self.call
            .setting()
            .prepare(&credentials, tool, &self.call.args)
    }

    /// Returns the approval's id. If another process has just used it, this call needs one of its own.
    fn use_approval(&self) -> Result<Option<String>> {
        match &self.approval {
            Some(approval) => self.call.use_up(approval).map(Some),
            None => Ok(None),
        }
    }

    fn not_run(&self, failure: Failure) -> Failure {
        // One that has made a request is in the log already.
        if failure.request.is_none() {
            self.call.log_not_run(&failure);
        }
        failure
    }
}
