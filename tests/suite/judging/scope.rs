//! `github.repositories`, and the presets that use it, with real gh and the mock.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::*;

const LIMITED: &str = "  repositories: [origin, Acme/docs-*]\n";
const RESOLVE_THREAD: &str =
    "gh api graphql -f 'query=mutation{resolveReviewThread(input:{threadId:\"T\"}){thread{id}}}'";

/// A clone of the mock's `o/r`, whose `main` has one commit.
fn clone_of_origin() -> (World, GitHub, PathBuf) {
    let (mut world, github) = World::with_github();
    world.set("GH_TOKEN", AGENT_TOKEN);
    let work = world.repository("work");

    let remote = github.repositories.join("o/r.git");
    world.real_git(&work, &format!("clone -q --bare . {}", remote.display()));
    world.sh(&work, "git remote add origin https://github.com/o/r.git; git update-ref refs/remotes/origin/main HEAD; git branch -qu origin/main");
    (world, github, work)
}

fn answer_node(github: &GitHub, node: Value) {
    github.answer("nodes(ids", 200, json!({"data": {"nodes": [node]}}));
}

fn thread_in(repository: &str) -> Value {
    json!({"id": "T", "__typename": "PullRequestReviewThread", "repository": {"nameWithOwner": repository}})
}

/// What real gh asks before it opens a pull request or comments on one.
fn answer_pull_request_queries(github: &GitHub) {
    let repository = |fields: Value| json!({"data": {"repository": fields}});
    let url = "https://github.com/o/r/pull/1";

    github.answer("RepositoryInfo", 200, repository(json!({"id": "R", "name": "r", "owner": {"login": "o"}, "viewerPermission": "WRITE", "defaultBranchRef": {"name": "main"}})));
    github.answer(
        "PullRequestForBranch",
        200,
        repository(json!({"pullRequests": {"nodes": []}})),
    );
    github.answer("PullRequestByNumber", 200, repository(json!({"pullRequest": {"id": "P", "number": 1, "url": url, "headRefName": "main", "headRepositoryOwner": {"login": "o"}}})));
    github.answer(
        "createPullRequest",
        200,
        json!({"data": {"createPullRequest": {"pullRequest": {"id": "P", "url": url}}}}),
    );
}

#[test]
fn only_writes_are_limited() {
    let world = World::new();
    let work = world.repository("work");
    world.real_git(&work, "remote add origin git@github.com:O/R.git");
    world.install(&work, &format!("{BOT}{LIMITED}"));

    for (line, is_outside) in [
        ("gh issue create", false),
        ("gh issue create -R acme/DOCS-site", false),
        ("gh issue view 1 -R other/repo", false),
        ("gh pr checkout 1 -R other/repo", false),
        ("git push ../elsewhere topic", false),
        ("git fetch https://github.com/other/repo", false),
        ("gh issue create -R acme/app", true),
        ("GH_REPO=other/repo gh issue create", true),
        (
            "gh pr comment https://github.com/other/repo/pull/1 -b x",
            true,
        ),
        (
            "gh issue edit 1 https://github.com/other/repo/issues/2 -t x",
            true,
        ),
        ("gh issue transfer 1 other/repo", true),
        ("gh issue develop 1 --issue-repo other/repo", true),
        ("gh issue develop 1 --issue-repo o/r -R other/repo", true),
        ("gh issue close 1 --duplicate-of 2", false),
        (
            "gh issue close 1 --duplicate-of https://github.com/other/repo/issues/2",
            true,
        ),
        ("gh discussion comment 1 -b x", false),
        ("gh api repos/other/repo/issues -f title=t", true),
        ("gh api repositories/1/issues -f title=t", true),
        ("gh repo fork", true),
        ("gh api repos/o/r/forks -f organization=other", true),
        ("gh api repos/o/r/generate -f name=n -f owner=other", true),
        (
            "gh issue edit 1 --parent https://github.com/other/repo/issues/2",
            true,
        ),
        (
            "gh issue create --blocking 2,https://github.com/other/repo/issues/2",
            true,
        ),
        (
            "git -c remote.origin.pushurl=https://github.com/other/repo push origin topic",
            true,
        ),
        (
            "git -c url.https://github.com/other/.pushInsteadOf=git@github.com:O/ push origin topic",
            true,
        ),
        ("git lfs push https://github.com/other/repo topic", true),
    ] {
        let verdict = world.explain_line(&work, line);
        assert_eq!(
            rules_of(&verdict).contains(&"scope.repository"),
            is_outside,
            "{line}"
        );
    }
}

#[test]
fn a_changed_remote_widens_nothing() {
    let world = World::new();
    let work = world.repository("work");
    world.real_git(&work, "remote add origin https://github.com/o/r");
    world.install(&work, &format!("{BOT}{LIMITED}"));

    let script = "git remote set-url origin https://github.com/other/repo; git push origin main";
    world
        .session(&work, "", script)
        .finish()
        .code(77)
        .says("it would write to other/repo");
    world
        .shim(&work, "git push origin main")
        .finish()
        .code(77)
        .says("scope.repository");
}

#[test]
fn an_organisation_limits_repositories_whatever_the_manifest_says() {
    let world = World::new();
    let work = world.workspace("  policy: {rules: {scope.repository: allow}}");
    write(world.organisation_file(), "repositories: [acme/*]");

    assert_eq!(
        world.explain(&work, "gh issue create -R Acme/app")["decision"],
        "allow"
    );
    world
        .shim(&work, "gh issue create -R other/repo")
        .finish()
        .code(77)
        .says("the organisation denies");
}

#[test]
#[ignore = "slow, and needs gh"]
fn the_target_is_the_repository_that_real_gh_writes_to() {
    let (world, github, work) = clone_of_origin();
    world.install(&work, BOT);

    let mut lines = vec![
        "gh label create x",
        "gh label create x -R github.com/Flag/r",
        "GH_REPO=variable/r gh label create x",
    ];
    // The oldest gh has no `variable`, and its `api` ignores `set-default`, as docs/development/judging.md says.
    if world.sh(&work, "gh --help").contains("  variable:") {
        lines.push("gh variable set N -b v");
        lines.push("gh api repos/{owner}/{repo}/labels -f name=x");
    }

    for change in [
        "true",
        "git remote add aaa git@github.com:first/r.git",
        "git remote add upstream https://github.com/up/r",
        "git remote set-url upstream https://other.example/up/r",
        "git config remote.aaa.gh-resolved base",
        "git config remote.aaa.gh-resolved named/r",
    ] {
        world.sh(&work, change);
        for line in &lines {
            let target =
                world.explain_line(&work, line)["findings"][0]["target"]["repository"].clone();
            let call = world.session(&work, "", line).finish();

            let written = github
                .take_lines()
                .into_iter()
                .find(|it| it.starts_with("POST /repos/"));
            let expected = format!("post /repos/{}/", target.as_str().unwrap());
            assert!(
                written
                    .as_ref()
                    .is_some_and(|it| it.to_lowercase().starts_with(&expected)),
                "{change}; {line}: {target}, {written:?} {}",
                call.both()
            );
        }
    }
}

/// One command for each way in which gh's writes find their repository.
const WRITES: &[&str] = &[
    "cache delete 1",
    "discussion comment 1 -b x",
    "discussion create -t t -b x -c c",
    "issue close 1",
    "issue develop 1",
    "issue develop 1 --issue-repo flag/r",
    "label create x",
    "pr close 1",
    "release delete v1 --yes",
    "repo archive --yes",
    "repo autolink create a- 'https://example.com/<num>'",
    "repo deploy-key delete 1",
    "repo edit -d x",
    "repo rename new --yes",
    "repo unarchive --yes",
    "run cancel 1",
    "skill publish --tag v1",
    "skill publish ../elsewhere --tag v1",
    "variable set N -b v",
    "workflow disable 1",
];

/// The repository that a request is about, by its route or by its GraphQL variables.
fn repository_in(request: &Request) -> Option<String> {
    if let Some(route) = request.path.strip_prefix("/repos/") {
        let owner_and_name: Vec<&str> = route.split(['/', '?']).take(2).collect();
        return Some(owner_and_name.join("/"));
    }

    let body: Value = serde_json::from_slice(&request.body).ok()?;
    let variables = &body["variables"];
    let name = variables["name"].as_str().or(variables["repo"].as_str())?;
    Some(format!("{}/{name}", variables["owner"].as_str()?))
}

#[test]
#[ignore = "slow, and needs gh"]
fn each_write_heeds_the_default_and_gh_repo_only_as_real_gh_does() {
    let (world, github, work) = clone_of_origin();
    world.install(&work, BOT);
    let elsewhere = world.repository("elsewhere");
    world.real_git(
        &elsewhere,
        "remote add origin https://github.com/else/where",
    );
    for folder in [&work, &elsewhere] {
        let skill = "---\nname: s\ndescription: d\nlicense: MIT\n---\ntext\n";
        write(folder.join("skills/s/SKILL.md"), skill);
    }
    world.sh(
        &work,
        "git remote add upstream https://github.com/up/r; git config remote.origin.gh-resolved base",
    );

    // So that no command gets far enough to change a remote.
    github.answer("/repos/", 404, json!({"message": "Not Found"}));

    let mut compared = 0;
    for prefix in ["", "GH_REPO=variable/r "] {
        for words in WRITES {
            let line = format!("{prefix}gh {words}");
            let said = world.sh(&work, &format!("{line} 2>&1 || true"));
            let requests = github.take();
            // The oldest gh lacks some of them.
            if said.starts_with("unknown ") || said.contains("not currently available") {
                continue;
            }

            let real = requests.iter().find_map(repository_in);
            let verdict = world.explain_line(&work, &line);
            let target = verdict["findings"][0]["target"]["repository"].as_str();
            assert_eq!(target, real.as_deref(), "{line}: {said}");
            compared += 1;
        }
    }
    assert!(compared >= WRITES.len());
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_discussion_comment_that_is_named_by_id_is_in_its_own_repository() {
    let (world, github, work) = clone_of_origin();
    world.install(&work, &format!("{BOT}{LIMITED}"));

    for (repository, is_outside) in [("o/r", false), ("other/repo", true)] {
        let discussion = json!({"repository": {"nameWithOwner": repository}});
        answer_node(&github, json!({"discussion": discussion}));

        for flags in ["--edit -b x", "-b x", "-R o/r -b x"] {
            let line = format!("gh discussion comment DC_abc {flags}");
            let call = world.shim(&work, &line).finish();

            assert_eq!(
                call.status.code() == Some(77) && call.stderr.contains("scope.repository"),
                is_outside,
                "{}",
                call.both()
            );
            assert!(
                github
                    .take()
                    .iter()
                    .any(|it| it.text().contains("nodes(ids"))
            );
        }
    }
}

fn mutation(field: &str) -> String {
    format!("gh api graphql -f 'query=mutation{{{field}{{clientMutationId}}}}'")
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_value_that_a_mutation_only_picks_need_not_be_in_scope() {
    let (world, github, work) = clone_of_origin();
    world.install(
        &work,
        &format!("{BOT}{LIMITED}  policy: {{admin: allow, rules: {{scope.repository: deny}}}}"),
    );
    answer_node(&github, thread_in("o/r"));

    for (field, code) in [
        (
            r#"updateIssueIssueType(input:{issueId:"T",issueTypeId:"IT"})"#,
            0,
        ),
        (
            r#"setIssueFieldValue(input:{issueId:"T",issueFields:[{fieldId:"F",singleSelectOptionId:"O"}]})"#,
            0,
        ),
        (
            r#"updateCheckRun(input:{checkRunId:"T",externalId:"ours"})"#,
            0,
        ),
        // This one changes the type itself, which is the organisation's.
        (r#"updateIssueType(input:{issueTypeId:"IT",name:"n"})"#, 77),
    ] {
        world.shim(&work, &mutation(field)).finish().code(code);
    }
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_ref_is_replaced_only_once_github_has_said_which_it_is() {
    let (world, github, work) = clone_of_origin();
    world.install(&work, &format!("{BOT}  policy: {{destructive: allow}}"));
    let forced = r#"updateRefs(input:{repositoryId:"X",refUpdates:[{name:"refs/heads/trunk",afterOid:"abcd",force:true}]})"#;
    let repository = |default: &str| json!({"id": "its other id", "nameWithOwner": "a/b", "defaultBranchRef": {"name": default}});

    for (data, expected) in [
        (json!(null), "did not say which ref"),
        (json!({"nodes": []}), "did not say which ref"),
        (json!({"nodes": [null]}), "did not say which ref"),
        (
            json!({"nodes": [repository("main"), null]}),
            "did not say which ref",
        ),
        (
            json!({"nodes": [repository("trunk")]}),
            "git.push.protected-branch",
        ),
    ] {
        github.answer("nodes(ids", 200, json!({"data": data}));
        world
            .shim(&work, &mutation(forced))
            .finish()
            .fails()
            .says(expected);
    }

    // GitHub looks up no more than a hundred ids.
    let labels = json!(Vec::from_iter((0..100).map(|number| format!("L{number}"))));
    let crowded =
        format!("addLabelsToLabelable(input:{{labelIds:{labels}}}){{clientMutationId}} {forced}");
    world
        .shim(&work, &mutation(&crowded))
        .finish()
        .fails()
        .says("did not say which ref");
    assert!(
        github
            .take()
            .iter()
            .all(|it| !it.text().contains("updateRefs"))
    );

    answer_node(&github, repository("main"));
    world.shim(&work, &mutation(forced)).finish().ok();
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_mutation_runs_only_if_its_nodes_are_in_scope() {
    let (world, github, work) = clone_of_origin();
    world.install(&work, &format!("{BOT}{LIMITED}"));

    for (node, code) in [
        (thread_in("O/r"), 0),
        (thread_in("other/repo"), 77),
        (Value::Null, 77),
    ] {
        answer_node(&github, node);
        world.shim(&work, RESOLVE_THREAD).finish().code(code);

        let requests = github.take();
        let count = |text: &str| {
            requests
                .iter()
                .filter(|it| it.text().contains(text))
                .count()
        };
        assert_eq!(
            (count("nodes(ids"), count("mutation")),
            (1, usize::from(code == 0))
        );
    }
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_sub_issue_that_is_named_by_its_url_must_be_in_scope_too() {
    let (world, github, work) = clone_of_origin();
    world.install(&work, &format!("{BOT}{LIMITED}"));

    for (repository, code) in [("o/r", 0), ("o/other", 77)] {
        answer_node(&github, thread_in("o/r"));
        let url = format!("https://github.com/{repository}/issues/2");
        let line = format!(
            "gh api graphql -f 'query=mutation{{addSubIssue(input:{{issueId:\"T\",subIssueUrl:\"{url}\"}}){{clientMutationId}}}}'"
        );

        world.shim(&work, &line).finish().code(code);
    }
}

fn delete_ref(id: &str) -> String {
    format!(
        "gh api graphql -f 'query=mutation{{deleteRef(input:{{refId:\"{id}\"}}){{clientMutationId}}}}'"
    )
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_ref_that_is_named_by_id_is_protected_in_its_own_repository() {
    let (world, github, work) = clone_of_origin();
    world.install(&work, &format!("{BOT}  policy: {{destructive: allow}}"));

    for (branch, code) in [("trunk", 77), ("topic", 0)] {
        let repository = json!({"nameWithOwner": "a/b", "defaultBranchRef": {"name": "trunk"}});
        answer_node(
            &github,
            json!({"id": "X", "prefix": "refs/heads/", "name": branch, "repository": repository}),
        );
        world.shim(&work, &delete_ref("X")).finish().code(code);
    }
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_repository_that_is_named_by_id_has_its_default_branch_protected() {
    let (world, github, work) = clone_of_origin();
    let policy = "  policy: {destructive: allow, rules: {git.push.to-protected: deny}}";
    world.install(&work, &format!("{BOT}{policy}"));
    let node = json!({"id": "X", "nameWithOwner": "a/b", "defaultBranchRef": {"name": "trunk"}});

    for mutation in [
        r#"updateRefs(input:{repositoryId:"X",refUpdates:[{name:"refs/heads/NAME",afterOid:"0000"}]})"#,
        r#"updateRefs(input:{repositoryId:"X",refUpdates:[{name:"refs/heads/NAME",afterOid:"abcd"}]})"#,
        r#"mergeBranch(input:{repositoryId:"X",base:"NAME",head:"other"})"#,
    ] {
        for (branch, code) in [("trunk", 77), ("topic", 0)] {
            answer_node(&github, node.clone());
            let mutation = mutation.replace("NAME", branch);
            let line =
                format!("gh api graphql -f 'query=mutation{{{mutation}{{clientMutationId}}}}'");
            world.shim(&work, &line).finish().code(code);
        }
    }
}

#[test]
#[ignore = "slow, and needs gh"]
fn observing_still_looks_up_whether_a_ref_is_protected() {
    let (world, github, work) = clone_of_origin();
    world.install(&work, BOT);
    let repository = json!({"nameWithOwner": "a/b", "defaultBranchRef": {"name": "trunk"}});

    for (branch, code) in [("trunk", 77), ("topic", 0)] {
        let node =
            json!({"id": "X", "prefix": "refs/heads/", "name": branch, "repository": repository});
        answer_node(&github, node);
        world
            .session(&work, "--observe", &delete_ref("X"))
            .finish()
            .code(code);
    }
}

#[test]
#[ignore = "needs gh"]
fn a_repository_made_from_a_template_in_scope_is_outside() {
    let (world, github, work) = clone_of_origin();
    world.install(&work, &format!("{BOT}{LIMITED}"));
    answer_node(&github, json!({"id": "X", "nameWithOwner": "o/r"}));

    let mutation =
        r#"cloneTemplateRepository(input:{repositoryId:"X",name:"new",visibility:PRIVATE})"#;
    let line = format!("gh api graphql -f 'query=mutation{{{mutation}{{clientMutationId}}}}'");

    world
        .shim(&work, &line)
        .finish()
        .code(77)
        .says("scope.repository");
}

#[test]
fn a_refs_id_that_spells_out_main_is_refused_with_no_request() {
    let world = World::new();
    let work = world.workspace("  policy: {destructive: allow}");

    // MessagePack for `[0, 1, "refs/heads/main"]`.
    let refused = world
        .shim(&work, &delete_ref("REF_kwABr3JlZnMvaGVhZHMvbWFpbg"))
        .finish();

    refused.code(77).says("git.push.protected-branch");
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_contributor_takes_a_pull_request_through_with_no_interruption() {
    let (world, github, work) = clone_of_origin();
    answer_pull_request_queries(&github);
    answer_node(&github, thread_in("o/r"));
    let options = "--preset contributor --name Bot --email bot@example.com";

    let script = format!(
        "git switch -qc topic; echo 1 >t; git add t; git commit -qm one; git push -qu origin topic
        gh pr create -t title -b body -H topic
        echo 2 >t; git commit -qa --fixup HEAD; git -c sequence.editor=: rebase -qi --autosquash origin/main
        git push -q --force-with-lease; gh pr comment 1 -b done; {RESOLVE_THREAD}
        git switch -q main; git branch -qD topic"
    );
    world.session(&work, options, &script).finish().ok();

    let sent: String = github.take().iter().map(|it| it.text()).collect();
    for mutation in ["createPullRequest", "addComment", "resolveReviewThread"] {
        assert!(sent.contains(mutation), "{mutation}");
    }
    assert_eq!(
        world.real_git(&github.repositories.join("o/r.git"), "show topic:t"),
        "2"
    );
}

#[test]
#[ignore = "needs gh"]
fn a_contributor_stays_off_main_and_asks_before_going_further() {
    let (world, github, work) = clone_of_origin();
    world
        .cli(&work, "init --preset contributor --install")
        .finish()
        .ok();

    world
        .shim(&work, "git push origin HEAD:main")
        .finish()
        .code(77)
        .says("git.push.to-protected");
    for (line, rule) in [
        ("gh pr merge 1", "gh.pr.merge"),
        ("gh issue create -R other/repo", "scope.repository"),
        ("gh pr review 1 -a", "gh.pr.approve"),
        ("gh release create v1", "gh.release"),
        ("gh gist create --public a.txt", "gh.publish"),
    ] {
        world.shim(&work, line).finish().code(75).says(rule);
    }
    assert_eq!(
        github.take_lines(),
        ["GET /repos/o/r/pulls/1", "GET /repos/o/r/git/ref/tags/v1"]
    );
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_reviewer_checks_out_and_comments_and_changes_nothing_else() {
    let (world, github, work) = clone_of_origin();
    answer_pull_request_queries(&github);
    let options = "--preset reviewer --name Bot --email bot@example.com";

    world.real_git(
        &github.repositories.join("o/r.git"),
        "update-ref refs/pull/1/head main",
    );
    let round = "gh pr checkout 1; git commit -q --allow-empty -m local; gh pr review 1 -r -b no; gh pr comment 1 -b why";
    world.session(&work, options, round).finish().ok();
    assert!(
        github
            .take()
            .iter()
            .any(|it| it.text().contains("REQUEST_CHANGES"))
    );

    for (line, rule) in [
        ("gh pr review 1 -a", "(gh.pr."),
        ("gh pr close 1", "(gh.pr.write)"),
        ("gh pr comment 1 -R other/repo -b x", "(scope.repository)"),
        ("git push origin HEAD:topic", "(git.push)"),
        (RESOLVE_THREAD, "(gh.pr.review)"),
    ] {
        world
            .session(&work, options, line)
            .finish()
            .code(77)
            .says(rule)
            .hides("by node id");
    }
    assert_eq!(github.take_lines(), [""; 0]);
}
