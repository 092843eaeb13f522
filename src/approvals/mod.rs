//! Requests for approval, and the grants that answer them.
//!
//! A call that gets `ask` records a [`Request`] under its [`Fingerprint`]. `agent-system approve` replaces that with a
//! grant. The same call, made again, has the same fingerprint, finds the grant, and uses it up just before it runs.

mod answers;
mod grants;
mod notify;
mod requests;
pub mod standing;
pub mod tickets;

pub use answers::{Answer, Coverage, agent_of, answer_to, deny, reason_for_denial};
pub use grants::{GRANT_SECONDS, UsedBy, family_grant, grant_to_shim, is_granted, use_grant};
pub use notify::notify;
pub use requests::{Request, Rerun, no_request};
use serde::{Deserialize, Serialize};
pub use tickets::TICKET_VARIABLE;

use crate::failure::{Failure, Result};
use crate::state::State;
use crate::text;

/// A digest of everything that an approval is bound to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint(String);

impl Fingerprint {
    pub fn of(subject: &serde_json::Value) -> Self {
        Self(text::digest([subject.to_string()]))
    }

    /// The same call, bound to one thing more.
    pub fn with(&self, more: &str) -> Self {
        Self(text::digest([&self.0, more]))
    }

    /// The part that people see.
    pub fn id(&self) -> &str {
        self.0.get(..12).unwrap_or(&self.0)
    }
}

/// The id may be whatever someone typed.
fn record_name(directory: &str, id: &str) -> String {
    let id = id.replace(|c: char| !c.is_ascii_hexdigit(), "_");
    format!("{directory}/{id}.json")
}

fn ids_in(state: &State, directory: &str) -> Vec<String> {
    let names = state.names(directory).into_iter();
    names
        .filter_map(|name| Some(name.strip_suffix(".json")?.to_owned()))
        .collect()
}

/// The id that starts with `prefix`. A waiting request comes before one that has been answered.
pub fn complete_id(state: &State, prefix: &str) -> Result<String> {
    let waiting = Request::pending(state)
        .into_iter()
        .map(|request| request.id);
    let settled = [
        answers::ids(state),
        grants::ids(state),
        standing::ids(state),
    ]
    .concat();

    for mut ids in [waiting.collect(), settled] {
        ids.retain(|id| !prefix.is_empty() && id.starts_with(prefix));
        ids.sort();
        ids.dedup();

        match &ids[..] {
            [] => {}
            [id] => return Ok(id.clone()),
            _ => {
                let cause = format!("`{prefix}` could be any of {}", text::some_of(&ids));
                return Err(Failure::failed(cause).fix("give more of the id"));
            }
        }
    }
    Err(no_request(prefix))
}
