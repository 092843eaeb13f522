//! The broker: a small process beside a session that goes to the secret stores for it.
//!
//! It does two jobs. It holds what the session must not have, such as 1Password's own credential or an App's key in an
//! environment variable. And it keeps each answer in memory, so that a hundred gh calls read the store once.
//!
//! A call never depends on reaching it, since a host's sandbox may refuse every socket. It then goes to the source
//! itself, and fails with advice if that needs what only the broker has.

mod memory;
mod server;

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use manifest_schema::SetValue;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
pub use server::serve;
use shim::ProcessId;

use super::onepassword::Item;
use super::{Need, Token, source};
use crate::agent::{Agent, Reference, session};
use crate::context::{self, Context};
use crate::failure::{Failure, FailureKind, Result};
use crate::launch::Launch;
use crate::trace::trace;
use crate::{state, text};

/// Holds the path of its socket.
pub const VARIABLE: &str = "AGENT_SYSTEM_BROKER";
/// Several stores may be asked in turn, each with a minute for a person to unlock it.
const TIME_LIMIT: Duration = Duration::from_secs(180);

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Query {
    OnePassword(Item),
    Token(Need),
    /// GitHub has rejected the token with this digest.
    Rejected(String),
}

#[derive(Serialize, Deserialize)]
struct Question<Q> {
    query: Q,
    /// The session's secret, for a process that has left its tree.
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

/// What a broker is started for.
#[derive(Serialize, Deserialize)]
struct Assignment {
    agent: Reference,
    /// It lives as long as this process does.
    owner: String,
}

/// Starts a broker that lives as long as `owner`, if the agent has any use for one, and returns its socket.
pub fn start(agent: &Agent, owner: Option<ProcessId>) -> Result<Option<String>> {
    let (Some(owner), Some(reference)) = (owner, agent.reference()) else {
        return Ok(None);
    };
    if !source::of(agent).is_brokered() && onepassword_items(agent).is_empty() {
        return Ok(None);
    }

    let assignment = serde_json::json!(Assignment {
        agent: reference,
        owner: owner.to_string(),
    });
    // Through a shell that ends at once, so that the broker is no child of whatever this process becomes.
    let binary = text::from_os(context::own_path()?);
    let mut launch = Launch::program("/bin/sh")
        .with_args(&["-c", r#""$@" &"#, "sh", &binary, "broker"])
        .with_args(&[assignment.to_string()]);

    launch.unset(VARIABLE);
    let state = agent.state()?;
    launch.set_path(state::HOME_VARIABLE, &state.root);
    if let Some(session) = &agent.session {
        launch.set_path(session::VARIABLE, &state.path(&session.record_name()));
    }

    // Without one, each call goes to the source itself.
    let socket = first_line_of(&launch).ok().filter(|it| !it.is_empty());
    if socket.is_none() {
        trace!("the broker did not start");
    }
    Ok(socket)
}

fn first_line_of(launch: &Launch) -> io::Result<String> {
    let mut shell = launch
        .command()
        .process_group(0)
        .stdin(Stdio::null())
        .stderr(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()?;

    let mut line = Vec::new();
    if let Some(stdout) = shell.stdout.take() {
        BufReader::new(stdout).read_until(b'\n', &mut line)?;
    }
    shell.wait()?;
    Ok(text::from_bytes(&line).trim_end().to_owned())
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

/// Whether this process was given a broker.
pub fn is_expected(context: &Context) -> bool {
    context.variable(VARIABLE).is_some()
}

/// `None` if there is no broker that can be reached and that answers us.
pub(super) fn ask(context: &Context, query: &Query) -> Option<Result<Option<SecretString>>> {
    let socket = context.path_variable(VARIABLE)?;
    let question = Question {
        query,
        proof: context.variable(session::PROOF_VARIABLE).map(str::to_owned),
        asked_at: SystemTime::now(),
    };

    trace!("asking the broker");
    match exchange(&socket, &question) {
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

fn exchange(socket: &Path, question: &Question<&Query>) -> io::Result<Reply> {
    let mut stream = UnixStream::connect(socket)?;
    stream.set_read_timeout(Some(TIME_LIMIT))?;

    writeln!(stream, "{}", serde_json::json!(question))?;
    Ok(serde_json::from_reader(BufReader::new(stream))?)
}

fn digest(token: &str) -> String {
    text::digest(["token", token])
}

/// Whether the broker had kept `token`.
pub fn forget(context: &Context, token: &Token) -> bool {
    let query = Query::Rejected(digest(token.secret().expose_secret()));
    matches!(ask(context, &query), Some(Ok(Some(_))))
}

const ADVICE: &str = "the session's broker cannot be reached from here: let the host's sandbox use unix sockets \
    (Codex: sandbox_workspace_write.network_access; Claude Code: sandbox.network.allowAllUnixSockets), \
    or keep the credential in a file";

/// For a source that failed in a session, where the broker might have succeeded.
pub(super) fn with_advice(failure: Failure) -> Failure {
    failure.hint("or", ADVICE)
}

/// For a source that needs the environment variable `name`, which a session does not get.
pub(super) fn out_of_reach(name: &str) -> Failure {
    Failure::setup(format!("{name} is kept out of the session")).fix(ADVICE)
}
