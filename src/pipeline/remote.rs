//! Asking a remote what it has, before a ref there is replaced or a push is stopped.
//!
//! Remote-tracking branches only say what a remote had at the last fetch. Its true tips settle what `--force` and
//! `--delete` would drop, which tags are new, and whether a secret is there already. An ordinary push asks nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use manifest_schema::Decision;

use super::StdinOwner;
use super::call::{Asker, Call, Caller, Line, Route};
use crate::classify::git::rules::PUSH;
use crate::classify::narrower::PUSH_TAG;
use crate::classify::outgoing::{CREDENTIAL, Outgoing, is_about_secrets};
use crate::classify::{ConfigFacts, HistoryFacts, PlannedPush, PushedRef, Surroundings};
use crate::failure::{Failure, FailureKind, Result};
use crate::git::remotes;
use crate::launch::last_error_line;
use crate::model::{Direction, Location, RepositoryAddress, Tool};
use crate::receipts::Tip;

pub(super) const LISTING_LIMIT: Duration = Duration::from_secs(30);
const FETCHING_LIMIT: Duration = Duration::from_secs(300);

/// They are git's arguments.
const MAX_FETCHED: usize = 1000;

impl Call<'_> {
    pub(super) fn look_up_pushes(&mut self) {
        let stops_tags = self.caller.stops(&PUSH_TAG);
        let mut pushes = self.assessment.pushes.clone();
        for push in pushes.iter_mut().filter(|it| stops_tags && it.follows_tags) {
            self.add_followed_tags(push);
        }
        let rests_on_tips = |it: &PlannedPush| {
            it.remote_tips.is_some() || it.is_blind() || (stops_tags && it.new_tags().is_some())
        };
        if !pushes.iter().any(rests_on_tips) {
            return;
        }

        for push in &mut pushes {
            let Ok(url) = self.url_of(push) else { continue };
            if push.remote_tips.is_none() {
                push.remote_tips = self.tips_at(&push.location, &url).ok();
            }
            self.fetch_missing(&push.location, &url, &push.endangered_tips());

            if let Some(finding) = push.new_tags().filter(|_| push.remote_tips.is_none()) {
                self.assessment.push(finding);
            }
        }

        self.assessment.pushes = pushes;
        self.assessment.settle_pushes();

        // What an earlier command of the line does is seen only by the shim, which judges the push again.
        let is_alone = self.line.as_deref().is_none_or(Line::is_one_command);
        if self.route != Route::PastShim || is_alone {
            self.assessment.settle_stakes(&self.caller.facts);
        }
    }

    fn add_followed_tags(&self, push: &mut PlannedPush) {
        let Ok(repo) = self.caller.facts.repo(&push.location) else {
            return;
        };
        let mut tags = Vec::new();
        for source in push
            .refs
            .iter()
            .filter_map(|it| it.source.as_ref())
            .take(MAX_FETCHED)
        {
            tags.extend(repo.annotated_tags_in(source).unwrap_or_default());
        }

        for name in tags {
            if !push.refs.iter().any(|known| known.name == name) {
                push.refs.push(PushedRef {
                    source: Some(name.clone()),
                    name,
                    rule: &PUSH,
                });
            }
        }
    }

    /// Has the call's step keep the tips that it deletes or replaces through the API, if it runs in a clone of theirs.
    pub(super) fn keep_tips_of_api_writes(&mut self) {
        if self.decision() == Decision::Deny {
            return;
        }

        let location = self.assessment.needs.location.clone();
        let mut refs = std::mem::take(&mut self.looked_up.refs);
        for moved in refs.iter_mut().filter(|it| it.old != Tip::Absent) {
            let repository = moved.repository.as_deref();
            let Some(remote) = repository.and_then(|it| self.remote_for(&location, it)) else {
                continue;
            };

            if moved.old == Tip::Unknown
                && let Ok(mut tips) = self.tips_at(&location, &remote)
            {
                moved.old = tips.remove(&moved.name).into();
            }
            if let Tip::At(old) = &moved.old
                && self.fetch_missing(&location, &remote, &[(&*moved.name, &**old)].into())
            {
                let new = moved.new.object().map(str::to_owned);
                self.assessment
                    .keeps_remote_tip(&location, &remote, &moved.name, old, new);
                moved.remote = Some(remote);
            }
        }
        self.looked_up.refs = refs;
    }

    /// The name of a remote that leads to `repository` on GitHub.
    fn remote_for(&self, location: &Location, repository: &str) -> Option<String> {
        let facts = &self.caller.facts;
        let config = facts.config(location).ok()?;
        for (name, _) in config.each("remote", "url") {
            let urls = facts.urls(location, name, Direction::Fetch).ok()?;
            if RepositoryAddress::at_url(facts.github_host(), urls.first()?).on_github()
                == Some(repository)
            {
                return Some(name.to_owned());
            }
        }
        None
    }

    /// Lets a push run that is stopped only for secrets, if the remote turns out to have them. A remote that has never
    /// been fetched has no remote-tracking branches, so a push to a new fork seems to send every test key in the history.
    pub(super) fn ask_remote_about_secrets(&mut self) {
        let Some(push) = self.remote_to_ask().filter(|_| self.route == Route::Direct) else {
            return;
        };
        // With no answer, the remote is taken to lack everything.
        let tips = self
            .url_of(push)
            .and_then(|url| self.tips_at(&push.location, &url));
        let Some(tips) = tips.ok().filter(|tips| !tips.is_empty()) else {
            return;
        };

        let mut assessment = self.caller.classify(Tool::Git, &self.args);
        for item in &mut assessment.outgoing {
            if let Outgoing::Commits(pushed) = item {
                pushed.remote_tips = tips.values().cloned().collect();
            }
        }
        self.caller
            .inspector
            .inspect(&self.caller.facts, &mut assessment);

        let asked = self
            .caller
            .clone()
            .direct_call(&self.program, &self.args, assessment);
        // A request that a hook has made is bound to what was found without asking.
        if asked.decision() == Decision::Allow {
            *self = asked;
        }
    }

    /// The push that only its secrets stop, if nothing here says what its remote has.
    pub(super) fn remote_to_ask(&self) -> Option<&PlannedPush> {
        let mut obstacles = self.verdict.obstacles().map(|ruling| ruling.rule());
        if self.decision() == Decision::Allow
            || self.problem.is_some()
            || self.tool() != Some(Tool::Git)
            || !obstacles.all(|rule| is_about_secrets(rule) && rule != &CREDENTIAL)
        {
            return None;
        }

        let ([push], [_]) = (
            &self.assessment.pushes[..],
            &self.assessment.needs.transfers[..],
        ) else {
            return None;
        };
        let tracking = format!("refs/remotes/{}", push.remote);
        let tracked = self.caller.facts.refs(&push.location, &[&tracking]).ok()?;
        tracked.is_empty().then_some(push)
    }

    /// An assessment has GitHub's own name in place of an ssh alias, and the alias chooses the key.
    pub(super) fn url_of(&self, push: &PlannedPush) -> Result<String> {
        let repository = self.caller.facts.repo(&push.location)?;
        let mut urls = repository.urls(&push.remote, Direction::Push)?.into_iter();
        urls.nth(push.url_index)
            .ok_or_else(|| Failure::failed("the remote has lost a URL"))
    }

    pub(super) fn tips_at(
        &self,
        location: &Location,
        url: &str,
    ) -> Result<BTreeMap<String, String>> {
        let listing = self.read_with_git(location, remotes::listing(url), LISTING_LIMIT)?;
        Ok(remotes::listed_tips(&listing))
    }

    /// Gets the objects of those `tips` that are not here, each by its key. Returns whether all are here now.
    pub(super) fn fetch_missing(
        &self,
        location: &Location,
        url: &str,
        tips: &BTreeMap<&str, &str>,
    ) -> bool {
        let missing = || -> Result<Vec<&str>> {
            let objects: Vec<&str> = tips.values().copied().collect();
            let here = self.caller.facts.repo(location)?.objects(&objects)?;
            let absent = tips.keys().zip(here).filter(|(_, here)| here.is_none());
            Ok(absent.map(|(name, _)| *name).take(MAX_FETCHED).collect())
        };

        let Ok(wanted) = missing() else { return false };
        if wanted.is_empty() {
            return true;
        }
        let fetch = remotes::fetching_objects(url, &wanted);
        self.read_with_git(location, fetch, FETCHING_LIMIT).is_ok()
            && missing().is_ok_and(|it| it.is_empty())
    }

    /// Runs a read of git's as the call's agent. It is judged like any other, and returns what git prints.
    fn read_with_git(
        &self,
        location: &Location,
        words: Vec<String>,
        limit: Duration,
    ) -> Result<Vec<u8>> {
        let mut args = location.globals.clone();
        args.extend(words);
        let mut context = self
            .caller
            .context
            .moved_to(self.caller.context.absolute(&location.folder));
        for (name, value) in &location.variables {
            context.replace_variable(name, Some(value.clone()));
        }
        // A hook's own process is not in the directory of the line that it judges.
        let directory = crate::text::from_os(context.folder()?);
        args.splice(0..0, ["-C".to_owned(), directory]);

        let reader = Caller::new(
            &context,
            self.agent(),
            Asker::OwnWrite,
            StdinOwner::SomeoneElse,
        );
        let call = reader.judge_command(Tool::Git, &args);
        if let Some(signed_in) = self.looked_up.signed_in.get() {
            call.looked_up.signed_in.get_or_init(|| signed_in.clone());
        }
        match location.is_computed() {
            true => Err(Failure::failed("its directory is not known yet")),
            false => call.read_within(limit),
        }
    }

    /// Runs it, a read of a remote, and returns what it prints.
    pub(super) fn read_within(self, limit: Duration) -> Result<Vec<u8>> {
        // A refusal would be logged, and this is no call of the agent's.
        if self.decision() != Decision::Allow {
            let problem = self.problem().cloned();
            return Err(problem.unwrap_or(Failure::refused("the remote may not be read")));
        }

        let masker = self.masker();
        let mut git = self.authorize()?.into_command()?;
        git.launch.set("GIT_TERMINAL_PROMPT", "0");
        let cause = match git.launch.output_within(limit)? {
            Some(output) if output.status.success() => return Ok(output.stdout),
            Some(output) => masker.mask(&last_error_line(&output)),
            None => "it did not answer in time".to_owned(),
        };
        let cause = format!("the remote cannot be read: {cause}");
        Err(Failure::new(FailureKind::Unreachable, cause))
    }
}
