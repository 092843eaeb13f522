//! Shell lines that go past the shim. The hook is told only that they begin, as an installation of release 0.2.0 has it,
//! so a line's step stays open until the next.

use crate::support::snapshots::Desk;
use crate::support::{BOT, hooks};

impl Desk {
    /// `rm` is saved only where the manifest has `recoverable`.
    fn with_recoverable(script: &str) -> Self {
        let desk = Self::new(script);
        let manifest = format!("{BOT}git: {{policy: {{discard: allow, recoverable: allow}}}}");
        desk.world.install(&desk.work, &manifest);
        desk
    }

    fn run_past_the_shim(&self, line: &str) {
        self.world.pass_hook(&self.work, line);
        self.sh(line);
    }
}

#[test]
fn a_line_is_captured_once_before_its_first_step() {
    let desk = Desk::new("echo mine >a.txt; echo new >new.txt");
    let before = desk.state();

    desk.run_past_the_shim("git stash -u && git stash drop && git reset --hard");
    assert_eq!(desk.count(), 1);
    desk.undo("").ok();
    assert_eq!(desk.state(), before);
}

#[test]
fn listing_before_the_line_runs_does_not_spend_its_capture() {
    let desk = Desk::new("echo mine >a.txt");
    desk.world.pass_hook(&desk.work, "git reset --hard");
    assert_eq!(desk.count(), 0);

    desk.sh("git reset --hard");
    desk.undo("").ok();
    assert_eq!(desk.read("a.txt"), "mine\n");
}

#[test]
fn writing_into_a_file_does_not_spoil_its_capture() {
    let desk = Desk::new("echo mine >a.txt");
    desk.run_past_the_shim("echo spoiled >a.txt; git checkout a.txt");
    desk.undo("").ok();
    assert_eq!(desk.read("a.txt"), "mine\n");
}

#[test]
fn work_since_the_line_is_not_taken_for_its_doing() {
    let desk = Desk::new("echo mine >a.txt; echo draft >notes");
    desk.run_past_the_shim("git reset --hard");
    desk.sh("echo 2 >b.txt; git commit -qam later; echo final >notes; echo new >new.txt; git branch later");

    desk.undo("").ok().says("put back 1 file: a.txt");
    assert_eq!(
        desk.sh("git log -1 --format=%s main later; cat a.txt b.txt notes new.txt"),
        "later\nmine\n2\nfinal\nnew"
    );
}

#[test]
fn a_branch_that_the_line_deletes_and_prunes_comes_back() {
    let desk = Desk::new("git branch side $(git commit-tree -m only-here HEAD^{tree})");
    desk.run_past_the_shim("git branch -D side");
    desk.world.prune(&desk.work);

    desk.undo("").ok();
    assert_eq!(desk.sh("git log --format=%s side"), "only-here");
}

#[test]
fn a_rewrite_by_the_line_takes_force_and_is_then_undone_exactly() {
    let desk = Desk::new("echo staged >a.txt; git add a.txt; echo edited >b.txt");
    let before = desk.state();
    desk.run_past_the_shim("git commit -qa --amend -m amended");

    desk.undo("").code(1).says("amended");
    desk.undo("--force").ok();
    assert_eq!(desk.state(), before);
}

#[test]
fn undoing_a_stopped_rebase_brings_back_what_its_autostash_held() {
    let desk = Desk::new(
        "git switch -qc rival; echo rival >a.txt; git commit -qam rival; git switch -q main
        echo ours >a.txt; git commit -qam ours; echo mine >a.txt; echo staged >b.txt; git add b.txt; echo later >b.txt
        echo new >new.txt",
    );
    let before = desk.state();

    desk.run_past_the_shim("git clean -fq; git rebase --autostash rival || true");
    desk.undo("--force").ok();

    assert_eq!(desk.state(), before);
}

#[test]
fn what_a_line_deletes_comes_back_wherever_it_has_moved_to() {
    for line in [
        "mkdir out && cd out && git clean -fdq ../src",
        "mkdir out && cd out && cd .. && rm -rf src",
        "cd src && cd - && rm -r src",
        "for it in missing src; do rm -rf $it; done",
        "find src -type f -exec rm -f {} +",
        "find src -name notes | xargs rm",
    ] {
        let desk = Desk::with_recoverable("mkdir src; echo mine >src/notes");

        desk.run_past_the_shim(line);
        assert!(!desk.work.join("src/notes").exists(), "{line}");
        let undone = desk.undo("");
        assert!(undone.status.success(), "{line}: {}", undone.both());
        assert_eq!(desk.read("src/notes"), "mine\n", "{line}");
    }
}

#[test]
fn a_repository_comes_back_from_a_regenerable_directory() {
    let desk = Desk::with_recoverable(
        "echo .venv >.git/info/exclude; git init -q .venv/src/p; echo built >.venv/built
        git -C .venv/src/p commit -q --allow-empty -m only-here",
    );

    desk.run_past_the_shim("rm -rf .venv");
    desk.undo("").ok();

    assert_eq!(desk.sh("git -C .venv/src/p log --format=%s"), "only-here");
    assert!(!desk.work.join(".venv/built").exists());
}

#[test]
#[ignore = "slow"]
fn a_line_that_only_changes_files_is_not_blamed_for_a_later_switch_or_merge() {
    let history = "git symbolic-ref HEAD; git for-each-ref; git diff --cached; cat b.txt";

    for line in ["rm -rf a.txt", "git reset --hard", "git checkout -- a.txt"] {
        for later in ["git merge other", "git switch other", "git switch -c new"] {
            let desk = Desk::with_recoverable(
                "git switch -qc other; echo other >b.txt; git commit -qam other; git switch -q main; echo mine >a.txt",
            );
            desk.run_past_the_shim(line);
            desk.sh(later);
            let before = desk.sh(history);

            desk.undo("").ok();

            assert_eq!(desk.read("a.txt"), "mine\n", "{line}; {later}");
            assert_eq!(desk.sh(history), before, "{line}; {later}");
        }
    }
}

#[test]
fn where_the_directory_is_not_known_nothing_can_be_saved() {
    let desk = Desk::with_settings("{unsaved: ask}", "");
    let line = "cd \"$DIR\" && /usr/bin/git merge --abort";

    let (_, reason) = hooks::decide(&desk.world, "codex", &desk.work, line).unwrap();

    assert!(reason.contains("spell the directory out"), "{reason}");
}

#[test]
fn tracked_files_come_back_too_on_another_branch() {
    for later in ["git switch -c new", "git commit --allow-empty -m later"] {
        let desk = Desk::with_recoverable("echo mine >new.txt");
        desk.run_past_the_shim("rm -rf a.txt new.txt");
        desk.sh(later);

        desk.undo("").ok();

        assert_eq!(desk.sh("cat a.txt new.txt"), "a\nmine", "{later}");
    }
}

#[test]
fn force_takes_back_all_that_has_happened_since_the_line() {
    let desk = Desk::new("git branch other; echo mine >a.txt");
    let before = desk.state();

    desk.run_past_the_shim("git checkout -f other --");
    desk.undo("--force").ok();

    assert_eq!(desk.state(), before);
}
