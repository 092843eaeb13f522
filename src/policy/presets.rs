//! The decisions that are built in: each preset's, and those that hold under any manifest.
//!
//! A preset's other keys, such as `github.repositories`, are filled in by `Manifest`.

use manifest_schema::Decision::{self, Allow, Ask, Deny};
use manifest_schema::{Class, Preset};

use super::key::Key;
use super::key::Section::{Git, GitHub};
use crate::classify::{Effect, Rule, narrower, outgoing};

type Keys = &'static [(Key, Decision)];

/// Whatever is discarded is saved first, so no preset stops that.
const EVERY_PRESET: Keys = &[
    (Key::Effect(Effect::Discard), Allow),
    (Key::Recoverable, Allow),
];

const SOLO: Keys = &[
    (Key::Class(GitHub, Class::Destructive), Ask),
    (Key::Class(GitHub, Class::Unknown), Ask),
    (Key::Rule(GitHub, "gh.pr.merge.delete-branch"), Allow),
    (Key::Rule(GitHub, "gh.others-work"), Ask),
    (Key::Rule(GitHub, "gh.bulk"), Ask),
    (Key::Rule(Git, "git.push.merged"), Ask),
];

/// These come on top of [`SOLO`].
const CONTRIBUTOR: Keys = &[
    (Key::Rule(GitHub, "scope.repository"), Ask),
    (Key::Rule(GitHub, "gh.pr.merge"), Ask),
    (Key::Rule(GitHub, "gh.pr.approve"), Ask),
    (Key::Rule(GitHub, "gh.workflow.run"), Ask),
    (Key::Effect(Effect::Releases), Ask),
    (Key::Rule(Git, "git.push.to-protected"), Deny),
    (Key::Rule(Git, "git.push.tag"), Ask),
    (Key::Rule(Git, "git.hooks.skip"), Ask),
];

const REVIEWER: Keys = &[
    (Key::Class(GitHub, Class::Write), Deny),
    (Key::Class(GitHub, Class::Unknown), Deny),
    (Key::Rule(GitHub, "gh.comment"), Allow),
    (Key::Rule(GitHub, "gh.others-work"), Deny),
    (Key::Rule(GitHub, "gh.local"), Allow),
    (Key::Class(Git, Class::Write), Allow),
    (Key::Class(Git, Class::Destructive), Ask),
    (Key::Class(Git, Class::Unknown), Ask),
    (Key::Rule(Git, "git.push"), Deny),
];

pub(super) fn keys(preset: Preset) -> Vec<(Key, Decision)> {
    match preset {
        Preset::Solo => [EVERY_PRESET, SOLO].concat(),
        Preset::Contributor => [EVERY_PRESET, SOLO, CONTRIBUTOR].concat(),
        Preset::Reviewer => [EVERY_PRESET, REVIEWER].concat(),
    }
}

/// The decision on a rule that no key covers.
pub fn by_default(rule: &Rule) -> Decision {
    // These are ordinary work, unless someone has said otherwise.
    let ordinary = [
        &narrower::TO_PROTECTED,
        &narrower::HOOKS_SKIP,
        &narrower::PUSH_TAG,
    ];
    if ordinary.contains(&rule) || narrower::LOOKED_UP.contains(&rule) {
        return Allow;
    }
    // A push that is too large to search is no sign of a mistake.
    if narrower::is_hazard(rule) || rule == &outgoing::UNSCANNED {
        return Ask;
    }

    match rule.class {
        Class::Read | Class::Write => Allow,
        Class::Destructive | Class::Admin | Class::Unknown | Class::Blocked => Deny,
    }
}
