//! The steps of a host: what `snapshots` is told at each of its events.
//!
//! A shell line is judged first, so its step begins in `line`. Nothing here is judged, and an edit looks only at its
//! own files.

use std::path::PathBuf;

use crate::agent::{Agent, Choice, Search, variables};
use crate::audit::{Pending, prompted};
use crate::context::Context;
use crate::failure::Result;
use crate::launch::Launch;
use crate::launch::ToolSite;
use crate::model::{Footprint, Location, Tool};
use crate::snapshots::{Ending, Keeper, Reach, ToolCall};
use crate::text;

/// A host's own session, as far as its steps need it.
#[derive(Default)]
pub struct HostSession {
    /// Empty if the host gives none.
    pub id: String,
    pub project: Option<PathBuf>,
    /// The paths that the host hides from its agent. `None` where that is not known.
    pub hidden: Option<Vec<String>>,
}

impl HostSession {
    pub(super) fn keeper<'a>(
        &self,
        context: &'a Context,
        agent: &'a Agent,
        git: &'a Launch,
    ) -> Result<Keeper<'a>> {
        let mut keeper = Keeper::new(context, agent, git)?;
        if let Some(project) = &self.project {
            keeper = keeper.in_project(project.clone());
        }
        if let Some(hidden) = &self.hidden {
            keeper = keeper.hiding(hidden.clone());
        }
        Ok(keeper)
    }

    pub(super) fn receipt_key(&self, call_id: &str) -> String {
        text::digest([self.id.as_str(), call_id])[..32].to_owned()
    }

    pub(super) fn call<'a>(&'a self, id: &'a str) -> ToolCall<'a> {
        ToolCall {
            host_session: &self.id,
            id,
        }
    }
}

/// Begins and ends the steps of one host's session.
pub struct HostSteps<'a> {
    context: &'a Context,
    session: &'a HostSession,
    agent: Agent,
    git: Launch,
}

impl<'a> HostSteps<'a> {
    pub fn new(context: &'a Context, choice: &Choice, session: &'a HostSession) -> Result<Self> {
        Ok(Self {
            context,
            session,
            agent: Agent::find(context, choice, &Search::default())?,
            git: Launch::real(context, Tool::Git, ToolSite::Here)?,
        })
    }

    fn keeper(&self) -> Result<Keeper<'_>> {
        self.session.keeper(self.context, &self.agent, &self.git)
    }

    pub fn session_has_started(&self, host: &str) -> Result<()> {
        self.keeper()?.host_has_started(host, &self.session.id)
    }

    /// An edit is known to touch only `files`, so the work tree is not looked at.
    pub fn before_edit(&self, id: &str, tool: &str, files: &[String]) -> Result<()> {
        let mut paths = Vec::new();
        let mut shown = vec![tool.to_owned()];
        for file in files {
            let path = self.context.absolute(&text::to_path(file));
            let relative = path.strip_prefix(self.context.folder()?).unwrap_or(&path);
            shown.push(text::quoted(&text::from_os(relative)));
            paths.push(path);
        }
        self.begin(id, &shown.join(" "), Reach::of_files(paths))
    }

    /// For a tool that may change anything. Its arguments are not recorded, since nothing says which are secret.
    pub fn before_unknown_tool(&self, id: &str, tool: &str) -> Result<()> {
        let anything = (&Location::default(), &Footprint::Everything);
        self.begin(id, tool, self.keeper()?.reach([anything])?)
    }

    fn begin(&self, id: &str, shown: &str, reach: Reach) -> Result<()> {
        if reach.is_empty() {
            return Ok(());
        }
        let shown = variables::masker(&self.agent, self.context).mask(shown);
        let call = self.session.call(id);
        self.keeper()?.before_tool_call(&call, &shown, reach)?;
        Ok(())
    }

    /// Returns a line for the model if someone's work is gone.
    pub fn after_tool(&self, id: &str, ending: Ending) -> Result<Option<String>> {
        prompted::log_as_run(self.agent.state()?, &self.session.receipt_key(id))?;
        let call = self.session.call(id);
        self.keeper()?.after_tool_call(&call, ending)
    }

    /// Completes the receipt of a tool of GitHub's MCP server, if it has one.
    pub fn after_github_tool(&self, id: &str, has_succeeded: bool, result: &str) -> Result<()> {
        let state = self.agent.state()?;
        let Some(mut pending) = Pending::resume(state, &self.session.receipt_key(id)) else {
            return Ok(());
        };
        pending
            .receipt()
            .take_reply(has_succeeded, result.as_bytes());
        pending.finish(state)
    }

    /// Makes whatever happens until the next reported call a step of our own session, under the name `shown`.
    pub fn until_next_call(&self, shown: &str) -> Result<()> {
        match self.agent.session {
            Some(_) => self.keeper()?.begin_session(shown),
            None => Ok(()),
        }
    }

    /// Ends the steps of the calls whose end the host has not reported, such as one that a person declined.
    pub fn turn_has_ended(&self, ending: Ending) -> Result<()> {
        self.keeper()?.end_tool_calls(&self.session.id, ending)
    }
}
