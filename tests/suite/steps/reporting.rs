//! What the report and the undo say of a host's tool calls.

use serde_json::json;

use super::played::{Moment, Played};
use crate::support::*;

#[test]
fn no_secret_of_a_variable_or_a_dotenv_file_is_stored_or_reported() {
    let (of_file, of_variable) = ("9f8a7sdf98a7sdfkjh234Qx", "Zq81hskq02mzpLw77ab");
    let mut world = World::new();
    world.set("DEPLOY_TOKEN", of_variable);
    let work = world.repository("work");
    let script = format!("echo .env >.git/info/exclude; echo API_KEY={of_file} >.env");
    let host = Played::in_directory("claude", world, work, &script);

    host.shell(r#"git commit --allow-empty -qm "use $DEPLOY_TOKEN""#);
    host.shell(r#". ./.env; git commit --allow-empty -qm "then $API_KEY""#);
    host.shell(&format!("sed s/{of_file}/new/ .env >new; mv new .env"));

    host.cli("log --summary")
        .ok()
        .says("use ***")
        .says("then ***");
    for listing in ["log --summary", "log --json", "snapshots --all"] {
        host.cli(listing).ok().hides(of_file).hides(of_variable);
    }
}

#[test]
fn changes_to_the_configuration_are_reported_and_taken_back() {
    let script = "git remote add origin ../origin.git; git config branch.main.remote origin";
    let host = Played::new("claude", script);
    let settings = || host.sh("git config --local --list | sort");
    let before = settings();

    host.shell("git remote set-url origin ../other.git");
    host.shell("git config core.abbrev 12");
    host.shell("git remote rename origin up");

    host.cli("log --summary")
        .ok()
        .says("core.abbrev")
        .says("remote.up.url");
    host.cli("undo --session")
        .ok()
        .says("the repository's settings");
    assert_eq!(settings(), before);
}

#[test]
fn a_yes_at_the_hosts_prompt_is_reported_as_let_through_and_a_no_as_stopped() {
    let world = World::new();
    let work = world.workspace(ASKING);
    let host = Played::in_directory("claude", world, work, "true");
    let ask = |line: &str| {
        let arguments = json!({"command": line});
        let answer = host.send(Moment::Before, "Bash", &arguments);
        assert!(answer.contains(r#""permissionDecision":"ask""#), "{answer}");
        arguments
    };

    ask("/usr/bin/git reflog expire --expire=now --all");
    let agreed = ask("/usr/bin/git gc -q --prune=now");
    host.send(Moment::After, "Bash", &agreed);

    let log = host.cli("log --json").ok().json();
    let ran = log
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["decision"] == "allow");
    let ran: Vec<_> = ran.map(|it| json!([it["command"], it["grant"]])).collect();
    assert_eq!(ran, [json!([agreed["command"], "prompt"])]);
    host.cli("log --summary")
        .ok()
        .says("--all` was asked about")
        .hides("--prune=now` was asked about");
}
