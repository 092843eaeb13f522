//! Undo reaches GitHub.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::site::Site;
use crate::support::*;

/// Ann has written issue 1, with a label and a comment. Then a session has done a night's work, here and on GitHub.
fn after_a_night() -> Site {
    let site = Site::new("solo");
    site.ann(
        "POST",
        "issues",
        json!({"title": "Old", "body": "by hand", "labels": ["keep", "triage"]}),
    );
    let comment = site.ann("POST", "issues/1/comments", json!({"body": "by hand"}))["id"].take();

    let script = format!(
        "git switch -qc topic; echo new >a.txt; git commit -qam work; git push -q origin topic
        gh api repos/o/r/pulls -f title=Fix -f head=topic -f base=main
        gh issue edit 1 --title Newer; gh issue edit 1 --title Newest --body rewritten
        gh api repos/o/r/issues/1/labels -f 'labels[]=bug'; gh api -X DELETE repos/o/r/issues/1/labels/triage
        gh api -X PATCH repos/o/r/issues/comments/{comment} -f body=rewritten
        gh issue comment 1 -b shown; gh api repos/o/r/issues/1/comments -f body=silent --silent
        gh issue close 1 -c closing"
    );
    site.session(
        "--approvals full --name Night --email bot@example.com",
        &script,
    )
    .ok();
    site.github.take();
    site
}

/// Issue 1, the state of pull request 2, the remote's branches and `a.txt`.
fn state_of(site: &Site) -> Value {
    let issue = site.get("issues/1");
    let labels = issue["labels"].as_array().unwrap().iter();
    let mut labels: Vec<&str> = labels.map(|it| it["name"].as_str().unwrap()).collect();
    labels.sort();
    json!([
        issue["title"],
        issue["body"],
        issue["state"],
        labels,
        site.comments(1),
        site.get("pulls/2")["state"],
        site.world.real_git(&site.remote, "branch"),
        read(site.work.join("a.txt")),
    ])
}

fn as_it_was() -> Value {
    json!([
        "Old",
        "by hand",
        "open",
        ["keep", "triage"],
        ["by hand"],
        "closed",
        "* main",
        "a\n"
    ])
}

#[test]
#[ignore = "needs gh and emulate"]
fn a_whole_session_is_taken_back_as_its_agent() {
    let site = after_a_night();
    let before = state_of(&site);
    site.cli("undo --session night --dry-run")
        .ok()
        .says("would close pull request o/r#2");
    assert_eq!(state_of(&site), before);

    site.cli("undo --session night")
        .ok()
        .says("delete branch topic of o/r")
        .says("cannot take back any mail");

    assert_eq!(state_of(&site), as_it_was());
    site.github.assert_only("bot");
    site.cli("undo --session night").ok().hides("done:");
    assert_eq!(state_of(&site), as_it_was());
}

#[test]
#[ignore = "needs gh and emulate"]
fn a_later_change_by_anyone_stops_all_of_it_but_a_later_label_is_kept() {
    let site = after_a_night();
    site.ann("PATCH", "issues/1", json!({"title": "Ann's"}));
    site.ann("POST", "issues/1/labels", json!({"labels": ["later"]}));
    site.world.real_git(
        &site.remote,
        "update-ref refs/heads/topic $(git commit-tree -p topic -m theirs 'topic^{tree}')",
    );
    let before = state_of(&site);

    site.cli("undo --session")
        .code(1)
        .says("nothing was changed")
        .says("the title of issue o/r#1; and branch topic of o/r");
    assert_eq!(state_of(&site), before);

    site.cli("undo --session --force").ok();
    let mut expected = as_it_was();
    expected[3] = json!(["keep", "later", "triage"]);
    assert_eq!(state_of(&site), expected);
}

#[test]
#[ignore = "needs gh and emulate"]
fn a_later_edit_here_keeps_github_as_it_is_too() {
    let site = after_a_night();
    write(site.work.join("a.txt"), "the operator's");
    let before = state_of(&site);

    site.cli("undo --session").code(1).says("a.txt");

    assert_eq!(state_of(&site), before);
}

#[test]
#[ignore = "needs gh and emulate"]
fn an_undo_that_is_cut_off_can_be_run_again() {
    let site = after_a_night();
    let has_failed = AtomicBool::new(false);
    site.github.route(move |request| {
        let fails = request.line() == "PATCH /repos/o/r/issues/1"
            && !has_failed.swap(true, Ordering::SeqCst);
        fails.then(|| Reply::json(502, json!({"message": "Bad gateway"})))
    });

    site.cli("undo --session")
        .code(1)
        .says("cut off")
        .says("the same undo goes on");
    site.cli("undo --session").ok();

    assert_eq!(state_of(&site), as_it_was());
}

#[test]
#[ignore = "needs gh and emulate"]
fn a_terminal_gets_the_plan_and_a_question() {
    let site = after_a_night();
    let before = state_of(&site);
    let answering = |answer| on_terminal(site.world.cli(&site.work, "undo --session"), answer);

    answering("n\n")
        .code(1)
        .says("close pull request o/r#2")
        .says("put back 1 file: a.txt here")
        .says("Go ahead?");
    assert_eq!(state_of(&site), before);

    answering("y\n").ok();
    assert_eq!(state_of(&site), as_it_was());
}

#[test]
#[ignore = "needs gh and emulate"]
fn one_receipt_is_undone_by_its_id_and_that_undo_in_turn() {
    let site = Site::new("solo");
    site.session(
        "--as-me",
        "gh api repos/o/r/issues -f title=Old; gh issue edit 1 --title New",
    )
    .ok();
    site.github.take();

    let undone = site
        .cli(&format!(
            "undo {}",
            site.last_receipt()["id"].as_str().unwrap()
        ))
        .ok();
    assert_eq!(site.get("issues/1")["title"], "Old");
    site.github.assert_only("operator");

    site.cli(&format!(
        "undo {}",
        word_after(&undone.stdout, "agent-system undo ")
    ))
    .ok();
    assert_eq!(site.get("issues/1")["title"], "New");
}

#[test]
#[ignore = "needs gh and emulate"]
fn an_agents_own_undo_is_judged_like_any_write() {
    let site = Site::new("solo");
    let script = "gh api repos/o/r/issues -f title=Mine; git push -q origin HEAD:topic; agent-system undo --session";
    site.session("", script).ok();
    assert_eq!(site.get("issues/1")["state"], "closed");

    let script = "git commit -qm more --allow-empty; git push -q origin HEAD:main; agent-system undo --session";
    site.session("", script)
        .code(77)
        .says("git.push.protected-branch");
    let script = "gh issue comment 1 -b hi; agent-system undo --session";
    site.session("", script).code(75).says("gh.comment.delete");
    assert_eq!(site.comments(1), ["hi"]);
}

#[test]
#[ignore = "needs gh and emulate"]
fn a_branch_comes_back_through_the_api_where_there_is_no_clone() {
    let site = Site::new("solo");
    let tip = site.get("git/ref/heads/main")["object"]["sha"].take();
    site.ann(
        "POST",
        "git/refs",
        json!({"ref": "refs/heads/old", "sha": tip}),
    );
    let elsewhere = site.world.folder("elsewhere");
    let delete = "gh api -X DELETE repos/o/r/git/refs/heads/old";
    site.world
        .session(&elsewhere, "--as-me --approvals full", delete)
        .finish()
        .ok();

    site.world.undo(&elsewhere, "--session").ok();

    assert_eq!(site.get("git/ref/heads/old")["object"]["sha"], tip);
}

#[test]
#[ignore = "slow, and needs gh"]
fn what_cannot_be_taken_back_is_said() {
    let (world, github, work) = operators_machine("");
    github.answer(
        "GET /repos/o/r/pulls/5",
        200,
        json!({"number": 5, "state": "closed", "merged": true}),
    );
    let script =
        "gh api -X PUT repos/o/r/pulls/5/merge; gh api repos/o/r/dispatches -f event_type=deploy";
    world.session(&work, "", script).finish().ok();

    let merge = world.list("log")[0]["receipt"]["id"].take();
    world
        .undo(&work, merge.as_str().unwrap())
        .code(1)
        .says("cannot be taken back: the merge of pull request o/r#5");
    world
        .undo(&work, "--session")
        .ok()
        .says("cannot take back `gh api repos/o/r/dispatches");
}

#[test]
#[ignore = "needs gh and emulate"]
fn files_come_back_though_github_cannot_be_read() {
    let site = after_a_night();
    let mut offline = site.world.cli(&site.work, "undo --session");

    offline
        .env_remove("BOT_TOKEN")
        .finish()
        .code(1)
        .says("not yet undone");
    assert_eq!(read(site.work.join("a.txt")), "a\n");

    site.cli("undo --session").ok();
    assert_eq!(state_of(&site), as_it_was());
}

#[test]
#[ignore = "needs gh and emulate"]
fn an_issue_that_somebody_has_reopened_is_in_the_way() {
    let site = Site::new("solo");
    for (number, closing) in [(1, "gh issue close 1"), (2, "agent-system undo --session")] {
        site.session(
            "",
            &format!("gh api repos/o/r/issues -f title=Mine; {closing}"),
        )
        .ok();
        site.ann(
            "PATCH",
            &format!("issues/{number}"),
            json!({"state": "open"}),
        );

        site.cli("undo --session")
            .code(1)
            .says(&format!("the state of issue o/r#{number}"));
    }
}

#[test]
#[ignore = "needs gh and emulate"]
fn a_session_cannot_take_back_anothers_writes() {
    let site = after_a_night();

    site.session("", "agent-system undo --session Night")
        .code(77)
        .says("another session's");
}

#[test]
#[ignore = "needs gh and emulate"]
fn a_comment_with_no_id_is_not_deleted_on_a_guess() {
    let site = Site::new("solo");
    let script = "gh api repos/o/r/issues -f title=t; gh issue close 1 -c done";
    site.session("--name Night --email bot@example.com", script)
        .ok();
    site.session(
        "--name Day --email bot@example.com",
        "gh issue comment 1 -b done",
    )
    .ok();

    site.cli("undo --session night")
        .ok()
        .says("there are several like it");
    assert_eq!(site.comments(1), ["done", "done"]);
}

#[test]
#[ignore = "needs gh and emulate"]
fn closing_what_is_closed_has_posted_no_comment_to_take_back() {
    let site = Site::new("solo");
    let script = "gh api repos/o/r/issues -f title=t; gh issue close 1 -c done";
    site.session("--name Day --email bot@example.com", script)
        .ok();
    site.session(
        "--name Night --email bot@example.com",
        "gh issue close 1 -c done",
    )
    .ok();

    site.cli("log --summary --session night")
        .ok()
        .hides("commented");
    site.cli("undo --session night").ok().hides("delete");
    assert_eq!(site.comments(1), ["done"]);
}

#[test]
#[ignore = "needs gh and emulate"]
fn a_branch_that_a_colleagues_pull_request_rests_on_is_in_the_way() {
    for (head, base) in [("topic", "main"), ("main", "topic")] {
        let site = Site::new("solo");
        site.session(
            "",
            "git commit -q --allow-empty -m work; git push -q origin HEAD:topic",
        )
        .ok();
        site.ann(
            "POST",
            "pulls",
            json!({"title": "Hers", "head": head, "base": base}),
        );

        site.cli("undo --session")
            .code(1)
            .says("branch topic of o/r, by basing pull request o/r#1 on it");
        assert!(
            site.world
                .real_git(&site.remote, "branch")
                .contains("topic")
        );
        site.cli("undo --session --force")
            .ok()
            .says("delete branch topic");
    }
}
