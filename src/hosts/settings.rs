//! A host's own settings: looking at them, and `hook HOST --install` and `--uninstall`, which change only our entries.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use super::Host;
use super::event::Moments;
use crate::context::Context;
use crate::failure::{AtPath, Failure, Result};
use crate::state::{self, Links};
use crate::text;

const MAX_BYTES: usize = 8 * 1024 * 1024;
/// The keys under which hosts keep a hook's command.
const COMMAND_KEYS: [&str; 2] = ["command", "bash"];

/// Where a host keeps a user's hooks: in `file`, as a list under `hooks.EVENT` for each event.
pub(super) struct HookSettings {
    pub file: PathBuf,
    pub moments: Moments,
    /// The list's entry for an event's name and a command.
    pub entry: fn(&str, &str) -> Value,
    /// The `version` that the file must state.
    pub version: Option<u32>,
}

impl HookSettings {
    fn events(&self) -> impl Iterator<Item = &'static str> {
        self.moments.iter().map(|(event, _)| *event)
    }

    /// The value of `hooks` that calls `command` for every event, and nothing else.
    pub fn hooks(&self, command: &str) -> Value {
        let list = |event| (event, json!([(self.entry)(event, command)]));
        self.events().map(list).collect()
    }
}

#[derive(Serialize)]
pub struct Change {
    pub file: String,
    pub changed: bool,
}

/// A JSON file, for a look that can do without it.
pub(super) fn peek(file: &Path) -> Option<Value> {
    let text = state::read_user_file(file, MAX_BYTES, Links::Follow).ok()?;
    serde_json::from_str(&text).ok()
}

/// The handler's command, if that calls our hook.
fn command_of(handler: &Value, host: Host) -> Option<&str> {
    let mut commands = COMMAND_KEYS.iter().filter_map(|key| handler[key].as_str());
    commands.find(|command| around_call(command, host).is_some())
}

/// What stands before and after `hook HOST`, where that follows our name.
fn around_call(command: &str, host: Host) -> Option<(&str, &str)> {
    let (before, after) = command.split_once(&format!(" hook {}", host.name()))?;
    let ends_word = after.is_empty() || after.starts_with([' ', ';', '|', '&']);
    (before.contains("agent-system") && ends_word).then_some((before, after))
}

/// Whether it does nothing else. `audit.sh && agent-system hook claude` is the operator's own work.
fn is_only_ours(handler: &Value, host: Host) -> bool {
    let call = command_of(handler, host).and_then(|command| around_call(command, host));
    call.is_some_and(|(before, after)| {
        let is_quoted_path = before.starts_with("'/") && before.ends_with("agent-system'");
        let does_more = |text: &str| text.contains([';', '|', '&', '>', '\n']);
        (is_quoted_path || !does_more(before)) && !does_more(after)
    })
}

/// An entry is a handler, or a matcher with a list of them.
fn handlers(entries: &[Value]) -> impl Iterator<Item = &Value> {
    entries.iter().flat_map(|entry| {
        let grouped = entry["hooks"].as_array().into_iter().flatten();
        grouped.chain([entry])
    })
}

/// The command of our hook for each event, where the user's settings have it.
fn installed_commands(context: &Context, host: Host) -> Option<Vec<Option<String>>> {
    let place = host.description().hook_settings(context).ok()?;
    let settings = peek(&place.file)?;

    let command = |event| {
        let entries = settings["hooks"][event].as_array()?;
        handlers(entries).find_map(|it| command_of(it, host).map(str::to_owned))
    };
    Some(place.events().map(command).collect())
}

/// The command of our hook, if the user's settings have it judge shell lines.
pub(super) fn installed_command(context: &Context, host: Host) -> Option<String> {
    installed_commands(context, host)?.into_iter().next()?
}

/// Whether it is installed for shell lines and misses other events, as release 0.2.0 left it.
pub(super) fn is_partly_installed(context: &Context, host: Host) -> bool {
    let commands = installed_commands(context, host).unwrap_or_default();
    matches!(commands.first(), Some(Some(_))) && commands.contains(&None)
}

pub fn is_installed(context: &Context, host: Host) -> bool {
    installed_command(context, host).is_some()
}

/// Takes our handlers out of `entries`, and returns where the first one stood.
fn remove_ours(entries: &mut Vec<Value>, host: Host) -> Option<usize> {
    let mut position = None;
    let mut kept = Vec::new();

    for mut entry in entries.drain(..) {
        let mut is_all_ours = is_only_ours(&entry, host);
        if let Some(handlers) = entry.get_mut("hooks").and_then(Value::as_array_mut) {
            let before = handlers.len();
            handlers.retain(|handler| !is_only_ours(handler, host));
            is_all_ours = handlers.is_empty() && before > 0;
        }

        if is_all_ours {
            position.get_or_insert(kept.len());
        } else {
            kept.push(entry);
        }
    }

    *entries = kept;
    position
}

/// `options` follow the host's name in the hook's command.
pub fn install(context: &Context, host: Host, options: &str) -> Result<Change> {
    let place = host.description().hook_settings(context)?;
    let command = host.hook_command()? + options;
    let events = Vec::from_iter(place.events()).join(", ");
    let by_hand = format!("add a hook by hand for {events} that runs: {command}");

    edit(&place.file, &by_hand, |settings| {
        let hooks = settings
            .as_object_mut()?
            .entry("hooks")
            .or_insert(json!({}));
        for event in place.events() {
            let entries = hooks.as_object_mut()?.entry(event).or_insert(json!([]));
            let entries = entries.as_array_mut()?;

            // Codex knows a hook by its position, so ours keeps its own.
            let position = remove_ours(entries, host);
            let is_called = handlers(entries).any(|it| command_of(it, host).is_some());
            if position.is_some() || !is_called {
                let entry = (place.entry)(event, &command);
                entries.insert(position.unwrap_or(entries.len()), entry);
            }
        }

        if let Some(version) = place.version
            && settings.get("version").is_none()
        {
            settings["version"] = version.into();
        }
        Some(())
    })
}

pub fn uninstall(context: &Context, host: Host) -> Result<Change> {
    let place = host.description().hook_settings(context)?;

    edit(&place.file, "take our hook out by hand", |settings| {
        let Some(hooks) = settings.get_mut("hooks").and_then(Value::as_object_mut) else {
            return Some(());
        };

        // What is left empty was most likely made for our entries.
        let had_hooks = !hooks.is_empty();
        for event in place.events() {
            if let Some(entries) = hooks.get_mut(event).and_then(Value::as_array_mut)
                && remove_ours(entries, host).is_some()
                && entries.is_empty()
            {
                hooks.shift_remove(event);
            }
        }
        if had_hooks && hooks.is_empty() {
            settings.as_object_mut()?.shift_remove("hooks");
        }
        Some(())
    })
}

/// Takes the hook out only if it runs this very binary, and then returns the file. Another installation keeps its own.
pub fn uninstall_own(context: &Context, host: Host) -> Result<Option<String>> {
    let Ok(place) = host.description().hook_settings(context) else {
        return Ok(None);
    };

    // Looked for as text, so that settings which cannot be parsed are reported only if they have our hook.
    let command = json!(host.hook_command()?).to_string();
    let settings = state::read_user_file(&place.file, MAX_BYTES, Links::Follow);
    if !settings.is_ok_and(|text| text.contains(command.trim_end_matches('"'))) {
        return Ok(None);
    }

    let change = uninstall(context, host)?;
    Ok(change.changed.then_some(change.file))
}

/// Applies `change`, which answers `None` for settings of another shape, and writes the file only if that changed it.
fn edit(
    file: &Path,
    by_hand: &str,
    change: impl FnOnce(&mut Value) -> Option<()>,
) -> Result<Change> {
    // Settings are often a link into a dotfiles repository, and must stay one.
    let file = &file.canonicalize().unwrap_or(file.to_owned());
    let untouched = |problem: &str| {
        Failure::setup(format!(
            "{} {problem}, and is left as it is",
            file.display()
        ))
        .fix(format!("mend it, or {by_hand}"))
    };

    let text = match state::read_user_file(file, MAX_BYTES, Links::Follow) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        read => read.at("read", file)?,
    };
    let before: Value = match text.trim() {
        "" => json!({}),
        text => serde_json::from_str(text)
            .map_err(|error| untouched(&format!("is not plain JSON ({error})")))?,
    };

    let mut after = before.clone();
    change(&mut after).ok_or_else(|| untouched("has `hooks` in another shape"))?;

    let changed = after != before;
    if changed {
        let mode = file.metadata().map_or(0o600, |it| it.mode() & 0o777);
        if let Some(directory) = file.parent() {
            std::fs::create_dir_all(directory).at("create", directory)?;
        }
        state::replace_file(file, format!("{after:#}\n").as_bytes(), mode).at("write", file)?;
    }
    Ok(Change {
        file: text::from_os(file),
        changed,
    })
}
