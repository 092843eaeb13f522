//! What the gateway takes at most. Each limit lies above real use, and `docs/gateway.md` states them all.

use std::time::Duration;

use crate::failure::Failure;

pub const MIB: u64 = 1024 * 1024;

/// Clients at once. A tunnel counts as one.
pub const CONNECTIONS: usize = 512;
/// A request's line and headers together.
pub const HEAD_BYTES: usize = 64 * 1024;
/// A body that is JSON, and what git sends for a fetch. JSON may nest 128 deep, which is its parser's own limit.
pub const JSON_BYTES: u64 = 64 * MIB;
/// A push, a release's asset, or a file of LFS. GitHub takes 2 GB for the first two and 5 GB for the last.
pub const UPLOAD_BYTES: u64 = 5 * 1024 * MIB;
/// All the bodies that are being received or judged, together.
pub const SPOOLED_BYTES: u64 = 2 * UPLOAD_BYTES;
/// The refs and options of one push.
pub const PUSHED_REFS: usize = 50_000;
pub const COMMAND_BYTES: u64 = 16 * MIB;
/// An answer of GitHub's that has to be read whole, such as the list of a repository's refs.
pub const ANSWER_BYTES: usize = 64 * MIB as usize;

/// For a client to send its next request's head, or to finish a handshake, and for a host to accept a connection.
pub const HEAD_TIME: Duration = Duration::from_secs(30);
/// For a body, an answer or a tunnel to move by one byte.
pub const IDLE_TIME: Duration = Duration::from_secs(15 * 60);

/// The refusal of a request that cannot be judged. `why` completes "the gateway cannot read this request".
pub fn unreadable(why: impl std::fmt::Display) -> Failure {
    Failure::usage(format!("the gateway cannot read this request: {why}"))
}
