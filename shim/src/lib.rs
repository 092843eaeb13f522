//! What a PATH shim needs from the operating system: find the real tool, stop loops, and hand the process over.
//!
//! This crate knows no policy, and holds all of the project's `unsafe`.

mod descriptor;
mod find;
#[cfg(target_os = "macos")]
mod macos;
mod process;
mod relay;
mod run;
mod terminal;

pub use descriptor::{
    InheritedInput, InheritedStderr, make_pipe, open_pipe_with_reader, open_without_following,
};
pub use find::{
    FindError, Found, HOPS_VARIABLE, Search, is_own_binary, own_path, path_without_shim,
};
pub use process::{
    ProcessId, end_group, forbid_inspection, process_scope, terminal_session, user_id,
};
pub use relay::run_and_copy_output;
pub use run::{exec, exit_like, keep_exit_statuses, run_in_foreground, started_as};
pub use terminal::{discard_typed_input, is_stdout_closed};
