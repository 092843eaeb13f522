//! The log, its summary, and how reports look.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::support::*;

#[test]
#[ignore = "slow, and needs gh"]
fn the_summary_says_what_an_agent_did() {
    let (world, _github, work) = operators_machine("git: {policy: {discard: allow}}");
    let script = "git switch -qc topic; git push -q origin topic; gh api repos/o/r/issues/7/comments -f body=hi
        echo mine >a.txt; git reset -q --hard; ! git push -f origin HEAD:main";
    world.session(&work, "", script).finish().ok();

    let summary = &world.list("log --summary --since today")[0];

    assert_eq!(summary["agent"], "bot");
    assert_eq!(summary["pushes"], json!(["o/r topic"]));
    assert_eq!(summary["issues"], json!(["o/r #7"]));
    assert_eq!(
        summary["stopped"],
        json!(["`git push -f origin HEAD:main` (deny)"])
    );
    assert!(
        summary["can_undo"][0]
            .as_str()
            .unwrap()
            .contains("git reset")
    );
}

#[test]
fn an_entry_has_its_session_its_target_and_a_status_that_we_waited_for() {
    let world = World::new();
    let work = world.workspace("git: {policy: {discard: allow}}");
    world
        .session(&work, "", "echo mine >a.txt; git checkout -q -- a.txt")
        .finish()
        .ok();

    let entry = &world.list("log")[0];

    assert!(
        entry["session"].is_string() && entry["target"].is_object(),
        "{entry}"
    );
    assert_eq!(entry["status"], 0);
}

#[test]
fn since_takes_days_and_dates() {
    let world = World::new();
    let work = world.workspace("");
    world.shim(&work, "git add .").finish().ok();

    for (since, count) in [
        ("yesterday", 1),
        ("2020-01-31", 1),
        ("2999-01-01", 0),
        ("1h", 1),
    ] {
        assert_eq!(
            world.list(&format!("log --since {since}")).len(),
            count,
            "{since}"
        );
    }
    world.cli(&work, "log --since soon").finish().code(2);
}

#[test]
fn follow_prints_entries_as_they_come() {
    let world = World::new();
    let work = world.workspace("");
    world.shim(&work, "git add a.txt").finish().ok();
    let mut follower = world
        .cli(&work, "log --follow")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);

    let first = lines.next().unwrap();
    world.shim(&work, "git add b.txt").finish().ok();
    let second = lines.next().unwrap();

    follower.kill().and_then(|()| follower.wait()).unwrap();
    assert!(first.contains("git add a.txt") && second.contains("git add b.txt"));
}

#[test]
fn a_terminal_gets_headers_local_times_and_colour_unless_it_wants_none() {
    let mut world = World::new();
    world.set("TERM", "xterm");
    world.set("TZ", "XXX-13:47");
    let work = world.workspace("");
    world
        .shim(&work, "git reset --hard")
        .finish()
        .code(77)
        .says("git.reset.hard");
    let stored: jiff::Timestamp = world.list("log")[0]["time"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    let local = (stored + jiff::SignedDuration::from_mins(13 * 60 + 47))
        .strftime("%H:%M")
        .to_string();

    on_terminal(world.cli(&work, "log"), "")
        .ok()
        .says("COMMAND")
        .says("\x1b[")
        .says(&local);
    world
        .cli(&work, "log")
        .finish()
        .ok()
        .hides("COMMAND")
        .hides("\x1b");
    on_terminal(world.cli(&work, "log --json"), "")
        .ok()
        .hides("\x1b");
    world.set("NO_COLOR", "1");
    on_terminal(world.cli(&work, "log"), "")
        .ok()
        .says("COMMAND")
        .hides("\x1b");
}

#[test]
fn columns_line_up_past_wide_characters() {
    use unicode_width::UnicodeWidthStr;

    let mut world = World::new();
    world.set("NO_COLOR", "1");
    for name in ["narrow", "日本語"] {
        let directory = world.workspace(ASKING).join(name);
        std::fs::create_dir(&directory).unwrap();
        world.ask(&directory, "git gc --prune=now");
        std::fs::remove_dir_all(world.root.join("work")).unwrap();
    }

    let table = on_terminal(world.cli(&world.home, "requests"), "")
        .ok()
        .stdout;

    let starts: Vec<usize> = table
        .lines()
        .filter_map(|row| Some(row.split_once("git gc")?.0.width()))
        .collect();
    assert!(starts.len() == 2 && starts[0] == starts[1], "{table}");
}

#[test]
fn a_rule_says_how_to_change_its_decision() {
    let world = World::new();

    world
        .cli(&world.home, "rules git.push.force")
        .finish()
        .ok()
        .says("rules: {git.push.force: ask}");
    // The section is the one that a refusal names.
    world
        .cli(&world.home, "rules shell.rm-rf")
        .finish()
        .ok()
        .says("git:\n  policy:\n")
        .says("github.policy.destructive");
    world
        .cli(&world.home, "rules git.push.forse")
        .finish()
        .fails()
        .says("git.push.force");
}

#[test]
fn the_summary_tells_a_deleted_branch_from_a_pushed_one() {
    let world = World::new();
    let work = world.fixture("fixture");
    world
        .session(&work, "--approvals full", "git push -q origin :old")
        .finish()
        .ok();

    let summary = world.list("log --summary").remove(0);

    assert_eq!(summary["pushes"], serde_json::json!([]));
    assert_eq!(summary["hazards"][0], "`git push -q origin :old`");
}
