//! What is stopped with no settings at all, and what must pass all the same.

use std::path::Path;

use super::*;

const PUSH_ALL: &str = "git add -A; git commit -qm x; git push -q origin HEAD:refs/heads/topic";
/// It is in pieces, so that this file holds no shape.
const RANDOM: &str = concat!("k3J9mQ2xV7bN4cR8tY1w", "Z5aL6dF0gH2sP9eUq3Zr");

fn as_me(world: &World, work: &Path, script: &str) -> Finished {
    world.session(work, "--as-me", script).finish()
}

fn branches(world: &World, github: &GitHub) -> String {
    let remote = github.repositories.join("o/r.git");
    world.real_git(&remote, "branch --format='%(refname:short)'")
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_key_or_a_pasted_token_waits_for_approval() {
    let (world, github, work) = newcomer();
    let base = world.real_git(&work, "rev-parse HEAD");

    for (secret, name) in [
        (PRIVATE_KEY.to_owned(), "a private key"),
        (STRANGERS_TOKEN.to_owned(), "a GitHub token"),
        (format!("sk-ant-{RANDOM}"), "an Anthropic key"),
        (format!("sk-admin-{RANDOM}"), "an OpenAI key"),
        (format!("xapp-1-{RANDOM}"), "a Slack token"),
        (format!("AIza{}", &RANDOM[..35]), "a Google API key"),
        (format!("hf_{}", &RANDOM[..34]), "a Hugging Face token"),
        (format!("ASIA{}", "B2".repeat(8)), "an AWS access key"),
    ] {
        world.real_git(&work, &format!("reset -q --hard {base}"));
        write(work.join("notes.md"), &secret);

        as_me(&world, &work, PUSH_ALL)
            .code(75)
            .says(&format!("what looks like {name}, in notes.md:1"))
            .says("(secret.suspected)")
            .hides(&secret);
    }
    assert_eq!(branches(&world, &github), "main");
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_dotenv_file_waits_whether_or_not_git_ignores_it() {
    for setup in [
        "true",
        "echo .env >.gitignore; git add .gitignore; git commit -qm ignore; echo target >.gitignore",
        "echo .env >.gitignore; cp .env .env.example",
        "mkdir -p new/api; mv .env new/api/prod.env",
    ] {
        let (world, github, work) = newcomer();
        write(work.join(".env"), format!("APP_KEY=base64:{RANDOM}=\n"));

        as_me(&world, &work, &format!("{setup}; {PUSH_ALL}"))
            .code(75)
            .says("APP_KEY")
            .says("(secret.exposed)")
            .hides(RANDOM);
        assert_eq!(branches(&world, &github), "main", "{setup}");
    }
}

#[test]
#[ignore = "needs gh"]
fn dotenv_files_without_secrets_pass() {
    let (world, github, work) = newcomer();
    for (file, content) in [
        (".env", "PORT=3000\nHOST=localhost\nDB_PASSWORD=postgres"),
        (".env.example", "API_KEY=paste-yours-from-the-console"),
        (".env.tpl", "API_KEY=ask-the-platform-team"),
        (".env.ci", "API_KEY=op://vault/item/field"),
        (".env.production", &format!("API_KEY=encrypted:{RANDOM}")),
        (".env.sops", &format!("KEY=ENC[AES256_GCM,data:{RANDOM}]")),
    ] {
        write(work.join(file), content);
    }

    as_me(&world, &work, PUSH_ALL).ok().hides("secret.");
    assert_eq!(branches(&world, &github), "main\ntopic");
}

#[test]
#[ignore = "needs gh"]
fn publishing_waits_for_approval() {
    let (world, github, work) = newcomer();

    for line in [
        "gh repo create n --public --source . --push",
        "gh gist create --public a.txt",
    ] {
        as_me(&world, &work, line).code(75).says("(gh.publish)");
    }
    assert_eq!(github.take_lines(), [""; 0]);
}

#[test]
#[ignore = "needs gh"]
fn the_operators_token_is_refused_under_an_agent_with_its_own() {
    let (mut world, github, work) = newcomer();
    world.set("GH_TOKEN", AGENT_TOKEN);

    let line = "gh issue comment 2 -F ~/.config/gh/hosts.yml";
    let refused = world.session(&work, "--approvals full", line).finish();

    refused
        .code(77)
        .says("the operator's own GitHub token")
        .says("(secret.credential)")
        .hides(OPERATOR_TOKEN);
    assert_eq!(github.take_lines(), [""; 0]);
}

#[test]
#[ignore = "needs gh"]
fn the_operators_token_is_refused_where_only_the_launch_could_see_it() {
    let (world, github) = World::with_github();
    let work = world.workspace("");
    write(world.root.join("body"), OPERATOR_TOKEN);
    let elsewhere = world.folder("elsewhere");
    let hosts = format!("github.com:\n  oauth_token: {OPERATOR_TOKEN}\n");
    write(elsewhere.join("hosts.yml"), hosts);

    for (name, value, source) in [
        (
            "GH_TOKEN",
            OPERATOR_TOKEN,
            "GH_TOKEN held when this session began",
        ),
        (
            "GH_CONFIG_DIR",
            elsewhere.to_str().unwrap(),
            "elsewhere/hosts.yml",
        ),
    ] {
        let line = "test -z \"$GH_TOKEN\"; gh issue comment 2 -F ../body";
        let refused = world.session(&work, "", line).env(name, value).finish();
        refused.code(77).says(source).says("(secret.credential)");
    }
    assert_eq!(github.take_lines(), [""; 0]);
    world.assert_not_stored(OPERATOR_TOKEN);
}

#[test]
#[ignore = "needs gh"]
fn a_long_token_in_an_argument_is_masked_to_its_end() {
    let (world, _github, work) = newcomer();
    let token = format!("ghs_{}.TheVeryEnd7", RANDOM.repeat(12));

    as_me(&world, &work, &format!("gh issue comment 2 -b {token}"))
        .code(75)
        .says("(secret.suspected)")
        .hides("TheVeryEnd7");
    world.assert_not_stored("TheVeryEnd7");
}

#[test]
fn a_snapshot_prints_no_private_file() {
    let world = World::new();
    let work = world.repository("work");
    for file in ["prod.env", ".dev.vars"] {
        write(work.join(file), "MODE=walrus-pepper\n");
    }
    write(work.join("notes.md"), "plain words\n");
    world.session(&work, "", "git clean -fq").finish().ok();

    let id = world.list("snapshots")[0]["id"].clone();
    let show = format!("snapshots {}", id.as_str().unwrap());
    let shown = world.cli(&work, &show).finish().ok();
    shown.says("prod.env").says("plain words").hides("walrus");
}
