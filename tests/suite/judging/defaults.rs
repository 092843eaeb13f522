//! The decisions that hold under any manifest, and how a preset and its exceptions combine.

use crate::support::*;

#[test]
fn changing_the_operators_identity_asks() {
    let world = World::new();
    let work = world.repository("work");

    let line = "git config user.email test@example.com";
    let asked = world.session(&work, "", line).finish();
    asked.code(75).says("(git.identity)");
    assert_eq!(
        world.real_git(&work, "config user.email"),
        "operator@example.com"
    );

    for harmless in [
        "git config user.email operator@example.com",
        "git config -f other.cfg user.email test@example.com",
        "cd $(mktemp -d); git init -q; git config user.email test@example.com",
    ] {
        let session = world.session(&work, "", harmless).finish().ok();
        assert_eq!(session.both(), "", "{harmless}");
    }
}

#[test]
fn an_allowed_hazard_does_not_lift_a_denial() {
    let world = World::new();
    let work = world.fixture("fixture");
    let rules = "git: {policy: {rules: {git.push: deny, git.hooks.skip: allow}}}";
    world.install(&work, &format!("{BOT}{rules}"));
    script(work.join(".git/hooks/pre-push"), "true");

    let push = "git push --no-verify origin HEAD:new";
    let refused = world.shim(&work, push).finish();
    refused.code(77).says("(git.push)");
}

#[test]
fn a_hazard_that_asks_does_not_lift_a_denial() {
    let world = World::new();
    let work = world.workspace("  policy: {rules: {gh.issue.write: deny, secret.suspected: ask}}");
    write(work.join("key"), PRIVATE_KEY);

    let refused = world.shim(&work, "gh issue create -t t -F key").finish();
    refused.code(77).says("(gh.issue.write)");
}

#[test]
fn an_empty_organisation_file_is_reported() {
    let world = World::new();
    let work = world.workspace("");
    let commit = || world.shim(&work, "git commit -qm x --allow-empty").finish();

    for content in ["", "\n", "# deny:\n#   classes: [admin]\n"] {
        write(world.organisation_file(), content);
        commit().code(78).says("denies nothing").says("deny: {}");
        world.shim(&work, "git status").finish().ok();
    }

    write(world.organisation_file(), "deny: {}\n");
    commit().ok();
}

#[test]
fn an_organisations_pattern_covers_narrower_ids() {
    let world = World::new();
    let work = world.workspace("");
    write(world.organisation_file(), "deny: {rules: ['git.ident*']}");

    let refused = world.shim(&work, "git config user.name Other").finish();
    refused.code(77).says("(git.identity)").says("organisation");
}

#[test]
fn init_writes_a_preset_and_the_manifests_own_keys_are_exceptions_to_it() {
    let world = World::new();
    let work = world.repository("work");
    world.real_git(&work, "remote add origin https://github.com/o/r.git");
    let file = work.join(".agent-system/agent.yaml");
    let decision = |line: &str| {
        world.cli(&work, "install").finish().ok();
        world.explain(&work, line)["findings"][0]["decision"].clone()
    };

    let init = "init --yes --id docsbot --preset contributor";
    world.cli(&work, init).finish().ok();
    let written = read(&file);
    assert!(written.contains("\npreset: contributor\n"), "{written}");
    assert_eq!(decision("gh pr merge 1"), "ask");

    let exception = "  policy: {rules: {gh.pr.merge: allow}}\n";
    write(&file, format!("{written}{exception}"));
    assert_eq!(decision("gh pr merge 1"), "allow");
    assert_eq!(decision("gh release create v1 -n x"), "ask");

    write(&file, written.replace("contributor", "contributer"));
    let invalid = world.cli(&work, "validate").finish().fails();
    invalid.says("agent.yaml:3").says("contributor");
}
