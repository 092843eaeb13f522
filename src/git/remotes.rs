//! What a remote has, and what a push did to it.
//!
//! git's output is for people, and is not ours to change. But with `GIT_TRACE_PACKET` it also writes what it says on the
//! wire to a file: a line `OLD NEW REF` for each ref that it sends, and the remote's `ok REF` for each that is accepted.

use std::collections::BTreeMap;
use std::io::BufRead;

use super::{MeansNo, Repo, is_object_id};
use crate::failure::Result;
use crate::text;

pub const PACKET_TRACE_VARIABLE: &str = "GIT_TRACE_PACKET";

/// git's arguments for listing the refs at `url`. [`listed_tips`] reads its output.
pub fn listing(url: &str) -> Vec<String> {
    ["ls-remote", "--refs", "--", url].map(str::to_owned).into()
}

pub fn listed_tips(output: &[u8]) -> BTreeMap<String, String> {
    let listing = text::from_bytes(output);
    let lines = listing.lines().filter_map(|line| line.split_once('\t'));
    lines
        .filter(|(tip, _)| is_object_id(tip))
        .map(|(tip, name)| (name.to_owned(), tip.to_owned()))
        .collect()
}

/// git's arguments for getting the objects of these refs or ids. No ref here moves, since a lease goes by those.
pub fn fetching_objects(url: &str, wanted: &[&str]) -> Vec<String> {
    let fetch = [
        "fetch",
        "--quiet",
        "--no-tags",
        "--no-prune",
        "--no-write-fetch-head",
        "--no-recurse-submodules",
        "--no-auto-maintenance",
        "--refmap=",
        "--",
        url,
    ];
    fetch
        .iter()
        .chain(wanted)
        .map(|it| (*it).to_owned())
        .collect()
}

/// git's arguments for moving a remote's ref from `now` to `wanted`, and only from there. `None` is no ref.
pub fn moving(remote: &str, name: &str, now: Option<&str>, wanted: Option<&str>) -> Vec<String> {
    vec![
        "push".to_owned(),
        "--no-follow-tags".to_owned(),
        format!("--force-with-lease={name}:{}", now.unwrap_or("")),
        "--".to_owned(),
        remote.to_owned(),
        format!("{}:{name}", wanted.unwrap_or("")),
    ]
}

/// One ref that a push has sent. An id of zeroes stands for no ref.
#[derive(Debug, PartialEq)]
pub struct SentRef {
    pub name: String,
    pub old: String,
    pub new: String,
    pub is_accepted: bool,
}

/// From a packet trace, in order. It may tell of several pushes, since hooks and submodules inherit the variable.
pub fn sent_refs(trace: impl BufRead) -> Vec<SentRef> {
    let is_id =
        |word: &str| matches!(word.len(), 40 | 64) && word.bytes().all(|it| it.is_ascii_hexdigit());
    let (mut sent, mut places) = (Vec::new(), BTreeMap::new());

    for line in trace.split(b'\n').map_while(std::io::Result::ok) {
        let line = text::from_bytes(&line);
        let Some((_, packet)) = line.split_once("packet: ") else {
            continue;
        };
        // The first command has the client's capabilities after a NUL.
        let packet = packet
            .split("\\0 ")
            .next()
            .unwrap_or(packet)
            .trim_end_matches("\\0");

        match packet.split_whitespace().collect::<Vec<_>>()[..] {
            [who, old, new, name] if who.ends_with('>') && is_id(old) && is_id(new) => {
                places.insert(name.to_owned(), sent.len());
                sent.push(SentRef {
                    name: unescaped(name),
                    old: old.to_owned(),
                    new: new.to_owned(),
                    is_accepted: false,
                });
            }
            [who, "ok", name] if who.ends_with('<') => {
                if let Some(place) = places.remove(name) {
                    sent[place].is_accepted = true;
                }
            }
            _ => {}
        }
    }
    sent
}

/// The trace has a byte past ASCII in octal after a backslash, with its sign extended where `char` has one.
fn unescaped(name: &str) -> String {
    let mut pieces = name.split('\\');
    let mut bytes = text::to_bytes(pieces.next().unwrap_or_default());
    for piece in pieces {
        let digits = if piece.starts_with("37777777") { 11 } else { 3 };
        let (octal, rest) = piece.split_at_checked(digits).unwrap_or((piece, ""));
        bytes.extend(u32::from_str_radix(octal, 8).map(|code| code as u8));
        bytes.extend(text::to_bytes(rest));
    }
    text::from_bytes(&bytes)
}

impl Repo {
    /// The annotated tags that `--follow-tags` may send along with `revision`.
    pub fn annotated_tags_in(&self, revision: &str) -> Result<Vec<String>> {
        let merged = format!("--merged={revision}");
        let format = "--format=%(objecttype) %(refname)";
        let question = ["for-each-ref", &merged, format, "refs/tags"];
        let lines = self.list(&question, MeansNo::NOTHING, '\n')?;
        let annotated = lines.iter().filter_map(|line| line.strip_prefix("tag "));
        Ok(annotated.map(str::to_owned).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ref_is_accepted_only_if_it_was_sent_and_answered_with_ok() {
        let (none, one) = ("0".repeat(40), "1".repeat(40));
        let trace = format!(
            "packet:  push< {one} refs/heads/main\\0report-status\n\
             packet:  push> {none} {one} refs/heads/\\37777777703\\37777777651x\\0 report-status-v2 quiet\n\
             packet:  push> {one} {none} refs/heads/kept\n\
             packet:  push< ok refs/heads/\\37777777703\\37777777651x\n\
             packet:  push< ng refs/heads/kept protected\n\
             packet:  push< ok refs/heads/main\n"
        );
        let sent = sent_refs(trace.as_bytes());

        let sent = Vec::from_iter(sent.iter().map(|it| (&*it.name, &*it.new, it.is_accepted)));
        assert_eq!(
            sent,
            [
                ("refs/heads/éx", &*one, true),
                ("refs/heads/kept", &*none, false)
            ]
        );
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_name_is_read_back(name in "[a-z0-9é漢/]{1,12}") {
            let escape = |byte: u8| match byte.is_ascii() {
                true => char::from(byte).to_string(),
                false => format!("\\{byte:o}"),
            };
            assert_eq!(unescaped(&name.bytes().map(escape).collect::<String>()), name);
        }
    }
}
