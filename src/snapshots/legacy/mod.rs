//! Reading what earlier releases stored, as steps. Nothing of theirs is rewritten.

mod capture;
mod version1;
mod version2;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::slot::Slot;
use super::step::{Change, Step, Weight};
use crate::failure::Result;
use crate::state::State;

const SNAPSHOT: &str = "snapshot.json";
const CAPTURE: &str = "capture.json";
pub const RECORDS: [&str; 2] = [CAPTURE, SNAPSHOT];

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

/// Reads the record that an earlier release left in `slot`. `None` if there is none.
pub fn read(state: &State, slot: &Slot) -> Result<Option<Step>> {
    let directory = slot.directory(state);
    for record in [SNAPSHOT, CAPTURE] {
        let Some(bytes) = state.read_bytes(&format!("{}/{record}", slot.name()))? else {
            continue;
        };
        return Ok(Some(
            match (decode::<Versioned>(slot, &bytes)?.version, record) {
                (1, _) => version1::upgrade(decode(slot, &bytes)?, &directory),
                (2, SNAPSHOT) => version2::upgrade(decode(slot, &bytes)?, &directory),
                (2, _) => capture::upgrade(decode(slot, &bytes)?, &directory),
                _ => return Err(slot.is_too_new()),
            },
        ));
    }
    Ok(None)
}

fn decode<T: DeserializeOwned>(slot: &Slot, bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|_| slot.is_corrupt())
}

fn weighed<T>(before: T, after: Option<T>, is_loss: bool) -> Change<T> {
    Change {
        before,
        after,
        weight: if is_loss {
            Weight::Loss
        } else {
            Weight::Routine
        },
    }
}
