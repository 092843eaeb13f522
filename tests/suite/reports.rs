//! The help, and the shape of every `--json` report, as recorded in `recorded/`.
//!
//! After a change that is meant, `INSTA_UPDATE=always scripts/test reports::` records them anew.

use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn assert_as_recorded(name: &str, text: &str) {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(project_file("tests/suite/recorded"));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}

/// Its fields and their types. A list has the fields of all its items.
fn shape(value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Bool(_) => "boolean".into(),
        Value::Number(_) => "number".into(),
        Value::String(_) => "text".into(),
        Value::Object(fields) => fields.iter().map(|(name, it)| (name, shape(it))).collect(),
        Value::Array(items) => json!(Vec::from_iter(items.iter().map(shape).reduce(merged))),
    }
}

fn merged(first: Value, second: Value) -> Value {
    match (first, second) {
        (Value::Object(mut fields), Value::Object(more)) => {
            for (name, value) in more {
                let known = fields.entry(name).or_insert(Value::Null);
                *known = merged(known.take(), value);
            }
            fields.into()
        }
        (Value::Array(items), Value::Array(more)) => {
            json!(Vec::from_iter(items.into_iter().chain(more).reduce(merged)))
        }
        (Value::Null, second) => second,
        (first, _) => first,
    }
}

#[test]
fn the_help_of_every_command() {
    let world = World::new();
    let pages = world.folder("man");
    world.cli(&pages, "man .").finish().ok();

    let mut text = String::new();
    for page in files_below(&pages) {
        let name = page.file_stem().unwrap().to_str().unwrap();
        let words = name.trim_start_matches("agent-system").replace('-', " ");
        let help = world.cli(&pages, &format!("{words} --help")).finish().ok();
        text += &format!("$ agent-system{words} --help\n{}\n", help.stdout);
    }
    assert_as_recorded("help", &text);
}

#[test]
#[ignore = "slow, and needs gh"]
fn the_shape_of_every_report() {
    let (world, _github, work) =
        operators_machine(&format!("{ASKING}git: {{policy: {{discard: allow}}}}"));
    let script =
        "echo mine >a.txt; git reset -q --hard; ! git gc --prune=now; git push -q origin HEAD:new";
    world.session(&work, "", script).finish().ok();
    let asked = world.ask(&work, "git reflog expire --expire=now --all");
    approve(&world, &asked, "--always");
    let waiting = world.list("requests")[0]["id"].as_str().unwrap().to_owned();
    let snapshot = world.list("snapshots")[0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    let fresh = world.folder("fresh");

    let mut text = String::new();
    for (directory, words) in [
        (&fresh, "init"),
        (&fresh, "validate"),
        (&fresh, "install"),
        (&fresh, "uninstall"),
        (&work, "agents"),
        (&work, "doctor"),
        (&work, "env"),
        (&work, "shims"),
        (&work, "explain -- git push -f origin main"),
        (&work, "rules"),
        (&work, "rules git.push.force"),
        (&work, "requests"),
        (&work, "approvals"),
        (&work, "wait ANSWERED"),
        (&work, "deny WAITING"),
        (&work, "deny --all"),
        (&work, "log"),
        (&work, "log --summary"),
        (&work, "snapshots"),
        (&work, "snapshots SNAPSHOT"),
        (&work, "hook claude --install"),
        (&work, "hook claude --uninstall"),
        (&work, "task adopt ."),
        (&work, "task start fix --repo ."),
        (&work, "task list"),
        (&work, "task drop fix"),
        (&work, "undo --dry-run SNAPSHOT"),
        (&work, "undo SNAPSHOT"),
        (&work, "snapshots --delete SNAPSHOT"),
    ] {
        let real = words
            .replace("ANSWERED", &request_id(&asked))
            .replace("WAITING", &waiting)
            .replace("SNAPSHOT", &snapshot);
        let report = world
            .cli(directory, &format!("--json {real}"))
            .finish()
            .json();
        text += &format!("{words}\n  {}\n", shape(&report));
    }
    assert_as_recorded("reports", &text);
}
