//! Removing what is too old, what no longer fits, and what nothing needs.
//!
//! Content stays in the store only while a record, an open step or a checkpoint names it. Anything new that refers to
//! the store must be counted in `tidy`, or its content is deleted.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::content::{Bytes, FileContent};
use super::keeper::Keeper;
use super::kept::Before;
use super::open::{self, OpenStep};
use super::slot::Slot;
use super::step::{Step, Weight};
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
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(found) if found.is_dir() => bytes_only_in(&entry.path()),
        Ok(found) if found.nlink() == 1 => found.len(),
        _ => 0,
    };
    fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .map(size)
        .sum()
}

/// One of this agent's steps, with what it still holds.
struct Holder {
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
    fn hold(&mut self, digest: &str) {
        let count = self.holders.entry(digest.to_owned()).or_default();
        if *count == 0 {
            self.bytes += self.sizes.get(digest).unwrap_or(&0);
        }
        *count += 1;
    }

    fn release(&mut self, digests: Vec<String>) {
        for digest in digests {
            if self.holders.get_mut(&digest).is_some_and(|count| {
                *count -= 1;
                *count == 0
            }) {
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
                Ok(Some(step)) if is_ours => ours.push(Holder::of(slot, step)),
                Ok(Some(step)) => wanted.extend(
                    step.saved_files()
                        .filter_map(|(file, _)| file.stored_digest()),
                ),
                Ok(None) if is_ours => slot.remove(self.state),
                Ok(None) => {}
                // A newer release may have content in the store that we cannot see the need for.
                Err(failure) => knows_all &= failure.cause != slot.is_too_new().cause,
            }
        }

        let (evicted, ledger) = self.evict(&mut ours, &wanted);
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

    /// Removes the expired steps, and then makes room. Bulk goes first, then the steps that lose nothing, then
    /// snapshots, each from the oldest on. The newest snapshot stays. `steps` are oldest first.
    fn evict(&self, steps: &mut Vec<Holder>, also_kept: &HashSet<String>) -> (usize, Ledger) {
        let mut ledger = Ledger {
            sizes: self.store.sizes(),
            holders: HashMap::new(),
            exempt: 0,
            bytes: steps.iter().map(|holder| holder.own_bytes).sum(),
        };
        steps
            .iter()
            .flat_map(|it| it.work.iter().chain(&it.bulk))
            .for_each(|digest| ledger.hold(digest));
        // What checkpoints hold is in the work trees too, so it never takes more than half the room.
        let of_others = also_kept
            .iter()
            .filter(|it| !ledger.holders.contains_key(*it))
            .filter_map(|it| ledger.sizes.get(it));
        ledger.bytes += of_others.sum::<u64>().min(self.limits.total / 2);

        let newest = steps
            .iter()
            .rfind(|holder| holder.step.is_snapshot())
            .map(|holder| holder.slot.id.clone());
        let last = steps.last().map(|holder| holder.slot.id.clone());
        // These two stay, so no work has to go for the sake of their bulk.
        for holder in steps
            .iter()
            .filter(|holder| [&newest, &last].contains(&&Some(holder.slot.id.clone())))
        {
            let bulk = holder
                .step
                .saved_files()
                .filter(|(file, is_bulk)| *is_bulk && file.bytes != Bytes::NotKept);
            ledger.exempt += bulk.map(|(file, _)| file.size).sum::<u64>();
        }
        steps.retain(|holder| Some(&holder.slot.id) != newest.as_ref());
        let has_expired = |holder: &mut Holder| {
            context::now().saturating_sub(holder.slot.order / 1_000_000) >= self.limits.max_age
        };
        steps
            .extract_if(.., has_expired)
            .for_each(|holder| holder.remove(self, &mut ledger));
        // An edit or a build has just been recorded, and has to be there to undo.
        steps.retain(|holder| Some(&holder.slot.id) != last.as_ref());

        // Some room is left, so that the next step need not tidy again.
        let roomy = self.limits.total - self.limits.total / 8;
        let (mut evicted, mut has_dropped_bulk) = (HashSet::new(), HashSet::new());
        for holder in steps.iter_mut() {
            if ledger.bytes > roomy {
                has_dropped_bulk.insert(holder.slot.id.clone());
                evicted.extend(
                    holder
                        .drop_bulk(&mut ledger)
                        .then(|| holder.slot.id.clone()),
                );
            }
        }
        let (snapshots, routine): (Vec<_>, Vec<_>) = steps
            .drain(..)
            .partition(|holder| holder.step.is_snapshot());
        for holder in routine.into_iter().chain(snapshots) {
            let is_snapshot = holder.step.is_snapshot();
            let has_lost_all = holder.step.weight() == Weight::Output
                && has_dropped_bulk.contains(&holder.slot.id);
            let limit = if is_snapshot {
                self.limits.total
            } else {
                roomy
            };
            if has_lost_all || ledger.bytes.saturating_sub(ledger.exempt) > limit {
                evicted.extend(is_snapshot.then(|| holder.slot.id.clone()));
                holder.remove(self, &mut ledger);
            }
        }
        (evicted.len(), ledger)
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
        let digests: HashSet<String> = step
            .saved_files()
            .filter_map(|(file, _)| file.stored_digest())
            .collect();
        bytes_only_in(&step.directory)
            + digests
                .iter()
                .map(|digest| self.store.size(digest))
                .sum::<u64>()
    }
}

impl Holder {
    fn of(slot: Slot, step: Step) -> Self {
        let digests = |wanted: bool| {
            let files = step.saved_files().filter(|(_, is_bulk)| *is_bulk == wanted);
            files.filter_map(|(file, _)| file.stored_digest()).collect()
        };
        Self {
            own_bytes: bytes_only_in(&step.directory),
            work: digests(false),
            bulk: digests(true),
            slot,
            step,
        }
    }

    /// Lets go of the step's bulk. Returns whether that freed room, and some of the bulk was a loss.
    fn drop_bulk(&mut self, ledger: &mut Ledger) -> bool {
        let held = ledger.bytes;
        ledger.release(std::mem::take(&mut self.bulk));
        for (file, _) in self.step.saved_files().filter(|(_, is_bulk)| *is_bulk) {
            if let FileContent {
                bytes: Bytes::Linked(name),
                ..
            } = file
            {
                let _ = fs::remove_file(self.step.directory.join(name));
            }
        }

        let left = bytes_only_in(&self.step.directory).min(self.own_bytes);
        ledger.bytes -= self.own_bytes - left;
        self.own_bytes = left;
        let files = self.step.parts.iter().flat_map(|part| &part.files);
        ledger.bytes < held
            && files
                .into_iter()
                .any(|(path, file)| file.is_loss() && file.is_bulk(path))
    }

    fn remove(self, keeper: &Keeper, ledger: &mut Ledger) {
        self.slot.remove(keeper.state);
        ledger.bytes -= self.own_bytes;
        ledger.release(self.work);
        ledger.release(self.bulk);
    }
}
