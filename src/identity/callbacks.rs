//! What git calls back into: its credential helper and its ssh command.
//!
//! Both are this binary, as `agent-system credential-helper` and `agent-system ssh-helper`. The shim names the agent
//! in the environment of the git that it starts, and the callbacks inherit that. In a session, a git that went past
//! the shim has the same callbacks but no agent, so they turn it away.

use std::io::{self, Read};

use secrecy::ExposeSecret;
use shim::ProcessId;

use super::{Variables, ssh};
use crate::agent::variables::HANDED_TO_GIT;
use crate::agent::{Agent, Choice, Reference, Search, session};
use crate::context::{self, Context};
use crate::credentials::{self, Access, AllowedStep, Credentials, Step, Token, broker};
use crate::failure::{Failure, Result};
use crate::{git, state, text};

/// The agent that git was started for, as JSON.
const AGENT_VARIABLE: &str = "AGENT_SYSTEM_AGENT";
/// The agent's ssh key files as a JSON list, where the shim has loaded them before a transfer.
pub(super) const KEYS_VARIABLE: &str = "AGENT_SYSTEM_SSH_FILES";
/// Set where the call cannot push. git itself does not say what it wants a password for.
pub(super) const ONLY_READS_VARIABLE: &str = "AGENT_SYSTEM_GIT_ONLY_READS";
/// The directory that a clone makes. Its configuration can choose the ssh, and git starts that elsewhere.
pub(super) const CLONE_VARIABLE: &str = "AGENT_SYSTEM_GIT_CLONE";

/// The state's directory for the files of [`rejection_marker`].
const REJECTIONS: &str = "runtime/rejections";
const MAX_QUESTION: u64 = 64 * 1024;

/// The shell command that runs this binary's subcommand `name`.
fn own_command(name: &str) -> Result<String> {
    let binary = text::quoted(&text::from_os(context::own_path()?));
    Ok(format!("{binary} {name}"))
}

/// The value for `credential.helper`.
pub(super) fn credential_helper() -> Result<String> {
    Ok(format!("!{}", own_command("credential-helper")?))
}

/// The variables that make us git's ssh, and tell the callbacks whose git it is. With no agent they turn it away.
pub(super) fn variables(context: &Context, agent: Option<&Agent>) -> Result<Variables> {
    let variant = context.variable("GIT_SSH_VARIANT").unwrap_or("ssh");
    let usual = git::ssh::inherited_command(context);
    let reference = agent.map(|agent| serde_json::json!(agent.reference()).to_string());

    let mut variables = vec![
        ("GIT_SSH_COMMAND", Some(own_command(git::ssh::CALLBACK)?)),
        ("GIT_SSH_VARIANT", Some(variant.to_owned())),
        (git::ssh::USUAL_VARIABLE, usual.map(str::to_owned)),
        (AGENT_VARIABLE, reference),
        (HANDED_TO_GIT, None),
        (KEYS_VARIABLE, None),
        (CLONE_VARIABLE, None),
    ];
    if let Some(Ok(state)) = agent.map(Agent::state) {
        variables.push((state::HOME_VARIABLE, Some(text::from_os(&state.root))));
    }
    Ok(variables)
}

/// Whether git was started by the shim, for some agent.
fn is_guarded(context: &Context) -> bool {
    context.variable(AGENT_VARIABLE).is_some()
}

/// The agent that the shim started git for. For a git past the shim, the one that is found implicitly.
fn calling_agent(context: &Context) -> Result<Agent> {
    let named = context.variable(AGENT_VARIABLE).unwrap_or("null");
    let reference: Option<Reference> = serde_json::from_str(named)
        .map_err(|_| Failure::refused("this command is only for git to call"))?;

    let choice = reference.map_or(Choice::Implicit, Choice::Exactly);
    Agent::find(context, &choice, &Search::default())
}

/// The step under which a callback may load credentials: for writing, unless the shim said that the call only reads.
fn callback<'a>(context: &'a Context, agent: &'a Agent) -> AllowedStep<'a> {
    let access = match context.variable(ONLY_READS_VARIABLE) {
        Some(_) => Access::Read,
        None => Access::Write,
    };
    AllowedStep::new(Step::CallbackFromGit(access), context, agent)
}

fn past_the_shim() -> Failure {
    Failure::refused("this git went past the shim, and gets no credential for GitHub")
        .hint("instead", "call `git` by name, not by its path")
}

/// The ssh callback. It hands over to ssh: with only the agent's keys for GitHub, and as the operator has it for any
/// other host.
pub fn ssh(context: &Context, args: &[String]) -> Result<()> {
    let agent = calling_agent(context)?;
    let route = ssh::Route::of(context, &agent, args)?;
    let host = agent.github_host();
    if !is_guarded(context) && host.with_known_others().iter().any(|it| route.leads_to(it)) {
        return Err(past_the_shim());
    }
    // Under `--as-me` the operator's own ssh signs in to GitHub too.
    if !route.leads_to(&host) || agent.operator_login().is_some() {
        return Err(route.into_usual_command().hand_over());
    }

    let step = callback(context, &agent);
    Err(route
        .into_agents_command(&Credentials::of(&step))?
        .hand_over())
}

/// The credential helper: returns what to print for git's `action` (`get`, `store` or `erase`). It never stores
/// anything, and where it has no answer it tells git to stop asking, so that neither askpass nor a prompt gets a turn.
pub fn credential(context: &Context, action: &str) -> String {
    if action == "erase" {
        // Nothing can be done about a failure here, and git ignores it.
        let _ = note_rejection(context);
    }
    if action != "get" {
        return String::new();
    }

    match token_for_git(context) {
        Ok(token) => format!(
            "username=x-access-token\npassword={}\n",
            token.secret().expose_secret()
        ),
        Err(failure) => {
            failure.report();
            "quit=1\n".to_owned()
        }
    }
}

/// The agent's token, if the question on stdin comes from a transfer to the agent's host by a git that the shim
/// started.
fn token_for_git(context: &Context) -> Result<Token> {
    let question = read_description()?;
    if !is_guarded(context) {
        return Err(past_the_shim());
    }
    let agent = calling_agent(context)?;
    let host = agent.github_host();
    if !host.takes_git_token(&format!(
        "{}://{}",
        field(&question, "protocol"),
        field(&question, "host")
    )) {
        let address = format!("https://{}", host.name());
        return Err(
            Failure::refused(format!("the agent's token goes only to {address}")).fix(format!(
                "if the repository is there, give its remote a URL that begins with {address}/"
            )),
        );
    }
    if !is_asked_by_transport() {
        return Err(Failure::refused(
            "the agent's token is given only to git's own transfers (git.credential.show)",
        ));
    }

    if rejection_marker()
        .is_some_and(|marker| agent.state().is_ok_and(|it| it.path(&marker).exists()))
    {
        let source = credentials::describe_source(&agent);
        return Err(
            Failure::setup(format!("GitHub rejected the token in {source}"))
                .fix("it may have expired, or lack access to this repository"),
        );
    }

    if let Some(loaded) = context.variable(HANDED_TO_GIT)
        && let Some(token) = Token::parse(&loaded.into(), HANDED_TO_GIT)?
    {
        return Ok(token);
    }
    Credentials::of(&callback(context, &agent)).token()
}

/// Handles `erase`, which git sends after a 401. The broker must then drop the token, and LFS, which would ask again
/// without end, must get no further answer.
fn note_rejection(context: &Context) -> Result<()> {
    let description = read_description()?;
    if let Some(token) = Token::parse(&field(&description, "password").into(), "git's message")? {
        broker::forget(context, &token);
    }

    if let Some(marker) = rejection_marker() {
        let state = session::state(context)?;
        state.sweep(REJECTIONS, 24 * 3600);
        state.write_bytes(&marker, b"")?;
    }
    Ok(())
}

/// The name of the state's file that exists once the git-lfs above us has had a 401. `None` if git-lfs is not our
/// caller.
fn rejection_marker() -> Option<String> {
    let mut callers = ProcessId::ancestry().take(5);
    let lfs = callers.find(|process| process.name().as_deref() == Some("git-lfs"))?;
    Some(format!("{REJECTIONS}/{}", session::process_key(lfs)))
}

/// The `NAME=value` lines that git sends.
fn read_description() -> Result<String> {
    let mut description = Vec::new();
    io::stdin()
        .take(MAX_QUESTION)
        .read_to_end(&mut description)
        .map_err(|error| Failure::failed(format!("cannot read git's question: {error}")))?;
    Ok(text::from_bytes(&description))
}

fn field<'a>(description: &'a str, name: &str) -> &'a str {
    let mut fields = description.lines().filter_map(|line| line.split_once('='));
    fields
        .find(|(key, _)| *key == name)
        .map_or("", |(_, value)| value)
}

/// Whether our caller is one of git's HTTP transports, or LFS. A hook inherits this helper too, and its `git credential
/// fill` would print the token. LFS asks by that same command, and is let through.
fn is_asked_by_transport() -> bool {
    let is_shell = |name: &String| ["sh", "dash", "bash"].contains(&name.as_str());
    let callers: Vec<String> = ProcessId::ancestry()
        .skip(1)
        .take(4)
        .filter_map(ProcessId::name)
        .skip_while(is_shell)
        .collect();

    let callers: Vec<&str> = callers.iter().map(String::as_str).collect();
    match callers[..] {
        // Where processes cannot be seen, a transfer must still work.
        [] | ["git", "git-lfs", ..] => true,
        [caller, ..] => caller.starts_with("git-remote-") || caller.starts_with("git-http-"),
    }
}
