//! Sessions that a hook starts, and launches inside a session.

use super::*;

#[test]
#[ignore = "slow, and needs gh"]
fn each_id_is_a_session_and_a_workspaces_manifest_comes_first() {
    let (world, _github, bots) = operators_machine("");
    let plain = world.repository("plain");
    enable(&world, "claude --as-me --preset reviewer");
    let [one, other] = [(&bots, "one"), (&plain, "other")].map(|(work, id)| PlayedClaude {
        world: &world,
        work,
        id,
    });
    let who =
        "git commit -q --allow-empty -m x; git log -1 --format=%an; cd /; gh api user --jq .login";

    one.run(who).ok().says("Bot\nbot");
    other.run(who).ok().says("Operator\noperator");
    one.run("git push -q origin HEAD:topic").ok();
    other
        .shell("gh issue close 1 -R o/r")
        .code(77)
        .says("gh.issue.write");
    one.shell("agent-system disable")
        .code(77)
        .says("is for the operator");

    let sessions = status(&world)["sessions"].clone();
    assert_eq!(
        (&sessions[0]["name"], &sessions[0]["work_tree"]),
        (&json!("bot"), &json!(bots))
    );
    assert_eq!(sessions[1]["work_tree"], json!(plain));

    one.send("SessionEnd", "", json!({}));
    assert_eq!(status(&world)["sessions"].as_array().unwrap().len(), 1);
    one.run(who).ok().says("Bot\nbot");
    one.send("SessionEnd", "", json!({}));
    other.send("SessionEnd", "", json!({}));
    eventually(|| {
        std::fs::read_dir(world.state.join("runtime/brokers"))
            .unwrap()
            .count()
            == 0
    });
}

#[test]
fn the_shims_stay_first_whatever_the_line_does_and_the_line_does_not_notice() {
    let world = World::new();
    let work = &world.workspace("");
    enable(&world, "claude");
    let claude = PlayedClaude {
        world: &world,
        work,
        id: "it's/../odd",
    };
    claude.send("SessionStart", "", json!({}));

    claude
        .shell("export PATH=/usr/bin:$PATH; sh -c 'git --agent-system'")
        .ok()
        .says("agent-system");
    // A program that keeps only PATH stays in the session too.
    let only_path = "cd /; env -i PATH=\"$PATH\" agent-system explain --json -- git status; agent-system install";
    claude.shell(only_path).code(77);

    let traced = claude.shell(
        "set +e; mkdir -p d && cd $_; false | true; echo ${PIPESTATUS[0]} ${PWD##*/}; set -x; true",
    );
    assert_eq!(
        (traced.stdout.as_str(), traced.stderr.as_str()),
        ("1 d\n", "+ true\n")
    );
}

#[test]
fn a_shell_that_has_not_joined_is_reported_once_and_its_lines_are_no_longer_left_to_the_shim() {
    let world = World::new();
    let work = &world.workspace("");
    enable(&world, "claude");
    let claude = PlayedClaude {
        world: &world,
        work,
        id: "one",
    };
    let unclear = json!({"command": "git $X"});
    assert_eq!(claude.refusal("Bash", unclear.clone()), None);

    let after = || claude.send("PostToolUse", "Bash", unclear.clone())["systemMessage"].clone();
    assert!(
        after()
            .as_str()
            .unwrap()
            .contains("without reading our start-up file")
    );
    assert_eq!(after(), Value::Null);

    assert!(
        claude
            .refusal("Bash", unclear.clone())
            .unwrap()
            .contains("shell.unreadable")
    );
    world
        .cli(work, "status")
        .finish()
        .ok()
        .says("without reading our start-up file");
    world
        .cli(work, "doctor claude")
        .finish()
        .code(1)
        .says("without reading our start-up file");
}

#[test]
fn the_person_is_told_of_each_request_once_whoever_made_it() {
    let world = World::new();
    let work = &world.workspace(ASKING);
    enable(&world, "claude");
    let claude = PlayedClaude {
        world: &world,
        work,
        id: "one",
    };

    let answer = claude.send(
        "PreToolUse",
        "Bash",
        json!({"command": "git gc --prune=now"}),
    );
    let id = request_id(answer["systemMessage"].as_str().unwrap());
    assert_eq!(
        status(&world)["requests"][0]["id"],
        id.trim_end_matches('`')
    );

    write(work.join("script"), "git reflog expire --expire=now --all");
    claude.shell("sh script").code(75).says("git.reflog.expire");
    let after = || {
        claude.send(
            "PostToolUseFailure",
            "Bash",
            json!({"command": "sh script"}),
        )["systemMessage"]
            .to_string()
    };
    let told = after();
    assert!(
        told.contains("reflog expire") && !told.contains("gc"),
        "{told}"
    );
    assert_eq!(after(), "null");
}

#[test]
fn a_second_session_is_announced_and_a_job_gets_the_report_of_one_that_ends() {
    let mut world = World::new();
    let work = &world.workspace(ASKING);
    let summary = world.home.join("summary.md");
    world.set("GITHUB_STEP_SUMMARY", summary.to_str().unwrap());
    enable(&world, "claude");
    let [one, other] = ["one", "other"].map(|id| PlayedClaude {
        world: &world,
        work,
        id,
    });
    let start = |it: &PlayedClaude| it.send("SessionStart", "", json!({})).to_string();

    assert!(!start(&one).contains("another session"));
    let short_id = status(&world)["sessions"][0]["id"].clone();
    assert!(start(&other).contains(short_id.as_str().unwrap()));

    one.shell("git gc --prune=now")
        .code(75)
        .says("git.gc.prune");
    one.send("SessionEnd", "", json!({}));
    assert!(read(&summary).contains("git gc --prune=now"));
}

#[test]
fn wait_returns_before_the_hosts_time_limit() {
    let world = World::new();
    let work = world.workspace(ASKING);
    let id = request_id(&world.ask(&work, "git gc --prune=now"));

    let mut wait = world.cli(&work, &format!("wait {id}"));
    wait.env("BASH_DEFAULT_TIMEOUT_MS", "300")
        .finish()
        .code(75)
        .says("wait again");
}

#[test]
fn in_ci_a_stop_says_that_nobody_can_answer() {
    let mut world = World::new();
    let work = world.workspace(ASKING);
    world.set("CI", "true");

    let stopped = world
        .session(&work, "", "unset CI; git gc --prune=now")
        .finish();
    stopped
        .code(75)
        .says("nobody can answer")
        .hides("agent-system wait");
}

#[test]
fn a_nested_run_joins_unless_it_widens() {
    let world = World::new();
    world.log_operator_in("github.com");
    let work = world.repository("work");
    let nested = |outer: &str, inner: &str, line: &str| {
        let script = format!(
            r#"agent-system run {inner} -- sh -ec "test \$AGENT_SYSTEM_SESSION = $AGENT_SYSTEM_SESSION; {line}""#
        );
        world.session(&work, outer, &script).finish()
    };
    let same = "--as-me --preset contributor --name A --email a@example.com --observe";

    nested(same, same, "true").ok();
    nested("", "--preset reviewer", "gh issue close 1 -R o/r")
        .code(77)
        .says("gh.issue.write");
    nested(
        "--approvals full",
        "--approvals guarded",
        "git gc --prune=now",
    )
    .code(75)
    .says("git.gc.prune");
    for (outer, inner) in [
        ("", "--as-me"),
        ("", "--observe"),
        ("", "--keep-token"),
        ("", "--approvals full"),
        ("--preset reviewer", "--preset solo"),
        (same, "--name B --email a@example.com"),
    ] {
        nested(outer, inner, "true")
            .code(77)
            .says("is refused in it");
    }
}

#[test]
fn a_claude_that_may_leave_a_supervisor_behind_has_its_session_only_in_its_flags() {
    let world = World::new();
    let work = world.workspace("");
    let shows = r#"env | grep -E '^(AGENT_SYSTEM_SESSION|GIT_CONFIG_COUNT|BASH_ENV)=|fence'; for flag; do cat "${flag#--settings=}"; done 2>/dev/null; true"#;
    script(world.bin.join("claude"), shows);

    for line in [
        "agent-system run -- claude --bg",
        "agent-system run -- sh -c 'claude --bg'",
    ] {
        let settings: Value = serde_json::from_str(&world.sh(&work, line)).unwrap();
        for name in [
            "AGENT_SYSTEM_SESSION",
            "AGENT_SYSTEM_SESSION_PROOF",
            "GH_CONFIG_DIR",
            "GIT_CONFIG_COUNT",
        ] {
            assert!(settings["env"][name].is_string(), "{line}: {name}");
        }
    }
}

#[test]
fn a_resumed_session_whose_hook_is_off_is_noticed() {
    let world = World::new();
    let work = &world.workspace("");
    enable(&world, "claude");
    let claude = PlayedClaude {
        world: &world,
        work,
        id: "one",
    };
    claude.run("true").ok().hides("hook");
    claude.send("SessionEnd", "", json!({}));

    claude
        .shell("git --agent-system")
        .ok()
        .says("without calling our hook");
}

#[test]
fn in_the_session_that_lines_share_a_change_of_directory_changes_no_agent() {
    let world = World::new();
    world.log_operator_in("github.com");
    let work = &world.workspace("preset: reviewer");
    enable(&world, "claude --as-me");
    let claude = PlayedClaude {
        world: &world,
        work,
        id: "",
    };

    claude
        .shell("cd ..; gh issue create -R o/r -t t -b b")
        .code(77)
        .says("gh.issue.write");
}

#[test]
#[ignore = "needs zsh"]
fn zsh_keeps_the_shims_first_and_its_statuses_and_loses_a_token_from_its_start_up_file() {
    let world = World::new();
    let work = world.workspace("");
    write(
        world.home.join(".zshenv"),
        format!("export PATH=/usr/bin:$PATH GH_TOKEN={OPERATOR_TOKEN}"),
    );
    write(
        world.home.join(".profile"),
        format!("export BOT_TOKEN={AGENT_TOKEN}"),
    );
    let line = "false | true; echo $pipestatus; PATH=/usr/bin:$PATH; git --agent-system; zsh -c env; bash -lc env";
    script(world.bin.join("gemini"), &format!("exec zsh -c '{line}'"));

    let shown = world.cli(&work, "run -- gemini").finish().ok();

    shown
        .says("1 0\nagent-system\n")
        .hides(OPERATOR_TOKEN)
        .hides(AGENT_TOKEN);
}
