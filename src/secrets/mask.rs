//! Keeping secrets out of messages, logs and state.

use std::ops::Range;

use manifest_schema::TOKEN_PREFIXES;

use super::shapes;
use super::values::{SHORTEST_SECRET, is_secret_name};
use crate::text;

const MASK: &str = "***";

/// Whether `value` holds a token, a private key or a URL with a credential.
pub fn holds_secret(value: &str) -> bool {
    value.contains("PRIVATE KEY") || !shaped_parts(value).is_empty() || has_url_credential(value)
}

pub fn has_url_credential(text: &str) -> bool {
    text.contains('@') && mask_urls(text) != text
}

/// Masks the secrets that it was given, and whatever has the shape of one.
#[derive(Default, Clone)]
pub struct Masker {
    known: Vec<String>,
}

impl Masker {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        Self::default().with(secrets)
    }

    /// The same, with further secrets.
    pub fn with(mut self, secrets: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let trimmed = secrets.into_iter().map(|it| it.as_ref().trim().to_owned());
        self.known
            .extend(trimmed.filter(|it| it.len() >= SHORTEST_SECRET));
        self
    }

    pub fn mask(&self, text: &str) -> String {
        // All are found before any is replaced, since what is known may be only a part of a token.
        let mut parts = shaped_parts(text);
        for secret in &self.known {
            parts.extend(
                text.match_indices(secret)
                    .map(|(at, _)| at..at + secret.len()),
            );
        }
        parts.sort_by_key(|part| part.start);

        let (mut masked, mut copied) = (String::new(), 0);
        for part in parts {
            if part.start >= copied {
                masked.extend([&text[copied..part.start], MASK]);
            }
            copied = copied.max(part.end);
        }
        masked.push_str(&text[copied..]);
        mask_headers(&mask_urls(&masked))
    }

    /// A shell line that is safe to show and to store. It ends where a here-document begins, which may be any file's text.
    pub fn shell_line(&self, line: &str) -> String {
        let document = line
            .find("<<")
            .and_then(|at| Some(at + line[at..].find('\n')?));
        let masked = self.mask(&line[..document.unwrap_or(line.len())]);

        let (mut shown, mut rest) = (String::new(), masked.as_str());
        while let Some((before, after)) = rest.split_once('=') {
            shown.extend([before, "="]);
            rest = after;
            let name = before.rsplit(|c| !is_in_token(c) && c != '-').next();
            if name.is_some_and(is_secret_name) {
                shown.push_str(MASK);
                rest = after_shell_word(after);
            }
        }
        shown.extend([rest, document.map_or("", |_| " …")]);
        text::printable(&shown)
    }

    /// A command line that is safe to show and to store. `hidden` are values known to be secret by their position.
    pub fn command(&self, tool: &str, args: &[String], hidden: &[String]) -> String {
        let mut words = vec![tool.to_owned()];
        for arg in args {
            let masked = self.mask(&mask_argument(arg, hidden));
            words.push(text::quoted(&masked));
        }
        text::printable(&words.join(" "))
    }
}

/// Masks the value in `arg` if it is one of `hidden`, or follows a name that tells of a secret.
fn mask_argument(arg: &str, hidden: &[String]) -> String {
    let secrets = hidden.iter().filter(|secret| !secret.is_empty());
    let fronts = secrets.filter_map(|secret| arg.strip_suffix(secret));
    let flags = fronts.filter(|it| it.is_empty() || it.starts_with('-') || it.ends_with('='));
    // One secret may be the end of another.
    if let Some(flag) = flags.min_by_key(|flag| flag.len()) {
        return format!("{flag}{MASK}");
    }
    match arg.split_once('=') {
        Some((name, _)) if is_secret_name(name) && !name.contains([' ', '/']) => {
            format!("{name}={MASK}")
        }
        _ => arg.to_owned(),
    }
}

/// What follows the word that `text` begins with. A quote that is not closed takes all the rest.
fn after_shell_word(text: &str) -> &str {
    let (mut quote, mut is_escaped) = (None, false);
    for (at, character) in text.char_indices() {
        match (quote, character) {
            _ if std::mem::take(&mut is_escaped) => {}
            (None | Some('"'), '\\') => is_escaped = true,
            (None, '"' | '\'') => quote = Some(character),
            (None, ' ' | '\t' | '\n' | ';' | '&' | '|') => return &text[at..],
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
    }
    ""
}

fn shaped_parts(text: &str) -> Vec<Range<usize>> {
    let mut parts = shapes::places_in(text);
    parts.extend(github_tokens_in(text));
    parts
}

/// The places of whatever begins as a GitHub token does. Unlike a shape it may be short, since gh prints the starts of
/// tokens.
pub fn github_tokens_in(text: &str) -> Vec<Range<usize>> {
    // Nearly every text has none, and this is much cheaper than looking at each word.
    if !TOKEN_PREFIXES.iter().any(|prefix| text.contains(prefix)) {
        return Vec::new();
    }

    let (mut places, mut word_start) = (Vec::new(), 0);
    for word in text.split_inclusive(|c| !is_in_token(c) && c != '.' && c != '-') {
        let word_end = word_start + word.len();
        let mut from = word_start;
        while let Some((start, end)) = first_token(&text[from..word_end]) {
            places.push(from + start..from + end);
            from += end;
        }
        word_start = word_end;
    }
    places
}

fn is_in_token(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Where the first token in `word` starts and ends.
fn first_token(word: &str) -> Option<(usize, usize)> {
    let mut offset = 0;
    for part in word.split_inclusive(|c| !is_in_token(c)) {
        let name = part.trim_end_matches(|c| !is_in_token(c));
        let start = |prefix: &str| {
            name.find(prefix)
                .filter(|at| name.len() - at >= prefix.len() + 6)
        };

        if let Some(at) = TOKEN_PREFIXES.iter().find_map(|prefix| start(prefix)) {
            // An App's token may end in a JWT, whose parts are joined by dots and can hold hyphens.
            let end = if name[at..].starts_with("ghs_") {
                word.trim_end_matches(|c| !is_in_token(c) && c != '-').len()
            } else {
                offset + name.len()
            };
            return Some((offset + at, end));
        }
        offset += part.len();
    }
    None
}

/// Masks the credential in each URL. A user name alone, as in `ssh://git@host`, is none unless it could be a token.
fn mask_urls(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut masked = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        masked.push_str("://");
        let authority = piece
            .split(|c: char| c == '/' || c.is_whitespace())
            .next()
            .unwrap_or_default();
        match authority.rsplit_once('@') {
            Some((user, _))
                if user.contains(':')
                    || user.len() >= 32
                    || TOKEN_PREFIXES.iter().any(|p| user.starts_with(p)) =>
            {
                masked.extend([MASK, &piece[user.len()..]]);
            }
            _ => masked.push_str(piece),
        }
    }
    masked
}

fn mask_headers(text: &str) -> String {
    const HEADER: &str = "authorization:";

    let mut masked = String::new();
    for line in text.split_inclusive('\n') {
        let Some(at) = line.to_ascii_lowercase().find(HEADER) else {
            masked.push_str(line);
            continue;
        };
        masked.extend([&line[..at + HEADER.len()], " ", MASK]);
        if line.ends_with('\n') {
            masked.push('\n');
        }
    }
    masked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_has_the_shape_of_a_secret_is_masked_whole() {
        for (text, masked) in [
            (
                "see ghp_abcdef123456.txt-ghp_abcdef123456, then",
                "see ***.txt-***, then",
            ),
            ("(ghs_123456_eyJhbGci.eyJp-c3M.c2ln_-).", "(***)."),
            (
                "https://u:p@example.com/r ssh://git@example.com/r",
                "https://***@example.com/r ssh://git@example.com/r",
            ),
            (
                "Authorization: Bearer abc\nnext",
                "Authorization: ***\nnext",
            ),
            (
                "ghp_ is a prefix, and stops_here",
                "ghp_ is a prefix, and stops_here",
            ),
        ] {
            assert_eq!(Masker::default().mask(text), masked);
        }
    }

    #[test]
    fn a_long_token_or_a_key_is_masked_to_its_end_whatever_part_is_known() {
        for prefix in ["ghs_12345_", "sk-ant-api03-", "xapp-1-"] {
            let token = format!("{prefix}{}", "aB3dE5fG7-".repeat(50) + "end");
            let masker = Masker::new([&token[..320]]);
            assert_eq!(masker.mask(&format!("é {token} é")), "é *** é");
        }

        let (begin, end) = ("-----BEGIN RSA PRIVATE", "-----END RSA PRIVATE");
        let body = "MIIEpA1b".repeat(8) + "\n";
        let text = format!("{begin} KEY-----\n{}{end} KEY-----\nnext", body.repeat(20));
        assert_eq!(
            Masker::default().mask(&text),
            format!("{begin} KEY-----***{end} KEY-----\nnext")
        );
    }

    #[test]
    fn a_known_value_is_masked_unless_it_is_short() {
        let masker = Masker::new(["long-secret", "long-secret-too", "short"]);
        assert_eq!(
            masker.mask("long-secret-too long-secret short"),
            "*** *** short"
        );
    }

    #[test]
    fn a_command_hides_what_is_secret_by_its_position_or_its_name() {
        let args = ["--body=pin", "api_key=1", "title=two words"].map(str::to_owned);
        assert_eq!(
            Masker::default().command("gh", &args, &["in".to_owned(), "pin".to_owned()]),
            "gh '--body=***' 'api_key=***' 'title=two words'"
        );
    }

    #[test]
    fn a_name_tells_of_a_secret_in_any_case() {
        assert!(
            ["NPM_TOKEN", "db-password", "GITHUB_PAT"]
                .into_iter()
                .all(is_secret_name)
        );
        assert!(!["PATH", "PATTERN", "HOME"].into_iter().any(is_secret_name));
    }
}
