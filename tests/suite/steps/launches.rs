//! `run` takes a checkpoint at each end of a session, and is not otherwise noticed as the program's parent.

use std::os::unix::process::ExitStatusExt;

use serde_json::json;

use crate::support::*;

#[test]
fn with_no_hook_a_whole_session_comes_back() {
    let world = World::new();
    let work = world.workspace("");
    write(work.join("notes.md"), "mine");
    let before = world.checkout_state(&work);

    let script = "rm notes.md; echo new >a.txt; git commit -qam work; git tag v1; exit 3";
    world
        .session(&work, "", script)
        .finish()
        .code(3)
        .says("notes.md");
    world.undo(&work, "--session").ok();

    assert_eq!(world.checkout_state(&work), before);
}

#[test]
fn a_starting_directory_that_is_no_repository_comes_back_even_if_it_is_deleted() {
    let world = World::new();
    let work = world.folder("plain");
    write(work.join("notes.md"), "mine");

    let ended = world.session(&work, "", "cd ..; rm -r plain").finish().ok();
    world
        .undo(
            &world.home,
            &word_after(&ended.stderr, "agent-system undo "),
        )
        .ok();

    assert_eq!(read(work.join("notes.md")), "mine");
}

#[test]
fn a_hosts_session_has_the_call_that_it_was_killed_in_and_not_its_wait_for_a_prompt() {
    let world = World::new();
    let work = world.repository("work");
    write(work.join("notes.md"), "mine");
    let start = json!({"hook_event_name": "SessionStart", "cwd": work});
    let call = hooks::event("codex", &work, "make");
    let played = format!(
        "echo operator >b.txt; echo '{start}' | agent-system hook codex
        echo '{call}' | agent-system hook codex; rm notes.md; kill -KILL $$"
    );
    script(world.bin.join("codex"), &played);

    world.cli(&work, "run -- codex").finish().fails();
    world.undo(&work, "--session").ok();

    assert_eq!(world.sh(&work, "cat b.txt notes.md"), "operator\nmine");
}

#[test]
fn a_session_that_loses_nothing_ends_in_silence() {
    let world = World::new();
    let work = world.repository("work");

    world
        .session(&work, "", "echo new >a.txt; echo new >new.txt")
        .finish()
        .ok()
        .hides("undo");
}

#[test]
fn a_start_that_cannot_be_saved_stops_only_a_manifest_that_says_so() {
    for (settings, code) in [("", 0), ("git: {snapshots: {unsaved: refuse}}", 77)] {
        let world = World::new();
        let work = world.workspace(settings);
        write(world.state.join("runtime/steps"), "no directory");

        world
            .session(&work, "", "true")
            .finish()
            .code(code)
            .says("cannot be saved");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_parent_does_not_hold_the_operators_token() {
    let mut world = World::new();
    let work = world.workspace("");
    world.set("GH_TOKEN", OPERATOR_TOKEN);

    let seen = world
        .session(&work, "", "cat /proc/$PPID/environ")
        .finish()
        .ok();

    seen.says("AGENT_SYSTEM_SESSION").hides(OPERATOR_TOKEN);
}

#[test]
fn a_signal_reaches_the_program_and_its_death_is_ours() {
    let world = World::new();
    let work = world.repository("work");

    for (name, number) in [("TERM", 15), ("HUP", 1)] {
        let trapped =
            format!("trap 'exit 7' {name}; kill -{name} $PPID; while :; do sleep 0.05; done");
        world.session(&work, "", &trapped).finish().code(7);

        let killed = world
            .session(&work, "", &format!("kill -{name} $$"))
            .finish();
        assert_eq!(killed.status.signal(), Some(number));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_parent_that_ignores_sigchld_stops_nothing_and_passes_that_on() {
    let world = World::new();
    let work = world.workspace("git: {policy: {discard: allow}}");
    write(work.join("a.txt"), "mine");
    let ignoring = |line: &str| {
        let mut command = world.command("env", &work);
        command.arg("--ignore-signal=CHLD").args(line.split(' '));
        command.env("PATH", world.shimmed_path()).finish().ok()
    };

    ignoring("git reset -q --hard").says("agent-system undo");
    ignoring("agent-system undo");
    assert_eq!(read(work.join("a.txt")), "mine");

    let ignored = "grep SigIgn /proc/self/status";
    assert_eq!(
        ignoring(&format!("agent-system run -- {ignored}")).stdout,
        ignoring(ignored).stdout
    );
}

#[test]
#[ignore = "needs tmux"]
fn a_job_can_be_suspended_continued_and_interrupted() {
    let world = World::new();
    let work = world.repository("work");
    // The second is how a full-screen host suspends itself.
    script(
        work.join("job"),
        "echo first$((1)); read a; echo second$a; kill -STOP $$; echo third$a; read a",
    );
    let screen = Screen::start(&world, &work, "bash --norc -i");
    let stops = |count: usize| screen.until(|| screen.text().matches("Stopped").count() == count);

    screen.press(&["agent-system run -- ./job", "Enter"]);
    screen.shows("first1").press(&["C-z"]);
    stops(1);
    screen.press(&["fg", "Enter", "2", "Enter"]);
    screen.shows("second2");
    stops(2);
    screen.press(&["fg", "Enter"]);
    screen.shows("third2").press(&["C-c"]);
    screen.shows("^C").press(&["echo status$?", "Enter"]);
    screen.shows("status130");
}
