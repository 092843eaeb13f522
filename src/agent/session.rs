//! The record of a session: the work of one agent, from one launch.
//!
//! A session that `run` starts is named after the process that `run` became, so it is found by walking up the tree,
//! whatever has been done to the environment variables. One that a host's hook starts is named by the host's own id,
//! since a daemon's jobs share one tree. Its processes find it by a variable, as do those that cannot see a tree: one
//! that has left it, one in a sandbox, and a shell that `shellenv` has bound. Where a program drops that variable, the
//! session's directory on PATH still names it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use shim::ProcessId;

use super::Reference;
use super::choices::Choices;
use crate::context::{self, Context};
use crate::failure::{Failure, Result};
use crate::state::State;
use crate::text;

/// Holds the path of the session's record.
pub const VARIABLE: &str = "AGENT_SYSTEM_SESSION";
/// Holds a secret of the session. Anyone can name a record, but only the session's own processes know this.
pub const PROOF_VARIABLE: &str = "AGENT_SYSTEM_SESSION_PROOF";

/// How long the record of a session is kept once its first process has gone.
const KEPT_SECONDS: u64 = 30 * 24 * 3600;
/// Begins the id of a session that no process leads.
const SHELL_PREFIX: &str = "shell-";
/// Ends the id of the session that takes an enabled host's lines when no other can be started for them.
const UNHOOKED_SUFFIX: &str = "-unhooked";
/// In that session it holds the directory where a line began.
pub const LINE_START_VARIABLE: &str = "AGENT_SYSTEM_LINE_START";
/// The session's directory on PATH, beside its record.
const ON_PATH: &str = "bin";
const SWEEP_MARKER: &str = "sessions/.swept";
const SWEEP_SECONDS: u64 = 24 * 3600;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Approvals {
    /// `ask` waits for the operator
    #[default]
    Guarded,
    /// `ask` is allowed
    Full,
}

/// Release 0.1.0 stored only the fields up to `git_globals`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    pub agent: Reference,
    pub approvals: Approvals,
    /// The operator's directories at launch, which a new HOME does not move.
    pub home: Option<String>,
    pub config_folder: Option<String>,
    #[serde(default)]
    pub gh_folder: Option<String>,
    /// Every file that could then have been the operator's global git configuration.
    #[serde(default)]
    pub git_globals: Option<Vec<String>>,
    /// By the file system's clock, so that it can be compared with when a repository was made.
    #[serde(default)]
    pub started: Option<SystemTime>,
    /// The top of the work tree that it started in.
    #[serde(default)]
    pub start_repository: Option<String>,
    /// The directory that it started in.
    #[serde(default)]
    pub start_directory: Option<String>,
    /// What `origin` in `github.repositories` stood for there, at that moment.
    #[serde(default)]
    pub origins: Option<Vec<String>>,
    #[serde(default)]
    pub proof_digest: Option<String>,
    /// Of the tokens that were in the agent's environment variables at launch.
    #[serde(default)]
    pub token_digests: Vec<String>,
    /// Of the GitHub tokens in variables at launch that the session may not have, each with that variable's name.
    #[serde(default)]
    pub launch_token_digests: BTreeMap<String, String>,
    #[serde(default)]
    pub choices: Choices,
    /// For an installed agent with several clones: the one that it works in.
    #[serde(default)]
    pub workspace: Option<String>,
    /// The directory of its broker.
    #[serde(default)]
    pub broker: Option<String>,
    /// Its broker holds variables that a manifest may name.
    #[serde(default)]
    pub holds_variables: bool,
    /// It was started in CI, where nobody answers a request.
    #[serde(default)]
    pub is_unattended: bool,
}

/// What ties a session's processes together.
#[derive(Clone, PartialEq, Eq)]
pub enum Binding {
    /// They descend from this very process.
    ProcessTree,
    /// They have its environment variables.
    Variables,
    /// A host puts each of its lines into the session with this id. It is live while the host's process runs.
    Host {
        id: String,
        process: Option<ProcessId>,
    },
}

/// How a session was started, which its id shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// By `run` or a launcher. The id names the process that leads it.
    Led,
    /// By `shellenv`. Nothing can tell when it ends.
    Shell,
    /// By an enabled host's hook or line. The id has the host's own.
    Hosts,
    /// By `enable`, for all the lines of a host that can start no session.
    Unhooked,
}

impl Kind {
    pub fn of(id: &str) -> Self {
        if id.starts_with(|c: char| c.is_ascii_digit()) {
            Self::Led
        } else if id.starts_with(SHELL_PREFIX) {
            Self::Shell
        } else if id.ends_with(UNHOOKED_SUFFIX) {
            Self::Unhooked
        } else {
            Self::Hosts
        }
    }
}

/// The id of a host's [`Kind::Unhooked`] session.
pub fn unhooked_id(host: &str) -> String {
    format!("{host}{UNHOOKED_SUFFIX}")
}

/// How far to go in looking for a session.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Lookup {
    #[default]
    Thorough,
    /// Take the environment variable's word. Only for what any agent may do anyway.
    Quick,
}

impl Session {
    pub fn record_name(&self) -> String {
        record_name(&self.id)
    }

    /// The name below the state of a file that belongs to it.
    pub fn file(&self, name: &str) -> String {
        format!("sessions/{}/{name}", self.id)
    }

    /// Its directory on PATH, which has a launcher for each host.
    pub fn directory_on_path(&self) -> String {
        self.file(ON_PATH)
    }

    pub fn start(&mut self, state: &State, proof: &str) -> Result<()> {
        if state
            .age(SWEEP_MARKER)
            .is_none_or(|age| age > SWEEP_SECONDS)
        {
            remove_old_records(state);
            state.write_bytes(SWEEP_MARKER, b"")?;
        }

        let directory = state.folder(&format!("sessions/{}", self.id))?;
        // A host's session that is resumed began when it first did.
        let earlier = read(state, &self.id).ok().flatten();
        let made = directory.metadata().and_then(|it| it.modified()).ok();
        self.started = earlier.and_then(|it| it.started).or(made);

        self.proof_digest = Some(text::digest([proof]));
        state.write_bytes(&self.file("proof"), proof.as_bytes())?;
        state.write(&self.record_name(), self)
    }

    pub fn live(state: &State) -> Vec<Self> {
        let ids = state.names("sessions").into_iter();
        ids.filter(|id| is_live(state, id))
            .filter_map(|id| read(state, &id).ok()?)
            .collect()
    }

    pub fn is_live(&self, state: &State) -> bool {
        is_live(state, &self.id)
    }

    /// Keeps it live for as long as a host's process runs, or until that [leaves](Self::leave).
    pub fn join(&self, state: &State, host: ProcessId) -> Result<()> {
        state.write_if_changed(&self.file(&format!("hosts/{}", process_key(host))), b"")
    }

    pub fn leave(&self, state: &State, host: ProcessId) {
        state.remove(&self.file(&format!("hosts/{}", process_key(host))));
    }

    /// Where it began: the work tree, or else the directory.
    pub fn start_place(&self) -> Option<&str> {
        self.start_repository
            .as_deref()
            .or(self.start_directory.as_deref())
    }

    /// When it began, in seconds since 1970.
    pub fn start_seconds(&self) -> Option<u64> {
        Some(
            self.started?
                .duration_since(std::time::UNIX_EPOCH)
                .ok()?
                .as_secs(),
        )
    }

    pub fn kind(&self) -> Kind {
        Kind::of(&self.id)
    }

    /// Whether an enabled host has started it by itself, with no launch of ours.
    pub fn is_hosts_own(&self) -> bool {
        matches!(self.kind(), Kind::Hosts | Kind::Unhooked)
    }

    pub fn is_proved_by(&self, proof: &str) -> bool {
        self.proof_digest == Some(text::digest([proof]))
    }

    pub fn token_digest(&self, token: &str) -> String {
        text::digest([&self.id, token.trim()])
    }

    fn is_lenient(&self) -> bool {
        self.approvals == Approvals::Full || self.choices.observe
    }

    /// Whether this process is cut off from the session's tree by a PID namespace, and yet belongs to it.
    fn reaches_into_sandbox(&self, context: &Context) -> bool {
        let has_proof = context
            .variable(PROOF_VARIABLE)
            .is_some_and(|proof| self.is_proved_by(proof));

        has_proof && !self.id.ends_with(shim::process_scope())
    }
}

fn record_name(id: &str) -> String {
    format!("sessions/{id}/session.json")
}

/// The running processes that keep a session live: its first one, and each host that has joined it.
pub fn processes(state: &State, id: &str) -> Vec<ProcessId> {
    let mut keys = state.names(&format!("sessions/{id}/hosts"));
    keys.insert(0, id.to_owned());

    let processes = keys.iter().filter_map(|key| leader(key));
    processes.filter(|process| process.is_running()).collect()
}

pub fn is_live(state: &State, id: &str) -> bool {
    !processes(state, id).is_empty()
}

/// Whether it is known to be over. That cannot be told of a shell that `shellenv` has bound, nor from a sandbox.
pub fn has_ended(state: &State, id: &str) -> bool {
    let hosts = format!("sessions/{id}/hosts");
    let had_hosts = state.path(&hosts).exists();
    let are_hosts_in_sight = state.names(&hosts).iter().all(|key| leader(key).is_some());

    (leader(id).is_some() || had_hosts) && are_hosts_in_sight && !is_live(state, id)
}

pub fn read(state: &State, id: &str) -> Result<Option<Session>> {
    state.read(&record_name(id))
}

fn remove_old_records(state: &State) {
    for id in state.names("sessions") {
        let name = format!("sessions/{id}");
        let is_old = state.age(&name).is_some_and(|age| age > KEPT_SECONDS);
        // A shell that `shellenv` has bound cannot be told from one that has ended.
        let may_be_in_use = matches!(Kind::of(&id), Kind::Shell | Kind::Unhooked);

        if is_old && !may_be_in_use && !is_live(state, &id) {
            let _ = std::fs::remove_dir_all(state.path(&name));
        }
    }
}

/// A name for `process` that no process of another PID namespace, or of another boot, can have.
pub fn process_key(process: ProcessId) -> String {
    format!("{process}-{}", shim::process_scope())
}

/// The process that a key names, if that can be seen from here.
pub fn leader(key: &str) -> Option<ProcessId> {
    let scope = format!("-{}", shim::process_scope());
    key.strip_suffix(&scope)?.parse().ok()
}

pub fn new_id(binding: &Binding) -> Result<String> {
    match (binding, ProcessId::current()) {
        (Binding::Host { id, .. }, _) => Ok(id.clone()),
        (Binding::ProcessTree, Some(process)) => Ok(process_key(process)),
        _ => Ok(format!("{SHELL_PREFIX}{}", context::random_hex(8)?)),
    }
}

/// The state that this process uses, and its session if it has one.
pub fn current(context: &Context, lookup: Lookup) -> Result<(State, Option<Session>)> {
    let named = context
        .path_variable(VARIABLE)
        .or_else(|| record_on_path(context));
    let named_state = match named.as_deref().and_then(state_root_of) {
        Some(root) => Some(State::at(root.to_owned())?),
        None => None,
    };
    let own_state = State::locate(context);

    if lookup == Lookup::Thorough {
        let mut states: Vec<&State> = named_state.iter().chain(own_state.as_ref().ok()).collect();
        states.dedup();
        if let Some((state, session)) = find_in_ancestry(&states)? {
            return Ok((state.clone(), Some(session)));
        }
    }
    let Some(named) = named else {
        return Ok((own_state?, None));
    };

    if let Some(state) = named_state
        && let Some(id) = named.parent().and_then(Path::file_name)
        && let Some(mut session) = read(&state, &text::from_os(id))?
    {
        // Anyone can set a variable, so by itself it never loosens anything.
        if session.is_lenient() && !session.reaches_into_sandbox(context) {
            session.approvals = Approvals::Guarded;
            session.choices.observe = false;
        }
        return Ok((state, Some(session)));
    }

    Err(
        Failure::setup(format!("{VARIABLE} names a session that does not exist"))
            .fix("start a new one with `agent-system run`, from a new shell"),
    )
}

/// The state, for a command that only reads it or that any agent may run.
pub fn state(context: &Context) -> Result<State> {
    current(context, Lookup::Quick).map(|(state, _)| state)
}

/// The secret of this process's session. To name a session's record in a variable is not enough to get it.
pub fn proof(context: &Context) -> Option<String> {
    if let Some(proof) = context.variable(PROOF_VARIABLE) {
        return Some(proof.to_owned());
    }

    let mut unnamed = context.clone();
    unnamed.variables.remove(VARIABLE);
    let (state, session) = current(&unnamed, Lookup::Thorough).ok()?;
    let stored = state.read_bytes(&session?.file("proof")).ok()??;
    Some(text::from_bytes(&stored))
}

/// The record of the session whose directory is on PATH.
fn record_on_path(context: &Context) -> Option<PathBuf> {
    let entries = context.variable("PATH")?.split(':');
    let mut directories = entries.filter(|entry| entry.contains("/sessions/"));
    directories.find_map(|directory| {
        let record = text::to_path(directory.strip_suffix(ON_PATH)?).join("session.json");
        record.exists().then_some(record)
    })
}

fn state_root_of(record: &Path) -> Option<&Path> {
    record.ancestors().nth(3).filter(|root| root.is_absolute())
}

/// The ids that the sessions of this process and of each one above it would have. The walk takes a file of `/proc` for
/// each, and one call may look for its session several times.
static ANCESTORS: LazyLock<Vec<String>> =
    LazyLock::new(|| ProcessId::ancestry().map(process_key).collect());

fn find_in_ancestry<'a>(states: &[&'a State]) -> Result<Option<(&'a State, Session)>> {
    let states: Vec<&State> = states
        .iter()
        .copied()
        .filter(|state| state.path("sessions").exists())
        .collect();
    if states.is_empty() {
        return Ok(None);
    }

    // The outermost wins, so that nothing started inside a session can loosen it.
    for id in ANCESTORS.iter().rev() {
        for state in &states {
            if let Some(session) = read(state, id)? {
                return Ok(Some((state, session)));
            }
        }
    }
    Ok(None)
}

/// For the commands that widen an agent's rights.
pub fn refuse_if_bound(context: &Context, command: &str) -> Result<State> {
    match current(context, Lookup::Thorough) {
        Ok((state, None)) => return Ok(state),
        Err(failure) if context.variable(VARIABLE).is_none() => return Err(failure),
        _ => {}
    }

    let refusal = Failure::refused(format!(
        "`agent-system {command}` is for the operator, and is refused in a bound session"
    ))
    .hint(
        "instead",
        "ask the operator to run it in a terminal of their own",
    );
    if context.variable("TMUX").is_none() && context.variable("STY").is_none() {
        return Err(refusal);
    }
    Err(refusal.hint(
        "operator",
        "a tmux or screen server that was started in a session passes that session on to every later window; \
         use a terminal outside it, or start a new server there, as with `tmux -L operator`",
    ))
}
