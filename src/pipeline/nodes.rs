//! What the node ids of a GraphQL mutation are.
//!
//! One read can settle that a mutation is within the agent's repositories, or show that a ref is a protected branch. It
//! is the same read that gives `items` an author.

use manifest_schema::Decision;
use serde_json::Value;

use super::call::{Call, Problem};
use crate::approvals::UsedBy;
use crate::classify::{narrower, scope};
use crate::failure::{Failure, Result};

impl Call<'_> {
    /// Gives it the verdict that it has once its node ids are known.
    pub(super) fn settle_nodes(&mut self) {
        if self.problem.is_some() || !self.rests_on_nodes() {
            return;
        }

        let is_only_scope = self
            .verdict
            .obstacles()
            .all(|it| it.finding.rule == &scope::OUTSIDE);
        let is_approved = self.decision() == Decision::Ask && self.approval(UsedBy::Shim).is_some();
        let is_known = matches!(self.looked_up.nodes.get(), Some(Ok(_)));
        if !is_known && !is_only_scope && !is_approved && self.only_observed().is_none() {
            return;
        }

        let mut assessment = self.assessment.clone();
        assessment.remove(|finding| finding.rule == &scope::OUTSIDE);
        match self.nodes() {
            Ok(nodes) => assessment.resolve_nodes(nodes),
            // The call itself would fail in the same way.
            Err(failure) => return self.problem = Some(Problem::Identity(failure)),
        }

        // An approval is bound to the verdict that it answered, so that gives way only to a denial.
        let verdict = self.caller.decide(&mut assessment);
        if !is_approved || verdict.decision() == Decision::Deny {
            (self.assessment, self.verdict) = (assessment, verdict);
        }
    }

    fn rests_on_nodes(&self) -> bool {
        self.assessment.mutations.iter().any(|mutation| {
            let changes_a_ref = mutation.ref_changes().next().is_some();
            self.assessment.has(&scope::OUTSIDE)
                || mutation.replaces_a_ref()
                || (changes_a_ref && self.caller.stops(&narrower::TO_PROTECTED))
        })
    }

    /// GitHub is asked about all of the call's ids at once, and only once.
    fn nodes(&self) -> Result<&[Value]> {
        let ask = || match &self.assessment.node_ids()[..] {
            [] => Ok(Vec::new()),
            ids => self.github()?.nodes(ids),
        };
        let nodes = self.looked_up.nodes.get_or_init(ask);
        nodes.as_deref().map_err(Failure::clone)
    }

    /// The answers are matched by position, as in `Assessment::resolve_nodes`.
    pub(super) fn node(&self, id: &str) -> Option<&Value> {
        let ids = self.assessment.node_ids();
        let nodes = self.nodes().ok().filter(|nodes| nodes.len() == ids.len())?;
        let position = ids.iter().position(|known| *known == id)?;
        nodes.get(position).filter(|node| node.is_object())
    }
}
