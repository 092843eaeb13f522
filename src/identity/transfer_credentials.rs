//! The agent's token and keys for a transfer. They are loaded and checked before git starts, so that a problem with
//! them is told in our words.

use super::callbacks::KEYS_VARIABLE;
use super::{CallContext, Variables, gh, ssh, transport};
use crate::agent::AgentKind;
use crate::agent::variables::HANDED_TO_GIT;
use crate::credentials::{Credentials, Token, operator};
use crate::failure::{Failure, Result};
use crate::launch::PreparedCommand;
use crate::model::{Config, Destination, Direction};
use crate::text;

/// Where a call's transfers lead, once our rewrites are in force.
struct Routes(Vec<(Destination, Direction)>);

impl Routes {
    fn reach(&self, wanted: Destination) -> bool {
        self.0.iter().any(|(destination, _)| *destination == wanted)
    }

    fn push_over_https(&self) -> bool {
        self.0
            .contains(&(Destination::GitHubHttps, Direction::Push))
    }
}

impl CallContext<'_> {
    /// Fails if a transfer to GitHub cannot be made with the agent's credentials. It loads none.
    pub(super) fn check_transfers(&self) -> Result<()> {
        let routes = self.routes()?;

        if let AgentKind::Account(account) = &self.agent.kind
            && account.entry.git.is_none()
            && routes.push_over_https()
        {
            return Err(
                Failure::setup("this account has no `git` entry, and cannot push")
                    .fix("add git.name and git.email to it in github-accounts.json"),
            );
        }

        if self.is_as_me() && routes.push_over_https() && self.has_helper_of_its_own()? {
            return Err(operator::other_login("GIT_CONFIG_GLOBAL"));
        }

        let is_installed = matches!(self.agent.kind, AgentKind::Installed(_));
        if is_installed
            && self.parent_gh.is_none()
            && (routes.reach(Destination::GitHubHttps) || routes.reach(Destination::GitHubSsh))
        {
            self.agent.manifest_for_credentials()?;
        }
        Ok(())
    }

    /// Whether a host has given the agent a global configuration with a credential helper for GitHub in it.
    fn has_helper_of_its_own(&self) -> Result<bool> {
        let mut global = self.operators_config()?;
        global.0.retain(|entry| entry.scope == "global");
        if self.variable("GIT_CONFIG_GLOBAL").is_none() || !self.is_sessions_global_config(&global)
        {
            return Ok(false);
        }

        let host = self.agent.github_host();
        let scoped = global.each("credential", "helper");
        let scoped = scoped.filter(|(scope, _)| host.takes_git_token(scope));
        let mut helpers = scoped
            .map(|(_, helper)| helper)
            .chain(global.all("credential.helper"));
        Ok(helpers.any(|helper| !helper.is_empty()))
    }

    /// Where the call's transfers lead. Fails if a URL would still sign in as someone else after our rewrites.
    fn routes(&self) -> Result<Routes> {
        // The configuration can only spare a URL its rewrite, so it is read only for one that seems to need it.
        let mut rewrites = self.rewrites(&Config::default());

        let mut routes = Vec::new();
        for transfer in &self.assessment.needs.transfers {
            let mut urls = transfer.urls.clone();
            if urls.iter().any(|url| rewrites.is_needed_for(url)) {
                let operators = self.operators_config()?;
                rewrites = self.rewrites(&operators);
                let written = transport::with_remotes(&self.named_urls(), &operators);
                let settings = rewrites.all(&operators, &written);
                let mut repository = self.facts.repo(&transfer.location)?;
                repository.launch.configure(self.context, &settings);
                urls = repository.urls(&transfer.remote, transfer.direction)?;
            }

            if urls.iter().any(|url| rewrites.is_needed_for(url)) {
                let plain = format!("use the plain https://{} URL", rewrites.host.name());
                return Err(Failure::refused(
                    "git's configuration gives this remote a credential, or an ssh URL, that is not the agent's",
                )
                .hint("instead", plain)
                .hint("operator", "remove the url.*.insteadOf rule that matches it"));
            }
            for url in &urls {
                routes.push((rewrites.host.destination(url), transfer.direction));
            }
        }
        Ok(Routes(routes))
    }

    /// Hands git's callbacks what they will need. Returns the token, if one was loaded.
    pub(super) fn load_for_transfers(
        &self,
        credentials: &Credentials,
        git: &mut PreparedCommand,
        variables: &mut Variables,
    ) -> Result<Option<Token>> {
        // Only reads run, and those go without a credential.
        if matches!(self.agent.kind, AgentKind::Unusable(_)) {
            return Ok(None);
        }
        let routes = self.routes()?;

        let token = self.token_for(credentials, &routes)?;
        if let Some(token) = &token {
            git.launch.set_secret(HANDED_TO_GIT, token.secret());
        }

        if routes.reach(Destination::GitHubSsh) {
            let files = ssh::private_keys(credentials, &mut git.temporary)?;
            let files: Vec<String> = files.iter().map(text::from_os).collect();
            variables.push((KEYS_VARIABLE, Some(serde_json::json!(files).to_string())));
        }
        Ok(token)
    }

    /// The token to hand to git before it starts, if its transfers need one. Where the agent declares a login, that is
    /// checked before a push over HTTPS, and for an account before any transfer over HTTPS.
    fn token_for(&self, credentials: &Credentials, routes: &Routes) -> Result<Option<Token>> {
        // gh has already been given the token, and it has been checked.
        if self.parent_gh.is_some() {
            let variable = self.agent.github_host().token_variable();
            return match self.context.variable(variable) {
                Some(token) => Token::parse(&token.into(), variable),
                None => Ok(None),
            };
        }
        if !routes.reach(Destination::GitHubHttps) {
            return Ok(None);
        }

        let is_account = matches!(self.agent.kind, AgentKind::Account(_));
        let has_login = self.agent.manifest.github.username.is_some();
        if has_login && (is_account || routes.push_over_https()) {
            return Ok(gh::sign_in(credentials, self.agent.state()?)?.token);
        }

        if routes.push_over_https() {
            return credentials.token().map(Some);
        }
        // A public repository can be fetched without one.
        credentials.optional_token()
    }
}
