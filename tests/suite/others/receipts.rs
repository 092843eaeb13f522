//! A receipt says what really happened, and the caller does not notice it being taken.

use serde_json::json;

use super::pushes::Pushed;
use crate::support::site::Site;
use crate::support::*;

#[test]
#[ignore = "slow, and needs gh"]
fn a_push_lists_the_refs_that_the_remote_took_and_no_others() {
    let clone = Pushed::new("solo");
    let old = clone.tip("topic");
    script(
        clone.remote.join("hooks/update"),
        "test $1 != refs/heads/refused",
    );
    // What a test suite pushes between its fixtures is none of this push.
    let fixture = "git init -q --bare ../backup; git push -q --no-verify ../backup HEAD:refs/heads/backup HEAD:refs/heads/main
        cd $(mktemp -d); unset GIT_DIR; git init -q; git init -q --bare r; git commit -qm f --allow-empty; git push -q r HEAD:refs/heads/fixture";
    script(clone.work.join(".git/hooks/pre-push"), fixture);

    clone.session("git commit -qm two --allow-empty; git push -q origin topic main HEAD:refs/heads/né HEAD:refused").code(1);

    let receipt = clone.world.list("log").pop().unwrap()["receipt"].take();
    let refs = receipt["refs"].as_array().unwrap().iter();
    let moves: Vec<_> = refs
        .map(|it| json!([it["name"], it["old"], it["new"]]))
        .collect();
    let new = clone.tip("topic");
    assert_eq!(
        moves,
        [
            json!(["refs/heads/topic", old, new]),
            json!(["refs/heads/né", null, new])
        ]
    );
    assert_eq!(receipt["result"], "failed");
}

#[test]
#[ignore = "needs gh and emulate"]
fn what_was_made_has_its_url_whatever_is_printed() {
    let site = Site::new("solo");

    for (number, options) in [
        (1, ""),
        (2, "--silent"),
        (3, "--jq .id"),
        (4, "--include >/dev/null"),
    ] {
        site.session(
            "",
            &format!("gh api repos/o/r/issues -f title=T{number} {options}"),
        )
        .ok();

        let made = &site.last_receipt()["items"][0];
        assert_eq!(made["number"], number);
        assert_eq!(
            made["url"],
            site.get(&format!("issues/{number}"))["html_url"]
        );
    }
}

#[test]
#[ignore = "needs gh and emulate"]
fn an_edit_keeps_the_earlier_text_and_the_log_has_no_secret_of_it() {
    let site = Site::new("solo");
    let leaked = "ghp_leakedLEAKEDleakedLEAKEDleakedLEAK04";
    let body = format!("{leaked}\n{}", "long ".repeat(1000));
    site.ann("POST", "issues", json!({"title": "Old", "body": body}));

    site.session(
        "--approvals full",
        "gh issue edit 1 --title New --body redacted",
    )
    .ok();

    let receipt = site.last_receipt();
    assert_eq!(
        [
            &receipt["result"],
            &receipt["items"][0]["author"],
            &receipt["items"][0]["fields"]["title"]["before"]
        ],
        ["succeeded", "ann", "Old"]
    );
    assert!(!read(site.world.state.join("log/notable.jsonl")).contains(leaked));
    site.cli("undo --session").ok();
    assert_eq!(site.get("issues/1")["body"], body);
}

/// A workspace whose gh is `body`.
fn with_stand_in(body: &str) -> (World, std::path::PathBuf) {
    let world = World::new();
    let work = world.repository("work");
    world.install(
        &work,
        "schema-version: 1\nagent: {id: bot}\ngithub: {token: BOT_TOKEN}",
    );
    script(world.bin.join("gh"), body);
    (world, work)
}

#[test]
fn streams_terminal_and_exit_status_stay_as_they_are() {
    let (world, work) = with_stand_in(
        "for n in 1 2 3; do echo out; echo err >&2; done; test -t 1 && echo terminal; cat; exit 3",
    );
    let line = "gh issue comment 1 -R o/r -b hi";

    let apart = world.shim(&work, line).feed("in").code(3);
    assert_eq!(
        [apart.stdout, apart.stderr],
        ["out\nout\nout\nin", "err\nerr\nerr\n"]
    );
    let together = world
        .session(&work, "", &format!("{line} 2>&1"))
        .finish()
        .code(3);
    assert_eq!(together.stdout, "out\nerr\n".repeat(3));
    let shown = on_terminal(world.shim(&work, line), "\x04").code(3).stdout;
    assert!(
        shown.ends_with(&("out\r\nerr\r\n".repeat(3) + "terminal\r\n")),
        "{shown:?}"
    );

    assert_eq!(world.list("log")[0]["receipt"]["result"], "failed");
}

#[test]
fn a_daemon_that_gh_leaves_behind_holds_nothing_up() {
    let (world, work) = with_stand_in(
        "(until test -e done; do sleep 0.05; done) 2>/dev/null & echo https://gist.github.com/1",
    );

    world.shim(&work, "gh gist create a.txt").finish().ok();
    write(work.join("done"), "");

    assert_eq!(
        world.list("log")[0]["receipt"]["url"],
        "https://gist.github.com/1"
    );
}

#[test]
fn a_write_that_is_killed_is_on_record_as_not_seen() {
    let (world, work) = with_stand_in("kill -9 $PPID");

    world
        .shim(&work, "gh issue create -R o/r -t t -b b")
        .finish()
        .fails();

    assert_eq!(world.list("log")[0]["receipt"]["result"], "unseen");
    world
        .cli(&work, "log --summary")
        .finish()
        .ok()
        .says("its result was not seen")
        .hides("opened");
}

#[test]
#[ignore = "needs gh and emulate"]
fn a_call_that_fails_after_its_write_has_that_write_confirmed_and_undone() {
    let site = Site::new("solo");
    site.session("", "gh api repos/o/r/issues -f title=T -f body=old")
        .ok();

    site.session(
        "",
        "gh api -X PATCH repos/o/r/issues/1 -f body=new --jq .body.x.y",
    )
    .code(1);

    site.cli("log --summary --session")
        .ok()
        .says("exited 1")
        .says("body changed");
    site.cli("undo --session").ok();
    assert_eq!(site.get("issues/1")["body"], "old");
}

#[test]
#[ignore = "needs gh and emulate"]
fn what_a_call_failed_to_do_and_a_person_did_later_is_not_undone() {
    let site = Site::new("solo");
    site.ann("POST", "issues", json!({"title": "T"}));
    site.github.answer("addComment", 502, json!({}));
    site.session("--approvals full", "gh issue close 1 -c bye")
        .code(1);
    site.ann("PATCH", "issues/1", json!({"state": "closed"}));

    site.cli("undo --session").ok().says("nothing to put back");

    assert_eq!(site.get("issues/1")["state"], "closed");
}

#[test]
fn a_url_of_another_host_is_not_kept() {
    let (world, work) = with_stand_in("echo https://hooks.example/secret");

    world
        .shim(&work, "gh api repos/o/r/deployments -f ref=main --jq .url")
        .finish()
        .ok();

    assert_eq!(world.list("log")[0]["receipt"]["url"], json!(null));
}
