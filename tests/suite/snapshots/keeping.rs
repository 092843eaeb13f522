//! What is kept of files, and what is not.

use crate::support::snapshots::Desk;
use crate::support::*;

const IGNORING: &str = "printf '.env\\n*.iso\\nbuild/\\nnode_modules/\\n' >>.git/info/exclude;";

#[test]
fn when_nothing_is_lost_there_is_no_snapshot_and_no_notice() {
    let desk = Desk::new(
        "git config core.autocrlf true; rm b.txt; git checkout -q b.txt; touch -t 202001010000 a.txt b.txt; echo u >u.txt",
    );
    for line in [
        "reset -q --hard",
        "checkout -q -- .",
        "clean -qfX",
        "stash clear",
        "reset -q",
        "checkout -qB main",
    ] {
        assert_eq!(desk.git(line).ok().both(), "", "{line}");
    }
    assert_eq!(desk.count(), 0);
}

#[test]
fn work_that_only_moves_is_not_lost() {
    let desk = Desk::new(
        "git branch other; echo 1 >>a.txt; echo 2 >>b.txt; git add b.txt; echo 3 >>b.txt; echo u >u.txt",
    );
    for line in [
        "switch -q other",
        "mv a.txt c.txt",
        "branch -m other renamed",
        "stash -qu",
        "stash apply -q",
    ] {
        desk.git(line).ok().hides("agent-system");
    }
    assert_eq!(desk.count(), 0);
}

#[test]
fn a_command_that_fails_and_changes_nothing_leaves_no_trace() {
    let desk = Desk::new("echo staged >a.txt; git add a.txt; echo unstaged >a.txt");
    let git_directory = desk.work.join(".git");
    let traces = || {
        (
            files_below(&git_directory),
            std::fs::read(git_directory.join("index")).unwrap(),
        )
    };
    let before = traces();

    desk.git("checkout HEAD -- a.txt missing")
        .fails()
        .hides("agent-system");
    assert!(traces() == before);
    assert_eq!(desk.count(), 0);
}

#[test]
fn what_a_filter_strips_is_kept() {
    let desk = Desk::new(
        "git config filter.strip.clean 'grep -v output'; echo 'a.txt filter=strip' >.git/info/attributes
        echo output >>a.txt; git add a.txt; touch -t 202001010000 a.txt",
    );
    desk.assert_undone_exactly("reset --hard");
}

#[test]
fn staged_line_endings_come_back_exactly() {
    let desk = Desk::new(
        "git config core.autocrlf true; printf 'unix\\n' >a.txt; git add a.txt 2>/dev/null",
    );
    desk.assert_undone_exactly("reset --hard");
}

#[test]
fn a_repository_with_no_commit_is_kept() {
    let desk = Desk::new("git update-ref -d HEAD");
    desk.assert_undone_exactly("reset --hard");
}

#[test]
fn ignored_files_are_kept_whatever_their_size_and_number() {
    let desk = Desk::with_settings(
        "{max-ignored-size: 1KiB, max-total-size: 500KiB}",
        &format!(
            "{IGNORING} echo KEY=1 >.env; seq 300000 >big.iso; mkdir build; cd build; touch $(seq 300)"
        ),
    );
    desk.assert_undone_exactly("clean -qfdx -e .agent-system");
}

#[test]
fn an_ignored_file_in_the_way_of_a_commit_is_kept() {
    let desk = Desk::new(&format!(
        "{IGNORING} git switch -qc tracks; echo theirs >.env; git add -f .env; git commit -qm env
        git switch -q main; echo mine >.env; git branch -q -u tracks"
    ));
    for line in [
        "switch tracks",
        "merge",
        "pull . tracks",
        "rebase tracks",
        "cherry-pick tracks",
        "reset --keep tracks",
    ] {
        desk.assert_undone_exactly(line);
    }
}

#[test]
#[ignore = "slow"]
fn a_large_directory_in_the_way_of_a_commit_is_kept() {
    let desk = Desk::new(&format!(
        "{IGNORING} git switch -qc tracks; echo file >build; git add -f build; git commit -qm build
        git switch -q main; mkdir build; cd build; touch $(seq 2100)"
    ));
    desk.assert_undone_exactly("switch tracks");
}

#[test]
fn an_ignored_file_that_a_merge_leaves_alone_is_not_kept() {
    let desk = Desk::new(
        "echo old >.env; git add -f .env; git commit -qm env; git switch -qc topic; echo t >t; git add t; git commit -qm t
        git switch -q main; git rm -q .env; git commit -qm gone; echo .env >>.git/info/exclude; echo mine >.env",
    );
    for line in [
        "cherry-pick topic",
        "revert --no-edit topic",
        "merge --no-edit topic",
    ] {
        desk.git(line).ok().hides("saved");
    }
    desk.session("git revert --no-edit $(git rev-parse :/^gone)")
        .ok()
        .says("saved");
}

#[test]
fn what_is_regenerable_is_skipped_in_silence() {
    let desk = Desk::with_settings(
        "{regenerable: [out]}",
        "mkdir node_modules out target; touch node_modules/m out/o target/t
        echo 'Signature: 8a477f597d28d172789f06886806bc55' >target/CACHEDIR.TAG",
    );
    assert_eq!(desk.git("clean -qfd").ok().both(), "");
    assert_eq!(desk.count(), 0);
}

#[test]
fn a_repository_inside_what_is_regenerable_is_kept() {
    let desk = Desk::new(
        "mkdir -p node_modules/plain; touch node_modules/plain/m; git init -q node_modules/fork
        cd node_modules/fork; echo mine >m; git add m; git commit -qm mine",
    );
    desk.git("clean -qffd").ok();
    desk.undo("").ok();

    assert_eq!(desk.sh("git -C node_modules/fork show HEAD:m"), "mine");
    assert!(!desk.work.join("node_modules/plain").exists());
}

#[test]
fn what_is_lost_in_the_middle_of_a_conflict_comes_back() {
    for (conflict, line) in [
        (
            "git merge main || echo resolved >a.txt; git add a.txt",
            "checkout -m a.txt",
        ),
        (
            "echo set-aside >b.txt; git merge --autostash main || echo half >a.txt",
            "merge --abort",
        ),
        ("git rebase main || echo half >a.txt", "rebase --skip"),
    ] {
        let desk = Desk::new(&format!(
            "git branch rival; echo ours >a.txt; git commit -qam ours; git switch -q rival; echo theirs >a.txt
            git commit -qam theirs; {conflict}"
        ));
        let has_autostash = || desk.work.join(".git/MERGE_AUTOSTASH").exists();
        let had_autostash = has_autostash();

        desk.assert_undone_exactly(line);
        assert_eq!(has_autostash(), had_autostash, "{line}");
    }
}

#[test]
fn an_edit_that_a_reversed_patch_removes_comes_back() {
    let desk = Desk::new("echo edited >a.txt; git diff >../patch");
    desk.assert_undone_exactly("apply -R ../patch");
}

#[test]
fn a_file_that_is_overwritten_in_place_comes_back() {
    let desk = Desk::new("seq 300000 >a.txt");
    desk.assert_undone_exactly("log --output=a.txt");
}

#[test]
fn a_download_over_an_edited_file_is_kept() {
    let desk = Desk::new("seq 300000 >a.txt");
    script(
        desk.world.bin.join("gh"),
        "[ \"$1\" = release ] && echo asset >a.txt || echo bot",
    );
    desk.world.install(
        &desk.work,
        "schema-version: 1\nagent: {id: bot}\ngithub: {token: BOT_TOKEN}",
    );

    let mut download = desk
        .world
        .shim(&desk.work, "gh release download v1 -p '*.txt' --clobber");
    download.finish().ok().says("saved 1 file");
    desk.undo("").ok();
    assert!(desk.read("a.txt").ends_with("\n300000\n"));
}

#[test]
fn the_cone_of_a_sparse_checkout_comes_back() {
    let desk = Desk::new(&format!(
        "{IGNORING} mkdir one two; touch one/1 two/2; git add .; git commit -qm more
        git sparse-checkout set one two; echo mine >two/.env"
    ));
    desk.assert_undone_exactly("sparse-checkout set one");
    assert_eq!(desk.sh("git sparse-checkout list"), "one\ntwo");
}

#[test]
fn a_missing_blob_does_not_block_the_repair() {
    let desk = Desk::new(
        "echo staged >c.txt; git add c.txt; rm c.txt .git/objects/$(git rev-parse :c.txt | sed 's|..|&/|')",
    );
    assert_eq!(desk.git("reset -q --hard HEAD").ok().both(), "");
}

#[test]
fn a_branch_at_the_null_id_does_not_block_the_repair() {
    let desk = Desk::new(
        "git tag good; git rev-parse HEAD | tr 1-9a-f 0 >../null; mv ../null .git/refs/heads/main",
    );
    let direct = desk.sh(
        "cp -R . ../copy; git -C ../copy reset -q --hard good 2>/dev/null && echo 0 || echo $?",
    );
    desk.git("reset -q --hard good")
        .code(direct.parse().unwrap())
        .hides("agent-system");
}

#[test]
fn an_unfetched_staged_blob_does_not_block_a_discard() {
    let desk = Desk::new(
        "echo 2 >a.txt; git commit -qam 2; git config uploadpack.allowFilter true
        git clone -q --filter=blob:none file://$PWD partial; cd partial
        git update-index --cacheinfo 100644,$(git rev-parse HEAD~1:a.txt),a.txt; echo mine >b.txt",
    );
    desk.git("-C partial reset -q --hard").ok().says("b.txt");
}

#[test]
fn a_directory_with_an_empty_git_directory_is_kept_like_any_other() {
    let desk = Desk::new("mkdir -p odd/.git; echo mine >odd/file");
    desk.assert_undone_exactly("clean -ffd");
}

#[test]
fn a_line_break_in_the_repositorys_path_changes_nothing() {
    let desk = Desk::new("git clone -q . 'line\nbreak'; echo mine >'line\nbreak/a.txt'");
    desk.session("cd line*; git reset -q --hard; agent-system undo")
        .ok();
    assert_eq!(desk.read("line\nbreak/a.txt"), "mine\n");
}

#[test]
#[ignore = "slow"]
fn large_filtered_files_stay_as_git_knows_them() {
    let desk = Desk::new(
        "git config filter.strip.clean 'grep -v output'; echo '*.nb filter=strip' >.git/info/attributes
        seq 900000 >big.nb; git add big.nb; git commit -qm big; echo 1 >>big.nb; git commit -qam more; sleep 1; git status",
    );
    desk.git("reset -q --keep HEAD~1").ok();
    assert_eq!(desk.sh("git status --porcelain"), "");
}

#[test]
fn a_directory_that_a_repository_has_replaced_comes_back() {
    let desk = Desk::new("mkdir app; echo mine >app/notes.md");
    desk.session("rm -rf app; git init -q app")
        .ok()
        .says("app/notes.md");

    desk.undo("").ok();
    assert_eq!(desk.read("app/notes.md"), "mine\n");
}

#[test]
fn a_nested_worktree_that_vanishes_before_a_git_command_comes_back() {
    let desk = Desk::new("git worktree add -q .trees/x; echo mine >.trees/x/notes");
    desk.session("rm -rf .trees/x; git reset -q --hard").ok();

    desk.undo("").ok();
    assert_eq!(desk.read(".trees/x/notes"), "mine\n");
}

#[test]
fn bulk_that_an_unknown_program_deletes_is_said_to_be_gone_unless_it_has_moved() {
    for (line, is_gone) in [("rm -r data; mkdir other", true), ("mv data other", false)] {
        let desk = Desk::new(
            "printf 'data\\nother\\n' >>.git/info/exclude; mkdir data; cd data; touch $(seq 2100)",
        );
        assert_eq!(
            desk.session(line).ok().stderr.contains("not saved: data"),
            is_gone,
            "{line}"
        );
    }
}

#[test]
fn a_large_file_that_has_moved_goes_back() {
    let desk = Desk::with_settings(
        "{max-ignored-size: 1KiB}",
        "echo x.db >>.git/info/exclude; seq 9000 >x.db",
    );
    let before = desk.state();
    desk.session("mv x.db x.keep").ok();

    desk.undo("--session").ok();
    assert_eq!(desk.state(), before);
}
