//! `wait`: how an agent learns the operator's answer to its request.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::POLL_INTERVAL;
use crate::agent::session;
use crate::approvals::{self, Answer, Request};
use crate::cli::output::Output;
use crate::context::Context;
use crate::failure::{Failure, FailureKind, Result};
use crate::hosts;

#[derive(Serialize)]
struct WaitReport<'a> {
    id: &'a str,
    answer: &'static str,
    /// The operator has started the command themselves.
    was_run: bool,
}

pub fn wait(context: &Context, id: &str, limit: Option<Duration>, output: Output) -> Result<()> {
    let limit = limit.unwrap_or_else(|| hosts::time_to_wait(context));
    let state = session::state(context)?;
    let id = &approvals::complete_id(&state, id)?;

    let started = Instant::now();
    while Request::waiting(&state, id)?.is_some() {
        if started.elapsed() >= limit {
            let cause = format!("the request {id} has not been answered yet");
            return Err(Failure::new(FailureKind::NeedsApproval, cause)
                .hint("next", "go on with other work, or wait again"));
        }
        std::thread::sleep(POLL_INTERVAL);
    }

    match approvals::answer_to(&state, id)? {
        Some(answer @ (Answer::Approved | Answer::RunByOperator)) => {
            let report = WaitReport {
                id,
                answer: "approved",
                was_run: matches!(answer, Answer::RunByOperator),
            };
            let next = match report.was_run {
                true => "the operator runs it for you, so do not run it again",
                false => "run the same command again",
            };
            output.report(&report, || format!("approved; {next}"))
        }
        Some(Answer::Denied { reason }) => {
            let reason = reason.unwrap_or("they gave no reason".to_owned());
            Err(Failure::refused(format!(
                "the operator denied the request {id}: {reason}"
            )))
        }
        None => Err(approvals::no_request(id)),
    }
}
