//! `github.app`: installation tokens, minted as they are needed.
//!
//! The App signs a short-lived JWT with its key, finds its installation, and asks for a token. It asks for no more
//! than the call needs: only the repositories in `github.repositories`, and for a read only read permissions. So
//! GitHub enforces the scope too, even for what we misjudge.

mod api;
mod bot;
mod jwt;
mod repositories;

use std::collections::BTreeMap;

use api::{Api, Method};
pub use bot::bot;
use jwt::Jwt;
use manifest_schema::App;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::source::{Access, Loaded, Need, TokenSource};
use super::{Credentials, broker};
use crate::agent::Agent;
use crate::context::{Context, now};
use crate::failure::{AtPath, Failure, Result};
use crate::state::{Links, read_user_file};

const MAX_KEY_BYTES: usize = 64 * 1024;
/// A token is renewed this long before it expires, so that a call which has one can finish with it.
const RENEWAL_MARGIN_SECONDS: u64 = 10 * 60;
const PAGE_SIZE: usize = 100;
/// These permissions have no level below `write`.
const WRITE_ONLY: [&str; 3] = ["workflows", "profile", "gists"];

pub(super) struct GitHubApp<'a>(pub &'a App);

#[derive(Deserialize)]
struct Installation {
    id: u64,
    account: Account,
    #[serde(default)]
    permissions: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Account {
    /// An enterprise has none.
    #[serde(default)]
    login: String,
}

#[derive(Deserialize)]
struct Minted {
    token: String,
    expires_at: String,
}

impl TokenSource for GitHubApp<'_> {
    fn describe(&self) -> String {
        format!("the GitHub App {}", self.0.id)
    }

    fn load(&self, credentials: &Credentials, need: &Need) -> Result<Option<Loaded>> {
        let app = SignedIn::new(credentials, self.0)?;
        let (installation, access) = match app.installation_named_by(need)? {
            Some(installation) => (installation, need.access),
            // Another repository's installation would show no drafts, whatever it may do.
            None if need.access == Access::ReadReleases => {
                (app.likeliest_installation(need)?, Access::Read)
            }
            None => (app.likeliest_installation(need)?, need.access),
        };

        let request = match access {
            Access::Read => json!({"permissions": installation.read_only()}),
            Access::ReadReleases => json!({"permissions": installation.for_reading_drafts()}),
            Access::Write => json!({}),
        };
        let minted = app.mint_within_scope(&installation, request, need)?;

        Ok(Some(Loaded {
            renew_at: Some(renewal_time(&minted.expires_at)),
            text: minted.token.into(),
        }))
    }

    fn is_brokered(&self) -> bool {
        true
    }

    /// The owner does not say which installation serves a repository: the App may be on only some of theirs, and a
    /// repository may have moved to another.
    fn sharing_key(&self, need: &Need) -> String {
        format!(
            "{:?} {:?} {:?}",
            need.access, need.repository, need.repository_here
        )
    }

    fn may_have_token(&self, context: &Context, agent: &Agent) -> Result<bool> {
        if let Some(path) = &self.0.private_key.path {
            let file = agent.resolve_path(context, path);
            file.metadata().at("read the App's key", &file)?;
        }
        Ok(true)
    }
}

fn owner_of(repository: &str) -> &str {
    repository
        .split_once('/')
        .map_or(repository, |(owner, _)| owner)
}

/// Whether `github.repositories` could cover a repository of this owner.
fn is_owner_in_scope(need: &Need, owner: &str) -> bool {
    let Some(scope) = &need.scope else {
        return true;
    };
    scope
        .iter()
        .any(|pattern| WildMatch::new(owner_of(pattern)).matches(owner))
}

impl Installation {
    fn is_of(&self, owner: &str) -> bool {
        self.account.login.eq_ignore_ascii_case(owner)
    }

    fn read_only(&self) -> BTreeMap<&str, &str> {
        let names = self
            .permissions
            .keys()
            .map(String::as_str)
            .chain(["metadata"]);
        names
            .filter(|name| !WRITE_ONLY.contains(name))
            .map(|name| (name, "read"))
            .collect()
    }

    fn for_reading_drafts(&self) -> BTreeMap<&str, &str> {
        let mut permissions = self.read_only();
        if let Some(granted) = self.permissions.get("contents") {
            permissions.insert("contents", granted);
        }
        permissions
    }
}

/// A token that has less than twice the margin left is used for half of its life. One whose end cannot be read is not
/// kept at all.
fn renewal_time(expires_at: &str) -> u64 {
    let expires = expires_at.parse::<jiff::Timestamp>().ok();
    let expires = expires.and_then(|time| u64::try_from(time.as_second()).ok());

    let left = expires.map_or(0, |expires| expires.saturating_sub(now()));
    now() + left - RENEWAL_MARGIN_SECONDS.min(left.div_ceil(2))
}

/// The App itself, as opposed to one of its installations.
struct SignedIn<'a> {
    app: &'a App,
    api: Api,
    jwt: Jwt,
}

impl<'a> SignedIn<'a> {
    fn new(credentials: &Credentials, app: &'a App) -> Result<Self> {
        Ok(Self {
            app,
            jwt: Jwt::sign(&app.id, &private_key(credentials, app)?)?,
            api: Api::new(credentials.context, credentials.agent.github_host())?,
        })
    }

    /// `None` for a 404.
    fn get<T: serde::de::DeserializeOwned>(&self, route: &str) -> Result<Option<T>> {
        self.api.call(Method::Get, route, Some(self.jwt.secret()))
    }

    /// The one that has the repository which the call names. A write needs that, and a read can make do with another.
    fn installation_named_by(&self, need: &Need) -> Result<Option<Installation>> {
        let Some(repository) = &need.repository else {
            return Ok(None);
        };
        if !is_owner_in_scope(need, owner_of(repository)) {
            return Ok(None);
        }

        match self.get(&format!("repos/{repository}/installation"))? {
            None if need.access == Access::Write => Err(self.not_installed(repository)),
            found => Ok(found),
        }
    }

    /// The installation for a call that names no repository of the App's. Such a call is most likely about the
    /// repository that it is made in.
    fn likeliest_installation(&self, need: &Need) -> Result<Installation> {
        let scope = need.scope.as_deref().unwrap_or(&[]);
        let owner_here = need.repository_here.as_deref().map(owner_of);
        let owner_here = owner_here.filter(|owner| is_owner_in_scope(need, owner));

        let named = scope.iter().find(|name| {
            !name.contains('*') && owner_here.is_none_or(|owner| owner == owner_of(name))
        });
        if let Some(repository) = named {
            let found = self.get(&format!("repos/{repository}/installation"))?;
            return found.ok_or_else(|| self.not_installed(repository));
        }

        let route = format!("app/installations?per_page={PAGE_SIZE}");
        let mut all: Vec<Installation> = self.get(&route)?.ok_or_else(|| self.unknown_app())?;
        all.retain(|found| is_owner_in_scope(need, &found.account.login.to_ascii_lowercase()));
        if let Some(owner) = owner_here
            && all.iter().any(|found| found.is_of(owner))
        {
            all.retain(|found| found.is_of(owner));
        }
        if all.len() > 1 && need.access == Access::Write {
            return Err(Failure::setup(format!(
                "the GitHub App {} is installed in several accounts, and this call names no repository",
                self.app.id
            ))
            .fix("run it in a clone of the repository, name that with --repo, or set github.repositories"));
        }

        let wanted = need
            .repository
            .as_deref()
            .or(scope.first().map(String::as_str));
        all.into_iter()
            .next()
            .ok_or_else(|| self.not_installed(wanted.unwrap_or("any repository")))
    }

    fn mint(&self, installation: &Installation, request: Value) -> Result<Minted> {
        let route = format!("app/installations/{}/access_tokens", installation.id);
        let minted = self
            .api
            .call(Method::Post(request), &route, Some(self.jwt.secret()))?;
        minted.ok_or_else(|| self.not_installed(&installation.account.login))
    }

    fn not_installed(&self, place: &str) -> Failure {
        Failure::setup(format!(
            "the GitHub App {} is not installed on {place}",
            self.app.id
        ))
        .fix("install it there, in the App's settings on GitHub")
    }

    fn unknown_app(&self) -> Failure {
        Failure::setup(format!("GitHub knows no App with the id {}", self.app.id))
            .fix("correct github.app.id, and github.host")
    }
}

fn private_key(credentials: &Credentials, app: &App) -> Result<SecretString> {
    let (context, agent) = (credentials.context, credentials.agent);

    if let Some(name) = &app.private_key.from_environment {
        return match credentials.environment()?.get(name)? {
            Some(key) => Ok(key),
            None if broker::is_expected(context) => Err(broker::out_of_reach(name)),
            None => credentials
                .environment()?
                .require(name, "github.app.private-key"),
        };
    }

    // The manifest has exactly one of the two.
    let file = agent.resolve_path(context, app.private_key.path.as_deref().unwrap_or(""));
    let key =
        read_user_file(&file, MAX_KEY_BYTES, Links::Follow).at("read the App's key", &file)?;
    Ok(key.into())
}
