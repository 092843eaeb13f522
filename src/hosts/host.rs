//! What has to be known about a host.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;
use serde_json::Value;

use super::adaptation::{Adaptation, Note};
use super::event::{Event, Moment};
use super::mcp_tools::McpTool;
use super::settings::{HookSettings, Setup};
use super::{claude, codex, copilot, cursor, gemini, opencode};
use crate::agent::Agent;
use crate::context::{self, Context};
use crate::failure::{Failure, Result};
use crate::state::State;
use crate::text;

/// Long enough to save a large work tree. Most hosts run the command anyway when a hook times out.
pub(super) const HOOK_SECONDS: u64 = 600;

/// How long `wait` waits. Claude Code and OpenCode end a line after two minutes, and the first can be set to do so sooner.
pub fn time_to_wait(context: &Context) -> Duration {
    let set = context
        .variable("BASH_DEFAULT_TIMEOUT_MS")
        .and_then(|it| it.parse().ok());
    let limit = Duration::from_millis(set.unwrap_or(u64::MAX).min(120_000));
    limit * 5 / 6
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Host {
    Claude,
    Codex,
    Gemini,
    Cursor,
    Opencode,
    Copilot,
}

impl Host {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied()
    }

    pub(super) fn description(self) -> &'static dyn Description {
        match self {
            Self::Claude => &claude::Claude,
            Self::Codex => &codex::Codex,
            Self::Gemini => &gemini::Gemini,
            Self::Cursor => &cursor::Cursor,
            Self::Opencode => &opencode::OpenCode,
            Self::Copilot => &copilot::Copilot,
        }
    }

    /// Its program's name, and its name on our command line.
    pub fn name(self) -> &'static str {
        self.description().name()
    }

    /// What its makers call it.
    pub fn title(self) -> &'static str {
        self.description().title()
    }

    /// The host that a program's name or path stands for.
    pub fn from_program(program: &str) -> Option<Self> {
        let name = text::last_name(program);
        let name = name.strip_suffix("-agent").unwrap_or(name);
        Self::all().find(|host| host.name() == name)
    }

    /// The same, for a program that is about to be run. Cursor's is also called `agent`, as other programs are.
    pub fn behind(context: &Context, program: &str) -> Option<Self> {
        if text::last_name(program) != "agent" {
            return Self::from_program(program);
        }
        let found = which::which_in(
            program,
            Some(context.search_path()),
            context.folder.as_ref()?,
        );
        Self::from_program(&text::from_os(found.ok()?.canonicalize().ok()?))
    }

    /// Whether its program is on PATH, or its settings are there, as an app or an editor's extension leaves them.
    pub fn is_on_machine(self, context: &Context) -> bool {
        let settings = self.description().hook_settings(context).ok().flatten();
        let has_settings = settings.is_some_and(|it| it.file.parent().is_some_and(Path::exists));
        has_settings || super::launchers::is_installed(context, self)
    }

    /// Whether `args` only manage it, and start no agent.
    pub fn runs_no_model(self, args: &[String]) -> bool {
        let managing = self.description().managing_commands();
        let first = args.first().map_or("", String::as_str);
        matches!(first, "--version" | "--help" | "-h") || managing.contains(&first)
    }

    pub fn may_detach(self, args: &[String]) -> bool {
        self.description().may_detach(args) && !self.runs_no_model(args)
    }

    /// The command that the host runs as its hook. It is the same for every session, since Codex trusts it by hash.
    pub(super) fn hook_command(self) -> Result<String> {
        let binary = text::quoted(&text::from_os(context::own_path()?));
        Ok(format!("{binary} hook {}", self.name()))
    }
}

/// How an enabled host's shell comes to read its session's script.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Entry {
    /// As it starts. This variable then holds the id of the host's session.
    AtStartUp(&'static str),
    /// Only by a command that the hook puts before the line. A launcher spares it that.
    BeforeLine,
    /// We know of no way.
    Unknown,
}

pub(super) trait Description {
    fn name(&self) -> &'static str;

    fn title(&self) -> &'static str;

    fn entry(&self) -> Entry;

    /// Whether its hook can change a line, and leave the host's own permission rules in charge.
    fn can_change_lines(&self) -> bool {
        self.entry() == Entry::BeforeLine
    }

    /// Whether its shell reads `BASH_ENV`, or another script that we name.
    fn reads_start_up_file(&self) -> bool {
        true
    }

    /// Its commands that run no model, and take none of our flags.
    fn managing_commands(&self) -> &'static [&'static str] {
        &[]
    }

    /// Changes one launch so that the host is guarded.
    fn adapt(&self, launch: &mut Adaptation) -> Result<()>;

    /// What `enable` changes besides adding the hook.
    fn setup(&self, context: &Context, state: &State) -> Result<Setup>;

    /// Writes the files in our state that its settings name, besides its script for lines.
    fn write_own_files(&self, _state: &State) -> Result<()> {
        Ok(())
    }

    /// Whether a launch with `args` may leave a daemon behind, which runs the jobs of later launches too.
    fn may_detach(&self, _args: &[String]) -> bool {
        false
    }

    /// Does what only the start of a session allows.
    fn at_session_start(&self, _context: &Context, _state: &State) -> Result<()> {
        Ok(())
    }

    /// What the operator should know before the host starts with `args`. It changes nothing.
    fn notes(&self, context: &Context, agent: &Agent, args: &[String]) -> Vec<Note>;

    /// What to do if it has run lines and no hook.
    fn hook_advice(&self) -> &'static str {
        "look for a flag, a variable or a setting of its own that switches hooks off"
    }

    /// Whether its shell has the hook's own PATH even if we did not adapt its launch.
    fn keeps_path(&self) -> bool;

    /// The environment variable in which it tells its hook the project's directory.
    fn project_variable(&self) -> Option<&'static str> {
        None
    }

    /// Patterns for the paths that it hides from an agent in `project`, when it is started with `args`. `None` if we
    /// know of no such setting.
    fn hidden(&self, _context: &Context, _project: &Path, _args: &[String]) -> Option<Vec<String>> {
        None
    }

    /// `None` for an event that is of no use to us.
    fn read_event(&self, context: &Context, input: &Value) -> Result<Option<Event>>;

    /// The MCP server and the tool that its name for a tool stands for. `input` is the event that has that name.
    fn mcp_tool(&self, context: &Context, name: &str, input: &Value) -> Option<McpTool>;

    /// What to print. Nothing leaves the host's own permission rules in charge.
    fn write_answer(&self, moment: Moment, answer: Answer) -> Vec<Value>;

    /// Where `enable` puts the hook. `None` for a host that takes it in another form.
    fn hook_settings(&self, context: &Context) -> Result<Option<HookSettings>>;
}

/// What the hook has to say to one event.
#[derive(Default)]
pub(super) struct Answer {
    pub decision: HookDecision,
    /// It is the verdict on a shell line.
    pub is_about_line: bool,
    /// The tool's arguments to use instead.
    pub arguments: Option<Value>,
    /// To be added to what the model gets from a tool.
    pub for_model: Option<String>,
    pub for_person: Option<String>,
}

#[derive(Default)]
pub(super) enum HookDecision {
    #[default]
    Pass,
    Deny(String),
    /// Only for a call whose `ask` is sure to reach a person.
    Ask(String),
}

impl HookDecision {
    /// The reasons, for a host that has no `ask` which is sure to reach a person.
    pub fn refusal(&self) -> Option<&str> {
        match self {
            Self::Pass => None,
            Self::Deny(reasons) | Self::Ask(reasons) => Some(reasons),
        }
    }
}

/// `answer` without the fields that say nothing. The list is empty if none is left.
pub(super) fn without_nulls(mut answer: Value) -> Vec<Value> {
    let Some(fields) = answer.as_object_mut() else {
        return Vec::new();
    };
    if let Some(specific) = fields
        .get_mut("hookSpecificOutput")
        .and_then(Value::as_object_mut)
    {
        specific.retain(|_, value| !value.is_null());
        if specific.keys().all(|key| key == "hookEventName") {
            fields.shift_remove("hookSpecificOutput");
        }
    }

    fields.retain(|_, value| !value.is_null());
    Vec::from_iter((!fields.is_empty()).then_some(answer))
}

/// A host's own directory: where `variable` says, or else `name` below HOME.
pub(super) fn own_directory(context: &Context, variable: &str, name: &str) -> Result<PathBuf> {
    if let Some(directory) = context.path_variable(variable) {
        return Ok(directory);
    }

    Ok(home(context)?.join(name))
}

pub(super) fn home(context: &Context) -> Result<PathBuf> {
    context
        .path_variable("HOME")
        .ok_or_else(|| Failure::setup("HOME is not set, so the host's settings cannot be found"))
}

/// Whether `args` have one of these flags, with or without `=VALUE`.
pub(super) fn has_flag(args: &[String], flags: &[&str]) -> bool {
    let options = args.iter().take_while(|arg| *arg != "--");
    options
        .filter_map(|arg| arg.split('=').next())
        .any(|name| flags.contains(&name))
}

/// The values of these flags in `args`, in order.
pub(super) fn flag_values<'a>(args: &'a [String], flags: &[&str]) -> Vec<&'a str> {
    let mut values = Vec::new();
    for (index, arg) in args.iter().enumerate() {
        match arg.split_once('=') {
            Some((flag, value)) if flags.contains(&flag) => values.push(value),
            _ if flags.contains(&arg.as_str()) => {
                values.extend(args.get(index + 1).map(String::as_str))
            }
            _ => {}
        }
    }
    values
}

/// The strings of a list in a host's settings.
pub(super) fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}
