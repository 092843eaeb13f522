//! The audit log: one JSON line for every call but an allowed read.
//!
//! It is bounded, yet a tool that runs `git add` all day must not push yesterday's refusal out. So there are two
//! streams, each with a limit of its own, and reading merges them.

mod pending;
pub mod prompted;
mod skimming;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::{SystemTime, UNIX_EPOCH};

use manifest_schema::{Class, Decision};
use serde::{Deserialize, Serialize};

pub use self::pending::Pending;
pub use self::skimming::{folded, with_receipts};
use crate::failure::{AtPath, Result};
use crate::receipts::Receipt;
use crate::state::{self, State};

/// Each file stops growing here. It then replaces the one before it.
const MAX_BYTES: u64 = 4 * 1024 * 1024;
pub const MAX_COMMAND_CHARS: usize = 2000;

/// An entry's target and subjects name this many refs or paths.
pub const MAX_NAMES: usize = 10;
/// Where release 0.1.0 logged, oldest first. A host's sandbox cannot be opened for these alone.
const VERSION_1_FILES: [&str; 2] = ["log.1.jsonl", "log.jsonl"];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub time: String,
    pub agent: Option<String>,
    pub folder: String,
    pub command: String,
    pub class: String,
    pub rules: Vec<String>,
    pub decision: String,
    /// The request that an `ask` made.
    pub request: Option<String>,
    /// The approval that let it run.
    pub grant: Option<String>,
    pub snapshot: Option<String>,
    /// Why a call that the policy allowed did not run.
    pub error: Option<String>,
    /// The tool's exit status, if we waited for it.
    pub status: Option<i32>,
    pub session: Option<String>,
    /// The session has the operator's own login.
    pub as_me: bool,
    /// Under `run --observe`: the decision that would have stopped it.
    pub would: Option<String>,
    /// Why the operator denied its request.
    pub reason: Option<String>,
    /// The top of the work tree that it ran in.
    pub work_tree: Option<String>,
    pub target: Option<LoggedTarget>,
    pub subjects: Subjects,
    /// What `run --name` called its session.
    pub name: Option<String>,
    /// For a call that was stopped: how the operator could allow it.
    pub advice: Option<String>,
    /// For a write that was let through to another repository.
    pub receipt: Option<Receipt>,
    /// Those of its finding that stakes the most.
    pub stakes: Option<String>,
    /// When it was written, in microseconds since 1970. That orders the entries of one second.
    #[serde(skip_serializing)]
    pub order: u64,
}

/// Its fields stay text, so that an entry of any release can be read.
impl Entry {
    pub fn was_allowed(&self) -> bool {
        self.decision == Decision::Allow.as_str()
    }

    pub fn leaves_the_machine(&self) -> bool {
        let mut rules = self.rules.iter();
        rules.any(|rule| rule.starts_with("gh.") || rule.starts_with("git.push"))
    }

    /// Whether it changes settings, or destroys what nothing keeps.
    pub fn is_for_good(&self) -> bool {
        self.class == Class::Admin.as_str()
            || (self.is_hazard() && self.stakes.as_deref() == Some("lost"))
    }

    /// Where git finds the repository that it ran in.
    pub fn directory(&self) -> &str {
        self.work_tree.as_deref().unwrap_or(&self.folder)
    }

    /// Its time, in seconds since 1970.
    pub fn seconds(&self) -> u64 {
        let time = humantime::parse_rfc3339(&self.time).unwrap_or(UNIX_EPOCH);
        time.duration_since(UNIX_EPOCH).map_or(0, |it| it.as_secs())
    }

    pub fn has_rule(&self, id: &str) -> bool {
        self.rules.iter().any(|rule| rule == id)
    }

    pub fn is_hazard(&self) -> bool {
        [Class::Destructive, Class::Admin]
            .iter()
            .any(|it| self.class == it.as_str())
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LoggedTarget {
    pub repository: Option<String>,
    pub refs: Vec<String>,
    pub paths: Vec<String>,
}

/// What a call is about, as people speak of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Subjects {
    pub pushed: Vec<String>,
    pub pull_requests: Vec<String>,
    pub issues: Vec<String>,
}

/// An entry as it is stored.
fn line_of(entry: &Entry) -> Vec<u8> {
    #[derive(Serialize)]
    struct Line<'a> {
        #[serde(flatten)]
        entry: &'a Entry,
        order: u64,
    }

    let since_1970 = SystemTime::now().duration_since(UNIX_EPOCH);
    let order = since_1970.map_or(0, |time| time.as_micros() as u64);
    state::encode(&Line { entry, order })
}

#[derive(Clone, Copy)]
enum Stream {
    /// Calls that were simply allowed, and that stay on this machine.
    Routine,
    Notable,
}

impl Stream {
    fn of(entry: &Entry) -> Self {
        let is_routine = entry.was_allowed()
            && entry.grant.is_none()
            && entry.would.is_none()
            && entry.receipt.is_none()
            && !entry.has_rule("git.hooks.skip")
            && !entry.has_rule("git.others-work")
            && !entry.is_for_good()
            && !entry.leaves_the_machine();

        if is_routine {
            Self::Routine
        } else {
            Self::Notable
        }
    }

    /// The older file, and the one that is written to.
    fn files(self) -> [&'static str; 2] {
        match self {
            Self::Routine => ["log/routine.1.jsonl", "log/routine.jsonl"],
            Self::Notable => ["log/notable.1.jsonl", "log/notable.jsonl"],
        }
    }
}

pub fn append(state: &State, entry: &Entry) -> Result<()> {
    let line = line_of(entry);
    let [older, current] = Stream::of(entry).files();
    let path = state.path(current);
    let unwritable = |error: io::Error| state::unusable("write", &path, &error);
    loop {
        let file = state.lock(current)?;
        let metadata = file.metadata().map_err(unwritable)?;

        // Another writer may have set this file aside while we waited for it.
        if !fs::metadata(&path).is_ok_and(|now| now.ino() == metadata.ino()) {
            continue;
        }
        if metadata.len() >= MAX_BYTES {
            fs::rename(&path, state.path(older)).map_err(unwritable)?;
            continue;
        }
        return write_line(file, metadata.len(), &line).map_err(unwritable);
    }
}

fn write_line(mut file: File, length: u64, line: &[u8]) -> io::Result<()> {
    // A full disk can leave half a line, which must not swallow this one.
    let mut last = [b'\n'];
    file.read_at(&mut last, length.saturating_sub(1))?;

    if last == [b'\n'] {
        file.write_all(line)
    } else {
        file.write_all(&[b"\n", line].concat())
    }
}

/// Fails if an entry could not be appended now.
pub fn check_writable(state: &State) -> Result<()> {
    for stream in [Stream::Routine, Stream::Notable] {
        let [_, current] = stream.files();
        state.lock(current)?;
    }
    Ok(())
}

/// Reads the log, and on each later call only what has been added since.
#[derive(Default)]
pub struct Reader {
    /// How much of each file has been read. It goes by inode, since a full file is renamed.
    read_so_far: BTreeMap<u64, u64>,
}

impl Reader {
    /// Oldest first.
    pub fn new_entries(&mut self, state: &State) -> Result<Vec<Entry>> {
        let names = [
            VERSION_1_FILES,
            Stream::Routine.files(),
            Stream::Notable.files(),
        ];
        let known = std::mem::take(&mut self.read_so_far);

        let mut entries: Vec<Entry> = Vec::new();
        for name in names.as_flattened() {
            let Some(file) = state.open(name)? else {
                continue;
            };
            let bytes = self
                .read_whole_lines(file, &known)
                .at("read", &state.path(name))?;

            // A torn line says nothing that could be shown.
            let texts = bytes.split(|byte| *byte == b'\n');
            entries.extend(texts.filter_map(|text| serde_json::from_slice(text).ok()));
        }

        entries.sort_by_key(|entry| entry.order);
        Ok(entries)
    }

    fn read_whole_lines(
        &mut self,
        mut file: File,
        known: &BTreeMap<u64, u64>,
    ) -> io::Result<Vec<u8>> {
        let metadata = file.metadata()?;
        // A new file can get the inode of one that has been dropped.
        let start = known
            .get(&metadata.ino())
            .filter(|start| **start <= metadata.len());
        let start = file.seek(SeekFrom::Start(start.copied().unwrap_or(0)))?;

        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        // Its last line may still be being written.
        bytes.truncate(
            bytes
                .iter()
                .rposition(|byte| *byte == b'\n')
                .map_or(0, |end| end + 1),
        );

        self.read_so_far
            .insert(metadata.ino(), start + bytes.len() as u64);
        Ok(bytes)
    }
}
