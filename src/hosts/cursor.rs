//! Cursor. It has never been run with us: this follows its documents and its users' reports.
//!
//! Nothing adds a hook to one launch, so that has to be enabled. We know of no way into its shell, so only `run`
//! gives it a session.

use serde_json::{Value, json};

use super::adaptation::{ADAPTED_VARIABLE, Adaptation, Note};
use super::event::{self, Event, Moment, Moments, ToolCall, Tools};
use super::host::{self, Answer, Description, Entry, Host};
use super::mcp_tools::{self, McpTool};
use super::settings::{self, HookSettings, Setup};
use crate::agent::Agent;
use crate::context::Context;
use crate::failure::Result;
use crate::state::State;

const BEFORE_SHELL: &str = "beforeShellExecution";
const SHELL_TOOL: &str = "Shell";
const MOMENTS: Moments = &[
    (BEFORE_SHELL, Moment::BeforeTool),
    ("preToolUse", Moment::BeforeTool),
    ("postToolUse", Moment::AfterTool),
    ("postToolUseFailure", Moment::AfterFailedTool),
    ("sessionStart", Moment::SessionStart),
    ("stop", Moment::BetweenTurns),
    ("sessionEnd", Moment::SessionEnd),
];
const TOOLS: Tools = Tools {
    shells: &[SHELL_TOOL],
    edits: &["Write", "Delete"],
    opens: &["Read", "Grep"],
    reads: &["Glob", "WebFetch", "WebSearch", "Task"],
};

pub(super) struct Cursor;

fn hook_entry(event: &str, command: &str) -> Value {
    match event {
        BEFORE_SHELL => json!({"command": command, "failClosed": true}),
        _ => json!({"command": command}),
    }
}

/// `None` for a shell line in `preToolUse`, since it comes again in an event of its own.
fn tool_call(input: &Value) -> Result<Option<ToolCall>> {
    let (tool, event) = (&input["tool_name"], &input["hook_event_name"]);
    if event.is_null() || event == BEFORE_SHELL {
        return ToolCall::read(&TOOLS, &SHELL_TOOL.into(), input, None).map(Some);
    }
    if tool == SHELL_TOOL && event == "preToolUse" {
        return Ok(None);
    }

    // A shell line had no id when it began.
    let id = input["tool_use_id"].as_str().filter(|_| tool != SHELL_TOOL);
    ToolCall::read(&TOOLS, tool, &input["tool_input"], id).map(Some)
}

impl Description for Cursor {
    fn name(&self) -> &'static str {
        "cursor"
    }

    fn title(&self) -> &'static str {
        "Cursor"
    }

    fn entry(&self) -> Entry {
        Entry::Unknown
    }

    fn reads_start_up_file(&self) -> bool {
        false
    }

    fn setup(&self, _: &Context, _: &State) -> Result<Setup> {
        Ok(Setup::default())
    }

    fn adapt(&self, launch: &mut Adaptation) -> Result<()> {
        // Nothing is known about its shell's PATH.
        launch.launch.unset(ADAPTED_VARIABLE);
        Ok(())
    }

    fn notes(&self, context: &Context, _: &Agent, _: &[String]) -> Vec<Note> {
        let mut notes = vec![Note::choice(
            "Cursor has never been tested, and a window of a Cursor that is already running is outside the session",
            "quit Cursor before you start it with `agent-system run`",
        )];

        if !settings::is_installed(context, Host::Cursor) {
            notes.push(Note::gap(
                "Cursor has no hook of ours, so nothing judges a line that goes past the shim",
                "run `agent-system enable cursor`",
            ));
        }
        notes
    }

    fn keeps_path(&self) -> bool {
        false
    }

    fn project_variable(&self) -> Option<&'static str> {
        Some("CURSOR_PROJECT_DIR")
    }

    // Users report that it can run the command after an `ask`, so the operator answers.
    fn read_event(&self, _: &Context, input: &Value) -> Result<Option<Event>> {
        let Some(moment) = Moment::named_in(input, MOMENTS) else {
            return Ok(None);
        };
        let call = match moment
            .is_about_tool()
            .then(|| tool_call(input))
            .transpose()?
        {
            Some(None) => return Ok(None),
            call => call.flatten(),
        };

        let directories = [&input["workspace_roots"][0], &input["cwd"]];
        Ok(Some(Event {
            moment,
            session: event::string(&input["conversation_id"]),
            directory: directories.iter().filter_map(|it| it.as_str()).collect(),
            call,
        }))
    }

    // Its events do not name a tool's server.
    fn mcp_tool(&self, _: &Context, name: &str, _: &Value) -> Option<McpTool> {
        mcp_tools::find(name.strip_prefix("MCP:")?, "-", &[], "")
    }

    fn write_answer(&self, _: Moment, answer: Answer) -> Vec<Value> {
        let refusal = answer.decision.refusal();
        // With `failClosed` it takes silence for a failure. Users report that its own prompts still come.
        let passes = answer.is_about_line.then_some("allow");
        host::without_nulls(json!({
            "permission": refusal.map(|_| "deny").or(passes),
            "user_message": refusal,
            "agent_message": refusal,
            "additional_context": answer.for_model,
        }))
    }

    fn hook_settings(&self, context: &Context) -> Result<Option<HookSettings>> {
        Ok(Some(HookSettings {
            file: host::home(context)?.join(".cursor/hooks.json"),
            moments: MOMENTS,
            entry: hook_entry,
            version: Some(1),
        }))
    }
}
