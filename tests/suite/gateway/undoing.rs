//! The report and `undo`, from outside the box.

use std::sync::Mutex;

use serde_json::json;

use super::scene::Scene;
use crate::support::*;

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn a_sessions_pushes_are_reported_and_taken_back_after_its_gateway_has_gone() {
    let mut scene = Scene::new("  policy: {destructive: allow}\n").with_clone();
    scene.on_github(
        "for b in side gone; do git branch $b $(git commit-tree -p main -m $b main^{tree}); done",
    );
    let before = scene.on_github("git for-each-ref");

    scene
        .in_clone("commit n.txt new; git push -f origin HEAD:side :gone HEAD:refs/heads/new")
        .ok();
    scene.gateway.kill();
    scene.on_github("git gc -q --prune=now");
    let operator = |words: &str| scene.world.cli(&scene.work, words).finish();

    operator("log --summary")
        .ok()
        .says("side")
        .says("gone")
        .says("new")
        .says("agent-system undo");
    operator("undo --session").ok();
    assert_eq!(scene.on_github("git for-each-ref"), before);

    // The mirror serves on, though `undo` has pushed from it.
    scene.gateway = super::scene::Gateway::start(&scene.world, &scene.work, "");
    scene.in_clone("git push -f origin HEAD:side").ok();
    let replaced = &scene.world.list("log").pop().unwrap()["receipt"]["refs"][0]["old"];
    assert!(before.contains(replaced.as_str().unwrap()));
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn an_edit_is_taken_back_while_the_gateway_runs() {
    let scene = Scene::new("");
    let title = Mutex::new(json!("Old"));
    scene.github.route(move |request| {
        let mut title = title.lock().unwrap();
        if request.line() == "PATCH /repos/o/r/issues/1" {
            *title = serde_json::from_slice::<serde_json::Value>(&request.body).unwrap()["title"].take();
        }
        let url = "https://github.com/o/r/issues/1";
        let issue = json!({"number": 1, "title": *title, "state": "open", "html_url": url, "user": {"login": "bot"}});
        (request.path == "/repos/o/r/issues/1").then(|| Reply::json(200, issue))
    });
    scene
        .sh("gh api -X PATCH repos/o/r/issues/1 -f title=New")
        .ok();

    let id = scene.world.list("log")[0]["receipt"]["id"].take();
    scene
        .world
        .cli(&scene.work, &format!("undo {}", id.as_str().unwrap()))
        .finish()
        .ok();

    scene
        .sh("gh api repos/o/r/issues/1 --jq .title")
        .ok()
        .says("Old");
}
