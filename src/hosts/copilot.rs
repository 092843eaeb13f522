//! GitHub Copilot CLI.
//!
//! Left alone, it puts a login shell's PATH in front of the launch's. For one launch the hook comes in a plugin. No
//! setting reaches its shell's variables, so `enable` gives it a launcher. `shim_calls` has its own sign-in.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::adaptation::{Adaptation, Note};
use super::event::{self, Event, Moment, Moments, ToolCall, Tools};
use super::host::{self, Answer, Description, Entry, HOOK_SECONDS};
use super::mcp_tools::{self, McpTool};
use super::settings::{self, HookSettings, Setup};
use super::{hidden, lines};
use crate::agent::Agent;
use crate::context::Context;
use crate::failure::Result;
use crate::state::State;
use crate::text;

/// It signs in with this before any other token, and keeps it from its shell.
const SIGN_IN_VARIABLE: &str = "COPILOT_GITHUB_TOKEN";
const MOMENTS: Moments = &[
    ("preToolUse", Moment::BeforeTool),
    ("postToolUse", Moment::AfterTool),
    ("postToolUseFailure", Moment::AfterFailedTool),
    ("sessionStart", Moment::SessionStart),
    ("userPromptSubmitted", Moment::BetweenTurns),
    ("agentStop", Moment::BetweenTurns),
    ("sessionEnd", Moment::SessionEnd),
];
const TOOLS: Tools = Tools {
    shells: &["bash"],
    edits: &["create", "edit", "str_replace_editor", "apply_patch"],
    opens: &["view", "grep", "rg"],
    reads: &[
        "glob",
        "web_fetch",
        "web_search",
        "skill",
        "task",
        "ask_user",
        "report_intent",
        "sql",
        "session_store_sql",
        "list_bash",
        "stop_bash",
        "read_agent",
        "write_agent",
        "list_agents",
        "exit_plan_mode",
        "fetch_copilot_cli_documentation",
    ],
};
/// Its events carry no name. The first of these fields that one has tells which it is.
const TELLING_FIELDS: [(&str, Moment); 6] = [
    ("toolResult", Moment::AfterTool),
    ("toolName", Moment::BeforeTool),
    ("source", Moment::SessionStart),
    ("prompt", Moment::BetweenTurns),
    ("stopReason", Moment::BetweenTurns),
    ("reason", Moment::SessionEnd),
];

pub(super) struct Copilot;

fn directory(context: &Context) -> Result<PathBuf> {
    host::own_directory(context, "COPILOT_HOME", ".copilot")
}

fn hook_entry(_event: &str, command: &str) -> Value {
    json!({"type": "command", "bash": command, "timeoutSec": HOOK_SECONDS})
}

fn moment_of(input: &Value) -> Moment {
    let mut fields = TELLING_FIELDS.into_iter();
    match fields.find(|(field, _)| !input[field].is_null()) {
        Some((_, Moment::BeforeTool)) if !input["error"].is_null() => Moment::AfterFailedTool,
        Some((_, moment)) => moment,
        None => Moment::BeforeTool,
    }
}

fn setting(context: &Context, pointer: &str) -> Option<bool> {
    let settings = settings::peek(&directory(context).ok()?.join("settings.json"))?;
    settings.pointer(pointer)?.as_bool()
}

fn is_sandboxed(context: &Context, args: &[String]) -> bool {
    host::has_flag(args, &["--sandbox"]) || setting(context, "/sandbox/enabled") == Some(true)
}

impl Description for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn title(&self) -> &'static str {
        "Copilot CLI"
    }

    fn entry(&self) -> Entry {
        Entry::BeforeLine
    }

    fn reads_start_up_file(&self) -> bool {
        false
    }

    fn managing_commands(&self) -> &'static [&'static str] {
        &[
            "completion",
            "help",
            "login",
            "mcp",
            "plugin",
            "skill",
            "update",
            "version",
        ]
    }

    fn setup(&self, _: &Context, _: &State) -> Result<Setup> {
        Ok(Setup {
            wants_launcher: true,
            ..Setup::default()
        })
    }

    fn adapt(&self, launch: &mut Adaptation) -> Result<()> {
        launch.launch.set("COPILOT_DISABLE_LOGIN_SHELL_ENV", "1");
        launch.launch.inherit(SIGN_IN_VARIABLE);

        if launch.needs_hook() {
            let hooks = json!({"version": 1, "hooks": launch.hooks()?});
            launch.write("plugin/hooks.json", &hooks)?;
            launch.write("plugin/plugin.json", &json!({"name": "agent-system"}))?;

            let plugin = text::from_os(launch.directory().join("plugin"));
            launch.add_flag(format!("--plugin-dir={plugin}"));
        }

        // This opens them to its file tools too, so only where it is needed.
        if is_sandboxed(launch.context, &launch.launch.args) {
            for directory in lines::make_writable_directories(launch.state)? {
                launch.add_flag(format!("--add-dir={directory}"));
            }
        }
        Ok(())
    }

    fn notes(&self, context: &Context, _: &Agent, args: &[String]) -> Vec<Note> {
        let mut notes = Vec::new();

        if is_sandboxed(context, args) {
            notes.push(Note::choice(
                "Copilot CLI's sandbox decides on the network, and can add your own credential to requests",
                "sandbox.userPolicy.network.allowOutbound opens the network; keep sandbox.auth.git and sandbox.auth.gh off",
            ));
        }
        notes
    }

    fn keeps_path(&self) -> bool {
        false
    }

    fn project_variable(&self) -> Option<&'static str> {
        Some("COPILOT_PROJECT_DIR")
    }

    fn hidden(&self, context: &Context, project: &Path, _: &[String]) -> Option<Vec<String>> {
        let settings = settings::peek(&directory(context).ok()?.join("settings.json"))?;
        let denied = settings.pointer("/sandbox/userPolicy/filesystem/deniedPaths")?;
        let pattern = |path| hidden::pattern(context, project, path);
        Some(host::strings(denied).map(pattern).collect())
    }

    // Nothing says whether a person is there, so the operator answers an `ask`.
    fn read_event(&self, _: &Context, input: &Value) -> Result<Option<Event>> {
        let moment = moment_of(input);
        let call = moment
            .is_about_tool()
            .then(|| ToolCall::read(&TOOLS, &input["toolName"], &input["toolArgs"], None));

        Ok(Some(Event {
            moment,
            session: event::string(&input["sessionId"]),
            directory: event::string(&input["cwd"]).into(),
            call: call.transpose()?,
        }))
    }

    fn mcp_tool(&self, context: &Context, name: &str, _: &Value) -> Option<McpTool> {
        let mut files = Vec::from_iter(directory(context).map(|it| it.join("mcp-config.json")));
        files.push(context.absolute(Path::new(".mcp.json")));
        mcp_tools::find(name, "-", &files, "mcpServers")
    }

    /// A line for the person comes before the answer itself.
    fn write_answer(&self, _: Moment, answer: Answer) -> Vec<Value> {
        let refusal = answer.decision.refusal();
        let mut lines = Vec::from_iter(
            answer
                .for_person
                .as_ref()
                .map(|it| json!({"type": "progress", "message": it})),
        );
        lines.extend(host::without_nulls(json!({
            "permissionDecision": refusal.map(|_| "deny"),
            "permissionDecisionReason": refusal,
            "modifiedArgs": answer.arguments,
            "additionalContext": answer.for_model,
        })));
        lines
    }

    fn hook_settings(&self, context: &Context) -> Result<Option<HookSettings>> {
        Ok(Some(HookSettings {
            file: directory(context)?.join("hooks/agent-system.json"),
            moments: MOMENTS,
            entry: hook_entry,
            version: Some(1),
        }))
    }
}
