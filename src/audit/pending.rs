//! The entries of writes that are under way.

use super::{Entry, MAX_NAMES, append, line_of};
use crate::failure::Result;
use crate::receipts::{Confirmation, Receipt, Tip};
use crate::state::State;

/// The entry of a write that is under way. It has a file of its own, so that a kill cannot keep it out of the log.
pub struct Pending {
    file: String,
    pub entry: Entry,
}

const PENDING: &str = "runtime/pending";

/// By then, nobody will come to finish it.
const PENDING_SECONDS: u64 = 24 * 3600;

impl Pending {
    fn file_of(key: &str) -> String {
        format!("{PENDING}/{}", &crate::text::digest([key])[..24])
    }

    /// `key` lets another process [`resume`](Self::resume) it.
    pub fn begin(state: &State, key: &str, entry: Entry) -> Result<Self> {
        for name in state.names(PENDING) {
            let file = format!("{PENDING}/{name}");
            if state.age(&file) > Some(PENDING_SECONDS)
                && let Ok(Some(abandoned)) = state.read(&file)
                && state.remove(&file)
            {
                append(state, &abandoned)?;
            }
        }

        let file = Self::file_of(key);
        state.write_bytes(&file, &line_of(&entry))?;
        Ok(Self { file, entry })
    }

    pub fn resume(state: &State, key: &str) -> Option<Self> {
        let file = Self::file_of(key);
        let entry = state.read(&file).ok()??;
        Some(Self { file, entry })
    }

    /// The entries of all the writes whose end has not been seen.
    pub fn all(state: &State) -> Vec<Entry> {
        state.read_all(PENDING)
    }

    pub fn receipt(&mut self) -> &mut Receipt {
        self.entry.receipt.get_or_insert_default()
    }

    /// For a write that was not sent after all.
    pub fn cancel(self, state: &State) {
        state.remove(&self.file);
    }

    /// Moves it into the log.
    pub fn finish(mut self, state: &State) -> Result<()> {
        if let Some(receipt) = self
            .entry
            .receipt
            .as_ref()
            .filter(|it| it.result != Confirmation::Unseen)
        {
            let sent = receipt
                .refs
                .iter()
                .filter(|it| it.is_confirmed && it.new != Tip::Absent);
            let names = sent.map(|it| it.name.trim_start_matches("refs/heads/").to_owned());
            self.entry.subjects.pushed = names.take(MAX_NAMES).collect();
        }

        append(state, &self.entry)?;
        state.remove(&self.file);
        Ok(())
    }
}
