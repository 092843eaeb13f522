//! What a call is about on GitHub: for the token that it gets, and for the log.

use manifest_schema::Class;

use super::call::Call;
use super::items::known_of;
use crate::argv;
use crate::audit::Subjects;
use crate::classify::{Act, Classifier, ItemName, gh, git};
use crate::credentials::Access;
use crate::model::{Direction, ItemKind, RepositoryAddress, Target, Tool};

impl Call<'_> {
    /// The targets of all its findings, as one. A repository elsewhere says more than the one that it runs in.
    pub(super) fn target(&self) -> Target {
        let mut findings: Vec<_> = self.assessment.findings.iter().collect();
        findings.sort_by_key(|finding| finding.target.hosted_repository().is_none());

        let mut target = Target::default();
        for finding in findings {
            target.merge(finding.target.clone());
        }
        target
    }

    /// `owner/name`, if it is known.
    pub(super) fn github_repository(&self) -> Option<String> {
        let host = self.agent().github_host();
        let urls = self
            .assessment
            .needs
            .transfers
            .iter()
            .flat_map(|it| &it.urls);
        let transferred = urls.map(|url| RepositoryAddress::at_url(&host, url));

        let on_github = |repository| match repository {
            RepositoryAddress::GitHub(name) => Some(name),
            _ => None,
        };
        let mut named = self.target().repository.into_iter().chain(transferred);
        if let Some(name) = named.find_map(on_github) {
            return Some(name);
        }

        // A read has no target, since finding one takes time. Only an App's token depends on it.
        if self.tool() != Some(Tool::Gh) || self.agent().manifest.github.app.is_none() {
            return None;
        }
        gh::repository_of(&Classifier::new(&self.caller.facts), &self.args).and_then(on_github)
    }

    /// What it does on GitHub. A clone writes only here.
    pub(super) fn access(&self) -> Access {
        let transfers = &self.assessment.needs.transfers;
        let only_reads = match self.tool() {
            Some(Tool::Gh) => self.assessment.findings.iter().all(|finding| {
                let rule = finding.rule;
                rule.class == Class::Read
                    || rule.tool() != Some(Tool::Gh)
                    || rule == &gh::rules::LOCAL_WRITE
                    || rule == &gh::rules::LOCAL_FORCE
            }),
            // With no transfer of its own, it needs a token only for what a hook may do.
            _ if transfers.is_empty() => self.assessment.class() == Class::Read,
            _ => transfers
                .iter()
                .all(|transfer| transfer.direction == Direction::Fetch),
        };

        if !only_reads {
            Access::Write
        } else if self.is_about_releases() {
            Access::ReadReleases
        } else {
            Access::Read
        }
    }

    fn is_about_releases(&self) -> bool {
        if self.tool() != Some(Tool::Gh) {
            return false;
        }

        let found = argv::gh::find(&self.args);
        if found.path != "gh api" {
            return found.path.starts_with("gh release ");
        }
        let route = found.parse().operand(0).unwrap_or("");
        route.split(['/', '?']).any(|part| part == "releases")
    }

    pub(super) fn subjects(&self) -> Subjects {
        let mut subjects = Subjects::default();

        for finding in &self.assessment.findings {
            if [
                &git::rules::PUSH,
                &git::rules::PUSH_FORCE,
                &git::rules::PUSH_LEASE,
            ]
            .contains(&finding.rule)
            {
                let refs = finding.target.refs.iter();
                subjects
                    .pushed
                    .extend(refs.map(|name| name.trim_start_matches("refs/heads/").to_owned()));
            }
        }
        subjects.pushed.dedup();

        let verb = self
            .assessment
            .family()
            .rsplit(' ')
            .next()
            .unwrap_or_default();
        let is_about_pulls = self.assessment.family().starts_with("gh pr ");
        for write in &self.assessment.item_writes {
            let item = known_of(write);
            let list = match write.kind {
                ItemKind::Release | ItemKind::CommitComment => continue,
                ItemKind::Issue | ItemKind::Comment if !is_about_pulls => &mut subjects.issues,
                _ => &mut subjects.pull_requests,
            };

            // A new one has no number yet, and one of a branch has none that the command says.
            let subject = match item
                .parent
                .or(item.number.filter(|_| write.kind.has_state()))
            {
                Some(number) => format!("#{number} ({verb})"),
                None if matches!(write.name, ItemName::Head(_)) => format!("a branch's ({verb})"),
                None if matches!(write.act, Act::Make(_)) => format!("new ({verb})"),
                None => continue,
            };
            if !list.contains(&subject) {
                list.push(subject);
            }
        }
        subjects
    }
}
