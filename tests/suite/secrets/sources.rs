//! Where the known secrets come from.

use std::path::Path;

use super::*;

const FROM_DOTENV: &str = "environment: {dotenv: .agent-system/.env}";
const OTHER_TOKEN: &str = "made-up-0th3r-t0k3n";

fn rules_for_sending(world: &World, work: &Path, text: &str) -> String {
    let mut explain = world.cli(work, "explain --json -- gh issue create -t t -b");
    rules_of(&explain.arg(text).finish().ok().json()).join(" ")
}

#[test]
fn another_agents_token_and_key_are_credentials() {
    let world = World::new();
    let (work, other) = (world.workspace(""), world.folder("other"));
    write(
        other.join(".agent-system/.env"),
        format!("OTHERS={OTHER_TOKEN}"),
    );
    write(other.join("app.pem"), PRIVATE_KEY);
    world.install(&other, &format!("schema-version: 1\nagent: {{id: other}}\ngithub: {{token: OTHERS}}\n{FROM_DOTENV}\ngit: {{ssh: {{private-keys: [{{path: app.pem}}]}}}}"));

    for text in [OTHER_TOKEN, PRIVATE_KEY, &PRIVATE_KEY.replace('\n', "\\n")] {
        assert!(
            rules_for_sending(&world, &work, text).starts_with("secret.credential"),
            "{text}"
        );
    }
}

#[test]
fn dotenv_files_count_wherever_they_lie_and_however_they_are_saved() {
    let world = World::new();
    let work = world.workspace("");
    write(work.join(".gitignore"), ".env*\nlocal/\nnode_modules/\n");

    for (number, (file, template, counts)) in [
        (".env", "\u{feff}export API_KEY=\"VALUE\"\r\n", true),
        (
            "services/api/.env.local",
            "not a line\nDATABASE_URL=postgres://app:VALUE@db/app",
            true,
        ),
        ("local/settings.env", "API_KEY='VALUE' # note", true),
        (".envrc", "use flake\nexport API_KEY=VALUE", true),
        (".env.compose", "API_KEY: VALUE", true),
        (".env.example", "API_KEY=VALUE", false),
        ("node_modules/.env", "API_KEY=VALUE", false),
        ("unignored.env", "API_KEY=VALUE", true),
        (".env.test", "TITLE=VALUE", false),
    ]
    .into_iter()
    .enumerate()
    {
        let value = format!("walrus-pepper-{number}");
        write(work.join(file), template.replace("VALUE", &value));
        assert_eq!(
            rules_for_sending(&world, &work, &value).contains("secret.exposed"),
            counts,
            "{file}"
        );
    }
}

#[test]
fn a_linked_worktree_knows_the_secrets_of_the_main_one() {
    let world = World::new();
    let work = world.repository("work");
    write(work.join(".env"), format!("DB_PASSWORD='{PASSWORD}'"));
    world.sh(
        &work,
        "echo .env >.git/info/exclude; git worktree add -q ../linked",
    );

    assert!(
        rules_for_sending(&world, &world.root.join("linked"), PASSWORD).contains("secret.exposed")
    );
}

#[test]
#[ignore = "needs gh"]
fn a_declared_file_is_refused_even_with_an_older_token_in_it() {
    let (world, _github, work) = project(FROM_DOTENV);
    let dotenv = work.join(".agent-system/.env");
    write(&dotenv, "BOT_TOKEN=since-r3placed");
    world.sh(&work, "git add -f .agent-system; git commit -qm all");
    write(&dotenv, format!("BOT_TOKEN={AGENT_TOKEN}"));

    world
        .shim(&work, "git push origin HEAD:topic")
        .finish()
        .code(77)
        .says(".agent-system/.env, which holds a credential of the agent bot, in commit")
        .says("git rm --cached");
}

#[test]
#[ignore = "needs gh"]
fn a_token_from_a_store_is_checked_for_once_it_is_loaded() {
    let (world, github, work) = project("");
    github.accept(OTHER_TOKEN, "bot");
    script(world.bin.join("store"), &format!("echo {OTHER_TOKEN}"));
    world.install(&work, &BOT.replace("BOT_TOKEN", "{from-command: [store]}"));
    world.sh(&work, "git commit -q --allow-empty -m $(store)");

    for line in [
        format!("gh api repos/o/r/issues -f body={OTHER_TOKEN}"),
        "git push origin HEAD:topic".to_owned(),
    ] {
        world
            .shim(&work, &line)
            .finish()
            .code(77)
            .says("the agent's token")
            .hides(OTHER_TOKEN);
    }

    assert!(github.take_lines().iter().all(|line| line == "GET /user"));
    assert_eq!(world.list("log --decision deny").len(), 2);
    world.assert_not_stored(OTHER_TOKEN);
}

#[test]
fn install_and_doctor_report_a_declared_file_that_git_would_add() {
    let world = World::new();
    let work = world.repository("work");
    write(work.join("secrets.env"), format!("BOT_TOKEN={AGENT_TOKEN}"));
    write(
        work.join("agent.yaml"),
        format!("{BOT}environment: {{dotenv: secrets.env}}"),
    );
    let warning = format!("git would add {}/secrets.env", work.display());

    world.cli(&work, "install").finish().ok().says(&warning);
    world.cli(&work, "doctor").finish().fails().says(&warning);

    write(work.join(".gitignore"), "secrets.env");
    world.cli(&work, "install").finish().ok().hides(&warning);
    world.cli(&work, "doctor").finish().hides(&warning);
}

#[test]
fn a_byte_that_is_not_utf8_hides_no_secret() {
    let world = World::new();
    let work = world.workspace("");
    write(work.join(".gitignore"), ".env");
    write(work.join(".env"), b"# caf\xe9\nAPI_KEY=walrus-pepper-1\n");

    assert!(rules_for_sending(&world, &work, "walrus-pepper-1").contains("secret.exposed"));
}

#[test]
fn the_keyring_is_asked_only_about_a_github_token_and_for_every_login() {
    let world = World::new();
    let work = world.workspace("");
    write(
        world.home.join(".config/gh/hosts.yml"),
        "github.com:\n  user: active\n  users:\n    active:\n    other:\n",
    );
    let gh = format!(
        "echo \"$*\" >>{}/asked; case $* in *other) echo {STRANGERS_TOKEN};; esac",
        world.root.display()
    );
    script(world.bin.join("gh"), &gh);

    for text in ["plain words", PRIVATE_KEY] {
        assert!(!rules_for_sending(&world, &work, text).contains("secret.credential"));
    }
    assert!(!world.root.join("asked").exists());

    assert!(rules_for_sending(&world, &work, STRANGERS_TOKEN).contains("secret.credential"));
    assert_eq!(read(world.root.join("asked")).lines().count(), 2);
}
