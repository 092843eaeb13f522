//! Starting a session: its record, and the environment that binds a program to it.
//!
//! `run`, `shellenv` and `mcp` all start one. Inside a session they join the one that is there.

pub mod checkpoints;
pub mod shells;

use std::collections::BTreeMap;
use std::path::PathBuf;

use shim::ProcessId;

use crate::agent::choices::Choices;
use crate::agent::session::{self, Approvals, Binding, Session};
use crate::agent::{Agent, Reference, operators_gh, shims, variables};
use crate::context::{self, Context};
use crate::credentials::broker;
use crate::failure::{Failure, Result};
use crate::identity::fence;
use crate::launch::Launch;
use crate::{git, state, text};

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
    /// `None` takes the default, or that of the session which is joined.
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

pub fn bind(context: &Context, agent: Agent, start: Start, program: PathBuf) -> Result<Bound> {
    let mut launch = Launch::program(program);
    launch.inherit_from(context);

    let is_new = agent.session.is_none();
    let (agent, session) = match agent.session.clone() {
        Some(session) => {
            if start.approvals.is_some_and(|it| it != session.approvals) {
                return Err(Failure::refused(
                    "the approval mode was chosen when this session began, and cannot be changed from inside it",
                ));
            }
            (agent, session)
        }
        None => begin(context, agent, start, &mut launch)?,
    };

    let state = agent.state()?;
    for name in variables::withheld(&agent, context) {
        launch.unset(&name);
    }
    launch.set_path(state::HOME_VARIABLE, &state.root);
    launch.set_path(session::VARIABLE, &state.path(&session.record_name()));

    let shims = shims::ensure(state)?;
    launch.set("PATH", search_path(context, &agent, shims.clone())?);
    shells::keep_shims_first(context, state, &shims, &mut launch)?;
    fence::raise(context, &agent, &mut launch)?;
    if is_new {
        let guarded = withheld_identity(&agent).iter().copied();
        let guarded = guarded.chain(["GH_CONFIG_DIR"]);
        shells::keep_out_of_start_up_files(context, guarded, &mut launch);
    }
    Ok(Bound { agent, launch })
}

fn begin(
    context: &Context,
    agent: Agent,
    start: Start,
    launch: &mut Launch,
) -> Result<(Agent, Session)> {
    let proof = context::random_hex(16)?;
    let start_repository = context
        .folder
        .as_deref()
        .and_then(crate::git::Repository::top_around);

    let mut session = Session {
        id: session::new_id(start.binding)?,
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
        proof_digest: Some(text::digest([&proof])),
        token_digests: Vec::new(),
        launch_token_digests: BTreeMap::new(),
        choices: start.choices,
    };
    let names = variables::of_token(&agent.manifest).into_iter();
    let tokens = names.filter_map(|name| context.variable(name));
    session.token_digests = tokens.map(|token| session.token_digest(token)).collect();
    for (name, token) in variables::github_tokens(&agent, context) {
        let digest = session.token_digest(token);
        session.launch_token_digests.insert(digest, name);
    }

    if let Some(top) = &start_repository {
        session.origins =
            crate::git::origins(context, &agent.clone().in_session(session.clone()), top)?;
    }
    session.start(agent.state()?)?;
    let agent = agent.in_session(session.clone());

    launch.set(session::PROOF_VARIABLE, proof);
    for name in withheld_identity(&agent) {
        launch.unset(name);
    }

    let owner = match start.binding {
        Binding::ProcessTree => ProcessId::current(),
        Binding::Variables => shim::terminal_session(),
    };
    launch.set_or_unset(broker::VARIABLE, broker::start(&agent, owner)?.as_deref());
    Ok((agent, session))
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

/// The shims, then `environment.path-prepend`, then the operator's PATH.
fn search_path(context: &Context, agent: &Agent, shims: PathBuf) -> Result<String> {
    let mut directories = vec![shims];
    for directory in agent.manifest.environment.path_prepend.iter() {
        directories.push(agent.resolve_path(context, directory));
    }

    let inherited = context.search_path();
    let front = directories.clone();
    directories.extend(std::env::split_paths(&inherited).filter(|it| !front.contains(it)));

    // Our messages name `agent-system undo`, which must then be found.
    if which::which_in("agent-system", Some(&inherited), ".").is_err() {
        directories.extend(context::own_path()?.parent().map(PathBuf::from));
    }

    let path = std::env::join_paths(directories).map_err(|_| {
        Failure::setup(
            "the shims' folder or an environment.path-prepend has a `:`, which PATH cannot hold",
        )
    })?;
    Ok(text::from_os(path))
}
