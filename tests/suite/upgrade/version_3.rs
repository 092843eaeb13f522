//! What release 0.3.0 stores besides: receipts, requests that can be run, and what `enable` has changed. Its snapshots
//! are opened in `snapshots::formats`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::restore;
use crate::support::*;

fn restored() -> (World, PathBuf) {
    let world = World::new();
    restore(&world, "state-v3");

    let work = world.root.join("work");
    (world, work)
}

#[test]
fn a_receipt_can_be_taken_back() {
    let (world, work) = restored();

    world.cli(&work, "undo 1bd488bf").finish().ok();

    let branches = world.real_git(&world.root.join("origin.git"), "branch");
    assert_eq!(branches, "* main");
}

#[test]
fn the_report_names_the_session_and_offers_to_run_its_request() {
    let (world, work) = restored();

    let report = world.cli(&work, "log --summary --session Docs").finish();

    report
        .ok()
        .says("branch topic on origin: created")
        .says("approve 918755a2038e --run");
}

#[test]
fn an_enabled_host_can_be_disabled() {
    let (world, work) = restored();
    let settings = world.home.join(".claude/settings.json");
    let sample = read(project_file("tests/data/state-v3/claude-settings.json"));
    write(
        &settings,
        sample.replace("@ROOT@", world.root.to_str().unwrap()),
    );

    world.cli(&work, "status").finish().ok().says("reviewer");
    world.cli(&work, "disable claude").finish().ok();

    let left: Value = serde_json::from_str(&read(settings)).unwrap();
    assert_eq!(left, json!({"theme": "dark"}));
}
