//! One table from rule to decision, into which the preset and the manifest's own keys are folded.
//!
//! A rule's decision is that of the narrowest key that covers it: its id or an effect, then `recoverable`, then its
//! class. At each key the manifest comes before its preset. So under `preset: contributor` with `rules: {gh.pr.merge:
//! allow}`, a merge is allowed, a release still asks, and a commit is allowed by default.

use std::collections::HashMap;

use manifest_schema::{Decision, Manifest, Preset};

use super::key::{Key, Section};
use super::presets;
use crate::classify::{self, Rule, narrower};

/// A decision, and where it is written.
#[derive(Debug, Clone, Copy)]
pub struct Entry {
    pub decision: Decision,
    pub key: Key,
    pub source: Source,
}

impl Entry {
    /// A preset asks in order to be more careful. That must not turn the manifest's `write: deny` into a question.
    pub(super) fn yields_to(self, wider: Self) -> bool {
        let is_presets_question =
            matches!(self.source, Source::Preset(_)) && self.decision == Decision::Ask;
        is_presets_question && wider.source == Source::Manifest && wider.decision == Decision::Deny
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Manifest,
    Preset(Preset),
    /// No key is set.
    Default,
}

struct Row {
    if_lost: Entry,
    if_recoverable: Entry,
}

pub struct Table(HashMap<&'static str, Row>);

impl Table {
    pub fn of(manifest: &Manifest) -> Self {
        let keys = Keys {
            manifest,
            of_preset: manifest.preset.map(presets::keys).unwrap_or_default(),
        };

        let mut rows = HashMap::new();
        for rule in classify::all_rules() {
            let row = Row {
                if_lost: keys.deciding(rule, false),
                if_recoverable: keys.deciding(rule, true),
            };
            rows.insert(rule.id, row);
        }
        Self(rows)
    }

    pub fn entry(&self, rule: &Rule, is_recoverable: bool) -> Entry {
        match self.0.get(rule.id) {
            Some(row) if is_recoverable => row.if_recoverable,
            Some(row) => row.if_lost,
            None => default_entry(rule),
        }
    }
}

/// All the keys that are set.
struct Keys<'a> {
    manifest: &'a Manifest,
    of_preset: Vec<(Key, Decision)>,
}

impl Keys<'_> {
    fn deciding(&self, rule: &Rule, is_recoverable: bool) -> Entry {
        let covering = Key::covering(rule, is_recoverable);
        let own = narrowest(&covering, |key| self.own(key));
        let folded = narrowest(&covering, |key| self.own(key).or(self.of_preset(key)));

        match (own, folded) {
            // An id may be written in either section, so the two need not be the same key.
            (Some(own), _) if matches!(own.key, Key::Rule(..)) => own,
            (Some(own), Some(folded)) if folded.yields_to(own) => own,
            (_, folded) => folded.unwrap_or_else(|| default_entry(rule)),
        }
    }

    fn own(&self, key: Key) -> Option<Entry> {
        Some(Entry {
            decision: key.value_in(self.manifest)?,
            key,
            source: Source::Manifest,
        })
    }

    fn of_preset(&self, key: Key) -> Option<Entry> {
        let (_, decision) = self.of_preset.iter().find(|(set, _)| *set == key)?;
        Some(Entry {
            decision: *decision,
            key,
            source: Source::Preset(self.manifest.preset?),
        })
    }
}

/// The strictest entry of the first group that has any.
fn narrowest(groups: &[Vec<Key>], entry_at: impl Fn(Key) -> Option<Entry>) -> Option<Entry> {
    groups.iter().find_map(|group| {
        let entries = group.iter().filter_map(|key| entry_at(*key));
        entries.max_by_key(|entry| entry.decision)
    })
}

fn default_entry(rule: &Rule) -> Entry {
    let key = match narrower::ALL.contains(&rule) {
        true => Key::Rule(Section::of(rule), rule.id),
        false => Key::Class(Section::GitHub, rule.class),
    };
    Entry {
        decision: presets::by_default(rule),
        key,
        source: Source::Default,
    }
}
