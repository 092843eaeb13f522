//! What a host tells its hook, in one form for all hosts.
//!
//! Each host has a table of its [`Moment`]s and one of its [`Tools`]. A tool that is in no table may change anything, so
//! a tool that is missing here costs time, and loses nothing.

use std::path::PathBuf;

use serde_json::Value;

use crate::failure::{Failure, Result};
use crate::pipeline::Prompting;
use crate::sessions::script;
use crate::text;

/// The keys under which hosts' edit tools name their file.
const FILE_KEYS: [&str; 4] = ["file_path", "filePath", "notebook_path", "path"];
/// The keys under which their tools for reading name files and directories, one or a list of them.
const READ_KEYS: [&str; 7] = [
    "file_path",
    "filePath",
    "absolute_path",
    "path",
    "paths",
    "dir_path",
    "include",
];
/// The keys under which they have a patch.
const PATCH_KEYS: [&str; 4] = ["command", "patchText", "input", "patch"];
/// The lines of such a patch that name a file.
const PATCH_HEADERS: [&str; 4] = [
    "*** Add File:",
    "*** Update File:",
    "*** Delete File:",
    "*** Move to:",
];

/// When a host calls its hook.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Moment {
    SessionStart,
    BeforeTool,
    AfterTool,
    AfterFailedTool,
    /// No tool is running: a turn has ended, or a new prompt has come. A call that is still open was most likely
    /// declined.
    BetweenTurns,
    SessionEnd,
    /// A turn has ended, in a host that does not report the end of every call that it runs.
    AfterUnreportedTools,
}

/// A host's names for the events that we take. The first is the one that has its shell lines.
pub(super) type Moments = &'static [(&'static str, Moment)];

/// A host's names for its tools.
pub(super) struct Tools {
    pub shells: &'static [&'static str],
    pub edits: &'static [&'static str],
    /// These show a file's content.
    pub opens: &'static [&'static str],
    /// These change no file either. Among them are those that start or wait for a subagent, whose own calls are reported.
    pub reads: &'static [&'static str],
}

pub(super) struct Event {
    pub moment: Moment,
    /// Empty if the host gives none.
    pub session: String,
    pub directory: PathBuf,
    /// `None` at the moments that are about no tool.
    pub call: Option<ToolCall>,
}

pub(super) struct ToolCall {
    /// The same before the call and after it.
    pub id: String,
    /// A call that ends with this one, and whose own end is not reported.
    pub ends_with_it: Option<String>,
    pub tool: String,
    pub action: Action,
    pub prompting: Prompting,
    /// As the host sent them.
    pub arguments: Value,
}

pub(super) enum Action {
    Reads,
    /// It shows the content of these files, or of those in these directories.
    Opens(Vec<String>),
    Runs(String),
    Edits(Vec<String>),
    Unknown,
}

impl Moment {
    /// By the input's `hook_event_name`, without which it is about a tool that is to run. `None` for any other event.
    pub fn named_in(input: &Value, moments: Moments) -> Option<Self> {
        let Some(name) = input["hook_event_name"].as_str() else {
            return Some(Self::BeforeTool);
        };
        let (_, moment) = moments.iter().find(|(known, _)| *known == name)?;
        Some(*moment)
    }

    pub fn is_about_tool(self) -> bool {
        matches!(
            self,
            Self::BeforeTool | Self::AfterTool | Self::AfterFailedTool
        )
    }
}

impl Event {
    /// Reads the fields that Claude Code has, and that most hosts have taken over.
    pub fn read(input: &Value, moments: Moments, tools: &Tools) -> Result<Option<Self>> {
        let Some(moment) = Moment::named_in(input, moments) else {
            return Ok(None);
        };
        let call = moment.is_about_tool().then(|| {
            let id = input["tool_use_id"].as_str();
            ToolCall::read(tools, &input["tool_name"], &input["tool_input"], id)
        });

        Ok(Some(Self {
            moment,
            session: string(&input["session_id"]),
            directory: string(&input["cwd"]).into(),
            call: call.transpose()?,
        }))
    }

    /// Moves on to the directory that a shell tool's argument names, if the call has that.
    pub fn enter(&mut self, argument: &str) {
        if let Some(call) = &self.call
            && let (Action::Runs(_), Some(directory)) =
                (&call.action, call.arguments[argument].as_str())
        {
            self.directory.push(directory);
        }
    }
}

impl ToolCall {
    pub fn read(tools: &Tools, name: &Value, arguments: &Value, id: Option<&str>) -> Result<Self> {
        let tool = name.as_str().ok_or_else(|| unreadable("names no tool"))?;
        let action = if tools.shells.contains(&tool) {
            Action::Runs(line(arguments)?)
        } else if tools.edits.contains(&tool) {
            edited_files(arguments).map_or(Action::Unknown, Action::Edits)
        } else if tools.opens.contains(&tool) {
            Action::Opens(opened_paths(arguments))
        } else if tools.reads.contains(&tool) {
            Action::Reads
        } else {
            Action::Unknown
        };

        Ok(Self {
            id: id.map_or_else(|| derived_id(tool, &action, arguments), str::to_owned),
            ends_with_it: None,
            tool: tool.to_owned(),
            action,
            prompting: Prompting::ByRequest,
            arguments: arguments.clone(),
        })
    }
}

/// For a host that gives none. An edit's content is no part of it, since a person may amend that at the host's prompt.
fn derived_id(tool: &str, action: &Action, arguments: &Value) -> String {
    let subject = match action {
        Action::Reads | Action::Opens(_) => String::new(),
        // After the call, a host may report the line with the command that we have put before it.
        Action::Runs(line) => script::without_command(line).to_owned(),
        Action::Edits(files) => files.join("\n"),
        Action::Unknown => {
            let mut sorted = arguments.clone();
            sorted.sort_all_objects();
            sorted.to_string()
        }
    };
    text::digest([tool, &subject])
}

fn line(arguments: &Value) -> Result<String> {
    let line = match &arguments["command"] {
        Value::String(line) => Some(line.clone()),
        Value::Array(words) => {
            let quoted = words.iter().map(|word| word.as_str().map(text::quoted));
            quoted.collect::<Option<Vec<_>>>().map(|it| it.join(" "))
        }
        _ => None,
    };
    line.ok_or_else(|| unreadable("has no command"))
}

fn opened_paths(arguments: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    for value in READ_KEYS.map(|key| &arguments[key]) {
        let listed = value.as_array().into_iter().flatten();
        paths.extend(
            listed
                .chain([value])
                .filter_map(Value::as_str)
                .map(str::to_owned),
        );
    }
    paths
}

/// `None` if the arguments name none in a way that we know.
fn edited_files(arguments: &Value) -> Option<Vec<String>> {
    if let Some(file) = FILE_KEYS.iter().find_map(|key| arguments[key].as_str()) {
        // Some hosts expand a `~`, and others make a directory of that name.
        return (!file.is_empty() && !file.starts_with('~')).then(|| vec![file.to_owned()]);
    }

    let keyed = PATCH_KEYS.iter().find_map(|key| arguments[key].as_str());
    let mut files = Vec::new();
    for line in keyed.or(arguments.as_str())?.lines().map(str::trim) {
        let named = PATCH_HEADERS.iter().find_map(|it| line.strip_prefix(it));
        files.extend(named.map(|file| file.trim().to_owned()));
    }
    files.sort();
    files.dedup();
    (!files.is_empty()).then_some(files)
}

/// Empty for anything but a string.
pub(super) fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(super) fn unreadable(problem: &str) -> Failure {
    Failure::usage(format!(
        "the hook's input {problem}, so the command is blocked"
    ))
    .fix("have the host call it, with `agent-system enable` or `agent-system run`")
}
