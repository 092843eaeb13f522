//! Further clones of a project whose manifest the operator has accepted. They need no acceptance of their own.

use std::path::{Path, PathBuf};

use crate::agent::{Agent, Reference, installed, manifest_file, workspaces};
use crate::context::Context;
use crate::failure::Result;
use crate::state::State;
use crate::{git, text};

/// The manifest of the working directory, if that has yet to be accepted. A further clone is given to its agent first.
pub fn unaccepted_manifest(context: &Context, state: &State) -> Result<Option<PathBuf>> {
    let Some(here) = &context.folder else {
        return Ok(None);
    };
    if workspaces::around(state, here)?.is_some() {
        return Ok(None);
    }

    match manifest_file::nearest(here) {
        Some(file) if !adopt(context, state, &file)? => Ok(Some(file)),
        _ => Ok(None),
    }
}

/// Anyone can copy a manifest, and its paths start at the workspace. So it must come from the same `origin`.
fn adopt(context: &Context, state: &State, file: &Path) -> Result<bool> {
    let Ok(manifest) = manifest_file::read(file) else {
        return Ok(false);
    };
    let Ok(accepted) = installed::load(state, &manifest.agent.id) else {
        return Ok(false);
    };

    let (first, clone) = (
        text::to_path(&accepted.agent.workspace),
        manifest_file::workspace_of(file),
    );
    let reference = Reference::Installed(accepted.agent.id.clone());
    let agent = Agent::accepted(accepted, state);
    if !git::have_one_origin(context, &agent, [&first, clone]) {
        return Ok(false);
    }

    let origins = git::origins(context, &agent, clone)?.unwrap_or_default();
    workspaces::claim(state, clone, reference, Some(origins))?;
    Ok(true)
}
