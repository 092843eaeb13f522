//! A session keeps its shims, its agent and its approval mode, whatever is started in it.

use crate::support::*;

#[test]
#[ignore = "needs zsh"]
fn a_login_shell_that_builds_its_path_anew_has_the_shims() {
    let world = World::new();
    let work = world.workspace("");
    for profile in [".profile", ".zprofile"] {
        write(
            world.home.join(profile),
            "PATH=/usr/bin:/bin; echo profile read\n",
        );
    }

    for shell in ["bash", "zsh"] {
        let found = world
            .session(&work, "", &format!("{shell} -lc 'command -v git'"))
            .finish()
            .ok();
        assert_eq!(
            found.text(),
            format!("profile read\n{}/git", world.shims.display())
        );
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_login_bash_in_the_guarded_shell_has_the_shims() {
    let mut world = World::new();
    let work = world.workspace("");
    world.set("SHELL", "/bin/bash");
    write(
        world.home.join(".bashrc"),
        "own() { echo own prompt; }; PROMPT_COMMAND=own",
    );
    write(
        world.home.join(".profile"),
        "PATH=/usr/bin:/bin; PS1='login> '",
    );
    let screen = Screen::start(&world, &work, "agent-system run");

    screen.shows("own prompt").press(&["bash -l", "Enter"]);
    screen.shows("login>").press(&["command -v git", "Enter"]);

    screen.shows(&format!("{}/git", world.shims.display()));
    assert!(!screen.text().contains("not found"));
}

#[test]
fn run_warns_of_a_login_shell_that_it_cannot_arrange() {
    let mut world = World::new();
    let work = world.workspace("");
    write(world.home.join(".profile"), "PATH=/usr/bin:/bin\n");
    world.set("SHELL", "/bin/dash");

    world
        .session(&work, "", "true")
        .finish()
        .ok()
        .says("loses the shims");
}

#[test]
#[ignore = "needs tmux"]
fn a_window_of_a_tmux_that_began_in_a_session_is_told_why_it_cannot_approve() {
    let world = World::new();
    let work = world.workspace(ASKING);

    // The operator's own window is a child of the server that the session started.
    let tmux = "tmux -S ../socket -f /dev/null";
    let start = format!("agent-system run -- {tmux} new-session -d 'exec sleep 60'");
    let window = format!("{tmux} new-session 'agent-system approve; exec sleep 60'");
    let screen = Screen::start(&world, &work, &format!("{start}; {window}"));

    screen.shows("a tmux or screen server");
    world.sh(&work, "tmux -S ../socket kill-server");
}

#[cfg(target_os = "linux")]
mod in_pid_namespaces {
    use super::*;

    const UNSHARE: &str = "unshare --map-root-user --pid --fork --mount-proc";

    #[test]
    #[ignore = "needs unshare"]
    fn two_that_start_at_once_never_mix() {
        let world = World::new();
        let work = world.workspace("");
        world.install(
            &world.folder("second"),
            "schema-version: 1\nagent: {id: second}",
        );

        let agents = ["bot", "second"].repeat(10);
        in_parallel(&agents, agents.len(), |agent| {
            let line = format!(
                "{UNSHARE} agent-system run --agent {agent} -- agent-system explain --json -- git status"
            );
            let report = world
                .command("/bin/sh", &work)
                .args(["-c", &line])
                .finish()
                .ok()
                .json();
            assert_eq!(report["agent"], *agent);
        });
    }

    #[test]
    #[ignore = "needs unshare"]
    fn a_sandbox_keeps_the_approval_mode() {
        let world = World::new();
        let work = world.workspace(ASKING);
        let script = format!("{UNSHARE} git gc -q --prune=now");

        world
            .session(&work, "--approvals full", &script)
            .finish()
            .ok();
        world
            .session(&work, "", &script)
            .finish()
            .code(75)
            .says("git.gc.prune");
    }

    #[test]
    #[ignore = "needs gh and unshare"]
    fn a_sandbox_with_read_only_state_is_named_and_help_still_works() {
        let (world, _github) = World::with_github();
        let work = world.workspace("");
        let in_sandbox = |line: &str| {
            let inside =
                format!("mount --bind -o ro $AGENT_SYSTEM_HOME $AGENT_SYSTEM_HOME; {line}");
            world
                .session(&work, "", &format!("{UNSHARE} sh -ec '{inside}'"))
                .finish()
        };

        in_sandbox("gh --version; git status").ok();
        in_sandbox("git commit --allow-empty -m x")
            .fails()
            .says("sandbox");
    }
}
