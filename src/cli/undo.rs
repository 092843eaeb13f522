//! `undo`.

use serde::Serialize;

use super::args::UndoOptions;
use super::output::Output;
use super::snapshots::{SnapshotReport, masked, refuse_anothers};
use super::undo_remote::{self, RemoteUndo};
use super::undo_selection::select;
use crate::agent::known_sessions::live_session;
use crate::agent::{Agent, Choice, Search};
use crate::context::{self, Context};
use crate::failure::{Failure, FailureKind, Result};
use crate::launch::Launch;
use crate::launch::ToolSite;
use crate::model::Tool;
use crate::snapshots::undo::{Force, Manner, Undone};
use crate::snapshots::{Catalog, Chosen, Keeper, Step, Weight, summary};
use crate::{audit, pipeline, text};

#[derive(Default, Serialize)]
struct UndoReport {
    /// `None` if nothing had changed on this machine.
    restored: Option<SnapshotReport>,
    /// Of what the undo overwrote.
    snapshot: Option<String>,
    dry_run: bool,
    /// The directory that was written to instead of the repository.
    into: Option<String>,
    paths: Vec<String>,
    others: Vec<String>,
    merged: Vec<String>,
    left_alone: Vec<String>,
    /// What it did on GitHub and on remotes, and the id of those writes' receipts.
    remote: Vec<String>,
    receipt: Option<String>,
    not_undone: Vec<String>,
}

/// Both halves are planned before either changes anything. The remote one goes first, since only that can be refused.
pub(super) fn undo(
    context: &Context,
    choice: &Choice,
    options: &UndoOptions,
    output: Output,
) -> Result<()> {
    if !options.dry_run {
        pipeline::allow_own_write(context, choice, "undo")?;
    }

    let agent = Agent::find(context, choice, &Search::default())?;
    let git = Launch::real(context, Tool::Git, ToolSite::Here)?;
    let keeper = Keeper::new(context, &agent, &git)?;
    let _lock = keeper.lock_undo();

    let mut selection = select(context, agent.state()?, &Catalog::new(&keeper), options)?;
    if let Some(chosen) = &selection.steps {
        chosen
            .origins()
            .try_for_each(|origin| refuse_anothers(&agent, origin))?;
        if !options.dry_run && options.into.is_none() {
            refuse_live_neighbours(&agent, chosen)?;
        }
    }
    let mut report = UndoReport {
        restored: selection
            .steps
            .as_ref()
            .map(|it| SnapshotReport::of(&keeper, &it.shown)),
        dry_run: options.dry_run,
        into: options.into.clone(),
        ..UndoReport::default()
    };

    let mut remote = RemoteUndo::default();
    if options.into.is_none() && options.paths.is_empty() {
        for chosen in selection
            .steps
            .iter()
            .chain(&selection.keeping)
            .filter(|_| !options.dry_run)
        {
            keeper.unpack_remote_tips(chosen)?;
        }
        let tips = selection
            .steps
            .as_mut()
            .map(Chosen::take_remote_tips)
            .unwrap_or_default();
        selection
            .steps
            .take_if(|chosen| !tips.is_empty() && chosen.is_empty());

        let mut local_plan = Vec::new();
        if let Some(chosen) = selection
            .steps
            .as_ref()
            .filter(|_| !selection.writes.is_empty())
        {
            let planned = keeper.undo(&mut chosen.clone(), manner(options, true))?;
            local_plan.extend(
                changes_in(&planned)
                    .iter()
                    .map(|it| format!("put back {it} here")),
            );
        }
        remote = undo_remote::undo(
            context,
            &agent,
            options,
            &selection.name,
            &selection.writes,
            &local_plan,
        )?;
        remote.leave_to_user(&tips, options);
    }

    let mut said = Vec::new();
    if let Some(chosen) = &mut selection.steps {
        let outcome = undo_here(context, &keeper, &agent, chosen, options)?;
        let is_idle = outcome.overwritten.is_none() && changes_in(&outcome).is_empty();
        if !is_idle || remote.done.is_empty() {
            said = describe(chosen, options, &outcome);
        }
        report.snapshot = outcome.overwritten.map(|step| step.origin.id);
        report.paths = masked(&outcome.paths);
        report.others = masked(&outcome.others);
        report.merged = masked(&outcome.merged);
        report.left_alone = masked(&outcome.left_alone);
    } else if remote.done.is_empty()
        && remote.by_hand.is_empty()
        && !remote.stays.is_empty()
        && !options.session
    {
        return Err(Failure::failed(format!(
            "this cannot be taken back: {}",
            remote.stays.join("; ")
        )));
    }

    said.extend(remote.describe(options));
    if said.is_empty() {
        said.push("there is nothing to put back".to_owned());
    }
    report.remote = masked(&remote.done);
    report.not_undone = masked(&[remote.stays, remote.by_hand].concat());
    report.receipt = remote.receipt;

    let lines: Vec<String> = said.iter().map(|line| text::printable(line)).collect();
    output.report(&report, || lines.join("\n"))?;

    let Some(mut failure) = remote.unread else {
        return Ok(());
    };
    failure.cause = format!(
        "what was done on GitHub is not yet undone: {}",
        failure.cause
    );
    failure.kind = FailureKind::Failed;
    Err(failure.hint("next", "run the same undo again once that is mended"))
}

/// A session may bring back what another has lost, but may not take back the work of one that is still at it.
fn refuse_live_neighbours(agent: &Agent, chosen: &Chosen) -> Result<()> {
    let Some(own) = &agent.session else {
        return Ok(());
    };
    if !chosen.is_session() && chosen.shown.is_snapshot() {
        return Ok(());
    }

    for id in chosen
        .origins()
        .filter_map(|origin| origin.session.as_ref())
    {
        if *id != own.id
            && let Some(other) = live_session(agent.state()?, id, Some(own))
        {
            let cause = format!("that is the work of the live session {}", other.label());
            return Err(Failure::refused(cause).hint("instead", "ask the operator to do this"));
        }
    }
    Ok(())
}

fn manner(options: &UndoOptions, is_dry_run: bool) -> Manner {
    Manner {
        force: if options.force { Force::Yes } else { Force::No },
        is_dry_run,
        has_paths: !options.paths.is_empty(),
    }
}

fn undo_here(
    context: &Context,
    keeper: &Keeper,
    agent: &Agent,
    chosen: &mut Chosen,
    options: &UndoOptions,
) -> Result<Undone> {
    let request = manner(options, options.dry_run);
    let outcome = match &options.into {
        Some(directory) => keeper.export(
            chosen,
            request,
            &context.absolute(&text::to_path(directory)),
        )?,
        None => keeper.undo(chosen, request)?,
    };

    if let Some(overwritten) = &outcome.overwritten {
        add_to_log(agent, &chosen.shown, overwritten)?;
    }
    match outcome.failed.is_empty() {
        true => Ok(outcome),
        false => Err(partly_failed(&outcome)),
    }
}

fn add_to_log(agent: &Agent, restored: &Step, overwritten: &Step) -> Result<()> {
    let origin = &overwritten.origin;
    let entry = audit::Entry {
        time: context::timestamp(origin.time),
        // Outside a session it is the operator's own, whichever agent's workspace this is.
        agent: origin.agent.clone().filter(|_| origin.session.is_some()),
        session: origin.session.clone(),
        folder: restored.root().to_owned(),
        command: origin.command.clone(),
        class: "write".to_owned(),
        decision: "allow".to_owned(),
        snapshot: Some(origin.id.clone()),
        ..audit::Entry::default()
    };
    audit::append(agent.state()?, &entry)
}

fn partly_failed(outcome: &Undone) -> Failure {
    let failed: Vec<String> = outcome
        .failed
        .iter()
        .map(|(path, reason)| format!("{path} ({reason})"))
        .collect();
    let failure = Failure::failed(format!(
        "all is back but {}: {}",
        text::counted(failed.len(), "file"),
        text::some_of(&failed)
    ));
    match &outcome.overwritten {
        Some(step) => failure.hint(
            "note",
            format!("`agent-system undo {}` reverses this", step.id()),
        ),
        None => failure,
    }
}

fn files_in(outcome: &Undone) -> String {
    format!(
        "{}: {}",
        text::counted(outcome.paths.len(), "file"),
        text::some_of(&outcome.paths)
    )
}

fn changes_in(outcome: &Undone) -> Vec<String> {
    let files = (!outcome.paths.is_empty()).then(|| files_in(outcome));
    files.into_iter().chain(outcome.others.clone()).collect()
}

fn describe(chosen: &Chosen, options: &UndoOptions, outcome: &Undone) -> Vec<String> {
    let step = &chosen.shown;
    let (files, changes) = (files_in(outcome), changes_in(outcome));

    let has_all = step
        .paths(Weight::Loss)
        .iter()
        .all(|path| outcome.paths.iter().any(|it| it.starts_with(path)));
    let is_whole_loss = has_all
        && options.paths.is_empty()
        && !chosen.is_session()
        && step.weight() >= Weight::Output;
    let names_no_file =
        step.paths(Weight::Output).is_empty() && step.paths(Weight::Loss).is_empty();
    let what = if is_whole_loss && names_no_file && !outcome.paths.is_empty() {
        format!("{}; {files}", summary::of_step(step))
    } else if is_whole_loss || changes.is_empty() {
        summary::of_step(step)
    } else {
        changes.join("; ")
    };

    let mut said = vec![match (&options.into, options.dry_run) {
        (Some(directory), false) => format!("wrote to {directory} {files}"),
        (Some(directory), true) => format!("would write to {directory} {files}"),
        (None, false) if changes.is_empty() && outcome.overwritten.is_none() && !is_whole_loss => {
            "there is nothing to put back".to_owned()
        }
        (None, false) => format!("put back {what}"),
        (None, true) => format!("would put back {what}; this would change:"),
    }];
    if options.dry_run && options.into.is_none() {
        said.extend(
            outcome
                .others
                .iter()
                .chain(&outcome.paths)
                .map(|change| format!("  {change}")),
        );
    }

    if outcome.lacks_history {
        said.push("the history that it leans on has been pruned, so only files come back".into());
    }
    if outcome.detaches {
        said.push(
            "the worktree comes back detached, since its branch has moved on or is in use".into(),
        );
    }
    if !outcome.merged.is_empty() {
        said.push(format!(
            "merged with later edits: {}",
            text::some_of(&outcome.merged)
        ));
    }
    if !outcome.left_alone.is_empty() {
        let (left, name) = (text::some_of(&outcome.left_alone), &chosen.name);
        said.push(format!("left alone, having changed since or never been saved: {left}; `agent-system undo {name} --force -- PATH…` puts a file back too"));
    }

    if let Some(overwritten) = &outcome.overwritten {
        if overwritten.weight().is_loss() && !chosen.is_session() {
            said.push(format!("this replaced {}", summary::of_step(overwritten)));
        }
        said.push(format!(
            "`agent-system undo {}` reverses this",
            overwritten.id()
        ));
    }
    said
}
