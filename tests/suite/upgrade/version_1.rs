//! What release 0.1.0 stored.

use super::restore;
use crate::support::*;

#[test]
#[ignore = "slow, and needs gh"]
fn state_of_version_1_opens_whole() {
    let (mut world, _github) = World::with_github();
    world.set("FLEET_TOKEN", AGENT_TOKEN);
    restore(&world, "state-v1");
    world.sh(
        &world.root,
        "git clone -q work state/tasks/fix/clone; git -C state/tasks/fix/clone switch -qc agent-system/fix",
    );
    let (work, clone) = (world.root.join("work"), world.state.join("tasks/fix/clone"));
    let cli = |words: &str| world.cli(&work, words).finish().ok();
    let listed = |words: &str, field: &str| -> Vec<String> {
        let list = cli(&format!("{words} --json")).json();
        list.as_array()
            .unwrap()
            .iter()
            .map(|item| item[field].as_str().unwrap().to_owned())
            .collect()
    };

    let logged = [
        "git reset -q --hard",
        "git branch -qD side",
        "git gc --prune=now",
        "gh repo delete o/r",
    ];
    assert_eq!(listed("log", "command"), logged);

    // A credential is loaded only if the manifest still has the digest that was accepted.
    world
        .shim(&work, "gh api user --jq .login")
        .finish()
        .ok()
        .says("bot");
    let mut bound = world.cli(&world.home, "explain --json -- git push -f origin trunk");
    bound.env(
        "AGENT_SYSTEM_SESSION",
        world
            .state
            .join("sessions/shell-c18c436fcb531c0f/session.json"),
    );
    assert!(rules_of(&bound.finish().ok().json()).contains(&"git.push.protected-branch"));
    world
        .session(&world.home, "", "env")
        .finish()
        .ok()
        .hides("FLEET_TOKEN");

    assert_eq!(listed("requests", "command"), ["git gc --prune=now"]);
    on_terminal(world.cli(&work, "approve cda76f5bbbec"), "y\n")
        .ok()
        .says("git.gc.prune");
    cli("deny 29e87e3f9c1d");

    world
        .shim(&clone, "git commit -q --allow-empty -m done")
        .finish()
        .ok();
    on_terminal(world.cli(&work, "task advance fix"), "y\n").ok();
    assert_eq!(cli("task land fix --json").json()["outcome"], "pushed");
    assert_eq!(
        world.real_git(&work, "log -1 --format=%an%s trunk^2"),
        "Botdone"
    );

    cli("undo f746ddb5");
    assert_eq!(world.real_git(&work, "show side:s.txt"), "s");
    cli("undo 36361101");
    assert_eq!(
        (
            world.real_git(&work, "show :a.txt"),
            read(work.join("a.txt"))
        ),
        ("staged".into(), "edited\n".into())
    );
}
