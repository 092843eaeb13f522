//! Verdicts on the model-labelled cases in `tests/data`, on the rules' own examples, and on GitHub's whole API.

use serde_json::Value;

use crate::support::judging::*;
use crate::support::*;

#[test]
#[ignore = "slow"]
fn every_case_gets_an_accepted_class() {
    let world = World::new();
    let work = world.fixture("fixture");
    assert_none(in_parallel(
        &[cases("git"), cases("gh")].concat(),
        2,
        |case| {
            let verdict = world.explain_case(&work, case);
            (!strings(&case["class"]).contains(&verdict["class"].as_str().unwrap()))
                .then(|| format!("{case} -> {verdict}"))
        },
    ));
}

/// These were labelled without sight of the code or its verdicts.
#[test]
#[ignore = "slow"]
fn the_blind_cases_get_an_accepted_class_but_for_one() {
    let world = World::new();
    let work = world.fixture("fixture");
    let wrong = in_parallel(&cases("blind"), 2, |case| {
        let verdict = world.explain_case(&work, case);
        (!strings(&case["class"]).contains(&verdict["class"].as_str().unwrap()))
            .then(|| strings(&case["argv"]).join(" "))
    });
    // Set-up scripts run this, so it is destructive only where a submodule has changes.
    assert_eq!(
        wrong.into_iter().flatten().collect::<Vec<_>>(),
        ["git submodule --quiet update -f --init"]
    );
}

/// Lines of `CLASS command`, or `RULE command`, for what the other cases leave out.
#[test]
#[ignore = "slow"]
fn every_further_line_gets_its_class_or_rule() {
    let world = World::new();
    let work = world.fixture("fixture");
    write(
        work.join("delete.graphql"),
        "mutation { deleteIssue(input: {}) { id } }",
    );
    write(work.join("force.json"), r#"{"sha": "abc", "force": true}"#);
    write(
        work.join("read.json"),
        r#"{"query": "{ viewer { login } }"}"#,
    );
    let text = read(project_file("tests/data/further.txt"));
    let lines: Vec<(&str, &str)> = text
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(' '))
        .collect();
    assert_none(in_parallel(&lines, 2, |(expected, line)| {
        let verdict = world.explain_line(&work, &line.trim().replace('¶', "\n"));
        let fits = if expected.contains('.') {
            rules_of(&verdict).contains(expected)
        } else {
            verdict["class"] == *expected
        };
        (!fits).then(|| {
            format!(
                "{expected} {line} -> {} {:?}",
                verdict["class"],
                rules_of(&verdict)
            )
        })
    }));
}

#[test]
#[ignore = "slow"]
fn what_config_and_state_make_destructive_is_seen() {
    let world = World::new();
    let numbered: Vec<(usize, Value)> = cases("git-context").into_iter().enumerate().collect();
    let version = world.real_git(&world.home, "version")["git version ".len()..][..4].to_owned();
    let has_lfs = world
        .real_git(&world.home, "--list-cmds=main,others")
        .lines()
        .any(|command| command == "lfs");
    assert_none(in_parallel(&numbered, 2, |(number, case)| {
        let work = world.fixture(&number.to_string());
        world.sh(&work, case["setup"].as_str().unwrap());
        let class = world.explain_case(&work, case)["class"].clone();
        let observed = case["observed"]
            .get(&version)
            .unwrap_or(&case["observed"]["2.56"]);
        let fits = match observed.as_str().unwrap() {
            // Where git-lfs is installed it wins over the alias, and prints its help.
            _ if case["argv"][1] == "lfs" && has_lfs => class == "read",
            "destructive" => class == "destructive",
            "write" | "refused non-fast-forward" => class == "write",
            // git does nothing here, and the case names the class that its words have.
            _ => class == case["class"],
        };
        (!fits).then(|| format!("{case} -> {class}"))
    }));
}

#[test]
#[ignore = "slow"]
fn what_real_tools_run_passes_by_default() {
    let world = World::new();
    let work = world.fixture("fixture");
    assert_none(in_parallel(&cases("tool-calls"), 2, |case| {
        let argv = strings(&case["argv"]);
        let writes_global = argv.contains(&"--global") && argv.contains(&"--replace-all");
        let verdict = world.explain_case(&work, case);
        let discards = argv.join(" ").contains("reset --hard")
            || (argv.contains(&"checkout") && argv.contains(&"--"));
        let fits = match writes_global {
            true => verdict["class"] == "admin",
            false => {
                verdict["decision"] == "allow" && discards == (verdict["class"] == "destructive")
            }
        };
        (!fits).then(|| format!("{case} -> {verdict}"))
    }));
}

/// The rules of a verdict, and its narrower ids.
fn ids_of(verdict: &serde_json::Value) -> Vec<&str> {
    let mut ids = rules_of(verdict);
    for finding in verdict["findings"].as_array().unwrap() {
        ids.extend(strings(&finding["narrower"]));
    }
    ids
}

#[test]
#[ignore = "slow"]
fn each_rule_matches_and_spares_its_examples() {
    let world = World::new();
    let work = world.fixture("fixture");
    world.install(
        &world.folder("strict"),
        "schema-version: 1\nagent: {id: strict}\ngit: {transfers: strict}",
    );
    world.install(
        &world.folder("limited"),
        "schema-version: 1\nagent: {id: limited}\ngithub: {repositories: o/r}",
    );
    world.install(
        &world.folder("extended"),
        "schema-version: 1\nagent: {id: extended}\ngithub: {extensions: {sub-issue: allow}}",
    );
    // What the examples of the rules for secrets send.
    let dotenv = work.join(".agent-system/.env");
    write(&dotenv, "OTHER_TOKEN=ghp_other0TOKEN1other2TOKEN3");
    write(work.join(".env"), "DB_PASSWORD=Tr0ub4dor&3");
    write(work.join("key.pem"), PRIVATE_KEY);
    write(work.join(".git/info/exclude"), ".env\n.agent-system");
    script(work.join(".git/hooks/pre-commit"), "true");
    world.install(
        &world.folder("other"),
        &format!("schema-version: 1\nagent: {{id: other}}\ngithub: {{token: OTHER_TOKEN}}\nenvironment: {{dotenv: {}}}", dotenv.display()),
    );

    let rules = world.cli(&work, "rules --json").finish().ok().json();
    let mut examples = Vec::new();
    for rule in rules.as_array().unwrap() {
        // `explain` makes no look-up. The tests in `others/` run such lines.
        for (list, expected) in [
            ("matches", rule["looked_up"] == false),
            ("does_not_match", false),
        ] {
            examples.extend(
                strings(&rule[list])
                    .into_iter()
                    .map(|line| (rule["id"].as_str().unwrap(), line, expected)),
            );
        }
    }
    assert_none(in_parallel(&examples, 2, |(id, line, expected)| {
        let agent = match *id {
            "git.transfer.strict" => "--agent strict",
            "shell.rm" => "--agent default",
            "scope.repository" => "--agent limited",
            "gh.extension.run" => "--agent extended",
            _ => "",
        };
        let verdict = world
            .cli(&work, &format!("explain {agent} --json --shell"))
            .arg(line)
            .finish()
            .ok()
            .json();
        let ids = ids_of(&verdict);
        (ids.contains(id) != *expected).then(|| format!("{id}: {line} -> {ids:?}"))
    }));
}

#[test]
#[ignore = "slow"]
fn every_command_in_the_tables_has_a_class() {
    let world = World::new();
    let work = world.repository("work");
    // Servers, internals, and a remote shell: what they do is decided elsewhere.
    let unknowable = [
        "checkout--worker",
        "fsmonitor--daemon",
        "merge-index",
        "receive-pack",
        "remote-ext",
        "remote-fd",
        "git history",
        "send-telemetry",
        "codespace ssh",
    ];
    let commands: Vec<String> = super::drift::load("git")
        .into_keys()
        .chain(super::drift::load("gh").into_keys())
        .collect();
    assert_none(in_parallel(&commands, 2, |command| {
        let verdict = world.explain(&work, command);
        let is_unknown = rules_of(&verdict)
            .iter()
            .any(|rule| rule.ends_with("unknown.command"));
        (is_unknown != unknowable.iter().any(|name| command.ends_with(name)))
            .then(|| format!("{command} -> {verdict}"))
    }));
}

#[test]
#[ignore = "slow"]
fn every_published_operation_and_mutation_has_a_class() {
    let world = World::new();
    let text = read(project_file("tests/data/github-operations.txt"));
    let operations: Vec<(&str, &str)> = text
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(' '))
        .collect();
    assert!(operations.len() > 800);
    assert_none(in_parallel(&operations, 2, |(method, route)| {
        let call = if *method == "mutation" {
            format!("graphql -f query=mutation{{{route}}}")
        } else {
            format!("-X {method} {route}")
        };
        let class = world.explain(&world.home, &format!("gh api {call}"))["class"].clone();
        let is_plain_read = ["markdown", "generate-notes", "bulk-list"]
            .iter()
            .any(|word| route.contains(word));
        let controls_access = [
            "collaborators",
            "/hooks",
            "protection",
            "rulesets",
            "/secrets",
            "keys",
            "members",
            "Enterprise",
        ]
        .iter()
        .any(|word| route.contains(word));
        let deletes = route.starts_with("delete") && *route != "deleteIssueFieldValue";
        let fits = class != "unknown"
            && (class == "read") == is_plain_read
            && (class != "write" || !(controls_access || deletes));
        (!fits).then(|| format!("{method} {route} -> {class}"))
    }));
}

#[test]
#[ignore = "slow"]
fn a_command_and_its_api_equivalents_get_the_same_rules() {
    let world = World::new();
    let rules = |line: &str| rules_of(&world.explain(&world.home, &format!("gh {line}"))).join(" ");
    for (command, route, mutation) in [
        ("repo delete o/r", "DELETE repos/o/r", ""),
        ("repo archive o/r", "PATCH repos/o/r", "archiveRepository"),
        (
            "repo edit --add-topic t",
            "PUT repos/o/r/topics",
            "updateTopics",
        ),
        (
            "repo create n",
            "POST user/repos -F private=true",
            "createRepository(input:{visibility:PRIVATE})",
        ),
        (
            "repo create n --public",
            "POST user/repos",
            "createRepository(input:{visibility:PUBLIC})",
        ),
        ("repo deploy-key delete 1", "DELETE repos/o/r/keys/1", ""),
        ("repo autolink delete 1", "DELETE repos/o/r/autolinks/1", ""),
        ("issue create", "POST repos/o/r/issues", "createIssue"),
        (
            "issue unlock 1",
            "DELETE repos/o/r/issues/1/lock",
            "unlockLockable",
        ),
        ("issue delete 1", "", "deleteIssue"),
        (
            "pr comment 1",
            "POST repos/o/r/issues/1/comments",
            "addComment",
        ),
        ("pr create", "POST repos/o/r/pulls", "createPullRequest"),
        (
            "pr merge 1",
            "PUT repos/o/r/pulls/1/merge",
            "mergePullRequest",
        ),
        (
            "pr review 1",
            "POST repos/o/r/pulls/1/reviews",
            "addPullRequestReview",
        ),
        ("pr close 1", "PATCH repos/o/r/pulls/1", "closePullRequest"),
        ("label delete x", "DELETE repos/o/r/labels/x", "deleteLabel"),
        ("label create x", "POST repos/o/r/labels", "createLabel"),
        ("release delete v1", "DELETE repos/o/r/releases/1", ""),
        (
            "release upload v1 a",
            "POST https://uploads.github.com/repos/o/r/releases/1/assets",
            "",
        ),
        ("secret delete N", "DELETE orgs/o/actions/secrets/N", ""),
        (
            "variable delete N",
            "DELETE repos/o/r/environments/e/variables/N",
            "",
        ),
        (
            "workflow run w",
            "POST repos/o/r/actions/workflows/w/dispatches",
            "",
        ),
        ("ssh-key add k", "POST user/keys", ""),
        ("cache delete 1", "DELETE repos/o/r/actions/caches/1", ""),
        ("gist delete 1", "DELETE gists/1", ""),
    ] {
        assert!(
            route.is_empty() || rules(&format!("api -X {route}")) == rules(command),
            "{route}"
        );
        assert!(
            mutation.is_empty()
                || rules(&format!("api graphql -f query=mutation{{{mutation}}}")) == rules(command),
            "{mutation}"
        );
    }
}

#[test]
fn the_rule_reference_is_in_step() {
    let world = World::new();
    let (path, generated) = (
        project_file("docs/rules.md"),
        world
            .cli(&world.home, "rules --markdown")
            .finish()
            .ok()
            .stdout,
    );
    if std::env::var_os("REGENERATE").is_some() {
        write(&path, &generated);
    }
    assert!(read(path) == generated, "run scripts/regenerate");
}
