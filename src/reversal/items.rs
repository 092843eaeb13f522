//! Putting items back: their fields as they were, a new comment deleted, a new issue or pull request closed.

use std::collections::btree_map::Entry::{Occupied, Vacant};
use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::{Move, Plan, Stage, Standing, Way, Write, compare};
use crate::audit::Entry;
use crate::failure::Result;
use crate::github::{Found, GitHub, comparable};
use crate::model::{Item, ItemKind};
use crate::pipeline::Undoer;
use crate::receipts::{ChangedItem, Confirmation, Deed, FieldChange, Receipt, texts};
use crate::state::State;

/// One item, and what was done to it, oldest first. With each goes whether it is known to have been done.
struct History<'a> {
    item: Item,
    changes: Vec<(&'a ChangedItem, bool)>,
}

impl History<'_> {
    fn has(&self, deed: Deed) -> bool {
        self.changes.iter().any(|(changed, _)| changed.deed == deed)
    }

    fn of_field(&self, field: &str) -> Vec<(&FieldChange, bool)> {
        let changes = self.changes.iter();
        changes
            .filter_map(|(changed, is_sure)| Some((changed.fields.get(field)?, *is_sure)))
            .collect()
    }

    /// What the last change of `field` made of it, if that is known.
    fn last_written(&self, field: &str) -> Option<Value> {
        let (change, _) = self.of_field(field).pop()?;
        change.after.clone()
    }
}

impl Plan {
    pub(super) fn add_items(
        &mut self,
        undoer: &Undoer,
        receipts: &[(&Entry, &Receipt)],
    ) -> Result<()> {
        let mut readers = BTreeMap::new();
        let mut histories: Vec<History> = Vec::new();

        let mut changes = Vec::new();
        for (entry, receipt) in receipts {
            let is_sure = receipt.result != Confirmation::Unseen;
            changes.extend(receipt.changed_items().map(|it| (*entry, it, is_sure)));
        }
        let all: Vec<&ChangedItem> = changes.iter().map(|(_, changed, _)| *changed).collect();

        for (position, (entry, changed, is_sure)) in changes.into_iter().enumerate() {
            let repository = changed.item.repository.as_ref();
            let Some(repository) = repository.filter(|_| changed.deed != Deed::Touched) else {
                self.leave(entry);
                continue;
            };
            let (github, login) = match readers.entry(repository) {
                Occupied(known) => known.into_mut(),
                Vacant(place) => place.insert(undoer.reader(repository)?),
            };

            let mut item = changed.item.clone();
            if item.number.is_none() && changed.deed == Deed::Made && item.kind != ItemKind::Release
            {
                let mut candidates = may_be_made_by(github, &login()?, entry, changed)?;
                let known = all.iter().map(|it| &it.item);
                let taken: Vec<&Item> = known.chain(histories.iter().map(|it| &it.item)).collect();
                candidates.retain(|it| !taken.iter().any(|item| item.is_same_as(it)));

                // Under `--as-me`, the operator may have written the same words. Nothing is deleted on a guess.
                let twins = all[position..].iter().filter(|it| is_twin(it, changed));
                if candidates.len() > twins.count() {
                    let command = crate::text::shortened(&entry.command, 100);
                    self.stays.push(format!(
                        "what `{command}` wrote, since there are several like it"
                    ));
                    continue;
                }
                item = candidates.into_iter().next().unwrap_or(item);
            }
            if item.number.is_none() {
                // A comment that is not among its parent's is gone already.
                if item.parent.is_none() {
                    self.leave(entry);
                }
                continue;
            }

            match histories.iter_mut().find(|it| it.item.is_same_as(&item)) {
                Some(history) => history.changes.push((changed, is_sure)),
                None => histories.push(History {
                    item,
                    changes: vec![(changed, is_sure)],
                }),
            }
        }

        for history in histories.iter().rev() {
            let reader = history
                .item
                .repository
                .as_ref()
                .and_then(|it| readers.get(it));
            let Some((github, _)) = reader else { continue };
            let now = github.item(&history.item)?;
            self.add_item(undoer.agent.state()?, history, now);
        }
        let new = all.iter().filter(|changed| changed.deed == Deed::Made);
        self.released = new
            .filter_map(|it| it.fields.get("tag_name")?.after.clone())
            .collect();
        let made = histories.iter().filter(|history| history.has(Deed::Made));
        self.made = made.map(|history| history.item.clone()).collect();
        if !self.made.is_empty() && self.writes.iter().any(|write| write.stage == Stage::Items) {
            self.stays.push("any mail that GitHub has sent".to_owned());
        }
        Ok(())
    }

    fn add_item(&mut self, state: &State, history: &History, now: Option<Found>) {
        let Some(now) = now else {
            if !history.has(Deed::Made) {
                self.stays.push(format!("the deletion of {}", history.item));
            }
            return;
        };

        let item = &now.item;
        if history.has(Deed::Merged)
            || history.has(Deed::Queued)
            || (now.is_merged && history.has(Deed::Made))
        {
            self.stays.push(match now.is_merged {
                true => format!(
                    "the merge of {item}; `gh pr revert` opens a pull request that reverses it"
                ),
                false => {
                    format!("the order to merge {item}; `gh pr merge --disable-auto` withdraws it")
                }
            });
        }

        if history.has(Deed::Made) {
            self.withdraw(history, &now);
        } else {
            self.restore(state, history, &now);
        }
    }

    /// Plans to close or delete an item that the agent made.
    fn withdraw(&mut self, history: &History, now: &Found) {
        let item = &now.item;
        let (verb, method, body) = match item.kind {
            ItemKind::Release => {
                return self
                    .stays
                    .push(format!("{item}; `gh release delete` removes it"));
            }
            kind if kind.is_comment() => ("delete", "DELETE", None),
            _ if !now.is_open() => return,
            ItemKind::Issue => (
                "close",
                "PATCH",
                Some(json!({"state": "closed", "state_reason": "not_planned"})),
            ),
            _ => ("close", "PATCH", Some(json!({"state": "closed"}))),
        };

        // If it was left closed, someone else has opened it again.
        if history
            .last_written("state")
            .is_some_and(|state| state == "closed")
            || self
                .closed_earlier
                .iter()
                .any(|closed| closed.is_same_as(item))
        {
            self.in_the_way.push(format!("the state of {item}"));
        }
        for field in ["title", "body"] {
            let written = history.last_written(field);
            let is = now.fields.get(field).map(|value| comparable(field, value));
            if written.zip(is).is_some_and(|(written, is)| written != is) {
                self.in_the_way.push(format!("the {field} of {item}"));
            }
        }
        self.add_write(format!("{verb} {item}"), method, item, body);
    }

    /// Plans to put back the fields of an item that was there before.
    fn restore(&mut self, state: &State, history: &History, now: &Found) {
        let item = &now.item;
        let mut fields = BTreeSet::new();
        for (changed, _) in &history.changes {
            if changed.deed == Deed::Changed {
                fields.extend(changed.fields.keys());
            }
        }

        let mut wanted = Map::new();
        for field in fields {
            if let Some(value) = self.earlier_value(state, history, now, field) {
                wanted.insert(field.clone(), value);
            }
        }
        // GitHub takes a reason only along with a state.
        if wanted
            .get("state")
            .or(now.fields.get("state"))
            .is_some_and(|it| it != "closed")
        {
            wanted.remove("state_reason");
        }
        wanted.retain(|field, value| {
            field != "state_reason" || (*value != "" && *value != "reopened")
        });

        // Labels and assignees go by the route of an issue, since that of a pull request takes neither.
        let as_issue = Item {
            kind: ItemKind::Issue,
            ..item.clone()
        };
        let (members, others) = wanted.into_iter().partition(|(_, value)| value.is_array());
        for (at, body) in [(item, others), (&as_issue, members)] {
            let body: Map<String, Value> = body;
            let names: Vec<&str> = body
                .keys()
                .map(String::as_str)
                .filter(|it| *it != "state_reason")
                .collect();
            let shown = match (&names[..], body.get("state").and_then(Value::as_str)) {
                ([], _) => continue,
                ([_], Some("open")) => format!("reopen {item}"),
                ([_], Some(_)) => format!("close {item} again"),
                _ => format!("put back the {} of {item}", names.join(", ")),
            };
            let method = if item.kind == ItemKind::Review {
                "PUT"
            } else {
                "PATCH"
            };
            self.add_write(shown, method, at, Some(body.into()));
        }
    }

    /// What one field has to become. `None` if it stays as it is.
    fn earlier_value(
        &mut self,
        state: &State,
        history: &History,
        now: &Found,
        field: &str,
    ) -> Option<Value> {
        let described = format!("the {field} of {}", now.item);
        let mut earlier = Vec::new();
        let mut moves = Vec::new();
        for (change, is_sure) in history.of_field(field) {
            let (Some(before), Some(after)) =
                (texts::whole_before(change, state), change.after.clone())
            else {
                self.stays.extend(
                    is_sure.then(|| format!("{described}, whose earlier value is not known")),
                );
                return None;
            };
            moves.push(Move {
                before: comparable(field, &before),
                after,
                is_sure,
            });
            earlier.push(before);
        }

        let is = now.fields.get(field)?;
        if let Value::Array(members) = is {
            let members = without_our_changes(members, &moves, &earlier);
            return (comparable(field, &members) != comparable(field, is)).then_some(members);
        }

        match compare(&comparable(field, is), &moves) {
            Standing::Untouched => None,
            _ if field == "state" && now.is_merged => {
                self.stays
                    .push(format!("{described}, which has been merged since"));
                None
            }
            Standing::Restore(index) => Some(earlier.swap_remove(index)),
            // It follows the state, which is in the way or not by itself.
            Standing::ChangedSince if field == "state_reason" => Some(earlier.swap_remove(0)),
            Standing::ChangedSince => {
                self.in_the_way.push(described);
                Some(earlier.swap_remove(0))
            }
        }
    }

    fn add_write(&mut self, shown: String, method: &'static str, item: &Item, body: Option<Value>) {
        self.writes.extend(item.route().map(|route| Write {
            stage: Stage::Items,
            shown,
            way: Way::Api {
                method,
                route,
                body,
            },
        }));
    }
}

/// Whether `list`, which is in the form of [`comparable`], has `name` in any case.
fn has(list: &Value, name: &Value) -> bool {
    let name = name.as_str().map(str::to_lowercase);
    let mut members = list.as_array().into_iter().flatten();
    members.any(|member| member.as_str() == name.as_deref())
}

/// The labels or assignees `now`, with `moves` taken back. They are merged, as lines of text are: what others have
/// added or removed since stays so. `earlier` has each move's `before` as it was spelled.
fn without_our_changes(now: &[Value], moves: &[Move<Value>], earlier: &[Value]) -> Value {
    let mut members = now.to_vec();
    for (change, spelled) in moves.iter().zip(earlier).rev() {
        members.retain(|name| has(&change.before, name) || !has(&change.after, name));
        for name in spelled.as_array().into_iter().flatten() {
            if !has(&change.after, name) && !members.contains(name) {
                members.push(name.clone());
            }
        }
    }
    members.into()
}

/// Whether both have made an item with one text in one place, and neither has shown its id.
fn is_twin(one: &ChangedItem, other: &ChangedItem) -> bool {
    let text =
        |changed: &ChangedItem| Vec::from_iter(changed.fields.values().map(|it| it.after.clone()));
    one.deed == Deed::Made && one.item == other.item && text(one) == text(other)
}

/// The items that a write may have made without showing an id: the agent's, with that text, from about that time.
fn may_be_made_by(
    github: &GitHub,
    login: &str,
    entry: &Entry,
    changed: &ChangedItem,
) -> Result<Vec<Item>> {
    /// A write has been made within this long of its entry.
    const LATEST_SECONDS: u64 = 600;

    let time = entry.seconds();
    let latest = crate::context::timestamp(time + LATEST_SECONDS);
    let mut siblings = github.siblings(&changed.item)?;
    siblings.retain(|sibling| {
        let is_too_late = sibling
            .created
            .as_ref()
            .is_some_and(|created| *created > latest);
        sibling.is_by(login) && changed.has_made(sibling, time) && !is_too_late
    });
    Ok(siblings.into_iter().map(|found| found.item).collect())
}
