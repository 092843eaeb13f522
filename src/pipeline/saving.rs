//! The calls into `snapshots`: what is saved around a call, and what happens if it cannot be.

use std::io::{self, Write};

use manifest_schema::{Class, Unsaved};

use super::call::{Call, Line};
use super::{Evaluation, HostSession};
use crate::agent::AgentKind;
use crate::approvals::UsedBy;
use crate::failure::{Failure, Result, displayable};
use crate::model::{Footprint, Location, Tool};
use crate::receipts::Receipt;
use crate::secrets::Masker;
use crate::snapshots::{Begun, CalledFrom, Ending, Keeper, Kept, Reach};
use crate::{argv, text};

/// The step around a call that is about to run. It is cancelled if the call does not start after all.
pub(super) struct Saving<'a> {
    call: &'a Call<'a>,
    step: Option<(Keeper<'a>, Begun)>,
}

/// Begins a step for a call that we run ourselves.
pub(super) fn before<'a>(call: &'a Call<'a>) -> Result<Saving<'a>> {
    let step = require_saved(call, UsedBy::Shim, begin(call))?;
    Ok(Saving { call, step })
}

/// The same for a call that may run with nothing saved.
pub(super) fn if_possible<'a>(call: &'a Call<'a>) -> Saving<'a> {
    let step = begin(call).ok().flatten();
    Saving { call, step }
}

fn begin<'a>(call: &'a Call<'a>) -> Result<Option<(Keeper<'a>, Begun)>> {
    let Some((keeper, reach)) = reach(call)? else {
        return Ok(None);
    };
    let begun = keeper.begin_command(&call.shown(), reach)?;
    Ok(Some((keeper, begun)))
}

impl Saving<'_> {
    pub fn has_step(&self) -> bool {
        self.step.is_some()
    }

    /// Ends the step of a tool that has run.
    pub fn end(mut self, has_succeeded: bool, receipt: Option<&Receipt>) -> Option<Kept> {
        let (keeper, mut begun) = self.step.take()?;
        if begun.has_remote_tips()
            && let Some(moved) = receipt.and_then(|it| self.call.replaced_tips(it))
        {
            begun.has_moved(&moved);
        }

        let ending = match has_succeeded {
            true => Ending::Succeeded,
            false => Ending::Failed,
        };
        keeper.end_command(begun, ending)
    }
}

impl Drop for Saving<'_> {
    fn drop(&mut self) {
        if let Some((keeper, begun)) = self.step.take() {
            keeper.cancel(begun);
        }
    }
}

/// Begins the step of a shell line, and returns its id. `None` if the line only reads, or may run with nothing saved.
/// `past_shim` has the calls that the hook stands in for. The shim sees to its own.
pub(super) fn before_line(
    evaluation: &Evaluation,
    past_shim: &[&Call],
    session: &HostSession,
    id: &str,
) -> Result<Option<String>> {
    for notice in past_shim
        .iter()
        .filter_map(|call| call.operators_files_notice())
    {
        Voice::Stderr.say(&notice);
    }
    if let Some(call) = past_shim.iter().find(|call| is_out_of_sight(call)) {
        let problem =
            Failure::refused("the directory that it runs in is not known before the line runs");
        allow_unsaved(
            call,
            UsedBy::Hook,
            problem.hint("instead", "spell the directory out"),
        )?;
    }

    let Some((line, caller)) = evaluation
        .line
        .as_ref()
        .filter(|(line, _)| !footprints_of_line(line, past_shim).is_empty())
    else {
        return Ok(None);
    };
    let begun = caller.facts.git().and_then(|git| {
        let keeper = session.keeper(caller.context, caller.agent, git)?;
        let footprints = footprints_of_line(line, past_shim);
        let reach = keeper.reach(footprints.iter().map(|(at, footprint)| (at, footprint)))?;
        if reach.is_empty() {
            return Ok(None);
        }
        let shown = shown_line(line, &evaluation.calls, caller.masker());
        let begun = keeper.before_tool_call(&session.call(id), &shown, reach)?;
        Ok(Some((keeper, begun)))
    });

    let discarding = past_shim.iter().filter(|call| is_meant_to_discard(call));
    let worst = discarding.max_by_key(|call| call.assessment.class());
    let step = match worst {
        Some(call) => require_saved(call, UsedBy::Hook, begun)?,
        // Ordinary work goes on, saved or not.
        None => begun.unwrap_or_else(|problem| {
            Voice::Stderr.say(&format!("nothing was saved: {}", problem.cause));
            None
        }),
    };
    Ok(step.map(|(_, begun)| begun.id().to_owned()))
}

/// A remote's tips are kept as the look-up has found them. The shim keeps those of its own calls.
fn footprints_of_line(line: &Line, past_shim: &[&Call]) -> Vec<(Location, Footprint)> {
    let is_remote = |(_, it): &(Location, Footprint)| matches!(it, Footprint::RemoteRef { .. });
    let mut footprints = line.footprints.clone();
    footprints.retain(|it| !is_remote(it));
    footprints.extend(
        past_shim
            .iter()
            .flat_map(|call| call.assessment.footprints())
            .filter(is_remote),
    );
    footprints
}

/// Whether it is allowed only because what it deletes or discards is saved.
fn is_meant_to_discard(call: &Call) -> bool {
    let footprints = call.assessment.footprints();
    let is_destructive = call.assessment.class() > Class::Write && !footprints.is_empty();
    is_destructive || footprints.iter().any(names_files)
}

/// Whether it is a git command that may replace files in a directory which the shell has yet to compute.
fn is_out_of_sight(call: &Call) -> bool {
    let mut commands = call.assessment.commands.iter();
    if call.tool() != Some(Tool::Git) || !commands.any(|it| it.location.is_computed()) {
        return false;
    }

    // It has no footprints there, so this goes by those that it would have here.
    let own_words = &call.args[argv::git::globals(&call.args).length..];
    let footprints = call.caller.classify(Tool::Git, own_words).footprints();
    let checks_out = |(_, it): &(_, Footprint)| matches!(it, Footprint::WorkTree(_));
    footprints
        .iter()
        .any(|it| checks_out(it) || names_files(it))
}

fn names_files((_, footprint): &(Location, Footprint)) -> bool {
    matches!(
        footprint,
        Footprint::Paths(..) | Footprint::Untracked { .. }
    )
}

/// A line as it may be stored. Where quoting could hide a secret from `secrets`, only its judged commands are.
fn shown_line(line: &Line, calls: &[Call], secrets: &Masker) -> String {
    if !line.has_secret {
        return secrets.shell_line(&line.text);
    }
    let commands: Vec<String> = calls.iter().map(Call::shown).collect();
    commands.join("; ")
}

/// `None` if the call can lose nothing here.
fn reach<'a>(call: &'a Call<'a>) -> Result<Option<(Keeper<'a>, Reach)>> {
    let footprints = call.assessment.footprints();
    let loses_nothing = footprints
        .iter()
        .all(|(_, footprint)| matches!(footprint, Footprint::Staging | Footprint::Settings));
    // Behind a prefix the files are out of our reach.
    if loses_nothing || !call.agent().tool_site().is_here() {
        return Ok(None);
    }

    let keeper = Keeper::new(call.caller.context, call.agent(), call.caller.facts.git()?)?;
    let reach = keeper.reach(footprints.iter().map(|(at, footprint)| (at, footprint)))?;
    Ok((!reach.is_empty()).then_some((keeper, reach)))
}

/// Lets `call` go ahead with the step that was begun for it, or with none if the manifest allows that.
fn require_saved<'a>(
    call: &Call,
    user: UsedBy,
    begun: Result<Option<(Keeper<'a>, Begun)>>,
) -> Result<Option<(Keeper<'a>, Begun)>> {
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
pub(super) enum Voice {
    Stderr,
    /// gh swallows what its children print, so its own stderr was handed down.
    Gh(std::fs::File),
    /// A library is reading stderr, or an undo says what was done.
    Silent,
}

impl Voice {
    pub fn of(call: &Call) -> Self {
        let handed_down = call.caller.parent_gh().and_then(|gh| gh.stderr);
        if let Some(stderr) = handed_down.and_then(shim::InheritedStderr::take) {
            return Self::Gh(stderr);
        }

        let is_terminal = io::IsTerminal::is_terminal(&io::stderr());
        match CalledFrom::current(call.caller.context) {
            CalledFrom::Library if !is_terminal => Self::Silent,
            _ => Self::Stderr,
        }
    }

    pub fn say(&self, notice: &str) {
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
    let (keeper, reach) = reach(call).ok()??;
    keeper.at_stake(&reach).ok()?
}
