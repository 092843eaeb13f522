//! `gh.others-work` and `gh.bulk`.

use serde_json::json;

use super::api_lines;
use crate::support::site::Site;
use crate::support::*;

/// Ann has written issue 1 and a comment on it, and the agent issue 2. Returns the comment's id.
fn with_issues(preset: &str) -> (Site, u64) {
    let site = Site::new(preset);
    site.ann(
        "POST",
        "issues",
        json!({"title": "It crashes", "body": "by hand"}),
    );
    let comment = site.ann("POST", "issues/1/comments", json!({"body": "by hand"}));
    site.session("", "gh api repos/o/r/issues -f title=Mine")
        .ok();
    site.github.take();
    (site, comment["id"].as_u64().unwrap())
}

#[test]
#[ignore = "needs gh and emulate"]
fn closing_or_rewriting_anothers_item_asks_however_it_is_spelled() {
    let (site, comment) = with_issues("contributor");

    for line in [
        "gh issue close 1",
        "gh issue close https://github.com/o/r/issues/1 -c done",
        "gh issue edit 2 1 --title new",
        "echo new | gh issue edit 1 --body-file -",
        "gh api -X PATCH repos/o/r/issues/1 -f state=closed",
        "echo '{\"body\":\"\"}' | gh api -X PATCH 'repos/{owner}/{repo}/issues/1' --input -",
        &format!("gh api -X PATCH repos/o/r/issues/comments/{comment} -f body=new"),
        "gh api graphql -f id=N_1 -f query='mutation($id:ID!){closeIssue(input:{issueId:$id}){issue{id}}}'",
    ] {
        site.session("", line)
            .code(75)
            .says("which ann wrote (gh.others-work)");
    }

    let issue = site.get("issues/1");
    assert_eq!(
        [&issue["state"], &issue["title"], &issue["body"]],
        ["open", "It crashes", "by hand"]
    );
    assert_eq!(site.comments(1), ["by hand"]);
}

#[test]
#[ignore = "needs gh and emulate"]
fn comments_labels_and_the_agents_own_items_are_free() {
    let (site, _) = with_issues("contributor");

    let script = "gh issue comment 1 -b hello
        gh api repos/o/r/issues/1/labels -f 'labels[]=bug'
        gh issue edit 2 --title Better
        gh api graphql -f id=N_2 -f query='mutation($id:ID!){closeIssue(input:{issueId:$id}){issue{id}}}'";
    site.session("", script).ok().hides("agent-system");

    assert_eq!(site.get("issues/1")["labels"][0]["name"], "bug");
    assert_eq!(site.get("issues/2")["state"], "closed");
}

#[test]
#[ignore = "needs gh and emulate"]
fn a_comment_costs_no_request_and_an_edit_or_a_close_costs_one() {
    let (site, _) = with_issues("contributor");

    for (line, ours) in [
        (
            "gh api repos/o/r/issues/1/comments -f body=hi --silent",
            &[][..],
        ),
        (
            "gh api -X PATCH repos/o/r/issues/2 -f title=new",
            &["GET /repos/o/r/issues/2"],
        ),
        (
            "gh api -X PATCH repos/o/r/issues/2 -f state=closed",
            &["GET /repos/o/r/issues/2"],
        ),
    ] {
        site.session("", line).ok();
        assert_eq!(
            api_lines(&site.github).split_last().unwrap().1,
            ours,
            "{line}"
        );
    }
}

#[test]
#[ignore = "needs gh"]
fn the_login_is_checked_once_for_the_read_and_the_write() {
    let (world, github, work) = operators_machine("");

    world
        .shim(&work, "gh api -X PATCH repos/o/r/issues/2 -f title=new")
        .finish()
        .ok();

    assert_eq!(
        api_lines(&github),
        [
            "GET /user",
            "GET /repos/o/r/issues/2",
            "PATCH /repos/o/r/issues/2"
        ]
    );
}

#[test]
#[ignore = "needs gh"]
fn an_item_that_cannot_be_read_is_someone_elses() {
    let (world, github, work) = operators_machine("preset: solo\n");
    github.answer("GET /repos/o/r/issues/2", 500, json!({"message": "down"}));

    let asked = world.ask(&work, "gh api -X PATCH repos/o/r/issues/2 -f state=closed");

    assert!(
        asked.contains("whose author GitHub did not say (gh.others-work)")
            && asked.contains("HTTP 500"),
        "{asked}"
    );
    approve(&world, &asked, "");
    world
        .shim(&work, "gh api -X PATCH repos/o/r/issues/2 -f state=closed")
        .finish()
        .ok();
}

#[test]
#[ignore = "slow, and needs gh"]
fn an_agent_with_no_username_learns_its_login_once() {
    let (mut world, github, work) = newcomer();
    world.set("GH_TOKEN", AGENT_TOKEN);
    github.answer(
        "GET /repos/o/r/issues/2",
        200,
        json!({"user": {"login": "Bot"}}),
    );

    let close = "gh api -X PATCH repos/o/r/issues/2 -f state=closed";
    world
        .session(&work, "", &format!("{close}; {close}"))
        .finish()
        .ok();

    let lines = api_lines(&github);
    assert_eq!(
        lines.iter().filter(|line| *line == "GET /user").count(),
        1,
        "{lines:?}"
    );
}

#[test]
#[ignore = "needs gh"]
fn only_a_pull_request_that_this_session_opened_is_merged_unasked() {
    let (world, github, work) = newcomer();
    let pull = json!({"number": 5, "html_url": "https://github.com/o/r/pull/5", "user": {"login": "operator"}});
    github.answer("POST /repos/o/r/pulls", 201, pull.clone());
    github.answer("GET /repos/o/r/pulls/5", 200, pull);
    let merge = "gh api -X PUT repos/o/r/pulls/5/merge";

    let opened = format!("gh api repos/o/r/pulls -f title=t; {merge}");
    world.session(&work, "--as-me", &opened).finish().ok();

    let another = world.session(&work, "--as-me", merge).finish();
    another
        .code(75)
        .says("which this session did not open (gh.others-work)");
}

#[test]
#[ignore = "needs gh and emulate"]
fn past_the_shim_the_hook_asks_and_a_reviewer_is_refused() {
    let (site, comment) = with_issues("solo");
    let gh = site.world.bin.join("gh");

    let close = format!("{} issue close 1", gh.display());
    let (decision, reason) = hooks::decide(&site.world, "codex", &site.work, &close).unwrap();
    assert!(
        decision == "deny" && reason.contains("gh.others-work"),
        "{reason}"
    );
    let own = format!("{} issue close 2", gh.display());
    assert_eq!(hooks::decide(&site.world, "codex", &site.work, &own), None);

    let edit = format!("gh api -X PATCH repos/o/r/issues/comments/{comment} -f body=new");
    site.session("--agent default --as-me --preset reviewer", &edit)
        .code(77)
        .says("gh.others-work");
}

#[test]
#[ignore = "slow, and needs gh"]
fn each_twentieth_issue_of_a_session_asks() {
    let (world, github, work) = operators_machine("preset: solo\n");
    let issue = json!({"number": 5, "html_url": "https://github.com/o/r/issues/5"});
    github.answer("POST /repos/o/r/issues", 201, issue);
    let open = "for n in $(seq 21); do gh api repos/o/r/issues -f title=$n --jq .html_url; done";

    let stopped = world
        .session(&work, "", open)
        .finish()
        .code(75)
        .says("title=20 --jq .html_url` needs approval")
        .says("(gh.bulk)");

    assert_eq!(stopped.stdout.lines().count(), 19);
    // Once it is let through, the count starts again.
    world.session(&work, "--approvals full", open).finish().ok();
    assert_eq!(world.list("log --rule gh.bulk --decision allow").len(), 1);
}

#[test]
#[ignore = "needs gh"]
fn a_reviews_text_is_its_authors_and_a_merge_is_told_from_an_order_to_merge() {
    let (world, github, work) = operators_machine("preset: solo\n");
    github.answer(
        "GET /repos/o/r/pulls/5",
        200,
        json!({"user": {"login": "bot"}}),
    );
    github.answer(
        "GET /repos/o/r/pulls/5/reviews/9",
        200,
        json!({"user": {"login": "ann"}}),
    );

    let asked = world.ask(&work, "gh api -X PUT repos/o/r/pulls/5/reviews/9 -f body=x");
    assert!(
        asked.contains("a review on o/r#5, which ann wrote (gh.others-work)"),
        "{asked}"
    );

    world
        .shim(
            &work,
            "gh api -X PUT repos/o/r/pulls/5/merge -f commit_title=autocomplete",
        )
        .finish()
        .ok();
    world
        .cli(&work, "log --summary")
        .finish()
        .ok()
        .says("o/r#5: merged for good");
}
