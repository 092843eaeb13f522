//! `git.push.merged`: a push to a branch whose pull request is over. Commits that go there reach nobody.
//!
//! GitHub is asked while the login is checked, so the push waits for neither longer than for the other. If GitHub cannot
//! say, the push goes ahead.

use std::time::Duration;

use super::call::{Asker, Call};
use crate::classify::narrower::PUSH_MERGED;
use crate::classify::{Classifier, ConfigFacts, Finding, HistoryFacts, PlannedPush, PushedRef, gh};
use crate::failure::Result;
use crate::github::{Found, GitHub};
use crate::identity::gh::{sign_in, with_token};
use crate::launch::ToolSite;
use crate::model::{Destination, Target};
use crate::text;

const TIME_LIMIT: Duration = Duration::from_secs(5);

/// Each takes a request. A push of more branches than this is no work on one pull request.
const MAX_BRANCHES: usize = 5;

/// One branch of a push, and a repository that may have its pull request.
struct Question<'a> {
    push: &'a PlannedPush,
    pushed: &'a PushedRef,
    branch: &'a str,
    /// `OWNER:BRANCH`
    head: String,
    base: String,
}

impl Call<'_> {
    pub(super) fn look_for_merged_pull_requests(&mut self) {
        if !matches!(self.caller.asker, Asker::Agent) || !self.caller.stops(&PUSH_MERGED) {
            return;
        }
        let questions = self.questions();
        if questions.is_empty() {
            return;
        }

        let answers = self.ask_beside_login_check(&questions).unwrap_or_default();
        let mut findings = Vec::new();
        for (question, answer) in questions.iter().zip(&answers) {
            let mut all = questions.iter().zip(&answers);
            let is_open_anywhere = all.any(|(other, answer)| {
                other.head == question.head && answer.as_ref().is_some_and(Found::is_open)
            });
            if let Some(ended) = answer.as_ref().filter(|_| !is_open_anywhere) {
                findings.extend(self.finding_for(question, ended));
            }
        }
        findings.into_iter().for_each(|it| self.assessment.push(it));
    }

    fn questions(&self) -> Vec<Question<'_>> {
        let mut questions = Vec::new();
        for push in &self.assessment.pushes {
            let Some(repository) = push.repository.on_github() else {
                continue;
            };
            let owner = repository.split('/').next().unwrap_or_default();

            // A protected branch outlives the pull requests that are made from it.
            let mut branches = Vec::new();
            for pushed in push.refs.iter().filter(|it| it.source.is_some()) {
                let branch = pushed.name.strip_prefix("refs/heads/");
                branches.extend(
                    branch
                        .filter(|_| !self.is_protected(&pushed.name))
                        .map(|it| (pushed, it)),
                );
            }
            if !(1..=MAX_BRANCHES).contains(&branches.len()) {
                continue;
            }

            // A fork's pull requests are in the repository that gh would open them in.
            let upstream =
                gh::repository_of_remotes(&Classifier::new(&self.caller.facts), &push.location);
            let mut bases = vec![repository];
            bases.extend(upstream.as_ref().and_then(|it| it.on_github()));
            bases.dedup();

            for (pushed, branch) in branches {
                questions.extend(bases.iter().map(|base| Question {
                    push,
                    pushed,
                    branch,
                    head: format!("{owner}:{branch}"),
                    base: (*base).to_owned(),
                }));
            }
        }
        questions
    }

    fn ask_beside_login_check(&self, questions: &[Question]) -> Result<Vec<Option<Found>>> {
        let (credentials, state) = (self.credentials(), self.agent().state()?);
        let token = match self.agent().tool_site() {
            ToolSite::Here => Some(credentials.token()?),
            ToolSite::Behind { .. } => None,
        };
        let github = GitHub::new(with_token(&credentials, state, token.as_ref())?);
        let github = &github
            .over(self.looked_up.connection.clone())
            .within(TIME_LIMIT);

        Ok(std::thread::scope(|scope| {
            let mut readers = Vec::new();
            for Question { base, head, .. } in questions {
                let read = move || github.pull_request_of(base, head);
                readers.push(std::thread::Builder::new().spawn_scoped(scope, read));
            }

            if self.pushes_with_token() {
                self.looked_up
                    .signed_in
                    .get_or_init(|| sign_in(&credentials, state));
            }
            let readers = readers.into_iter();
            readers
                .map(|reader| reader.ok()?.join().ok()?.ok()?)
                .collect()
        }))
    }

    fn pushes_with_token(&self) -> bool {
        let host = self.agent().github_host();
        let transfers = self.assessment.needs.transfers.iter();
        let mut urls = transfers.flat_map(|transfer| &transfer.urls);
        urls.any(|url| host.destination(url) == Destination::GitHubHttps)
    }

    /// `None` if the push has nothing to do with `ended`.
    fn finding_for(&self, question: &Question, ended: &Found) -> Option<Finding> {
        let Question {
            push,
            pushed,
            branch,
            ..
        } = question;
        let (facts, location) = (&self.caller.facts, &push.location);
        let source = facts.object(location, pushed.source.as_ref()?).ok()??;
        if ended.fields.get("state")? != "closed" {
            return None;
        }

        let tracking = format!("refs/remotes/{}/{branch}", push.remote);
        let last_pushed = facts.object(location, &tracking).ok()?;
        let last_merged = ended.head.as_ref().and_then(|head| head.tip.clone());
        let builds_on_it = last_merged
            .as_ref()
            .map(|tip| facts.is_ancestor(location, tip, &source) == Ok(true));

        let base = ended
            .fields
            .get("base")
            .and_then(|it| it.as_str())
            .filter(|it| !it.is_empty());
        let is_named_remote = !push.remote.contains([':', '/']);
        let remote = if is_named_remote {
            &push.remote
        } else {
            "origin"
        };
        let base = format!("{remote}/{}", base.unwrap_or("HEAD"));

        // A new branch that only has the name of an old one lacks that one's commits, or has them by way of the base.
        let is_in_base = || {
            last_merged
                .as_ref()
                .is_some_and(|tip| facts.is_ancestor(location, tip, &base) == Ok(true))
        };
        let upstream = facts
            .config(location)
            .ok()?
            .get(&format!("branch.{branch}.merge"))
            .map(str::to_owned);
        let was_pushed = last_pushed.is_some() || upstream.as_ref() == Some(&pushed.name);
        let is_fresh =
            || is_named_remote && !was_pushed && (builds_on_it == Some(false) || is_in_base());
        if last_pushed.as_ref() == Some(&source) || is_fresh() {
            return None;
        }

        let ending = if ended.is_merged { "merged" } else { "closed" };
        let url = ended
            .url
            .clone()
            .or(ended.item.page(&self.agent().github_host()));
        let reason = format!(
            "the branch {branch} belongs to {}, which is already {ending} ({}), so commits pushed there reach nobody",
            ended.item,
            url.unwrap_or_default()
        );

        let (base, remote) = (text::quoted(&base), text::quoted(remote));
        let done = last_merged
            .filter(|_| builds_on_it == Some(true))
            .or(last_pushed);
        let moving = match done.filter(|_| ended.is_merged) {
            Some(done) => format!(" && git fetch {remote} && git rebase --onto {base} {done:.12}"),
            None => String::new(),
        };
        let advice = format!(
            "move your commits to a new branch, and open a pull request for that: \
             `git switch -c NEW-BRANCH{moving} && git push -u {remote} NEW-BRANCH`"
        );

        let target = Target::repository(Some(push.repository.clone())).with_refs([&pushed.name]);
        Some(
            Finding::new(&PUSH_MERGED)
                .because(reason)
                .advising(advice)
                .on(target),
        )
    }
}
