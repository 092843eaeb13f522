//! An organisation's rules, which can only deny and which win over everything else.

use manifest_schema::{Class, Denials, Line};
use wildmatch::WildMatch;

use super::scope::first_outside;
use crate::classify::{Assessment, Canonical, Finding, Rule, scope};

pub struct Organisation {
    pub file: String,
    pub deny: Denials,
    /// The only repositories that may be written to, in lowercase.
    pub repositories: Option<Vec<String>>,
}

impl Organisation {
    /// Why it denies a finding, and the finding's kind if it is for that.
    pub(super) fn denial(
        &self,
        finding: &Finding,
        assessment: &Assessment,
    ) -> Option<(String, Option<&'static Rule>)> {
        let (what, kind) = match self.denied(finding, assessment) {
            Some(what) => (what, None),
            None => (self.denied_by_id(finding.narrower?)?, finding.narrower),
        };
        let basis = format!("the organisation denies {what} in {}", self.file);
        Some((basis, kind))
    }

    fn denied_by_id(&self, rule: &Rule) -> Option<String> {
        let mut patterns = self.deny.rules.iter();
        let pattern = patterns.find(|pattern| WildMatch::new(pattern).matches(rule.id))?;
        Some(format!("the rule {pattern}"))
    }

    fn denied(&self, finding: &Finding, assessment: &Assessment) -> Option<String> {
        let rule = finding.rule;
        if rule.class != Class::Read && self.deny.classes.contains(&rule.class) {
            return Some(format!("the class {}", rule.class));
        }
        if let Some(denied) = self.denied_by_id(rule) {
            return Some(denied);
        }
        if let Some(patterns) = &self.repositories
            && rule == &scope::OUTSIDE
            && first_outside(assessment, patterns).is_some()
        {
            return Some("writes outside its repositories".to_owned());
        }

        let is_run = |pattern: &&Line| assessment.commands.iter().any(|it| covers(pattern, it));
        let pattern = self.deny.commands.iter().find(is_run)?;
        Some(format!("`{pattern}`"))
    }
}

/// A pattern starts with the command's own words. Each further word must match one of its arguments, in any order.
fn covers(pattern: &str, command: &Canonical) -> bool {
    let mut wanted = pattern.split_whitespace();
    let family_fits = command.family.split(' ').all(|word| {
        wanted
            .next()
            .is_none_or(|wanted| WildMatch::new(wanted).matches(word))
    });
    family_fits
        && wanted
            .filter(|wanted| *wanted != "*")
            .map(WildMatch::new)
            .all(|wanted| command.words.iter().any(|word| wanted.matches(word)))
}
