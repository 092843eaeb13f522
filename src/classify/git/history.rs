//! The commands that make or rewrite commits.

use super::rules::*;
use super::{Git, hooks, others};
use crate::argv::Parsed;
use crate::classify::{Authorship, Finding, Swept, Taking};
use crate::model::{Footprint, Stakes, Target};

pub(super) fn commit(git: &mut Git) {
    let Some(parsed) = git.parse_harmless("commit", git.args) else {
        return;
    };
    // An option that we do not know may have taken `--dry-run` as its value.
    if parsed.any(&["dry-run", "short", "porcelain", "long", "null"])
        && parsed.unrecognised.is_empty()
    {
        return git.add(&READ);
    }
    if parsed.on("amend") {
        git.add(&AMEND);
        git.checks_out(&[]);
        others::judge_amend(git);
    } else {
        git.add(&COMMIT);
        git.changes(Footprint::Staging);
    }
    let names_paths = !parsed.operands.is_empty();
    if names_paths || parsed.on("all") {
        git.sweeps(Taking::Commit, Swept::Tracked, &parsed.operands);
    }
    if parsed.on("include") || !(names_paths || parsed.any(&["all", "only", "pathspec-from-file"]))
    {
        git.sweeps(Taking::Commit, Swept::Staged, &[]);
    }

    // pre-commit puts unstaged edits aside while it runs, and loses them if it is killed.
    if git.facts.may_run_hooks(&git.location) {
        git.changes(Footprint::Everything);
    }
    hooks::judge(git, &parsed);
    git.authors(Authorship::Certain, &parsed);
}

pub(super) fn commit_tree(git: &mut Git) {
    if let Some(parsed) = git.parse_harmless("commit-tree", git.args) {
        git.add(&WRITE);
        git.authors(Authorship::Certain, &parsed);
    }
}

/// Handles the options that steer an operation in progress. False if there are none that end the matter.
fn steers(git: &mut Git, parsed: &Parsed) -> bool {
    if parsed.any(&["abort", "skip"]) {
        git.add(&ABORT);
        git.checks_out(&["ORIG_HEAD"]);
        git.authors(
            if parsed.on("skip") {
                Authorship::Possible
            } else {
                Authorship::None
            },
            parsed,
        );
    } else if parsed.any(&["quit", "show-current-patch"]) {
        git.write_if(parsed.on("quit"));
    } else {
        return false;
    }
    true
}

pub(super) fn merge(git: &mut Git) {
    let Some(parsed) = git.parse_harmless(git.name, git.args) else {
        return;
    };
    let parsed = parsed.shared_with(&["merge", "cherry-pick", "am"]);
    if steers(git, &parsed) {
        return;
    }

    git.add(&MERGE);
    match (git.name, &parsed.operands[..]) {
        ("am", _) => git.checks_out(&[]),
        ("merge", []) => git.checks_out(&["@{upstream}"]),
        ("revert", [commit, ..]) => git.checks_out(&[&format!("{commit}^")]),
        (_, commits) => git.checks_out(commits),
    }
    hooks::judge(git, &parsed);
    let certain = if git.name == "merge" {
        parsed.setting("ff") == Some(false) || parsed.on("continue")
    } else {
        !parsed.on("no-commit")
    };
    git.authors(
        if certain {
            Authorship::Certain
        } else {
            Authorship::Possible
        },
        &parsed,
    );
}

pub(super) fn rebase(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    if steers(git, &parsed) {
        return;
    }
    if parsed.any(&["interactive", "edit-todo"]) {
        interactive_rebase(git, parsed.operand(1).unwrap_or("HEAD"));
    } else {
        git.add(&REBASE);
    }

    let upstream = parsed.operand(0).unwrap_or("@{upstream}");
    git.checks_out(&[
        parsed.value("onto").unwrap_or(upstream),
        parsed.operand(1).unwrap_or("HEAD"),
    ]);
    git.changes_refs("refs/heads/", parsed.operands_from(1));
    if parsed.on("update-refs") {
        git.changes_ref("refs/heads/*");
    }
    hooks::judge(git, &parsed);

    // Without an identity it would stop at its first commit, and stay in progress.
    git.authors(
        if may_replay(git, &parsed) {
            Authorship::Certain
        } else {
            Authorship::Possible
        },
        &parsed,
    );
    if !parsed.any(&["continue", "edit-todo"]) {
        super::work_tree::ends_on_branch(git, parsed.operand(1));
    }
    for script in parsed.values("exec") {
        git.changes(Footprint::Everything);
        git.run_script(&git.child_location(git.top_level()), script, &[]);
        git.assessment.runs_after_changes();
    }
}

/// The branch is saved first, so whatever the editor drops comes back.
pub(super) fn interactive_rebase(git: &mut Git, branch: &str) {
    // The editor may add `exec` lines.
    git.changes(Footprint::Everything);
    let target = Target::default().with_refs(git.full_name(branch));
    git.report(
        Finding::new(&REBASE_INTERACTIVE)
            .on(target)
            .staking(Stakes::Saved),
    );
}

/// A rebase that is up to date, or a fast-forward, makes no commit.
fn may_replay(git: &Git, parsed: &Parsed) -> bool {
    let is_plain = parsed
        .uses
        .iter()
        .all(|used| matches!(used.name, "quiet" | "verbose" | "autostash"));
    let (upstream, branch) = (
        parsed.operand(0).unwrap_or("@{upstream}"),
        parsed.operand(1).unwrap_or("HEAD"),
    );
    let descends = |old, new| git.is_ancestor(old, new);
    !is_plain || !(descends(upstream, branch) || descends(branch, upstream))
}

pub(super) fn replay(git: &mut Git) {
    if let Some(parsed) = git.parse_harmless("replay", git.args) {
        git.add(&REBASE);
        git.changes_ref("refs/heads/*");
        git.authors(Authorship::Certain, &parsed);
    }
}

pub(super) fn history(git: &mut Git) {
    let (subcommand @ ("drop" | "fixup" | "reword" | "split"), args) = git.subcommand() else {
        return git.unknown_subcommand();
    };
    if let Some(parsed) = git.parse_row(&format!("history {subcommand}"), args) {
        git.add(if parsed.on("dry-run") { &READ } else { &REBASE });
        git.checks_out(&[]);
        git.changes_ref("refs/heads/*");
        git.authors(Authorship::Possible, &parsed);
    }
}

/// Notes are commits on a ref of their own, so even removing one loses nothing.
pub(super) fn notes(git: &mut Git) {
    let parsed = crate::argv::git::parse("notes", git.args);
    let writes = !matches!(parsed.operand(0), None | Some("list" | "show" | "get-ref"));
    git.write_if(writes);
    git.changes_ref("refs/notes/*");
    git.authors(
        if writes {
            Authorship::Certain
        } else {
            Authorship::None
        },
        &parsed,
    );
}

pub(super) fn bisect(git: &mut Git) {
    match git.subcommand() {
        ("log" | "terms" | "help" | "", _) => git.inert(),
        // With an option or a subcommand, git shows the log in the terminal and starts no gitk.
        ("visualize" | "view", args)
            if args
                .first()
                .is_some_and(|first| first.starts_with('-') || first == "log") =>
        {
            git.add(&READ)
        }
        ("visualize" | "view", _) => git.add(&GUI),
        ("run", args) => {
            git.add(&WRITE);
            git.run_script(&git.child_location(None), "\"$@\"", args);
            git.assessment.runs_after_changes();
        }
        _ => {
            git.add(&WRITE);
            git.checks_out(&["refs/bisect/bad"]);
        }
    }
}

pub(super) fn filter(git: &mut Git) {
    if git.name == "filter-repo"
        && git
            .args
            .iter()
            .any(|arg| matches!(arg.as_str(), "--analyze" | "--dry-run" | "--version"))
    {
        return git.add(&WRITE);
    }
    rewrite_everything(git);
    for pair in git
        .args
        .windows(2)
        .filter(|pair| pair[0].starts_with("--") && pair[0].ends_with("-filter"))
    {
        // A filter runs in a scratch checkout, where `rm -rf` and `git rm -f` are its very purpose.
        let inner = crate::classify::shell::past_the_shim(
            git.classifier,
            &git.child_location(None),
            &pair[1],
            &[],
        );
        inner
            .commands
            .into_iter()
            .filter(|command| command.assessment.needs.network)
            .for_each(|command| git.assessment.absorb(command.assessment));
    }
}

pub(super) fn rewrite_everything(git: &mut Git) {
    git.add(&FILTER);
    git.changes(Footprint::Everything);
    git.changes(Footprint::Reflogs);
    git.changes_ref("*");
    git.assessment.needs.authorship = Authorship::Possible;
}

pub(super) fn fast_import(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    git.add(&WRITE);
    git.changes_ref("*");
    if parsed.on("force") {
        git.add(&REF_OVERWRITE);
    }
}
