//! Planning what becomes of the refs and HEAD.

use super::TreePlan;
use crate::failure::Result;
use crate::git::{Blob, Head, Range, Repo, Repository, Staging};
use crate::snapshots::content::Content;
use crate::snapshots::step::{Change, FileChange, Part, Weight};
use crate::snapshots::summary;
use crate::snapshots::undo::Tree;
use crate::text;

impl TreePlan<'_> {
    /// Counts the refs that `earlier` plans move in other worktrees of `repository` as moved already.
    pub(super) fn take_in_shared_refs(
        &mut self,
        repository: &Repository,
        earlier: &[(&Tree, TreePlan)],
    ) {
        for (_, plan) in earlier {
            let common = plan.repository.as_ref().map(|its| &its.common_directory);
            if common != Some(&repository.common_directory) {
                continue;
            }
            for (name, (_, wanted)) in &plan.refs {
                match wanted {
                    Some(object) => self.now.objects.insert(name.clone(), object.clone()),
                    None => self.now.objects.remove(name),
                };
            }
        }
    }

    pub(super) fn plan_refs_and_head(&mut self, repo: &Repo, newest_first: &[&Part]) -> Result<()> {
        let mut head = self.now.head.clone();
        for part in newest_first {
            for (name, change) in &part.refs {
                self.take_back_ref(repo, name, change)?;
            }
            self.take_back_head(repo, part, &mut head)?;
        }
        self.settle_refs(&head, newest_first);
        self.settle_head(head);
        self.bridge(repo, newest_first)
    }

    /// Where a ref would stand after what has been planned so far.
    fn tip(&self, name: &str) -> Option<String> {
        match self.refs.get(name) {
            Some((_, wanted)) => wanted.clone(),
            None => self.now.objects.get(name).cloned(),
        }
    }

    /// Plans to put one ref back. If it has moved since, it is left alone, or any later commits become an objection.
    fn take_back_ref(
        &mut self,
        repo: &Repo,
        name: &str,
        change: &Change<Option<String>>,
    ) -> Result<()> {
        let current = self.tip(name);
        if current == change.before {
            return Ok(());
        }

        if change.after.as_ref() != Some(&current) {
            let is_named = name.starts_with("refs/heads/") || name.starts_with("refs/tags/");
            let is_loss = change.weight >= Weight::Name;
            match (&change.before, &current) {
                // A lost ref that has been deleted since comes back all the same.
                (Some(_), None) if is_loss => {}
                // Nobody saw where the step left it, and it has all its old commits.
                (Some(before), Some(current))
                    if change.after.is_none()
                        && Range::between(current, before).is_empty(repo)? =>
                {
                    return Ok(());
                }
                (Some(_), Some(current)) if is_named || is_loss => {
                    let known = change.before.iter().chain(change.after.iter().flatten());
                    if let Some((count, commits)) = later_commits(repo, current, known)? {
                        let name = summary::of_ref(name);
                        self.objections
                            .push(format!("take {count} off {name}: {commits}"));
                    }
                }
                // What the step made and someone has built on stays, and so does what git keeps for itself.
                _ => {
                    if is_named && current.is_some() {
                        self.left_alone.push(name.to_owned());
                    }
                    return Ok(());
                }
            }
        }
        self.refs.insert(
            name.to_owned(),
            (self.now.objects.get(name).cloned(), change.before.clone()),
        );
        Ok(())
    }

    /// Moves `head`, the HEAD planned so far, back to where it was before `part`, unless it has been switched since.
    fn take_back_head(&mut self, repo: &Repo, part: &Part, head: &mut Head) -> Result<()> {
        let Some(change) = part
            .moved_head()
            .filter(|change| !head.is_same_place_as(&change.before))
        else {
            return Ok(());
        };
        // If it has been switched since, that was no doing of the step's.
        let is_where_left = change
            .after
            .as_ref()
            .is_none_or(|after| after.branch == head.branch);
        let has_way_back = match &change.before.branch {
            Some(branch) => change.before.commit.is_none() || self.tip(branch).is_some(),
            None => change.before.commit.is_some(),
        };
        if !is_where_left || !has_way_back {
            return Ok(());
        }

        if let Some(current) = head.detached_commit() {
            let left_at = change.after.iter().flat_map(|after| &after.commit);
            let known = left_at
                .chain(&change.before.commit)
                .chain(self.now.objects.values());
            if let Some((count, commits)) = later_commits(repo, current, known)? {
                self.objections
                    .push(format!("take {count} off the detached HEAD: {commits}"));
            }
        }
        *head = change.before.clone();
        Ok(())
    }

    /// Drops the moves that change nothing, and those that would delete a branch that a worktree stands on. `head` is
    /// where this one's HEAD will be.
    fn settle_refs(&mut self, head: &Head, parts: &[&Part]) {
        for (name, (now, wanted)) in std::mem::take(&mut self.refs) {
            let is_elsewhere = self.now.elsewhere.contains(&name);
            let is_stood_on =
                is_elsewhere || (head.branch.as_ref() == Some(&name) && !was_unborn(&name, parts));
            if now == wanted || (wanted.is_none() && is_stood_on) {
                continue;
            }
            if is_elsewhere {
                let branch = summary::of_ref(&name);
                self.objections.push(format!(
                    "move {branch}, which another worktree has checked out"
                ));
            }
            self.refs.insert(name, (now, wanted));
        }
    }

    /// Plans to move HEAD to `head`, unless it is there.
    fn settle_head(&mut self, head: Head) {
        if head.is_same_place_as(&self.now.head) {
            return;
        }
        if let Some(branch) = &head.branch
            && self.now.elsewhere.contains(branch)
        {
            let branch = summary::of_ref(branch);
            self.objections
                .push(format!("check out {branch}, which another worktree has"));
        }
        self.head = Some(head);
    }

    /// The recorded changes lead from the commit that the steps left to the one before them. If HEAD goes from or to
    /// another, this adds the changes in between.
    fn bridge(&mut self, repo: &Repo, newest_first: &[&Part]) -> Result<()> {
        let heads: Vec<&Change<Head>> = newest_first
            .iter()
            .filter_map(|part| part.head.as_ref())
            .collect();
        let (Some(newest), Some(oldest)) = (heads.first(), heads.last()) else {
            return Ok(());
        };
        let began = &oldest.before.commit;
        let left = &newest.after.as_ref().unwrap_or(&newest.before).commit;
        let current = &self.now.head.commit;
        let head = self.head.as_ref().unwrap_or(&self.now.head);
        let wanted = match &head.branch {
            Some(branch) => self.tip(branch),
            None => head.commit.clone(),
        };

        if wanted == *current {
            // HEAD stays. If the steps moved it and it is not back, their routine changes belong to another commit.
            self.only_losses |= began != left && began != current;
            return Ok(());
        }
        for (order, from, to) in [(u64::MAX, left, current), (0, &wanted, began)] {
            let mut bridge = Part {
                order,
                ..Part::default()
            };
            for (path, old, new) in repo.differences(from.as_deref(), to.as_deref(), self.hash)? {
                let index = Change::new(staging_of(&old), staging_of(&new));
                bridge.index.insert(path.clone(), index);
                let file = FileChange {
                    was_committed: true,
                    is_committed: true,
                    ..FileChange::new(content_of(&old), content_of(&new))
                };
                if file.before() != file.after() {
                    bridge.files.insert(path, file);
                }
            }
            self.bridges.push(bridge);
        }
        Ok(())
    }
}

/// Whether HEAD stood on `branch` before that had a commit. Deleting it then is the way back.
fn was_unborn(branch: &String, parts: &[&Part]) -> bool {
    let mut heads = parts.iter().flat_map(|part| &part.head);
    heads.any(|head| head.before.branch.as_ref() == Some(branch) && head.before.commit.is_none())
}

/// What an entry of a commit is in the work tree. A submodule is nothing there.
fn content_of(blob: &Option<Blob>) -> Content {
    match blob {
        Some(blob) if blob.mode != "160000" => Content::of_blob(blob),
        _ => Content::Absent,
    }
}

fn staging_of(blob: &Option<Blob>) -> Staging {
    blob.as_ref().map(Staging::of).unwrap_or_default()
}

/// How many commits `current` has that none of `known` has, and some of them by name. `None` if there are none.
pub(super) fn later_commits<'a>(
    repo: &Repo,
    current: &'a str,
    known: impl Iterator<Item = &'a String>,
) -> Result<Option<(String, String)>> {
    let later = Range {
        from: vec![current],
        without: known.map(String::as_str).collect(),
        ..Range::default()
    };
    let commits = later.subjects(repo)?;
    Ok((!commits.is_empty()).then(|| {
        (
            text::counted(commits.len(), "later commit"),
            text::some_of(&commits),
        )
    }))
}
