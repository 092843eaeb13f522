//! The weights of changes to refs, HEAD and the stash.

use std::collections::BTreeSet;

use super::{Scales, is_autostash};
use crate::failure::Result;
use crate::git::{Range, Repo, Repository, STASH, is_per_worktree};
use crate::snapshots::step::{FileChange, Part, Weight};

/// How many moved refs, and how many dropped stash entries, are examined. Each may take a process, so any more are
/// taken to be dropped or lost.
const MAX_LOOKED_AT: usize = 8;
/// The refs that go too soon to count as holding a commit.
const FLEETING: [&str; 2] = [STASH, "refs/bisect/*"];

/// Whether the part removed the work tree's `.git` file, as with a submodule. Its git directory stays, but the next
/// checkout there moves its HEAD without a word, so that HEAD holds nothing.
fn is_removed_submodule(part: &Part) -> bool {
    part.files
        .get(".git")
        .is_some_and(|link| !link.after().is_file_or_link())
}

/// The detached HEAD that `part` has moved away from, or has removed along with its work tree.
fn detached_head_left(part: &Part) -> Option<&str> {
    let head = match &part.head {
        Some(head) if part.moved_head().is_some() || is_removed_submodule(part) => &head.before,
        _ => &part.lost_git_directory.as_ref()?.head,
    };
    head.detached_commit()
}

/// The history of `tips` that no lasting ref holds.
fn unheld<'a>(part: &'a Part, tips: Vec<&'a str>) -> Range<'a> {
    let head = part.head_after().filter(|_| !is_removed_submodule(part));
    Range {
        from: tips,
        without: head
            .and_then(|head| head.commit.as_deref())
            .into_iter()
            .collect(),
        without_refs_but: Some(FLEETING.into()),
        ..Range::default()
    }
}

impl Scales<'_> {
    /// Weighs the changes to refs, HEAD and the stash, and returns the objects to keep. With no repository to ask, each
    /// ref that had a value counts as lost.
    pub(super) fn weigh_history(&self, part: &mut Part) -> Result<Vec<String>> {
        let Some(repo) = &self.repo else {
            let replaced = part
                .refs
                .values_mut()
                .filter(|change| change.before.is_some());
            replaced.for_each(|change| change.weight = Weight::Loss);
            return Ok(Vec::new());
        };
        let dropped_refs = dropped_refs(repo, part)?;
        self.weigh_stash(repo, part)?;
        self.find_expired(repo, part)?;

        let detached = detached_head_left(part).map(str::to_owned);
        let mut tips: Vec<String> = dropped_refs
            .iter()
            .filter_map(|name| part.refs[name].before.clone())
            .collect();
        tips.extend(detached.clone());

        let others = self.other_objects(part);
        let all = tips.iter().chain(&others).map(String::as_str).collect();
        let mut range = unheld(part, all);
        // A broken ref keeps git from listing. Then more is kept than has to be.
        let objects = range.objects(repo).or_else(|_| {
            range.without_refs_but = None;
            range.objects(repo)
        })?;
        let stranded: BTreeSet<String> = match others.is_empty() {
            true => objects
                .iter()
                .filter(|(_, is_commit)| **is_commit)
                .map(|(id, _)| id.clone())
                .collect(),
            false => unheld(part, tips.iter().map(String::as_str).collect())
                .commits(repo)
                .unwrap_or_default(),
        };

        part.stranded_commits = stranded.len();
        for (name, change) in &mut part.refs {
            if !dropped_refs.contains(name) {
                continue;
            }
            let is_stranded = change
                .before
                .as_ref()
                .is_some_and(|tip| objects.contains_key(tip));
            // A merged branch holds nothing of its own, but a tag is a name worth keeping.
            change.weight = if is_stranded || name.starts_with("refs/tags/") {
                Weight::Loss
            } else {
                Weight::Name
            };
        }
        if detached.is_some_and(|commit| stranded.contains(&commit)) {
            match (&mut part.lost_git_directory, &mut part.head) {
                (Some(lost), _) => lost.weight = Weight::Loss,
                (None, Some(head)) => head.weight = Weight::Loss,
                (None, None) => {}
            }
        }
        let mut kept: BTreeSet<String> = objects.into_keys().collect();
        kept.extend(objects_of_remote_tips(repo, part).unwrap_or_default());
        Ok(kept.into_iter().collect())
    }

    /// What an undo needs besides the old tips of refs.
    fn other_objects(&self, part: &Part) -> Vec<String> {
        let mut objects: Vec<String> = part
            .stash_dropped
            .iter()
            .map(|dropped| dropped.entry.commit.clone())
            .collect();
        objects.extend(part.remote_tips.iter().map(|tip| tip.object.clone()));
        objects.extend(part.expired.iter().cloned());
        for (name, change) in &part.git_files {
            if !is_expirable(name) {
                objects.extend(self.commits_in(name, Some(&change.before)));
            }
        }
        let in_progress = part
            .refs
            .iter()
            .filter(|(name, _)| !name.starts_with("refs/"));
        objects.extend(in_progress.filter_map(|(_, change)| change.before.clone()));

        // What was staged, unless a new commit has it.
        let committed = self.new_objects.get();
        for (path, change) in &part.index {
            if !self
                .checkpoint
                .is_some_and(|checkpoint| checkpoint.was_staged(path))
            {
                continue;
            }
            for object in change.before.objects() {
                if !committed.is_some_and(|new| new.contains_key(object)) {
                    objects.push(object.to_owned());
                }
            }
        }
        objects
    }

    /// Decides which dropped stash entries are losses, and whether an autostash is.
    fn weigh_stash(&self, repo: &Repo, part: &mut Part) -> Result<()> {
        let mut were_applied = Vec::new();
        for dropped in part.stash_dropped.iter().take(MAX_LOOKED_AT) {
            were_applied.push(self.was_applied(repo, part, &dropped.entry.commit)?);
        }
        for (dropped, was_applied) in part.stash_dropped.iter_mut().zip(were_applied) {
            dropped.is_loss = !was_applied;
        }

        // An autostash is noted in a file of the git directory or, with a reftable, in a ref.
        let mut autostashes = Vec::new();
        for (name, change) in part.git_files.iter().filter(|(name, _)| is_autostash(name)) {
            autostashes.extend(self.commits_in(name, Some(&change.before)));
        }
        for (_, change) in part.refs.iter().filter(|(name, _)| is_autostash(name)) {
            autostashes.extend(change.before.clone());
        }
        for commit in autostashes {
            let is_stashed = part.stash_added.iter().any(|entry| entry.commit == commit);
            part.loses_autostash |= !is_stashed && !self.was_applied(repo, part, &commit)?;
        }
        Ok(())
    }

    /// Whether all that a stash entry holds is in the work tree now, as it was or merged with other changes.
    fn was_applied(&self, repo: &Repo, part: &Part, commit: &str) -> Result<bool> {
        let Some((tree, index)) = self.checkpoint.and_then(|it| it.tree().zip(it.index())) else {
            return Ok(false);
        };
        let stashed = repo.stashed(commit)?;

        let has_content = !stashed.files.is_empty() || !stashed.staged.is_empty();
        if has_content && part.files.is_empty() {
            return Ok(false);
        }
        let are_on_disk = stashed.files.iter().all(|(path, blob)| {
            let is_merged_in = part
                .files
                .get(path)
                .is_some_and(FileChange::leaves_uncommitted);
            is_merged_in || tree.find(path).and_then(|node| node.digest()) == Some(blob)
        });
        let are_staged = stashed.staged.iter().all(|entry @ (path, blob)| {
            stashed.files.contains(entry)
                || index.staging(path).objects().any(|object| object == blob)
        });
        Ok(are_on_disk && are_staged)
    }

    /// Notes in `part` the commits that only a reflog or a stale worktree held.
    fn find_expired(&self, repo: &Repo, part: &mut Part) -> Result<()> {
        let cut_down = part.git_files.iter().filter(|(name, _)| is_expirable(name));
        let commits: Vec<String> = cut_down
            .flat_map(|(name, change)| self.commits_in(name, Some(&change.before)))
            .collect();
        let range = Range {
            without_reflogs: true,
            ..unheld(part, commits.iter().map(String::as_str).collect())
        };
        part.expired = range.commits(repo)?;
        Ok(())
    }
}

/// The objects to keep for the remotes' old tips. A local branch often goes soon after the remote's, so only the other
/// remote-tracking branches are trusted to hold their history.
fn objects_of_remote_tips(repo: &Repo, part: &Part) -> Result<Vec<String>> {
    /// With more commits than this, no such branch holds the history, and it is not kept whole.
    const MAX_COMMITS: usize = 1000;

    let tips = part.remote_tips.iter();
    let stale = tips.clone().filter_map(|tip| {
        Some(format!(
            "refs/remotes/*/{}",
            tip.name.strip_prefix("refs/heads/")?
        ))
    });
    let stale: Vec<String> = stale.take(100).collect();
    let mut fleeting = vec!["refs/heads/*", "refs/tags/*", "refs/remotes/*/HEAD"];
    fleeting.extend(FLEETING.into_iter().chain(stale.iter().map(String::as_str)));

    let range = Range {
        from: tips.map(|tip| tip.object.as_str()).collect(),
        without_refs_but: Some(fleeting),
        ..Range::default()
    };
    match range.commits(repo)?.len() <= MAX_COMMITS {
        true => Ok(range.objects(repo)?.into_keys().collect()),
        false => Ok(Vec::new()),
    }
}

/// Whether `git_file` is a reflog or belongs to a worktree, which git may cut down or prune.
fn is_expirable(git_file: &str) -> bool {
    git_file.starts_with("logs/") || git_file.starts_with("worktrees/")
}

/// The refs that were deleted or overwritten, and not merely made, renamed or moved forward.
fn dropped_refs(repo: &Repo, part: &Part) -> Result<Vec<String>> {
    let created: BTreeSet<&String> = part
        .refs
        .values()
        .filter(|change| change.before.is_none())
        .filter_map(|change| change.after.as_ref()?.as_ref())
        .collect();

    let (mut dropped, mut looked_at) = (Vec::new(), 0);
    for (name, change) in part.refs.iter().filter(|(name, _)| !is_per_worktree(name)) {
        let is_dropped = match (
            &change.before,
            change.after.as_ref().and_then(Option::as_ref),
        ) {
            (None, _) => false,
            (Some(old), None) => !created.contains(old),
            (Some(_), Some(_)) if name.starts_with("refs/tags/") || looked_at >= MAX_LOOKED_AT => {
                true
            }
            (Some(old), Some(new)) => {
                looked_at += 1;
                match part
                    .repository
                    .as_ref()
                    .and_then(|repository| is_next_commit(repository, old, new))
                {
                    Some(is_next) => !is_next,
                    None => !Range::between(new, old).is_empty(repo)?,
                }
            }
        };
        dropped.extend(is_dropped.then(|| name.clone()));
    }
    Ok(dropped)
}

/// Whether `new` follows `old` directly, or has taken its place as an amend does. `None` if neither is plain to see.
fn is_next_commit(repository: &Repository, old: &str, new: &str) -> Option<bool> {
    let parents = repository.loose_commit(new)?.parents;
    match parents.iter().any(|parent| parent == old) {
        true => Some(true),
        false => (repository.loose_commit(old)?.parents == parents).then_some(false),
    }
}
