//! The report: what each session did, for a person to read afterwards.
//!
//! It is made from the log's entries, the steps and the waiting requests. What needs the person comes first, and is never
//! left out. The routine may be counted. That a write was made is stated only where its receipt shows it.

mod gathering;
pub mod render;
mod writes;

use std::collections::BTreeMap;

use serde::Serialize;

use self::gathering::Gathering;
use crate::agent::known_sessions::short_id;
use crate::agent::session::Session;
use crate::approvals::Request;
use crate::audit::Entry;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::snapshots::Brief;
use crate::state::State;
use crate::{context, text};

/// What a line is about, in the order of the report.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    Waiting,
    Lost,
    Failed,
    Protected,
    Public,
    SecretSent,
    SkippedHooks,
    OthersWork,
    /// A merge, a deletion, a change of settings, or a push that dropped others' commits.
    Hazard,
    Stopped,
    /// What `run --observe` let through.
    WouldStop,
    /// A write that was let through, and whose end nobody saw.
    Unconfirmed,
    PullRequest,
    Issue,
    /// Any other write to GitHub, such as a release, a gist or a workflow run.
    #[serde(rename = "github")]
    GitHub,
    Push,
    Tag,
    Commits,
    Files,
    /// Keys of the repository's git configuration.
    Settings,
    Undo,
}

impl Topic {
    pub fn needs_you(self) -> bool {
        self < Self::PullRequest
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Lost => "lost",
            Self::Failed => "failed",
            Self::Protected => "protected",
            Self::Public => "public",
            Self::SecretSent => "secret sent",
            Self::SkippedHooks => "skipped hooks",
            Self::OthersWork => "others' work",
            Self::Hazard => "hazard",
            Self::Stopped => "stopped",
            Self::WouldStop => "would stop",
            Self::Unconfirmed => "unconfirmed",
            Self::PullRequest => "pull request",
            Self::Issue => "issue",
            Self::GitHub => "on GitHub",
            Self::Push => "pushed",
            Self::Tag => "tags",
            Self::Commits => "commits",
            Self::Files => "files",
            Self::Settings => "git config",
            Self::Undo => "undo",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Line {
    pub topic: Topic,
    /// It may hold anything that an agent or a stranger wrote.
    pub text: String,
    pub url: Option<String>,
    /// The command that answers it, or takes it back.
    pub command: Option<String>,
}

impl Line {
    fn new(topic: Topic, text: String) -> Self {
        Self {
            topic,
            text,
            url: None,
            command: None,
        }
    }
}

/// One session. Calls that were in none have one of these for each agent and work tree.
#[derive(Default, Serialize)]
pub struct Summary {
    /// As `undo --session` and `log --session` take it.
    pub session: Option<String>,
    pub name: String,
    pub agent: Option<String>,
    /// The work tree that it began in.
    pub repository: String,
    pub is_live: Option<bool>,
    pub as_me: bool,
    /// When it last did something.
    pub time: String,
    pub calls: usize,
    pub lines: Vec<Line>,
    #[serde(flatten)]
    lists: Lists,
}

/// The same in brief, as release 0.2.0 had it in JSON.
#[derive(Default, Serialize)]
struct Lists {
    pushes: Vec<String>,
    pull_requests: Vec<String>,
    issues: Vec<String>,
    hazards: Vec<String>,
    stopped: Vec<String>,
    would_stop: Vec<String>,
    failed: Vec<String>,
    can_undo: Vec<String>,
}

/// All that a report is made from, oldest first.
#[derive(Default)]
pub struct Records {
    /// Each with the number of calls that it stands for.
    pub entries: Vec<(Entry, usize)>,
    pub steps: Vec<Brief>,
    pub requests: Vec<Request>,
}

/// Who did something: a session, or else an agent in a directory.
type Doer<'a> = (Option<&'a str>, Option<&'a str>, &'a str);

fn doer<'a>(session: &'a Option<String>, agent: &'a Option<String>, place: &'a str) -> Doer<'a> {
    match session {
        Some(id) => (Some(id), None, ""),
        None => (None, agent.as_deref(), place),
    }
}

impl Records {
    /// `since` is in seconds since 1970. A request that still waits is never too old.
    pub fn read(state: &State, since: Option<u64>) -> Result<Self> {
        let mut steps = Brief::all(state);
        steps.retain(|step| Some(step.time) >= since);
        Ok(Self {
            entries: crate::audit::folded(state, since.map(context::timestamp).as_deref())?,
            steps,
            requests: Request::pending(state),
        })
    }

    /// Keeps those for whose session and agent `is_wanted` holds.
    pub fn retain(&mut self, is_wanted: impl Fn(Option<&str>, Option<&str>) -> bool) {
        self.entries
            .retain(|(entry, _)| is_wanted(entry.session.as_deref(), entry.agent.as_deref()));
        self.steps
            .retain(|step| is_wanted(step.session.as_deref(), step.agent.as_deref()));
        self.requests
            .retain(|request| is_wanted(request.session.as_deref(), request.agent.as_deref()));
    }

    fn logged(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries.iter().map(|(entry, _)| entry)
    }

    /// One summary for each session. The latest comes last, since that is what a terminal leaves in sight.
    pub fn summaries(&self, state: &State, is_live: &dyn Fn(&str) -> Option<bool>) -> Vec<Summary> {
        let mut all: BTreeMap<Doer, Gathering> = BTreeMap::new();
        for (entry, calls) in &self.entries {
            let who = doer(&entry.session, &entry.agent, entry.directory());
            all.entry(who).or_default().entries.push((entry, *calls));
        }
        for step in self.steps.iter().filter(|step| step.undoes.is_none()) {
            let who = doer(&step.session, &step.agent, &step.place);
            all.entry(who).or_default().steps.push(step);
        }
        for request in &self.requests {
            let asking = self
                .logged()
                .rfind(|entry| entry.request.as_ref() == Some(&request.id));
            let place = asking.map_or(request.folder.as_str(), Entry::directory);
            let who = doer(&request.session, &request.agent, place);
            all.entry(who).or_default().requests.push(request);
        }

        let undone: Vec<&str> = self
            .steps
            .iter()
            .filter_map(|step| step.undoes.as_deref())
            .collect();
        let mut summaries = Vec::new();
        for ((session, ..), gathering) in all {
            summaries.push(gathering.into_summary(
                state,
                session,
                session.and_then(is_live),
                &undone,
            ));
        }
        summaries.retain(|summary| summary.calls > 0 || !summary.lines.is_empty());
        summaries.sort_by(|one, other| one.time.cmp(&other.time));
        summaries
    }

    /// Each session that has done something but undo, with where and when, the latest first.
    fn sessions(&self) -> Vec<(&str, &str, u64)> {
        let mut sessions = Vec::new();
        for entry in self.logged() {
            let is_undo = entry
                .receipt
                .as_ref()
                .is_some_and(|receipt| receipt.undoes.is_some());
            if !is_undo && let Some(id) = entry.session.as_deref() {
                sessions.push((id, entry.directory(), entry.order));
            }
        }
        for step in &self.steps {
            if step.undoes.is_none()
                && step.is_local
                && let Some(id) = step.session.as_deref()
            {
                sessions.push((id, step.place.as_str(), step.order));
            }
        }
        sessions.sort_by_key(|(.., order)| std::cmp::Reverse(*order));
        sessions
    }

    /// The id of the latest session that has done something in the work tree at `top`.
    pub fn latest_session_in(&self, top: &str) -> Option<String> {
        let mut sessions = self.sessions().into_iter();
        let (id, ..) = sessions.find(|(_, place, _)| *place == top)?;
        Some(id.to_owned())
    }

    /// Whether the session `id` has the id or the name `wanted`. The log knows the name of one whose record has gone.
    fn is_called(&self, state: &State, id: &str, wanted: &str) -> bool {
        let name = match Session::find(state, id) {
            Some(session) => Some(session.name()),
            None => {
                let first = self
                    .logged()
                    .find(|entry| entry.session.as_deref() == Some(id));
                first.and_then(|entry| entry.name.clone())
            }
        };
        id == wanted || name.is_some_and(|name| name.eq_ignore_ascii_case(wanted))
    }

    /// The session of the step, or else of the receipt, that has this id.
    fn session_of(&self, id: &str) -> Option<&str> {
        let step = self.steps.iter().find(|step| step.id == id);
        let entry = self.logged().find(|entry| {
            entry
                .receipt
                .as_ref()
                .is_some_and(|receipt| receipt.id == id)
        });
        step.and_then(|step| step.session.as_deref())
            .or(entry.and_then(|entry| entry.session.as_deref()))
    }

    /// The id of the session that a user means: by its name, by the start of its id, or by one of its steps or receipts.
    /// Of several with one name, it is the latest.
    pub fn session_called(&self, state: &State, wanted: &str) -> Result<String> {
        let mut ids: Vec<&str> = Vec::new();
        for (id, ..) in self.sessions() {
            if !ids.contains(&id) {
                ids.push(id);
            }
        }

        let called = ids
            .iter()
            .copied()
            .find(|id| self.is_called(state, id, wanted));
        if let Some(id) = called.or(self.session_of(wanted)) {
            return Ok(id.to_owned());
        }

        ids.retain(|id| {
            !wanted.is_empty() && (short_id(id).starts_with(wanted) || id.starts_with(wanted))
        });
        match ids[..] {
            [id] => Ok(id.to_owned()),
            [] => Err(Failure::failed(format!("there is no session `{wanted}`"))
                .fix("`agent-system log --summary` names each")),
            _ => {
                let ids: Vec<String> = ids.into_iter().map(short_id).collect();
                Err(Failure::failed(format!(
                    "`{wanted}` could be any of {}",
                    text::some_of(&ids)
                ))
                .fix("give more of the id"))
            }
        }
    }
}

/// For the end of a session: puts its report in the job's summary under GitHub Actions, and returns a few lines of it.
pub fn at_end(context: &Context, state: &State, session: &Session) -> Option<String> {
    let since = session.start_seconds().map(|start| start.saturating_sub(1));
    let mut records = Records::read(state, since).ok()?;
    records.retain(|id, _| id == Some(&session.id));

    let summary = records.summaries(state, &|_| Some(false)).pop()?;
    if let Err(failure) = render::add_to_job_summary(context, std::slice::from_ref(&summary)) {
        crate::failure::say(&failure.cause);
    }
    (!summary.lines.is_empty()).then(|| render::few_lines(&summary))
}
