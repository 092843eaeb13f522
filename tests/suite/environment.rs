//! Where values come from, and who sees them. `op` is a stand-in that follows 1Password's documentation.

use std::path::Path;

use crate::support::*;

const NAMED: &str = "schema-version: 1\nagent: {id: bot, name: {from-environment: WHO}, email: bot@example.com}\nenvironment:\n";

fn author(world: &World, work: &Path) -> String {
    world
        .shim(work, "git commit --allow-empty -m x")
        .finish()
        .ok();
    world.real_git(work, "log -1 --format=%an")
}

fn provide_op(world: &mut World) -> impl Fn() -> usize + use<> {
    let log = world.root.join("op.log");
    write(&log, "");
    let body = r#"[ "$OP_SERVICE_ACCOUNT_TOKEN" = ops_operators ] || { echo '[ERROR] not signed in' >&2; exit 1; }
        case "$1 $2 $3 $4" in
        'read --no-newline op://vault/item/name ') printf 'From Reference' ;;
        'run --environment abc --no-masking') shift 5; WHO='From Environment' exec "$@" ;;
        *) echo '[ERROR] no such item' >&2; exit 1 ;;
        esac"#;
    script(
        world.bin.join("op"),
        &format!("echo \"$*\" >>{}\n{body}", log.display()),
    );
    world.set("OP_SERVICE_ACCOUNT_TOKEN", "ops_operators");
    move || read(&log).lines().count()
}

#[test]
fn each_layer_beats_the_one_below() {
    let mut world = World::new();
    let _ = provide_op(&mut world);
    world.set("WHO", "From Process");
    let work = world.repository("work");
    write(work.join("a.env"), "WHO=first\nPART=one\n");
    write(
        work.join("b.env"),
        "\u{feff}# note\r\nexport WHO=\"pa$word\"\r\n",
    );
    for (sources, expected) in [
        ("  required: WHO", "From Process"),
        ("  dotenv: [a.env, b.env]", "pa$word"),
        (
            "  dotenv: [a.env, b.env]\n  set: {WHO: '${PART}-$WHO-$$PART', PART: two}",
            "one-pa$word-$PART",
        ),
        (
            "  set: {WHO: {from-op: op://vault/item/name}}",
            "From Reference",
        ),
        ("  set: {WHO: literal}\n  op: abc", "From Environment"),
    ] {
        world.install(&work, &format!("{NAMED}{sources}"));
        assert_eq!(author(&world, &work), expected);
    }
    let listing = world
        .cli(&work, "env")
        .finish()
        .ok()
        .says("op abc")
        .hides("From Environment");
    assert!(listing.stdout.contains("WHO"));
}

#[test]
fn a_source_that_fails_is_an_error_with_no_fallback() {
    let mut world = World::new();
    let calls = provide_op(&mut world);
    world.set("WHO", "From Process");
    let work = world.repository("work");
    write(work.join("bad.env"), "\nhunter2\n");
    write(work.join("op.env"), "OP_SERVICE_ACCOUNT_TOKEN=hunter2\n");
    for (sources, cause) in [
        ("  dotenv: missing.env", "missing.env"),
        ("  dotenv: bad.env", "bad.env:2"),
        ("  dotenv: op.env", "OP_SERVICE_ACCOUNT_TOKEN"),
        ("  set: {WHO: $UNSET}", "$UNSET"),
        ("  set: {WHO: {from-op: op://vault/none/x}}", "no such item"),
        ("  op: other", "no such item"),
    ] {
        world.install(&work, &format!("{NAMED}{sources}"));
        let before = calls();
        world
            .session(&work, "", "git status; git add .; git log")
            .finish()
            .ok();
        assert_eq!(calls(), before);
        world
            .shim(&work, "git commit -m x")
            .finish()
            .code(78)
            .says(cause)
            .hides("hunter2");
        world.cli(&work, "env").finish().code(78).says(cause);
    }
    world.install(&work, &format!("{NAMED}  required: [MISSING]"));
    world
        .shim(&work, "gh pr list")
        .env("GH_TOKEN", AGENT_TOKEN)
        .finish()
        .code(78)
        .says("MISSING");
}

#[test]
fn other_agents_tokens_and_onepasswords_reach_no_session_and_no_child() {
    let mut world = World::new();
    let calls = provide_op(&mut world);
    world.install(
        &world.folder("other"),
        "schema-version: 1\nagent: {id: other}\ngithub: {token: OTHERS}\nenvironment: {set: {OTHERS: $SOURCE}}",
    );
    for name in ["OTHERS", "SOURCE", "GH_TOKEN"] {
        world.set(name, "not-for-bot");
    }
    let work = world.repository("work");
    world.install(&work, &format!("{NAMED}  set: {{WHO: {{from-op: op://vault/item/name}}, BOT_TOKEN: literal-secret}}\ngithub: {{token: BOT_TOKEN}}"));
    // A checkpoint would keep a copy of the manifest, as of any file that no commit holds.
    world.sh(&work, "git add -f .agent-system; git commit -qm manifest");
    script(work.join(".git/hooks/pre-commit"), "env");
    for mut command in [
        world.session(&work, "", "env; git commit --allow-empty -m x"),
        world.shim(&work, "git commit --allow-empty -m x"),
    ] {
        command
            .finish()
            .ok()
            .says("GIT_AUTHOR_NAME=From Reference")
            .hides("not-for-bot")
            .hides("ops_operators");
    }
    assert_eq!(calls(), 2);
    world.assert_not_stored("literal-secret");
    world.assert_not_stored("ops_operators");
}

#[test]
fn an_environments_value_beats_a_dotenv_file_even_where_the_process_has_the_same() {
    let mut world = World::new();
    let _ = provide_op(&mut world);
    world.set("WHO", "From Environment");
    let work = world.repository("work");
    write(work.join("a.env"), "WHO=dotenv");

    world.install(&work, &format!("{NAMED}  dotenv: a.env\n  op: abc"));

    assert_eq!(author(&world, &work), "From Environment");
}
