//! One pass over a stream of bytes, for every form of every known secret and for the shapes.

use std::collections::BTreeSet;
use std::io::{self, BufRead};

use aho_corasick::Anchored;
use aho_corasick::automaton::Automaton;
use aho_corasick::nfa::contiguous::NFA;
use secrecy::ExposeSecret;

use super::known::Secret;
use crate::failure::{Failure, Result};
use crate::secrets::shapes::{Shape, ShapeSearch};
use crate::secrets::values;
use crate::text;

/// How many different shapes are reported for one stream.
pub const MAX_SHAPES: usize = 20;
/// A value that is mostly backslashes or line breaks leaves too little to match.
const SHORTEST_PATTERN: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Match {
    /// An index into [`Scanner::secrets`].
    Known(usize),
    Shape(Shape),
}

pub struct Hit {
    pub what: Match,
    pub line: u64,
}

pub struct Scanner {
    pub secrets: Vec<Secret>,
    automaton: NFA,
    /// For each of its patterns, the secret that it is a form of.
    owners: Vec<usize>,
}

/// Leaves out line breaks and the indentation after them, since base64 is wrapped and a key gets indented. It does the
/// same for the `\n` of a JSON string, and leaves out every other backslash.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum LineJoiner {
    #[default]
    InText,
    AtLineStart,
    AfterBackslash,
}

impl LineJoiner {
    fn keeps(&mut self, byte: u8) -> bool {
        *self = match (byte, *self) {
            (b'\n' | b'\r', _)
            | (b'n' | b'r', Self::AfterBackslash)
            | (b' ' | b'\t', Self::AtLineStart) => Self::AtLineStart,
            (b'\\', _) => Self::AfterBackslash,
            _ => Self::InText,
        };
        *self == Self::InText
    }

    fn join(mut self, text: &[u8]) -> Vec<u8> {
        text.iter()
            .copied()
            .filter(|byte| self.keeps(*byte))
            .collect()
    }
}

impl Scanner {
    pub fn new(secrets: Vec<Secret>) -> Result<Self> {
        let (mut patterns, mut owners) = (Vec::new(), Vec::new());
        for (index, secret) in secrets.iter().enumerate() {
            let forms = values::forms(&text::to_bytes(secret.value.expose_secret()));
            // In `DOMAIN\rootpassword`, the value's first letter is taken for an escape.
            let starts = [LineJoiner::InText, LineJoiner::AfterBackslash];
            let joined: BTreeSet<Vec<u8>> = forms
                .iter()
                .flat_map(|form| starts.map(|it| it.join(form)))
                .collect();

            for pattern in joined.into_iter().filter(|it| it.len() >= SHORTEST_PATTERN) {
                patterns.push(pattern);
                owners.push(index);
            }
        }

        let automaton = NFA::builder().prefilter(false).build(patterns);
        let automaton = automaton
            .map_err(|error| Failure::failed(format!("there are too many secrets: {error}")))?;
        Ok(Self {
            secrets,
            automaton,
            owners,
        })
    }

    /// The first place of each secret and of each shape. A known secret is reported in the line where it ends.
    pub fn scan(&self, input: &mut dyn BufRead) -> io::Result<Vec<Hit>> {
        let automaton = &self.automaton;
        let mut state = automaton
            .start_state(Anchored::No)
            .map_err(io::Error::other)?;
        let (mut joiner, mut line) = (LineJoiner::default(), 1);
        let mut known: Vec<Hit> = Vec::new();

        let mut search = ShapeSearch::new();
        let mut shapes: Vec<Hit> = Vec::new();
        let mut note_shape = |shape, line| {
            if shapes.len() <= MAX_SHAPES {
                note(&mut shapes, Match::Shape(shape), line);
            }
        };

        loop {
            let piece = input.fill_buf()?;
            if piece.is_empty() {
                break;
            }

            for &byte in piece {
                line += u64::from(byte == b'\n');
                if !joiner.keeps(byte) {
                    continue;
                }

                state = automaton.next_state(Anchored::No, state, byte);
                if automaton.is_match(state) {
                    for index in 0..automaton.match_len(state) {
                        let pattern = automaton.match_pattern(state, index);
                        note(
                            &mut known,
                            Match::Known(self.owners[pattern.as_usize()]),
                            line,
                        );
                    }
                }
            }
            search.feed(piece, &mut note_shape);

            let length = piece.len();
            input.consume(length);
        }

        search.finish(&mut note_shape);
        known.append(&mut shapes);
        Ok(known)
    }
}

fn note(hits: &mut Vec<Hit>, what: Match, line: u64) {
    if !hits.iter().any(|hit| hit.what == what) {
        hits.push(Hit { what, line });
    }
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use base64::Engine;
    use base64::engine::general_purpose::{STANDARD, URL_SAFE};
    use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
    use proptest::prelude::*;

    use super::*;
    use crate::outgoing::known::Sensitivity;

    /// The line of the hit, with the text coming in pieces of `piece` bytes.
    fn line_of(value: &str, text: &[u8], piece: usize) -> Option<u64> {
        let secret = Secret::new("it".into(), value, Sensitivity::Other);
        let scanner = Scanner::new(vec![secret]).unwrap();
        let hits = scanner
            .scan(&mut BufReader::with_capacity(piece, text))
            .unwrap();
        hits.iter()
            .find(|hit| hit.what == Match::Known(0))
            .map(|hit| hit.line)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded() })]

        #[test]
        fn a_value_is_found_in_each_encoding_among_any_neighbours(
            value in "[!-~][ -~é\n]{6,300}[!-~]",
            before in "[ -~]{0,5}",
            after in "[ -~]{0,5}",
            piece in 1..40usize,
        ) {
            let text = format!("{before}{value}{after}");
            let wrapped = STANDARD.encode(&text).as_bytes().chunks(20).collect::<Vec<_>>().join(&b"\r\n  "[..]);

            for encoded in [
                URL_SAFE.encode(&text).into_bytes(),
                percent_encode(text.as_bytes(), NON_ALPHANUMERIC).to_string().into_bytes(),
                serde_json::to_vec(&String::from_utf8_lossy(&wrapped)).unwrap(),
                serde_json::to_vec(&text).unwrap(),
                wrapped,
                text.into_bytes(),
            ] {
                prop_assert!(line_of(&value, &encoded, piece).is_some());
            }
        }
    }

    #[test]
    fn a_hit_has_its_line_and_a_near_miss_is_none() {
        assert_eq!(
            line_of("Tr0ub4dor&3", b"a\r\n\nkey = 'Tr0ub4dor&3'\n", 4),
            Some(3)
        );
        assert_eq!(
            line_of("r00t-Tr0ub4dor", br"DOMAIN\r00t-Tr0ub4dor", 4),
            Some(1)
        );
        assert_eq!(line_of("Tr0ub4dor&3", b"Tr0ub4dor&4 r0ub4dor&3", 4), None);
    }
}
