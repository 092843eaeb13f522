//! Secrets and Environments from 1Password.
//!
//! 1Password's own credential must not reach a session, so there the broker runs `op`.

use secrecy::{ExposeSecret, SecretString};

use super::broker::{self, Query};
use super::op::{self, Item};
use crate::context::Context;
use crate::failure::Result;

pub(super) fn secret(context: &Context, reference: &str) -> Result<SecretString> {
    read(context, Item::Secret(reference.to_owned()))
}

pub(super) fn environment(
    context: &Context,
    id: &str,
    declared_below: Vec<String>,
) -> Result<Vec<(String, SecretString)>> {
    let id = id.to_owned();
    let listing = read(context, Item::Environment { id, declared_below })?;

    let entries = listing.expose_secret().split('\0');
    Ok(entries
        .filter_map(|entry| entry.split_once('='))
        .map(|(name, value)| (name.to_owned(), value.into()))
        .collect())
}

fn read(context: &Context, item: Item) -> Result<SecretString> {
    match broker::ask(context, &Query::OnePassword(item.clone())) {
        Some(answer) => answer?.ok_or_else(|| op::failure(&item, "it gave no answer")),
        None if broker::is_expected(context) => {
            op::ask(context, &item).map_err(broker::with_advice)
        }
        None => op::ask(context, &item),
    }
}
