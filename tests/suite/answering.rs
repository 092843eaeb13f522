//! The operator's side of an `ask`.

use std::path::PathBuf;

use crate::support::*;

const PRUNE: &str = "git gc -q --prune=now";
const EXPIRE: &str = "git reflog expire --expire=now --all";

fn asking() -> (World, PathBuf) {
    let world = World::new();
    let work = world.workspace(ASKING);
    (world, work)
}

#[test]
#[ignore = "needs tmux"]
fn watch_rings_and_asks_about_each_request_as_it_comes() {
    let (world, work) = asking();
    let screen = Screen::start(&world, &world.home, "agent-system requests --watch");
    screen.shows("waiting for requests");

    world.ask(&work, PRUNE);
    screen
        .shows("Approve this command once?")
        .press(&["y", "Enter"]);
    screen.shows("approved");
    world.ask(&work, EXPIRE);
    screen.shows("reflog expire").press(&["n", "Enter"]);
    screen.shows("denied");

    assert!(screen.has_rung());
    world.shim(&work, PRUNE).finish().ok();
    assert!(world.list("requests").is_empty());
}

#[test]
fn a_bare_approve_walks_the_queue() {
    let (world, work) = asking();
    world.ask(&work, PRUNE);
    world.ask(&work, EXPIRE);

    on_terminal(world.cli(&work, "approve"), "y\ny\n").ok();

    world.shim(&work, PRUNE).finish().ok();
    world.shim(&work, EXPIRE).finish().ok();
}

#[test]
fn the_start_of_an_id_is_enough() {
    let (world, work) = asking();
    let id = request_id(&world.ask(&work, PRUNE));

    on_terminal(world.cli(&work, &format!("approve {}", &id[..3])), "y\n").ok();

    world.shim(&work, PRUNE).finish().ok();
}

#[test]
fn deny_all_clears_the_queue() {
    let (world, work) = asking();
    world.ask(&work, PRUNE);
    world.ask(&work, EXPIRE);

    world
        .cli(&work, "deny --all")
        .finish()
        .ok()
        .says("2 requests");

    assert!(world.list("requests").is_empty());
}

#[test]
fn a_reason_reaches_the_retry_and_the_log() {
    let (world, work) = asking();
    let id = request_id(&world.ask(&work, PRUNE));

    world
        .cli(&work, &format!("deny {id} --reason 'not on a Friday'"))
        .finish()
        .ok();

    world
        .shim(&work, PRUNE)
        .finish()
        .code(77)
        .says("not on a Friday");
    assert!(world.list("requests").is_empty());
    assert_eq!(
        world.list("log --decision deny")[0]["reason"],
        "not on a Friday"
    );
}

#[test]
fn wait_ends_with_75_at_its_time_limit() {
    let (world, work) = asking();
    let asked = world.ask(&work, PRUNE);

    let id = word_after(&asked, "agent-system wait ");
    world
        .session(&work, "", &format!("agent-system wait {id} --timeout 0"))
        .finish()
        .code(75)
        .says("not been answered");
}

#[test]
fn wait_ends_with_the_answer() {
    let (world, work) = asking();

    for (line, answer, code) in [(PRUNE, "approve", 0), (EXPIRE, "deny", 77)] {
        let id = request_id(&world.ask(&work, line));
        let mut waiting = world.cli(&work, &format!("wait {id}")).spawn().unwrap();

        on_terminal(world.cli(&work, &format!("{answer} {id}")), "y\n").ok();

        assert_eq!(waiting.wait().unwrap().code(), Some(code));
    }
}

#[test]
fn always_covers_one_rule_for_one_agent_until_it_is_withdrawn() {
    let (world, work) = asking();
    let other = world.repository("other");
    world.install(
        &other,
        &format!("{BOT}{ASKING}").replace("id: bot", "id: other"),
    );

    approve(&world, &world.ask(&work, PRUNE), "--always").says("git.gc.prune: any command where");

    for _ in 0..2 {
        world.shim(&work, "git gc --prune=all").finish().ok();
    }
    world.ask(&work, EXPIRE);
    world.ask(&other, PRUNE);

    let id = world.list("approvals")[0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    world
        .cli(&work, &format!("approvals --withdraw {id}"))
        .finish()
        .ok();
    world.ask(&work, PRUNE);
}

#[test]
fn always_never_lifts_a_denial() {
    let (world, work) = asking();
    approve(&world, &world.ask(&work, PRUNE), "--always");

    world.install(&work, BOT);

    world
        .shim(&work, PRUNE)
        .finish()
        .code(77)
        .says("git.gc.prune");
}

#[test]
fn a_notification_gets_the_request_as_text_and_no_secret_and_delays_nothing() {
    let world = World::new();
    let note = world.root.join("note");
    let body = format!(
        "{{ echo \"$# $*\"; env; }} >{0}.new; mv {0}.new {0}; sleep 20; exit 1",
        note.display()
    );
    script(world.bin.join("tell"), &body);
    let work = world.workspace(&format!("{ASKING}approvals: {{notify: [tell, title]}}"));

    world.ask(&work, "git -c 'x.y=$(touch run)\x1b[2J' gc --prune=now");

    eventually(|| note.exists());
    let note = read(&note);
    assert!(
        note.starts_with("2 title ") && note.contains("$(touch run)"),
        "{note}"
    );
    assert!(note.contains(world.list("requests")[0]["id"].as_str().unwrap()));
    assert!(!note.contains(AGENT_TOKEN) && !note.contains('\x1b') && !work.join("run").exists());
}

#[test]
fn a_notifier_that_is_missing_fails_no_call() {
    let world = World::new();
    let work = world.workspace(&format!("{ASKING}approvals: {{notify: [no-such-program]}}"));

    world.ask(&work, PRUNE);

    assert_eq!(world.list("requests").len(), 1);
}

#[test]
fn a_requests_text_cannot_steer_the_terminal() {
    let (world, work) = asking();
    world.ask(
        &work,
        "git -c 'x.y=\x1b]0;title\x07\r\u{202e}' gc --prune=now",
    );

    for words in ["requests", "log", "log --summary", "approve"] {
        let shown = on_terminal(world.cli(&work, words), "\n").ok();
        shown
            .says("title")
            .hides("\x1b]")
            .hides("\x07")
            .hides("\u{202e}");
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_question_that_was_left_open_does_not_overrule_a_denial() {
    let world = World::new();
    let work = world.workspace(ASKING);
    world.ask(&work, "git gc --prune=now");
    let screen = Screen::start(&world, &work, "agent-system approve");
    screen.shows("Approve this command once?");

    world.cli(&work, "deny --all --reason no").finish().ok();
    screen.press(&["y", "Enter"]);

    screen.shows("EXIT");
    world
        .shim(&work, "git gc --prune=now")
        .finish()
        .code(77)
        .says("the operator denied");
}

/// The requests of `bot` and of `other`, and the workspace of `bot`.
fn two_agents_asking() -> (World, PathBuf, [String; 2]) {
    let (world, work) = asking();
    let other = world.repository("other");
    let manifest = format!("{BOT}{ASKING}").replace("id: bot", "id: other");
    world.install(&other, &manifest);

    let ids = [&work, &other].map(|it| request_id(&world.ask(it, PRUNE)));
    (world, work, ids)
}

#[test]
fn the_queue_can_be_limited_to_one_agent() {
    let (world, work, [bots, others]) = two_agents_asking();
    let cli = |words: &str| world.cli(&work, words).finish().ok();

    cli("requests --agent other").says(&others).hides(&bots);
    cli("deny --all --agent other").says("1 request");
    cli("requests").says(&bots).hides(&others);
}

#[test]
fn an_agent_cannot_answer_for_the_operator_to_another() {
    let (world, work, [bots, others]) = two_agents_asking();
    let as_bot = |script: &str| world.session(&work, "", script).finish();

    as_bot(&format!("agent-system deny {others} --reason no"))
        .code(77)
        .says("another agent's");
    as_bot("agent-system deny --all").ok().says("1 request");

    let left = world.cli(&work, "requests").finish();
    left.says(&others).hides(&bots);
}

#[test]
fn an_agent_that_waits_is_told_when_the_operator_has_run_its_command() {
    let (world, work) = asking();
    let asked = world.ask(&work, PRUNE);
    approve(&world, &asked, "--run").ok();

    let wait = format!("wait {}", request_id(&asked));
    world
        .cli(&work, &wait)
        .finish()
        .ok()
        .says("do not run it again");
    let report = world
        .cli(&work, &format!("{wait} --json"))
        .finish()
        .ok()
        .json();
    assert_eq!(report["was_run"], true);
}

#[test]
fn nothing_is_approved_for_the_rest_of_a_session_that_has_ended() {
    let world = World::new();
    let work = world.workspace("git: {policy: {write: ask}}");
    let asked = world.session(&work, "", "git tag v1").finish().code(75);

    approve(&world, &asked.stderr, "--session")
        .ok()
        .says("Approve this command once?");
}
