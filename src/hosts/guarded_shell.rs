//! Standing in for a host's shell, where our plugin is not there to judge a line.

use std::path::Path;

use super::{Host, Layers, opencode};
use crate::agent::Choice;
use crate::agent::session::{self, Lookup};
use crate::context::{self, Context};
use crate::failure::{self, Result};
use crate::launch::{Launch, PreparedCommand};
use crate::pipeline::{self, HostSession, HostSteps, LineOutcome, Prompting};
use crate::snapshots::Ending;
use crate::text;

/// Judges the line of `-c LINE`, and has `shell` run it as one step if it may run.
pub fn run(context: &Context, shell: &str, args: &[String]) -> Result<()> {
    // It gets the environment as it came, with the fence still up.
    let mut real = Launch::program(text::to_path(shell)).with_args(args);
    real.set("SHELL", shell);
    let real = PreparedCommand::from(real);
    let line = args.iter().skip_while(|arg| *arg != "-c").nth(1);
    let Some(line) = line.filter(|_| context.variable(opencode::PLUGIN_VARIABLE).is_none()) else {
        return Err(real.hand_over());
    };
    if let Ok((state, Some(session))) = session::current(context, Lookup::Quick) {
        Layers::of(&state, &session, Host::Opencode).note_hook();
    }

    let (choice, session) = (Choice::ImplicitOrEmbedded, HostSession::default());
    let id = context::random_hex(8)?;
    let agents = pipeline::Agents::new();
    let input = pipeline::Input::Line {
        directory: context.absolute(Path::new("")),
        text: line,
    };
    let mut evaluation = pipeline::evaluate(context, &agents, &choice, input)?;
    let outcome = evaluation.authorize_line(Prompting::ByRequest, &session, &id)?;
    if let LineOutcome::Stopped(mut refusals) = outcome
        && let Some(last) = refusals.pop()
    {
        for refusal in refusals {
            refusal.report();
        }
        return Err(last);
    }
    if evaluation.only_reads() {
        return Err(real.hand_over());
    }

    let status = real.run()?;
    let ending = match status.success() {
        true => Ending::Succeeded,
        false => Ending::Failed,
    };
    let steps = HostSteps::new(context, &choice, &session);
    let notice = steps.and_then(|steps| end_step(&steps, &id, ending));
    match notice {
        Ok(None) => {}
        Ok(Some(notice)) => failure::say(&notice),
        Err(problem) => failure::say(&format!("this step may not be saved: {}", problem.cause)),
    }
    shim::exit_like(status)
}

fn end_step(steps: &HostSteps, id: &str, ending: Ending) -> Result<Option<String>> {
    let notice = steps.after_tool(id, ending)?;
    // With no plugin to report the host's edits, all that happens until its next line has to be a step too.
    steps.until_next_call("opencode")?;
    Ok(notice)
}
