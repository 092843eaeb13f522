//! Removing what is too old, what no longer fits, and what nothing needs.
//!
//! Content stays in the store only while a record, an open step or a checkpoint names it. Anything new that refers to
//! the store must be counted in `tidy`, or its content is deleted.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::content::Bytes;
use super::keeper::Keeper;
use super::kept::Before;
use super::open::{self, OpenStep};
use super::slot::Slot;
use super::step::{Step, Weight};
use super::store::entries_of;
use super::{cache, checkpoint};
use crate::context;
use crate::failure::Result;

const DAY: u64 = 24 * 3600;

/// A running estimate of an agent's bytes, which lets most steps end without a look at the store.
#[derive(Default, Serialize, Deserialize)]
struct Usage {
    /// What was held when the store was last tidied, and all that has been added since.
    bytes: u64,
    /// When the store was last tidied, in seconds since 1970.
    tidied: u64,
}

/// The bytes below `directory` that go when it does. A file with another name elsewhere takes no room of its own.
pub fn bytes_only_in(directory: &Path) -> u64 {
    entries_of(directory)
        .map(|entry| match entry.metadata() {
            Ok(found) if found.is_dir() => bytes_only_in(&entry.path()),
            Ok(found) if found.nlink() == 1 => found.len(),
            _ => 0,
        })
        .sum()
}

/// One of this agent's steps, with what it still holds.
struct Holding {
    slot: Slot,
    step: Step,
    /// The bytes in its own directory.
    own_bytes: u64,
    /// The digests of its stored content, apart from those in `bulk`.
    work: Vec<String>,
    bulk: Vec<String>,
}

/// How many steps hold each content, and how many bytes all that takes.
struct Ledger {
    sizes: HashMap<String, u64>,
    holders: HashMap<String, usize>,
    bytes: u64,
    /// Those of the bytes that are bulk which cannot go yet.
    exempt: u64,
}

impl Ledger {
    fn of(steps: &[Holding], sizes: HashMap<String, u64>) -> Self {
        let mut ledger = Self {
            sizes,
            holders: HashMap::new(),
            bytes: 0,
            exempt: 0,
        };
        for holding in steps {
            ledger.bytes += holding.own_bytes;
            for digest in holding.work.iter().chain(&holding.bulk) {
                ledger.hold(digest);
            }
        }
        ledger
    }

    /// The bytes of those of `digests` that no step holds.
    fn size_of_unheld(&self, digests: &HashSet<String>) -> u64 {
        digests
            .iter()
            .filter(|digest| !self.holders.contains_key(*digest))
            .filter_map(|digest| self.sizes.get(digest))
            .sum()
    }

    fn hold(&mut self, digest: &str) {
        let count = self.holders.entry(digest.to_owned()).or_default();
        if *count == 0 {
            self.bytes += self.sizes.get(digest).unwrap_or(&0);
        }
        *count += 1;
    }

    fn release(&mut self, digests: Vec<String>) {
        for digest in digests {
            let Some(count) = self.holders.get_mut(&digest) else {
                continue;
            };
            *count -= 1;
            if *count == 0 {
                self.holders.remove(&digest);
                self.bytes -= self.sizes.get(&digest).unwrap_or(&0);
            }
        }
    }
}

impl Keeper<'_> {
    fn usage_file(&self) -> String {
        format!("runtime/usage/{}", self.agent.key())
    }

    /// Tidies if this process has added something, and the limit is passed or the last tidying is old. Returns how many
    /// snapshots had to go before their time. What has been saved is safe whether or not this works.
    pub fn tidy_if_due(&self) -> usize {
        let added = self.added.take();
        if added == 0 {
            return 0;
        }

        let mut usage: Usage = cache::load(self.state, &self.usage_file()).unwrap_or_default();
        usage.bytes = usage.bytes.saturating_add(added);
        if usage.bytes <= self.limits.total
            && context::is_within(usage.tidied, self.limits.max_age.min(DAY))
        {
            let _ = cache::save(self.state, &self.usage_file(), &usage);
            return 0;
        }
        self.tidy().unwrap_or(0)
    }

    /// Evicts this agent's steps as its limits demand, and removes the content that nothing needs. Returns how many
    /// snapshots were removed or cut down for room.
    pub(super) fn tidy(&self) -> Result<usize> {
        let _store = self.own_store()?;
        let open = self.steps_still_open();
        let mut wanted: HashSet<String> = open.iter().flat_map(|step| self.kept_by(step)).collect();
        wanted.extend(self.kept_by_checkpoints(&open));

        let (mut ours, mut knows_all) = (Vec::new(), true);
        for slot in Slot::all(self.state).into_iter().rev() {
            let is_open = open.iter().any(|step| step.slot.id == slot.id);
            let is_ours = slot.agent == self.agent.key() && !is_open;
            match slot.read(self.state) {
                Ok(Some(step)) if is_ours => ours.push(Holding::of(slot, step)),
                Ok(Some(step)) => wanted.extend(step.stored_digests()),
                Ok(None) if is_ours => slot.remove(self.state),
                Ok(None) => {}
                // A record that is too new, or cannot be read just now, may need any of the store's content.
                Err(failure) => knows_all &= failure.cause == slot.is_corrupt().cause,
            }
        }

        let mut ledger = Ledger::of(&ours, self.store.sizes());
        // What checkpoints hold is in the work trees too, so it never takes more than half the room.
        ledger.bytes += ledger.size_of_unheld(&wanted).min(self.limits.total / 2);
        let evictable = self.remove_expired(ours, &mut ledger);
        let evicted = self.make_room(evictable, &mut ledger);

        if knows_all {
            let held = ledger
                .holders
                .keys()
                .chain(&wanted)
                .map(String::as_str)
                .collect();
            self.store.keep_only(self.state, &held)?;
        }
        // Release 0.2.0 shared content through this. Each of its snapshots has links of its own to what it needs.
        let _ = fs::remove_dir_all(
            self.state
                .path(&format!("snapshots/{}/content", self.agent.key())),
        );

        let usage = Usage {
            bytes: ledger.bytes.min(self.limits.total),
            tidied: context::now(),
        };
        cache::save(self.state, &self.usage_file(), &usage)?;
        Ok(evicted)
    }

    /// Removes the steps that are past `max-age`, and returns those that may be evicted for room. `steps` are oldest
    /// first. The newest snapshot always stays. The last step is never evicted: it may be an edit or a build that has
    /// just been recorded, and has to be there to undo.
    fn remove_expired(&self, steps: Vec<Holding>, ledger: &mut Ledger) -> Vec<Holding> {
        let newest_snapshot = steps
            .iter()
            .rfind(|holding| holding.step.is_snapshot())
            .map(|holding| holding.slot.id.clone());
        let last = steps.last().map(|holding| holding.slot.id.clone());

        let mut evictable = Vec::new();
        for holding in steps {
            let is_newest_snapshot = newest_snapshot.as_ref() == Some(&holding.slot.id);
            let is_last = last.as_ref() == Some(&holding.slot.id);
            if is_newest_snapshot || is_last {
                // Its bulk cannot go, and no other step's work has to go for the sake of that.
                ledger.exempt += holding.bulk_bytes();
            }
            if is_newest_snapshot {
                continue;
            }

            let age = context::now().saturating_sub(holding.slot.order / 1_000_000);
            if age >= self.limits.max_age {
                holding.remove(self, ledger);
            } else if !is_last {
                evictable.push(holding);
            }
        }
        evictable
    }

    /// Evicts until the rest fits. Bulk goes first, then the steps that lose nothing, then snapshots, each from the
    /// oldest on. Returns how many steps had something taken that was a loss.
    fn make_room(&self, mut steps: Vec<Holding>, ledger: &mut Ledger) -> usize {
        // Some room is left, so that the next step need not tidy again.
        let roomy = self.limits.total - self.limits.total / 8;
        let (mut evicted, mut has_dropped_bulk) = (HashSet::new(), HashSet::new());
        for holding in &mut steps {
            if ledger.bytes > roomy {
                has_dropped_bulk.insert(holding.slot.id.clone());
                if holding.drop_bulk(ledger) {
                    evicted.insert(holding.slot.id.clone());
                }
            }
        }

        // This puts the snapshots last, and keeps each group oldest first.
        steps.sort_by_cached_key(|holding| holding.step.is_snapshot());
        for holding in steps {
            let is_snapshot = holding.step.is_snapshot();
            let has_lost_all = holding.step.weight() == Weight::Output
                && has_dropped_bulk.contains(&holding.slot.id);
            let limit = if is_snapshot {
                self.limits.total
            } else {
                roomy
            };
            if has_lost_all || ledger.bytes.saturating_sub(ledger.exempt) > limit {
                evicted.extend(is_snapshot.then(|| holding.slot.id.clone()));
                holding.remove(self, ledger);
            }
        }
        evicted.len()
    }

    /// The open steps, after removing the old files in `runtime/steps`.
    fn steps_still_open(&self) -> Vec<OpenStep> {
        self.state
            .sweep(open::DIRECTORY, self.limits.max_age.max(30 * DAY));
        OpenStep::all(self.state)
    }

    fn kept_by(&self, step: &OpenStep) -> Vec<String> {
        let kept: Vec<Before> = cache::load(self.state, &step.kept_file()).unwrap_or_default();
        kept.iter()
            .flat_map(Before::stored)
            .map(str::to_owned)
            .collect()
    }

    /// Returns the digests that checkpoints need in the store. Removes the checkpoints that no step has begun from for
    /// long. A sandbox may hide a work tree, so only the operator takes one for gone.
    fn kept_by_checkpoints(&self, open: &[OpenStep]) -> Vec<String> {
        let in_use: HashSet<String> = open
            .iter()
            .flat_map(|step| &step.roots)
            .map(|(root, _)| root.key())
            .collect();
        let mut digests = Vec::new();
        for key in self.state.names(checkpoint::DIRECTORY) {
            let name = format!("{}/{key}", checkpoint::DIRECTORY);
            let (root, held) = checkpoint::holdings(self.state, &key).unwrap_or_default();
            let age = self.state.age(&name).unwrap_or(0);
            let is_gone = !root.exists() && (self.bound_session().is_none() || age > DAY);
            if !in_use.contains(&key) && (is_gone || age > self.limits.max_age.max(DAY)) {
                let _ = fs::remove_dir_all(self.state.path(&name));
            } else {
                digests.extend(held);
            }
        }
        digests
    }

    /// The bytes that `step` keeps, whether or not another step has the same.
    pub fn size_of(&self, step: &Step) -> u64 {
        let digests: HashSet<String> = step.stored_digests().collect();
        let stored = digests.iter().map(|digest| self.store.size(digest));
        bytes_only_in(&step.directory) + stored.sum::<u64>()
    }
}

impl Holding {
    fn of(slot: Slot, step: Step) -> Self {
        let (mut work, mut bulk) = (Vec::new(), Vec::new());
        for (file, is_bulk) in step.saved_files() {
            let digests = if is_bulk { &mut bulk } else { &mut work };
            digests.extend(file.stored_digest());
        }
        Self {
            own_bytes: bytes_only_in(&step.directory),
            work,
            bulk,
            slot,
            step,
        }
    }

    fn bulk_bytes(&self) -> u64 {
        self.step
            .saved_files()
            .filter(|(file, is_bulk)| *is_bulk && file.bytes != Bytes::NotKept)
            .map(|(file, _)| file.size)
            .sum()
    }

    /// Lets go of the step's bulk. Returns whether that freed room, and some of the bulk was a loss.
    fn drop_bulk(&mut self, ledger: &mut Ledger) -> bool {
        let held = ledger.bytes;
        ledger.release(std::mem::take(&mut self.bulk));
        for (file, is_bulk) in self.step.saved_files() {
            if is_bulk && let Bytes::Linked(name) = &file.bytes {
                let _ = fs::remove_file(self.step.directory.join(name));
            }
        }

        let left = bytes_only_in(&self.step.directory).min(self.own_bytes);
        ledger.bytes -= self.own_bytes - left;
        self.own_bytes = left;
        let mut files = self.step.parts.iter().flat_map(|part| &part.files);
        ledger.bytes < held && files.any(|(path, file)| file.is_loss() && file.is_bulk(path))
    }

    fn remove(self, keeper: &Keeper, ledger: &mut Ledger) {
        self.slot.remove(keeper.state);
        ledger.bytes -= self.own_bytes;
        ledger.release(self.work);
        ledger.release(self.bulk);
    }
}
