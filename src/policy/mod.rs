//! Findings, the manifest and the organisation's rules in; a verdict out.
//!
//! A verdict takes two steps. First come the findings that exist only because of what the manifest says: `classify`
//! reports that a push would force `main`, and here that becomes `git.push.protected-branch`. Then each finding gets a
//! [`Ruling`], from the organisation or else from the [`Table`]. The strictest wins, so one more finding never loosens.

mod branches;
mod key;
mod organisation;
mod presets;
mod scope;
mod table;
#[cfg(test)]
mod tests;
mod transfers;
mod verdict;

use std::cell::OnceCell;
use std::cmp::Reverse;

pub use key::{Key, Section};
use manifest_schema::{Class, Decision, Manifest};
pub use organisation::Organisation;
pub use presets::by_default;
pub use table::Table;
use table::{Entry, Source};
pub use verdict::{Decider, Ruling, Verdict};

use crate::classify::{Assessment, Facts, Finding, Rule, gh};
use crate::model::{Stakes, Tool};

pub struct Policy<'a> {
    pub manifest: &'a Manifest,
    /// The manifest's table. It is made when first needed, since a read needs none.
    pub table: &'a OnceCell<Table>,
    /// Where the manifest is, for messages.
    pub source: String,
    pub organisations: &'a [Organisation],
    /// `run --approvals full`
    pub full_approvals: bool,
    /// Without one, git would log in as the operator.
    pub has_agent: bool,
    /// `github.repositories`, in lowercase and with `origin` written out.
    pub repositories: Option<Vec<String>>,
    /// For the questions that only some manifests raise, such as which branch is a remote's default.
    pub facts: &'a dyn Facts,
}

impl Policy<'_> {
    /// Adds the policy's own findings to `assessment`, and rules on them all.
    pub fn decide(&self, assessment: &mut Assessment) -> Verdict {
        self.admit_extensions(assessment);

        let classified = assessment.findings.len();
        self.protect_branches(assessment);
        self.check_transfers(assessment);

        // These are about the same remote as the transfer that they come from.
        let (found, added) = assessment.findings.split_at_mut(classified);
        let remote = found.iter().find_map(|it| it.target.hosted_repository());
        for finding in added {
            finding.target.repository = remote.cloned();
        }

        self.check_scope(assessment);

        let findings = assessment.findings.iter();
        let mut rulings: Vec<Ruling> = findings.map(|it| self.rule_on(it, assessment)).collect();
        rulings.sort_by_key(|ruling| Reverse((ruling.decision, ruling.finding.rule.class)));
        Verdict { rulings }
    }

    /// Whether a finding of this rule would stop a command.
    pub fn stops(&self, rule: &'static Rule) -> bool {
        self.decision_on(&Finding::new(rule)) != Decision::Allow
    }

    pub fn decision_on(&self, finding: &Finding) -> Decision {
        self.rule_on(finding, &Assessment::default()).decision
    }

    /// A word that gh takes for an extension is blocked, unless the manifest names it or it is only a typing mistake.
    fn admit_extensions(&self, assessment: &mut Assessment) {
        let findings = assessment.findings.iter_mut();
        for finding in findings.filter(|it| it.rule == &gh::rules::EXTENSION) {
            if self.on_extension(finding).is_some() {
                let name = finding.extension.take();
                *finding = Finding::new(&gh::rules::NAMED_EXTENSION);
                finding.extension = name;
                assessment.needs.account = true;
                assessment.needs.runs_extension = true;
            } else if finding.is_recoverable() {
                *finding = Finding::new(&gh::rules::UNKNOWN_COMMAND).staking(Stakes::Nothing);
            }
        }
    }

    /// What `git.extensions` or `github.extensions` says of the extension that a finding runs.
    fn on_extension(&self, finding: &Finding) -> Option<Decision> {
        let named = Section::of(finding.rule).extensions(self.manifest);
        key::named_in(named, finding.extension.as_ref()?)
    }

    fn rule_on(&self, finding: &Finding, assessment: &Assessment) -> Ruling {
        let ruling = |decision, decider, basis: &str| Ruling {
            finding: finding.clone(),
            decision,
            kind: None,
            decider,
            basis: basis.to_owned(),
        };

        for organisation in self.organisations {
            if let Some((basis, kind)) = organisation.denial(finding, assessment) {
                let denial = ruling(Decision::Deny, Decider::Organisation, &basis);
                return Ruling { kind, ..denial };
            }
        }

        match (finding.rule.class, finding.rule.fixed) {
            (Class::Read, _) => ruling(Decision::Allow, Decider::Nobody, ""),
            (Class::Blocked, governed_by) => {
                let basis = "no setting allows this; run it yourself, outside the agent";
                ruling(
                    Decision::Deny,
                    Decider::Nobody,
                    governed_by.unwrap_or(basis),
                )
            }
            // Nobody needs the `main` of a scratch repository protected.
            (_, Some(governed_by)) if !finding.is_recoverable() => {
                ruling(Decision::Deny, Decider::Nobody, governed_by)
            }
            _ => self.rule_by_table(finding),
        }
    }

    fn rule_by_table(&self, finding: &Finding) -> Ruling {
        let (kind, entry) = self.entry_for(finding);
        let rule = kind.unwrap_or(finding.rule);

        // An extension's name comes after its rule's id, and before every wider key.
        let section = Section::of(rule);
        let (table, name) = match (&finding.extension, entry.key) {
            (_, Key::Rule(section, id)) => (format!("{section}.policy.rules"), id),
            (Some(name), _) => (format!("{section}.extensions"), name.as_str()),
            (None, _) => (format!("{section}.policy.rules"), rule.id),
        };
        let (decision, key, source) = match self.on_extension(finding) {
            Some(decision) if !matches!(entry.key, Key::Rule(..)) => {
                (decision, format!("{table}.{name}"), Source::Manifest)
            }
            _ => (entry.decision, entry.key.to_string(), entry.source),
        };

        let setting = match entry.key {
            // Naming this key would invite a change that also unlocks `gh repo delete`.
            Key::Class(Section::GitHub, class)
                if rule.tool() != Some(Tool::Gh) && key == entry.key.to_string() =>
            {
                format!("{class} commands are set to {decision}")
            }
            _ => format!("{key} is {decision}"),
        };
        let file = &self.source;
        let advice =
            format!("{setting}; the line `{name}: allow` under {table} in {file} allows just this");
        let basis = match source {
            Source::Preset(preset) => {
                format!("{key} is {decision} in the preset {preset} of {file}")
            }
            Source::Manifest | Source::Default => format!("{key} is {decision} in {file}"),
        };

        Ruling {
            finding: finding.clone(),
            decision: match decision {
                Decision::Ask if self.full_approvals => Decision::Allow,
                decision => decision,
            },
            kind,
            decider: Decider::Key { name: key, advice },
            basis,
        }
    }

    /// The entry that decides a finding, with its kind if the entry is that one's.
    fn entry_for(&self, finding: &Finding) -> (Option<&'static Rule>, Entry) {
        let table = self.table.get_or_init(|| Table::of(self.manifest));
        let of_rule = table.entry(finding.rule, finding.is_recoverable());

        let of_kind = finding.narrower.map(|kind| table.entry(kind, false));
        match of_kind {
            Some(of_kind) if of_kind.source != Source::Default && !of_kind.yields_to(of_rule) => {
                (finding.narrower, of_kind)
            }
            _ => (None, of_rule),
        }
    }
}
