//! The broker: a small process beside a session that holds its secrets.
//!
//! It does two jobs. It holds the variables that the session must not have: the token, 1Password's own credential, an
//! App's key. And it goes to the secret stores, and keeps each answer in memory, so that a hundred gh calls read the
//! store once.
//!
//! A call that cannot reach it goes to the source itself, and fails with advice if that needs what only the broker has.
//! This module is the side that asks. `brokering` is the side that answers.

pub(super) mod pipes;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::SystemTime;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::op::Item;
use super::{Need, Token};
use crate::agent::Agent;
use crate::agent::session::{self, Lookup};
use crate::context::Context;
use crate::failure::{Failure, FailureKind, Result};
use crate::text;
use crate::trace::trace;

/// Holds the path of its directory.
pub const VARIABLE: &str = "AGENT_SYSTEM_BROKER";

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
pub(super) struct Question<Q> {
    pub query: Q,
    /// The session's secret.
    pub proof: Option<String>,
    /// When the caller began to wait. The broker may read the question much later.
    pub asked_at: SystemTime,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Value(Option<String>),
    Failed {
        is_unreachable: bool,
        cause: String,
        fixes: Vec<String>,
    },
    /// The caller is not of its session.
    Refused,
}

type Replier = Box<dyn Fn(&[u8]) -> Option<Reply> + Send + Sync>;
/// A gateway's own broker. A sandbox could open any pipe that led to it.
pub(super) static IN_PROCESS: OnceLock<Replier> = OnceLock::new();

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
    let reply = match IN_PROCESS.get().and_then(|reply_to| reply_to(&question)) {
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

pub(super) fn digest(token: &str) -> String {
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
