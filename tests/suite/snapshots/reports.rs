//! What `snapshots`, `undo` and a refusal print.

use crate::support::snapshots::Desk;
use crate::support::*;

/// `printed` without what differs between runs.
fn steady(desk: &Desk, printed: &str) -> String {
    let mut text = printed.replace(desk.world.root.to_str().unwrap(), "ROOT");
    for snapshot in desk.world.snapshots(&desk.work) {
        text = text.replace(snapshot["id"].as_str().unwrap(), "ID");
        text = text.replace(&format!("\"size\": {}", snapshot["size"]), "\"size\": SIZE");
        text = text.replace(snapshot["time"].as_str().unwrap(), "TIME");
    }
    text
}

fn after_a_reset() -> Desk {
    let desk = Desk::new("echo staged >a.txt; git add a.txt; echo unstaged >a.txt");
    desk.git("reset --hard").ok();
    desk
}

#[test]
fn the_list() {
    let desk = after_a_reset();
    insta::assert_snapshot!(steady(&desk, &desk.cli("snapshots").ok().stdout));
}

#[test]
fn the_list_as_json() {
    let desk = after_a_reset();
    insta::assert_snapshot!(steady(&desk, &desk.cli("snapshots --json").ok().stdout));
}

#[test]
fn a_diff() {
    let desk = after_a_reset();
    let shown = desk.cli(&format!("snapshots {}", desk.latest())).ok();
    insta::assert_snapshot!(steady(&desk, &shown.stdout));
}

#[test]
fn a_diff_as_json() {
    let desk = after_a_reset();
    let shown = desk
        .cli(&format!("snapshots {} --json", desk.latest()))
        .ok();
    insta::assert_snapshot!(steady(&desk, &shown.stdout));
}

#[test]
fn an_undo_as_json() {
    let desk = after_a_reset();
    let undone = desk.undo("--json").ok();
    insta::assert_snapshot!(steady(&desk, &undone.stdout));
}

#[test]
fn a_deletion_as_json() {
    let desk = after_a_reset();
    let id = desk.latest();
    let deleted = desk.cli(&format!("snapshots --delete {id} --json")).ok();
    insta::assert_snapshot!(deleted.stdout.replace(&id, "ID"));
}

#[test]
fn this_repositorys_snapshots_are_listed_first() {
    let desk = after_a_reset();
    desk.sh("git clone -q . ../other; echo mine >../other/a.txt");
    let other = desk.world.root.join("other");
    desk.world
        .session(&other, "--agent bot", "git reset -q --hard")
        .finish()
        .ok();

    let commands: Vec<_> = desk
        .world
        .snapshots(&desk.work)
        .into_iter()
        .map(|it| it["command"].clone())
        .collect();
    assert_eq!(commands, ["git reset --hard", "git reset -q --hard"]);
}

#[test]
fn an_ignored_file_is_named_without_its_content() {
    let desk = Desk::new("echo local.conf >>.git/info/exclude; echo password=hunter2 >local.conf");
    desk.git("clean -qfX local.conf").ok();

    for format in ["", "--json"] {
        let shown = desk.cli(&format!("snapshots {} {format}", desk.latest()));
        shown
            .ok()
            .says("ignored, not shown: local.conf")
            .hides("hunter2");
    }
}

#[test]
fn a_large_file_is_shown_whole() {
    let desk = Desk::new("seq -f '%0100.0f' 11000 >a.txt");
    desk.git("reset --hard").ok();
    desk.cli(&format!("snapshots {}", desk.latest()))
        .ok()
        .says("0011000\n");
}

#[test]
fn another_agents_session_can_neither_see_nor_delete_a_snapshot() {
    let desk = after_a_reset();
    let elsewhere = desk.world.folder("elsewhere");
    desk.world
        .install(&elsewhere, "schema-version: 1\nagent: {id: other}");

    for words in ["snapshots", "snapshots --delete", "undo --into out"] {
        let line = format!("agent-system {words} {}", desk.latest());
        let run = desk.world.session(&elsewhere, "", &line).finish();
        run.code(77).says("another agent's").hides("unstaged");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_utf_8_gives_valid_json() {
    let desk = Desk::new("printf 'caf\\351' >\"$(printf 'caf\\351')\"");
    desk.git("clean -qf").ok();

    let id = desk.latest();
    for words in [
        "snapshots".to_owned(),
        format!("snapshots {id}"),
        "undo".to_owned(),
    ] {
        let printed = desk
            .world
            .cli(&desk.work, &format!("{words} --json"))
            .output()
            .unwrap();
        serde_json::from_slice::<serde_json::Value>(&printed.stdout).unwrap();
    }
}

#[test]
fn a_refusal_says_what_is_at_stake() {
    let world = World::new();
    let work = world.workspace("");
    let refusal = |line: &str| world.shim(&work, line).finish().code(77);

    refusal("git reset --hard").says("at stake: nothing");
    world.sh(
        &work,
        "echo x | tee a.txt b.txt c.txt new.txt; git add c.txt",
    );
    refusal("git reset --hard")
        .says("at stake: 3 files with uncommitted changes: a.txt, b.txt, c.txt");
    refusal("git checkout b.txt").says("at stake: 1 file with uncommitted changes: b.txt");
    refusal("git clean -f").says("at stake: 1 file with uncommitted changes: new.txt");
    assert_eq!(world.snapshot_bytes(), 0);
}

#[test]
fn a_token_in_a_files_name_is_masked_in_json_too() {
    let token = crate::support::OPERATOR_TOKEN;
    let desk = Desk::new(&format!("echo mine >{token}"));
    desk.git("clean -f").ok();

    desk.cli("snapshots --json")
        .ok()
        .says("git clean")
        .hides(token);
    desk.undo("--json").ok().hides(token);
}

#[test]
fn a_dropped_stash_names_its_untracked_files() {
    let desk = Desk::new("echo private >new.txt; git stash -qu");
    desk.git("stash drop").ok();

    let shown = desk.cli(&format!("snapshots {}", desk.latest()));
    shown.ok().says("new.txt").hides("private");
}
