//! `github.extensions`: the operator's own gh extensions, with real gh.

use std::path::PathBuf;

use crate::support::*;

const NAMED: &str = "  extensions: {helper: allow, careful: ask}\n";

/// The operator has installed three extensions, each of which runs its arguments as a script.
fn with_extensions() -> (World, GitHub, PathBuf) {
    let (world, github, work) = operators_machine(NAMED);
    for name in ["helper", "careful", "unnamed"] {
        let file = format!(".local/share/gh/extensions/gh-{name}/gh-{name}");
        script(world.home.join(file), "eval \"$*\"");
    }
    (world, github, work)
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_named_extension_works_as_the_agent() {
    let (world, github, work) = with_extensions();
    let steps = format!(
        "test $GH_TOKEN = {AGENT_TOKEN} && gh api user && git commit -q --allow-empty -m x && git push -q origin HEAD:new"
    );
    write(work.join("steps"), steps);

    world.session(&work, "", "gh helper sh steps").finish().ok();
    world
        .shim(&work, "gh extension exec helper sh steps")
        .finish()
        .ok();

    github.assert_only("bot");
    assert_eq!(world.real_git(&work, "log -2 --format=%an"), "Bot\nBot");
}

#[test]
#[ignore = "slow, and needs gh"]
fn its_own_calls_are_judged() {
    let (world, github, work) = with_extensions();

    for call in [
        "gh repo delete o/r --yes",
        "gh auth token",
        "git push -f origin HEAD:main",
    ] {
        world
            .session(&work, "", &format!("gh helper '{call}'"))
            .finish()
            .code(77)
            .says(&format!("refused `{call}`"));
    }

    let by_variable = "gh helper '$GH_PATH repo delete o/r --yes'";
    world
        .session(&work, "", by_variable)
        .finish()
        .code(77)
        .says("gh.repo.delete");

    let lines = github.take_lines();
    assert!(lines.iter().all(|line| line == "GET /user"), "{lines:?}");
}

#[test]
#[ignore = "needs gh"]
fn only_the_named_ones_are_listed() {
    let (world, _github, work) = with_extensions();

    world
        .shim(&work, "gh extension list")
        .finish()
        .ok()
        .says("helper")
        .hides("unnamed");
}

#[test]
#[ignore = "needs gh"]
fn a_mistyped_command_is_left_to_gh_and_runs_no_extension() {
    let (world, _github, work) = operators_machine("git: {policy: {recoverable: allow}}");
    script(
        world
            .home
            .join(".local/share/gh/extensions/gh-issues/gh-issues"),
        "true",
    );

    world
        .shim(&work, "gh issues list")
        .finish()
        .code(1)
        .says("unknown command");
}

#[test]
#[ignore = "needs gh"]
fn a_git_that_it_calls_by_path_meets_the_fence() {
    let (world, github, work) = with_extensions();

    let line = format!("gh helper '{} push origin HEAD:new'", real_git().display());
    world
        .session(&work, "", &line)
        .finish()
        .fails()
        .says("by name");

    assert!(
        github
            .take()
            .iter()
            .all(|it| it.login.as_deref() != Some("operator"))
    );
}

#[test]
#[ignore = "needs gh"]
fn the_manifest_decides_for_each_by_name() {
    let (world, _github, work) = with_extensions();

    world.ask(&work, "gh careful true");
    let advice = world.list("log")[0]["advice"].to_string();
    assert!(advice.contains("`careful: allow` under github.extensions"));
    for line in [
        "gh unnamed true",
        "gh extension install o/gh-helper",
        "gh extension remove helper",
    ] {
        world
            .shim(&work, line)
            .finish()
            .code(77)
            .says("(gh.extension)");
    }
}

#[test]
#[ignore = "needs gh"]
fn its_arguments_are_searched_for_secrets() {
    let (world, _github, work) = with_extensions();

    world
        .session(&work, "", &format!("gh helper true --body {AGENT_TOKEN}"))
        .finish()
        .code(77)
        .says("secret.credential");
}
