//! `undo`.

use std::path::PathBuf;

use serde::Serialize;

use super::args::UndoOptions;
use super::output::Output;
use super::snapshots::{SnapshotReport, masked, refuse_anothers};
use crate::agent::{Agent, Choice, Search};
use crate::context::{self, Context};
use crate::failure::{Failure, Result};
use crate::launch::Launch;
use crate::model::Tool;
use crate::snapshots::undo::{Force, Outcome, Request};
use crate::snapshots::{Catalog, Chosen, Keeper, Step, Weight, summary};
use crate::{audit, pipeline, text};

#[derive(Serialize)]
struct UndoReport {
    restored: SnapshotReport,
    /// Of what the undo overwrote.
    snapshot: Option<String>,
    dry_run: bool,
    /// The directory that was written to instead of the repository.
    into: Option<String>,
    paths: Vec<String>,
    others: Vec<String>,
    merged: Vec<String>,
    left_alone: Vec<String>,
}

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
    let git = Launch::real(context, Tool::Git, &[])?;
    let keeper = Keeper::new(context, &agent, &git)?;

    let _lock = keeper.lock_undo();
    let mut chosen = choose(&Catalog::new(&keeper), options)?;
    chosen
        .origins()
        .try_for_each(|origin| refuse_anothers(&agent, origin))?;

    let request = Request {
        force: if options.force { Force::Yes } else { Force::No },
        is_dry_run: options.dry_run,
        has_paths: !options.paths.is_empty(),
    };
    let outcome = match &options.into {
        Some(directory) => keeper.export(
            &chosen,
            request,
            &context.absolute(&text::to_path(directory)),
        )?,
        None => keeper.undo(&mut chosen, request)?,
    };
    if let Some(overwritten) = &outcome.overwritten {
        log(&agent, &chosen.shown, overwritten)?;
    }
    if !outcome.failed.is_empty() {
        return Err(partly_failed(&outcome));
    }

    let readable = describe(&chosen, options, &outcome);
    let report = UndoReport {
        restored: SnapshotReport::of(&keeper, &chosen.shown),
        snapshot: outcome.overwritten.map(|step| step.origin.id),
        dry_run: options.dry_run,
        into: options.into.clone(),
        paths: masked(&outcome.paths),
        others: masked(&outcome.others),
        merged: masked(&outcome.merged),
        left_alone: masked(&outcome.left_alone),
    };
    output.report(&report, || readable)
}

fn choose(catalog: &Catalog, options: &UndoOptions) -> Result<Chosen> {
    let chosen = match (&options.id, options.session.is_some()) {
        (name, true) => catalog.session(name.as_deref())?,
        (Some(id), false) => catalog.find(id)?,
        (None, false) if options.paths.is_empty() => catalog.latest()?,
        (None, false) => return catalog.latest_with(&whole_paths(catalog, None, options)),
    };
    if options.paths.is_empty() {
        return Ok(chosen);
    }

    let (name, paths) = (
        chosen.name.clone(),
        whole_paths(catalog, Some(&chosen.shown), options),
    );
    chosen.only(&paths).map_err(|unmatched| {
        let cause = format!(
            "the snapshot {name} has nothing at {}",
            options.paths[unmatched]
        );
        Failure::failed(cause).fix(format!("`agent-system snapshots {name}` shows what it has"))
    })
}

fn whole_paths(catalog: &Catalog, step: Option<&Step>, options: &UndoOptions) -> Vec<PathBuf> {
    options
        .paths
        .iter()
        .map(|path| catalog.whole_path(step, &text::to_path(path)))
        .collect()
}

fn log(agent: &Agent, restored: &Step, overwritten: &Step) -> Result<()> {
    let origin = &overwritten.origin;
    let entry = audit::Entry {
        time: context::timestamp(origin.time),
        agent: origin.agent.clone(),
        folder: restored.root().to_owned(),
        command: origin.command.clone(),
        class: "write".to_owned(),
        decision: "allow".to_owned(),
        snapshot: Some(origin.id.clone()),
        ..audit::Entry::default()
    };
    audit::append(agent.state()?, &entry)
}

fn partly_failed(outcome: &Outcome) -> Failure {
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

fn describe(chosen: &Chosen, options: &UndoOptions, outcome: &Outcome) -> String {
    let step = &chosen.shown;
    let files = format!(
        "{}: {}",
        text::counted(outcome.paths.len(), "file"),
        text::some_of(&outcome.paths)
    );
    let changes: Vec<String> = (!outcome.paths.is_empty())
        .then(|| files.clone())
        .into_iter()
        .chain(outcome.others.clone())
        .collect();
    let has_all = step
        .paths(Weight::Loss)
        .iter()
        .all(|path| outcome.paths.iter().any(|it| it.starts_with(path)));
    let is_whole_loss = has_all
        && options.paths.is_empty()
        && !chosen.is_session()
        && step.weight() >= Weight::Output;
    let what = if is_whole_loss || changes.is_empty() {
        summary::of_step(step)
    } else {
        changes.join("; ")
    };

    let pushes = if options.paths.is_empty() {
        step.remote_commands()
    } else {
        Vec::new()
    };
    let mut said = vec![match (&options.into, options.dry_run) {
        (Some(directory), false) => format!("wrote to {directory} {files}"),
        (Some(directory), true) => format!("would write to {directory} {files}"),
        (None, false)
            if changes.is_empty()
                && outcome.overwritten.is_none()
                && pushes.is_empty()
                && !is_whole_loss =>
        {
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
        said.push(format!("left alone, having changed since: {left}; `agent-system undo {name} --force -- PATH…` puts a file back too"));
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
    if !pushes.is_empty() && !options.dry_run && options.into.is_none() {
        said.push("the old commits are here again; to put them back on the remote, run:".into());
        said.extend(pushes.iter().map(|push| format!("  {push}")));
    }
    said.iter()
        .map(|line| text::printable(line))
        .collect::<Vec<_>>()
        .join("\n")
}
