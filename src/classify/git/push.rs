//! `git push`: which refs it would force or delete, whether the arguments say so or the configuration does.
//!
//! A push is judged in three steps, for each remote: find the refspecs in force, resolve them to updates of the
//! remote's refs, and give each update its rule. With `remote.origin.mirror` set, a plain `git push` has the refspec
//! `+refs/*:refs/*`; that resolves to a forced update for each local ref and a deletion for each branch that only the
//! remote has, which are `git.push.force` and `git.push.delete`.

use super::refspec::{Refspec, Resolver, Update};
use super::replaced::Replaced;
use super::rules::*;
use super::{Git, transfer};
use crate::argv::Parsed;
use crate::classify::{BranchChange, Finding, PlannedPush, PushedRef, RemoteBranch, Rule, owned};
use crate::model::{Direction, Footprint, RepositoryAddress, Stakes, Target, ref_in_words};
use crate::text;

/// For more refs than this, what a push replaces is not looked at.
pub(super) const MAX_LOOKED_AT: usize = 20;

/// One command's push to one remote.
pub(super) struct Push<'a> {
    pub parsed: &'a Parsed<'a>,
    /// A name or a URL, as given.
    pub remote: &'a str,
    /// The repository that it leads to.
    pub target: Target,
    /// The same, for each of its URLs.
    repositories: &'a [RepositoryAddress],
    /// Each of its URLs leads to a scratch repository.
    is_scratch: bool,
}

pub(super) fn push(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    let parsed = parsed.shared_with(&["push", "send-pack"]);
    transfer::options(git, &parsed);
    if parsed.on("stdin") {
        git.add(&UNSEEN_INPUT);
    }

    let named = match parsed.operand(0).or(parsed.value("repo")) {
        Some(named) => named.to_owned(),
        None => transfer::default_remote(git, Direction::Push),
    };
    for remote in transfer::members(git, &named) {
        let repositories = transfer::to(git, &remote, Direction::Push);
        if parsed.on("dry-run") {
            git.add(&READ);
            continue;
        }

        // A remote can have several push URLs, and each gets the push.
        for repository in &repositories {
            git.report(Finding::new(&PUSH).on(Target::repository(Some(repository.clone()))));
        }
        let is_scratch = |it: &RepositoryAddress| matches!(it, RepositoryAddress::Local(path) if git.facts.is_scratch_remote(path));
        let is_scratch = repositories.iter().all(is_scratch);
        let Some(first) = repositories.first().cloned() else {
            git.add(&PUSH);
            continue;
        };

        let push = Push {
            parsed: &parsed,
            remote: &remote,
            target: Target::repository(Some(first)),
            repositories: &repositories,
            is_scratch,
        };
        push.judge(git);
    }
    super::hooks::judge(git, &parsed);
}

/// The plumbing for dumb HTTP servers, which GitHub is not.
pub(super) fn http_push(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    git.add(&PUSH_OTHER_HOST);
    if parsed.any(&["d", "D"]) {
        git.add(&PUSH_DELETE);
    }
    push(git);
}

impl Push<'_> {
    fn judge(&self, git: &mut Git) {
        let mirror_key = format!("remote.{}.mirror", self.remote);
        let mirrors = self.parsed.on("mirror") || git.config().flag(&mirror_key) == Some(true);
        let prunes = mirrors || self.parsed.on("prune");
        let configured = git.refspecs(self.remote, Direction::Push);

        let texts = if mirrors {
            owned(&["+refs/*:refs/*"])
        } else {
            self.refspecs(git, &configured)
        };
        let refspecs: Vec<Refspec> = texts.iter().map(|text| Refspec::parse(text)).collect();

        let resolver = Resolver::new(git, &configured);
        let mut updates: Vec<Update> = refspecs
            .iter()
            .flat_map(|it| resolver.updates(it))
            .collect();
        if prunes {
            updates.extend(resolver.pruned(self.remote, &refspecs));
        }
        if !self.is_scratch {
            self.record_what_is_sent(git, &refspecs, &updates);
            self.record_plans(git, &updates, prunes);
        }

        // An option earns its rule even where no update could be worked out, as on a detached HEAD.
        let only_deletes = !updates.is_empty() && updates.iter().all(|it| it.source.is_none());
        let has_plus = |refspec: &Refspec| refspec.forced && refspec.deleted().is_none();
        let forces = self.parsed.on("force") || refspecs.iter().any(has_plus);
        let leases = self.parsed.on("force-with-lease") && !forces;

        for (rule, is_asked_for) in [
            (&PUSH, false),
            (&PUSH_FORCE, forces && !only_deletes),
            (&PUSH_LEASE, leases && !only_deletes),
            (&PUSH_DELETE, prunes),
        ] {
            let has_rule = |update: &&Update| self.rule_for(update) == rule;
            let matching: Vec<&Update> = updates.iter().filter(has_rule).collect();
            if is_asked_for || !matching.is_empty() {
                self.report(git, rule, &matching);
            }
        }
    }

    /// Records the refs for the look-up and the receipt. Until the remote has been asked, each tag counts as new.
    fn record_plans(&self, git: &mut Git, updates: &[Update], prunes: bool) {
        if self.remote == "." {
            return;
        }

        let pushed = |update: &Update| PushedRef {
            name: update.name.clone(),
            source: update.source.clone(),
            rule: self.rule_for(update),
        };
        for (url_index, repository) in self.repositories.iter().enumerate() {
            let plan = PlannedPush {
                location: git.location.clone(),
                remote: self.remote.to_owned(),
                url_index,
                repository: repository.clone(),
                refs: updates.iter().map(pushed).collect(),
                prunes,
                follows_tags: self.follows_tags(git),
                remote_tips: None,
            };
            if let Some(finding) = plan.new_tags() {
                git.report(finding);
            }
            git.assessment.pushes.push(plan);
        }
    }

    pub fn follows_tags(&self, git: &Git) -> bool {
        let given = self.parsed.setting("follow-tags");
        given.or(git.config().flag("push.followtags")) == Some(true)
    }

    /// The refspecs in force: those given, or else the remote's own, or else what `push.default` says.
    fn refspecs(&self, git: &Git, configured: &[String]) -> Vec<String> {
        let mut refspecs = self.given_refspecs();
        if refspecs.is_empty() {
            refspecs = configured.to_vec();
        }

        if refspecs.is_empty() {
            // The plumbing knows only `matching`.
            if git.name != "push" || git.config().get("push.default") == Some("matching") {
                refspecs.push(":".to_owned());
            } else if let Some(branch) = git.current_branch() {
                refspecs.push(format!("refs/heads/{branch}"));
            }
        }

        // A negative refspec only leaves refs out.
        refspecs.retain(|refspec| !refspec.starts_with('^'));
        refspecs
    }

    /// The refspecs on the command line, with `tag NAME`, `--delete`, `--tags` and `--all` written out.
    fn given_refspecs(&self) -> Vec<String> {
        let mut refspecs = Vec::new();
        let mut operands = self.parsed.operands_from(1).iter();
        while let Some(&operand) = operands.next() {
            let mut refspec = operand.to_owned();
            if operand == "tag"
                && let Some(tag) = operands.next()
            {
                refspec = format!("refs/tags/{tag}");
            }
            if self.parsed.on("delete") {
                refspec = format!(":{}", refspec.trim_start_matches(['+', ':']));
            }
            refspecs.push(refspec);
        }

        if self.parsed.on("tags") {
            refspecs.push("refs/tags/*".to_owned());
        }
        if self.parsed.any(&["all", "branches"]) {
            refspecs.push("refs/heads/*".to_owned());
        }
        refspecs
    }

    fn rule_for(&self, update: &Update) -> &'static Rule {
        if update.source.is_none() {
            &PUSH_DELETE
        } else if update.forced || self.parsed.on("force") {
            &PUSH_FORCE
        } else if self.parsed.on("force-with-lease") && self.lease(update).is_some() {
            &PUSH_LEASE
        } else {
            &PUSH
        }
    }

    fn report(&self, git: &mut Git, rule: &'static Rule, updates: &[&Update]) {
        let names = updates.iter().map(|update| update.name.as_str());
        let mut finding = Finding::new(rule).on(self.target.clone().with_refs(names));
        if rule == &PUSH {
            for update in updates {
                self.record_branch(git, update, BranchChange::Advance, &Replaced::UNKNOWN);
            }
            return git.report(finding);
        }

        let shown: Vec<String> = updates
            .iter()
            .map(|it| shown(self.remote, &it.name))
            .collect();
        if !shown.is_empty() {
            let verb = if rule == &PUSH_DELETE {
                "delete"
            } else {
                "overwrite"
            };
            finding = finding.because(format!("it would {verb} {}", text::some_of(&shown)));
        }
        git.assessment.evidence.extend(shown);

        let mut stakes = if updates.is_empty() {
            Stakes::Lost
        } else {
            Stakes::Nothing
        };
        for (index, update) in updates.iter().enumerate() {
            let replaced = if index >= MAX_LOOKED_AT || self.is_scratch {
                Replaced::UNKNOWN
            } else if rule == &PUSH_LEASE {
                self.replaced_under_lease(git, update)
            } else {
                self.replaced_blindly(git, update)
            };

            self.record_branch(git, update, BranchChange::Replace, &replaced);
            stakes = stakes.max(replaced.stakes);
            finding = finding.describing(replaced.description);
            git.changes(Footprint::RemoteRef {
                remote: self.remote.to_owned(),
                name: update.name.clone(),
                old: None,
                target: update.source.clone(),
            });
        }
        git.report(finding.staking(if self.is_scratch {
            Stakes::Scratch
        } else {
            stakes
        }));
    }

    fn record_branch(
        &self,
        git: &mut Git,
        update: &Update,
        change: BranchChange,
        replaced: &Replaced,
    ) {
        let Some(name) = update.name.strip_prefix("refs/heads/") else {
            return;
        };
        let stakes = if self.is_scratch {
            Stakes::Scratch
        } else if replaced.only_creates {
            Stakes::Nothing
        } else {
            Stakes::Lost
        };

        git.assessment.remote_branches.push(RemoteBranch {
            location: git.location.clone(),
            remote: self.remote.to_owned(),
            name: Some(name.to_owned()),
            change,
            stakes,
            known_default: None,
        });
    }
}

/// `origin/main`, or `tag v1 on origin`. A message names a remote, but never a URL.
pub(super) fn shown(remote: &str, name: &str) -> String {
    if remote.contains([':', '/']) {
        return format!("the remote's {}", ref_in_words(name));
    }
    match name.strip_prefix("refs/heads/") {
        Some(branch) => format!("{remote}/{branch}"),
        None => format!("{} on {remote}", ref_in_words(name)),
    }
}
