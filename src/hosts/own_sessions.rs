//! The sessions of an enabled host, each of which is known by the host's own id for it.

use std::path::{Path, PathBuf};

use manifest_schema::Preset;
use serde::{Deserialize, Serialize};
use shim::ProcessId;

use super::adaptation::Note;
use super::host::Host;
use super::launchers;
use crate::agent::choices::Choices;
use crate::agent::operator_login::OperatorLogin;
use crate::agent::session::{self, Binding, Kind, Session};
use crate::agent::{Agent, AgentKind, Choice, Reference, operators_gh, workspaces};
use crate::context::Context;
use crate::credentials::operator;
use crate::failure::Result;
use crate::sessions::{self, Start, clones};
use crate::state::State;
use crate::text;

/// A hook or a line is started through these, so they are not the host's own process.
const GO_BETWEENS: [&str; 9] = [
    "agent-system",
    "bash",
    "busybox",
    "dash",
    "env",
    "fish",
    "sh",
    "timeout",
    "zsh",
];
/// How far above its hook, its line or its MCP server a host is looked for.
const MAX_DEPTH: usize = 5;
const MAX_ID_LENGTH: usize = 100;

/// What the operator chose at `enable`, for every later launch of one host.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Enabled {
    pub as_me: bool,
    pub preset: Option<Preset>,
    /// The agent outside every workspace. `None` is the embedded one.
    pub agent: Option<Reference>,
}

impl Enabled {
    pub(super) fn record_name(host: Host) -> String {
        format!("enabled/{}.json", host.name())
    }

    pub fn read(state: &State, host: Host) -> Result<Option<Self>> {
        state.read(&Self::record_name(host))
    }

    /// The agent and the choices for a session that starts here. A workspace's installed manifest comes first.
    pub fn choose(&self, context: &Context, state: &State) -> Result<(Agent, Choices)> {
        let mut choices = Choices {
            preset: self.preset,
            unaccepted: clones::unaccepted_manifest(context, state)?.map(text::from_os),
            ..Choices::default()
        };

        let here = context.folder.as_deref();
        let of_workspace = here.map(|it| workspaces::holding(state, it)).transpose()?;
        let reference = of_workspace.flatten().or(self.agent.clone());
        let choice = Choice::Exactly(reference.unwrap_or(Reference::Default));
        let agent = Agent::find_or_default(context, &choice)?;

        if self.as_me && !matches!(agent.kind, AgentKind::Account(_)) {
            choices.operator = Some(operators_login(context, &agent));
        }
        if !matches!(agent.kind, AgentKind::Default) {
            choices.give_way_to(&agent.manifest);
        }
        Ok((agent, choices))
    }
}

/// For a session that has started beside a manifest which nobody could be asked about.
pub fn unaccepted_note(choices: &Choices) -> Option<Note> {
    Some(Note::choice(
        format!(
            "{} is not installed, so only what it makes stricter applies",
            choices.unaccepted.as_ref()?
        ),
        "read it, run `agent-system install` in that workspace, and start a new session",
    ))
}

/// If the operator has logged out since, the session starts all the same, and a call that needs the login says so.
fn operators_login(context: &Context, agent: &Agent) -> OperatorLogin {
    operator::find_login(context, &agent.github_host()).unwrap_or_else(|_| OperatorLogin::Stored {
        gh_config_dir: text::from_os(operators_gh::find_directory(context).unwrap_or_default()),
        user: None,
    })
}

/// The nearest process above us that has the host's name.
fn named_process(host: Host) -> Option<ProcessId> {
    let is_named = |process: &ProcessId| {
        process
            .name()
            .is_some_and(|name| name.starts_with(host.name()))
    };
    ProcessId::ancestry().skip(1).take(MAX_DEPTH).find(is_named)
}

/// The process of the host that has called us. One that an interpreter runs has that interpreter's name.
pub(super) fn host_process(host: Host) -> Option<ProcessId> {
    let is_no_shell = |process: &ProcessId| {
        process
            .program()
            .is_some_and(|name| !GO_BETWEENS.contains(&name.as_str()))
    };
    named_process(host).or_else(|| ProcessId::ancestry().skip(1).find(is_no_shell))
}

/// The enabled host that has started this process as its MCP server, or as a call of that.
pub fn host_above(state: &State) -> Option<(Host, Enabled)> {
    let names: Vec<String> = ProcessId::ancestry()
        .skip(1)
        .take(MAX_DEPTH)
        .filter_map(ProcessId::name)
        .collect();
    let host = names
        .iter()
        .find_map(|name| Host::all().find(|host| name.starts_with(host.name())))?;
    Some((host, Enabled::read(state, host).ok()??))
}

/// The session for a call of our MCP server, which knows no id of the host's: the latest that this very host has
/// started in `directory`, or else one for the server's calls alone.
pub(super) fn for_server_call(
    context: &Context,
    state: &State,
    host: Host,
    directory: &Path,
) -> Result<Option<Session>> {
    let Some(process) = named_process(host) else {
        return Ok(None);
    };
    let mut candidates = Session::live(state);
    candidates.retain(|session| {
        let is_there = session
            .start_directory
            .as_deref()
            .is_some_and(|it| text::to_path(it) == directory);
        is_there && session::processes(state, &session.id).contains(&process)
    });
    if let Some(latest) = candidates.into_iter().max_by_key(|session| session.started) {
        return Ok(Some(latest));
    }

    let id = format!(
        "mcp-{process}-{}",
        &text::digest([text::from_os(directory)])[..8]
    );
    let found = find_or_start(&context.moved_to(directory.to_owned()), state, host, &id)?;
    Ok(found.map(|found| found.session))
}

/// `line.sh` makes the same name of an id that can stand in a file's.
fn session_id(host: Host, hosts_id: &str) -> String {
    let is_plain = hosts_id
        .bytes()
        .all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it));
    let id = format!("{}-{hosts_id}", host.name());

    match is_plain && hosts_id.len() <= MAX_ID_LENGTH && Kind::of(&id) == Kind::Hosts {
        true => id,
        false => format!("{}-{}", host.name(), &text::digest([hosts_id])[..32]),
    }
}

/// The session with the host's id, whether or not it is live.
pub(super) fn find(state: &State, host: Host, hosts_id: &str) -> Result<Option<Session>> {
    session::read(state, &session_id(host, hosts_id))
}

/// A session, and whether this call has started it.
pub(super) struct Found {
    pub session: Session,
    pub is_new: bool,
}

/// Starts the session unless it is live, so one that is resumed starts again. `None` if the host is not enabled.
pub(super) fn find_or_start(
    context: &Context,
    state: &State,
    host: Host,
    hosts_id: &str,
) -> Result<Option<Found>> {
    let id = session_id(host, hosts_id);
    let live = || -> Result<Option<Found>> {
        let session = session::read(state, &id)?.filter(|it| it.is_live(state));
        let session = session.filter(|it| sessions::script::path(state, it).exists());
        Ok(session.map(|session| Found {
            session,
            is_new: false,
        }))
    };
    if let Some(found) = live()? {
        return Ok(Some(found));
    }
    let Some(enabled) = Enabled::read(state, host)?.filter(|_| !hosts_id.is_empty()) else {
        return Ok(None);
    };

    // A host may send several events at once.
    let _lock = state.lock(&format!("sessions/{id}/lock"))?;
    if let Some(found) = live()? {
        return Ok(Some(found));
    }
    let process = host_process(host).or(ProcessId::ancestry().nth(1));
    let session = start(context, state, &enabled, Binding::Host { id, process })?;
    Ok(session.map(|session| Found {
        session,
        is_new: true,
    }))
}

fn start(
    context: &Context,
    state: &State,
    enabled: &Enabled,
    binding: Binding,
) -> Result<Option<Session>> {
    let (agent, choices) = enabled.choose(context, state)?;
    let start = Start {
        binding,
        approvals: None,
        choices,
    };

    let agent = sessions::bind(context, agent, start, PathBuf::new())?.agent;
    launchers::add_to_session(context, &agent)?;
    Ok(agent.session)
}

fn unhooked_id(host: Host) -> String {
    session::unhooked_id(host.name())
}

/// Starts the session that takes a host's lines where it has run no hook and its sandbox lets none be started.
pub(super) fn start_unhooked(
    context: &Context,
    state: &State,
    host: Host,
    enabled: &Enabled,
) -> Result<()> {
    let mut nowhere = context.clone();
    nowhere.folder = None;
    let binding = Binding::Host {
        id: unhooked_id(host),
        process: None,
    };
    start(&nowhere, state, enabled, binding).map(drop)
}

pub(super) fn end_unhooked(state: &State, host: Host) {
    let _ = std::fs::remove_dir_all(state.path(&format!("sessions/{}", unhooked_id(host))));
}

/// The session for a line whose hook has not started one. `None` if the host is not enabled.
pub(super) fn for_unhooked_line(
    context: &Context,
    state: &State,
    host: Host,
    hosts_id: &str,
) -> Result<Option<Session>> {
    match find_or_start(context, state, host, hosts_id) {
        Ok(Some(found)) => Ok(Some(found.session)),
        Ok(None) => session::read(state, &unhooked_id(host)),
        Err(failure) => match find(state, host, hosts_id)? {
            // From a sandbox, a session's host cannot be seen to run.
            Some(session) => Ok(Some(session)),
            None => session::read(state, &unhooked_id(host))?
                .ok_or(failure)
                .map(Some),
        },
    }
}
