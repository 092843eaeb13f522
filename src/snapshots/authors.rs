//! Who wrote each uncommitted file of a work tree, and which ignored files change by themselves.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::cache;
use super::checkpoint::Lock;
use super::holders::Holders;
use super::step::{FileChange, Part};
use crate::failure::Result;
use crate::places;
use crate::secrets;
use crate::state::State;

/// Past this many files, a further one counts as someone else's, which only makes more of a loss.
const MAX_FILES: usize = 5000;

/// The version of a file that a session last wrote.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Written {
    session: String,
    digest: String,
    /// The last version that was someone else's, if the session's builds on that.
    others: Option<String>,
}

/// What is known of who changes one work tree's files. It is saved beside the checkpoint, under the same lock.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Authors {
    written: BTreeMap<String, Written>,
    /// How often each ignored file has been seen to change while no step ran.
    unexplained: BTreeMap<String, u8>,
    pub holders: Holders,
}

impl Authors {
    /// `name` is the directory of the work tree's checkpoint.
    pub fn load(state: &State, name: &str) -> Self {
        cache::load(state, &format!("{name}/authors")).unwrap_or_default()
    }

    pub fn save(&self, state: &State, lock: &Lock) -> Result<()> {
        cache::save(state, &format!("{}/authors", lock.name), self)
    }

    /// Who wrote the file at `path`, if the version noted is still the one with `digest`.
    fn of(&self, path: &str, digest: Option<&str>) -> Option<&Written> {
        self.written
            .get(path)
            .filter(|written| Some(written.digest.as_str()) == digest)
    }

    /// Whether an edit has recorded this change already, since edits take no checkpoint.
    pub fn has_recorded(&self, path: &str, file: &FileChange) -> bool {
        file.before().digest() != file.after().digest()
            && self.of(path, file.after().digest()).is_some()
    }

    /// The digest of the latest version of a file that `session` did not write. `digest` is that of the present one.
    pub fn others_version<'a>(
        &'a self,
        session: Option<&str>,
        path: &str,
        digest: &'a str,
    ) -> Option<&'a str> {
        match self.of(path, Some(digest)) {
            Some(written) if Some(written.session.as_str()) == session => written.others.as_deref(),
            _ => Some(digest),
        }
    }

    /// Notes that `session` wrote the new version of `file`. `others` is the digest of someone else's version that it
    /// builds on, which [`others_version`](Self::others_version) later returns.
    pub fn note(
        &mut self,
        session: Option<&str>,
        path: &str,
        file: &FileChange,
        others: Option<String>,
    ) {
        self.written.remove(path);
        if let (Some(session), Some(digest)) = (session, file.after().digest())
            && !file.is_committed
            && self.written.len() < MAX_FILES
        {
            let written = Written {
                session: session.to_owned(),
                digest: digest.to_owned(),
                others,
            };
            self.written.insert(path.to_owned(), written);
        }
    }

    /// Takes in changes that are no step's.
    pub fn note_others(&mut self, part: &Part) {
        for (path, file) in &part.files {
            self.written.remove(path);
            let is_rewritten = file.before().is_file_or_link() && file.after().is_file_or_link();
            if !is_rewritten {
                self.unexplained.remove(path);
            } else if file.is_ignored
                && !secrets::is_private_file(path)
                && self.unexplained.len() < MAX_FILES
            {
                let count = self.unexplained.entry(path.clone()).or_default();
                *count = count.saturating_add(1);
            }
        }
    }

    /// Forgets the files for which `is_uncommitted` no longer holds.
    pub fn retain(&mut self, is_uncommitted: impl Fn(&str) -> bool) {
        self.written.retain(|path, _| is_uncommitted(path));
        self.holders.0.retain(|path, _| is_uncommitted(path));
    }

    /// Whether an ignored file keeps changing by itself, as a log does. A single change may have been a person's edit,
    /// so it takes two, except in build output.
    pub fn is_restless(&self, path: &str) -> bool {
        let count = self.unexplained.get(path).copied().unwrap_or(0);
        count >= 2 || (count == 1 && places::is_build_output(path))
    }
}
