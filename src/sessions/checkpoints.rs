//! The checkpoint at each end of a session. They need no hook, so they serve any program.

use manifest_schema::Unsaved;

use crate::agent::Agent;
use crate::context::Context;
use crate::failure::{Failure, Result, say};
use crate::launch::Launch;
use crate::launch::ToolSite;
use crate::model::Tool;
use crate::outgoing;
use crate::snapshots::{Ending, Keeper};

pub struct Checkpoints<'a> {
    pub context: &'a Context,
    /// With its session.
    pub agent: &'a Agent,
    /// The paths that the program hides from its agent, where that is known.
    pub hidden: Option<Vec<String>>,
}

impl Checkpoints<'_> {
    /// Takes the first, before `program` starts. It fails only under a manifest that asks for that in so many words,
    /// since each command that could lose work is still checked by itself.
    pub fn begin(&self, program: &str, args: &[String]) -> Result<()> {
        let shown = outgoing::masker(self.context, self.agent).command(program, args, &[]);
        let Err(problem) = self.with_keeper(|keeper| keeper.begin_session(&shown)) else {
            return Ok(());
        };

        let cause = format!("the session's start cannot be saved: {}", problem.cause);
        if self.agent.manifest.git.snapshots.unsaved == Some(Unsaved::Refuse) {
            let source = self.agent.policy_source();
            let setting = format!("git.snapshots.unsaved is refuse in {source}");
            return Err(Failure::refused(cause).hint("operator", setting));
        }
        say(&cause);
        Ok(())
    }

    /// Takes the last, and tells the operator of any loss that nobody has been told of.
    pub fn end(&self, was_killed: bool) {
        // A host that is killed cannot report the call that was running. Otherwise an open call is a declined one.
        let ending = match was_killed {
            true => Ending::Killed,
            false => Ending::Doubtful,
        };
        match self.with_keeper(|keeper| keeper.end_session(ending)) {
            Ok(Some(notice)) => say(&notice),
            Ok(None) => {}
            Err(problem) => say(&format!(
                "cannot tell what the session changed: {}",
                problem.cause
            )),
        }
    }

    fn with_keeper<T>(&self, work: impl FnOnce(&Keeper) -> Result<T>) -> Result<T> {
        let git = Launch::real(self.context, Tool::Git, ToolSite::Here)?;
        let keeper = Keeper::new(self.context, self.agent, &git)?;
        work(&match self.hidden.clone() {
            Some(paths) => keeper.hiding(paths),
            None => keeper,
        })
    }
}
