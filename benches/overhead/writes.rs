//! What a write to GitHub asks besides, and how long the report of a month takes.

use std::path::PathBuf;

use serde_json::json;

use crate::measure::medians;
use crate::report::{count_row, row};
use crate::scene::{direct, workspace};
use crate::support::*;

const SETTINGS: &str = "  verify-cache: 1h\n  repositories: [o/r]\npreset: contributor\n";

/// Three a night.
pub const SESSIONS: usize = 90;

pub fn requests() {
    let (world, github) = World::with_github();
    let work = workspace(&world, 50, SETTINGS);
    let url = "https://github.com/o/r/issues/1";
    let issue = json!({"number": 1, "html_url": url, "user": {"login": "bot"}, "title": "t", "state": "open"});
    github.route(move |request| {
        (request.path == "/repos/o/r/issues/1").then(|| Reply::json(200, issue.clone()))
    });
    let node = json!({"__typename": "Issue", "id": "I", "number": 1, "state": "OPEN", "url": url});
    github.answer(
        "IssueByNumber",
        200,
        json!({"data": {"repository": {"hasIssuesEnabled": true, "issue": node}}}),
    );
    world.shim(&work, "gh api user").finish().ok();

    for (line, goal) in [
        ("gh issue comment 1 -R o/r -b text", 0),
        ("gh issue edit 1 -R o/r --title new", 1),
        ("gh issue close 1 -R o/r", 1),
    ] {
        let [theirs, ours] =
            [direct(&world, &work, line), world.shim(&work, line)].map(|mut command| {
                github.take();
                command.finish().ok();
                github.take().len()
            });
        count_row(
            &format!("requests that we add to `{line}`"),
            ours - theirs,
            goal,
        );
    }
}

pub fn month() {
    let (world, _github, work) = after_nights(SESSIONS);
    let summaries = world.list("log --summary");
    let calls: u64 = summaries
        .iter()
        .map(|it| it["calls"].as_u64().unwrap())
        .sum();
    let pair = [
        direct(&world, &work, "git status"),
        world.cli(&work, "log --summary"),
    ];
    let work = format!(
        "`log --summary` of {} sessions and {calls} calls",
        summaries.len()
    );
    row(
        &work,
        "`git status`, 1,000 files",
        medians(50, pair, None, || ()),
        Some(10.0),
    );
}

/// A workspace of 1,000 files. One real session of 100 calls is copied into so many more, with its steps and its record.
pub fn after_nights(nights: usize) -> (World, GitHub, PathBuf) {
    let (world, github) = World::with_github();
    let work = workspace(&world, 1000, SETTINGS);
    let remote = github.repositories.join("o/r.git");
    world.real_git(&work, &format!("clone -q --bare . {}", remote.display()));
    world.real_git(&work, "remote add origin https://github.com/o/r.git");
    let night = "git switch -qc topic
        for round in 1 2 3 4 5; do
            for n in 1 2 3 4 5 6 7 8; do echo $round >f$n; git add f$n; git commit -qm \"step $n\"; done
            echo junk >f1; git restore f1; git push -q origin topic
            gh api repos/o/r/issues/$round/comments -f body=done; git branch b$round
        done";
    world.session(&work, "", night).finish().ok();

    let session = world.list("log")[0]["session"].as_str().unwrap().to_owned();
    let of_night = |text: &str, night: usize| text.replace(&session, &format!("night-{night}"));
    for stream in ["routine", "notable"] {
        let file = world.state.join(format!("log/{stream}.jsonl"));
        let lines = read(&file);
        write(
            file,
            String::from_iter((0..nights).map(|night| of_night(&lines, night))) + &lines,
        );
    }
    let record = read(world.state.join(format!("sessions/{session}/session.json")));
    for night in 0..nights {
        let copy = world
            .state
            .join(format!("sessions/night-{night}/session.json"));
        write(copy, of_night(&record, night));
    }
    for record in files_below(&world.state.join("snapshots/bot"))
        .iter()
        .filter(|it| it.ends_with("step.jsonl"))
    {
        let directory = record.parent().unwrap().to_str().unwrap();
        let (_, id) = directory.rsplit_once('-').unwrap();
        for night in 0..nights {
            let new_id = format!("{:08x}", fastrand::u32(..));
            let copy = of_night(&read(record), night).replace(id, &new_id);
            write(
                format!("{}/step.jsonl", directory.replace(id, &new_id)),
                copy,
            );
        }
    }
    (world, github, work)
}
