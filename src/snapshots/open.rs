//! The steps that have begun and not yet ended, and which of them a change belongs to.
//!
//! Each has a file in `runtime/steps/`. Whoever takes a checkpoint gives its changes to one of these steps, or else to
//! nobody: they are then a person's, a watcher's, or those of a session that we do not know.

use serde::{Deserialize, Serialize};

use super::scope::{Root, Scope};
use super::slot::Slot;
use super::step::{Origin, Part, RemoteTip};
use crate::agent::session;
use crate::context;
use crate::failure::Result;
use crate::git::{Repository, is_per_worktree};
use crate::state::State;
use crate::text;

pub const DIRECTORY: &str = "runtime/steps";
/// Begins the id of a session that is only a host's.
pub const HOST_SESSION: &str = "host-";
/// Where nothing says whether its process lives, a step is taken to have ended after this long.
const LONGEST_SECONDS: u64 = 6 * 3600;

/// The kinds of step, from the weakest claim on a change to the strongest. [`OpenStep::owner`] relies on this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// All that a session does between its commands, where no hook reports its tool calls.
    Between,
    /// A tool call that a host's hook has reported.
    ToolCall,
    /// A call of the shim, or an undo.
    Command,
}

/// A step that has begun, with all that another process needs to record its changes or to end it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OpenStep {
    /// Its file's name.
    pub key: String,
    pub role: Role,
    pub origin: Origin,
    /// Where it is recorded. For a command inside a tool call, that and the origin are the tool call's.
    pub slot: Slot,
    /// It is a command inside a tool call, and so leaves it to that call to end the record.
    pub is_inside_another: bool,
    /// Our own session, which a host that was not started in one lacks.
    pub bound_session: Option<String>,
    /// The process that it cannot outlive.
    pub process: Option<String>,
    /// When it began, in microseconds since 1970.
    pub began: u64,
    pub roots: Vec<(Root, Scope)>,
    /// The absolute paths that were kept by themselves.
    pub kept: Vec<String>,
    /// The remotes' tips that it may replace, each with what takes its place.
    pub remote_tips: Vec<(Repository, RemoteTip, Option<String>)>,
}

/// The name of the open step that `session` calls `name`.
pub fn key(session: Option<&str>, name: &str) -> String {
    text::digest([session.unwrap_or(""), name])[..24].to_owned()
}

impl OpenStep {
    pub fn all(state: &State) -> Vec<Self> {
        let names = state
            .names(DIRECTORY)
            .into_iter()
            .filter(|name| !name.contains('.'));
        names.filter_map(|key| Self::find(state, &key)).collect()
    }

    pub fn find(state: &State, key: &str) -> Option<Self> {
        state.read(&format!("{DIRECTORY}/{key}")).ok()?
    }

    pub fn register(&self, state: &State) -> Result<()> {
        state.write(&format!("{DIRECTORY}/{}", self.key), self)
    }

    /// The file with what [`kept`](Self::kept) held before.
    pub fn kept_file(&self) -> String {
        format!("{DIRECTORY}/{}.kept", self.key)
    }

    pub fn unregister(&self, state: &State) {
        state.remove(&format!("{DIRECTORY}/{}", self.key));
        if !self.kept.is_empty() {
            state.remove(&self.kept_file());
        }
    }

    /// Whether its process is gone or, with none known, it has been open too long.
    pub fn is_dead(&self) -> bool {
        match self.process.as_deref().and_then(session::leader) {
            Some(process) => !process.is_running(),
            None => {
                self.role != Role::Between
                    && context::now().saturating_sub(self.origin.time) > LONGEST_SECONDS
            }
        }
    }

    pub fn scope_in(&self, root: &Root) -> Option<&Scope> {
        self.roots
            .iter()
            .find(|(own, _)| own == root)
            .map(|(_, scope)| scope)
    }

    /// The step that a change in `root` belongs to: that of the strongest role, then the one that is asking, then the
    /// latest. `asking` is the key of the step, or else the id of the session, that takes the checkpoint.
    pub fn owner<'a>(open: &'a [Self], root: &Root, asking: &str) -> Option<&'a Self> {
        let is_asking =
            |step: &Self| step.key == asking || step.bound_session.as_deref() == Some(asking);
        let there = open.iter().filter(|step| step.scope_in(root).is_some());
        there.max_by_key(|step| (step.role, is_asking(step), step.began))
    }
}

/// Takes out of `part` what a step with this scope cannot have done.
///
/// Worktrees share their refs, their stash and their settings. Where there are several, a step has changed only those
/// that its commands name, and the branch that it is on.
pub fn leave_out_others_history(part: &mut Part, scope: &Scope) {
    let is_alone = !part
        .repository
        .as_ref()
        .is_some_and(Repository::has_siblings);
    let may_move_any = is_alone && (scope.is_anything || scope.checks_out);
    let heads = part
        .head
        .iter()
        .flat_map(|head| [Some(&head.before), head.after.as_ref()])
        .flatten();
    let own: Vec<String> = heads
        .filter(|_| scope.moves_head())
        .filter_map(|head| head.branch.clone())
        .collect();
    let is_ours = |name: &str| {
        is_per_worktree(name)
            || own.iter().any(|branch| branch == name)
            || scope.names_ref(name)
            || (may_move_any && !name.starts_with("refs/remotes/"))
    };

    part.refs.retain(|name, _| is_ours(name));
    part.settings.retain(|key, _| {
        if scope.configures {
            return true;
        }
        match key
            .strip_prefix("branch.")
            .and_then(|rest| rest.rsplit_once('.'))
        {
            Some((branch, _)) => is_ours(&format!("refs/heads/{branch}")),
            None => is_alone || scope.is_anything || scope.checks_out,
        }
    });

    if !may_move_any && !scope.moves_stash() {
        part.stash_dropped.clear();
    }
    part.stash_added.retain(|entry| {
        let made_on = entry
            .message
            .strip_prefix("WIP on ")
            .or(entry.message.strip_prefix("On "));
        let branch = made_on
            .and_then(|rest| rest.split_once(':'))
            .map(|(branch, _)| format!("refs/heads/{branch}"));
        let is_made_here = branch.is_none_or(|branch| own.is_empty() || own.contains(&branch));
        may_move_any || (is_made_here && (scope.moves_stash() || scope.moves_head()))
    });
}
