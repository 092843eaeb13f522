//! What an `undo` is about: which steps here, and which writes elsewhere.

use std::path::PathBuf;

use super::args::UndoOptions;
use super::log;
use crate::agent::known_sessions::short_id;
use crate::audit::{self, Entry};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::report::Records;
use crate::snapshots::{Catalog, Chosen, Step};
use crate::state::State;
use crate::text;

/// All that one `undo` is about.
#[derive(Default)]
pub(super) struct Selection {
    /// What the user would call it: an id, or `--session` and a session's.
    pub name: String,
    pub steps: Option<Chosen>,
    /// The entries with its receipts, oldest first.
    pub writes: Vec<Entry>,
    /// Steps that are not to be undone, but keep the old tips of those writes.
    pub keeping: Vec<Chosen>,
}

pub(super) fn select(
    context: &Context,
    state: &State,
    catalog: &Catalog,
    options: &UndoOptions,
) -> Result<Selection> {
    let mut selection = match (&options.id, options.session) {
        (name, true) => select_session(context, state, catalog, name.as_deref())?,
        (Some(id), false) => select_id(state, catalog, id)?,
        (None, false) if options.paths.is_empty() => select_step(state, catalog.latest()?)?,
        (None, false) => {
            return select_step(
                state,
                catalog.latest_with(&whole_paths(catalog, None, options))?,
            );
        }
    };
    if options.paths.is_empty() && options.into.is_none() {
        return Ok(selection);
    }

    let name = &selection.name;
    let chosen = selection.steps.take();
    let chosen = chosen.ok_or_else(|| Failure::failed(format!("`{name}` has changed no file")))?;
    if options.paths.is_empty() {
        selection.steps = Some(chosen);
        return Ok(selection);
    }

    let paths = whole_paths(catalog, Some(&chosen.shown), options);
    let narrowed = chosen.only(&paths).map_err(|unmatched| {
        let cause = format!(
            "the snapshot {name} has nothing at {}",
            options.paths[unmatched]
        );
        Failure::failed(cause).fix(format!("`agent-system snapshots {name}` shows what it has"))
    })?;
    selection.steps = Some(narrowed);
    Ok(selection)
}

/// A step, with the writes that it has kept something for.
fn select_step(state: &State, chosen: Chosen) -> Result<Selection> {
    let mut writes = audit::with_receipts(state, &chosen.name)?;
    writes.retain(|entry| entry.snapshot.as_ref() == Some(&chosen.name));
    Ok(Selection {
        name: chosen.name.clone(),
        steps: Some(chosen),
        writes,
        keeping: Vec::new(),
    })
}

fn select_id(state: &State, catalog: &Catalog, id: &str) -> Result<Selection> {
    let mut writes = audit::with_receipts(state, id)?;
    writes.retain(|entry| entry.receipt.as_ref().is_some_and(|it| it.id == id));
    if writes.is_empty() {
        return select_step(state, catalog.find(id)?);
    }

    // A step that has expired keeps nothing, and the remote may still have the objects.
    let steps = writes
        .iter()
        .filter_map(|entry| catalog.find(entry.snapshot.as_ref()?).ok());
    Ok(Selection {
        name: id.to_owned(),
        steps: None,
        keeping: steps.collect(),
        writes,
    })
}

fn select_session(
    context: &Context,
    state: &State,
    catalog: &Catalog,
    name: Option<&str>,
) -> Result<Selection> {
    let id = match log::chosen_session(context, state, &Records::read(state, None)?, name) {
        Ok(id) => id,
        // Only the steps know of a work tree that is gone, or that lies around this directory.
        Err(failure) if name.is_none() => {
            catalog.session(None)?.shown.origin.session.ok_or(failure)?
        }
        Err(failure) => return Err(failure),
    };

    let mut writes = audit::with_receipts(state, &id)?;
    writes.retain(|entry| {
        entry.session.as_ref() == Some(&id)
            && entry.receipt.as_ref().is_some_and(|it| it.undoes.is_none())
    });
    let steps = match catalog.session(Some(&id)) {
        Err(_) if writes.is_empty() => {
            return Err(Failure::failed(format!(
                "the session {} has changed nothing",
                short_id(&id)
            )));
        }
        steps => steps.ok(),
    };
    Ok(Selection {
        name: format!("--session {}", short_id(&id)),
        steps,
        writes,
        keeping: Vec::new(),
    })
}

fn whole_paths(catalog: &Catalog, step: Option<&Step>, options: &UndoOptions) -> Vec<PathBuf> {
    options
        .paths
        .iter()
        .map(|path| catalog.whole_path(step, &text::to_path(path)))
        .collect()
}
