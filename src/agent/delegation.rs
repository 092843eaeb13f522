//! gh's own git children. The gh command was judged as a whole, so they are not refused halfway through it.
//!
//! The proof is a record named after gh's process, which only a descendant of that process will find.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use shim::ProcessId;

use super::{Reference, session};
use crate::context::Context;
use crate::failure::Result;
use crate::state::State;

/// Only says that looking for a record is worth while.
pub const VARIABLE: &str = "AGENT_SYSTEM_UNDER_GH";

const DIRECTORY: &str = "runtime/delegations";

const UNSEEN_SECONDS: u64 = 24 * 3600;

fn record_name(process: ProcessId) -> String {
    format!("{DIRECTORY}/{}", session::process_key(process))
}

#[derive(Serialize, Deserialize)]
pub struct Delegation {
    pub agent: Reference,
    /// gh swallows what its children print, so a snapshot is announced on this descriptor.
    pub stderr: Option<i32>,
    /// What the variables that were changed for gh alone held before.
    pub restore: BTreeMap<String, Option<String>>,
    /// The commits that gh will push were searched for secrets when gh was judged.
    pub was_push_judged: bool,
}

impl Delegation {
    /// For the gh that this process is about to become.
    pub fn record(&self, state: &State) -> Result<()> {
        for name in state.names(DIRECTORY) {
            // One from another PID namespace cannot be seen, and may well be running.
            let has_ended = match session::leader(&name) {
                Some(process) => !process.is_running(),
                None => state.age(&format!("{DIRECTORY}/{name}")) > Some(UNSEEN_SECONDS),
            };
            if has_ended {
                state.remove(&format!("{DIRECTORY}/{name}"));
            }
        }
        ProcessId::current().map_or(Ok(()), |process| state.write(&record_name(process), self))
    }

    pub fn current(context: &Context) -> Option<Self> {
        context.variable(VARIABLE)?;
        let state = session::state(context).ok()?;
        ProcessId::ancestry()
            .skip(1)
            .find_map(|process| state.read(&record_name(process)).ok()?)
    }
}
