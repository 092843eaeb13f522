//! A file that a host hides from its agent does not become readable through our store.

use serde_json::json;

use super::played::Played;
use crate::support::*;

const SECRET: &str = "only-the-operator-may-read-this";

fn operators_work() -> String {
    format!(
        "mkdir keys; echo {SECRET} >keys/.env; echo mine >notes.md; echo 'rm keys/.env notes.md' >tidy.sh"
    )
}

#[test]
fn what_the_hosts_settings_hide_stays_out_of_the_store() {
    let rule = |rule: &str| json!({"permissions": {"deny": [rule]}}).to_string();
    let sandbox =
        json!({"sandbox": {"enabled": true, "filesystem": {"denyRead": ["~/..", "./keys"]}}});
    let profile = "[permissions.own.filesystem.':workspace_roots']\n'**/.env' = 'deny'";
    let denied = json!({"sandbox": {"userPolicy": {"filesystem": {"deniedPaths": ["keys"]}}}});

    for (name, file, settings) in [
        (
            "claude",
            "work/.claude/settings.json",
            rule("Read(./keys/**)"),
        ),
        (
            "claude",
            "work/.claude/settings.local.json",
            rule("Read(/keys/.e*)"),
        ),
        ("claude", "home/.claude/settings.json", rule("Read(.env)")),
        ("claude", "work/.claude/settings.json", sandbox.to_string()),
        ("codex", "home/.codex/config.toml", profile.to_owned()),
        ("copilot", "home/.copilot/settings.json", denied.to_string()),
    ] {
        let world = World::new();
        let work = world.repository("work");
        write(world.root.join(file), &settings);
        let host = Played::in_directory(name, world, work, &operators_work());

        host.write("keys/.env", SECRET);
        host.shell("sh tidy.sh");

        host.world.assert_not_stored(SECRET);
        host.cli("undo -- notes.md").ok();
        assert_eq!(host.sh("cat notes.md"), "mine", "{settings}");
    }
}

#[test]
fn a_file_that_is_hidden_later_leaves_the_store() {
    let world = World::new();
    let work = world.repository("work");
    let host = Played::in_directory("claude", world, work, &operators_work());
    host.shell("touch first");

    let settings = json!({"permissions": {"deny": ["Read(.env)"]}});
    write(
        host.world.home.join(".claude/settings.json"),
        settings.to_string(),
    );
    host.shell("sh tidy.sh");

    host.world.assert_not_stored(SECRET);
    host.cli("undo -- notes.md").ok();
    assert_eq!(host.sh("cat notes.md"), "mine");
}

#[test]
fn what_a_flag_hides_stays_out_of_the_sessions_checkpoints_and_the_hooks() {
    let world = World::new();
    let work = world.repository("work");
    world.sh(&work, &operators_work());
    let event = json!({"hook_event_name": "SessionStart", "cwd": work});
    script(
        world.bin.join("claude"),
        &format!("echo '{event}' | agent-system hook claude; sh tidy.sh"),
    );

    let mut launch = world.cli(&work, "run -- claude --settings");
    launch
        .arg(json!({"permissions": {"deny": ["Read(.env)"]}}).to_string())
        .finish()
        .ok();

    world.assert_not_stored(SECRET);
}

#[test]
fn the_shim_keeps_out_what_the_host_last_hid() {
    let world = World::new();
    let work = world.workspace("git: {policy: {discard: allow}}");
    write(
        world.home.join(".claude/settings.json"),
        json!({"permissions": {"deny": ["Read(.env)"]}}).to_string(),
    );
    let host = Played::in_directory("claude", world, work, &operators_work());
    host.shell("sh -c 'touch seen'");

    host.world
        .shim(&host.work, "git clean -fd keys notes.md")
        .finish()
        .ok()
        .says("notes.md");
    host.world.assert_not_stored(SECRET);
}

#[test]
fn a_file_that_the_users_own_patterns_ignore_is_not_shown() {
    let prepare = format!(
        "echo local.yml >~/.patterns; git config --global core.excludesFile ~/.patterns; echo {SECRET} >local.yml"
    );
    let host = Played::new("claude", &prepare);
    host.shell("perl -e 1");
    host.write("local.yml", "other");

    let id = host.world.latest_snapshot(&host.work);
    host.cli(&format!("snapshots {id}"))
        .ok()
        .says("not shown: local.yml")
        .hides(SECRET);
}
