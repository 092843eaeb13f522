//! `requests`, `approve`, `deny`, `wait` and `approvals`.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use manifest_schema::Class;
use serde::Serialize;

use super::args::{ApproveOptions, DenyOptions};
use super::output::{Output, lines, print};
use super::prompt;
use crate::agent::known_sessions::{acting_as, liveness, short_id};
use crate::agent::session::{self, Lookup};
use crate::agent::{Agent, Choice, Search, variables};
use crate::approvals::{self, Answer, Coverage, GRANT_SECONDS, Request, Rerun, standing};
use crate::context::{self, Context};
use crate::failure::{AtPath, Failure, FailureKind, Result, displayable};
use crate::hosts;
use crate::model::Tool;
use crate::state::State;
use crate::{audit, pipeline, text};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const BELL: &str = "\x07";

#[derive(Serialize)]
struct RequestReport<'a> {
    id: &'a str,
    time: String,
    agent: Option<&'a str>,
    session: Option<String>,
    name: Option<&'a str>,
    /// Whether its session is. Null if it has none, or if nothing can tell.
    is_live: Option<bool>,
    folder: &'a str,
    command: &'a str,
    class: Class,
    rules: &'a [String],
    reasons: &'a [String],
    at_stake: Option<&'a str>,
    advice: String,
}

impl<'a> RequestReport<'a> {
    fn of(request: &'a Request, state: &State) -> Self {
        Self {
            id: &request.id,
            time: context::timestamp(request.time),
            agent: request.agent.as_deref(),
            session: request.session.as_deref().map(short_id),
            name: request.name.as_deref(),
            is_live: is_live(request, state),
            advice: request.advice_for_operator(),
            folder: &request.folder,
            command: &request.command,
            class: request.class,
            rules: &request.rules,
            reasons: &request.reasons,
            at_stake: request.at_stake.as_deref(),
        }
    }
}

fn is_live(request: &Request, state: &State) -> Option<bool> {
    liveness(state, request.session.as_ref()?)
}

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

/// The waiting requests of `agent`, or of all.
fn pending(state: &State, agent: Option<&str>) -> Vec<Request> {
    let mut requests = Request::pending(state);
    requests.retain(|request| agent.is_none() || request.agent.as_deref() == agent);
    requests
}

pub(super) fn requests(context: &Context, agent: Option<&str>, output: Output) -> Result<()> {
    let state = session::state(context)?;
    let requests = pending(&state, agent);
    let reports: Vec<_> = requests
        .iter()
        .map(|it| RequestReport::of(it, &state))
        .collect();

    output.report_styled(&reports, || {
        if reports.is_empty() {
            return "no request is waiting\n".to_owned();
        }
        let rows = reports.iter().zip(&requests).map(|(it, request)| {
            [
                it.id.into(),
                output.time(&it.time).into(),
                it.agent.unwrap_or("-").into(),
                request
                    .session_in_words(it.is_live)
                    .unwrap_or("-".into())
                    .into(),
                it.folder.into(),
                text::shortened(it.command, 200).into(),
            ]
        });
        output.table(
            ["ID", "TIME", "AGENT", "SESSION", "DIRECTORY", "COMMAND"],
            rows,
        )
    })
}

/// `requests --watch`. It ends when its input does.
pub(super) fn watch(context: &Context, agent: Option<&str>) -> Result<()> {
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

pub(super) fn approve(
    context: &Context,
    agent: Option<&str>,
    options: &ApproveOptions,
) -> Result<()> {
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

    let (extent, question) = extent_of(&request, options)?;
    if !prompt::confirm(&question)? {
        let note = format!("`agent-system deny {}` ends the request", request.id);
        return Err(Failure::failed("not approved").hint("note", note));
    }
    match request.rerun.as_ref().filter(|_| options.run) {
        Some(rerun) => run_now(context, &state, &request, rerun, extent),
        None => grant(&state, &request, extent),
    }
}

/// The call is judged anew, so the approval holds only if nothing that it was bound to has changed.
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

    request.approve(state, extent)?;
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
fn extent_of<'a>(request: &'a Request, options: &ApproveOptions) -> Result<(Coverage<'a>, String)> {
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

#[derive(Serialize)]
#[serde(untagged)]
enum DenyReport {
    One { id: String },
    All { ids: Vec<String> },
}

/// The agent that this process acts for. `None` outside a session, where it is the operator's.
fn bound_agent(context: &Context) -> Result<Option<String>> {
    if session::current(context, Lookup::Thorough)?.1.is_none() {
        return Ok(None);
    }

    let agent = Agent::find(context, &Choice::Implicit, &Search::default())?;
    Ok(Some(agent.id().unwrap_or_default().to_owned()))
}

/// An agent may give up what is its own. Another agent would take its answer for the operator's.
fn refuse_anothers(context: &Context, state: &State, id: &str) -> Result<()> {
    match bound_agent(context)? {
        Some(own) if approvals::agent_of(state, id).is_some_and(|it| it != own) => {
            Err(Failure::refused(format!("{id} is another agent's"))
                .hint("instead", "leave it to the operator"))
        }
        _ => Ok(()),
    }
}

pub(super) fn deny(
    context: &Context,
    agent: Option<&str>,
    options: &DenyOptions,
    output: Output,
) -> Result<()> {
    let state = session::state(context)?;
    // It is stored, and shown to the agent.
    let reason = options.reason.as_deref().map(|reason| {
        let masked = variables::masker_for_any_agent(&state, context).mask(reason);
        text::shortened(&displayable(&masked), audit::MAX_COMMAND_CHARS)
    });

    let Some(id) = &options.id else {
        let ids: Vec<String> = pending(&state, bound_agent(context)?.as_deref().or(agent))
            .into_iter()
            .map(|it| it.id)
            .collect();
        for id in &ids {
            deny_one(&state, id, reason.as_deref())?;
        }
        let count = text::counted(ids.len(), "request");
        return output.report(&DenyReport::All { ids }, || format!("denied {count}"));
    };

    let id = approvals::complete_id(&state, id)?;
    refuse_anothers(context, &state, &id)?;
    if !standing::withdraw(&state, &id) {
        deny_one(&state, &id, reason.as_deref())?;
    }
    output.report(&DenyReport::One { id: id.clone() }, || {
        format!("denied {id}")
    })
}

fn deny_one(state: &State, id: &str, reason: Option<&str>) -> Result<()> {
    let denied = approvals::deny(state, id, reason)?;
    let (Some(request), Some(reason)) = (denied, reason) else {
        return Ok(());
    };

    let entry = audit::Entry {
        time: context::timestamp(context::now()),
        agent: request.agent,
        session: request.session,
        name: request.name,
        folder: request.folder,
        command: text::shortened(&request.command, audit::MAX_COMMAND_CHARS),
        class: request.class.to_string(),
        rules: request.rules,
        decision: "deny".to_owned(),
        request: Some(request.id),
        reason: Some(reason.to_owned()),
        ..audit::Entry::default()
    };
    audit::append(state, &entry)
}

#[derive(Serialize)]
struct WaitReport<'a> {
    id: &'a str,
    answer: &'static str,
}

pub(super) fn wait(
    context: &Context,
    id: &str,
    limit: Option<Duration>,
    output: Output,
) -> Result<()> {
    let limit = limit.unwrap_or_else(|| hosts::time_to_wait(context));
    let state = session::state(context)?;
    let id = &approvals::complete_id(&state, id)?;

    let started = Instant::now();
    while Request::waiting(&state, id)?.is_some() {
        if started.elapsed() >= limit {
            let cause = format!("the request {id} has not been answered yet");
            return Err(Failure::new(FailureKind::NeedsApproval, cause)
                .hint("next", "go on with other work, or wait again"));
        }
        std::thread::sleep(POLL_INTERVAL);
    }

    match approvals::answer_to(&state, id)? {
        Some(Answer::Approved) => {
            let answer = "approved";
            output.report(&WaitReport { id, answer }, || {
                "approved; run the same command again".to_owned()
            })
        }
        Some(Answer::Denied { reason }) => {
            let reason = reason.unwrap_or("they gave no reason".to_owned());
            Err(Failure::refused(format!(
                "the operator denied the request {id}: {reason}"
            )))
        }
        None => Err(approvals::no_request(id)),
    }
}

#[derive(Serialize)]
struct StandingReport {
    id: String,
    time: String,
    agent: Option<String>,
    rule: String,
    covers: String,
}

pub(super) fn standing(context: &Context, withdraw: Option<&str>, output: Output) -> Result<()> {
    let state = session::state(context)?;
    if let Some(id) = withdraw {
        let id = approvals::complete_id(&state, id)?;
        refuse_anothers(context, &state, &id)?;
        if !standing::withdraw(&state, &id) {
            return Err(
                Failure::failed(format!("there is no standing approval `{id}`"))
                    .fix("`agent-system approvals` lists them"),
            );
        }
        return output.report(&DenyReport::One { id: id.clone() }, || {
            format!("withdrew {id}")
        });
    }

    let describe = |it: standing::Standing| StandingReport {
        id: it.id,
        time: context::timestamp(it.time),
        agent: it.agent,
        rule: it.rule.id,
        covers: it.rule.covers,
    };
    let reports: Vec<StandingReport> = standing::all(&state).into_iter().map(describe).collect();

    output.report_styled(&reports, || {
        if reports.is_empty() {
            return "there is no standing approval\n".to_owned();
        }
        let rows = reports.iter().map(|it| {
            [
                it.id.as_str().into(),
                output.time(&it.time).into(),
                it.agent.as_deref().unwrap_or("-").into(),
                it.rule.as_str().into(),
                it.covers.as_str().into(),
            ]
        });
        output.table(["ID", "SINCE", "AGENT", "RULE", "COVERS"], rows)
    })
}
