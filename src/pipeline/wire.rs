//! The gateway's way in: a request on the wire gets the verdict of the command that would have sent it.
//!
//! The steps are those of any call. Only the last differs: no tool is started, and the gateway sends the request itself.

mod behind;
mod commands;
mod credentials;
mod unseen;

use std::sync::{Arc, Mutex};

pub use commands::{ApiCall, BODY, Body, Measured, PushCall, TransferStep, Wire};
use manifest_schema::Decision;
use secrecy::ExposeSecret;

use super::call::{Asker, Call, Caller, Route};
use super::{Agents, Input, StdinOwner, evaluate};
use crate::agent::variables::HANDED_TO_GIT;
use crate::agent::{Agent, Choice, Search};
use crate::classify::{Classifier, Rule};
use crate::context::Context;
use crate::credentials::{Credentials, Token};
use crate::failure::Result;
use crate::identity::gh::{SignedIn, sign_in, with_token};
use crate::outgoing::RememberedSecrets;
use crate::receipts::Receipt;
use crate::{git, text};

/// An App has a token for each repository and hour.
const REMEMBERED_LOGINS: usize = 100;

/// Gets the status and the body at a route of the API, with this token.
pub type Reader = Arc<dyn Fn(&Token, &str) -> Result<(u16, Vec<u8>)> + Send + Sync>;

/// The pipeline, as one gateway has it.
pub struct Gate {
    pub context: Context,
    reader: Reader,
    secrets: Arc<RememberedSecrets>,
    /// A digest of each token that has passed the login check.
    checked_logins: Mutex<Vec<String>>,
}

impl Gate {
    /// `placeholder` is what the box has in the token's place.
    pub fn new(
        mut context: Context,
        placeholder: &str,
        reader: Reader,
        secrets: RememberedSecrets,
    ) -> Self {
        // So it is searched for like the token. No program that we start inherits it.
        context
            .variables
            .insert(HANDED_TO_GIT.to_owned(), placeholder.to_owned());
        for name in git::LOCATING_VARIABLES {
            context.replace_variable(name, None);
        }
        Self {
            context,
            reader,
            secrets: secrets.into(),
            checked_logins: Mutex::default(),
        }
    }

    /// It is found anew for each request, so a newly accepted manifest is in force at once.
    pub fn agent(&self) -> Result<Agent> {
        let mut agent = Agent::find(&self.context, &Choice::Implicit, &Search::default())?;
        // In a configuration that a sandbox could write, gh could be told to send the token anywhere.
        agent.runtime = "gateway";
        Ok(agent)
    }

    /// Judges `wire`, and hands `send` the token if it may be sent. A write brings a receipt for `send` to complete.
    pub fn pass<T>(
        &self,
        wire: &Wire,
        send: impl FnOnce(&Token, Option<&mut Receipt>) -> Result<T>,
    ) -> Result<T> {
        let agents = Agents::new();
        let mut call = self.judged(&agents, wire)?;
        if call.gets_receipt() {
            self.look_up(&mut call, wire)
                .inspect_err(|failure| call.log_not_run(failure))?;
        }

        let mut authorized = call.authorize()?;
        let credentials = authorized
            .call
            .with_known_token(Credentials::of(&authorized));
        let token = self
            .checked_token(&credentials)
            .map_err(|failure| authorized.not_run(failure))?;
        authorized.refuse_to_send([token.secret()].into_iter())?;
        if !authorized.call.gets_receipt() {
            authorized.let_through()?;
            return send(&token, None);
        }

        let signed_in = authorized.call.looked_up.signed_in.get();
        let github = signed_in.and_then(|_| authorized.call.github().ok());
        authorized.send_with(|receipt| {
            if let Wire::Push(push) = wire {
                // `undo` must not run git in the box's work tree, which lacks the old tips too.
                let mirror = text::from_os(&push.mirror.location.folder);
                receipt
                    .refs
                    .iter_mut()
                    .for_each(|it| it.mirror = Some(mirror.clone()));
            }
            let sent = send(&token, Some(receipt));
            if let Some(github) = &github {
                receipt.fill_gaps(github, None);
            }
            sent
        })?
    }

    /// For a request that is sent with no token.
    pub fn pass_anonymously(&self, wire: &Wire) -> Result<()> {
        let agents = Agents::new();
        self.judged(&agents, wire)?.authorize()?.let_through()
    }

    /// Fails if `wire` is denied. A question is left for later, when all of the request is known.
    pub fn refuse_if_denied(&self, wire: &Wire) -> Result<()> {
        let agents = Agents::new();
        let call = self.judged(&agents, wire)?;
        match call.decision() {
            Decision::Deny => Err(call.stop()),
            Decision::Allow | Decision::Ask => Ok(()),
        }
    }

    /// Whether a finding of this rule would stop a request.
    pub fn stops(&self, agent: &Agent, rule: &'static Rule) -> bool {
        Caller::new(&self.context, agent, Asker::Agent, StdinOwner::SomeoneElse).stops(rule)
    }

    /// Logs the refusal of a request that could not be judged.
    pub fn log_unreadable(&self, method: &str, url: &str) {
        let wire = Wire::Unreadable { method, url };
        if let Ok(call) = self.judged(&Agents::new(), &wire) {
            call.log_stopped(Decision::Deny, None);
        }
    }

    fn judged<'a>(&'a self, agents: &'a Agents, wire: &'a Wire) -> Result<Call<'a>> {
        let input = Input::Wire(self, wire);
        evaluate(&self.context, agents, &Choice::Implicit, input)?.into_only_call()
    }

    /// The look-up of any write, and what only the wire has to ask.
    fn look_up(&self, call: &mut Call, wire: &Wire) -> Result<()> {
        if call.decision() != Decision::Deny {
            self.sign_in(call)?;
        }
        if let Wire::Api(_) = wire {
            call.recognise_merged_branch();
            call.protect_default_branch()?;
        }
        call.look_up();
        match wire {
            Wire::Api(request) if request.merges_now() => call.look_for_bypass(),
            _ => Ok(()),
        }
    }

    /// Spares the look-up a login check, and a gh for each read.
    fn sign_in(&self, call: &mut Call) -> Result<()> {
        let credentials = call.credentials();
        let token = self.checked_token(&credentials)?;
        let gh = with_token(&credentials, call.agent().state()?, Some(&token));
        call.looked_up.signed_in.get_or_init(|| {
            let token = Some(token.clone());
            gh.map(|gh| SignedIn { gh, token })
        });

        let reader = self.reader.clone();
        call.looked_up.connection = Some(Arc::new(move |route| reader(&token, route)));
        Ok(())
    }

    /// A token's login never changes, so a gateway asks once for each.
    fn checked_token(&self, credentials: &Credentials) -> Result<Token> {
        let token = credentials.token()?;
        let Some(username) = &credentials.agent.manifest.github.username else {
            return Ok(token);
        };
        let username = format!("{username:?}");
        let digest_of = |token: &Token| text::digest([&username, token.secret().expose_secret()]);

        // Requests that come together wait for one check.
        let mut checked = self
            .checked_logins
            .lock()
            .unwrap_or_else(|it| it.into_inner());
        if checked.contains(&digest_of(&token)) {
            return Ok(token);
        }
        let token = sign_in(credentials, credentials.agent.state()?)?
            .token
            .unwrap_or(token);
        checked.truncate(REMEMBERED_LOGINS);
        checked.insert(0, digest_of(&token));
        Ok(token)
    }

    /// For [`evaluate`].
    pub(super) fn judge<'a>(&'a self, agent: &'a Agent, wire: &Wire) -> Call<'a> {
        let caller = Caller::new(&self.context, agent, Asker::Agent, StdinOwner::SomeoneElse);
        caller
            .inspector
            .remembered
            .get_or_init(|| self.secrets.clone());
        let mut found = wire.equivalent(&Classifier::new(&caller.facts), &agent.github_host());

        caller
            .inspector
            .inspect(&caller.facts, &mut found.assessment);
        let branches = found.assessment.remote_branches.clone();

        let mut call = caller.direct_call(found.tool.name(), &found.args, found.assessment);
        // The log goes by our own directory. Its repository is the box's, so no look-up may run git in it.
        call.assessment.needs.location = commands::nowhere("".as_ref());
        // No shim will see it, and nobody can run it again from its words.
        call.route = Route::PastShim;
        if let Wire::Api(_) = wire {
            // For `protect_default_branch`.
            call.assessment.remote_branches = branches;
        }
        call
    }
}
