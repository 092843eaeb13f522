//! A file as it was before we changed it, told in terms of the file as we left it.
//!
//! Settings hold keys and tokens, of which our state must have no copy. We change none of those, so each word that the
//! changed file still has is stored as its place there. What remains is the layout.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Original(Vec<Piece>);

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum Piece {
    /// The word with this number in the changed file.
    Word(usize),
    Text(String),
}

/// Printing a file anew can move these, or escape them in another way.
fn parts_words(character: char) -> bool {
    character.is_whitespace() || "\"'\\/,:=[]{}".contains(character)
}

impl Original {
    pub fn of(original: &str, changed: &str) -> Self {
        let numbers: HashMap<&str, usize> = changed.split(parts_words).zip(0..).collect();

        let mut pieces = Vec::new();
        for stretch in original.split_inclusive(parts_words) {
            let word = stretch.trim_end_matches(parts_words);
            let text = match numbers.get(word).filter(|_| !word.is_empty()) {
                Some(number) => {
                    pieces.push(Piece::Word(*number));
                    &stretch[word.len()..]
                }
                None => stretch,
            };
            match pieces.last_mut() {
                Some(Piece::Text(earlier)) => earlier.push_str(text),
                _ => pieces.push(Piece::Text(text.to_owned())),
            }
        }
        Self(pieces)
    }

    /// `changed` must be what it was made with.
    pub fn restore(&self, changed: &str) -> String {
        let words: Vec<&str> = changed.split(parts_words).collect();
        let mut text = String::new();
        for piece in &self.0 {
            text += match piece {
                Piece::Word(number) => words.get(*number).unwrap_or(&""),
                Piece::Text(text) => text.as_str(),
            };
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_comes_back_whole(original in "[ab\"é:\r\n ]{0,24}", changed in "[ab\"é:\n ]{0,24}") {
            prop_assert_eq!(Original::of(&original, &changed).restore(&changed), original);
        }
    }
}
