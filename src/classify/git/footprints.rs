//! How a classifier says what its command can change on this machine.
//!
//! A command that writes and says nothing gets [`Footprint::Everything`], so a forgotten case costs time and never work.

use manifest_schema::Class;

use super::{Git, rules};
use crate::classify::{DYNAMIC, Swept, Taking, owned};
use crate::model::{Fate, Footprint};

/// A command that reaches more tracked files than this is taken to reach them all.
const MAX_NAMED_FILES: usize = 200;

impl Git<'_> {
    pub(super) fn changes(&mut self, footprint: Footprint) {
        self.has_said_what_it_changes = true;
        self.assessment.may_change(&self.location, footprint);
    }

    pub(super) fn sweeps(&mut self, taking: Taking, files: Swept, pathspecs: &[&str]) {
        self.assessment
            .sweeps_up(&self.location, taking, files, pathspecs);
    }

    /// It replaces nothing, besides what it has named already.
    pub(super) fn only_adds(&mut self) {
        self.has_said_what_it_changes = true;
    }

    /// It creates, moves or deletes the refs that have these names below `prefix`. Where worktrees share their refs, a
    /// step is credited with no others.
    pub(super) fn changes_refs(&mut self, prefix: &str, names: &[impl AsRef<str>]) {
        let full_names = names
            .iter()
            .map(|name| format!("{prefix}{}", name.as_ref()));
        match names {
            [] => self.only_adds(),
            _ => self.changes(Footprint::Refs(full_names.collect())),
        }
    }

    pub(super) fn changes_ref(&mut self, name: &str) {
        self.changes_refs("", &[name]);
    }

    /// It changes the index or tracked files, and may bring in the files of these revisions.
    pub(super) fn checks_out(&mut self, revisions: &[&str]) {
        let tips = revisions.iter().map(|revision| match *revision {
            "-" => "@{-1}",
            range => range.rsplit("..").next().unwrap_or(range),
        });
        let tips = tips.filter(|tip| !tip.is_empty()).map(str::to_owned);
        self.changes(Footprint::WorkTree(tips.collect()));
    }

    /// Names the tracked files that `pathspecs` reach, so that a refusal lists no others as being at stake.
    ///
    /// A directory is never named, since that would have every ignored file in it kept as well.
    pub(super) fn replaces_tracked(&mut self, pathspecs: &[&str]) {
        let is_unbounded = |pathspec: &&str| *pathspec == "." || pathspec.contains(DYNAMIC);
        if pathspecs.is_empty() || pathspecs.iter().any(is_unbounded) {
            return;
        }

        let mut files = owned(pathspecs);
        if !pathspecs.iter().all(|path| self.is_file(path)) {
            files = self.files(&[], pathspecs);
            files.truncate(MAX_NAMED_FILES + 1);
        }
        if (1..=MAX_NAMED_FILES).contains(&files.len()) {
            files.retain(|path| !self.is_directory(path));
            self.changes(Footprint::Paths(Fate::Deleted, files));
        }
    }

    fn is_directory(&self, path: &str) -> bool {
        self.exists(&format!("{path}/."))
    }

    fn is_file(&self, path: &str) -> bool {
        self.exists(path) && !self.is_directory(path)
    }

    /// Call this once the command has been judged.
    pub(super) fn complete_footprint(&mut self) {
        let findings = &self.assessment.findings;
        let writes = findings.iter().any(|finding| {
            matches!(
                finding.rule.class,
                Class::Write | Class::Destructive | Class::Unknown
            )
        });
        let may_do_more = findings.iter().any(|finding| {
            [&rules::PROGRAM, &rules::UNKNOWN_OPTION].contains(&finding.rule)
                && !finding.is_recoverable()
        });

        if may_do_more || (writes && !self.has_said_what_it_changes) {
            self.changes(Footprint::Everything);
        }
    }
}
