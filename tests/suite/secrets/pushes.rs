//! The messages, paths and content of what a push would send.

use super::*;
use crate::support::hooks;

const PUSH: &str = "git push -q origin HEAD:refs/heads/topic";

#[test]
#[ignore = "slow, and needs gh"]
fn a_secret_is_found_in_every_part_of_a_push() {
    for (setup, push, place) in [
        (
            "printf 'a\\nkey = %s' $BOT_TOKEN >config.py; git add .; git commit -qm x",
            PUSH,
            "in config.py:2 of commit",
        ),
        (
            "echo $BOT_TOKEN >t; git add .; git commit -qm x; git rm -q t; git commit -qm y",
            PUSH,
            "in t:1 of commit",
        ),
        (
            "echo \"x:$BOT_TOKEN\" | base64 | fold -w 20 >t; git add .; git commit -qm x",
            PUSH,
            "in t:3 of commit",
        ),
        (
            "git commit -q --allow-empty -m \"with $BOT_TOKEN\"",
            PUSH,
            "in the message of commit",
        ),
        (
            "git mv a.txt $BOT_TOKEN.txt; git commit -qm x",
            PUSH,
            "in the name of a file of commit",
        ),
        (
            "git switch -qc $BOT_TOKEN",
            "git push origin HEAD",
            "in the name of a branch or tag",
        ),
        (
            "git tag -a v1 -m $BOT_TOKEN",
            "git push origin v1",
            "in the message of the tag",
        ),
        (
            "git tag -a v1 -m $BOT_TOKEN",
            "git push --follow-tags origin main",
            "in the message of the tag",
        ),
        (
            "git notes add -m $BOT_TOKEN",
            "git push origin 'refs/notes/*'",
            ":1 of commit",
        ),
        (
            "git switch -qc side; git commit -q --allow-empty -m $BOT_TOKEN; git switch -q main",
            "git push --all origin",
            "in the message",
        ),
        (
            "git commit -q --allow-empty -m $BOT_TOKEN; git replace HEAD HEAD~",
            PUSH,
            "in the message",
        ),
        (
            "git commit -q --allow-empty -m $BOT_TOKEN; git config alias.up 'push origin HEAD'",
            "git up",
            "in the message",
        ),
    ] {
        let (world, github, work) = project("");
        world.sh(&work, setup);

        let call = world.shim(&work, push).finish();

        call.code(77)
            .says("the value of BOT_TOKEN")
            .says(place)
            .hides(AGENT_TOKEN);
        assert_eq!(github.take_lines(), [""; 0], "{setup}");
        world.assert_not_stored(AGENT_TOKEN);
    }
}

#[test]
#[ignore = "needs gh"]
fn following_the_advice_lets_the_push_through() {
    let (world, github, work) = project("");
    world.sh(&work, "echo 1 >a.txt; git commit -qam before; git add -f .env; git commit -qm all; echo 2 >b.txt; git commit -qam after");

    let refusal = world
        .shim(&work, PUSH)
        .finish()
        .code(77)
        .says("secret.exposed")
        .hides(PASSWORD);
    let base = word_after(&refusal.stderr, "git reset --soft ");
    let script =
        format!("git reset --soft {base}; git rm -q --cached .env; git commit -qm after; {PUSH}");
    world.session(&work, "", &script).finish().ok();

    let remote = github.repositories.join("o/r.git");
    assert_eq!(
        world.real_git(&remote, "log --format=%s topic"),
        "after\nbefore\nfirst"
    );
}

#[test]
#[ignore = "needs gh"]
fn a_hook_leaves_a_push_after_other_steps_to_the_shim() {
    let (world, _github, work) = project("");
    world.sh(&work, "git add -f .env; git commit -qm all");
    let decision = |line: &str| {
        let mut explain = world.cli(&work, "explain --json --shell");
        explain
            .arg(line)
            .env("PATH", world.shimmed_path())
            .finish()
            .ok()
            .json()["decision"]
            .clone()
    };

    assert_eq!(decision(PUSH), "deny");
    assert_eq!(decision(&format!("git reset HEAD~ && {PUSH}")), "allow");
    assert_eq!(
        hooks::decide(&world, "claude", &work, PUSH).unwrap().0,
        "deny"
    );
}

#[test]
#[ignore = "slow, and needs gh"]
fn what_the_remote_has_already_stops_no_later_push() {
    let (world, _github, work) = project("  policy: {rules: {secret.suspected: deny}}");
    write(
        work.join("fixtures.txt"),
        format!(
            "{PASSWORD}\n{PRIVATE_KEY}{STRANGERS_TOKEN}\n{}",
            "padding\n".repeat(50)
        ),
    );
    world.sh(
        &work,
        "git add .; git commit -qm fixtures; git push -q origin main",
    );

    world.sh(&work, "echo more >>fixtures.txt; git commit -qam more");
    world.shim(&work, PUSH).finish().ok();
    world
        .shim(
            &work,
            "git push -q https://github.com/o/r HEAD:refs/heads/by-url",
        )
        .finish()
        .ok();

    world
        .shim(
            &work,
            "git push https://github.com/public/r HEAD:refs/heads/topic",
        )
        .finish()
        .code(77)
        .says("(secret.suspected)");
}

#[test]
#[ignore = "needs gh"]
fn the_contributor_preset_asks_about_a_key() {
    let (mut world, _github, work) = project("");
    world.set("GH_TOKEN", AGENT_TOKEN);
    world.cli(&work, "uninstall").finish().ok();
    world.sh(&work, "rm -r .agent-system");
    write(work.join("deploy/id"), PRIVATE_KEY);
    world.sh(&work, "git add .; git commit -qm deploy");

    world
        .session(&work, "--preset contributor", PUSH)
        .finish()
        .code(75)
        .says("what looks like a private key, in deploy/id:1 of commit")
        .says("git reset --soft");
}

#[test]
#[ignore = "needs gh"]
fn the_commits_of_a_submodule_are_searched_where_they_go_too() {
    let (world, _github, work) = project("");
    let library = world.repository("library");
    world.real_git(
        &work,
        &format!(
            "-c protocol.file.allow=always submodule add -q {}",
            library.display()
        ),
    );
    world.sh(
        &work,
        "git -C library commit -q --allow-empty -m $BOT_TOKEN; git add .; git commit -qm library",
    );

    let line = "git push --recurse-submodules=on-demand origin HEAD:refs/heads/topic";
    world
        .shim(&work, line)
        .finish()
        .code(77)
        .says("secret.credential");
    world.shim(&work, PUSH).finish().ok();
}

#[test]
#[ignore = "needs gh"]
fn a_push_that_git_will_reject_is_left_to_git() {
    let (world, _github, work) = project("");

    world
        .shim(&work, "git push origin nowhere:topic")
        .finish()
        .code(1)
        .says("src refspec nowhere");
}

#[test]
fn a_test_suites_own_repositories_are_left_alone() {
    let world = World::new();
    let work = world.workspace("");

    let script = "cd $(mktemp -d); git init -q --bare remote; git init -q clone; cd clone; git commit -q --allow-empty -m $BOT_TOKEN; git push -q ../remote HEAD";
    assert_eq!(
        world
            .session(&work, "--keep-token", script)
            .finish()
            .ok()
            .both(),
        ""
    );
}

#[test]
#[ignore = "needs gh and git-lfs"]
fn a_text_file_in_lfs_is_searched() {
    for storage in ["", "git config lfs.storage ../../elsewhere"] {
        let (world, _github, work) = project("");
        world.provide("git-lfs");
        let commit = |content: &str| {
            let add = format!("printf \"{content}\" >dump.sql; git add .; git commit -qm x");
            world.sh(&work, &add);
        };
        world.sh(&work, "git lfs install --local; git lfs track '*.sql'");
        world.sh(&work, storage);

        commit("nothing to hide");
        let explain = || world.cli(&work, &format!("explain -- {PUSH}")).finish();
        explain().ok().says("allow");

        commit("a\\n$BOT_TOKEN");
        assert!(world.sh(&work, "git show HEAD:dump.sql").contains("oid "));
        world
            .shim(&work, PUSH)
            .finish()
            .code(77)
            .says("in dump.sql:2 of commit");
    }
}

#[test]
#[ignore = "needs gh"]
fn a_dotenv_file_is_found_after_it_has_left_the_work_tree() {
    let (world, _github, work) = project("");
    let commit_and_delete = |file: &str, value: &str| {
        let script = format!(
            "mkdir -p api; echo API_KEY={value} >{file}; git add -f {file}; git commit -qm x
            git rm -q {file}; git commit -qm y; mkdir -p elsewhere"
        );
        world.sh(&work, &script);
    };

    commit_and_delete("api/.env.example", "walrus-pepper-1");
    let explain = format!("explain -- {PUSH}");
    world.cli(&work, &explain).finish().hides("secret.");

    commit_and_delete("api/.env", "walrus-pepper-2");
    world
        .shim(&work.join("elsewhere"), PUSH)
        .finish()
        .code(77)
        .says("the dotenv file api/.env, which sets API_KEY")
        .hides("walrus");
}
