//! What macOS does differently, arranged so that any system can test it.

use std::fs::File;

use crate::support::*;

/// There the state has a space in its path, and shares a directory with the organisation's policy.
#[test]
#[ignore = "slow, and needs gh"]
fn a_session_works_with_its_state_in_application_support() {
    let (mut world, github, work) = operators_machine("");
    let shared = world.home.join("Library/Application Support");
    world.set("XDG_CONFIG_HOME", &shared);
    world.set("AGENT_SYSTEM_HOME", shared.join("agent-system"));
    write(
        shared.join("agent-system/policy.yaml"),
        "deny: {rules: [git.gc.prune]}",
    );
    world.install(&work, &format!("{BOT}git: {{policy: {{discard: allow}}}}"));

    let day =
        "git commit -q --allow-empty -m mine; git push -q origin main:new; gh api user --jq .login
        echo edited >a.txt; git reset -q --hard; agent-system undo; grep -q edited a.txt
        bash -lc 'git --agent-system'";
    world.session(&work, "", day).finish().ok().says("bot");
    github.assert_only("bot");
    assert_eq!(world.real_git(&work, "log -1 --format=%an"), "Bot");

    world
        .session(&work, "", "git gc --prune=now")
        .finish()
        .code(77)
        .says("git.gc.prune");
    let past_the_shim = format!("{} commit --allow-empty -m x", real_git().display());
    world.session(&work, "", &past_the_shim).finish().fails();
    let checked = world.cli(&work, "doctor").finish();
    checked.says("files are private");
}

#[test]
fn a_name_in_another_case_is_the_same_program() {
    let world = World::new();
    let work = world.fixture("case");

    for line in [
        "/usr/bin/GIT push --force origin main",
        "Git reset --hard",
        "GH repo delete o/r",
        "ENV git push --force origin main",
        "RM -rf .git",
    ] {
        let as_usual = world.explain_line(&work, &line.to_lowercase());
        assert!(!rules_of(&as_usual).is_empty(), "{line}");
        assert_eq!(
            rules_of(&world.explain_line(&work, line)),
            rules_of(&as_usual)
        );
    }
}

#[test]
fn head_in_lower_case_is_the_current_branch() {
    let world = World::new();
    let work = world.fixture("case");
    world.real_git(&work, "switch -q main");

    let verdict = world.explain(&work, "git push --force origin head");
    assert!(rules_of(&verdict).contains(&"git.push.protected-branch"));
}

/// Opening `/dev/stdin` there shares the offset, so a look at the body would use it up.
#[test]
#[ignore = "needs gh"]
fn a_body_from_dev_stdin_arrives_whole() {
    let (world, github) = World::with_github();
    let work = world.workspace("");
    let body = world.root.join("body.json");
    write(&body, r#"{"title": "whole"}"#);

    let mut call = world.shim(&work, "gh api repos/o/r/issues --input /dev/stdin");
    let output = call.stdin(File::open(&body).unwrap()).output().unwrap();

    assert!(output.status.success(), "{output:?}");
    assert_eq!(github.take().pop().unwrap().text(), read(body));
}
