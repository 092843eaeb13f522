//! `hook HOST`: one event of a host.
//!
//! A shell line, a read of a file and a tool of GitHub's MCP server are judged before they run, and any failure on the
//! way blocks them. Every other event only begins or ends a step, and never fails: hosts take a failing hook as an
//! order to drop the prompt, or to keep the model working.

use std::io::{self, Read};
use std::path::PathBuf;

use serde_json::Value;

use super::event::{Action, Event, Moment, ToolCall, unreadable};
use super::hidden;
use super::host::{Answer, HookDecision, Host};
use super::mcp_tools::{McpResult, McpTool};
use super::visit::Visit;
use crate::agent::Choice;
use crate::approvals::tickets;
use crate::context::Context;
use crate::failure::{self, Failure, FailureKind, Result, displayable};
use crate::pipeline::{self, Agents, HostSession, HostSteps, Input, LineOutcome, Prompting};
use crate::snapshots::Ending;

const MAX_INPUT: u64 = 32 * 1024 * 1024;
/// The one exit code that blocks the command in every host. After any other, most run it.
const BLOCKS: FailureKind = FailureKind::Usage;

/// What to print for the event on stdin.
pub fn answer(context: &Context, choice: &Choice, host: Host) -> Result<String> {
    exit_on_panic("the hook failed, so the command is blocked", BLOCKS as i32);

    // A hook with no session also sees the operator's own work, where there is no agent. Refusing their every push
    // would only get it removed.
    let answers = respond(context, &choice.or_embedded(), host).map_err(|failure| Failure {
        kind: BLOCKS,
        ..failure
    })?;
    Ok(answers.iter().map(|answer| format!("{answer}\n")).collect())
}

fn exit_on_panic(consequence: &'static str, code: i32) {
    std::panic::set_hook(Box::new(move |panic| {
        Failure::failed(format!("{consequence}: {panic}")).report();
        std::process::exit(code);
    }));
}

fn respond(context: &Context, choice: &Choice, host: Host) -> Result<Vec<Value>> {
    let description = host.description();
    let input = read_input()?;
    let Some(event) = description.read_event(context, &input)? else {
        return Ok(Vec::new());
    };

    let directory = context.absolute(&event.directory);
    let context = context.moved_to(directory.canonicalize().unwrap_or(directory.clone()));
    if event
        .call
        .as_ref()
        .is_some_and(|call| can_be_passed_over(&context, event.moment, call))
    {
        return Ok(Vec::new());
    }

    let github_tool = match &event.call {
        Some(call) if matches!(call.action, Action::Unknown) => {
            description.mcp_tool(&context, &call.tool, &input)
        }
        _ => None,
    };
    let judged = event
        .call
        .as_ref()
        .filter(|_| event.moment == Moment::BeforeTool);
    let judged =
        judged.and_then(|call| Some((call, input_for(call, directory, github_tool.as_ref())?)));

    let answer = match judged {
        Some((call, input)) => {
            let mut visit = Visit::begin(context, host, &event)?;
            let answer = decide(&visit, choice, &event, call, input)?;
            visit.complete(&event, answer)
        }
        None => {
            exit_on_panic("the hook failed, so this step may not be saved", 0);
            record_event(
                context,
                choice,
                host,
                &event,
                github_tool.map(|_| McpResult::of(&input)),
            )
            .unwrap_or_else(|problem| {
                failure::say(&format!("this step may not be saved: {}", problem.cause));
                Answer::default()
            })
        }
    };
    Ok(description.write_answer(event.moment, answer))
}

fn read_input() -> Result<Value> {
    let mut input = Vec::new();
    io::stdin()
        .take(MAX_INPUT)
        .read_to_end(&mut input)
        .map_err(|error| unreadable(&format!("cannot be read ({error})")))?;
    serde_json::from_slice(&input).map_err(|_| unreadable("is not valid JSON"))
}

/// Most calls only read, and need neither their session nor their agent.
fn can_be_passed_over(context: &Context, moment: Moment, call: &ToolCall) -> bool {
    match &call.action {
        Action::Reads => true,
        Action::Opens(paths) => {
            moment != Moment::BeforeTool || !pipeline::may_show_credential(context, paths)
        }
        _ => false,
    }
}

/// `None` for a call that is not judged.
fn input_for<'a>(
    call: &'a ToolCall,
    directory: PathBuf,
    github_tool: Option<&'a McpTool>,
) -> Option<Input<'a>> {
    Some(match (&call.action, github_tool) {
        (Action::Runs(text), _) => Input::Line { directory, text },
        (Action::Opens(paths), _) => Input::Opening {
            tool: &call.tool,
            paths,
        },
        (_, Some(McpTool(tool))) => Input::GitHubTool {
            tool,
            arguments: &call.arguments,
        },
        _ => return None,
    })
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

/// `result` is set if the event is about a tool of GitHub's MCP server.
fn record_event(
    context: Context,
    choice: &Choice,
    host: Host,
    event: &Event,
    result: Option<McpResult>,
) -> Result<Answer> {
    let mut visit = Visit::begin(context, host, event)?;
    let session = host_session(&visit.context, host, event);

    let recorded = HostSteps::new(&visit.context, choice, &session).and_then(|steps| {
        if let (Some(result), Some(call)) = (result, &event.call) {
            let has_succeeded = event.moment == Moment::AfterTool && !result.is_error;
            steps.after_github_tool(&call.id, has_succeeded, &result.text)?;
        }
        record(&steps, host, event)
    });
    let notice = recorded.unwrap_or_else(|problem| {
        failure::say(&format!("this step may not be saved: {}", problem.cause));
        None
    });
    let answer = Answer {
        for_model: notice.map(|notice| format!("agent-system: {}", displayable(&notice))),
        ..Answer::default()
    };
    Ok(visit.complete(event, answer))
}

/// Begins or ends a step. Returns a line for the model if someone's work is gone.
fn record(steps: &HostSteps, host: Host, event: &Event) -> Result<Option<String>> {
    match (event.moment, &event.call) {
        (Moment::SessionStart, _) => steps.session_has_started(host.name())?,
        (Moment::AfterUnreportedTools, _) => steps.turn_has_ended(Ending::Unreported)?,
        (Moment::BetweenTurns | Moment::SessionEnd, _) | (_, None) => {
            steps.turn_has_ended(Ending::Doubtful)?
        }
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

/// Judges a call, and begins its step unless it is stopped.
fn decide(
    visit: &Visit,
    choice: &Choice,
    event: &Event,
    call: &ToolCall,
    input: Input,
) -> Result<Answer> {
    // Only a line can carry a yes at the host's prompt on, and only an approved request gets a receipt.
    let prompting = match input {
        Input::Line { .. } => call.prompting,
        _ => Prompting::ByRequest,
    };
    let agents = Agents::new();
    let mut evaluation = pipeline::evaluate(&visit.context, &agents, choice, input)?;
    // The host's settings bear only on a step, and most lines take none.
    let session = match evaluation.only_reads() {
        true => HostSession {
            id: event.session.clone(),
            ..HostSession::default()
        },
        false => host_session(&visit.context, visit.host, event),
    };
    let outcome = evaluation.authorize_line(prompting, &session, &call.id)?;

    let line = match &call.action {
        Action::Runs(line) => Some(line),
        _ => None,
    };
    let (decision, changed_line) = match outcome {
        LineOutcome::Runs => (
            HookDecision::Pass,
            line.and_then(|line| visit.entering(line)),
        ),
        LineOutcome::Stopped(refusals) => {
            let messages: Vec<String> = refusals.iter().map(Failure::to_string).collect();
            (HookDecision::Deny(messages.join("\n")), None)
        }
        LineOutcome::AskPerson { reasons, ticket } => (
            HookDecision::Ask(reasons),
            line.map(|line| tickets::carried_by(line, &ticket)),
        ),
    };

    let arguments = changed_line.map(|line| {
        let mut arguments = call.arguments.clone();
        arguments["command"] = line.into();
        arguments
    });
    Ok(Answer {
        decision,
        is_about_line: line.is_some(),
        arguments,
        ..Answer::default()
    })
}
