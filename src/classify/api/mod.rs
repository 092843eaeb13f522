//! Requests to GitHub's API, whoever would send them.
//!
//! An [`ApiRequest`] is a method, a route and a way to get at its parameters. `DELETE repos/o/r/git/refs/heads/x` is
//! judged by its route alone, and gets `gh.ref.delete` with that repository and ref as its target. A `PATCH` of the
//! same route is judged by its `force` parameter, and a GraphQL request by the mutations in its document. The rules are
//! gh's, so that a command and the request behind it get one verdict.

mod effects;
mod graphql;
mod mutations;
mod named;
pub mod nodes;
mod rest;
mod route;
pub mod rules;
mod writes;

pub(super) use named::named_repository;
pub use route::Route;
use serde_json::Value;

use super::Assessment;
use crate::classify::DYNAMIC;
use crate::model::GitHubHost;
use rules::UNSEEN_BODY;

pub struct ApiRequest<'a> {
    /// In uppercase.
    pub method: String,
    pub host: &'a GitHubHost,
    pub route: &'a Route,
    pub parameters: &'a dyn Parameters,
}

/// A request's parameters, which are read only when the verdict depends on them: a body may be a file, or stdin.
pub trait Parameters {
    /// One object for each place that the server may take parameters from, apart from the URL.
    /// With `only`, the value of any other parameter may be left unread.
    fn read(&self, only: Option<&str>) -> Vec<Value>;

    /// All of them, for a receipt. An approval is not bound to what is read only for that.
    fn peek(&self) -> Vec<Value> {
        self.read(None)
    }
}

impl ApiRequest<'_> {
    pub fn assess(&self) -> Assessment {
        let mut assessment = Assessment::default();
        if self.route.is_graphql() {
            for parameters in self.parameter_sets(None) {
                graphql::classify(self.host, &parameters, &mut assessment);
            }
        } else {
            rest::classify(self, &mut assessment);
        }
        assessment
    }

    fn parameter_sets(&self, only: Option<&str>) -> Vec<Value> {
        let mut sets = self.parameters.read(only);
        sets.push(self.route.query());
        sets
    }
}

/// Stands for a value that cannot be seen.
pub fn unseen() -> Value {
    DYNAMIC.to_string().into()
}

fn is_unseen(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.contains(DYNAMIC))
}

/// The member `key` of `value`. Whatever lies below an unseen value is unseen too.
fn member<'a>(value: &'a Value, key: &str) -> &'a Value {
    if is_unseen(value) { value } else { &value[key] }
}

/// The items of a list. GraphQL takes a single value for a list of one.
fn one_or_more(list: &Value) -> &[Value] {
    match list {
        Value::Array(items) => items,
        only => std::slice::from_ref(only),
    }
}

/// Whether a switch in a body is on. If it cannot be seen, that is a finding.
fn is_on(value: &Value, assessment: &mut Assessment) -> bool {
    if is_unseen(value) {
        assessment.add(&UNSEEN_BODY);
        return false;
    }
    !matches!(value, Value::Null | Value::Bool(false)) && value != "false"
}
