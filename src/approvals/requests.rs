//! Requests: the commands that wait for the operator.

use manifest_schema::Class;
use serde::{Deserialize, Serialize};

use super::standing::AskedRule;
use super::{Fingerprint, answers, record_name};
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
    /// It had been denied already when it was read.
    #[serde(skip)]
    pub was_denied: bool,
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

    /// One that can still be approved: it is waiting, or has been denied.
    pub fn find(state: &State, id: &str) -> Result<Self> {
        match Self::waiting(state, id)? {
            Some(request) => Ok(request),
            None => answers::denied_request(state, id)?.ok_or_else(|| no_request(id)),
        }
    }

    /// What the operator decides on.
    pub fn summary(&self) -> String {
        let mut rows = vec![
            ("agent:", self.agent.as_deref().unwrap_or("none")),
            ("folder:", &self.folder),
            ("command:", &self.command),
        ];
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
