//! Starting a [broker](super::broker), and being one.

mod memory;
mod server;

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use manifest_schema::SetValue;
use serde::{Deserialize, Serialize};
pub use server::{serve, serve_in_process};
use shim::ProcessId;

use super::broker::VARIABLE;
use super::chosen_source;
use crate::agent::{Agent, Reference, session, variables};
use crate::context::{self, Context};
use crate::failure::{Failure, Result};
use crate::launch::Launch;
use crate::state::{self, State};
use crate::text;
use crate::trace::trace;

/// Holds a directory for each broker. It is below `runtime`, which a host's sandbox is opened for.
const DIRECTORY: &str = "runtime/brokers";

/// What a broker reads on its stdin. On macOS any process of the user could read it in its arguments or variables.
#[derive(Serialize, Deserialize)]
struct Assignment {
    agent: Reference,
    /// Its directory, below the state.
    name: String,
    /// It lives as long as this process does, or a host that has joined its session.
    owner: Option<String>,
    /// The secret variables that are left out of its own environment.
    variables: BTreeMap<String, String>,
    /// The names of those that our own calls may have.
    held: Vec<String>,
}

/// A broker that has yet to be started. Its place is known first, so that a session's record can name it.
pub struct Planned {
    name: String,
    held: Vec<String>,
}

impl Planned {
    /// `None` if the agent has no use for one. `held` names the variables that it is to hold for our own calls.
    pub fn for_agent(agent: &Agent, held: Vec<String>) -> Result<Option<Self>> {
        if held.is_empty() && !has_store(agent) {
            return Ok(None);
        }
        let name = format!("{DIRECTORY}/{}", context::random_hex(8)?);
        Ok(Some(Self { name, held }))
    }

    pub fn address(&self, state: &State) -> String {
        text::from_os(state.path(&self.name))
    }

    /// Returns once it listens. It fails only if variables would be lost without it: otherwise each call goes to the
    /// source itself.
    pub fn start(self, context: &Context, agent: &Agent, owner: Option<ProcessId>) -> Result<()> {
        let state = agent.state()?;
        // Through a shell that ends at once, so that the broker is no child of whatever this process becomes.
        let binary = text::from_os(context::own_path()?);
        let script = r#"exec 3<&0; "$@" <&3 3<&- &"#;
        let mut launch =
            Launch::program("/bin/sh").with_args(&["-c", script, "sh", &binary, "broker"]);

        let mut secrets = BTreeMap::new();
        for name in [variables::withheld(agent, context), self.held.clone()].concat() {
            launch.unset(&name);
            secrets.extend(
                context
                    .variables
                    .get(&name)
                    .map(|value| (name, value.clone())),
            );
        }
        launch.unset(VARIABLE);
        launch.set_path(state::HOME_VARIABLE, &state.root);
        if let Some(session) = &agent.session {
            launch.set_path(session::VARIABLE, &state.path(&session.record_name()));
        }

        let is_needed = !self.held.is_empty();
        let assignment = Assignment {
            agent: agent.reference().unwrap_or(Reference::Default),
            name: self.name,
            owner: owner.map(|process| process.to_string()),
            variables: secrets,
            held: self.held,
        };
        match hand_over(&launch, &assignment) {
            Err(error) if is_needed => Err(Failure::setup(format!(
                "cannot start the broker that keeps the token out of the session: {error}"
            ))
            .fix("keep the state on a file system with named pipes, or use `run --keep-token`")),
            Err(error) => {
                trace!("the broker did not start: {error}");
                Ok(())
            }
            Ok(()) => Ok(()),
        }
    }
}

/// Starts the broker's process, and waits for the line that it prints once it listens.
fn hand_over(launch: &Launch, assignment: &Assignment) -> io::Result<()> {
    let mut shell = launch
        .command()
        .process_group(0)
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()?;

    if let Some(mut stdin) = shell.stdin.take() {
        stdin.write_all(&serde_json::to_vec(assignment)?)?;
    }
    let mut line = Vec::new();
    if let Some(stdout) = shell.stdout.take() {
        BufReader::new(stdout).read_until(b'\n', &mut line)?;
    }
    shell.wait()?;
    match line.is_empty() {
        true => Err(io::Error::other("it ended at once")),
        false => Ok(()),
    }
}

/// Whether a broker would keep what a secret store has given for this agent.
pub fn has_store(agent: &Agent) -> bool {
    chosen_source::of(agent).is_brokered() || !onepassword_items(agent).is_empty()
}

/// The secret references and the Environments that the manifest names. A broker reads no others.
fn onepassword_items(agent: &Agent) -> Vec<String> {
    // Without its manifest the agent has no credential, and each call that needs one says so.
    let Ok(manifest) = agent.manifest_for_credentials() else {
        return Vec::new();
    };

    let environment = &manifest.environment;
    let mut items: Vec<String> = environment.op.iter().map(|id| id.to_string()).collect();
    for value in environment.set.values() {
        if let SetValue::Secret(secret) = value {
            items.push(secret.from_op.to_string());
        }
    }
    items
}
