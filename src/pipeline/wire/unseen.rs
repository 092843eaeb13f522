//! What a shim reads from a command's words or from its clone, and the gateway has to ask GitHub.

use std::time::Duration;

use manifest_schema::Decision;

use crate::classify::Finding;
use crate::classify::gh::rules::{MERGE_ADMIN, MERGE_DELETE_BRANCH, REF_DELETE};
use crate::failure::Result;
use crate::model::{Item, RepositoryAddress, Target};
use crate::pipeline::call::Call;
use crate::receipts::Deed;

/// GitHub works out whether a pull request can be merged only once it is asked.
const MERGE_STATE_TRIES: usize = 4;
const MERGE_STATE_WAIT: Duration = Duration::from_secs(1);

impl Call<'_> {
    /// Judges the branches that a request to the API changes once more, knowing which is the default one.
    pub(super) fn protect_default_branch(&mut self) -> Result<()> {
        let mut branches = std::mem::take(&mut self.assessment.remote_branches);
        if branches.is_empty() || self.decision() == Decision::Deny {
            return Ok(());
        }

        if let Some(repository) = self.github_repository() {
            let found = self
                .github()?
                .get(&format!("repos/{repository}"))?
                .unwrap_or_default();
            for branch in &mut branches {
                branch.known_default = found["default_branch"].as_str().map(str::to_owned);
            }
        } else if self.assessment.mutations.is_empty() {
            // In a repository that is named by its number, any branch could be. A mutation's ids are looked up later.
            for branch in &mut branches {
                branch.known_default.clone_from(&branch.name);
            }
        }
        self.assessment.remote_branches = branches;
        self.decide_again();
        Ok(())
    }

    /// `gh pr merge --delete-branch` ends with a request of its own. It is known by the branch that it deletes, which is
    /// still where its pull request was merged from.
    pub(super) fn recognise_merged_branch(&mut self) {
        let policy = self.caller.policy();
        let findings = &self.assessment.findings;
        let Some(at) = findings.iter().position(|it| it.rule == &REF_DELETE) else {
            return;
        };
        let as_merged = Finding::new(&MERGE_DELETE_BRANCH).on(findings[at].target.clone());
        let could_run = policy.decision_on(&as_merged) != Decision::Deny;

        if could_run
            && self.assessment.mutations.is_empty()
            && self.is_merged_branch(&as_merged.target) == Some(true)
        {
            self.assessment.findings[at] = as_merged;
            let branches = self.assessment.remote_branches.clone();
            self.decide_again();
            self.assessment.remote_branches = branches;
        }
    }

    fn is_merged_branch(&self, target: &Target) -> Option<bool> {
        let (repository, [name]) = (target.repository.as_ref()?.on_github()?, &target.refs[..])
        else {
            return None;
        };
        let github = self.github().ok()?;
        let found = github
            .pull_request_of(repository, name.strip_prefix("refs/heads/")?)
            .ok()??;
        let merged_tip = found.head?.tip.filter(|_| found.is_merged)?;
        Some(github.tip(repository, name).ok()?? == merged_tip)
    }

    /// `gh pr merge --admin` only keeps gh from checking, and sends the same request. So a merge counts as that unless
    /// GitHub says that nothing stands in its way.
    pub(super) fn look_for_bypass(&mut self) -> Result<()> {
        if self.decision() == Decision::Deny || !self.caller.stops(&MERGE_ADMIN) {
            return Ok(());
        }

        let merged = self
            .looked_up
            .items
            .iter()
            .filter(|it| it.deed == Deed::Merged);
        for item in merged.map(|it| it.item.clone()).collect::<Vec<_>>() {
            let finding = match self.is_blocked(&item)? {
                Some(false) => continue,
                Some(true) => Finding::new(&MERGE_ADMIN),
                None => Finding::new(&MERGE_ADMIN)
                    .because("GitHub did not say whether the branch's protection allows this merge")
                    .advising("try again in a moment, or use gh pr merge --auto"),
            };
            let repository = item.repository.map(RepositoryAddress::GitHub);
            self.assessment
                .push(finding.on(Target::repository(repository)));
            self.decide_again();
            break;
        }
        Ok(())
    }

    /// Whether only an administrator could merge the pull request. `None` if GitHub does not say.
    fn is_blocked(&self, item: &Item) -> Result<Option<bool>> {
        let (Some(repository), Some(number)) = (&item.repository, item.number) else {
            return Ok(None);
        };

        let route = format!("repos/{repository}/pulls/{number}");
        for _ in 0..MERGE_STATE_TRIES {
            // One that is not there cannot be merged either.
            let found = self.github()?.get(&route)?.unwrap_or_default();
            match found["mergeable_state"].as_str() {
                Some("unknown") if found["state"] == "open" => std::thread::sleep(MERGE_STATE_WAIT),
                state => return Ok(Some(matches!(state, Some("blocked" | "behind")))),
            }
        }
        Ok(None)
    }
}
