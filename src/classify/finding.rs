//! One thing that a command would do.

use manifest_schema::Class;

use super::{Effect, Rule};
use crate::model::{Stakes, Target};

/// How many descriptions of what is at stake one finding keeps.
const MAX_DESCRIPTIONS: usize = 5;

#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub rule: &'static Rule,
    /// The rule's reason, said about this very command.
    detail: Option<String>,
    /// Takes the place of the rule's advice, where that does not fit this command.
    advice: Option<String>,
    /// The name of the extension that it runs, for `git.extensions` or `github.extensions`.
    pub extension: Option<String>,
    /// What sets it apart from other findings of its rule. In an assessment this is always a kind.
    pub narrower: Option<&'static Rule>,
    pub target: Target,
    /// Set for every destructive and unknown finding, and for an admin one in a scratch repository.
    pub stakes: Option<Stakes>,
    /// In a person's words, such as "branch zz, 2 commits found nowhere else: …".
    pub at_stake: Vec<String>,
}

impl Finding {
    /// Until a classifier has looked, all is taken to be lost that is not saved as a matter of course.
    pub fn new(rule: &'static Rule) -> Self {
        let stakes = match rule.class {
            Class::Destructive if rule.effects.contains(&Effect::Discard) => Some(Stakes::Saved),
            Class::Destructive | Class::Unknown => Some(Stakes::Lost),
            _ => None,
        };
        Self {
            rule,
            detail: None,
            advice: None,
            extension: None,
            narrower: None,
            target: Target::default(),
            stakes,
            at_stake: Vec::new(),
        }
    }

    pub fn because(mut self, detail: impl Into<String>) -> Self {
        self.detail = Some(super::with_gaps_shown(&detail.into()));
        self
    }

    pub fn advising(mut self, advice: impl Into<String>) -> Self {
        self.advice = Some(advice.into());
        self
    }

    pub fn on(mut self, target: Target) -> Self {
        self.target = target;
        self
    }

    pub fn staking(mut self, stakes: Stakes) -> Self {
        self.stakes = Some(stakes);
        self
    }

    pub fn describing(mut self, at_stake: impl IntoIterator<Item = String>) -> Self {
        for description in at_stake {
            if self.at_stake.len() < MAX_DESCRIPTIONS && !self.at_stake.contains(&description) {
                self.at_stake.push(description);
            }
        }
        self
    }

    pub fn narrowed(mut self, id: Option<&'static Rule>) -> Self {
        self.narrower = id;
        self
    }

    pub fn reason(&self) -> &str {
        self.detail.as_deref().unwrap_or(self.rule.reason)
    }

    /// A safe way to the same end.
    pub fn instead(&self) -> Option<&str> {
        self.advice.as_deref().or(self.rule.instead)
    }

    pub fn is_recoverable(&self) -> bool {
        self.stakes.is_some_and(Stakes::is_recoverable)
    }

    /// Whether every policy decides on the two alike, so that one finding can stand for both.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.rule == other.rule
            && self.extension == other.extension
            && self.narrower == other.narrower
            && self.is_recoverable() == other.is_recoverable()
            && self.target.hosted_repository() == other.target.hosted_repository()
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.stakes = self.stakes.max(other.stakes);
        self.target.merge(other.target);
        if !other.at_stake.is_empty() {
            *self = self.clone().describing(other.at_stake);
        }
    }
}
