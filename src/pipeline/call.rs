//! One command, judged and decided on, and who makes it.

use std::cell::OnceCell;
use std::rc::Rc;

use manifest_schema::{Class, Decision};
use serde_json::Value;

use super::organisations;
use super::tightening::Stricter;
use crate::agent::delegation::Delegation;
use crate::agent::{Agent, AgentKind};
use crate::classify::{self, Assessment};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::git::RealFacts;
use crate::identity::CallContext;
use crate::identity::gh::SignedIn;
use crate::launch::{Inputs, StdinOwner};
use crate::model::{Footprint, Location, Tool};
use crate::outgoing::{self, Inspector};
use crate::policy::{Decider, Organisation, Ruling, Table, Verdict};
use crate::receipts::{ChangedItem, MovedRef};
use crate::secrets::Masker;
use crate::text;
use crate::trace::trace;

/// An agent, with all that is needed to judge its commands.
pub(super) struct Caller<'a> {
    pub context: &'a Context,
    pub agent: &'a Agent,
    pub asker: Asker,
    pub facts: RealFacts<'a>,
    pub inspector: Inspector<'a>,
    pub organisations: Result<Vec<Organisation>>,
    pub table: OnceCell<Table>,
    /// They are read only for a call that does more than read.
    pub stricter: OnceCell<Vec<Stricter>>,
    masker: OnceCell<Masker>,
}

/// Who asks for a call. The manifest has its say only on what the agent asks for itself.
pub(super) enum Asker {
    Agent,
    /// The gh command was judged as a whole. Refusing its git halfway would leave it half done.
    ChildOfGh(Delegation),
    /// It only puts saved work back or deletes it, or reads what a call would change, so only an organisation's rules can stop it.
    OwnWrite,
}

impl Asker {
    pub fn is_bound_by(&self, ruling: &Ruling) -> bool {
        match self {
            Self::Agent => true,
            // A secret in gh's push is always refused. It is asked about unless that happened when gh was judged.
            Self::ChildOfGh(gh) if classify::outgoing::is_about_secrets(ruling.rule()) => {
                ruling.decision == Decision::Deny || !gh.was_push_judged
            }
            Self::ChildOfGh(_) | Self::OwnWrite => ruling.decider == Decider::Organisation,
        }
    }
}

impl<'a> Caller<'a> {
    pub fn new(
        context: &'a Context,
        agent: &'a Agent,
        asker: Asker,
        stdin: StdinOwner,
    ) -> Rc<Self> {
        Rc::new(Self {
            context,
            agent,
            asker,
            facts: RealFacts::with_inputs(context, agent, Inputs::new(stdin)),
            inspector: Inspector::new(context, agent),
            organisations: organisations(agent),
            table: OnceCell::new(),
            stricter: OnceCell::new(),
            masker: OnceCell::new(),
        })
    }

    pub fn masker(&self) -> &Masker {
        self.masker
            .get_or_init(|| outgoing::masker(self.context, self.agent))
    }

    pub fn parent_gh(&self) -> Option<&Delegation> {
        match &self.asker {
            Asker::ChildOfGh(gh) => Some(gh),
            Asker::Agent | Asker::OwnWrite => None,
        }
    }
}

/// Who gets to see a command as it runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// We run it ourselves.
    Direct,
    /// It is part of a shell line, and the shim is sure to judge it again.
    ThroughShim,
    /// It is part of a shell line, and this may be the only look at it.
    PastShim,
}

/// The shell line that a command is part of.
pub(super) struct Line {
    pub text: String,
    /// One of its commands has an argument that is never shown, and that quoting could hide from the masker.
    pub has_secret: bool,
    /// What all of it can change, whichever program does it.
    pub footprints: Vec<(Location, Footprint)>,
}

impl Line {
    /// Whether nothing in it can run before its command.
    pub fn is_one_command(&self) -> bool {
        !self.text.contains([';', '&', '|', '\n', '(', '`'])
    }
}

pub struct Call<'a> {
    pub(super) caller: Rc<Caller<'a>>,
    pub(super) program: String,
    pub(super) args: Vec<String>,
    pub(super) location: Location,
    pub(super) assessment: Assessment,
    pub(super) verdict: Verdict,
    pub(super) route: Route,
    /// A loop, or the like, may run it many times.
    pub(super) repeats: bool,
    pub(super) line: Option<Rc<Line>>,
    pub(super) problem: Option<Problem>,
    pub(super) looked_up: LookedUp,
    /// The tool of GitHub's MCP server that it stands for.
    pub(super) mcp_tool: Option<String>,
}

/// What [`Call::look_up`] has found, and whom it has asked.
#[derive(Default)]
pub(super) struct LookedUp {
    /// The call itself uses the same token, so that the login is checked only once.
    pub signed_in: OnceCell<Result<SignedIn>>,
    /// The gateway's own, with that token.
    pub connection: Option<crate::github::Connection>,
    /// GitHub's answer for the call's node ids.
    pub nodes: OnceCell<Result<Vec<Value>>>,
    /// The items and refs that it means to change through the API, with their earlier state.
    pub items: Vec<ChangedItem>,
    pub refs: Vec<MovedRef>,
}

/// What stops a call that the policy may well allow.
pub(super) enum Problem {
    /// There is no policy to go by: a manifest is not installed, or a file is broken.
    Policy(Failure),
    /// It cannot be made as the agent.
    Identity(Failure),
}

impl<'a> Call<'a> {
    pub fn agent(&self) -> &'a Agent {
        self.caller.agent
    }

    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }

    pub fn problem(&self) -> Option<&Failure> {
        let (Problem::Policy(failure) | Problem::Identity(failure)) = self.problem.as_ref()?;
        Some(failure)
    }

    pub fn decision(&self) -> Decision {
        match self.problem {
            Some(_) => Decision::Deny,
            None if self.only_observed().is_some() => Decision::Allow,
            None => self.verdict.decision(),
        }
    }

    /// Under `run --observe`: what the policy would do to a call that runs all the same.
    pub(super) fn only_observed(&self) -> Option<Decision> {
        let observes = self.agent().session.as_ref()?.choices.observe;
        // What no key of the manifest could allow stays in force.
        let is_up_to_manifest = self
            .verdict
            .obstacles()
            .all(|ruling| matches!(ruling.decider, Decider::Key { .. }));

        let decision = self.verdict.decision();
        (observes && is_up_to_manifest && decision != Decision::Allow).then_some(decision)
    }

    pub(super) fn tool(&self) -> Option<Tool> {
        Tool::from_program(&self.program)
    }

    /// Whether the shell has yet to compute some of its words.
    pub(super) fn is_computed(&self) -> bool {
        self.args.iter().any(|arg| classify::is_computed(arg))
    }

    /// Its line, where the words alone do not say what will run.
    pub(super) fn deciding_line(&self) -> Option<&Line> {
        let is_unreadable = self.assessment.has(&classify::shell::rules::UNREADABLE);
        self.line
            .as_deref()
            .filter(|_| is_unreadable || self.is_computed())
    }

    pub(super) fn directory(&self) -> String {
        let directory = self.caller.context.absolute(&self.location.folder);
        text::from_os(directory.canonicalize().unwrap_or(directory))
    }

    /// The command as it may be shown and stored.
    pub fn shown(&self) -> String {
        if hides_arguments(&self.assessment) {
            return format!("{} …", text::printable(self.assessment.family()));
        }

        let secrets = self.assessment.secret_values.iter();
        let secrets = Vec::from_iter(secrets.map(|it| classify::with_gaps_shown(it)));
        let args = self.args.iter().map(|arg| classify::with_gaps_shown(arg));
        let args = Vec::from_iter(args);
        match &self.mcp_tool {
            Some(tool) => self
                .masker()
                .command(&format!("mcp:{tool}"), &args[1..], &secrets),
            None => self.masker().command(&self.program, &args, &secrets),
        }
    }

    /// Masks the secrets of this process, and those that the call has been found to hold.
    pub fn masker(&self) -> Masker {
        self.caller
            .masker()
            .clone()
            .with(&self.assessment.secret_values)
    }

    /// What `identity` needs to know about it.
    pub(super) fn call_context(&self) -> CallContext<'_> {
        CallContext {
            context: self.caller.context,
            agent: self.caller.agent,
            facts: &self.caller.facts,
            assessment: &self.assessment,
            parent_gh: self.caller.parent_gh(),
        }
    }

    /// Completes a call that has its verdict.
    pub(super) fn with_problem_found(mut self) -> Self {
        self.leave_to_gateway();
        self.find_problem();
        self
    }

    pub(super) fn find_problem(&mut self) {
        self.problem = match self.policy_problem() {
            Some(failure) => Some(Problem::Policy(failure)),
            None => self.identity_problem().map(Problem::Identity),
        };
    }

    fn policy_problem(&self) -> Option<Failure> {
        let class = self.assessment.class();
        // A blocked command is refused as such anywhere.
        if class == Class::Blocked {
            return None;
        }

        // Only git and gh need an agent. `rm`, `sudo` and `undo` are judged by the default policy.
        if let AgentKind::Unusable(failure) = &self.agent().kind
            && self.tool().is_some()
            && (class != Class::Read || self.assessment.needs.account)
        {
            return Some(failure.clone());
        }

        match &self.caller.organisations {
            Err(failure) if class != Class::Read => Some(failure.clone().hint(
                "operator",
                "only reads run until the organisation's policy file is mended",
            )),
            _ => None,
        }
    }

    fn identity_problem(&self) -> Option<Failure> {
        let tool = self.tool()?;
        if self.decision() == Decision::Deny {
            return None;
        }

        let can_be_checked_now = match self.route {
            Route::Direct => true,
            // An earlier step of the line may yet set up what is missing, and the shim will check then.
            Route::ThroughShim => self.line.as_deref().is_some_and(Line::is_one_command),
            // It gets no identity from us.
            Route::PastShim => false,
        };
        if !can_be_checked_now {
            return None;
        }

        self.call_context().check(tool).err()
    }

    pub(super) fn trace(&self) {
        trace!("command: {}", self.shown());
        let masker = self.masker();
        for ruling in &self.verdict.rulings {
            let finding = &ruling.finding;
            trace!(
                "finding: {} ({}): {}",
                finding.rule.id,
                finding.rule.class,
                masker.mask(finding.reason())
            );
            match ruling.basis.as_str() {
                "" => trace!("decided: {}", ruling.decision),
                basis => trace!("decided: {}, since {basis}", ruling.decision),
            }
        }
        if let Some(problem) = self.problem() {
            trace!("problem: {}", problem.cause);
        }
    }
}

pub(super) fn hides_arguments(assessment: &Assessment) -> bool {
    assessment.has(&classify::git::rules::STRICT)
        || assessment.has(&classify::git::rules::URL_CREDENTIAL)
}
