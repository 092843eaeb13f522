//! The verdict under each [stricter policy](crate::agent::stricter), which takes the place of a milder one.

use std::cell::OnceCell;

use manifest_schema::Class;

use super::call::Caller;
use crate::agent::stricter::{self, StricterPolicy};
use crate::classify::{Assessment, Rule};
use crate::policy::{Policy, Table, Verdict};
use crate::{agent, git, text};

/// One such policy, ready to decide.
pub(super) struct Stricter {
    written: StricterPolicy,
    table: OnceCell<Table>,
    repositories: Option<Vec<String>>,
}

impl Caller<'_> {
    fn stricter_policies(&self) -> impl Iterator<Item = Policy<'_>> {
        let policies = self.stricter.get_or_init(|| {
            let written = stricter::policies(self.context, self.agent).into_iter();
            written.map(|policy| self.prepare(policy)).collect()
        });

        policies.iter().map(|stricter| Policy {
            manifest: &stricter.written.manifest,
            table: &stricter.table,
            source: stricter.written.source.clone(),
            repositories: stricter.repositories.clone(),
            ..self.policy()
        })
    }

    fn prepare(&self, written: StricterPolicy) -> Stricter {
        let mut origins = self.agent.origins().to_vec();
        // Nobody has asked what `origin` is, if the agent's own policy has no use for it.
        if origins.is_empty() && written.manifest.repositories().is_some() {
            let start = self
                .agent
                .session
                .as_ref()
                .and_then(|it| it.start_repository.as_deref());
            let directory = start.map(text::to_path).or(self.agent.workspace());
            let found =
                directory.and_then(|it| git::origins_at(self.context, self.agent, &it).ok());
            origins = found.unwrap_or_default();
        }

        Stricter {
            repositories: agent::repositories_of(&written.manifest, &origins),
            written,
            table: OnceCell::new(),
        }
    }

    /// Whether a finding of this rule would stop a command.
    pub(super) fn stops(&self, rule: &'static Rule) -> bool {
        self.policy().stops(rule) || self.stricter_policies().any(|policy| policy.stops(rule))
    }

    /// Like [`Policy::decide`], for the strictest of the agent's policies.
    pub(super) fn decide_strictly(&self, assessment: &mut Assessment) -> Verdict {
        let only_reads = assessment.class() == Class::Read && assessment.needs.transfers.is_empty();
        if only_reads || self.stricter_policies().next().is_none() {
            return self.policy().decide(assessment);
        }

        let undecided = assessment.clone();
        let mut verdict = self.policy().decide(assessment);
        for policy in self.stricter_policies() {
            let mut other = undecided.clone();
            let others_verdict = policy.decide(&mut other);
            if others_verdict.decision() > verdict.decision() {
                (*assessment, verdict) = (other, others_verdict);
            }
        }
        verdict
    }
}
