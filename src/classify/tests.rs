//! Footprints, which no output shows. What they save is tested through the binary, in `tests/suite/judging`.

use super::{Classifier, Effect, shell};
use crate::fuzz::Imagined;
use crate::model::{Fate, Footprint, Location, Stakes};
use crate::text;

fn read(line: &str) -> shell::Script {
    let facts = Imagined::default();
    shell::line(&Classifier::new(&facts), &Location::at("/work"), line)
}

fn footprints(line: &str) -> Vec<Footprint> {
    let located = read(line).footprints.into_iter();
    located.map(|(_, footprint)| footprint).collect()
}

#[test]
fn what_eval_or_a_function_exports_outlasts_it() {
    for (start, expected) in [
        ("eval 'export GIT_DIR=/x'", Some("/x")),
        ("f() { export GIT_DIR=/x; }; f", Some("/x")),
        ("GIT_DIR=/x true", None),
        ("env GIT_DIR=/x true", None),
        ("sh -c 'export GIT_DIR=/x'", None),
    ] {
        let script = read(&format!("{start}; git status"));
        let git = script.commands.last().unwrap();
        assert_eq!(git.location.variable("GIT_DIR"), expected, "{start}");
    }
}

/// The commands of the case tables, and the rules' own examples.
fn all_cases() -> Vec<String> {
    let tables = [
        include_str!("../../tests/data/git.jsonl"),
        include_str!("../../tests/data/gh.jsonl"),
        include_str!("../../tests/data/blind.jsonl"),
        include_str!("../../tests/data/git-context.jsonl"),
    ];
    let mut lines = Vec::new();
    for row in tables.iter().flat_map(|table| table.lines()) {
        let case: serde_json::Value = serde_json::from_str(row).unwrap();
        let words = case["argv"].as_array().unwrap().iter();
        let quoted: Vec<String> = words
            .map(|word| text::quoted(word.as_str().unwrap()))
            .collect();
        lines.push(quoted.join(" "));
    }
    let examples = super::all_rules().flat_map(|rule| rule.matches);
    lines.extend(examples.map(|line| (*line).to_owned()));
    lines
}

#[test]
fn what_is_saved_has_a_footprint_and_every_discard_is_saved() {
    let mut saved = 0;
    for line in all_cases() {
        let script = read(&line);
        let commands = script.commands.iter();
        for finding in commands.flat_map(|command| &command.assessment.findings) {
            let is_saved = finding.stakes == Some(Stakes::Saved);
            saved += usize::from(is_saved);
            assert!(!is_saved || !script.footprints.is_empty(), "{line}");

            // A program that is only configured runs later, and unseen.
            let discards_now =
                finding.rule.effects.contains(&Effect::Discard) && !line.contains("config");
            assert!(is_saved || !discards_now, "{line}");
        }
    }
    assert!(saved > 50, "{saved}");
}

#[test]
fn reads_and_pure_additions_have_none() {
    for line in [
        "ls -la src && cat a.txt | head -5; wc -l <a.txt",
        "cd src; /usr/bin/grep -rn x . 2>/dev/null | sort -u | uniq -c >&2",
        "sed -n '10,20p;/new/,/end/p' a.txt; sed 's/new/were/g' a.txt",
        "find . -name '*.rs' -exec grep -l x {} + | xargs wc -l",
        "for f in a b; do echo \"$f: $(git log -1 -- $f)\"; done",
        "awk -F, '{print $1}' a.txt; rg x; gh pr view 1 | jq .",
        "git -c core.pager=delta log; git stash list; git branch; git clean -n",
        "git fetch; git init x; git push origin main",
    ] {
        assert_eq!(footprints(line), [], "{line}");
    }
}

#[test]
fn what_is_in_doubt_may_change_everything() {
    for line in [
        "make",
        "./cat a.txt",
        "$TOOL a.txt",
        "cd \"$DIR\" && make",
        "echo x >\"$FILE\"",
        "echo \"$(make)\"",
        "echo 'not closed",
        "eval \"echo $X\"",
        "sed -n 'w out' a.txt",
        "sed 's/a/b/w out' a.txt",
        "sort -uo a.txt a.txt",
        "uniq a.txt b.txt",
        "awk '{print >\"f\"}'",
        "rg --pre ./x y",
        "find . -fprint out",
        "git apply x.patch",
        "git rebase -x make main",
        "git $COMMAND",
    ] {
        assert!(footprints(line).contains(&Footprint::Everything), "{line}");
    }
}

#[test]
fn a_command_that_changes_only_refs_names_them() {
    for (line, name) in [
        ("git branch new", "refs/heads/new"),
        ("git branch -d old", "refs/heads/old"),
        ("git tag v9", "refs/tags/v9"),
        ("git worktree add -b new ../elsewhere", "refs/heads/new"),
        ("git worktree add ../new", "refs/heads/new"),
        ("git remote remove fork", "refs/remotes/fork/*"),
        ("git fetch origin main:main", "refs/heads/main"),
    ] {
        let expected = Footprint::Refs(vec![name.to_owned()]);
        let mut found = footprints(line);
        found.retain(|it| *it != Footprint::Settings);
        assert_eq!(found, [expected], "{line}");
    }
}

#[test]
fn a_program_that_names_its_file_reaches_no_further() {
    for line in [
        "echo x >f",
        "cat <<END >>f\nx\nEND",
        "echo x | tee -a f",
        "sed -i s/a/b/ f",
        "sed -i '' -e s/a/b/ f",
        "truncate -s 0 f",
    ] {
        let expected = Footprint::Paths(Fate::Overwritten, vec!["f".to_owned()]);
        assert_eq!(footprints(line), [expected], "{line}");
    }
}
