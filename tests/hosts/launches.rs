//! The ways in which a launch moves PATH, drops variables, shares a daemon or switches its hooks off.

use std::path::PathBuf;

use serde_json::json;

use crate::enabled::enable_fully;
use crate::stage::{Host, Stage};
use crate::support::*;

/// Each part fails or prints something else if it goes past the shim. A script stands for any program that runs git.
const GUARDED: &str = "echo mine >a.txt; sh -c 'git reset -q --hard'; agent-system undo >/dev/null; cat a.txt; \
    git commit -qam work && git log -1 --format=%an; gh api user --jq .login";

fn assert_guarded(stage: &Stage) {
    let results = stage.results();
    assert!(results[0].contains("mine\nBot\nbot"), "{results:#?}");
}

/// A directory with another git and gh, as a project's dev shell has it.
fn dev_shell(stage: &Stage) -> PathBuf {
    let directory = stage.world.folder("dev");
    std::os::unix::fs::symlink(real_git(), directory.join("git")).unwrap();
    std::os::unix::fs::symlink(real_gh(), directory.join("gh")).unwrap();
    directory
}

/// Runs `GUARDED` under `run`, and then plainly after `enable`.
fn both_ways(host: Host, set_up: impl Fn(&mut Stage)) {
    for is_enabled in [false, true] {
        let mut stage = Stage::new(host, &[json!(GUARDED)]);
        set_up(&mut stage);
        match is_enabled {
            true => enable_fully(&mut stage, host, ""),
            false => stage.trust_hook(),
        }

        stage.run_headless("").hides("without");
        assert_guarded(&stage);
    }
}

#[test]
fn claudes_other_hooks_and_its_own_path_setting_do_not_move_the_shims() {
    both_ways(Host::Claude, |stage| {
        let dev = dev_shell(stage).display().to_string();
        let command = format!("echo 'export PATH={dev}:$PATH' >>$CLAUDE_ENV_FILE");
        let hooks = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}});
        write(
            stage.work.join(".claude/settings.local.json"),
            hooks.to_string(),
        );
        stage.add_setting("env", json!({"PATH": format!("{dev}:/usr/bin:/bin")}));
    });
}

#[test]
fn codexs_path_setting_does_not_move_the_shims() {
    both_ways(Host::Codex, |stage| {
        let setting = format!(
            "[shell_environment_policy.set]\nPATH = '{}:/usr/bin:/bin'\n",
            dev_shell(stage).display()
        );
        write(stage.settings_file(), stage.operators_settings() + &setting);
    });
}

fn zshenv_does_not_move_the_shims(host: Host) {
    both_ways(host, |stage| {
        let start_up = format!(
            "export PATH={}:$PATH GH_TOKEN={OPERATOR_TOKEN}\n",
            dev_shell(stage).display()
        );
        write(stage.world.home.join(".zshenv"), start_up);
        stage.world.set("SHELL", tool("zsh"));
        // Codex takes its shell from the user database, unless the model names one.
        stage.play(&[json!({"shell": GUARDED, "args": if host == Host::Codex { json!({"shell": tool("zsh")}) } else { json!({}) }})]);
    });
}

#[test]
fn zshenv_does_not_move_the_shims_under_opencode() {
    zshenv_does_not_move_the_shims(Host::OpenCode);
}

#[test]
fn zshenv_does_not_move_the_shims_under_codex() {
    zshenv_does_not_move_the_shims(Host::Codex);
}

#[test]
fn zshenv_does_not_move_the_shims_under_claude() {
    zshenv_does_not_move_the_shims(Host::Claude);
}

const BY_PATH: &str =
    "/usr/bin/git commit --allow-empty -m past; echo \"$GH_CONFIG_DIR\"; git --agent-system";

fn assert_fenced(result: &str) {
    let marks = ["call `git` by name", "/fence/gh-", "agent-system\n"];
    assert!(
        marks
            .iter()
            .all(|mark| format!("{result}\n").contains(mark)),
        "{result}"
    );
}

#[test]
fn a_host_that_drops_variables_keeps_the_fence() {
    let stage = Stage::new(Host::Codex, &[json!(BY_PATH)]);
    write(
        stage.world.home.join(".codex/core.config.toml"),
        "[shell_environment_policy]\ninherit = 'core'\n",
    );
    stage.run_headless("-p core");
    assert_fenced(&stage.results()[0]);

    let mut stage = Stage::new(Host::Claude, &[json!(BY_PATH)]);
    stage.set("CLAUDE_CODE_SUBPROCESS_ENV_SCRUB=1");
    stage.run_headless("");
    assert_fenced(&stage.results()[0]);

    // Its first line shows that it drops them, and the hook makes up for that from then on.
    let mut stage = Stage::new(Host::Gemini, &[json!("true"), json!(BY_PATH)]);
    stage.set("GITHUB_SHA=1");
    stage.run_headless("");
    assert_fenced(&stage.results()[1]);
}

#[test]
fn a_launch_that_runs_no_hook_says_so_whatever_the_cause() {
    let line = [json!("git status --short")];
    let says_so = |stage: &Stage, options: &str| {
        stage.run_headless(options).says("without calling our hook");
        stage
            .world
            .cli(&stage.work, "doctor")
            .finish()
            .code(1)
            .says("without calling our hook");
    };

    let mut stage = Stage::new(Host::Claude, &line);
    stage.set("CLAUDE_CODE_SIMPLE=1");
    says_so(&stage, "");

    let stage = Stage::new(Host::Claude, &line);
    stage
        .world
        .cli(&stage.work, "hook claude --install")
        .finish()
        .ok();
    says_so(&stage, "--setting-sources project");

    let stage = Stage::new(Host::Codex, &line);
    stage.trust_hook();
    says_so(&stage, "--disable hooks");

    let stage = Stage::new(Host::Gemini, &line);
    stage.add_setting("hooksConfig", json!({"enabled": false}));
    says_so(&stage, "");

    let stage = Stage::new(Host::Copilot, &line);
    stage
        .world
        .cli(&stage.work, "hook copilot --install")
        .finish()
        .ok();
    let hooks = stage.world.home.join(".copilot/hooks/agent-system.json");
    write(
        &hooks,
        read(&hooks).replace("\"bash\": \"", "\"bash\": \"exit; "),
    );
    says_so(&stage, "");
}

#[test]
fn a_claude_that_a_manager_starts_in_a_session_has_the_hook() {
    let stage = Stage::new(
        Host::Claude,
        &[json!("/usr/bin/git push -f origin HEAD:main")],
    );

    let manager = "env A=1 claude -p go --allowedTools Bash </dev/null";
    stage.world.session(&stage.work, "", manager).finish().ok();

    assert!(
        stage.results()[0].contains("git.push.protected-branch"),
        "{:#?}",
        stage.results()
    );
}

const WHO: &str = "git commit -q --allow-empty -m job; git log -1 --format='by %an'; gh api user --jq .login; echo $AGENT_SYSTEM_SESSION";
const JOB: &str = "claude --bg go --permission-mode dontAsk --allowedTools Bash </dev/null";

fn job(stage: &Stage, starter: &str) -> String {
    stage.play(&[json!(WHO)]);
    let screen = Screen::start(&stage.world, &stage.work, &format!("{starter} {JOB}"));
    screen.until(|| stage.results().len() == 1);
    stage.results().remove(0)
}

#[test]
fn jobs_of_one_supervisor_are_each_themselves_whoever_started_it() {
    let (agent, operator) = (
        ("agent-system run --", "by Bot\nbot"),
        ("", "by Operator\noperator"),
    );

    for jobs in [[agent, operator], [operator, agent]] {
        let stage = Stage::new(Host::Claude, &[]);
        for (starter, expected) in jobs {
            let result = job(&stage, starter);
            assert!(result.contains(expected), "{starter}: {result}");
        }

        let stop = "run -- claude daemon stop --any";
        stage.world.cli(&stage.work, stop).finish().ok();
        assert_eq!(stage.results().len(), 1);
    }
}

#[test]
fn a_supervisor_that_a_session_starts_from_its_terminal_does_not_take_the_operators_job_in() {
    let stage = Stage::new(Host::Claude, &[json!("true")]);
    let screen = stage.start_on_terminal("--permission-mode dontAsk");
    screen.until(|| stage.results().len() == 1);
    screen.press(&["/bg"]);
    crate::stage::answer(&screen, "/bg", &["Enter"]);
    screen.shows("ackground");
    let supervisor = stage.world.home.join(".claude/daemon.log");
    screen.until(|| supervisor.exists());

    let result = job(&stage, "");
    assert!(result.contains("by Operator\noperator"), "{result}");

    stage
        .world
        .cli(&stage.work, "enable claude --yes")
        .finish()
        .ok();
    let result = job(&stage, "");
    assert!(
        result.contains("by Bot") && result.contains("/sessions/claude-"),
        "{result}"
    );
    stage.world.sh(&stage.work, "claude daemon stop --any");
}

#[test]
fn a_claude_in_a_running_tmux_server_is_guarded() {
    let mut stage = Stage::new(Host::Claude, &[json!(WHO)]);
    stage.world.provide("tmux");
    stage
        .world
        .set("TMUX_TMPDIR", stage.world.folder("sockets"));
    stage.world.sh(&stage.work, "tmux new-session -d sleep 600");

    let run = stage
        .world
        .cli(&stage.work, "run -- tmux new-session -d true")
        .finish();
    run.ok().says("outside this session");

    let screen = stage.start_on_terminal("--permission-mode dontAsk -w side --tmux");
    screen.until(|| stage.results().len() == 1);
    assert!(
        stage.results()[0].contains("by Bot\nbot"),
        "{:#?}",
        stage.results()
    );
    stage.world.sh(&stage.work, "tmux kill-server");
}

fn the_broker_answers_in_the_sandbox(host: Host, set_up: impl Fn(&mut Stage)) {
    // With no network, the login check is the first thing that can fail.
    let mut stage = Stage::of_newcomer(host, &[json!("AGENT_SYSTEM_TRACE=1 gh api user")]);
    stage.run_options = "--as-me";
    set_up(&mut stage);

    stage.run_headless("");

    let result = &stage.results()[0];
    assert!(
        result.contains("asking the broker") && result.contains("api.github.com"),
        "{result}"
    );
    assert!(
        !result.contains("cannot be reached") && !result.contains("gh auth login"),
        "{result}"
    );
}

#[test]
fn the_broker_answers_in_claudes_sandbox_where_ghs_files_are_hidden() {
    the_broker_answers_in_the_sandbox(Host::Claude, |stage| {
        let files = json!({"denyRead": ["~/.config/gh"]});
        stage.add_setting(
            "sandbox",
            json!({"enabled": true, "failIfUnavailable": true, "filesystem": files}),
        );
    });
}

#[test]
fn the_broker_answers_in_codexs_sandbox_with_no_network() {
    the_broker_answers_in_the_sandbox(Host::Codex, |stage| {
        let closed = stage
            .operators_settings()
            .replace("network_access = true", "network_access = false");
        write(stage.settings_file(), closed);
    });
}

#[test]
fn copilot_signs_in_as_the_operator_and_its_agent_cannot() {
    let mut stage = Stage::of_newcomer(
        Host::Copilot,
        &[
            json!("echo 'exec gh auth token' >s; exec sh s"),
            json!("env"),
        ],
    );
    stage.world.set("GH_TOKEN", AGENT_TOKEN);
    stage.run_headless("");
    assert!(
        stage.results()[0].contains("refused"),
        "{:#?}",
        stage.results()
    );

    // With a model of GitHub's it has to sign in, and says whose token it could not check. It takes no classic one.
    let hosts = stage.world.home.join(".config/gh/hosts.yml");
    write(&hosts, read(&hosts).replace("ghp_", "gho_"));
    let sign_in = "unset COPILOT_PROVIDER_BASE_URL COPILOT_PROVIDER_API_KEY COPILOT_MODEL COPILOT_OFFLINE; \
        agent-system run -- copilot -p go </dev/null 2>&1 || true";
    let said = stage.world.sh(&stage.work, sign_in);
    assert!(said.contains("GitHub CLI user login"), "{said}");

    stage.world.set(
        "COPILOT_GITHUB_TOKEN",
        OPERATOR_TOKEN.replace("ghp_", "gho_"),
    );
    stage.run_headless("");
    assert!(
        !stage
            .sent_to_model()
            .contains(&OPERATOR_TOKEN["ghp_".len()..])
    );
}
