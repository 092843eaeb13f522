//! One manifest that a team has checked in.

use std::path::PathBuf;

use super::*;

const TEAMS: &str = "schema-version: 1\nagent: {id: team}\npreset: contributor\n";
const MERGE: &str = "agent-system explain -- gh pr merge 1 -R o/r";

fn clone_of(world: &World, name: &str, origin: &str) -> PathBuf {
    let work = world.repository(name);
    write(work.join("agent.yaml"), TEAMS);
    world.real_git(&work, &format!("remote add origin {origin}"));
    world.sh(&work, "git add agent.yaml; git commit -qm policy");
    work
}

#[test]
#[ignore = "needs tmux"]
fn the_first_launch_shows_it_and_asks_once_for_all_clones_and_worktrees() {
    let world = World::new();
    let first = clone_of(&world, "first", "https://github.com/o/r.git");
    let launch = |work: &Path, typed: &str| {
        let screen = Screen::start(&world, work, &format!("agent-system run -- {MERGE}"));
        screen
            .shows("preset: contributor")
            .shows("Accept it?")
            .press(&[typed, "Enter"]);
        screen.shows("EXIT").text()
    };

    world.session(&first, "", "true").finish().code(78);
    assert!(launch(&first, "n").contains("EXIT 78"));
    assert!(launch(&first, "y").contains("write: ask"));

    let second = clone_of(&world, "second", "git@github.com:o/r");
    world.real_git(&second, "worktree add -q ../linked");
    for work in [&first, &second, &world.root.join("linked")] {
        world
            .session(work, "", MERGE)
            .finish()
            .says(": ask\n")
            .says("gh.pr.merge");
    }

    // A copy in another project is not the same decision.
    let stranger = clone_of(&world, "stranger", "https://github.com/stranger/r.git");
    world.session(&stranger, "", "true").finish().code(78);
    world.cli(&stranger, "install").finish().ok();
    let comment = "agent-system explain -- gh issue comment 1 -b x -R o/r";
    world
        .session(&stranger, "", comment)
        .finish()
        .says(": ask\n");
    world
        .session(&first, "", comment)
        .finish()
        .says(": allow\n");

    world.cli(&world.home, "uninstall team").finish().ok();
    world
        .session(&second, "", "true")
        .finish()
        .code(78)
        .says("is not installed");
}

#[test]
fn an_edit_and_a_preset_tighten_at_once_and_loosen_nothing() {
    let world = World::new();
    let work = clone_of(&world, "work", "https://github.com/o/r.git");
    world.cli(&work, "install").finish().ok();
    let verdict = |options: &str, line: &str| {
        world
            .session(&work, options, &format!("agent-system explain -- {line}"))
            .finish()
    };

    verdict("--preset reviewer", "git push origin HEAD:topic")
        .says(": deny\n")
        .says("run --preset reviewer");
    verdict("--preset solo", "gh pr merge 1").says(": ask\n");

    let edited = format!(
        "{TEAMS}github: {{policy: {{rules: {{gh.pr.merge: allow, gh.pr.create: deny}}}}}}\n"
    );
    write(work.join("agent.yaml"), edited);
    verdict("", "gh pr merge 1")
        .says(": ask\n")
        .says("gh.pr.merge");
    verdict("", "gh pr create -t t -b b")
        .says(": deny\n")
        .says("gh.pr.create");
    world
        .shim(&work, "gh pr create -t t -b b")
        .finish()
        .code(77)
        .says("gh.pr.create");

    world.cli(&work, "install").finish().ok();
    verdict("", "gh pr merge 1").says(": allow\n");
}

#[test]
fn an_edit_that_names_origin_for_the_first_time_keeps_origin_open() {
    let world = World::new();
    let work = clone_of(&world, "work", "https://github.com/o/r.git");
    write(
        work.join("agent.yaml"),
        TEAMS.replace("contributor", "solo"),
    );
    world.cli(&work, "install").finish().ok();
    write(work.join("agent.yaml"), TEAMS);

    world
        .session(
            &work,
            "",
            "agent-system explain -- git push origin HEAD:topic",
        )
        .finish()
        .says("write: allow");
    world
        .session(
            &work,
            "",
            "agent-system explain -- git push origin HEAD:main",
        )
        .finish()
        .says("write: deny");
}

#[test]
fn where_nobody_can_be_asked_it_only_tightens_and_the_person_is_told() {
    let world = World::new();
    let work = &clone_of(&world, "work", "https://github.com/o/r.git");
    let marker = world.root.join("ran");
    let command = format!(
        "github:\n  token: {{from-command: [touch, {}]}}\n  policy: {{admin: allow}}\n",
        marker.display()
    );
    write(work.join("agent.yaml"), TEAMS.to_owned() + &command);
    enable(&world, "claude");
    let claude = PlayedClaude {
        world: &world,
        work,
        id: "one",
    };

    let told = claude.send("SessionStart", "", json!({}))["systemMessage"].to_string();

    assert!(told.contains("agent-system install"), "{told}");
    claude.shell(MERGE).says(": ask\n").says("gh.pr.merge");
    claude
        .shell("gh repo edit --visibility public")
        .code(77)
        .says("gh.repo.edit");
    claude.shell("gh api user").code(78).says("has no token");
    assert!(!marker.exists());
}
