//! Linked worktrees and submodules.

use crate::support::Finish;
use crate::support::snapshots::Desk;

const DIRT: &str = "echo staged >a.txt; git add a.txt; echo edited >a.txt; echo new >new.txt";

fn with_submodule() -> Desk {
    let desk = Desk::new("");
    desk.world.repository("upstream");
    desk.sh(
        "git -c protocol.file.allow=always submodule -q add ../upstream sub; git commit -qm sub",
    );
    desk
}

#[test]
fn a_removed_worktree_comes_back() {
    let desk = Desk::new(&format!(
        "git worktree add -q ../linked; cd ../linked; {DIRT}"
    ));
    let state = || desk.world.checkout_state(&desk.world.root.join("linked"));
    let before = state();

    desk.git("worktree remove --force linked")
        .ok()
        .says("saved");
    desk.world.prune(&desk.work);
    desk.undo("").ok();
    assert_eq!(state(), before);
}

#[test]
fn removing_a_clean_worktree_keeps_nothing() {
    let desk = Desk::new("git worktree add -q ../linked");
    assert_eq!(desk.git("worktree remove ../linked").ok().both(), "");
}

#[test]
fn the_commits_of_a_pruned_worktree_come_back() {
    let desk = Desk::new(
        "git worktree add -q --detach ../linked; git -C ../linked commit -q --allow-empty -m only-here; rm -r ../linked",
    );
    desk.git("worktree prune").ok().says("saved 1 commit");
    desk.world.prune(&desk.work);

    desk.undo("").ok();
    assert!(desk.sh("git log --all --format=%s").contains("only-here"));
}

#[test]
#[ignore = "slow"]
fn the_work_in_a_submodule_comes_back() {
    let desk = with_submodule();
    desk.sh(&format!("cd sub; {DIRT}"));
    let state = || desk.world.checkout_state(&desk.work.join("sub"));
    let before = state();

    for line in [
        "submodule update --force",
        "submodule foreach git reset --hard",
        "reset --hard --recurse-submodules",
        "submodule deinit -f sub",
        "rm -f sub",
    ] {
        desk.assert_undone_exactly(line);
        assert_eq!(state(), before, "{line}");
        assert!(desk.sh("git submodule status").starts_with(' '), "{line}");
    }
}

#[test]
fn an_ignored_file_of_a_removed_submodule_comes_back() {
    let desk = with_submodule();
    desk.sh("cd sub; echo new >new.txt; echo new.txt >$(git rev-parse --git-path info/exclude)");
    desk.assert_undone_exactly("rm sub");
}

#[test]
fn a_worktree_that_is_removed_from_inside_comes_back() {
    let desk = Desk::new(&format!(
        "git worktree add -q ../linked; cd ../linked; {DIRT}"
    ));
    desk.session("cd ../linked; git worktree remove --force .")
        .ok()
        .says("saved 2 files");

    desk.undo("").ok();
    assert_eq!(desk.read("../linked/new.txt"), "new\n");
}

#[test]
fn a_worktree_whose_branch_has_gone_on_comes_back_detached() {
    for later in [
        "git switch -q linked; echo 2 >b.txt; git commit -qam later; git switch -q main",
        "git switch -q linked",
        "git branch -D linked",
    ] {
        let desk = Desk::new("git worktree add -q ../linked; echo mine >../linked/a.txt");
        desk.git("worktree remove --force linked").ok();
        desk.sh(later);
        let refs = desk.sh("git for-each-ref");

        desk.undo("").ok().says("detached");

        let status = desk.sh("git -C ../linked status --short --branch");
        assert_eq!(status, "## HEAD (no branch)\n M a.txt", "{later}");
        assert_eq!(desk.sh("git for-each-ref"), refs);
    }
}

#[test]
fn a_submodules_file_is_named_by_its_whole_path() {
    let desk = with_submodule();
    desk.sh("echo outer >a.txt; echo inner >sub/a.txt");

    desk.git("reset --hard --recurse-submodules")
        .ok()
        .says("a.txt, sub/a.txt");
    desk.undo("--dry-run").ok().says("  sub/a.txt");

    let from_outside = format!("{} -- sub/a.txt", desk.latest());
    desk.world.undo(&desk.world.home, &from_outside).ok();
    assert_eq!(desk.sh("cat a.txt sub/a.txt"), "a\ninner");
}

#[test]
#[ignore = "slow"]
fn agents_in_their_own_worktrees_leave_each_others_branches_alone() {
    let desk = Desk::new("for n in 1 2 3 4 5 6; do git worktree add -q ../w$n; done");
    let rounds = "for i in 1 2 3 4; do
        git branch $(basename $PWD)-$i; echo $i >a.txt; git reset -q --hard; agent-system undo; test $(cat a.txt) = $i
        git commit -qa --amend -m $i; agent-system undo; done";

    std::thread::scope(|scope| {
        for number in 1..=6 {
            let (world, directory) = (&desk.world, desk.world.root.join(format!("w{number}")));
            scope.spawn(move || {
                world
                    .session(&directory, "--agent bot", &format!("set -e; {rounds}"))
                    .finish()
                    .ok()
            });
        }
    });
    assert_eq!(desk.sh("git branch --list 'w*-*' | wc -l").trim(), "24");
}
