//! Putting a remote's refs back: by a push with a lease where the repository is still here, or else through the API.

use std::collections::BTreeMap;

use serde_json::json;

use super::{Move, Plan, Stage, Standing, Way, Write, compare};
use crate::audit::Entry;
use crate::classify::{ConfigFacts, Surroundings};
use crate::failure::{Failure, Result};
use crate::git::{RealFacts, remotes};
use crate::github::encoded;
use crate::model::{Direction, Location, RepositoryAddress};
use crate::pipeline::Undoer;
use crate::receipts::{Confirmation, MovedRef, Receipt, Tip};
use crate::text;

/// How git reaches a remote from here.
struct Reached<'a> {
    directory: &'a str,
    remote: &'a str,
    tips: BTreeMap<String, String>,
}

/// The moves of each ref of one remote, and the last receipt that tells of that remote.
type Moves<'a> = ((&'a Entry, &'a MovedRef), BTreeMap<&'a str, Vec<Move<Tip>>>);

impl Plan {
    pub(super) fn add_refs(
        &mut self,
        undoer: &Undoer,
        receipts: &[(&Entry, &Receipt)],
    ) -> Result<()> {
        let mut remotes: BTreeMap<String, Moves> = BTreeMap::new();
        for (entry, receipt) in receipts {
            for moved in receipt.moved_refs() {
                let is_placed = moved.repository.is_some() || moved.remote.is_some();
                if !is_placed || moved.old == Tip::Unknown || moved.new == Tip::Unknown {
                    self.stays.push(format!(
                        "{}, since what became of it was not seen",
                        moved.shown()
                    ));
                    continue;
                }

                let elsewhere = || format!("{} {:?}", entry.directory(), moved.remote);
                let key = moved.repository.clone().unwrap_or_else(elsewhere);
                let (last, refs) = remotes
                    .entry(key)
                    .or_insert(((entry, moved), BTreeMap::new()));
                if moved.remote.is_some() {
                    *last = (entry, moved);
                }
                refs.entry(&moved.name).or_default().push(Move {
                    before: moved.old.clone(),
                    after: moved.new.clone(),
                    is_sure: moved.is_confirmed || receipt.result == Confirmation::Succeeded,
                });
            }
        }

        for ((entry, last), refs) in remotes.into_values() {
            let reached = reach(undoer, entry, last);
            for (name, moves) in refs {
                let moved = MovedRef {
                    name: name.to_owned(),
                    ..last.clone()
                };
                self.add_ref(undoer, &moved, &moves, &reached)?;
            }
        }
        Ok(())
    }

    fn add_ref(
        &mut self,
        undoer: &Undoer,
        moved: &MovedRef,
        moves: &[Move<Tip>],
        reached: &Result<Reached>,
    ) -> Result<()> {
        let name = &moved.name;
        self.refs.push(name.clone());
        let now: Tip = match (reached, &moved.repository) {
            (Ok(reached), _) => reached.tips.get(name).cloned().into(),
            (Err(_), Some(repository)) => {
                undoer.reader(repository)?.0.tip(repository, name)?.into()
            }
            (Err(failure), None) => {
                self.stays
                    .push(format!("{}: {}", moved.shown(), failure.cause));
                return Ok(());
            }
        };

        let wanted = match compare(&now, moves) {
            Standing::Untouched => return Ok(()),
            Standing::Restore(index) => moves[index].before.object(),
            Standing::ChangedSince => {
                self.in_the_way.push(moved.shown());
                moves[0].before.object()
            }
        };

        if let (None, Some(repository)) = (wanted, &moved.repository) {
            self.mind_what_rests_on(undoer, repository, moved);
        }

        let (stage, shown) = match wanted {
            Some(tip) => (
                Stage::RestoredRefs,
                format!("put {} back at {tip:.8}", moved.shown()),
            ),
            None => (Stage::DeletedRefs, format!("delete {}", moved.shown())),
        };
        let way = match (reached, &moved.repository) {
            (Ok(git), repository) if repository.is_none() || has(undoer, git.directory, wanted) => {
                let push = remotes::moving(git.remote, name, now.object(), wanted);
                Way::Git([vec!["-C".to_owned(), git.directory.to_owned()], push].concat())
            }
            (_, repository) => through_api(
                repository.as_deref().unwrap_or_default(),
                name,
                &now,
                wanted,
            ),
        };
        self.writes.push(Write { stage, shown, way });
        Ok(())
    }

    /// GitHub closes the pull requests of a branch that is deleted, and turns the release of a tag into a draft. A token
    /// that can only push cannot ask about those, and the deletion can itself be undone, so a failure stops nothing.
    fn mind_what_rests_on(&mut self, undoer: &Undoer, repository: &str, moved: &MovedRef) {
        let reader = undoer.reader(repository);
        let resting = reader.and_then(|(github, _)| github.resting_on(repository, &moved.name));
        for found in resting.unwrap_or_default() {
            let is_own = self.made.iter().any(|made| made.is_same_as(&found.item))
                || found
                    .fields
                    .get("tag_name")
                    .is_some_and(|tag| self.released.contains(tag));
            if !is_own {
                self.in_the_way
                    .push(format!("{}, by basing {} on it", moved.shown(), found.item));
            }
        }
    }
}

/// Fails unless the remote of that name still leads where it did.
fn reach<'a>(undoer: &Undoer, entry: &'a Entry, moved: &'a MovedRef) -> Result<Reached<'a>> {
    let directory = moved.mirror.as_deref().unwrap_or(entry.directory());
    let remote = moved
        .remote
        .as_deref()
        .filter(|_| text::to_path(directory).is_dir());
    let remote =
        remote.ok_or_else(|| Failure::failed("the repository that it was pushed from is gone"))?;

    let facts = RealFacts::new(undoer.context, undoer.agent);
    let location = Location::at(text::to_path(directory));
    let judged = facts.urls(&location, remote, Direction::Push)?;
    let leads_to = judged
        .first()
        .map(|url| RepositoryAddress::at_url(facts.github_host(), url));
    let urls = facts.repo(&location)?.urls(remote, Direction::Push)?;

    let repository = leads_to.as_ref().and_then(RepositoryAddress::on_github);
    match &urls[..] {
        [url] if repository == moved.repository.as_deref() => Ok(Reached {
            directory,
            remote,
            tips: undoer.tips(directory, url)?,
        }),
        _ => Err(Failure::failed(format!(
            "the remote {remote} now leads elsewhere"
        ))),
    }
}

/// Whether the repository at `directory` has `object`, which it needs in order to push that.
fn has(undoer: &Undoer, directory: &str, object: Option<&str>) -> bool {
    let facts = RealFacts::new(undoer.context, undoer.agent);
    let repo = facts.repo(&Location::at(text::to_path(directory)));
    let found = repo.and_then(|repo| repo.objects(object.as_slice()));
    found.is_ok_and(|found| found.iter().all(Option::is_some))
}

/// The request that moves a ref to `wanted`. It needs no local copy: GitHub keeps a commit for a while after its last
/// ref has gone.
fn through_api(repository: &str, name: &str, now: &Tip, wanted: Option<&str>) -> Way {
    let all = format!("repos/{repository}/git/refs");
    let one = format!("{all}/{}", encoded(name.trim_start_matches("refs/")));
    let (method, route, body) = match (now, wanted) {
        (_, None) => ("DELETE", one, None),
        (Tip::Absent, Some(tip)) => ("POST", all, Some(json!({"ref": name, "sha": tip}))),
        (_, Some(tip)) => ("PATCH", one, Some(json!({"sha": tip, "force": true}))),
    };
    Way::Api {
        method,
        route,
        body,
    }
}
