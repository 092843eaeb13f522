//! Claude Code.
//!
//! Its shell keeps the launch's PATH. The hook comes in a plugin, because of two `--settings` only the last counts.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::adaptation::{Adaptation, Note};
use super::event::{Event, Moment, Moments, Tools};
use super::hidden;
use super::host::{self, Description, HOOK_SECONDS, HookDecision};
use super::settings::{self, HookSettings};
use crate::agent::Agent;
use crate::context::Context;
use crate::failure::Result;
use crate::pipeline::Prompting;
use crate::text;

const MOMENTS: Moments = &[
    ("PreToolUse", Moment::BeforeTool),
    ("PostToolUse", Moment::AfterTool),
    ("PostToolUseFailure", Moment::AfterFailedTool),
    ("SessionStart", Moment::SessionStart),
    ("UserPromptSubmit", Moment::BetweenTurns),
    ("Stop", Moment::BetweenTurns),
    ("SessionEnd", Moment::BetweenTurns),
];
const TOOLS: Tools = Tools {
    shells: &["Bash", "Monitor"],
    edits: &["Write", "Edit", "MultiEdit", "NotebookEdit"],
    reads: &[
        "Read",
        "Glob",
        "Grep",
        "LSP",
        "WebFetch",
        "WebSearch",
        "ToolSearch",
        "Skill",
        "Agent",
        "Task",
        "Workflow",
        "ListAgents",
        "SendMessage",
        "AskUserQuestion",
        "EnterPlanMode",
        "ExitPlanMode",
        "TodoWrite",
        "TaskCreate",
        "TaskGet",
        "TaskList",
        "TaskOutput",
        "TaskStop",
        "TaskUpdate",
        "CronCreate",
        "CronDelete",
        "CronList",
        "ScheduleWakeup",
        "ReportFindings",
    ],
};
/// Where an organisation keeps its settings, on Linux and on macOS.
const MANAGED_DIRECTORIES: [&str; 2] = [
    "/etc/claude-code",
    "/Library/Application Support/ClaudeCode",
];
/// In the other modes, nothing says that a hook's `ask` reaches a person.
const PROMPTING_MODES: [&str; 4] = ["default", "manual", "acceptEdits", "plan"];

pub(super) struct Claude;

/// An entry for every tool, which Codex takes too.
pub(super) fn hook_entry(_event: &str, command: &str) -> Value {
    json!({"hooks": [{"type": "command", "command": command, "timeout": HOOK_SECONDS}]})
}

/// The answer that gives the model `notice` after a tool, which Codex and Gemini CLI take too.
pub(super) fn added_context(event: &str, notice: &str) -> Value {
    json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": notice}})
}

/// The answer to `PreToolUse`, which Codex takes too.
pub(super) fn permission(decision: &str, reason: &str) -> Value {
    json!({"hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": decision,
        "permissionDecisionReason": reason,
    }})
}

/// A setting as Claude Code will have it: from the project's files, or else from the user's.
fn setting(context: &Context, pointer: &str) -> Option<Value> {
    let mut files = Vec::new();
    for name in [".claude/settings.local.json", ".claude/settings.json"] {
        files.push(context.absolute(name.as_ref()));
    }
    files.extend(Claude.hook_settings(context).ok().map(|it| it.file));

    files
        .iter()
        .find_map(|file| settings::peek(file)?.pointer(pointer).cloned())
}

/// Every source of settings, each with the directory that its paths start from.
fn layers(context: &Context, project: &Path, args: &[String]) -> Vec<(Value, PathBuf)> {
    let mut files = Vec::new();
    for name in [".claude/settings.local.json", ".claude/settings.json"] {
        files.push((project.join(name), project.to_owned()));
    }
    if let Ok(own) = directory(context) {
        files.push((own.join("settings.json"), own));
    }
    for managed in MANAGED_DIRECTORIES.map(Path::new) {
        files.push((managed.join("managed-settings.json"), project.to_owned()));
    }

    let mut layers = Vec::new();
    for given in host::flag_values(args, &["--settings"]) {
        match serde_json::from_str(given) {
            Ok(settings) => layers.push((settings, project.to_owned())),
            Err(_) => files.push((project.join(given), project.to_owned())),
        }
    }
    for (file, base) in files {
        layers.extend(settings::peek(&file).map(|settings| (settings, base)));
    }
    layers
}

/// The pattern for a rule such as `Read(./.env)`. There `//` begins an absolute path, and `/` one below `base`.
fn denied_read(context: &Context, project: &Path, base: &Path, rule: &str) -> Option<String> {
    let path = rule.strip_prefix("Read(")?.strip_suffix(')')?;
    Some(if path.starts_with('/') && !path.starts_with("//") {
        hidden::pattern_below(base, path)
    } else if path.trim_end_matches('/').contains('/') {
        hidden::pattern(context, project, path)
    } else {
        // As in `.gitignore`, a bare name matches at any depth.
        hidden::pattern_below(project, &format!("**/{path}"))
    })
}

fn directory(context: &Context) -> Result<PathBuf> {
    host::own_directory(context, "CLAUDE_CONFIG_DIR", ".claude")
}

impl Description for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn adapt(&self, launch: &mut Adaptation) -> Result<()> {
        if launch.needs_hook() {
            let hooks = json!({"hooks": launch.hooks()?});
            launch.write("plugin/hooks/hooks.json", &hooks)?;
            launch.write(
                "plugin/.claude-plugin/plugin.json",
                &json!({"name": "agent-system"}),
            )?;

            let plugin = text::from_os(launch.directory().join("plugin"));
            launch.add_flag(format!("--plugin-dir={plugin}"));
        }

        let writable = launch.writable_directories()?;
        if host::has_flag(&launch.launch.args, &["--settings"]) {
            // This opens them to its file tools too, so it is the second choice.
            for directory in writable {
                launch.add_flag(format!("--add-dir={directory}"));
            }
        } else {
            let sandbox = json!({"sandbox": {"filesystem": {"allowWrite": writable}}});
            let file = launch.write("settings.json", &sandbox)?;
            launch.add_flag(format!("--settings={}", text::from_os(file)));
        }
        Ok(())
    }

    fn notes(&self, context: &Context, agent: &Agent, args: &[String]) -> Vec<Note> {
        let mut notes = Vec::new();
        let is_on = |pointer| setting(context, pointer) == Some(true.into());

        if is_on("/disableAllHooks") || host::has_flag(args, &["--bare", "--safe-mode"]) {
            notes.push(Note::gap(
                "Claude Code will run no hook, so nothing judges a line that goes past the shim",
                "leave out --bare and --safe-mode, and unset disableAllHooks",
            ));
        }

        let github = agent.github_host();
        let domains = setting(context, "/sandbox/network/allowedDomains");
        let reaches_github = domains.is_some_and(|it| it.to_string().contains(github.name()));
        if is_on("/sandbox/enabled") && !reaches_github {
            notes.push(Note::choice(
                "Claude Code's sandbox keeps git and gh off the network until you allow it",
                format!(
                    "to allow it, add {0} and *.{0} to sandbox.network.allowedDomains",
                    github.name()
                ),
            ));
        }
        notes
    }

    fn keeps_path(&self) -> bool {
        true
    }

    fn project_variable(&self) -> Option<&'static str> {
        Some("CLAUDE_PROJECT_DIR")
    }

    fn hidden(&self, context: &Context, project: &Path, args: &[String]) -> Option<Vec<String>> {
        let layers = layers(context, project, args);
        let is_sandboxed = layers
            .iter()
            .any(|(it, _)| it["sandbox"]["enabled"] == true);

        let mut patterns = Vec::new();
        for (settings, base) in &layers {
            let rules = host::strings(&settings["permissions"]["deny"]);
            patterns.extend(rules.filter_map(|rule| denied_read(context, project, base, rule)));
            if is_sandboxed {
                let sandbox = &settings["sandbox"];
                let credentials = sandbox["credentials"]["files"]
                    .as_array()
                    .into_iter()
                    .flatten();
                let paths = host::strings(&sandbox["filesystem"]["denyRead"])
                    .chain(credentials.filter_map(|file| file["path"].as_str()));
                patterns.extend(paths.map(|path| hidden::pattern(context, base, path)));
            }
        }
        Some(patterns)
    }

    fn read_event(&self, context: &Context, input: &Value) -> Result<Option<Event>> {
        // A monitor can also watch a socket, and then runs nothing.
        let runs_nothing =
            input["tool_name"] == "Monitor" && input["tool_input"]["command"].is_null();
        // A subagent's calls may outlast the turn.
        let is_still_working =
            input["hook_event_name"] == "Stop" && !input["background_tasks"][0].is_null();
        if runs_nothing || is_still_working {
            return Ok(None);
        }
        let mut event = Event::read(input, MOMENTS, &TOOLS)?;

        // Under `-p` the mode is `default` too, but an `ask` is a refusal that nobody sees.
        let is_attended = context.variable("CLAUDE_CODE_SESSION_ATTENDED") != Some("0");
        let mode = input["permission_mode"].as_str().unwrap_or("default");
        if let Some(call) = event.as_mut().and_then(|event| event.call.as_mut())
            && is_attended
            && PROMPTING_MODES.contains(&mode)
        {
            call.prompting = Prompting::AtHostsPrompt;
        }
        Ok(event)
    }

    fn write_answer(&self, decision: HookDecision) -> Option<Value> {
        match decision {
            HookDecision::Pass => None,
            HookDecision::Deny(reason) => Some(permission("deny", &reason)),
            HookDecision::Ask { reasons, arguments } => {
                let mut answer = permission("ask", &reasons);
                answer["hookSpecificOutput"]["updatedInput"] = arguments;
                Some(answer)
            }
        }
    }

    fn write_notice(&self, moment: Moment, notice: &str) -> Value {
        match moment {
            Moment::AfterFailedTool => added_context("PostToolUseFailure", notice),
            _ => added_context("PostToolUse", notice),
        }
    }

    fn hook_settings(&self, context: &Context) -> Result<HookSettings> {
        Ok(HookSettings {
            file: directory(context)?.join("settings.json"),
            moments: MOMENTS,
            entry: hook_entry,
            version: None,
        })
    }
}
