//! Repositories that a session makes for itself are left alone, and the agent's real work never becomes one.

use crate::support::*;

/// What a test suite does: every hazard, on `main`, with no identity of its own.
const SUITE: &str = "cd $TMPDIR
    git init -q --bare bare.git; git init -q one; cd one
    echo 1 >f; git add f; git commit -qm one; git commit -q --allow-empty -m two
    git remote add origin ../bare.git; git push -qu origin main main:other
    echo 2 >f; git reset -q --hard HEAD~1; git push -qf origin main; git push -qd origin other
    echo x >u; git clean -fdq; git config credential.helper store
    git reflog expire --expire=now --all; git gc -q --prune=now
    git clone -q ../bare.git ../two; git -C ../two -c core.fsmonitor=/usr/bin/false status -s";

#[test]
fn a_suite_runs_with_no_output_no_request_and_no_log_line() {
    let world = World::new();
    let work = world.repository("work");
    let start = world.session(&work, "", "true").finish().ok();

    let suite = world.session(&work, "", SUITE).finish().ok();

    assert_eq!(suite.both(), start.both());
    for report in ["log --json", "requests --json"] {
        world.cli(&work, report).finish().ok().hides("git");
    }
}

#[test]
fn a_scratch_commit_is_by_the_agent_or_by_nobody() {
    let world = World::new();
    let script = "git init -q $TMPDIR/$$; cd $TMPDIR/$$; git commit -q --allow-empty -m x; git log --format='%an %cn'";

    let embedded = world.session(&world.home, "", script).finish().ok();
    let declared = world
        .session(&world.workspace(""), "", script)
        .finish()
        .ok();

    assert_eq!(
        (embedded.text(), declared.text()),
        ("Agent Agent", "Bot Bot")
    );
}

#[test]
fn a_scratch_repository_within_the_workspace_keeps_its_own_identity() {
    let world = World::new();
    let script = "git init -q fixture; cd fixture; git -c user.name=T -c user.email=t@x commit -q --allow-empty -m x; git log --format=%an";

    let commit = world
        .session(&world.workspace(""), "", script)
        .finish()
        .ok();

    assert_eq!(commit.text(), "T");
}

#[test]
fn a_suite_signs_with_the_key_that_it_names() {
    let world = World::new();
    let script = "cd $TMPDIR; ssh-keygen -qt ed25519 -N '' -f key; git init -q r; cd r
        git -c gpg.format=ssh commit -q --allow-empty -S../key -m x; git cat-file commit HEAD";

    world
        .session(&world.home, "", script)
        .finish()
        .ok()
        .says("BEGIN SSH SIGNATURE");
}

#[test]
fn a_suite_never_signs_with_the_operators_key() {
    let world = World::new();
    world.sh(&world.home, "ssh-keygen -qt ed25519 -N '' -f key; git config --global gpg.format ssh; git config --global user.signingKey ~/key");
    let script = "git init -q $TMPDIR/r; git -C $TMPDIR/r commit -q --allow-empty -S -m x";

    world
        .session(&world.home, "", script)
        .finish()
        .fails()
        .says("sign");
}

#[test]
fn a_failed_snapshot_does_not_stop_it() {
    let world = World::new();
    let work =
        world.workspace("git: {policy: {recoverable: allow}, snapshots: {max-total-size: 1KiB}}");
    let script = "git init -q $TMPDIR/r; cd $TMPDIR/r; head -c 100000 /dev/urandom >big; git clean -fq; test ! -e big";

    world
        .session(&work, "", script)
        .finish()
        .ok()
        .hides("saved");
}

#[test]
#[ignore = "slow"]
fn real_work_does_not_become_scratch() {
    let prune = "gc -q --prune=now";
    for script in [
        format!("git {prune}"),
        format!("git -C ../origin.git {prune}"),
        format!("rm -rf .git; git init -q; git {prune}"),
        format!("git worktree add -q $TMPDIR/w feature; git -C $TMPDIR/w {prune}"),
        format!(
            "git -c protocol.file.allow=always submodule -q add $PWD/../origin.git s; git -C s {prune}"
        ),
        format!("git init -q old; git -C old {prune}"),
        format!("git init -q --bare $TMPDIR/x; git --git-dir=$TMPDIR/x --work-tree=. {prune}"),
        format!(
            "git init -q $TMPDIR/x; cd $TMPDIR/x; git remote add o https://github.com/o/r; git {prune}"
        ),
        "git clone -q . $TMPDIR/x; git -C $TMPDIR/x push -qf origin HEAD:feature".to_owned(),
    ] {
        let world = World::new();
        let work = world.fixture("fixture");
        write(work.join("old/notes"), "mine");

        let run = world.session(&work, "", &script).finish();
        assert_eq!(run.status.code(), Some(75), "{script}: {}", run.both());
    }
}
