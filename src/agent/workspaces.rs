//! Which agent a folder belongs to. Each workspace is a file named after its path, so a lookup reads no list.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Reference;
use crate::failure::Result;
use crate::state::{Links, State};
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
    holding_below(state, folder, Some(folder))
}

/// The same, when `top` is known to be the nearest folder that can have a `.git`.
pub fn holding_below(
    state: &State,
    folder: &Path,
    top: Option<&Path>,
) -> Result<Option<Reference>> {
    for folder in folder.ancestors() {
        let may_be_linked =
            top.is_some_and(|top| folder.as_os_str().len() <= top.as_os_str().len());
        let through_main =
            || innermost(state, &may_be_linked.then(|| main_repository(folder))??).transpose();
        if let Some(agent) = exactly(state, folder).transpose().or_else(through_main) {
            return agent.map(Some);
        }
    }
    Ok(None)
}

/// The repository of a linked worktree. The files are read directly, since a local read may start no process.
fn main_repository(folder: &Path) -> Option<PathBuf> {
    let own = linked_git_folder(folder)?;
    // The repository must list the worktree in turn. Otherwise any `.git` file could lay claim to an agent.
    let listed = own
        .join(
            fs::read_to_string(own.join("gitdir"))
                .ok()?
                .trim_end_matches('\n'),
        )
        .canonicalize()
        .ok()?;
    (listed == folder.join(".git"))
        .then(|| common_folder(&own))?
        .canonicalize()
        .ok()
}

/// The git directory that a `.git` file in `folder` names.
pub fn linked_git_folder(folder: &Path) -> Option<PathBuf> {
    let link = crate::state::read_user_file(&folder.join(".git"), 8192, Links::Refuse).ok()?;
    Some(
        folder.join(
            link.strip_prefix("gitdir: ")?
                .trim_end_matches(['\n', '\r']),
        ),
    )
}

fn common_folder(git_folder: &Path) -> PathBuf {
    git_folder.join(
        fs::read_to_string(git_folder.join("commondir"))
            .unwrap_or_default()
            .trim_end(),
    )
}

/// The shared `.git` folder of the work tree `top`, found without starting git.
pub fn git_folder(top: &Path) -> PathBuf {
    linked_git_folder(top).map_or_else(|| top.join(".git"), |own| common_folder(&own))
}

/// Whether `folder` is in the work tree `top`, or in another worktree or a submodule of the same repository.
pub fn is_in_repository(folder: &Path, top: &Path) -> bool {
    let Ok(repository) = git_folder(top).canonicalize() else {
        return false;
    };

    let own_top = folder.ancestors().find(|above| above.join(".git").exists());
    own_top
        .and_then(|top| git_folder(top).canonicalize().ok())
        .is_some_and(|own| own.starts_with(repository))
}
