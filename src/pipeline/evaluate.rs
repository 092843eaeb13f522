//! From a request to the calls that it would make, each with its own agent and everything that would stop it.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use manifest_schema::{Class, Decision};

use super::call::{Call, Caller, Line, Origin};
use super::wire::{Gate, Wire};
use crate::agent::delegation::Delegation;
use crate::agent::session::Lookup;
use crate::agent::{Agent, Choice, Search, variables};
use crate::argv::{self, DYNAMIC};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::launch::StdinOwner;
use crate::model::{Location, Tool};
use crate::trace::{self, trace};
use crate::{classify, git, text};

pub struct Request<'a> {
    pub choice: &'a Choice,
    pub input: Input<'a>,
}

pub enum Input<'a> {
    Command {
        tool: Tool,
        args: &'a [String],
        stdin: StdinOwner,
    },
    /// A shell line that starts in `directory`.
    Line { directory: PathBuf, text: &'a str },
    /// `undo` or `snapshots --delete`.
    OwnWrite(&'a str),
    /// What the gateway has received. A gateway lives long, so it finds the agent itself, and does not keep it.
    Wire(&'a Gate, &'a Agent, &'a Wire<'a>),
    /// A host's tool that shows the content of these files or directories.
    Opening { tool: &'a str, paths: &'a [String] },
    /// A tool of GitHub's MCP server, which a host is about to call.
    GitHubTool {
        tool: &'a str,
        arguments: &'a serde_json::Value,
    },
}

/// Everything that is known about a request before any credential is loaded.
pub struct Evaluation<'a> {
    /// The agent where the request starts. A command of a line may have another.
    pub agent: &'a Agent,
    pub calls: Vec<Call<'a>>,
    /// For a shell line: the line, and the agent where it starts.
    pub(super) line: Option<(Rc<Line>, Rc<Caller<'a>>)>,
}

impl<'a> Evaluation<'a> {
    pub fn class(&self) -> Class {
        let classes = self.calls.iter().map(|call| call.assessment.class());
        classes.max().unwrap_or(Class::Read)
    }

    pub fn decision(&self) -> Decision {
        let decisions = self.calls.iter().map(Call::decision);
        decisions.max().unwrap_or(Decision::Allow)
    }

    /// Whether it is a shell line that is known to change no file.
    pub fn only_reads(&self) -> bool {
        self.line
            .as_ref()
            .is_some_and(|(line, _)| line.footprints.is_empty())
    }

    /// The call of a request that is no shell line.
    pub fn into_only_call(mut self) -> Result<Call<'a>> {
        self.calls
            .pop()
            .ok_or_else(|| Failure::usage("there is no command to run"))
    }
}

/// Changes nothing, and loads no credential. Fails only over a choice of agent that cannot be honoured.
pub fn evaluate<'a>(context: &'a Context, request: &Request<'a>) -> Result<Evaluation<'a>> {
    let choice = request.choice;
    let evaluation = match &request.input {
        Input::Command { tool, args, stdin } => command(context, choice, *tool, args, *stdin)?,
        Input::Line { directory, text } => line(context, choice, directory, text)?,
        Input::OwnWrite(words) => own_write(context, choice, words)?,
        Input::Wire(gate, agent, wire) => Evaluation {
            agent,
            calls: vec![gate.judge(agent, wire)],
            line: None,
        },
        Input::Opening { tool, paths } => {
            host_tool(context, choice, |caller| caller.judge_opening(tool, paths))?
        }
        Input::GitHubTool { tool, arguments } => host_tool(context, choice, |caller| {
            Some(caller.judge_github_tool(tool, arguments))
        })?,
    };

    if trace::is_on() {
        evaluation.calls.iter().for_each(Call::trace);
    }
    Ok(evaluation)
}

fn command<'a>(
    context: &'a Context,
    choice: &Choice,
    tool: Tool,
    args: &[String],
    stdin: StdinOwner,
) -> Result<Evaluation<'a>> {
    let parent_gh = match tool {
        Tool::Git => Delegation::current(context),
        Tool::Gh => None,
    };
    let (choice, origin) = match parent_gh {
        Some(gh) => (Choice::Exactly(gh.agent.clone()), Origin::ChildOfGh(gh)),
        None => (choice.clone(), Origin::Agent),
    };

    let target = git_target(context, tool, args);
    let is_inert = tool == Tool::Git && classify::git::is_plainly_inert(args);
    let search = Search {
        lookup: if is_inert {
            Lookup::Quick
        } else {
            Lookup::Thorough
        },
        elsewhere: target.as_deref(),
    };
    let agent = keep(context, Agent::find(context, &choice, &search)?);

    let caller = Caller::new(context, agent, origin, stdin);
    let calls = vec![caller.judge_command(tool, args)];
    Ok(Evaluation {
        agent,
        calls,
        line: None,
    })
}

fn own_write<'a>(context: &'a Context, choice: &Choice, words: &str) -> Result<Evaluation<'a>> {
    let agent = keep(context, Agent::find(context, choice, &Search::default())?);

    let caller = Caller::new(context, agent, Origin::OwnWrite, StdinOwner::SomeoneElse);
    let calls = vec![caller.judge_own_write(words)];
    Ok(Evaluation {
        agent,
        calls,
        line: None,
    })
}

fn host_tool<'a>(
    context: &'a Context,
    choice: &Choice,
    judge: impl FnOnce(Rc<Caller<'a>>) -> Option<Call<'a>>,
) -> Result<Evaluation<'a>> {
    let agent = keep(context, Agent::find(context, choice, &Search::default())?);

    let caller = Caller::new(context, agent, Origin::Agent, StdinOwner::SomeoneElse);
    Ok(Evaluation {
        agent,
        calls: Vec::from_iter(judge(caller)),
        line: None,
    })
}

/// Outside a session, a line can walk from one workspace into another. It is then judged once for each agent that it
/// meets, and each command keeps the verdict of its own.
fn line<'a>(
    context: &'a Context,
    choice: &Choice,
    directory: &Path,
    text: &str,
) -> Result<Evaluation<'a>> {
    let caller_for = |agent| Caller::new(context, agent, Origin::Agent, StdinOwner::SomeoneElse);

    let agent = keep(context, Agent::find(context, choice, &Search::default())?);
    let caller = caller_for(agent);
    let (mut calls, line) = caller.clone().judge_line(directory, text);
    let line = Some((line, caller));
    if agent.session.is_some() || !choice.follows_directory() {
        return Ok(Evaluation { agent, calls, line });
    }

    let mut others: Vec<(&Agent, Vec<Option<Call>>)> = Vec::new();
    for (index, call) in calls.iter_mut().enumerate() {
        let Some(own) = agent_elsewhere(context, choice, call)? else {
            continue;
        };
        if own.is_same_as(agent) {
            continue;
        }

        let known = others.iter().position(|(other, _)| other.is_same_as(&own));
        let position = known.unwrap_or_else(|| {
            let own = keep(context, own);
            let (calls, _) = caller_for(own).judge_line(directory, text);
            others.push((own, calls.into_iter().map(Some).collect()));
            others.len() - 1
        });
        if let Some(own_call) = others[position].1.get_mut(index).and_then(Option::take) {
            *call = own_call;
        }
    }
    Ok(Evaluation { agent, calls, line })
}

/// The agent that the shim would find for a command, if that runs somewhere other than where its line starts.
fn agent_elsewhere(context: &Context, choice: &Choice, call: &Call) -> Result<Option<Agent>> {
    if text::from_os(&call.location.folder).contains(DYNAMIC) {
        return Ok(None);
    }

    // The line may have yet to make the directory.
    let directory = context.absolute(&call.location.folder);
    let existing = directory
        .ancestors()
        .find_map(|above| above.canonicalize().ok());
    let Some(existing) = existing else {
        return Ok(None);
    };

    let mut there = context.moved_to(existing);
    if let Some(assigned) = call.location.variable("GIT_DIR") {
        there.replace_variable("GIT_DIR", Some(assigned.to_owned()));
    }
    let target = call
        .tool()
        .and_then(|tool| git_target(&there, tool, &call.args));
    if there.folder == context.folder && target.is_none() {
        return Ok(None);
    }

    let search = Search {
        lookup: Lookup::Thorough,
        elsewhere: target.as_deref(),
    };
    Agent::find(&there, choice, &search).map(Some)
}

/// Where `GIT_DIR` and git's own options, such as `-C`, point it.
fn git_target(context: &Context, tool: Tool, args: &[String]) -> Option<PathBuf> {
    let globals = &args[..argv::git::globals(args).length];
    if tool != Tool::Git || (globals.is_empty() && context.variable("GIT_DIR").is_none()) {
        return None;
    }

    let location = Location {
        globals: globals.to_vec(),
        ..Location::default()
    };
    Some(git::repository_folder(context, &location))
}

/// A process evaluates a handful of requests and then ends, so the agents that its calls refer to are simply kept.
fn keep(context: &Context, agent: Agent) -> &'static Agent {
    if trace::is_on() {
        trace::hide(variables::masker(&agent, context));
    }
    trace!(
        "agent: {}, with the policy of {}",
        agent.id().unwrap_or("none"),
        agent.policy_source()
    );

    Box::leak(Box::new(agent))
}
