//! The tools of GitHub's MCP server, through the hook.

use super::*;

fn in_repository(more: Value) -> Value {
    let mut arguments = json!({"owner": "o", "repo": "r"});
    arguments
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    arguments
}

#[test]
#[ignore = "slow, and needs gh"]
fn each_tool_gets_the_verdict_of_its_request() {
    let (world, _github, work) = newcomer();
    enable(&world, "claude --as-me --preset contributor");
    let claude = PlayedClaude {
        world: &world,
        work: &work,
        id: "one",
    };
    let file = |branch: &str, content: &str| json!({"branch": branch, "message": "m", "files": [{"path": "f", "content": content}]});

    for (tool, arguments, rule) in [
        ("get_me", json!({}), None),
        (
            "issue_write",
            json!({"method": "create", "title": "t", "body": "@/etc/passwd", "labels": ["a"]}),
            None,
        ),
        (
            "create_pull_request",
            json!({"title": "t", "head": "topic", "base": "main"}),
            None,
        ),
        (
            "pull_request_review_write",
            json!({"method": "create", "pullNumber": 1, "event": "COMMENT"}),
            None,
        ),
        ("push_files", file("topic/x", "text"), None),
        (
            "pull_request_review_write",
            json!({"method": "create", "pullNumber": 1, "event": "APPROVE"}),
            Some("gh.pr.approve"),
        ),
        (
            "merge_pull_request",
            json!({"pullNumber": 1.0}),
            Some("gh.pr.merge"),
        ),
        (
            "issue_write",
            json!({"method": "update", "issue_number": 2, "state": "closed"}),
            Some("gh.others-work"),
        ),
        (
            "push_files",
            file("main", "text"),
            Some("git.push.to-protected"),
        ),
        (
            "create_or_update_file",
            json!({"branch": "main", "path": "a/b", "content": "x"}),
            Some("git.push.to-protected"),
        ),
        (
            "push_files",
            file("topic", OPERATOR_TOKEN),
            Some("secret.credential"),
        ),
        (
            "add_issue_comment",
            json!({"issue_number": 1, "body": PRIVATE_KEY}),
            Some("secret.suspected"),
        ),
        (
            "add_issue_comment",
            json!({"owner": "other", "issue_number": 1, "body": "x"}),
            Some("scope"),
        ),
        (
            "create_gist",
            json!({"filename": "f", "content": "x", "public": true}),
            Some("gh.publish"),
        ),
        ("delete_repository", json!({}), Some("gh.repo.delete")),
        (
            "actions_run_trigger",
            json!({"method": "run_workflow", "workflow_id": "ci.yml", "ref": "main"}),
            Some("gh.workflow.run"),
        ),
        ("frobnicate_everything", json!({}), Some("gh.api.unknown")),
        ("merge_pull_request", json!({}), Some("gh.api.unknown")),
    ] {
        let refusal = claude.refusal(&format!("mcp__github__{tool}"), in_repository(arguments));
        match (rule, refusal) {
            (None, None) => {}
            (Some(rule), Some(refusal)) if refusal.contains(rule) => {
                assert!(!refusal.contains(OPERATOR_TOKEN))
            }
            (rule, refusal) => panic!("{tool}: {rule:?}: {refusal:?}"),
        }
    }
    world.assert_not_stored(OPERATOR_TOKEN);
}

#[test]
#[ignore = "needs gh"]
fn an_approval_lets_one_call_through_and_its_result_is_logged() {
    let (world, _github, work) = newcomer();
    enable(&world, "claude --as-me");
    let claude = PlayedClaude {
        world: &world,
        work: &work,
        id: "one",
    };
    let (tool, gist) = (
        "mcp__github__create_gist",
        json!({"filename": "f", "content": "x", "public": true}),
    );

    approve(&world, &claude.refusal(tool, gist.clone()).unwrap(), "");
    assert_eq!(claude.refusal(tool, gist.clone()), None);

    let result =
        json!([{"type": "text", "text": r#"{"id": "1", "url": "https://gist.github.com/1"}"#}]);
    let after = json!({
        "hook_event_name": "PostToolUse", "session_id": "one", "cwd": work,
        "tool_name": tool, "tool_input": gist, "tool_use_id": "1", "tool_response": result,
    });
    world.cli(&work, "hook claude").feed(after.to_string()).ok();
    let entry = world
        .list("log --decision allow")
        .pop()
        .unwrap()
        .to_string();
    assert!(
        entry.contains("mcp:create_gist") && entry.contains("https://gist.github.com/1"),
        "{entry}"
    );
    assert!(claude.refusal(tool, gist).is_some());
}

#[test]
fn the_server_is_known_by_its_configuration_or_its_name_and_others_are_left_alone() {
    let world = World::new();
    let work = &world.workspace("");
    let servers = json!({
        "work": {"type": "http", "url": "https://api.githubcopilot.com/mcp/"},
        "forge": {"command": "gitea-mcp"},
    });
    write(
        world.home.join(".claude.json"),
        json!({"projects": {"/x": {"mcpServers": servers}}}).to_string(),
    );
    let claude = PlayedClaude {
        world: &world,
        work,
        id: "one",
    };
    let is_judged = |name: &str| claude.refusal(name, in_repository(json!({}))).is_some();

    for server in [
        "github",
        "work",
        "plugin_github_github",
        "claude_ai_GitHub",
        "github-work",
    ] {
        assert!(
            is_judged(&format!("mcp__{server}__delete_repository")),
            "{server}"
        );
    }
    for name in [
        "mcp__forge__delete_repository",
        "mcp__github-trending__top",
        "delete_repository",
    ] {
        assert!(!is_judged(name), "{name}");
    }
}
