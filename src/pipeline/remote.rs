//! Asking a remote what it has, before a push is stopped for a secret that may be there already.
//!
//! A remote that has never been fetched has no remote-tracking branches, so a push to a new fork seems to send the whole
//! history, with every test key in it. Asking takes the agent's token, so it is done only where the answer could let the
//! push run. It is a `git ls-remote` like any other, and judged as such.

use std::time::Duration;

use manifest_schema::Decision;

use super::StdinOwner;
use super::call::{Call, Caller, Origin};
use crate::classify::outgoing::{CREDENTIAL, Outgoing, is_about_secrets};
use crate::classify::{Facts, Transfer};
use crate::failure::Result;
use crate::model::{Direction, Tool};
use crate::text;

const TIME_LIMIT: Duration = Duration::from_secs(30);

impl Call<'_> {
    /// The same call, with the verdict that it has once the remote's tips are known.
    pub(super) fn with_remote_asked(self) -> Self {
        let tips = match self.remote_to_ask().map(|transfer| self.tips_of(transfer)) {
            Some(Ok(tips)) if !tips.is_empty() => tips,
            // With no answer, the remote is taken to lack everything.
            _ => return self,
        };

        let mut assessment = self.caller.classify(Tool::Git, &self.args);
        for item in &mut assessment.outgoing {
            if let Outgoing::Commits(pushed) = item {
                pushed.remote_tips.clone_from(&tips);
            }
        }
        self.caller
            .inspector
            .inspect(&self.caller.facts, &mut assessment);

        let asked = self
            .caller
            .clone()
            .direct_call(&self.program, &self.args, assessment);
        // A request that a hook has made is bound to what was found without asking.
        match asked.decision() {
            Decision::Allow => asked,
            Decision::Ask | Decision::Deny => self,
        }
    }

    /// The remote of a push that only its secrets stop, if nothing here says what that remote has.
    pub(super) fn remote_to_ask(&self) -> Option<&Transfer> {
        let mut obstacles = self.verdict.obstacles().map(|ruling| ruling.rule());
        if self.decision() == Decision::Allow
            || self.problem.is_some()
            || self.tool() != Some(Tool::Git)
            || !obstacles.all(|rule| is_about_secrets(rule) && rule != &CREDENTIAL)
        {
            return None;
        }

        let [transfer] = &self.assessment.needs.transfers[..] else {
            return None;
        };
        let tracking = format!("refs/remotes/{}", transfer.remote);
        let tracked = self
            .caller
            .facts
            .refs(&transfer.location, &[&tracking])
            .ok()?;
        let is_one_push = transfer.direction == Direction::Push && transfer.urls.len() == 1;
        (is_one_push && tracked.is_empty()).then_some(transfer)
    }

    fn tips_of(&self, transfer: &Transfer) -> Result<Vec<String>> {
        let mut args = transfer.location.globals.clone();
        args.extend(["ls-remote".to_owned(), "--".to_owned()]);
        // `transfer.urls` has GitHub's own name in place of an ssh alias, and the alias chooses the key.
        let repository = self.caller.facts.repo(&transfer.location)?;
        args.extend(repository.urls(&transfer.remote, Direction::Push)?);

        let (context, agent) = (self.caller.context, self.agent());
        let reader = Caller::new(context, agent, Origin::Agent, StdinOwner::SomeoneElse);
        let call = reader.judge_command(Tool::Git, &args);
        if call.decision() != Decision::Allow {
            return Ok(Vec::new());
        }

        let git = call.authorize()?.into_command()?;
        let output = git.launch.output_within(TIME_LIMIT)?;
        let listing = output
            .map(|it| text::from_bytes(&it.stdout))
            .unwrap_or_default();
        let tips = listing.lines().filter_map(|line| line.split_once('\t'));
        Ok(tips.map(|(tip, _)| tip.to_owned()).collect())
    }
}
