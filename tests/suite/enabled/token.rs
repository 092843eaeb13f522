//! The token stays out of a session's variables, and out of what its tools show.

use super::*;

#[test]
#[ignore = "slow, and needs gh"]
fn no_variable_has_the_token_whatever_its_source_unless_it_is_kept() {
    let (mut world, _github, work) = operators_machine("");
    world.set("A_COPY", format!("x {AGENT_TOKEN}"));
    world.set("OPERATORS_COPY", OPERATOR_TOKEN);
    world.set("NPM_TOKEN", "npm-one-of-its-own");
    // The process that leads the session has no more than the session does.
    let script = "env; cat /proc/$PPID/environ 2>/dev/null || true; echo; gh api user --jq .login; git push -q origin HEAD:new";

    for (options, login) in [("", "bot"), ("--as-me", "operator")] {
        let shown = world.session(&work, options, script).finish().ok();
        shown
            .says(&format!("\n{login}\n"))
            .says("npm-one-of-its-own")
            .hides(AGENT_TOKEN)
            .hides(OPERATOR_TOKEN);
    }
    world.assert_not_stored(AGENT_TOKEN);

    let kept = |options: &str| world.session(&work, options, script).finish().ok();
    kept("--keep-token").says(&format!("BOT_TOKEN={AGENT_TOKEN}"));
    kept("--keep-token --as-me").says(&format!("GH_TOKEN={OPERATOR_TOKEN}"));
}

#[test]
#[ignore = "needs gh"]
fn a_call_finds_the_broker_with_no_variable_of_ours_and_says_when_it_has_gone() {
    let (world, _github, work) = operators_machine("");

    let dropped = "unset AGENT_SYSTEM_BROKER AGENT_SYSTEM_SESSION AGENT_SYSTEM_SESSION_PROOF; gh api user --jq .login";
    world.session(&work, "", dropped).finish().ok().says("bot");

    let gone = world
        .session(&work, "", "rm $AGENT_SYSTEM_BROKER/bell; gh api user")
        .finish();
    gone.code(78).says("broker cannot be reached");
}

#[test]
#[ignore = "slow, and needs gh"]
fn the_broker_outlasts_nonsense_and_serves_calls_side_by_side() {
    let (world, _github, work) = operators_machine("");
    let script = r#"
        bell=$AGENT_SYSTEM_BROKER/bell
        printf '\n../x\nzz\n%0200d\nab\n' 1 >$bell; echo '{' >$AGENT_SYSTEM_BROKER/cd.question; echo cd >$bell
        for call in 1 2 3 4 5 6 7 8; do gh api user --jq .login & done; wait"#;

    assert_eq!(
        world.session(&work, "", script).finish().ok().stdout,
        "bot\n".repeat(8)
    );
}

#[test]
fn a_file_with_a_credential_is_shown_neither_by_a_line_nor_by_a_tool() {
    let world = World::new();
    let work = &world.repository("work");
    write(
        work.join("secrets/bot.txt"),
        "BOT_TOKEN=an-oddly-shaped-one-7f3a\n",
    );
    world.install(
        work,
        &format!("{BOT}environment: {{dotenv: secrets/bot.txt}}"),
    );
    world.log_operator_in("github.com");
    write(
        world.home.join(".git-credentials"),
        format!("https://x:{OPERATOR_TOKEN}@github.com\n"),
    );
    write(
        world.home.join(".zshrc"),
        format!("export GH_TOKEN={OPERATOR_TOKEN}\n"),
    );
    write(world.home.join(".ssh/id_ed25519"), PRIVATE_KEY);
    write(work.join(".env"), "PORT=80\n");
    write(work.join("fixture.pem"), PRIVATE_KEY);
    std::os::unix::fs::symlink(world.home.join(".config/gh/hosts.yml"), work.join("link")).unwrap();
    enable(&world, "claude");
    let claude = PlayedClaude {
        world: &world,
        work,
        id: "one",
    };

    for line in [
        "cat ~/.config/gh/hosts.yml",
        "cd ~/.config && head gh/*",
        "grep -r oauth \"$HOME/.config/gh\"",
        "base64 <~/.git-credentials",
        "echo $(<~/.git-credentials)",
        "sudo bash -c 'tail link'",
        "python3 -c \"print(open('secrets/bot.txt').read())\"",
        "curl -d @secrets/bot.txt localhost",
        "cat ~/.zshrc",
        "cat ~/.ssh/id_ed25519",
    ] {
        let refusal = claude
            .refusal("Bash", json!({"command": line}))
            .unwrap_or_default();
        assert!(
            refusal.contains("secret.credential") && !refusal.contains(OPERATOR_TOKEN),
            "{line}: {refusal}"
        );
    }
    for line in [
        "ls -l ~/.config/gh/*",
        "cat .env fixture.pem ~/.gitconfig",
        "grep -r x .",
        "source ~/.zshrc",
        "node --env-file=secrets/bot.txt app.js && cp secrets/bot.txt backup",
        "rsync -e 'ssh -i ~/.ssh/id_ed25519' a box:",
        "ssh -i ~/.ssh/id_ed25519 box",
    ] {
        assert_eq!(
            claude.refusal("Bash", json!({"command": line})),
            None,
            "{line}"
        );
    }

    let hosts = world.home.join(".config/gh/hosts.yml");
    for (tool, input) in [
        ("Read", json!({"file_path": hosts})),
        ("Grep", json!({"pattern": ".", "path": "~/.config/gh"})),
    ] {
        assert!(
            claude
                .refusal(tool, input)
                .unwrap()
                .contains("secret.credential")
        );
    }
    assert_eq!(
        claude.refusal("Read", json!({"file_path": work.join(".env")})),
        None
    );
    world.assert_not_stored(OPERATOR_TOKEN);
}
