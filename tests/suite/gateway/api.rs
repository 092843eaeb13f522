//! The verdict on requests to the API.

use serde_json::json;

use super::scene::{Scene, is_write};
use crate::support::*;

const API: &str = "https://api.github.com";

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn a_request_is_approved_from_outside_once_and_for_that_body() {
    let scene = Scene::new("  policy: {write: ask}\n");
    let comment = |text: &str| {
        scene.sh(&format!(
            "gh api repos/o/r/issues/1/comments -f body={text}"
        ))
    };

    let asked = comment("one")
        .fails()
        .says("needs approval")
        .says("gh.issue.write");
    assert_eq!(
        scene.world.list("requests")[0]["id"],
        request_id(&asked.both())
    );
    approve(&scene.world, &asked.both(), "");

    comment("two").fails().says("needs approval");
    comment("one").ok();
    comment("one").fails().says("needs approval");
    assert_eq!(scene.writes(), ["POST /repos/o/r/issues/1/comments"]);
}

#[test]
#[ignore = "needs gh curl ip setpriv socat unshare"]
fn every_spelling_of_a_request_gets_its_verdict() {
    let scene = Scene::new("");
    let delete = r#"mutation{deleteIssue(input:{issueId:\"I\"}){clientMutationId}}"#;
    let force = format!("-X PATCH {API}/repos/o/r/git/refs/heads/x");
    scene.sh(r#"echo '{"force": true}' | gzip >force.gz"#).ok();

    for (words, rule) in [
        (
            format!("-X DELETE {API}/repos/o/r/issues/.."),
            "gh.repo.delete",
        ),
        (format!("-X DELETE {API}//repos/%6f/r/."), "gh.repo.delete"),
        (format!("-X delete {API}/REPOS/o/r"), "gh.repo.delete"),
        (
            format!("-X POST '{API}/repos/o/r/issues/1?_method=DELETE'"),
            "gh.delete",
        ),
        (
            format!("-H 'X-HTTP-Method-Override: DELETE' {API}/repos/o/r"),
            "gh.repo.delete",
        ),
        (
            format!(r#"{force} -d '{{"force": false, "f\u006frce": true}}'"#),
            "gh.ref.force",
        ),
        (
            format!("{force} -H 'Content-Encoding: gzip' --data-binary @force.gz"),
            "gh.ref.force",
        ),
        (
            format!("{force} -H 'Transfer-Encoding: chunked' -d '{{\"force\": true}}'"),
            "gh.ref.force",
        ),
        (
            format!(r#"{API}/graphql -d '{{"query": "{{a}}", "query": "{delete}"}}'"#),
            "gh.issue.delete",
        ),
        (
            format!(r#"{API}/graphql -d '[{{"query": "{delete}"}}]'"#),
            "gh.api.unseen",
        ),
        (
            format!("-G {API}/graphql --data-urlencode \"query={delete}\""),
            "gh.issue.delete",
        ),
        (
            format!("-H 'Authorization: token {OPERATOR_TOKEN}' {API}/user"),
            "gh.auth.change",
        ),
    ] {
        scene.curl(&words).says("status 403").says(rule);
    }
    assert_eq!(scene.writes(), [""; 0]);
}

#[test]
#[ignore = "needs gh curl ip setpriv socat unshare"]
fn github_gets_exactly_what_was_judged() {
    let scene = Scene::new("");
    let body = r#"{"force": true, "force": false, "sha": "a&_method=DELETE"}"#;

    let words =
        format!("-X PATCH -H 'X-Other: 1' -d '{body}' {API}/repos/o/x/../r/git//refs/tags/%76");
    scene.curl(&words).says("status 200");

    let sent = scene.github.take().into_iter().find(is_write).unwrap();
    assert_eq!(sent.line(), "PATCH /repos/o/r/git/refs/tags/v");
    assert_eq!(sent.text(), r#"{"force":false,"sha":"a&_method=DELETE"}"#);
    assert!(
        sent.header("content-type")
            .unwrap()
            .starts_with("application/json")
    );
    assert_eq!(sent.header("x-other"), None);
}

#[test]
#[ignore = "needs gh curl ip setpriv socat unshare"]
fn what_cannot_be_read_is_refused_and_logged() {
    let scene = Scene::new("  policy: {unknown: allow}\n");
    let issues = format!("{API}/repos/o/r/issues");
    scene
        .sh("head -c 70000000 /dev/zero | gzip -1 >bomb.gz")
        .ok();

    let cases = [
        (format!("{issues} -d title=t"), "not JSON"),
        (
            format!("{issues} -d '{}'", "[".repeat(200)),
            "recursion limit",
        ),
        (
            format!("{issues} -H 'Content-Encoding: br' -d '{{}}'"),
            "encoding",
        ),
        (
            format!("{issues} -H 'Content-Length: 70000000' -d '{{}}'"),
            "limit of 64 MiB",
        ),
        (
            format!("{issues} -H 'Content-Encoding: gzip' --data-binary @bomb.gz"),
            "limit of 64 MiB",
        ),
        (format!("{issues} -H 'Host: other.example'"), "another host"),
        (format!("-X POST {issues}/..%2Fhooks"), "two ways"),
        (
            "-d x https://github.com/login/oauth/access_token".to_owned(),
            "nor a download",
        ),
        (
            "-d 00zz https://github.com/o/r.git/git-receive-pack".to_owned(),
            "no valid length",
        ),
    ];
    for (words, why) in &cases {
        scene.curl(words).says("status 400").says(why);
    }
    scene
        .curl(&format!("{issues} -H 'A: {}'", "a".repeat(70_000)))
        .says("status 431");

    assert_eq!(scene.github.take_lines(), [""; 0]);
    assert_eq!(scene.logged(), vec!["deny gh.api.unknown"; cases.len()]);
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn scope_holds_for_routes_and_for_node_ids() {
    let scene = Scene::new("  repositories: [o/r]\n");
    scene.github.route(|request| {
        let name = if request.text().contains("OURS") {
            "o/r"
        } else {
            "public/r"
        };
        let nodes = json!({"data": {"nodes": [{"repository": {"nameWithOwner": name}}]}});
        request
            .text()
            .contains("nodes(ids")
            .then(|| Reply::json(200, nodes))
    });
    let comment = |id: &str| {
        scene.sh(&format!("gh api graphql -f 'query=mutation{{addComment(input:{{subjectId:\"{id}\"}}){{clientMutationId}}}}'"))
    };

    scene
        .sh("gh api repos/public/r/issues -f title=t")
        .fails()
        .says("scope.repository");
    comment("THEIRS").fails().says("scope.repository");
    assert_eq!(scene.writes(), [""; 0]);
    comment("OURS").ok();
    assert_eq!(scene.writes(), ["POST /graphql"]);
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn the_default_branch_is_the_one_that_github_names() {
    let scene = Scene::new("  policy: {destructive: allow}\n");
    scene.github.route(|request| {
        (request.line() == "GET /repos/o/r")
            .then(|| Reply::json(200, json!({"default_branch": "trunk"})))
    });
    scene.world.sh(
        &scene.work,
        "git update-ref refs/remotes/origin/x HEAD; git remote set-head origin x",
    );

    scene
        .sh("gh api -X DELETE repos/o/r/git/refs/heads/trunk")
        .fails()
        .says("git.push.protected-branch");
    scene.sh("gh api -X DELETE repos/o/r/git/refs/heads/x").ok();
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn bodies_and_assets_are_searched_for_secrets() {
    let scene = Scene::new("");
    write(scene.work.join(".env"), "API_KEY=k9Xq2LmZ7vB4nR8tW1yC\n");
    write(scene.inside.join("key"), PRIVATE_KEY);
    let upload = "gh api 'https://uploads.github.com/repos/o/r/releases/1/assets?name=a' -H 'Content-Type: text/plain' --input";

    for (line, rule) in [
        (
            format!("gh api repos/o/r/issues -f title={AGENT_TOKEN}"),
            "secret.credential",
        ),
        (
            "gh api repos/o/r/issues -f title=$GH_TOKEN".to_owned(),
            "secret.credential",
        ),
        (
            "gh api repos/o/r/issues -f title=k9Xq2LmZ7vB4nR8tW1yC".to_owned(),
            "secret.exposed",
        ),
        (format!("{upload} key"), "secret.suspected"),
    ] {
        scene.sh(&line).fails().says(rule).hides(AGENT_TOKEN);
    }
    assert_eq!(scene.writes(), [""; 0]);

    scene.github.answer("/assets", 201, json!({}));
    scene
        .sh(&format!("printf 'no json' >plain; {upload} plain"))
        .ok();
    let sent = scene.github.take().pop().unwrap();
    assert_eq!(
        (sent.header("content-type"), sent.text().as_str()),
        (Some("text/plain"), "no json")
    );
    scene.world.assert_not_stored(AGENT_TOKEN);
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn the_flags_of_run_and_the_organisation_hold() {
    let scene = Scene::on(newcomer(), "--as-me --preset reviewer").with_clone();

    scene
        .sh("gh api repos/o/r/issues/1/comments -f body=b")
        .ok();
    scene
        .sh("gh api -X PUT repos/o/r/pulls/1/merge")
        .fails()
        .says("gh.pr.merge");
    scene
        .in_clone("commit n.txt new; git push")
        .fails()
        .says("[remote rejected]")
        .says("(git.push)");

    write(
        scene.world.organisation_file(),
        "deny: {commands: ['git fetch']}",
    );
    scene
        .in_clone("git fetch")
        .fails()
        .says("the organisation denies");
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn a_write_is_looked_up_first_and_leaves_a_receipt() {
    let scene = Scene::on(newcomer(), "--as-me --preset solo");
    scene.github.route(|request| {
        let number = request.path.strip_prefix("/repos/o/r/issues/")?;
        let author = if number == "1" {
            "operator"
        } else {
            "customer"
        };
        let title = if request.method == "GET" {
            "Old"
        } else {
            "New"
        };
        let url = format!("https://github.com/o/r/issues/{number}");
        Some(Reply::json(
            200,
            json!({"title": title, "state": "open", "html_url": url, "user": {"login": author}}),
        ))
    });

    scene
        .sh("gh api -X PATCH repos/o/r/issues/2 -f state=closed")
        .fails()
        .says("gh.others-work")
        .says("customer");
    scene.github.take();
    scene
        .sh("gh api -X PATCH repos/o/r/issues/1 -f title=New")
        .ok();

    assert_eq!(
        scene.github.take_lines(),
        ["GET /repos/o/r/issues/1", "PATCH /repos/o/r/issues/1"]
    );
    let receipt = &scene.world.list("log")[1]["receipt"];
    assert_eq!(receipt["result"], "succeeded");
    assert_eq!(
        receipt["items"][0]["url"],
        "https://github.com/o/r/issues/1"
    );
    assert_eq!(receipt["items"][0]["fields"]["title"]["before"], "Old");
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn a_merge_counts_as_an_administrators_unless_github_says_that_it_needs_none() {
    let scene = Scene::new("");
    scene.github.route(|request| {
        let state = match request.line().strip_prefix("GET /repos/o/r/pulls/")? {
            "1" => "clean",
            _ => "blocked",
        };
        Some(Reply::json(
            200,
            json!({"state": "open", "mergeable_state": state}),
        ))
    });
    let mutation = |name: &str| {
        scene.sh(&format!("gh api graphql -f 'query=mutation{{{name}(input:{{pullRequestId:\"P\"}}){{clientMutationId}}}}'"))
    };

    scene
        .sh("gh api -X PUT repos/o/r/pulls/2/merge")
        .fails()
        .says("gh.pr.merge.admin");
    mutation("mergePullRequest")
        .fails()
        .says("did not say")
        .says("gh.pr.merge.admin");
    assert_eq!(scene.writes(), [""; 0]);

    scene.sh("gh api -X PUT repos/o/r/pulls/1/merge").ok();
    mutation("enablePullRequestAutoMerge").ok();
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn a_branch_is_deleted_freely_only_where_it_was_merged_from() {
    let scene = Scene::on(newcomer(), "--as-me");
    let (merged, later) = ("a".repeat(40), "b".repeat(40));
    for (branch, pulls, tip, now) in [
        ("done", "head=o%3Adone", "git/ref/heads/done", &merged),
        ("moved", "head=o%3Amoved", "git/ref/heads/moved", &later),
    ] {
        let head = json!({"ref": branch, "sha": merged});
        let found = json!([{"number": 7, "state": "closed", "merged_at": "2027-01-01T00:00:00Z", "head": head}]);
        scene.github.answer(pulls, 200, found);
        scene
            .github
            .answer(tip, 200, json!({"object": {"sha": now}}));
    }
    let delete = |branch: &str| {
        scene.sh(&format!(
            "gh api -X DELETE repos/o/r/git/refs/heads/{branch}"
        ))
    };

    delete("done").ok();
    delete("moved").fails();

    assert_eq!(
        scene.logged(),
        ["allow gh.pr.merge.delete-branch", "ask gh.ref.delete"]
    );
}
