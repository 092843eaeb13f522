//! What a call of the shim says about the host that it comes from.

use std::io::{self, Write};

use secrecy::ExposeSecret;
use shim::ProcessId;

use super::adaptation::ADAPTED_VARIABLE;
use super::host::Host;
use super::layers::{Gap, Layers};
use crate::agent::session::{self, Lookup};
use crate::agent::{Agent, Choice};
use crate::context::Context;
use crate::credentials::operator;
use crate::failure::{Failure, Result};
use crate::model::Tool;
use crate::sessions::shells::LINE_VARIABLE;

/// Copilot CLI sets it in the shell of each line.
const IN_COPILOTS_LINE: &str = "COPILOT_AGENT_SESSION_ID";
/// The hosts whose shell may read no script of ours, each with a variable that it has in a line.
const LINE_MARKS: [(Host, &str); 2] = [
    (Host::Copilot, IN_COPILOTS_LINE),
    (Host::Gemini, "GEMINI_CLI_IN_SHELL"),
];

/// Notices a line that no hook has seen. Returns the outcome of a call that is the host's own business.
pub fn before_shim_call(context: &mut Context, tool: Tool, args: &[String]) -> Option<Result<()>> {
    // A shell below the real tool, such as a git hook's, is no line of the host's.
    if context.variable(LINE_VARIABLE).is_some() {
        context.replace_variable(LINE_VARIABLE, None);
    }

    if let Some((host, _)) = LINE_MARKS
        .iter()
        .find(|(_, mark)| context.variable(mark).is_some())
        && let Ok((state, Some(session))) = session::current(context, Lookup::Quick)
    {
        let layers = Layers::of(&state, &session, *host);
        if !layers.has_hook() {
            // The call keeps its streams. The launch says it once the host has ended.
            layers.report(Gap::Hook);
        }
    }

    (tool == Tool::Gh && is_copilots_sign_in(context, args))
        .then(|| give_operators_token(context, args))
}

/// With no login of its own, Copilot CLI asks gh for one. That is the host, and not its agent.
fn is_copilots_sign_in(context: &Context, args: &[String]) -> bool {
    let parent = || ProcessId::ancestry().nth(1).and_then(ProcessId::program);

    matches!(args, [auth, token, ..] if auth == "auth" && token == "token")
        && context.variable(ADAPTED_VARIABLE) == Some(Host::Copilot.name())
        && context.variable(IN_COPILOTS_LINE).is_none()
        && parent().is_some_and(|program| program.starts_with("copilot"))
}

fn give_operators_token(context: &Context, args: &[String]) -> Result<()> {
    let agent = Agent::find_or_default(context, &Choice::Implicit)?;
    let asked_host = super::host::flag_values(args, &["-h", "--hostname"]).pop();
    let is_our_host = asked_host.is_none_or(|host| host == agent.github_host().name());

    match operator::token_for_host(context, &agent)?.filter(|_| is_our_host) {
        Some(token) => writeln!(io::stdout(), "{}", token.secret().expose_secret())
            .map_err(|error| Failure::failed(format!("cannot write to stdout: {error}"))),
        None => Err(Failure::failed(
            "the operator has no gh login for Copilot CLI to sign in with",
        )),
    }
}
