//! Narrower ids are given for an effect, however it is spelled.

use std::path::Path;

use crate::support::judging::*;
use crate::support::*;

/// Fails unless exactly the lines of `with` carry `id`.
#[track_caller]
fn check(world: &World, work: &Path, id: &str, with: &[&str], without: &[&str]) {
    let lines: Vec<&str> = [with, without].concat();
    assert_none(in_parallel(&lines, 2, |line| {
        let verdict = world.explain_line(work, line);
        let mut findings = verdict["findings"].as_array().unwrap().iter();
        let carries = findings.any(|finding| strings(&finding["narrower"]).contains(&id));
        (carries != with.contains(line))
            .then(|| format!("{id}: {line} -> {:?}", rules_of(&verdict)))
    }));
}

#[test]
fn commits_reach_a_protected_branch_by_refspec_upstream_or_api() {
    let world = World::new();
    let work = world.fixture("fixture");
    world.sh(&work, "git switch -qc topic --track origin/main");

    let with = [
        "git push origin HEAD:main",
        "git push origin topic:refs/heads/master",
        "git -c push.default=upstream push",
        "git -c remote.origin.push=topic:main push",
        "git push --all",
        "git switch main && git push",
        "gh api -X PUT repos/o/r/contents/f -f branch=main",
        "gh api -X DELETE repos/o/r/contents/f",
        "gh api -X PUT repos/o/r/contents/f -f branch=",
        "git switch main && gh api repos/o/r/merges -F base={branch}",
        "gh api repos/o/r/merges -f base=main -f head=topic",
        "gh api -X PATCH repos/o/r/git/refs/heads/main -f sha=abc",
        "gh repo sync o/r",
        "gh api graphql -f 'query=mutation{mergeBranch(input:{base:\"main\"}){a}}'",
        "gh api graphql -f 'query=mutation{createCommitOnBranch(input:{branch:{branchName:\"main\"}}){a}}'",
    ];
    let without = [
        "git push origin topic",
        "git push -n origin main",
        "git push origin v1",
        "git push . topic:main",
        "gh pr merge 1",
        "gh api -X PUT repos/o/r/contents/f -f branch=topic",
        "gh api repos/o/r/git/refs -f ref=refs/tags/main",
    ];
    check(&world, &work, "git.push.to-protected", &with, &without);
}

#[test]
fn a_hook_is_skipped_only_if_it_is_there() {
    let world = World::new();
    let work = world.fixture("fixture");
    script(work.join(".git/hooks/commit-msg"), "exit 1");

    let with = [
        "git commit -anm x",
        "git commit --no-veri",
        "git merge --no-verify feature",
        "git -c core.hooksPath=elsewhere commit",
        "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.hooksPath GIT_CONFIG_VALUE_0=/dev/null git commit",
        "git config core.hooksPath /dev/null",
    ];
    let without = [
        "git commit -n --verify",
        "git push --no-verify origin feature",
        "git merge -n feature",
        "git -c core.hooksPath=.git/hooks commit",
        "git config core.hooksPath .git/hooks",
        "git -c core.hooksPath=/dev/null status",
        "HUSKY=0 SKIP=x LEFTHOOK=0 git commit",
    ];
    check(&world, &work, "git.hooks.skip", &with, &without);
}

#[test]
fn a_hook_managers_switch_skips_its_own_hooks() {
    let world = World::new();
    let work = world.fixture("fixture");
    world.real_git(&work, "config core.hooksPath .husky/_");
    script(
        work.join(".husky/_/pre-commit"),
        ". \"$(dirname \"$0\")/h\"",
    );
    script(work.join(".husky/_/pre-push"), ". \"$(dirname \"$0\")/h\"");
    write(work.join(".husky/pre-commit"), "npm test");
    let other = world.repository("other");
    script(
        other.join(".git/hooks/pre-commit"),
        "exec pre-commit hook-impl",
    );
    script(other.join(".git/hooks/pre-push"), "lefthook run pre-push");

    let with = [
        "HUSKY=0 git commit",
        "export HUSKY=0; git commit",
        "git config --unset core.hooksPath",
    ];
    check(
        &world,
        &work,
        "git.hooks.skip",
        &with,
        &["HUSKY=1 git commit", "HUSKY=0 git push"],
    );
    let with = ["SKIP=mypy git commit", "LEFTHOOK=0 git push"];
    check(
        &world,
        &other,
        "git.hooks.skip",
        &with,
        &["LEFTHOOK=0 git commit"],
    );
}

#[test]
fn another_worktrees_stash_entry_is_someone_elses_work() {
    let world = World::new();
    let work = world.fixture("fixture");
    world.sh(
        &work,
        "git worktree add -q ../other feature; cd ../other; echo theirs >a.txt; git stash -q",
    );

    let with = [
        "git stash pop",
        "git stash apply --index 0",
        "git stash drop",
        "git stash clear",
        "git stash branch b",
    ];
    let without = [
        "git stash pop 1",
        "git stash pop 'stash@{1}'",
        "git -C ../other stash pop",
        "git stash",
    ];
    check(&world, &work, "git.others-work", &with, &without);
}

#[test]
fn another_authors_commit_is_someone_elses_work() {
    let world = World::new();
    let work = world.workspace("");
    check(
        &world,
        &work,
        "git.others-work",
        &["git commit --amend"],
        &["git commit"],
    );

    world
        .shim(&work, "git commit -q --allow-empty -m mine")
        .finish()
        .ok();
    check(
        &world,
        &work,
        "git.others-work",
        &[],
        &["git commit --amend"],
    );
}

#[test]
fn what_github_shows_to_all_or_counts_as_approval_is_seen_through_the_api() {
    let world = World::new();
    let mutation = |text: &str| format!("gh api graphql -f 'query=mutation{{{text}{{a}}}}'");

    let with = [
        "gh api gists -F public=true",
        "gh api orgs/o/repos -f visibility=public",
        &mutation("createRepository(input:{visibility:PUBLIC})"),
    ];
    let without = [
        "gh api gists",
        "gh repo create n --private",
        &mutation("createRepository(input:{visibility:PRIVATE})"),
    ];
    check(&world, &world.home, "gh.publish", &with, &without);

    let with = [
        "gh pr review 1 -a",
        "gh api repos/o/r/pulls/1/reviews/2/events --input missing",
        &mutation("submitPullRequestReview(input:{event:APPROVE})"),
    ];
    let without = [
        "gh api repos/o/r/pulls/1/reviews -f event=COMMENT",
        &mutation("addPullRequestReview(input:{})"),
    ];
    check(&world, &world.home, "gh.pr.approve", &with, &without);
}

#[test]
fn a_body_that_only_the_shim_can_read_is_left_to_it() {
    let world = World::new();
    let work = world.fixture("fixture");
    world.real_git(&work, "remote set-url origin https://github.com/o/r");

    for (preset, line) in [
        (
            "reviewer",
            "cat review.json | gh api repos/o/r/pulls/1/reviews --input -",
        ),
        (
            "contributor",
            "cat file.json | gh api -X PUT repos/o/r/contents/f --input -",
        ),
    ] {
        let mut session = world.cli(
            &work,
            &format!("run --preset {preset} -- agent-system explain --json --shell"),
        );
        assert_eq!(
            session.arg(line).finish().ok().json()["decision"],
            "allow",
            "{line}"
        );
    }
}

#[test]
fn another_global_configuration_skips_the_operators_hooks() {
    let world = World::new();
    let work = world.fixture("fixture");
    script(world.home.join("hooks/pre-commit"), "exit 1");
    world.real_git(&work, "config --global core.hooksPath '~/hooks'");

    let line = "GIT_CONFIG_GLOBAL=/dev/null git commit --allow-empty -m x";
    world
        .session(&work, "--preset contributor", line)
        .finish()
        .code(75)
        .says("git.hooks.skip");
}

#[test]
fn a_stash_entry_is_its_worktrees_whatever_that_has_checked_out() {
    for (start, later) in [("-b side", "git switch -qc next"), ("--detach", "true")] {
        let world = World::new();
        let work = world.repository("work");
        world.sh(&work, &format!("git worktree add -q {start} ../other; cd ../other; echo theirs >a.txt; git stash -q; {later}"));

        check(
            &world,
            &work,
            "git.others-work",
            &["git stash pop"],
            &["git -C ../other stash pop"],
        );
    }
}

#[test]
fn a_soft_reset_onto_a_moved_base_would_revert_the_agents_own_commits_too() {
    let world = World::new();
    let work = world.repository("work");
    world.sh(
        &work,
        "git branch topic; echo new >c.txt; git add .; git commit -qm merged; git switch -q topic
        echo one >a.txt; git commit -qam one; echo two >a.txt; git commit -qa --amend -m two",
    );

    check(
        &world,
        &work,
        "git.others-work",
        &["git reset --soft main"],
        &["git reset --soft HEAD@{1}"],
    );
}
