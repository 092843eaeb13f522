//! What an undo touches, and its options.

use crate::support::snapshots::Desk;
use crate::support::*;

const TWO_COMMITS: &str = "echo 2 >b.txt; git commit -qam second; echo mine >a.txt";

/// After a reset that took a commit and an edit, and one later commit.
fn with_a_later_commit() -> Desk {
    let desk = Desk::new(TWO_COMMITS);
    desk.git("reset -q --hard HEAD~1").ok();
    desk.sh("echo later >later.txt; git add later.txt; git commit -qm 'the later one'");
    desk
}

#[test]
fn a_branch_that_the_command_did_not_move_is_left_where_it_is() {
    let desk = Desk::new("echo mine >a.txt");
    desk.git("reset -q --hard").ok();
    desk.sh("echo 2 >b.txt; git commit -qam later");

    desk.undo("").ok().hides("replaced");
    assert_eq!(
        desk.sh("git log -1 --format=%s; git status --porcelain"),
        "later\n M a.txt"
    );
}

#[test]
fn later_commits_stop_the_undo_and_are_named() {
    let desk = with_a_later_commit();
    let before = desk.state();

    desk.undo("")
        .code(1)
        .says("1 later commit off branch main")
        .says("the later one")
        .says("--force");
    assert_eq!((desk.state(), desk.count()), (before, 1));
}

#[test]
fn a_forced_undo_saves_the_later_commits() {
    let desk = with_a_later_commit();
    let before = desk.state();

    desk.undo("--force")
        .ok()
        .says("this replaced branch main, 1 commit found nowhere else");
    assert_eq!(
        desk.sh("git log -1 --format=%s; git status --porcelain"),
        "second\n M a.txt"
    );
    desk.world.prune(&desk.work);
    desk.undo("").ok();
    assert_eq!(desk.state(), before);
}

#[test]
fn named_paths_come_back_alone() {
    let desk = with_a_later_commit();
    desk.undo("-- a.txt").ok().says("put back 1 file: a.txt");
    assert_eq!(
        desk.sh("git log -1 --format=%s; git status --porcelain"),
        "the later one\n M a.txt"
    );
}

#[test]
fn a_named_path_is_relative_to_the_working_directory() {
    let desk = Desk::new(
        "mkdir dir; echo 1 >dir/one; echo 2 >dir/two; echo 3 >dir/kept; git add dir/kept",
    );
    desk.git("clean -qf").ok();

    desk.world.undo(&desk.work.join("dir"), "-- two").ok();
    assert_eq!(desk.sh("ls dir"), "kept\ntwo");
}

#[test]
fn a_path_that_the_snapshot_lacks_is_an_error() {
    let desk = with_a_later_commit();
    desk.undo("-- a.txt nothing")
        .code(1)
        .says("no step has anything at nothing");
    desk.undo(&format!("{} -- a.txt nothing", desk.latest()))
        .code(1)
        .says("has nothing at nothing");
    assert_eq!(desk.read("a.txt"), "a\n");
}

#[test]
fn a_branch_that_another_worktree_has_stops_the_undo() {
    let desk = Desk::new("git branch old; git commit -q --allow-empty -m second; git branch side");
    desk.git("branch -f side old").ok();
    desk.sh("git worktree add -q ../other side");

    desk.undo("")
        .code(1)
        .says("branch side, which another worktree has");
    assert_eq!(desk.sh("git log -1 --format=%s side"), "first");
}

#[test]
fn a_later_edit_in_the_way_stops_the_undo_and_is_saved_if_that_is_forced() {
    let desk = Desk::new("echo mine >a.txt");
    desk.git("reset -q --hard").ok();
    desk.sh("echo newer >a.txt");

    desk.undo("")
        .code(1)
        .says("overwrite later changes to a.txt")
        .says("--force")
        .says("--into");
    assert_eq!(desk.read("a.txt"), "newer\n");
    desk.undo("--force")
        .ok()
        .says("this replaced 1 file with uncommitted changes: a.txt");
    desk.undo("").ok();
    assert_eq!(desk.read("a.txt"), "newer\n");
}

#[test]
fn a_newer_edit_to_a_file_that_was_not_lost_is_left_alone() {
    let desk = Desk::new(&format!("git branch old; {TWO_COMMITS}"));
    desk.git("checkout -qf old").ok();
    desk.sh("echo newer >b.txt");

    desk.undo("")
        .ok()
        .says("left alone, having changed since or never been saved: b.txt");
    assert_eq!(
        desk.sh("git branch --show-current; cat a.txt b.txt"),
        "main\nmine\nnewer"
    );
}

#[test]
fn a_dry_run_changes_nothing() {
    let desk = Desk::new(TWO_COMMITS);
    desk.git("reset -q --hard HEAD~1").ok();
    desk.world.prune(&desk.work);
    let everything = || (desk.state(), files_below(&desk.work));
    let before = everything();

    desk.undo("--dry-run")
        .ok()
        .says("  branch main\n  a.txt\n  b.txt");
    assert_eq!(everything(), before);
}

#[test]
fn the_files_of_a_deleted_repository_can_be_written_elsewhere() {
    let desk = Desk::new("echo staged >a.txt; git add a.txt; echo edited >a.txt");
    desk.git("reset -q --hard").ok();
    let (id, home) = (desk.latest(), &desk.world.home);
    desk.sh("rm -rf .git");

    desk.world.undo(home, &id).code(1).says("--into");
    desk.world.undo(home, &format!("{id} --into out")).ok();
    assert_eq!(
        desk.world
            .sh(home, "cd out; cat a.txt .agent-system-undo/staged/a.txt"),
        "edited\nstaged"
    );
}

#[test]
fn writing_elsewhere_overwrites_nothing() {
    let desk = Desk::new("echo mine >a.txt");
    desk.git("reset -q --hard").ok();

    desk.undo("--into .").code(1).says("exists already");
    assert_eq!(desk.read("a.txt"), "a\n");
}

#[test]
fn a_killed_undo_is_finished_by_the_next() {
    let desk = Desk::new(&format!("{TWO_COMMITS}; echo staged >c.txt; git add c.txt"));
    let before = desk.state();
    desk.git("reset -q --hard HEAD~1").ok();

    // This git kills the undo when its files are back and its branch is not.
    let stand_in = desk.world.root.join("killer/git");
    let real = real_git();
    script(
        &stand_in,
        &format!(
            "case \"$*\" in *update-ref*) kill -9 $PPID; exit;; esac; exec {} \"$@\"",
            real.display()
        ),
    );
    let mut undo = desk.world.cli(&desk.work, "undo");
    undo.env("PATH", stand_in.parent().unwrap())
        .finish()
        .fails();
    assert_ne!(desk.state(), before);

    desk.undo("").ok();
    assert_eq!(desk.state(), before);
}

#[test]
fn a_bare_undo_passes_over_another_sessions_snapshot() {
    let desk = Desk::new("echo mine >a.txt; echo theirs >b.txt");
    let (discarded, go) = (
        desk.world.root.join("discarded"),
        desk.world.root.join("go"),
    );
    let ours = "git checkout -q a.txt; touch ../discarded; until [ -e ../go ]; do sleep 0.05; done; agent-system undo";

    std::thread::scope(|scope| {
        let session = scope.spawn(|| desk.session(ours));
        eventually(|| discarded.exists());
        let theirs = desk.session("git checkout -q b.txt");
        write(&go, "");
        theirs.ok();
        session.join().unwrap().ok();
    });
    assert_eq!(desk.sh("cat a.txt b.txt"), "mine\nb");
}

#[test]
fn a_bare_undo_passes_over_what_a_library_discarded() {
    let desk = Desk::new("echo mine >a.txt; echo tools >b.txt");
    desk.session(
        "git checkout -q a.txt; perl -e 'system qw(git checkout -q b.txt)'; agent-system undo",
    )
    .ok();
    assert_eq!(
        (desk.sh("cat a.txt b.txt"), desk.count()),
        ("mine\nb".to_owned(), 3)
    );
}

#[test]
fn files_can_be_put_back_one_at_a_time() {
    let desk = Desk::new("echo mine >a.txt; echo also >b.txt");
    let before = desk.state();
    desk.git("reset --hard").ok();

    desk.undo("-- a.txt").ok();
    desk.undo("-- b.txt").ok();

    assert_eq!(desk.state(), before);
}

#[test]
fn an_aborted_merge_or_rebase_is_not_resumed_after_later_commits() {
    for operation in ["merge", "rebase"] {
        let desk = Desk::new(&format!(
            "git switch -qc rival; echo rival >a.txt; git commit -qam rival; git switch -q main
            echo ours >a.txt; git commit -qam ours; git {operation} rival || true; echo resolved >a.txt"
        ));
        desk.git(&format!("{operation} --abort")).ok();
        desk.sh("echo 2 >b.txt; git commit -qam later");
        let before = desk.state();

        desk.undo("").code(1).says("HEAD has moved").says("later");
        assert_eq!(desk.state(), before);

        desk.undo("-- a.txt").ok();
        assert_eq!(desk.read("a.txt"), "resolved\n");
    }
}

#[test]
fn a_later_edit_to_other_lines_is_merged() {
    let desk = Desk::new("seq 9 >a.txt; git commit -qam lines; sed -i.old 1s/1/mine/ a.txt");
    desk.git("reset -q --hard").ok();
    desk.sh("echo later >>a.txt");

    desk.undo("").ok().says("merged with later edits: a.txt");
    assert_eq!(desk.read("a.txt"), "mine\n2\n3\n4\n5\n6\n7\n8\n9\nlater\n");
}

#[test]
fn a_path_is_found_in_the_latest_step_that_has_it() {
    let desk = Desk::new("echo KEY=1 >.env; echo mine >a.txt");
    desk.git("clean -qf").ok();
    desk.git("reset -q --hard").ok();

    desk.undo("-- .env").ok();
    assert_eq!(desk.sh("cat .env a.txt"), "KEY=1\na");
}

#[test]
#[ignore = "slow"]
fn a_bare_undo_takes_the_latest_real_loss() {
    for (prepare, line, file) in [
        (
            "echo edit >a.txt; echo mine >notes",
            "git stash; git clean -f; git stash pop",
            "notes",
        ),
        (
            "echo mine >notes; git branch merged",
            "git clean -f; git branch -d merged",
            "notes",
        ),
        (
            "git worktree add -q ../w; echo mine >../w/notes",
            "git worktree remove -f ../w && git branch -D w",
            "../w/notes",
        ),
        (
            "git worktree add -q ../w; git -C ../w commit -q --allow-empty -m own; echo mine >../w/notes",
            "git worktree remove -f ../w && git branch -D w",
            "../w/notes",
        ),
    ] {
        let desk = Desk::new(prepare);
        desk.session(line).ok();
        desk.undo("").ok().hides("detached");
        assert_eq!(desk.read(file), "mine\n", "{line}");
    }
}

#[test]
fn what_a_watcher_writes_during_a_switch_is_no_loss() {
    let desk = Desk::new(
        "echo dist >>.git/info/exclude; mkdir dist; echo 1 >dist/app.js; git branch other",
    );
    script(
        desk.work.join(".git/hooks/post-checkout"),
        "echo $$ >dist/app.js",
    );

    desk.git("switch -q other").ok().hides("agent-system");
    assert_eq!(desk.count(), 0);
}

#[test]
fn several_undos_at_once_take_turns() {
    let desk = Desk::new("echo mine >a.txt; mkdir new; echo new >new/file");
    let before = desk.state();
    desk.session("git stash -qu; git stash drop -q").ok();
    let steps = desk.cli("snapshots --all --json").ok().json();

    for step in &steps.as_array().unwrap()[..2] {
        let id = step["id"].as_str().unwrap();
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| desk.undo(id).ok()))));
    }
    assert_eq!(desk.state(), before);
}

#[test]
fn a_session_that_stages_tags_and_deletes_its_project_is_taken_back() {
    let desk = Desk::new("echo mine >notes; echo stashed >a.txt; git stash -q");
    let before = desk.state();
    desk.session("echo new >new.txt; git add -A; git tag v1; cd ..; rm -rf work")
        .ok();

    desk.world.undo(&desk.world.root, "--session").ok();
    assert_eq!(desk.state(), before);
}
