//! Letting a whole shell line through, for a host's hook.
//!
//! The host runs the line, so the hook can only say yes or no to all of it. A line that may change anything begins a
//! step here, whichever program does it. A command that reaches the shim is authorized and logged there. For one that
//! goes past the shim, this is the only chance to do so.
//!
//! In `git add . && /usr/bin/git reset --hard`, the first command is left to the shim. The second is logged here, with
//! the id of the line's step, before the line starts.

use manifest_schema::Decision;

use super::approval::Approval;
use super::call::{Call, Route};
use super::logging::Outcome;
use super::{Evaluation, HostSession, saving};
use crate::approvals::{self, UsedBy, tickets};
use crate::failure::{Failure, Result, displayable};
use crate::model::Tool;
use crate::{audit, context, text};

/// How many of a line's commands a refusal names.
const MAX_REFUSALS: usize = 10;
/// How many of them one prompt can approve.
const MAX_TICKETS: usize = 100;

/// The log's `grant` for a call that a person agreed to at the host's prompt.
const AT_HOSTS_PROMPT: &str = "prompt";

/// Who answers an `ask`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prompting {
    /// The host is sure to put it before a person.
    AtHostsPrompt,
    /// The operator, with `agent-system approve`.
    ByRequest,
}

pub enum LineOutcome {
    Runs,
    Stopped(Vec<Failure>),
    /// It runs if a person agrees to `reasons`, and must then carry `ticket` to the shim.
    AskPerson {
        reasons: String,
        ticket: String,
    },
}

impl Evaluation<'_> {
    /// `id` is the host's name for the tool call that has the line.
    pub fn authorize_line(
        &mut self,
        prompting: Prompting,
        session: &HostSession,
        id: &str,
    ) -> Result<LineOutcome> {
        self.look_up_for_line();
        let denied: Vec<&Call> = self
            .calls
            .iter()
            .filter(|call| call.decision() == Decision::Deny)
            .collect();
        if !denied.is_empty() {
            return Ok(stop(&denied));
        }

        let mut waiting = Vec::new();
        let mut past_shim = Vec::new();
        for call in &self.calls {
            let status = Status::of(call);
            // Only the shim can ask the remote whether it has that secret already.
            let is_left_to_shim =
                call.route == Route::ThroughShim && call.remote_to_ask().is_some();
            if matches!(status, Status::Waiting) && !is_left_to_shim {
                waiting.push(call);
            }
            if call.route == Route::PastShim && !call.is_left_alone() {
                past_shim.push((call, status));
            }
        }

        if prompting == Prompting::ByRequest || waiting.iter().any(|call| call.has_been_denied()) {
            // With words still to be computed, only the shim can make a request that its own call will match.
            waiting.retain(|call| !(call.route == Route::ThroughShim && call.is_computed()));
            if !waiting.is_empty() {
                return Ok(stop(&waiting));
            }
        }

        let calls: Vec<&Call> = past_shim.iter().map(|(call, _)| *call).collect();
        let step = saving::before_line(self, &calls, session, id);
        if let Err(failure) =
            step.and_then(|step| stand_in_for_shim(&past_shim, step, &session.receipt_key(id)))
        {
            return Ok(LineOutcome::Stopped(vec![failure]));
        }
        if waiting.is_empty() {
            return Ok(LineOutcome::Runs);
        }
        ask_person(&waiting, &session.receipt_key(id))
    }
}

/// Where a call that is not denied stands.
enum Status {
    Allowed,
    Approved(Approval),
    Waiting,
}

impl Status {
    fn of(call: &Call) -> Self {
        if call.decision() == Decision::Allow {
            return Self::Allowed;
        }
        call.approval(UsedBy::Hook)
            .map_or(Self::Waiting, Self::Approved)
    }
}

fn stop(calls: &[&Call]) -> LineOutcome {
    let calls = calls.iter().take(MAX_REFUSALS);
    LineOutcome::Stopped(calls.map(|call| call.stop()).collect())
}

/// Uses up the commands' approvals, and logs them. `step` is the id of their line's. The host will report
/// the result of an MCP tool, so its receipt waits under `receipt_key`.
fn stand_in_for_shim(
    commands: &[(&Call, Status)],
    step: Option<String>,
    receipt_key: &str,
) -> Result<()> {
    for (call, status) in commands {
        let changes_files = !call.assessment.footprints().is_empty();
        let snapshot = step.clone().filter(|_| changes_files);
        let grant = match status {
            Status::Allowed => None,
            Status::Approved(approval) => Some(use_up_in_hook(call, approval)?),
            // It is logged as the question is put.
            Status::Waiting => continue,
        };
        let outcome = Outcome {
            grant,
            snapshot,
            ..Outcome::default()
        };
        match call.mcp_tool.is_some() && call.gets_receipt() {
            true => drop(call.begin_receipt(receipt_key, &outcome, None)?),
            false => call.log(outcome)?,
        }
    }
    Ok(())
}

fn use_up_in_hook(call: &Call, approval: &Approval) -> Result<String> {
    let id = call.use_up(approval)?;

    // A bare name may reach the shim after all, which must not ask again.
    let is_bare_name = Tool::BOTH.iter().any(|tool| tool.name() == call.program);
    if let Approval::Once(fingerprint, _) = approval
        && is_bare_name
    {
        approvals::grant_to_shim(call.agent().state()?, fingerprint)?;
    }
    Ok(id)
}

/// `key` names the tool call.
fn ask_person(calls: &[&Call], key: &str) -> Result<LineOutcome> {
    let secret = context::random_hex(16)?;
    let calls = &calls[..calls.len().min(MAX_TICKETS)];
    let fingerprints: Vec<_> = calls.iter().map(|call| call.ticket()).collect();

    let (mut reasons, mut if_agreed) = (Vec::new(), Vec::new());
    for (call, fingerprint) in calls.iter().zip(&fingerprints) {
        let occurrences = fingerprints.iter().filter(|it| *it == fingerprint).count();
        let uses = if call.repeats || occurrences > 1 {
            tickets::Uses::WholeLine
        } else {
            tickets::Uses::One
        };
        tickets::issue(call.agent().state()?, fingerprint, &secret, uses)?;
        call.log(Outcome {
            stopped_by: Some(Decision::Ask),
            ..Outcome::default()
        })?;

        // The shim logs its own calls as they run.
        if call.route == Route::PastShim {
            if_agreed.push(call.entry(Outcome {
                grant: Some(AT_HOSTS_PROMPT.to_owned()),
                ..Outcome::default()
            })?);
        }

        let mut reason = format!(
            "agent-system: `{}`: {}",
            text::shortened(&call.shown(), 200),
            call.reasons().join("; ")
        );
        if let Some(at_stake) = call.at_stake() {
            reason += &format!("; at stake: {at_stake}");
        }
        reasons.push(displayable(&reason));
    }

    if let (Some(call), false) = (calls.first(), if_agreed.is_empty()) {
        audit::prompted::keep(call.agent().state()?, key, if_agreed)?;
    }
    Ok(LineOutcome::AskPerson {
        reasons: reasons.join("\n"),
        ticket: secret,
    })
}
