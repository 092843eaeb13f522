//! Real gh, as the agent, against the mock.

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::support::*;

#[test]
#[ignore = "needs gh"]
fn gh_acts_as_the_agent_and_leaves_the_operators_files_alone() {
    let (mut world, github) = World::with_github();
    write(
        world.home.join(".config/gh/hosts.yml"),
        format!("github.com:\n  oauth_token: {OPERATOR_TOKEN}\n  user: operator\n"),
    );
    for (name, value) in [
        ("GH_TOKEN", OPERATOR_TOKEN),
        ("GITHUB_TOKEN", OPERATOR_TOKEN),
        ("GH_DEBUG", "api"),
        ("GODEBUG", "http2debug=1"),
    ] {
        world.set(name, value);
    }
    let work = world.workspace("  config: {git-protocol: https}");
    let before = files_below(&world.home);
    assert_eq!(
        world
            .shim(&work, "gh api user --cache 1h --jq .login")
            .finish()
            .ok()
            .both(),
        "bot\n"
    );
    assert!(
        github
            .assert_only("bot")
            .iter()
            .all(|request| request.host == "api.github.com")
    );
    assert_eq!(files_below(&world.home), before);

    let config = world.state.join("runtime/agents/bot/gh/config.yml");
    let written = config.metadata().unwrap();
    assert_eq!(
        world
            .shim(&work, "gh config get git_protocol")
            .finish()
            .ok()
            .text(),
        "https"
    );
    assert_eq!(
        (config.metadata().unwrap().ino(), written.mode() & 0o777),
        (written.ino(), 0o600)
    );
    world.assert_not_stored(AGENT_TOKEN);
}

#[test]
#[ignore = "needs gh"]
fn a_refusal_a_missing_token_and_help_make_no_request() {
    let (world, github) = World::with_github();
    let work = world.workspace("");
    let without_token = |line: &str| {
        world
            .shim(&work, line)
            .env("BOT_TOKEN", "")
            .env("GH_TOKEN", OPERATOR_TOKEN)
            .finish()
    };
    without_token("gh repo delete o/r --yes")
        .code(77)
        .says("gh.repo.delete");
    without_token("gh auth token")
        .code(77)
        .says("gh.token.show")
        .hides("ghp_");
    without_token("gh pr list -R o/r")
        .code(78)
        .says("BOT_TOKEN");
    for line in [
        "gh --version",
        "gh",
        "gh pr merge --help",
        "gh help repo delete",
        "gh completion -s bash",
    ] {
        assert!(!without_token(line).ok().stdout.is_empty());
    }
    world
        .shim(&work, "gh pr close 1")
        .env("GH_REPO", "acme.ghe.com/o/r")
        .finish()
        .code(77)
        .says("names a host");
    assert!(github.take().is_empty());
}

#[test]
#[ignore = "slow, and needs gh"]
fn each_failure_of_the_login_check_has_its_own_message() {
    let (world, github) = World::with_github();
    let work = world.workspace("  verify-cache: 10m");
    let call = |token: &str| {
        world
            .shim(&work, "gh api repos/o/r/issues -f title=t")
            .env("BOT_TOKEN", token)
            .finish()
            .hides(token.trim())
    };
    call(OPERATOR_TOKEN)
        .code(77)
        .says("belongs to operator, not to bot");
    call("ghp_revokedREVOKED")
        .code(78)
        .says("rejected the token");
    call("two words").code(78).says("no token has");
    world
        .shim(&work, "gh pr list")
        .env("HTTPS_PROXY", "http://127.0.0.1:1")
        .finish()
        .code(69)
        .says("could not reach GitHub");
    github.answer("GET /user", 500, json!({}));
    call(AGENT_TOKEN).code(69).says("500");
    github.answer(
        "GET /user",
        403,
        json!({"message": "API rate limit exceeded"}),
    );
    call(AGENT_TOKEN).code(69).says("rate limit");
    github.route(|_| {
        std::thread::sleep(std::time::Duration::from_secs(60));
        None
    });
    call(AGENT_TOKEN).code(69).says("no answer");
    assert!(github.take_lines().iter().all(|line| line == "GET /user"));
    world.shim(&work, "git status").finish().ok();
}

#[test]
#[ignore = "slow, and needs gh"]
fn only_a_success_is_remembered_and_only_for_that_token() {
    let (world, github) = World::with_github();
    github.accept("ghp_secondTOKEN", "BOT");
    let work = world.workspace("");
    let checks = |token: &str| {
        world
            .shim(&work, "gh api meta")
            .env("BOT_TOKEN", token)
            .finish();
        github
            .take_lines()
            .iter()
            .filter(|line| *line == "GET /user")
            .count()
    };
    assert_eq!([checks(AGENT_TOKEN), checks(AGENT_TOKEN)], [1, 1]);
    world.install(&work, &format!("{BOT}  verify-cache: 10m"));
    let tokens = [
        AGENT_TOKEN,
        &format!("{AGENT_TOKEN}\n"),
        OPERATOR_TOKEN,
        OPERATOR_TOKEN,
        "ghp_secondTOKEN",
        "ghp_secondTOKEN",
    ];
    assert_eq!(tokens.map(checks), [1, 0, 1, 1, 1, 0]);
}

#[test]
#[ignore = "needs gh"]
fn an_apps_token_is_checked_through_graphql() {
    let (world, github) = World::with_github();
    github.accept("ghs_installation", "my-app[bot]");
    github.answer(
        "GET /user",
        403,
        json!({"message": "Resource not accessible by integration"}),
    );
    let work = world.folder("work");
    world.install(
        &work,
        "schema-version: 1\nagent: {id: app}\ngithub:\n  username: my-app[bot]",
    );
    world
        .shim(&work, "gh api meta")
        .env("GITHUB_TOKEN", "ghs_installation")
        .finish()
        .ok();
    world
        .shim(&work, "gh api meta")
        .env("GITHUB_TOKEN", OPERATOR_TOKEN)
        .finish()
        .code(77)
        .says("belongs to operator");
}

#[test]
#[ignore = "needs gh"]
fn stdin_reaches_gh_whole_whether_or_not_it_was_judged() {
    let (world, github) = World::with_github();
    let work = world.workspace("");
    let body = json!({"query": format!("{{ rateLimit {{ limit }} }} #{}", "x".repeat(200_000))})
        .to_string();
    for endpoint in ["graphql", "repos/o/r/issues"] {
        world
            .shim(&work, &format!("gh api {endpoint} --input -"))
            .feed(&body)
            .ok();
        assert_eq!(github.take().pop().unwrap().text(), body);
    }
    world
        .shim(&work, "gh api graphql -F query=@-")
        .feed("mutation{deleteIssue(input:{}){id}}")
        .code(77)
        .says("gh.issue.delete");
    assert!(github.take().is_empty());
}

#[test]
#[ignore = "needs gh"]
fn no_part_of_a_token_shows() {
    let (mut world, github) = World::with_github();
    let token = "github_pat_11FIRSTHALF0123456789_secondHALF0123456789";
    github.accept(token, "bot");
    world.set("BOT_TOKEN", token);
    world.set("PR", "12");
    let work = world.workspace("");
    world
        .shim(&work, "gh auth status")
        .finish()
        .says("bot")
        .hides("FIRSTHALF")
        .hides("secondHALF");
    assert_eq!(
        world
            .shim(&work, "gh api meta --jq env.PR")
            .finish()
            .ok()
            .text(),
        "12"
    );
    world
        .shim(&work, "gh api meta --jq env.COPY")
        .env("COPY", token)
        .finish()
        .code(77)
        .says("gh.token.show");
}

#[test]
#[ignore = "needs gh"]
fn the_embedded_agent_needs_no_manifest() {
    let (world, github) = World::with_github();
    let session = |script: &str| {
        world
            .session(&world.home, "", script)
            .env("GH_TOKEN", AGENT_TOKEN)
            .finish()
    };
    assert_eq!(session("gh api user --jq .login").ok().text(), "bot");
    session("gh repo delete o/r --yes")
        .code(75)
        .says("gh.repo.delete");
    assert_eq!(github.take_lines(), ["GET /user"]);
}

/// A clone of the mock's `o/r`, with the pull request 1 from its branch `topic`.
fn pull_request(world: &World, github: &GitHub) -> std::path::PathBuf {
    let work = world
        .workspace("  policy: {rules: {gh.pr.merge.delete-branch: allow, gh.local.force: allow}}");
    let remote = github.repositories.join("o/r.git");
    world.sh(
        &work,
        &format!(
            "git branch topic; git clone -q --bare . {}; git remote add origin git@github.com:o/r.git",
            remote.display()
        ),
    );
    world.sh(&work, "git config branch.main.remote origin; git config branch.main.merge refs/heads/main; git switch -q topic; git commit -q --allow-empty -m local");
    let pull = json!({"id": "P", "number": 1, "state": "OPEN", "title": "t", "headRefName": "topic", "baseRefName": "main", "mergeStateStatus": "CLEAN",
        "headRepositoryOwner": {"login": "o"}, "headRepository": {"name": "r", "sshUrl": "git@github.com:o/r.git"}, "isCrossRepository": false});
    let repository = json!({"name": "r", "owner": {"login": "o"}, "pullRequest": pull, "defaultBranchRef": {"name": "main"}, "viewerPermission": "WRITE",
        "sshUrl": "git@github.com:o/r.git", "url": "https://github.com/o/r"});
    github.answer(
        "repository(",
        200,
        json!({"data": {"repository": repository, "repo_000": repository}}),
    );
    work
}

#[test]
#[ignore = "slow, and needs gh"]
fn ghs_git_children_run_as_the_agent_and_what_they_discard_is_saved() {
    let (world, github) = World::with_github();
    let work = pull_request(&world, &github);
    let local = world.real_git(&work, "rev-parse topic");
    write(work.join("a.txt"), "edited");
    world
        .shim(&work, "gh pr checkout 1 --force")
        .finish()
        .ok()
        .says("agent-system undo");
    assert!(
        github
            .assert_only("bot")
            .iter()
            .any(|request| request.path.contains("upload-pack"))
    );
    assert_eq!(read(work.join("a.txt")), "a\n");
    world.cli(&work, "undo").finish().ok();
    assert_eq!(
        (
            read(work.join("a.txt")),
            world.real_git(&work, "rev-parse topic")
        ),
        ("edited".to_owned(), local.clone())
    );

    world
        .cli(&work, "tool gh -- pr merge 1 --squash --delete-branch")
        .finish()
        .ok()
        .says("agent-system undo");
    assert_eq!(world.real_git(&work, "branch --list topic"), "");
    world.cli(&work, "undo").finish().ok();
    assert_eq!(world.real_git(&work, "rev-parse topic"), local);

    world
        .shim(&work, "git branch -D topic")
        .env("AGENT_SYSTEM_UNDER_GH", "1")
        .finish()
        .code(77)
        .says("git.branch.force-delete");
    world
        .shim(&world.root, "gh --agent bot repo clone o/r copy")
        .finish()
        .ok();
    assert!(world.root.join("copy/a.txt").exists());
    github.assert_only("bot");
}

#[test]
#[ignore = "needs gh"]
fn a_gh_behind_a_version_managers_shim_starts() {
    let (world, github) = World::with_github();
    let work = world.workspace("");
    // Like mise's own, this shim finds the tool through XDG_DATA_HOME.
    let installed = world.home.join(".local/share/mise/installs/gh");
    script(installed, &format!("exec {} \"$@\"", real_gh().display()));
    std::fs::remove_file(world.bin.join("gh")).unwrap();
    script(
        world.bin.join("gh"),
        r#"exec "${XDG_DATA_HOME:-$HOME/.local/share}/mise/installs/gh" "$@""#,
    );

    world.shim(&work, "gh api user").finish().ok();

    github.assert_only("bot");
}
