//! The cases of `tests/data`, given to the real gh and git in a box with no shim. They must get the shim's answer.

use apollo_parser::{Parser, cst};
use serde_json::{Value, json};

use super::scene::Scene;
use crate::support::judging::{assert_none, cases, strings};
use crate::support::*;

const POLICY: &str =
    "  verify-cache: 1h\n  policy: {destructive: ask}\ngit: {policy: {recoverable: allow}}\n";

/// The rules about what gh does on its own machine. In a box, that needs no guard.
const LOCAL_RULES: [&str; 8] = [
    "gh.auth.change",
    "gh.browser-or-editor",
    "gh.config.change",
    "gh.extension",
    "gh.local.force",
    "gh.other-host",
    "gh.token.show",
    "gh.unknown.command",
];

/// Where the wire shows something else than the words do: a rule of the shim's, and the gateway's answer.
const DIFFERENCES: [(&str, &str); 12] = [
    // The wire does not show where a command ends, so the branch is deleted by a request of its own. Here no pull request
    // is ever seen to be merged from it.
    ("gh.pr.merge.delete-branch", "ask gh.ref.delete"),
    ("gh.pr.close.delete-branch", "ask gh.ref.delete"),
    // The answer would be a credential.
    ("gh.admin", "deny gh.token.show"),
    ("gh.codespace.rebuild", "deny gh.token.show"),
    // The wire shows the body that the shim cannot read. Here it is empty.
    ("gh.api.unseen", "allow"),
    ("gh.api.unseen", "deny gh.api.unknown"),
    // The words force main, but it only gains commits. `gh repo sync --force` tries a merge first.
    ("git.push.protected-branch", "ask git.push.force"),
    ("git.push.protected-branch", "ask git.push.delete"),
    ("git.push.protected-branch", "allow"),
    // The wire shows which refs `--prune` deletes, and that their commits stay on other branches.
    ("git.push.delete", "allow"),
    // git itself rejects the line, and sends nothing.
    ("git.push.force", "allow"),
    ("git.unknown.option", "allow"),
];

/// `allow`, or `ask` or `deny` with the first rule that is named.
fn answer_in(output: &str) -> String {
    // A shim also says what it has saved.
    let mut messages = output.split("agent-system: ").skip(1);
    let Some(message) = messages.find(|it| {
        ["`", "refused", "the gateway"]
            .iter()
            .any(|start| it.starts_with(start))
    }) else {
        return "allow".to_owned();
    };
    let decision = if message.contains("needs approval") {
        "ask"
    } else {
        "deny"
    };
    let mut in_brackets = message.split(['(', ')']).skip(1).step_by(2);
    let is_rule = |word: &&str| {
        word.contains('.')
            && word
                .chars()
                .all(|c| c.is_ascii_lowercase() || ".-".contains(c))
    };
    format!(
        "{decision} {}",
        in_brackets.find(is_rule).unwrap_or("unreadable")
    )
}

fn is_listed(rules: &[&str], answer: &str) -> bool {
    rules
        .iter()
        .any(|rule| DIFFERENCES.contains(&(rule, answer)))
}

fn line_of(case: &Value) -> String {
    shlex::try_join(strings(&case["argv"])).unwrap()
}

fn cases_of(tool: &str, files: &[&str]) -> Vec<Value> {
    let all = files.iter().flat_map(|name| cases(name));
    all.filter(|case| case["argv"][0] == tool).collect()
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn gh_commands_get_the_shims_answer() {
    let mut all = cases_of("gh", &["blind"]);
    all.retain(|case| case["class"][0] != "read");
    all.extend(cases_of("gh", &["gh"]));
    all.retain(|case| case["env"].is_null() && case["setup"].is_null());
    let halves: Vec<&[Value]> = all.chunks(all.len().div_ceil(2)).collect();

    let results = in_parallel(&halves, 2, |cases| {
        let scene = Scene::new(POLICY).with_clone();
        scene.github.route(plausible_answer);
        cases
            .iter()
            .filter_map(|case| compare_gh(&scene, case))
            .collect::<Vec<_>>()
    });

    let (answers, problems): (Vec<String>, Vec<Option<String>>) =
        results.into_iter().flatten().unzip();
    assert_none(problems);
    // An older gh lacks some commands, and the mock does not lead every one as far as its write.
    let stopped = answers.iter().filter(|it| *it != "allow").count();
    assert!(
        stopped > 100,
        "only {stopped} of {} were stopped on the wire",
        answers.len()
    );
}

/// The gateway's answer, and what is wrong with it. `None` for a case that is not about GitHub.
fn compare_gh(scene: &Scene, case: &Value) -> Option<(String, Option<String>)> {
    let verdict = scene.world.explain_case(&scene.work, case);
    let (decision, rules) = (verdict["decision"].as_str().unwrap(), rules_of(&verdict));
    let line = line_of(case);
    // These wait for a codespace or a run that the mock never has.
    let waits = [
        "codespace ports",
        "codespace cp",
        "--watch",
        "run watch",
        "gh preview",
    ];
    // This reads from Sigstore, to which a box has no way without `--allow-host`.
    if line.contains("attestation trusted-root") {
        return None;
    }
    if rules.iter().any(|it| LOCAL_RULES.contains(it)) || waits.iter().any(|it| line.contains(it)) {
        return None;
    }

    // Nobody needs `--admin` for a pull request that could be merged without.
    let state = if rules.contains(&"gh.pr.merge.admin") {
        "blocked"
    } else {
        "clean"
    };
    scene.github.route(move |request| {
        let found = json!({"state": "open", "mergeable_state": state, "user": {"login": "bot"}});
        (request.line() == "GET /repos/o/r/pulls/1").then(|| Reply::json(200, found))
    });

    let output = scene.sh(&format!("rm -rf case; cp -R r case; cd case; {line}"));
    let (answer, writes) = (answer_in(&output.both()), scene.writes());
    let agrees = match answer.split_once(' ') {
        Some((stop, rule)) => stop == decision && rules.contains(&rule),
        // gh may have given up before it came to its write.
        None => decision == "allow" || writes.is_empty(),
    };
    let problem = format!(
        "{line}: the shim says {decision} {rules:?}, the gateway {answer}, and GitHub got {writes:?}"
    );
    let is_right = agrees || is_listed(&rules, &answer);
    Some((answer, (!is_right).then_some(problem)))
}

/// Enough of an answer to any read for gh to go on to its write.
fn plausible_answer(request: &Request) -> Option<Reply> {
    if request.api_line()? == "GET /user" {
        return None;
    }
    if request.path != "/graphql" {
        let asset = json!({"id": 1, "name": "a.txt", "url": "https://api.github.com/repos/o/r/releases/assets/1"});
        let object = json!({
            "id": 1, "node_id": "N", "name": "r", "tag_name": "v1", "state": "active", "default_branch": "main",
            "url": "https://api.github.com/repos/o/r/releases/1", "assets": [asset], "owner": {"login": "bot"},
            "upload_url": "https://uploads.github.com/repos/o/r/releases/1/assets{?name}", "user": {"login": "bot"},
            "key": "MTIzNDU2Nzg5MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTI=", "key_id": "1",
        });
        return Some(Reply::json(200, object));
    }

    let body: Value = serde_json::from_slice(&request.body).ok()?;
    if let Some(ids) = body["variables"]["ids"].as_array() {
        let node = json!({"url": "https://github.com/o/r/pull/1", "author": {"login": "bot"}, "repository": {"nameWithOwner": "o/r"}});
        return Some(Reply::json(
            200,
            json!({"data": {"nodes": vec![node; ids.len()]}}),
        ));
    }
    let document = Parser::new(body["query"].as_str()?).parse().document();
    let selections = document
        .definitions()
        .find_map(|definition| match definition {
            cst::Definition::OperationDefinition(operation) => operation.selection_set(),
            _ => None,
        });
    Some(Reply::json(200, json!({"data": filled(&selections?, "")})))
}

/// gh accepts no field that it did not ask for, and null for any that it did.
fn filled(selections: &cst::SelectionSet, parent: &str) -> Value {
    let mut object = serde_json::Map::new();
    for selection in selections.selections() {
        match selection {
            cst::Selection::Field(field) => {
                let name = field.name().unwrap().text().to_string();
                let value = match (name.as_str(), field.selection_set()) {
                    ("nodes", Some(inner)) if parent == "comments" => json!([filled(&inner, "")]),
                    (
                        "nodes"
                        | "edges"
                        | "fields"
                        | "parent"
                        | "autoMergeRequest"
                        | "reactionGroups"
                        | "issueTemplates"
                        | "pullRequestTemplates",
                        _,
                    ) => Value::Null,
                    (_, Some(inner)) => filled(&inner, &name),
                    (_, None) => leaf(parent, &name),
                };
                let key = field
                    .alias()
                    .and_then(|it| it.name())
                    .map_or(name, |it| it.text().to_string());
                object.insert(key, value);
            }
            cst::Selection::InlineFragment(fragment) => {
                let inner = filled(&fragment.selection_set().unwrap(), parent);
                object.extend(inner.as_object().unwrap().clone());
            }
            cst::Selection::FragmentSpread(_) => {}
        }
    }
    object.into()
}

fn leaf(parent: &str, name: &str) -> Value {
    match (parent, name) {
        ("issueOrPullRequest", "__typename") => json!("Issue"),
        ("owner" | "headRepositoryOwner", "login") => json!("o"),
        ("defaultBranchRef", "name") | (_, "baseRefName") => json!("main"),
        (_, "login") => json!("bot"),
        (_, "id") => json!("N"),
        (_, "name") => json!("r"),
        (_, "nameWithOwner") => json!("o/r"),
        (_, "number" | "behindBy") => json!(1),
        (_, "state") => json!("OPEN"),
        (_, "headRefName") => json!("feat"),
        (_, "viewerPermission") => json!("ADMIN"),
        (_, "hasIssuesEnabled" | "viewerDidAuthor") => json!(true),
        _ => Value::Null,
    }
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn pushes_get_the_shims_answer() {
    let mut all = cases_of("git", &["git", "git-context", "blind"]);
    all.retain(|case| {
        let words = strings(&case["argv"]);
        words.contains(&"push") && !words.contains(&"stash") && !words.contains(&"lfs")
    });
    let scene = Scene::new(POLICY);
    let fixture = scene.world.fixture("fixture");

    let tips = scene.world.sh(
        &fixture,
        "git -C ../origin.git rev-parse --branches | xargs",
    );

    let numbered: Vec<(usize, &Value)> = all.iter().enumerate().collect();
    assert_none(in_parallel(&numbered, 2, |(number, case)| {
        let [of_shim, of_gateway] = ["shim", "box"].map(|side| {
            let name = format!("{side}{number}");
            let remote = scene.github.repositories.join(format!("o/{name}.git"));
            let url = format!("https://github.com/o/{name}.git");
            let setup = case["setup"].as_str().unwrap_or("true").replace("../origin.git", &url);
            let copy = format!(
                "cp -R {0}/../origin.git {1}; cp -R {0} {name}; cd {name}; git remote set-url origin {url}; {setup}; chmod -R a+rwX .",
                fixture.display(),
                remote.display()
            );
            scene.world.sh(&scene.inside, &copy);

            let line = line_of(case).replace("../origin.git", &url);
            let output = match side {
                "shim" => scene.world.shim(&scene.inside.join(&name), &line.replacen("git", "git --agent bot", 1)).finish(),
                _ => scene.sh(&format!("cd {name}; {line}")),
            };
            let refs = scene.world.real_git(&remote, "for-each-ref --format='%(refname) %(tree)'");
            let lost = scene.world.real_git(&remote, &format!("rev-list {tips} --not --all"));
            (answer_in(&output.both()), refs, !lost.is_empty())
        });

        let (shims, shims_refs, _) = of_shim;
        let (answer, refs, has_lost_commits) = of_gateway;
        let (decision, rule) = shims.split_once(' ').unwrap_or((&shims, ""));
        let agrees = answer.starts_with(decision) && refs == shims_refs;
        let is_right = agrees || (is_listed(&[rule], &answer) && !has_lost_commits);
        (!is_right).then(|| format!("{case}: the shim says {shims}, and the gateway {answer}"))
    }));
}
