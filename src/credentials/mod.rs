//! Where an agent's token and keys come from, and whose they are.
//!
//! Nothing is loaded until it is asked for, and asking takes [`Credentials`]. Those can be had only for something that
//! is [`Allowed`]: a call that the pipeline has authorized, or an [`AllowedStep`].
//!
//! An agent's token has exactly one [`source::TokenSource`], and each kind of source is one file. For a manifest with
//! `token: {from-command: [pass, show, bot]}`, the first gh call of a session asks the [`broker`], which runs `pass`.
//! Later calls get what the broker has kept.

mod account;
pub mod app;
pub mod broker;
pub mod brokering;
mod chosen_source;
mod command;
pub mod dotenv;
pub mod environment;
mod gh_login;
mod login;
mod onepassword;
mod op;
pub mod operator;
mod source;
mod token;
mod variable;

use std::cell::OnceCell;

use broker::Query;
use environment::Environment;
pub use source::{Access, Need};
pub use token::Token;

use crate::agent::{Agent, variables};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::git;
use crate::trace::trace;

/// Work that may use an agent's credentials.
pub trait Allowed<'a> {
    fn context(&self) -> &'a Context;
    fn agent(&self) -> &'a Agent;
    fn need(&self) -> Need;
}

/// Work that needs no verdict of its own.
pub struct AllowedStep<'a> {
    step: Step,
    context: &'a Context,
    agent: &'a Agent,
}

/// Why it needs none.
#[derive(Debug, Clone)]
pub enum Step {
    /// git, which was authorized, calls back for its password or its ssh command.
    CallbackFromGit(Access),
    /// The broker answers a call of its session, which was authorized.
    Brokering(Need),
    /// What a call would change is read first, since its verdict and its receipt depend on that.
    LookingUp(Need),
    /// `install` adds the keys that the operator has just accepted to the account.
    AddingAccountKeys,
    /// `doctor` and `env` check that the values are there, and show none of them.
    CheckingSetup,
    /// The operator has asked, with `run --keep-token`, for the token in a variable.
    KeepingToken,
    /// Copilot CLI itself signs in with the operator's login, as it does outside a session.
    SigningHostIn,
}

impl<'a> AllowedStep<'a> {
    pub fn new(step: Step, context: &'a Context, agent: &'a Agent) -> Self {
        trace!("step of allowed work: {step:?}");
        Self {
            step,
            context,
            agent,
        }
    }
}

impl<'a> Allowed<'a> for AllowedStep<'a> {
    fn context(&self) -> &'a Context {
        self.context
    }

    fn agent(&self) -> &'a Agent {
        self.agent
    }

    fn need(&self) -> Need {
        let access = match &self.step {
            Step::Brokering(need) | Step::LookingUp(need) => return need.clone(),
            Step::CheckingSetup | Step::SigningHostIn => Access::Read,
            Step::CallbackFromGit(access) => *access,
            Step::AddingAccountKeys | Step::KeepingToken => Access::Write,
        };
        Need::new(self.agent, access, None)
    }
}

pub struct Credentials<'a> {
    pub context: &'a Context,
    pub agent: &'a Agent,
    need: Need,
    environment: OnceCell<Result<Environment<'a>>>,
    /// The token, once it has been loaded.
    token: OnceCell<Token>,
    has_checked_login: bool,
}

impl<'a> Credentials<'a> {
    pub fn of(allowed: &impl Allowed<'a>) -> Self {
        Self {
            context: allowed.context(),
            agent: allowed.agent(),
            need: allowed.need(),
            environment: OnceCell::new(),
            token: OnceCell::new(),
            has_checked_login: false,
        }
    }

    /// The same, for a call whose look-up has loaded `token` and checked the login. Neither is done again.
    pub fn signed_in_with(self, token: Option<Token>) -> Self {
        Self {
            token: token.map_or(OnceCell::new(), OnceCell::from),
            has_checked_login: true,
            ..self
        }
    }

    /// The same, with nothing loaded yet.
    pub fn afresh(&self) -> Self {
        Self {
            need: self.need.clone(),
            environment: OnceCell::new(),
            token: OnceCell::new(),
            has_checked_login: false,
            ..*self
        }
    }

    /// The same, for a question that changes nothing.
    fn for_reading(&self) -> Self {
        let mut reading = self.afresh();
        reading.need.access = Access::Read;
        reading
    }

    /// An App can be installed in several accounts. Asking git which is meant is left until a token is wanted.
    fn need_with_origin(&self) -> Need {
        let mut need = self.need.clone();
        if self.agent.manifest.github.app.is_some() && need.repository.is_none() {
            need.repository_here = git::origin_here(self.context, self.agent);
        }
        need
    }

    /// The environment variables that the manifest can name.
    pub fn environment(&self) -> Result<&Environment<'a>> {
        let resolve = || {
            let manifest = self.agent.manifest_for_credentials()?;
            Environment::resolve(self.context, self.agent, manifest)
        };

        self.environment
            .get_or_init(resolve)
            .as_ref()
            .map_err(Failure::clone)
    }

    /// The same, as far as a name and an email need it. That is always in the accepted copy of the manifest.
    pub fn environment_for_author(&self) -> Result<Environment<'a>> {
        Environment::resolve(self.context, self.agent, self.agent.manifest.clone())
    }

    /// `None` if its source has no token.
    pub fn optional_token(&self) -> Result<Option<Token>> {
        if let Some(token) = self.token.get() {
            return Ok(Some(token.clone()));
        }
        if let Some(placeholder) = variables::gateway_placeholder(self.context) {
            return Token::parse(&placeholder.into(), variables::GATEWAY);
        }

        let source = chosen_source::of(self.agent);
        let need = self.need_with_origin();
        let brokered = if source.is_brokered() {
            broker::ask(self.context, &Query::Token(need.clone()))
        } else {
            None
        };

        let text = match brokered {
            Some(answer) => answer?,
            None => source.load(self, &need)?.map(|loaded| loaded.text),
        };
        match text {
            Some(text) => Token::parse(&text, &source.describe()),
            None => Ok(None),
        }
    }

    pub fn token(&self) -> Result<Token> {
        let token = self.optional_token()?;
        if variables::gateway_placeholder(self.context).is_none() {
            self.environment()?.check_required()?;
        }

        let token = token.ok_or_else(|| no_token(self.context, self.agent))?;
        operator::refuse_other_login(self, &token)?;
        Ok(self.token.get_or_init(|| token).clone())
    }

    /// Tells the broker that GitHub has rejected `token`. Returns whether asking again may now bring another.
    pub fn forget(&self, token: &Token) -> bool {
        broker::forget(self.context, token)
    }
}

/// Where the agent's token comes from, for a message.
pub fn describe_source(agent: &Agent) -> String {
    chosen_source::of(agent).describe()
}

/// Fails if it is plain, without asking a secret store, that the agent has no token.
pub fn check_without_loading(context: &Context, agent: &Agent) -> Result<()> {
    if variables::gateway_placeholder(context).is_some()
        || chosen_source::of(agent).may_have_token(context, agent)?
    {
        Ok(())
    } else {
        Err(no_token(context, agent))
    }
}

fn no_token(context: &Context, agent: &Agent) -> Failure {
    if agent.operator_login().is_some() {
        return operator::not_logged_in(&agent.github_host());
    }

    let source = describe_source(agent);
    if agent.session.as_ref().is_some_and(|it| it.holds_variables) && broker::has_ended(context) {
        return broker::out_of_reach(&source);
    }
    Failure::setup(format!("the agent has no token: there is none in {source}"))
        .fix("put the agent's own GitHub token there")
        .hint(
            "operator",
            "start the session with `agent-system run --as-me` to let it use your own login, which is otherwise never used",
        )
}
