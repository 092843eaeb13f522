//! No write sends a secret: neither through gh, nor in a push.

mod defaults;
mod gh;
mod pushes;
mod sources;
mod transfers;

use std::path::PathBuf;

use crate::support::*;

const PASSWORD: &str = "Tr0ub4dor&3/x y";
/// It has the shape of a token, and is nobody's.
const STRANGERS_TOKEN: &str = concat!("ghp_", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6");

/// A clone of the mock's `o/r`, with [`PASSWORD`] in its ignored `.env`. `more` is appended to the manifest.
fn project(more: &str) -> (World, GitHub, PathBuf) {
    let (world, github, work) = operators_machine(more);
    world.sh(
        &work,
        "git update-ref refs/remotes/origin/main HEAD; echo .env >>.git/info/exclude",
    );
    write(
        work.join(".env"),
        format!("DB_USER=postgres\nDB_PASSWORD='{PASSWORD}'\n"),
    );
    (world, github, work)
}
