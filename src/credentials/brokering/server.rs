//! The broker's own side.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use shim::ProcessId;

use super::memory::Memory;
use super::{Assignment, DIRECTORY, onepassword_items};
use crate::agent::session::Session;
use crate::agent::{Agent, Choice, Search};
use crate::context::Context;
use crate::credentials::broker::pipes::{self, Listener};
use crate::credentials::broker::{IN_PROCESS, Query, Question, Reply, VARIABLE};
use crate::credentials::source::Loaded;
use crate::credentials::{AllowedStep, Credentials, Step, chosen_source, op};
use crate::failure::{AtPath, Failure, FailureKind, Result};
use crate::state::State;

const OWNER_POLL_INTERVAL: Duration = Duration::from_millis(250);
/// How long a job that a launch has sent to the background may take to join the session.
const JOINING_TIME: Duration = Duration::from_secs(30);
/// A directory with no listener that is older than this was left by a broker that was killed.
const STARTING_SECONDS: u64 = 60;

struct Broker {
    context: Context,
    agent: Agent,
    held: BTreeMap<String, String>,
    onepassword_items: Vec<String>,
    memory: Memory,
}

/// `agent-system broker`: reads its assignment, prints a line once it listens, and answers until its session has ended.
pub fn serve(context: &Context) -> Result<()> {
    // Its memory is about to hold secrets, and the agent runs as the same user.
    shim::forbid_inspection()
        .map_err(|error| Failure::failed(format!("cannot hide the broker: {error}")))?;
    let assignment: Assignment = serde_json::from_reader(io::stdin().lock())
        .map_err(|_| Failure::usage("this command is only for `run` to call"))?;

    let mut context = context.clone();
    // Empty, so that it does not look for a broker itself.
    context.replace_variable(VARIABLE, Some(String::new()));
    for (name, value) in &assignment.variables {
        context.replace_variable(name, Some(value.clone()));
    }
    let mut held = assignment.variables;
    held.retain(|name, _| assignment.held.contains(name));

    let choice = Choice::Exactly(assignment.agent);
    let agent = Agent::find(&context, &choice, &Search::default())?;
    let state = agent.state()?.clone();
    let directory = state.folder(&assignment.name)?;
    let mut listener = Listener::new(&directory).at("listen in", &directory)?;
    io::stdout().write_all(b"\n").at("announce", &directory)?;

    let (session, own_directory) = (agent.session.clone(), directory.clone());
    let owner = assignment.owner.and_then(|process| process.parse().ok());
    std::thread::spawn(move || {
        remove_abandoned(&state);
        wait_for_end(&state, session.as_ref(), owner, &own_directory);
        let _ = std::fs::remove_dir_all(own_directory);
        std::process::exit(0);
    });

    let mut broker = Broker {
        context,
        onepassword_items: onepassword_items(&agent),
        agent,
        held,
        memory: Memory::default(),
    };
    // One at a time, so that calls which start together share one trip to the store.
    loop {
        let asked = listener.next_question().at("listen in", &directory)?;
        let reply = serde_json::json!(broker.reply_to(&asked.question));
        asked.answer(reply.to_string().into_bytes());
    }
}

/// Has this process answer the questions that it asks with `context`, which holds the secret variables.
pub fn serve_in_process(context: &mut Context, agent: &Agent) {
    context.variables.insert(VARIABLE.to_owned(), String::new());
    let broker = Broker {
        context: context.clone(),
        agent: agent.clone(),
        held: BTreeMap::new(),
        onepassword_items: onepassword_items(agent),
        memory: Memory::default(),
    };
    let broker = Mutex::new(broker);
    IN_PROCESS
        .get_or_init(|| Box::new(move |question| Some(broker.lock().ok()?.reply_to(question))));
    // No program that we start inherits this.
    context
        .variables
        .insert(VARIABLE.to_owned(), "in this process".to_owned());
}

/// Also returns once `directory` has been deleted, since nobody can reach the broker then.
fn wait_for_end(
    state: &State,
    session: Option<&Session>,
    owner: Option<ProcessId>,
    directory: &Path,
) {
    let grace = match session.is_some_and(|it| it.choices.may_detach) {
        true => JOINING_TIME,
        false => Duration::ZERO,
    };

    let mut last_seen = Instant::now();
    while directory.exists() {
        if owner.is_some_and(ProcessId::is_running) || session.is_some_and(|it| it.is_live(state)) {
            last_seen = Instant::now();
        } else if last_seen.elapsed() >= grace {
            return;
        }
        std::thread::sleep(OWNER_POLL_INTERVAL);
    }
}

fn remove_abandoned(state: &State) {
    for name in state.names(DIRECTORY) {
        let name = format!("{DIRECTORY}/{name}");
        if state.age(&name) > Some(STARTING_SECONDS) && !pipes::has_listener(&state.path(&name)) {
            let _ = std::fs::remove_dir_all(state.path(&name));
        }
    }
}

impl Broker {
    fn reply_to(&mut self, question: &[u8]) -> Reply {
        let Ok(question) = serde_json::from_slice::<Question<Query>>(question) else {
            return Reply::Refused;
        };
        // One with no session serves the children of a single gh, which have the token anyway.
        if let Some(session) = &self.agent.session
            && !session.is_proved_by(question.proof.as_deref().unwrap_or(""))
        {
            return Reply::Refused;
        }

        match self.answer(question.query, question.asked_at) {
            Ok(value) => Reply::Value(value),
            Err(failure) => Reply::Failed {
                is_unreachable: failure.kind == FailureKind::Unreachable,
                cause: failure.cause,
                fixes: failure.hints.into_iter().map(|(_, fix)| fix).collect(),
            },
        }
    }

    fn answer(&mut self, query: Query, asked_at: SystemTime) -> Result<Option<String>> {
        let (context, agent) = (&self.context, &self.agent);

        match query {
            Query::OnePassword(item) => {
                if !self
                    .onepassword_items
                    .iter()
                    .any(|name| name == item.name())
                {
                    let cause = format!(
                        "the manifest did not name {} when the session began",
                        item.name()
                    );
                    return Err(Failure::setup(cause).fix("start a new session"));
                }
                let load = || Ok(Some(Loaded::lasting(op::ask(context, &item)?)));
                self.memory
                    .recall_or_load(format!("{item:?}"), asked_at, load)
            }
            Query::Token(mut need) => {
                // Not the caller's to widen.
                need.scope = agent.repositories_in_scope();
                let source = chosen_source::of(agent);
                let key = format!("token {}", source.sharing_key(&need));

                let step = AllowedStep::new(Step::Brokering(need.clone()), context, agent);
                self.memory.recall_or_load(key, asked_at, || {
                    source.load(&Credentials::of(&step), &need)
                })
            }
            Query::HeldVariables => Ok(Some(serde_json::json!(self.held).to_string())),
            Query::Rejected(digest) => Ok(self.memory.forget(&digest).then(String::new)),
        }
    }
}
