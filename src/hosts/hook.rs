//! `hook HOST`: one event of a host.
//!
//! A shell line is judged before it runs, and any failure on the way blocks it. Every other event only begins or ends a
//! step, and never fails: hosts take a failing hook as an order to drop the prompt, or to keep the model working.

use std::io::{self, Read};
use std::path::PathBuf;

use serde_json::Value;

use super::adaptation::ADAPTED_VARIABLE;
use super::event::{Action, Event, Moment, ToolCall, unreadable};
use super::hidden;
use super::host::{HookDecision, Host};
use crate::agent::{Choice, shims};
use crate::approvals::tickets;
use crate::context::Context;
use crate::failure::{self, Failure, FailureKind, Result, displayable};
use crate::pipeline::{self, HostSession, HostSteps, Input, LineOutcome, Request};
use crate::snapshots::Ending;
use crate::text;

const MAX_INPUT: u64 = 32 * 1024 * 1024;
/// The one exit code that blocks the command in every host. After any other, most run it.
const BLOCKS: FailureKind = FailureKind::Usage;

/// What to print for the event on stdin.
pub fn answer(context: &Context, choice: &Choice, host: Host) -> Result<String> {
    exit_on_panic("the hook failed, so the command is blocked", BLOCKS as i32);

    // A hook that is installed for the user also sees their own work, where there is no agent. Refusing their every
    // push would only get it removed.
    let answer = respond(context, &choice.or_embedded(), host).map_err(|failure| Failure {
        kind: BLOCKS,
        ..failure
    })?;
    Ok(answer.map_or(String::new(), |answer| format!("{answer}\n")))
}

fn exit_on_panic(consequence: &'static str, code: i32) {
    std::panic::set_hook(Box::new(move |panic| {
        Failure::failed(format!("{consequence}: {panic}")).report();
        std::process::exit(code);
    }));
}

fn respond(context: &Context, choice: &Choice, host: Host) -> Result<Option<Value>> {
    let description = host.description();
    let Some(event) = description.read_event(context, &read_input()?)? else {
        return Ok(None);
    };
    let action = event.call.as_ref().map(|call| &call.action);
    if matches!(action, Some(Action::Reads)) {
        return Ok(None);
    }

    let directory = context.absolute(&event.directory);
    let context = context.moved_to(directory.canonicalize().unwrap_or(directory.clone()));
    let session = host_session(&context, host, &event);

    if let (Moment::BeforeTool, Some(call), Some(Action::Runs(line))) =
        (event.moment, &event.call, action)
    {
        let context = as_shell_has_it(context, host);
        let decision = decide(&context, choice, &session, call, directory, line)?;
        return Ok(description.write_answer(decision));
    }

    exit_on_panic("the hook failed, so this step may not be saved", 0);
    let steps = HostSteps::new(&context, choice, &session);
    match steps.and_then(|steps| record(&steps, host, &event)) {
        Ok(None) => Ok(None),
        Ok(Some(notice)) => {
            let notice = format!("agent-system: {}", displayable(&notice));
            Ok(Some(description.write_notice(event.moment, &notice)))
        }
        Err(problem) => {
            failure::say(&format!("this step may not be saved: {}", problem.cause));
            Ok(None)
        }
    }
}

fn read_input() -> Result<Value> {
    let mut input = Vec::new();
    io::stdin()
        .take(MAX_INPUT)
        .read_to_end(&mut input)
        .map_err(|error| unreadable(&format!("cannot be read ({error})")))?;
    serde_json::from_slice(&input).map_err(|_| unreadable("is not valid JSON"))
}

fn host_session(context: &Context, host: Host, event: &Event) -> HostSession {
    let variable = host.description().project_variable();
    let named = variable.and_then(|name| context.path_variable(name));
    let project = named.or(context.folder.clone());

    HostSession {
        id: event.session.clone(),
        hidden: project
            .as_deref()
            .and_then(|project| hidden::in_hook(context, host, project)),
        project,
    }
}

/// Begins or ends a step. Returns a line for the model if someone's work is gone.
fn record(steps: &HostSteps, host: Host, event: &Event) -> Result<Option<String>> {
    match (event.moment, &event.call) {
        (Moment::SessionStart, _) => steps.session_has_started(host.name())?,
        (Moment::AfterUnreportedTools, _) => steps.turn_has_ended(Ending::Unreported)?,
        (Moment::BetweenTurns, _) | (_, None) => steps.turn_has_ended(Ending::Doubtful)?,
        (Moment::BeforeTool, Some(call)) => match &call.action {
            Action::Edits(files) => steps.before_edit(&call.id, &call.tool, files)?,
            _ => steps.before_unknown_tool(&call.id, &call.tool)?,
        },
        (Moment::AfterTool, Some(call)) => return end_call(steps, call, Ending::Succeeded),
        (Moment::AfterFailedTool, Some(call)) => return end_call(steps, call, Ending::Failed),
    }
    Ok(None)
}

fn end_call(steps: &HostSteps, call: &ToolCall, ending: Ending) -> Result<Option<String>> {
    let own = steps.after_tool(&call.id, ending)?;
    match &call.ends_with_it {
        Some(other) => Ok(own.or(steps.after_tool(other, ending)?)),
        None => Ok(own),
    }
}

/// Our own PATH says what the host's shell will find only if the host is known to pass it on.
fn as_shell_has_it(mut context: Context, host: Host) -> Context {
    let is_adapted = context.variable(ADAPTED_VARIABLE) == Some(host.name());
    if !is_adapted && !host.description().keeps_path() {
        let path = shims::left_out_of(&context.search_path());
        context.replace_variable("PATH", Some(text::from_os(path)));
    }
    context
}

/// Judges a shell line, and begins its step unless it is stopped.
fn decide(
    context: &Context,
    choice: &Choice,
    session: &HostSession,
    call: &ToolCall,
    directory: PathBuf,
    line: &str,
) -> Result<HookDecision> {
    let request = Request {
        choice,
        input: Input::Line {
            directory,
            text: line,
        },
    };
    let mut evaluation = pipeline::evaluate(context, &request)?;
    let outcome = evaluation.authorize_line(call.prompting, session, &call.id)?;

    Ok(match outcome {
        LineOutcome::Runs => HookDecision::Pass,
        LineOutcome::Stopped(refusals) => {
            let messages: Vec<String> = refusals.iter().map(Failure::to_string).collect();
            HookDecision::Deny(messages.join("\n"))
        }
        LineOutcome::AskPerson { reasons, ticket } => {
            let mut arguments = call.arguments.clone();
            arguments["command"] = tickets::carried_by(line, &ticket).into();
            HookDecision::Ask { reasons, arguments }
        }
    })
}
