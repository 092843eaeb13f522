//! Codex.
//!
//! Its shell gets the variables of `shell_environment_policy.set` whatever else is filtered, and those make it read our
//! script. On a terminal it runs commands in a daemon that keeps the environment of whoever started it first, so one
//! launch has that switched off. It runs a hook only once a person has trusted it, and we never write that trust.

use std::path::{Path, PathBuf};

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::adaptation::{Adaptation, Note};
use super::event::{Event, Moment, Moments, Tools};
use super::host::{self, Answer, Description, Entry, Host, flag_values};
use super::mcp_tools::{self, McpTool};
use super::settings::{self, HookSettings, Setup, ShellSettings};
use super::{claude, hidden, lines};
use crate::agent::{Agent, session};
use crate::context::Context;
use crate::failure::Result;
use crate::state::State;
use crate::text;

const MOMENTS: Moments = &[
    ("PreToolUse", Moment::BeforeTool),
    ("PostToolUse", Moment::AfterTool),
    ("SessionStart", Moment::SessionStart),
    ("UserPromptSubmit", Moment::BetweenTurns),
    // It reports no end for a command that outlasts the model's wait, unless the model asks again.
    ("Stop", Moment::AfterUnreportedTools),
    ("SessionEnd", Moment::SessionEnd),
];
const TOOLS: Tools = Tools {
    shells: &["Bash"],
    edits: &["apply_patch"],
    opens: &[],
    reads: &[
        "view_image",
        "update_plan",
        "request_user_input",
        "tool_search",
        "list_agent_models",
        "spawn_agent",
        "send_input",
        "wait_agent",
        "resume_agent",
        "close_agent",
        "list_mcp_resources",
        "list_mcp_resource_templates",
        "read_mcp_resource",
    ],
};
const WRITABLE_ROOTS: &str = "sandbox_workspace_write.writable_roots";
const NETWORK_ACCESS: &str = "sandbox_workspace_write.network_access";

/// It warns of a longer time limit for a session's end.
const END_SECONDS: u64 = 3;
const TRUST_ADVICE: &str =
    "start Codex on a terminal, and trust the hook when asked or under /hooks";

pub(super) struct Codex;

fn hook_entry(event: &str, command: &str) -> Value {
    let mut entry = claude::hook_entry(event, command);
    if event == "SessionEnd" {
        entry["hooks"][0]["timeout"] = END_SECONDS.into();
    }
    entry
}

/// The project's file, and then the user's.
fn configuration_files(context: &Context, project: &Path) -> Vec<PathBuf> {
    let directories = [
        Some(context.absolute(&project.join(".codex"))),
        directory(context).ok(),
    ];
    directories
        .into_iter()
        .flatten()
        .map(|it| it.join("config.toml"))
        .collect()
}

fn directory(context: &Context) -> Result<PathBuf> {
    host::own_directory(context, "CODEX_HOME", ".codex")
}

/// Codex's configuration for one launch, highest first: `-c`, the project's file, the user's file.
struct Configuration(Vec<Value>);

impl Configuration {
    /// What cannot be read is left out. Codex will complain about it itself.
    fn of(context: &Context, project: &Path, args: &[String]) -> Self {
        let mut layers: Vec<Value> = flag_values(args, &["-c", "--config"])
            .into_iter()
            .rev()
            .filter_map(parse_override)
            .collect();

        let files = configuration_files(context, project);
        layers.extend(files.iter().filter_map(|file| settings::peek(file)));
        Self(layers)
    }

    fn get(&self, key: &str) -> Option<&Value> {
        let pointer = format!("/{}", key.replace('.', "/"));
        self.0.iter().find_map(|layer| layer.pointer(&pointer))
    }

    fn writable_roots(&self) -> Vec<String> {
        let roots = self.get(WRITABLE_ROOTS).and_then(Value::as_array);
        let roots = roots.into_iter().flatten().filter_map(Value::as_str);
        roots.map(str::to_owned).collect()
    }

    /// The paths that its permission profiles close to reading. Which profile is in force can change in a session.
    fn denied_paths(&self) -> Vec<String> {
        let is_denied = |access: &Value| access == "deny" || access == "none";
        let profiles = self.0.iter().filter_map(|it| it["permissions"].as_object());
        let profiles = profiles.flat_map(|profiles| profiles.values());

        let mut paths = Vec::new();
        for (path, access) in profiles
            .filter_map(|it| it["filesystem"].as_object())
            .flatten()
        {
            // Other names with a colon stand for the system's own directories.
            let base = match path.as_str() {
                ":workspace_roots" | ":project_roots" => ".",
                special if special.starts_with(':') => continue,
                path => path,
            };
            paths.extend(is_denied(access).then(|| base.to_owned()));
            for (below, access) in access.as_object().into_iter().flatten() {
                paths.extend(is_denied(access).then(|| format!("{base}/{below}")));
            }
        }
        paths
    }

    /// Whether a person has trusted just this entry to run before a tool.
    fn trusts(&self, mut hook: Value) -> bool {
        hook["event_name"] = "pre_tool_use".into();
        hook["hooks"][0]["async"] = false.into();
        hook.sort_all_objects();
        let hash = format!("sha256:{:x}", Sha256::digest(hook.to_string()));

        let records = self
            .0
            .iter()
            .filter_map(|it| it["hooks"]["state"].as_object());
        records
            .flat_map(|records| records.values())
            .any(|record| record["trusted_hash"] == hash && record["enabled"] != false)
    }
}

/// `KEY=VALUE`, where a value that is no TOML counts as text.
fn parse_override(setting: &str) -> Option<Value> {
    let (key, value) = setting.split_once('=')?;
    let as_text = format!("{key}={}", toml::Value::from(value));
    toml::from_str(setting).or(toml::from_str(&as_text)).ok()
}

fn configure(launch: &mut Adaptation, key: &str, value: Value) {
    // Our values have no null, which is all that TOML lacks.
    if let Ok(value) = toml::Value::try_from(value) {
        launch.add_flag("-c");
        launch.add_flag(format!("{key}={value}"));
    }
}

/// `--add-dir` adds to the operator's own list, but ends a read-only launch on a terminal. So there the list is
/// given anew, with ours at its end.
fn open_sandbox(launch: &mut Adaptation, configuration: &Configuration) -> Result<()> {
    let ours = lines::make_writable_directories(launch.state)?;
    let args = &launch.launch.args;
    let is_headless = args.iter().any(|arg| arg == "exec" || arg == "e");
    // Their own `-c` comes after ours and would replace it. It also shows that they mean to write.
    let overrides = flag_values(args, &["-c", "--config"]);
    let lists_roots = overrides.iter().any(|it| it.starts_with(WRITABLE_ROOTS));

    if is_headless || lists_roots {
        for directory in ours {
            launch.add_flag(format!("--add-dir={directory}"));
        }
    } else {
        let all = [configuration.writable_roots(), ours].concat();
        configure(launch, WRITABLE_ROOTS, all.into());
    }
    Ok(())
}

/// Whatever a profile lets its shell inherit, that reads the session's script.
fn enter_session(launch: &mut Adaptation) -> Result<()> {
    let mut variables = lines::start_up_variables(launch.state, Host::Codex)?;
    let record = launch.state.path(&launch.session.record_name());
    variables.push((session::VARIABLE, text::from_os(record)));

    for (name, value) in variables {
        configure(
            launch,
            &format!("shell_environment_policy.set.{name}"),
            value.into(),
        );
    }
    Ok(())
}

fn trust_note(context: &Context, configuration: &Configuration) -> Option<Note> {
    let installed = settings::installed_command(context, Host::Codex);
    let command = installed.or(Host::Codex.hook_command().ok())?;
    let mut entry = hook_entry("PreToolUse", &command);
    if settings::is_partly_installed(context, Host::Codex) {
        // Release 0.2.0 installed it for the shell alone.
        entry["matcher"] = "Bash".into();
    }
    if configuration.trusts(entry) {
        return None;
    }

    Some(Note::gap(
        "Codex skips our hook until you trust it, so nothing judges a line that goes past the shim",
        TRUST_ADVICE,
    ))
}

fn sandbox_note(configuration: &Configuration, args: &[String]) -> Option<Note> {
    let by_flag = flag_values(args, &["-s", "--sandbox"]).pop();
    let mode = by_flag.or(configuration.get("sandbox_mode").and_then(Value::as_str));
    let bypass = ["--yolo", "--dangerously-bypass-approvals-and-sandbox"];
    if mode == Some("danger-full-access") || host::has_flag(args, &bypass) {
        return None;
    }

    let mut limits = Vec::new();
    let mut settings = Vec::new();
    if configuration.get(NETWORK_ACCESS) != Some(&true.into()) {
        limits.push("has no network");
        settings.push(format!("set {NETWORK_ACCESS} = true"));
    }
    let mut roots = configuration.writable_roots();
    roots.extend(
        flag_values(args, &["--add-dir"])
            .into_iter()
            .map(String::from),
    );
    if !roots.iter().any(|root| Path::new(root).ends_with(".git")) {
        limits.push("cannot write to .git");
        settings.push(format!("add the repository's .git to {WRITABLE_ROOTS}"));
    }
    if limits.is_empty() {
        return None;
    }

    Some(Note::choice(
        format!("a command in Codex's sandbox {}", limits.join(" and ")),
        format!(
            "to allow that without a prompt, {}",
            settings.join(", and ")
        ),
    ))
}

impl Description for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn title(&self) -> &'static str {
        "Codex"
    }

    fn entry(&self) -> Entry {
        Entry::AtStartUp("CODEX_SESSION_ID")
    }

    fn hook_advice(&self) -> &'static str {
        TRUST_ADVICE
    }

    fn adapt(&self, launch: &mut Adaptation) -> Result<()> {
        let configuration = Configuration::of(launch.context, Path::new(""), &launch.launch.args);

        if !host::has_flag(&launch.launch.args, &["--no-daemon"]) {
            launch.add_flag("--no-daemon");
        }
        configure(launch, "allow_login_shell", false.into());
        enter_session(launch)?;

        if launch.needs_hook() {
            let hooks = launch.hooks()?;
            for (event, _) in MOMENTS {
                configure(launch, &format!("hooks.{event}"), hooks[event].clone());
            }
        }
        open_sandbox(launch, &configuration)
    }

    fn setup(&self, context: &Context, state: &State) -> Result<Setup> {
        Ok(Setup {
            shell: Some(ShellSettings {
                file: directory(context)?.join("config.toml"),
                variables: (
                    &["shell_environment_policy", "set"],
                    lines::variables(state, Host::Codex),
                ),
                writable: (
                    &["sandbox_workspace_write", "writable_roots"],
                    lines::writable_directories(state),
                ),
            }),
            ..Setup::default()
        })
    }

    fn notes(&self, context: &Context, _: &Agent, args: &[String]) -> Vec<Note> {
        let configuration = Configuration::of(context, Path::new(""), args);
        let mut notes = Vec::from_iter(trust_note(context, &configuration));
        notes.extend(sandbox_note(&configuration, args));
        notes
    }

    fn keeps_path(&self) -> bool {
        false
    }

    fn hidden(&self, context: &Context, project: &Path, args: &[String]) -> Option<Vec<String>> {
        let paths = Configuration::of(context, project, args).denied_paths();
        let pattern = |path: &String| hidden::pattern(context, project, path);
        Some(paths.iter().map(pattern).collect())
    }

    // It runs the command after an `ask`, so the operator answers.
    fn read_event(&self, _: &Context, input: &Value) -> Result<Option<Event>> {
        let Some(mut event) = Event::read(input, MOMENTS, &TOOLS)? else {
            return Ok(None);
        };
        event.enter("workdir");

        // It runs the line `apply_patch <<EOF` as a call of that tool, and never reports the line's own end.
        if let Some(call) = &mut event.call
            && call.tool == "apply_patch"
        {
            call.ends_with_it = input["parent_tool_use_id"].as_str().map(str::to_owned);
        }
        Ok(Some(event))
    }

    fn mcp_tool(&self, context: &Context, name: &str, _: &Value) -> Option<McpTool> {
        let files = configuration_files(context, Path::new(""));
        mcp_tools::find(name.strip_prefix("mcp__")?, "__", &files, "mcp_servers")
    }

    fn write_answer(&self, moment: Moment, answer: Answer) -> Vec<Value> {
        claude::write_answer(moment, answer)
    }

    fn hook_settings(&self, context: &Context) -> Result<Option<HookSettings>> {
        Ok(Some(HookSettings {
            file: directory(context)?.join("hooks.json"),
            moments: MOMENTS,
            entry: hook_entry,
            version: None,
        }))
    }
}
