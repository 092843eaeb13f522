//! A push, once the remote has said which refs it has.
//!
//! Until then `git push --force origin topic` stakes whatever others may have pushed. With the true tip, it stakes
//! nothing if there is no such branch, is saved if all the commits that go are the agent's own, and is lost otherwise.

use std::collections::BTreeMap;

use super::push::{MAX_LOOKED_AT, shown};
use super::replaced::{DROPS_OTHERS, not_the_agents};
use super::rules::{PUSH, PUSH_DELETE, PUSH_FORCE};
use crate::classify::narrower::PUSH_TAG;
use crate::classify::stakes::commits_in_words;
use crate::classify::{Assessment, Facts, Finding, PlannedPush, PushedRef};
use crate::failure::Result;
use crate::model::{Footprint, Location, Stakes, Target};
use crate::text;

/// A deleted branch's commits are looked for on this many other branches.
const MAX_OTHER_BRANCHES: usize = 1000;

impl PlannedPush {
    /// Whether it may replace or delete a ref without knowing its tip.
    pub fn is_blind(&self) -> bool {
        let mut rules = self.refs.iter().map(|pushed| pushed.rule);
        self.prunes || rules.any(|rule| rule == &PUSH_FORCE || rule == &PUSH_DELETE)
    }

    /// Whether the ref of this full name can be among those that it sets. git may find a short name among the tags.
    pub fn may_send(&self, name: &str) -> bool {
        let short = |name: &str| name.splitn(3, '/').last().map(str::to_owned);
        self.prunes
            || !name.starts_with("refs/heads/")
            || self
                .refs
                .iter()
                .any(|pushed| short(&pushed.name) == short(name))
    }

    /// The finding for the tags that it gives GitHub.
    pub fn new_tags(&self) -> Option<Finding> {
        self.repository.on_github()?;
        let mut names = Vec::new();
        for pushed in self.refs.iter().filter(|it| it.source.is_some()) {
            let tips = self.remote_tips.as_ref();
            let is_there = tips.is_some_and(|tips| tips.contains_key(&pushed.name));
            if pushed.name.starts_with("refs/tags/") && (!is_there || pushed.rule != &PUSH) {
                names.push(pushed.name.as_str());
            }
        }

        let short: Vec<&str> = names.iter().map(|it| &it["refs/tags/".len()..]).collect();
        let reason = format!(
            "it would put {} on GitHub, which may start a release: {}",
            text::counted(short.len(), "tag"),
            text::some_of(&short)
        );
        let target = Target::repository(Some(self.repository.clone())).with_refs(names);
        (!short.is_empty()).then(|| Finding::new(&PUSH_TAG).because(reason).on(target))
    }

    /// The remote's refs that it may replace or delete, each with its tip.
    pub fn endangered_tips(&self) -> BTreeMap<&str, &str> {
        let Some(tips) = &self.remote_tips else {
            return BTreeMap::new();
        };

        let mut endangered = BTreeMap::new();
        for pushed in self.refs.iter().filter(|it| it.rule != &PUSH) {
            endangered.extend(meant_by(pushed, tips));
        }
        if self.prunes {
            // GitHub lets nobody change the refs of its pull requests.
            let all = tips
                .iter()
                .filter(|(name, _)| !name.starts_with("refs/pull/"));
            endangered.extend(all.map(|(name, tip)| (name.as_str(), tip.as_str())));
        }
        endangered
    }

    /// What one forced or deleted ref puts at stake, and if that is lost, in which words.
    fn stakes_of(&self, facts: &dyn Facts, pushed: &PushedRef) -> Result<(Stakes, Option<String>)> {
        let Some(tips) = &self.remote_tips else {
            return Ok((Stakes::Lost, None));
        };
        let (name, old) = match meant_by(pushed, tips)[..] {
            [] => return Ok((Stakes::Nothing, None)),
            [only] => only,
            _ => return Ok((Stakes::Lost, None)),
        };

        let location = &self.location;
        let new = match &pushed.source {
            Some(source) => facts.object(location, source)?,
            None => None,
        };
        if new.as_deref() == Some(old) {
            return Ok((Stakes::Nothing, None));
        }

        // A tag is a name worth keeping, and nothing says whose. Another name was not judged for its protection.
        let shown = shown(&self.remote, name);
        if !name.starts_with("refs/heads/") || name != pushed.name {
            return Ok((Stakes::Lost, Some(shown)));
        }
        if new.is_some() != pushed.source.is_some()
            || facts
                .object(location, &format!("{old}^{{commit}}"))?
                .is_none()
        {
            return Ok((Stakes::Lost, None));
        }

        let dropped = match &new {
            Some(new) if facts.is_ancestor(location, old, new)? => {
                return Ok((Stakes::Nothing, None));
            }
            Some(new) => {
                let range = ["--cherry-pick", "--left-only", &format!("{old}...{new}")];
                not_the_agents(facts, location, &range)?
            }
            None => {
                // The agent's branch may be built on a colleague's. Any other counts as merged only into the main line.
                let is_own = not_the_agents(facts, location, &["--max-count=1", old])?.is_empty();
                let default = facts.default_branch(location, &self.remote)?;
                let counts = |branch: &str| {
                    is_own
                        || matches!(branch, "main" | "master")
                        || default.as_deref() == Some(branch)
                };

                let lasting = self.lasting_tips(tips).filter(|(branch, _)| counts(branch));
                let mut range = vec!["--ignore-missing", old, "--not"];
                range.extend(lasting.map(|(_, tip)| tip).take(MAX_OTHER_BRANCHES));
                not_the_agents(facts, location, &range)?
            }
        };

        Ok(match dropped.is_empty() {
            true => (Stakes::Saved, None),
            false => {
                let commits = commits_in_words(&dropped, DROPS_OTHERS);
                (Stakes::Lost, Some(format!("{shown}, {commits}")))
            }
        })
    }

    /// The remote's branches that it leaves alone, each with its tip.
    fn lasting_tips<'a>(
        &self,
        tips: &'a BTreeMap<String, String>,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        let endangered = self.endangered_tips();
        tips.iter()
            .filter(move |(name, _)| !endangered.contains_key(name.as_str()))
            .filter_map(|(name, tip)| Some((name.strip_prefix("refs/heads/")?, tip.as_str())))
    }
}

/// The remote's refs that git may take a name for. `git push --delete origin v1` deletes a tag, if that is all there is.
fn meant_by<'a>(pushed: &PushedRef, tips: &'a BTreeMap<String, String>) -> Vec<(&'a str, &'a str)> {
    let short = pushed.name.splitn(3, '/').last().unwrap_or_default();
    let mut names = vec![pushed.name.clone()];
    if !tips.contains_key(&pushed.name) {
        let places = ["refs", "refs/heads", "refs/tags", "refs/remotes"];
        names = places.map(|place| format!("{place}/{short}")).into();
    }

    let found = names.iter().filter_map(|name| tips.get_key_value(name));
    found
        .map(|(name, tip)| (name.as_str(), tip.as_str()))
        .collect()
}

impl Assessment {
    /// Takes in the `remote_tips` of its pushes: which tags are new, and which tips a step has to keep.
    pub fn settle_pushes(&mut self) {
        if self.pushes.iter().any(|push| push.remote_tips.is_none()) {
            return;
        }

        self.remove(|finding| finding.rule == &PUSH_TAG);
        self.footprints
            .retain(|(_, it)| !matches!(it, Footprint::RemoteRef { .. }));

        for push in self.pushes.clone() {
            if let Some(finding) = push.new_tags() {
                self.push(finding);
            }

            let sources = push.refs.iter().map(|it| (it.name.as_str(), &it.source));
            let sources: BTreeMap<_, _> = sources.collect();
            for (name, tip) in push.endangered_tips() {
                let target = sources.get(name).and_then(|source| (*source).clone());
                self.keeps_remote_tip(&push.location, &push.remote, name, tip, target);
            }
        }
    }

    /// Has the call's step keep `tip`, unless `target`, which takes its place, still holds it.
    pub fn keeps_remote_tip(
        &mut self,
        location: &Location,
        remote: &str,
        name: &str,
        tip: &str,
        target: Option<String>,
    ) {
        let footprint = Footprint::RemoteRef {
            remote: remote.to_owned(),
            name: name.to_owned(),
            old: Some(tip.to_owned()),
            target,
        };
        self.may_change(location, footprint);
    }

    /// Gives `--force` and `--delete` their true stakes. Nothing may run between this and the push.
    pub fn settle_stakes(&mut self, facts: &dyn Facts) {
        let [push] = &self.pushes[..] else { return };
        if push.prunes || push.remote_tips.is_none() || self.needs.runs_programs {
            return;
        }

        for finding in &mut self.findings {
            let refs: Vec<_> = push
                .refs
                .iter()
                .filter(|it| it.rule == finding.rule)
                .collect();
            let is_blind = finding.rule == &PUSH_FORCE || finding.rule == &PUSH_DELETE;
            if !is_blind || !(1..=MAX_LOOKED_AT).contains(&refs.len()) {
                continue;
            }

            let judged: Result<Vec<_>> = refs.iter().map(|it| push.stakes_of(facts, it)).collect();
            let Ok(judged) = judged else { continue };
            let descriptions: Vec<String> = judged.iter().filter_map(|it| it.1.clone()).collect();
            finding.stakes = judged.iter().map(|(stakes, _)| *stakes).max();
            if finding.is_recoverable() || !descriptions.is_empty() {
                finding.at_stake.clear();
                *finding = finding.clone().describing(descriptions);
            }
        }
    }
}
