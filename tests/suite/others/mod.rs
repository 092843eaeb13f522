//! Leaving others' work alone, taking back what was done on GitHub, and saying what happened.

mod items;
mod neighbours;
mod pushes;
mod receipts;
mod report;
mod undoing;

use serde_json::Value;

use crate::support::*;

/// The requests that are no part of git's transport.
fn api_lines(github: &GitHub) -> Vec<String> {
    github.take().iter().filter_map(Request::api_line).collect()
}

/// The text of each line of `log --summary --json` with this topic.
fn lines_about(summary: &Value, topic: &str) -> Vec<String> {
    let lines = summary["lines"].as_array().unwrap().iter();
    lines
        .filter(|line| line["topic"] == topic)
        .map(|line| line["text"].as_str().unwrap().to_owned())
        .collect()
}
