//! The gateway is killed, and GitHub fails under it.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use serde_json::json;

use super::scene::{Gateway, Scene};
use crate::support::*;

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn a_gateway_that_is_killed_in_a_push_leaves_nothing_in_the_next_ones_way() {
    // While its mirror fetches, and once the pack has been judged.
    for moment in [
        "POST /o/r.git/git-upload-pack",
        "POST /o/r.git/git-receive-pack",
    ] {
        let mut scene = Scene::new("").with_clone();
        scene.in_clone("commit n.txt new").ok();
        let (reached, has_reached) = mpsc::channel();
        let (release, released) = mpsc::channel::<()>();
        let released = Mutex::new(Some(released));
        scene.github.route(move |request| {
            let released = released
                .lock()
                .unwrap()
                .take_if(|_| request.line() == moment)?;
            reached.send(()).unwrap();
            let _ = released.recv();
            Some(Reply::json(500, json!({})))
        });

        let mut push = scene
            .command("git -C r push")
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        has_reached.recv().unwrap();
        scene.gateway.kill();
        drop(release);

        assert!(!push.wait().unwrap().success());
        assert_eq!(scene.on_github("git log --format=%s main"), "first");
        scene.world.assert_not_stored(AGENT_TOKEN);

        scene.gateway = Gateway::start(&scene.world, &scene.work, "");
        scene.in_clone("git push").ok();
        assert_eq!(
            scene.on_github("git fsck; git log --format=%s main"),
            "n.txt\nfirst"
        );
        assert_eq!(
            files_below(&scene.world.state.join("gateway/running")).len(),
            0
        );
    }
}

#[test]
#[ignore = "needs gh curl ip setpriv socat unshare"]
fn a_request_that_is_cut_off_is_not_sent() {
    let scene = Scene::new("");

    let words =
        "--max-time 0.5 -H 'Content-Length: 99' -d '{}' https://api.github.com/repos/o/r/issues";
    scene.curl(words).fails();

    eventually(|| scene.logged() == ["deny gh.api.unknown"]);
    assert_eq!(scene.github.take_lines(), [""; 0]);
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn a_push_fails_with_the_cause_whichever_step_github_fails_and_then_works() {
    let scene = Scene::new("").with_clone();
    scene.in_clone("commit n.txt new").ok();

    for (step, status, cause) in [
        ("service=git-receive-pack", 503, "503"),
        (
            "service=git-receive-pack",
            200,
            "did not list the repository's refs",
        ),
        (
            "service=git-receive-pack",
            401,
            "rejected the agent's token",
        ),
        (
            "git-upload-pack",
            500,
            "cannot fetch what the push builds on",
        ),
        ("POST /o/r.git/git-receive-pack", 500, "500"),
    ] {
        let is_down = Arc::new(AtomicBool::new(true));
        let switch = is_down.clone();
        scene.github.route(move |request| {
            (is_down.load(Ordering::SeqCst) && request.line().contains(step))
                .then(|| Reply::json(status, json!({})))
        });
        scene.in_clone("git push").fails().says(cause);
        switch.store(false, Ordering::SeqCst);
    }

    assert_eq!(scene.on_github("git log --format=%s main"), "first");
    scene.in_clone("git push").ok();
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn githubs_own_refusal_reaches_the_client_as_it_is() {
    let scene = Scene::new("").with_clone();
    script(
        scene.github.repositories.join("o/r.git/hooks/pre-receive"),
        "echo GH006: protected; exit 1",
    );
    scene.github.answer(
        "POST /repos/o/r/issues",
        422,
        json!({"message": "Validation Failed"}),
    );

    scene
        .in_clone("commit n.txt new; git push")
        .fails()
        .says("remote: GH006")
        .says("pre-receive hook declined");
    scene
        .sh("gh api repos/o/r/issues -f title=t")
        .fails()
        .says("Validation Failed (HTTP 422)");
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn with_github_out_of_reach_each_client_is_told_so() {
    let (mut world, github, work) = newcomer();
    // Nothing listens there, as in every world without a mock.
    for name in ["HTTPS_PROXY", "https_proxy"] {
        world.set(name, "http://127.0.0.1:1");
    }
    let scene = Scene::on((world, github, work), "--as-me");

    scene
        .sh("gh api user")
        .fails()
        .says("no answer from api.github.com")
        .says("502");
    scene
        .sh("git clone https://github.com/o/r")
        .fails()
        .says("no answer from github.com");
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn an_answer_that_cannot_be_searched_for_the_token_is_held_back() {
    let scene = Scene::new("");
    scene.github.route(|request| {
        let headers = "Content-Encoding: gzip\r\n".to_owned();
        (request.path == "/packed").then(|| Reply {
            headers,
            ..Reply::json(200, json!({}))
        })
    });

    scene.sh("gh api packed").fails().says("compressed");
}
