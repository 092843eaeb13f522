//! Agent hosts: how each is launched, the hook that it calls around its tool calls, and the MCP server.
//!
//! One file describes each host, by implementing [`host::Description`]. The rest is the same for all of them.

mod adaptation;
mod claude;
mod codex;
mod copilot;
mod cursor;
mod event;
mod gemini;
pub mod guarded_shell;
pub mod hidden;
pub mod hook;
mod host;
pub mod mcp;
mod opencode;
pub mod settings;

pub use adaptation::{Note, adapt, inspect, start_plain};
pub use host::Host;
