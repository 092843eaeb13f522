//! What the operator has said to a request. It is kept for a day, for the agent that waits or tries again.

use serde::{Deserialize, Serialize};

use super::requests::{REQUEST_SECONDS, no_request};
use super::{Fingerprint, Request, grants, record_name, standing};
use crate::context::{is_within, now};
use crate::failure::Result;
use crate::state::State;

const ANSWERS: &str = "answers";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    Approved,
    /// Approved with `--run`, so the agent has nothing left to do.
    RunByOperator,
    Denied {
        reason: Option<String>,
    },
}

/// How much an approval covers.
#[derive(Clone, Copy)]
pub enum Coverage<'a> {
    /// This one command, once.
    Once,
    /// Its command family, for the rest of this session.
    Family { session: &'a str },
    /// Whatever its rules ask about, until that is withdrawn.
    Always,
}

#[derive(Serialize, Deserialize)]
struct Record {
    request: Request,
    answer: Answer,
    time: u64,
}

fn read(state: &State, id: &str) -> Result<Option<Record>> {
    let record: Option<Record> = state.read(&record_name(ANSWERS, id))?;
    Ok(record.filter(|record| is_within(record.time, REQUEST_SECONDS)))
}

fn write(state: &State, request: &Request, answer: Answer) -> Result<()> {
    state.sweep(ANSWERS, REQUEST_SECONDS);

    let record = Record {
        request: request.clone(),
        answer,
        time: now(),
    };
    state.write(&record_name(ANSWERS, &request.id), &record)
}

/// The latest answer to the request `id`.
pub fn answer_to(state: &State, id: &str) -> Result<Option<Answer>> {
    Ok(read(state, id)?.map(|record| record.answer))
}

/// The agent whose request, approval or standing approval `id` is.
pub fn agent_of(state: &State, id: &str) -> Option<String> {
    if let Some(standing) = standing::all(state).into_iter().find(|it| it.id == id) {
        return standing.agent;
    }

    match Request::waiting(state, id).ok()? {
        Some(request) => request.agent,
        None => read(state, id).ok()??.request.agent,
    }
}

/// Why the operator has denied this very call, if they gave a reason. It is then not asked about again.
pub fn reason_for_denial(state: &State, call: &Fingerprint) -> Option<String> {
    let record = read(state, call.id()).ok()??;

    match record.answer {
        Answer::Denied { reason } if record.request.fingerprint == *call => reason,
        _ => None,
    }
}

/// The ids of the requests that have been answered.
pub(super) fn ids(state: &State) -> Vec<String> {
    super::ids_in(state, ANSWERS)
}

/// A request that was denied. The operator may change their mind.
fn denied_request(state: &State, id: &str) -> Result<Option<Request>> {
    let denied = read(state, id)?.filter(|it| matches!(it.answer, Answer::Denied { .. }));
    Ok(denied.map(|record| Request {
        was_denied: true,
        ..record.request
    }))
}

impl Request {
    /// One that can still be approved: it is waiting, or has been denied.
    pub fn find(state: &State, id: &str) -> Result<Self> {
        match Self::waiting(state, id)? {
            Some(request) => Ok(request),
            None => denied_request(state, id)?.ok_or_else(|| no_request(id)),
        }
    }

    pub fn approve(&self, state: &State, extent: Coverage) -> Result<()> {
        self.grant(state, extent, Answer::Approved)
    }

    /// The same, for an operator who is about to run it.
    pub fn approve_to_run(&self, state: &State, extent: Coverage) -> Result<()> {
        self.grant(state, extent, Answer::RunByOperator)
    }

    /// The request goes last, so that whoever waits for it finds the rest in place.
    fn grant(&self, state: &State, extent: Coverage, answer: Answer) -> Result<()> {
        let _lock = state.lock("answers.lock")?;
        // Someone else may have answered while the question was open. A denial is overruled only by one who saw it.
        let overrules = self.was_denied && denied_request(state, &self.id)?.is_some();
        if !self.is_waiting(state) && !overrules {
            return Err(no_request(&self.id));
        }

        match extent {
            Coverage::Once => grants::grant(state, &self.fingerprint)?,
            Coverage::Family { session } => grants::grant_family(state, session, self)?,
            Coverage::Always => standing::grant(state, self)?,
        }
        write(state, self, answer)?;
        self.close(state);
        Ok(())
    }
}

/// Ends the request `id`, or withdraws its grant if that is still unused. Returns the request, if it is still known.
pub fn deny(state: &State, id: &str, reason: Option<&str>) -> Result<Option<Request>> {
    let _lock = state.lock("answers.lock")?;
    let waiting = Request::waiting(state, id)?;
    let was_granted = grants::withdraw(state, id)?;
    if waiting.is_none() && !was_granted {
        return Err(no_request(id));
    }

    let request = match waiting {
        Some(request) => Some(request),
        None => read(state, id)?.map(|record| record.request),
    };
    if let Some(request) = &request {
        let reason = reason.map(str::to_owned);
        write(state, request, Answer::Denied { reason })?;
        request.close(state);
    }
    Ok(request)
}
