//! The step around a call of the shim.

use super::keeper::Keeper;
use super::notice::{notice, with_evicted};
use super::open::Role;
use super::running::Begun;
use super::scope::Reach;
use super::step::{Ending, Weight};
use crate::failure::Result;

/// What a step has lost, and how to tell of it.
pub struct Kept {
    /// The id to undo. `None` if all that is gone had not been saved.
    pub id: Option<String>,
    pub notice: String,
}

impl Keeper<'_> {
    /// Begins the step of a shim call. `command` must have its secrets masked.
    pub fn begin_command(&self, command: &str, reach: Reach) -> Result<Begun> {
        let origin = self.new_origin(command)?;
        self.begin(Role::Command, &origin.id.clone(), origin, reach)
    }

    /// Ends the step of a shim call, and returns what to tell of it. `None` if there is nothing to tell.
    pub fn end_command(&self, begun: Begun, ending: Ending) -> Option<Kept> {
        let (id, began) = (begun.id().to_owned(), begun.step.began);
        let step = self.finish(begun, ending);
        let evicted = self.tidy_if_due();

        // The command has run, so a failure can stop nothing. The step stays open, and the next look ends it.
        let mut step = match step {
            Ok(step) => step?,
            Err(failure) => {
                let notice = format!(
                    "cannot tell what was lost ({}); `agent-system undo {id}` puts back whatever was",
                    failure.cause
                );
                return Some(Kept {
                    id: Some(id),
                    notice,
                });
            }
        };
        // In a tool call, the earlier parts are not this command's.
        step.parts.retain(|part| part.order >= began);
        let step = step.net();

        let is_saved = step.weight() >= Weight::Output;
        Some(Kept {
            notice: with_evicted(notice(&step, Weight::Output), evicted)?,
            id: is_saved.then_some(id),
        })
    }
}
