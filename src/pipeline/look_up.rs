//! The look-up before a write: what only GitHub or a remote can say about a call.
//!
//! [`evaluate`](super::evaluate) loads no credential, so it cannot know whose issue 7 is, or what `--force` would replace.
//! [`Call::look_up`] asks, and decides again. It takes the agent's token, so it asks nothing for a call that would be
//! denied whatever the answer.
//!
//! | Module | Asks | For |
//! |---|---|---|
//! | `items` | each item's author and fields | `gh.others-work`, `gh.bulk`, and the receipt |
//! | `nodes` | the repository and the ref behind each node id | the scope, and protected branches |
//! | `remote` | a remote's tips, and their objects | the stakes of a push, `git.push.tag`, and what is kept |
//! | `merged` | a pushed branch's pull request | `git.push.merged` |

use manifest_schema::Decision;

use super::Evaluation;
use super::call::{Call, Problem, Route};
use crate::classify::git::rules::{PUSH_DELETE, PUSH_FORCE};
use crate::classify::{gh, narrower, scope};
use crate::credentials::{AllowedStep, Credentials, Need, Step};
use crate::failure::{Failure, Result};
use crate::github::GitHub;
use crate::identity::gh::{SignedIn, sign_in};
use crate::model::Stakes;
use crate::policy::Ruling;

impl<'a> Call<'a> {
    /// Gives the call the verdict that it has once GitHub and its remotes have been asked. Call it once, before
    /// [`authorize`](Self::authorize). A call that writes nothing elsewhere costs nothing.
    pub fn look_up(&mut self) {
        if self.problem.is_some() || !self.gets_receipt() {
            return;
        }

        self.ask_remote_about_secrets();
        if !self.may_yet_run() {
            return;
        }

        if self.assessment.pushes.is_empty() {
            self.look_up_items();
            self.settle_nodes();
            self.keep_tips_of_api_writes();
        } else {
            self.look_for_merged_pull_requests();
            self.look_up_pushes();
            self.decide_again();
        }
    }

    /// Whether it writes to GitHub, or pushes to another repository.
    pub(super) fn gets_receipt(&self) -> bool {
        let mut findings = self.assessment.findings.iter();
        let changes_github = findings.any(|it| {
            let is_here = it.target.repository.is_some() && it.target.hosted_repository().is_none();
            gh::changes_github(it.rule) && !is_here
        });
        let has_state = self.agent().state().is_ok();
        (changes_github || !self.assessment.pushes.is_empty())
            && !self.assessment.is_left_to_gateway
            && has_state
    }

    fn may_yet_run(&self) -> bool {
        let mut obstacles = self.verdict.obstacles();
        self.only_observed().is_some()
            || obstacles.all(|it| it.decision != Decision::Deny || self.may_be_lifted(it))
    }

    fn may_be_lifted(&self, denial: &Ruling) -> bool {
        let finding = &denial.finding;
        if finding.rule == &PUSH_FORCE || finding.rule == &PUSH_DELETE {
            let saved = finding.clone().staking(Stakes::Saved);
            return self.caller.policy().decision_on(&saved) != Decision::Deny;
        }
        (finding.rule == &narrower::PUSH_TAG && !self.assessment.pushes.is_empty())
            || (finding.rule == &scope::OUTSIDE && !self.assessment.node_ids().is_empty())
    }

    pub(super) fn decide_again(&mut self) {
        let was_denied = self.decision() == Decision::Deny;
        self.verdict = self.caller.decide(&mut self.assessment);
        // Whether it can be made as the agent is not asked of a call that is denied.
        if was_denied && self.problem.is_none() {
            self.find_problem();
        }
        if crate::trace::is_on() {
            self.trace();
        }
    }

    /// For the look-up. They are as strong as the call's own, so that an App mints one token for both.
    pub(super) fn credentials(&self) -> Credentials<'a> {
        let need = Need::new(self.agent(), self.access(), self.github_repository());
        let step = AllowedStep::new(Step::LookingUp(need), self.caller.context, self.agent());
        self.with_known_token(Credentials::of(&step))
    }

    pub(super) fn with_known_token(&self, credentials: Credentials<'a>) -> Credentials<'a> {
        match self.looked_up.signed_in.get() {
            Some(Ok(signed_in)) => credentials.signed_in_with(signed_in.token.clone()),
            _ => credentials,
        }
    }

    pub(super) fn signed_in(&self) -> Result<&SignedIn> {
        let sign_in = || sign_in(&self.credentials(), self.agent().state()?);
        let signed_in = self.looked_up.signed_in.get_or_init(sign_in);
        signed_in.as_ref().map_err(Failure::clone)
    }

    /// GitHub, as the call's agent.
    pub(super) fn github(&self) -> Result<GitHub> {
        Ok(GitHub::new(self.signed_in()?.gh.clone()).over(self.looked_up.connection.clone()))
    }

    /// The name under which GitHub lists what the agent writes.
    pub(super) fn login(&self) -> Result<String> {
        let SignedIn { gh, token } = self.signed_in()?;
        self.credentials().login(gh, token.as_ref())
    }

    /// If the agent could not sign in, a call that we run would fail in the same way. That says more than a question.
    pub(super) fn fail_if_not_signed_in(&mut self) {
        if let Some(Err(failure)) = self.looked_up.signed_in.get()
            && self.route == Route::Direct
            && self.decision() == Decision::Allow
        {
            self.problem = Some(Problem::Identity(failure.clone()));
        }
    }
}

impl Evaluation<'_> {
    /// Looks up the commands of a shell line that the shim will not see, and those that would otherwise be stopped. The
    /// shim looks up the rest, so that each costs one read.
    pub(super) fn look_up_for_line(&mut self) {
        let is_due =
            |call: &&mut Call| call.route == Route::PastShim || call.decision() != Decision::Allow;
        for call in self.calls.iter_mut().filter(is_due) {
            call.look_up();
        }
    }
}
