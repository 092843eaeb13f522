//! Taking back what was done on GitHub and on remotes, by the receipts.
//!
//! The rule is that for files. Given how a thing was before, after and now: where now is after, restore it; where it is
//! as before, there is nothing to do; otherwise somebody has changed it since, so stop and change nothing.
//!
//! A session retitles issue 7 from A to B, and then to C. If it is now C, the plan has one write, back to A. If it is A,
//! the plan is empty, which is why an undo that was cut off can be run again. If it is D, the title is in the way.

mod items;
mod refs;

use serde_json::Value;

use crate::audit::{self, Entry};
use crate::failure::Result;
use crate::model::{Item, Tool};
use crate::pipeline::Undoer;
use crate::receipts::{Confirmation, Receipt};
use crate::text;

/// Where the bodies of the undo's requests wait. An approval is bound to the name of such a file.
const BODIES: &str = "runtime/undo-bodies";
const BODY_SECONDS: u64 = 2 * 24 * 3600;

/// In the order in which they are written. A pull request can be reopened only while its branch is there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    RestoredRefs,
    Items,
    DeletedRefs,
}

#[derive(PartialEq)]
enum Way {
    Git(Vec<String>),
    Api {
        method: &'static str,
        route: String,
        body: Option<Value>,
    },
}

#[derive(PartialEq)]
struct Write {
    stage: Stage,
    /// Such as "close issue o/r#7".
    shown: String,
    way: Way,
}

#[derive(Default, PartialEq)]
pub struct Plan {
    writes: Vec<Write>,
    /// What somebody has changed since. Its writes are in the plan, for `--force`.
    pub in_the_way: Vec<String>,
    /// What cannot be taken back.
    pub stays: Vec<String>,
    /// The full names of the refs that it answers for.
    pub refs: Vec<String>,
    /// What an earlier run of the same undo has closed.
    closed_earlier: Vec<Item>,
    /// The items that the writes themselves have made.
    made: Vec<Item>,
    /// The tags of the releases among those, whose ids gh does not show.
    released: Vec<Value>,
}

/// One change of one thing.
struct Move<T> {
    before: T,
    after: T,
    /// It is known to have been made, and was not only attempted.
    is_sure: bool,
}

#[derive(Debug, PartialEq)]
enum Standing {
    /// It is as it was.
    Untouched,
    /// It goes back to how it was before the move at this index.
    Restore(usize),
    ChangedSince,
}

/// Applies the rule in this module's header to one thing. `moves` are oldest first.
fn compare<T: PartialEq>(now: &T, moves: &[Move<T>]) -> Standing {
    if moves.first().is_none_or(|first| first.before == *now) {
        return Standing::Untouched;
    }

    let (mut value, mut standing) = (now, Standing::Untouched);
    for (index, change) in moves.iter().enumerate().rev() {
        if change.before == change.after {
            continue;
        }
        if *value == change.after {
            (value, standing) = (&change.before, Standing::Restore(index));
        } else if change.is_sure && *value != change.before {
            return Standing::ChangedSince;
        }
    }
    standing
}

impl Plan {
    /// `entries` are oldest first, and each has a receipt. `name` is what the user called them.
    pub fn make(undoer: &Undoer, name: &str, entries: &[Entry]) -> Result<Self> {
        let receipts = entries
            .iter()
            .filter_map(|entry| Some((entry, entry.receipt.as_ref()?)));
        let receipts: Vec<(&Entry, &Receipt)> = receipts.collect();

        let mut plan = Self::default();
        for entry in audit::with_receipts(undoer.agent.state()?, name)? {
            let earlier = entry
                .receipt
                .iter()
                .filter(|receipt| receipt.undoes.as_deref() == Some(name));
            for changed in earlier.flat_map(Receipt::changed_items) {
                if changed.new_state() == Some("closed") {
                    plan.closed_earlier.push(changed.item.clone());
                }
            }
        }
        for (entry, receipt) in &receipts {
            let is_push = entry.has_rule("git.push");
            if receipt.refs.is_empty()
                && receipt.items.is_empty()
                && !is_push
                && receipt.result != Confirmation::Failed
            {
                plan.leave(entry);
            }
        }
        plan.add_items(undoer, &receipts)?;
        plan.add_refs(undoer, &receipts)?;
        plan.writes.sort_by_key(|write| write.stage);
        plan.stays.dedup();
        Ok(plan)
    }

    /// For a write that no undo knows the way back from.
    fn leave(&mut self, entry: &Entry) {
        self.stays
            .push(format!("`{}`", text::shortened(&entry.command, 100)));
    }

    /// What it would do.
    pub fn shown(&self) -> Vec<String> {
        self.writes
            .iter()
            .map(|write| write.shown.clone())
            .collect()
    }

    /// Returns the id with which `undo` reverses it in turn. `undoes` is what the user called the thing to undo.
    pub fn carry_out(&self, undoer: &Undoer, undoes: &str) -> Result<Option<String>> {
        if self.writes.is_empty() {
            return Ok(None);
        }
        let state = undoer.agent.state()?;
        state.sweep(BODIES, BODY_SECONDS);

        let (mut calls, mut files) = (Vec::new(), Vec::new());
        for write in &self.writes {
            calls.push(match &write.way {
                Way::Git(args) => (Tool::Git, args.clone()),
                Way::Api {
                    method,
                    route,
                    body,
                } => {
                    let mut args = ["api", "--method", method, route]
                        .map(str::to_owned)
                        .to_vec();
                    if let Some(body) = body.as_ref().map(Value::to_string) {
                        let name = format!("{BODIES}/{}.json", &text::digest([route, &body])[..16]);
                        state.write_bytes(&name, body.as_bytes())?;
                        args.extend(["--input".to_owned(), text::from_os(state.path(&name))]);
                        files.push(name);
                    }
                    (Tool::Gh, args)
                }
            });
        }

        let id = undoer.make(&calls, undoes)?;
        for name in files {
            state.remove(&name);
        }
        Ok(Some(id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moves(values: &[(char, char)]) -> Vec<Move<char>> {
        let sure = |(before, after): &(char, char)| Move {
            before: *before,
            after: *after,
            is_sure: true,
        };
        values.iter().map(sure).collect()
    }

    #[test]
    fn a_chain_goes_back_to_its_start_from_wherever_an_earlier_undo_left_it() {
        let chain = moves(&[('a', 'b'), ('b', 'c')]);
        assert_eq!(
            ['a', 'b', 'c', 'x'].map(|now| compare(&now, &chain)),
            [
                Standing::Untouched,
                Standing::Restore(0),
                Standing::Restore(0),
                Standing::ChangedSince
            ]
        );
    }

    #[test]
    fn a_change_of_someone_elses_between_two_of_ours_is_in_the_way() {
        assert_eq!(
            compare(&'c', &moves(&[('a', 'b'), ('x', 'c')])),
            Standing::ChangedSince
        );
    }

    #[test]
    fn what_was_only_attempted_is_in_nobodys_way() {
        let attempt = [Move {
            before: 'a',
            after: 'b',
            is_sure: false,
        }];
        assert_eq!(
            ['b', 'x'].map(|now| compare(&now, &attempt)),
            [Standing::Restore(0), Standing::Untouched]
        );
    }
}
