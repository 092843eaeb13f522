//! Requests: the commands that wait for the operator.

use manifest_schema::Class;
use serde::{Deserialize, Serialize};

use super::standing::AskedRule;
use super::{Fingerprint, record_name};
use crate::agent::Reference;
use crate::agent::known_sessions::short_id;
use crate::context::is_within;
use crate::failure::{Failure, Result, displayable};
use crate::state::State;

const REQUESTS: &str = "requests";
pub(super) const REQUEST_SECONDS: u64 = 24 * 3600;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub id: String,
    pub time: u64,
    pub agent: Option<String>,
    pub session: Option<String>,
    pub folder: String,
    /// With secrets masked and control characters escaped.
    pub command: String,
    pub family: String,
    pub class: Class,
    pub rules: Vec<String>,
    pub reasons: Vec<String>,
    pub at_stake: Option<String>,
    pub fingerprint: Fingerprint,
    /// What `approve --always` would lift, and for whom. Release 0.1.0 recorded neither.
    #[serde(default)]
    pub asked: Vec<AskedRule>,
    #[serde(default)]
    pub principal: String,
    /// The setting that asks, and the line that would change it.
    #[serde(default)]
    pub advice: Option<String>,
    /// What `run --name` called its session.
    #[serde(default)]
    pub name: Option<String>,
    /// `None` if `approve --run` cannot make the call again.
    #[serde(default)]
    pub rerun: Option<Rerun>,
    /// It had been denied already when it was read.
    #[serde(skip)]
    pub was_denied: bool,
}

/// All that it takes to make a call of git or gh again, besides its directory and its session. It holds no secret.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rerun {
    pub agent: Option<Reference>,
    pub program: String,
    pub args: Vec<String>,
    /// Those that steer it to a repository.
    pub variables: Vec<(String, Option<String>)>,
}

impl Request {
    pub fn record(&self, state: &State) -> Result<()> {
        state.sweep(REQUESTS, REQUEST_SECONDS);
        state.write(&record_name(REQUESTS, &self.id), self)
    }

    /// Oldest first.
    pub fn pending(state: &State) -> Vec<Self> {
        let mut requests: Vec<Self> = state.read_all(REQUESTS);
        requests.retain(|request| is_within(request.time, REQUEST_SECONDS));
        requests.sort_by_key(|request| request.time);
        requests
    }

    pub fn waiting(state: &State, id: &str) -> Result<Option<Self>> {
        let request: Option<Self> = state.read(&record_name(REQUESTS, id))?;
        Ok(request.filter(|request| is_within(request.time, REQUEST_SECONDS)))
    }

    /// Such as `Docsbot (3f9a1c), ended`.
    pub fn session_in_words(&self, is_live: Option<bool>) -> Option<String> {
        let id = short_id(self.session.as_ref()?);
        let named = self
            .name
            .as_ref()
            .map_or(id.clone(), |name| format!("{name} ({id})"));
        Some(match is_live {
            Some(true) => format!("{named}, live"),
            Some(false) => format!("{named}, ended"),
            None => named,
        })
    }

    /// What the operator decides on, as the request is made.
    pub fn summary(&self) -> String {
        self.summary_with(None)
    }

    /// The same, with whether its session is live by now.
    pub fn summary_with(&self, is_live: Option<bool>) -> String {
        let session = self.session_in_words(is_live);
        let mut rows = vec![
            ("request:", &*self.id),
            ("agent:", self.agent.as_deref().unwrap_or("none")),
        ];
        rows.extend(session.as_deref().map(|it| ("session:", it)));
        rows.extend([("folder:", &*self.folder), ("command:", &self.command)]);
        rows.extend(self.reasons.iter().map(|it| ("because:", it.as_str())));
        rows.extend(self.at_stake.as_deref().map(|it| ("at stake:", it)));

        rows.iter()
            .map(|(label, value)| format!("{label:<10}{}\n", displayable(value)))
            .collect()
    }

    /// How not to be asked again.
    pub fn advice_for_operator(&self) -> String {
        let always = format!(
            "`agent-system approve {} --always` ends such questions",
            self.id
        );
        let always = (!self.asked.is_empty()).then_some(always);
        Vec::from_iter(always.into_iter().chain(self.advice.clone())).join("; ")
    }

    pub fn is_waiting(&self, state: &State) -> bool {
        matches!(Self::waiting(state, &self.id), Ok(Some(_)))
    }

    pub(super) fn close(&self, state: &State) {
        state.remove(&record_name(REQUESTS, &self.id));
    }

    /// The session for whose rest its whole family can be approved, which holds only for an ordinary write.
    pub fn family_session(&self) -> Option<&str> {
        self.session
            .as_deref()
            .filter(|_| self.class == Class::Write)
    }
}

pub fn no_request(id: &str) -> Failure {
    Failure::failed(format!("no request `{id}` is waiting"))
        .fix("`agent-system requests` lists them")
}
