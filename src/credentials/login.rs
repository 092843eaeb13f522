//! The login check: whose token is this?

use std::process::Output;
use std::time::Duration;

use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use super::{Credentials, Token};
use crate::agent::operator_login::OperatorLogin;
use crate::context::{is_within, now};
use crate::failure::{Failure, FailureKind, Result};
use crate::launch::{Launch, last_error_line};
use crate::secrets::Masker;
use crate::state::State;
use crate::text;

const TIME_LIMIT: Duration = Duration::from_secs(10);
/// gh's exit status when it has no token that it can use.
const GH_NOT_AUTHENTICATED: i32 = 4;

const ASK_USER: &[&str] = &["api", "user", "--jq", ".login"];
/// An App's installation token cannot call `GET /user`, but GraphQL's viewer is its bot.
const ASK_VIEWER: &[&str] = &[
    "api",
    "graphql",
    "-f",
    "query=query{viewer{login}}",
    "--jq",
    ".data.viewer.login",
];

/// A success, for one token and one login. The digest does not lead back to the token.
#[derive(Serialize, Deserialize)]
struct Remembered {
    digest: String,
    time: u64,
}

/// Whose one token is, for an agent with no `github.username`.
#[derive(Serialize, Deserialize)]
struct Owner {
    digest: String,
    login: String,
}

/// An account can be renamed.
const OWNER_SECONDS: u64 = 24 * 3600;

impl Credentials<'_> {
    /// Fails unless `gh` is signed in as `github.username`. Behind a command prefix we do not have its token.
    pub fn check_login(&self, gh: &Launch, state: &State, token: Option<&Token>) -> Result<()> {
        let github = &self.agent.manifest.github;
        let Some(username) = github.username.as_ref().filter(|_| !self.has_checked_login) else {
            return Ok(());
        };
        let expected = self.environment()?.text(username, "github.username")?;

        let secret = token.map_or("", |token| token.secret().expose_secret());
        let digest = text::digest(["login", &expected.to_ascii_lowercase(), secret]);
        let record = format!("{}/login.json", self.agent.runtime_directory());
        let lifetime = self.agent.manifest.verify_cache().as_secs();
        if let Ok(Some(known)) = state.read::<Remembered>(&record)
            && known.digest == digest
            && is_within(known.time, lifetime)
        {
            return Ok(());
        }

        let is_app = token.is_some_and(Token::is_installation_token);
        let expects_app = expected.to_ascii_lowercase().ends_with("[bot]");
        let question = if is_app || expects_app {
            ASK_VIEWER
        } else {
            ASK_USER
        };
        let login = self.ask_login(&gh.with_args(question), secret)?;

        let is_expected = login.eq_ignore_ascii_case(&expected)
            || (is_app && format!("{login}[bot]").eq_ignore_ascii_case(&expected));
        if !is_expected {
            return Err(Failure::refused(format!(
                "the token in {} belongs to {login}, not to {expected}",
                super::describe_source(self.agent)
            ))
            .hint(
                "operator",
                format!("give the agent a token of {expected}, or correct github.username"),
            ));
        }

        if lifetime > 0 {
            // Not being able to remember only means checking again.
            let time = now();
            let _ = state.write(&record, &Remembered { digest, time });
        }
        Ok(())
    }

    /// Whom `gh` is signed in as, as the REST API names an author. GitHub is asked once for each token, and only if
    /// nothing here says so.
    pub fn login(&self, gh: &Launch, token: Option<&Token>) -> Result<String> {
        let is_app = token.is_some_and(Token::is_installation_token);
        let login = match (
            &self.agent.manifest.github.username,
            self.agent.operator_login(),
        ) {
            (Some(username), _) => self.environment()?.text(username, "github.username")?,
            (
                None,
                Some(OperatorLogin::Stored {
                    user: Some(user), ..
                }),
            ) => user.clone(),
            (None, _) => self.owner_of(gh, token, if is_app { ASK_VIEWER } else { ASK_USER })?,
        };

        Ok(match is_app && !login.ends_with("[bot]") {
            true => format!("{login}[bot]"),
            false => login,
        })
    }

    fn owner_of(&self, gh: &Launch, token: Option<&Token>, question: &[&str]) -> Result<String> {
        let secret = token.map_or("", |token| token.secret().expose_secret());
        let digest = text::digest(["owner", secret]);
        let record = format!("{}/owner.json", self.agent.runtime_directory());
        let state = self.agent.state()?;
        if let Ok(Some(known)) = state.read::<Owner>(&record)
            && known.digest == digest
            && state.age(&record).is_some_and(|age| age < OWNER_SECONDS)
        {
            return Ok(known.login);
        }

        let login = self.ask_login(&gh.with_args(question), secret)?;
        let owner = Owner { digest, login };
        // Not being able to remember only means asking again.
        let _ = state.write(&record, &owner);
        Ok(owner.login)
    }

    /// Whether GitHub no longer accepts the token that `gh` has. Any valid token may ask this, at no cost to its limit.
    pub fn is_rejected(gh: &Launch) -> bool {
        let answer = gh
            .with_args(&["api", "rate_limit"])
            .output_within(TIME_LIMIT);
        matches!(answer, Ok(Some(output)) if text::from_bytes(&output.stderr).contains("HTTP 401"))
    }

    fn ask_login(&self, question: &Launch, token: &str) -> Result<String> {
        let Some(output) = question.output_within(TIME_LIMIT)? else {
            return Err(unreachable("no answer within 10 seconds"));
        };
        if !output.status.success() {
            return Err(self.rejection(&output, token));
        }

        let login = text::from_bytes(&output.stdout).trim().to_owned();
        if matches!(login.as_str(), "" | "null") || login.len() > 100 {
            return Err(unreachable("its answer named no login"));
        }
        Ok(login)
    }

    /// gh tells the causes apart only by quoting GitHub.
    fn rejection(&self, output: &Output, token: &str) -> Failure {
        let said = Masker::new([token]).mask(&text::from_bytes(&output.stderr));
        let lowercase = said.to_ascii_lowercase();
        let mentions = |marks: &[&str]| marks.iter().any(|mark| lowercase.contains(mark));
        let first_line = match said.lines().next() {
            Some(line) => text::shortened(line, 200),
            None => last_error_line(output),
        };

        if mentions(&["rate limit", "http 429"]) {
            return Failure::new(
                FailureKind::Unreachable,
                "GitHub's rate limit stopped the login check",
            )
            .fix("wait and try again; github.verify-cache saves requests");
        }

        let fix = if mentions(&["http 401"]) || output.status.code() == Some(GH_NOT_AUTHENTICATED) {
            "it may have expired or been revoked; replace it"
        } else if !mentions(&["http 403"]) {
            return unreachable(&first_line);
        } else if mentions(&["saml", "sso", "single sign-on"]) {
            "authorize the token for the organisation's single sign-on, in the account's token settings"
        } else if mentions(&["suspended"]) {
            "the account is suspended; only GitHub or the server's administrator can lift that"
        } else if mentions(&["ip allow list", "ip address"]) {
            "add this machine's address to the organisation's IP allow list"
        } else {
            "the token is valid but may not do this; check its permissions and the organisation's token policy"
        };
        Failure::setup(format!(
            "GitHub rejected the token in {}: {first_line}",
            super::describe_source(self.agent)
        ))
        .fix(fix)
    }
}

fn unreachable(why: &str) -> Failure {
    Failure::new(
        FailureKind::Unreachable,
        format!("could not reach GitHub to check the agent's login: {why}"),
    )
    .fix("check the network and the proxy settings, then try again")
}
