//! The name and email that a manifest declares, as far as they are known with nothing loaded.

use manifest_schema::{App, Manifest, Resolvable};

use super::Agent;
use crate::context::Context;

/// What the manifest says, before any environment variable is read.
pub struct Declaration<'a> {
    pub name: Option<&'a Resolvable>,
    pub email: Option<&'a Resolvable>,
    /// Set where the email is to be this login's noreply address.
    pub login: Option<&'a Resolvable>,
    /// Set where the author is to be this App's bot.
    pub app: Option<&'a App>,
}

impl<'a> Declaration<'a> {
    pub fn of(agent: &'a Agent) -> Self {
        Self::in_manifest(&agent.manifest)
    }

    pub fn in_manifest(manifest: &'a Manifest) -> Self {
        let name = manifest.git.name.as_ref().or(manifest.agent.name.as_ref());
        let email = (manifest.git.email.as_ref()).or(manifest.agent.email.as_ref());

        let login = match (name, email) {
            (Some(_), None) => manifest.github.username.as_ref(),
            _ => None,
        };
        let app = manifest
            .github
            .app
            .as_ref()
            .filter(|_| name.is_none() && email.is_none());
        Self {
            name,
            email,
            login,
            app,
        }
    }

    /// In words, with nothing loaded. `None` unless it has both a name and an email.
    pub fn describe(&self, agent: &Agent) -> Option<String> {
        if let Some(app) = self.app {
            return Some(format!("the bot of the App {}", app.id));
        }

        let shown = |value: &Resolvable| match value {
            Resolvable::Literal(text) => text.to_string(),
            Resolvable::Variable(from) => format!("${}", from.from_environment),
        };
        let noreply = self
            .login
            .map(|login| agent.github_host().noreply_address(&shown(login)));
        Some(format!(
            "{} <{}>",
            shown(self.name?),
            self.email.map(shown).or(noreply)?
        ))
    }

    pub fn has_name(&self) -> bool {
        self.name.is_some() || self.app.is_some()
    }

    pub fn has_email(&self) -> bool {
        self.email.is_some() || self.login.is_some() || self.app.is_some()
    }

    /// Whether it can be read without a dotenv file, 1Password or GitHub.
    pub fn is_literal(&self) -> bool {
        self.app.is_none()
            && [self.name, self.email, self.login]
                .into_iter()
                .flatten()
                .all(|value| matches!(value, Resolvable::Literal(_)))
    }
}

/// The agent's email, if that can be known before a verdict: without a dotenv file or 1Password.
pub fn email_without_secrets(context: &Context, agent: &Agent) -> Option<String> {
    let text = |value: &Resolvable| match value {
        Resolvable::Literal(text) => Some(text.to_string()),
        Resolvable::Variable(variable) => context
            .variable(&variable.from_environment)
            .map(str::to_owned),
    };

    let declaration = Declaration::of(agent);
    match declaration.email {
        Some(email) => text(email),
        None => Some(
            agent
                .github_host()
                .noreply_address(&text(declaration.login?)?),
        ),
    }
}
