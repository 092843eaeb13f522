//! What release 0.2.0 stores. Its snapshots are opened in `snapshots::formats`.

use std::path::PathBuf;

use super::restore;
use crate::support::*;

fn restored() -> (World, GitHub, PathBuf) {
    let (mut world, github) = World::with_github();
    world.set("FLEET_TOKEN", AGENT_TOKEN);
    restore(&world, "state-v2");

    let work = world.root.join("work");
    (world, github, work)
}

/// One field of each item of a report.
fn listed(world: &World, words: &str, field: &str) -> Vec<String> {
    let items = world.list(words).into_iter();
    items
        .filter_map(|item| Some(item[field].as_str()?.to_owned()))
        .collect()
}

#[test]
#[ignore = "needs gh"]
fn an_installed_agent_keeps_its_token_and_its_origin() {
    let (world, github, work) = restored();
    world.sh(
        &work,
        "rm -r .agent-system; git remote set-url origin https://github.com/other/r.git",
    );

    let post = |repository: &str| {
        let line = format!("gh api repos/{repository}/issues -f title=t");
        world.shim(&work, &line).finish()
    };
    post("o/r").ok();
    github.assert_only("bot");
    post("other/r").code(77).says("scope.repository");
}

#[test]
#[ignore = "needs gh"]
fn each_session_keeps_what_was_chosen_at_its_launch() {
    let (world, github, work) = restored();
    world.log_operator_in("github.com");
    let in_session = |process: &str, line: &str| {
        let record = format!("sessions/{process}-neffffffcb412e0fd2/session.json");
        let mut call = world.shim(&work, line);
        call.env("AGENT_SYSTEM_SESSION", world.state.join(record));
        call.finish()
    };

    let (preset, as_me, manifest) = ("14092-71665", "14111-71673", "14124-71677");
    for (session, author) in [(preset, "Docs"), (as_me, "Operator"), (manifest, "Loose")] {
        in_session(session, "git commit --allow-empty -m x").ok();
        assert_eq!(world.real_git(&work, "log -1 --format=%an"), author);
    }
    for (session, login) in [(as_me, "operator"), (manifest, "bot")] {
        in_session(session, "gh api user").ok();
        github.assert_only(login);
    }
    in_session(preset, "gh issue create -R other/r -t t -b b")
        .code(75)
        .says("scope.repository");
}

#[test]
#[ignore = "needs gh"]
fn a_request_a_denial_and_a_grant_can_be_followed_up() {
    let (world, _github, work) = restored();
    let cli = |words: &str| world.cli(&work, words).finish();

    cli("wait c7dd870608d6 --timeout 0")
        .code(77)
        .says("it is in use");
    cli("wait 36050d27b189 --timeout 0").ok();
    cli("deny 36050d27b189").ok();

    let waiting = listed(&world, "requests", "command");
    assert_eq!(waiting, ["git gc --prune=now"]);
    on_terminal(world.cli(&work, "approve --always 39be9b1b66c4"), "y\n").ok();
    world.shim(&work, "git gc --prune=now").finish().ok();
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_standing_approval_still_stands() {
    let (world, _github, work) = restored();
    let delete = "gh api -X DELETE repos/o/r/releases/1";

    world.shim(&work, delete).finish().ok();
    let withdraw = format!(
        "approvals --withdraw {}",
        listed(&world, "approvals", "id")[0]
    );
    world.cli(&work, &withdraw).finish().ok();
    world.ask(&work, delete);
}

#[test]
#[ignore = "needs gh"]
fn both_streams_of_the_log_are_read_in_order() {
    let (world, _github, _work) = restored();

    let decisions = listed(&world, "log", "decision").join(" ");
    assert_eq!(
        decisions,
        "allow allow deny ask ask deny ask ask allow allow"
    );
    assert_eq!(listed(&world, "log", "command")[0], "git tag v1");
    assert_eq!(listed(&world, "log", "reason"), ["it is in use"]);
    assert_eq!(listed(&world, "log", "would"), ["deny", "deny"]);
}
