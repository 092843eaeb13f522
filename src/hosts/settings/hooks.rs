//! Our hook among a host's others.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::peek;
use crate::context::Context;
use crate::hosts::Host;
use crate::hosts::event::Moments;

/// The keys under which hosts keep a hook's command.
const COMMAND_KEYS: [&str; 2] = ["command", "bash"];

/// Where a host keeps a user's hooks: in `file`, as a list under `hooks.EVENT` for each event.
pub(in crate::hosts) struct HookSettings {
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
    let place = host.description().hook_settings(context).ok()??;
    let settings = peek(&place.file)?;

    let command = |event| {
        let entries = settings["hooks"][event].as_array()?;
        handlers(entries).find_map(|it| command_of(it, host).map(str::to_owned))
    };
    Some(place.events().map(command).collect())
}

/// The command of our hook, if the user's settings have it judge shell lines.
pub fn installed_command(context: &Context, host: Host) -> Option<String> {
    installed_commands(context, host)?.into_iter().next()?
}

/// Whether it is installed for shell lines and misses other events, as release 0.2.0 left it.
pub fn is_partly_installed(context: &Context, host: Host) -> bool {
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

/// Adds the hook for every event. `None` if `settings` have another shape.
pub(super) fn add(
    settings: &mut Value,
    place: &HookSettings,
    host: Host,
    command: &str,
) -> Option<()> {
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
            entries.insert(
                position.unwrap_or(entries.len()),
                (place.entry)(event, command),
            );
        }
    }

    if let Some(version) = place.version
        && settings.get("version").is_none()
    {
        settings["version"] = version.into();
    }
    Some(())
}

/// Takes it out, with the lists that are then empty, since those were most likely made for it.
pub(super) fn remove(settings: &mut Value, host: Host) {
    let Some(hooks) = settings.get_mut("hooks").and_then(Value::as_object_mut) else {
        return;
    };

    let had_hooks = !hooks.is_empty();
    hooks.retain(|_, entries| match entries.as_array_mut() {
        Some(entries) => remove_ours(entries, host).is_none() || !entries.is_empty(),
        None => true,
    });
    if had_hooks
        && hooks.is_empty()
        && let Some(settings) = settings.as_object_mut()
    {
        settings.shift_remove("hooks");
    }
}
