//! Telling that a file has not changed, without reading it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

const SECOND: i64 = 1_000_000_000;
/// File systems take their time from a clock that lags by up to one tick of the kernel's.
const TICK: i64 = 12_000_000;

/// What `stat` says of a file. Times are in nanoseconds since 1970. The default is that of no file, and so matches
/// none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub mode: u32,
    pub size: u64,
    pub inode: u64,
    pub modified: i64,
    /// The ctime, which unlike `modified` no program can set back.
    pub changed: i64,
}

fn nanoseconds(seconds: i64, nanoseconds: i64) -> i64 {
    seconds.saturating_mul(SECOND).saturating_add(nanoseconds)
}

/// Tells a directory from a later one at its path: its inode, and when it was made.
pub type Identity = (u64, Option<std::time::SystemTime>);

pub fn identity(directory: &Metadata) -> Identity {
    (directory.ino(), directory.created().ok())
}

pub fn now() -> i64 {
    let elapsed = UNIX_EPOCH.elapsed().unwrap_or_default();
    elapsed.as_nanos().try_into().unwrap_or(i64::MAX)
}

pub fn modified(metadata: &Metadata) -> i64 {
    nanoseconds(metadata.mtime(), metadata.mtime_nsec())
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            mode: metadata.mode(),
            size: metadata.len(),
            inode: metadata.ino(),
            modified: modified(metadata),
            changed: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    // The fields' types differ from one system to the next.
    #[allow(clippy::unnecessary_cast)]
    pub fn of_stat(stat: &rustix::fs::Stat) -> Self {
        Self {
            mode: stat.st_mode as u32,
            size: stat.st_size as u64,
            inode: stat.st_ino as u64,
            modified: nanoseconds(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: nanoseconds(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        }
    }

    pub fn permissions(&self) -> u32 {
        self.mode & 0o7777
    }

    /// Whether any change after the time `seen` is sure to alter the stamp. A second write in the same tick would not,
    /// so a file that had only just changed must be read again.
    pub fn is_settled(&self, seen: i64) -> bool {
        let keeps_only_seconds = self.changed % SECOND == 0;
        self.changed < seen - if keeps_only_seconds { 2 * SECOND } else { TICK }
    }

    /// Whether it is the one that git's index has noted.
    pub fn is_as_git_saw_it(&self, seen: &gix_index::entry::Stat) -> bool {
        // git may be built to leave the nanoseconds out.
        let is_at = |ours: i64, theirs: gix_index::entry::stat::Time| {
            (ours / SECOND) as u32 == theirs.secs
                && [0, (ours % SECOND) as u32].contains(&theirs.nsecs)
        };
        self.size as u32 == seen.size
            && is_at(self.modified, seen.mtime)
            && is_at(self.changed, seen.ctime)
    }
}
