//! `deny` and `approvals`: ending a request, and listing or withdrawing standing approvals. An agent may do either for
//! what is its own.

use serde::Serialize;

use super::listing::pending;
use crate::agent::session::{self, Lookup};
use crate::agent::{Agent, Choice, Search, variables};
use crate::approvals::{self, standing};
use crate::cli::args::DenyOptions;
use crate::cli::output::Output;
use crate::context::{self, Context};
use crate::failure::{Failure, Result, displayable};
use crate::state::State;
use crate::{audit, text};

#[derive(Serialize)]
#[serde(untagged)]
enum DenyReport {
    One { id: String },
    All { ids: Vec<String> },
}

/// The agent that this process acts for. `None` outside a session, where it is the operator's.
fn bound_agent(context: &Context) -> Result<Option<String>> {
    if session::current(context, Lookup::Thorough)?.1.is_none() {
        return Ok(None);
    }

    let agent = Agent::find(context, &Choice::Implicit, &Search::default())?;
    Ok(Some(agent.id().unwrap_or_default().to_owned()))
}

/// Fails if an agent asks about another agent's `id`: that one would take the answer for the operator's.
fn refuse_anothers(context: &Context, state: &State, id: &str) -> Result<()> {
    match bound_agent(context)? {
        Some(own) if approvals::agent_of(state, id).is_some_and(|it| it != own) => {
            Err(Failure::refused(format!("{id} is another agent's"))
                .hint("instead", "leave it to the operator"))
        }
        _ => Ok(()),
    }
}

pub fn deny(
    context: &Context,
    agent: Option<&str>,
    options: &DenyOptions,
    output: Output,
) -> Result<()> {
    let state = session::state(context)?;
    // It is stored, and shown to the agent.
    let reason = options.reason.as_deref().map(|reason| {
        let masked = variables::masker_for_any_agent(&state, context).mask(reason);
        text::shortened(&displayable(&masked), audit::MAX_COMMAND_CHARS)
    });

    let Some(id) = &options.id else {
        let ids: Vec<String> = pending(&state, bound_agent(context)?.as_deref().or(agent))
            .into_iter()
            .map(|it| it.id)
            .collect();
        for id in &ids {
            deny_one(&state, id, reason.as_deref())?;
        }
        let count = text::counted(ids.len(), "request");
        return output.report(&DenyReport::All { ids }, || format!("denied {count}"));
    };

    let id = approvals::complete_id(&state, id)?;
    refuse_anothers(context, &state, &id)?;
    if !standing::withdraw(&state, &id) {
        deny_one(&state, &id, reason.as_deref())?;
    }
    output.report(&DenyReport::One { id: id.clone() }, || {
        format!("denied {id}")
    })
}

pub(super) fn deny_one(state: &State, id: &str, reason: Option<&str>) -> Result<()> {
    let denied = approvals::deny(state, id, reason)?;
    let (Some(request), Some(reason)) = (denied, reason) else {
        return Ok(());
    };

    let entry = audit::Entry {
        time: context::timestamp(context::now()),
        agent: request.agent,
        session: request.session,
        name: request.name,
        folder: request.folder,
        command: text::shortened(&request.command, audit::MAX_COMMAND_CHARS),
        class: request.class.to_string(),
        rules: request.rules,
        decision: "deny".to_owned(),
        request: Some(request.id),
        reason: Some(reason.to_owned()),
        ..audit::Entry::default()
    };
    audit::append(state, &entry)
}

#[derive(Serialize)]
struct StandingReport {
    id: String,
    time: String,
    agent: Option<String>,
    rule: String,
    covers: String,
}

impl From<standing::Standing> for StandingReport {
    fn from(approval: standing::Standing) -> Self {
        Self {
            id: approval.id,
            time: context::timestamp(approval.time),
            agent: approval.agent,
            rule: approval.rule.id,
            covers: approval.rule.covers,
        }
    }
}

pub fn standing(context: &Context, withdraw: Option<&str>, output: Output) -> Result<()> {
    let state = session::state(context)?;
    if let Some(id) = withdraw {
        let id = approvals::complete_id(&state, id)?;
        refuse_anothers(context, &state, &id)?;
        if !standing::withdraw(&state, &id) {
            return Err(
                Failure::failed(format!("there is no standing approval `{id}`"))
                    .fix("`agent-system approvals` lists them"),
            );
        }
        return output.report(&DenyReport::One { id: id.clone() }, || {
            format!("withdrew {id}")
        });
    }

    let reports: Vec<StandingReport> = standing::all(&state).into_iter().map(Into::into).collect();
    output.report_styled(&reports, || {
        if reports.is_empty() {
            return "there is no standing approval\n".to_owned();
        }
        let rows = reports.iter().map(|report| {
            [
                report.id.as_str().into(),
                output.time(&report.time).into(),
                report.agent.as_deref().unwrap_or("-").into(),
                report.rule.as_str().into(),
                report.covers.as_str().into(),
            ]
        });
        output.table(["ID", "SINCE", "AGENT", "RULE", "COVERS"], rows)
    })
}
