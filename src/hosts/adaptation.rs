//! Adapting one launch of a host: its shell, its hook and its sandbox.
//!
//! All of it goes through flags, environment variables and files in our own state, so the operator's files stay as
//! they are. Our flags come first, since the operator's may end in a subcommand or a prompt.

use std::path::PathBuf;

use serde_json::Value;

use super::host::Entry;
use super::{Host, Layers, lines, settings};
use crate::agent::Agent;
use crate::agent::session::Session;
use crate::context::Context;
use crate::failure::Result;
use crate::launch::Launch;
use crate::sessions::shells;
use crate::state::State;

/// Names the host whose launch was adapted. Its hook inherits this, and can then count on the shim.
pub(super) const ADAPTED_VARIABLE: &str = "AGENT_SYSTEM_HOST";

/// Something about a host that only the operator can change.
pub struct Note {
    pub text: String,
    pub fix: String,
    pub weight: Weight,
}

impl Note {
    pub fn in_words(&self) -> String {
        format!("{}; {}", self.text, self.fix)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Weight {
    /// Part of the guard, or of the agent's identity, will not be in force.
    Gap,
    /// The host limits the agent, which may be just what the operator wants.
    Choice,
}

impl Note {
    pub fn gap(text: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            fix: fix.into(),
            weight: Weight::Gap,
        }
    }

    pub(super) fn choice(text: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            weight: Weight::Choice,
            ..Self::gap(text, fix)
        }
    }

    pub fn is_gap(&self) -> bool {
        self.weight == Weight::Gap
    }
}

pub(super) struct Adaptation<'a> {
    pub context: &'a Context,
    pub state: &'a State,
    pub session: &'a Session,
    /// Its arguments are still only the operator's.
    pub launch: &'a mut Launch,
    host: Host,
    flags: Vec<String>,
}

impl Adaptation<'_> {
    pub fn add_flag(&mut self, flag: impl Into<String>) {
        self.flags.push(flag.into());
    }

    /// Whether this launch needs a hook of its own. Beside an installed one, each line would be judged twice.
    pub fn needs_hook(&self) -> bool {
        !settings::is_installed(self.context, self.host)
    }

    /// The value of `hooks` in the host's settings that calls our hook for every event.
    pub fn hooks(&self) -> Result<Value> {
        let command = self.host.hook_command()?;
        let settings = self.host.description().hook_settings(self.context)?;
        Ok(settings.map_or(Value::Null, |it| it.hooks(&command)))
    }

    /// Has the shell of each line read the session's script, by the variables that the host passes on.
    pub fn enter_at_start_up(&mut self) -> Result<()> {
        for (name, value) in lines::start_up_variables(self.state, self.host)? {
            if name != "SHLVL" || self.context.variable(name).is_none_or(|level| level == "0") {
                self.launch.set(name, value);
            }
        }
        Ok(())
    }

    /// The host's own directory in our state.
    pub fn directory(&self) -> PathBuf {
        self.state.path(&format!("hosts/{}", self.host.name()))
    }

    pub fn write(&self, name: &str, content: &Value) -> Result<PathBuf> {
        let name = format!("hosts/{}/{name}", self.host.name());
        self.state
            .write_if_changed(&name, format!("{content:#}\n").as_bytes())?;
        Ok(self.state.path(&name))
    }
}

/// Adapts `launch`, which starts `host` with the operator's own arguments in the session of `agent`.
pub fn adapt(context: &Context, agent: &Agent, host: Host, launch: &mut Launch) -> Result<()> {
    let Some(session) = agent
        .session
        .as_ref()
        .filter(|_| !host.runs_no_model(&launch.args))
    else {
        return Ok(());
    };

    launch.set(ADAPTED_VARIABLE, host.name());
    if host.description().entry() != Entry::Unknown {
        Layers::of(agent.state()?, session, host).note_launch();
    }
    // Inside another host's line, these are about that line.
    launch.unset(shells::ENTERED_VARIABLE);
    launch.unset(shells::LINE_VARIABLE);
    let mut adaptation = Adaptation {
        context,
        state: agent.state()?,
        session,
        launch,
        host,
        flags: Vec::new(),
    };
    host.description().adapt(&mut adaptation)?;

    let flags = adaptation.flags;
    launch.args.splice(0..0, flags);
    Ok(())
}

/// For any other launch, which may be one from inside an adapted host.
pub fn start_plain(launch: &mut Launch) {
    launch.unset(ADAPTED_VARIABLE);
}

/// What the operator should know about starting `host` with `args`.
pub fn inspect(context: &Context, agent: &Agent, host: Host, args: &[String]) -> Vec<Note> {
    let mut notes = host.description().notes(context, agent, args);
    if settings::is_partly_installed(context, host) {
        notes.push(Note::gap(
            "the installed hook misses some events, so the host's edits may not be saved",
            format!("run `agent-system enable {}`", host.name()),
        ));
    }
    notes
}
