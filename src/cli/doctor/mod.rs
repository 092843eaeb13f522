//! `doctor`: checks the set-up, changes nothing, and gives the fix for each finding.

mod agent;
mod machine;

use serde::Serialize;

use super::banner;
use super::output::{Output, Tone};
use crate::agent::session::Binding;
use crate::agent::{Agent, AgentKind, Choice, Search};
use crate::context::Context;
use crate::credentials::{self, operator};
use crate::failure::{Failure, Result, displayable};
use crate::hosts::{Enabled, Host};
use crate::sessions::{self, Start};
use crate::text;

/// A check's name, and what it found.
type Check = (&'static str, Result<String>);

#[derive(Serialize)]
struct CheckReport {
    check: &'static str,
    ok: bool,
    detail: String,
    fix: Option<String>,
}

impl From<Check> for CheckReport {
    fn from((check, result): Check) -> Self {
        match result {
            Ok(detail) => Self {
                check,
                ok: true,
                detail: displayable(&detail),
                fix: None,
            },
            Err(failure) => {
                let fix = if failure.hints.is_empty() {
                    "correct that, then run `agent-system doctor` again".to_owned()
                } else {
                    banner::every_fix(&failure)
                };
                Self {
                    check,
                    ok: false,
                    detail: displayable(&failure.cause),
                    fix: Some(displayable(&fix)),
                }
            }
        }
    }
}

impl CheckReport {
    fn readable(&self, output: Output) -> String {
        let mark = if self.ok {
            output.paint("ok  ", Tone::Good)
        } else {
            output.paint("FAIL", Tone::Bad)
        };

        let mut text = format!("{mark}  {}: {}\n", self.check, self.detail);
        if let Some(fix) = &self.fix {
            text += &format!("      fix: {fix}\n");
        }
        text
    }
}

/// Outside a session: the agent with the operator's login, where a launch here would lend it that.
fn as_launched(
    context: &Context,
    agent: Agent,
    choice: &Choice,
    named: Option<Host>,
) -> Result<Agent> {
    let (None, Ok(state), true) = (&agent.session, agent.state(), choice.follows_directory())
    else {
        return Ok(agent);
    };
    let mut hosts = Host::all().filter(|host| named.is_none_or(|named| named == *host));
    let is_lent = match hosts.find_map(|host| Enabled::read(state, host).ok()?) {
        Some(enabled) => enabled.as_me,
        // With no token, the embedded agent is meant for `run --as-me`.
        None => {
            matches!(agent.kind, AgentKind::Default)
                && credentials::check_without_loading(context, &agent).is_err()
        }
    };

    let mut start = Start::plain(Binding::Variables);
    start.choices.operator = operator::find_login(context, &agent.github_host())
        .ok()
        .filter(|_| is_lent);
    start.choices.give_way_to(&agent.manifest);
    if start.choices.operator.is_none() {
        return Ok(agent);
    }
    let session = sessions::describe(context, &agent, start)?;
    Ok(agent.in_session(session))
}

pub(super) fn run(
    context: &Context,
    choice: &Choice,
    host: Option<Host>,
    output: Output,
) -> Result<()> {
    let agent = Agent::find(context, &choice.or_embedded(), &Search::default())?;

    let mut checks = machine::checks(context, &agent, host);
    checks.extend(agent::checks(
        context,
        &as_launched(context, agent, choice, host)?,
    ));

    let reports: Vec<CheckReport> = checks.into_iter().map(Into::into).collect();
    output.report_styled(&reports, || {
        reports.iter().map(|it| it.readable(output)).collect()
    })?;

    match reports.iter().filter(|report| !report.ok).count() {
        0 => Ok(()),
        failed => {
            let findings = text::counted(failed, "finding");
            Err(Failure::failed(format!("doctor has {findings}")))
        }
    }
}
