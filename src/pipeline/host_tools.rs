//! A host's own tools that are judged: those that show a file, and those of GitHub's MCP server.
//!
//! The host runs them, so they are calls that go past the shim, like a shell line's `/usr/bin/gh`.

use std::path::PathBuf;
use std::rc::Rc;

use serde_json::Value;

use super::call::{Call, Caller, Route};
use crate::classify::outgoing::CREDENTIAL;
use crate::classify::{Assessment, Canonical, Finding, mcp};
use crate::context::Context;
use crate::model::{Location, Tool};
use crate::{outgoing, text};

/// Some hosts expand a `~`.
fn paths_of(context: &Context, names: &[String]) -> Vec<PathBuf> {
    let path_of = |name: &String| match (name.strip_prefix("~/"), context.path_variable("HOME")) {
        (Some(rest), Some(home)) => home.join(text::to_path(rest)),
        _ => context.absolute(&text::to_path(name)),
    };
    names.iter().map(path_of).collect()
}

/// False if a tool that opens these needs no verdict.
pub fn may_show_credential(context: &Context, names: &[String]) -> bool {
    paths_of(context, names)
        .iter()
        .any(|path| outgoing::may_show_credential(path))
}

impl<'a> Caller<'a> {
    pub(super) fn judge_opening(self: Rc<Self>, tool: &str, names: &[String]) -> Option<Call<'a>> {
        let paths = paths_of(self.context, names);
        self.judge_reading(&[&[tool.to_owned()], names].concat(), &paths)
    }

    /// The call for a command that reads `paths`, if one of those holds a credential.
    pub(super) fn judge_reading(
        self: Rc<Self>,
        words: &[String],
        paths: &[PathBuf],
    ) -> Option<Call<'a>> {
        let (program, args) = words.split_first()?;
        let credential = paths
            .iter()
            .find_map(|path| self.inspector.credential_in(&self.context.absolute(path)))?;

        let mut assessment = Assessment::default();
        assessment.push(
            Finding::new(&CREDENTIAL)
                .because(format!("it would show {credential}"))
                .advising("leave that file alone: git and gh get their credential by themselves"),
        );
        assessment.commands.push(Canonical::new(
            text::last_name(program),
            args,
            &Location::default(),
        ));
        Some(self.call_by(Route::PastShim, program, args, assessment))
    }

    pub(super) fn judge_github_tool(self: Rc<Self>, tool: &str, arguments: &Value) -> Call<'a> {
        let args = mcp::as_gh_api(tool, arguments);
        let mut assessment = self.classify(Tool::Gh, &args);
        self.inspector.inspect(&self.facts, &mut assessment);

        let mut call = self.call_by(Route::PastShim, Tool::Gh.name(), &args, assessment);
        call.mcp_tool = Some(tool.to_owned());
        call
    }
}
