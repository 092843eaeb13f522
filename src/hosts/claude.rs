//! Claude Code.
//!
//! Its shell reads the script in `CLAUDE_ENV_FILE` before each line, after its profiles. For one launch the hook comes in
//! a plugin, because of two `--settings` only the last counts.
//!
//! Jobs in the background share one supervisor, which keeps the environment of whoever started it. A launch's flags and
//! PATH follow its job. So where a supervisor may be started, the session's variables go into `--settings` alone.

use std::collections::BTreeSet;
use std::fs::OpenOptions;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::adaptation::{Adaptation, Note};
use super::event::{Event, Moment, Moments, Tools};
use super::host::{self, Answer, Description, Entry, HOOK_SECONDS, HookDecision, Host};
use super::mcp_tools::{self, McpTool};
use super::settings::{self, HookSettings, Setup, ShellSettings};
use super::{hidden, lines};
use crate::agent::Agent;
use crate::context::Context;
use crate::failure::{AtPath, Result};
use crate::pipeline::Prompting;
use crate::state::{self, State};
use crate::{sessions, text};

const ENV_FILE_VARIABLE: &str = "CLAUDE_ENV_FILE";
const USUAL_ENV_FILE_VARIABLE: &str = "AGENT_SYSTEM_USUAL_CLAUDE_ENV_FILE";
const ENV_FILE: &str = "hosts/claude/env-file.sh";
const MOMENTS: Moments = &[
    ("PreToolUse", Moment::BeforeTool),
    ("PostToolUse", Moment::AfterTool),
    ("PostToolUseFailure", Moment::AfterFailedTool),
    ("SessionStart", Moment::SessionStart),
    ("UserPromptSubmit", Moment::BetweenTurns),
    ("Stop", Moment::BetweenTurns),
    ("SessionEnd", Moment::SessionEnd),
];
const TOOLS: Tools = Tools {
    shells: &["Bash", "Monitor"],
    edits: &["Write", "Edit", "MultiEdit", "NotebookEdit"],
    opens: &["Read", "Grep"],
    reads: &[
        "Glob",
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

/// The answer in Claude Code's form, which Codex takes too.
pub(super) fn write_answer(moment: Moment, answer: Answer) -> Vec<Value> {
    let event = match moment {
        Moment::BeforeTool => "PreToolUse",
        Moment::AfterFailedTool => "PostToolUseFailure",
        _ => "PostToolUse",
    };
    let decision = match answer.decision {
        HookDecision::Pass => None,
        HookDecision::Deny(_) => Some("deny"),
        HookDecision::Ask(_) => Some("ask"),
    };

    host::without_nulls(json!({
        "hookSpecificOutput": {
            "hookEventName": event,
            "permissionDecision": decision,
            "permissionDecisionReason": answer.decision.refusal(),
            "updatedInput": answer.arguments,
            "additionalContext": answer.for_model,
        },
        "systemMessage": answer.for_person,
    }))
}

/// The command that has a line's shell join its session.
fn entering(state: &State) -> String {
    format!(
        ". {}\n",
        text::quoted(&lines::script_path(state, Host::Claude))
    )
}

fn settings_file(context: &Context) -> Result<PathBuf> {
    Ok(directory(context)?.join("settings.json"))
}

/// Gives the launch the session's variables and opens its sandbox, by a settings file of its own.
fn add_settings(launch: &mut Adaptation, writable: Vec<String>) -> Result<()> {
    let inherited = sessions::inherited_variables(launch.context).map(str::to_owned);
    let changed = launch.launch.changes().map(|(name, _)| name.to_owned());
    let names: BTreeSet<String> = inherited
        .chain(changed)
        .filter(|name| name != "PATH")
        .collect();

    let mut variables = serde_json::Map::new();
    for name in names {
        if let Some(value) = launch.launch.variable(launch.context, &name) {
            variables.insert(name, value.into());
        }
    }
    if Claude.may_detach(&launch.launch.args) {
        // The process that leads the session needs the state to find it.
        for name in variables
            .keys()
            .filter(|name| *name != state::HOME_VARIABLE)
        {
            let usual = sessions::outside_session(launch.context, launch.session, name);
            launch.launch.set_or_unset(name, usual);
        }
    }

    let settings =
        json!({"env": variables, "sandbox": {"filesystem": {"allowWrite": writable}}}).to_string();
    let name = launch
        .session
        .file(&format!("claude-{}.json", &text::digest([&settings])[..16]));
    launch.state.write_if_changed(&name, settings.as_bytes())?;
    launch.add_flag(format!(
        "--settings={}",
        text::from_os(launch.state.path(&name))
    ));
    Ok(())
}

/// A setting as Claude Code will have it: from the project's files, or else from the user's.
fn setting(context: &Context, pointer: &str) -> Option<Value> {
    let mut files = Vec::new();
    for name in [".claude/settings.local.json", ".claude/settings.json"] {
        files.push(context.absolute(name.as_ref()));
    }
    files.extend(settings_file(context).ok());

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

    fn title(&self) -> &'static str {
        "Claude Code"
    }

    fn entry(&self) -> Entry {
        Entry::AtStartUp("CLAUDE_CODE_SESSION_ID")
    }

    fn managing_commands(&self) -> &'static [&'static str] {
        &["attach", "daemon", "kill", "logs", "respawn", "rm", "stop"]
    }

    // On a terminal, `/bg` sends a session to the background.
    fn may_detach(&self, args: &[String]) -> bool {
        let is_interactive = io::stdin().is_terminal() && !host::has_flag(args, &["-p", "--print"]);
        is_interactive || host::has_flag(args, &["--bg", "--background"])
    }

    fn adapt(&self, launch: &mut Adaptation) -> Result<()> {
        let given = host::flag_values(&launch.launch.args, &["--settings"]).pop();
        let has_own_settings = given.is_some();
        // A wrapper has handed a launch of ours back to us.
        if given.is_some_and(|file| text::to_path(file).starts_with(&launch.state.root)) {
            return Ok(());
        }

        lines::write_script(launch.state, Host::Claude)?;
        self.write_own_files(launch.state)?;
        let ours = text::from_os(launch.state.path(ENV_FILE));
        let in_settings = setting(launch.context, &format!("/env/{ENV_FILE_VARIABLE}"));
        let usual = in_settings
            .as_ref()
            .and_then(Value::as_str)
            .or(launch.context.variable(ENV_FILE_VARIABLE));
        if let Some(usual) = usual.filter(|usual| !usual.ends_with(ENV_FILE)) {
            launch.launch.set(USUAL_ENV_FILE_VARIABLE, usual);
        }
        launch.launch.set(ENV_FILE_VARIABLE, ours);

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

        let writable = lines::make_writable_directories(launch.state)?;
        if !has_own_settings {
            return add_settings(launch, writable);
        }
        // This opens them to its file tools too, so it is the second choice.
        for directory in writable {
            launch.add_flag(format!("--add-dir={directory}"));
        }
        Ok(())
    }

    fn setup(&self, context: &Context, state: &State) -> Result<Setup> {
        let env_file = (ENV_FILE_VARIABLE, text::from_os(state.path(ENV_FILE)));
        Ok(Setup {
            shell: Some(ShellSettings {
                file: settings_file(context)?,
                variables: (&["env"], vec![env_file]),
                writable: (
                    &["sandbox", "filesystem", "allowWrite"],
                    lines::writable_directories(state),
                ),
            }),
            ..Setup::default()
        })
    }

    fn write_own_files(&self, state: &State) -> Result<()> {
        let usual = format!("\"${{{USUAL_ENV_FILE_VARIABLE}-}}\"");
        let script = format!("[ ! -r {usual} ] || . {usual}\n{}", entering(state));
        state.write_if_changed(ENV_FILE, &text::to_bytes(&script))
    }

    /// A hook for this event gets a file of its own in the variable. That serves where a project's settings have taken
    /// the variable over.
    fn at_session_start(&self, context: &Context, state: &State) -> Result<()> {
        let Some(file) = context
            .path_variable(ENV_FILE_VARIABLE)
            .filter(|it| !it.ends_with(ENV_FILE))
        else {
            return Ok(());
        };

        lines::write_script(state, Host::Claude)?;
        let command = format!(
            "[ \"${{AGENT_SYSTEM_ENTERED-}}\" = $$ ] || {}",
            entering(state)
        );
        let mut script = OpenOptions::new()
            .append(true)
            .create(true)
            .open(&file)
            .at("write", &file)?;
        script
            .write_all(&text::to_bytes(&command))
            .at("write", &file)
    }

    fn notes(&self, context: &Context, agent: &Agent, _: &[String]) -> Vec<Note> {
        let mut notes = Vec::new();
        let is_on = |pointer| setting(context, pointer) == Some(true.into());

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

    fn mcp_tool(&self, context: &Context, name: &str, _: &Value) -> Option<McpTool> {
        let mut files = Vec::new();
        let own = host::own_directory(context, "CLAUDE_CONFIG_DIR", "");
        files.extend(own.map(|directory| directory.join(".claude.json")));
        let project = context
            .path_variable("CLAUDE_PROJECT_DIR")
            .or(context.folder.clone());
        files.extend(project.map(|directory| directory.join(".mcp.json")));

        mcp_tools::find(name.strip_prefix("mcp__")?, "__", &files, "mcpServers")
    }

    fn write_answer(&self, moment: Moment, answer: Answer) -> Vec<Value> {
        write_answer(moment, answer)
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
