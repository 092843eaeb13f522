//! Stakes that depend on a command as a whole, and on when it runs.
//!
//! Each classifier gives its findings the stakes that it sees in the repository now. Three things can overrule that.
//! The command may touch only scratch repositories, as `git -C /tmp/fixture push -f ../bare main` does in a test suite.
//! The repository may change before the command runs, as in `git fetch && /usr/bin/git push --force-with-lease`. Or
//! what would have been saved may be out of a snapshot's reach.

use manifest_schema::Class;

use super::git::rules as git;
use super::{Assessment, Canonical, Classifier, Commit, Finding, Transfer, narrower};
use crate::model::{Direction, Repository, Stakes, Tool};
use crate::{text, url};

/// How many commits a description names.
const NAMED_COMMITS: usize = 3;

impl Assessment {
    /// TEMPORARY: the classifiers are to give these themselves.
    pub fn footprints(&self) -> Vec<(crate::model::Location, crate::model::Footprint)> {
        use crate::model::{Fate, Footprint};
        let mut all = Vec::new();
        for command in self
            .commands
            .iter()
            .filter(|it| self.class() > Class::Read && it.family.starts_with("git "))
        {
            let mut add = |footprint| all.push((command.location.clone(), footprint));
            let name = command.family.split(' ').nth(1).unwrap_or("");
            if ["add", "init", "clone", "config", "fetch", "push"].contains(&name)
                && self.class() == Class::Write
            {
                continue;
            }
            add(Footprint::Everything);
            add(Footprint::Refs(vec!["*".to_owned()]));
            add(Footprint::WorkTree(
                command
                    .words
                    .iter()
                    .filter(|it| !it.starts_with('-'))
                    .cloned()
                    .collect(),
            ));
            if ["gc", "prune", "reflog", "repack"].contains(&name)
                || command.family == "git worktree prune"
            {
                add(Footprint::Reflogs);
            }
            if name == "clean" {
                add(Footprint::Untracked {
                    with_ignored: true,
                    pathspecs: Vec::new(),
                });
            }
            if command.family == "git worktree remove" {
                add(Footprint::Paths(
                    Fate::Deleted,
                    command
                        .words
                        .iter()
                        .filter(|it| !it.starts_with('-'))
                        .cloned()
                        .collect(),
                ));
            }
        }
        for (location, loss) in &self.losses {
            all.push((
                location.clone(),
                match loss.clone() {
                    super::Loss::Files(paths) => Footprint::Paths(Fate::Deleted, paths),
                    super::Loss::WorkTree => Footprint::Paths(Fate::Deleted, vec![".".to_owned()]),
                    super::Loss::RemoteRef {
                        remote,
                        name,
                        target,
                    } => Footprint::RemoteRef {
                        remote,
                        name,
                        target,
                    },
                },
            ));
        }
        all
    }

    /// For a command whose losses no snapshot will hold.
    pub fn goes_unsaved(&mut self) {
        for finding in &mut self.findings {
            if finding.stakes == Some(Stakes::Saved) {
                finding.stakes = Some(Stakes::Lost);
            }
        }
    }

    /// For a command that runs only after others, and is not judged again then. By that time a lease may cover more
    /// commits, and a command that does not exist may have been installed.
    pub(super) fn runs_after_changes(&mut self) {
        for finding in &mut self.findings {
            let rests_on_now = finding.rule == &git::PUSH_LEASE || finding.extension.is_some();
            if rests_on_now && finding.stakes != Some(Stakes::Scratch) {
                finding.stakes = Some(Stakes::Lost);
            }
        }
        for branch in self
            .remote_branches
            .iter_mut()
            .filter(|it| it.stakes == Stakes::Nothing)
        {
            branch.stakes = Stakes::Lost;
        }
    }

    /// Whether it does anything that is not confined to the repositories that it names.
    pub(super) fn reaches_beyond_repositories(&self) -> bool {
        let reaches = |finding: &Finding| {
            finding.rule.class == Class::Blocked
                || finding.rule == &git::CONFIG_GLOBAL
                || finding.rule == &git::UNANSWERED
                || (finding.rule.tool() != Some(Tool::Git)
                    && finding.stakes != Some(Stakes::Scratch))
        };
        self.writes_elsewhere || self.findings.iter().any(reaches)
    }

    pub(super) fn stake_only_scratch(&mut self) {
        self.remove(|finding| narrower::is_hazard(finding.rule));
        for finding in self
            .findings
            .iter_mut()
            .filter(|it| it.rule.class > Class::Write)
        {
            finding.stakes = Some(Stakes::Scratch);
        }
        for branch in &mut self.remote_branches {
            branch.stakes = Stakes::Scratch;
        }
    }
}

impl Classifier<'_> {
    pub(super) fn recognise_scratch(&self, assessment: &mut Assessment) {
        if assessment.class() == Class::Read || assessment.reaches_beyond_repositories() {
            return;
        }

        let mut losses = assessment.losses.iter();
        if assessment
            .commands
            .iter()
            .all(|it| self.runs_in_scratch(it))
            && assessment
                .needs
                .transfers
                .iter()
                .all(|it| self.stays_in_scratch(it))
            && losses.all(|(location, _)| self.facts.is_scratch(location))
        {
            assessment.touches_only_scratch = true;
            assessment.stake_only_scratch();
        }
    }

    fn runs_in_scratch(&self, command: &Canonical) -> bool {
        match &command.directories[..] {
            [] => self.facts.is_scratch(&command.location),
            named => named
                .iter()
                .all(|it| self.facts.may_be_scratch(&command.location, it)),
        }
    }

    fn stays_in_scratch(&self, transfer: &Transfer) -> bool {
        transfer
            .urls
            .iter()
            .all(|url| match self.repository_at(&transfer.location, url) {
                Repository::Local(_) if transfer.direction == Direction::Fetch => {
                    !url.contains("::")
                }
                Repository::Local(path) => self.facts.is_scratch_remote(&path),
                _ => url::is_loopback_daemon(url),
            })
    }
}

/// `2 commits found nowhere else: "Fix it" by Ann, "Try it" by Bob`
pub(super) fn commits_in_words(commits: &[Commit], what: &str) -> String {
    let named = |commit: &Commit| {
        format!(
            "\"{}\" by {}",
            text::shortened(&commit.subject, 60),
            commit.author
        )
    };
    let mut list: Vec<String> = commits.iter().take(NAMED_COMMITS).map(named).collect();
    if commits.len() > NAMED_COMMITS {
        list.push("…".to_owned());
    }

    let at_least = if commits.len() >= Commit::MAX_LISTED {
        "at least "
    } else {
        ""
    };
    format!(
        "{at_least}{} {what}: {}",
        text::counted(commits.len(), "commit"),
        list.join(", ")
    )
}
