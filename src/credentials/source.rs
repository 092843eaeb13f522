//! The one interface behind which each source of a token stands.

use secrecy::SecretString;
use serde::{Deserialize, Serialize};

use super::Credentials;
use crate::agent::Agent;
use crate::context::Context;
use crate::failure::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    Read,
    /// A read of releases. GitHub shows a draft only to a token that may push.
    ReadReleases,
    Write,
}

/// What a token is needed for. A source that can make one for the occasion makes it no stronger than that.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Need {
    pub access: Access,
    /// `owner/name`, if the call is known to be about one repository.
    pub repository: Option<String>,
    /// For a call that names none: the `origin` of the repository that it is made in.
    pub repository_here: Option<String>,
    /// `github.repositories`, with `origin` written out. `None` where that is not set.
    pub scope: Option<Vec<String>>,
}

impl Need {
    pub fn new(agent: &Agent, access: Access, repository: Option<String>) -> Self {
        Self {
            access,
            repository,
            repository_here: None,
            scope: agent.repositories_in_scope(),
        }
    }
}

pub(super) struct Loaded {
    pub text: SecretString,
    /// In seconds since 1970: when to ask the source again. `None` keeps it until GitHub rejects it.
    pub renew_at: Option<u64>,
}

impl Loaded {
    pub fn lasting(text: SecretString) -> Self {
        Self {
            text,
            renew_at: None,
        }
    }
}

pub(super) trait TokenSource {
    /// Completes "the token in …".
    fn describe(&self) -> String;

    /// `None` if the source has no token. A source that fails is an error, and nothing else is tried.
    fn load(&self, credentials: &Credentials, need: &Need) -> Result<Option<Loaded>>;

    /// Whether a session asks its broker, because the source is slow or needs what the session must not have.
    fn is_brokered(&self) -> bool;

    /// The part of `need` that decides which token it gives, and so which calls can share one.
    fn sharing_key(&self, _need: &Need) -> String {
        String::new()
    }

    /// False only if it is plain, with no secret store asked, that there is none.
    fn may_have_token(&self, _context: &Context, _agent: &Agent) -> Result<bool> {
        Ok(true)
    }
}
