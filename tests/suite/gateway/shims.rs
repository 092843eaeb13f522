//! `run --gateway`, and shims in a box. They do the local work, and one action asks once and is logged once.

use serde_json::json;

use super::scene::{Scene, logged};
use crate::support::*;

const THEIRS: &str = "git branch side $(git commit-tree -p main -m theirs main^{tree})";

#[test]
#[ignore = "needs gh curl"]
fn a_launch_has_only_the_placeholder_and_any_client_is_judged() {
    let (world, github, work) = operators_machine("");
    let script = "env; ls $AGENT_SYSTEM_HOME/runtime/brokers || true; gh api user; agent-system run -- gh api user
        curl -sS -H \"Authorization: token $GH_TOKEN\" -X DELETE https://api.github.com/repos/o/r
        git commit -q --allow-empty -m x; git push -q git@github.com:o/r.git HEAD:topic";

    let output = world.session(&work, "--gateway", script).finish().ok();

    output
        .says("GH_TOKEN=gateway-")
        .says("gh.repo.delete")
        .hides(AGENT_TOKEN)
        .hides("AGENT_SYSTEM_BROKER");
    github.assert_only("bot");
    assert_eq!(
        logged(&world),
        ["deny gh.repo.delete", "allow git.commit", "allow git.push"]
    );
    eventually(|| files_below(&world.state.join("gateway/running")).is_empty());
}

#[test]
#[ignore = "needs gh curl"]
fn a_launch_reaches_other_hosts_untouched_and_cannot_go_round_its_gateway_with_a_shim() {
    let (mut world, github, work) = newcomer();
    world.set("GH_TOKEN", OPERATOR_TOKEN);
    let mock = &github.proxy;
    let script = format!(
        "curl -sS https://other.example/x; gh api user; unset AGENT_SYSTEM_GATEWAY GH_TOKEN GITHUB_TOKEN
         HTTPS_PROXY={mock} https_proxy={mock} gh api past"
    );

    let output = world.session(&work, "--as-me --gateway", &script).finish();

    output.code(78).says("operator").hides(OPERATOR_TOKEN);
    let requests = github.take();
    let sent: Vec<_> = requests
        .iter()
        .map(|it| (it.path.as_str(), it.login.as_deref()))
        .collect();
    assert_eq!(sent, [("/x", None), ("/user", Some("operator"))]);
}

#[test]
#[ignore = "slow, and needs gh"]
fn under_run_an_action_asks_once_and_is_logged_once() {
    let (world, github, work) = operators_machine(ASKING);
    world.sh(&github.repositories.join("o/r.git"), THEIRS);

    for (line, rules) in [
        ("gh api -X DELETE repos/o/r/labels/x", "gh.delete"),
        (
            "git push -f origin HEAD:side",
            "git.push git.push.force git.push.force-with-lease",
        ),
    ] {
        let before = logged(&world).len();
        let asked = world.session(&work, "--gateway", line).finish().fails();
        assert_eq!(world.list("requests").len(), 1);
        approve(&world, &asked.both(), "");
        world.session(&work, "--gateway", line).finish().ok();

        assert_eq!(
            logged(&world)[before..],
            [format!("ask {rules}"), format!("allow {rules}")]
        );
    }
}

#[test]
#[ignore = "needs gh"]
fn the_shims_keep_what_the_wire_cannot_see() {
    let (world, github, work) = operators_machine("git: {policy: {discard: allow}}");
    let run = |script: &str| world.session(&work, "--gateway", script).finish();

    run("echo mine >a.txt; git reset -q --hard; agent-system undo; cat a.txt")
        .ok()
        .says("mine");
    run("gh pr merge 1 --admin")
        .code(77)
        .says("gh.pr.merge.admin");
    run("agent-system run --preset reviewer -- gh pr merge 1")
        .code(77)
        .says("gh.pr.merge");
    run("git push https://other.example/o/r main")
        .code(77)
        .says("git.push.other-host");

    assert_eq!(github.take_lines(), [""; 0]);
}

#[test]
#[ignore = "needs gh"]
fn a_session_can_neither_start_a_gateway_nor_claim_one() {
    let (world, github, work) = operators_machine("");
    let run = |script: &str| world.session(&work, "", script).finish();

    run("agent-system gateway --share ../share")
        .code(77)
        .says("is for the operator");
    run("agent-system run --gateway -- true")
        .code(77)
        .says("is refused in");
    run("AGENT_SYSTEM_GATEWAY=1 gh api -X DELETE repos/o/r")
        .code(77)
        .says("gh.repo.delete");
    run("AGENT_SYSTEM_GATEWAY=gateway-1 gh api -X DELETE repos/o/r").fails();

    assert!(github.take().iter().all(|it| it.login.is_none()));
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn shims_in_a_box_save_work_and_leave_github_to_the_gateway() {
    let scene = Scene::new(ASKING).with_clone();
    scene.on_github(THEIRS);
    scene.github.answer("/comments", 201, json!({}));
    scene
        .world
        .sh(&scene.inside, "ln ../bin/agent-system bin/agent-system");
    let with_shims = |script: &str| scene.in_clone(&format!("PATH=$HOME/shims:$PATH; {script}"));
    scene
        .sh("umask 077; agent-system shims --dir $HOME/shims")
        .ok();

    with_shims("echo mine >a.txt; git reset -q --hard; agent-system undo; cat a.txt")
        .ok()
        .says("mine");
    with_shims("gh api repos/o/r/issues/1/comments -f body=b").ok();
    let asked = with_shims("git push -f origin HEAD:side").fails();
    approve(&scene.world, &asked.both(), "");
    with_shims("git push -f origin HEAD:side").ok();
    with_shims(
        "API_KEY=k9Xq2LmZ7vB4nR8tW1yC gh api repos/o/r/issues -f title=k9Xq2LmZ7vB4nR8tW1yC",
    )
    .code(75)
    .says("secret.exposed");

    let outside: Vec<String> = scene
        .logged()
        .iter()
        .map(|it| it.split(' ').take(2).collect::<Vec<_>>().join(" "))
        .collect();
    assert_eq!(
        outside,
        ["allow gh.issue.write", "ask git.push", "allow git.push"]
    );
    with_shims("agent-system log")
        .ok()
        .says("git reset")
        .hides("git push")
        .hides("comments");
}
