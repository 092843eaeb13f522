//! Which agent a folder belongs to. Each workspace is a file named after its path, so a lookup reads no list.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Reference;
use crate::failure::Result;
use crate::git::Repository;
use crate::state::State;
use crate::text;

/// A folder that belongs to an agent. Each clone of a project is one.
#[derive(Serialize, Deserialize)]
pub struct Workspace {
    pub folder: String,
    pub agent: Reference,
    /// What `origin` in `github.repositories` stood for there, when it was claimed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origins: Option<Vec<String>>,
}

fn record_name(folder: &Path) -> String {
    format!(
        "workspaces/{}.json",
        &text::digest([folder.as_os_str().as_encoded_bytes()])[..32]
    )
}

pub fn claim(
    state: &State,
    folder: &Path,
    agent: Reference,
    origins: Option<Vec<String>>,
) -> Result<()> {
    let workspace = Workspace {
        folder: text::from_os(folder),
        agent,
        origins,
    };
    state.write(&record_name(folder), &workspace)
}

pub fn release(state: &State, folder: &Path) {
    state.remove(&record_name(folder));
}

pub fn release_all(state: &State, agent: &Reference) {
    for workspace in all(state).iter().filter(|it| it.agent == *agent) {
        release(state, &text::to_path(&workspace.folder));
    }
}

pub fn has_any(state: &State, agent: &Reference) -> bool {
    all(state).iter().any(|workspace| workspace.agent == *agent)
}

pub fn all(state: &State) -> Vec<Workspace> {
    state.read_all("workspaces")
}

pub fn exactly(state: &State, folder: &Path) -> Result<Option<Workspace>> {
    state.read(&record_name(folder))
}

fn innermost(state: &State, folder: &Path) -> Result<Option<Workspace>> {
    folder
        .ancestors()
        .find_map(|folder| exactly(state, folder).transpose())
        .transpose()
}

/// The agent of the workspace [`around`] `folder`.
pub fn holding(state: &State, folder: &Path) -> Result<Option<Reference>> {
    Ok(around(state, folder)?.map(|workspace| workspace.agent))
}

/// The innermost workspace that holds `folder`. A linked worktree counts as part of its main one.
pub fn around(state: &State, folder: &Path) -> Result<Option<Workspace>> {
    for folder in folder.ancestors() {
        if let Some(workspace) = exactly(state, folder)? {
            return Ok(Some(workspace));
        }
        // The repository must list the worktree in turn. Otherwise any `.git` file could lay claim to an agent.
        if let Some(linked) = Repository::with_top(folder).filter(Repository::is_listed_worktree)
            && let Some(workspace) = innermost(state, &linked.common_path())?
        {
            return Ok(Some(workspace));
        }
    }
    Ok(None)
}

/// Whether `folder` is in the work tree `top`, or in another worktree or a submodule of the same repository.
pub fn is_in_repository(folder: &Path, top: &Path) -> bool {
    let found = Repository::with_top(top).zip(Repository::of_work_tree_around(folder));
    found.is_some_and(|(outer, inner)| outer.includes(&inner))
}
