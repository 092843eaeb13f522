//! The broker's own side.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, SystemTime};

use shim::ProcessId;

use super::memory::Memory;
use super::{Assignment, Query, Question, Reply, onepassword_items};
use crate::agent::{Agent, Choice, Search};
use crate::context::Context;
use crate::credentials::source::{self, Loaded};
use crate::credentials::{AllowedStep, Credentials, Step, onepassword};
use crate::failure::{AtPath, Failure, FailureKind, Result};
use crate::{launch, text};

const MAX_QUESTION: u64 = 64 * 1024;
/// A caller sends its question at once. One that does not must not hold up the others.
const QUESTION_TIME_LIMIT: Duration = Duration::from_secs(2);
const OWNER_POLL_INTERVAL: Duration = Duration::from_millis(250);

struct Broker<'a> {
    context: &'a Context,
    agent: Agent,
    owner: ProcessId,
    onepassword_items: Vec<String>,
    memory: Memory,
}

/// `agent-system broker ASSIGNMENT`: prints its socket, and answers there until its owner has ended.
pub fn serve(context: &Context, assignment: &str) -> Result<()> {
    let not_for_people = || Failure::usage("this command is only for `run` to call");
    let assignment: Assignment = serde_json::from_str(assignment).map_err(|_| not_for_people())?;
    let owner: ProcessId = assignment.owner.parse().map_err(|()| not_for_people())?;

    // Its environment and its memory hold secrets, and the agent runs as the same user.
    shim::forbid_inspection()
        .map_err(|error| Failure::failed(format!("cannot hide the broker: {error}")))?;

    let agent = Agent::find(
        context,
        &Choice::Exactly(assignment.agent),
        &Search::default(),
    )?;
    let mut broker = Broker {
        context,
        onepassword_items: onepassword_items(&agent),
        agent,
        owner,
        memory: Memory::default(),
    };

    let directory = launch::private_temporary_folder()?;
    let socket = directory.path().join("broker");
    let listener = UnixListener::bind(&socket).at("listen on", &socket)?;
    let announcement = text::to_bytes(&format!("{}\n", text::from_os(&socket)));
    io::stdout()
        .write_all(&announcement)
        .at("announce", &socket)?;

    std::thread::spawn(move || {
        while owner.is_running() {
            std::thread::sleep(OWNER_POLL_INTERVAL);
        }
        drop(directory);
        std::process::exit(0);
    });

    // One at a time, so that calls which start together share one trip to the store.
    for stream in listener.incoming().flatten() {
        // A caller that has gone needs no answer.
        let _ = broker.converse(stream);
    }
    Ok(())
}

impl Broker<'_> {
    fn converse(&mut self, mut stream: UnixStream) -> io::Result<()> {
        stream.set_read_timeout(Some(QUESTION_TIME_LIMIT))?;
        let mut line = String::new();
        BufReader::new((&stream).take(MAX_QUESTION)).read_line(&mut line)?;
        let question: Question<Query> = serde_json::from_str(&line)?;

        let reply = if !self.is_of_session(&stream, question.proof.as_deref()) {
            Reply::Refused
        } else {
            match self.answer(question.query, question.asked_at) {
                Ok(value) => Reply::Value(value),
                Err(failure) => Reply::Failed {
                    is_unreachable: failure.kind == FailureKind::Unreachable,
                    cause: failure.cause,
                    fixes: failure.hints.into_iter().map(|(_, fix)| fix).collect(),
                },
            }
        };
        stream.write_all(&serde_json::to_vec(&reply)?)
    }

    fn is_of_session(&self, caller: &UnixStream, proof: Option<&str>) -> bool {
        let session = self.agent.session.as_ref();
        if session
            .zip(proof)
            .is_some_and(|(session, proof)| session.is_proved_by(proof))
        {
            return true;
        }

        // The owner of a session that `shellenv` began is only the terminal's shell.
        let is_bound_by_tree = session.is_none_or(|session| session.is_bound_by_process_tree());
        is_bound_by_tree && ProcessId::ancestry_of_peer(caller).any(|it| it == self.owner)
    }

    fn answer(&mut self, query: Query, asked_at: SystemTime) -> Result<Option<String>> {
        let (context, agent) = (self.context, &self.agent);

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
                let load = || Ok(Some(Loaded::lasting(onepassword::ask_op(context, &item)?)));
                self.memory
                    .recall_or_load(format!("{item:?}"), asked_at, load)
            }
            Query::Token(mut need) => {
                // Not the caller's to widen.
                need.scope = agent.repositories_in_scope();
                let source = source::of(agent);
                let key = format!("token {}", source.sharing_key(&need));

                let step = AllowedStep::new(Step::Brokering(need.clone()), context, agent);
                self.memory.recall_or_load(key, asked_at, || {
                    source.load(&Credentials::of(&step), &need)
                })
            }
            Query::Rejected(digest) => Ok(self.memory.forget(&digest).then(String::new)),
        }
    }
}
