//! Why a call is stopped, in words that a model can act on.

use manifest_schema::{Class, Decision};

use super::call::Call;
use super::saving;
use crate::agent::AgentKind;
use crate::classify::{Effect, Finding, git, scope};
use crate::failure::{Failure, FailureKind};
use crate::policy::{Decider, Ruling};
use crate::text;

impl Call<'_> {
    /// What stops it. Node ids are not looked up for a call that is denied anyway, so their scope is then no reason.
    fn obstacles(&self) -> impl Iterator<Item = &Ruling> {
        let has_node_ids = !self.assessment.node_ids().is_empty();
        let is_unsettled = move |ruling: &Ruling| {
            let finding = &ruling.finding;
            has_node_ids && finding.rule == &scope::OUTSIDE && finding.target.repository.is_none()
        };
        let mut all = self.verdict.obstacles();
        let is_denied_anyway = all.any(|it| it.decision == Decision::Deny && !is_unsettled(it));

        self.verdict
            .obstacles()
            .filter(move |it| !(is_denied_anyway && is_unsettled(it)))
    }

    /// The message for a verdict of `ask` or `deny`.
    pub(super) fn refusal(&self, at_stake: Option<String>) -> Failure {
        let decision = self.verdict.decision();
        let command = text::shortened(&self.shown(), 200);
        let (kind, opening) = match decision {
            Decision::Ask => (
                FailureKind::NeedsApproval,
                format!("`{command}` needs approval"),
            ),
            _ => (FailureKind::Refused, format!("refused `{command}`")),
        };

        let mut reasons = self.reasons().into_iter();
        let mut failure = match reasons.next() {
            Some(reason) => Failure::new(kind, format!("{opening}: {reason}")),
            None => Failure::new(kind, opening),
        };
        for reason in reasons {
            failure = failure.hint("also", reason);
        }
        if let Some(at_stake) = at_stake {
            failure = failure.hint("at stake", at_stake);
        }

        let mut obstacles = self.obstacles();
        if let Some(instead) = obstacles.find_map(|ruling| ruling.instead()) {
            failure = failure.hint("instead", instead);
        }

        let mut obstacles = self.obstacles();
        if let Some(denial) = obstacles.find(|it| it.decider == Decider::Organisation) {
            failure = failure.hint("note", &denial.basis);
        }
        Failure {
            advice: self.advice(),
            ..failure
        }
    }

    /// For the operator: which setting stops the call, and how to change that. The model could do nothing with it.
    pub(super) fn advice(&self) -> Option<String> {
        let decision = self.verdict.decision();
        let deciding = self.obstacles().filter(|it| it.decision == decision);
        // The embedded agent has no manifest to add a line to.
        let has_manifest = matches!(self.agent().kind, AgentKind::Installed(_));

        let mut advice = Vec::new();
        for ruling in deciding {
            advice.push(match &ruling.decider {
                Decider::Key { .. } if !has_manifest && decision == Decision::Ask => continue,
                _ => ruling.for_operator(),
            });
        }
        advice.dedup();
        (!advice.is_empty()).then(|| advice.join("; "))
    }

    pub(super) fn reasons(&self) -> Vec<String> {
        let masker = self.masker();
        let reason = |ruling: &Ruling| match ruling.rule().class {
            // Nothing else stops a read.
            Class::Read => format!("the organisation does not allow it ({})", ruling.rule().id),
            _ => format!("{} ({})", masker.mask(ruling.reason()), ruling.rule().id),
        };

        let mut reasons: Vec<String> = self.obstacles().map(reason).collect();
        reasons.dedup();
        reasons
    }

    /// The commits and files that would be gone.
    pub(super) fn at_stake(&self) -> Option<String> {
        let mut described: Vec<String> = Vec::new();
        for finding in &self.assessment.findings {
            described.extend(finding.at_stake.iter().cloned());
        }

        // Looking would run the very filters and programs that such a command is stopped for naming.
        let discards = |finding: &Finding| finding.rule.effects.contains(&Effect::Discard);
        if (described.is_empty() || self.assessment.findings.iter().any(discards))
            && !self.assessment.has(&git::rules::PROGRAM)
        {
            described.extend(saving::work_at_stake(self));
        }

        let masker = self.masker();
        (!described.is_empty()).then(|| masker.mask(&described.join("; ")))
    }
}
