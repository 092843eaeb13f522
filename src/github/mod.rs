//! Our own reads of GitHub. They go through the real gh, so they have the agent's token, proxy and host as its calls do.

mod items;

use std::sync::Arc;
use std::time::Duration;

pub use items::{Found, RESTORABLE, comparable, is_text};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::classify::api::nodes::{MAX_IDS, QUERY};
use crate::failure::{Failure, FailureKind, Result};
use crate::git::is_object_id;
use crate::launch::{Launch, last_error_line};
use crate::secrets::Masker;
use crate::text;
use crate::trace::trace;

const TIME_LIMIT: Duration = Duration::from_secs(30);

/// What a name cannot have in a route or a query. gh would also take `{` and `:` for the start of a placeholder.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'_')
    .remove(b'.');

pub fn encoded(name: &str) -> String {
    utf8_percent_encode(name, RESERVED).to_string()
}

/// Gets the status and the body at a route over a connection that is open already, which spares starting gh.
pub type Connection = Arc<dyn Fn(&str) -> Result<(u16, Vec<u8>)> + Send + Sync>;

#[derive(Clone)]
pub struct GitHub {
    gh: Launch,
    connection: Option<Connection>,
    time_limit: Duration,
}

impl GitHub {
    /// `gh` has the agent's token.
    pub fn new(gh: Launch) -> Self {
        Self {
            gh,
            connection: None,
            time_limit: TIME_LIMIT,
        }
    }

    pub fn over(self, connection: Option<Connection>) -> Self {
        Self { connection, ..self }
    }

    pub fn within(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    fn ask(&self, words: &[String]) -> Result<std::process::Output> {
        let gh = self.gh.with_args(&["api"]).with_args(words);
        gh.output_within(self.time_limit)?
            .ok_or_else(|| unanswered("there was no answer in time"))
    }

    /// All that is at `route`: one value, or with `--paginate` the items of each page. `None` if there is nothing.
    fn pages(&self, route: &str, options: &[&str]) -> Result<Option<Vec<Value>>> {
        trace!("asking GitHub: {route}");
        if let (Some(get), []) = (&self.connection, options) {
            match get(route)? {
                (200, body) => return pages_in(&body).map(Some),
                (404 | 410, _) => return Ok(None),
                // gh follows a redirect, and puts an error into words.
                _ => {}
            }
        }
        let words = options.iter().copied().chain([route]);
        let output = self.ask(&words.map(str::to_owned).collect::<Vec<_>>())?;

        if !output.status.success() {
            let said = text::from_bytes(&output.stderr);
            return match said.contains("HTTP 404") || said.contains("HTTP 410") {
                true => Ok(None),
                false => Err(unanswered(&last_error_line(&output))),
            };
        }
        pages_in(&output.stdout).map(Some)
    }

    /// `None` if there is no such thing.
    pub fn get(&self, route: &str) -> Result<Option<Value>> {
        Ok(self.pages(route, &[])?.and_then(|mut pages| pages.pop()))
    }

    fn list(&self, route: &str, options: &[&str]) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        for page in self.pages(route, options)?.unwrap_or_default() {
            match page {
                Value::Array(more) => items.extend(more),
                _ => return Err(unanswered("its answer is no list")),
            }
        }
        Ok(items)
    }

    /// The tip of the ref with this full name. `None` if there is no such ref.
    pub fn tip(&self, repository: &str, name: &str) -> Result<Option<String>> {
        let path = encoded(name.trim_start_matches("refs/"));
        let Some(found) = self.get(&format!("repos/{repository}/git/ref/{path}"))? else {
            return Ok(None);
        };

        match found["object"]["sha"]
            .as_str()
            .filter(|it| is_object_id(it))
        {
            Some(tip) => Ok(Some(tip.to_owned())),
            None => Err(unanswered("its answer names no object")),
        }
    }

    pub fn default_branch(&self, repository: &str) -> Option<String> {
        let found = self.get(&format!("repos/{repository}")).ok()??;
        Some(found["default_branch"].as_str()?.to_owned())
    }

    /// One node for each id, or null where GitHub does not have it. It is empty if the answer has none.
    pub fn nodes(&self, ids: &[&str]) -> Result<Vec<Value>> {
        if ids.is_empty() || ids.len() > MAX_IDS {
            return Ok(Vec::new());
        }

        let mut words = vec!["graphql".to_owned(), format!("--raw-field=query={QUERY}")];
        words.extend(ids.iter().map(|id| format!("--raw-field=ids[]={id}")));
        let output = self.ask(&words)?;
        trace!(
            "looked up {} node ids: {}",
            ids.len(),
            last_error_line(&output)
        );

        // gh fails if any id is unknown, and prints the rest of the answer all the same.
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let nodes = answer["data"]["nodes"].as_array();
        Ok(nodes.cloned().unwrap_or_default())
    }
}

fn pages_in(json: &[u8]) -> Result<Vec<Value>> {
    let pages = serde_json::Deserializer::from_slice(json).into_iter();
    let pages: serde_json::Result<Vec<Value>> = pages.collect();
    pages.map_err(|_| unanswered("its answer is no JSON"))
}

fn unanswered(why: &str) -> Failure {
    let why = Masker::default().mask(why);
    Failure::new(
        FailureKind::Unreachable,
        format!("GitHub did not answer a read: {why}"),
    )
    .fix("check the network and the proxy settings, then try again")
}
