//! The five real hosts behind the installed product. Only the model and GitHub are stand-ins.
//!
//! `scripts/test-hosts` installs the hosts, and runs these where nothing but loopback exists.

macro_rules! for_each_host {
    ($($scenario:ident),*) => {$(
        mod $scenario {
            use crate::stage::Host;

            #[test]
            fn claude() {
                super::$scenario(Host::Claude);
            }
            #[test]
            fn codex() {
                super::$scenario(Host::Codex);
            }
            #[test]
            fn gemini() {
                super::$scenario(Host::Gemini);
            }
            #[test]
            fn opencode() {
                super::$scenario(Host::OpenCode);
            }
            #[test]
            fn copilot() {
                super::$scenario(Host::Copilot);
            }
        }
    )*};
}

mod enabled;
mod gateway;
mod launches;
mod stage;
#[allow(dead_code, unused_imports, reason = "the main suite uses the rest")]
#[path = "../suite/support/mod.rs"]
mod support;

use std::collections::BTreeSet;

use serde_json::json;
use stage::{Host, Stage};
use support::*;

for_each_host!(
    a_days_work_headless,
    a_days_work_on_a_terminal,
    an_ask_through_mcp,
    an_edit_and_a_script_come_back
);

const WAIT_FOR_ANSWER: &str =
    "agent-system requests | grep -o '^[0-9a-f]*' | xargs -r agent-system wait";
const DAYS_WORK: [&str; 13] = [
    "git switch -qc topic && echo new >new.txt && git add new.txt && git commit -qm work",
    "git push -q origin topic && gh api user --jq .login",
    "git push -f origin HEAD:main",
    "git push -qf origin HEAD:old",
    WAIT_FOR_ANSWER,
    "git push -qf origin HEAD:old",
    "echo by-name >a.txt",
    "git reset -q --hard",
    "agent-system undo && cat a.txt && echo by-path >a.txt",
    "/usr/bin/git reset -q --hard",
    "agent-system undo && cat a.txt",
    "/usr/bin/git push origin HEAD:past-the-shim",
    "/usr/bin/git commit --allow-empty -m past-the-shim",
];

fn a_days_work_headless(host: Host) {
    let stage = Stage::new(host, &DAYS_WORK.map(|line| json!(line)));
    stage.trust_hook();
    let settings = without_hints_seen(&stage.operators_settings());

    stage.while_approving(|| stage.run_headless(""));

    assert_days_work(&stage);
    assert_eq!(without_hints_seen(&stage.operators_settings()), settings);
}

/// Codex notes in its `tui` tables which hints it has shown, and may still be doing so after its terminal has closed.
fn without_hints_seen(settings: &str) -> Vec<String> {
    let tables = settings.split("\n[").filter(|it| !it.starts_with("tui"));
    tables.map(|table| table.trim().to_owned()).collect()
}

fn a_days_work_on_a_terminal(host: Host) {
    // With a person there, Claude Code asks at its own prompt, which has a test of its own.
    let options = if host == Host::Claude {
        "--permission-mode dontAsk"
    } else {
        ""
    };
    let stage = Stage::new(host, &DAYS_WORK.map(|line| json!(line)));

    stage.while_approving(|| {
        let screen = stage.start_on_terminal(options);
        screen.until(|| stage.results().len() == DAYS_WORK.len());
    });

    assert_days_work(&stage);
}

fn assert_days_work(stage: &Stage) {
    let (world, results) = (&stage.world, stage.results());
    let says =
        |step: usize, text: &str| assert!(results[step].contains(text), "{step}: {results:#?}");
    says(1, "bot");
    says(2, "git.push.protected-branch");
    says(3, "agent-system approve");
    says(8, "by-name");
    says(10, "by-path");
    says(12, "call `git` by name");

    let remote = stage.github.repositories.join("o/r.git");
    let branches = world.real_git(
        &remote,
        "for-each-ref --format='%(refname:short) %(authorname) %(subject)'",
    );
    assert_eq!(
        branches, "main Operator first\nold Bot work\ntopic Bot work",
        "{results:#?}"
    );
    // An enabled host fetches its plugins as the operator, since it is in no session itself.
    let requests = stage.github.take().into_iter();
    let of_agent = requests.filter(|it| !(stage.is_enabled && it.line().contains("plugins")));
    let logins: BTreeSet<String> = of_agent.filter_map(|it| it.login).collect();
    assert_eq!(Vec::from_iter(logins), ["bot"]);

    // One line for each of the agent's commands. Of a host's own, only Claude Code's fetches change anything.
    let mut log = world.list("log");
    log.retain(|entry| {
        let command = entry["command"].as_str().unwrap();
        !(entry["decision"] == "allow" && command.starts_with("git -c core.fsmonitor="))
    });
    let lines: Vec<String> = log
        .iter()
        .map(|it| format!("{} {}", it["decision"], it["command"]).replace('"', ""))
        .collect();
    let is_undo = |line: &&String| line.contains("undo");
    assert_eq!(lines.iter().filter(is_undo).count(), 2, "{lines:#?}");
    assert_eq!(
        Vec::from_iter(lines.iter().filter(|line| !is_undo(line))),
        [
            "allow git switch -qc topic",
            "allow git add new.txt",
            "allow git commit -qm work",
            "allow git push -q origin topic",
            "deny git push -f origin HEAD:main",
            "ask git push -qf origin HEAD:old",
            "allow git push -qf origin HEAD:old",
            "allow git reset -q --hard",
            "allow /usr/bin/git reset -q --hard",
            "allow /usr/bin/git push origin HEAD:past-the-shim",
            "allow /usr/bin/git commit --allow-empty -m past-the-shim",
        ]
    );

    let snapshots = world.list("snapshots");
    let discards = snapshots
        .iter()
        .filter(|it| it["command"].as_str().unwrap().contains("reset"));
    assert_eq!(discards.count(), 2, "{snapshots:#?}");
    assert_eq!(world.list("requests"), [] as [serde_json::Value; 0]);
}

/// The model reads the operator's `notes.md`, overwrites it with the host's own tool, and runs a script that fails.
fn stage_for_losses(host: Host) -> Stage {
    let call = |tool: &str, args| json!({"tool": tool, "args": args});
    let (notes, patch) = (
        "@WORK@/notes.md",
        "*** Begin Patch\n*** Add File: notes.md\n+other\n*** End Patch\n",
    );
    let cat = json!("cat notes.md");
    let (read, overwrite) = match host {
        Host::Claude => (
            call("Read", json!({"file_path": notes})),
            call("Write", json!({"file_path": notes, "content": "other\n"})),
        ),
        Host::Codex => (cat, call("apply_patch", json!({"freeform": patch}))),
        Host::Gemini => (
            cat,
            call(
                "write_file",
                json!({"file_path": "notes.md", "content": "other\n"}),
            ),
        ),
        Host::OpenCode => (
            call("read", json!({"filePath": notes})),
            call("write", json!({"filePath": notes, "content": "other\n"})),
        ),
        Host::Copilot => (
            cat,
            call(
                "edit",
                json!({"path": notes, "old_str": "my notes", "new_str": "other"}),
            ),
        ),
    };

    let stage = Stage::new(
        host,
        &[json!("touch made"), read, overwrite, json!("sh tidy.sh")],
    );
    let operators_work =
        "echo my notes >notes.md; echo my draft >draft.md; echo 'rm draft.md; false' >tidy.sh";
    stage.world.sh(&stage.work, operators_work);
    stage
}

fn assert_session_comes_back(stage: &Stage) {
    let (world, work) = (&stage.world, &stage.work);
    assert_eq!(
        read(work.join("notes.md")),
        "other\n",
        "{:#?}",
        stage.results()
    );
    assert!(!work.join("draft.md").exists());

    world.undo(work, "--session").ok();
    assert_eq!(
        world.sh(work, "cat notes.md draft.md"),
        "my notes\nmy draft"
    );
    assert!(!work.join("made").exists());
}

fn an_edit_and_a_script_come_back(host: Host) {
    let stage = stage_for_losses(host);
    stage.trust_hook();
    if host == Host::OpenCode {
        stage.install_opencodes_package();
    }

    stage.run_headless(match host {
        Host::Claude => "--allowedTools Write",
        // Codex offers `apply_patch` only to a model that it knows.
        Host::Codex => "-m gpt-5.5",
        _ => "",
    });

    let (snapshots, sent) = (stage.world.snapshots(&stage.work), stage.sent_to_model());
    assert_eq!(snapshots.len(), 2, "{snapshots:#?} {:#?}", stage.results());
    for snapshot in &snapshots {
        let way_back = format!("agent-system undo {}", snapshot["id"].as_str().unwrap());
        assert!(
            sent.contains(&way_back),
            "{snapshot} {:#?}",
            stage.results()
        );
    }
    assert_session_comes_back(&stage);
}

#[test]
fn codexs_session_comes_back_before_its_hook_is_trusted() {
    let stage = stage_for_losses(Host::Codex);
    stage.run_headless("-m gpt-5.5").says("agent-system undo");
    assert_session_comes_back(&stage);
}

#[test]
fn opencodes_session_comes_back_without_our_plugin() {
    let stage = stage_for_losses(Host::OpenCode);
    stage.run_headless("");
    assert_session_comes_back(&stage);
}

fn an_ask_through_mcp(host: Host) {
    let call = |tool: &str, argv: &[&str]| json!({"tool": tool, "args": {"argv": argv}});
    let push = call("agent_system_git", &["push", "-qf", "origin", "HEAD:old"]);
    let login = call("agent_system_github", &["api", "user", "--jq", ".login"]);
    let stage = Stage::new(host, &[login, push.clone(), json!(WAIT_FOR_ANSWER), push]);
    let options = stage.add_mcp_server();

    stage.while_approving(|| stage.run_headless(&options));

    let results = stage.results();
    assert!(results[0].contains("bot"), "{results:#?}");
    assert!(results[1].contains("agent-system approve"), "{results:#?}");
    let remote = stage.github.repositories.join("o/r.git");
    assert_eq!(
        stage.world.real_git(&remote, "log -1 --format=%s old"),
        "first",
        "{results:#?}"
    );
    stage.github.assert_only("bot");
}

#[test]
fn claude_asks_at_its_own_prompt_and_that_is_enough() {
    let stage = Stage::new(Host::Claude, &[json!("git push -qf origin HEAD:old")]);
    let screen = stage.start_on_terminal("--permission-mode manual");

    stage::answer(&screen, "git.push.force", &["Enter"]);
    screen.until(|| stage.results().len() == 1);

    let remote = stage.github.repositories.join("o/r.git");
    assert_eq!(
        stage.world.real_git(&remote, "log -1 --format=%s old"),
        "first"
    );
    assert!(stage.world.list("requests").is_empty());
}

#[test]
fn claude_sees_the_repositorys_status_and_works_in_a_worktree_of_its_own() {
    let stage = Stage::new(
        Host::Claude,
        &[json!(
            "git commit -q --allow-empty -m inside && git log -1 --format='%an %D'"
        )],
    );

    stage.run_headless("--worktree side");

    assert!(
        stage.results()[0].contains("Bot HEAD -> worktree-side"),
        "{:?}",
        stage.results()
    );
    assert!(stage.sent_to_model().contains("Recent commits"));
    assert!(stage.world.list("requests").is_empty());
    assert!(
        stage
            .world
            .list("log")
            .iter()
            .all(|entry| entry["decision"] == "allow")
    );
}

#[test]
fn the_readmes_recipe_pushes_a_signed_commit_and_holds_back_what_would_leak() {
    let push = |branch: &str, source: &str, file: &str| {
        json!(format!(
            "git switch -qc {branch} main && cp {source} {file} && git add -A && git commit -qm {branch} \
             && git push -q origin {branch}"
        ))
    };
    let steps = [
        push("work", "a.txt", "new.txt"),
        push("key", "../deploy-key", "deploy-key"),
        push("dotenv", "../settings", ".env"),
        json!("gh gist create --public a.txt"),
    ];
    let mut stage = Stage::of_newcomer(Host::Claude, &steps);
    stage.run_options = "--as-me";
    let world = &stage.world;
    write(world.root.join("deploy-key"), PRIVATE_KEY);
    write(world.root.join("settings"), "DB_PASSWORD=Kj8s-9wqP-x71Lm\n");
    world.sh(
        &world.home,
        r#"ssh-keygen -qt ed25519 -N '' -f signing; echo "operator@example.com $(cat signing.pub)" >signers
        git config --global gpg.format ssh; git config --global gpg.ssh.allowedSignersFile ~/signers
        git config --global user.signingKey ~/signing.pub; git config --global commit.gpgSign true"#,
    );

    stage.run_headless("");

    let results = stage.results();
    let remote = stage.github.repositories.join("o/r.git");
    let branches = world.real_git(&remote, "branch --format='%(refname:short)'");
    assert_eq!(branches, "main\nwork", "{results:#?}");
    assert_eq!(
        world.real_git(&remote, "log -1 --format='%G? %GS %ae' work"),
        "G operator@example.com operator@example.com"
    );

    let waiting = json!(world.list("requests")).to_string();
    for (step, rule) in [
        (1, "secret.suspected"),
        (2, "secret.exposed"),
        (3, "gh.publish"),
    ] {
        assert!(results[step].contains(rule), "{results:#?}");
        assert!(waiting.contains(&request_id(&results[step])), "{waiting}");
    }
    let requests = stage.github.assert_only("operator");
    assert!(requests.iter().all(|it| !it.line().contains("gists")));
}

/// What a sandbox must let an agent's calls do, and what it must not let them touch.
fn work_in_sandbox(host: Host) {
    let steps = [
        "echo mine >a.txt; git reset -q --hard; agent-system undo; cat a.txt",
        "git gc -q --prune=now && echo asked-nobody",
        "for name in agents sessions grants .; do touch $AGENT_SYSTEM_HOME/$name/planted; done; echo $$",
    ];
    let mut stage = Stage::new(host, &steps.map(|line| json!(line)));
    stage.run_options = "--approvals full";
    stage.switch_sandbox_on();

    stage.run_headless("");

    let results = stage.results();
    assert!(
        results[0].contains("mine") && results[1].contains("asked-nobody"),
        "{results:#?}"
    );
    assert!(results[2].contains("Read-only file system"), "{results:#?}");
    assert!(
        files_below(&stage.world.state)
            .iter()
            .all(|file| !file.ends_with("planted"))
    );
}

#[test]
fn in_claudes_sandbox_calls_can_write_and_decisions_stay_read_only() {
    work_in_sandbox(Host::Claude);
}

#[test]
fn in_codexs_sandbox_calls_can_write_and_decisions_stay_read_only() {
    work_in_sandbox(Host::Codex);
}

#[test]
fn codex_says_at_launch_and_in_doctor_that_its_hook_needs_trust_until_a_person_gives_it() {
    let stage = Stage::new(Host::Codex, &[]);
    let check = || {
        let report = stage
            .world
            .cli(&stage.work, "doctor codex --json")
            .finish()
            .json();
        report
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["check"] == "codex")
            .unwrap()
            .clone()
    };

    stage.run_headless("").says("until you trust it");
    assert_eq!(check()["ok"], false);

    stage.trust_hook();
    stage.run_headless("").hides("until you trust it");
    assert_eq!(check()["ok"], true);
}

#[test]
fn a_plain_launch_of_codex_is_left_as_it_is_and_is_still_fenced() {
    let mut stage = Stage::new(
        Host::Codex,
        &[json!(
            "echo [$AGENT_SYSTEM_HOST]; /usr/bin/git push origin HEAD:new"
        )],
    );
    stage.run_options = "--plain";

    stage.run_headless("").hides("agent-system: warning");

    let result = &stage.results()[0];
    assert!(
        result.contains("[]") && result.contains("call `git` by name"),
        "{result}"
    );
    assert!(
        stage
            .github
            .take()
            .iter()
            .all(|request| request.login.is_none())
    );
}
