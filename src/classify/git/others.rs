//! Ordinary commands that, in this repository, would take or undo someone else's work.

use super::Git;
use crate::classify::narrower::OTHERS_WORK;
use crate::classify::{Commit, Reset, stakes::commits_in_words};

/// `git stash` resets its worktree within this many seconds of making the entry.
const STASH_SECONDS: u64 = 2;

/// All worktrees share one stash, so a bare `git stash pop` may take an entry that another agent made.
/// `None` stands for every entry.
pub(super) fn judge_stash(git: &mut Git, entry: Option<&str>) {
    if !git.answer(git.facts.has_linked_worktrees(&git.location)) {
        return;
    }

    let revision = match entry {
        Some(number) if number.parse::<usize>().is_ok() => format!("refs/stash@{{{number}}}"),
        Some(name) => name.to_owned(),
        None => "refs/stash".to_owned(),
    };
    let entries = match (git.commit(&revision), entry) {
        (None, _) => return,
        (Some(commit), Some(_)) => git.commits(&["--max-count=1", &commit]),
        (Some(_), None) => git.commits(&["--walk-reflogs", "refs/stash"]),
    };

    let elsewhere = git.answer(git.facts.branches_in_other_worktrees(&git.location));
    let resets = git.answer(git.facts.resets(&git.location));
    let is_anothers = |entry: &&Commit| is_from_elsewhere(git, entry, &resets, &elsewhere);
    if let Some(entry) = entries.iter().find(is_anothers) {
        let branch = stashed_on(entry).unwrap_or("some branch");
        let reason = format!("it would take a stash entry that another worktree made, on {branch}");
        git.add_because(&OTHERS_WORK, reason);
    }
}

/// Whether another worktree made the stash entry. git does not record that. The reset that came with the entry tells,
/// if just one side has such a reset. Otherwise the branch in the entry's message has to do.
fn is_from_elsewhere(
    git: &Git,
    entry: &Commit,
    resets: &[Reset],
    branches_elsewhere: &[String],
) -> bool {
    let base = git.commit(&format!("{}^", entry.id));
    let seconds = entry.time..=entry.time.saturating_add(STASH_SECONDS);
    let (mut was_reset_here, mut was_reset_elsewhere) = (false, false);
    for reset in resets {
        if base.as_ref() == Some(&reset.commit) && seconds.contains(&reset.time) {
            was_reset_here |= reset.is_in_this_worktree;
            was_reset_elsewhere |= !reset.is_in_this_worktree;
        }
    }

    if was_reset_here != was_reset_elsewhere {
        return was_reset_elsewhere;
    }
    stashed_on(entry).is_some_and(|branch| branches_elsewhere.iter().any(|other| other == branch))
}

fn stashed_on(entry: &Commit) -> Option<&str> {
    let rest = entry
        .subject
        .strip_prefix("WIP on ")
        .or(entry.subject.strip_prefix("On "))?;
    rest.split_once(':').map(|(branch, _)| branch)
}

pub(super) fn judge_amend(git: &mut Git) {
    let commits = by_others(git, &["--max-count=1", "--ignore-missing", "HEAD"]);
    if let Some(commit) = commits.first() {
        git.add_because(
            &OTHERS_WORK,
            format!("it would amend a commit by {}", commit.author),
        );
    }
}

/// `git reset --soft origin/main` squashes a branch. If main has moved on, the index still lacks its new commits, and
/// the next commit reverts them.
pub(super) fn judge_soft_reset(git: &mut Git, target: &str) {
    let (Some(commit), Some(head)) = (git.commit(target), git.commit("HEAD")) else {
        return;
    };

    // Going back to an earlier state of this very branch, as after an amend, undoes only what the agent means to.
    let own = format!("/{}", git.current_branch().as_deref().unwrap_or("HEAD"));
    let is_other_branch = git.full_name(target).is_some_and(|it| !it.ends_with(&own));

    let lacking = [
        "--cherry-pick",
        "--left-only",
        &format!("{commit}...{head}"),
    ];
    let reverted = if is_other_branch {
        git.commits(&lacking)
    } else {
        by_others(git, &lacking)
    };
    if !reverted.is_empty() {
        let commits = commits_in_words(&reverted, "that this branch lacks");
        git.add_because(
            &OTHERS_WORK,
            format!("the next commit would revert {commits}"),
        );
    }
}

fn by_others(git: &Git, revisions: &[&str]) -> Vec<Commit> {
    let mut commits = git.commits(revisions);
    if commits.is_empty() {
        return commits;
    }

    // Where the agent's email cannot be known before a verdict, nobody can be told from it.
    let Some(own) = git.answer(git.facts.commit_email(&git.location)) else {
        return Vec::new();
    };
    commits.retain(|commit| !commit.emails[0].eq_ignore_ascii_case(&own));
    commits
}
