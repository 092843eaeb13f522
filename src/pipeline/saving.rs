//! The calls into `snapshots`: what is saved around a call, and what happens if it cannot be.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;

use manifest_schema::{Class, Unsaved};

use super::call::Call;
use super::logging::Outcome;
use super::transfer::Watch;
use crate::agent::AgentKind;
use crate::approvals::UsedBy;
use crate::failure::{Failure, Result, displayable};
use crate::launch::PreparedCommand;
use crate::snapshots::{self, Caller, Capture, Ending, Reach, Timing};
use crate::text;

/// What has been captured for a call that is about to run. It is discarded if the call does not start after all.
pub(super) struct Saving<'a> {
    call: &'a Call<'a>,
    capture: Option<Capture>,
}

/// Captures what a call that we run ourselves could lose.
pub(super) fn before<'a>(call: &'a Call<'a>) -> Result<Saving<'a>> {
    let capture = capture(&[call], Timing::AtOnce)?;
    Ok(Saving { call, capture })
}

impl Saving<'_> {
    /// Runs the tool, and has the call logged once. Returns only if the tool could not be started.
    pub fn run(
        mut self,
        prepared: PreparedCommand,
        watch: Option<Watch>,
        log: &dyn Fn(Outcome) -> Result<()>,
    ) -> Failure {
        if self.capture.is_none() && watch.is_none() {
            return match log(Outcome::default()) {
                Ok(()) => prepared.hand_over(),
                Err(failure) => failure,
            };
        }

        match self.run_and_compare(prepared, watch, log) {
            Ok(status) => shim::exit_like(status),
            Err(failure) => failure,
        }
    }

    fn run_and_compare(
        &mut self,
        prepared: PreparedCommand,
        watch: Option<Watch>,
        log: &dyn Fn(Outcome) -> Result<()>,
    ) -> Result<std::process::ExitStatus> {
        let call = self.call;
        let git = call.caller.facts.git()?;
        call.check_log()?;
        let voice = Voice::of(call);

        let mut status = prepared.run().inspect_err(|it| call.log_not_run(it))?;
        if let (Some(watch), Ok(state)) = (watch, call.agent().state()) {
            status = watch.ending(state, status);
        }
        let ending = match status.success() {
            true => Ending::Succeeded,
            false => Ending::Failed,
        };

        let capture = self.capture.take();
        let kept = capture.and_then(|it| snapshots::finish(call.agent(), git, it, ending));
        if let Some(kept) = &kept {
            voice.say(&kept.notice);
        }

        // The tool has run, and its status is what the caller must get.
        let logged = log(Outcome {
            snapshot: kept.and_then(|kept| kept.id),
            status: status.code().or(status.signal().map(|signal| 128 + signal)),
            ..Outcome::default()
        });
        if let Err(failure) = logged {
            voice.say(&format!("this call is not in the log: {}", failure.cause));
        }
        Ok(status)
    }
}

impl Drop for Saving<'_> {
    fn drop(&mut self) {
        if let Some(capture) = self.capture.take() {
            capture.discard();
        }
    }
}

/// Captures what the commands of a line that go past the shim could lose: once for each agent, before the first step.
/// Returns each command's snapshot.
pub(super) fn before_line(calls: &[&Call]) -> Result<Vec<Option<String>>> {
    let mut ids = vec![None; calls.len()];
    let mut waiting: Vec<usize> = (0..calls.len())
        .filter(|at| !reach(&[calls[*at]]).is_empty())
        .collect();

    while let Some(first) = waiting.first() {
        let agent = calls[*first].agent().key();
        let (own, others): (Vec<_>, Vec<_>) = waiting
            .iter()
            .partition(|at| calls[**at].agent().key() == agent);
        waiting = others;

        let group: Vec<&Call> = own.iter().map(|at| calls[*at]).collect();
        let capture = capture(&group, Timing::Later)?;
        for at in own {
            ids[at] = capture.as_ref().map(|capture| capture.id().to_owned());
        }
    }
    Ok(ids)
}

fn reach(calls: &[&Call]) -> Reach {
    let mut reach = Reach::default();
    // Behind a prefix the files are out of our reach.
    for call in calls
        .iter()
        .filter(|it| it.agent().command_prefix().is_empty())
    {
        reach.add(call.caller.context, &call.assessment);
    }
    reach
}

/// `calls` are one agent's. `None` if they can lose nothing, or may go ahead with nothing saved.
fn capture(calls: &[&Call], timing: Timing) -> Result<Option<Capture>> {
    let reach = reach(calls);
    let Some(call) = calls
        .iter()
        .max_by_key(|it| (!it.assessment.touches_only_scratch, it.assessment.class()))
        .filter(|_| !reach.is_empty())
    else {
        return Ok(None);
    };

    let shown: Vec<String> = calls.iter().map(|call| call.shown()).collect();
    let mut origin = snapshots::new_origin(call.caller.context, call.agent(), &shown.join("; "))?;
    if timing == Timing::Later {
        // Our own parent is the host, and the line is for its shell.
        origin.caller = Caller::Shell;
    }

    match snapshots::capture(
        call.agent(),
        call.caller.facts.git()?,
        reach,
        origin,
        timing,
    ) {
        Ok(None) => Ok(None),
        Ok(Some(capture)) => {
            let Some(unsaved) = capture.unsaved() else {
                return Ok(Some(capture));
            };

            let problem =
                Failure::refused(unsaved).hint("instead", "commit it, or move it elsewhere first");
            if let Err(refusal) = allow_unsaved(call, timing, problem) {
                capture.discard();
                return Err(refusal);
            }
            Ok(Some(capture))
        }
        // With no agent there may be no state at all, and ordinary git goes on.
        Err(_)
            if matches!(call.agent().kind, AgentKind::Nobody)
                && call.assessment.class() <= Class::Write =>
        {
            Ok(None)
        }
        Err(problem) => {
            let notice = format!("nothing was saved: {}", problem.cause);
            allow_unsaved(call, timing, problem)?;
            Voice::of(call).say(&notice);
            Ok(None)
        }
    }
}

/// Applies `git.snapshots.unsaved`.
fn allow_unsaved(call: &Call, timing: Timing, problem: Failure) -> Result<()> {
    if call.assessment.touches_only_scratch {
        return Ok(());
    }

    let agent = call.agent();
    let user = match timing {
        Timing::AtOnce => UsedBy::Shim,
        Timing::Later => UsedBy::Hook,
    };

    match agent.manifest.unsaved() {
        Unsaved::Proceed => Ok(()),
        Unsaved::Ask => call.ask_about_unsaved(&problem, user),
        Unsaved::Refuse => {
            let cause = format!(
                "refused `{}`: what it could lose must be saved first, but {}",
                text::shortened(&call.shown(), 200),
                problem.cause
            );
            let refusal = Failure {
                hints: problem.hints,
                ..Failure::refused(cause)
            };
            let setting = format!(
                "git.snapshots.unsaved is refuse in {}",
                agent.policy_source()
            );
            Err(refusal.hint("operator", setting))
        }
    }
}

/// Where a notice goes.
enum Voice {
    Stderr,
    /// gh swallows what its children print, so its own stderr was handed down.
    Gh(std::fs::File),
    /// A library is reading stderr, or a test suite is at work.
    Silent,
}

impl Voice {
    fn of(call: &Call) -> Self {
        if call.assessment.touches_only_scratch {
            return Self::Silent;
        }

        let handed_down = call.caller.parent_gh().and_then(|gh| gh.stderr);
        if let Some(stderr) = handed_down.and_then(shim::InheritedStderr::take) {
            return Self::Gh(stderr);
        }

        let is_terminal = io::IsTerminal::is_terminal(&io::stderr());
        match Caller::current(call.caller.context) {
            Caller::Library if !is_terminal => Self::Silent,
            _ => Self::Stderr,
        }
    }

    fn say(&self, notice: &str) {
        let line = format!("agent-system: {}\n", displayable(notice));

        // With stderr closed there is no one left to tell.
        let _ = match self {
            Self::Stderr => io::stderr().write_all(line.as_bytes()),
            Self::Gh(stderr) => (&*stderr).write_all(line.as_bytes()),
            Self::Silent => Ok(()),
        };
    }
}

/// The uncommitted work that a call would lose, for a refusal or a request. `None` if that is not known.
pub(super) fn work_at_stake(call: &Call) -> Option<String> {
    if reach(&[call]).is_empty() || call.assessment.class() != Class::Destructive {
        return None;
    }

    let git = call.caller.facts.git().ok()?;
    snapshots::at_stake(call.caller.context, git, &call.assessment).ok()?
}
