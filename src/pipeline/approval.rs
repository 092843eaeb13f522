//! Which approval lets a call through, what that approval is bound to, and the request for one.

use manifest_schema::{Class, Decision};
use serde_json::json;

use super::call::{Call, Problem, Route, hides_arguments};
use crate::agent::session::Approvals;
use crate::approvals::standing::{self, AskedRule};
use crate::approvals::{self, Fingerprint, Request, Rerun, TICKET_VARIABLE, UsedBy, tickets};
use crate::classify::outgoing::Outgoing;
use crate::classify::{ConfigFacts, narrower};
use crate::failure::{Failure, FailureKind, Result};
use crate::launch::Inputs;
use crate::policy::Ruling;
use crate::state::State;
use crate::{context, text};

/// The variables that say which repository a command means.
const STEERING: [&str; 3] = ["GIT_DIR", "GIT_WORK_TREE", "GH_REPO"];

/// An answer to a call's `ask` that has not been used yet.
pub(super) enum Approval {
    /// It is good for any number of calls. This is its id, for the log.
    Lasting(String),
    /// `agent-system approve ID`
    Once(Fingerprint, UsedBy),
    /// A yes at the host's own prompt, for the call with this fingerprint.
    Ticket(Fingerprint, String),
}

fn is_read_from_pipe(sent: &Outgoing) -> bool {
    matches!(sent, Outgoing::File { path, .. } if Inputs::descriptor(path).is_some())
}

impl Call<'_> {
    /// Looks for an approval, and leaves it unused.
    pub(super) fn approval(&self, user: UsedBy) -> Option<Approval> {
        let state = self.agent().state().ok()?;

        if let Some(session) = &self.agent().session
            && self.assessment.class() == Class::Write
            && let Some(id) = approvals::family_grant(state, &session.id, &self.family())
        {
            return Some(Approval::Lasting(id));
        }

        if let Some(id) = self.standing_approval(state) {
            return Some(Approval::Lasting(id));
        }

        if let Some(ticket) = self.caller.context.variable(TICKET_VARIABLE)
            && user == UsedBy::Shim
        {
            // The hook may or may not have known the words that we now see.
            for call in [self.ticket(), self.ticket_for(None)] {
                if tickets::is_valid(state, &call, ticket) {
                    return Some(Approval::Ticket(call, ticket.to_owned()));
                }
            }
        }

        let fingerprint = self.fingerprint();
        approvals::is_granted(state, &fingerprint, user)
            .then_some(Approval::Once(fingerprint, user))
    }

    /// The id of a standing approval, if every rule that asks has one.
    fn standing_approval(&self, state: &State) -> Option<String> {
        let principal = self.standing_principal();
        let rules = self.asked_rules().into_iter();
        let ids: Option<Vec<String>> = rules
            .map(|rule| standing::find(state, &principal, &rule.id))
            .collect();

        ids?.into_iter().next()
    }

    fn asked_rules(&self) -> Vec<AskedRule> {
        let asked = |ruling: &Ruling| match &ruling.finding.extension {
            Some(name) => AskedRule {
                id: format!("{}:{name}", ruling.finding.rule.id),
                covers: format!("it runs the extension {name}"),
            },
            None => AskedRule {
                id: ruling.rule().id.to_owned(),
                covers: ruling.rule().reason.to_owned(),
            },
        };
        self.verdict.obstacles().map(asked).collect()
    }

    /// Uses the approval up, and returns its id. Of several racing calls, all but one are stopped here.
    pub(super) fn use_up(&self, approval: &Approval) -> Result<String> {
        let state = self.agent().state()?;
        let used = match approval {
            Approval::Lasting(id) => Some(id.clone()),
            Approval::Once(fingerprint, user) => approvals::use_grant(state, fingerprint, *user)?,
            Approval::Ticket(call, ticket) => tickets::use_up(state, call, ticket)?,
        };

        used.ok_or_else(|| self.stop())
    }

    /// Whether the operator has denied this very call, and given a reason.
    pub(super) fn has_been_denied(&self) -> bool {
        let state = self.agent().state();
        state.is_ok_and(|state| approvals::reason_for_denial(state, &self.fingerprint()).is_some())
    }

    /// Refuses the call or records a request for it, and logs that.
    pub(super) fn stop(&self) -> Failure {
        match &self.problem {
            Some(Problem::Policy(failure)) => {
                self.log_stopped(Decision::Deny, None);
                failure.clone()
            }
            Some(Problem::Identity(failure)) => {
                self.log_not_run(failure);
                failure.clone()
            }
            None if self.verdict.decision() == Decision::Ask => {
                let request = self.request(self.fingerprint(), self.reasons(), self.at_stake());
                self.ask(&request, self.refusal(request.at_stake.clone()))
            }
            None => {
                self.log_stopped(Decision::Deny, None);
                self.refusal(self.at_stake())
            }
        }
    }

    /// For `git.snapshots.unsaved: ask`: succeeds if the operator has agreed to lose `unsaved`, and uses that approval
    /// up. Otherwise records a request and fails.
    pub(super) fn ask_about_unsaved(&self, problem: &Failure, user: UsedBy) -> Result<()> {
        let unsaved = problem.cause.as_str();
        let session = self.agent().session.as_ref();
        if session.is_some_and(|session| session.approvals == Approvals::Full) {
            return Ok(());
        }

        let fingerprint = self.fingerprint().with(unsaved);
        if approvals::use_grant(self.agent().state()?, &fingerprint, user)?.is_some() {
            return Ok(());
        }

        let reason = "it could lose work that cannot be saved first";
        let command = text::shortened(&self.shown(), 200);
        let mut refusal = Failure::new(
            FailureKind::NeedsApproval,
            format!("`{command}` needs approval: {reason}"),
        )
        .hint("at stake", unsaved);
        refusal.hints.extend(problem.hints.iter().cloned());
        let mut request = self.request(fingerprint, vec![reason.into()], Some(unsaved.into()));
        // No approval of a whole family of commands is an answer to this.
        request.class = Class::Destructive;
        request.asked.clear();
        let source = self.agent().policy_source();
        request.advice = Some(format!("git.snapshots.unsaved is ask in {source}"));
        Err(self.ask(&request, refusal))
    }

    fn ask(&self, request: &Request, refusal: Failure) -> Failure {
        let state = match self.agent().state() {
            Ok(state) => state,
            Err(failure) => return failure,
        };
        if let Some(reason) = approvals::reason_for_denial(state, &request.fingerprint) {
            self.log_stopped(Decision::Deny, Some(&request.id));
            let command = text::shortened(&request.command, 200);
            return Failure::refused(format!("the operator denied `{command}`: {reason}"));
        }

        self.log_stopped(Decision::Ask, Some(&request.id));
        let is_new = !request.is_waiting(state);
        if let Err(failure) = request.record(state) {
            return failure;
        }
        if is_new {
            approvals::notify(self.caller.context, self.agent(), request);
        }

        let is_unattended = self
            .agent()
            .session
            .as_ref()
            .map(|session| session.is_unattended);
        if is_unattended.unwrap_or_else(|| self.caller.context.is_in_ci()) {
            let next = "this is CI, where nobody can answer: go on without it, and say what is left undone";
            return Failure {
                request: Some(request.id.clone()),
                ..refusal.hint("next", next)
            };
        }

        let next = format!(
            "ask your operator to run `agent-system approve {0}` in their own terminal, then run this same command again; \
             `agent-system wait {0}` waits for their answer",
            request.id
        );
        Failure {
            request: Some(request.id.clone()),
            advice: Some(request.advice_for_operator()),
            ..refusal.hint("next", next)
        }
    }

    fn request(
        &self,
        fingerprint: Fingerprint,
        reasons: Vec<String>,
        at_stake: Option<String>,
    ) -> Request {
        let agent = self.agent();
        let command = match self.deciding_line() {
            Some(line) if !line.has_secret => text::printable(&self.masker().mask(&line.text)),
            _ => self.shown(),
        };

        Request {
            id: fingerprint.id().to_owned(),
            time: context::now(),
            agent: agent.id().map(str::to_owned),
            session: agent.session.as_ref().map(|session| session.id.clone()),
            folder: self.directory(),
            command,
            family: self.family(),
            class: self.assessment.class(),
            rules: self.assessment.rule_ids(),
            reasons,
            at_stake,
            fingerprint,
            asked: self.asked_rules(),
            principal: self.standing_principal(),
            advice: self.advice(),
            name: agent
                .session
                .as_ref()
                .and_then(|it| Some(it.choices.author.as_ref()?.name.clone())),
            rerun: self.rerun(),
            was_denied: false,
        }
    }

    /// How `approve --run` can make the call again. `None` unless its words alone say all, and may be stored.
    fn rerun(&self) -> Option<Rerun> {
        let masker = self.masker();
        let is_typed = self.route != Route::PastShim || self.line.is_some();
        let is_whole = self.deciding_line().is_none()
            && self.location.variables.is_empty()
            && !self.assessment.outgoing.iter().any(is_read_from_pipe);
        let has_secret = hides_arguments(&self.assessment)
            || !self.assessment.secret_values.is_empty()
            || self.args.iter().any(|arg| masker.mask(arg) != *arg);

        let steering = STEERING.map(|name| {
            (
                name.to_owned(),
                self.caller.context.variable(name).map(str::to_owned),
            )
        });
        let tool = self.tool()?;
        if !is_typed || !is_whole || has_secret || self.caller.parent_gh().is_some() {
            return None;
        }
        Some(Rerun {
            agent: self.agent().reference(),
            program: tool.name().to_owned(),
            args: self.args.clone(),
            variables: steering.into(),
        })
    }

    /// Whom a standing approval is for. The same agent under another login, such as the operator's, inherits none.
    fn standing_principal(&self) -> String {
        let agent = self.agent();
        let workspace = agent.workspace().map(text::from_os);
        let author = agent
            .session
            .as_ref()
            .and_then(|it| it.choices.author.as_ref());

        text::digest([self.principal(), json!([workspace, author]).to_string()])
    }

    /// The agent and its account.
    fn principal(&self) -> String {
        let github = &self.agent().manifest.github;
        let mut principal = vec![
            json!(self.agent().key()),
            json!(github.username),
            json!(github.token_source),
        ];

        // Only where they are set, since standing approvals are stored under a digest of this.
        principal.extend(github.app.as_ref().map(|app| json!(app.id)));
        principal.extend(self.agent().operator_login().map(|login| json!(login)));
        let host = self.agent().github_host();
        if !host.is_public() {
            principal.push(json!(host.name()));
        }
        json!(principal).to_string()
    }

    /// What an approval is bound to: the agent and its account, the command, the repository, and all else that the
    /// verdict rested on.
    pub(super) fn fingerprint(&self) -> Fingerprint {
        let steering = STEERING.map(|name| {
            let assigned = self.location.variable(name);
            assigned.or(self.caller.context.variable(name))
        });

        // A call must be approvable even where git cannot list the remotes.
        let config = self
            .caller
            .facts
            .config(&self.assessment.needs.location)
            .unwrap_or_default();
        let remotes: Vec<_> = config
            .each("remote", "url")
            .chain(config.each("remote", "gh-resolved"))
            .collect();

        let subject = (
            self.principal(),
            self.directory(),
            steering,
            remotes,
            &self.assessment.evidence,
        );
        let line = self.deciding_line().map(|line| &line.text);
        Fingerprint::of(&json!([subject, self.ticket(), line]))
    }

    /// What a host's prompt approves. Words that the shell has yet to compute cannot be part of it.
    pub(super) fn ticket(&self) -> Fingerprint {
        if self.is_computed() {
            self.ticket_for(None)
        } else {
            self.ticket_for(Some(&self.args))
        }
    }

    fn ticket_for(&self, args: Option<&[String]>) -> Fingerprint {
        let rules: Vec<&str> = self
            .verdict
            .obstacles()
            .map(|ruling| ruling.rule().id)
            .collect();
        let program = text::last_name(&self.program);

        Fingerprint::of(&json!([self.principal(), program, args, rules]))
    }

    /// What `approve --session` remembers. `gh api` can do anything, so there it is the kind of call.
    fn family(&self) -> String {
        let commands = self.assessment.commands.iter();
        let families: Vec<&str> = commands.map(|command| command.family.as_str()).collect();

        let family = if families == ["gh api"] {
            format!("gh api ({})", self.assessment.rule_ids().join(", "))
        } else {
            families.join(", ")
        };

        // A yes to every `git commit` is no yes to one that skips the hooks.
        let asked = self.verdict.obstacles().map(Ruling::rule);
        let narrower = asked.filter(|rule| narrower::ALL.contains(rule));
        narrower.fold(family, |family, rule| format!("{family} ({})", rule.id))
    }
}
