//! Which agent a call belongs to, and what its policy makes of the call.

use std::path::{Path, PathBuf};

use crate::support::*;

fn manifest(id: &str, more: &str) -> String {
    format!("schema-version: 1\nagent: {{id: {id}}}\n{more}")
}

/// A repository in the directory `My Project`, where `init` has run.
fn after_init() -> (World, PathBuf) {
    let world = World::new();
    let work = world.repository("My Project");
    world.cli(&work, "init").finish().ok();
    (world, work)
}

fn after_install() -> (World, PathBuf) {
    let (world, work) = after_init();
    world.cli(&work, "install").finish().ok();
    (world, work)
}

#[test]
fn init_writes_a_valid_manifest_named_after_the_directory() {
    let (world, work) = after_init();

    world
        .cli(&work, "validate")
        .finish()
        .ok()
        .says("agent my-project");
}

#[test]
fn init_overwrites_no_manifest() {
    let (world, work) = after_init();

    world
        .cli(&work, "init")
        .finish()
        .code(1)
        .says("already exists");
}

#[test]
fn until_it_is_installed_only_gits_reads_run() {
    let (world, work) = after_init();

    world.shim(&work, "git status").finish().ok();
    world
        .shim(&work, "git add .")
        .finish()
        .code(78)
        .says("agent-system install");
    world
        .cli(&work, "run -- true")
        .finish()
        .code(78)
        .says("agent-system install");
}

#[test]
fn an_installed_agent_can_write_and_is_listed() {
    let (world, work) = after_install();

    world.shim(&work, "git add .").finish().ok();
    assert_eq!(world.list("agents")[0]["id"], "my-project");
}

#[test]
fn the_policy_that_init_writes() {
    let (world, work) = after_install();

    for (line, decision) in [
        ("gh repo delete", "ask"),
        ("git merge-index true -a", "ask"),
        // git has no such command, and will only reject the line.
        ("git town", "allow"),
        ("gh secret set A", "deny"),
        ("gh pr merge -d", "allow"),
        ("git reset --hard", "allow"),
    ] {
        assert_eq!(world.explain(&work, line)["decision"], decision, "{line}");
    }
}

#[test]
fn an_uninstalled_agent_is_forgotten() {
    let (world, work) = after_install();

    world.cli(&work, "uninstall").finish().ok();

    world.shim(&work, "git add .").finish().code(78);
    assert_eq!(world.cli(&work, "agents --json").finish().text(), "[]");
}

fn validate(content: impl AsRef<[u8]>) -> Finished {
    let world = World::new();
    write(world.home.join("agent.yaml"), content);
    world.cli(&world.home, "validate").finish()
}

#[test]
fn validate_lists_what_has_no_effect() {
    let keys = "memory: {}\ngithub: {policy: {rules: {gh.token.show: allow}}}";

    validate(manifest("a", keys))
        .ok()
        .says("memory, github.policy.rules.gh.token.show");
}

#[test]
fn validate_locates_a_pasted_token_and_does_not_show_it() {
    let keys = format!("github:\n  token: {AGENT_TOKEN}");

    validate(manifest("a", &keys))
        .code(78)
        .says("agent.yaml:4: github.token")
        .hides(AGENT_TOKEN);
}

#[test]
fn validate_locates_a_mistyped_rule_and_names_the_nearest() {
    let keys = "git:\n  policy:\n    rules: {git.push.forse: ask}";

    validate(manifest("a", keys))
        .code(78)
        .says(":5:")
        .says("`git.push.force`");
}

#[test]
fn a_manifest_must_be_utf_8() {
    validate(b"\xff\xfes\0c\0").code(78).says("UTF-8");
}

#[test]
fn a_manifest_has_a_limit_on_its_size() {
    validate(vec![b'#'; 300_000]).code(78).says("256 KiB");
}

#[test]
fn a_manifest_must_be_a_regular_file() {
    let world = World::new();
    write(world.home.join("real"), BOT);
    world.sh(&world.home, "ln -s real agent.yaml; mkfifo pipe");

    for (file, cause) in [("agent.yaml", "symlink"), ("pipe", "regular file")] {
        world
            .cli(&world.home, &format!("validate {file}"))
            .finish()
            .code(78)
            .says(cause);
    }
}

#[test]
fn discovery_follows_workspaces_and_worktrees_and_nothing_else() {
    let world = World::new();
    let work = world.workspace("");
    let agent_in = |folder: &Path, line: &str| world.explain(folder, line)["agent"].clone();
    world.sh(&work, "git worktree add -q ../linked; mkdir -p deep/er ../pretender; cp ../linked/.git ../pretender/");
    write(
        work.join("deep/agent.yaml"),
        manifest("cloned", "github: {policy: {destructive: allow}}"),
    );
    world.install(&world.folder("work/inner"), &manifest("inner", ""));
    assert_eq!(agent_in(&work.join("deep/er"), "git add ."), "bot");
    assert_eq!(agent_in(&world.root.join("linked"), "git add ."), "bot");
    assert_eq!(agent_in(&work.join("inner"), "git add ."), "inner");
    assert_eq!(agent_in(&world.root, "git -C work add ."), "bot");
    assert!(agent_in(&world.root.join("pretender"), "git add .").is_null());
}

/// A repository beside the workspace of `bot`, with an `agent.yaml` that is not ours.
fn foreign_repository() -> (World, PathBuf) {
    let world = World::new();
    world.workspace("");
    let foreign = world.repository("foreign");
    write(
        foreign.join("agent.yaml"),
        "name: another product\nmodel: x\n",
    );
    (world, foreign)
}

#[test]
fn another_products_agent_yaml_is_skipped() {
    let (world, foreign) = foreign_repository();

    world.shim(&foreign, "git add .").finish().ok();
}

#[test]
fn an_agent_can_be_chosen_outside_its_workspace() {
    let (world, foreign) = foreign_repository();

    world
        .shim(&foreign, "git --agent bot commit --allow-empty -m x")
        .finish()
        .ok();

    assert_eq!(world.real_git(&foreign, "log -1 --format=%an"), "Bot");
}

#[test]
fn an_agents_id_is_no_path() {
    let (world, foreign) = foreign_repository();

    world
        .shim(&foreign, "git --agent ../bot status")
        .finish()
        .code(78)
        .says("no agent");
}

#[test]
fn validate_names_an_overlay_that_it_does_not_read() {
    let world = World::new();
    let work = world.workspace("");
    write(
        work.join(".agent-system/agent.local.yaml"),
        "preset: reviewer",
    );

    world
        .cli(&work, "validate")
        .finish()
        .ok()
        .says("agent.local.yaml is not read");
}

#[test]
fn an_id_belongs_to_one_project() {
    let (world, foreign) = foreign_repository();
    write(
        foreign.join(".agent-system/agent.yaml"),
        format!("{BOT}preset: solo"),
    );

    world
        .cli(&foreign, "install")
        .finish()
        .code(78)
        .says("already installed");
}

#[test]
fn with_no_agent_git_has_the_operators_own_set_up() {
    let world = World::new();
    let work = world.fixture("fixture");
    world.sh(&work, "git config --remove-section user");

    world.shim(&work, "git commit -am x").finish().ok();
    world.shim(&work, "git push origin main").finish().ok();

    assert_eq!(world.real_git(&work, "log -1 --format=%an"), "Operator");
}

#[test]
fn with_no_agent_git_pushes_to_no_network() {
    let world = World::new();
    let work = world.fixture("fixture");

    let push = world
        .shim(&work, "git push git@github.com:o/r main")
        .finish();

    push.code(77).says("git.push.no-agent");
}

#[test]
fn with_no_agent_the_default_policy_holds() {
    let world = World::new();
    let work = world.fixture("fixture");

    world
        .shim(&work, "git push -f origin feature")
        .finish()
        .code(77)
        .says("git.push.force");
}

#[test]
fn with_no_agent_gh_takes_no_token() {
    let world = World::new();
    let work = world.fixture("fixture");

    let list = world
        .shim(&work, "gh pr list")
        .env("GH_TOKEN", OPERATOR_TOKEN)
        .finish();

    list.code(78).says("agent-system init");
}

/// The workspace of `bot`, with that of the agent `lax` beside it.
fn beside_a_lax_agent() -> (World, PathBuf) {
    let world = World::new();
    let work = world.workspace("");
    world.install(
        &world.folder("lax"),
        &manifest("lax", "github: {policy: {destructive: allow}}"),
    );
    (world, work)
}

#[test]
fn a_session_stays_with_its_agent() {
    let (world, work) = beside_a_lax_agent();
    let inside = |script: &str| world.session(&work, "", script).finish();

    for change in [
        "cd ../lax",
        "export HOME=/nonexistent",
        "export AGENT_SYSTEM_HOME=/tmp/other",
        "cd /; unset AGENT_SYSTEM_SESSION",
    ] {
        assert_eq!(
            inside(&format!(
                "{change}; agent-system explain --json -- gh repo delete"
            ))
            .ok()
            .json()["agent"],
            "bot",
            "{change}"
        );
    }
}

#[test]
fn a_session_may_name_its_own_agent_and_run_again() {
    let (world, work) = beside_a_lax_agent();
    let script = "git --agent bot status; agent-system run -- git --agent-system";

    world.session(&work, "", script).finish().ok();
}

#[test]
fn a_session_cannot_widen_its_rights() {
    let (world, work) = beside_a_lax_agent();
    let inside = |script: &str| world.session(&work, "", script).finish();

    for widening in [
        "git --agent lax status",
        "agent-system tool gh --agent lax -- repo delete",
        "agent-system run --agent lax -- true",
        "agent-system install",
        "agent-system run --approvals full -- true",
        "agent-system uninstall",
        "agent-system approve 1",
        "agent-system task advance x",
        "env -u AGENT_SYSTEM_SESSION agent-system install",
    ] {
        inside(widening).code(77).says("session");
    }
}

#[test]
fn shellenv_binds_a_shell_and_keeps_odd_paths_as_text() {
    let world = World::new();
    let work = world.workspace("environment: {path-prepend: \"it's $(here)\"}");
    let printed = world.sh(&work, r#"eval "$(agent-system shellenv)"; cd /; git --agent-system; echo "$PATH"; agent-system explain --json -- git add"#);
    assert!(
        printed.starts_with(&format!("agent-system\n{}:", world.shims.display()))
            && printed.contains(&format!("/bin:{}/it's $(here):", work.display())),
        "{printed}"
    );
    assert!(printed.contains(r#""agent": "bot""#));
}

#[test]
#[ignore = "slow"]
fn the_first_setting_decides_and_the_strictest_finding_wins() {
    let world = World::new();
    let work = world.fixture("fixture");
    for (policy, line, decision) in [
        ("", "git reset --hard", "deny"),
        (
            "github: {policy: {destructive: ask}}",
            "git reset --hard",
            "ask",
        ),
        (
            "github: {policy: {destructive: ask}}\ngit: {policy: {destructive: allow}}",
            "git reset --hard",
            "allow",
        ),
        (
            "git: {policy: {destructive: allow}}",
            "gh repo delete",
            "deny",
        ),
        (
            "git: {policy: {destructive: deny, discard: allow}}",
            "git clean -f",
            "allow",
        ),
        (
            "git: {policy: {discard: allow, force: ask}}",
            "git checkout -f",
            "ask",
        ),
        (
            "git: {policy: {discard: deny, rules: {git.conflict.take-side: allow}}}",
            "git restore --ours f",
            "allow",
        ),
        (
            "git: {policy: {rewrite: deny}}",
            "git commit --amend",
            "deny",
        ),
        (
            "git: {policy: {rewrite: allow}}",
            "git push -f origin feature",
            "deny",
        ),
        (
            "git: {policy: {delete: allow, delete-remote-ref: deny}}",
            "git push origin :old",
            "deny",
        ),
        (
            "github: {policy: {rules: {git.push.force-with-lease: allow}}}",
            "git push --force-with-lease origin feature",
            "allow",
        ),
        (
            "github: {policy: {rules: {git.push.force-with-lease: allow}}}",
            "git push --force-with-lease origin +feature",
            "deny",
        ),
        (
            "git: {policy: {force-push: allow, rules: {git.push.protected-branch: allow}}}",
            "git push -f origin main",
            "deny",
        ),
        (
            "git: {policy: {force-push: allow}, protected-branches: 'feat*'}",
            "git push -f origin main",
            "allow",
        ),
        (
            "git: {policy: {force-push: allow}, protected-branches: 'feat*'}",
            "git push -f origin feature",
            "deny",
        ),
        ("git: {extensions: {town: allow}}", "git town sync", "allow"),
        ("git: {extensions: {town: allow}}", "git flow", "deny"),
        (
            "github: {policy: {unknown: allow}}",
            "git push --frobnicate -f origin feature",
            "deny",
        ),
        (
            "github: {policy: {unknown: allow}}",
            "git branch --del -f feature",
            "deny",
        ),
        (
            "github: {policy: {releases: deny}}",
            "gh release create v1",
            "deny",
        ),
        ("github: {policy: {write: deny}}", "gh pr list", "allow"),
        (
            "github: {policy: {rules: {gh.token.show: allow}}}",
            "gh auth token",
            "deny",
        ),
    ] {
        world.install(&work, &manifest("a", policy));
        assert_eq!(
            world.explain(&work, line)["decision"],
            decision,
            "{policy}: {line}"
        );
    }
}

#[test]
fn the_remotes_default_branch_is_protected() {
    let world = World::new();
    let work = world.fixture("fixture");
    world.install(&work, &manifest("a", "git: {policy: {force-push: allow}}"));
    world.real_git(&work, "remote set-head origin feature");
    assert_eq!(
        world.explain(&work, "git push -f origin feature")["decision"],
        "deny"
    );
}

#[test]
fn a_refusal_says_what_why_and_who_decides() {
    let world = World::new();
    let work = world.fixture("fixture");
    world.install(&work, BOT);
    world.real_git(&work, "switch -qm feature");
    let refusal = world
        .shim(&work, "git push --force")
        .finish()
        .code(77)
        .says("git.push.force");
    assert_eq!(refusal.stdout, "");
    assert_eq!(
        refusal.stderr,
        "agent-system: refused `git push --force`: it would overwrite origin/feature (git.push.force)\n  \
         at stake: origin/feature, 1 commit that the remote would no longer have: \"r.txt\" by Fixture\n  \
         instead: git push --force-with-lease, which can tell what it replaces; or push to a new branch\n"
    );
    assert_eq!(
        world.list("log --decision deny").pop().unwrap()["advice"],
        "destructive commands are set to deny; the line `git.push.force: allow` under git.policy.rules in \
         .agent-system/agent.yaml allows just this"
    );
}

#[test]
fn a_refusal_shows_control_characters_as_text() {
    let world = World::new();
    let work = world.workspace("");

    world
        .shim(&work, "git branch -D 'a\x1b[2J\nb'")
        .finish()
        .code(77)
        .hides("\x1b")
        .says("\\nb");
}

#[test]
fn a_refusal_neither_shows_nor_stores_a_secret() {
    let world = World::new();
    let work = world.fixture("fixture");
    world.install(&work, BOT);

    for (line, rule) in [
        (
            "git clone https://u:hunter2@github.com/o/r",
            "(git.url.credential)",
        ),
        (
            "git -c 'http.extraHeader=Authorization: hunter2' fetch",
            "(git.credential.",
        ),
        ("gh secret set A -b hunter2", "(gh."),
    ] {
        world
            .shim(&work, line)
            .finish()
            .code(77)
            .says(rule)
            .hides("hunter2");
        world
            .cli(&work, &format!("explain -- {line}"))
            .finish()
            .ok()
            .hides("hunter2");
    }
    world.assert_not_stored("hunter2");
}

#[test]
fn a_session_can_run_the_commands_that_messages_name() {
    let world = World::new();
    let work = world.workspace("");
    let elsewhere = world.folder("elsewhere");
    std::fs::rename(
        world.bin.join("agent-system"),
        elsewhere.join("agent-system"),
    )
    .unwrap();
    let mut run = world.command(elsewhere.join("agent-system"), &work);
    run.args(["run", "--", "sh", "-c", "agent-system snapshots --json"])
        .finish()
        .ok()
        .says("[]");
}

#[test]
fn each_clone_of_an_agent_is_listed_and_named_when_it_goes() {
    let world = World::new();
    let (first, second) = (world.workspace(""), world.repository("second"));
    world.install(&second, BOT);
    let [first, second] = [&first, &second].map(|it| it.to_str().unwrap());

    for words in ["agents", "uninstall bot"] {
        world
            .cli(&world.home, words)
            .finish()
            .ok()
            .says(first)
            .says(second);
    }
}
