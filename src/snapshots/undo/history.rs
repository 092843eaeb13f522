//! Planning what becomes of one repository: its git directory, refs, HEAD, index, stash and settings.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::disk::Disk;
use super::files::FilePlan;
use super::{Terms, Tree};
use crate::failure::{Failure, Result};
use crate::git::{
    Blob, Hash, Head, Index, Range, RefFiles, Refs, Repo, Repository, Staging, StashEntry,
};
use crate::snapshots::checkpoint::GitSettings;
use crate::snapshots::content::Content;
use crate::snapshots::preview::Recorded;
use crate::snapshots::step::{Change, FileChange, Part, Weight};
use crate::snapshots::summary;
use crate::text;

/// What in the git directory makes git go on with an operation.
const RESUMABLE: [&str; 5] = [
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-",
    "sequencer",
];

/// What becomes of the repository of one work tree.
#[derive(Default)]
pub struct TreePlan<'a> {
    /// Where it is, or will be once it is back.
    pub repository: Option<Repository>,
    /// The part whose copy of the git directory is put in its place.
    pub revived: Option<Recorded<'a>>,
    pub hash: Hash,
    /// The refs to move, each from what it is now to what it should be. `None` is a ref that does not exist.
    pub refs: BTreeMap<String, (Option<String>, Option<String>)>,
    pub head: Option<Head>,
    /// The stash as it is now, and as it should be.
    pub stash: Option<(Vec<StashEntry>, Vec<StashEntry>)>,
    pub index: BTreeMap<String, Staging>,
    /// Entries that are written again as they are. git takes a file of another size for changed, without asking its filter.
    pub restaged: BTreeMap<String, Staging>,
    pub git_files: BTreeMap<String, (&'a Content, &'a Path)>,
    pub settings: BTreeMap<String, Vec<String>>,
    /// What the undo would do that takes `--force`.
    pub objections: Vec<String>,
    /// The paths whose index entries hold work staged since, which takes `--force` to overwrite.
    pub staged_in_the_way: Vec<String>,
    /// Refs that someone has moved since.
    pub left_alone: Vec<String>,
    /// The history has been pruned.
    pub lacks_history: bool,
    /// Only the losses are put back, since the other changes would make no sense on the commit that stays checked out.
    pub only_losses: bool,
    /// The commits that the steps knew nothing of, as changes before their first and after their last.
    bridges: Vec<Part>,
    now: Refs,
    index_now: Option<Index>,
    /// The entries that the steps have stashed, and that go if all their content is back in the work tree.
    stashed: Vec<StashEntry>,
}

impl<'a> TreePlan<'a> {
    /// Plans for one work tree. `earlier` are the plans that are carried out before it, and may move refs that it
    /// shares.
    pub(super) fn make(
        tree: &'a Tree<'a>,
        terms: Terms,
        earlier: &[(&Tree, TreePlan)],
    ) -> Result<Self> {
        let mut plan = Self::default();
        let Some(view) = plan.find_repository(tree, terms, earlier)? else {
            return Ok(plan);
        };
        if view.git_path().join("index.lock").exists() {
            return Err(Failure::failed("another git command holds the index").hint(
                "instead",
                "wait for it, or delete index.lock if none is running",
            ));
        }

        let repo = &tree.preview.repo;
        plan.hash = GitSettings::ask(repo).unwrap_or_default().hash;
        if !terms.has_paths {
            plan.now = view.all_refs(repo)?;
            let sharing = earlier.iter().filter(|(_, it)| {
                it.repository
                    .as_ref()
                    .is_some_and(|it| it.common_directory == view.common_directory)
            });
            for (name, (_, moved)) in sharing.flat_map(|(_, it)| &it.refs) {
                plan.now.objects.remove(name);
                plan.now
                    .objects
                    .extend(moved.clone().map(|object| (name.clone(), object)));
            }
            plan.plan_history(tree, &view)?;
        }

        let index = Index::read(&view.git_path().join("index"), plan.hash)
            .unwrap_or_else(|_| Index::empty(plan.hash));
        plan.plan_index(tree, index.expanded(repo)?, terms);
        Ok(plan)
    }

    /// Returns the repository to plan on. That is our copy, if the real one is to be put back from it.
    fn find_repository(
        &mut self,
        tree: &'a Tree<'a>,
        terms: Terms,
        earlier: &[(&Tree, TreePlan)],
    ) -> Result<Option<Repository>> {
        let lost = tree
            .parts
            .iter()
            .find_map(|recorded| Some((*recorded, recorded.part.lost_git_directory.as_ref()?)));
        let first = lost
            .map(|(recorded, _)| recorded)
            .into_iter()
            .chain(tree.parts.iter().copied());
        let Some(repository) = first
            .filter_map(|recorded| recorded.part.repository.as_ref())
            .next()
        else {
            return Ok(None);
        };

        let Some((recorded, lost)) = lost.filter(|_| !terms.has_paths) else {
            let comes_back = |(_, outer): &(&Tree, TreePlan)| {
                outer.revived.is_some()
                    && outer
                        .repository
                        .as_ref()
                        .is_some_and(|it| repository.git_path().starts_with(it.git_path()))
            };
            let is_there = repository.has_git_directory();
            let needs_none = terms.has_paths
                || tree
                    .parts
                    .iter()
                    .all(|it| it.part.head.is_none() || it.part.revival.is_some());
            if !is_there && !needs_none && !earlier.iter().any(comes_back) {
                return Err(Failure::failed(format!(
                    "the repository {} is no longer there",
                    repository.name()
                )));
            }
            self.repository = is_there.then(|| repository.clone());
            return Ok(self.repository.clone());
        };

        let in_its_place = Repository::at(&tree.root);
        if repository.is_linked()
            && repository.has_git_directory()
            && in_its_place.as_ref() != Some(repository)
            && !terms.is_resumed
        {
            return Err(Failure::failed(format!(
                "another worktree now has the name of {}",
                repository.name()
            )));
        }
        if let Some(other) = in_its_place
            .filter(|it| !terms.is_resumed && Some(RefFiles::of(it).head()) != lost.replaced_by)
        {
            match other.git_directory == repository.git_directory && repository.is_linked() {
                // Someone has made the worktree anew, and it is theirs.
                true => {
                    (self.repository, self.only_losses) = (Some(other.clone()), true);
                    return Ok(Some(other));
                }
                false if other.git(&tree.preview.git).is_whole()? => self.objections.push(format!(
                    "replace the repository that is now at {}",
                    repository.name()
                )),
                false => {}
            }
        }
        (self.repository, self.revived) = (Some(repository.clone()), Some(recorded));
        Ok(recorded
            .saved_repository()
            .filter(Repository::has_git_directory))
    }

    /// All that is taken back, each with the directory of its step, the oldest first.
    pub(super) fn parts<'b>(&'b self, tree: &'a Tree<'a>) -> Vec<(&'b Part, &'a Path)> {
        let recorded = tree.parts.iter().map(|it| (it.part, it.directory));
        let mut parts: Vec<(&Part, &Path)> = recorded
            .chain(self.bridges.iter().map(|part| (part, Path::new(""))))
            .collect();
        parts.sort_by_key(|(part, _)| part.order);
        parts
    }

    fn plan_history(&mut self, tree: &'a Tree<'a>, view: &Repository) -> Result<()> {
        let repo = &tree.preview.repo;
        let newest_first: Vec<&Part> = tree
            .parts
            .iter()
            .rev()
            .map(|recorded| recorded.part)
            .collect();
        if !self.has_history(repo, &newest_first)? {
            (self.lacks_history, self.only_losses) = (true, true);
            return Ok(());
        }

        let mut head = self.now.head.clone();
        let mut stash = self.now.stash.clone();
        for part in &newest_first {
            for (name, change) in &part.refs {
                self.take_back_ref(repo, name, change)?;
            }
            self.take_back_head(repo, part, &mut head)?;
            stash = with_dropped_entries(stash, part);
            self.stashed.extend(part.stash_added.iter().cloned());
        }
        self.stash = Some((self.now.stash.clone(), stash));
        self.settle_refs_and_head(head, &newest_first);
        self.bridge(repo, &newest_first)?;

        self.plan_settings(repo, view, &newest_first)?;
        if !self.only_losses {
            self.plan_git_files(tree, view);
            self.object_to_stale_operation(repo, &newest_first)?;
        }
        Ok(())
    }

    /// Whether all the history that the undo needs is there. A step keeps only what no ref held, and the rest may have
    /// been pruned since.
    fn has_history(&self, repo: &Repo, parts: &[&Part]) -> Result<bool> {
        let tips: Vec<&str> = parts.iter().flat_map(|part| part.old_tips()).collect();
        if tips.is_empty() {
            return Ok(true);
        }
        if repo.objects(&tips)?.contains(&None) {
            return Ok(false);
        }
        // A ref that is broken is left out, so that it does not make the question fail.
        let present = repo.objects(&Vec::from_iter(self.now.objects.values()))?;
        let range = Range {
            from: tips,
            without: present.iter().flatten().map(String::as_str).collect(),
            ..Range::default()
        };
        range.is_whole(repo)
    }

    /// Where a ref would stand after what has been planned so far.
    fn tip(&self, name: &str) -> Option<String> {
        self.refs
            .get(name)
            .map_or(self.now.objects.get(name).cloned(), |(_, wanted)| {
                wanted.clone()
            })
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
                    let objection = later_commits(repo, current, known)?.map(|(count, commits)| {
                        format!("take {count} off {}: {commits}", summary::of_ref(name))
                    });
                    self.objections.extend(objection);
                }
                // What the step made and someone has built on stays, and so does what git keeps for itself.
                _ => {
                    self.left_alone
                        .extend((is_named && current.is_some()).then(|| name.to_owned()));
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
            let left_at = change
                .after
                .iter()
                .filter_map(|after| after.commit.as_ref());
            let known = left_at
                .chain(&change.before.commit)
                .chain(self.now.objects.values());
            let objection = later_commits(repo, current, known)?
                .map(|(count, commits)| format!("take {count} off the detached HEAD: {commits}"));
            self.objections.extend(objection);
        }
        *head = change.before.clone();
        Ok(())
    }

    /// Sees to it that every worktree keeps a branch to stand on.
    fn settle_refs_and_head(&mut self, head: Head, parts: &[&Part]) {
        let was_unborn = |branch: &String| {
            parts
                .iter()
                .filter_map(|part| part.head.as_ref())
                .any(|it| it.before.branch.as_ref() == Some(branch) && it.before.commit.is_none())
        };
        for (name, (now, wanted)) in std::mem::take(&mut self.refs) {
            let is_elsewhere = self.now.elsewhere.contains(&name);
            let is_stood_on =
                is_elsewhere || (head.branch.as_ref() == Some(&name) && !was_unborn(&name));
            if now == wanted || (wanted.is_none() && is_stood_on) {
                continue;
            }
            self.objections.extend(is_elsewhere.then(|| {
                format!(
                    "move {}, which another worktree has checked out",
                    summary::of_ref(&name)
                )
            }));
            self.refs.insert(name, (now, wanted));
        }

        if !head.is_same_place_as(&self.now.head) {
            let taken = head
                .branch
                .as_ref()
                .filter(|branch| self.now.elsewhere.contains(*branch));
            self.objections.extend(taken.map(|branch| {
                format!(
                    "check out {}, which another worktree has",
                    summary::of_ref(branch)
                )
            }));
            self.head = Some(head);
        }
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
        let (left, began) = (
            &newest.after.as_ref().unwrap_or(&newest.before).commit,
            &oldest.before.commit,
        );
        let head = self.head.as_ref().unwrap_or(&self.now.head);
        let (current, wanted) = (
            &self.now.head.commit,
            head.branch
                .as_ref()
                .map_or(head.commit.clone(), |branch| self.tip(branch)),
        );

        if wanted == *current {
            self.only_losses |= began != left && began != current;
            return Ok(());
        }
        for (order, from, to) in [(u64::MAX, left, current), (0, &wanted, began)] {
            let mut bridge = Part {
                order,
                ..Part::default()
            };
            for (path, old, new) in repo.differences(from.as_deref(), to.as_deref(), self.hash)? {
                let content = |blob: &Option<Blob>| {
                    blob.as_ref()
                        .filter(|it| it.mode != "160000")
                        .map_or(Content::Absent, Content::of_blob)
                };
                let staging =
                    |blob: &Option<Blob>| blob.as_ref().map(Staging::of).unwrap_or_default();
                let file = FileChange {
                    was_committed: true,
                    is_committed: true,
                    ..FileChange::new(content(&old), content(&new))
                };
                bridge
                    .index
                    .insert(path.clone(), Change::new(staging(&old), staging(&new)));
                bridge
                    .files
                    .extend((file.before() != file.after()).then_some((path, file)));
            }
            self.bridges.push(bridge);
        }
        Ok(())
    }

    fn plan_index(&mut self, tree: &'a Tree<'a>, now: Index, terms: Terms) {
        let (mut wanted, mut in_the_way): (BTreeMap<String, Staging>, _) = Default::default();
        for (part, _) in self.parts(tree).into_iter().rev() {
            for (path, change) in part
                .index
                .iter()
                .filter(|(_, it)| it.weight.is_loss() || !self.only_losses)
            {
                let current = wanted
                    .get(path)
                    .cloned()
                    .unwrap_or_else(|| now.staging(path));
                let is_as_left = change.after.as_ref().is_none_or(|after| {
                    [after, &change.before]
                        .iter()
                        .any(|it| it.entries == current.entries)
                });
                if !is_as_left
                    && change.weight.is_loss()
                    && has_staged_work(&tree.preview.repo, path, &current)
                {
                    Vec::push(&mut in_the_way, path.clone());
                }
                if is_as_left || change.weight.is_loss() || terms.force == super::Force::Yes {
                    wanted.insert(path.clone(), with_later_flags(change, &current));
                }
            }
        }
        wanted.retain(|path, staging| *staging != now.staging(path));
        (self.index, self.staged_in_the_way, self.index_now) = (wanted, in_the_way, Some(now));
    }

    fn plan_settings(
        &mut self,
        repo: &Repo,
        view: &Repository,
        newest_first: &[&Part],
    ) -> Result<()> {
        let changes: Vec<_> = newest_first
            .iter()
            .flat_map(|part| &part.settings)
            .collect();
        if changes.is_empty() {
            return Ok(());
        }

        let now = repo.settings_in(&view.common_path().join("config"))?;
        for (key, change) in changes {
            let current = self
                .settings
                .get(key)
                .or(now.get(key))
                .cloned()
                .unwrap_or_default();
            if change.after.as_ref().is_none_or(|after| *after == current) {
                self.settings.insert(key.clone(), change.before.clone());
            }
        }
        self.settings
            .retain(|key, values| now.get(key).map_or(&[][..], Vec::as_slice) != &values[..]);
        Ok(())
    }

    fn plan_git_files(&mut self, tree: &'a Tree<'a>, view: &Repository) {
        let (mut disk, directory) = (Disk::default(), view.git_path());
        for recorded in tree.parts.iter().rev() {
            for (name, change) in &recorded.part.git_files {
                let path = directory.join(text::to_path(name));
                let mut is_current = |content: &Content| match (
                    self.git_files.get(name),
                    disk.content(&directory, &path),
                    content,
                ) {
                    (Some((planned, _)), ..) => super::disk::is_alike(planned, content),
                    (None, Content::File(found), Content::File(recorded)) => {
                        disk.has_bytes(&path, &found, recorded)
                    }
                    (None, found, _) => found.is_same_as(content),
                };
                // A reflog is merged with what it has gained since.
                if change.after.as_ref().is_none_or(&mut is_current) || name.starts_with("logs/") {
                    self.git_files
                        .insert(name.clone(), (&change.before, recorded.directory));
                }
            }
        }
    }

    /// Objects to bringing back a merge, rebase or cherry-pick after HEAD has moved. With MERGE_HEAD back on another
    /// commit, the next commit there would record a merge that never took place.
    fn object_to_stale_operation(&mut self, repo: &Repo, newest_first: &[&Part]) -> Result<()> {
        let heads = newest_first.iter().filter_map(|part| part.head.as_ref());
        let known: Vec<&String> = heads
            .flat_map(|head| [Some(&head.before), head.after.as_ref()])
            .flatten()
            .filter_map(|it| it.commit.as_ref())
            .collect();
        let is_resumable = |name: &str| RESUMABLE.iter().any(|start| name.starts_with(start));
        let resumes = self
            .git_files
            .iter()
            .any(|(name, (content, _))| content.is_file_or_link() && is_resumable(name));
        let knows_after = newest_first
            .iter()
            .any(|part| part.head.as_ref().is_some_and(|head| head.after.is_some()));

        if let Some(current) = self
            .now
            .head
            .commit
            .as_ref()
            .filter(|it| resumes && knows_after && !known.contains(it))
        {
            let commits = later_commits(repo, current, known.into_iter())?
                .map(|(_, commits)| format!(": {commits}"));
            self.objections.push(format!(
                "resume a merge, rebase or cherry-pick, although HEAD has moved{}",
                commits.unwrap_or_default()
            ));
        }
        Ok(())
    }

    /// Settles what depends on the plan for the files. `number` is this work tree's.
    pub(super) fn follow_files(&mut self, number: usize, files: &FilePlan) {
        let is_all_back = !self.only_losses && files.left_alone.is_empty();
        if let Some((_, wanted)) = self.stash.as_mut().filter(|_| is_all_back) {
            wanted.retain(|entry| !self.stashed.contains(entry));
        }
        self.stash.take_if(|(now, wanted)| now == wanted);

        let written = files
            .changes()
            .filter(|(_, it)| it.tree == number && it.wanted.content.file().is_some());
        for (_, entry) in written.filter(|(_, entry)| !self.index.contains_key(&entry.path)) {
            let staging = self
                .index_now
                .as_ref()
                .map(|index| index.staging(&entry.path));
            self.restaged.extend(
                staging
                    .filter(|it| it.blob().is_some())
                    .map(|it| (entry.path.clone(), it)),
            );
        }
    }
}

/// How many commits `current` has that none of `known` has, and some of them by name. `None` if there are none.
fn later_commits<'a>(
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

/// Whether this entry has something that HEAD lacks.
fn has_staged_work(repo: &Repo, path: &str, staging: &Staging) -> bool {
    let committed = repo
        .objects(&[format!("HEAD:{path}")])
        .ok()
        .and_then(|mut found| found.pop()?);
    staging
        .objects()
        .any(|object| Some(object) != committed.as_deref())
}

/// The entry as it was, but with any flag that has been set since the step.
fn with_later_flags(change: &Change<Staging>, now: &Staging) -> Staging {
    let mut wanted = change.before.clone();
    if let Some(after) = change.after.as_ref().filter(|_| wanted.blob().is_some()) {
        wanted.assume_unchanged |= now.assume_unchanged && !after.assume_unchanged;
        wanted.skip_worktree |= now.skip_worktree && !after.skip_worktree;
    }
    wanted
}

/// Merges the entries that `part` has dropped back in by their dates. Both lists are oldest first.
fn with_dropped_entries(mut stash: Vec<StashEntry>, part: &Part) -> Vec<StashEntry> {
    let seconds = |entry: &StashEntry| entry.date.split(' ').next()?.parse::<i64>().ok();

    // An undo that was killed may have left an entry twice.
    let mut seen = HashSet::new();
    stash.retain(|entry| seen.insert(entry.clone()) || part.stash_dropped.is_empty());
    for dropped in part
        .stash_dropped
        .iter()
        .filter(|dropped| seen.insert(dropped.entry.clone()))
    {
        let date = seconds(&dropped.entry);
        let older = stash.iter().filter(|entry| seconds(entry) < date).count();
        let not_newer = stash.iter().filter(|entry| seconds(entry) <= date).count();
        stash.insert(dropped.depth.clamp(older, not_newer), dropped.entry.clone());
    }
    stash
}
