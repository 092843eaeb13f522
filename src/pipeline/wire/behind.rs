//! A shim behind a gateway. It keeps the local work, and leaves what reaches GitHub to be judged and logged there.
//!
//! That loosens nothing: such a shim gives the real tool only the placeholder, which is of no use anywhere else.

use manifest_schema::{Class, Decision};

use crate::agent::stricter;
use crate::agent::variables::{GATEWAY_SOCKET, gateway_placeholder};
use crate::classify::outgoing::{EXPOSED, UNSCANNED};
use crate::classify::{Rule, gh, git, narrower, scope};
use crate::model::{Destination, Direction};
use crate::pipeline::call::{Call, Route};
use crate::policy::{Decider, Ruling};

impl Call<'_> {
    /// Takes the rulings out of its verdict that the gateway will make.
    pub(in crate::pipeline) fn leave_to_gateway(&mut self) {
        let context = self.caller.context;
        if gateway_placeholder(context).is_none() || !self.writes_through_gateway() {
            return;
        }
        // The gateway does not know what a nested `run` has tightened.
        if context.variable(stricter::VARIABLE).is_some() {
            return;
        }
        // Nor does it see `--admin`, or the words that an organisation names.
        let is_denied_here = |it: &Ruling| {
            it.decision == Decision::Deny
                && (it.decider == Decider::Organisation || it.rule() == &gh::rules::MERGE_ADMIN)
        };
        if self.verdict.rulings.iter().any(is_denied_here) {
            return;
        }

        // A box has secrets of its own, which the gateway does not know.
        let knows_the_same_secrets = context.variable(GATEWAY_SOCKET).is_none();
        self.verdict.rulings.retain(|ruling| {
            let rule = ruling.finding.rule;
            !(is_judged_on_the_wire(rule) || (rule == &EXPOSED && knows_the_same_secrets))
        });
        self.assessment.leave_to_gateway();
    }

    fn writes_through_gateway(&self) -> bool {
        // A host's MCP server may have a token of its own.
        if self.route == Route::PastShim && self.line.is_none() {
            return false;
        }

        let host = self.agent().github_host();
        let transfers = self.assessment.needs.transfers.iter();
        let mut pushed_to = transfers
            .filter(|it| it.direction == Direction::Push)
            .flat_map(|it| &it.urls)
            .peekable();
        if pushed_to.peek().is_some() {
            return pushed_to.all(|url| host.destination(url) == Destination::GitHubHttps);
        }
        let mut rules = self.assessment.findings.iter().map(|it| it.rule);
        rules.any(|rule| gh::changes_github(rule) || rule == &gh::rules::UNSEEN_BODY)
    }

    /// Whether the gateway's line in the log says all that there is to say about it.
    pub(in crate::pipeline) fn is_logged_by_gateway(&self) -> bool {
        let mut rules = self.verdict.rulings.iter().map(|it| it.finding.rule);
        self.assessment.is_left_to_gateway
            && rules.all(|it| it.class == Class::Read || it == &gh::rules::LOCAL_WRITE)
    }
}

fn is_judged_on_the_wire(rule: &Rule) -> bool {
    let others = [
        &gh::rules::UNSEEN_BODY,
        &git::rules::LFS_UNLOCK,
        &narrower::PUBLISH,
        &narrower::SECRET_SUSPECTED,
        &scope::OUTSIDE,
        &UNSCANNED,
    ];
    gh::changes_github(rule) || rule.id.starts_with(git::rules::PUSH.id) || others.contains(&rule)
}
