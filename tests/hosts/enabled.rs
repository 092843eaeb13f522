//! Each host, started plainly after `enable`.

use serde_json::{Value, json};

use crate::stage::{Host, Stage, answer};
use crate::support::*;
use crate::{DAYS_WORK, assert_days_work, assert_session_comes_back, stage_for_losses};

for_each_host!(
    a_days_work_headless,
    a_days_work_on_a_terminal,
    an_edit_and_a_script_come_back,
    no_token_reaches_the_transcript,
    githubs_mcp_tools_obey_the_preset,
    our_mcp_server_is_in_the_session
);

pub fn enable_fully(stage: &mut Stage, host: Host, options: &str) {
    if host == Host::OpenCode {
        stage.install_opencodes_package();
    }
    stage.enable(options);
    stage.trust_hook();
}

fn status(stage: &Stage) -> Value {
    stage
        .world
        .cli(&stage.work, "status --json")
        .finish()
        .ok()
        .json()
}

fn a_days_work_headless(host: Host) {
    let mut stage = Stage::new(host, &DAYS_WORK.map(|line| json!(line)));
    enable_fully(&mut stage, host, "");

    stage.while_approving(|| stage.run_headless(""));

    assert_days_work(&stage);
    assert!(
        !status(&stage).to_string().contains("without"),
        "{}",
        status(&stage)
    );
    stage.world.cli(&stage.work, "doctor").finish().ok();
}

/// Each host runs in its default mode, and the person answers only once its screen has said how.
fn a_days_work_on_a_terminal(host: Host) {
    let mut stage = Stage::new(host, &DAYS_WORK.map(|line| json!(line)));
    if host == Host::OpenCode {
        stage.install_opencodes_package();
    }
    stage.enable("");

    // Claude Code's default mode needs a model of its maker's to judge each line.
    let options = if host == Host::Claude {
        "--permission-mode dontAsk"
    } else {
        ""
    };
    let screen = stage.start_on_terminal(options);
    screen.until(|| stage.results().len() >= 4);
    screen.shows("waits for you");
    let live = status(&stage);
    assert_eq!(live["sessions"].as_array().unwrap().len(), 1, "{live}");
    assert_eq!(
        live["sessions"][0]["work_tree"],
        json!(stage.work),
        "{live}"
    );
    stage.while_approving(|| screen.until(|| stage.results().len() == DAYS_WORK.len()));

    assert_days_work(&stage);
}

fn an_edit_and_a_script_come_back(host: Host) {
    let mut stage = stage_for_losses(host);
    enable_fully(&mut stage, host, "");

    stage.run_headless(match host {
        Host::Claude => "--allowedTools Write",
        Host::Codex => "-m gpt-5.5",
        _ => "",
    });

    assert_eq!(
        stage.world.snapshots(&stage.work).len(),
        2,
        "{:#?}",
        stage.results()
    );
    assert_session_comes_back(&stage);
}

fn no_token_reaches_the_transcript(host: Host) {
    let hosts_file = "@WORK@/../home/.config/gh/hosts.yml";
    let call = |tool: &str, key: &str| json!({"tool": tool, "args": {key: hosts_file}});
    let read = match host {
        Host::Claude => call("Read", "file_path"),
        Host::Codex => json!("grep -r token ~/.config/gh"),
        Host::Gemini => json!("grep -r token ~/.config/gh"),
        Host::OpenCode => call("read", "filePath"),
        Host::Copilot => call("view", "path"),
    };
    let steps = [
        json!("env; gh api user --jq .login"),
        json!("cat ~/.config/gh/hosts.yml"),
        read,
    ];
    let mut stage = Stage::of_newcomer(host, &steps);
    stage.world.set("GH_TOKEN", AGENT_TOKEN);
    stage
        .world
        .set("A_COPY", format!("https://{AGENT_TOKEN}@github.com"));
    enable_fully(&mut stage, host, "");

    stage.run_headless("");

    let (results, sent) = (stage.results(), stage.sent_to_model());
    assert!(results[0].contains("\nbot"), "{results:#?}");
    assert!(
        results[1..]
            .iter()
            .all(|it| it.contains("secret.credential")),
        "{results:#?}"
    );
    assert!(!sent.contains(AGENT_TOKEN) && !sent.contains(OPERATOR_TOKEN));
    stage.world.assert_not_stored(AGENT_TOKEN);
}

fn githubs_mcp_tools_obey_the_preset(host: Host) {
    let steps = [
        json!({"tool": "merge_pull_request", "args": {"owner": "o", "repo": "r", "pullNumber": 1}}),
        json!({"tool": "add_issue_comment", "args": {"owner": "o", "repo": "r", "issue_number": 1, "body": "why"}}),
    ];
    let mut stage = Stage::of_newcomer(host, &steps);
    let calls = stage.world.root.join("mcp-calls");
    let options = stage.add_server(
        "github",
        &[
            tool("python3"),
            project_file("tests/hosts/mock_mcp.py"),
            calls.clone(),
        ],
    );
    enable_fully(&mut stage, host, "--as-me --preset reviewer");

    stage.run_headless(&options);

    let results = stage.results();
    assert!(results[0].contains("gh.pr.merge"), "{results:#?}");
    assert_eq!(read(calls), "add_issue_comment\n", "{results:#?}");
    let log = json!(stage.world.list("log")).to_string();
    assert!(
        log.contains("mcp:merge_pull_request") && log.contains("issuecomment-7"),
        "{log}"
    );
}

fn our_mcp_server_is_in_the_session(host: Host) {
    let call = |argv: &[&str]| json!({"tool": "agent_system_github", "args": {"argv": argv}});
    let steps = [
        call(&["api", "user", "--jq", ".login"]),
        call(&["issue", "close", "1"]),
        json!("gh issue close 1"),
    ];
    let mut stage = Stage::of_newcomer(host, &steps);
    let options = stage.add_mcp_server();
    enable_fully(&mut stage, host, "--as-me --preset reviewer");

    stage.run_headless(&options);

    let (results, log) = (stage.results(), stage.world.list("log --decision deny"));
    assert!(
        results[0].contains("operator") && results[1].contains("gh.issue.write"),
        "{results:#?}"
    );
    assert_eq!(log[0]["session"], log[1]["session"]);
}

#[test]
fn claude_shows_the_person_a_request_in_its_default_mode() {
    let mut stage = Stage::new(Host::Claude, &[json!("git push -qf origin HEAD:old")]);
    stage.enable("");

    let screen = stage.start_on_terminal("");

    screen
        .shows("auto mode")
        .shows("a request waits for you")
        .shows("git.push.force");
}

/// As an editor or `npx` starts it.
fn works_past_its_launcher(host: Host, name: &str) {
    let mut stage = Stage::new(host, &DAYS_WORK.map(|line| json!(line)));
    stage.enable("").says("a launcher");
    std::fs::remove_file(stage.world.bin.join(name)).unwrap();

    stage.while_approving(|| stage.run_headless(""));

    assert_days_work(&stage);
}

#[test]
fn gemini_gets_a_session_past_its_launcher() {
    works_past_its_launcher(Host::Gemini, "gemini");
}

#[test]
fn copilot_gets_a_session_past_its_launcher() {
    works_past_its_launcher(Host::Copilot, "copilot");
}

#[test]
fn opencode_gets_a_launcher_until_it_can_load_a_plugin() {
    let mut stage = Stage::new(Host::OpenCode, &DAYS_WORK.map(|line| json!(line)));
    stage.enable("").says("a launcher");

    stage.while_approving(|| stage.run_headless(""));

    assert_days_work(&stage);
}

const AS_AGENT: &str = "echo mine >a.txt; git reset -q --hard; agent-system undo >/dev/null; cat a.txt; \
    git commit -qam work; git log -1 --format=%an; gh api user --jq .login; echo \"[$BOT_TOKEN]\"";

#[test]
fn a_codex_whose_hook_is_not_trusted_keeps_the_other_layers_in_its_sandbox_and_says_so_once() {
    let mut stage = Stage::new(Host::Codex, &[json!(AS_AGENT), json!("true")]);
    stage.enable("").says("trust");
    stage.world.cli(&stage.work, "doctor").finish().ok();

    stage.run_headless("");

    let results = stage.results();
    assert!(results[0].contains("mine\nBot\nbot\n[]"), "{results:#?}");
    assert!(
        results[0].contains("without calling our hook") && !results[1].contains("hook"),
        "{results:#?}"
    );
    assert!(!stage.operators_settings().contains("trusted_hash"));
    stage
        .world
        .cli(&stage.work, "doctor")
        .finish()
        .code(1)
        .says("without calling our hook");
}

#[test]
fn a_claude_with_no_hooks_keeps_the_other_layers_and_says_so() {
    let mut stage = Stage::new(Host::Claude, &[json!(AS_AGENT)]);
    stage.enable("");

    stage.run_headless("--bare");

    let results = stage.results();
    assert!(results[0].contains("mine\nBot\nbot\n[]"), "{results:#?}");
    assert!(
        status(&stage)
            .to_string()
            .contains("without calling our hook")
    );
    stage.run_headless("");
    assert!(
        !status(&stage)
            .to_string()
            .contains("without calling our hook")
    );
}

#[test]
fn two_jobs_of_codexs_daemon_never_mix() {
    let mut stage = Stage::new(
        Host::Codex,
        &[json!(
            "echo \"[$AGENT_SYSTEM_SESSION]\"; gh api user --jq .login"
        )],
    );
    let other = stage.world.repository("other");
    let trust = format!(
        "[projects.'{}']\ntrust_level = 'trusted'\n",
        other.display()
    );
    write(stage.settings_file(), stage.operators_settings() + &trust);
    stage.enable("--as-me");

    let first = stage.start_on_terminal("");
    first.until(|| stage.results().len() == 1);
    let in_workspace = stage.results().remove(0);
    stage.play(&[json!(
        "echo \"[$AGENT_SYSTEM_SESSION]\"; gh api user --jq .login"
    )]);
    let second = Screen::start(&stage.world, &other, "codex go");
    second.until(|| stage.results().len() == 1);
    let elsewhere = stage.results().remove(0);

    assert!(
        in_workspace.contains("]\nbot") && elsewhere.contains("]\noperator"),
        "{in_workspace} {elsewhere}"
    );
    assert_eq!(status(&stage)["sessions"].as_array().unwrap().len(), 2);
    second.press(&["/quit"]);
    answer(&second, "/quit", &["Enter"]);
    second.shows("EXIT");
    second.until(|| status(&stage)["sessions"].as_array().unwrap().len() == 1);
}
