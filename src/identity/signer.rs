//! Chooses the [`Signer`] of one call.
//!
//! Under `--as-me`, only `git.signing` takes the place of what the operator has set up. Otherwise the operator's key
//! never signs. A key has too many names to be sure which is theirs, so where the agent works, a command cannot name
//! one at all. Elsewhere it can, as test suites do, unless that is the key of the operator's own configuration.

use super::CallContext;
use super::author::PartialPerson;
use super::commit::{Authors, Own};
use super::signing::{Key, SWITCHES, Signer};
use crate::agent::declaration::Declaration;
use crate::agent::workspaces;
use crate::classify::{Authorship, ConfigFacts};
use crate::credentials::Credentials;
use crate::failure::{Failure, Result};
use crate::launch::TemporaryFiles;
use crate::model::is_true;
use crate::{argv, git, text};

/// The setting that names the signing key, as git lists it.
pub(super) const KEY: &str = "user.signingkey";

/// What a command's own options say about signing. They outrank every setting of ours.
#[derive(Default)]
struct Options {
    keys: Vec<String>,
    /// A `-c` or `--config-env` turns on one of [`SWITCHES`].
    switches_on: bool,
}

impl CallContext<'_> {
    /// Fails if the command names a key that it may not use, or asks for a signature and has no key.
    pub(super) fn check_signing(&self) -> Result<()> {
        let needs = &self.assessment.needs;
        let may_sign = needs.authorship >= Authorship::Possible || needs.network;
        if !may_sign || self.is_as_me() {
            return Ok(());
        }
        let options = self.signing_options();
        let is_asked_for = needs.signature || options.switches_on;
        if !is_asked_for && options.keys.is_empty() {
            return Ok(());
        }

        let own = self.own();
        let has_key = self.own_key(&own).is_some() || self.signs_as_agent(&own);
        if !is_asked_for && !has_key {
            return Ok(());
        }

        for key in &options.keys {
            if !self.may_name(key, &own) {
                return Err(refused_key());
            }
        }
        if has_key || !options.keys.is_empty() {
            return Ok(());
        }
        Err(no_key())
    }

    /// Chooses whose key signs, and loads it if it is the agent's. `None` leaves signing to the operator's
    /// configuration.
    pub(super) fn signer(
        &self,
        credentials: &Credentials,
        authors: Option<&Authors>,
        temporary: &mut TemporaryFiles,
    ) -> Result<Option<Signer>> {
        if self.agent.manifest.git.signing.is_some()
            && let Some(signer) = self.agents_signer(credentials, &self.own(), temporary)?
        {
            return Ok(Some(signer));
        }
        if self.is_as_me() {
            return Ok(None);
        }
        let Some(authors) = authors else {
            return Ok(Some(Signer::Nobody));
        };

        let key = self.own_key(&authors.own).map(str::to_owned);
        Ok(Some(Signer::of_repository(key, None, &authors.own.config)))
    }

    /// The agent's declared key, loaded, if the call may commit and that key is the one to sign with.
    pub(super) fn agents_signer(
        &self,
        credentials: &Credentials,
        own: &Own,
        temporary: &mut TemporaryFiles,
    ) -> Result<Option<Signer>> {
        let commits = self.assessment.needs.authorship >= Authorship::Possible;
        match &self.agent.manifest.git.signing {
            Some(declared) if commits && self.signs_as_agent(own) => Ok(Some(Signer::Agent(
                Key::load(credentials, declared, temporary)?,
            ))),
            _ => Ok(None),
        }
    }

    /// Whether the agent's declared key is the one to sign with. It does not sign for another committer, unless the
    /// agent has no name to commit under.
    fn signs_as_agent(&self, own: &Own) -> bool {
        let commits_as_agent = own.committer == PartialPerson::default();
        self.agent.manifest.git.signing.is_some()
            && (commits_as_agent || !Declaration::of(self.agent).has_name())
    }

    /// The key that the repository or the command sets, if it may sign.
    fn own_key<'a>(&self, own: &'a Own) -> Option<&'a str> {
        let key = own.config.get(KEY).filter(|key| !key.is_empty())?;
        (!self.is_operators_key(key)).then_some(key)
    }

    /// Whether a command may name `key` in its options.
    fn may_name(&self, key: &str, own: &Own) -> bool {
        let declared = self.agent.manifest.git.signing.as_ref();
        if declared.and_then(|declared| declared.path.as_deref()) == Some(key) {
            return true;
        }

        let mut settings = own.config.0.iter().filter(|entry| entry.scope != "command");
        let is_repositorys = settings.any(|it| it.key == KEY && it.value.as_deref() == Some(key));
        (is_repositorys || !self.is_at_work()) && !self.is_operators_key(key)
    }

    /// Whether this is the agent's workspace, or the repository where its session started.
    fn is_at_work(&self) -> bool {
        let location = &self.assessment.needs.location;
        let directory = git::repository_folder(self.context, location);
        let session = self.agent.session.as_ref();
        let start = session.and_then(|session| session.start_repository.as_deref());

        self.facts.is_agents(location)
            || start
                .is_some_and(|top| workspaces::is_in_repository(&directory, &text::to_path(top)))
    }

    /// Whether `key` is a `user.signingKey` of the operator's global or system configuration. Yes, if that cannot be
    /// read.
    fn is_operators_key(&self, key: &str) -> bool {
        let Ok(config) = self.facts.config(&self.assessment.needs.location) else {
            return true;
        };
        let has_operators_global = !self.is_sessions_global_config(&config);

        let key = self.comparable(key);
        for entry in config.0.iter().filter(|entry| entry.key == KEY) {
            let is_operators =
                entry.scope == "system" || (entry.scope == "global" && has_operators_global);
            let theirs = self.comparable(entry.value.as_deref().unwrap_or(""));
            // A short id is the end of the long one.
            let is_same = theirs.ends_with(&key) || key.ends_with(&theirs);
            if is_operators && !theirs.is_empty() && is_same {
                return true;
            }
        }
        false
    }

    /// A key's file or id, without what differs between two ways of writing it.
    fn comparable(&self, key: &str) -> String {
        let file = match key.starts_with("~/") {
            true => self.agent.resolve_path(self.context, key),
            false => self.facts.absolute(&self.assessment.needs.location, key),
        };
        match file.canonicalize() {
            Ok(file) if file.is_file() => text::from_os(file).trim_end_matches(".pub").to_owned(),
            _ => key
                .trim_start_matches("0x")
                .trim_end_matches('!')
                .to_ascii_lowercase(),
        }
    }

    fn signing_options(&self) -> Options {
        let mut options = Options::default();
        for command in &self.assessment.commands {
            if self.assessment.needs.signature
                && let Some(name) = command.family.strip_prefix("git ")
            {
                let parsed = argv::git::parse(name, &command.words).shared_with_all();
                let keys = parsed.values("gpg-sign").chain(parsed.values("local-user"));
                options.keys.extend(keys.map(str::to_owned));
            }

            for (option, given) in argv::git::globals(&command.location.globals).options {
                let Some(given) = given.filter(|_| matches!(option, "-c" | "--config-env")) else {
                    continue;
                };
                let (key, mut value) = given.split_once('=').unwrap_or((given, "true"));
                if option == "--config-env" {
                    value = self.variable(value).unwrap_or("");
                }

                let key = key.to_ascii_lowercase();
                if key == KEY {
                    options.keys.push(value.to_owned());
                }
                options.switches_on |= SWITCHES.contains(&key.as_str()) && is_true(value);
            }
        }
        options
    }
}

fn refused_key() -> Failure {
    Failure::refused("it names a signing key that is not the agent's, and may be the operator's")
        .hint("instead", "leave out the key")
        .hint(
            "operator",
            "declare git.signing in the manifest, or let the agent sign as you with `agent-system run --as-me`",
        )
}

fn no_key() -> Failure {
    Failure::setup("the agent has no signing key, and the operator's is never used")
        .hint("instead", "leave out the option that signs")
        .hint(
            "operator",
            "declare git.signing in the manifest, or git.signing_key for an account",
        )
}
