//! The audit log: one JSON line for every call but an allowed read.
//!
//! It is bounded, yet a tool that runs `git add` all day must not push yesterday's refusal out. So there are two
//! streams, each with a limit of its own, and reading merges them.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::{SystemTime, UNIX_EPOCH};

use manifest_schema::{Class, Decision};
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use crate::failure::{AtPath, Result};
use crate::receipts::{Confirmation, Receipt, Tip};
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
    pub target: Option<Target>,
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
pub struct Target {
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

/// The entries with a receipt whose line has `mark` in it, oldest first. The other lines are not parsed.
pub fn with_receipts(state: &State, mark: &str) -> Result<Vec<Entry>> {
    let finder = Finder::new(mark);
    let mut entries = Vec::new();
    for name in Stream::Notable.files() {
        let bytes = state.read_bytes(name)?.unwrap_or_default();
        let marked = lines_in(&bytes).filter(|line| finder.find(line).is_some());
        entries.extend(marked.filter_map(|line| serde_json::from_slice::<Entry>(line).ok()));
    }

    entries.extend(
        Pending::all(state)
            .into_iter()
            .filter(|entry| finder.find(&state::encode(entry)).is_some()),
    );
    entries.retain(|entry| entry.receipt.is_some());
    entries.sort_by_key(|entry| entry.order);
    Ok(entries)
}

/// The whole log for a report, oldest first, each entry with the number of calls that it stands for.
///
/// Most of a month's lines are plain local calls, which a report only counts. Those of one agent, session and work tree are
/// folded into the latest without being parsed. That rests on the order in which [`Entry`] has its fields.
pub fn folded(state: &State, since: Option<&str>) -> Result<Vec<(Entry, usize)>> {
    let marks = Marks::new();
    let mut entries = Vec::new();
    let names = [
        VERSION_1_FILES,
        Stream::Routine.files(),
        Stream::Notable.files(),
    ];
    for name in names.as_flattened() {
        let bytes = state.read_bytes(name)?.unwrap_or_default();
        let is_routine = Stream::Routine.files().contains(name);
        let mut plain: HashMap<_, (&[u8], usize)> = HashMap::new();

        for line in lines_in(&bytes) {
            if since.is_some_and(|since| after(line, &marks.time) < Some(since.as_bytes())) {
                continue;
            }
            match is_routine
                .then(|| marks.maker_of_plain_call(line))
                .flatten()
            {
                Some(who) => {
                    let (latest, count) = plain.entry(who).or_insert((line, 0));
                    (*latest, *count) = (line, *count + 1);
                }
                None => entries.extend(serde_json::from_slice(line).ok().map(|it| (it, 1))),
            }
        }
        for (latest, count) in plain.into_values() {
            entries.extend(serde_json::from_slice(latest).ok().map(|it| (it, count)));
        }
    }

    let pending = Pending::all(state).into_iter();
    entries.extend(
        pending
            .filter(|it| Some(&*it.time) >= since)
            .map(|it| (it, 1)),
    );
    entries.sort_by_cached_key(|(entry, _): &(Entry, usize)| entry.order);
    Ok(entries)
}

/// What is looked for in a stored line. Inside a string each quote is escaped, so no command can imitate these.
struct Marks {
    time: Finder<'static>,
    agent: Finder<'static>,
    folder: Finder<'static>,
    uneventful: Finder<'static>,
    target: Finder<'static>,
}

impl Marks {
    fn new() -> Self {
        Self {
            time: Finder::new(r#""time":""#),
            agent: Finder::new(r#","agent":"#),
            folder: Finder::new(r#","folder":"#),
            uneventful: Finder::new(r#""snapshot":null,"error":null,"status":"#),
            target: Finder::new(r#","target":"#),
        }
    }

    /// The agent, and the fields from the session to the work tree. `None` if the call lost something or failed.
    fn maker_of_plain_call<'a>(&self, line: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
        let status = after(line, &self.uneventful)?;
        let rest = status.strip_prefix(b"null").or(status.strip_prefix(b"0"))?;
        let agent = before(after(line, &self.agent)?, &self.folder)?;
        Some((agent, before(rest, &self.target)?))
    }
}

fn after<'a>(line: &'a [u8], mark: &Finder) -> Option<&'a [u8]> {
    Some(&line[mark.find(line)? + mark.needle().len()..])
}

fn before<'a>(line: &'a [u8], mark: &Finder) -> Option<&'a [u8]> {
    Some(&line[..mark.find(line)?])
}

fn lines_in(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', bytes)
        .map(move |end| &bytes[std::mem::replace(&mut start, end + 1)..end])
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
