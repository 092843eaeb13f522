//! Steps on disk. Each has a directory, `snapshots/AGENT/ORDER-0-ID/`.
//!
//! Its `step.jsonl` has a line for the origin, one for each part, and one for the ending. Lines are only ever added, and
//! each in one write, so several processes can record the same tool call and a kill costs at most the last line. A step
//! that changes nothing leaves no directory.
//!
//! A line that cannot be parsed is skipped without a word, and records outlive releases. So a field that is added to
//! one of their types must have a default, and none may be renamed.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::legacy;
use super::step::{Ending, Origin, Part, Step};
use crate::failure::{Failure, Result};
use crate::state::{self, State};

/// The version of a step's record. It is independent of that of the other records in the state.
pub const VERSION: u32 = 3;
const RECORD: &str = "step.jsonl";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Line<P> {
    Begun { version: u32, origin: Origin },
    Part(P),
    Ended(Ending),
}

/// The directory of one step.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Slot {
    pub id: String,
    /// The key of the agent whose limits it counts against.
    pub agent: String,
    /// When it began, in microseconds since 1970. It is never earlier than the last step of its work tree.
    pub order: u64,
    /// Version 1 gave a snapshot's size here.
    size_in_name: u64,
}

impl Slot {
    pub fn new(id: &str, agent: &str, order: u64) -> Self {
        Self {
            id: id.to_owned(),
            agent: agent.to_owned(),
            order,
            size_in_name: 0,
        }
    }

    /// The slots of every agent, newest first.
    pub fn all(state: &State) -> Vec<Self> {
        let mut slots = Vec::new();
        for agent in state.names("snapshots") {
            if format!("snapshots/{agent}") != super::store::DIRECTORY {
                let names = state.names(&format!("snapshots/{agent}"));
                slots.extend(names.iter().filter_map(|name| Self::parse(&agent, name)));
            }
        }
        slots.sort_by_key(|slot| std::cmp::Reverse(slot.order));
        slots
    }

    fn parse(agent: &str, name: &str) -> Option<Self> {
        let [order, size, id] = name.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self {
            size_in_name: size.parse().ok()?,
            ..Self::new(id, agent, order.parse().ok()?)
        })
    }

    /// The directory's path, relative to the state.
    pub fn name(&self) -> String {
        format!(
            "snapshots/{}/{:020}-{}-{}",
            self.agent, self.order, self.size_in_name, self.id
        )
    }

    pub fn directory(&self, state: &State) -> PathBuf {
        state.path(&self.name())
    }

    pub fn is_recorded(&self, state: &State) -> bool {
        // A kill may have left the file empty.
        self.directory(state)
            .join(RECORD)
            .metadata()
            .is_ok_and(|record| record.len() > 0)
    }

    /// Appends `part` to the record, after `origin` if it is the first. Returns how many bytes that took.
    pub fn add_part(&self, state: &State, origin: &Origin, part: &Part) -> Result<u64> {
        let mut lines = Vec::new();
        if !self.is_recorded(state) {
            state.folder(&self.name())?;
            lines.push(Line::Begun {
                version: VERSION,
                origin: origin.clone(),
            });
        }
        lines.push(Line::Part(part));
        self.append(state, &lines)
    }

    /// Appends the ending, unless nothing was recorded. Of several endings, the last counts.
    pub fn end(&self, state: &State, ending: Ending) -> Result<()> {
        match self.is_recorded(state) {
            true => self.append(state, &[Line::Ended(ending)]).map(drop),
            false => Ok(()),
        }
    }

    fn append(&self, state: &State, lines: &[Line<&Part>]) -> Result<u64> {
        let path = self.directory(state).join(RECORD);
        let write = || {
            let mut bytes = Vec::new();
            for line in lines {
                // The break comes first, so that half a line from a kill spoils no other.
                bytes.push(b'\n');
                serde_json::to_writer(&mut bytes, line)?;
            }
            let mut file = shim::open_without_following(
                File::options().append(true).create(true).mode(0o600),
                &path,
            )?;
            file.write_all(&bytes).map(|()| bytes.len() as u64)
        };
        write().map_err(|error| state::unusable("write", &path, &error))
    }

    /// Reads the step, in this release's format or an earlier one's. `None` if it has recorded nothing yet.
    pub fn read(&self, state: &State) -> Result<Option<Step>> {
        let Some(bytes) = state
            .read_bytes(&format!("{}/{RECORD}", self.name()))?
            .filter(|it| !it.is_empty())
        else {
            return legacy::read(state, self);
        };

        let (mut origin, mut parts, mut ending) = (None, Vec::new(), None);
        for line in bytes.split(|byte| *byte == b'\n') {
            match serde_json::from_slice(line) {
                Ok(Line::Begun { version, .. }) if version > VERSION => {
                    return Err(self.is_too_new());
                }
                Ok(Line::Begun { origin: read, .. }) => origin = Some(read),
                Ok(Line::Part(part)) => parts.push(part),
                Ok(Line::Ended(read)) => ending = Some(read),
                Err(_) => {}
            }
        }
        Ok(Some(Step {
            origin: origin.ok_or_else(|| self.is_corrupt())?,
            parts,
            ending,
            directory: self.directory(state),
            old_summary: None,
        }))
    }

    pub fn is_too_new(&self) -> Failure {
        let cause = format!(
            "the snapshot {} was written by a newer agent-system",
            self.id
        );
        Failure::setup(cause).fix("upgrade agent-system")
    }

    pub fn is_corrupt(&self) -> Failure {
        Failure::setup(format!("the snapshot {} is corrupt", self.id))
            .fix(format!("agent-system snapshots --delete {}", self.id))
    }

    /// Deletes the directory. The records go first, so that a kill leaves rubbish and not half a step.
    pub fn remove(&self, state: &State) {
        let directory = self.directory(state);
        for record in [RECORD].iter().chain(&legacy::RECORDS) {
            let _ = fs::remove_file(directory.join(record));
        }
        let _ = fs::remove_dir_all(directory);
    }
}
