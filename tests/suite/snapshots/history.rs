//! Commits, refs, the stash and reflogs.

use crate::support::snapshots::{ALLOWED, Desk};
use crate::support::*;

const SIDE: &str = "git switch -qc side; echo 1 >s; git add s; git commit -qm one; echo 2 >s; git commit -qam two; git switch -q main";

#[test]
fn a_deleted_branch_comes_back_with_its_commits_and_upstream() {
    let desk = Desk::new(&format!("{SIDE}; git branch -q -u main side"));
    let before = desk.state();

    desk.git("branch -qD side")
        .ok()
        .says("saved branch side, 2 commits found nowhere else;");
    desk.world.prune(&desk.work);
    desk.undo("").ok();
    assert_eq!(desk.state(), before);
}

#[test]
fn an_amend_can_be_undone() {
    let desk = Desk::new("echo more >>a.txt; git add a.txt");
    desk.assert_undone_exactly("commit --amend -m reworded");
}

#[test]
fn a_rebase_can_be_undone() {
    let desk = Desk::new(&format!(
        "{SIDE}; echo 2 >a.txt; git commit -qam main; git switch -q side"
    ));
    desk.assert_undone_exactly("rebase main");
}

#[test]
fn a_stash_pop_is_no_loss_and_can_be_undone_by_its_id() {
    let desk = Desk::new("echo mine >a.txt; echo u >u.txt; git stash -qu");
    let before = desk.state();
    desk.git("stash pop").ok().hides("agent-system");
    assert_eq!(desk.count(), 0);

    let steps = desk.cli("snapshots --all --json").ok().json();
    desk.undo(steps[0]["id"].as_str().unwrap()).ok();
    assert_eq!(desk.state(), before);
}

#[test]
fn a_dropped_stash_entry_returns_to_its_place_among_newer_ones() {
    let desk = Desk::new("for n in 1 2 3; do echo $n >a.txt; git stash -qm $n; done");
    desk.git("stash drop -q stash@{1}").ok();
    desk.sh("echo 4 >a.txt; git stash -qm 4");

    desk.undo("").ok();
    assert_eq!(desk.sh("git stash list --format=%s | tr -dc 0-9"), "4321");
}

#[test]
fn a_branch_that_one_command_deletes_and_prunes_comes_back() {
    let desk = Desk::new(&format!(
        "{SIDE}; git config alias.purge '!git branch -D side && git reflog expire --expire=now --all && git gc -q --prune=now'"
    ));
    desk.assert_undone_exactly("purge");
    assert_eq!(desk.sh("git show side~1:s"), "1");
}

#[test]
fn a_forced_or_deleted_remote_tip_can_be_put_back() {
    let world = World::new();
    let work = world.fixture("fixture");
    world.install(&work, &format!("{BOT}{ALLOWED}"));

    for line in ["git push origin :old", "git push -f origin feature"] {
        let before = world.real_git(&work, "ls-remote origin");
        world
            .shim(&work, line)
            .finish()
            .ok()
            .says("saved 1 remote tip");
        world.prune(&work);

        world.undo(&work, "").ok().says("on origin back at");
        assert_eq!(world.real_git(&work, "ls-remote origin"), before);
    }
}

#[test]
fn a_tip_that_was_forced_past_the_shim_is_not_said_to_be_back_before_it_is() {
    let world = World::new();
    let work = world.fixture("fixture");
    world.install(&work, &format!("{BOT}{ALLOWED}"));
    let before = world.real_git(&work, "ls-remote origin");
    let line = "git push -qf origin feature";
    world.pass_hook(&work, line);
    world.sh(&work, line);
    world.pass_hook(&work, "touch later");

    let said = world
        .undo(&work, "")
        .ok()
        .says("not yet on the remote")
        .hides("put back");

    world.sh(&work, said.text().lines().last().unwrap());
    assert_eq!(world.real_git(&work, "ls-remote origin"), before);
}

#[test]
fn expired_reflogs_come_back_with_their_commits() {
    let desk = Desk::new("git commit -q --amend -m reworded; echo mine >a.txt; git stash -q");
    let reflogs = || desk.sh("git stash list; git log -g --format=%H%gs HEAD");
    let before = reflogs();

    desk.session("git reflog expire --expire=now --all; git gc -q --prune=now; agent-system undo")
        .ok();
    assert_eq!(reflogs(), before);
}

#[test]
fn files_still_come_back_once_the_history_is_pruned() {
    let desk = Desk::new(&format!("{SIDE}; git switch -q side; echo mine >a.txt"));
    desk.git("checkout -qf main").ok();
    desk.sh("git branch -qD side");
    desk.world.prune(&desk.work);

    desk.undo("").ok().says("pruned");
    assert_eq!(
        desk.sh("git status --porcelain --branch"),
        "## main\n M a.txt"
    );
}

#[test]
fn a_bare_repository_with_worktrees_is_no_mirror() {
    let world = World::new();
    let work = world.repository("work");
    world.sh(&work, "git clone -q --bare . ../bare.git");
    let bare = world.root.join("bare.git");
    let line = "git fetch --prune origin +refs/heads/*:refs/heads/*";

    assert_eq!(world.explain(&bare, line)["class"], "read");
    world.real_git(&bare, "worktree add -q ../linked");
    assert_eq!(world.explain(&bare, line)["class"], "destructive");
}

#[test]
fn a_tag_that_a_configured_prune_deletes_comes_back() {
    let desk = Desk::new(
        "git clone -q --bare . ../origin.git; git remote add origin ../origin.git; git tag local
        git config --add remote.origin.fetch '+refs/tags/*:refs/tags/*'",
    );
    desk.assert_undone_exactly("remote prune origin");
}

#[test]
fn edits_that_a_killed_hook_had_put_aside_come_back() {
    let desk = Desk::new("echo staged >b.txt; git add b.txt; echo mine >a.txt");
    let hook = format!("{} checkout -- .; kill -9 $$", real_git().display());
    script(desk.work.join(".git/hooks/pre-commit"), &hook);

    desk.assert_undone_exactly("commit -m next");
}
