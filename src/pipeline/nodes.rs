//! The one look-up that a verdict may need: what the node ids of a GraphQL mutation are.
//!
//! It takes the agent's token, so it is made only for a call that would otherwise run. It can settle that a mutation is
//! within the agent's repositories, or show that a ref is a protected branch. It is a `gh api` read like any other,
//! judged and logged in as such.

use std::time::Duration;

use manifest_schema::Decision;
use serde_json::Value;

use super::StdinOwner;
use super::call::{Call, Caller, Origin, Problem};
use crate::approvals::UsedBy;
use crate::classify::api::nodes::{MAX_IDS, QUERY};
use crate::classify::narrower;
use crate::classify::scope;
use crate::failure::{Failure, FailureKind, Result};
use crate::launch::last_error_line;
use crate::model::Tool;

const TIME_LIMIT: Duration = Duration::from_secs(30);

impl Call<'_> {
    /// The same call, with the verdict that it has once its node ids are known.
    pub(super) fn with_nodes_settled(mut self) -> Self {
        if self.problem.is_some() || !self.rests_on_nodes() {
            return self;
        }

        let is_only_scope = self
            .verdict
            .obstacles()
            .all(|it| it.finding.rule == &scope::OUTSIDE);
        let is_approved = self.decision() == Decision::Ask && self.approval(UsedBy::Shim).is_some();
        if !is_only_scope && !is_approved && self.only_observed().is_none() {
            return self;
        }

        let mut assessment = self.assessment.clone();
        assessment.remove(|finding| finding.rule == &scope::OUTSIDE);
        match self.look_up(&self.assessment.node_ids()) {
            Ok(nodes) => assessment.resolve_nodes(&nodes),
            // The call itself would fail in the same way.
            Err(failure) => {
                self.problem = Some(Problem::Identity(failure));
                return self;
            }
        }

        // An approval is bound to the verdict that it answered, so that gives way only to a denial.
        let verdict = self.caller.decide(&mut assessment);
        if !is_approved || verdict.decision() == Decision::Deny {
            (self.assessment, self.verdict) = (assessment, verdict);
        }
        self
    }

    fn rests_on_nodes(&self) -> bool {
        self.assessment.mutations.iter().any(|mutation| {
            let changes_a_ref = mutation.ref_changes().next().is_some();
            self.assessment.has(&scope::OUTSIDE)
                || mutation.replaces_a_ref()
                || (changes_a_ref && self.caller.policy().stops(&narrower::TO_PROTECTED))
        })
    }

    /// One node for each id, or null where GitHub does not have it. It is empty if there is no answer.
    fn look_up(&self, ids: &[&str]) -> Result<Vec<Value>> {
        if ids.is_empty() || ids.len() > MAX_IDS {
            return Ok(Vec::new());
        }

        let mut args = vec![
            "api".to_owned(),
            "graphql".to_owned(),
            format!("--raw-field=query={QUERY}"),
        ];
        args.extend(ids.iter().map(|id| format!("--raw-field=ids[]={id}")));

        let reader = Caller::new(
            self.caller.context,
            self.agent(),
            Origin::Agent,
            StdinOwner::SomeoneElse,
        );
        let gh = reader
            .judge_command(Tool::Gh, &args)
            .authorize()?
            .into_command()?;
        let Some(output) = gh.launch.output_within(TIME_LIMIT)? else {
            return Err(Failure::new(
                FailureKind::Unreachable,
                "GitHub did not say in time what the mutation's ids are",
            ));
        };
        crate::trace::trace!(
            "looked up {} node ids: {}",
            ids.len(),
            last_error_line(&output)
        );

        // gh fails if any id is unknown, and prints the rest of the answer all the same.
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let nodes = answer["data"]["nodes"].as_array();
        Ok(nodes.cloned().unwrap_or_default())
    }
}
