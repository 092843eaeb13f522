//! Which MCP server a host's tool belongs to, and whether that is GitHub's.
//!
//! A person names their servers as they like. So a server is GitHub's if its configuration starts GitHub's program or
//! reaches GitHub's address, and otherwise if its name says so. Other forges' servers have tools of the same names.

use std::path::PathBuf;

use serde_json::Value;

use super::settings;
use crate::classify::mcp;

/// What the configuration of GitHub's server has in it: its program or image, its address, or its forerunner.
const MARKS: [&str; 4] = [
    "github-mcp-server",
    "githubcopilot.com/mcp",
    "copilot-api.",
    "@modelcontextprotocol/server-github",
];
/// Names that no other server goes by. A plugin's or a connector's name ends in one.
const USUAL_NAMES: [&str; 3] = ["github_mcp_server", "github_mcp", "github"];

/// A tool of GitHub's MCP server, by the server's own name for it.
pub(super) struct McpTool(pub String);

/// What such a tool has answered.
pub(super) struct McpResult {
    pub is_error: bool,
    /// JSON, or a URL.
    pub text: String,
}

impl McpResult {
    /// Each host wraps it in its own way.
    pub fn of(event: &Value) -> Self {
        let result = event.get("tool_response").unwrap_or(&event["toolResult"]);
        let text = json_text_in(result).unwrap_or_default();
        // Of what it has made, the server gives only an id and the address of the page.
        let answer: Value = serde_json::from_str(text).unwrap_or_default();
        let page = answer["url"]
            .as_str()
            .filter(|_| answer["html_url"].is_null());
        Self {
            is_error: result["isError"] == true
                || !result["error"].is_null()
                || result["resultType"] == "failure",
            text: page.unwrap_or(text).to_owned(),
        }
    }
}

fn json_text_in(value: &Value) -> Option<&str> {
    match value {
        Value::String(text) => text.get(text.find('{')?..=text.rfind('}')?),
        Value::Array(items) => items.iter().find_map(json_text_in),
        Value::Object(fields) => fields.values().find_map(json_text_in),
        _ => None,
    }
}

/// Hosts differ in what they make of a name's punctuation.
fn plain(name: &str) -> String {
    name.to_ascii_lowercase()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

pub(super) fn is_githubs_configuration(configuration: &str) -> bool {
    MARKS.iter().any(|mark| configuration.contains(mark))
}

/// `name` is a server's name, `separator` and a tool's. `files` configure servers, in tables called `table`.
pub(super) fn find(name: &str, separator: &str, files: &[PathBuf], table: &str) -> Option<McpTool> {
    let splits = name.match_indices(separator);
    let splits: Vec<(String, &str)> = splits
        .map(|(at, _)| (plain(&name[..at]), &name[at + separator.len()..]))
        .collect();

    let by_known_tool = splits
        .iter()
        .find(|(server, tool)| server.contains("github") && mcp::is_known(tool));
    let by_usual_name = || {
        let is_usual = |server: &str| {
            USUAL_NAMES
                .iter()
                .any(|it| server == *it || server.ends_with(&format!("_{it}")))
        };
        splits.iter().rfind(|(server, _)| is_usual(server))
    };
    let by_configuration = || {
        let configured = configured_as_githubs(files, table);
        splits
            .iter()
            .find(|(server, _)| configured.contains(server))
    };

    let (_, tool) = by_known_tool
        .or_else(by_usual_name)
        .or_else(by_configuration)?;
    Some(McpTool((*tool).to_owned()))
}

fn configured_as_githubs(files: &[PathBuf], table: &str) -> Vec<String> {
    let mut names = Vec::new();
    for file in files {
        // Some of these files have megabytes, and few have a mark.
        if settings::peek_at_text(file).is_some_and(|text| is_githubs_configuration(&text))
            && let Some(settings) = settings::peek(file)
        {
            collect_servers(&settings, table, &mut names);
        }
    }
    names
}

/// At any depth, since Claude Code keeps each project's servers in one file.
fn collect_servers(settings: &Value, table: &str, names: &mut Vec<String>) {
    for (key, value) in settings.as_object().into_iter().flatten() {
        if key != table {
            collect_servers(value, table, names);
            continue;
        }
        for (name, configuration) in value.as_object().into_iter().flatten() {
            if is_githubs_configuration(&configuration.to_string()) {
                names.push(plain(name));
            }
        }
    }
}
