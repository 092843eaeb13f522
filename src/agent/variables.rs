//! Which variables are an agent's own, and which it must never see.

use manifest_schema::{Manifest, Piece, Resolvable, SetValue, is_onepassword_credential};

use super::operator_login::OperatorLogin;
use super::{Agent, AgentKind};
use crate::context::Context;
use crate::failure::Result;
use crate::model::GitHubHost;
use crate::secrets::{self, Masker};
use crate::state::{State, VERSION};

/// Lines of `NAME AGENT`. It is text because every call reads it, however many agents there are.
const DECLARED: &str = "credential-variables";
pub const GH_TOKENS: [&str; 4] = [
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
];
/// Holds the token that a transfer has loaded, for git's callbacks.
pub const HANDED_TO_GIT: &str = "AGENT_SYSTEM_GIT_TOKEN";

/// Set behind a gateway. It holds the placeholder.
pub const GATEWAY: &str = "AGENT_SYSTEM_GATEWAY";
/// Set only in a box, which shares no session with its gateway.
pub const GATEWAY_SOCKET: &str = "AGENT_SYSTEM_GATEWAY_SOCKET";
/// No token that GitHub accepts begins so.
pub const PLACEHOLDER_START: &str = "gateway-";

/// What stands for the token, if this process runs behind a gateway.
pub fn gateway_placeholder(context: &Context) -> Option<&str> {
    context
        .variable(GATEWAY)
        .filter(|it| it.starts_with(PLACEHOLDER_START))
}

/// Where its token is looked for, in order.
pub fn of_token(manifest: &Manifest) -> Vec<&str> {
    let github = &manifest.github;
    if github.app.is_some() || github.token_command().is_some() {
        return Vec::new();
    }

    match github.token.as_deref() {
        Some(name) => vec![name],
        None => GitHubHost::of(manifest).token_variables().into(),
    }
}

/// The variable that holds its App's key, which only the broker may keep.
fn of_app_key(manifest: &Manifest) -> Option<&str> {
    manifest
        .github
        .app
        .as_ref()?
        .private_key
        .from_environment
        .as_deref()
}

/// The variables that hold its token and keys, and those that `set` copies into them.
pub fn of_credentials(manifest: &Manifest) -> Vec<&str> {
    let mut names = of_token(manifest);
    names.extend(of_app_key(manifest));
    names.extend(
        manifest
            .git
            .ssh
            .private_keys
            .iter()
            .filter_map(|key| key.from_environment.as_deref()),
    );
    names.extend(
        manifest
            .git
            .signing
            .iter()
            .filter_map(|signing| signing.key.as_deref()),
    );
    with_sources(manifest, names)
}

/// `names`, and the variables that `set` copies into them.
fn with_sources<'a>(manifest: &'a Manifest, mut names: Vec<&'a str>) -> Vec<&'a str> {
    let mut sources = Vec::new();
    for (name, value) in &manifest.environment.set {
        if names.contains(&&**name)
            && let SetValue::Template(template) = value
            && let [Piece::Text(""), Piece::Variable(source), Piece::Text("")] =
                template.pieces()[..]
        {
            sources.push(source);
        }
    }

    names.extend(sources);
    names
}

pub fn of_identity(manifest: &Manifest) -> Vec<&str> {
    let (agent, git) = (&manifest.agent, &manifest.git);
    let fields = [
        &agent.name,
        &agent.email,
        &git.name,
        &git.email,
        &manifest.github.username,
    ];
    fields
        .into_iter()
        .filter_map(|field| {
            if let Some(Resolvable::Variable(from)) = field {
                Some(&*from.from_environment)
            } else {
                None
            }
        })
        .collect()
}

/// Records the credential variables of the agent `id`. The caller holds the install lock.
pub fn declare(state: &State, id: &str, names: &[&str]) -> Result<()> {
    let old = state.read_bytes(DECLARED)?.unwrap_or_default();
    let old = String::from_utf8_lossy(&old);
    let others = entries(&old).filter(|(_, agent)| *agent != id);
    let lines: String = others
        .chain(names.iter().map(|name| (*name, id)))
        .map(|(name, agent)| format!("{name} {agent}\n"))
        .collect();
    state.write_bytes(DECLARED, format!("#version={VERSION}\n{lines}").as_bytes())
}

fn entries(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.split_once(' '))
}

/// The declared variables that are set in this process, each with whether this agent declared it.
fn declared_here(agent: &Agent, context: &Context) -> Result<Vec<(String, bool)>> {
    let bytes = agent.state()?.read_bytes(DECLARED)?.unwrap_or_default();
    let own = if let AgentKind::Installed(installed) = &agent.kind {
        installed.id.as_str()
    } else {
        ""
    };
    let text = String::from_utf8_lossy(&bytes);
    Ok(entries(&text)
        .filter(|(name, _)| context.variables.contains_key(*name))
        .map(|(name, id)| (name.to_owned(), id == own))
        .collect())
}

/// The variables of this process that must reach neither the agent's session nor its children.
pub fn withheld(agent: &Agent, context: &Context) -> Vec<String> {
    // Unreadable state has already stopped everything but local reads.
    let declared = declared_here(agent, context).unwrap_or_default();
    let mut own: Vec<&str> = declared
        .iter()
        .filter(|(_, own)| *own)
        .map(|(name, _)| name.as_str())
        .collect();
    match agent.kind {
        AgentKind::Default | AgentKind::Nobody => own.extend(&GH_TOKENS[..2]),
        // One that is only for this session has declared nothing.
        AgentKind::Installed(_) => own.extend(of_credentials(&agent.manifest)),
        AgentKind::Account(_) | AgentKind::Unusable(_) => {}
    }
    // The operator's token is in no variable of the session, and the agent's own is not used.
    if agent.operator_login().is_some() {
        own.clear();
    }
    let app_key = of_app_key(&agent.manifest).map(|name| with_sources(&agent.manifest, vec![name]));
    let is_copy_of_operators = |name: &str| match agent.operator_login() {
        Some(OperatorLogin::Variable(source)) => context
            .variable(source)
            .is_some_and(|it| context.variable(name) == Some(it)),
        _ => false,
    };
    let is_foreign = |name: &&String| {
        let credential = GH_TOKENS.contains(&name.as_str())
            || declared.iter().any(|(declared, _)| declared == *name);
        let is_app_key = app_key
            .as_ref()
            .is_some_and(|it| it.contains(&name.as_str()));
        is_onepassword_credential(name)
            || is_app_key
            || is_copy_of_operators(name)
            || (credential && !own.contains(&name.as_str()))
    };
    context
        .variables
        .keys()
        .filter(is_foreign)
        .cloned()
        .collect()
}

/// The GitHub tokens in gh's own variables and in those that are [`withheld`], each after its variable's name.
pub fn github_tokens<'a>(agent: &Agent, context: &'a Context) -> Vec<(String, &'a str)> {
    let mut names = withheld(agent, context);
    names.extend(GH_TOKENS.map(str::to_owned));

    let mut tokens = Vec::new();
    for name in names {
        if let Some(value) = context.variable(&name)
            && !secrets::github_tokens_in(value).is_empty()
        {
            tokens.push((name, value));
        }
    }
    tokens
}

/// Whether reading the variable `name` could show a secret.
pub fn is_secret(agent: &Agent, context: &Context, name: &str) -> bool {
    secrets::is_secret_name(name)
        || context.variable(name).is_some_and(secrets::holds_secret)
        || of_credentials(&agent.manifest).contains(&name)
        || declared_here(agent, context).map_or(true, |declared| {
            declared.iter().any(|(declared, _)| declared == name)
        })
}

/// The secrets that this process was started with.
pub fn secret_values<'a>(agent: &Agent, context: &'a Context) -> Vec<&'a str> {
    // Unreadable state has already stopped everything but local reads.
    let declared = declared_here(agent, context).unwrap_or_default();
    let credentials = of_credentials(&agent.manifest);
    let is_secret = |name: &String| {
        secrets::is_secret_name(name)
            || credentials.contains(&name.as_str())
            || declared.iter().any(|(declared, _)| declared == name)
    };
    context
        .variables
        .iter()
        .filter(|(name, _)| is_secret(name))
        .map(|(_, value)| value.as_str())
        .collect()
}

pub fn masker(agent: &Agent, context: &Context) -> Masker {
    Masker::new(secret_values(agent, context))
}

/// For text of the operator's, which belongs to no one agent.
pub fn masker_for_any_agent(state: &State, context: &Context) -> Masker {
    masker(&Agent::embedded(state), context)
}
