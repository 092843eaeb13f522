//! Planning what becomes of the settings, and of the other files in the git directory.

use super::TreePlan;
use super::refs::later_commits;
use crate::failure::Result;
use crate::git::{Repo, Repository};
use crate::snapshots::content::Content;
use crate::snapshots::step::Part;
use crate::snapshots::undo::Tree;
use crate::snapshots::undo::disk::{Disk, is_alike};
use crate::text;

/// What in the git directory makes git go on with an operation.
const RESUMABLE: [&str; 5] = [
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-",
    "sequencer",
];

impl<'a> TreePlan<'a> {
    /// Plans to put back each setting that is still as the steps left it.
    pub(super) fn plan_settings(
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

    /// Plans to put back each file that is still as the steps left it, and every reflog: that is merged with what it
    /// has gained since.
    pub(super) fn plan_git_files(&mut self, tree: &'a Tree<'a>, view: &Repository) {
        let mut disk = Disk::default();
        for recorded in tree.parts.iter().rev() {
            for (name, change) in &recorded.part.git_files {
                let is_as_left = match &change.after {
                    Some(after) => self.is_git_file(&mut disk, view, name, after),
                    None => true,
                };
                if is_as_left || name.starts_with("logs/") {
                    self.git_files
                        .insert(name.clone(), (&change.before, recorded.directory));
                }
            }
        }
    }

    /// Whether the file `name` would be `content` after what has been planned so far.
    fn is_git_file(
        &self,
        disk: &mut Disk,
        view: &Repository,
        name: &str,
        content: &Content,
    ) -> bool {
        let directory = view.git_path();
        let path = directory.join(text::to_path(name));
        let found = disk.content(&directory, &path);
        if let Some((planned, _)) = self.git_files.get(name) {
            return is_alike(planned, content);
        }
        match (&found, content) {
            (Content::File(found), Content::File(recorded)) => {
                disk.has_bytes(&path, found, recorded)
            }
            _ => found.is_same_as(content),
        }
    }

    /// Objects to bringing back a merge, rebase or cherry-pick after HEAD has moved. With MERGE_HEAD back on another
    /// commit, the next commit there would record a merge that never took place.
    pub(super) fn object_to_stale_operation(
        &mut self,
        repo: &Repo,
        newest_first: &[&Part],
    ) -> Result<()> {
        let resumes = self.git_files.iter().any(|(name, (content, _))| {
            content.is_file_or_link() && RESUMABLE.iter().any(|start| name.starts_with(start))
        });
        let knows_after = newest_first.iter().any(|part| part.head_after().is_some());
        let mut known: Vec<&String> = Vec::new();
        for head in newest_first.iter().flat_map(|part| &part.head) {
            known.extend(&head.before.commit);
            known.extend(head.after.iter().flat_map(|after| &after.commit));
        }

        if let Some(current) = &self.now.head.commit
            && resumes
            && knows_after
            && !known.contains(&current)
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
}
