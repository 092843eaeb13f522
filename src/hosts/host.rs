//! What has to be known about a host.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_json::Value;

use super::adaptation::{Adaptation, Note};
use super::event::{Event, Moment};
use super::settings::HookSettings;
use super::{claude, codex, copilot, cursor, gemini, opencode};
use crate::agent::Agent;
use crate::context::{self, Context};
use crate::failure::{Failure, Result};
use crate::text;

/// Long enough to save a large work tree. Most hosts run the command anyway when a hook times out.
pub(super) const HOOK_SECONDS: u64 = 600;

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

    /// The host that a program's name or path stands for.
    pub fn from_program(program: &str) -> Option<Self> {
        let name = text::last_name(program);
        let name = name.strip_suffix("-agent").unwrap_or(name);
        Self::all().find(|host| host.name() == name)
    }

    /// The command that the host runs as its hook. It is the same for every session, since Codex trusts it by hash.
    pub(super) fn hook_command(self) -> Result<String> {
        let binary = text::quoted(&text::from_os(context::own_path()?));
        Ok(format!("{binary} hook {}", self.name()))
    }
}

pub(super) trait Description {
    fn name(&self) -> &'static str;

    /// Changes one launch so that the host is guarded.
    fn adapt(&self, launch: &mut Adaptation) -> Result<()>;

    /// What the operator should know before the host starts with `args`. It changes nothing.
    fn notes(&self, context: &Context, agent: &Agent, args: &[String]) -> Vec<Note>;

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

    /// The answer about a shell line. `None` leaves the host's own permission rules in charge.
    fn write_answer(&self, decision: HookDecision) -> Option<Value>;

    /// The answer that adds `notice` to what the model gets from a tool.
    fn write_notice(&self, moment: Moment, notice: &str) -> Value;

    /// Where `hook HOST --install` puts the hook.
    fn hook_settings(&self, context: &Context) -> Result<HookSettings>;
}

pub(super) enum HookDecision {
    Pass,
    Deny(String),
    /// Only for a call whose `ask` is sure to reach a person.
    Ask {
        reasons: String,
        /// The shell tool's arguments to use if the person agrees.
        arguments: Value,
    },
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
