//! Which source an agent's token comes from.

use super::source::TokenSource;
use super::{account, app, command, operator, variable};
use crate::agent::{Agent, AgentKind};

pub(super) fn of(agent: &Agent) -> Box<dyn TokenSource + '_> {
    let github = &agent.manifest.github;

    if let Some(login) = agent.operator_login() {
        Box::new(operator::OperatorsLogin(login))
    } else if let AgentKind::Account(account) = &agent.kind {
        Box::new(account::AccountsLogin(account))
    } else if let Some(app) = &github.app {
        Box::new(app::GitHubApp(app))
    } else if let Some(words) = github.token_command() {
        Box::new(command::TokenCommand(words))
    } else {
        Box::new(variable::TokenVariables::of(agent))
    }
}
