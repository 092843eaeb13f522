//! Text that is a secret by its shape: a private key, or a token with a well-known prefix.
//!
//! The table is our own because it is meant to be short and sure. The crates that bring patterns bring hundreds, most
//! of them guesses from entropy or from a nearby word, and compile them all at each start.

use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, Input};

use crate::text;

/// No shape is decided by more bytes than this, from its start.
const WINDOW: usize = 320;
/// Nor by more than this before its start.
const LOOK_BEHIND: usize = 2;
const BATCH: usize = 64 * 1024;

const KEY_HEADER_ENDS: [&str; 2] = ["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"];
const KEY_FOOTER: &str = "-----END";
pub const PRIVATE_KEY: &str = "a private key";
pub const GITHUB_TOKEN: &str = "a GitHub token";

struct TokenShape {
    name: &'static str,
    prefixes: &'static [&'static str],
    /// What may follow the prefix, besides letters and digits.
    marks: &'static str,
    length: RangeInclusive<usize>,
}

const fn shape(
    name: &'static str,
    prefixes: &'static [&'static str],
    marks: &'static str,
    length: RangeInclusive<usize>,
) -> TokenShape {
    TokenShape {
        name,
        prefixes,
        marks,
        length,
    }
}

static TOKENS: &[TokenShape] = &[
    shape(
        GITHUB_TOKEN,
        &["ghp_", "gho_", "ghu_", "ghr_"],
        "",
        36..=WINDOW,
    ),
    shape(GITHUB_TOKEN, &["ghs_"], "._-", 36..=WINDOW),
    shape(GITHUB_TOKEN, &["github_pat_"], "_", 36..=WINDOW),
    shape("a GitLab token", &["glpat-"], "._-", 20..=WINDOW),
    shape(
        "a Slack token",
        &["xoxb-", "xoxp-", "xapp-"],
        "-",
        30..=WINDOW,
    ),
    shape("an Anthropic key", &["sk-ant-"], "_-", 32..=WINDOW),
    shape(
        "an OpenAI key",
        &["sk-proj-", "sk-svcacct-", "sk-admin-"],
        "_-",
        32..=WINDOW,
    ),
    shape("a Stripe key", &["sk_live_", "rk_live_"], "", 24..=WINDOW),
    shape("an AWS access key", &["AKIA", "ASIA"], "", 16..=16),
    shape("a Google API key", &["AIza"], "_-", 35..=35),
    shape("a Hugging Face token", &["hf_"], "", 34..=40),
    shape("an npm token", &["npm_"], "", 36..=36),
    shape("a PyPI token", &["pypi-AgE"], "_-", 50..=WINDOW),
    shape("a 1Password token", &["ops_"], "_-+/", 53..=WINDOW),
];

/// Every prefix, with its token. The ends of a key's header have none.
fn prefixes() -> impl Iterator<Item = (&'static str, Option<&'static TokenShape>)> {
    let of_tokens = TOKENS.iter().flat_map(|token| {
        token
            .prefixes
            .iter()
            .map(move |prefix| (*prefix, Some(token)))
    });
    of_tokens.chain(KEY_HEADER_ENDS.map(|end| (end, None)))
}

static PREFIXES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::new(prefixes().map(|(prefix, _)| prefix)).expect("a test builds this table")
});

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shape {
    /// Such as "a GitHub token".
    pub name: &'static str,
    /// The token, or the start of the key.
    pub text: String,
}

/// A search through text that comes in pieces.
pub struct ShapeSearch {
    /// What has yet to be searched, after [`LOOK_BEHIND`] bytes that have been.
    pending: Vec<u8>,
    /// The line that it starts in.
    line: u64,
}

impl ShapeSearch {
    pub fn new() -> Self {
        Self {
            pending: vec![b' '; LOOK_BEHIND],
            line: 1,
        }
    }

    pub fn feed(&mut self, piece: &[u8], found: &mut impl FnMut(Shape, u64)) {
        self.pending.extend_from_slice(piece);

        if self.pending.len() >= BATCH {
            let end = self.pending.len() - WINDOW;
            self.search(end, found);
            self.line += lines_in(&self.pending[LOOK_BEHIND..end]);
            self.pending.drain(..end - LOOK_BEHIND);
        }
    }

    pub fn finish(self, found: &mut impl FnMut(Shape, u64)) {
        self.search(self.pending.len(), found);
    }

    /// Reports each shape that starts before `end`.
    fn search(&self, end: usize, found: &mut impl FnMut(Shape, u64)) {
        let text = &self.pending;
        let (mut counted, mut line) = (LOOK_BEHIND, self.line);

        let candidates = PREFIXES.find_iter(Input::new(text).range(LOOK_BEHIND..));
        for prefix in candidates.take_while(|it| it.start() < end) {
            let start = prefix.start();
            let window = &text[start..text.len().min(start + WINDOW)];
            let shape = match prefixes().nth(prefix.pattern().as_usize()) {
                Some((_, Some(_))) if is_inside_word(text, start) => None,
                Some((_, Some(token))) => token.at(window, prefix.len()),
                _ => private_key(&window[prefix.len()..]),
            };

            if let Some(shape) = shape {
                line += lines_in(&text[counted..start]);
                counted = start;
                found(shape, line);
            }
        }
    }
}

fn lines_in(text: &[u8]) -> u64 {
    text.iter().filter(|byte| **byte == b'\n').count() as u64
}

/// `task-ant-…` holds no key. `\nghp_…` and `%3Dghp_…` hold a token.
fn is_inside_word(text: &[u8], start: usize) -> bool {
    start >= LOOK_BEHIND
        && text[start - LOOK_BEHIND..start]
            .iter()
            .all(u8::is_ascii_alphabetic)
}

/// Where `text` has a shape, each to its very end. Of a key, that is what lies between its header and its footer.
pub(super) fn places_in(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let mut places = Vec::new();
    for (prefix, token) in prefixes() {
        let mut covered = 0;
        for (start, _) in text.match_indices(prefix) {
            if start < covered {
                continue;
            }
            let window = &bytes[start..bytes.len().min(start + WINDOW)];
            let body = start + prefix.len();

            let place = match token {
                Some(token)
                    if !is_inside_word(bytes, start)
                        && token.at(window, prefix.len()).is_some() =>
                {
                    start..body + token.length_at(&bytes[body..])
                }
                None if private_key(&window[prefix.len()..]).is_some() => {
                    body..text[body..]
                        .find(KEY_FOOTER)
                        .map_or(text.len(), |end| body + end)
                }
                _ => continue,
            };
            covered = place.end;
            places.push(place);
        }
    }
    places
}

impl TokenShape {
    /// How many bytes after its prefix belong to the token.
    fn length_at(&self, after_prefix: &[u8]) -> usize {
        let is_part =
            |byte: &&u8| byte.is_ascii_alphanumeric() || self.marks.as_bytes().contains(byte);
        after_prefix.iter().take_while(is_part).count()
    }

    fn at(&self, window: &[u8], prefix_length: usize) -> Option<Shape> {
        let length = self.length_at(&window[prefix_length..]);
        let token = text::from_bytes(&window[..prefix_length + length]);
        let body = &token[prefix_length..];

        let is_placeholder = ["xxxxxxxx", "XXXXXXXX", "00000000", "EXAMPLE"]
            .iter()
            .any(|it| token.contains(it));
        let is_chance = match &token[..prefix_length] {
            // Amazon's have no lowercase letter, and base64 that holds their prefix by chance has.
            "AKIA" | "ASIA" => body.contains(char::is_lowercase),
            // These also begin names in programs.
            "hf_" | "xapp-" | "ops_" => !body.contains(char::is_uppercase),
            _ => false,
        };
        (self.length.contains(&length) && !is_placeholder && !is_chance).then_some(Shape {
            name: self.name,
            text: token,
        })
    }
}

/// A header alone is no key: programs that read keys hold one, and so do manuals. Base64 has to follow.
fn private_key(after_header: &[u8]) -> Option<Shape> {
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '=');
    let mut after_header = text::from_bytes(after_header);
    // A short key must stay the same secret when the text after it is edited.
    after_header.truncate(after_header.find(KEY_FOOTER).unwrap_or(after_header.len()));
    let unescaped = after_header.replace("\\r", "").replace("\\n", "\n");

    let mut runs = unescaped
        .split(|c| !is_base64(c))
        .filter(|run| !run.is_empty());
    let follows_at_once = unescaped.starts_with(char::is_whitespace)
        && unescaped.trim_start().starts_with(is_base64)
        && runs.clone().next().is_some_and(|first| first.len() >= 16);
    // Fields such as `Proc-Type:`, or the quotes of a program's strings, can come before the first whole line.
    let has_whole_line = unescaped.contains('\n') && runs.any(|run| matches!(run.len(), 64 | 70));

    let is_placeholder = unescaped.to_ascii_lowercase().contains("xxxxxxxx");
    ((follows_at_once || has_whole_line) && !is_placeholder).then_some(Shape {
        name: PRIVATE_KEY,
        text: after_header,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Split, so that this file holds no shape itself.
    const HEADER: &str = concat!("-----BEGIN RSA PRIVATE", " KEY-----");

    fn found_in(pieces: &[&str]) -> Vec<(&'static str, u64)> {
        let mut all = Vec::new();
        let mut found = |shape: Shape, line| all.push((shape.name, line));

        let mut search = ShapeSearch::new();
        pieces
            .iter()
            .for_each(|piece| search.feed(piece.as_bytes(), &mut found));
        search.finish(&mut found);
        all
    }

    #[test]
    fn keys_and_tokens_are_found_as_files_hold_them() {
        let line = "MIIEpA1b".repeat(8);
        for (text, name) in [
            (format!("{HEADER}\r\n{line}"), PRIVATE_KEY),
            (
                format!("{{\"key\": \"{HEADER}\\n{line}\\n\"}}"),
                PRIVATE_KEY,
            ),
            (format!("\"{HEADER}\\n\" +\n  \"{line}\\n\""), PRIVATE_KEY),
            (
                format!("{HEADER}\nProc-Type: 4,ENCRYPTED\n\n{line}\n"),
                PRIVATE_KEY,
            ),
            (format!("a\\nghp_{}", &line[..36]), "a GitHub token"),
            (format!("id=AKIA{}", "B2".repeat(8)), "an AWS access key"),
            (format!("id=ASIA{}", "B2".repeat(8)), "an AWS access key"),
            (format!("?key=AIza{}&q", &line[..35]), "a Google API key"),
            (format!("sk-admin-{line}"), "an OpenAI key"),
            (format!("xapp-1-A0B-123-{line}"), "a Slack token"),
            (format!("'hf_{}'", &line[..34]), "a Hugging Face token"),
        ] {
            assert_eq!(found_in(&[&text]), [(name, 1)], "{text}");
        }
    }

    #[test]
    fn mentions_and_placeholders_are_not() {
        for text in [
            format!("if key.startswith('{HEADER}'):\n    return parsePrivateKeyFromPem(key)"),
            format!("\"{HEADER}\\n\" + privateKeyInBase64Encoding"),
            format!("{HEADER}\n...\n-----END RSA PRIVATE KEY-----"),
            format!("ghp_{}", "x".repeat(36)),
            "hf_hub_download xapp-status-applet-for-the-desktop-panel-v2 ASIA_PACIFIC".to_owned(),
            format!("AKIA{}EXAMPLE", "IOSFODNN7"),
            "npm_config_registry task-ant-colony-optimisation-for-the-travelling-salesman"
                .to_owned(),
        ] {
            assert_eq!(found_in(&[&text]), [], "{text}");
        }
    }

    #[test]
    fn a_token_is_found_once_wherever_the_pieces_end() {
        let token = format!("ghp_{}", "aB3".repeat(12));
        for before in (BATCH - WINDOW - 8..BATCH - WINDOW + 8).chain(BATCH - 48..BATCH) {
            let text = format!("{}{token}{}", "\n".repeat(before), "\n".repeat(WINDOW));
            let (first, second) = text.split_at(BATCH - LOOK_BEHIND);
            assert_eq!(
                found_in(&[first, second]),
                [("a GitHub token", before as u64 + 1)]
            );
        }
    }
}
