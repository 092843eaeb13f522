//! Words that the shell computes at run time.
//!
//! A shell line is judged before it runs, so the value of `$(date)` or of an unknown variable cannot be read. It stands
//! in its word as a marker, which only the classifiers see. Everything else asks here whether a word has one.

use crate::model::Location;
use crate::text;

/// Stands in a word for whatever the shell would compute. No real argument can hold it.
pub(super) const DYNAMIC: char = '\0';
/// A word that is computed as a whole.
pub(super) const DYNAMIC_WORD: &str = "\0";

/// Whether the shell has yet to compute any part of `word`.
pub fn is_computed(word: &str) -> bool {
    word.contains(DYNAMIC)
}

/// `text` for a person, with `…` for each computed part.
pub fn with_gaps_shown(text: &str) -> String {
    text.replace(DYNAMIC, "…")
}

impl Location {
    pub fn has_computed_folder(&self) -> bool {
        is_computed(&text::from_os(&self.folder))
    }

    /// Whether the shell has yet to compute any part of it.
    pub fn is_computed(&self) -> bool {
        let values = self.variables.iter().map(|(_, value)| value);
        let mut words = values.chain(&self.globals);
        self.has_computed_folder() || words.any(|word| is_computed(word))
    }
}
