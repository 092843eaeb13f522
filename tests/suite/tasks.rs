//! Local tasks, in real repositories whose base is `trunk`.

use std::path::PathBuf;

use crate::support::tasks::Desk;
use crate::support::*;

#[test]
fn an_agent_starts_a_task_on_a_branch_of_its_own_with_the_plan_outside_the_clone() {
    let desk = Desk::new();

    let started = desk
        .as_agent("agent-system task start fix --repo ../origin --json")
        .ok()
        .json();

    let [clone, plan] = ["path", "plan"].map(|key| PathBuf::from(started[key].as_str().unwrap()));
    assert!(!plan.starts_with(&clone));
    assert_eq!(
        desk.world.real_git(&clone, "branch --show-current"),
        "agent-system/fix"
    );
}

#[test]
fn a_task_cannot_land_while_it_is_planned() {
    let desk = Desk::new();
    desk.task("start fix --agent bot --repo ../origin").ok();

    desk.task("land fix").code(77).says("planning");
}

#[test]
fn the_plan_is_shown_as_text() {
    let desk = Desk::new();
    let started = desk
        .task("start fix --agent bot --repo ../origin --json")
        .ok()
        .json();
    write(started["plan"].as_str().unwrap(), "Add a file\x1b[2J");

    desk.task("advance fix")
        .ok()
        .says("Add a file")
        .hides("\x1b");
}

#[test]
fn the_clone_has_the_agents_policy() {
    let desk = Desk::new();
    let clone = desk.planned("fix");

    desk.world
        .shim(&clone, "git reset --hard")
        .finish()
        .code(77)
        .says("git.reset.hard");
}

#[test]
fn a_push_to_the_clones_origin_is_no_way_round_the_review() {
    let desk = Desk::new();
    desk.task("adopt ../origin").ok();
    let clone = desk.planned("fix");
    desk.work(&clone, "echo unreviewed >new.txt");

    desk.world
        .shim(&clone, "git push origin HEAD:trunk")
        .finish()
        .fails();
}

#[test]
fn attributes_hide_nothing_from_the_review() {
    let desk = Desk::new();
    let clone = desk.planned("fix");
    desk.work(
        &clone,
        "echo '* -diff' >.gitattributes; echo reviewed >new.txt",
    );

    desk.task("advance fix").ok().says("+reviewed");
}

#[test]
fn a_later_commit_needs_a_new_approval() {
    let desk = Desk::new();
    desk.task("adopt ../origin").ok();
    let clone = desk.approved("fix", "echo reviewed >new.txt");
    desk.work(&clone, "echo unreviewed >late.txt");

    let message = desk.landing_message("fix", "failed");

    assert!(message.contains("since it was approved"), "{message}");
    desk.task("advance fix").ok().says("+unreviewed");
    desk.land("fix", "pushed");
}

#[test]
fn an_approved_task_lands_once_on_the_operators_branch_though_that_has_moved() {
    let desk = Desk::new();
    desk.task("adopt ../origin").ok().says("now updateInstead");
    desk.approved("fix", "echo reviewed >new.txt");
    desk.world
        .sh(&desk.origin, "git commit -q --allow-empty -m meanwhile");

    desk.land("fix", "pushed");
    desk.land("fix", "pushed");

    assert_eq!(desk.merges(), 1);
    assert_eq!(read(desk.origin.join("new.txt")), "reviewed\n");
    let last = |words: &str| {
        desk.world
            .real_git(&desk.origin, &format!("log -1 {words}"))
    };
    assert_eq!(last("--format=%an"), "Bot");
    assert_eq!(last("--format=%s trunk^"), "meanwhile");
    assert_eq!(last("--format=%an agent-system/fix"), "Bot");
    desk.task("list").ok().says("complete");
}

#[test]
#[ignore = "slow"]
fn a_refused_push_names_its_cause_and_overwrites_nothing() {
    let desk = Desk::new();
    desk.approved("t", "echo new | tee new.txt local.env");
    for (obstacle, cause, cure) in [
        (":", "checked out", "agent-system task adopt ."),
        (
            "echo mine >a.txt",
            "uncommitted changes",
            "grep mine a.txt; git add a.txt",
        ),
        (
            ":",
            "uncommitted changes",
            "grep mine a.txt; git commit -qm mine",
        ),
        (
            "echo mine >new.txt",
            "colliding file",
            "grep mine new.txt; rm new.txt",
        ),
        (
            "echo mine >local.env",
            "local.env",
            "grep mine local.env; rm local.env",
        ),
    ] {
        desk.world.sh(&desk.origin, obstacle);
        let message = desk.landing_message("t", "partial");
        assert!(
            message.contains(cause) && message.contains("git merge agent-system/t"),
            "{message}"
        );
        desk.world.sh(&desk.origin, cure);
        desk.task("advance t").ok();
    }
    desk.land("t", "pushed");
    assert_eq!(desk.merges(), 1);
}

#[test]
fn adopting_leaves_the_operators_own_setting() {
    let desk = Desk::new();
    desk.world
        .real_git(&desk.origin, "config receive.denyCurrentBranch refuse");

    desk.task("adopt ../origin").ok().says("left as refuse");
}

#[test]
fn a_conflict_fails_with_no_half_merge_and_lands_once_it_is_resolved() {
    let desk = Desk::new();
    let clone = desk.approved("t", "echo agent >a.txt");
    desk.world.sh(
        &desk.origin,
        "echo operator >a.txt; git commit -qam operator; git switch -qc elsewhere",
    );

    let message = desk.landing_message("t", "failed");

    assert!(
        message.contains("conflict with trunk in a.txt"),
        "{message}"
    );
    assert_eq!(desk.world.real_git(&clone, "status --porcelain"), "");
    desk.work(&clone, "git merge origin/trunk || echo both >a.txt");
    desk.task("advance t").ok();
    desk.land("t", "pushed");
}

#[test]
fn a_backup_branch_that_has_diverged_is_not_forced() {
    let desk = Desk::new();
    desk.approved("t", "echo agent >a.txt");
    desk.world.sh(
        &desk.origin,
        "git switch -qc elsewhere; git commit -q --allow-empty -m other; git branch agent-system/t",
    );

    let message = desk.landing_message("t", "failed");

    assert!(message.contains("not a fast-forward"), "{message}");
    desk.world
        .real_git(&desk.origin, "branch -D agent-system/t");
    desk.task("advance t").ok();
    desk.land("t", "pushed");
}

#[test]
fn a_branch_whose_name_is_in_the_way_is_named_as_the_cause() {
    let desk = Desk::new();
    desk.task("adopt ../origin").ok();
    desk.approved("t", "echo agent >a.txt");
    desk.world.real_git(&desk.origin, "branch agent-system");

    let message = desk.landing_message("t", "failed");

    assert!(message.contains("git branch -m"), "{message}");
    desk.world
        .real_git(&desk.origin, "branch -m agent-system mine");
    desk.task("advance t").ok();
    desk.land("t", "pushed");
}

#[test]
fn a_leftover_lock_is_not_taken_for_a_branch_that_moved() {
    let desk = Desk::new();
    desk.approved("t", "echo agent >a.txt");
    write(desk.origin.join(".git/refs/heads/agent-system/t.lock"), "");

    let message = desk.landing_message("t", "failed");

    assert!(message.contains("t.lock"), "{message}");
}

#[test]
#[ignore = "slow"]
fn a_commit_after_the_landing_is_not_said_to_have_landed() {
    let desk = Desk::new();
    desk.task("adopt ../origin").ok();
    let clone = desk.approved("t", "echo agent >a.txt");
    desk.land("t", "pushed");
    desk.work(&clone, "echo late >late.txt");

    desk.task("land t").code(77).says("have not landed");

    let pull = format!("git pull --no-rebase {} agent-system/t", clone.display());
    desk.approved("more", &format!("{pull}; echo more >more.txt"));
    desk.land("more", "pushed");
    assert_eq!(read(desk.origin.join("late.txt")), "late\n");
    desk.land("t", "pushed");
}

#[test]
#[ignore = "slow"]
fn tasks_can_land_at_once() {
    let desk = Desk::new();
    desk.task("adopt ../origin").ok();
    for slug in ["a", "b", "c"] {
        desk.approved(slug, &format!("echo >{slug}.new"));
    }
    in_parallel(&["a", "b", "c", "a", "b", "c"], 6, |slug| {
        desk.land(slug, "pushed")
    });
    assert_eq!(
        (
            desk.merges(),
            desk.world
                .sh(&desk.origin, "echo *.new; git status --porcelain")
        ),
        (3, "a.new b.new c.new".to_owned())
    );
}

#[test]
fn dropping_keeps_what_has_not_landed_even_if_the_name_is_used_again() {
    let desk = Desk::new();
    desk.approved("t", "echo kept >new.txt");

    let dropped = desk.task("drop t --json").ok().json();
    desk.task("start t --repo ../origin")
        .ok()
        .says("lands on: trunk");

    let recover = dropped["recover"].as_str().unwrap();
    let script = format!("{recover}; git show FETCH_HEAD:new.txt");
    assert_eq!(desk.world.sh(&desk.origin, &script), "kept");
}

#[test]
fn a_dropped_task_cannot_land() {
    let desk = Desk::new();
    desk.approved("t", "echo kept >new.txt");
    desk.task("drop t").ok();

    desk.task("land t").code(77).says("dropped");
}

#[test]
fn dropping_removes_a_clone_with_no_work() {
    let desk = Desk::new();
    let clone = desk.planned("t");

    desk.task("drop t").ok();

    assert!(!clone.exists());
}

#[test]
fn a_repository_on_the_network_takes_a_pull_request_instead() {
    let desk = Desk::new();

    for url in ["https://github.com/o/r", "git@github.com:o/r"] {
        desk.task(&format!("start t --repo {url}"))
            .code(77)
            .says("pull request");
    }
}

#[test]
fn a_slug_is_no_path() {
    Desk::new().task("start ../t --repo ../origin").code(2);
}

#[test]
fn a_task_needs_a_repository() {
    let desk = Desk::new();

    desk.task("start t --repo ../bin")
        .code(1)
        .says("not a git repository");
}

#[test]
fn a_running_tasks_name_is_taken() {
    let desk = Desk::new();
    desk.task("start t --repo ../origin").ok();

    desk.task("start t --repo ../origin")
        .code(1)
        .says("already planning");
}

#[test]
fn an_agent_cannot_drop_a_task_that_is_not_its_own() {
    let desk = Desk::new();
    desk.task("start t --repo ../origin").ok();

    desk.as_agent("agent-system task drop t")
        .code(77)
        .says("bound to one agent");
}

#[test]
fn on_a_terminal_the_diff_is_shown_before_anything_is_approved() {
    let desk = Desk::new();
    desk.task("adopt ../origin").ok();
    let clone = desk.planned("fix");
    desk.work(&clone, "echo reviewed >new.txt");
    let advance =
        |answer| on_terminal(desk.world.cli(&desk.world.home, "task advance fix"), answer);

    let shown = advance("n\n").stdout;
    assert!(
        shown.find("+reviewed").unwrap() < shown.find("[y/N]").unwrap(),
        "{shown}"
    );
    desk.task("land fix").fails();

    advance("y\n").ok();
    desk.land("fix", "pushed");
}

#[test]
fn dropping_keeps_work_that_a_plain_status_does_not_show() {
    for (script, check) in [
        (
            "git commit -q --allow-empty -m kept; git tag wip; git reset -q --hard HEAD~1",
            "git log -1 --format=%s wip",
        ),
        (
            "git config status.showUntrackedFiles no; echo kept >new.txt",
            "cat new.txt",
        ),
        (
            "git update-index --skip-worktree a.txt; echo kept >a.txt",
            "cat a.txt",
        ),
        (
            "git worktree add -q --detach ~/linked; echo kept >~/linked/new.txt; git -C ~/linked add .",
            "git -C ~/linked show :new.txt",
        ),
    ] {
        let desk = Desk::new();
        desk.world.sh(&desk.planned("t"), script);

        let dropped = desk.task("drop t --json").ok().json();

        let kept = std::path::Path::new(dropped["path"].as_str().unwrap());
        assert_eq!(desk.world.sh(kept, check), "kept", "{script}");
    }
}

#[test]
fn the_operators_own_tags_keep_no_clone() {
    let desk = Desk::new();
    let tag = "git tag -a aside -m x $(git commit-tree -m aside HEAD^{tree})";
    desk.world.sh(&desk.origin, tag);
    let clone = desk.planned("t");
    desk.world.sh(&desk.origin, &tag.replace("aside", "later"));

    desk.task("drop t").ok();

    assert!(!clone.exists());
}

#[test]
fn a_commit_that_the_base_has_lost_does_not_land_unseen() {
    let desk = Desk::new();
    desk.task("adopt ../origin").ok();
    desk.world
        .sh(&desk.origin, "git commit -q --allow-empty -m oops");
    desk.approved("t", "echo new >new.txt");
    desk.world.sh(&desk.origin, "git reset -q --hard HEAD~1");

    assert!(desk.landing_message("t", "failed").contains("lost commits"));

    desk.task("advance t").ok().says("oops");
    desk.land("t", "pushed");
}

#[test]
#[ignore = "needs git-lfs"]
fn a_file_in_lfs_lands() {
    let desk = Desk::new();
    desk.world.provide("git-lfs");
    desk.world.sh(&desk.origin, "git lfs install");
    desk.task("adopt ../origin").ok();
    desk.approved("t", "git lfs track '*.bin'; echo large >new.bin");

    desk.land("t", "pushed");

    assert_eq!(read(desk.origin.join("new.bin")), "large\n");
}

#[test]
fn a_landing_is_reported_by_what_its_pushes_did() {
    let desk = Desk::new();
    desk.task("adopt ../origin").ok();
    desk.approved("t", "echo new >new.txt");
    desk.land("t", "pushed");

    let report = desk.world.cli(&desk.world.home, "log --summary").finish();
    report
        .ok()
        .says("branch trunk on ")
        .says("pushed to")
        .hides("unconfirmed");
}
