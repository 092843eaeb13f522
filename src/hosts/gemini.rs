//! Gemini CLI.
//!
//! No flag adds a hook, and its system settings must belong to root. So it gets a home directory of ours, which links
//! to everything in the operator's and has one more extension. No setting reaches its shell's variables, so `enable`
//! gives it a launcher.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::adaptation::{Adaptation, Note};
use super::event::{Event, Moment, Moments, Tools};
use super::host::{self, Answer, Description, Entry, HOOK_SECONDS};
use super::mcp_tools::{self, McpTool};
use super::settings::{self, HookSettings, Setup};
use crate::agent::Agent;
use crate::context::Context;
use crate::failure::{AtPath, Result};
use crate::launch::overlay::{link, link_entries};
use crate::state::State;
use crate::text;

const HOME_VARIABLE: &str = "GEMINI_CLI_HOME";
const MOMENTS: Moments = &[
    ("BeforeTool", Moment::BeforeTool),
    ("AfterTool", Moment::AfterTool),
    ("SessionStart", Moment::SessionStart),
    ("BeforeAgent", Moment::BetweenTurns),
    ("AfterAgent", Moment::BetweenTurns),
    ("SessionEnd", Moment::SessionEnd),
];
const TOOLS: Tools = Tools {
    shells: &["run_shell_command"],
    edits: &["write_file", "replace"],
    opens: &["read_file", "read_many_files", "grep_search"],
    reads: &[
        "list_directory",
        "glob",
        "web_fetch",
        "google_web_search",
        "write_todos",
        "update_topic",
        "ask_user",
        "enter_plan_mode",
        "exit_plan_mode",
        "invoke_agent",
        "activate_skill",
        "list_background_processes",
        "read_background_output",
    ],
};
/// These run no model, and are meant to change the operator's own files.
const MANAGING: [&str; 7] = [
    "mcp",
    "extensions",
    "extension",
    "skills",
    "skill",
    "hooks",
    "hook",
];

pub(super) struct Gemini;

fn operators_home(context: &Context) -> Result<PathBuf> {
    host::own_directory(context, HOME_VARIABLE, "")
}

fn settings_file(context: &Context) -> Result<PathBuf> {
    Ok(operators_home(context)?.join(".gemini/settings.json"))
}

fn hook_entry(_event: &str, command: &str) -> Value {
    let milliseconds = HOOK_SECONDS * 1000;
    json!({
        "hooks": [{"name": "agent-system", "type": "command", "command": command, "timeout": milliseconds}],
    })
}

fn link_home(theirs: &Path, ours: &Path) -> io::Result<()> {
    // Gemini reads these two beside its own directory.
    for name in [".agents", ".env"] {
        if theirs.join(name).exists() {
            link(&theirs.join(name), &ours.join(name))?;
        }
    }

    let (theirs, ours) = (theirs.join(".gemini"), ours.join(".gemini"));
    link_entries(&theirs, &ours, "extensions")?;
    link_entries(
        &theirs.join("extensions"),
        &ours.join("extensions"),
        "agent-system",
    )
}

impl Description for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn title(&self) -> &'static str {
        "Gemini CLI"
    }

    fn entry(&self) -> Entry {
        Entry::BeforeLine
    }

    fn managing_commands(&self) -> &'static [&'static str] {
        &MANAGING
    }

    fn hook_advice(&self) -> &'static str {
        "trust the folder, and look for a setting of its own that switches hooks or extensions off"
    }

    fn setup(&self, _: &Context, _: &State) -> Result<Setup> {
        Ok(Setup {
            wants_launcher: true,
            ..Setup::default()
        })
    }

    fn adapt(&self, launch: &mut Adaptation) -> Result<()> {
        launch.enter_at_start_up()?;
        let theirs = launch.context.absolute(&operators_home(launch.context)?);
        let is_ours_already = theirs.starts_with(launch.directory());
        if is_ours_already || !launch.needs_hook() {
            return Ok(());
        }

        let home = text::digest([text::from_os(&theirs)])[..16].to_owned();
        let extension = format!("{home}/.gemini/extensions/agent-system");
        let hooks = json!({"hooks": launch.hooks()?});
        launch.write(&format!("{extension}/hooks/hooks.json"), &hooks)?;
        launch.write(
            &format!("{extension}/gemini-extension.json"),
            &json!({"name": "agent-system", "version": env!("CARGO_PKG_VERSION")}),
        )?;

        let ours = launch.directory().join(home);
        link_home(&theirs, &ours).at("link Gemini's files into", &ours)?;
        launch.launch.set_path(HOME_VARIABLE, &ours);

        // A list of extensions leaves out all others.
        if host::has_flag(&launch.launch.args, &["-e", "--extensions"]) {
            launch.add_flag("--extensions=agent-system");
        }
        Ok(())
    }

    fn notes(&self, context: &Context, _: &Agent, args: &[String]) -> Vec<Note> {
        let file = settings_file(context).ok();
        let settings = file.and_then(|file| settings::peek(&file));
        let setting = |pointer: &str| settings.as_ref()?.pointer(pointer)?.as_bool();
        let mut notes = Vec::new();

        let is_sandboxed = host::has_flag(args, &["-s", "--sandbox"])
            || context
                .variable("GEMINI_SANDBOX")
                .is_some_and(crate::model::is_true)
            || setting("/tools/sandbox") == Some(true)
            || setting("/security/toolSandboxing") == Some(true);
        if is_sandboxed {
            notes.push(Note::gap(
                "Gemini CLI's sandbox cannot be opened for one launch, and git and gh cannot write in it",
                "list the state's log, requests, runtime and snapshots in tools.sandboxAllowedPaths; \
                 tools.sandboxNetworkAccess opens the network",
            ));
        }
        notes
    }

    fn keeps_path(&self) -> bool {
        true
    }

    fn project_variable(&self) -> Option<&'static str> {
        Some("GEMINI_PROJECT_DIR")
    }

    // Nothing says whether a person is there, and with nobody there an `ask` hangs. So the operator answers.
    fn read_event(&self, _: &Context, input: &Value) -> Result<Option<Event>> {
        let Some(mut event) = Event::read(input, MOMENTS, &TOOLS)? else {
            return Ok(None);
        };
        event.enter("dir_path");
        event.enter("directory");
        Ok(Some(event))
    }

    fn mcp_tool(&self, _: &Context, name: &str, input: &Value) -> Option<McpTool> {
        let server = &input["mcp_context"];
        match (server["server_name"].as_str(), server["tool_name"].as_str()) {
            (_, Some(tool)) if mcp_tools::is_githubs_configuration(&server.to_string()) => {
                Some(McpTool(tool.to_owned()))
            }
            (Some(server), Some(tool)) => {
                mcp_tools::find(&format!("{server}/{tool}"), "/", &[], "")
            }
            _ => mcp_tools::find(name.strip_prefix("mcp_")?, "_", &[], ""),
        }
    }

    fn write_answer(&self, moment: Moment, answer: Answer) -> Vec<Value> {
        let event = if moment == Moment::BeforeTool {
            "BeforeTool"
        } else {
            "AfterTool"
        };
        let refusal = answer.decision.refusal();
        host::without_nulls(json!({
            "decision": refusal.map(|_| "deny"),
            "reason": refusal,
            "hookSpecificOutput": {
                "hookEventName": event,
                "tool_input": answer.arguments,
                "additionalContext": answer.for_model,
            },
            "systemMessage": answer.for_person,
        }))
    }

    fn hook_settings(&self, context: &Context) -> Result<Option<HookSettings>> {
        Ok(Some(HookSettings {
            file: settings_file(context)?,
            moments: MOMENTS,
            entry: hook_entry,
            version: None,
        }))
    }
}
