//! `run`, a launcher, `shellenv` and `mcp`: the ways of starting a session.

use std::io;
use std::path::PathBuf;

use super::args::RunOptions;
pub(super) use super::launching::chosen_agent;
use super::output::{Output, print};
use super::{banner, launching, summary};
use crate::agent::choices::Choices;
use crate::agent::session::{self, Binding, Lookup};
use crate::agent::{Agent, Choice, stricter, variables};
use crate::context::{self, Context};
use crate::credentials::environment::Environment;
use crate::failure::{self, Result};
use crate::hosts::{self, Enabled, Host, Layers, Note, launchers, mcp};
use crate::launch::{Launch, PreparedCommand};
use crate::secrets::{self, Masker};
use crate::sessions::checkpoints::Checkpoints;
use crate::sessions::{self, Bound, Start, script, shells};
use crate::text;

/// The hidden command that `run` becomes.
pub(super) const LEAD: &str = "lead-session";

/// A program that is about to run in a session.
struct Program<'a> {
    name: &'a str,
    args: &'a [String],
    /// Set if it is a host whose launch is to be adapted.
    host: Option<Host>,
}

pub(super) fn run(context: &Context, choice: &Choice, options: &RunOptions) -> Result<()> {
    let (agent, mut choices) = chosen_agent(context, choice, &options.chosen)?;
    let joined = agent.session.clone();
    if options.keep_token && joined.as_ref().is_some_and(|it| !it.choices.keeps_token) {
        return Err(launching::refused_in_session("--keep-token"));
    }
    if options.gateway && joined.as_ref().is_some_and(|it| !it.choices.has_gateway) {
        return Err(launching::refused_in_session("--gateway"));
    }
    choices.keeps_token = options.keep_token;
    choices.has_gateway = options.gateway;

    let (name, args) = match options.command.split_first() {
        Some((name, args)) => (name.as_str(), args),
        None => (context.variable("SHELL").unwrap_or("/bin/sh"), &[][..]),
    };
    let host = Host::behind(context, name).filter(|_| !options.plain);
    let program = Program { name, args, host };
    let start = program.start(choices, options.chosen.approvals);
    let Bound { agent, mut launch } = program.bind(context, agent, start)?;

    if let Some(tightening) = joined
        .as_ref()
        .and_then(|it| launching::tightening(context, it, &options.chosen))
    {
        launch.set(stricter::VARIABLE, tightening);
    }
    if joined.is_none() && !options.plain {
        launchers::add_to_session(context, &agent)?;
    }
    if let (true, Some(id)) = (options.command.is_empty(), agent.id()) {
        shells::show_agent_in_prompt(agent.state()?, id, &mut launch);
    }

    let to_gateway = super::gateway::start_beside(context, &agent, &mut launch)?;
    let warnings = program.adapt(context, &agent, &mut launch)?;
    for (name, value) in to_gateway {
        launch.set(&name, value);
    }
    banner::show(
        context,
        &agent,
        warnings,
        Output::for_stream(context, &io::stderr()),
    );
    program.become_it(launch, joined.is_none())
}

/// We were started as a [launcher](launchers), under the name of `host`.
pub fn launch(context: &Context, host: Host, args: &[String]) -> Result<()> {
    let program = Program {
        name: host.name(),
        args,
        host: Some(host),
    };
    let (state, session) = session::current(context, Lookup::Thorough)?;
    let is_new = session.is_none();

    let chosen = match Enabled::read(&state, host)? {
        _ if host.runs_no_model(args) => None,
        _ if !is_new => Some((
            Agent::find_or_default(context, &Choice::Implicit)?,
            Choices::default(),
        )),
        Some(enabled) => {
            launching::offer_manifest(context, &state)?;
            Some(enabled.choose(context, &state)?)
        }
        None => None,
    };
    let Some((agent, choices)) = chosen else {
        let mut real = Launch::program(host.name()).with_args(args);
        launchers::aim_at_real(context, host.name(), &mut real)?;
        return Err(PreparedCommand::from(real).hand_over());
    };

    let Bound { agent, mut launch } = program.bind(context, agent, program.start(choices, None))?;
    let warnings = program.adapt(context, &agent, &mut launch)?;
    if is_new {
        launchers::add_to_session(context, &agent)?;
        banner::show(
            context,
            &agent,
            warnings,
            Output::for_stream(context, &io::stderr()),
        );
    }
    program.become_it(launch, is_new)
}

impl Program<'_> {
    fn start(&self, mut choices: Choices, approvals: Option<session::Approvals>) -> Start {
        choices.may_detach = self.host.is_some_and(|host| host.may_detach(self.args));
        Start {
            binding: Binding::ProcessTree,
            approvals,
            choices,
        }
    }

    fn bind(&self, context: &Context, agent: Agent, start: Start) -> Result<Bound> {
        let mut bound = sessions::bind(context, agent, start, text::to_path(self.name))?;
        bound.launch.args = self.args.to_vec();

        // By its bare name, a host would be found as a launcher.
        if Host::all().any(|host| host.name() == self.name) {
            let mut in_session = context.clone();
            let path = bound.launch.variable(context, "PATH").map(str::to_owned);
            in_session.replace_variable("PATH", path);
            launchers::aim_at_real(&in_session, self.name, &mut bound.launch)?;
        }
        Ok(bound)
    }

    /// Returns what the operator should know about it.
    fn adapt(&self, context: &Context, agent: &Agent, launch: &mut Launch) -> Result<Vec<Note>> {
        let Some(host) = self.host else {
            hosts::start_plain(launch);
            let login_shell = banner::login_shell(context, launch)?;
            return Ok(login_shell
                .into_iter()
                .chain(banner::running_tmux(launch))
                .collect());
        };

        hosts::adapt(context, agent, host, launch)?;
        Ok(hosts::inspect(context, agent, host, self.args))
    }

    /// A new session first gets a process to lead it.
    fn become_it(&self, mut launch: Launch, is_new: bool) -> Result<()> {
        if is_new {
            let program = text::from_os(launch.path());
            let leader = launch.for_program(context::own_path()?);
            launch = leader.with_args(&[LEAD, &program]).with_args(&launch.args);
        }
        Err(PreparedCommand::from(launch).hand_over())
    }
}

/// Runs a new session's program as our child, between the session's two checkpoints.
///
/// `run` executes this rather than calling it. Its own environment has the operator's tokens, which the session could
/// read in `/proc` for as long as that process lived.
pub(super) fn lead(context: &Context, program: &str, args: &[String]) -> Result<()> {
    // It gets the environment as it came, with the fence still up.
    let mut launch = Launch::program(text::to_path(program)).with_args(args);
    let host = Host::from_program(program);
    let agent = &Agent::find_or_default(context, &Choice::Implicit)?;
    let checkpoints = Checkpoints {
        context,
        agent,
        hidden: host.and_then(|host| hosts::hidden::at_launch(context, host, &mut launch)),
    };
    checkpoints.begin(program, args)?;
    summary::as_session_begins(checkpoints.agent);

    let status = PreparedCommand::from(launch).run();
    checkpoints.end(status.as_ref().is_ok_and(|it| it.code().is_none()));
    tell_of_missing_layers(agent);
    summary::as_session_ends(context, checkpoints.agent);
    shim::exit_like(status?)
}

/// What a line was told of them has reached only the model.
fn tell_of_missing_layers(agent: &Agent) {
    let (Ok(state), Some(session)) = (agent.state(), &agent.session) else {
        return;
    };
    for gap in Host::all().flat_map(|host| Layers::of(state, session, host).gaps()) {
        failure::say(&format!("warning: {}; {}", gap.text, gap.fix));
    }
}

pub(super) fn shellenv(context: &Context, choice: &Choice) -> Result<()> {
    let agent = Agent::find_or_default(context, choice)?;
    let start = Start::plain(Binding::Variables);
    let bound = sessions::bind(context, agent, start, PathBuf::new())?;

    let changes = bound.launch.changes();
    let script: String = changes
        .map(|(name, value)| script::assignment(name, value))
        .collect();
    // A shell remembers where it last found git.
    print(&(script + "hash -r 2>/dev/null || true;\n"))
}

pub(super) fn mcp(context: &Context, choice: &Choice) -> Result<()> {
    let (state, session) = session::current(context, Lookup::Thorough)?;
    let is_free = session.is_none() && choice.follows_directory();
    let enabled = is_free.then(|| hosts::host_above(&state)).flatten();
    let is_new = session.is_none() && enabled.is_none();

    let Bound { agent, mut launch } = match enabled {
        // The host's session may have yet to start, so each call looks for it.
        Some((_, enabled)) => {
            let mut launch = Launch::program(context::own_path()?);
            launch.set_path(mcp::SERVER_START_VARIABLE, context.folder()?);
            let (agent, _) = enabled.choose(context, &state)?;
            Bound { agent, launch }
        }
        None => {
            let agent = Agent::find_or_default(context, choice)?;
            let start = Start::plain(Binding::ProcessTree);
            sessions::bind(context, agent, start, context::own_path()?)?
        }
    };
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
