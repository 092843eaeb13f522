//! Which repository an undo works on: the one that is there, or the copy of one that a step destroyed.

use super::TreePlan;
use crate::failure::{Failure, Result};
use crate::git::{RefFiles, Repository};
use crate::snapshots::preview::Recorded;
use crate::snapshots::step::LostGitDirectory;
use crate::snapshots::undo::{Terms, Tree};

impl<'a> TreePlan<'a> {
    /// Returns the repository to plan on. That is our copy, if the real one is to be put back from it.
    pub(super) fn find_repository(
        &mut self,
        tree: &'a Tree<'a>,
        terms: Terms,
        earlier: &[(&Tree, TreePlan)],
    ) -> Result<Option<Repository>> {
        let lost = tree
            .parts
            .iter()
            .find_map(|recorded| Some((*recorded, recorded.part.lost_git_directory.as_ref()?)));
        let of_loss = lost.and_then(|(recorded, _)| recorded.part.repository.as_ref());
        let mut of_any = tree
            .parts
            .iter()
            .flat_map(|recorded| &recorded.part.repository);
        let Some(repository) = of_loss.or(of_any.next()) else {
            return Ok(None);
        };

        if let Some((recorded, lost)) = lost.filter(|_| !terms.has_paths) {
            return self.plan_revival(tree, terms, repository, recorded, lost);
        }
        if repository.has_git_directory() {
            self.repository = Some(repository.clone());
        } else if needs_repository(tree, terms) && !comes_back_with(earlier, repository) {
            return Err(Failure::failed(format!(
                "the repository {} is no longer there",
                repository.name()
            )));
        }
        Ok(self.repository.clone())
    }

    /// Plans to bring `repository` back from the copy that `recorded` has, minding what stands in its place now.
    fn plan_revival(
        &mut self,
        tree: &Tree,
        terms: Terms,
        repository: &Repository,
        recorded: Recorded<'a>,
        lost: &LostGitDirectory,
    ) -> Result<Option<Repository>> {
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

        // What the step itself left there, or a killed undo did, is replaced without a word.
        if let Some(other) = in_its_place
            && !terms.is_resumed
            && Some(RefFiles::of(&other).head()) != lost.replaced_by
        {
            if repository.is_linked() && other.git_directory == repository.git_directory {
                // Someone has made the worktree anew, and it is theirs.
                self.repository = Some(other.clone());
                self.only_losses = true;
                return Ok(Some(other));
            }
            if other.git(&tree.preview.git).is_whole()? {
                let name = repository.name();
                self.objections
                    .push(format!("replace the repository that is now at {name}"));
            }
        }

        self.repository = Some(repository.clone());
        self.revived = Some(recorded);
        Ok(recorded
            .saved_repository()
            .filter(Repository::has_git_directory))
    }
}

/// Whether the undo cannot do without the repository. It can for single paths, and for files that were kept by
/// themselves.
fn needs_repository(tree: &Tree, terms: Terms) -> bool {
    let mut parts = tree.parts.iter().map(|recorded| recorded.part);
    !terms.has_paths && parts.any(|part| part.head.is_some() && part.revival.is_none())
}

/// Whether the git directory of `repository` lies in one that an `earlier` plan brings back, as a submodule's does.
fn comes_back_with(earlier: &[(&Tree, TreePlan)], repository: &Repository) -> bool {
    earlier
        .iter()
        .filter(|(_, plan)| plan.revived.is_some())
        .flat_map(|(_, plan)| &plan.repository)
        .any(|outer| repository.git_path().starts_with(outer.git_path()))
}
