//! Starting a session: its record, and the environment that binds a program to it.
//!
//! `run`, `shellenv`, `mcp` and an enabled host's hook all start one. Inside a session they join the one that is there.

pub mod checkpoints;
pub mod clones;
pub mod script;
pub mod shells;

use std::collections::BTreeMap;
use std::path::PathBuf;

use shim::ProcessId;

use crate::agent::choices::Choices;
use crate::agent::session::{self, Approvals, Binding, Session};
use crate::agent::variables::GH_TOKENS;
use crate::agent::{Agent, AgentKind, Reference, operators_gh, shims, variables};
use crate::context::{self, Context};
use crate::credentials::brokering;
use crate::credentials::{AllowedStep, Credentials, Step, broker};
use crate::failure::{Failure, Result};
use crate::identity::fence;
use crate::launch::Launch;
use crate::state::State;
use crate::{git, outgoing, state, text};

/// In a session these count as the command's own choice, so the operator's come along only where the agent commits as
/// the operator.
const OPERATORS_IDENTITY: [&str; 4] = [
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL",
];

/// How a session is to be started.
pub struct Start {
    pub binding: Binding,
    /// `None` takes the default.
    pub approvals: Option<Approvals>,
    pub choices: Choices,
}

impl Start {
    pub fn plain(binding: Binding) -> Self {
        Self {
            binding,
            approvals: None,
            choices: Choices::default(),
        }
    }
}

/// A program in a session.
pub struct Bound {
    /// As the session's commands will find it.
    pub agent: Agent,
    pub launch: Launch,
}

/// Starts a session for `program`. If `agent` is in one already, that is joined and `start` is not used.
pub fn bind(context: &Context, agent: Agent, start: Start, program: PathBuf) -> Result<Bound> {
    let mut launch = Launch::program(program);
    launch.inherit_from(context);

    let is_new = agent.session.is_none();
    let (agent, session) = match agent.session.clone() {
        Some(session) => (agent, session),
        None => begin(context, agent, start, &mut launch)?,
    };

    let state = agent.state()?;
    if is_new || !session.choices.keeps_token {
        for name in variables::withheld(&agent, context) {
            launch.unset(&name);
        }
    }
    launch.set_path(state::HOME_VARIABLE, &state.root);
    launch.set_path(session::VARIABLE, &state.path(&session.record_name()));

    let shims = shims::ensure(state)?;
    let first = [shims.clone(), state.path(&session.directory_on_path())];
    let prepended = agent.manifest.environment.path_prepend.iter();
    let prepended: Vec<PathBuf> = prepended
        .map(|it| agent.resolve_path(context, it))
        .collect();
    launch.set(
        "PATH",
        search_path(context, [&first, &prepended[..]].concat())?,
    );
    shells::keep_shims_first(context, state, &shims, &mut launch)?;
    let counted_file = fence::raise(context, &agent, &mut launch)?;

    if is_new {
        let guarded = withheld_identity(&agent).iter().copied();
        let guarded = guarded.chain(["GH_CONFIG_DIR"]);
        let mut credentials = Vec::new();
        if !session.choices.keeps_token {
            credentials.extend(
                GH_TOKENS
                    .into_iter()
                    .chain(variables::of_credentials(&agent.manifest)),
            );
        }
        shells::keep_out_of_start_up_files(context, guarded, &credentials, &mut launch);

        let fitting = script::Fitting {
            first: joined(&first)?,
            prepended: joined(&prepended)?,
            own_directory: text::from_os(own_directory()?),
            counted_file: text::from_os(counted_file),
        };
        script::write(state, &session, &launch, &fitting)?;
    }
    Ok(Bound { agent, launch })
}

/// The record of a session that would start here and now. Nothing is stored.
pub fn describe(context: &Context, agent: &Agent, start: Start) -> Result<Session> {
    let start_repository = context
        .folder
        .as_deref()
        .and_then(git::Repository::top_around);
    let clone = match &agent.kind {
        AgentKind::Installed(it) if it.first_workspace.is_some() => Some(it.workspace.clone()),
        _ => None,
    };

    let mut session = Session {
        id: session::new_id(&start.binding)?,
        agent: agent.reference().unwrap_or(Reference::Default),
        approvals: start.approvals.unwrap_or_default(),
        home: context.variable("HOME").map(str::to_owned),
        config_folder: agent.operator_config_folder().map(text::from_os),
        gh_folder: operators_gh::find_directory(context).map(text::from_os),
        git_globals: Some(operators_git_globals(context)),
        started: None,
        start_repository: start_repository.as_ref().map(text::from_os),
        start_directory: context.folder.as_ref().map(text::from_os),
        origins: None,
        proof_digest: None,
        token_digests: Vec::new(),
        launch_token_digests: BTreeMap::new(),
        choices: start.choices,
        workspace: clone,
        broker: None,
        holds_variables: false,
        is_unattended: context.is_in_ci(),
    };
    let names = variables::of_token(&agent.manifest).into_iter();
    let tokens = names.filter_map(|name| context.variable(name));
    session.token_digests = tokens.map(|token| session.token_digest(token)).collect();
    for (name, token) in variables::github_tokens(agent, context) {
        let digest = session.token_digest(token);
        session.launch_token_digests.insert(digest, name);
    }

    if let Some(top) = &start_repository {
        let choices = &session.choices;
        session.origins = match choices.stricter_preset.is_some() || choices.unaccepted.is_some() {
            true => Some(git::origins_at(context, agent, top)?),
            false => git::origins(context, &agent.clone().in_session(session.clone()), top)?,
        };
    }
    Ok(session)
}

fn begin(
    context: &Context,
    agent: Agent,
    start: Start,
    launch: &mut Launch,
) -> Result<(Agent, Session)> {
    let binding = start.binding.clone();
    let mut session = describe(context, &agent, start)?;
    let agent = agent.in_session(session.clone());
    let state = agent.state()?;

    let owner = match &binding {
        Binding::ProcessTree => ProcessId::current(),
        Binding::Variables => shim::terminal_session(),
        Binding::Host { .. } => None,
    };
    let host = match binding {
        Binding::Host { process, .. } => process,
        _ => None,
    };

    let hidden = hidden_variables(context, &agent);
    let held = held_variables(context, &agent, &hidden);
    // With no process to end with, the session's lines start their own brokers.
    let has_end = owner.or(host).is_some();
    let may_have_broker = !session.choices.has_gateway;
    session.holds_variables = may_have_broker && (!held.is_empty() || !has_end);
    let broker =
        brokering::Planned::for_agent(&agent, held)?.filter(|_| has_end && may_have_broker);
    session.broker = broker.as_ref().map(|it| it.address(state));

    let proof = context::random_hex(16)?;
    session.start(state, &proof)?;
    if let Some(host) = host {
        session.join(state, host)?;
    }
    let agent = agent.in_session(session.clone());

    if session.choices.keeps_token {
        put_token_in_variable(context, &agent, launch)?;
    }
    if let Some(broker) = broker {
        broker.start(context, &agent, owner)?;
    }

    launch.set(session::PROOF_VARIABLE, proof);
    launch.set_or_unset(broker::VARIABLE, session.broker.as_deref());
    for name in hidden
        .iter()
        .map(String::as_str)
        .chain(withheld_identity(&agent).iter().copied())
    {
        launch.unset(name);
    }
    Ok((agent, session))
}

/// The names of the variables that would show a credential. Some are not set here, but may be in a host's shell.
fn hidden_variables(context: &Context, agent: &Agent) -> Vec<String> {
    if agent
        .session
        .as_ref()
        .is_some_and(|it| it.choices.keeps_token)
    {
        return Vec::new();
    }

    let mut names = outgoing::variables_with_credentials(context, agent);
    let usual = GH_TOKENS
        .into_iter()
        .chain(variables::of_credentials(&agent.manifest));
    names.extend(usual.map(str::to_owned));
    names.sort();
    names.dedup();
    names
}

/// Those of `hidden` that are set, and that the agent's own calls may have.
fn held_variables(context: &Context, agent: &Agent, hidden: &[String]) -> Vec<String> {
    let withheld = variables::withheld(agent, context);
    let is_held = |name: &&String| context.variable(name).is_some() && !withheld.contains(name);
    hidden.iter().filter(is_held).cloned().collect()
}

/// For `--keep-token`, where the token is not in a variable that the session keeps.
fn put_token_in_variable(context: &Context, agent: &Agent, launch: &mut Launch) -> Result<()> {
    let mut names = variables::of_token(&agent.manifest).into_iter();
    if agent.operator_login().is_none() && names.any(|name| context.variable(name).is_some()) {
        return Ok(());
    }

    let step = AllowedStep::new(Step::KeepingToken, context, agent);
    if let Some(token) = Credentials::of(&step).optional_token()? {
        launch.set_secret(agent.github_host().token_variable(), token.secret());
    }
    Ok(())
}

/// Starts a broker for the shell that has called us, in a session that has none. Returns the script that tells it so.
pub fn lend_broker(context: &Context, agent: &Agent) -> Result<String> {
    let hidden = hidden_variables(context, agent);
    let held = held_variables(context, agent, &hidden);
    let mut script: String = hidden
        .iter()
        .map(|name| script::assignment(name, None))
        .collect();

    if let Some(broker) = brokering::Planned::for_agent(agent, held)? {
        script += &script::assignment(broker::VARIABLE, Some(&broker.address(agent.state()?)));
        broker.start(context, agent, ProcessId::ancestry().nth(1))?;
    }
    Ok(script)
}

/// Gives a host's hook the session's variables, as far as they bear on a verdict. PATH is left as it is.
pub fn assume_environment(context: &mut Context, state: &State, session: &Session) -> Result<()> {
    let record = text::from_os(state.path(&session.record_name()));
    if context.variable(session::VARIABLE) != Some(&record) {
        let proof = state.read_bytes(&session.file("proof"))?;
        context.replace_variable(
            session::PROOF_VARIABLE,
            proof.map(|it| text::from_bytes(&it)),
        );
        context.replace_variable(session::VARIABLE, Some(record));
        context.replace_variable(broker::VARIABLE, session.broker.clone());

        if session.choices.operator.is_none() || session.choices.author.is_some() {
            for name in OPERATORS_IDENTITY {
                context.replace_variable(name, None);
            }
        }
    }

    Ok(())
}

/// The variables that a session replaces, each with the one that keeps the operator's value.
const REPLACED: [(&str, &str); 4] = [
    ("BASH_ENV", "AGENT_SYSTEM_USUAL_BASH_ENV"),
    ("ZDOTDIR", "AGENT_SYSTEM_USUAL_ZDOTDIR"),
    ("GIT_SSH_COMMAND", git::ssh::USUAL_VARIABLE),
    ("CLAUDE_ENV_FILE", "AGENT_SYSTEM_USUAL_CLAUDE_ENV_FILE"),
];

/// The names of the variables that this process has from a session.
pub fn inherited_variables(context: &Context) -> impl Iterator<Item = &str> {
    let is_in_session = context.variable(session::VARIABLE).is_some();
    let is_sessions = |name: &&str| {
        name.starts_with("AGENT_SYSTEM_") || REPLACED.iter().any(|(it, _)| it == name)
    };
    context
        .variables
        .keys()
        .map(String::as_str)
        .filter(is_sessions)
        .filter(move |_| is_in_session)
}

/// The value that a variable of a session has for the operator. `context` has git's fence lifted already.
pub fn outside_session<'a>(
    context: &'a Context,
    session: &'a Session,
    name: &str,
) -> Option<&'a str> {
    if context.variable(session::VARIABLE).is_none() {
        return context.variable(name);
    }
    match REPLACED.iter().find(|(replaced, _)| *replaced == name) {
        Some((_, usual)) => context.variable(usual),
        None if name == "GH_CONFIG_DIR" => session.gh_folder.as_deref(),
        None if name.starts_with("AGENT_SYSTEM_") => None,
        None => context.variable(name),
    }
}

fn withheld_identity(agent: &Agent) -> &'static [&'static str] {
    if agent.commits_as_operator() {
        &[]
    } else {
        &OPERATORS_IDENTITY
    }
}

/// With and without each environment variable that moves them, since the session can unset those.
fn operators_git_globals(context: &Context) -> Vec<String> {
    let mut context = context.clone();
    let mut files = git::global_files(&context);
    for name in ["GIT_CONFIG_GLOBAL", "XDG_CONFIG_HOME"] {
        context.variables.remove(name);
        files.extend(git::global_files(&context));
    }

    let absolute = |file: &PathBuf| text::from_os(context.absolute(file));
    files.iter().map(absolute).collect()
}

/// `front`, then the operator's PATH.
fn search_path(context: &Context, front: Vec<PathBuf>) -> Result<String> {
    let inherited = context.search_path();
    let mut directories = front.clone();
    directories.extend(std::env::split_paths(&inherited).filter(|it| !front.contains(it)));

    // Our messages name `agent-system undo`, which must then be found.
    if which::which_in("agent-system", Some(&inherited), ".").is_err() {
        directories.push(own_directory()?);
    }
    joined(&directories)
}

fn own_directory() -> Result<PathBuf> {
    let mut path = context::own_path()?;
    path.pop();
    Ok(path)
}

fn joined(directories: &[PathBuf]) -> Result<String> {
    let path = std::env::join_paths(directories).map_err(|_| {
        Failure::setup(
            "the shims' folder or an environment.path-prepend has a `:`, which PATH cannot hold",
        )
    })?;
    Ok(text::from_os(path))
}
