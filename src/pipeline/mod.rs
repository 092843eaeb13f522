//! The one decision. Every entry point hands its request to [`evaluate`], and nothing else asks the policy.
//!
//! ```text
//! context -> agent -> argv -> findings -> verdict -> Authorized -> credential -> login check -> snapshot -> run
//! \_________________ evaluate ________________/    \ authorize /   \____________ Authorized::run ____________/
//! ```
//!
//! For `git push --force`, [`evaluate`] yields one [`Call`] whose decision is `ask`. `explain` prints that and ends.
//! The shim goes on to [`Call::look_up`], which asks the remote what would go, and if that is not the agent's own, to
//! [`Call::authorize`], which records a request and fails. Once the operator has approved, it
//! returns an [`Authorized`] instead, and running that uses the approval up.

mod approval;
mod as_me;
mod call;
mod evaluate;
mod execute;
mod host_tools;
mod items;
mod judging;
mod line;
mod logging;
mod look_up;
mod merged;
mod neighbours;
mod nodes;
mod organisation;
mod receipt;
mod refusal;
mod remote;
mod saving;
mod scratch;
mod subject;
mod tightening;
mod tool_calls;
mod transfer;
mod undoer;
pub mod wire;

pub use crate::launch::StdinOwner;
pub use call::Call;
pub use evaluate::{Agents, Evaluation, Input, evaluate};
pub use execute::Authorized;
pub use host_tools::may_show_credential;
pub use line::{LineOutcome, Prompting};
pub use organisation::organisations;
pub use tool_calls::{HostSession, HostSteps};
pub use transfer::pass_on;
pub use undoer::Undoer;

use shim::ProcessId;

use crate::agent::Choice;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::model::Tool;

/// Makes one call, as the shims, `tool` and the MCP server do. Returns only if the real tool was not started.
pub fn run(context: &Context, choice: &Choice, tool: Tool, args: &[String]) -> Result<()> {
    let agents = Agents::new();
    let input = Input::Command {
        tool,
        args,
        stdin: StdinOwner::Command,
    };

    let mut call = evaluate(context, &agents, choice, input)?.into_only_call()?;
    call.look_up();
    Err(call.authorize().map_err(with_advice_for_lfs)?.run())
}

/// git-lfs, called by that name, asks git for the password, and git then is the shim.
fn with_advice_for_lfs(refusal: Failure) -> Failure {
    let parent = ProcessId::ancestry().nth(1).and_then(ProcessId::name);
    if parent.as_deref() != Some("git-lfs") {
        return refusal;
    }

    refusal.hint(
        "instead",
        "call it as `git lfs`, which gets the agent's credential; `git-lfs` does not",
    )
}

/// Fails if the organisation does not let this command of ours, such as `undo`, write in this working directory.
pub fn allow_own_write(context: &Context, choice: &Choice, command: &str) -> Result<()> {
    let (agents, input) = (Agents::new(), Input::OwnWrite(command));
    let call = evaluate(context, &agents, choice, input)?.into_only_call()?;
    call.authorize().map(drop)
}
