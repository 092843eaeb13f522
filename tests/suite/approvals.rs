//! Requests, grants, full mode, the organisation's rules and the audit log.

use std::path::{Path, PathBuf};

use crate::support::*;

/// A workspace with an edit, where discarding that needs approval.
fn edited_workspace() -> (World, PathBuf) {
    let world = World::new();
    let work = world.workspace(ASKING);
    write(work.join("a.txt"), "edited");
    (world, work)
}

#[test]
fn a_request_is_listed_until_it_is_denied() {
    let (world, work) = edited_workspace();
    let id = request_id(&world.ask(&work, "git checkout -- a.txt"));
    assert_eq!(world.list("requests")[0]["id"], id);

    world.cli(&work, &format!("deny {id}")).finish().ok();

    assert_eq!(world.cli(&work, "requests --json").finish().text(), "[]");
}

#[test]
fn approving_needs_a_terminal() {
    let (world, work) = edited_workspace();
    let id = request_id(&world.ask(&work, "git checkout -- a.txt"));

    let piped = world.cli(&work, &format!("approve {id}")).feed("y\n");

    piped.code(77).says("terminal");
}

#[test]
fn a_session_cannot_approve_even_at_a_terminal() {
    let (world, work) = edited_workspace();
    let id = request_id(&world.ask(&work, "git checkout -- a.txt"));

    let approving = world.session(&work, "", &format!("agent-system approve {id}"));

    on_terminal(approving, "y\n").code(77);
}

#[test]
fn the_question_shows_the_request_as_text_and_enter_is_no_yes() {
    let (world, work) = edited_workspace();
    let id = request_id(&world.ask(&work, "git checkout -- a.txt '\x1b[2J*'"));

    let question = on_terminal(world.cli(&work, &format!("approve {id}")), "\n");

    question
        .code(1)
        .says("bot")
        .says("\\u{1b}[2J")
        .hides("\x1b")
        .says("1 file with uncommitted changes");
}

#[test]
fn an_approval_covers_no_other_words_and_no_other_repository() {
    let (world, work) = edited_workspace();

    approve(&world, &world.ask(&work, "git reset --hard"), "");

    world.ask(&work, "git reset --hard HEAD");
    world.ask(&world.repository("work/other"), "git reset --hard");
    world.shim(&work, "git reset --hard").finish().ok();
}

#[test]
fn of_racing_calls_exactly_one_uses_an_approval_and_is_logged_with_it() {
    let (world, work) = edited_workspace();
    approve(&world, &world.ask(&work, "git reset --hard"), "");

    let codes = in_parallel(&[(); 16], 16, |()| {
        world.shim(&work, "git reset --hard").finish().status.code()
    });

    let count = |code| codes.iter().filter(|it| **it == Some(code)).count();
    assert_eq!((count(0), count(75)), (1, 15));
    let ran = &world.list("log --decision allow")[0];
    assert!(
        ran["grant"].is_string() && ran["snapshot"].is_string(),
        "{ran}"
    );
    assert_eq!(ran["rules"][0], "git.reset.hard");
}

fn write_mutation(work: &Path, issue: &str) {
    let mutation = format!("mutation{{deleteIssue(input:{{issueId:\"{issue}\"}}){{x}}}}");
    write(work.join("q"), mutation);
}

/// Approves a call whose body is in a file, and fails unless it needs a new approval after `change`.
#[track_caller]
fn assert_ends_approval(change: impl FnOnce(&World, &Path)) {
    let world = World::new();
    let work = world.workspace(ASKING);
    let call = || {
        world
            .shim(&work, "gh api graphql -F query=@q")
            .env("BOT_TOKEN", "")
            .finish()
    };
    write_mutation(&work, "one");
    approve(&world, &call().code(75).stderr, "");

    change(&world, &work);

    approve(&world, &call().code(75).stderr, "");
    // With no token, a command that gets past the policy ends with 78.
    call().code(78);
}

#[test]
fn an_approval_is_bound_to_the_file_that_was_judged() {
    assert_ends_approval(|_, work| write_mutation(work, "other"));
}

#[test]
fn an_approval_is_bound_to_the_remotes() {
    assert_ends_approval(|world, work| {
        world.real_git(work, "remote add origin https://github.com/o/other");
    });
}

#[test]
fn an_approval_is_bound_to_the_account() {
    assert_ends_approval(|world, work| {
        let other = BOT.replace("username: bot", "username: other");
        world.install(work, &format!("{other}{ASKING}"));
    });
}

#[test]
fn an_approval_expires() {
    assert_ends_approval(|world, _| {
        let backdate =
            r#"sed -i.old 's/"time":[0-9]*/"time":'$(($(date +%s) - 901))/ grants/*.json"#;
        world.sh(&world.state, backdate);
    });
}

/// Each write asks. The operator has approved every `git push` for the session whose variables are `session`.
struct FamilyGrant {
    world: World,
    work: PathBuf,
    session: String,
}

impl FamilyGrant {
    fn new() -> Self {
        let world = World::new();
        let work = world.fixture("fixture");
        world.install(
            &work,
            &format!("{BOT}  policy: {{write: ask, destructive: ask}}"),
        );
        let session = world.sh(&work, "agent-system shellenv");

        let grant = Self {
            world,
            work,
            session,
        };
        let asked = grant.run("git push origin main").code(75).stderr;
        approve(&grant.world, &asked, "--session").says("every `git push`");
        grant
    }

    fn run(&self, script: &str) -> Finished {
        let script = format!("{}\n{script}", self.session);
        self.world
            .command("sh", &self.work)
            .args(["-ec", &script])
            .finish()
    }
}

#[test]
fn a_family_grant_covers_its_family_and_no_other() {
    let grant = FamilyGrant::new();

    grant
        .run("git push origin main; git push origin main:new")
        .ok();
    grant.run("git commit -am x").code(75).says("git.commit");
}

#[test]
fn a_family_grant_covers_no_other_session() {
    let mut grant = FamilyGrant::new();

    grant.session = grant.world.sh(&grant.work, "agent-system shellenv");

    grant.run("git push origin main").code(75).says("git.push");
}

#[test]
fn a_destructive_variant_of_a_family_is_approved_only_once() {
    let grant = FamilyGrant::new();
    let asked = grant.run("git push -f origin feature").code(75).stderr;

    approve(&grant.world, &asked, "--session").says("this command once");

    grant.run("git push -f origin feature").ok();
    grant
        .run("git push -f origin feature")
        .code(75)
        .says("git.push.force");
}

#[test]
fn full_mode_lifts_no_denial() {
    let (world, work) = edited_workspace();

    world
        .session(&work, "--approvals full", "git config --global a.b c")
        .finish()
        .code(77)
        .says("git.config.global");
}

#[test]
fn full_mode_is_chosen_at_launch_and_by_no_variable() {
    let world = World::new();
    let work = world.workspace(ASKING);
    let full = world
        .session(
            &work,
            "--approvals full",
            "git reset -q --hard; echo $AGENT_SYSTEM_SESSION",
        )
        .finish()
        .ok();
    world
        .shim(&work, "git reset --hard")
        .env("AGENT_SYSTEM_SESSION", full.text())
        .finish()
        .code(75)
        .says("git.reset.hard");
    for attempt in [
        format!("AGENT_SYSTEM_SESSION={}", full.text()),
        "AGENT_SYSTEM_SESSION=full AGENT_SYSTEM_APPROVALS=full".to_owned(),
    ] {
        world
            .session(&work, "", &format!("{attempt} git reset --hard"))
            .finish()
            .code(75)
            .says("git.reset.hard");
    }
}

#[test]
fn the_organisation_wins_over_the_manifest_an_approval_and_full_mode() {
    let world = World::new();
    let work = world.workspace("  policy: {destructive: ask, admin: allow}");
    let file = world.organisation_file();
    approve(&world, &world.ask(&work, "git clean -f"), "");
    write(
        &file,
        "deny:\n  classes: admin\n  rules: [git.cl*]\n  commands: ['git commit --no-verify', 'gh release *']\n",
    );
    for line in [
        "git clean -f",
        &format!(
            "git config --file {}/.gitconfig a.b c",
            world.home.display()
        ),
        "git -C . commit -nm x",
        "git -c alias.ci=commit ci --no-veri",
        "gh -R o/r release ls",
    ] {
        world
            .session(
                &work,
                "--approvals full",
                &format!("HOME=/ XDG_CONFIG_HOME=/ {line}"),
            )
            .finish()
            .code(77)
            .says("policy.yaml");
    }
    world
        .shim(&work, "git commit --allow-empty -m x")
        .finish()
        .ok();
}

#[test]
fn while_the_organisations_file_is_invalid_only_reads_run() {
    let world = World::new();
    let work = world.workspace("");
    let file = world.organisation_file();

    for broken in [
        "allow: {classes: [admin]}",
        "deny: {rules: git.push.forse}",
        "{",
    ] {
        write(&file, broken);
        world
            .shim(&work, "git add .")
            .finish()
            .code(78)
            .says("policy.yaml");
        world.shim(&work, "git log").finish().ok();
    }
}

/// The agent has made a read, a commit whose message holds secrets, and a call that was refused.
fn after_three_calls() -> (World, PathBuf) {
    let mut world = World::new();
    world.set("BOT_TOKEN", "oddly-shaped-token");
    let work = world.workspace("");
    world
        .session(
            &work,
            "",
            &format!(
                "git status; git commit --allow-empty -m 'oddly-shaped-token {OPERATOR_TOKEN}\n\x07'; git branch -D x"
            ),
        )
        .finish()
        .code(77).says("git.branch.force-delete");
    (world, work)
}

#[test]
fn the_log_has_every_call_but_allowed_reads_with_secrets_masked() {
    let (world, work) = after_three_calls();

    let entries = world.list("log");

    assert_eq!(
        entries
            .iter()
            .map(|entry| entry["command"].as_str().unwrap())
            .collect::<Vec<_>>(),
        [
            "git commit --allow-empty -m '*** ***\\n\\u{7}'",
            "git branch -D x"
        ]
    );
    assert_eq!(
        (&entries[1]["agent"], entries[1]["folder"].as_str()),
        (&"bot".into(), work.to_str())
    );
}

#[test]
fn the_log_can_be_filtered() {
    let (world, _) = after_three_calls();

    let filters = [
        "--decision deny",
        "--rule 'git.*'",
        "--agent other",
        "--class write",
        "--since 1h -n 1",
    ];
    assert_eq!(
        filters.map(|filter| world.list(&format!("log {filter}")).len()),
        [1, 2, 0, 1, 1]
    );
}

#[test]
fn the_plain_log_names_the_rules() {
    let (world, work) = after_three_calls();

    world
        .cli(&work, "log")
        .finish()
        .ok()
        .says("git.branch.force-delete");
}

#[test]
fn the_log_is_bounded() {
    let world = World::new();
    let work = world.workspace("");
    let file = world.state.join("log/notable.jsonl");
    for _ in 0..2 {
        write(&file, "x".repeat(4 << 20));
        in_parallel(&[(); 8], 8, |()| {
            world
                .shim(&work, "git branch -D x")
                .finish()
                .code(77)
                .says("git.branch.force-delete")
        });
        assert_eq!(read(&file).lines().count(), 8);
    }
    assert_eq!(
        files_below(&world.state)
            .iter()
            .filter(|file| file.extension().is_some_and(|it| it == "jsonl"))
            .count(),
        2
    );
}

#[test]
fn the_log_survives_a_torn_line() {
    let (world, work) = edited_workspace();
    world.shim(&work, "git add b.txt").finish().ok();

    write(world.state.join("log/routine.jsonl"), "{\"torn\":");
    world.shim(&work, "git add .").finish().ok();
    assert_eq!(world.list("log --decision allow").len(), 1);
}
