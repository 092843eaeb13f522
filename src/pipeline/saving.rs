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
use crate::snapshots::{Begun, Caller, Ending, Keeper, Reach, ToolCall};
use crate::text;

/// The step around a call that is about to run. It is cancelled if the call does not start after all.
pub(super) struct Saving<'a> {
    call: &'a Call<'a>,
    step: Option<(Keeper<'a>, Begun)>,
}

/// Begins a step for a call that we run ourselves.
pub(super) fn before<'a>(call: &'a Call<'a>) -> Result<Saving<'a>> {
    let step = begin(&[call], UsedBy::Shim, |keeper, shown, reach| {
        keeper.begin_command(shown, reach)
    })?;
    Ok(Saving { call, step })
}

impl Saving<'_> {
    /// Runs the tool, and has the call logged once. Returns only if the tool could not be started.
    pub fn run(
        mut self,
        prepared: PreparedCommand,
        watch: Option<Watch>,
        log: &dyn Fn(Outcome) -> Result<()>,
    ) -> Failure {
        if self.step.is_none() && watch.is_none() {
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

        let kept = self
            .step
            .take()
            .and_then(|(keeper, begun)| keeper.end_command(begun, ending));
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
        if let Some((keeper, begun)) = self.step.take() {
            keeper.cancel(begun);
        }
    }
}

/// Begins a step for the commands of a line that go past the shim. Returns each command's.
pub(super) fn before_line<'a>(calls: &[&'a Call<'a>]) -> Result<Vec<Option<String>>> {
    let call = ToolCall {
        host_session: "",
        id: "line",
    };
    let step = begin(calls, UsedBy::Hook, |keeper, shown, reach| {
        keeper.before_tool_call(&call, shown, reach)
    })?;
    Ok(vec![
        step.map(|(_, begun)| begun.id().to_owned());
        calls.len()
    ])
}

/// `calls` are one agent's. `None` if they can change nothing here.
fn reach<'a>(calls: &[&'a Call<'a>]) -> Result<Option<(Keeper<'a>, Reach)>> {
    // Behind a prefix the files are out of our reach.
    let near = calls
        .iter()
        .filter(|call| call.agent().command_prefix().is_empty());
    let footprints: Vec<_> = near.flat_map(|call| call.assessment.footprints()).collect();
    let Some(first) = calls.first().filter(|_| !footprints.is_empty()) else {
        return Ok(None);
    };

    let keeper = Keeper::new(
        first.caller.context,
        first.agent(),
        first.caller.facts.git()?,
    )?;
    let reach = keeper.reach(
        footprints
            .iter()
            .map(|(location, footprint)| (location, footprint)),
    )?;
    Ok((!reach.is_empty()).then_some((keeper, reach)))
}

/// `None` if the calls can change nothing, or may go ahead with nothing saved.
fn begin<'a>(
    calls: &[&'a Call<'a>],
    user: UsedBy,
    begin: impl FnOnce(&Keeper, &str, Reach) -> Result<Begun>,
) -> Result<Option<(Keeper<'a>, Begun)>> {
    let Some(call) = calls
        .iter()
        .max_by_key(|it| (!it.assessment.touches_only_scratch, it.assessment.class()))
    else {
        return Ok(None);
    };
    let begun = reach(calls).and_then(|found| {
        let Some((keeper, reach)) = found else {
            return Ok(None);
        };
        let shown: Vec<String> = calls.iter().map(|call| call.shown()).collect();
        let begun = begin(&keeper, &shown.join("; "), reach)?;
        Ok(Some((keeper, begun)))
    });

    match begun {
        Ok(None) => Ok(None),
        Ok(Some((keeper, begun))) => {
            let problem = begun.unsaved().map(|it| {
                Failure::refused(it).hint("instead", "commit it, or move it elsewhere first")
            });
            match problem.map(|problem| allow_unsaved(call, user, problem)) {
                Some(Err(refusal)) => {
                    keeper.cancel(begun);
                    Err(refusal)
                }
                _ => Ok(Some((keeper, begun))),
            }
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
            allow_unsaved(call, user, problem)?;
            Voice::of(call).say(&notice);
            Ok(None)
        }
    }
}

/// Applies `git.snapshots.unsaved`.
fn allow_unsaved(call: &Call, user: UsedBy, problem: Failure) -> Result<()> {
    if call.assessment.touches_only_scratch {
        return Ok(());
    }

    let agent = call.agent();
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
pub(super) fn work_at_stake<'a>(call: &'a Call<'a>) -> Option<String> {
    if call.assessment.class() != Class::Destructive {
        return None;
    }
    let (keeper, reach) = reach(&[call]).ok()??;
    keeper.at_stake(&reach).ok()?
}
