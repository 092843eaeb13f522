//! From a call that may run to the real tool running. Nothing here refuses for a reason of policy, but for one:
//! a token that has only now come from its store may turn out to be in what the call would send.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use manifest_schema::Decision;
use secrecy::SecretString;

use super::approval::Approval;
use super::call::Call;
use super::logging::{Outcome, PartOfUndo};
use super::receipt::Witness;
use super::saving::{self, Voice};
use super::scratch;
use super::transfer::TransferCheck;
use crate::agent::Agent;
use crate::approvals::UsedBy;
use crate::context::{self, Context};
use crate::credentials::{Allowed, Credentials, Need};
use crate::failure::{Failure, FailureKind, Result};
use crate::launch::{PreparedCommand, Printed};
use crate::model::Tool;
use crate::receipts::{Confirmation, Receipt};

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
    pub fn run(self) -> Failure {
        match self.start(None) {
            Ok((status, _)) => shim::exit_like(status),
            Err(failure) => failure,
        }
    }

    /// Becomes the tool, unless something is left to do after it. A part of an undo returns what the tool has printed.
    pub(super) fn start(mut self, undo: Option<&PartOfUndo>) -> Result<(ExitStatus, Vec<u8>)> {
        let mut prepared = self.prepare()?;
        if self.call.is_left_alone() {
            return scratch::run(&self.call, prepared).map(|status| (status, Vec::new()));
        }

        let check = TransferCheck::set_on(&self.call, &mut prepared.launch);
        let check = check.map_err(|error| self.not_run(error))?;
        let check = check.filter(TransferCheck::is_waited_for);

        // Calls that race for one approval take turns, so that the step of one that loses takes in nothing.
        let state = self.approval.as_ref().and(self.call.agent().state().ok());
        let turn = state.and_then(|state| state.lock("runtime/approved.lock").ok());
        let saving = saving::before(&self.call).map_err(|error| self.not_run(error))?;
        let mut outcome = self.use_approval()?;
        drop(turn);

        let call = &self.call;
        call.claim_staged_files();
        if let Some(notice) = call.operators_files_notice() {
            Voice::of(call).say(&notice);
        }
        if !saving.has_step() && check.is_none() && !call.gets_receipt() {
            call.log(outcome)?;
            return Err(prepared.hand_over());
        }

        call.check_log()?;
        let mut witness = match call.gets_receipt() {
            true => {
                let pending = call.begin_receipt(&context::random_hex(8)?, &outcome, undo)?;
                Some(Witness::set_on(call, &mut prepared.launch, pending)?)
            }
            false => None,
        };
        let (voice, printed) = match undo {
            Some(_) => (Voice::Silent, Printed::Withheld),
            None => (
                Voice::of(call),
                witness
                    .as_ref()
                    .map_or(Printed::Untouched, Witness::printed),
            ),
        };

        let (mut status, output) = match prepared.run_with(printed) {
            Ok(ended) => ended,
            Err(failure) => {
                if let (Some(witness), Ok(state)) = (witness, call.agent().state()) {
                    witness.pending.cancel(state);
                }
                return Err(self.not_run(failure));
            }
        };
        if let (Some(check), Ok(state)) = (check, call.agent().state()) {
            status = check.ending(state, status);
        }
        if let Some(witness) = &mut witness {
            witness.take(call, status, &output);
        }

        let pending = witness.map(|witness| witness.pending);
        let receipt = pending.as_ref().and_then(|it| it.entry.receipt.as_ref());
        if let Some(kept) = saving.end(status.success(), receipt) {
            voice.say(&kept.notice);
            outcome.snapshot = kept.id;
        }

        // The tool has run, and its status is what the caller must get.
        outcome.status = status.code().or(status.signal().map(|signal| 128 + signal));
        if let Err(failure) = call.log_end(pending, outcome) {
            voice.say(&format!("this call is not in the log: {}", failure.cause));
        }
        Ok((status, output))
    }

    /// For a write that our caller sends itself. `send` gets the planned receipt, and completes it from the reply.
    pub fn send_with<T>(self, send: impl FnOnce(&mut Receipt) -> T) -> Result<T> {
        let call = &self.call;
        let saving = saving::before(call).map_err(|error| self.not_run(error))?;
        let mut outcome = self.use_approval()?;
        let mut pending = call.begin_receipt(&context::random_hex(8)?, &outcome, None)?;

        let reply = send(pending.receipt());
        let receipt = pending.receipt();
        let kept = saving.end(receipt.result != Confirmation::Failed, Some(receipt));
        outcome.snapshot = kept.and_then(|kept| kept.id);
        // It has been sent, and its entry is on record as pending if this fails.
        let _ = call.log_end(Some(pending), outcome);
        Ok(reply)
    }

    /// For a push that our caller has to run in its own way. Nothing is saved, but its receipt is completed.
    pub fn push_by<T>(
        mut self,
        run: impl FnOnce(PreparedCommand) -> Result<(ExitStatus, T)>,
    ) -> Result<(ExitStatus, T)> {
        let mut git = self.prepare()?;
        let mut outcome = self.use_approval()?;
        let call = &self.call;
        let pending = call.begin_receipt(&context::random_hex(8)?, &outcome, None)?;
        let mut witness = Witness::set_on(call, &mut git.launch, pending)?;

        let (status, said) = run(git)?;
        witness.take(call, status, &[]);
        outcome.status = status.code();
        // It has been sent, and its entry is on record as pending if this fails.
        let _ = call.log_end(Some(witness.pending), outcome);
        Ok((status, said))
    }

    /// The real tool, for a caller that reads its output. Nothing is saved, so it must be a command that loses nothing.
    pub fn into_command(mut self) -> Result<PreparedCommand> {
        let prepared = self.prepare()?;
        self.let_through()?;
        Ok(prepared)
    }

    /// Uses its approval up and logs it, for a call that someone else runs.
    pub(super) fn let_through(self) -> Result<()> {
        self.call.log(self.use_approval()?)
    }

    fn prepare(&mut self) -> Result<PreparedCommand> {
        let prepared = self.with_identity().map_err(|error| self.not_run(error))?;
        self.refuse_to_send(prepared.launch.secrets())?;
        Ok(prepared)
    }

    /// Stops the call after all, if it would send one of these `tokens`.
    pub(super) fn refuse_to_send<'t>(
        &mut self,
        tokens: impl Iterator<Item = &'t SecretString>,
    ) -> Result<()> {
        let Call {
            caller, assessment, ..
        } = &mut self.call;
        match caller
            .inspector
            .inspect_for_tokens(&caller.facts, assessment, tokens)
        {
            Ok(false) => Ok(()),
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

        // That look-up has failed over the very token that the tool would get.
        if let Some(Err(failure)) = self.call.looked_up.signed_in.get()
            && (tool == Tool::Gh || failure.kind == FailureKind::Refused)
        {
            return Err(failure.clone());
        }

        let credentials = self.call.with_known_token(Credentials::of(self));
        self.call
            .call_context()
            .prepare(&credentials, tool, &self.call.args)
    }

    /// Uses the approval up, and returns an outcome that names it. If another process has just used it, this call needs
    /// one of its own.
    fn use_approval(&self) -> Result<Outcome> {
        let grant = self.approval.as_ref().map(|it| self.call.use_up(it));
        Ok(Outcome {
            grant: grant.transpose()?,
            ..Outcome::default()
        })
    }

    pub(super) fn not_run(&self, failure: Failure) -> Failure {
        // One that has made a request is in the log already.
        if failure.request.is_none() {
            self.call.log_not_run(&failure);
        }
        failure
    }
}
