//! Codex.
//!
//! Left alone, it runs each command in a login shell, and on a terminal in a daemon that keeps the environment of
//! whoever started it first. Both are switched off. It runs a hook only once a person has trusted it, and we never
//! write that trust.

use std::path::{Path, PathBuf};

use manifest_schema::MAX_BYTES;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::adaptation::{ADAPTED_VARIABLE, Adaptation, Note};
use super::claude::{self, hook_entry};
use super::event::{Event, Moment, Moments, Tools};
use super::hidden;
use super::host::{self, Description, HookDecision, Host, flag_values};
use super::settings::{self, HookSettings};
use crate::agent::{Agent, session, variables};
use crate::context::Context;
use crate::failure::Result;
use crate::state::{Links, read_user_file};

const MOMENTS: Moments = &[
    ("PreToolUse", Moment::BeforeTool),
    ("PostToolUse", Moment::AfterTool),
    ("SessionStart", Moment::SessionStart),
    ("UserPromptSubmit", Moment::BetweenTurns),
    // It reports no end for a command that outlasts the model's wait, unless the model asks again.
    ("Stop", Moment::AfterUnreportedTools),
];
const TOOLS: Tools = Tools {
    shells: &["Bash"],
    edits: &["apply_patch"],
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

pub(super) struct Codex;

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

        let project = context.absolute(&project.join(".codex"));
        for directory in [Some(project), directory(context).ok()].iter().flatten() {
            let text = read_user_file(&directory.join("config.toml"), MAX_BYTES, Links::Follow);
            layers.extend(text.ok().and_then(|text| toml::from_str(&text).ok()));
        }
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
    let ours = launch.writable_directories()?;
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

/// Under a `shell_environment_policy`, the session's own variables have to be named. None of them is a credential.
fn keep_session_variables(launch: &mut Adaptation) {
    // The count would cover entries of the operator's, which must not be put in a command line.
    let has_own_entries = launch.context.variable("GIT_CONFIG_COUNT").is_some();
    let is_counted = |name: &str| name.starts_with("GIT_CONFIG_") && name != "GIT_CONFIG_SYSTEM";

    let mut kept = Vec::new();
    for (name, value) in launch.launch.changes() {
        let is_private = name == session::PROOF_VARIABLE || (has_own_entries && is_counted(name));
        if let Some(value) = value
            && name != "PATH"
            && !is_private
        {
            kept.push((format!("shell_environment_policy.set.{name}"), value.into()));
        }
    }
    for (key, value) in kept {
        configure(launch, &key, value);
    }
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
        "start `agent-system run -- codex` on a terminal, and trust the hook when asked or under /hooks",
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

    fn adapt(&self, launch: &mut Adaptation) -> Result<()> {
        let configuration = Configuration::of(launch.context, Path::new(""), &launch.launch.args);

        if !host::has_flag(&launch.launch.args, &["--no-daemon"]) {
            launch.add_flag("--no-daemon");
        }
        configure(launch, "allow_login_shell", false.into());
        let overrides = flag_values(&launch.launch.args, &["-c", "--config"]);
        if overrides
            .iter()
            .any(|it| it.starts_with("allow_login_shell"))
        {
            launch.launch.unset(ADAPTED_VARIABLE);
        }
        // A bash that takes itself for the first shell reads ~/.bashrc, which can put another git in front.
        if launch
            .context
            .variable("SHLVL")
            .is_none_or(|level| level == "0")
        {
            launch.launch.set("SHLVL", "1");
        }

        if launch.needs_hook() {
            let hooks = launch.hooks()?;
            for (event, _) in MOMENTS {
                configure(launch, &format!("hooks.{event}"), hooks[event].clone());
            }
        }
        if configuration.get("shell_environment_policy").is_some() {
            keep_session_variables(launch);
        }
        open_sandbox(launch, &configuration)
    }

    fn notes(&self, context: &Context, agent: &Agent, args: &[String]) -> Vec<Note> {
        let configuration = Configuration::of(context, Path::new(""), args);
        let mut notes = Vec::from_iter(trust_note(context, &configuration));
        notes.extend(sandbox_note(&configuration, args));

        let policy = |key: &str| configuration.get(&format!("shell_environment_policy.{key}"));
        let filters = policy("inherit").is_some_and(|it| it != "all")
            || policy("ignore_default_excludes") == Some(&false.into());
        if let Some(name) = variables::token_in_process(agent, context)
            && filters
        {
            notes.push(Note::gap(
                format!("Codex's shell_environment_policy keeps {name} from its commands"),
                "keep the token in environment.dotenv, or behind github.token.from-command",
            ));
        }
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

    fn write_answer(&self, decision: HookDecision) -> Option<Value> {
        match decision {
            HookDecision::Pass => None,
            HookDecision::Deny(reasons) | HookDecision::Ask { reasons, .. } => {
                Some(claude::permission("deny", &reasons))
            }
        }
    }

    fn write_notice(&self, _: Moment, notice: &str) -> Value {
        claude::added_context("PostToolUse", notice)
    }

    fn hook_settings(&self, context: &Context) -> Result<HookSettings> {
        Ok(HookSettings {
            file: directory(context)?.join("hooks.json"),
            moments: MOMENTS,
            entry: hook_entry,
            version: None,
        })
    }
}
