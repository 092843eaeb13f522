//! The entries of calls that a host is asking a person about.
//!
//! No hook learns the answer. But a host reports the end of a tool call only if that ran, and the entries then go into
//! the log. Those of a declined call are never taken, and expire.

use serde::{Deserialize, Serialize};

use super::{Entry, append};
use crate::failure::Result;
use crate::state::State;

const DIRECTORY: &str = "runtime/prompted";
const KEPT_SECONDS: u64 = 7 * 24 * 3600;

#[derive(Serialize, Deserialize)]
struct Prompted {
    entries: Vec<Entry>,
}

/// `key` names the tool call.
pub fn keep(state: &State, key: &str, entries: Vec<Entry>) -> Result<()> {
    state.sweep(DIRECTORY, KEPT_SECONDS);
    state.write(&format!("{DIRECTORY}/{key}"), &Prompted { entries })
}

/// Logs the entries of the tool call `key`, if it has any.
pub fn log_as_run(state: &State, key: &str) -> Result<()> {
    let name = format!("{DIRECTORY}/{key}");
    let Some(Prompted { entries }) = state.read(&name)? else {
        return Ok(());
    };
    state.remove(&name);
    entries.iter().try_for_each(|entry| append(state, entry))
}
