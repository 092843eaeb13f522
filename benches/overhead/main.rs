//! What the installed binary costs, as rows of a Markdown table. `scripts/benchmark` sets up and runs this.

mod calls;
mod commands;
mod gateway;
mod hook;
mod measure;
mod memory;
mod pushes;
mod report;
mod scene;
mod snapshots;
mod steps;
#[allow(
    dead_code,
    unused_imports,
    reason = "the benchmark needs only a part of the tests' scratch machine"
)]
#[path = "../../tests/suite/support/mod.rs"]
mod support;
mod writes;

use std::env;
use std::process::Command;

use support::{Finish, real_gh, real_git};

const PARTS: &[(&str, fn())] = &[
    ("calls", calls::ordinary),
    ("crowded", calls::crowded),
    ("gh", calls::gh),
    ("run", calls::run),
    ("hook", hook::lines),
    ("push", pushes::ordinary),
    ("writes", writes::requests),
    ("month", writes::month),
    ("commands", commands::all),
    ("mcp", commands::mcp),
    ("search", pushes::sizes),
    ("arguments", calls::arguments),
    ("memory", memory::own),
    ("steps", steps::generated),
    ("project", steps::real),
    ("history", steps::history),
    ("clean", snapshots::untracked),
    ("sizes", snapshots::sizes),
    ("gateway", gateway::all),
];

fn main() {
    // Cargo adds `--bench`.
    let chosen = env::args().skip(1).filter(|arg| !arg.starts_with('-'));
    let chosen: Vec<String> = chosen.collect();
    let names: Vec<&str> = PARTS.iter().map(|(name, _)| *name).collect();
    for name in &chosen {
        assert!(names.contains(&name.as_str()), "the parts are {names:?}");
    }

    for program in [real_git(), real_gh()] {
        let version = Command::new(program).arg("--version").finish().ok();
        println!("{}", version.stdout.lines().next().unwrap());
    }

    report::heading();
    for (name, run) in PARTS {
        if chosen.is_empty() || chosen.iter().any(|it| it == name) {
            run();
        }
    }
}
