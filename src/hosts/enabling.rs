//! `enable` and `disable` for one host, and how fully a plain launch of it is guarded.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::adaptation::Note;
use super::host::{Entry, Host};
use super::layers::Layers;
use super::own_sessions::{self, Enabled};
use super::settings::{self, ChangedFile, FileEdit};
use super::{launchers, lines};
use crate::agent::Reference;
use crate::context::Context;
use crate::failure::Result;
use crate::state::{self, State};
use crate::text;

/// What `enable` has changed outside our state.
#[derive(Default, Serialize, Deserialize)]
struct Changes {
    files: Vec<ChangedFile>,
    launcher: Option<String>,
}

impl Changes {
    fn record_name(host: Host) -> String {
        format!("enabled/{}-changes.json", host.name())
    }

    fn read(state: &State, host: Host) -> Result<Self> {
        Ok(state.read(&Self::record_name(host))?.unwrap_or_default())
    }
}

/// One file that is changed, and how.
#[derive(Serialize)]
pub struct FileReport {
    pub file: String,
    pub changed: bool,
    pub changes: Vec<String>,
}

impl From<&FileEdit> for FileReport {
    fn from(edit: &FileEdit) -> Self {
        Self {
            file: edit.record.path.clone(),
            changed: edit.changes_anything(),
            changes: edit.changes.clone(),
        }
    }
}

/// An `enable` of one host that has yet to be carried out.
pub struct Plan {
    pub host: Host,
    enabled: Enabled,
    edits: Vec<FileEdit>,
    launcher: Option<PathBuf>,
    earlier_launcher: Option<PathBuf>,
}

impl Plan {
    /// It changes nothing.
    pub fn new(context: &Context, state: &State, host: Host, enabled: &Enabled) -> Result<Self> {
        let description = host.description();
        let earlier = Changes::read(state, host)?;
        let mut setup = description.setup(context, state)?;

        let launcher = setup
            .wants_launcher
            .then(|| launchers::place(context, host))
            .flatten();
        // A launcher does all that a plugin does.
        setup.own_file.take_if(|_| launcher.is_some());

        let command = hook_command(context, state, host, enabled)?;
        let place = description.hook_settings(context)?;
        let hook = place.as_ref().map(|place| (place, command.as_str()));
        Ok(Self {
            host,
            enabled: enabled.clone(),
            edits: settings::plan(context, host, &setup, hook, &earlier.files)?,
            launcher,
            earlier_launcher: earlier.launcher.as_deref().map(text::to_path),
        })
    }

    pub fn files(&self) -> Vec<FileReport> {
        let mut files: Vec<FileReport> = self.edits.iter().map(Into::into).collect();
        files.extend(self.launcher.as_ref().map(|link| FileReport {
            file: text::from_os(link),
            changed: !shim::is_own_binary(link),
            changes: vec![format!(
                "a launcher, since {} cannot be fully guarded through its settings",
                self.host.title()
            )],
        }));
        files
    }

    /// The record is written before the files, so whatever is cut off can still be taken back.
    pub fn carry_out(&self, context: &Context, state: &State) -> Result<()> {
        let host = self.host;
        lines::make_writable_directories(state)?;
        lines::write_script(state, host)?;
        host.description().write_own_files(state)?;
        if matches!(host.description().entry(), Entry::AtStartUp(_)) {
            own_sessions::start_unhooked(context, state, host, &self.enabled)?;
        }

        let changes = Changes {
            files: self.edits.iter().map(|edit| edit.record.clone()).collect(),
            launcher: self.launcher.as_ref().map(text::from_os),
        };
        state.write(&Changes::record_name(host), &changes)?;
        state.write(&Enabled::record_name(host), &self.enabled)?;
        Layers::latest(state, host).clear();

        self.edits.iter().try_for_each(FileEdit::write)?;
        if let Some(earlier) = &self.earlier_launcher {
            launchers::remove(earlier);
        }
        self.launcher
            .iter()
            .try_for_each(|link| launchers::create(link))
    }
}

/// An app or a daemon lacks the operator's variables, so the command says where a state has been moved to. A host
/// that gets no session has its agent named there too.
fn hook_command(context: &Context, state: &State, host: Host, enabled: &Enabled) -> Result<String> {
    let mut command = host.hook_command()?;
    if context.variable(state::HOME_VARIABLE).is_some() {
        let root = text::quoted(&text::from_os(&state.root));
        command = format!("{}={root} {command}", state::HOME_VARIABLE);
    }

    if host.description().entry() == Entry::Unknown {
        command += &match &enabled.agent {
            Some(Reference::Account { session, .. }) => {
                format!(" --account {}", text::quoted(session))
            }
            Some(agent) => format!(" --agent {}", text::quoted(&agent.name())),
            None => String::new(),
        };
    }
    Ok(command)
}

/// Takes back what `enable`, or an earlier release's `hook --install`, has changed for `host`.
pub fn disable(context: &Context, state: &State, host: Host) -> Result<Vec<FileReport>> {
    let mut changes = Changes::read(state, host)?;
    let shell = host.description().setup(context, state)?.shell;
    let hook_file = host
        .description()
        .hook_settings(context)?
        .map(|place| place.file);
    for file in hook_file
        .iter()
        .chain(shell.iter().map(|shell| &shell.file))
    {
        let path = text::from_os(context.absolute(file));
        if changes.files.iter().all(|recorded| recorded.path != path) {
            let shell = shell.as_ref().filter(|shell| shell.file == *file);
            changes.files.push(ChangedFile::unrecorded(path, shell));
        }
    }

    let mut reports = Vec::new();
    for file in changes.files {
        let edit = settings::take_back(host, file)?;
        edit.write()?;
        reports.push(FileReport::from(&edit));
    }
    reports.extend(changes.launcher.map(|link| FileReport {
        changed: launchers::remove(&text::to_path(&link)),
        file: link,
        changes: Vec::new(),
    }));

    state.remove(&Enabled::record_name(host));
    state.remove(&Changes::record_name(host));
    own_sessions::end_unhooked(state, host);
    Layers::latest(state, host).clear();
    Ok(reports)
}

/// Whether `disable` has anything to do for `host`, whichever installation has enabled it.
pub fn has_changes(context: &Context, state: &State, host: Host) -> bool {
    state.path(&Changes::record_name(host)).exists() || settings::is_installed(context, host)
}

/// Whether the host would call this very binary. Its settings are searched as text, in case they cannot be parsed.
pub fn calls_this_binary(context: &Context, state: &State, host: Host) -> Result<bool> {
    let place = host.description().hook_settings(context).ok().flatten();
    let Some(settings) = place.and_then(|place| settings::peek_at_text(&place.file)) else {
        return Ok(state.path(&Changes::record_name(host)).exists());
    };

    let command = serde_json::json!(host.hook_command()?).to_string();
    let has_any_hook = settings.contains(&format!(" hook {}", host.name()));
    Ok(settings.contains(command.trim_matches('"'))
        || (!has_any_hook && has_changes(context, state, host)))
}

/// How a plain launch of a host is guarded.
pub struct Coverage {
    /// `None` if it is not enabled.
    pub enabled: Option<Enabled>,
    pub summary: String,
    pub notes: Vec<Note>,
}

pub fn coverage(context: &Context, state: &State, host: Host) -> Result<Coverage> {
    let enable = format!("run `agent-system enable {}`", host.name());
    let mut notes = Layers::latest(state, host).gaps();

    let Some(enabled) = Enabled::read(state, host)? else {
        if settings::is_installed(context, host) {
            notes.push(Note::gap(
                "its hook starts no session, so git and gh run as you",
                enable,
            ));
        }
        return Ok(Coverage {
            enabled: None,
            summary: format!(
                "not enabled; only `agent-system run -- {}` guards it",
                host.name()
            ),
            notes,
        });
    };

    let plan = Plan::new(context, state, host, &enabled)?;
    let has_launcher = plan.earlier_launcher.is_some();
    // OpenCode's launcher goes on working once a plugin could take its place.
    let changed = plan
        .edits
        .iter()
        .find(|edit| edit.changes_anything() && !(has_launcher && edit.is_whole_file()));
    if let Some(edit) = changed {
        notes.push(Note::gap(
            format!("{} no longer has all of our settings", edit.record.path),
            enable,
        ));
    }

    let entry = host.description().entry();
    let summary = match (entry, has_launcher && launchers::is_first(context, host)) {
        (Entry::Unknown, _) => {
            "only its hook: lines are judged and saved, and git and gh run as you"
        }
        (_, true) => "every launch from this PATH, through a launcher",
        (Entry::AtStartUp(_), false) if !has_launcher => "every launch, through its settings",
        (_, false) => {
            let (text, fix) = (
                "no launcher comes before it on PATH",
                launchers::advice(context, host),
            );
            notes.push(match entry {
                Entry::BeforeLine => Note::choice(text, fix),
                _ => Note::gap(text, fix),
            });
            "every launch, through its hook, which puts a command of ours before each line"
        }
    };
    Ok(Coverage {
        enabled: Some(enabled),
        summary: summary.to_owned(),
        notes,
    })
}
