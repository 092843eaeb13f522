//! From a request to the calls that it would make, each with its own agent and everything that would stop it.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use manifest_schema::{Class, Decision};

use super::call::{Asker, Call, Caller, Line};
use super::wire::{Gate, Wire};
use crate::agent::delegation::Delegation;
use crate::agent::session::Lookup;
use crate::agent::{Agent, Choice, Search, variables};
use crate::argv;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::launch::StdinOwner;
use crate::model::{Location, Tool};
use crate::trace::{self, trace};
use crate::{classify, git};

/// Holds the agents that an evaluation finds, for as long as its calls refer to them.
pub type Agents = typed_arena::Arena<Agent>;

/// What is to be judged.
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
    /// What the gateway has received.
    Wire(&'a Gate, &'a Wire<'a>),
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
    fn of(agent: &'a Agent, calls: impl IntoIterator<Item = Call<'a>>) -> Self {
        Self {
            agent,
            calls: Vec::from_iter(calls),
            line: None,
        }
    }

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
pub fn evaluate<'a>(
    context: &'a Context,
    agents: &'a Agents,
    choice: &Choice,
    input: Input<'a>,
) -> Result<Evaluation<'a>> {
    let evaluator = Evaluator {
        context,
        agents,
        choice,
    };
    let evaluation = match input {
        Input::Command { tool, args, stdin } => evaluator.command(tool, args, stdin)?,
        Input::Line { directory, text } => evaluator.line(&directory, text)?,
        Input::OwnWrite(words) => {
            let caller = evaluator.caller_here(Asker::OwnWrite)?;
            Evaluation::of(caller.agent, [caller.judge_own_write(words)])
        }
        Input::Wire(gate, wire) => {
            let agent = agents.alloc(gate.agent()?);
            Evaluation::of(agent, [gate.judge(agent, wire)])
        }
        Input::Opening { tool, paths } => {
            let caller = evaluator.caller_here(Asker::Agent)?;
            Evaluation::of(caller.agent, caller.judge_opening(tool, paths))
        }
        Input::GitHubTool { tool, arguments } => {
            let caller = evaluator.caller_here(Asker::Agent)?;
            Evaluation::of(caller.agent, [caller.judge_github_tool(tool, arguments)])
        }
    };

    if trace::is_on() {
        evaluation.calls.iter().for_each(Call::trace);
    }
    Ok(evaluation)
}

struct Evaluator<'a, 'c> {
    context: &'a Context,
    agents: &'a Agents,
    choice: &'c Choice,
}

impl<'a> Evaluator<'a, '_> {
    fn adopt(&self, agent: Agent) -> &'a Agent {
        if trace::is_on() {
            trace::hide(variables::masker(&agent, self.context));
        }
        trace!(
            "agent: {}, with the policy of {}",
            agent.id().unwrap_or("none"),
            agent.policy_source()
        );
        self.agents.alloc(agent)
    }

    fn caller_for(&self, agent: Agent, asker: Asker) -> Rc<Caller<'a>> {
        Caller::new(
            self.context,
            self.adopt(agent),
            asker,
            StdinOwner::SomeoneElse,
        )
    }

    /// With the agent of the working directory.
    fn caller_here(&self, asker: Asker) -> Result<Rc<Caller<'a>>> {
        let agent = Agent::find(self.context, self.choice, &Search::default())?;
        Ok(self.caller_for(agent, asker))
    }

    fn command(&self, tool: Tool, args: &[String], stdin: StdinOwner) -> Result<Evaluation<'a>> {
        let context = self.context;
        let parent_gh = match tool {
            Tool::Git => Delegation::current(context),
            Tool::Gh => None,
        };
        let (choice, asker) = match parent_gh {
            Some(gh) => (Choice::Exactly(gh.agent.clone()), Asker::ChildOfGh(gh)),
            None => (self.choice.clone(), Asker::Agent),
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
        let agent = self.adopt(Agent::find(context, &choice, &search)?);

        let caller = Caller::new(context, agent, asker, stdin);
        Ok(Evaluation::of(agent, [caller.judge_command(tool, args)]))
    }

    /// Outside a session, a line can walk from one workspace into another. It is then judged once for each agent that
    /// it meets, and each command keeps the verdict of its own.
    fn line(&self, directory: &Path, text: &str) -> Result<Evaluation<'a>> {
        let caller = self.caller_here(Asker::Agent)?;
        let agent = caller.agent;
        let (mut calls, line) = caller.clone().judge_line(directory, text);
        let line = Some((line, caller));
        if agent.session.is_some() || !self.choice.follows_directory() {
            return Ok(Evaluation { agent, calls, line });
        }

        let mut others: Vec<(&Agent, Vec<Option<Call>>)> = Vec::new();
        for (index, call) in calls.iter_mut().enumerate() {
            let Some(own) = agent_elsewhere(self.context, self.choice, call)? else {
                continue;
            };
            if own.is_same_as(agent) {
                continue;
            }

            let known = others.iter().position(|(other, _)| other.is_same_as(&own));
            let position = known.unwrap_or_else(|| {
                let caller = self.caller_for(own, Asker::Agent);
                let own = caller.agent;
                let (calls, _) = caller.judge_line(directory, text);
                others.push((own, calls.into_iter().map(Some).collect()));
                others.len() - 1
            });
            if let Some(own_call) = others[position].1.get_mut(index).and_then(Option::take) {
                *call = own_call;
            }
        }
        Ok(Evaluation { agent, calls, line })
    }
}

/// The agent that the shim would find for a command, if that runs somewhere other than where its line starts.
fn agent_elsewhere(context: &Context, choice: &Choice, call: &Call) -> Result<Option<Agent>> {
    if call.location.has_computed_folder() {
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
