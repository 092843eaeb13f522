//! A secret that a call would send, and the finding that says so. The finding never holds the secret.

use secrecy::ExposeSecret;

use super::known::{self, Sensitivity, SourceFile};
use super::scanner::{Match, Scanner};
use crate::classify::{Assessment, Finding, Rule, narrower, outgoing};
use crate::secrets::shapes;
use crate::text;

pub struct Leak {
    /// `secret.credential`, `secret.exposed` or `secret.suspected`.
    pub rule: &'static Rule,
    /// Such as "the value of API_KEY from .env".
    pub what: String,
    /// Such as "config.py, line 3". `None` where `what` is a whole file.
    pub place: Option<String>,
    /// The secret, and any text that holds it in another form.
    pub hidden: Vec<String>,
    /// How to take it out, where that takes more than an edit.
    pub advice: Option<String>,
}

impl Leak {
    pub fn of_match(scanner: &Scanner, found: &Match, place: String) -> Self {
        let (rule, what, value) = match found {
            Match::Known(index) => {
                let secret = &scanner.secrets[*index];
                let rule = match secret.sensitivity {
                    Sensitivity::Credential => &outgoing::CREDENTIAL,
                    Sensitivity::Other => &outgoing::EXPOSED,
                };
                (rule, secret.name.clone(), secret.value.expose_secret())
            }
            Match::Shape(shape) => (
                &narrower::SECRET_SUSPECTED,
                format!("what looks like {}", shape.name),
                shape.text.as_str(),
            ),
        };

        Self {
            rule,
            what,
            place: Some(place),
            hidden: vec![value.to_owned()],
            advice: None,
        }
    }

    pub fn of_source_file(file: &SourceFile, shown: &str) -> Self {
        Self {
            rule: &outgoing::CREDENTIAL,
            what: format!(
                "{shown}, which holds a credential of the agent {}",
                file.agent
            ),
            place: None,
            hidden: Vec::new(),
            advice: None,
        }
    }

    /// One for each secret that it assigns.
    pub fn of_dotenv_file(path: &str, content: &[u8]) -> Vec<Self> {
        let of_variable = |(name, secret)| Self {
            rule: &outgoing::EXPOSED,
            what: format!("the dotenv file {path}, which sets {name}"),
            place: None,
            hidden: vec![secret],
            advice: None,
        };
        known::secrets_in(content).map(of_variable).collect()
    }

    /// The token, if all that is known of this leak is that it looks like one of GitHub's.
    pub fn unknown_github_token(&self) -> Option<&str> {
        let is_one =
            self.rule == &narrower::SECRET_SUSPECTED && self.what.ends_with(shapes::GITHUB_TOKEN);
        self.hidden.first().filter(|_| is_one).map(String::as_str)
    }

    /// Tells one secret from another, and gives none away.
    pub fn digest(&self) -> String {
        text::digest([self.hidden.first().unwrap_or(&self.what)])
    }

    fn described(&self) -> String {
        match &self.place {
            Some(place) => format!("{}, in {place}", self.what),
            None => self.what.clone(),
        }
    }
}

/// Gives `assessment` one finding for each rule that `leaks` have.
pub fn report(leaks: &[Leak], assessment: &mut Assessment) {
    for leak in leaks {
        assessment.secret_values.extend(leak.hidden.iter().cloned());
        // An approval to send one secret is none to send another.
        assessment.evidence.push(leak.digest());
    }

    for rule in [
        &outgoing::CREDENTIAL,
        &outgoing::EXPOSED,
        &narrower::SECRET_SUSPECTED,
    ] {
        let of_rule = || leaks.iter().filter(|leak| leak.rule == rule);
        let Some(reason) = reason(of_rule().map(Leak::described).collect()) else {
            continue;
        };
        let advice = of_rule().find_map(|leak| leak.advice.clone());

        let mut finding = Finding::new(rule).because(reason);
        if let Some(advice) = advice {
            finding = finding.advising(advice);
        }
        finding.target.repository = assessment
            .findings
            .iter()
            .find_map(|it| it.target.hosted_repository().cloned());
        assessment.push(finding);
    }
}

fn reason(mut places: Vec<String>) -> Option<String> {
    const NAMED: usize = 3;

    let more = places.len().saturating_sub(NAMED);
    places.truncate(NAMED);
    if more > 0 {
        places.push(format!("{more} more"));
    }
    (!places.is_empty()).then(|| format!("it would send {}", places.join("; and ")))
}
