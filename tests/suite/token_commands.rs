//! `github.token.from-command`, and the broker that keeps its answer for a session.

use std::path::PathBuf;

use crate::support::*;

const MANIFEST: &str = "schema-version: 1\nagent: {id: bot, name: Bot, email: bot@example.com}\n\
    github: {username: bot, token: {from-command: [store, 'show $HOME; x']}}";

/// The store prints the file `token`, and notes in `trips` what it was told.
fn with_store() -> (World, GitHub, PathBuf) {
    let (world, github, work) = operators_machine("");
    write(
        world.root.join("token"),
        format!("{AGENT_TOKEN}\nnotes: more\n"),
    );
    write(world.root.join("trips"), "");
    let body = format!(
        "cd {}; echo \"$1|$AGENT_SYSTEM_GITHUB_HOST|$AGENT_SYSTEM_ACCESS|$(cat)\" >>trips; cat token",
        world.root.display()
    );
    script(world.bin.join("store"), &body);
    world.install(&work, MANIFEST);
    (world, github, work)
}

fn trips(world: &World) -> Vec<String> {
    read(world.root.join("trips"))
        .lines()
        .map(str::to_owned)
        .collect()
}

#[test]
#[ignore = "needs gh"]
fn the_command_gets_no_shell_and_no_stdin_and_is_told_what_the_token_is_for() {
    let (world, github, work) = with_store();

    world.shim(&work, "gh api user").feed("typed").ok();
    world
        .shim(&work, "gh api repos/o/r/issues -f title=t")
        .finish()
        .ok();

    assert_eq!(
        trips(&world),
        [
            "show $HOME; x|github.com|read|",
            "show $HOME; x|github.com|write|"
        ]
    );
    github.assert_only("bot");
    world.assert_not_stored(AGENT_TOKEN);
}

#[test]
#[ignore = "needs gh"]
fn local_work_and_a_refusal_never_run_it() {
    let (world, _github, work) = with_store();

    let script =
        "git status; git commit --allow-empty -m x; gh --version; ! gh repo delete o/r --yes";
    world.session(&work, "", script).finish().ok();

    assert_eq!(trips(&world), [""; 0]);
}

#[test]
#[ignore = "needs gh"]
fn a_failure_gives_its_last_words_masked_and_nothing_else_is_tried() {
    let (world, github, work) = with_store();
    script(
        world.bin.join("store"),
        &format!("echo first >&2; echo vault is sealed for {AGENT_TOKEN} >&2; exit 3"),
    );

    for line in ["gh api user", "git push origin HEAD:new"] {
        let call = world
            .shim(&work, line)
            .env("GH_TOKEN", OPERATOR_TOKEN)
            .finish();
        call.fails().says("vault is sealed").hides(AGENT_TOKEN);
    }
    world.shim(&work, "gh api user").finish().code(78);
    assert!(github.take().iter().all(|request| request.login.is_none()));
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_hundred_calls_of_a_session_read_the_store_once() {
    let (world, github, work) = with_store();

    world
        .session(&work, "", "seq 100 | xargs -P 2 -I % gh api user")
        .finish()
        .ok();

    assert_eq!(trips(&world).len(), 1);
    assert!(github.assert_only("bot").len() >= 100);
}

#[test]
#[ignore = "needs gh"]
fn calls_that_wait_together_share_one_failure_and_a_later_call_tries_again() {
    let (world, _github, work) = with_store();
    // It fails only once all eight calls are waiting for it.
    let body = format!(
        r#"cd {}; echo trip >>trips; [ -e unsealed ] && exec cat token
        until [ "$(grep -l 'asking the broker' said-* | wc -l)" -eq 8 ]; do sleep 0.05; done
        echo vault is sealed >&2; exit 3"#,
        world.root.display()
    );
    script(world.bin.join("store"), &body);

    let script = "for call in 1 2 3 4 5 6 7 8; do AGENT_SYSTEM_TRACE=1 gh api user 2>../said-$call & done; wait
        cat ../said-*; touch ../unsealed; gh api user";
    let session = world.session(&work, "", script).finish().ok();

    assert_eq!(session.stdout.matches("failed: vault is sealed").count(), 8);
    assert_eq!(trips(&world).len(), 2);
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_token_that_github_rejects_is_not_kept() {
    let (world, github, work) = with_store();
    let next = "ghp_rotatedROTATEDrotatedROTATED00000003";
    github.accept(next, "bot");
    let (mock, file) = (github.clone(), world.root.join("token"));
    github.route(move |request| {
        if request.path == "/rotate" {
            mock.revoke(AGENT_TOKEN);
            write(&file, next);
        }
        None
    });

    let script = "gh api rotate; ! gh api repos/o/r; gh api user --jq .login";
    world.session(&work, "", script).finish().ok().says("bot");

    assert_eq!(trips(&world).len(), 2);
}

#[test]
#[ignore = "needs gh"]
fn a_broker_answers_no_one_outside_its_session_and_ends_with_it() {
    let (world, _github, work) = with_store();
    let script = "gh api user; echo $AGENT_SYSTEM_BROKER >../new; mv ../new ../socket; until [ -e ../done ]; do sleep 0.1; done";

    let socket = std::thread::scope(|scope| {
        scope.spawn(|| world.session(&work, "", script).finish().ok());
        eventually(|| world.root.join("socket").exists());
        let socket = PathBuf::from(read(world.root.join("socket")).trim_end());

        let outsider = world
            .shim(&work, "gh api user")
            .env("AGENT_SYSTEM_BROKER", &socket)
            .finish();
        write(world.root.join("done"), "");
        outsider.ok();
        socket
    });

    assert_eq!(trips(&world).len(), 2);
    eventually(|| !socket.exists());
}

#[test]
#[ignore = "needs gh"]
fn where_the_broker_cannot_be_reached_a_call_goes_to_the_store_itself() {
    let (world, _github, work) = with_store();

    let script = "rm $AGENT_SYSTEM_BROKER/bell; gh api user --jq .login";
    world.session(&work, "", script).finish().ok().says("bot");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs gh"]
fn the_brokers_memory_cannot_be_read() {
    let (world, _github, work) = with_store();

    // root could read it all the same, so root gives that power up first.
    let script = r#"
        broker=$(grep -al "^$(command -v agent-system).broker" /proc/[0-9]*/cmdline 2>/dev/null) || true
        [ -n "$broker" ]
        [ "$(id -u)" = 0 ] && weakly="setpriv --bounding-set=-all"
        ! $weakly cat "${broker%/*}/environ""#;
    world
        .session(&work, "", script)
        .finish()
        .ok()
        .says("Permission denied");
}

#[test]
#[ignore = "needs gh"]
fn a_daemon_that_the_store_leaves_behind_is_not_waited_for() {
    let (world, github, work) = with_store();
    // It outlives the time limit, unless the test's directory is gone by then.
    let daemon = format!("while [ -d {} ]; do sleep 1; done &", world.root.display());
    script(
        world.bin.join("store"),
        &format!("{daemon}\necho {AGENT_TOKEN}"),
    );

    world.shim(&work, "gh api user").finish().ok();

    github.assert_only("bot");
}
