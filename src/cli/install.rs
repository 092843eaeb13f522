//! `validate`, `install`, `uninstall`, `agents` and `shims`.

use std::path::{Path, PathBuf};

use manifest_schema::{Class, Id, Manifest};
use serde::Serialize;

use super::account_keys;
use super::output::{Cell, Output, Tone, print};
use crate::agent::installed::{self, Accepted};
use crate::agent::session::{self, Session};
use crate::agent::workspaces::Workspace;
use crate::agent::{Agent, Choice, Reference, Search, changes, manifest_file, shims, workspaces};
use crate::context::Context;
use crate::credentials::{AllowedStep, Credentials, Step};
use crate::failure::{Failure, Result, displayable};
use crate::identity::gh;
use crate::state::State;
use crate::{classify, outgoing, text};

fn manifest_path(context: &Context, choice: &Choice) -> Result<PathBuf> {
    let missing = || {
        Failure::setup("there is no agent.yaml here or in a folder above")
            .fix("run `agent-system init`")
    };

    let directory = if choice.follows_directory() {
        context.folder()?.to_owned()
    } else {
        let agent = Agent::find(context, choice, &Search::default())?;
        agent.workspace().ok_or_else(missing)?
    };
    if let Some(file) = manifest_file::nearest(&directory) {
        return Ok(file);
    }

    // Another product's file is skipped; but with nothing else here, its errors are what the user wants to see.
    let plain = directory.join(manifest_file::PLAIN_NAME);
    plain
        .symlink_metadata()
        .map(|_| plain)
        .map_err(|_| missing())
}

/// Keys that are accepted but do nothing.
fn without_effect(manifest: &Manifest) -> Vec<String> {
    let is_fixed = |id: &str| {
        classify::all_rules().any(|rule| {
            rule.id == id
                && (rule.fixed.is_some() || matches!(rule.class, Class::Read | Class::Blocked))
        })
    };

    let mut keys = manifest.unread_keys();
    for (section, rules) in [
        ("github", &manifest.github.policy.rules),
        ("git", &manifest.git.policy.rules),
    ] {
        for id in rules.keys().filter(|id| is_fixed(id)) {
            keys.push(format!("{section}.policy.rules.{id}"));
        }
    }
    keys
}

#[derive(Serialize)]
struct ValidReport<'a> {
    valid: bool,
    file: String,
    id: &'a Id,
    no_effect: Vec<String>,
    /// Files beside it that another product lays over it.
    not_read: Vec<String>,
}

#[derive(Serialize)]
struct InvalidReport {
    valid: bool,
    error: String,
}

pub(super) fn validate(
    context: &Context,
    choice: &Choice,
    file: Option<&str>,
    output: Output,
) -> Result<()> {
    let file = match file {
        Some(file) => Ok(text::to_path(file)),
        None => manifest_path(context, choice),
    };
    let (manifest, file) = match file.and_then(|file| Ok((manifest_file::read(&file)?, file))) {
        Ok(read) => read,
        Err(failure) => {
            let report = InvalidReport {
                valid: false,
                error: displayable(&failure.cause),
            };
            output.report(&report, String::new)?;
            return Err(failure);
        }
    };

    let overlay = Some(file.with_file_name("agent.local.yaml")).filter(|it| it.exists());
    let report = ValidReport {
        not_read: Vec::from_iter(overlay.map(text::from_os)),
        valid: true,
        file: text::from_os(&file),
        id: &manifest.agent.id,
        no_effect: without_effect(&manifest),
    };
    output.report(&report, || {
        let mut text = format!("{} is valid: agent {}", report.file, report.id);
        if !report.no_effect.is_empty() {
            text += &format!(
                "\nthese keys have no effect here: {}",
                report.no_effect.join(", ")
            );
        }
        for file in &report.not_read {
            text += &format!("\n{file} is not read; move what should apply into the manifest");
        }
        text
    })
}

#[derive(Serialize)]
struct InstallReport {
    id: String,
    workspace: String,
    keys_added: Vec<String>,
    complete: bool,
    /// Since the copy that was accepted before.
    changes: Vec<changes::Change>,
    /// The dotenv files and keys that git would add.
    unignored: Vec<String>,
}

pub(super) fn install(context: &Context, choice: &Choice, output: Output) -> Result<()> {
    let state = session::refuse_if_bound(context, "install")?;
    let next = "next: start it with `agent-system run -- COMMAND`";
    accept(
        context,
        &state,
        &manifest_path(context, choice)?,
        output,
        next,
    )
}

/// Installs the manifest in `file`. The report ends with `last_line`.
pub(super) fn accept(
    context: &Context,
    state: &State,
    file: &Path,
    output: Output,
    last_line: &str,
) -> Result<()> {
    let manifest = manifest_file::read(file)?;
    let workspace = manifest_file::workspace_of(file);

    // Key files are checked before anything is accepted.
    let accepted = Accepted::new(file, &manifest);
    let agent = Agent::accepted(accepted.clone(), state);
    let declared_keys = account_keys::declared(context, &agent)?;

    // A record that cannot be read is about to be mended, and has nothing to compare with.
    let before = match workspaces::exactly(state, workspace) {
        Ok(Some(Workspace {
            agent: Reference::Installed(id),
            ..
        })) if id == *manifest.agent.id => installed::load(state, &id).ok(),
        claimed => {
            let namesake = same_project(context, &agent, &accepted)?;
            let renamed = claimed
                .ok()
                .flatten()
                .and_then(|it| installed::load(state, &it.agent.name()).ok());
            renamed.or(namesake)
        }
    };
    let changes = before.map_or(Vec::new(), |before| changes::between(&before, &accepted));
    let origins = crate::git::origins(context, &agent, workspace)?;
    let unignored = outgoing::unignored_secret_files(context, &agent)?;
    let installed = installed::install(
        state,
        file,
        &manifest,
        origins.into_iter().flatten().collect(),
    )?;
    shims::ensure(state)?;

    let mut keys_added = Vec::new();
    let added = add_keys(context, &agent, declared_keys, &mut keys_added);
    let report = InstallReport {
        id: installed.id,
        workspace: installed.workspace,
        keys_added,
        complete: added.is_ok(),
        changes,
        unignored,
    };
    output.report(&report, || report.readable() + last_line)?;

    added.map_err(|failure| {
        failure.hint(
            "left",
            "the agent is installed, but its account's keys are not all added; run `agent-system install` again",
        )
    })
}

/// The agent of this id that is installed in another clone. It fails if the id belongs to another project.
fn same_project(context: &Context, agent: &Agent, accepted: &Accepted) -> Result<Option<Accepted>> {
    let id = &accepted.agent.id;
    let Ok(other) = installed::load(agent.state()?, id) else {
        return Ok(None);
    };

    let (here, there) = (
        text::to_path(&accepted.agent.workspace),
        text::to_path(&other.agent.workspace),
    );
    if manifest_file::of_workspace(&there).is_none() {
        return Ok(None);
    }
    if other.agent.means_the_same_as(&accepted.agent)
        || crate::git::have_one_origin(context, agent, [&here, &there])
    {
        return Ok(Some(other));
    }
    Err(Failure::setup(format!(
        "the agent `{id}` is already installed, for {}",
        other.agent.workspace
    ))
    .fix(format!(
        "choose another agent.id, or run `agent-system uninstall --agent {id}` first"
    )))
}

impl InstallReport {
    fn readable(&self) -> String {
        let mut text = format!("installed the agent {} for {}\n", self.id, self.workspace);
        for change in &self.changes {
            text += &format!("changed {change}\n");
        }
        for key in &self.keys_added {
            text += &format!("added the key {key} to the account\n");
        }
        for file in &self.unignored {
            text += &format!(
                "warning: git would add {file}, which is for secrets; {}\n",
                outgoing::UNIGNORED_FIX
            );
        }
        text
    }
}

fn add_keys(
    context: &Context,
    agent: &Agent,
    declared: Vec<account_keys::Declared>,
    added: &mut Vec<String>,
) -> Result<()> {
    if declared.is_empty() {
        return Ok(());
    }

    let step = AllowedStep::new(Step::AddingAccountKeys, context, agent);
    let gh = gh::sign_in(&Credentials::of(&step), agent.state()?)?.gh;
    for key in account_keys::missing(&gh, declared)? {
        account_keys::add(&gh, &key)?;
        added.push(key.fingerprint());
    }
    Ok(())
}

#[derive(Serialize)]
struct UninstallReport {
    id: String,
    workspaces: Vec<String>,
    /// How many of its sessions are still running.
    live_sessions: usize,
}

pub(super) fn uninstall(context: &Context, id: Option<String>, output: Output) -> Result<()> {
    let state = session::refuse_if_bound(context, "uninstall")?;
    let id = match id {
        Some(id) => id,
        None => match workspaces::holding(&state, context.folder()?)? {
            Some(Reference::Installed(id)) => id,
            _ => {
                return Err(Failure::setup("no agent is installed for this folder")
                    .fix("name one; `agent-system agents` lists them"));
            }
        },
    };
    let workspaces = clones_of(&workspaces::all(&state), &id);
    installed::uninstall(&state, &id)?;

    let reference = Reference::Installed(id.clone());
    let is_its =
        |session: &&Session| session.agent == reference && session.choices.manifest.is_none();
    let live_sessions = Session::live(&state).iter().filter(is_its).count();

    let report = UninstallReport {
        id,
        workspaces,
        live_sessions,
    };
    output.report(&report, || {
        let mut text = format!("uninstalled the agent {}", report.id);
        if report.workspaces.len() > 1 {
            text += &format!(", in each of its clones: {}", report.workspaces.join(", "));
        }
        if live_sessions > 0 {
            let sessions = text::counted(live_sessions, "session");
            text += &format!(
                "\nwarning: it has {sessions} still running, where only git's reads now work"
            );
        }
        text
    })
}

/// The directories that the agent `id` was installed in. Its tasks are none of those.
fn clones_of(all: &[Workspace], id: &str) -> Vec<String> {
    let mut clones = Vec::new();
    for workspace in all {
        let is_its = matches!(&workspace.agent, Reference::Installed(its) if its == id);
        if is_its && workspace.origins.is_some() {
            clones.push(workspace.folder.clone());
        }
    }
    clones.sort();
    clones
}

#[derive(Serialize)]
struct AgentReport {
    id: String,
    status: &'static str,
    workspace: Option<String>,
    further_clones: Vec<String>,
}

pub(super) fn agents(context: &Context, output: Output) -> Result<()> {
    let state = session::state(context)?;

    let (mut reports, claimed) = (Vec::new(), workspaces::all(&state));
    for id in installed::ids(&state) {
        let (status, workspace) = match installed::load(&state, &id) {
            Ok(Accepted { agent, .. }) if agent.unchanged_manifest().is_ok() => {
                ("ok", Some(agent.workspace))
            }
            Ok(Accepted { agent, .. }) => ("changed", Some(agent.workspace)),
            Err(_) => ("corrupt", None),
        };
        let mut further_clones = clones_of(&claimed, &id);
        further_clones.retain(|clone| Some(clone) != workspace.as_ref());
        reports.push(AgentReport {
            id,
            status,
            workspace,
            further_clones,
        });
    }

    output.report_styled(&reports, || {
        if reports.is_empty() {
            return "no agent is installed; `agent-system init` starts one\n".to_owned();
        }
        let rows = reports.iter().map(|it| {
            let tone = if it.status == "ok" {
                Tone::Good
            } else {
                Tone::Warning
            };
            let clones = it.workspace.iter().chain(&it.further_clones);
            let clones = Vec::from_iter(clones.map(String::as_str)).join(", ");
            [
                it.id.as_str().into(),
                Cell(it.status.to_owned(), tone),
                clones.as_str().into(),
            ]
        });
        output.table(["AGENT", "STATUS", "WORKSPACE"], rows)
    })
}

#[derive(Serialize)]
struct ShimsReport {
    path: String,
}

pub(super) fn shims(context: &Context, directory: Option<&str>, output: Output) -> Result<()> {
    let directory = match directory {
        Some(directory) => {
            let directory = context.absolute(&text::to_path(directory));
            shims::create(&directory, 0o755)?;
            directory
        }
        None => shims::ensure(&session::state(context)?)?,
    };

    let path = text::from_os(directory);
    if output.is_json() {
        return output.report(&ShimsReport { path }, String::new);
    }
    // Scripts read this, so it is the path itself and not how we would show it.
    print(&format!("{path}\n"))
}
