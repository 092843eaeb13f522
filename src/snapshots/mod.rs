//! Saving what an agent changes, and putting it back.
//!
//! Nothing here knows a command, or predicts what one will lose. It looks before, and it looks after:
//!
//! | Module | Job |
//! |---|---|
//! | `scope` | turns the footprints of commands into the work trees and files to look at |
//! | `checkpoint` | notes a work tree, stores what no commit holds, and yields what has changed since the last look |
//! | `kept`, `doomed` | keep single files that no checkpoint holds |
//! | `open`, `running`, `roots`, `recording` | give each change to the step that was running, or else to nobody |
//! | `commands`, `tool_calls` | begin and end the steps of the shim, of a host and of a session |
//! | `weigh`, `authors` | say which changes are losses |
//! | `holders` | knows whose uncommitted changes each file has, so that sessions do not collide |
//! | `step`, `slot`, `store`, `cache`, `legacy`, `retention` | are the record and the content on disk |
//! | `catalog`, `brief`, `summary`, `notice`, `diff`, `undo` | find steps, show them and reverse them |
//!
//! The terms used throughout:
//!
//! - A *root* is a directory that has checkpoints, usually the top of a work tree.
//! - A *checkpoint* notes a root's files, index, HEAD and refs, and stores the content that no commit holds.
//! - A *step* is a host's tool call, a shim call, an undo, or what a session with no hook does between its shim calls.
//! - A *part* is what changed in one root between two checkpoints. A step's record is a list of parts.
//! - A change's *weight* says how much it matters. A *snapshot* is a step that loses something.
//! - *Bulk* is content past a checkpoint's budget. It is kept only when a step is known to be about to destroy it.
//!
//! For example, `git reset --hard` over an edited `a.txt`: the checkpoint before it stores the edit, and the one after
//! it finds the committed version. That difference is the step's one part. No commit holds the edit, so it weighs as a
//! loss, and an undo writes the stored bytes back.

mod authors;
mod brief;
mod cache;
mod caller;
mod catalog;
mod checkpoint;
mod commands;
mod content;
mod diff;
mod digest;
mod doomed;
mod hidden;
pub mod holders;
mod keeper;
mod kept;
mod legacy;
mod limits;
mod notice;
mod open;
mod preview;
mod recording;
mod retention;
mod roots;
mod running;
mod scope;
mod slot;
mod stake;
mod stamp;
mod step;
mod store;
pub mod summary;
mod tool_calls;
pub mod undo;
mod weigh;

pub use self::brief::Brief;
pub use self::caller::CalledFrom;
pub use self::catalog::{Catalog, Chosen};
pub use self::commands::Kept;
pub use self::keeper::Keeper;
pub use self::running::Begun;
pub use self::scope::Reach;
pub use self::step::{Ending, Origin, RemoteTip, Step, Weight};
pub use self::tool_calls::ToolCall;
use crate::state::State;

/// Whether any step has begun and not ended, so that its record may be behind.
pub fn has_open_steps(state: &State) -> bool {
    state
        .names(open::DIRECTORY)
        .iter()
        .any(|name| !name.contains('.'))
}
