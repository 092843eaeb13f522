//! OpenCode.
//!
//! It runs each line as `$SHELL -c LINE`, so SHELL names a script that has the line judged and run as a step. A plugin
//! reports its other tools. With any plugin its start waits for a package install, which takes over a minute to fail
//! where there is no network. So ours is added only once that package is there.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::adaptation::{Adaptation, Note};
use super::event::{Event, Moment, Moments, Tools};
use super::host::{self, Description, HookDecision};
use super::settings::HookSettings;
use crate::agent::Agent;
use crate::context::{self, Context};
use crate::failure::{AtPath, Failure, Result};
use crate::{state, text};

/// Set for a shell line if our plugin is loaded.
pub(super) const PLUGIN_VARIABLE: &str = "AGENT_SYSTEM_OPENCODE_PLUGIN";
const CONFIGURATION_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
/// As our plugin names them.
const MOMENTS: Moments = &[
    ("before", Moment::BeforeTool),
    ("after", Moment::AfterTool),
    ("failed", Moment::AfterFailedTool),
    ("start", Moment::SessionStart),
];
const TOOLS: Tools = Tools {
    shells: &[],
    edits: &["write", "edit", "multiedit", "apply_patch"],
    reads: &[
        "read",
        "glob",
        "grep",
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

/// Adds our plugin to the configuration that the environment gives, which OpenCode merges with its files.
fn add_plugin(launch: &mut Adaptation) -> Result<()> {
    let given = launch.context.variable(CONFIGURATION_VARIABLE);
    // One that is no plain JSON is left as it is.
    let Ok(Value::Object(mut configuration)) = serde_json::from_str(given.unwrap_or("{}")) else {
        return Ok(());
    };

    let binary = json!(text::from_os(context::own_path()?)).to_string();
    let source = include_str!("opencode-plugin.js")
        .replace("@LOADED@", PLUGIN_VARIABLE)
        .replace("\"@BINARY@\"", &binary);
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

    fn adapt(&self, launch: &mut Adaptation) -> Result<()> {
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

        let package =
            own_directory(launch.context).map(|it| it.join("node_modules/@opencode-ai/plugin"));
        if package.is_ok_and(|package| package.exists()) {
            add_plugin(launch)?;
        }
        Ok(())
    }

    fn notes(&self, context: &Context, _: &Agent, _: &[String]) -> Vec<Note> {
        // Its files may have comments, so they are only searched.
        let names_shell = |file: &PathBuf| {
            let content = fs::read_to_string(file);
            content.is_ok_and(|content| content.contains("\"shell\":"))
        };
        let Some(file) = configuration_files(context).into_iter().find(names_shell) else {
            return Vec::new();
        };

        vec![Note::gap(
            format!(
                "{} names a shell, so nothing judges a line that goes past the shim",
                file.display()
            ),
            "choose the shell with the environment variable SHELL instead",
        )]
    }

    fn keeps_path(&self) -> bool {
        true
    }

    fn read_event(&self, _: &Context, input: &Value) -> Result<Option<Event>> {
        Event::read(input, MOMENTS, &TOOLS)
    }

    fn write_answer(&self, _: HookDecision) -> Option<Value> {
        None
    }

    fn write_notice(&self, _: Moment, notice: &str) -> Value {
        json!({"notice": notice})
    }

    fn hook_settings(&self, _: &Context) -> Result<HookSettings> {
        Err(Failure::usage("OpenCode takes no hook of this kind").fix(
            "start it with `agent-system run -- opencode`, which has each of its lines judged",
        ))
    }
}
