//! Arguments, paths and variables as `String`, and back without loss.
//!
//! They need not be UTF-8, yet they are parsed, stored as JSON and handed to git again. Each stray byte therefore
//! stands as one of the last 128 characters of Unicode's private-use area.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

const STRAY_BASE: u32 = 0x10_FF00;

fn stray_byte(c: char) -> Option<u8> {
    u8::try_from(u32::from(c).checked_sub(STRAY_BASE)?)
        .ok()
        .filter(|byte| !byte.is_ascii())
}

pub fn from_bytes(bytes: &[u8]) -> String {
    let stand_in = |byte: &u8| char::from_u32(STRAY_BASE + u32::from(*byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        if chunk.valid().is_ascii() {
            text.push_str(chunk.valid());
        } else {
            for c in chunk.valid().chars() {
                match stray_byte(c) {
                    Some(_) => text.extend(
                        c.encode_utf8(&mut [0; 4])
                            .as_bytes()
                            .iter()
                            .filter_map(stand_in),
                    ),
                    None => text.push(c),
                }
            }
        }
        text.extend(chunk.invalid().iter().filter_map(stand_in));
    }
    text
}

pub fn to_bytes(text: &str) -> Vec<u8> {
    if text.is_ascii() {
        return text.into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match stray_byte(c) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

/// The same, with no copy for the usual text.
pub fn as_bytes(text: &str) -> std::borrow::Cow<'_, [u8]> {
    match text.is_ascii() {
        true => text.as_bytes().into(),
        false => to_bytes(text).into(),
    }
}

pub fn from_os(text: impl AsRef<OsStr>) -> String {
    from_bytes(text.as_ref().as_bytes())
}

pub fn to_os(text: &str) -> OsString {
    OsString::from_vec(to_bytes(text))
}

pub fn to_path(text: &str) -> PathBuf {
    to_os(text).into()
}

/// `text` with everything escaped that could move a terminal's cursor or reorder what it shows.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let invisible = matches!(c, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match stray_byte(c) {
            Some(byte) => shown.push_str(&format!("\\x{byte:02x}")),
            None if c.is_control() || invisible => shown.extend(c.escape_default()),
            None => shown.push(c),
        }
    }
    shown
}

/// `text` as real Unicode, for JSON.
pub fn with_stray_bytes_escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match stray_byte(c) {
            Some(byte) => escaped.push_str(&format!("\\x{byte:02x}")),
            None => escaped.push(c),
        }
    }
    escaped
}

/// What follows the last slash in `path`, or all of it. Unlike `Path::file_name`, it keeps `.` and `..`.
pub fn last_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The words of `name` in lowercase, joined by hyphens.
pub fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    words.join("-").to_ascii_lowercase()
}

/// `word` as a shell would read it back, quoted only if it has to be.
pub fn quoted(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=+@%,".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        word.to_owned()
    } else {
        always_quoted(word)
    }
}

pub fn always_quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

pub fn shortened(text: &str, limit: usize) -> String {
    text.char_indices()
        .nth(limit)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// The first few of `items`, for a message.
pub fn some_of<T: AsRef<str>>(items: &[T]) -> String {
    let mut shown: Vec<&str> = items.iter().take(5).map(AsRef::as_ref).collect();
    shown.extend((items.len() > shown.len()).then_some("…"));
    shown.join(", ")
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// SHA-256 over `parts`, in hex. The parts cannot run into each other.
pub fn digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    use sha2::Digest;
    let mut hasher = sha2::Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    format!("{:x}", hasher.finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_bytes_come_back_whole(bytes: Vec<u8>) {
            let bytes = [&bytes, "\u{10ff80}".as_bytes(), &bytes].concat();
            assert_eq!(to_bytes(&from_bytes(&bytes)), bytes);
            assert!(!printable(&from_bytes(&bytes)).contains(char::is_control));
        }

        #[test]
        fn a_shell_reads_a_quoted_word_back(word in "[a-z '\"$\\\\\n#*]{0,8}") {
            assert_eq!(shlex::split(&quoted(&word)), Some(vec![word]));
        }
    }
}
