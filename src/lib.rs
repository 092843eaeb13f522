//! `agent-system` stands first on an agent's PATH as `gh` and `git`. This library only serves the binary and the
//! fuzz targets, and has no API. `docs/development/architecture.md` is the map, and `pipeline` the place to start reading.

mod agent;
mod approvals;
mod argv;
mod audit;
mod classify;
mod cli;
mod context;
mod credentials;
mod failure;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod gateway;
mod git;
mod github;
mod hosts;
mod identity;
mod launch;
mod model;
mod outgoing;
mod paths;
mod pipeline;
mod places;
mod policy;
mod receipts;
mod report;
mod reversal;
mod secrets;
mod sessions;
mod snapshots;
mod state;
mod tasks;
mod text;
mod trace;
mod url;

use std::process::ExitCode;

use agent::Choice;
use context::Context;
use failure::{Failure, Result};
use hosts::Host;
use model::Tool;

/// Dispatches on the name that the binary was called by. A shim never reaches clap.
#[doc(hidden)]
pub fn main() -> ExitCode {
    shim::keep_exit_statuses();
    let args: Vec<String> = std::env::args_os().map(text::from_os).collect();
    let result = match args
        .split_first()
        .and_then(|(program, args)| Some((Tool::from_program(program)?, args)))
    {
        Some((_, [only])) if only == "--agent-system" => cli::print("agent-system\n"),
        Some((tool, args)) => run_shim(tool, args),
        None => match args
            .split_first()
            .and_then(|(program, args)| Some((Host::from_program(program)?, args)))
        {
            Some((host, args)) => cli::launch(&capture_context(), host, args),
            None => cli::main(&capture_context(), &args),
        },
    };
    result.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}

/// Our own calls go through the session's fence, not into it.
fn capture_context() -> Context {
    let mut context = Context::capture();
    identity::fence::lift(&mut context);
    context
}

fn run_shim(tool: Tool, args: &[String]) -> Result<()> {
    if let Some(real) = launch::exec_path::git_behind_this_process() {
        return Err(pipeline::pass_on(&real, args, capture_context));
    }

    let (choice, args) = leading_choice(args)?;
    let mut context = capture_context();
    if let Some(outcome) = hosts::before_shim_call(&mut context, tool, args) {
        return outcome;
    }
    pipeline::run(&context, &choice, tool, args)
}

/// Takes `--agent ID` or `--account NAME` off the front of a tool's arguments.
fn leading_choice(args: &[String]) -> Result<(Choice, &[String])> {
    let Some((first, rest)) = args.split_first() else {
        return Ok((Choice::Implicit, args));
    };
    let (option, attached) = match first.split_once('=') {
        Some((option, value)) => (option, Some(value)),
        None => (first.as_str(), None),
    };

    let choose = match option {
        "--agent" => Choice::Agent,
        "--account" => Choice::Account,
        _ => return Ok((Choice::Implicit, args)),
    };
    match (attached, rest.split_first()) {
        (Some(value), _) => Ok((choose(value.to_owned()), rest)),
        (None, Some((value, rest))) => Ok((choose(value.clone()), rest)),
        (None, None) => Err(Failure::usage(format!("{option} needs a value"))),
    }
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
