//! The half of `undo` that reaches GitHub and remotes.

use super::args::UndoOptions;
use super::output::{lines, print};
use super::prompt;
use crate::agent::known_sessions::acting_as;
use crate::agent::{Agent, Search, shims};
use crate::audit::Entry;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::pipeline::Undoer;
use crate::reversal::Plan;
use crate::snapshots::RemoteTip;

#[derive(Default)]
pub(super) struct RemoteUndo {
    /// Or with `--dry-run`, what would be done.
    pub done: Vec<String>,
    pub receipt: Option<String>,
    pub stays: Vec<String>,
    /// The pushes that would put back the tips which no receipt tells of.
    pub by_hand: Vec<String>,
    /// The refs that receipts do tell of.
    refs: Vec<String>,
    /// Why GitHub could not be read, so that nothing was done there.
    pub unread: Option<Failure>,
}

/// Takes back `writes`, which are all of one agent. `caller` is the agent that this process has, and `local_plan` is
/// what the undo will go on to do here.
pub(super) fn undo(
    context: &Context,
    caller: &Agent,
    options: &UndoOptions,
    name: &str,
    writes: &[Entry],
    local_plan: &[String],
) -> Result<RemoteUndo> {
    let Some((entry, receipt)) = writes
        .last()
        .and_then(|it| Some((it, it.receipt.as_ref()?)))
    else {
        return Ok(RemoteUndo::default());
    };

    // An agent that is in no session is known by the shims on its PATH.
    let is_operator =
        caller.session.is_none() && !shims::is_first_on(&context.search_path(), "git");
    let (context, agent) = if is_operator {
        let (context, choice) = acting_as(
            context,
            caller.state()?,
            entry.session.as_deref(),
            receipt.agent.as_ref(),
        )?;
        let agent = Agent::find(&context, &choice, &Search::default())?;
        (context, agent)
    } else if entry.agent.as_deref() == caller.id()
        && entry.session.as_ref() == caller.session.as_ref().map(|it| &it.id)
    {
        (context.clone(), caller.clone())
    } else {
        let refusal = Failure::refused(format!("`{name}` is another session's"));
        return Err(refusal.hint("instead", "ask the operator to do this"));
    };
    let undoer = Undoer {
        context: &context,
        agent: &agent,
        is_operator,
    };

    let mut plan = match Plan::make(&undoer, name, writes) {
        Ok(plan) => unless_in_the_way(plan, options, name)?,
        // Lost files must come back even with no network, or no token.
        Err(failure) if !local_plan.is_empty() => {
            return Ok(RemoteUndo {
                unread: Some(failure),
                ..RemoteUndo::default()
            });
        }
        Err(failure) => return Err(failure),
    };
    let mut receipt = None;
    if !options.dry_run {
        if prompt::has_person() && !plan.shown().is_empty() {
            confirm(&plan, local_plan)?;
            // A person may take a while to answer.
            let agreed = std::mem::replace(&mut plan, Plan::make(&undoer, name, writes)?);
            if plan != agreed {
                return Err(Failure::failed(
                    "nothing was changed: it is no longer as the plan found it",
                )
                .fix("run the undo again"));
            }
        }
        receipt = plan.carry_out(&undoer, name)?;
    }

    Ok(RemoteUndo {
        done: plan.shown(),
        receipt,
        stays: plan.stays,
        by_hand: Vec::new(),
        refs: plan.refs,
        unread: None,
    })
}

fn unless_in_the_way(plan: Plan, options: &UndoOptions, name: &str) -> Result<Plan> {
    if plan.in_the_way.is_empty() || options.force {
        return Ok(plan);
    }

    let cause = format!(
        "nothing was changed: somebody has since changed {}",
        plan.in_the_way.join("; and ")
    );
    Err(Failure::failed(cause)
        .hint("instead", "undo the rest one by one; `agent-system log --summary` has each id")
        .hint("or", format!("`agent-system undo {name} --force` goes ahead, and keeps a receipt of what it replaces")))
}

fn confirm(plan: &Plan, local_plan: &[String]) -> Result<()> {
    let mut text = "This will:\n".to_owned();
    for change in plan.shown().iter().chain(local_plan) {
        text += &format!("  {}\n", crate::text::printable(change));
    }
    for staying in &plan.stays {
        text += &format!("It cannot take back {}\n", crate::text::printable(staying));
    }
    print(&lines(&text))?;

    match prompt::confirm("Go ahead?")? {
        true => Ok(()),
        false => Err(Failure::failed("nothing was changed")),
    }
}

impl RemoteUndo {
    /// A push that went past the shim has no receipt that says what it left on the remote.
    pub fn leave_to_user(&mut self, tips: &[RemoteTip], options: &UndoOptions) {
        let unknown = tips
            .iter()
            .filter(|tip| self.unread.is_none() && !self.refs.contains(&tip.name));
        self.by_hand = unknown.map(RemoteTip::command).collect();
        if options.dry_run {
            self.stays.extend(
                self.by_hand
                    .drain(..)
                    .map(|push| format!("what `{push}` would, which is left to you")),
            );
        }
    }

    pub fn describe(&self, options: &UndoOptions) -> Vec<String> {
        let opening = if options.dry_run { "would" } else { "done:" };
        let mut said: Vec<String> = self
            .done
            .iter()
            .map(|it| format!("{opening} {it}"))
            .collect();
        said.extend(self.stays.iter().map(|it| format!("cannot take back {it}")));
        said.extend(self.receipt.iter().map(|id| {
            format!(
                "`agent-system undo {id}` reverses what was done remotely, but for deleted comments"
            )
        }));

        if !self.by_hand.is_empty() {
            said.push("the old commits are here again, but not yet on the remote; to put them there, run:".to_owned());
            said.extend(self.by_hand.iter().map(|push| format!("  {push}")));
        }
        said
    }
}
