//! Other sessions than our own: what they are called, whether they are live, and acting for one that has ended.

use super::operator_login::OperatorLogin;
use super::session::{self, Kind, Session};
use super::{Choice, Reference};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::model::GitHubHost;
use crate::state::State;
use crate::text;

/// A session's id is too long to type.
pub fn short_id(id: &str) -> String {
    text::digest([id])[..6].to_owned()
}

impl Session {
    /// Live or not.
    pub fn find(state: &State, id: &str) -> Option<Self> {
        session::read(state, id).ok()?
    }

    /// What `run --name` called it, or else its agent.
    pub fn name(&self) -> String {
        match &self.choices.author {
            Some(author) => author.name.clone(),
            None => self.agent.name(),
        }
    }

    /// Such as `Docsbot (3f9a1c)`.
    pub fn label(&self) -> String {
        format!("{} ({})", self.name(), short_id(&self.id))
    }
}

/// `None` where nothing can tell, as for a shell that `shellenv` has bound.
pub fn liveness(state: &State, id: &str) -> Option<bool> {
    if session::is_live(state, id) {
        return Some(true);
    }
    (session::has_ended(state, id) || state.path(&end_marker(id)).exists()).then_some(false)
}

fn end_marker(id: &str) -> String {
    format!("sessions/{id}/ended")
}

/// For those who cannot see the session's process.
pub fn mark_as_ended(state: &State, session: &Session) -> Result<()> {
    state.write_bytes(&end_marker(&session.id), b"")
}

/// The session `id`, if it is live. A sandbox hides every process outside it, even that of our `own` session. From
/// there, a session is live until it is known to have ended.
pub fn live_session(state: &State, id: &str, own: Option<&Session>) -> Option<Session> {
    let is_in_sandbox = || own.is_some_and(|own| own.kind() != Kind::Shell && !own.is_live(state));
    match liveness(state, id) {
        Some(true) => Session::find(state, id),
        None if is_in_sandbox() => Session::find(state, id).filter(|it| it.kind() != Kind::Shell),
        _ => None,
    }
}

/// The line for a session that starts where others are live.
pub fn others_here(state: &State, session: &Session) -> Option<String> {
    let place = session.start_place()?;
    let mut others = Session::live(state);
    others.retain(|other| other.id != session.id && other.start_place() == Some(place));

    let labels: Vec<String> = others.iter().map(Session::label).collect();
    (!labels.is_empty()).then(|| {
        format!(
            "another session is live in this directory: {}. Commit and stash only your own paths, or take a \
             worktree with `git worktree add`",
            text::some_of(&labels)
        )
    })
}

/// For the operator's commands that work as an agent did: the context and the choice that give a call that agent, with
/// all that was chosen for its session.
pub fn acting_as(
    context: &Context,
    state: &State,
    session: Option<&str>,
    agent: Option<&Reference>,
) -> Result<(Context, Choice)> {
    let mut context = context.clone();
    let Some(id) = session else {
        return Ok((
            context,
            agent.cloned().map_or(Choice::Implicit, Choice::Exactly),
        ));
    };

    let session = Session::find(state, id).ok_or_else(|| {
        Failure::failed(format!(
            "the session {} is no longer on record, so nothing can be done as its agent",
            short_id(id)
        ))
    })?;
    let record = text::from_os(state.path(&session.record_name()));
    context.replace_variable(session::VARIABLE, Some(record));

    // A token that the operator has exported since would be taken for another login than the one that they lent.
    if let Some(OperatorLogin::Stored { .. }) = session.choices.operator {
        for name in GitHubHost::default().token_variables() {
            context.replace_variable(name, None);
        }
    }
    Ok((context, Choice::Implicit))
}
