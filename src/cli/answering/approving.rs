//! `approve` and `requests --watch`: putting requests to the operator, on their own terminal.

use std::collections::BTreeSet;

use super::POLL_INTERVAL;
use super::denying::deny_one;
use super::listing::{is_live, pending};
use crate::agent::known_sessions::acting_as;
use crate::agent::session;
use crate::approvals::{self, Coverage, GRANT_SECONDS, Request, Rerun};
use crate::cli::args::ApproveOptions;
use crate::cli::output::{lines, print};
use crate::cli::prompt;
use crate::context::Context;
use crate::failure::{AtPath, Failure, Result, displayable};
use crate::model::Tool;
use crate::state::State;
use crate::{pipeline, text};

const BELL: &str = "\x07";

/// What the operator reads before answering.
fn described(state: &State, request: &Request, will_run: bool) -> String {
    let is_live = is_live(request, state);
    let mut text = request.summary_with(is_live);
    let advice = request.advice_for_operator();
    if !advice.is_empty() {
        text += &format!("advice:   {}\n", displayable(&advice));
    }

    if is_live == Some(false) && !will_run {
        text += "Its session has ended, so nothing will run it again.";
        if request.rerun.is_some() {
            text += &format!(
                " `agent-system approve {} --run` runs it now.",
                displayable(&request.id)
            );
        }
        text.push('\n');
    }
    text
}

/// `requests --watch`. It ends when its input does.
pub fn watch(context: &Context, agent: Option<&str>) -> Result<()> {
    let state = session::refuse_if_bound(context, "requests --watch")?;
    prompt::require_person("requests --watch")?;
    print("waiting for requests; Ctrl-C ends this\n")?;

    // A request that is made again later has the same id, and is then asked about again.
    let mut left_waiting = BTreeSet::new();
    let mut has_been_idle = false;
    loop {
        let pending = pending(&state, agent);
        left_waiting.retain(|id| pending.iter().any(|request| request.id == *id));

        let Some(request) = pending.iter().find(|it| !left_waiting.contains(&it.id)) else {
            std::thread::sleep(POLL_INTERVAL);
            has_been_idle = true;
            continue;
        };
        if std::mem::take(&mut has_been_idle) {
            // What was typed before the question was shown is no answer to it.
            shim::discard_typed_input();
        }

        print(BELL)?;
        match review(&state, request)? {
            Review::Answered => {}
            Review::LeftWaiting => _ = left_waiting.insert(request.id.clone()),
            Review::InputEnded => return Ok(()),
        }
    }
}

enum Review {
    Answered,
    LeftWaiting,
    InputEnded,
}

/// Puts one request of the queue to the operator.
fn review(state: &State, request: &Request) -> Result<Review> {
    print(&format!("\n{}", described(state, request, false)))?;
    let Some(answer) =
        prompt::ask("Approve this command once? [y]es, [n]o, or Enter to leave it:")?
    else {
        return Ok(Review::InputEnded);
    };

    let answered = if prompt::is_yes(&answer) {
        grant(state, request, Coverage::Once)
    } else if matches!(answer.to_ascii_lowercase().as_str(), "n" | "no") {
        deny_one(state, &request.id, None).and_then(|()| print("denied\n"))
    } else {
        return Ok(Review::LeftWaiting);
    };

    // Someone else may have answered it in the meantime, which is no reason to stop.
    if let Err(failure) = answered {
        failure.report();
        return Ok(Review::LeftWaiting);
    }
    Ok(Review::Answered)
}

pub fn approve(context: &Context, agent: Option<&str>, options: &ApproveOptions) -> Result<()> {
    let state = session::refuse_if_bound(context, "approve")?;
    prompt::require_person("approve")?;
    let Some(id) = &options.id else {
        return walk_queue(&state, agent);
    };

    let request = Request::find(&state, &approvals::complete_id(&state, id)?)?;
    if options.run && request.rerun.is_none() {
        return Err(Failure::failed(
            "this request cannot be run from here: its input, or a secret in it, was not kept",
        )
        .hint(
            "instead",
            "approve it without --run, and have an agent run it again",
        ));
    }
    print(&described(&state, &request, options.run))?;

    let (extent, question) = extent_of(&state, &request, options)?;
    if !prompt::confirm(&question)? {
        let note = format!("`agent-system deny {}` ends the request", request.id);
        return Err(Failure::failed("not approved").hint("note", note));
    }
    match request.rerun.as_ref().filter(|_| options.run) {
        Some(rerun) => run_now(context, &state, &request, rerun, extent),
        None => grant(&state, &request, extent),
    }
}

/// Approves the request and runs its command as its agent. The call is judged anew, so the approval holds only if
/// nothing that it was bound to has changed.
fn run_now(
    context: &Context,
    state: &State,
    request: &Request,
    rerun: &Rerun,
    extent: Coverage,
) -> Result<()> {
    let tool = Tool::from_program(&rerun.program)
        .ok_or_else(|| Failure::usage("only gh and git can be run"))?;
    let directory = text::to_path(&request.folder);
    let (mut context, choice) = acting_as(
        &context.moved_to(directory.clone()),
        state,
        request.session.as_deref(),
        rerun.agent.as_ref(),
    )?;
    for (name, value) in &rerun.variables {
        context.replace_variable(name, value.clone());
    }
    std::env::set_current_dir(&directory).at("change to", &directory)?;

    request.approve_to_run(state, extent)?;
    print("approved; running it\n")?;
    pipeline::run(&context, &choice, tool, &rerun.args)
}

fn walk_queue(state: &State, agent: Option<&str>) -> Result<()> {
    let pending = pending(state, agent);
    if pending.is_empty() {
        return print("no request is waiting\n");
    }

    for request in &pending {
        if matches!(review(state, request)?, Review::InputEnded) {
            break;
        }
    }
    Ok(())
}

/// How much is to be approved, and the question for that. It says first what the operator has to know.
fn extent_of<'a>(
    state: &State,
    request: &'a Request,
    options: &ApproveOptions,
) -> Result<(Coverage<'a>, String)> {
    let once = (Coverage::Once, "Approve this command once?".to_owned());

    if options.always {
        if request.asked.is_empty() {
            print("No rule asks about this, so it can only be approved once.\n")?;
            return Ok(once);
        }

        let agent = request.agent.as_deref().unwrap_or("a call with no agent");
        let mut explanation = format!(
            "From now on, in every repository and in every session with this login and author, {agent} will not be asked about:\n"
        );
        for rule in &request.asked {
            explanation += &format!("  {}: any command where {}\n", rule.id, rule.covers);
        }
        explanation +=
            "Whatever is denied stays denied. `agent-system approvals` lists and withdraws these.";
        print(&lines(&explanation))?;
        return Ok((Coverage::Always, "Approve that always?".to_owned()));
    }

    if !options.session {
        return Ok(once);
    }
    if is_live(request, state) == Some(false) {
        print("A session that has ended has no use for more than one approval.\n")?;
        return Ok(once);
    }
    let Some(session) = request.family_session() else {
        print("Only an ordinary write in a bound session can be approved for its session.\n")?;
        return Ok(once);
    };
    let question = format!(
        "Approve every `{}` for the rest of its session?",
        request.family
    );
    Ok((Coverage::Family { session }, question))
}

fn grant(state: &State, request: &Request, extent: Coverage) -> Result<()> {
    request.approve(state, extent)?;

    match extent {
        Coverage::Once => print(&format!(
            "approved; the agent can run it again within {} minutes\n",
            GRANT_SECONDS / 60
        )),
        _ => print("approved; the agent can run it again\n"),
    }
}
