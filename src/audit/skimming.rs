//! Reading the log without parsing most of it, for the calls that look back at a session and for the report.

use std::collections::HashMap;

use memchr::memmem::Finder;

use super::{Entry, Pending, Stream, VERSION_1_FILES};
use crate::failure::Result;
use crate::state::{self, State};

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
