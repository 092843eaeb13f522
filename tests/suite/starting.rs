//! The operator's first five minutes: `run` and `init`.

use crate::support::*;

#[test]
#[ignore = "needs gh"]
fn the_banner_says_what_will_fail_and_makes_no_request() {
    let (world, github, work) = newcomer();

    let banner = on_terminal(world.cli(&work, "run -- true"), "").ok();

    banner
        .says("guarding default")
        .says("commits will fail")
        .says("--as-me");
    assert_eq!(github.take_lines(), [""; 0]);
}

#[test]
#[ignore = "needs gh"]
fn the_banner_warns_where_origin_stands_for_no_repository() {
    let (world, _github, work) = newcomer();
    let banner_in = |directory| {
        let run = world.cli(directory, "run --as-me --preset contributor -- true");
        on_terminal(run, "").ok()
    };

    banner_in(&world.home).says("every write to GitHub will be stopped");
    banner_in(&work).hides("warning");
}

#[test]
#[ignore = "needs gh"]
fn doctor_offers_as_me_to_an_agent_with_no_token() {
    let (world, _github, work) = newcomer();

    let report = || world.cli(&work, "doctor").finish();

    report().says("ok    login: your own, which --as-me lends");
    std::fs::remove_file(world.home.join(".config/gh/hosts.yml")).unwrap();
    report().code(1).says("has no token").says("run --as-me");
}

#[test]
fn the_banner_names_the_agent_on_a_terminal_and_nowhere_else() {
    let world = World::new();
    let work = world.workspace("");

    let banner = on_terminal(world.cli(&work, "run -- true"), "").ok();

    banner
        .says("bot on github.com")
        .says("Bot <bot@example.com>")
        .says("agent.yaml")
        .hides("warning");
    assert_eq!(world.cli(&work, "run -- true").finish().ok().both(), "");
}

#[test]
#[ignore = "needs tmux and zsh"]
fn the_guarded_shells_prompt_shows_the_agent() {
    let world = World::new();
    let work = world.workspace("");
    for file in [".bashrc", ".zshrc"] {
        write(world.home.join(file), "PS1='mine> '\n");
    }

    for shell in ["bash", "zsh"] {
        Screen::start(
            &world,
            &work,
            &format!("SHELL={} agent-system run", tool(shell).display()),
        )
        .shows("(bot) mine>");
    }
}

#[test]
#[ignore = "needs gh"]
fn as_me_works_as_the_operator_with_their_token_in_no_variable() {
    let (world, github, work) = newcomer();

    let script = "env; git commit -q --allow-empty -m x; git push -q origin HEAD:new; gh api user";
    world
        .session(&work, "--as-me", script)
        .finish()
        .ok()
        .hides(OPERATOR_TOKEN);

    assert_eq!(world.real_git(&work, "log -1 --format=%an"), "Operator");
    github.assert_only("operator");
    assert!(world.list("log").iter().all(|entry| entry["as_me"] == true));
    world.assert_not_stored(OPERATOR_TOKEN);
}

#[test]
#[ignore = "needs gh"]
fn as_me_is_in_the_banner_and_keeps_the_policy() {
    let (world, _github, work) = newcomer();

    let refused = on_terminal(
        world.cli(&work, "run --as-me -- git push -f origin main"),
        "",
    );

    refused.code(77).says("YOUR OWN");
}

#[test]
#[ignore = "needs gh"]
fn without_as_me_nothing_falls_back_and_the_messages_offer_it() {
    let (world, github, work) = newcomer();

    for line in [
        "gh api user",
        "git commit --allow-empty -m x",
        "git push origin HEAD:new",
    ] {
        world
            .session(&work, "", line)
            .finish()
            .fails()
            .says("--as-me");
    }
    assert!(github.take().iter().all(|request| request.login.is_none()));
}

#[test]
#[ignore = "needs gh"]
fn an_agent_cannot_choose_for_itself() {
    let (world, _github, work) = newcomer();
    write(world.root.join("mine.yaml"), BOT);

    for flag in [
        "--as-me",
        "--observe",
        "--manifest ../mine.yaml",
        "--name N --email n@example.com",
    ] {
        world
            .session(&work, "", &format!("agent-system run {flag} -- true"))
            .finish()
            .code(77)
            .says("is refused in");
    }
}

#[test]
fn a_chosen_name_holds_above_the_repositorys_own() {
    let world = World::new();
    let work = world.repository("work");
    world.sh(
        &work,
        "git config user.name Local; git config user.email local@example.com",
    );

    for name in ["One", "Two"] {
        let options = format!("--name {name} --email agent@example.com");
        world
            .session(&work, &options, "git commit -q --allow-empty -m x")
            .finish()
            .ok();
        assert_eq!(
            world.real_git(&work, "log -1 --format=%an%cn"),
            name.repeat(2)
        );
    }
}

#[test]
#[ignore = "needs gh"]
fn a_manifest_holds_for_a_session_as_it_was_at_the_start() {
    let (world, github, work) = newcomer();
    write(world.root.join("ci.yaml"), BOT);

    let script = "echo '  policy: {destructive: allow}' >>../ci.yaml
        git commit -q --allow-empty -m x; gh api user; gh api -X DELETE repos/o/r";
    world
        .session(&work, "--manifest ../ci.yaml", script)
        .finish()
        .code(77)
        .says("gh.repo.delete");

    assert_eq!(world.real_git(&work, "log -1 --format=%an"), "Bot");
    github.assert_only("bot");
    assert!(world.list("agents").is_empty());
}

#[test]
fn observing_runs_what_would_be_stopped_and_still_saves() {
    let world = World::new();
    let work = world.workspace("");
    write(work.join("a.txt"), "mine");

    world
        .session(&work, "--observe", "git reset -q --hard")
        .finish()
        .ok();

    assert_eq!(world.list("log")[0]["would"], "deny");
    world.cli(&work, "undo").finish().ok();
    assert_eq!(read(work.join("a.txt")), "mine");
}

#[test]
#[ignore = "needs gh"]
fn observing_lifts_nothing_that_a_manifest_could_not() {
    let (world, _github, work) = operators_machine("");
    write(world.organisation_file(), "deny: {commands: ['git gc']}");

    for (line, cause) in [
        ("gh auth token", "gh.token.show"),
        ("git push -f origin HEAD:main", "git.push.protected-branch"),
        ("git gc", "organisation"),
    ] {
        world
            .session(&work, "--observe", line)
            .finish()
            .code(77)
            .says(cause);
    }
}

#[test]
#[ignore = "needs tmux"]
fn init_asks_with_defaults_and_installs() {
    let world = World::new();
    let work = world.repository("docs");
    let screen = Screen::start(&world, &work, "agent-system init");

    screen
        .shows("Name on its commits")
        .press(&["A: \"b\" #c", "Enter"]);
    screen.shows("GH_TOKEN_DOCS").press(&["Enter"]);
    screen.shows("[contributor]").press(&["Enter"]);
    screen.shows("Install it now").press(&["Enter"]);
    screen.shows("EXIT 0");

    world
        .shim(&work, "git commit -q --allow-empty -m x")
        .finish()
        .ok();
    assert_eq!(world.real_git(&work, "log -1 --format=%an"), "A: \"b\" #c");
}

#[test]
fn init_asks_nothing_that_a_flag_answers_and_keeps_secrets_out_of_git() {
    let world = World::new();
    let work = world.repository("docs");

    on_terminal(
        world.cli(
            &work,
            "init --preset solo --name Docs --token-variable DOCS --install",
        ),
        "",
    )
    .ok();

    assert_eq!(world.list("agents")[0]["id"], "docs");
    write(work.join(".agent-system/.env"), "DOCS=secret");
    assert_eq!(
        world.real_git(&work, "ls-files --others --exclude-standard"),
        ".agent-system/.gitignore\n.agent-system/agent.yaml"
    );
}

#[test]
fn install_shows_what_changed() {
    let world = World::new();
    let work = world.workspace(ASKING);
    write(
        work.join(".agent-system/agent.yaml"),
        format!("{BOT}  policy: {{destructive: allow}}"),
    );

    world
        .cli(&work, "install")
        .finish()
        .ok()
        .says("github.policy.destructive")
        .says("ask")
        .says("allow")
        .hides("username");
}

#[test]
#[ignore = "needs gh"]
fn as_me_leaves_no_copy_of_the_token_under_another_name() {
    let (mut world, _github, work) = newcomer();
    world.set("GH_TOKEN", OPERATOR_TOKEN);
    world.set("COPY", OPERATOR_TOKEN);

    world
        .session(&work, "--as-me", "env >../seen")
        .finish()
        .ok();

    assert!(!read(world.root.join("seen")).contains(OPERATOR_TOKEN));
}
