//! Sweeps: the uncommitted files that a command takes along, whoever wrote them.
//!
//! `git commit -a` sweeps in every tracked file, and `git stash -- src` those below `src`. Whose they are is for the
//! pipeline to find out.

use super::{Assessment, owned};
use crate::classify::DYNAMIC;
use crate::model::Location;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Taking {
    /// It stops nobody, but to name a file in `git add` is to claim it.
    Stage,
    Commit,
    Stash,
    Discard,
    SwitchAway,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Swept {
    Staged,
    /// Staged or not.
    Tracked,
    Untracked,
    All,
}

#[derive(Debug, Clone)]
pub struct Sweep {
    pub location: Location,
    pub taking: Taking,
    pub files: Swept,
    /// With none, it reaches the whole work tree.
    pub pathspecs: Vec<String>,
}

impl Assessment {
    /// A path that the shell has yet to compute is most likely one of the agent's own, so it is left out.
    pub(super) fn sweeps_up(
        &mut self,
        location: &Location,
        taking: Taking,
        files: Swept,
        pathspecs: &[&str],
    ) {
        let mut known = owned(pathspecs);
        known.retain(|pathspec| !pathspec.contains(DYNAMIC));
        if location.is_computed() || (known.is_empty() && !pathspecs.is_empty()) {
            return;
        }

        self.sweeps.push(Sweep {
            location: location.clone(),
            taking,
            files,
            pathspecs: known,
        });
    }
}
