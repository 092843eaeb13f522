//! `run`, `shellenv` and `mcp`: the ways of starting a session.

use std::io;
use std::path::PathBuf;

use super::args::{AgentOptions, RunOptions};
use super::banner;
use super::output::{Output, print};
use crate::agent::choices::Choices;
use crate::agent::installed::Accepted;
use crate::agent::session::{self, Binding};
use crate::agent::{Agent, AgentKind, Choice, manifest_file, variables};
use crate::context::{self, Context};
use crate::credentials::environment::Environment;
use crate::credentials::operator;
use crate::failure::{AtPath, Failure, Result};
use crate::hosts::{self, Host, mcp};
use crate::launch::{Launch, PreparedCommand};
use crate::model::Person;
use crate::secrets::{self, Masker};
use crate::sessions::checkpoints::Checkpoints;
use crate::sessions::{self, Bound, Start, shells};
use crate::text;

/// The hidden command that `run` becomes.
pub(super) const LEAD: &str = "lead-session";

pub(super) fn run(context: &Context, choice: &Choice, options: &RunOptions) -> Result<()> {
    let (agent, choices) = chosen_agent(context, choice, &options.chosen)?;
    let is_new = agent.session.is_none();
    let start = Start {
        binding: Binding::ProcessTree,
        approvals: options.chosen.approvals,
        choices,
    };

    let shell = context.variable("SHELL").unwrap_or("/bin/sh");
    let (program, args) = match options.command.split_first() {
        Some((program, args)) => (program.as_str(), args),
        None => (shell, &[][..]),
    };
    let Bound { agent, mut launch } =
        sessions::bind(context, agent, start, text::to_path(program))?;
    launch.args = args.to_vec();

    let mut warnings = Vec::new();
    match Host::from_program(program).filter(|_| !options.plain) {
        Some(host) => {
            warnings.extend(hosts::inspect(context, &agent, host, args));
            hosts::adapt(context, &agent, host, &mut launch)?;
        }
        None => {
            hosts::start_plain(&mut launch);
            warnings.extend(banner::login_shell(context, &launch)?);
            if !options.plain {
                warnings.extend(banner::host_behind_wrapper(program, args));
            }
        }
    }
    if let (true, Some(id)) = (options.command.is_empty(), agent.id()) {
        shells::show_agent_in_prompt(agent.state()?, id, &mut launch);
    }

    let output = Output::for_stream(context, &io::stderr());
    banner::show(context, &agent, warnings, output);
    if is_new {
        let leader = launch.for_program(context::own_path()?);
        launch = leader.with_args(&[LEAD, program]).with_args(&launch.args);
    }
    Err(PreparedCommand::from(launch).hand_over())
}

/// Runs a new session's program as our child, between the session's two checkpoints.
///
/// `run` executes this rather than calling it. Its own environment has the operator's tokens, which the session could
/// read in `/proc` for as long as that process lived.
pub(super) fn lead(context: &Context, program: &str, args: &[String]) -> Result<()> {
    // It gets the environment as it came, with the fence still up.
    let mut launch = Launch::program(text::to_path(program)).with_args(args);
    let host = Host::from_program(program);
    let checkpoints = Checkpoints {
        context,
        agent: &Agent::find_or_default(context, &Choice::Implicit)?,
        hidden: host.and_then(|host| hosts::hidden::at_launch(context, host, &mut launch)),
    };
    checkpoints.begin(program, args)?;

    let status = PreparedCommand::from(launch).run();
    checkpoints.end(status.as_ref().is_ok_and(|it| it.code().is_none()));
    shim::exit_like(status?)
}

/// The agent, and what the flags choose for its session.
pub(super) fn chosen_agent(
    context: &Context,
    choice: &Choice,
    options: &AgentOptions,
) -> Result<(Agent, Choices)> {
    if !options.chooses_anything() {
        return Ok((Agent::find_or_default(context, choice)?, Choices::default()));
    }

    // Each of these could widen an agent's rights.
    let state = session::refuse_if_bound(
        context,
        "run --as-me, --name, --preset, --manifest or --observe",
    )?;
    let mut choices = Choices {
        observe: options.observe,
        preset: options.preset,
        ..Choices::default()
    };

    let agent = if let Some(file) = &options.manifest {
        let file = context.absolute(&text::to_path(file));
        let manifest = manifest_file::read(&file)?;
        let accepted = Accepted::new(&file.canonicalize().at("read", &file)?, &manifest);
        choices.manifest = Some(accepted.clone());
        Agent::accepted(accepted, &state)
    } else {
        Agent::find_or_default(context, choice)?
    };

    if options.preset.is_some() && !matches!(agent.kind, AgentKind::Default) {
        let cause = format!(
            "--preset is for the embedded agent, and the policy here is {}",
            agent.policy_source()
        );
        return Err(Failure::usage(cause).fix("edit that, or add `--agent default`"));
    }

    if let (Some(name), Some(email)) = (&options.name, &options.email) {
        choices.author = Some(Person::new(name, email));
    }
    if options.as_me {
        choices.operator = Some(operator::find_login(context, &agent.github_host())?);
    }
    Ok((agent, choices))
}

pub(super) fn shellenv(context: &Context, choice: &Choice) -> Result<()> {
    let agent = Agent::find_or_default(context, choice)?;
    let start = Start::plain(Binding::Variables);
    let bound = sessions::bind(context, agent, start, PathBuf::new())?;

    let mut script = String::new();
    for (name, value) in bound.launch.changes() {
        script += &match value {
            Some(value) => format!("export {name}={};\n", text::always_quoted(value)),
            None => format!("unset {};\n", text::quoted(name)),
        };
    }
    // A shell remembers where it last found git.
    print(&(script + "hash -r 2>/dev/null || true;\n"))
}

pub(super) fn mcp(context: &Context, choice: &Choice) -> Result<()> {
    let agent = Agent::find_or_default(context, choice)?;
    let is_new = agent.session.is_none();
    let start = Start::plain(Binding::ProcessTree);
    let Bound { agent, mut launch } = sessions::bind(context, agent, start, context::own_path()?)?;
    // There is no terminal, so an editor would only wait for the timeout.
    launch.set("GIT_EDITOR", "true");

    let workspace = match agent.workspace() {
        Some(workspace) => workspace,
        None => context.folder()?.to_owned(),
    };
    let server = mcp::Server {
        masker: output_masker(context, &agent),
        agent: agent.clone(),
        own: launch,
        workspace: workspace.clone(),
    };
    if !is_new {
        return mcp::serve(server);
    }

    let checkpoints = Checkpoints {
        context: &context.moved_to(workspace),
        agent: &agent,
        hidden: None,
    };
    checkpoints.begin("agent-system", &["mcp".to_owned()])?;
    let served = mcp::serve(server);
    checkpoints.end(false);
    served
}

/// For the secrets that a tool's output may hold. One that cannot be read here cannot reach a tool either.
fn output_masker(context: &Context, agent: &Agent) -> Masker {
    let credentials = variables::of_credentials(&agent.manifest);
    let is_secret = |name: &str| secrets::is_secret_name(name) || credentials.contains(&name);

    let manifest = agent.manifest_for_credentials();
    let declared = manifest.and_then(|manifest| Environment::local(context, agent, manifest));

    let mut values = variables::secret_values(agent, context);
    if let Ok(declared) = &declared {
        values.extend(declared.known_values(is_secret));
    }
    Masker::new(values)
}
