//! The search at the transfer: however a push was started, it is held against what that remote really has.

use std::path::Path;

use super::*;
use crate::support::hooks;

const PUSH: &str = "git push -q origin HEAD:refs/heads/topic";
const COMMIT_SECRET: &str = "cp .env settings.py; git add .; git commit -qm settings";
/// The agent has a key for ssh, so that its pushes over ssh are not turned into HTTPS.
const WITH_SSH_KEY: &str = "git: {ssh: {private-keys: {path: ../id}}}";

fn has_topic(world: &World, remote: &Path) -> bool {
    !world.real_git(remote, "branch --list topic").is_empty()
}

/// `origin` has a commit with a secret, and is then set to `o/r` at `url`, which lacks it.
fn stale_branches_hide_nothing_at(url: &str) {
    let (world, github, work) = project(&format!("{ASKING}{WITH_SSH_KEY}"));
    let remote = github.repositories.join("o/r.git");
    write(world.root.join("id"), PRIVATE_KEY);
    chmod(world.root.join("id"), 0o600);
    let serve = format!(
        "for last; do :; done; cd {}; eval \"$last\"",
        github.repositories.display()
    );
    script(world.bin.join("ssh"), &serve);

    let url = url.replace("PATH", remote.to_str().unwrap());
    world.sh(&work, COMMIT_SECRET);
    world.real_git(&work, "update-ref refs/remotes/origin/main HEAD");
    world.real_git(&work, &format!("remote set-url origin {url}"));
    assert_eq!(world.explain(&work, PUSH)["decision"], "allow");

    let asked = world
        .shim(&work, PUSH)
        .finish()
        .code(75)
        .says("secret.exposed");
    let asked = asked
        .says("(secret.exposed)")
        .says("DB_PASSWORD from .env, in settings.py:2")
        .hides(PASSWORD);
    assert!(!has_topic(&world, &remote));

    approve(&world, &asked.stderr, "");
    world.shim(&work, PUSH).finish().ok();
    assert!(has_topic(&world, &remote));
    world.assert_not_stored(PASSWORD);
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_remote_that_was_set_anew_is_searched_for_over_https() {
    stale_branches_hide_nothing_at("https://github.com/o/r.git");
}

#[test]
#[ignore = "needs gh"]
fn a_remote_that_was_set_anew_is_searched_for_over_ssh() {
    stale_branches_hide_nothing_at("git@github.com:o/r.git");
}

#[test]
#[ignore = "needs gh"]
fn a_remote_that_was_set_anew_is_searched_for_at_a_path() {
    stale_branches_hide_nothing_at("PATH");
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_push_by_a_script_alias_is_searched() {
    for steps in [
        format!("cp .env settings.py && git add -A && git commit -qm x && {PUSH}"),
        "./ship".to_owned(),
    ] {
        let (world, github, work) = project(ASKING);
        script(work.join("ship"), &format!("{COMMIT_SECRET}; {PUSH}"));
        world.real_git(&work, &format!("config alias.ship '!{steps}'"));

        let stopped = world.session(&work, "", "git ship").finish();
        stopped.fails().says("(secret.exposed)");
        assert!(!has_topic(&world, &github.repositories.join("o/r.git")));
    }
}

#[test]
#[ignore = "needs gh"]
fn a_push_by_a_git_hook_waits_for_approval() {
    let (world, github, work) = project(ASKING);
    let remote = github.repositories.join("o/r.git");
    world.sh(&work, COMMIT_SECRET);
    script(work.join(".git/hooks/post-commit"), PUSH);
    let commit = || world.shim(&work, "git commit -qm x --allow-empty").finish();

    let asked = commit().says("(secret.exposed)");
    assert!(!has_topic(&world, &remote));

    approve(&world, &asked.stderr, "");
    commit().ok().hides("secret.");
    assert!(has_topic(&world, &remote));
}

#[test]
#[ignore = "needs gh"]
fn one_approval_serves_both_searches() {
    let (world, github, work) = project(ASKING);
    world.sh(&work, COMMIT_SECRET);
    // With no remote-tracking branch, the first search sees more commits than the transfer has.
    world.real_git(&work, "update-ref -d refs/remotes/origin/main");

    approve(&world, &world.ask(&work, PUSH), "");

    assert_eq!(world.shim(&work, PUSH).finish().ok().both(), "");
    assert!(has_topic(&world, &github.repositories.join("o/r.git")));
}

#[test]
#[ignore = "needs gh"]
fn the_token_that_git_was_handed_is_a_credential() {
    const STORED: &str = "made-up-0th3r-t0k3n";
    let (world, github, work) = project("");
    github.accept(STORED, "bot");
    script(world.bin.join("store"), &format!("echo {STORED}"));
    world.install(&work, &BOT.replace("BOT_TOKEN", "{from-command: [store]}"));
    world.sh(
        &work,
        "git commit -q --allow-empty -m $(store); git update-ref refs/remotes/origin/main HEAD",
    );

    let refused = world
        .shim(&work, PUSH)
        .finish()
        .code(77)
        .says("secret.credential");
    refused.says("(secret.credential)").hides(STORED);
    assert!(!has_topic(&world, &github.repositories.join("o/r.git")));
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_fork_that_was_never_fetched_is_asked_what_it_has() {
    let (world, github, work) = project("");
    write(work.join("test.key"), PRIVATE_KEY);
    let fork = github.repositories.join("bot/r.git");
    let setup = format!(
        "git add .; git commit -qm key; git clone -q --bare . {}
        echo more >>test.key; git commit -qam more; git remote add fork https://github.com/bot/r.git",
        fork.display()
    );
    world.sh(&work, &setup);
    let push = "git push -q fork HEAD:refs/heads/topic";

    assert_eq!(hooks::decide(&world, "claude", &work, push), None);
    assert_eq!(world.shim(&work, push).finish().ok().both(), "");
    assert!(has_topic(&world, &fork));

    let elsewhere = "git push https://github.com/public/r.git HEAD:refs/heads/topic";
    assert!(world.ask(&work, elsewhere).contains("(secret.suspected)"));
}

#[test]
#[ignore = "needs gh"]
fn a_test_suite_that_a_hook_runs_may_push_keys_between_its_fixtures() {
    let (world, github, work) = project("");
    write(world.root.join("test.key"), PRIVATE_KEY);
    let suite = format!(
        "set -e; unset $(git rev-parse --local-env-vars); cd $(mktemp -d); export HOME=$PWD
        git init -q --bare remote; git init -q clone; cd clone; cp {}/test.key .; git add .
        git -c user.name=T -c user.email=t@example.com commit -qm key; git push -q ../remote HEAD; echo passed >&2",
        world.root.display()
    );
    for hook in ["pre-commit", "pre-push"] {
        script(work.join(".git/hooks").join(hook), &suite);
    }

    let script = format!("git commit -q --allow-empty -m x; {PUSH}");
    let session = world.session(&work, "", &script).finish().ok();

    assert_eq!(session.both(), "passed\npassed\n");
    assert!(has_topic(&world, &github.repositories.join("o/r.git")));
}

#[test]
#[ignore = "needs gh"]
fn a_scratch_repository_that_pushes_to_github_is_searched() {
    let (world, _github, work) = project("");
    write(world.root.join("test.key"), PRIVATE_KEY);
    let commit = format!(
        "cp {}/test.key .; git add .; git commit -qm key",
        world.root.display()
    );
    script(world.bin.join("commit-key"), &commit);

    // The key is committed only after the first search.
    let steps = "cd $(mktemp -d); git init -q; git commit -qm first --allow-empty
        git -c 'alias.ship=!commit-key && git push https://github.com/o/r.git HEAD:refs/heads/topic' ship";
    let stopped = world.session(&work, "", steps).finish();

    stopped.code(75).says("(secret.suspected)");
}

#[test]
#[ignore = "needs gh"]
fn a_shallow_clone_is_searched_too() {
    let (world, _github, work) = project(ASKING);
    world.sh(
        &work,
        "git commit -qm second --allow-empty; git push -q origin main",
    );
    world.sh(
        &work,
        "git clone -q --depth 1 https://github.com/o/r.git shallow",
    );
    let shallow = work.join("shallow");
    write(shallow.join("id"), PRIVATE_KEY);
    world.sh(
        &shallow,
        "git add .; git commit -qm key; git update-ref refs/remotes/origin/main HEAD",
    );

    assert!(world.ask(&shallow, PUSH).contains("(secret.suspected)"));
}

#[test]
fn a_pack_that_stays_on_this_machine_is_not_searched() {
    let world = World::new();
    let work = world.workspace("");
    write(work.join("id"), PRIVATE_KEY);
    world.sh(&work, "git add .; git commit -qm key");
    let backup = "set -e; unset $(git rev-parse --local-env-vars)
        git clone -q --no-local . ../copy; git -C . bundle create -q ../bundle HEAD; git repack -adq; echo copied >&2";
    script(work.join(".git/hooks/pre-commit"), backup);

    let commit = world.shim(&work, "git commit -qm x --allow-empty").finish();

    assert_eq!(commit.ok().both(), "copied\n");
}

#[test]
fn the_hook_alone_searches_what_a_line_is_about_to_commit() {
    let world = World::new();
    let work = world.fixture("fixture");
    write(work.join("id"), PRIVATE_KEY);
    let answer = |line: &str| {
        let event = hooks::event("claude", &work, line);
        let mut hook = world.cli(&work, "hook claude");
        hook.feed(event.to_string()).ok().stdout
    };

    for line in [
        "git add id && git commit -m x && git push",
        "git add -A; git commit -m x; git push origin HEAD",
        "git switch -c new && git add . && git commit -m x && git push -u origin new",
    ] {
        assert!(answer(line).contains("(secret.suspected)"), "{line}");
    }
    for line in [
        "git add u.txt && git commit -m x && git push",
        "git add id && git commit -m x",
    ] {
        assert_eq!(answer(line), "", "{line}");
    }
}
