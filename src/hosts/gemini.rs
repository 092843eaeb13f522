//! Gemini CLI.
//!
//! No flag adds a hook, and its system settings must belong to root. So it gets a home directory of ours, which links
//! to everything in the operator's and has one more extension.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::adaptation::{Adaptation, Note};
use super::claude;
use super::event::{Event, Moment, Moments, Tools};
use super::host::{self, Description, HOOK_SECONDS, HookDecision};
use super::settings::{self, HookSettings};
use crate::agent::{Agent, variables};
use crate::context::Context;
use crate::failure::{AtPath, Result};
use crate::launch::overlay::{link, link_entries};
use crate::text;

const HOME_VARIABLE: &str = "GEMINI_CLI_HOME";
const MOMENTS: Moments = &[
    ("BeforeTool", Moment::BeforeTool),
    ("AfterTool", Moment::AfterTool),
    ("SessionStart", Moment::SessionStart),
    ("BeforeAgent", Moment::BetweenTurns),
    ("AfterAgent", Moment::BetweenTurns),
    ("SessionEnd", Moment::BetweenTurns),
];
const TOOLS: Tools = Tools {
    shells: &["run_shell_command"],
    edits: &["write_file", "replace"],
    reads: &[
        "read_file",
        "read_many_files",
        "list_directory",
        "glob",
        "grep_search",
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

    fn adapt(&self, launch: &mut Adaptation) -> Result<()> {
        let command = launch.launch.args.first();
        let theirs = launch.context.absolute(&operators_home(launch.context)?);
        let is_ours_already = theirs.starts_with(launch.directory());
        if command.is_some_and(|it| MANAGING.contains(&it.as_str()))
            || is_ours_already
            || !launch.needs_hook()
        {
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

    fn notes(&self, context: &Context, agent: &Agent, args: &[String]) -> Vec<Note> {
        let file = self.hook_settings(context).ok().map(|it| it.file);
        let settings = file.and_then(|file| settings::peek(&file));
        let setting = |pointer: &str| settings.as_ref()?.pointer(pointer)?.as_bool();
        let mut notes = Vec::new();

        if setting("/hooksConfig/enabled") == Some(false) {
            notes.push(Note::gap(
                "Gemini CLI will run no hook, so nothing judges a line that goes past the shim",
                "unset hooksConfig.enabled in its settings",
            ));
        }

        let redacts = context.variable("GITHUB_SHA").is_some()
            || context.variable("SURFACE") == Some("Github")
            || setting("/security/environmentVariableRedaction/enabled") == Some(true);
        if let Some(name) = variables::token_in_process(agent, context)
            && redacts
        {
            notes.push(Note::gap(
                format!("Gemini CLI keeps {name} from its commands here"),
                "keep the token in environment.dotenv, or behind github.token.from-command",
            ));
        }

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

    fn write_answer(&self, decision: HookDecision) -> Option<Value> {
        match decision {
            HookDecision::Pass => None,
            HookDecision::Deny(reasons) | HookDecision::Ask { reasons, .. } => {
                Some(json!({"decision": "deny", "reason": reasons}))
            }
        }
    }

    fn write_notice(&self, _: Moment, notice: &str) -> Value {
        claude::added_context("AfterTool", notice)
    }

    fn hook_settings(&self, context: &Context) -> Result<HookSettings> {
        Ok(HookSettings {
            file: operators_home(context)?.join(".gemini/settings.json"),
            moments: MOMENTS,
            entry: hook_entry,
            version: None,
        })
    }
}
