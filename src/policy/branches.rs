//! Protected branches. They may never be forced or deleted on a remote, and adding commits to one has a narrower id.

use wildmatch::WildMatch;

use super::Policy;
use crate::classify::git::rules::{PROTECTED_BRANCH, UNANSWERED};
use crate::classify::narrower::TO_PROTECTED;
use crate::classify::{Assessment, BranchChange, Finding, RemoteBranch};
use crate::failure::Result;
use crate::model::{Stakes, Target};

/// Without `git.protected-branches`, these and the remote's default branch are protected.
const USUAL: [&str; 2] = ["main", "master"];

/// The default branch of the remote that was last asked about. A push of many branches asks once.
type LastDefault<'a> = Option<(&'a RemoteBranch, Option<String>)>;

impl Policy<'_> {
    pub(super) fn protect_branches(&self, assessment: &mut Assessment) {
        let branches = std::mem::take(&mut assessment.remote_branches);
        let mut last_default = None;

        for branch in &branches {
            // `git push . topic:main` moves a local branch.
            let is_on_remote = branch.remote != "." && branch.stakes != Stakes::Scratch;
            if branch.change == BranchChange::Advance && !is_on_remote {
                continue;
            }

            match (
                self.protected_name(branch, &mut last_default),
                branch.change,
            ) {
                (Ok(None), _) => {}
                (Ok(Some(name)), BranchChange::Advance) => {
                    let reason = format!(
                        "it would put commits on the protected branch {name} without a pull request"
                    );
                    let target = Target::default().with_refs([format!("refs/heads/{name}")]);
                    assessment.push(Finding::new(&TO_PROTECTED).because(reason).on(target));
                }
                (Ok(Some(name)), BranchChange::Replace) => {
                    let reason = format!("it would force or delete the protected branch {name}");
                    let target = Target::default().with_refs([format!("refs/heads/{name}")]);
                    let finding = Finding::new(&PROTECTED_BRANCH).because(reason).on(target);
                    assessment.push(finding.staking(branch.stakes));
                }
                (Err(failure), _) => {
                    assessment.push(Finding::new(&UNANSWERED).because(failure.cause))
                }
            }
        }
    }

    /// The name of `branch`, if it is protected.
    fn protected_name<'a>(
        &self,
        branch: &'a RemoteBranch,
        last_default: &mut LastDefault<'a>,
    ) -> Result<Option<String>> {
        let declared = &self.manifest.git.protected_branches;
        let patterns: Vec<&str> = match declared {
            Some(declared) => declared
                .iter()
                .map(|it| it.trim_start_matches("refs/heads/"))
                .collect(),
            None => USUAL.to_vec(),
        };

        // The default branch of a repository that we cannot see is taken to be protected, if any is.
        let Some(name) = &branch.name else {
            return Ok(patterns.first().map(|first| (*first).to_owned()));
        };
        if patterns.iter().any(|it| WildMatch::new(it).matches(name)) {
            return Ok(Some(name.clone()));
        }
        if declared.is_some() {
            return Ok(None);
        }

        if let Some(default) = &branch.known_default {
            return Ok((default == name).then(|| name.clone()));
        }

        let default = match last_default {
            Some((asked, default))
                if asked.remote == branch.remote && asked.location == branch.location =>
            {
                default.clone()
            }
            _ => self
                .facts
                .default_branch(&branch.location, &branch.remote)?,
        };
        *last_default = Some((branch, default.clone()));
        Ok(default.filter(|default| default == name))
    }
}
