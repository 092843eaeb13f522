//! The hooks, fed each host's events. `tests/hosts` runs the hosts themselves.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::hooks::*;
use crate::support::*;

fn shell(world: &World, work: &Path, line: &str) -> Finished {
    world
        .command("sh", work)
        .args(["-c", line])
        .env("PATH", world.shimmed_path())
        .finish()
}

#[test]
#[ignore = "slow"]
fn each_host_is_told_to_deny_in_its_own_words_and_otherwise_left_in_charge() {
    let world = World::new();
    let work = world.workspace("");
    for host in HOSTS {
        for line in [
            "ls && /usr/bin/git reset --hard",
            "sudo true",
            "/usr/bin/git $X",
            "bash -lc 'git $X'",
            "PATH=/usr/bin git $X",
            "export PATH=/usr/bin:$PATH; git $X",
            "A=1 eval 'PATH=/usr/bin'; git $X",
            "f() { PATH=/usr/bin; }; A=1 f; git $X",
            "echo '/usr/bin/git reset --hard' | bash",
            "eval \"$(echo /usr/bin/git reset --hard)\"",
        ] {
            let (decision, reason) = decide(&world, host, &work, line).unwrap();
            assert!(
                decision == "deny" && reason.contains("refused `") && !reason.contains("operator:"),
                "{host}: {line}"
            );
        }
        for line in [
            "git status",
            "cargo test",
            "git $X",
            "export PATH=\"$HOME/.cargo/bin:$PATH:$MORE\"; git $X",
            "git checkout $QUIET main",
            "export HOME=$(mktemp -d); git config --global user.name Test",
            "eval \"$(ssh-agent)\"; cd ~/git; git status",
            "git push origin \"$B\"",
            "git init new && cd new && git branch -M main",
        ] {
            assert_eq!(decide(&world, host, &work, line), None, "{host}: {line}");
        }
        for bad in ["", "[", "{}", r#"{"tool_name": 1, "command": 1}"#] {
            world
                .cli(&work, &format!("hook {host}"))
                .feed(bad)
                .code(2)
                .says("blocked");
        }
    }
    assert_eq!(
        send(
            &world,
            "claude",
            &json!({"tool_name": "Read", "tool_input": {}})
        ),
        json!({})
    );
}

#[test]
#[ignore = "slow"]
fn a_line_past_a_limit_is_unknown_only_if_it_mentions_a_tool() {
    let world = World::new();
    let work = world.workspace("");
    let deep = |inner: &str| {
        [
            format!("{}{inner}{}", "$(".repeat(5000), ")".repeat(5000)),
            format!("{}{inner}", "eval ".repeat(500)),
            format!("{inner} #{}", "x".repeat(2 << 20)),
        ]
    };
    for (harmless, hazardous) in deep("ls").iter().zip(&deep("/usr/bin/git status")) {
        assert_eq!(decide(&world, "codex", &work, harmless), None);
        assert!(
            decide(&world, "codex", &work, hazardous)
                .unwrap()
                .1
                .contains("shell.unreadable")
        );
    }
    let cases = format!(
        "{}git reset --hard{}",
        "case a in a) ".repeat(25),
        ";; esac".repeat(25)
    );
    assert!(
        decide(&world, "codex", &work, &cases)
            .unwrap()
            .1
            .contains("git.reset.hard")
    );
}

#[test]
fn the_hosts_own_prompt_is_approval_enough_and_a_declined_one_leaves_nothing() {
    let world = World::new();
    let work = world.workspace(ASKING);
    for line in [
        "git reset --hard",
        "cd . && git reset --hard \"$(git rev-parse HEAD)\"",
    ] {
        let answer = &send(&world, "claude", &event("claude", &work, line))["hookSpecificOutput"];
        assert_eq!(
            (
                &answer["permissionDecision"],
                &answer["updatedInput"]["timeout"]
            ),
            (&json!("ask"), &json!(5))
        );
        shell(&world, &work, line).code(75).says("git.reset.hard");
        let approved = answer["updatedInput"]["command"].as_str().unwrap();
        world.assert_not_stored(word_after(approved, "=").trim_end_matches(".$$;"));
        shell(&world, &work, &approved.replace("reset --hard", "clean -f"))
            .code(75)
            .says("git.clean");
        shell(&world, &work, approved).ok();
        shell(&world, &work, approved)
            .code(75)
            .says("git.reset.hard");
    }
    let mut unattended = event("claude", &work, "git reset --hard");
    unattended["permission_mode"] = "bypassPermissions".into();
    assert_eq!(
        send(&world, "claude", &unattended)["hookSpecificOutput"]["permissionDecision"],
        "deny"
    );
}

#[test]
fn one_prompt_covers_every_round_of_a_line_and_no_second_run() {
    let world = World::new();
    let work = world.workspace(ASKING);
    for line in [
        "for round in 1 2; do git reset --hard || exit; done",
        "git reset --hard && git reset --hard",
        "echo HEAD HEAD | xargs -n 1 git reset --hard",
    ] {
        let answer = &send(&world, "claude", &event("claude", &work, line))["hookSpecificOutput"];
        let approved = answer["updatedInput"]["command"].as_str().unwrap();
        shell(&world, &work, approved).ok();
        shell(&world, &work, approved)
            .fails()
            .says("needs approval");
    }
}

#[test]
fn an_approval_of_computed_words_is_for_that_line_and_saves_whatever_they_name() {
    let world = World::new();
    let work = world.workspace(ASKING);
    write(work.join("a.txt"), "mine");
    let line = "F=$(echo a.txt); /usr/bin/git checkout -- \"$F\"";
    let (_, reason) = decide(&world, "codex", &work, line).unwrap();
    world
        .cli(&work, "requests")
        .finish()
        .ok()
        .says("echo a.txt");
    approve(&world, &reason, "");
    assert_eq!(
        decide(&world, "codex", &work, &line.replace("a.txt", "."))
            .unwrap()
            .0,
        "deny"
    );
    assert_eq!(decide(&world, "codex", &work, line), None);
    shell(&world, &work, line).ok();
    world.cli(&work, "undo").finish().ok();
    assert_eq!(read(work.join("a.txt")), "mine");
}

#[test]
fn a_push_is_judged_on_the_branch_that_the_line_has_switched_to() {
    let world = World::new();
    let work = world.workspace("  policy: {rules: {git.push.force-with-lease: allow}}");
    let push = "git push --force-with-lease -u origin HEAD";
    assert!(
        decide(&world, "codex", &work, push)
            .unwrap()
            .1
            .contains("protected")
    );
    assert_eq!(
        decide(
            &world,
            "codex",
            &work,
            &format!("git switch -c fix && {push}")
        ),
        None
    );
    let there_and_back = format!("git switch main && git switch - && {push}");
    world.real_git(&work, "switch -c fix");
    assert_eq!(decide(&world, "codex", &work, &there_and_back), None);
}

#[test]
fn a_request_for_computed_words_keeps_the_lines_secrets() {
    let world = World::new();
    let work = world.workspace("  policy: {admin: ask, unknown: ask}");
    let line =
        "/usr/bin/git -c 'http.extraHeader=Cookie: s=hun''ter2' fetch origin \"$(cat name)\"";
    assert!(
        decide(&world, "codex", &work, line)
            .unwrap()
            .1
            .contains("agent-system approve")
    );
    world.assert_not_stored("ter2");
}

#[test]
fn other_hosts_get_a_request_and_one_approval_is_enough() {
    let world = World::new();
    let work = world.workspace(ASKING);
    for (host, line) in [
        ("codex", "git reset --hard"),
        ("gemini", "/usr/bin/git reset --hard"),
        ("cursor", "PATH=$EMPTY$PATH git reset --hard"),
    ] {
        write(work.join("a.txt"), host);
        let (decision, reason) = decide(&world, host, &work, line).unwrap();
        assert_eq!(decision, "deny");
        approve(&world, &reason, "");
        assert_eq!(decide(&world, host, &work, line), None);
        shell(&world, &work, line).ok();
        assert_eq!(decide(&world, host, &work, line).unwrap().0, "deny");
        shell(&world, &work, "git reset --hard")
            .code(75)
            .says("git.reset.hard");
        world.cli(&work, "undo").finish().ok();
        assert_eq!(read(work.join("a.txt")), host);
    }
}

#[test]
fn install_adds_the_hook_once_and_disturbs_nothing() {
    let world = World::new();
    let work = world.workspace("");
    for (host, name, event_name) in [
        ("claude", "settings", "PreToolUse"),
        ("codex", "hooks", "PreToolUse"),
        ("gemini", "settings", "BeforeTool"),
        ("cursor", "hooks", "beforeShellExecution"),
    ] {
        let file = world.home.join(format!(".{host}/{name}.json"));
        let install = || world.cli(&work, &format!("hook {host} --install")).finish();
        install().ok();
        write(
            &file,
            json!({"z": 1, "a": [2], "hooks": {event_name: [{"command": "theirs"}], "Stop": []}})
                .to_string(),
        );
        install().ok().says("now in");
        install().ok().says("already in");
        let settings: Value = serde_json::from_str(&read(&file)).unwrap();
        let [theirs, ours] = &settings["hooks"][event_name].as_array().unwrap()[..] else {
            panic!("{settings}")
        };
        assert!(
            settings.to_string().starts_with(r#"{"z":1,"a":[2]"#) && theirs["command"] == "theirs"
        );
        let command = ours["command"]
            .as_str()
            .or(ours["hooks"][0]["command"].as_str())
            .unwrap();
        world
            .command("sh", &work)
            .args(["-c", command])
            .feed(event(host, &work, "git clean -f").to_string())
            .ok()
            .says("deny");
        write(&file, "// a comment\n{}");
        install().code(78).says("left as it is");
        assert_eq!(read(&file), "// a comment\n{}");
    }
}

#[test]
fn uninstall_takes_out_only_our_entry() {
    let world = World::new();
    let file = world.home.join(".claude/settings.json");
    let theirs = json!({"z": 1, "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "theirs"}]}]}});
    write(&file, theirs.to_string());

    for flag in ["--install", "--uninstall", "--uninstall"] {
        world
            .cli(&world.home, &format!("hook claude {flag}"))
            .finish()
            .ok();
    }

    assert_eq!(serde_json::from_str::<Value>(&read(&file)).unwrap(), theirs);
}

#[test]
fn in_the_operators_own_work_an_ordinary_push_passes_and_a_hazard_asks() {
    let world = World::new();
    let work = world.repository("work");
    world.real_git(&work, "remote add origin https://github.com/o/r.git");

    assert_eq!(
        decide(&world, "claude", &work, "git push origin main"),
        None
    );
    assert_eq!(
        decide(&world, "claude", &work, "git push -f origin HEAD:side")
            .unwrap()
            .0,
        "ask"
    );
}

#[test]
fn where_a_login_shell_may_drop_the_shims_the_hook_does_not_count_on_them() {
    let world = World::new();
    let work = world.workspace("git: {policy: {discard: allow}}");
    write(work.join("a.txt"), "mine");

    let mut hook = world.cli(&work, "hook codex");
    hook.env("PATH", world.shimmed_path())
        .feed(event("codex", &work, "git reset --hard").to_string())
        .ok();
    world.real_git(&work, "reset -q --hard");

    world.cli(&work, "undo").finish().ok();
    assert_eq!(read(work.join("a.txt")), "mine");
}

#[test]
fn a_command_of_the_operators_that_mentions_our_hook_stays() {
    for (command, calls_hook) in [
        ("~/bin/audit.sh && agent-system hook claude", true),
        ("agent-system hook claude | tee -a ~/answers", true),
        ("/opt/my-agent-system hook claude-audit", false),
    ] {
        let world = World::new();
        let file = world.home.join(".claude/settings.json");
        let entry = json!({"matcher": "Bash", "hooks": [{"type": "command", "command": command}]});
        let settings = json!({"hooks": {"PreToolUse": [entry]}});
        write(&file, settings.to_string());
        let edit = |option: &str| {
            let words = format!("hook claude {option} --json");
            world.cli(&world.home, &words).finish().ok().json()["changed"] == true
        };

        assert!(edit("--install"));
        let installed: Value = serde_json::from_str(&read(&file)).unwrap();
        let entries = installed["hooks"]["PreToolUse"].as_array().unwrap();
        assert_eq!(entries.len() == 1, calls_hook, "{command}");
        edit("--uninstall");

        let left: serde_json::Value = serde_json::from_str(&read(&file)).unwrap();
        assert_eq!(left, settings);
    }
}
