//! The variables that a manifest can name. Lowest first: the process, dotenv files, `set`, 1Password Environments.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use manifest_schema::{Manifest, Piece, Resolvable, SetValue, Template, is_onepassword_credential};
use secrecy::{ExposeSecret, SecretString};

use super::{broker, dotenv, onepassword};
use crate::agent::Agent;
use crate::context::Context;
use crate::failure::{AtPath, Failure, Result};
use crate::state::{Links, read_user_file};

enum Value {
    Known(SecretString),
    /// A secret reference, which is read only if it is needed.
    InOnePassword(String, OnceCell<Result<SecretString>>),
}

pub struct Environment<'a> {
    context: &'a Context,
    /// The lowest layer: this process's variables, and those that the broker holds for it.
    process: Context,
    manifest: Manifest,
    /// Each with the name of its source.
    declared: BTreeMap<String, (String, Value)>,
}

impl<'a> Environment<'a> {
    /// Everything but 1Password.
    pub fn local(context: &'a Context, agent: &Agent, manifest: Manifest) -> Result<Self> {
        let mut declared = BTreeMap::new();
        for file in manifest.environment.dotenv.iter() {
            let path = agent.resolve_path(context, file);
            let text = read_user_file(&path, dotenv::MAX_BYTES, Links::Follow)
                .at("read the dotenv file", &path)?;
            let assignments = dotenv::parse(&text).map_err(|(line, problem)| {
                Failure::setup(format!("{}:{line}: {problem}", path.display()))
            })?;
            for (name, value) in assignments {
                if is_onepassword_credential(&name) {
                    return Err(Failure::setup(format!(
                        "{} sets {name}, which only the operator's own environment may",
                        path.display()
                    )));
                }
                declared.insert(name, (format!("dotenv {file}"), Value::Known(value.into())));
            }
        }
        let mut environment = Self {
            context,
            process: broker::with_held_variables(context, agent),
            manifest,
            declared,
        };
        // All are expanded before any is stored: `set` sees the layers below it, and never itself.
        let mut set = Vec::new();
        for (name, value) in &environment.manifest.environment.set {
            set.push(match value {
                SetValue::Template(template) => (
                    name.to_string(),
                    (
                        "set".to_owned(),
                        Value::Known(environment.expand(name, template)?),
                    ),
                ),
                SetValue::Secret(secret) => (
                    name.to_string(),
                    (
                        "set from-op".to_owned(),
                        Value::InOnePassword(secret.from_op.to_string(), OnceCell::new()),
                    ),
                ),
            });
        }
        environment.declared.extend(set);
        Ok(environment)
    }

    pub(super) fn resolve(context: &'a Context, agent: &Agent, manifest: Manifest) -> Result<Self> {
        let mut environment = Self::local(context, agent, manifest)?;
        for id in environment.manifest.environment.op.0.clone() {
            let declared_below = environment.declared.keys().cloned().collect();
            for (name, value) in onepassword::environment(context, &id, declared_below)? {
                let source = format!("op {id}");
                environment
                    .declared
                    .insert(name, (source, Value::Known(value)));
            }
        }
        Ok(environment)
    }

    fn expand(&self, name: &str, template: &Template) -> Result<SecretString> {
        let piece = |piece: Piece| match piece {
            Piece::Text(text) => Ok(text.to_owned()),
            Piece::Variable(variable) => match (
                self.declared.get(variable),
                self.process.variables.get(variable),
            ) {
                (Some((_, Value::Known(value))), _) => Ok(value.expose_secret().to_owned()),
                (_, Some(value)) => Ok(value.clone()),
                _ => Err(Failure::setup(format!(
                    "environment.set.{name} refers to ${variable}, which is not set"
                ))
                .fix("set it in the process or a dotenv file, or write `$$` for a dollar sign")),
            },
        };
        template
            .pieces()
            .into_iter()
            .map(piece)
            .collect::<Result<String>>()
            .map(SecretString::from)
    }

    /// `None` if it is unset or empty. An empty value in a higher layer does not fall through to a lower one.
    pub fn get(&self, name: &str) -> Result<Option<SecretString>> {
        let value = match self.declared.get(name) {
            Some((_, Value::Known(value))) => Some(value.clone()),
            Some((_, Value::InOnePassword(reference, read))) => Some(
                read.get_or_init(|| onepassword::secret(self.context, reference))
                    .clone()?,
            ),
            None => self.process.variable(name).map(SecretString::from),
        };
        Ok(value.filter(|value| !value.expose_secret().is_empty()))
    }

    /// Whether it has a value, or names one in 1Password.
    pub fn may_have(&self, name: &str) -> bool {
        matches!(self.declared.get(name), Some((_, Value::InOnePassword(..))))
            || matches!(self.get(name), Ok(Some(_)))
    }

    /// A variable that the manifest's `key` names.
    pub fn require(&self, name: &str, key: &str) -> Result<SecretString> {
        self.get(name)?.ok_or_else(|| {
            Failure::setup(format!("{key} names {name}, which is not set"))
                .fix("set it; `agent-system env` shows the sources")
        })
    }

    pub fn text(&self, value: &Resolvable, key: &str) -> Result<String> {
        match value {
            Resolvable::Literal(text) => Ok(text.to_string()),
            Resolvable::Variable(from) => Ok(self
                .require(&from.from_environment, key)?
                .expose_secret()
                .trim()
                .to_owned()),
        }
    }

    pub fn check_required(&self) -> Result<()> {
        self.manifest
            .environment
            .required
            .iter()
            .try_for_each(|name| self.require(name, "environment.required").map(drop))
    }

    pub fn declared_names(&self) -> impl Iterator<Item = &str> {
        self.declared.keys().map(String::as_str)
    }

    pub fn source(&self, name: &str) -> Option<&str> {
        self.declared
            .get(name)
            .map(|(source, _)| source.as_str())
            .or(self.process.variable(name).map(|_| "process"))
    }

    /// The values at hand whose names pass `test`.
    pub fn known_values(&self, test: impl Fn(&str) -> bool) -> Vec<&str> {
        let known = self.declared.iter().filter(|(name, _)| test(name));
        known
            .filter_map(|(_, (_, value))| {
                if let Value::Known(value) = value {
                    Some(value.expose_secret())
                } else {
                    None
                }
            })
            .collect()
    }
}
