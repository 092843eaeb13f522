//! Running 1Password's `op` program.

use std::time::Duration;

use manifest_schema::is_onepassword_credential;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::launch::{self, Launch};
use crate::secrets::Masker;
use crate::text;

/// Long enough for a person to answer the desktop app's prompt.
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// `op` needs these itself, and a shell sets the rest.
const NOT_FROM_ENVIRONMENT: [&str; 6] = ["HOME", "PATH", "_", "PWD", "OLDPWD", "SHLVL"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Item {
    /// `op://vault/item/field`
    Secret(String),
    Environment {
        id: String,
        /// The names that a lower layer declares.
        declared_below: Vec<String>,
    },
}

impl Item {
    /// As the manifest names it.
    pub(super) fn name(&self) -> &str {
        match self {
            Self::Secret(reference) => reference,
            Self::Environment { id, .. } => id,
        }
    }
}

pub(super) fn failure(item: &Item, problem: &str) -> Failure {
    Failure::setup(format!("1Password could not supply {}: {problem}", item.name())).fix(
        "check that `op` is installed and signed in, or that OP_SERVICE_ACCOUNT_TOKEN is set where the agent is started",
    )
}

/// A secret's value, or an Environment's `NAME=value` entries with a NUL between them.
pub(super) fn ask(context: &Context, item: &Item) -> Result<SecretString> {
    let mut op = Launch::program("op");
    // The broker has 1Password's own credential in `context` alone.
    for (name, value) in context.replaced_variables() {
        if is_onepassword_credential(name) {
            op.set_or_unset(name, value);
        }
    }
    // `op run` would also resolve any reference that it finds in a variable.
    for (name, value) in &context.variables {
        if value.starts_with("op://") {
            op.unset(name);
        }
    }

    let (id, declared_below) = match item {
        Item::Secret(reference) => {
            let op = op.with_args(&["read", "--no-newline", reference]);
            return run(context, &op, item).map(Into::into);
        }
        Item::Environment { id, declared_below } => (id, declared_below),
    };

    // What `op` inherits cannot be told from what it adds. That matters only where it would outrank a lower layer.
    for name in declared_below {
        if !NOT_FROM_ENVIRONMENT.contains(&name.as_str()) && !name.starts_with("OP_") {
            op.unset(name);
        }
    }

    // `op run` is in stable releases, and `env -0` keeps a value of several lines whole.
    let args = [
        "run",
        "--environment",
        id,
        "--no-masking",
        "--",
        "/usr/bin/env",
        "-0",
    ];
    let listing = run(context, &op.with_args(&args), item)?;

    let is_added = |entry: &&str| {
        let Some((name, value)) = entry.split_once('=') else {
            return false;
        };
        !NOT_FROM_ENVIRONMENT[2..].contains(&name)
            && !is_onepassword_credential(name)
            && op.variable(context, name).unwrap_or("") != value
    };
    let added: Vec<&str> = listing.split('\0').filter(is_added).collect();
    Ok(added.join("\0").into())
}

fn run(context: &Context, op: &Launch, item: &Item) -> Result<String> {
    let output = match op.output_within(TIME_LIMIT) {
        Ok(Some(output)) => output,
        Ok(None) => return Err(failure(item, "op did not answer within a minute")),
        Err(error) => return Err(failure(item, &error.cause)),
    };
    if output.status.success() {
        return Ok(text::from_bytes(&output.stdout));
    }

    let variables = context.variables.iter();
    let credentials = variables.filter(|(name, _)| is_onepassword_credential(name));
    let masker = Masker::new(credentials.map(|(_, value)| value.as_str()));
    Err(failure(
        item,
        &masker.mask(&launch::last_error_line(&output)),
    ))
}
