//! A request's path, as the server routes it.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::rest;
use crate::classify::DYNAMIC;
use crate::model::RepositoryAddress;

/// Stands for an owner that the path does not spell out. No account can have this name.
const SOME_OWNER: &str = "?";

/// Decoded, without dot segments, and with numeric forms under their usual names.
#[derive(Debug, PartialEq)]
pub struct Route {
    pub segments: Vec<String>,
    query: Vec<(String, String)>,
    /// Servers and proxies may differ on where it leads.
    pub(super) is_doubtful: bool,
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl Route {
    pub fn parse(endpoint: &str) -> Self {
        let endpoint = endpoint
            .split_once('#')
            .map_or(endpoint, |(before, _)| before);
        let (path, query) = endpoint.split_once('?').unwrap_or((endpoint, ""));

        let (mut segments, mut is_doubtful) = (Vec::new(), false);
        for segment in decode(path).split('/') {
            match segment {
                "" | "." => {}
                ".." => {
                    segments.pop();
                    is_doubtful = true;
                }
                _ => segments.push(segment.to_owned()),
            }
        }
        use_usual_names(&mut segments);

        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        let query = pairs.map(|(key, value)| (decode(key), decode(&value.replace('+', " "))));
        Self {
            segments,
            query: query.collect(),
            is_doubtful,
        }
    }

    pub fn is_graphql(&self) -> bool {
        self.matches("graphql") || self.matches("api/graphql")
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        let (_, value) = self.query.iter().rfind(|(key, _)| key == name)?;
        Some(value)
    }

    /// The parameters in the URL, as an object.
    pub(super) fn query(&self) -> Value {
        self.query.iter().cloned().collect()
    }

    pub fn repository(&self) -> Option<RepositoryAddress> {
        let name = self
            .segments
            .get(1..3)
            .filter(|_| self.matches("R/**"))?
            .join("/");
        let is_plain = name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        is_plain.then(|| RepositoryAddress::GitHub(name.to_ascii_lowercase()))
    }

    pub fn has_placeholder(&self, name: &str) -> bool {
        self.segments
            .iter()
            .any(|segment| is_placeholder(segment, name))
    }

    pub fn fill(&mut self, name: &str, value: &str) {
        for segment in self
            .segments
            .iter_mut()
            .filter(|it| is_placeholder(it, name))
        {
            value.clone_into(segment);
        }
    }

    pub(super) fn matches_any(&self, patterns: &[&str]) -> bool {
        patterns.iter().any(|pattern| self.matches(pattern))
    }

    /// In a pattern, `R` is a repository, `*` one segment, `**` all that is left, and `a|b` either word.
    pub(super) fn matches(&self, pattern: &str) -> bool {
        let (repository, pattern) = match pattern.strip_prefix('R') {
            Some(rest) => ("repos/*/*", rest),
            None => ("", pattern),
        };
        let parts = repository.split('/').chain(pattern.split('/'));

        let mut segments = self.segments.iter();
        for part in parts.filter(|part| !part.is_empty()) {
            if part == "**" {
                return true;
            }
            let Some(segment) = segments.next() else {
                return false;
            };
            if part != "*"
                && !part
                    .split('|')
                    .any(|word| word.eq_ignore_ascii_case(segment))
            {
                return false;
            }
        }
        segments.next().is_none()
    }
}

/// `{name}`, or the older `:name`.
fn is_placeholder(segment: &str, name: &str) -> bool {
    let braced = segment
        .strip_prefix('{')
        .and_then(|rest| rest.strip_suffix('}'));
    braced.or(segment.strip_prefix(':')) == Some(name)
}

fn use_usual_names(segments: &mut Vec<String>) {
    if matches!(&segments[..], [api, version, ..] if api == "api" && version == "v3") {
        segments.drain(..2);
    }
    let Some(first) = segments.first() else {
        return;
    };

    match first.to_ascii_lowercase().as_str() {
        "organizations" => segments[0] = "orgs".to_owned(),
        "repositories" if segments.len() > 1 => {
            segments[0] = "repos".to_owned();
            segments.insert(1, SOME_OWNER.to_owned());
        }
        // In `repos/$REPO/issues`, one computed word stands for the owner and the name.
        "repos"
            if segments.get(1).is_some_and(|word| word.contains(DYNAMIC))
                && segments
                    .get(2)
                    .is_none_or(|word| rest::is_repository_section(word)) =>
        {
            segments.insert(1, SOME_OWNER.to_owned());
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Route;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn spellings_of_a_path_give_one_route(segments in prop::collection::vec("[a-z]{1,6}", 1..6), junk in "[a-z/.]{0,8}") {
            let encoded: Vec<String> = segments.iter().map(|segment| segment.bytes().map(|byte| format!("%{byte:02x}")).collect()).collect();
            for spelling in [encoded.join("/"), format!("/{}/", segments.join("//")), format!("x/../{}?{junk}#{junk}", segments.join("/./"))] {
                prop_assert_eq!(&Route::parse(&spelling).segments, &segments);
            }
        }
    }
}
