//! `fetch`, `pull` and `remote`.
//!
//! A fetch is a read until a refspec points it at local branches or tags. The usual `+refs/heads/*:refs/remotes/origin/*`
//! only updates remote-tracking refs. `git fetch origin main:main` writes a branch, but only forwards. With a `+` or
//! `--force` it can overwrite that branch, and with `--prune` a pattern deletes whatever the remote lacks.

use wildmatch::WildMatch;

use super::refspec::{Refspec, full_ref};
use super::rules::*;
use super::{Git, transfer};
use crate::argv::Parsed;
use crate::classify::{Authorship, Finding, Rule, owned};
use crate::model::{Direction, Footprint, Stakes, Target, is_true, ref_in_words};

const ALL_TAGS: &str = "refs/tags/*:refs/tags/*";
/// The refs that hold the agent's own work, as opposed to a copy of the remote's.
const OWN_REFS: [&str; 3] = ["refs/heads/", "refs/tags/", "refs/stash"];

/// One command's fetch, from any number of remotes.
struct Fetch<'a> {
    parsed: &'a Parsed<'a>,
    /// Those on the command line.
    refspecs: &'a [&'a str],
    /// The command prunes whatever its options say, as `remote prune` does.
    always_prunes: bool,
}

/// The local refs that one refspec writes to.
struct Destination {
    /// A ref, or a pattern with one `*`.
    pattern: String,
    is_forced: bool,
    is_pruned: bool,
}

pub(super) fn fetch(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    git.add(&READ);
    if parsed.on("stdin") {
        git.add(&UNSEEN_INPUT);
    }
    fetch_as_parsed(git, &parsed);
}

fn fetch_as_parsed(git: &mut Git, parsed: &Parsed) {
    transfer::options(git, parsed);

    let from_all = match parsed.setting("all") {
        Some(given) => given,
        None => parsed.operands.is_empty() && git.config().flag("fetch.all") == Some(true),
    };
    let (remotes, refspecs) = match parsed.operands.split_first() {
        _ if from_all => (transfer::all_remotes(git), &[][..]),
        _ if parsed.on("multiple") => (owned(&parsed.operands), &[][..]),
        Some((remote, refspecs)) => (owned(&[remote]), refspecs),
        None => (
            vec![transfer::default_remote(git, Direction::Fetch)],
            &[][..],
        ),
    };

    Fetch {
        parsed,
        refspecs,
        always_prunes: false,
    }
    .judge(git, &remotes);
}

impl Fetch<'_> {
    /// `names` are remotes, URLs or groups of remotes.
    fn judge(&self, git: &mut Git, names: &[String]) {
        for name in names {
            for remote in transfer::members(git, name) {
                transfer::to(git, &remote, Direction::Fetch);
                if self.parsed.any(&["dry-run", "prefetch"]) || git.assessment.has(&URL_CREDENTIAL)
                {
                    continue;
                }

                let mut destinations = self.destinations(git, &remote);
                destinations.retain(Destination::reaches_own_refs);
                judge_destinations(git, destinations);
            }
        }
    }

    fn destinations(&self, git: &Git, remote: &str) -> Vec<Destination> {
        let config = git.config();
        let is_set = |option: &str, key: &str| {
            let for_remote = config.flag(&format!("remote.{remote}.{key}"));
            let for_all = config.flag(&format!("fetch.{key}"));
            self.parsed.setting(option).or(for_remote).or(for_all) == Some(true)
        };
        let prunes = self.always_prunes || is_set("prune", "prune");
        let forces = self.parsed.on("force");

        let mut refspecs = owned(self.refspecs);
        for pair in self.refspecs.windows(2).filter(|pair| pair[0] == "tag") {
            refspecs.push(format!("refs/tags/{0}:refs/tags/{0}", pair[1]));
        }
        if self.parsed.on("refmap") {
            refspecs.extend(self.parsed.values("refmap").map(str::to_owned));
        } else {
            refspecs.extend(git.refspecs(remote, Direction::Fetch));
        }
        if prunes && is_set("prune-tags", "prunetags") {
            refspecs.push(ALL_TAGS.to_owned());
        }

        let mut destinations = Vec::new();
        for refspec in refspecs.iter().map(|text| Refspec::parse(text)) {
            if let Some(name) = refspec.named_destination() {
                destinations.push(Destination {
                    pattern: full_ref(name),
                    is_forced: forces || refspec.forced,
                    is_pruned: prunes && name.contains('*'),
                });
            }
        }

        // `--tags` by itself only adds tags, and is never pruned.
        let by_default = config.get(&format!("remote.{remote}.tagopt")) == Some("--tags");
        if forces && self.parsed.setting("tags").unwrap_or(by_default) {
            destinations.push(Destination {
                pattern: "refs/tags/*".to_owned(),
                is_forced: true,
                is_pruned: false,
            });
        }
        destinations
    }
}

impl Destination {
    fn reaches_own_refs(&self) -> bool {
        OWN_REFS
            .iter()
            .any(|own| match self.pattern.split_once('*') {
                Some((stem, _)) => stem.starts_with(own) || own.starts_with(stem),
                None => self.pattern.starts_with(own),
            })
    }

    /// The finding that its refs may be replaced. `which` says which of them. Their tips are saved first.
    fn finding(&self, rule: &'static Rule, which: &str) -> Finding {
        let refs = ref_in_words(&self.pattern).replace('*', "of any name");
        Finding::new(rule)
            .on(Target::default().with_refs([&self.pattern]))
            .staking(Stakes::Saved)
            .describing([format!("{refs}, {which}; only the fetch can tell")])
    }
}

fn judge_destinations(git: &mut Git, mut destinations: Vec<Destination>) {
    // A bare repository that follows patterns is a mirror or a tool's cache, unless it has worktrees to work in.
    let is_bare = git.config().flag("core.bare") == Some(true);
    if is_bare && !git.answer(git.facts.has_linked_worktrees(&git.location)) {
        destinations.retain(|destination| !destination.pattern.contains('*'));
    }
    for destination in &destinations {
        git.add(&WRITE);
        git.changes_ref(&destination.pattern);
    }

    destinations.retain(|destination| destination.is_forced || destination.is_pruned);
    if destinations.is_empty() {
        return;
    }

    let existing = git.refs(&["refs"]);
    for destination in destinations {
        let matcher = WildMatch::new(&destination.pattern);
        if !existing.iter().any(|local| matcher.matches(&local.name)) {
            continue;
        }

        if destination.is_forced {
            let advice = "fetch without --force or `+`, which leaves alone whatever differs";
            let finding = destination.finding(&REF_OVERWRITE, "where it differs from the remote's");
            git.report(finding.advising(advice));
        }
        if destination.is_pruned {
            git.report(destination.finding(&FETCH_PRUNE, "where the remote lacks it"));
        }
    }
}

pub(super) fn pull(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    let parsed = parsed.shared_with(&["fetch"]);
    fetch_as_parsed(git, &parsed);
    if parsed.on("dry-run") {
        return git.add(&READ);
    }

    // What it will fetch is not here yet, so the last fetch stands in for it.
    let remote = parsed.operand(0).unwrap_or("origin");
    let tracking = parsed.operand(1).map(|branch| format!("{remote}/{branch}"));
    git.checks_out(&[tracking.as_deref().unwrap_or("@{upstream}"), "FETCH_HEAD"]);

    match rebase_mode(git, &parsed).as_deref() {
        Some("interactive" | "i") => super::history::interactive_rebase(git, "HEAD"),
        Some(mode) if is_true(mode) => git.add(&REBASE),
        _ => git.add(&MERGE),
    }
    super::hooks::judge(git, &parsed);
    git.authors(Authorship::Possible, &parsed);
}

/// The value of `--rebase`, or of the setting that stands for it.
fn rebase_mode(git: &Git, parsed: &Parsed) -> Option<String> {
    match parsed.setting("rebase") {
        Some(true) => Some(parsed.value("rebase").unwrap_or("true").to_owned()),
        Some(false) => None,
        None => {
            let config = git.config();
            let branch = git.current_branch();
            let for_branch = branch.and_then(|name| config.get(&format!("branch.{name}.rebase")));
            for_branch.or(config.get("pull.rebase")).map(str::to_owned)
        }
    }
}

pub(super) fn remote(git: &mut Git) {
    let (subcommand, args) = git.subcommand();
    transfer::refuse_credentials(git);
    if ["add", "remove", "rename", "rm", "set-branches", "set-url"].contains(&subcommand) {
        git.changes(Footprint::Settings);
    }
    match subcommand {
        "" | "get-url" => return git.inert(),
        "rename" | "remove" | "rm" => {
            for remote in args.iter().filter(|arg| !arg.starts_with('-')) {
                git.changes_ref(&format!("refs/remotes/{remote}/*"));
            }
            return git.add(&WRITE);
        }
        "set-branches" | "set-url" => return git.add(&WRITE),
        "add" | "update" | "show" | "prune" | "set-head" => {}
        _ => return git.unknown_subcommand(),
    }

    let Some(parsed) = git.parse_row(&format!("remote {subcommand}"), args) else {
        return;
    };
    let parsed = parsed.shared_with(&["fetch", "remote add"]);
    git.write_if(matches!(subcommand, "add" | "set-head"));

    let contacted = match subcommand {
        "add" if parsed.on("fetch") => owned(parsed.operands_from(1)),
        "set-head" if parsed.on("auto") => owned(&parsed.operands),
        "update" if parsed.operands.is_empty() => transfer::all_remotes(git),
        "update" | "prune" | "show" if !parsed.on("n") => owned(&parsed.operands),
        _ => Vec::new(),
    };
    if contacted.is_empty() {
        return;
    }
    transfer::options(git, &parsed);

    let mirrors = parsed.on("mirror") && parsed.value("mirror") != Some("push");
    if mirrors || matches!(subcommand, "update" | "prune") {
        let fetch = Fetch {
            parsed: &parsed,
            refspecs: if mirrors { &["+refs/*:refs/*"] } else { &[] },
            always_prunes: subcommand == "prune",
        };
        return fetch.judge(git, &contacted);
    }
    for remote in &contacted {
        transfer::to(git, remote, Direction::Fetch);
    }
}
