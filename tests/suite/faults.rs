//! Load, kills and broken surroundings: each ends in the right result or a clear refusal.

use std::os::unix::fs::symlink;
#[cfg(target_os = "linux")]
use std::process::Command;

use serde_json::Value;

#[cfg(target_os = "linux")]
use crate::support::tasks::Desk;
use crate::support::*;

#[test]
#[ignore = "slow, and needs gh"]
fn a_fleet_from_cold_state_never_mixes_tokens_or_loses_a_line() {
    let (mut world, github) = World::with_github();
    let folders: Vec<_> = (0..8)
        .map(|agent| world.repository(&format!("a{agent}")))
        .collect();
    for (agent, folder) in folders.iter().enumerate() {
        github.accept(&format!("ghp_token{agent}"), &format!("a{agent}"));
        world.set(&format!("TOKEN_{agent}"), format!("ghp_token{agent}"));
        write(
            folder.join("agent.yaml"),
            format!(
                "schema-version: 1\nagent: {{id: a{agent}}}\ngithub: {{username: a{agent}, token: TOKEN_{agent}, verify-cache: 1h, policy: {{destructive: ask}}}}"
            ),
        );
    }
    in_parallel(&folders, 8, |folder| {
        world.cli(folder, "install").finish().ok()
    });
    let calls: Vec<usize> = (0..2000).collect();
    let logged = in_parallel(&calls, 64, |call| {
        let agent = call % 8;
        let (line, code) = match call / 8 % 10 {
            0 => (format!("gh api repos/a{agent}/r/issues -f title={call}"), 0),
            1 | 2 => (format!("git tag t{call}"), 0),
            3 | 4 => (format!("gh repo delete {}", call % 40), 75),
            5 | 6 => ("git config --global a.b c".to_owned(), 77),
            _ => ("git status".to_owned(), 0),
        };

        // Under this load a login check can run out of time. That is logged, and says to try again.
        for attempt in 1..10 {
            let run = world.shim(&folders[agent], &line).finish();
            if run.status.code() != Some(69) {
                run.code(code);
                return if line == "git status" { 0 } else { attempt };
            }
        }
        panic!("the login was never checked for {line}");
    });
    let posts: Vec<_> = github
        .take()
        .into_iter()
        .filter(|request| request.method == "POST")
        .collect();
    assert!(
        posts.len() == 200
            && posts
                .iter()
                .all(|post| post.path.split('/').nth(2) == post.login.as_deref())
    );
    assert_eq!(
        world
            .sh(&world.state, "cat log/*")
            .lines()
            .flat_map(serde_json::from_str::<Value>)
            .count(),
        logged.iter().sum::<usize>()
    );
    for file in files_below(&world.state).iter().filter(|file| {
        file.extension()
            .is_some_and(|extension| extension == "json")
    }) {
        assert_eq!(
            serde_json::from_str::<Value>(&read(file)).unwrap()["version"],
            1,
            "{file:?}"
        );
    }
}

/// Runs `command` with a fault injected into the `nth` of these system calls. False once it makes fewer than that.
#[cfg(target_os = "linux")]
fn with_fault(
    world: &World,
    command: &Command,
    calls: &str,
    fault: &str,
    nth: usize,
) -> Option<Finished> {
    let trace = world.root.join("trace");
    let mut strace = world.command(tool("strace"), command.get_current_dir().unwrap());
    strace.args([
        "-qq",
        "-o",
        trace.to_str().unwrap(),
        "-e",
        &format!("trace={calls},execve"),
        "-e",
        &format!("inject={calls}:{fault}:when={nth}"),
    ]);
    let run = strace
        .arg(command.get_program())
        .args(command.get_args())
        .envs(
            command
                .get_envs()
                .map(|(name, value)| (name, value.unwrap())),
        )
        .finish();
    // What happens after the exec is the real tool's affair.
    let ours = read(&trace).split("execve(").nth(1).unwrap().to_owned();
    (ours.contains("INJECTED") || ours.contains("killed by SIGKILL")).then_some(run)
}

#[cfg(target_os = "linux")]
const WRITES: [&str; 6] = [
    "write",
    "?rename,?renameat,?renameat2",
    "?mkdir,?mkdirat",
    "?unlink,?unlinkat",
    "?copy_file_range",
    "wait4",
];

/// Calls `attempt` with a kill at each system call that changes anything, or that waits for a git which does.
#[cfg(target_os = "linux")]
fn at_every_step(attempt: impl Fn(&dyn Fn(&World, &Command) -> bool) -> bool + Sync) {
    let kills = in_parallel(&WRITES, 2, |calls| {
        (1..)
            .take_while(|nth| {
                attempt(&|world, command| {
                    with_fault(world, command, calls, "signal=KILL", *nth).is_some()
                })
            })
            .count()
    });
    assert!(kills.iter().sum::<usize>() > 3, "{kills:?}");
}

#[test]
#[ignore = "needs strace"]
#[cfg(target_os = "linux")]
fn a_kill_while_saving_harms_nothing_and_lists_no_half_snapshot() {
    at_every_step(|killed| {
        let world = World::new();
        let work = world.workspace("git: {policy: {discard: allow}}");
        world.sh(
            &work,
            "echo staged >a.txt; git add a.txt; echo edited >a.txt",
        );
        if !killed(&world, &world.shim(&work, "git reset --hard")) {
            return false;
        }
        // git is killed with us, perhaps halfway. It then leaves its locks, and says itself to remove them.
        world.sh(&work, "find .git -name '*.lock' -delete");
        let on_disk = || world.sh(&work, "cat a.txt || true");
        let in_index = || world.sh(&work, "git show :a.txt; git fsck");
        let is_whole = || on_disk() == "edited" && in_index() == "staged";

        // A kill that comes once the reset has begun leaves its step open.
        let was_reset = !is_whole();
        let listed = world.snapshots(&work);
        assert_eq!(listed.len(), usize::from(was_reset));

        for snapshot in listed {
            let show = format!("snapshots {}", snapshot["id"]);
            let shown = world.cli(&work, &show).finish().ok().says("+edited");
            // git writes the index last, so it may have died with the staged content still there.
            assert_eq!(shown.stdout.contains("+staged"), in_index() != "staged");
        }
        if was_reset {
            world.undo(&work, "").ok();
        }
        assert!(is_whole());
        world
            .session(&work, "", "git reset --hard; agent-system undo")
            .finish()
            .ok();
        assert!(is_whole());
        true
    });
}

#[test]
#[ignore = "needs gh and strace"]
#[cfg(target_os = "linux")]
fn after_a_kill_during_any_state_write_the_next_call_works() {
    for (line, code) in [
        ("install", 0),
        ("run -- git branch -D x", 75),
        ("tool gh -- repo delete", 75),
        ("tool gh -- api meta", 0),
    ] {
        at_every_step(|killed| {
            let (world, _github) = World::with_github();
            let work = world.repository("work");
            write(
                work.join("agent.yaml"),
                format!("{BOT}  verify-cache: 1h\n  policy: {{destructive: ask}}"),
            );
            if line != "install" {
                world.cli(&work, "install").finish().ok();
            }
            let was_killed = killed(&world, &world.cli(&work, line));
            world.cli(&work, line).finish().code(code);
            world
                .session(
                    &work,
                    "",
                    "git commit --allow-empty -m x; agent-system log; agent-system requests",
                )
                .finish()
                .ok();
            was_killed
        });
    }
}

#[test]
#[ignore = "needs strace"]
#[cfg(target_os = "linux")]
fn landing_can_be_run_again_after_a_kill_at_any_step() {
    at_every_step(|killed| {
        let desk = Desk::new();
        desk.task("adopt ../origin").ok();
        desk.approved("t", "echo new >new.txt");
        let was_killed = killed(
            &desk.world,
            &desk.world.cli(&desk.world.home, "task land t"),
        );
        desk.task("land t").ok();
        assert_eq!(
            (
                desk.merges(),
                desk.world
                    .sh(&desk.origin, "cat new.txt; git status --porcelain")
            ),
            (1, "new".to_owned())
        );
        was_killed
    });
}

#[test]
#[ignore = "needs strace"]
#[cfg(target_os = "linux")]
fn on_a_full_disk_nothing_is_discarded_unsaved() {
    let world = World::new();
    let work = world.workspace("git: {policy: {discard: allow}}");
    let mut refusals = 0;
    for calls in &WRITES[..3] {
        for nth in 1.. {
            write(work.join("a.txt"), "edited");
            let Some(run) = with_fault(
                &world,
                &world.shim(&work, "git checkout a.txt"),
                calls,
                "error=ENOSPC",
                nth,
            ) else {
                break;
            };
            if run.status.success() {
                world.cli(&work, "undo").finish().ok();
            } else {
                run.says("No space left").says("free some disk space");
                refusals += 1;
            }
            assert_eq!(read(work.join("a.txt")), "edited");
        }
    }
    assert!(refusals > 2);
}

#[test]
fn broken_state_stops_an_agents_writes_clearly_and_never_its_reads() {
    for (damage, cause) in [
        ("echo '{' >agents/bot/agent.json", "corrupt"),
        ("echo '{' | tee workspaces/*", "corrupt"),
        (
            "sed -i.old 's/\"version\":1/\"version\":9/' agents/bot/agent.json",
            "newer agent-system",
        ),
        (
            "mv agents/bot/agent.json ../moved; ln -s ../../../moved agents/bot/agent.json",
            "symlink",
        ),
        (
            "mkdir log; ln -s ../../work/a.txt log/routine.jsonl",
            "symlink",
        ),
        ("chmod 666 agents/bot/agent.json", "chmod"),
        ("chmod 777 .", "chmod"),
    ] {
        let world = World::new();
        let work = world.workspace("");
        world.sh(&world.state, damage);
        world
            .shim(&work, "git commit --allow-empty -m x")
            .finish()
            .code(78)
            .says(cause);
        for line in ["git status", "git log"] {
            assert_eq!(world.shim(&work, line).finish().ok().stderr, "", "{damage}");
        }
        assert_eq!(read(work.join("a.txt")), "a\n");
        if cause == "corrupt" {
            world.cli(&work, "install").finish().ok();
            world
                .shim(&work, "git commit --allow-empty -m x")
                .finish()
                .ok();
        }
    }
}

#[test]
fn a_missing_home_or_working_directory_is_survived() {
    let world = World::new();
    let work = world.workspace("");
    for home in [None, Some("/nonexistent"), Some("/dev/null")] {
        let call = |line: &str| {
            let mut command = world.shim(&work, line);
            command
                .env_remove("HOME")
                .envs(home.map(|home| ("HOME", home)))
                .finish()
        };
        call("git status").ok();
        call("git commit --allow-empty -m x").ok();
    }
    let without_state = |line: &str| {
        world
            .shim(&world.repository("other"), line)
            .env("AGENT_SYSTEM_HOME", "/dev/null/state")
            .finish()
    };
    without_state("git tag works").ok();
    world
        .cli(&work, "install")
        .env("AGENT_SYSTEM_HOME", "/dev/null/state")
        .finish()
        .code(78)
        .says("AGENT_SYSTEM_HOME");

    let gone = |line: &str| {
        world
            .command("sh", &world.folder("gone"))
            .args(["-c", &format!("rmdir $PWD; {line}")])
            .env("PATH", world.shimmed_path())
            .finish()
    };
    gone("git --version").ok();
    gone("git init").code(78).says("no longer exists");
    gone(&format!(
        "git -C {} commit --allow-empty -m x",
        work.display()
    ))
    .ok();

    symlink(&world.state, world.root.join("link")).unwrap();
    chmod(&world.state, 0o755);
    world
        .shim(&work, "git add .")
        .env("AGENT_SYSTEM_HOME", world.root.join("link"))
        .finish()
        .ok();
}

#[test]
fn replacing_the_binary_breaks_no_running_call() {
    let world = World::new();
    let work = world.workspace("");
    let reinstall = "for _ in 1 2 3 4 5 6; do cp agent-system new; mv new agent-system; ./agent-system shims; done";
    std::thread::scope(|scope| {
        let installer = scope.spawn(|| world.sh(&world.bin, reinstall));
        while !installer.is_finished() {
            world
                .session(&work, "", "git status; git commit --allow-empty -m x")
                .finish()
                .ok();
        }
    });
}
