//! The three messages of a push over HTTP, as `gitprotocol-pack(5)` has them: the remote's refs, the client's commands,
//! and the remote's report. The pack that follows the commands is read by the real git.
//!
//! Each message is a series of packets: four hex digits of length, then the text. `0000` ends a series. What is sent on
//! is always written anew from what was understood. gix-protocol reads only a client's side of a fetch.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};

use super::limits::PUSHED_REFS;
use crate::git::is_object_id;
use crate::git::mirror::RefUpdate;
use crate::text;

const FLUSH: &[u8] = b"0000";
const MAX_PACKET_BYTES: usize = 65520;
/// git cannot store a longer name.
const MAX_NAME_BYTES: usize = 1024;

const SIDE_BAND: &str = "side-band-64k";
const REPORT: &str = "report-status";
const OPTIONS: &str = "push-options";
/// The capabilities that pass in either direction. A signed push is not among them, and GitHub takes none.
const CAPABILITIES: [&str; 9] = [
    REPORT,
    SIDE_BAND,
    OPTIONS,
    "atomic",
    "delete-refs",
    "ofs-delta",
    "quiet",
    "object-format=sha1",
    "object-format=sha256",
];

/// The channels of a side band.
const DATA: u8 = 1;
const PROGRESS: u8 = 2;

fn invalid(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}

/// `None` at the end of a series.
fn read_packet(input: &mut impl Read) -> io::Result<Option<Vec<u8>>> {
    let mut digits = [0; 4];
    input.read_exact(&mut digits)?;
    let length = digits.iter().try_fold(0, |length, digit| {
        Some(length * 16 + char::from(*digit).to_digit(16)? as usize)
    });

    match length {
        Some(0) => Ok(None),
        Some(length @ 4..=MAX_PACKET_BYTES) => {
            let mut packet = vec![0; length - 4];
            input.read_exact(&mut packet)?;
            Ok(Some(packet))
        }
        _ => Err(invalid("a packet has no valid length")),
    }
}

fn read_line(input: &mut impl Read) -> io::Result<Option<String>> {
    let packet = read_packet(input)?;
    Ok(packet.map(|it| text::from_bytes(it.strip_suffix(b"\n").unwrap_or(&it))))
}

fn packet(content: &[u8]) -> Vec<u8> {
    [format!("{:04x}", content.len() + 4).as_bytes(), content].concat()
}

/// A whole series. `capabilities` follow the first line.
fn series(lines: impl IntoIterator<Item = String>, mut capabilities: Option<String>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for mut line in lines {
        if let Some(capabilities) = capabilities.take() {
            line = format!("{line}\0{capabilities}");
        }
        bytes.extend(packet(&text::to_bytes(&(line + "\n"))));
    }
    bytes.extend(FLUSH);
    bytes
}

fn known_capabilities(list: &str) -> Vec<&'static str> {
    let is_listed = |known: &&str| list.split(' ').any(|it| it == *known);
    CAPABILITIES.into_iter().filter(is_listed).collect()
}

/// As `git check-ref-format` has it, for a name below `refs/`. In a refspec, such a name can mean only itself.
fn is_ref_name(name: &str) -> bool {
    let is_bad_part =
        |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with(".lock");
    name.starts_with("refs/")
        && name.len() <= MAX_NAME_BYTES
        && !name.contains(|c: char| c.is_ascii_control() || " ~^:?*[\\".contains(c))
        && !name.contains("..")
        && !name.contains("@{")
        && !name.ends_with('.')
        && !name.split('/').any(is_bad_part)
}

/// `Ok(None)` for all zeroes, which stand for no object.
fn object_id(text: &str, length: usize) -> io::Result<Option<String>> {
    let is_null = text.bytes().all(|digit| digit == b'0');
    if text.len() != length || !(is_null || is_object_id(text)) {
        return Err(invalid("an object's id is malformed"));
    }
    Ok((!is_null).then(|| text.to_ascii_lowercase()))
}

fn id_length(capabilities: &[&str]) -> usize {
    match capabilities.contains(&"object-format=sha256") {
        true => 64,
        false => 40,
    }
}

/// What a remote says before a push.
#[derive(Debug, PartialEq)]
pub struct Advertisement {
    /// Each ref's object. What a fork shares with its parent is left out, so that a client sends it to be searched.
    pub tips: BTreeMap<String, String>,
    capabilities: Vec<&'static str>,
}

impl Advertisement {
    const HEADING: &str = "# service=git-receive-pack";

    pub fn parse(mut input: &[u8]) -> io::Result<Self> {
        let heading = read_line(&mut input)?;
        if heading.as_deref() != Some(Self::HEADING) || read_line(&mut input)?.is_some() {
            return Err(invalid("it is no list of refs"));
        }

        let (mut tips, mut capabilities) = (BTreeMap::new(), None);
        while let Some(line) = read_line(&mut input)? {
            let (line, listed) = line.split_once('\0').unwrap_or((&line, ""));
            let capabilities = capabilities.get_or_insert_with(|| known_capabilities(listed));
            if let Some((id, name)) = line.split_once(' ')
                && is_ref_name(name)
                && let Some(id) = object_id(id, id_length(capabilities))?
            {
                tips.insert(name.to_owned(), id);
            }
        }
        Ok(Self {
            tips,
            capabilities: capabilities.unwrap_or_default(),
        })
    }

    pub fn is_sha256(&self) -> bool {
        id_length(&self.capabilities) == 64
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let tips = self.tips.iter();
        let mut lines: Vec<String> = tips.map(|(name, id)| format!("{id} {name}")).collect();
        if lines.is_empty() {
            let null = "0".repeat(id_length(&self.capabilities));
            lines.push(format!("{null} capabilities^{{}}"));
        }
        [
            series([Self::HEADING.to_owned()], None),
            series(lines, Some(self.capabilities.join(" "))),
        ]
        .concat()
    }
}

/// What a client asks of a remote.
#[derive(Debug, PartialEq)]
pub struct Commands {
    /// With none, the client only probes whether it may push.
    pub updates: Vec<RefUpdate>,
    pub options: Vec<String>,
    capabilities: Vec<&'static str>,
}

impl Commands {
    /// Leaves `input` at the start of the pack.
    pub fn read(input: &mut impl Read) -> io::Result<Self> {
        let mut lines = Self::lines(input)?;
        // The gateway has the whole history, and so can send what a shallow clone cannot.
        lines.retain(|line| !line.starts_with("shallow "));

        let listed = lines.first().and_then(|line| line.split_once('\0'));
        let mut capabilities = known_capabilities(listed.map_or("", |(_, listed)| listed));
        if !capabilities.contains(&REPORT) {
            capabilities.insert(0, REPORT);
        }

        let mut updates = Vec::new();
        for line in &lines {
            let (command, _) = line.split_once('\0').unwrap_or((line, ""));
            updates.push(parse_update(command, id_length(&capabilities))?);
        }
        let names: BTreeSet<&String> = updates.iter().map(|it| &it.name).collect();
        if names.len() < updates.len() {
            return Err(invalid("it names a ref twice"));
        }

        let options = match capabilities.contains(&OPTIONS) {
            true => Self::lines(input)?,
            false => Vec::new(),
        };
        if options.iter().any(|it| it.contains(['\0', '\n'])) {
            return Err(invalid("an option is no line of text"));
        }
        Ok(Self {
            updates,
            options,
            capabilities,
        })
    }

    fn lines(input: &mut impl Read) -> io::Result<Vec<String>> {
        let mut lines = Vec::new();
        while let Some(line) = read_line(input)? {
            if lines.len() == PUSHED_REFS || line.len() > 2 * MAX_NAME_BYTES {
                let why = format!("it has over {PUSHED_REFS} refs or options, or one over 2 KiB");
                return Err(invalid(&why));
            }
            lines.push(line);
        }
        Ok(lines)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let null = "0".repeat(id_length(&self.capabilities));
        let lines = self.updates.iter().map(|update| {
            let [old, new] = [&update.old, &update.new].map(|id| id.as_ref().unwrap_or(&null));
            format!("{old} {new} {}", update.name)
        });

        let mut bytes = series(lines, Some(format!(" {}", self.capabilities.join(" "))));
        if self.capabilities.contains(&OPTIONS) {
            bytes.extend(series(self.options.clone(), None));
        }
        bytes
    }

    /// A report that refuses every ref. git shows `reason` beside each, and `message` above them.
    pub fn refusal(&self, reason: &str, message: &str) -> Vec<u8> {
        let reason = text::shortened(&text::printable(reason), 2000);
        let refused = self.updates.iter();
        let lines = refused.map(|update| format!("ng {} {reason}", update.name));
        let report = series(["unpack ok".to_owned()].into_iter().chain(lines), None);
        if !self.capabilities.contains(&SIDE_BAND) {
            return report;
        }

        let mut bytes = Vec::new();
        let message = format!("{message}\n");
        for (channel, content) in [(PROGRESS, message.as_bytes()), (DATA, &report)] {
            for piece in content.chunks(MAX_PACKET_BYTES - 5) {
                bytes.extend(packet(&[&[channel], piece].concat()));
            }
        }
        bytes.extend(FLUSH);
        bytes
    }

    /// The refs that the remote's `report` says it has changed.
    pub fn accepted(&self, report: &[u8]) -> Vec<RefUpdate> {
        let mut unwrapped = Vec::new();
        let mut report = report;
        if self.capabilities.contains(&SIDE_BAND) {
            while let Ok(Some(packet)) = read_packet(&mut report) {
                unwrapped.extend(packet.strip_prefix(&[DATA]).unwrap_or_default());
            }
            report = &unwrapped;
        }

        let mut names = BTreeSet::new();
        while let Ok(Some(line)) = read_line(&mut report) {
            names.extend(line.strip_prefix("ok ").map(str::to_owned));
        }
        let accepted = self.updates.iter().filter(|it| names.contains(&it.name));
        accepted.cloned().collect()
    }
}

fn parse_update(command: &str, id_length: usize) -> io::Result<RefUpdate> {
    let [old, new, name] = command.splitn(3, ' ').collect::<Vec<_>>()[..] else {
        return Err(invalid("a command is not `OLD NEW REF`"));
    };
    // GitHub takes no branch of this name, and among remote-tracking refs it means the default one.
    if !is_ref_name(name) || name == "refs/heads/HEAD" {
        return Err(invalid("a ref's name is malformed"));
    }
    Ok(RefUpdate {
        name: name.to_owned(),
        old: object_id(old, id_length)?,
        new: object_id(new, id_length)?,
    })
}

#[cfg(any(fuzzing, test))]
pub fn check_any(bytes: &[u8]) {
    if let Ok(advertised) = Advertisement::parse(bytes) {
        assert_eq!(
            Advertisement::parse(&advertised.to_bytes()).ok(),
            Some(advertised)
        );
    }
    if let Ok(commands) = Commands::read(&mut &bytes[..]) {
        commands.accepted(bytes);
        assert_eq!(commands.accepted(&commands.refusal("no\nok", "")), []);
        let again = Commands::read(&mut &commands.to_bytes()[..]);
        assert_eq!(again.ok(), Some(commands), "what is sent reads the same");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands(lines: &[&str]) -> io::Result<Commands> {
        let lines = lines.iter().map(|it| it.replace("ID", &"a".repeat(40)));
        Commands::read(&mut &series(lines, None)[..])
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_understood_is_written_so_that_it_reads_the_same(
            lines in proptest::collection::vec("(0{40}|[aA]{40}|shallow) (0{40}|b{40}) refs/[a-c/.é]{1,4}(\0 side-band-64k| push-options)?", 0..4),
            end in 0..400usize,
        ) {
            let bytes = [series(lines, None), series(["an option".to_owned()], None)].concat();
            check_any(&bytes);
            check_any(&bytes[..end.min(bytes.len())]);
            check_any(&[series([Advertisement::HEADING.to_owned()], None), bytes].concat());
        }
    }

    #[test]
    fn a_command_that_could_be_read_in_two_ways_is_refused() {
        assert!(commands(&["ID ID refs/heads/é"]).is_ok());
        for lines in [
            &["ID ID main"][..],
            &["ID ID refs/heads/a:refs/heads/main"],
            &["ID ID refs/heads/../heads/main"],
            &["ID ID refs/heads//main"],
            &["ID ID refs/heads/*"],
            &["ID ID refs/heads/a\nID ID refs/heads/main"],
            &["ID ID refs/heads/a", "ID ID refs/heads/a"],
            &["ID HEAD refs/heads/a"],
            &["push-cert\0 report-status"],
        ] {
            assert!(commands(lines).is_err(), "{lines:?}");
        }
    }

    #[test]
    fn only_the_refs_that_a_report_accepts_count() {
        let commands = commands(&["ID ID refs/heads/a", "ID ID refs/heads/b"]).unwrap();
        let lines = ["unpack ok", "ng refs/heads/a no", "ok refs/heads/b"];

        let accepted = commands.accepted(&series(lines.map(String::from), None));

        assert_eq!(accepted, commands.updates[1..]);
    }
}
