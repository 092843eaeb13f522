//! Which agent a folder belongs to. Each workspace is a file named after its path, so a lookup reads no list.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Reference;
use crate::failure::Result;
use crate::git::Repository;
use crate::state::State;
use crate::text;

#[derive(Serialize, Deserialize)]
struct Record {
    folder: String,
    agent: Reference,
}

fn record_name(folder: &Path) -> String {
    format!(
        "workspaces/{}.json",
        &text::digest([folder.as_os_str().as_encoded_bytes()])[..32]
    )
}

pub fn claim(state: &State, folder: &Path, agent: Reference) -> Result<()> {
    state.write(
        &record_name(folder),
        &Record {
            folder: text::from_os(folder),
            agent,
        },
    )
}

pub fn release(state: &State, folder: &Path) {
    state.remove(&record_name(folder));
}

pub fn release_all(state: &State, agent: &Reference) {
    for record in state
        .read_all::<Record>("workspaces")
        .iter()
        .filter(|record| record.agent == *agent)
    {
        release(state, &text::to_path(&record.folder));
    }
}

pub fn exactly(state: &State, folder: &Path) -> Result<Option<Reference>> {
    Ok(state
        .read::<Record>(&record_name(folder))?
        .map(|record| record.agent))
}

fn innermost(state: &State, folder: &Path) -> Result<Option<Reference>> {
    folder
        .ancestors()
        .find_map(|folder| exactly(state, folder).transpose())
        .transpose()
}

/// The agent of the innermost workspace that holds `folder`. A linked worktree counts as part of its main one.
pub fn holding(state: &State, folder: &Path) -> Result<Option<Reference>> {
    for folder in folder.ancestors() {
        if let Some(agent) = exactly(state, folder)? {
            return Ok(Some(agent));
        }
        // The repository must list the worktree in turn. Otherwise any `.git` file could lay claim to an agent.
        if let Some(linked) = Repository::with_top(folder).filter(Repository::is_listed_worktree)
            && let Some(agent) = innermost(state, &linked.common_path())?
        {
            return Ok(Some(agent));
        }
    }
    Ok(None)
}

/// Whether `folder` is in the work tree `top`, or in another worktree or a submodule of the same repository.
pub fn is_in_repository(folder: &Path, top: &Path) -> bool {
    let found = Repository::with_top(top).zip(Repository::of_work_tree_around(folder));
    found.is_some_and(|(outer, inner)| outer.includes(&inner))
}
