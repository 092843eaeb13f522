//! A settings file in JSON or TOML, behind the few changes that we make. A TOML file keeps its comments and layout.
//!
//! Each change answers `None` if the file has something else than it expects in that place.

use std::path::Path;

use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, Table, TableLike};

#[derive(Clone)]
pub(super) enum Document {
    Json(Value),
    Toml(DocumentMut),
}

impl Document {
    /// The error completes "FILE …". It quotes nothing, since settings can hold keys.
    pub fn parse(file: &Path, text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}');
        if file.extension().is_some_and(|it| it == "toml") {
            let parsed = text.parse().map(Self::Toml);
            return parsed.map_err(|error: toml_edit::TomlError| {
                let before = text
                    .get(..error.span().map_or(0, |span| span.start))
                    .unwrap_or("");
                format!("is not valid TOML (at line {})", before.split('\n').count())
            });
        }

        match text.trim() {
            "" => Ok(Self::Json(json!({}))),
            _ => serde_json::from_str(text)
                .map(Self::Json)
                .map_err(|error| format!("is not plain JSON ({error})")),
        }
    }

    pub fn to_text(&self) -> String {
        match self {
            Self::Json(value) => format!("{value:#}\n"),
            Self::Toml(document) => document.to_string(),
        }
    }

    pub fn to_value(&self) -> Value {
        match self {
            Self::Json(value) => value.clone(),
            Self::Toml(document) => toml::from_str(&document.to_string()).unwrap_or_default(),
        }
    }

    pub fn get(&self, key: &[String]) -> Option<Value> {
        self.to_value()
            .pointer(&format!("/{}", key.join("/")))
            .cloned()
    }

    pub fn set(&mut self, key: &[String], text: &str) -> Option<()> {
        let (name, above) = key.split_last()?;
        match self {
            Self::Json(value) => drop(json_table(value, above)?.insert(name.clone(), text.into())),
            Self::Toml(document) => {
                let table = toml_table(document, above)?;
                match table.get_mut(name).and_then(Item::as_value_mut) {
                    Some(value) => {
                        let comments = value.decor().clone();
                        *value = text.into();
                        *value.decor_mut() = comments;
                    }
                    None => drop(table.insert(name, toml_edit::value(text))),
                }
            }
        }
        Some(())
    }

    pub fn remove(&mut self, key: &[String]) -> Option<()> {
        let (name, above) = key.split_last()?;
        match self {
            Self::Json(value) => json_table(value, above)?.shift_remove(name).map(drop),
            Self::Toml(document) => toml_table(document, above)?.remove(name).map(drop),
        }
    }

    pub fn add_to_list(&mut self, key: &[String], text: &str) -> Option<()> {
        let (name, above) = key.split_last()?;
        match self {
            Self::Json(value) => {
                let list = json_table(value, above)?.entry(name).or_insert(json!([]));
                list.as_array_mut()?.push(text.into());
            }
            Self::Toml(document) => {
                let table = toml_table(document, above)?;
                if !table.contains_key(name) {
                    table.insert(name, toml_edit::value(toml_edit::Array::new()));
                }
                table.get_mut(name)?.as_array_mut()?.push(text);
            }
        }
        Some(())
    }

    pub fn remove_from_list(&mut self, key: &[String], text: &str) -> Option<()> {
        let (name, above) = key.split_last()?;
        match self {
            Self::Json(value) => {
                let list = json_table(value, above)?.get_mut(name)?.as_array_mut()?;
                list.retain(|item| item != text);
            }
            Self::Toml(document) => {
                let list = toml_table(document, above)?.get_mut(name)?.as_array_mut()?;
                list.retain(|item| item.as_str() != Some(text));
            }
        }
        Some(())
    }
}

/// The table at `key`, which is made if it is not there.
fn json_table<'a>(
    top: &'a mut Value,
    key: &[String],
) -> Option<&'a mut serde_json::Map<String, Value>> {
    let mut table = top.as_object_mut()?;
    for name in key {
        table = table.entry(name).or_insert(json!({})).as_object_mut()?;
    }
    Some(table)
}

fn toml_table<'a>(top: &'a mut DocumentMut, key: &[String]) -> Option<&'a mut dyn TableLike> {
    let mut table: &mut dyn TableLike = top.as_table_mut();
    for name in key {
        if !table.contains_key(name) {
            let mut new = Table::new();
            new.set_implicit(true);
            table.insert(name, Item::Table(new));
        }
        table = table.get_mut(name)?.as_table_like_mut()?;
    }
    Some(table)
}
