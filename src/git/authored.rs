//! The commits that agents have made under the operator's own name.
//!
//! Under `--as-me` nothing in a commit says who made it. So a call that can commit notes what it added to HEAD's
//! reflog, and when it ran. A commit is an agent's if such a call made it, and its author date lies within such a call
//! too. An amend or a rebase keeps the author date, so the operator's commit stays theirs when an agent rewrites it.
//!
//! What is not noted counts as the operator's, so a failure here only leads to a question.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::RangeInclusive;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::context::{self, Context};
use crate::model::Location;
use crate::secrets::Masker;
use crate::state::State;
use crate::text;

/// Below an agent's `runtime`: one file for each day, with a line `COMMIT START END` for each commit.
const DIRECTORY: &str = "commits";
const DAY: u64 = 24 * 3600;
const KEPT_SECONDS: u64 = 30 * DAY;

/// HEAD's reflog, as it was before a call.
pub struct Watch {
    reflog: PathBuf,
    length: u64,
    start: u64,
}

impl Watch {
    /// `None` where there is no work tree.
    pub fn begin(context: &Context, location: &Location) -> Option<Self> {
        let repository =
            super::Repository::near(context, location).filter(|it| it.top.is_some())?;
        let reflog = repository.git_path().join("logs/HEAD");

        Some(Self {
            length: reflog.metadata().map_or(0, |metadata| metadata.len()),
            reflog,
            // git's clock is a coarser one, which can still be in the second before.
            start: context::now().saturating_sub(1),
        })
    }

    /// Notes the commits that have been made since.
    pub fn end(self, state: &State) -> io::Result<()> {
        let made = made_after(&self.reflog, self.length, &Masker::default())?;
        note(state, "runtime", made.iter().map(|it| &*it.id), self.start)
    }
}

/// Notes that an agent has made `commits` between `start` and now.
pub fn note<'a>(
    state: &State,
    runtime: &str,
    commits: impl Iterator<Item = &'a str>,
    start: u64,
) -> io::Result<()> {
    let end = context::now();
    let lines: String = commits.map(|it| format!("{it} {start} {end}\n")).collect();
    if lines.is_empty() {
        return Ok(());
    }

    let directory = format!("{runtime}/{DIRECTORY}");
    let file = state.path(&format!("{directory}/{}", end / DAY));
    if !file.exists() && state.folder(&directory).is_ok() {
        state.sweep(&directory, KEPT_SECONDS);
    }
    let mut options = OpenOptions::new();
    options.create(true).append(true).mode(0o600);
    options.open(file)?.write_all(lines.as_bytes())
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MadeCommit {
    pub id: String,
    pub subject: String,
}

/// The commits that HEAD's reflog tells of after its first `length` bytes.
pub fn made_after(reflog: &Path, length: u64, masker: &Masker) -> io::Result<Vec<MadeCommit>> {
    let mut added = Vec::new();
    let mut reflog = File::open(reflog)?;
    reflog.seek(SeekFrom::Start(length))?;
    reflog.read_to_end(&mut added)?;
    Ok(text::from_bytes(&added)
        .lines()
        .filter_map(|entry| made_by_entry(entry, masker))
        .collect())
}

/// The commit that an entry `OLD NEW WHO WHEN\tACTION: DETAIL` made, unless it only moved HEAD to one that was there.
fn made_by_entry(entry: &str, masker: &Masker) -> Option<MadeCommit> {
    let (fields, message) = entry.split_once('\t')?;
    let (action, detail) = message.split_once(": ").unwrap_or((message, ""));

    let only_moves = matches!(
        action,
        "checkout"
            | "reset"
            | "initial pull"
            | "clone"
            | "push"
            | "Branch"
            | ""
            | super::changes::REASON
    ) || ["(start)", "(finish)", "(abort)", "(reset)"]
        .iter()
        .any(|step| action.ends_with(step))
        || detail.to_ascii_lowercase().starts_with("fast-forward");
    let id = fields
        .split(' ')
        .nth(1)
        .filter(|id| !only_moves && super::is_object_id(id))?;
    Some(MadeCommit {
        id: id.to_owned(),
        subject: text::shortened(&masker.mask(detail), 72),
    })
}

/// Each noted commit, with the seconds in which the call that made it ran.
pub(super) struct Noted(Vec<(String, RangeInclusive<u64>)>);

impl Noted {
    pub fn read(state: &State, runtime: &str) -> Self {
        let directory = format!("{runtime}/{DIRECTORY}");
        let mut commits = Vec::new();
        for name in state.names(&directory) {
            let file = state.path(&directory).join(name);
            for line in fs::read_to_string(file).unwrap_or_default().lines() {
                if let [commit, start, end] = line.split(' ').collect::<Vec<_>>()[..]
                    && let (Ok(start), Ok(end)) = (start.parse(), end.parse())
                {
                    commits.push((commit.to_owned(), start..=end));
                }
            }
        }
        Self(commits)
    }

    pub fn has(&self, commit: &str) -> bool {
        self.0.iter().any(|(noted, _)| noted == commit)
    }

    pub fn was_running_at(&self, time: u64) -> bool {
        self.0.iter().any(|(_, call)| call.contains(&time))
    }
}
