//! Every tool call of a host is a step.

use std::fs;

use serde_json::{Value, json};

use super::played::{Moment, Played};
use crate::support::hooks::HOSTS;
use crate::support::snapshots::files_in;
use crate::support::*;

const OPERATORS_WORK: &str = "echo .env >.gitignore; echo KEY=mine >.env; echo KEY= >.env.example
    echo my notes >notes.md; echo mine >>a.txt; echo 'rm notes.md .env' >tidy.sh";

#[test]
#[ignore = "slow"]
fn what_any_program_destroys_comes_back() {
    for line in [
        "rm notes.md",
        "cp .env.example .env",
        "mv b.txt notes.md",
        "git show HEAD:a.txt >a.txt",
        "sed -i s/mine/theirs/ a.txt",
        "sh tidy.sh",
        "rm notes.md; false",
    ] {
        let host = Played::new("claude", OPERATORS_WORK);
        let before = files_in(&host.work);

        host.shell(line);
        assert_ne!(files_in(&host.work), before, "{line}");
        host.cli("undo").ok();

        assert_eq!(files_in(&host.work), before, "{line}");
    }
}

#[test]
#[ignore = "slow"]
fn each_host_tells_its_model_in_one_line_how_to_put_a_file_back() {
    for name in HOSTS {
        let host = Played::new(name, OPERATORS_WORK);
        let pointer = match name {
            "cursor" => "/additional_context",
            "copilot" => "/additionalContext",
            _ => "/hookSpecificOutput/additionalContext",
        };

        let losses: [&dyn Fn() -> String; 3] = [
            &|| host.shell("rm notes.md"),
            &|| host.shell("rm notes.md; false"),
            &|| host.write("notes.md", "other"),
        ];
        for lose in losses {
            let answer = lose();
            let parsed: Value = serde_json::from_str(&answer).expect(name);
            let notice = parsed.pointer(pointer).and_then(Value::as_str).expect(name);
            assert!(
                notice.contains("notes.md") && !notice.contains('\n'),
                "{notice}"
            );

            host.cli(&format!(
                "undo {}",
                word_after(notice, "agent-system undo ")
            ))
            .ok();
            assert_eq!(host.sh("cat notes.md"), "my notes", "{name}");
        }
    }
}

#[test]
#[ignore = "slow"]
fn routine_edits_print_nothing_and_are_no_snapshots() {
    for name in HOSTS {
        let host = Played::new(name, "");

        assert_eq!(host.write("a.txt", "first"), "", "{name}");
        assert_eq!(host.write("a.txt", "second"), "", "{name}");
        assert_eq!(host.write("src/new.txt", "new"), "", "{name}");
        assert_eq!(host.shell("sed -i s/second/third/ a.txt"), "", "{name}");

        assert_eq!(host.world.snapshots(&host.work), [] as [Value; 0], "{name}");
        let steps = host.cli("snapshots --all --json").ok().json();
        assert_eq!(steps.as_array().unwrap().len(), 4, "{name}: {steps:#}");
    }
}

#[test]
#[ignore = "slow"]
fn each_kind_of_edit_comes_back() {
    let patch = "*** Begin Patch\n*** Delete File: notes.md\n*** Update File: b.txt\n*** Move to: .env\n*** End Patch";
    for (name, tool, arguments, effect) in [
        (
            "claude",
            "Edit",
            json!({"file_path": "a.txt"}),
            "echo a >a.txt",
        ),
        (
            "claude",
            "NotebookEdit",
            json!({"notebook_path": "notes.md"}),
            ": >notes.md",
        ),
        (
            "claude",
            "Write",
            json!({"file_path": "link"}),
            "echo x >link",
        ),
        ("claude", "mcp__files__tidy", json!({}), "rm notes.md .env"),
        (
            "codex",
            "apply_patch",
            json!({"command": patch}),
            "rm notes.md; mv b.txt .env",
        ),
        (
            "copilot",
            "apply_patch",
            json!(patch),
            "rm notes.md; mv b.txt .env",
        ),
        (
            "gemini",
            "replace",
            json!({"file_path": ".env"}),
            "echo KEY= >.env",
        ),
        (
            "cursor",
            "Delete",
            json!({"file_path": "notes.md"}),
            "rm notes.md",
        ),
    ] {
        let host = Played::new(name, &format!("{OPERATORS_WORK}; ln -s notes.md link"));
        let before = files_in(&host.work);

        host.call(tool, arguments, effect);
        host.cli("undo").ok();

        assert_eq!(files_in(&host.work), before, "{name}: {tool}");
    }
}

#[test]
fn a_patch_that_codex_takes_out_of_a_shell_line_ends_that_line() {
    let host = Played::new("codex", "");
    let patch = "*** Begin Patch\n*** Add File: new.txt\n+new\n*** End Patch";
    let line = json!({"command": format!("apply_patch <<'EOF'\n{patch}\nEOF")});
    let inner = |name: &str| {
        json!({
            "hook_event_name": name, "session_id": "s", "cwd": host.work, "tool_name": "apply_patch",
            "tool_input": {"command": patch}, "tool_use_id": "inner", "parent_tool_use_id": "call-1",
        })
    };

    host.send(Moment::Before, "Bash", &line);
    host.feed(&inner("PreToolUse"));
    host.sh("echo new >new.txt");
    host.feed(&inner("PostToolUse"));
    host.sh("echo operator >b.txt");
    host.send(Moment::TurnEnd, "", &Value::Null);

    host.cli("snapshots --all")
        .ok()
        .says("new.txt")
        .hides("b.txt");
}

#[test]
fn reads_and_edits_of_the_sessions_own_files_take_no_checkpoint_and_start_no_git() {
    let mut host = Played::new("claude", OPERATORS_WORK);
    let checkpoints = host.world.state.join("runtime/checkpoints");
    let notes = || {
        Vec::from_iter(
            files_below(&checkpoints)
                .iter()
                // An edit does note who has written its file.
                .filter(|it| it.file_stem().unwrap() != "authors")
                .map(|it| fs::read(it).unwrap()),
        )
    };
    let before = notes();
    assert!(!before.is_empty());

    let (spy, calls) = (host.world.folder("spy"), host.world.root.join("calls"));
    script(
        spy.join("git"),
        &format!("echo \"$@\" >>{}", calls.display()),
    );
    let path = format!(
        "{}:{}:/usr/bin:/bin",
        spy.display(),
        host.world.bin.display()
    );
    host.world.set("PATH", path);
    host.sh("echo operator >b.txt");

    host.call("Read", json!({"file_path": "a.txt"}), "");
    host.shell("ls -l; cat a.txt | grep mine");
    host.write("new.txt", "new");
    host.write("new.txt", "newer");

    assert!(!calls.exists(), "{}", read(&calls));
    let unchanged = notes();
    assert!(before.iter().all(|note| unchanged.contains(note)));
}

#[test]
fn undoing_a_session_leaves_what_the_operator_did_between_its_calls() {
    for name in HOSTS {
        let host = Played::new(name, OPERATORS_WORK);

        host.write("new.txt", "new");
        host.sh("echo operator >b.txt");
        host.shell("rm notes.md");
        host.sh("echo later >later.txt");
        host.send(Moment::TurnEnd, "", &Value::Null);
        host.cli("undo --session").ok();

        assert_eq!(
            host.sh("cat b.txt later.txt notes.md"),
            "operator\nlater\nmy notes",
            "{name}"
        );
        assert!(!host.work.join("new.txt").exists(), "{name}");
    }
}

#[test]
fn a_call_that_a_person_declined_takes_nothing_of_what_they_do_next() {
    let host = Played::new("claude", "");
    host.write("new.txt", "new");

    host.send(Moment::Before, "Bash", &json!({"command": "make"}));
    host.sh("echo operator >b.txt");
    host.send(Moment::TurnEnd, "", &Value::Null);
    host.cli("undo --session").ok();

    assert_eq!(host.sh("cat b.txt"), "operator");
}

#[test]
fn a_command_whose_end_codex_never_reports_is_still_its_sessions() {
    let host = Played::new("codex", OPERATORS_WORK);

    host.send(Moment::Before, "Bash", &json!({"command": "sh tidy.sh"}));
    host.sh("sh tidy.sh");
    host.send(Moment::TurnEnd, "", &Value::Null);
    host.cli("undo --session").ok();

    assert_eq!(host.sh("cat notes.md"), "my notes");
}

#[test]
fn an_installation_that_reports_only_shell_lines_still_saves_and_is_told_to_upgrade() {
    let world = World::new();
    let work = world.repository("work");
    let entry = json!({"matcher": "Bash", "hooks": [{"type": "command", "command": "/bin/agent-system hook claude"}]});
    write(
        world.home.join(".claude/settings.json"),
        json!({"hooks": {"PreToolUse": [entry]}}).to_string(),
    );
    write(work.join("notes.md"), "mine");

    assert_eq!(hooks::decide(&world, "claude", &work, "rm notes.md"), None);
    world.sh(&work, "rm notes.md");
    world.undo(&work, "").ok();
    assert_eq!(read(work.join("notes.md")), "mine");

    script(world.bin.join("claude"), "");
    let doctor = || world.cli(&work, "doctor claude").finish();
    doctor().says("enable claude");
    world.cli(&work, "hook claude --install").finish().ok();
    doctor().hides("enable claude");
}

#[test]
fn a_project_that_is_no_repository_comes_back() {
    let world = World::new();
    let work = world.folder("plain");
    let host = Played::in_directory(
        "gemini",
        world,
        work,
        "echo mine >notes.md; echo 'rm notes.md' >tidy.sh",
    );

    host.shell("sh tidy.sh");
    host.cli("undo").ok();

    assert_eq!(host.sh("cat notes.md"), "mine");
}

#[test]
fn a_deleted_project_comes_back_with_its_history() {
    let host = Played::new(
        "claude",
        "echo mine >notes.md; echo 'cd ..; rm -rf work' >tidy.sh",
    );
    let before = host.world.checkout_state(&host.work);

    let notice = host.shell("sh tidy.sh");
    assert!(!host.work.exists());
    let id = word_after(&notice, "agent-system undo ");
    host.world.undo(&host.world.home, &id).ok();

    assert_eq!(host.world.checkout_state(&host.work), before);
}

#[test]
fn where_nothing_can_be_saved_ordinary_work_goes_on_and_a_discard_stops() {
    let world = World::new();
    let work = world.workspace("git: {policy: {discard: allow}, snapshots: {unsaved: refuse}}");
    let host = Played::in_directory("claude", world, work, OPERATORS_WORK);
    let steps = host.world.state.join("runtime/steps");
    fs::remove_dir_all(&steps).unwrap();
    write(&steps, "no directory");

    let before = |tool: &str, arguments: Value| host.send(Moment::Before, tool, &arguments);
    assert!(!before("Write", json!({"file_path": "a.txt"})).contains("deny"));
    assert!(!before("Bash", json!({"command": "make"})).contains("deny"));
    assert!(before("Bash", json!({"command": "/usr/bin/git reset --hard"})).contains("deny"));
    host.send(Moment::After, "Bash", &json!({"command": "make"}));
    host.send(Moment::TurnEnd, "", &Value::Null);
}

#[test]
fn a_line_is_logged_with_its_step_and_recorded_without_its_secrets() {
    let host = Played::new("claude", OPERATORS_WORK);

    host.shell(&format!(
        "TOKEN={AGENT_TOKEN} DB_PASSWORD='a Kj8s-9wqP-x71Lm' /usr/bin/git checkout -q a.txt <<E\nKj8s-9wqP-x71Lm\nE"
    ));

    let step = host.world.latest_snapshot(&host.work);
    assert_eq!(host.world.list("log")[0]["snapshot"], step);
    host.world.assert_not_stored(AGENT_TOKEN);
    host.world.assert_not_stored("Kj8s-9wqP-x71Lm");
}

#[test]
fn an_undo_writes_nothing_through_a_link_that_it_has_put_back() {
    let host = Played::new(
        "claude",
        "mkdir ../outside; echo theirs >../outside/f; ln -s ../outside d",
    );
    host.shell("rm d && mkdir d");
    host.sh("echo mine >d/f");
    host.shell("rm d/f");

    host.cli("undo --session").code(1).says("d/f");
    assert_eq!(host.sh("cat ../outside/f"), "theirs");
}
