//! The policies that an agent is held to besides its own. A call gets the strictest of their verdicts.
//!
//! They can only tighten, so none needs the operator's acceptance: a manifest that has been edited or is not installed
//! yet, and a preset that was chosen for an agent with a manifest or by a nested `run`.

use std::path::PathBuf;

use manifest_schema::{Manifest, Preset};

use super::{Agent, AgentKind, manifest_file};
use crate::context::Context;
use crate::text;

/// Holds what nested launches have asked for, with spaces between: presets, and [`GUARDED`].
pub const VARIABLE: &str = "AGENT_SYSTEM_STRICTER";
/// Takes back the session's `--approvals full`.
pub const GUARDED: &str = "guarded";

pub struct StricterPolicy {
    /// The agent's own, with the other's policy in it.
    pub manifest: Manifest,
    /// Where that is written, for a refusal.
    pub source: String,
}

pub fn asked_for(context: &Context) -> impl Iterator<Item = &str> {
    context.variable(VARIABLE).unwrap_or("").split(' ')
}

pub fn policies(context: &Context, agent: &Agent) -> Vec<StricterPolicy> {
    let choices = agent.session.as_ref().map(|session| &session.choices);
    let mut policies = Vec::new();

    let nested = asked_for(context).filter_map(|word| word.parse::<Preset>().ok());
    for preset in nested.chain(choices.and_then(|it| it.stricter_preset)) {
        let mut manifest = with_policy_of(&super::embedded::manifest(preset), agent);
        // A preset has nothing to say of extensions, and would block them all.
        manifest.github.extensions = agent.manifest.github.extensions.clone();
        manifest.git.extensions = agent.manifest.git.extensions.clone();
        let source = format!("`run --preset {preset}`");
        policies.push(StricterPolicy { manifest, source });
    }

    for file in manifest_files(context, agent) {
        // One that cannot be read leaves the accepted copy in force, and `run` and `doctor` say so.
        let Ok(edited) = manifest_file::read(&file) else {
            continue;
        };
        if !matches!(&agent.kind, AgentKind::Installed(installed) if installed.accepts(&edited)) {
            policies.push(StricterPolicy {
                manifest: with_policy_of(&edited, agent),
                source: text::from_os(file),
            });
        }
    }
    policies
}

/// The workspace's manifest, and that of the worktree in which the call is made.
fn manifest_files(context: &Context, agent: &Agent) -> Vec<PathBuf> {
    let session = agent.session.as_ref();
    let unaccepted = session.and_then(|it| it.choices.unaccepted.as_deref());
    let mut files = Vec::from_iter(unaccepted.map(text::to_path));

    if let AgentKind::Installed(installed) = &agent.kind {
        let workspace = text::to_path(&installed.workspace);
        let is_chosen_at_launch = session.is_some_and(|it| it.choices.manifest.is_some());
        let usual = manifest_file::of_workspace(&workspace).filter(|_| !is_chosen_at_launch);
        files.push(usual.unwrap_or_else(|| installed.path()));

        let here = context.folder.as_deref().filter(|_| !is_chosen_at_launch);
        let nearest = here.and_then(manifest_file::nearest);
        files.extend(
            nearest.filter(|file| {
                !files.contains(file) && agent.owns(manifest_file::workspace_of(file))
            }),
        );
    }
    files
}

/// Nothing of `other` that names a credential, a program or a host is taken.
fn with_policy_of(other: &Manifest, agent: &Agent) -> Manifest {
    let mut manifest = agent.manifest.clone();
    let (github, git) = (other.github.clone(), other.git.clone());

    manifest.preset = other.preset;
    manifest.github.policy = github.policy;
    manifest.github.repositories = github.repositories;
    manifest.github.extensions = github.extensions;
    manifest.git.policy = git.policy;
    manifest.git.protected_branches = git.protected_branches;
    manifest.git.extensions = git.extensions;
    manifest.git.transfers = git.transfers;
    manifest
}
