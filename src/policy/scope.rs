//! The repositories that an agent may write to. Reads are free.

use wildmatch::WildMatch;

use super::Policy;
use crate::classify::git::rules::PUSH;
use crate::classify::{Assessment, Finding, gh, scope};
use crate::model::{RepositoryAddress, Target};

/// Each hosted repository that a command writes to. `None` is a write with no repository, or with one that is not known.
fn written(assessment: &Assessment) -> Vec<Option<&RepositoryAddress>> {
    let writes = |it: &&Finding| gh::changes_github(it.rule) || it.rule == &PUSH;
    let findings = assessment.findings.iter().filter(writes);

    let mut written: Vec<_> = findings.map(|it| it.target.repository.as_ref()).collect();
    written.extend(assessment.also_writes_to.iter().map(Option::as_ref));
    written.retain(|repository| match repository {
        Some(RepositoryAddress::Local(_)) => false,
        Some(_) => true,
        None => !assessment.is_judged_again_with_more_known,
    });
    written
}

/// The first write that none of `patterns` covers. They are in lowercase.
pub(super) fn first_outside<'a>(
    assessment: &'a Assessment,
    patterns: &[String],
) -> Option<Option<&'a RepositoryAddress>> {
    written(assessment)
        .into_iter()
        .find(|repository| match repository {
            Some(RepositoryAddress::GitHub(name)) => {
                !patterns.iter().any(|it| WildMatch::new(it).matches(name))
            }
            _ => true,
        })
}

impl Policy<'_> {
    pub(super) fn check_scope(&self, assessment: &mut Assessment) {
        let limits = self.organisations.iter().map(|it| &it.repositories);
        for patterns in [&self.repositories].into_iter().chain(limits).flatten() {
            let Some(outside) = first_outside(assessment, patterns) else {
                continue;
            };

            let allowed = match &patterns[..] {
                [] => "none".to_owned(),
                patterns => crate::text::some_of(patterns),
            };
            let reason = match outside {
                Some(repository) => format!(
                    "it would write to {repository}, and the agent's repositories are: {allowed}"
                ),
                None if !assessment.node_ids().is_empty() => format!(
                    "it writes by node id, which is looked up only if nothing else stops it, and the agent's \
                     repositories are: {allowed}"
                ),
                None => format!(
                    "it is not known to write only to the agent's repositories, which are: {allowed}"
                ),
            };
            let target = Target::repository(outside.cloned());
            assessment.push(Finding::new(&scope::OUTSIDE).because(reason).on(target));
        }
    }
}
