//! Other sessions than our own: what they are called, whether they are live, and acting for one that has ended.

use std::cell::OnceCell;

use super::choices::OperatorLogin;
use super::session::{self, Session};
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

/// The live sessions. They are looked for only when first asked about.
pub struct LiveSessions<'a> {
    state: &'a State,
    sessions: OnceCell<Vec<Session>>,
}

impl<'a> LiveSessions<'a> {
    pub fn of(state: &'a State) -> Self {
        Self {
            state,
            sessions: OnceCell::new(),
        }
    }

    pub fn find(&self, id: &str) -> Option<&Session> {
        let sessions = self.sessions.get_or_init(|| Session::live(self.state));
        sessions.iter().find(|session| session.id == id)
    }

    /// `None` where nothing can tell: for a shell that `shellenv` has bound, and for a host that is in no session of ours.
    pub fn is_live(&self, id: &str) -> Option<bool> {
        if self.find(id).is_some() {
            return Some(true);
        }
        let session = Session::find(self.state, id)?;
        session.is_bound_by_process_tree().then_some(false)
    }
}

/// The line for a session that starts where others are live.
pub fn others_here(state: &State, session: &Session) -> Option<String> {
    let place = |it: &Session| it.start_repository.clone().or(it.start_directory.clone());
    let mut others = Session::live(state);
    others.retain(|other| {
        other.id != session.id && place(other).is_some() && place(other) == place(session)
    });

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
