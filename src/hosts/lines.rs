//! How the shell of a host's line finds its session.
//!
//! Each host has one script in the state, which is the same for all sessions. A host's settings or its launch make the
//! shell read that. It finds the session by our variable or by the host's own id, and reads that session's script.
//! If the hook has not been there before it, it calls `agent-system enter HOST` instead.

use std::path::PathBuf;

use super::host::{Entry, Host};
use super::layers::{self, Gap, Layers};
use super::own_sessions;
use crate::agent::session::{self, Lookup};
use crate::agent::{Agent, Choice, Search};
use crate::context::{self, Context};
use crate::failure::{self, Result};
use crate::sessions::{self, script, shells};
use crate::state::{self, State};
use crate::text;

/// Writes the host's script, and what it needs. Returns its path.
pub(super) fn write_script(state: &State, host: Host) -> Result<PathBuf> {
    let id = match host.description().entry() {
        Entry::AtStartUp(variable) => format!("${{{variable}-}}"),
        Entry::BeforeLine | Entry::Unknown => String::new(),
    };
    let script = format!(
        "agent_system_host={}\nagent_system_id={id}\nagent_system_state={}\nagent_system_binary={}\n{}",
        host.name(),
        text::always_quoted(&text::from_os(&state.root)),
        text::always_quoted(&text::from_os(context::own_path()?)),
        include_str!("line.sh")
    );

    shells::write_files(state)?;
    state.folder(layers::DIRECTORY)?;
    let name = script_name(host);
    state.write_if_changed(&name, &text::to_bytes(&script))?;
    Ok(state.path(&name))
}

fn script_name(host: Host) -> String {
    format!("hosts/{}/line.sh", host.name())
}

pub(super) fn script_path(state: &State, host: Host) -> String {
    text::from_os(state.path(&script_name(host)))
}

/// The variables that make bash and zsh read the host's script.
pub(super) fn variables(state: &State, host: Host) -> Vec<(&'static str, String)> {
    let mut variables = Vec::from(shells::start_up_variables(state));
    variables.push((shells::LINE_VARIABLE, script_path(state, host)));
    // A bash that takes itself for the first shell of a remote login reads ~/.bashrc in place of BASH_ENV.
    variables.push(("SHLVL", "1".to_owned()));
    variables
}

/// The same, once the script has been written.
pub(super) fn start_up_variables(state: &State, host: Host) -> Result<Vec<(&'static str, String)>> {
    write_script(state, host)?;
    Ok(variables(state, host))
}

/// What a sandbox has to let an agent's calls write.
pub(super) fn writable_directories(state: &State) -> Vec<String> {
    Vec::from(state::WRITTEN_BY_CALLS.map(|name| text::from_os(state.path(name))))
}

/// Makes those directories, since a sandbox cannot open what is absent.
pub(super) fn make_writable_directories(state: &State) -> Result<Vec<String>> {
    for name in state::WRITTEN_BY_CALLS {
        state.folder(name)?;
    }
    Ok(writable_directories(state))
}

/// `enter HOST`: the commands for a line that no hook has seen. All but the hook's own part still holds for it.
pub fn enter(context: &Context, host: Host) -> Result<String> {
    let (state, inherited) = session::current(context, Lookup::Thorough)?;
    let id = match host.description().entry() {
        Entry::AtStartUp(variable) => context.variable(variable).unwrap_or(""),
        Entry::BeforeLine | Entry::Unknown => "",
    };
    let found = match inherited {
        Some(session) => Some(session),
        None => own_sessions::for_unhooked_line(context, &state, host, id)?,
    };
    let Some(session) = found else {
        return Ok(String::new());
    };

    let layers = Layers::of(&state, &session, host);
    layers.note_shell();
    if !layers.has_hook() {
        let own = Layers::named(&state, &format!("{}{id}", session.id), host);
        let is_shared = session.kind() == session::Kind::Unhooked;
        if let Some(note) = if is_shared { own } else { layers }.report(Gap::Hook) {
            failure::say(&format!("{}. Tell the operator: {}", note.text, note.fix));
        }
    }

    let mut commands = format!("{}\n", script::command(&state, &session));
    if session.kind() == session::Kind::Unhooked {
        let mut context = context.clone();
        sessions::assume_environment(&mut context, &state, &session)?;
        let agent = Agent::find(&context, &Choice::Implicit, &Search::default())?;
        if context.variable(session::LINE_START_VARIABLE).is_none() {
            let start = text::from_os(context.folder()?);
            commands += &script::assignment(session::LINE_START_VARIABLE, Some(&start));
        }
        commands += &sessions::lend_broker(&context, &agent)?;
    }
    Ok(commands)
}
