//! What is at stake, and what `git.policy.recoverable` makes of it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::judging::*;
use crate::support::*;

const RECOVERABLE: &str =
    "  policy: {destructive: ask, unknown: ask}\ngit: {policy: {recoverable: allow}}";

/// The stakes of the finding with the most at stake.
fn stakes_of(verdict: &Value) -> &'static str {
    let findings = verdict["findings"].as_array().unwrap();
    let is_staked = |stakes: &&str| findings.iter().any(|it| it["stakes"] == *stakes);
    ["lost", "saved", "scratch", "nothing"]
        .into_iter()
        .find(is_staked)
        .unwrap_or("-")
}

#[test]
#[ignore = "slow"]
fn every_line_has_its_stakes_and_its_decision() {
    let mut world = World::new();
    world.set("GH_TOKEN", AGENT_TOKEN);
    let work = world.fixture("fixture");
    world.sh(
        &work,
        "for d in src src/.next node_modules/x ~/notes ~/project/node_modules ~/.cache/tool $TMPDIR/junk; do
            mkdir -p $d; echo x >$d/f
        done
        git add -f src/.next; ln -s ~/notes link-to-notes; : >.git/index.lock
        git clone -q ../origin.git ~/pushed
        for d in ~/unpushed $TMPDIR/unpushed vendor/lib .venv/src/p ~/project/.venv/src/p; do
            git clone -q ../origin.git $d; git -C $d commit -q --allow-empty -m unpushed
        done",
    );

    let text = read(project_file("tests/data/stakes.txt"));
    let cases: Vec<&str> = text.lines().filter(|line| !line.starts_with('#')).collect();
    assert_none(in_parallel(&cases, 2, |case| {
        let (expected, line) = case.split_at(case.match_indices(' ').nth(1).unwrap().0);
        let mut explain = world.cli(&work, "run -- agent-system explain --json --shell");
        let verdict = explain.arg(line).finish().ok().json();

        let found = format!(
            "{} {}",
            stakes_of(&verdict),
            verdict["decision"].as_str().unwrap()
        );
        (found != expected).then(|| format!("{case} -> {found} {:?}", rules_of(&verdict)))
    }));
}

#[test]
fn a_manifest_without_the_key_decides_as_before() {
    let world = World::new();
    let work = world.fixture("fixture");
    world.install(&work, &format!("{BOT}  policy: {{write: ask}}"));

    for line in ["git branch -D merged", "git frobnicate", "rm -rf missing"] {
        assert_eq!(
            world.explain_line(&work, line)["decision"],
            "deny",
            "{line}"
        );
    }
    assert_eq!(
        world.explain_line(&work, "rm -r u.txt")["decision"],
        "allow"
    );
}

#[test]
fn a_deleted_branch_comes_back() {
    let world = World::new();
    let work = world.fixture("fixture");
    let tip = world.real_git(&work, "rev-parse feature");

    world
        .session(&work, "", "git branch -D feature; agent-system undo")
        .finish()
        .ok();

    assert_eq!(world.real_git(&work, "rev-parse feature"), tip);
}

#[test]
fn a_commit_that_an_interactive_rebase_drops_comes_back() {
    let world = World::new();
    let work = world.fixture("fixture");
    world.real_git(&work, "reset -q --hard");
    let tip = world.real_git(&work, "rev-parse main");

    let script =
        "git -c 'sequence.editor=echo noop >' rebase -i HEAD~1; test ! -e c.txt; agent-system undo";
    world.session(&work, "", script).finish().ok();

    assert_eq!(world.real_git(&work, "rev-parse main"), tip);
}

#[test]
fn what_an_alias_deletes_through_xargs_comes_back() {
    let world = World::new();
    let work = world.fixture("fixture");
    world.real_git(
        &work,
        "config alias.sweep '!echo feature | xargs git branch -D'",
    );

    world
        .session(&work, "", "git sweep; agent-system undo")
        .finish()
        .ok()
        .says("Deleted branch");

    world.real_git(&work, "rev-parse --verify feature");
}

/// The workspace of an agent that has pushed one commit of its own to `topic`.
fn pushed_topic(world: &World) -> PathBuf {
    let work = world.fixture("fixture");
    world.install(&work, &format!("{BOT}{RECOVERABLE}"));
    let script = "git reset -q --hard; git switch -qc topic; echo t >t.txt; git add t.txt; git commit -qm mine; git push -qu origin topic";
    world.session(&work, "", script).finish().ok();
    work
}

fn push_colleagues_commit(world: &World, work: &Path) {
    let as_ann = "-c user.name=Ann -c user.email=ann@example.com";
    world.sh(work, &format!("echo a >ann.txt; git add ann.txt; git {as_ann} commit -qm 'Fix the parser'; git push -q"));
}

#[test]
fn a_lease_replaces_the_agents_own_commits() {
    let world = World::new();
    let work = pushed_topic(&world);

    let script = "echo more >>t.txt; git commit -qa --amend -m better; git push --force-with-lease";
    world.session(&work, "", script).finish().ok().says("saved");

    assert_eq!(
        world.real_git(&work, "-C ../origin.git log -1 --format=%s topic"),
        "better"
    );
}

#[test]
fn a_lease_replaces_a_colleagues_commit_that_lives_on() {
    let world = World::new();
    let work = pushed_topic(&world);
    push_colleagues_commit(&world, &work);

    let script = "git rebase -q --force-rebase HEAD~2; git push --force-with-lease";
    world
        .session(&work, "", script)
        .finish()
        .ok()
        .says("forced update");
}

#[test]
fn a_lease_that_drops_a_colleagues_commit_asks_and_names_it() {
    let world = World::new();
    let work = pushed_topic(&world);
    push_colleagues_commit(&world, &work);

    let script = "git reset -q --hard HEAD~1; git push --force-with-lease";
    let push = world
        .session(&work, "", script)
        .finish()
        .code(75)
        .says("git.push.force-with-lease");

    let at_stake = "\"Fix the parser\" by Ann";
    push.says("origin/topic, 1 commit").says(at_stake);
    world
        .cli(&work, "requests --json")
        .finish()
        .ok()
        .says("by Ann");
}

#[test]
fn with_no_email_of_its_own_an_agent_owns_the_commits_of_its_session() {
    let world = World::new();
    let work = world.fixture("fixture");

    let script = "git switch -qc topic; git commit -qam one; git push -qu origin topic
        echo two >>a.txt; git commit -qa --amend -m two; git push --force-with-lease";
    world
        .session(&work, "", script)
        .finish()
        .ok()
        .says("forced update");
}

#[test]
fn a_plain_force_advises_the_lease_and_names_the_narrowest_line() {
    let world = World::new();
    let work = pushed_topic(&world);

    let push = world
        .shim(&work, "git push --force origin HEAD:feature")
        .finish();

    push.code(75)
        .says("instead: git push --force-with-lease")
        .hides("git.policy.rules");
    let advice = world.list("log --decision ask")[0]["advice"].to_string();
    assert!(advice.contains("`git.push.force: allow` under git.policy.rules"));
    assert!(!advice.contains("github.policy.destructive"));
}

#[test]
fn refusals_speak_of_branches_tags_and_commits() {
    let world = World::new();
    let work = world.fixture("fixture");
    world.install(&work, BOT);

    for (line, expected) in [
        (
            "git branch -D feature",
            "branch feature, 1 commit found nowhere else: \"f.txt\" by Fixture",
        ),
        ("git push -d origin v1", "it would delete tag v1 on origin"),
        (
            "git fetch --tags --force",
            "where it differs from the remote's",
        ),
        (
            "git config --global --add safe.directory /x",
            "git -c safe.directory=",
        ),
    ] {
        world.shim(&work, line).finish().code(77).says(expected);
    }
}

#[test]
fn a_finding_names_its_target() {
    let world = World::new();
    let work = world.fixture("fixture");
    world.install(&work, BOT);
    world.real_git(&work, "remote add upstream git@github.com:Acme/App.git");

    for (line, repository, refs) in [
        (
            "git tag -d v1",
            work.to_str().unwrap(),
            vec!["refs/tags/v1"],
        ),
        (
            "git push upstream feature:topic",
            "acme/app",
            vec!["refs/heads/topic"],
        ),
        ("gh pr create", "acme/app", vec![]),
        (
            "gh issue close https://github.com/o/r/issues/1",
            "o/r",
            vec![],
        ),
        (
            "gh api -X DELETE repos/{owner}/{repo}/git/refs/heads/x",
            "acme/app",
            vec!["refs/heads/x"],
        ),
    ] {
        let target = &world.explain(&work, line)["findings"][0]["target"];
        assert_eq!(
            (target["repository"].as_str(), strings(&target["refs"])),
            (Some(repository), refs),
            "{line}"
        );
    }
}

#[test]
#[ignore = "needs gh"]
fn a_word_that_gh_does_not_know_stakes_nothing() {
    let (world, github) = World::with_github();
    let work = world.workspace(RECOVERABLE);

    for line in ["gh pr frobnicate", "gh pr create --frobnicate"] {
        assert_eq!(stakes_of(&world.explain(&work, line)), "nothing", "{line}");
    }
    assert_eq!(stakes_of(&world.explain(&work, "gh codespace ssh")), "lost");
    assert!(github.take().is_empty());
}
