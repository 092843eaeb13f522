//! Installed agents: a workspace, and the copy of its manifest that the operator accepted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use manifest_schema::{Id, Manifest, Piece, SetValue, VariableName};
use serde::{Deserialize, Serialize};

use super::workspaces::Workspace;
use super::{Reference, manifest_file, variables, workspaces};
use crate::failure::{Failure, Result};
use crate::state::State;
use crate::text;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Installed {
    pub id: String,
    pub workspace: String,
    /// Relative to the workspace.
    pub file: String,
    /// Of the whole manifest's meaning.
    digest: String,
    /// The part of `environment.set` that only points at values, and so can be stored.
    #[serde(default)]
    references: BTreeMap<VariableName, SetValue>,
    /// Whether credentials can be had without the rest of `environment.set`. Release 0.1.0 did not record it.
    #[serde(default)]
    is_enough: bool,
    /// What `origin` in `github.repositories` stood for in the workspace, when it was installed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub origins: Vec<String>,
    /// Set if `workspace` is a further clone: the one that it was installed in.
    #[serde(skip)]
    pub first_workspace: Option<String>,
}

/// A manifest as the operator accepted it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Accepted {
    pub agent: Installed,
    /// Without the values of `environment.set`, which may be secrets, except those that make up the commit identity.
    pub manifest: Manifest,
}

impl Accepted {
    /// All of it that is stored.
    pub fn with_references(&self) -> Manifest {
        let mut manifest = self.manifest.clone();
        manifest
            .environment
            .set
            .extend(self.agent.references.clone());
        manifest
    }

    /// `manifest` was read from `file`.
    pub fn new(file: &Path, manifest: &Manifest) -> Self {
        let identity = variables::of_identity(manifest);
        let mut stored = manifest.clone();
        let set = &mut stored.environment.set;
        set.retain(|name, _| identity.contains(&&**name));

        Self {
            agent: describe(file, manifest),
            manifest: stored,
        }
    }
}

fn record_name(id: &str) -> String {
    format!("agents/{id}/agent.json")
}

fn digest(manifest: &Manifest) -> String {
    let mut meaning = serde_json::json!(manifest);
    meaning.sort_all_objects();
    text::digest([meaning.to_string()])
}

pub fn exists(state: &State, id: &str) -> bool {
    id.parse::<Id>().is_ok() && state.path(&record_name(id)).exists()
}

pub fn load(state: &State, id: &str) -> Result<Accepted> {
    let record: Option<Accepted> = if id.parse::<Id>().is_ok() {
        state.read(&record_name(id))?
    } else {
        None
    };
    let missing = || {
        Failure::setup(format!("no agent `{id}` is installed"))
            .fix("`agent-system agents` lists them, and `agent-system install` adds one")
    };
    record.ok_or_else(missing)
}

pub fn ids(state: &State) -> Vec<String> {
    state
        .names("agents")
        .into_iter()
        .filter(|id| exists(state, id))
        .collect()
}

impl Installed {
    pub fn path(&self) -> PathBuf {
        text::to_path(&self.workspace).join(&self.file)
    }

    /// Makes it the agent of `workspace`, if that is a further clone. A task's folder is none.
    pub fn move_to(&mut self, workspace: &Workspace) {
        if let Some(origins) = &workspace.origins
            && workspace.folder != self.workspace
        {
            let first = std::mem::replace(&mut self.workspace, workspace.folder.clone());
            self.first_workspace = Some(first);
            self.origins.clone_from(origins);
        }
    }

    /// Whether `manifest` means what was accepted.
    pub fn accepts(&self, manifest: &Manifest) -> bool {
        digest(manifest) == self.digest
    }

    pub fn means_the_same_as(&self, other: &Self) -> bool {
        self.digest == other.digest
    }

    /// The manifest as it was accepted, with the values that the stored copy leaves out as far as they are needed.
    ///
    /// Those are read from the file while it is unchanged. So an edit, or a `git clean`, stops an agent only if a
    /// credential's very value stood in that file.
    pub fn whole_manifest(&self, accepted: &Manifest) -> Result<Manifest> {
        if digest(accepted) == self.digest {
            return Ok(accepted.clone());
        }

        match self.unchanged_manifest() {
            Err(_) if self.is_enough => {
                let mut manifest = accepted.clone();
                manifest.environment.set.extend(self.references.clone());
                Ok(manifest)
            }
            from_file => from_file,
        }
    }

    /// The manifest's file, if it still means what was accepted.
    pub fn unchanged_manifest(&self) -> Result<Manifest> {
        let workspace = text::to_path(&self.workspace);
        let mut file = self.path();
        // A manifest may move between its two usual names.
        if [manifest_file::PRIVATE_NAME, manifest_file::PLAIN_NAME].contains(&self.file.as_str()) {
            file = manifest_file::of_workspace(&workspace).unwrap_or(file);
        }
        let accept = format!(
            "restore it, or review it and run `agent-system install` in {}",
            self.workspace
        );
        match manifest_file::read(&file) {
            Ok(manifest) if digest(&manifest) == self.digest => Ok(manifest),
            Ok(_) => Err(Failure::setup(format!(
                "{} has changed since it was installed",
                file.display()
            ))
            .hint("operator", accept)),
            Err(failure) => Err(Failure::setup(format!(
                "the installed manifest is now invalid: {}",
                failure.cause
            ))
            .hint("operator", accept)),
        }
    }
}

fn is_reference(value: &SetValue) -> bool {
    let is_variable = |piece: &Piece| matches!(piece, Piece::Variable(_) | Piece::Text(""));
    match value {
        SetValue::Secret(_) => true,
        SetValue::Template(template) => template.pieces().iter().all(is_variable),
    }
}

/// The agent that installing `manifest` would make.
pub fn describe(file: &Path, manifest: &Manifest) -> Installed {
    let workspace = manifest_file::workspace_of(file);
    let file = text::from_os(file.strip_prefix(workspace).unwrap_or(file));

    let set = &manifest.environment.set;
    let mut references = set.clone();
    references.retain(|_, value| is_reference(value));

    let mut needed = variables::of_credentials(manifest);
    needed.extend(manifest.environment.required.iter().map(|name| &**name));
    let is_enough = set
        .keys()
        .all(|name| references.contains_key(name) || !needed.contains(&&**name));

    Installed {
        references,
        is_enough,
        origins: Vec::new(),
        first_workspace: None,
        id: manifest.agent.id.to_string(),
        workspace: text::from_os(workspace),
        file,
        digest: digest(manifest),
    }
}

/// Accepts `manifest`, which was read from `file`. Each step leaves a state that works, and a rerun finishes the rest.
///
/// An agent that is installed in another workspace gains this one. The caller has seen to it that both are one project.
pub fn install(
    state: &State,
    file: &Path,
    manifest: &Manifest,
    origins: Vec<String>,
) -> Result<Installed> {
    let _lock = state.lock("install.lock")?;
    let id = manifest.agent.id.to_string();
    let workspace = manifest_file::workspace_of(file);
    let previous = workspaces::exactly(state, workspace).ok().flatten();

    let mut accepted = Accepted::new(file, manifest);
    accepted.agent.origins.clone_from(&origins);
    let here = accepted.agent.clone();
    if let Ok(Accepted { agent: first, .. }) = load(state, &id)
        && first.workspace != here.workspace
    {
        match manifest_file::of_workspace(&text::to_path(&first.workspace)) {
            Some(_) => {
                (accepted.agent.workspace, accepted.agent.origins) =
                    (first.workspace, first.origins)
            }
            None => workspaces::release(state, &text::to_path(&first.workspace)),
        }
    }

    variables::declare(state, &id, &variables::of_credentials(manifest))?;
    state.write(&record_name(&id), &accepted)?;
    workspaces::claim(
        state,
        workspace,
        Reference::Installed(id.clone()),
        Some(origins),
    )?;

    if let Some(Reference::Installed(renamed)) = previous.map(|it| it.agent)
        && renamed != id
        && !workspaces::has_any(state, &Reference::Installed(renamed.clone()))
    {
        forget(state, &renamed)?;
    }
    Ok(here)
}

pub fn uninstall(state: &State, id: &str) -> Result<()> {
    let _lock = state.lock("install.lock")?;
    if let Err(failure) = load(state, id)
        && !exists(state, id)
    {
        return Err(failure);
    }
    workspaces::release_all(state, &Reference::Installed(id.to_owned()));
    forget(state, id)
}

fn forget(state: &State, id: &str) -> Result<()> {
    let _ = std::fs::remove_dir_all(state.path(&format!("agents/{id}")));
    let _ = std::fs::remove_dir_all(state.path(&format!("runtime/agents/{id}")));
    variables::declare(state, id, &[])
}
