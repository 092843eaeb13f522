//! GitHub Copilot CLI.
//!
//! Left alone, it puts a login shell's PATH in front of the launch's. The hook comes in a plugin.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::adaptation::{Adaptation, Note};
use super::event::{self, Event, Moment, Moments, ToolCall, Tools};
use super::hidden;
use super::host::{self, Description, HOOK_SECONDS, HookDecision};
use super::settings::{self, HookSettings};
use crate::agent::Agent;
use crate::context::Context;
use crate::failure::Result;
use crate::text;

const MOMENTS: Moments = &[
    ("preToolUse", Moment::BeforeTool),
    ("postToolUse", Moment::AfterTool),
    ("postToolUseFailure", Moment::AfterFailedTool),
    ("sessionStart", Moment::SessionStart),
    ("userPromptSubmitted", Moment::BetweenTurns),
    ("agentStop", Moment::BetweenTurns),
    ("sessionEnd", Moment::BetweenTurns),
];
const TOOLS: Tools = Tools {
    shells: &["bash"],
    edits: &["create", "edit", "str_replace_editor", "apply_patch"],
    reads: &[
        "view",
        "grep",
        "rg",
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
    ("reason", Moment::BetweenTurns),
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

    fn adapt(&self, launch: &mut Adaptation) -> Result<()> {
        launch.launch.set("COPILOT_DISABLE_LOGIN_SHELL_ENV", "1");

        if launch.needs_hook() {
            let hooks = json!({"version": 1, "hooks": launch.hooks()?});
            launch.write("plugin/hooks.json", &hooks)?;
            launch.write("plugin/plugin.json", &json!({"name": "agent-system"}))?;

            let plugin = text::from_os(launch.directory().join("plugin"));
            launch.add_flag(format!("--plugin-dir={plugin}"));
        }

        // This opens them to its file tools too, so only where it is needed.
        if is_sandboxed(launch.context, &launch.launch.args) {
            for directory in launch.writable_directories()? {
                launch.add_flag(format!("--add-dir={directory}"));
            }
        }
        Ok(())
    }

    fn notes(&self, context: &Context, _: &Agent, args: &[String]) -> Vec<Note> {
        let mut notes = Vec::new();

        if setting(context, "/disableAllHooks") == Some(true) {
            notes.push(Note::gap(
                "Copilot CLI will run no hook, so nothing judges a line that goes past the shim",
                "unset disableAllHooks in its settings",
            ));
        }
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

    fn write_answer(&self, decision: HookDecision) -> Option<Value> {
        match decision {
            HookDecision::Pass => None,
            HookDecision::Deny(reasons) | HookDecision::Ask { reasons, .. } => {
                Some(json!({"permissionDecision": "deny", "permissionDecisionReason": reasons}))
            }
        }
    }

    fn write_notice(&self, _: Moment, notice: &str) -> Value {
        json!({"additionalContext": notice})
    }

    fn hook_settings(&self, context: &Context) -> Result<HookSettings> {
        Ok(HookSettings {
            file: directory(context)?.join("hooks/agent-system.json"),
            moments: MOMENTS,
            entry: hook_entry,
            version: Some(1),
        })
    }
}
