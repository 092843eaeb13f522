//! The git calls that agent hosts make for themselves, and the runners that agents put before git.

use serde_json::{Value, json};

use crate::support::judging::*;
use crate::support::*;

/// The first line of the file holds the settings and variables, and each call lists its own by number.
fn recorded_calls(work: &str) -> Vec<Value> {
    let lines = cases("host-calls");
    let (shared, calls) = lines.split_first().unwrap();
    let placed = |text: &str| text.replace("/srv/app", work);
    let picked = |call: &Value, list: &str| -> Vec<String> {
        let numbers = call[list].as_array().unwrap().iter();
        let items = numbers.map(|number| &shared[list][number.as_u64().unwrap() as usize]);
        items.map(|item| placed(item.as_str().unwrap())).collect()
    };

    let mut cases = Vec::new();
    for call in calls {
        let mut argv = vec!["git".to_owned()];
        for setting in picked(call, "settings") {
            argv.extend(["-c".to_owned(), setting]);
        }
        argv.extend(strings(&call["args"]).into_iter().map(placed));

        let mut env = json!({});
        for variable in picked(call, "variables") {
            let (name, value) = variable.split_once('=').unwrap();
            env[name] = value.into();
        }
        cases.push(json!({"argv": argv, "env": env, "args": call["args"]}));
    }
    cases
}

#[test]
#[ignore = "slow"]
fn the_hosts_own_calls_pass_where_only_writes_are_allowed() {
    let world = World::new();
    let work = world.fixture("fixture");
    world.install(&work, BOT);
    // Codex fills a worktree that it has made empty with `reset --hard`.
    world.real_git(&work, "worktree add -q --detach --no-checkout ../empty");
    let empty = work.join("../empty");

    assert_none(in_parallel(
        &recorded_calls(work.to_str().unwrap()),
        2,
        |case| {
            let fills = strings(&case["args"]).contains(&"--hard");
            let verdict = world.explain_case(if fills { &empty } else { &work }, case);
            (verdict["decision"] != "allow").then(|| {
                format!(
                    "{} -> {:?} {}",
                    case["args"],
                    rules_of(&verdict),
                    verdict["problem"]
                )
            })
        },
    ));
}

#[test]
fn a_hard_reset_is_a_discard_once_the_new_worktree_holds_a_file() {
    let world = World::new();
    let work = world.repository("work");
    world.sh(
        &work,
        "git worktree add -q --detach --no-checkout ../new; echo mine >../new/a.txt",
    );

    let verdict = world.explain(&world.root.join("new"), "git reset --hard");

    assert_eq!(rules_of(&verdict), ["git.reset.hard"]);
}

#[test]
fn a_command_behind_a_runner_is_never_left_to_the_shim() {
    let world = World::new();
    let work = world.fixture("fixture");
    let rules = |line: &str| {
        let mut explain = world.cli(&work, "explain --json --shell");
        let verdict = explain
            .arg(line)
            .env("PATH", world.shimmed_path())
            .finish()
            .ok()
            .json();
        rules_of(&verdict).join(" ")
    };

    assert_eq!(rules("git push origin \"$B\""), "git.push");
    assert_eq!(
        rules("direnv exec . git push origin \"$B\""),
        "shell.unreadable git.push"
    );
}
