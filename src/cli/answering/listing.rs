//! `requests`: the commands that wait for approval.

use manifest_schema::Class;
use serde::Serialize;

use crate::agent::known_sessions::{liveness, short_id};
use crate::agent::session;
use crate::approvals::Request;
use crate::cli::output::Output;
use crate::context::{self, Context};
use crate::failure::Result;
use crate::state::State;
use crate::text;

#[derive(Serialize)]
struct RequestReport<'a> {
    id: &'a str,
    time: String,
    agent: Option<&'a str>,
    session: Option<String>,
    name: Option<&'a str>,
    /// Whether its session is live. Null if it has none, or if nothing can tell.
    is_live: Option<bool>,
    folder: &'a str,
    command: &'a str,
    class: Class,
    rules: &'a [String],
    reasons: &'a [String],
    at_stake: Option<&'a str>,
    advice: String,
}

impl<'a> RequestReport<'a> {
    fn of(request: &'a Request, state: &State) -> Self {
        Self {
            id: &request.id,
            time: context::timestamp(request.time),
            agent: request.agent.as_deref(),
            session: request.session.as_deref().map(short_id),
            name: request.name.as_deref(),
            is_live: is_live(request, state),
            advice: request.advice_for_operator(),
            folder: &request.folder,
            command: &request.command,
            class: request.class,
            rules: &request.rules,
            reasons: &request.reasons,
            at_stake: request.at_stake.as_deref(),
        }
    }
}

pub(super) fn is_live(request: &Request, state: &State) -> Option<bool> {
    liveness(state, request.session.as_ref()?)
}

/// The waiting requests of `agent`, or of all.
pub(super) fn pending(state: &State, agent: Option<&str>) -> Vec<Request> {
    let mut requests = Request::pending(state);
    requests.retain(|request| agent.is_none() || request.agent.as_deref() == agent);
    requests
}

pub fn requests(context: &Context, agent: Option<&str>, output: Output) -> Result<()> {
    let state = session::state(context)?;
    let requests = pending(&state, agent);
    let reports: Vec<_> = requests
        .iter()
        .map(|request| RequestReport::of(request, &state))
        .collect();

    output.report_styled(&reports, || {
        if reports.is_empty() {
            return "no request is waiting\n".to_owned();
        }
        let rows = reports.iter().zip(&requests).map(|(report, request)| {
            let session = request.session_in_words(report.is_live);
            [
                report.id.into(),
                output.time(&report.time).into(),
                report.agent.unwrap_or("-").into(),
                session.unwrap_or("-".into()).into(),
                report.folder.into(),
                text::shortened(report.command, 200).into(),
            ]
        });
        output.table(
            ["ID", "TIME", "AGENT", "SESSION", "DIRECTORY", "COMMAND"],
            rows,
        )
    })
}
