//! Several agents in one work tree.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::*;

/// A session that stays live, and runs each line that it is given.
struct Live {
    shell: Child,
    said: PathBuf,
}

impl Live {
    fn start(world: &World, work: &Path, name: &str) -> Self {
        let mut run = world.cli(
            work,
            &format!("run --name {name} --email {name}@example.com -- sh"),
        );
        let shell = run
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut live = Self {
            shell,
            said: world.root.join(name),
        };
        live.run("true");
        live
    }

    /// Returns what it printed, and then its exit status.
    fn run(&mut self, line: &str) -> String {
        let file = self.said.display();
        let _ = std::fs::remove_file(&self.said);
        writeln!(
            self.shell.stdin.as_ref().unwrap(),
            "(sh -ec {}; echo $?) >{file}.new 2>&1; mv {file}.new {file}",
            shlex::try_quote(line).unwrap()
        )
        .unwrap();
        eventually(|| self.said.exists());
        read(&self.said).trim_end().to_owned()
    }

    /// As a host with hooks runs a line.
    fn tool_call(&mut self, work: &Path, line: &str) -> String {
        self.between_hooks("codex", work, ("Bash", json!({"command": line})), line)
    }

    fn between_hooks(
        &mut self,
        host: &str,
        work: &Path,
        (tool, input): (&str, Value),
        line: &str,
    ) -> String {
        let hook = |moment: &str| {
            let event = json!({"hook_event_name": moment, "session_id": "s", "tool_use_id": "t", "tool_name": tool, "cwd": work, "tool_input": input});
            format!(
                "echo {} | agent-system hook {host}",
                shlex::try_quote(&event.to_string()).unwrap()
            )
        };
        let decision = self.run(&hook("PreToolUse"));
        if decision.contains("deny") {
            return decision;
        }
        let said = self.run(line);
        self.run(&hook("PostToolUse"));
        said
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.shell.stdin.take();
        self.shell.wait().unwrap();
    }
}

const BOB: &str = "--name Bob --email bob@example.com";

/// Ann's session is live, has edited `a.txt` and has made `src/new.txt`.
fn beside_ann() -> (World, PathBuf, Live) {
    let world = World::new();
    let work = world.repository("work");
    world.real_git(&work, "branch other");
    let mut ann = Live::start(&world, &work, "Ann");
    ann.run("echo ann >a.txt; mkdir src; echo ann >src/new.txt");
    (world, work, ann)
}

#[test]
fn taking_a_live_sessions_work_names_it_and_the_way_on() {
    let (world, work, _ann) = beside_ann();

    for (line, verb, file) in [
        ("git reset --hard", "discard", "a.txt"),
        ("git checkout -- .", "discard", "a.txt"),
        ("git restore a.txt", "discard", "a.txt"),
        ("git clean -fd", "discard", "src/new.txt"),
        ("git stash", "stash", "a.txt"),
        ("cd src; git stash push -u -- .", "stash", "src/new.txt"),
        ("git commit -am all", "commit", "a.txt"),
        ("git switch other", "switch away from", "a.txt, src/new.txt"),
        (
            "git checkout -b new",
            "switch away from",
            "a.txt, src/new.txt",
        ),
        (
            "git add -A; git commit -m all",
            "commit",
            "a.txt, src/new.txt",
        ),
    ] {
        let asked = world
            .session(&work, BOB, line)
            .finish()
            .code(75)
            .says("git.others-work");
        asked
            .says(&format!(
                "it would {verb} the uncommitted work of the live session Ann ("
            ))
            .says(&format!(": {file} (git.others-work)"))
            .says("git worktree add");
    }
    assert_eq!(read(work.join("a.txt")), "ann\n");
}

#[test]
fn work_on_separate_files_runs_untouched() {
    let (world, work, mut ann) = beside_ann();
    let mut bob = Live::start(&world, &work, "Bob");

    for line in [
        "echo bob >b.txt; git add b.txt; git commit -qm bob",
        "echo again >b.txt; git restore b.txt 2>/dev/null; git checkout -q main",
        "echo again >b.txt; git stash push -q -- b.txt; git stash pop -q",
    ] {
        assert_eq!(bob.run(line), "0", "{line}");
    }
    assert_eq!(ann.run("git add a.txt src; git commit -qm ann"), "0");
    // Her version is committed now, so the next one is not hers.
    assert_eq!(bob.run("echo bob >a.txt; git commit -qam more"), "0");
}

#[test]
fn the_work_of_a_session_that_has_ended_is_free() {
    let (world, work, ann) = beside_ann();
    drop(ann);

    let committed = world
        .session(&work, BOB, "git add -A; git commit -qm all")
        .finish();

    assert_eq!(committed.ok().stderr, "");
}

#[test]
fn with_no_hook_a_file_is_claimed_by_adding_it() {
    let world = World::new();
    let work = world.repository("work");
    let [mut ann, mut bob] = ["Ann", "Bob"].map(|name| Live::start(&world, &work, name));
    ann.run("echo ann >a.txt; git add a.txt");

    let asked = bob.run("echo bob >b.txt; git add b.txt; git commit -m bob");

    assert!(
        asked.contains("session Ann") && asked.ends_with("75"),
        "{asked}"
    );
    assert_eq!(bob.run("git commit -qm bob -- b.txt"), "0");
}

#[test]
fn hooks_tell_who_wrote_what_and_stop_what_goes_past_the_shim() {
    let world = World::new();
    let work = world.repository("work");
    let [mut ann, mut bob] = ["Ann", "Bob"].map(|name| Live::start(&world, &work, name));
    bob.tool_call(&work, "echo bob >b.txt");
    ann.tool_call(&work, "echo ann >new.txt");
    let git = world.bin.join("git");

    for line in [
        "rm new.txt",
        &format!("{0} add -A && {0} commit -m all", git.display()),
    ] {
        let stopped = bob.tool_call(&work, line);
        assert!(
            stopped.contains("session Ann") && stopped.contains("git.others-work"),
            "{stopped}"
        );
    }
    assert_eq!(bob.tool_call(&work, "git commit -qam bob"), "0");

    write(work.join("draft.md"), "the operator's");
    let said = bob.tool_call(&work, "git add draft.md; git commit -qm draft");
    assert!(
        said.contains("the operator had changed: draft.md") && said.ends_with("\n0"),
        "{said}"
    );
}

#[test]
fn a_commit_that_sweeps_in_the_operators_files_runs_and_names_them_once() {
    let world = World::new();
    let work = world.repository("work");
    world.sh(&work, "echo theirs >draft.md; echo theirs >a.txt");

    let script = "echo mine >b.txt; git commit -qm own b.txt; git add -A; git commit -qm all
        echo mine >draft.md; git commit -qam later";
    let ran = world.session(&work, BOB, script).finish().ok();

    assert_eq!(
        ran.stderr,
        "agent-system: this commit also takes 2 files that the operator had changed: a.txt, draft.md\n"
    );
}

#[test]
fn a_session_says_when_another_is_live_in_its_work_tree() {
    let (world, work, _ann) = beside_ann();
    world.real_git(&work, "worktree add -q ../own");

    world
        .session(&work.join("src"), BOB, "true")
        .finish()
        .ok()
        .says("another session is live in this directory: Ann (");
    assert_eq!(
        world
            .session(
                &world.root.join("own"),
                BOB,
                "git commit -qm x --allow-empty; git switch -qc mine"
            )
            .finish()
            .ok()
            .stderr,
        ""
    );
}

#[test]
fn an_edit_tools_file_is_its_sessions() {
    let world = World::new();
    let work = world.repository("work");
    let [mut ann, mut bob] = ["Ann", "Bob"].map(|name| Live::start(&world, &work, name));
    bob.tool_call(&work, "touch own");
    let input = json!({"file_path": work.join("a.txt"), "content": "ann"});
    ann.between_hooks("claude", &work, ("Write", input), "echo ann >a.txt");

    let stopped = bob.tool_call(&work, "git stash");

    assert!(
        stopped.contains("session Ann") && stopped.contains("a.txt (git.others-work)"),
        "{stopped}"
    );
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs unshare"]
fn a_sandbox_that_hides_the_other_sessions_process_changes_nothing() {
    let (world, work, ann) = beside_ann();
    let sandboxed = "unshare --map-root-user --pid --fork --mount-proc git stash -q";

    world
        .session(&work, BOB, sandboxed)
        .finish()
        .code(75)
        .says("session Ann");
    drop(ann);
    world.session(&work, BOB, sandboxed).finish().ok();
}

#[test]
fn with_no_hook_a_stash_of_everything_asks_about_a_file_that_may_be_the_others() {
    let world = World::new();
    let work = world.repository("work");
    let [mut ann, mut bob] = ["Ann", "Bob"].map(|name| Live::start(&world, &work, name));
    ann.run("echo ann >a.txt");

    let asked = bob.run("git stash");

    assert!(
        asked.contains("what may be the uncommitted work of the live session Ann")
            && asked.ends_with("75"),
        "{asked}"
    );
}

#[test]
fn a_commit_of_anothers_work_that_was_let_through_stays_in_the_report() {
    let (world, work, _ann) = beside_ann();
    world
        .session(
            &work,
            &format!("{BOB} --approvals full"),
            "git commit -qam all; git add b.txt",
        )
        .finish()
        .ok();

    let summary = world.list("log --summary --session Bob").remove(0);

    assert_eq!(
        super::lines_about(&summary, "others-work"),
        ["`git commit -qam all` was let through (git.others-work)"]
    );
}

#[test]
fn a_session_cannot_take_back_a_live_neighbours_work() {
    let (world, work, mut ann) = beside_ann();
    ann.run("git stash -q; git stash pop -q");

    let undo = "agent-system undo --session Ann";
    let refused = world.session(&work, BOB, undo).finish();
    refused.code(77).says("the work of the live session Ann");
    assert_eq!(read(work.join("a.txt")), "ann\n");

    drop(ann);
    world.session(&work, BOB, undo).finish().ok();
    assert_eq!(read(work.join("a.txt")), "a\n");
}
