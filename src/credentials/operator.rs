//! `run --as-me`: the operator's own gh login, which they chose at launch to lend to the session.

use secrecy::ExposeSecret;

use super::gh_login::GhLogin;
use super::source::{Loaded, Need, TokenSource};
use super::{AllowedStep, Credentials, Step, Token};
use crate::agent::operator_login::OperatorLogin;
use crate::agent::{Agent, operators_gh};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::model::GitHubHost;
use crate::text;

pub(super) struct OperatorsLogin<'a>(pub &'a OperatorLogin);

/// Where gh itself would find the operator's login: in an environment variable, or else in its configuration.
pub fn find_login(context: &Context, host: &GitHubHost) -> Result<OperatorLogin> {
    if let Some(name) = host
        .token_variables()
        .iter()
        .find(|it| context.variable(it).is_some())
    {
        return Ok(OperatorLogin::Variable((*name).to_owned()));
    }

    let directory = operators_gh::find_directory(context).ok_or_else(|| not_logged_in(host))?;
    let login = GhLogin::read(&directory, host)?.ok_or_else(|| not_logged_in(host))?;

    Ok(OperatorLogin::Stored {
        gh_config_dir: text::from_os(directory),
        user: login.user,
    })
}

/// The operator's own token, for an agent host that signs in with it. It is never the agent's.
pub fn token_for_host(context: &Context, agent: &Agent) -> Result<Option<Token>> {
    if agent.operator_login().is_some() {
        let step = AllowedStep::new(Step::SigningHostIn, context, agent);
        return Credentials::of(&step).optional_token();
    }

    let Some(directory) = agent
        .session
        .as_ref()
        .and_then(|it| it.gh_folder.as_deref())
    else {
        return Ok(None);
    };
    let Some(login) = GhLogin::read(&text::to_path(directory), &agent.github_host())? else {
        return Ok(None);
    };
    let token = login.token(context, agent)?.unwrap_or_default();
    Token::parse(&token, directory)
}

pub(super) fn not_logged_in(host: &GitHubHost) -> Failure {
    Failure::setup(format!(
        "--as-me needs your own gh login, and there is none for {}",
        host.name()
    ))
    .fix("run `gh auth login` outside the session, then start it again; or `gh auth switch` back to the account that it began with")
}

/// A session under `--as-me` starts with no token in its variables, and with gh's directory fenced. A call that brings
/// either means to be someone else, and must not go out with `token`, which is the operator's.
pub(super) fn refuse_other_login(credentials: &Credentials, token: &Token) -> Result<()> {
    let (context, agent) = (credentials.context, credentials.agent);
    if agent.operator_login().is_none() {
        return Ok(());
    }

    // A shell's start-up file may well export the operator's own again.
    for name in agent.github_host().token_variables() {
        match context.variable(name) {
            Some(given) if given.trim() == token.secret().expose_secret() => return Ok(()),
            Some(_) => return Err(other_login(name)),
            None => {}
        }
    }

    if let Some(directory) = context.path_variable("GH_CONFIG_DIR")
        && let Some(operators) = agent.operators_gh_directory()
        && !directory.starts_with(&agent.state()?.root)
        && directory.join("hosts.yml").exists()
        && directory.canonicalize().ok() != operators.canonicalize().ok()
    {
        return Err(other_login("GH_CONFIG_DIR"));
    }
    Ok(())
}

pub fn other_login(variable: &str) -> Failure {
    Failure::refused(format!(
        "{variable} brings another token than the operator's, and this session acts as the operator"
    ))
    .hint(
        "instead",
        format!("unset {variable}, if the call is meant to be the operator's"),
    )
    .hint(
        "operator",
        "to work as that account, start a session without --as-me and with its token in GH_TOKEN",
    )
}

impl TokenSource for OperatorsLogin<'_> {
    fn describe(&self) -> String {
        "the operator's own gh login".to_owned()
    }

    fn load(&self, credentials: &Credentials, _need: &Need) -> Result<Option<Loaded>> {
        let (context, agent) = (credentials.context, credentials.agent);

        let token = match self.0 {
            // Only the broker still has the variable.
            OperatorLogin::Variable(name) => match context.variable(name) {
                Some(token) => Some(token.into()),
                None => return Err(super::broker::out_of_reach(name)),
            },
            OperatorLogin::Stored {
                gh_config_dir,
                user,
            } => {
                match GhLogin::read(&text::to_path(gh_config_dir), &agent.github_host())? {
                    Some(login) if login.user == *user => login.token(context, agent)?,
                    // They have since switched to an account that they did not lend.
                    _ => None,
                }
            }
        };
        Ok(token.map(Loaded::lasting))
    }

    fn is_brokered(&self) -> bool {
        true
    }
}
