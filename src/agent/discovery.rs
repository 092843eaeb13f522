//! Which agent a call belongs to: the one chosen, the session's, the workspace's, or none.

use std::path::PathBuf;

use super::installed;
use super::session::{self, Lookup, Session};
use super::workspaces::Workspace;
use super::{
    Agent, AgentKind, Choice, Reference, Search, accounts, embedded, manifest_file, workspaces,
};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::state::State;
use crate::text;

impl Agent {
    /// Fails only over a choice that cannot be honoured. Other trouble yields [`AgentKind::Unusable`].
    pub fn find(context: &Context, choice: &Choice, search: &Search) -> Result<Self> {
        let (state, session) = match session::current(context, search.lookup) {
            Ok(found) => found,
            Err(failure) => return Ok(Self::unusable(failure.clone(), Err(failure))),
        };
        let or_unusable = |found: Result<Self>| {
            found.unwrap_or_else(|failure| Self::unusable(failure, Ok(state.clone())))
        };

        let chosen = chosen_reference(context, &state, choice)?;
        if let Some(mut session) = session {
            if session.kind() == session::Kind::Unhooked {
                follow_directory(context, &state, &mut session);
            }
            let agent = match chosen {
                None => or_unusable(of_session(&state, &session)),
                Some(chosen) if chosen == session.agent => of_session(&state, &session)?,
                Some(_) => {
                    return Err(Failure::refused(
                        "this session is bound to one agent, and cannot act as another",
                    )
                    .hint("instead", "leave out --agent and --account"));
                }
            };
            return Ok(agent.in_session(session));
        }

        if let Some(reference) = chosen {
            let here = context.folder.as_deref();
            let workspace = here.and_then(|it| workspaces::around(&state, it).ok()?);
            return load(&state, &reference, workspace.as_ref());
        }
        let agent = or_unusable(of_directory(context, &state, search));
        Ok(match (&agent.kind, choice) {
            (AgentKind::Nobody, Choice::ImplicitOrEmbedded) => Self::embedded(&state),
            (AgentKind::Nobody, _) if super::variables::gateway_placeholder(context).is_some() => {
                Self::embedded(&state)
            }
            _ => agent,
        })
    }

    /// For operator commands that need an agent: where there is no manifest at all, the embedded one.
    pub fn find_or_default(context: &Context, choice: &Choice) -> Result<Self> {
        let agent = Self::find(context, &choice.or_embedded(), &Search::default())?;
        match agent.kind {
            AgentKind::Unusable(failure) => Err(failure),
            _ => Ok(agent),
        }
    }
}

fn chosen_reference(
    context: &Context,
    state: &State,
    choice: &Choice,
) -> Result<Option<Reference>> {
    Ok(match choice {
        Choice::Implicit | Choice::ImplicitOrEmbedded => None,
        Choice::Agent(id) if id == embedded::ID && !installed::exists(state, id) => {
            Some(Reference::Default)
        }
        Choice::Agent(id) => Some(Reference::Installed(id.clone())),
        Choice::Account(name) => Some(accounts::reference(context, name)?),
        Choice::Exactly(reference) => Some(reference.clone()),
    })
}

fn of_session(state: &State, session: &Session) -> Result<Agent> {
    if let Some(accepted) = &session.choices.manifest {
        return Ok(Agent::accepted(accepted.clone(), state));
    }

    let clone = session.workspace.as_deref().map(text::to_path);
    let workspace = clone.and_then(|it| workspaces::exactly(state, &it).ok()?);
    load(state, &session.agent, workspace.as_ref())
}

/// A session that began nowhere takes the agent of the workspace that each line begins in.
fn follow_directory(context: &Context, state: &State, session: &mut Session) {
    let start = context
        .path_variable(session::LINE_START_VARIABLE)
        .or(context.folder.clone());
    let Some(workspace) = start.and_then(|it| workspaces::around(state, &it).ok()?) else {
        return;
    };

    if let Ok(agent) = load(state, &workspace.agent, Some(&workspace)) {
        session.choices.give_way_to(&agent.manifest);
    }
    session.agent = workspace.agent;
    session.workspace = Some(workspace.folder);
}

/// An installed agent works in `workspace`, if that is one of its own.
fn load(state: &State, reference: &Reference, workspace: Option<&Workspace>) -> Result<Agent> {
    Ok(match reference {
        Reference::Default => Agent::embedded(state),
        Reference::Installed(id) => {
            let mut accepted = installed::load(state, id)?;
            if let Some(workspace) = workspace.filter(|it| it.agent == *reference) {
                accepted.agent.move_to(workspace);
            }
            Agent::accepted(accepted, state)
        }
        Reference::Account { file, session } => {
            let (account, manifest) = accounts::load(file, session)?;
            Agent::new(AgentKind::Account(account), manifest, state)
        }
    })
}

fn of_directory(context: &Context, state: &State, search: &Search) -> Result<Agent> {
    let mut directories: Vec<PathBuf> = context.folder.iter().cloned().collect();
    directories.extend(search.elsewhere.and_then(|it| it.canonicalize().ok()));

    for directory in &directories {
        if let Some(workspace) = workspaces::around(state, directory)? {
            return load(state, &workspace.agent, Some(&workspace));
        }
    }

    let nobody = Agent::new(AgentKind::Nobody, embedded::nobody(), state);
    if search.lookup == Lookup::Quick {
        return Ok(nobody);
    }

    if let Some(file) = directories.iter().find_map(|it| manifest_file::nearest(it)) {
        return Err(Failure::setup(format!(
            "{} is not installed, so only git's reads run here",
            file.display()
        ))
        .hint(
            "operator",
            "read it, then run `agent-system install` in that workspace",
        ));
    }
    // With no directory to go by, this could be any agent's call.
    if directories.is_empty() {
        context.folder()?;
    }
    Ok(nobody)
}
