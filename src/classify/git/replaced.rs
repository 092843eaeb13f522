//! What a forced push or a deletion would take from a remote.
//!
//! A lease makes that knowable: git replaces the branch only if it still is where its remote-tracking ref says. So after
//! an amend, `git push --force-with-lease` replaces exactly `origin/topic` less what is pushed. If each of those commits
//! is the agent's own, or lives on as the same patch, nobody else's work goes and the old tip is saved. `--force` and
//! `--delete` act on whatever the remote has by then, so for them the same commits are only a lower bound, until
//! `settled` has the remote's true tips.

use super::Git;
use super::push::{Push, shown};
use super::refspec::{Refspec, Update, full_ref};
use crate::classify::stakes::commits_in_words;
use crate::classify::{Commit, DYNAMIC, Facts};
use crate::failure::Result;
use crate::model::{Direction, Location, Stakes};

pub(super) const DROPS_OTHERS: &str = "that the agent did not make, and that the push drops";

/// Those of the commits that `revisions` list which are not the agent's own. A list that is cut off stays whole.
pub(super) fn not_the_agents(
    facts: &dyn Facts,
    location: &Location,
    revisions: &[&str],
) -> Result<Vec<Commit>> {
    let commits = facts.commits(location, revisions)?;
    if commits.len() >= Commit::MAX_LISTED {
        return Ok(commits);
    }

    let mut others = Vec::new();
    for commit in commits {
        if !facts.is_agents_own(location, &commit)? {
            others.push(commit);
        }
    }
    Ok(others)
}

/// What one update puts at stake.
pub(super) struct Replaced {
    pub stakes: Stakes,
    pub description: Option<String>,
    /// The remote cannot have the ref yet, or git will reject the push.
    pub only_creates: bool,
}

impl Replaced {
    pub const UNKNOWN: Self = Self::of(Stakes::Lost);

    const fn of(stakes: Stakes) -> Self {
        Self {
            stakes,
            description: None,
            only_creates: false,
        }
    }
}

/// What a lease expects a ref to be.
pub(super) enum Lease<'a> {
    /// Where its remote-tracking ref is.
    AsTracked,
    /// This revision, or absent if it is empty.
    At(&'a str),
}

impl Push<'_> {
    /// A bare `--force-with-lease` covers every ref, and `--force-with-lease=NAME[:EXPECTED]` covers one.
    pub(super) fn lease(&self, update: &Update) -> Option<Lease<'_>> {
        // `--no-force-with-lease` cancels those before it.
        let uses = self.parsed.uses_of("force-with-lease").rev();
        let mut lease = None;
        for used in uses.take_while(|used| used.on) {
            let Some(value) = used.value else {
                lease = lease.or(Some(Lease::AsTracked));
                continue;
            };

            let (name, expected) = match value.split_once(':') {
                Some((name, expected)) => (name, Lease::At(expected)),
                None => (value, Lease::AsTracked),
            };
            // Of those that name the ref, git takes the first.
            if full_ref(name) == update.name || update.name == format!("refs/tags/{name}") {
                lease = Some(expected);
            }
        }
        lease
    }

    pub(super) fn replaced_under_lease(&self, git: &Git, update: &Update) -> Replaced {
        if git.location.is_computed() || git.args.iter().any(|arg| arg.contains(DYNAMIC)) {
            return Replaced::UNKNOWN;
        }

        let old = match self.lease(update) {
            Some(Lease::At(revision)) if !revision.is_empty() => match git.commit(revision) {
                Some(old) => Some(old),
                None => return Replaced::UNKNOWN,
            },
            Some(Lease::At(_)) => None,
            _ => self.tracked_tip(git, &update.name),
        };
        let Some(old) = old else {
            return Replaced {
                only_creates: true,
                ..Replaced::of(Stakes::Nothing)
            };
        };

        let new = update.source.as_ref().and_then(|source| git.commit(source));
        let Some(new) = new.filter(|_| update.name.starts_with("refs/heads/")) else {
            return Replaced::UNKNOWN;
        };
        if git.is_ancestor(&old, &new) {
            return Replaced::of(Stakes::Nothing);
        }

        let range = ["--cherry-pick", "--left-only", &format!("{old}...{new}")];
        let dropped = git.answer(not_the_agents(git.facts, &git.location, &range));
        if dropped.is_empty() {
            return Replaced::of(Stakes::Saved);
        }
        self.lost(update, &dropped, DROPS_OTHERS)
    }

    pub(super) fn replaced_blindly(&self, git: &Git, update: &Update) -> Replaced {
        let Some(tracking) = self.tracking_ref(git, &update.name) else {
            return Replaced::UNKNOWN;
        };
        let Some(old) = git.commit(&tracking) else {
            return Replaced::UNKNOWN;
        };

        let dropped = match update.source.as_ref().and_then(|source| git.commit(source)) {
            Some(new) => git.commits(&["--cherry-pick", "--left-only", &format!("{old}...{new}")]),
            None => git.commits(&[
                &old,
                "--not",
                &format!("--exclude={tracking}"),
                "--glob=refs/remotes/*",
            ]),
        };
        if dropped.is_empty() {
            let description = format!(
                "whatever others have pushed to {} since the last fetch",
                shown(self.remote, &update.name)
            );
            return Replaced {
                description: Some(description),
                ..Replaced::UNKNOWN
            };
        }
        self.lost(update, &dropped, "that the remote would no longer have")
    }

    fn lost(&self, update: &Update, commits: &[Commit], what: &str) -> Replaced {
        let description = format!(
            "{}, {}",
            shown(self.remote, &update.name),
            commits_in_words(commits, what)
        );
        Replaced {
            description: Some(description),
            ..Replaced::UNKNOWN
        }
    }

    fn tracking_ref(&self, git: &Git, name: &str) -> Option<String> {
        let refspecs = git.refspecs(self.remote, Direction::Fetch);
        let mut refspecs = refspecs.iter().map(|text| Refspec::parse(text));
        refspecs.find_map(|refspec| refspec.named_destination().and(refspec.map(name)))
    }

    /// Where the remote's ref `name` was at the last fetch or push.
    fn tracked_tip(&self, git: &Git, name: &str) -> Option<String> {
        git.object(&self.tracking_ref(git, name)?)
    }
}
