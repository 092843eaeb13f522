//! The real tool as our child: its status, its signals, and the notice.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::snapshots::Desk;
use crate::support::*;

/// Has `git reset` run these lines of shell in its place. They find the real git in `$git`.
fn wrap_reset(desk: &Desk, lines: &str) {
    let (real, wrapper) = (real_git(), desk.world.bin.join("git"));
    let real = real.display();

    std::fs::remove_file(&wrapper).unwrap();
    script(
        wrapper,
        &format!("git={real}; [ \"$1\" = reset ] || exec $git \"$@\"\n{lines}"),
    );
}

/// Starts a `git reset --hard` that runs `before`, does the reset, and waits. Returns once it has reset.
fn start_lingering_reset(desk: &Desk, before: &str) -> Child {
    let pid = desk.world.root.join("pid");
    wrap_reset(
        desk,
        &format!("{before}\n$git \"$@\"; echo $$ >../pid; while :; do sleep 0.05; done"),
    );

    let mut command = desk.world.shim(&desk.work, "git reset -q --hard");
    let child = command.stderr(Stdio::null()).spawn().unwrap();
    eventually(|| pid.exists() && read(&pid).ends_with('\n'));
    child
}

fn send(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id().try_into().unwrap()), signal).unwrap();
}

#[test]
fn the_notice_comes_after_the_commands_own_output() {
    let desk = Desk::new("echo mine >a.txt");
    let printed = desk.session("git reset --hard 2>&1").ok().stdout;
    let starts: Vec<&str> = printed.lines().map(|line| &line[..12]).collect();
    assert_eq!(starts, ["HEAD is now ", "agent-system"]);
}

#[test]
fn a_library_gets_no_notice() {
    let desk = Desk::new("echo mine >a.txt");
    assert_eq!(
        desk.session("perl -e 'system qw(git checkout-index -af)'")
            .ok()
            .both(),
        ""
    );
    desk.undo("").ok();
    assert_eq!(desk.read("a.txt"), "mine\n");
}

#[test]
fn a_signal_reaches_the_tool_and_its_status_is_ours() {
    let desk = Desk::new("echo mine >a.txt");
    let mut child = start_lingering_reset(&desk, "trap 'exit 42' TERM");

    send(&child, Signal::SIGTERM);
    assert_eq!(child.wait().unwrap().code(), Some(42));
    assert_eq!(
        desk.cli("log --json").ok().json()[0]["snapshot"],
        desk.latest()
    );
}

#[test]
fn a_tool_that_a_signal_ends_ends_us_alike() {
    let desk = Desk::new("echo mine >a.txt");
    let mut child = start_lingering_reset(&desk, "");

    send(&child, Signal::SIGTERM);
    assert_eq!(child.wait().unwrap().signal(), Some(Signal::SIGTERM as i32));
    assert_eq!(desk.count(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn if_we_are_killed_the_tool_ends_and_the_step_stands() {
    let desk = Desk::new("echo staged >a.txt; git add a.txt; echo mine >a.txt");
    let before = desk.state();
    let mut child = start_lingering_reset(&desk, "");
    assert_eq!(desk.count(), 0);

    send(&child, Signal::SIGKILL);
    child.wait().unwrap();
    let status = format!("/proc/{}/stat", read(desk.world.root.join("pid")).trim());
    eventually(|| !std::fs::read_to_string(&status).is_ok_and(|it| !it.contains(") Z ")));

    desk.undo("").ok();
    assert_eq!(desk.state(), before);
}

/// A reset removes the file, writes it again, and then replaces the index. A kill can come between any two.
#[test]
fn a_reset_that_is_killed_halfway_is_undone_exactly() {
    for (done_so_far, is_staged_lost) in [
        ("rm a.txt", false),
        (": >a.txt", false),
        ("echo a >a.txt", false),
        ("$git reset -q --hard", true),
    ] {
        let desk = Desk::new("echo staged >a.txt; git add a.txt; echo mine >a.txt");
        let before = desk.state();
        wrap_reset(&desk, &format!("{done_so_far}; kill -KILL $PPID $$"));

        let killed = desk.world.shim(&desk.work, "git reset --hard").finish();
        assert_eq!(killed.status.signal(), Some(Signal::SIGKILL as i32));

        let show = format!("snapshots {}", desk.latest());
        let shown = desk.cli(&show).ok().says("+mine").stdout;
        assert_eq!(shown.contains("+staged"), is_staged_lost, "{done_so_far}");

        desk.undo("").ok();
        assert_eq!(desk.state(), before, "{done_so_far}");
    }
}

#[test]
#[ignore = "needs strace"]
#[cfg(target_os = "linux")]
fn one_sync_puts_the_content_on_disk_before_the_tool_starts() {
    let desk = Desk::new("echo mine >a.txt");
    let mut strace = desk.world.command(tool("strace"), &desk.work);
    strace.args(["-fqq", "-y", "-e", "trace=fsync,fdatasync,execve"]);
    strace
        .arg(desk.world.shims.join("git"))
        .args(["reset", "-q", "--hard"]);
    let trace = strace
        .env("PATH", desk.world.shimmed_path())
        .finish()
        .ok()
        .stderr;

    let (before, _) = trace.rsplit_once(r#""reset", "-q", "--hard"]"#).unwrap();
    let synced: Vec<&str> = before
        .lines()
        .filter(|line| line.contains("sync("))
        .collect();
    assert!(
        matches!(synced[..], [only] if only.contains("/snapshots/_content/")),
        "{synced:#?}"
    );
}
