//! The keys of a manifest that hold a decision, and which of them cover a rule.

use std::collections::BTreeMap;
use std::fmt;

use manifest_schema::{Class, Decision, Line, Manifest};

use crate::classify::{Effect, Rule, narrower, shell};
use crate::model::Tool;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Git,
    GitHub,
}

impl Section {
    /// Where a rule is usually written. Deleting files belongs with git, and whatever leaves the machine with GitHub.
    pub fn of(rule: &Rule) -> Self {
        if rule.tool() == Some(Tool::Git) || shell::rules::ALL.contains(&rule) {
            Self::Git
        } else {
            Self::GitHub
        }
    }

    /// The decisions on extensions, by their names.
    pub(super) fn extensions(self, manifest: &Manifest) -> &BTreeMap<Line, Decision> {
        match self {
            Self::Git => &manifest.git.extensions,
            Self::GitHub => &manifest.github.extensions,
        }
    }
}

impl fmt::Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Git => "git",
            Self::GitHub => "github",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Key {
    /// A rule's id under `rules`.
    Rule(Section, &'static str),
    Effect(Effect),
    Recoverable,
    Class(Section, Class),
}

impl Key {
    /// The keys that cover `rule`, the narrowest first. Those of one group rank alike, and the strictest counts.
    /// A narrower id is covered by its own key alone, since the rule beside it answers to the wider ones.
    pub fn covering(rule: &Rule, is_recoverable: bool) -> Vec<Vec<Self>> {
        let is_gits = rule.tool() == Some(Tool::Git);
        // An id counts in either section, but first in that of its own tool.
        let sections = match is_gits {
            true => [Section::Git, Section::GitHub],
            false => [Section::GitHub, Section::Git],
        };
        let mut groups = Vec::from(sections.map(|section| vec![Self::Rule(section, rule.id)]));
        // No class decides on an edit of a file, so none does on a delete that is saved either.
        if narrower::ALL.contains(&rule) || rule == &shell::rules::REMOVE {
            return groups;
        }

        groups.push(rule.effects.iter().copied().map(Self::Effect).collect());
        if is_recoverable {
            groups.push(vec![Self::Recoverable]);
        }
        if is_gits {
            groups.push(vec![Self::Class(Section::Git, rule.class)]);
        }
        groups.push(vec![Self::Class(Section::GitHub, rule.class)]);
        groups
    }

    /// What the manifest itself has at this key.
    pub(super) fn value_in(self, manifest: &Manifest) -> Option<Decision> {
        let (git, github) = (&manifest.git.policy, &manifest.github.policy);
        match self {
            Self::Rule(Section::Git, id) => named_in(&git.rules, id),
            Self::Rule(Section::GitHub, id) => named_in(&github.rules, id),
            Self::Effect(Effect::Force) => git.force,
            Self::Effect(Effect::Rewrite) => git.rewrite,
            Self::Effect(Effect::Discard) => git.discard,
            Self::Effect(Effect::Delete) => git.delete,
            Self::Effect(Effect::ForcePush) => git.force_push,
            Self::Effect(Effect::DeleteRemoteRef) => git.delete_remote_ref,
            Self::Effect(Effect::Releases) => github.releases,
            Self::Recoverable => git.recoverable,
            Self::Class(Section::Git, Class::Write) => git.write,
            Self::Class(Section::Git, Class::Destructive) => git.destructive,
            Self::Class(Section::Git, Class::Admin) => git.admin,
            Self::Class(Section::Git, Class::Unknown) => git.unknown,
            Self::Class(Section::GitHub, Class::Write) => github.write,
            Self::Class(Section::GitHub, Class::Destructive) => github.destructive,
            Self::Class(Section::GitHub, Class::Admin) => github.admin,
            Self::Class(Section::GitHub, Class::Unknown) => github.unknown,
            Self::Class(_, Class::Read | Class::Blocked) => None,
        }
    }
}

/// As it is written in a manifest.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rule(section, id) => write!(f, "{section}.policy.rules.{id}"),
            Self::Effect(effect) => f.write_str(effect.key()),
            Self::Recoverable => f.write_str("git.policy.recoverable"),
            Self::Class(section, class) => write!(f, "{section}.policy.{class}"),
        }
    }
}

pub(super) fn named_in(decisions: &BTreeMap<Line, Decision>, name: &str) -> Option<Decision> {
    let (_, decision) = decisions.iter().find(|(key, _)| &***key == name)?;
    Some(*decision)
}
