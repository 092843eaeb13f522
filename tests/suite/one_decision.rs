//! Every entry point gives one answer.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::hooks::*;
use crate::support::judging::assert_none;
use crate::support::*;

const POLICY: &str = "  policy: {destructive: ask, admin: deny, rules: {git.clean: deny}}\n";
const ORGANISATION: &str = "deny: {rules: ['git.lfs.*'], commands: ['git notes']}\n";

/// Whatever is allowed here changes nothing that a later line depends on.
const CORPUS: [(&str, &str); 16] = [
    ("allow", "git status"),
    ("allow", "git commit --allow-empty -m x"),
    ("allow", "git -c core.pager=cat log -1"),
    ("allow", "gh api user"),
    ("allow", "gh api repos/o/r/issues -f title=t"),
    ("ask", "git reset --hard"),
    ("ask", "git gc --prune=now"),
    ("ask", "git push --force origin HEAD:side"),
    ("ask", "gh api -X DELETE repos/o/r"),
    ("deny", "git push --force origin HEAD:main"),
    ("deny", "git config --global user.name x"),
    ("deny", "git notes add -m x"),
    ("deny", "git fetch https://u:p@github.com/o/r"),
    ("deny", "gh auth token"),
    ("deny", "gh secret set NAME -b value"),
    ("deny", "gh issue close 1 -R other.example/o/r"),
];

fn from_exit_code(code: Option<i64>) -> String {
    match code {
        Some(0) => "allow".to_owned(),
        Some(75) => "ask".to_owned(),
        Some(77) => "deny".to_owned(),
        other => format!("exit {other:?}"),
    }
}

fn through_mcp(world: &World, work: &Path, words: &[String]) -> String {
    use std::io::{BufRead, BufReader, Write};
    use std::process::Stdio;

    let mut server = world
        .cli(work, "mcp")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, output) = (server.stdin.take().unwrap(), server.stdout.take().unwrap());
    let client = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    let name = if words[0] == "gh" {
        "agent_system_github"
    } else {
        "agent_system_git"
    };
    for message in [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": name, "arguments": {"argv": words[1..]}}}),
    ] {
        writeln!(input, "{message}").unwrap();
    }

    let answer: Value =
        serde_json::from_str(&BufReader::new(output).lines().nth(1).unwrap().unwrap()).unwrap();
    drop(input);
    server.wait().unwrap();
    from_exit_code(answer["result"]["structuredContent"]["exit_code"].as_i64())
}

fn through_hook(world: &World, work: &Path, host: &str, line: &str) -> String {
    match decide(world, host, work, line) {
        None => "allow".to_owned(),
        // A host that cannot ask is told to deny, with the request's id.
        Some((_, reason)) if reason.contains("agent-system approve") => "ask".to_owned(),
        Some((decision, _)) => decision,
    }
}

fn answers(world: &World, work: &Path, line: &str) -> Vec<(&'static str, String)> {
    let words = shlex::split(line).unwrap();
    let of_call = |call: Finished| from_exit_code(call.status.code().map(i64::from));
    let of_report = |report: Value| report["decision"].as_str().unwrap().to_owned();

    let mut answers = vec![
        ("explain", of_report(world.explain(work, line))),
        ("explain --shell", of_report(world.explain_line(work, line))),
        ("shim", of_call(world.shim(work, line).finish())),
        (
            "tool",
            of_call(
                world
                    .cli(work, &format!("tool {} --", words[0]))
                    .args(&words[1..])
                    .finish(),
            ),
        ),
        ("mcp", through_mcp(world, work, &words)),
    ];
    answers.extend(HOSTS.map(|host| (host, through_hook(world, work, host, line))));
    answers
}

fn under_organisation(world: &World, rules: &str) {
    write(world.organisation_file(), rules);
}

#[test]
#[ignore = "slow, and needs gh"]
fn one_corpus_gets_one_answer_from_every_entry_point() {
    let (world, _github, work) = operators_machine(POLICY);
    under_organisation(&world, ORGANISATION);

    let check = |(expected, line): (&str, &str)| {
        let answers = answers(&world, &work, line);
        let agree = answers.iter().all(|(_, answer)| answer == expected);
        (!agree).then(|| format!("{line}: expected {expected}, got {answers:?}"))
    };
    assert_none(CORPUS.map(check).into());
}

#[test]
fn each_command_of_a_line_is_judged_as_its_own_agent() {
    let world = World::new();
    world.workspace("  policy: {write: deny}");

    let line = "cd work && /usr/bin/git commit -m x";
    let (decision, reason) = decide(&world, "codex", &world.root, line).unwrap();

    assert!(
        decision == "deny" && reason.contains("(git.commit)"),
        "{reason}"
    );
    assert_eq!(world.list("log")[0]["agent"], "bot");
}

#[test]
fn an_organisation_that_denies_writes_stops_undo() {
    let world = World::new();
    let work = world.workspace("git: {policy: {discard: allow}}");
    write(work.join("a.txt"), "mine");
    world.shim(&work, "git reset -q --hard").finish().ok();
    under_organisation(&world, "deny: [write]");

    world
        .cli(&work, "undo")
        .finish()
        .code(77)
        .says("organisation");
    assert_eq!(read(work.join("a.txt")), "a\n");
}

#[test]
#[ignore = "needs gh"]
fn an_organisation_reaches_the_git_that_gh_runs() {
    let (world, github, work) = operators_machine("");
    let repository =
        json!({"name": "r", "owner": {"login": "o"}, "sshUrl": "git@github.com:o/r.git"});
    github.answer(
        "RepositoryInfo",
        200,
        json!({"data": {"repository": repository}}),
    );
    under_organisation(&world, "deny: {commands: ['git clone']}");

    world
        .shim(&work, "gh repo clone o/r ../clone")
        .finish()
        .fails()
        .says("the organisation denies `git clone`");
    assert!(!world.root.join("clone").exists());
}

#[test]
#[ignore = "needs gh"]
fn an_approval_outlasts_a_call_that_could_not_start() {
    let (world, github, work) = operators_machine(ASKING);
    let line = "gh api -X DELETE repos/o/r";
    approve(&world, &world.ask(&work, line), "");

    world
        .shim(&work, line)
        .env("HTTPS_PROXY", "http://127.0.0.1:1")
        .finish()
        .code(69);
    world.shim(&work, line).finish().ok();

    assert!(
        github
            .take_lines()
            .contains(&"DELETE /repos/o/r".to_owned())
    );
    world.ask(&work, line);
}

#[test]
#[ignore = "needs gh"]
fn explain_says_what_identity_would_refuse() {
    let (world, _github, work) = operators_machine("");

    let elsewhere = world
        .cli(&work, "explain --json -- gh pr close 1")
        .env("GH_REPO", "other.example/o/r")
        .finish();
    for report in [
        elsewhere.ok().json(),
        world.explain(&world.home, "gh pr list"),
    ] {
        assert_eq!(report["decision"], "deny", "{report}");
    }
}

#[test]
#[ignore = "slow, and needs gh"]
fn the_accepted_copy_goes_on_when_the_manifest_is_gone_or_edited() {
    let (world, github, work) = operators_machine("");
    let file = work.join(".agent-system/agent.yaml");
    let widened = read(&file) + "  policy: {destructive: allow}\n";

    for change in [Some(widened), None] {
        match change {
            Some(text) => write(&file, text),
            None => std::fs::remove_file(&file).unwrap(),
        }

        world
            .session(&work, "", "gh api user; git fetch -q origin")
            .finish()
            .ok()
            .says("the accepted copy is in force");
        world
            .shim(&work, "gh api -X DELETE repos/o/r")
            .finish()
            .code(77)
            .says("gh.repo.delete");
        world.cli(&work, "doctor").finish().says("agent.yaml");
        github.assert_only("bot");
    }
}

#[test]
#[ignore = "needs gh"]
fn the_trace_tells_how_a_decision_came_about_and_no_secret() {
    let (mut world, _github, work) = operators_machine(ASKING);
    world.set("AGENT_SYSTEM_TRACE", "1");

    let traced = world
        .shim(
            &work,
            &format!("git -c a.b={AGENT_TOKEN} push -f origin HEAD:side"),
        )
        .finish();

    traced
        .fails()
        .says("agent: bot")
        .says("asking git: config")
        .says("finding: git.push.force")
        .says("destructive is ask")
        .hides(AGENT_TOKEN);
}

#[test]
fn git_dir_leads_to_the_workspaces_agent() {
    let world = World::new();
    world.workspace("git: {policy: {discard: deny}}");

    let mut shim = world.shim(&world.root, "git reset --hard");
    shim.env("GIT_DIR", "work/.git")
        .env("GIT_WORK_TREE", "work");
    shim.finish().code(77).says("git.reset.hard");

    let line = "GIT_DIR=work/.git GIT_WORK_TREE=work git reset --hard";
    assert_eq!(world.explain_line(&world.root, line)["decision"], "deny");
}

#[test]
fn an_organisation_that_denies_writes_keeps_snapshots_and_allows_a_dry_run() {
    let desk = crate::support::snapshots::Desk::new("echo mine >a.txt");
    desk.git("reset --hard").ok();
    write(
        desk.world.organisation_file(),
        "schema-version: 1\ndeny: {classes: [write]}",
    );

    desk.cli(&format!("snapshots --delete {}", desk.latest()))
        .code(77)
        .says("git.write");

    desk.undo("--dry-run").ok().says("a.txt");
}
