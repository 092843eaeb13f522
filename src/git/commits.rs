//! Listing commits, and telling the agent's own from anyone else's.

use super::authored::Noted;
use super::{MeansNo, RealFacts};
use crate::agent::declaration::email_without_secrets;
use crate::classify::{Commit, ConfigFacts, Reset, WorkTreeFacts};
use crate::failure::Result;
use crate::model::Location;

/// Reads a line of `list_commits`. A field that is damaged is left empty, which makes the commit nobody's.
fn parse_commit(line: &str) -> Commit {
    let mut fields = line.split('\0');
    let mut next = || fields.next().unwrap_or("").to_owned();
    Commit {
        id: next(),
        author: next(),
        emails: [next(), next()],
        time: next().parse().unwrap_or(0),
        subject: next(),
    }
}

/// Whether both its author and its committer have `email`.
fn has_only_email(commit: &Commit, email: &str) -> bool {
    commit
        .emails
        .iter()
        .all(|own| own.eq_ignore_ascii_case(email))
}

impl RealFacts<'_> {
    pub(super) fn list_commits(
        &self,
        location: &Location,
        revisions: &[&str],
    ) -> Result<Vec<Commit>> {
        let limit = format!("--max-count={}", Commit::MAX_LISTED);
        let format = "--format=%H%x00%an%x00%ae%x00%ce%x00%ct%x00%s";
        let question = [
            &["rev-list", "--no-commit-header", &limit, format],
            revisions,
            &["--"],
        ];
        let lines = self
            .repo(location)?
            .list(&question.concat(), MeansNo::NOTHING, '\n')?;

        Ok(lines.iter().map(|line| parse_commit(line)).collect())
    }

    pub(super) fn list_resets(&self, location: &Location) -> Result<Vec<Reset>> {
        let worktrees = self.repo(location)?.worktrees()?;
        let here = self.top_level(location)?;
        let question = [
            "log",
            "--walk-reflogs",
            "--max-count=200",
            "--grep-reflog=^reset: moving to HEAD$",
            "--date=unix",
            "--format=%H %gd",
            "--ignore-missing",
            "HEAD",
            "--",
        ];
        let mut resets = Vec::new();
        for (directory, _) in worktrees {
            // Each line is `ID HEAD@{TIME}`.
            for line in self.lines(&Location::at(&directory), &question)? {
                if let Some((commit, time)) = line.trim_end_matches('}').split_once(" HEAD@{")
                    && let Ok(time) = time.parse()
                {
                    let is_in_this_worktree = here.as_ref() == Some(&directory);
                    resets.push(Reset {
                        is_in_this_worktree,
                        commit: commit.to_owned(),
                        time,
                    });
                }
            }
        }
        Ok(resets)
    }

    /// Whether the repository keeps its reflogs in files. One with reftables does not.
    fn has_reflog_files(&self, location: &Location) -> Result<bool> {
        Ok(self.config(location)?.get("extensions.refstorage") != Some("reftable"))
    }

    /// Whether an agent made `commit` under the operator's name.
    fn is_noted(&self, location: &Location, commit: &Commit) -> Result<bool> {
        let state = self.agent.state()?;
        let noted = self
            .noted_commits
            .get_or_init(|| Noted::read(state, self.agent.runtime));
        if !noted.has(&commit.id) {
            return Ok(false);
        }

        let question = [
            "rev-list",
            "--no-commit-header",
            "--max-count=1",
            "--format=%at",
            &commit.id,
        ];
        let authored = self.lines(location, &question)?.concat().parse();
        Ok(authored.is_ok_and(|time| noted.was_running_at(time)))
    }

    /// Whether the agent made `commit`.
    ///
    /// An agent with an email of its own is known by that. Under `--as-me` its commits are noted as it makes them.
    /// Otherwise it commits under the repository's email, which its operator may use too, and only the commits that
    /// were made during this session are its own.
    pub(super) fn made_by_agent(&self, location: &Location, commit: &Commit) -> Result<bool> {
        if let Some(declared) = email_without_secrets(self.context, self.agent) {
            return Ok(has_only_email(commit, &declared));
        }

        if self.agent.operator_login().is_some() && self.has_reflog_files(location)? {
            return self.is_noted(location, commit);
        }

        let session = self.agent.session.as_ref();
        let start = session.and_then(|session| session.start_seconds());
        let Some(start) = start.filter(|start| commit.time >= *start) else {
            return Ok(false);
        };
        let config = self.config(location)?;
        if !config
            .get("user.email")
            .is_some_and(|email| has_only_email(commit, email))
        {
            return Ok(false);
        }
        if commit.time > start {
            return Ok(true);
        }

        // A commit's time is in whole seconds. Within the session's first, that of its file decides.
        let Some((directory, name)) = commit.id.split_at_checked(2) else {
            return Ok(false);
        };
        let file = self.git_path(location, &format!("objects/{directory}/{name}"))?;
        Ok(file.is_some_and(|file| self.is_new(&file)))
    }
}
