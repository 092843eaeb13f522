//! The steps of a session and of a host's tool calls. `tests/hosts` has the same behind the real hosts.

mod hidden;
mod launches;
mod played;
mod reporting;
mod tool_calls;
