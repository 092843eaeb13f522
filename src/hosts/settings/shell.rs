//! Our settings for a host's shell: making them, knowing them again, and taking them out.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::document::Document;
use super::{KeyPath, ShellSettings};
use crate::context::Context;

/// The variables whose own value our scripts still honour, under that name after `AGENT_SYSTEM_USUAL_`.
const CHAINED: [&str; 3] = ["BASH_ENV", "ZDOTDIR", "CLAUDE_ENV_FILE"];

/// One that we have made.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Setting {
    Value {
        key: Vec<String>,
        ours: String,
        theirs: Option<String>,
    },
    InList {
        key: Vec<String>,
        item: String,
    },
}

fn key_below(table: KeyPath, name: Option<&str>) -> Vec<String> {
    table
        .iter()
        .copied()
        .chain(name)
        .map(str::to_owned)
        .collect()
}

pub(super) fn set_variables(
    context: &Context,
    document: &mut Document,
    shell: &ShellSettings,
) -> Option<Vec<Setting>> {
    let (table, variables) = &shell.variables;
    let theirs_of =
        |document: &Document, name: &str| match document.get(&key_below(table, Some(name)))? {
            Value::String(value) => Some(value),
            other => Some(other.to_string()),
        };

    let mut wanted = Vec::new();
    for (name, ours) in variables {
        let usual = theirs_of(document, name).or(context.variable(name).map(str::to_owned));
        if let Some(usual) = usual.filter(|usual| CHAINED.contains(name) && usual != ours) {
            wanted.push((format!("AGENT_SYSTEM_USUAL_{name}"), usual));
        }
        wanted.push(((*name).to_owned(), ours.clone()));
    }

    let mut settings = Vec::new();
    for (name, ours) in wanted {
        let key = key_below(table, Some(&name));
        let theirs = theirs_of(document, &name).filter(|theirs| *theirs != ours);
        document.set(&key, &ours)?;
        settings.push(Setting::Value { key, ours, theirs });
    }
    Some(settings)
}

/// An item that the person has listed already stays theirs.
pub(super) fn add_to_list(
    document: &mut Document,
    (list, items): &(KeyPath, Vec<String>),
) -> Option<Vec<Setting>> {
    let key = key_below(list, None);
    let listed = document.get(&key).unwrap_or(json!([]));

    let mut settings = Vec::new();
    for item in items {
        if !listed.as_array()?.contains(&json!(item)) {
            document.add_to_list(&key, item)?;
            let (key, item) = (key.clone(), item.clone());
            settings.push(Setting::InList { key, item });
        }
    }
    Some(settings)
}

/// The settings that an `enable` has made whose record we do not have, since its state has moved or gone. They are known
/// by the path of the host's script, whose start is that state.
pub(super) fn recognise(document: &Document, shell: &ShellSettings) -> Vec<Setting> {
    let (table, variables) = &shell.variables;
    let text_at = |name: &str| {
        Some(
            document
                .get(&key_below(table, Some(name)))?
                .as_str()?
                .to_owned(),
        )
    };
    let states = variables.iter().find_map(|(name, ours)| {
        let (own_state, _) = ours.rsplit_once("/hosts/")?;
        let other_state = text_at(name)?
            .strip_suffix(&ours[own_state.len()..])?
            .to_owned();
        Some((own_state, other_state))
    });
    let Some((own_state, other_state)) = states else {
        return Vec::new();
    };

    let mut settings = Vec::new();
    for (name, ours) in variables {
        let usual = format!("AGENT_SYSTEM_USUAL_{name}");
        let theirs = text_at(&usual);
        settings.extend(theirs.clone().map(|ours| Setting::Value {
            key: key_below(table, Some(&usual)),
            ours,
            theirs: None,
        }));
        let ours = ours.replacen(own_state, &other_state, 1);
        settings.push(Setting::Value {
            key: key_below(table, Some(name)),
            ours,
            theirs,
        });
    }
    for item in &shell.writable.1 {
        let item = item.replacen(own_state, &other_state, 1);
        settings.push(Setting::InList {
            key: key_below(shell.writable.0, None),
            item,
        });
    }
    settings
}

/// The tables and lists that hold our settings, and that `document` has already.
pub(super) fn existing_holders(document: &Document, shell: &ShellSettings) -> Vec<Vec<String>> {
    let mut holders = Vec::new();
    for key in [shell.variables.0, shell.writable.0] {
        holders.extend((1..=key.len()).map(|length| key_below(&key[..length], None)));
    }
    holders.retain(|key| document.get(key).is_some());
    holders
}

/// Takes out those of `settings` that still have our values. Then it takes out what held only them, but for `kept`.
pub(super) fn remove(document: &mut Document, settings: &[Setting], kept: &[Vec<String>]) {
    for setting in settings.iter().rev() {
        let (Setting::Value { key, .. } | Setting::InList { key, .. }) = setting;
        match (setting, document.get(key)) {
            (Setting::Value { ours, theirs, .. }, Some(now)) if now == *ours => match theirs {
                Some(theirs) => document.set(key, theirs),
                None => document.remove(key),
            },
            (Setting::InList { item, .. }, Some(_)) => document.remove_from_list(key, item),
            _ => None,
        };

        for holder in (1..=key.len()).rev().map(|length| &key[..length]) {
            let is_empty = document
                .get(holder)
                .is_some_and(|it| it == json!({}) || it == json!([]));
            if is_empty && !kept.iter().any(|it| it == holder) {
                document.remove(holder);
            }
        }
    }
}
