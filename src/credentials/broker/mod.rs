//! The broker: a small process beside a session that holds its secrets.
//!
//! It does two jobs. It holds the variables that the session must not have: the token, 1Password's own credential, an
//! App's key. And it goes to the secret stores, and keeps each answer in memory, so that a hundred gh calls read the
//! store once.
//!
//! A call that cannot reach it goes to the source itself, and fails with advice if that needs what only the broker has.

mod memory;
mod pipes;
mod server;

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::SystemTime;

use manifest_schema::SetValue;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
pub use server::{serve, serve_in_process};
use shim::ProcessId;

use super::op::Item;
use super::{Need, Token, chosen_source};
use crate::agent::session::{self, Lookup};
use crate::agent::{Agent, Reference, variables};
use crate::context::{self, Context};
use crate::failure::{Failure, FailureKind, Result};
use crate::launch::Launch;
use crate::state::{self, State};
use crate::text;
use crate::trace::trace;

/// Holds the path of its directory.
pub const VARIABLE: &str = "AGENT_SYSTEM_BROKER";
/// Below `runtime`, which a host's sandbox is opened for.
const DIRECTORY: &str = "runtime/brokers";

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Query {
    OnePassword(Item),
    Token(Need),
    /// The variables that it holds for our own calls. The answer is a JSON object.
    HeldVariables,
    /// GitHub has rejected the token with this digest.
    Rejected(String),
}

#[derive(Serialize, Deserialize)]
struct Question<Q> {
    query: Q,
    /// The session's secret.
    proof: Option<String>,
    /// When the caller began to wait. The broker may read the question much later.
    asked_at: SystemTime,
}

#[derive(Serialize, Deserialize)]
enum Reply {
    Value(Option<String>),
    Failed {
        is_unreachable: bool,
        cause: String,
        fixes: Vec<String>,
    },
    /// The caller is not of its session.
    Refused,
}

/// What a broker reads on its stdin. On macOS any process of the user could read it in its arguments or variables.
#[derive(Serialize, Deserialize)]
struct Assignment {
    agent: Reference,
    /// Its directory, below the state.
    name: String,
    /// It lives as long as this process does, or a host that has joined its session.
    owner: Option<String>,
    /// The secret variables that are left out of its own environment.
    variables: BTreeMap<String, String>,
    /// The names of those that our own calls may have.
    held: Vec<String>,
}

/// A broker that has yet to be started. Its place is known first, so that a session's record can name it.
pub struct Planned {
    name: String,
    held: Vec<String>,
}

impl Planned {
    /// `None` if the agent has no use for one. `held` names the variables that it is to hold for our own calls.
    pub fn for_agent(agent: &Agent, held: Vec<String>) -> Result<Option<Self>> {
        if held.is_empty() && !has_store(agent) {
            return Ok(None);
        }
        let name = format!("{DIRECTORY}/{}", context::random_hex(8)?);
        Ok(Some(Self { name, held }))
    }

    pub fn address(&self, state: &State) -> String {
        text::from_os(state.path(&self.name))
    }

    /// Returns once it listens. It fails only if variables would be lost without it: otherwise each call goes to the
    /// source itself.
    pub fn start(self, context: &Context, agent: &Agent, owner: Option<ProcessId>) -> Result<()> {
        let state = agent.state()?;
        // Through a shell that ends at once, so that the broker is no child of whatever this process becomes.
        let binary = text::from_os(context::own_path()?);
        let script = r#"exec 3<&0; "$@" <&3 3<&- &"#;
        let mut launch =
            Launch::program("/bin/sh").with_args(&["-c", script, "sh", &binary, "broker"]);

        let mut secrets = BTreeMap::new();
        for name in [variables::withheld(agent, context), self.held.clone()].concat() {
            launch.unset(&name);
            secrets.extend(
                context
                    .variables
                    .get(&name)
                    .map(|value| (name, value.clone())),
            );
        }
        launch.unset(VARIABLE);
        launch.set_path(state::HOME_VARIABLE, &state.root);
        if let Some(session) = &agent.session {
            launch.set_path(session::VARIABLE, &state.path(&session.record_name()));
        }

        let is_needed = !self.held.is_empty();
        let assignment = Assignment {
            agent: agent.reference().unwrap_or(Reference::Default),
            name: self.name,
            owner: owner.map(|process| process.to_string()),
            variables: secrets,
            held: self.held,
        };
        match hand_over(&launch, &assignment) {
            Err(error) if is_needed => Err(Failure::setup(format!(
                "cannot start the broker that keeps the token out of the session: {error}"
            ))
            .fix("keep the state on a file system with named pipes, or use `run --keep-token`")),
            Err(error) => {
                trace!("the broker did not start: {error}");
                Ok(())
            }
            Ok(()) => Ok(()),
        }
    }
}

/// Starts the broker's process, and waits for the line that it prints once it listens.
fn hand_over(launch: &Launch, assignment: &Assignment) -> io::Result<()> {
    let mut shell = launch
        .command()
        .process_group(0)
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()?;

    if let Some(mut stdin) = shell.stdin.take() {
        stdin.write_all(&serde_json::to_vec(assignment)?)?;
    }
    let mut line = Vec::new();
    if let Some(stdout) = shell.stdout.take() {
        BufReader::new(stdout).read_until(b'\n', &mut line)?;
    }
    shell.wait()?;
    match line.is_empty() {
        true => Err(io::Error::other("it ended at once")),
        false => Ok(()),
    }
}

/// Whether a broker would keep what a secret store has given for this agent.
pub fn has_store(agent: &Agent) -> bool {
    chosen_source::of(agent).is_brokered() || !onepassword_items(agent).is_empty()
}

/// The secret references and the Environments that the manifest names. A broker reads no others.
fn onepassword_items(agent: &Agent) -> Vec<String> {
    // Without its manifest the agent has no credential, and each call that needs one says so.
    let Ok(manifest) = agent.manifest_for_credentials() else {
        return Vec::new();
    };

    let environment = &manifest.environment;
    let mut items: Vec<String> = environment.op.iter().map(|id| id.to_string()).collect();
    for value in environment.set.values() {
        if let SetValue::Secret(secret) = value {
            items.push(secret.from_op.to_string());
        }
    }
    items
}

/// The directory of this process's broker. Where a host has dropped the variable, the session's record has it.
fn address(context: &Context) -> Option<PathBuf> {
    if let Some(directory) = context.variables.get(VARIABLE) {
        return (!directory.is_empty()).then(|| text::to_path(directory));
    }
    let (_, session) = session::current(context, Lookup::Thorough).ok()?;
    Some(text::to_path(&session?.broker?))
}

/// Whether this process was given a broker.
pub fn is_expected(context: &Context) -> bool {
    address(context).is_some()
}

/// Whether it was given one that no longer listens.
pub(super) fn has_ended(context: &Context) -> bool {
    address(context).is_some_and(|directory| !pipes::has_listener(&directory))
}

/// `None` if there is no broker that can be reached and that answers us.
pub(super) fn ask(context: &Context, query: &Query) -> Option<Result<Option<SecretString>>> {
    let directory = address(context)?;
    let question = serde_json::json!(Question {
        query,
        proof: session::proof(context),
        asked_at: SystemTime::now(),
    });

    trace!("asking the broker");
    let question = question.to_string().into_bytes();
    let reply = match server::reply_in_process(&question) {
        Some(reply) => Ok(reply),
        None => {
            pipes::ask(&directory, &question).and_then(|line| Ok(serde_json::from_slice(&line)?))
        }
    };
    match reply {
        Ok(Reply::Value(value)) => Some(Ok(value.map(Into::into))),
        Ok(Reply::Failed {
            is_unreachable,
            cause,
            fixes,
        }) => {
            let kind = if is_unreachable {
                FailureKind::Unreachable
            } else {
                FailureKind::Setup
            };
            Some(Err(fixes
                .into_iter()
                .fold(Failure::new(kind, cause), Failure::fix)))
        }
        Ok(Reply::Refused) => None,
        Err(error) => {
            trace!("the broker cannot be reached: {error}");
            None
        }
    }
}

/// `context`, with the variables that the broker holds for the agent. No program that we start inherits those.
pub fn with_held_variables(context: &Context, agent: &Agent) -> Context {
    let mut whole = context.clone();
    let holds_any = agent.session.as_ref().is_some_and(|it| it.holds_variables);

    if holds_any && let Some(Ok(Some(json))) = ask(context, &Query::HeldVariables) {
        let held: BTreeMap<String, String> =
            serde_json::from_str(json.expose_secret()).unwrap_or_default();
        for (name, value) in held {
            // One that a call sets for itself comes first, and is checked like any other token.
            if context.variable(&name).is_none() {
                whole.variables.insert(name, value);
            }
        }
    }
    whole
}

fn digest(token: &str) -> String {
    text::digest(["token", token])
}

/// Whether the broker had kept `token`.
pub fn forget(context: &Context, token: &Token) -> bool {
    let query = Query::Rejected(digest(token.secret().expose_secret()));
    matches!(ask(context, &query), Some(Ok(Some(_))))
}

const ADVICE: &str = "the session's broker cannot be reached: it ends with the session, and a sandbox must let calls write \
    to the state's `runtime`; start a new session, or keep the credential in a file";

/// For a source that failed in a session, where the broker might have succeeded.
pub(super) fn with_advice(failure: Failure) -> Failure {
    failure.hint("or", ADVICE)
}

/// For a source that needs the environment variable `name`, which a session does not get.
pub(super) fn out_of_reach(name: &str) -> Failure {
    Failure::setup(format!("{name} is kept out of the session")).fix(ADVICE)
}
