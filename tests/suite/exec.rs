//! An allowed call is the real tool's own: streams, terminal, signals and exit status.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::*;

#[test]
fn the_self_check_reads_nothing() {
    let world = World::new();
    for tool in ["git", "gh"] {
        assert_eq!(
            Command::new(world.shims.join(tool))
                .arg("--agent-system")
                .env_clear()
                .finish()
                .ok()
                .both(),
            "agent-system\n"
        );
    }
}

#[test]
fn streams_and_status_are_those_of_a_direct_run() {
    let world = World::new();
    let work = world.workspace("");
    // APFS takes no name that is not UTF-8.
    let name: &[u8] = match cfg!(target_os = "macos") {
        true => "caf\u{e9}.txt".as_bytes(),
        false => b"caf\xe9.txt",
    };
    write(work.join(OsStr::from_bytes(name)), b"\xff\x00\xfe");
    let lines: [&[&[u8]]; 8] = [
        &[b"status"],
        &[b"log", b"nonesuch"],
        &[b"hash-object", b"--stdin"],
        &[b"hash-object", name],
        &[b"add", b"-nv", name],
        &[b"diff", b"--no-index", b"a.txt", b"b.txt"],
        &[b"config", b"--list"],
        &[],
    ];
    for line in lines {
        let args = || line.iter().map(|arg| OsStr::from_bytes(arg));
        let direct = world
            .command(real_git(), &work)
            .args(args())
            .feed(b"piped\xff");
        let shimmed = world.shim(&work, "git").args(args()).feed(b"piped\xff");
        assert_eq!(
            (shimmed.status, shimmed.stdout, shimmed.stderr),
            (direct.status, direct.stdout, direct.stderr)
        );
    }
}

#[test]
fn a_terminal_stays_a_terminal() {
    let world = World::new();
    let work = world.workspace("");
    let shown = |mut git: Command| {
        git.args(["--no-pager", "log", "--oneline"])
            .env("TERM", "xterm");
        on_terminal(git, "").ok().stdout
    };
    let direct = shown(world.command(real_git(), &work));
    assert!(direct.contains('\x1b'));
    assert_eq!(shown(world.shim(&work, "git")), direct);
}

#[test]
fn an_interrupt_and_a_closed_pipe_end_it_by_their_signals() {
    let world = World::new();
    let work = world.workspace("");
    // A suite that runs as a background job inherits SIGINT as ignored, and no shell can undo that.
    let mut waiting = world
        .command("perl", &work)
        .args(["-e", "$SIG{INT} = 'DEFAULT'; exec @ARGV"])
        .arg(world.shims.join("git"))
        .args(["cat-file", "--batch-check"])
        .env("PATH", world.shimmed_path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = waiting.stdin.take().unwrap();
    std::io::Write::write_all(&mut stdin, b"HEAD\n").unwrap();
    BufReader::new(waiting.stdout.as_mut().unwrap())
        .read_line(&mut String::new())
        .unwrap();
    kill(Pid::from_raw(waiting.id() as i32), Signal::SIGINT).unwrap();
    drop(stdin);
    assert_eq!(
        waiting.wait().unwrap().signal(),
        Some(Signal::SIGINT as i32)
    );

    world.sh(&work, "seq 200000 >big; git add big");
    let mut writing = world
        .shim(&work, "git cat-file -p :big")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    drop(writing.stdout.take());
    assert_eq!(
        writing.wait().unwrap().signal(),
        Some(Signal::SIGPIPE as i32)
    );
}

/// Replaces the real git with a script that counts its runs.
fn count_runs(world: &World) -> impl Fn() -> usize {
    let log = world.root.join("runs");
    std::fs::remove_file(world.bin.join("git")).unwrap();
    script(
        world.bin.join("git"),
        &format!(
            "echo \"$*\" >>{}; exec {} \"$@\"",
            log.display(),
            real_git().display()
        ),
    );
    move || {
        let runs = read(&log).lines().count();
        write(&log, "");
        runs
    }
}

#[test]
fn a_local_read_starts_one_process_and_loads_no_credential() {
    let world = World::new();
    let work = world.workspace("environment: {dotenv: missing.env, op: abc}");
    let runs = count_runs(&world);
    for line in [
        "git status",
        "git log -1",
        "git diff",
        "git branch",
        "git config core.bare",
        "git config user.name",
        "git -C . rev-parse HEAD",
    ] {
        world.shim(&work, line).finish().ok();
        assert_eq!(runs(), 1, "{line}");
    }
}

#[test]
fn beside_another_wrapper_the_real_tool_runs_once_and_policy_applies() {
    let world = World::new();
    let work = world.workspace("");
    let runs = count_runs(&world);
    let (other, by_hand, copies) = (
        world.folder("other"),
        world.folder("by-hand"),
        world.folder("copies"),
    );
    let body = r#"IFS=:; for folder in $PATH; do [ "$folder" != "${0%/*}" ] && [ -x "$folder/git" ] && exec "$folder/git" "$@"; done"#;
    script(other.join("git"), body);
    symlink(world.bin.join("agent-system"), by_hand.join("git")).unwrap();
    world.sh(&copies, "cp ../bin/agent-system git");
    for ours in [&world.shims, &by_hand, &copies] {
        for order in [
            [ours, &other, ours],
            [&other, ours, &copies],
            [ours, &copies, &other],
        ] {
            let path = std::env::join_paths(order.into_iter().chain([&world.bin])).unwrap();
            let run = |args: &str| {
                world
                    .command(order[0].join("git"), &work)
                    .args(args.split(' '))
                    .env("PATH", &path)
                    .finish()
            };
            run("status").ok().says("On branch main");
            assert_eq!(runs(), 1, "{path:?}");
            run("config --global a.b c")
                .code(77)
                .says("git.config.global");
        }
    }
}

#[test]
fn a_missing_or_unusable_tool_has_its_own_status() {
    let world = World::new();
    let empty = world.folder("empty");
    let path = format!("{}::.:{}", world.shims.display(), empty.display());
    world
        .shim(&world.shims, "git status")
        .env("PATH", &path)
        .finish()
        .code(127)
        .says("the real `git` was not found");
    write(empty.join("git"), "");
    world
        .shim(&world.home, "git status")
        .env("PATH", &path)
        .finish()
        .code(126)
        .says("not executable");
    world
        .shim(&world.home, "git status")
        .env("AGENT_SYSTEM_HOPS", "99:0:")
        .finish()
        .code(126)
        .says("looping");
}

#[test]
#[ignore = "slow"]
fn fifty_thousand_arguments_are_judged() {
    let world = World::new();
    let work = world.workspace("");
    let many = |word: &'static str| (0..50_000).map(move |number| format!("{word}{number}"));
    world
        .shim(&work, "git log -1 --")
        .args(many("f"))
        .finish()
        .ok();
    let refusal = world
        .shim(&work, "git push origin")
        .args(many("+b"))
        .finish()
        .code(77)
        .says("git.push.force");
    assert!(refusal.stderr.len() < 2000);
    world
        .shim(&work, "git branch -D")
        .args(many("b"))
        .finish()
        .code(77)
        .says("git.branch.force-delete");
    world
        .shim(&work, "gh api -X DELETE repos/o/r")
        .args(many("-fk="))
        .finish()
        .code(77)
        .says("gh.repo.delete");
}
