//! What a person reads afterwards, and the requests of sessions that have ended.

use serde_json::json;

use super::lines_about;
use super::pushes::Pushed;
use crate::support::*;

#[test]
#[ignore = "slow, and needs gh"]
fn main_and_the_new_tag_are_shown_and_nothing_that_was_not_sent() {
    let clone = Pushed::new("solo");
    clone.world.sh(
        &clone.work,
        "for n in $(seq 12); do git tag old$n main; done; git push -q origin --tags",
    );

    clone
        .session("git push -q origin HEAD:main; git tag v2; git push -q --tags")
        .ok();

    let summary = clone.world.list("log --summary").pop().unwrap();
    assert_eq!(
        lines_about(&summary, "protected"),
        ["branch main of o/r: pushed to"]
    );
    assert_eq!(lines_about(&summary, "tag"), ["v2 to o/r"]);
    assert_eq!(summary["lines"][0]["topic"], "protected");
    clone
        .world
        .cli(&clone.work, "log --summary")
        .finish()
        .ok()
        .hides("old1");

    // Each line's command takes it back.
    let main = clone.world.real_git(&clone.work, "rev-parse main");
    for line in summary["lines"].as_array().unwrap() {
        clone
            .world
            .sh(&clone.work, line["command"].as_str().unwrap());
    }
    assert_eq!([clone.tip("main"), clone.tip("v2")], [&*main, "none"]);
}

/// A gh that prints a URL, as the real one does for what it has made.
fn with_gh_that_makes_things() -> (World, std::path::PathBuf) {
    let mut world = World::new();
    world.set("GH_TOKEN", AGENT_TOKEN);
    let work = world.repository("work");
    world.real_git(&work, "remote add origin https://github.com/o/r.git");
    let gh = r#"case "$1 $2" in
        "pr create") echo https://github.com/o/r/pull/12;;
        "gist create") echo https://gist.github.com/bot/abc;;
        "repo create") echo https://github.com/bot/new;;
        "release create") echo https://github.com/o/r/releases/tag/v1;;
        "issue create") exit 1;;
    esac"#;
    script(world.bin.join("gh"), gh);
    (world, work)
}

#[test]
fn every_kind_of_write_is_listed_and_what_needs_a_person_comes_first() {
    let (world, work) = with_gh_that_makes_things();
    script(work.join(".git/hooks/pre-commit"), "true");
    write(work.join("draft.md"), "the operator's");
    let script = "gh pr create -t Fix -b b; gh gist create --public a.txt; gh repo create new --private
        gh release create v1; gh workflow run deploy.yml; gh variable set N -b v; ! gh issue create -t t -b b
        echo new >b.txt; git commit -qnam 'Mend b'; git clean -qf";
    world
        .session(
            &work,
            "--approvals full --name N --email n@example.com",
            script,
        )
        .finish()
        .ok();

    let summary = world.list("log --summary").remove(0);

    let lines = summary["lines"].as_array().unwrap().iter();
    let shown: Vec<String> = lines
        .map(|it| format!("{}: {} {}", it["topic"], it["text"], it["url"]).replace(['"', '\\'], ""))
        .collect();
    let commit = world.real_git(&work, "rev-parse --short=7 HEAD");
    assert_eq!(
        shown,
        [
            "lost: 1 file with uncommitted changes: draft.md, by `git clean -qf` null",
            "failed: `gh issue create -t t -b b` exited 1 null",
            "public: `gh gist create --public a.txt` https://gist.github.com/bot/abc",
            "skipped-hooks: `git commit -qnam 'Mend b'` was let through (git.hooks.skip) null",
            "pull-request: pull request o/r#12 Fix: opened https://github.com/o/r/pull/12",
            "github: `gh repo create new --private` https://github.com/bot/new",
            "github: `gh workflow run deploy.yml` null",
            "github: `gh variable set N -b v` null",
            "github: a release in o/r v1: created https://github.com/o/r/releases/tag/v1",
            &format!("commits: 1: {commit} Mend b null"),
            "files: 2 changed: b.txt, draft.md null",
        ]
    );
}

#[test]
fn sessions_go_by_their_names_and_the_operators_undo_is_theirs() {
    let world = World::new();
    let work = world.repository("work");
    for name in ["Ann", "Bob", "Cy"] {
        let script =
            format!("echo {name} >{name}; git add {name}; git commit -qm {name}; git tag {name}");
        world
            .session(
                &work,
                &format!("--name {name} --email a@example.com"),
                &script,
            )
            .finish()
            .ok();
    }
    world.undo(&work, "--session cy").ok();

    let summaries = world.list("log --summary");

    let names: Vec<_> = summaries
        .iter()
        .map(|it| json!([it["name"], it["calls"], it["is_live"]]))
        .collect();
    for expected in [
        json!(["Ann", 3, false]),
        json!(["Bob", 3, false]),
        json!(["you", 1, null]),
    ] {
        assert!(names.contains(&expected), "{names:?}");
    }
    let bobs = summaries.iter().find(|it| it["name"] == "Bob").unwrap();
    for words in ["Bob", &bobs["session"].as_str().unwrap()[..5]] {
        let entries = world.list(&format!("log --session {words}"));
        assert!(entries.len() == 3 && entries.iter().all(|it| it["name"] == "Bob"));
    }
    world
        .cli(&work, "log --summary --session")
        .finish()
        .ok()
        .says("Cy (")
        .hides("Bob");
    world
        .cli(&work, "log --session nobody")
        .finish()
        .code(1)
        .says("there is no session");
}

#[test]
fn the_request_of_an_ended_session_is_marked_and_approve_runs_it_as_that_agent() {
    let world = World::new();
    let work = world.fixture("fixture");
    let asked = world
        .session(
            &work,
            "--name Ann --email ann@example.com",
            "git push -qf origin feature",
        )
        .finish()
        .code(75)
        .says("git.push.force");
    let id = request_id(&asked.hides("operator:").hides("manifest").stderr);

    assert_eq!(world.list("requests")[0]["is_live"], false);
    world
        .cli(&work, "requests")
        .finish()
        .ok()
        .says("Ann (")
        .says("ended");
    world
        .cli(&work, "log --summary")
        .finish()
        .ok()
        .says(&format!("agent-system approve {id} --run"));
    let shown = on_terminal(world.cli(&world.home, &format!("approve {id}")), "n\n");
    shown
        .says("nothing will run it again")
        .says("--always")
        .hides("manifest");

    on_terminal(
        world.cli(&world.home, &format!("approve {id} --run")),
        "y\n",
    )
    .ok();

    assert_eq!(
        world.real_git(&work, "rev-parse origin/feature"),
        world.real_git(&work, "rev-parse feature")
    );
    let entry = world.list("log").pop().unwrap();
    assert_eq!([&entry["name"], &entry["grant"]], ["Ann", &id]);
}

#[test]
fn a_request_whose_input_is_gone_is_not_run_and_a_live_one_says_so() {
    let (world, work) = with_gh_that_makes_things();
    let script = "echo text | gh gist create --public - || agent-system requests --json";

    let listed = world.session(&work, "", script).finish().ok().json();

    assert_eq!(listed[0]["is_live"], true);
    let approve = format!("approve {} --run", listed[0]["id"].as_str().unwrap());
    on_terminal(world.cli(&world.home, &approve), "y\n")
        .code(1)
        .says("cannot be run from here");
}

#[test]
fn run_ends_with_a_few_lines_only_on_a_terminal() {
    let (world, work) = with_gh_that_makes_things();
    let script = "gh pr create -t Fix -b b >/dev/null";

    assert_eq!(world.session(&work, "", script).finish().ok().stderr, "");
    let shown = on_terminal(world.session(&work, "", script), "").ok();

    shown
        .says("ended, 1 call")
        .says("https://github.com/o/r/pull/12")
        .says("agent-system log --summary --session");
}

#[test]
fn in_github_actions_it_is_markdown_in_which_an_agents_text_stays_text() {
    let (mut world, work) = with_gh_that_makes_things();
    let file = world.root.join("summary.md");
    write(&file, "earlier step\n");
    world.set("GITHUB_STEP_SUMMARY", &file);

    world
        .session(
            &work,
            "",
            "gh pr create -b b -t '`<img src=x>\n# [a](http://b)'",
        )
        .finish()
        .ok();

    let markdown = read(&file);
    let line = markdown
        .lines()
        .find(|line| line.starts_with("- pull request: "))
        .unwrap();
    let outside_spans: Vec<&str> = line.split('`').step_by(2).collect();
    assert_eq!(
        outside_spans,
        [
            "- pull request: ",
            " <https://github.com/o/r/pull/12> → ",
            ""
        ]
    );
    assert!(
        line.contains("<img src=x>\\n# [a](http://b)")
            && markdown.starts_with("earlier step\n\n### `default"),
        "{markdown}"
    );
}
