//! Planning what becomes of one repository.
//!
//! | Module | Plans |
//! |---|---|
//! | `repository` | whether the git directory is still there, or comes back from our copy |
//! | `refs` | the refs and HEAD, and the files that have to follow HEAD |
//! | `git_files` | the settings, and the files of a merge or a rebase in progress |
//! | `index`, `stash` | the index and the stash |

mod git_files;
mod index;
mod refs;
mod repository;
mod stash;

use std::collections::BTreeMap;
use std::path::Path;

use super::files::FilePlan;
use super::{Terms, Tree};
use crate::failure::{Failure, Result};
use crate::git::{Hash, Head, Index, Range, Refs, Repo, Repository, Staging, StashEntry};
use crate::snapshots::checkpoint::GitSettings;
use crate::snapshots::content::Content;
use crate::snapshots::preview::Recorded;
use crate::snapshots::step::Part;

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
    /// Entries that are written again as they are. git takes a file of another size for changed, without asking its
    /// filter.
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
    /// Made-up parts for the commits that the steps knew nothing of: one before their first part, and one after their
    /// last.
    bridges: Vec<Part>,
    /// The refs, HEAD and the stash as this plan will find them.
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
            plan.take_in_shared_refs(&view, earlier);
            plan.plan_history(tree, &view)?;
        }

        let index = Index::read(&view.git_path().join("index"), plan.hash)
            .unwrap_or_else(|_| Index::empty(plan.hash));
        plan.plan_index(tree, index.expanded(repo)?, terms);
        Ok(plan)
    }

    /// All that is taken back, each with the directory of its step, the oldest first.
    pub(super) fn parts<'b>(&'b self, tree: &'a Tree<'a>) -> Vec<(&'b Part, &'a Path)> {
        let recorded = tree.parts.iter().map(|it| (it.part, it.directory));
        let bridges = self.bridges.iter().map(|part| (part, Path::new("")));
        let mut parts: Vec<(&Part, &Path)> = recorded.chain(bridges).collect();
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

        self.plan_refs_and_head(repo, &newest_first)?;
        self.plan_stash(&newest_first);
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

    /// Settles what depends on the plan for the files. `number` is this work tree's.
    pub(super) fn follow_files(&mut self, number: usize, files: &FilePlan) {
        self.settle_stash(files);
        self.plan_restaging(number, files);
    }
}
