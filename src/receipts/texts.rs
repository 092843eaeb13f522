//! The earlier texts that do not belong in a line of the log: long ones, and those with a secret in them.

use serde_json::Value;

use super::{FieldChange, Receipt};
use crate::failure::Result;
use crate::github::is_text;
use crate::secrets::Masker;
use crate::state::State;
use crate::text;

const DIRECTORY: &str = "runtime/texts";
const KEPT_SECONDS: u64 = 30 * 24 * 3600;

/// The most of a text that the log has.
const MAX_CHARS: usize = 300;

/// Makes `receipt` fit for the log. Each text that it abridges is stored whole.
pub fn abridge(receipt: &mut Receipt, state: &State, masker: &Masker) -> Result<()> {
    let abridged = |whole: &str| text::shortened(&masker.mask(whole), MAX_CHARS);

    for moved in &mut receipt.refs {
        moved.name = masker.mask(&moved.name);
        moved.remote = moved.remote.as_deref().map(|remote| masker.mask(remote));
    }
    for changed in &mut receipt.items {
        changed.title = changed.title.as_deref().map(abridged);

        for (field, change) in &mut changed.fields {
            if let Some(Value::String(whole)) = &mut change.before
                && is_text(field)
                && abridged(whole) != *whole
            {
                let name = text::digest([&whole]);
                state.sweep(DIRECTORY, KEPT_SECONDS);
                state.write_bytes(&format!("{DIRECTORY}/{name}"), whole.as_bytes())?;
                *whole = abridged(whole);
                change.whole_text = Some(name);
            }

            // Labels and the like come from the command's own words.
            let shown = change.after.as_ref().map(Value::to_string);
            if !is_text(field) && shown.is_some_and(|it| masker.mask(&it) != it) {
                change.after = None;
            }
        }
    }
    Ok(())
}

/// The field as it was. `None` if that was never known, or is no longer kept.
pub fn whole_before(change: &FieldChange, state: &State) -> Option<Value> {
    let Some(name) = &change.whole_text else {
        return change.before.clone();
    };

    let file = format!("{DIRECTORY}/{}", text::last_name(name));
    let whole = String::from_utf8(state.read_bytes(&file).ok()??).ok()?;
    (text::digest([&whole]) == *name).then(|| whole.into())
}
