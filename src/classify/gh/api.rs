//! `gh api`: works out the request that gh would send, for `classify::api` to judge.

use std::cell::{Cell, RefCell};

use serde_json::{Value, json};

use super::rules::*;
use super::{Gh, repository};
use crate::argv::Use;
use crate::classify::api::{ApiRequest, Parameters, Route, unseen};
use crate::classify::{Body, DYNAMIC};
use crate::model::RepositoryAddress;
use crate::text;
use crate::url::Url;

const OVERRIDE_HEADERS: &[&str] = &[
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
];

/// How many values of a repeated field are judged beside its last.
const MAX_REPEATS: usize = 8;

pub(super) fn classify(gh: &mut Gh) {
    let Some(endpoint) = gh.parsed.operand(0) else {
        return gh.assessment.add(&UNKNOWN_API);
    };
    let Some(path) = path_of(gh, endpoint) else {
        return gh.assessment.add(&OTHER_HOST);
    };

    let mut route = Route::parse(path);
    let methods = methods(gh, &route);
    if methods.iter().any(|method| method != "GET") {
        fill_placeholders(gh, &mut route);
    }

    for method in methods {
        let fields = Fields {
            gh,
            is_graphql: route.is_graphql(),
            digests: RefCell::default(),
            body: Cell::default(),
        };
        let request = ApiRequest {
            method,
            host: gh.classifier.host(),
            route: &route,
            parameters: &fields,
        };

        let mut assessment = request.assess();
        assessment.evidence = fields.digests.into_inner();
        assessment.body = fields.body.get();
        for branch in &mut assessment.remote_branches {
            branch.location = gh.location.clone();
        }
        gh.assessment.absorb(assessment);
    }

    if gh.assessment.has(&SECRET) {
        let fields = gh
            .parsed
            .values("raw-field")
            .chain(gh.parsed.values("field"));
        gh.assessment
            .secret_values
            .extend(fields.map(str::to_owned));
    }
}

pub(super) fn repository(gh: &Gh) -> Option<RepositoryAddress> {
    let mut route = Route::parse(path_of(gh, gh.parsed.operand(0)?)?);
    fill_placeholders(gh, &mut route);
    route.repository()
}

/// `None` for a URL that is not of the agent's GitHub.
fn path_of<'a>(gh: &Gh, endpoint: &'a str) -> Option<&'a str> {
    match Url::parse(endpoint).filter(|_| endpoint.contains("://")) {
        Some(url) => gh.classifier.host().api_route(&url),
        // gh takes any endpoint with `://` in it for a URL, and fails if that is only in the query.
        None => Some(endpoint),
    }
}

/// The method that gh sends, and each that a header or the URL asks the server to take instead. Judges the other headers.
fn methods(gh: &mut Gh, route: &Route) -> Vec<String> {
    let has_body = gh.parsed.any(&["field", "raw-field", "input"]) && !gh.parsed.on("paginate");
    let implied = if has_body { "POST" } else { "GET" };
    let mut methods = vec![gh.parsed.value("method").unwrap_or(implied)];

    let headers = gh.parsed.values("header");
    for (name, value) in headers.filter_map(|header| header.split_once(':')) {
        match name.trim().to_ascii_lowercase().as_str() {
            "authorization" | "cookie" => {
                gh.assessment.add(&AUTH);
                gh.assessment.secret_values.push(format!("{name}:{value}"));
            }
            "host" => gh.assessment.add(&OTHER_HOST),
            name if OVERRIDE_HEADERS.contains(&name) => methods.push(value.trim()),
            _ => {}
        }
    }
    methods.extend(route.parameter("_method"));

    let mut methods: Vec<String> = methods.into_iter().map(str::to_ascii_uppercase).collect();
    methods.sort();
    methods.dedup();
    methods
}

/// gh writes `{owner}`, `{repo}` and `{branch}` out from the repository that it runs in.
fn fill_placeholders(gh: &Gh, route: &mut Route) {
    if (route.has_placeholder("owner") || route.has_placeholder("repo"))
        && let Some(RepositoryAddress::GitHub(implied)) = repository::implied(gh)
        && let Some((owner, name)) = implied.split_once('/')
    {
        route.fill("owner", owner);
        route.fill("repo", name);
    }

    if route.has_placeholder("branch") {
        let branch = gh.classifier.facts.current_branch(gh.location);
        if let Some(branch) = gh.classifier.answer(branch) {
            route.fill("branch", &branch);
        }
    }
}

/// The parameters that `--input`, `-f` and `-F` give.
struct Fields<'a, 'b> {
    gh: &'a Gh<'b>,
    is_graphql: bool,
    /// Of each file that was read, so that an approval holds only for that content.
    digests: RefCell<Vec<String>>,
    body: Cell<Body>,
}

impl Parameters for Fields<'_, '_> {
    fn read(&self, only: Option<&str>) -> Vec<Value> {
        let parsed = self.gh.parsed;
        let mut sets = Vec::from_iter(parsed.value("input").map(|file| self.body(file)));

        let mut fields = json!({});
        let is_field = |used: &&Use| matches!(used.name, "field" | "raw-field");
        for used in parsed.uses.iter().filter(is_field) {
            let Some(field) = used.value else { continue };
            let (key, text) = field.split_once('=').unwrap_or((field, ""));
            if key.contains(DYNAMIC) {
                sets.push(unseen());
            }

            // Versions of gh differ on which of two values is sent.
            if let Some(earlier) = fields.get(key).filter(|_| sets.len() < MAX_REPEATS) {
                sets.push(json!({key: earlier}));
            }

            let is_wanted = only.is_none_or(|only| only == key);
            let value = match (used.name, text, text.strip_prefix('@')) {
                ("field", _, Some(file)) if is_wanted => {
                    self.content(file).map_or_else(unseen, Value::from)
                }
                ("field", "true" | "false", _) => Value::Bool(text == "true"),
                ("field", "null", _) => Value::Null,
                ("field", ..) if is_wanted => self.with_branch_filled(text).into(),
                _ => text.into(),
            };
            assign(&mut fields, key, value);
        }

        sets.push(if self.is_graphql {
            as_graphql_request(fields)
        } else {
            fields
        });
        sets
    }

    fn peek(&self) -> Vec<Value> {
        let unnoted = Fields {
            digests: RefCell::default(),
            body: Cell::default(),
            ..*self
        };
        unnoted.read(None)
    }
}

impl Fields<'_, '_> {
    /// gh writes `{branch}` out in the value of a `-F`, as it does in a route.
    fn with_branch_filled(&self, text: &str) -> String {
        if !text.contains("{branch}") && !text.contains(":branch") {
            return text.to_owned();
        }

        let classifier = self.gh.classifier;
        let branch = classifier.answer(classifier.facts.current_branch(self.gh.location));
        let branch = branch.unwrap_or(DYNAMIC.to_string());
        text.replace("{branch}", &branch)
            .replace(":branch", &branch)
    }

    fn body(&self, file: &str) -> Value {
        let Some(text) = self.content(file) else {
            return unseen();
        };
        match serde_json::from_str(text.trim_start_matches('\u{feff}')) {
            Ok(object @ Value::Object(_)) => object,
            _ => unseen(),
        }
    }

    fn content(&self, file: &str) -> Option<String> {
        let bytes = self.gh.classifier.facts.content(self.gh.location, file);
        let body = if bytes.is_some() {
            Body::Read
        } else {
            Body::Unread
        };
        self.body.set(self.body.get().max(body));

        let bytes = bytes?;
        self.digests.borrow_mut().push(text::digest([&bytes]));
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Stores a field under a key such as `input[refs][][force]`.
fn assign(mut slot: &mut Value, key: &str, value: Value) {
    let parts = key.split('[').map(|part| part.trim_end_matches(']'));
    for part in parts.take(32) {
        if part.is_empty() {
            let mut items = match slot.take() {
                Value::Array(items) => items,
                _ => Vec::new(),
            };
            let last = items.len();
            items.push(Value::Null);
            *slot = items.into();
            slot = &mut slot[last];
        } else {
            if !slot.is_object() {
                *slot = json!({});
            }
            slot = &mut slot[part];
        }
    }
    *slot = value;
}

/// gh sends every field but two as a variable.
fn as_graphql_request(mut fields: Value) -> Value {
    let mut remove = |name: &str| fields.as_object_mut()?.remove(name);
    let (query, operation) = (remove("query"), remove("operationName"));
    json!({"query": query, "operationName": operation, "variables": fields})
}
