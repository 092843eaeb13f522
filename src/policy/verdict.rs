//! What the policy has decided about a command, and why.

use manifest_schema::Decision;

use crate::classify::{Finding, Rule};

/// The decision on one finding, and what made it so.
pub struct Ruling {
    pub finding: Finding,
    pub decision: Decision,
    /// The finding's kind, if that has decided in the place of its rule.
    pub kind: Option<&'static Rule>,
    pub decider: Decider,
    /// Such as "github.policy.destructive is deny in agent.yaml".
    pub basis: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Decider {
    /// A key of the manifest or its preset. The advice says how the operator could change it.
    Key {
        name: String,
        advice: String,
    },
    Organisation,
    /// No setting has a say.
    Nobody,
}

impl Ruling {
    /// What was decided on.
    pub fn rule(&self) -> &'static Rule {
        self.kind.unwrap_or(self.finding.rule)
    }

    pub fn reason(&self) -> &str {
        self.kind.map_or(self.finding.reason(), |kind| kind.reason)
    }

    pub fn instead(&self) -> Option<&str> {
        self.kind
            .map_or(self.finding.instead(), |kind| kind.instead)
    }

    /// What the operator needs to know about a ruling that stops a command.
    pub fn for_operator(&self) -> String {
        match &self.decider {
            Decider::Key { advice, .. } => advice.clone(),
            Decider::Organisation | Decider::Nobody => self.basis.clone(),
        }
    }
}

/// The rulings on a command, the strictest and most severe first.
pub struct Verdict {
    pub rulings: Vec<Ruling>,
}

impl Verdict {
    pub fn decision(&self) -> Decision {
        self.rulings
            .first()
            .map_or(Decision::Allow, |ruling| ruling.decision)
    }

    /// The rulings that stand in the command's way.
    pub fn obstacles(&self) -> impl Iterator<Item = &Ruling> {
        self.rulings
            .iter()
            .filter(|ruling| ruling.decision != Decision::Allow)
    }
}
