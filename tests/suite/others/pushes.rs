//! Pushes look at the remote.

use std::path::PathBuf;
use std::sync::{Arc, Barrier};

use serde_json::{Value, json};

use super::api_lines;
use crate::support::*;

pub struct Pushed {
    pub world: World,
    pub github: GitHub,
    pub work: PathBuf,
    pub remote: PathBuf,
}

impl Pushed {
    /// The agent has pushed one commit of its own to `topic`, which is checked out.
    pub fn new(preset: &str) -> Self {
        let (world, github, work) = operators_machine(&format!("preset: {preset}\n"));
        world.install(&work, &read(work.join(".agent-system/agent.yaml")));
        world.real_git(&work, "fetch -q origin");
        let clone = Self {
            remote: github.repositories.join("o/r.git"),
            world,
            github,
            work,
        };
        clone.session("git switch -qc topic; echo 1 >t; git add t; git commit -qm one; git push -qu origin topic").ok();
        clone
    }

    pub fn session(&self, script: &str) -> Finished {
        self.world.session(&self.work, "", script).finish()
    }

    pub fn tip(&self, name: &str) -> String {
        self.world.sh(
            &self.remote,
            &format!("git rev-parse -q --verify {name} || echo none"),
        )
    }

    /// A commit that the clone has never fetched.
    pub fn colleague_pushes(&self, branch: &str) -> String {
        let script = format!(
            "blob=$(echo {branch} | git hash-object -w --stdin); tree=$(printf '100644 blob %s\\tann\\n' $blob | git mktree)
            git update-ref refs/heads/{branch} $(git commit-tree -p $(git rev-parse -q --verify {branch} || echo main) -m theirs $tree)"
        );
        self.world.sh(&self.remote, &script);
        self.tip(branch)
    }

    fn pull_request(&self, state: &str) -> Value {
        json!({
            "number": 7, "html_url": "https://github.com/o/r/pull/7", "state": state,
            "merged_at": (state == "closed").then_some("2026-12-24T00:00:00Z"),
            "head": {"ref": "topic", "sha": self.tip("topic")}, "base": {"ref": "main"},
        })
    }
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_push_to_a_merged_pull_request_names_it_and_its_advice_works() {
    let clone = Pushed::new("solo");
    clone.github.answer(
        "/pulls?head=o%3Atopic",
        200,
        json!([clone.pull_request("closed")]),
    );
    let squash =
        "git update-ref refs/heads/main $(git commit-tree -p main -m squashed 'topic^{tree}')";
    clone.world.sh(&clone.remote, squash);

    let asked = clone
        .session("echo 2 >u; git add u; git commit -qm two; git push")
        .code(75)
        .says("git.push.merged");

    let asked = asked
        .says("pull request o/r#7, which is already merged (https://github.com/o/r/pull/7)")
        .says("(git.push.merged)");
    let advice = asked
        .stderr
        .split('`')
        .find(|it| it.starts_with("git switch"))
        .unwrap();
    clone.session(&advice.replace("NEW-BRANCH", "next")).ok();
    assert_eq!(
        clone.world.real_git(&clone.remote, "log --format=%s next"),
        "two\nsquashed\nfirst"
    );
}

#[test]
#[ignore = "slow, and needs gh"]
fn an_open_pull_request_a_reused_name_or_no_answer_lets_the_push_go_ahead() {
    let clone = Pushed::new("solo");
    let (merged, open) = (clone.pull_request("closed"), clone.pull_request("open"));
    let push = "git commit -q --allow-empty -m more; git push -q origin topic";

    clone.github.answer("/pulls?", 200, json!([merged, open]));
    clone.session(push).ok();
    clone.github.answer("/pulls?", 500, json!({}));
    clone.session(push).ok();

    clone.github.answer("/pulls?", 200, json!([merged]));
    clone.session("git push -q origin :topic; git switch -q main; git branch -qD topic; git switch -qc topic").ok();
    clone.session(push).ok();
}

#[test]
#[ignore = "slow, and needs gh"]
fn the_pull_request_is_read_while_the_login_is_checked() {
    let clone = Pushed::new("solo");
    clone.world.install(
        &clone.work,
        &format!("{BOT}  verify-cache: 0s\npreset: solo\n"),
    );
    // Neither is answered until both have been asked.
    let both = Arc::new(Barrier::new(2));
    clone.github.route(move |request| {
        (request.path == "/user" || request.path.contains("/pulls?")).then(|| both.wait());
        None
    });
    clone.github.take();

    clone
        .session("git commit -q --allow-empty -m more; git push -q")
        .ok();

    assert_eq!(api_lines(&clone.github).len(), 2);
}

#[test]
#[ignore = "slow, and needs gh"]
fn force_and_delete_pass_over_the_agents_own_commits_and_over_nothing() {
    let clone = Pushed::new("contributor");

    clone.session("git commit -q --amend -m better; echo 2 >t; git commit -q --amend -am two; git push -qf").ok().says("saved 1 remote tip: topic");
    clone
        .session("git push -qf origin HEAD:new; git push -q origin --delete topic new")
        .ok()
        .says("saved 2 remote tips");
    clone.session("git push -q origin :refs/heads/never").ok();

    assert_eq!(clone.world.real_git(&clone.remote, "branch"), "* main");
}

#[test]
#[ignore = "slow, and needs gh"]
fn what_a_colleague_has_pushed_unseen_is_asked_about_and_comes_back() {
    for line in [
        "git push -qf origin topic",
        "git push -q origin :topic",
        "gh api -X DELETE repos/o/r/git/refs/heads/topic",
    ] {
        let clone = Pushed::new("solo");
        let theirs = clone.colleague_pushes("topic");
        let (remote, git) = (clone.remote.clone(), real_git());
        clone.github.route(move |request| {
            let mut delete = std::process::Command::new(&git);
            (request.method == "DELETE").then(|| {
                delete
                    .args(["update-ref", "-d", "refs/heads/topic"])
                    .current_dir(&remote)
                    .finish()
                    .ok()
            });
            None
        });

        let asked = clone.world.ask(&clone.work, line);
        assert!(
            asked.contains("\"theirs\" by Operator") || line.starts_with("gh"),
            "{asked}"
        );
        // A lease must not take what only we have fetched for seen.
        assert_ne!(
            clone.world.real_git(&clone.work, "rev-parse origin/topic"),
            theirs
        );
        approve(&clone.world, &asked, "");
        let ran = clone.world.shim(&clone.work, line).finish().ok();

        clone.world.prune(&clone.work);
        clone.world.real_git(&clone.remote, "gc -q --prune=now");
        clone
            .world
            .undo(&clone.work, &word_after(&ran.stderr, "agent-system undo "))
            .ok()
            .says("put branch topic of o/r back");
        assert_eq!(clone.tip("topic"), theirs, "{line}");
    }
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_name_that_is_a_tag_on_the_remote_is_not_taken_for_a_missing_branch() {
    let clone = Pushed::new("solo");
    clone.world.real_git(&clone.remote, "tag v1 main");

    clone
        .session("git push origin --delete v1")
        .code(75)
        .says("at stake: tag v1 on origin");
}

#[test]
#[ignore = "slow, and needs gh"]
fn only_a_tag_that_github_lacks_asks_a_contributor() {
    let clone = Pushed::new("contributor");
    clone
        .world
        .sh(&clone.work, "git tag -am old v1; git push -q origin v1");
    clone
        .session("git push -q --tags; git push -q --follow-tags")
        .ok();
    clone.session("git tag -am new v2").ok();

    for line in [
        "git push --tags",
        "git push origin v2",
        "git -c push.followTags=true push",
    ] {
        clone
            .session(line)
            .code(75)
            .says("1 tag on GitHub, which may start a release: v2 (git.push.tag)");
    }
    clone
        .session("gh api repos/o/r/git/refs -f ref=refs/tags/v3")
        .code(75)
        .says("git.push.tag");
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_hook_lets_the_agents_own_force_through_and_stops_anothers() {
    let clone = Pushed::new("solo");
    let line = "git commit --amend -m better && git push -f";
    assert_eq!(
        hooks::decide(&clone.world, "codex", &clone.work, line),
        None
    );

    clone.colleague_pushes("topic");

    let (_, reason) = hooks::decide(&clone.world, "codex", &clone.work, line).unwrap();
    assert!(
        reason.contains("git.push.force") && reason.contains("theirs"),
        "{reason}"
    );
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_colleagues_branch_is_not_the_agents_for_having_been_built_on() {
    let clone = Pushed::new("contributor");
    clone.colleague_pushes("theirs");
    let stack = "git fetch -q; git switch -qc stacked origin/theirs; git commit -qm mine --allow-empty; git push -q origin stacked";
    clone.session(stack).ok();

    clone
        .session("git push origin :theirs")
        .code(75)
        .says("(git.push.delete)");
    clone.session("git push origin :stacked").ok();
}

#[test]
#[ignore = "slow, and needs gh"]
fn the_name_of_a_branch_that_main_has_merged_can_be_used_again() {
    let clone = Pushed::new("solo");
    clone
        .github
        .answer("/pulls?", 200, json!([clone.pull_request("closed")]));
    clone.world.sh(
        &clone.remote,
        "git update-ref refs/heads/main topic; git branch -qD topic",
    );

    clone.session("git fetch -qp; git switch -qC topic origin/main; git commit -qm new --allow-empty; git push -q origin topic").ok();
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_commit_that_arrives_after_the_look_up_stops_a_force_and_is_kept_from_a_delete() {
    for (line, code) in [
        ("git commit -q --amend -m better; git push -qf", 1),
        ("git push -q origin :topic", 0),
    ] {
        let clone = Pushed::new("solo");
        let (ours, theirs) = (clone.tip("topic"), clone.colleague_pushes("topic"));
        let branch = clone.remote.join("refs/heads/topic");
        write(&branch, &ours);
        let (arriving, once) = (theirs.clone(), std::sync::Once::new());
        clone.github.route(move |request| {
            if request.path.ends_with("service=git-receive-pack") {
                once.call_once(|| write(&branch, &arriving));
            }
            None
        });

        let ran = clone.session(line).code(code);

        if code == 0 {
            clone.world.real_git(&clone.remote, "gc -q --prune=now");
            clone.world.undo(&clone.work, "").ok();
        } else {
            ran.says("somebody has just pushed to branch topic");
        }
        assert_eq!(clone.tip("topic"), theirs, "{line}");
    }
}

#[test]
#[ignore = "needs gh and emulate"]
fn three_contributors_in_three_worktrees_each_see_a_pull_request_through_unasked() {
    let site = site::Site::new("contributor");
    let names = ["ann", "bob", "cy"];
    for name in names {
        site.world
            .real_git(&site.work, &format!("worktree add -q ../{name}"));
    }

    in_parallel(&names, 3, |name| {
        let script = format!(
            "echo 1 >{name}; git add -A; git commit -qm one; git push -qu origin HEAD
            number=$(gh api repos/o/r/pulls -f title={name} -f head={name} -f base=main --jq .number)
            echo 2 >{name}; git commit -qa --amend -m two; git push -qf
            gh api -X PATCH repos/o/r/pulls/$number -f body=better; gh api repos/o/r/issues/$number/comments -f body=ready"
        );
        let options = format!("--agent bot --name {name} --email {name}@example.com");
        site.world
            .session(&site.world.root.join(name), &options, &script)
            .finish()
            .ok();
    });

    let summaries = site.world.list("log --summary");
    assert_eq!(summaries.len(), 3);
    for summary in summaries {
        let topics = summary["lines"]
            .as_array()
            .unwrap()
            .iter()
            .map(|line| &line["topic"]);
        assert_eq!(
            Vec::from_iter(topics),
            ["pull-request", "push", "commits", "files"],
            "{summary}"
        );
    }
}
