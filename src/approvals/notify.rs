//! `approvals.notify`: tells the operator that a request is waiting.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use super::{Request, TICKET_VARIABLE};
use crate::agent::{Agent, session, variables};
use crate::context::Context;
use crate::launch::Launch;
use crate::trace::trace;

/// Starts the operator's command and leaves it to itself, so that it can neither delay nor fail the call.
pub fn notify(context: &Context, agent: &Agent, request: &Request) {
    let words: Vec<&str> = agent
        .manifest
        .approvals
        .notify
        .iter()
        .map(|it| &**it)
        .collect();
    let Some((program, args)) = words.split_first() else {
        return;
    };

    let mut launch = Launch::program(agent.resolve_program(context, program))
        .with_args(args)
        .with_args(&[request.summary().trim_end()]);

    launch.unset(session::PROOF_VARIABLE);
    launch.unset(TICKET_VARIABLE);
    for name in context.variables.keys() {
        // The bus that notifications travel on is no secret, whatever its address looks like.
        if variables::is_secret(agent, context, name) && name != "DBUS_SESSION_BUS_ADDRESS" {
            launch.unset(name);
        }
    }

    let started = launch
        .command()
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
    match started {
        // A gateway outlives it.
        Ok(mut child) => drop(std::thread::Builder::new().spawn(move || child.wait())),
        Err(error) => trace!("approvals.notify did not start: {error}"),
    }
}
