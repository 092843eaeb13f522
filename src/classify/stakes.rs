//! Stakes that depend on a command as a whole, and on when it runs.
//!
//! Each classifier gives its findings the stakes that it sees in the repository now. Three things can overrule that.
//! The command may touch only scratch repositories, as `git -C /tmp/fixture push -f ../bare main` does in a test suite.
//! The repository may change before the command runs, as in `git fetch && /usr/bin/git push --force-with-lease`. Or
//! what would have been saved may be out of a snapshot's reach.

use manifest_schema::Class;

use super::git::rules as git;
use super::{Assessment, Canonical, Classifier, Commit, Effect, Finding, Transfer, narrower};
use crate::classify::DYNAMIC;
use crate::model::{Direction, Footprint, Location, RepositoryAddress, Stakes, Tool};
use crate::{text, url};

/// How many commits a description names.
const NAMED_COMMITS: usize = 3;

impl Assessment {
    /// What it can change on this machine, and where. Empty if it only reads or only adds.
    pub fn footprints(&self) -> Vec<(Location, Footprint)> {
        self.footprints
            .iter()
            .cloned()
            .map(without_computed_words)
            .collect()
    }

    pub(super) fn may_change(&mut self, location: &Location, footprint: Footprint) {
        if !matches!(&footprint, Footprint::Paths(_, paths) if paths.is_empty()) {
            self.footprints.push((location.clone(), footprint));
        }
    }

    /// For a command whose losses no snapshot will hold.
    pub fn goes_unsaved(&mut self) {
        self.footprints.clear();
        self.derive_saved();
    }

    pub fn leave_to_gateway(&mut self) {
        self.is_left_to_gateway = true;
        self.footprints
            .retain(|(_, it)| !matches!(it, Footprint::RemoteRef { .. }));
    }

    /// A finding is `saved` only if a footprint has a step keep what it loses.
    pub(super) fn derive_saved(&mut self) {
        let is_remote = |footprint: &Footprint| matches!(footprint, Footprint::RemoteRef { .. });
        for finding in &mut self.findings {
            let loses_remotely = [Effect::ForcePush, Effect::DeleteRemoteRef]
                .iter()
                .any(|effect| finding.rule.effects.contains(effect));
            let mut footprints = self.footprints.iter();
            let is_kept = footprints.any(|(_, footprint)| is_remote(footprint) == loses_remotely);
            if finding.stakes == Some(Stakes::Saved) && !is_kept {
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
        self.sweeps.clear();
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

/// A footprint as a step can use it. In a pattern, a word that the shell has yet to compute could be any. A path or a
/// revision with such a word cannot be looked up, and is left out.
pub(super) fn without_computed_words(
    (location, mut footprint): (Location, Footprint),
) -> (Location, Footprint) {
    match &mut footprint {
        Footprint::Refs(patterns)
        | Footprint::Untracked {
            pathspecs: patterns,
            ..
        } => {
            for pattern in patterns {
                *pattern = pattern.replace(DYNAMIC, "*");
            }
        }
        Footprint::Paths(_, names) | Footprint::WorkTree(names) => {
            names.retain(|name| !name.contains(DYNAMIC));
        }
        _ => {}
    }
    (location, footprint)
}

impl Classifier<'_> {
    pub(super) fn recognise_scratch(&self, assessment: &mut Assessment) {
        if assessment.class() == Class::Read || assessment.reaches_beyond_repositories() {
            return;
        }

        let footprints = assessment.footprints.iter();
        let mut with_paths = footprints.filter(|(_, it)| matches!(it, Footprint::Paths(..)));
        if assessment
            .commands
            .iter()
            .all(|it| self.runs_in_scratch(it))
            && assessment
                .needs
                .transfers
                .iter()
                .all(|it| self.stays_in_scratch(it))
            && with_paths.all(|(location, _)| self.facts.is_scratch(location))
        {
            assessment.touches_only_scratch = true;
            // A push to a daemon on loopback needs no look-up and no receipt.
            assessment.pushes.clear();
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
                RepositoryAddress::Local(_) if transfer.direction == Direction::Fetch => {
                    !url.contains("::")
                }
                RepositoryAddress::Local(path) => self.facts.is_scratch_remote(&path),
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
