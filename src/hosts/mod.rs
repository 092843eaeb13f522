//! Agent hosts: how each is launched or enabled, the hook that it calls around its tool calls, and the MCP server.
//!
//! One file describes each host, by implementing [`host::Description`]. The rest is the same for all of them:
//!
//! | File | Job |
//! |---|---|
//! | `adaptation` | one launch by `run` or by a launcher: flags and variables, and none of the operator's files |
//! | `enabling`, `settings/` | every later launch: the host's own settings, and taking that back |
//! | `own_sessions` | the session that an enabled host's hook starts |
//! | `lines`, `layers` | how a line's shell joins its session, and noticing that it or the hook has not |
//! | `hook`, `event`, `visit`, `mcp_tools` | what a host tells us, and our answer |

mod adaptation;
mod claude;
mod codex;
mod copilot;
mod cursor;
pub mod enabling;
mod event;
mod gemini;
pub mod guarded_shell;
pub mod hidden;
pub mod hook;
mod host;
pub mod launchers;
mod layers;
pub mod lines;
pub mod mcp;
mod mcp_tools;
mod opencode;
mod own_sessions;
mod settings;
mod shim_calls;
mod visit;

pub use adaptation::{Note, adapt, inspect, start_plain};
pub use host::{Host, time_to_wait};
pub use layers::Layers;
pub use own_sessions::{Enabled, host_above, unaccepted_note};
pub use shim_calls::before_shim_call;
