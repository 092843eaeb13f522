//! OpenCode.
//!
//! A plugin calls our hook, and has its shell read our script. With any plugin its start waits for a package install,
//! which takes over a minute to fail where there is no network. So ours is added only once that package is there.
//!
//! Until then it needs a launch of ours. It runs each line as `$SHELL -c LINE`, so there SHELL names a script that has
//! the line judged and run as a step, unless the plugin has done so.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::adaptation::{Adaptation, Note};
use super::event::{Event, Moment, Moments, Tools};
use super::host::{self, Answer, Description, Entry, Host};
use super::lines;
use super::mcp_tools::{self, McpTool};
use super::settings::{HookSettings, Setup};
use crate::agent::Agent;
use crate::context::{self, Context};
use crate::failure::{AtPath, Result};
use crate::state::{self, State};
use crate::text;

/// Our plugin sets it for a shell line, to the id of OpenCode's session.
pub(super) const PLUGIN_VARIABLE: &str = "AGENT_SYSTEM_OPENCODE_PLUGIN";
const CONFIGURATION_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
/// As our plugin names them.
const MOMENTS: Moments = &[
    ("before", Moment::BeforeTool),
    ("after", Moment::AfterTool),
    ("failed", Moment::AfterFailedTool),
    ("start", Moment::SessionStart),
    ("end", Moment::SessionEnd),
];
const TOOLS: Tools = Tools {
    shells: &["bash"],
    edits: &["write", "edit", "multiedit", "apply_patch"],
    opens: &["read", "grep"],
    reads: &[
        "glob",
        "list",
        "lsp",
        "webfetch",
        "websearch",
        "codesearch",
        "skill",
        "task",
        "question",
        "todowrite",
    ],
};

pub(super) struct OpenCode;

/// The shell that OpenCode would choose. It passes over those that do not speak sh.
fn real_shell(context: &Context) -> String {
    let speaks_sh = |shell: &&str| !matches!(text::last_name(shell), "fish" | "nu");
    if let Some(shell) = context.variable("SHELL").filter(speaks_sh) {
        return shell.to_owned();
    }

    let bash = which::which_in("bash", Some(context.search_path()), "/");
    bash.map_or("/bin/sh".to_owned(), text::from_os)
}

fn own_directory(context: &Context) -> Result<PathBuf> {
    Ok(host::own_directory(context, "XDG_CONFIG_HOME", ".config")?.join("opencode"))
}

fn configuration_files(context: &Context) -> Vec<PathBuf> {
    let mut directories = Vec::from_iter(own_directory(context).ok());
    directories.extend(context.folder.clone());

    let in_directory = |it: &PathBuf| ["opencode.json", "opencode.jsonc"].map(|name| it.join(name));
    directories.iter().flat_map(in_directory).collect()
}

fn enabled_plugin(context: &Context) -> Result<PathBuf> {
    Ok(own_directory(context)?.join("plugins/agent-system.js"))
}

fn has_plugin_package(context: &Context) -> bool {
    own_directory(context).is_ok_and(|it| it.join("node_modules/@opencode-ai/plugin").exists())
}

fn plugin_source(state: &State) -> Result<String> {
    let variables = lines::variables(state, Host::Opencode).into_iter();
    let settings = json!({
        "binary": text::from_os(context::own_path()?),
        "state": text::from_os(&state.root),
        "sessionVariable": PLUGIN_VARIABLE,
        "variables": Value::from_iter(variables),
    });
    Ok(include_str!("opencode-plugin.js").replace("\"@SETTINGS@\"", &settings.to_string()))
}

/// Adds our plugin to the configuration that the environment gives, which OpenCode merges with its files.
fn add_plugin(launch: &mut Adaptation) -> Result<()> {
    let given = launch.context.variable(CONFIGURATION_VARIABLE);
    // One that is no plain JSON is left as it is.
    let Ok(Value::Object(mut configuration)) = serde_json::from_str(given.unwrap_or("{}")) else {
        return Ok(());
    };

    let source = plugin_source(launch.state)?;
    let name = format!(
        "hosts/opencode/plugin-{}.js",
        &text::digest([&source])[..16]
    );
    launch.state.write_if_changed(&name, source.as_bytes())?;

    let file = json!(text::from_os(launch.state.path(&name)));
    let plugins = configuration.entry("plugin").or_insert(json!([]));
    if let Some(plugins) = plugins.as_array_mut().filter(|it| !it.contains(&file)) {
        plugins.push(file);
    }
    launch
        .launch
        .set(CONFIGURATION_VARIABLE, json!(configuration).to_string());
    Ok(())
}

impl Description for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn title(&self) -> &'static str {
        "OpenCode"
    }

    fn entry(&self) -> Entry {
        Entry::AtStartUp(PLUGIN_VARIABLE)
    }

    fn can_change_lines(&self) -> bool {
        true
    }

    fn hook_advice(&self) -> &'static str {
        "start it once with a network so that it can load plugins, and without --pure; until then, name no `shell` in its settings"
    }

    fn setup(&self, context: &Context, state: &State) -> Result<Setup> {
        Ok(Setup {
            shell: None,
            own_file: Some((enabled_plugin(context)?, plugin_source(state)?)),
            wants_launcher: !has_plugin_package(context),
        })
    }

    fn adapt(&self, launch: &mut Adaptation) -> Result<()> {
        launch.enter_at_start_up()?;
        launch.launch.unset(PLUGIN_VARIABLE);
        let shell = real_shell(launch.context);
        let script = format!(
            "#!/bin/sh\nexec {} guarded-shell {} \"$@\"\n",
            text::quoted(&text::from_os(context::own_path()?)),
            text::quoted(&shell)
        );

        // OpenCode goes by a shell's name, so the script has the same.
        let directory = format!("hosts/opencode/{}", &text::digest([&script])[..16]);
        let name = Path::new(&shell).file_name().unwrap_or("sh".as_ref());
        let file = launch.state.folder(&directory)?.join(name);
        if !file.exists() {
            state::replace_file(&file, &text::to_bytes(&script), 0o700).at("write", &file)?;
        }

        launch.launch.set_path("SHELL", &file);

        let is_enabled = enabled_plugin(launch.context).is_ok_and(|file| file.exists());
        if has_plugin_package(launch.context) && !is_enabled {
            add_plugin(launch)?;
        }
        Ok(())
    }

    fn notes(&self, _: &Context, _: &Agent, _: &[String]) -> Vec<Note> {
        Vec::new()
    }

    fn keeps_path(&self) -> bool {
        true
    }

    fn read_event(&self, _: &Context, input: &Value) -> Result<Option<Event>> {
        let mut event = Event::read(input, MOMENTS, &TOOLS)?;
        event.iter_mut().for_each(|event| event.enter("workdir"));
        Ok(event)
    }

    fn mcp_tool(&self, context: &Context, name: &str, _: &Value) -> Option<McpTool> {
        mcp_tools::find(name, "_", &configuration_files(context), "mcp")
    }

    /// In the form that our plugin reads.
    fn write_answer(&self, _: Moment, answer: Answer) -> Vec<Value> {
        host::without_nulls(json!({
            "refusal": answer.decision.refusal(),
            "arguments": answer.arguments,
            "notice": answer.for_model,
            "message": answer.for_person,
        }))
    }

    fn hook_settings(&self, _: &Context) -> Result<Option<HookSettings>> {
        Ok(None)
    }
}
