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
    let ignores_index = names_paths || parsed.any(&["all", "only", "pathspec-from-file"]);
    if parsed.on("include") || !ignores_index {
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

/// Judges the options that steer an operation in progress, such as `--abort`. Returns whether one was given, in which
/// case the command does nothing else.
fn steers(git: &mut Git, parsed: &Parsed) -> bool {
    if parsed.any(&["abort", "skip"]) {
        git.add(&ABORT);
        git.checks_out(&["ORIG_HEAD"]);
        let authorship = match parsed.on("skip") {
            true => Authorship::Possible,
            false => Authorship::None,
        };
        git.authors(authorship, parsed);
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
    let authorship = match git.name {
        "merge" if parsed.setting("ff") == Some(false) || parsed.on("continue") => {
            Authorship::Certain
        }
        "merge" => Authorship::Possible,
        _ if parsed.on("no-commit") => Authorship::Possible,
        _ => Authorship::Certain,
    };
    git.authors(authorship, &parsed);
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
    let authorship = match may_replay(git, &parsed) {
        true => Authorship::Certain,
        false => Authorship::Possible,
    };
    git.authors(authorship, &parsed);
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

/// Whether a rebase may make commits. A plain one does not if it is up to date, or a fast-forward.
fn may_replay(git: &Git, parsed: &Parsed) -> bool {
    let is_plain = parsed
        .uses
        .iter()
        .all(|used| matches!(used.name, "quiet" | "verbose" | "autostash"));
    if !is_plain {
        return true;
    }
    let upstream = parsed.operand(0).unwrap_or("@{upstream}");
    let branch = parsed.operand(1).unwrap_or("HEAD");
    !git.is_ancestor(upstream, branch) && !git.is_ancestor(branch, upstream)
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
    let authorship = match writes {
        true => Authorship::Certain,
        false => Authorship::None,
    };
    git.authors(authorship, &parsed);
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
        for command in inner.commands {
            if command.assessment.needs.network {
                git.assessment.absorb(command.assessment);
            }
        }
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
