//! One call of the hook, as far as it is about the session: finding or starting that, and what to tell the person.

use super::adaptation::{ADAPTED_VARIABLE, Note};
use super::event::{Action, Event, Moment};
use super::host::{Answer, Entry, Host};
use super::layers::{Gap, Layers};
use super::own_sessions;
use crate::agent::known_sessions::others_here;
use crate::agent::session::{self, Lookup, Session};
use crate::agent::shims;
use crate::approvals::Request;
use crate::context::Context;
use crate::failure::{Result, displayable};
use crate::report::{self, render::JOB_SUMMARY_VARIABLE};
use crate::sessions::{self, script};
use crate::state::State;
use crate::text;

/// The arguments with which hosts report a line's end as soon as it has been started.
const IN_BACKGROUND: [&str; 2] = ["run_in_background", "is_background"];

pub(super) struct Visit {
    /// With the variables that the host's lines will have, as far as they bear on a verdict.
    pub context: Context,
    pub host: Host,
    /// `None` for a host that is not enabled, and for one that gets no session.
    session: Option<(State, Session)>,
    for_person: Vec<String>,
}

impl Visit {
    pub fn begin(context: Context, host: Host, event: &Event) -> Result<Self> {
        let mut visit = Self {
            context,
            host,
            session: None,
            for_person: Vec::new(),
        };
        // What is wrong with the state or a variable is reported with the verdict.
        if let Ok((state, inherited)) = session::current(&visit.context, Lookup::Thorough) {
            let session = match inherited {
                Some(session) => Some(session),
                None => visit.hosts_own_session(&state, event)?,
            };
            visit.session = session.map(|session| (state, session));
        }

        if let Some((state, session)) = &visit.session {
            Layers::of(state, session, host).note_hook();
            if event.moment == Moment::SessionStart {
                host.description().at_session_start(&visit.context, state)?;
                if session.choices.may_detach
                    && let Some(process) = own_sessions::host_process(host)
                {
                    session.join(state, process)?;
                }
            }
            sessions::assume_environment(&mut visit.context, state, session)?;
        }
        visit.assume_path()?;
        Ok(visit)
    }

    fn hosts_own_session(&mut self, state: &State, event: &Event) -> Result<Option<Session>> {
        if self.host.description().entry() == Entry::Unknown {
            return Ok(None);
        }
        if event.moment == Moment::SessionEnd {
            return own_sessions::find(state, self.host, &event.session);
        }

        let variable = self.host.description().project_variable();
        let project =
            variable.and_then(|name| self.context.path_variable(name)?.canonicalize().ok());
        let at_start = project.map_or(self.context.clone(), |it| self.context.moved_to(it));
        let Some(found) = own_sessions::find_or_start(&at_start, state, self.host, &event.session)?
        else {
            return Ok(None);
        };

        if found.is_new {
            self.tell(own_sessions::unaccepted_note(&found.session.choices));
            self.for_person.extend(others_here(state, &found.session));
        }
        if found.is_new && self.host.description().entry() == Entry::BeforeLine {
            self.tell(Layers::of(state, &found.session, self.host).report(Gap::Launcher));
        }
        Ok(Some(found.session))
    }

    fn layers(&self) -> Option<Layers<'_>> {
        let (state, session) = self.session.as_ref()?;
        Some(Layers::of(state, session, self.host))
    }

    /// Whether we have arranged for the host's lines to have the shims.
    fn is_arranged(&self) -> bool {
        let is_adapted = self.context.variable(ADAPTED_VARIABLE) == Some(self.host.name());
        let is_own = self
            .session
            .as_ref()
            .is_some_and(|(_, session)| session.is_hosts_own());
        is_adapted
            || is_own
            || self
                .layers()
                .is_some_and(|layers| layers.has_launch() || layers.has_shell())
    }

    /// Whether a line gets into its session only by a command that stands before it.
    fn changes_lines(&self) -> bool {
        let lacks_entry = |layers: Layers| layers.lacks(Gap::Launcher) || layers.lacks(Gap::Shell);
        self.host.description().can_change_lines() && self.layers().is_some_and(lacks_entry)
    }

    /// Gives `context` a PATH with the shims just if the host's shell is sure to have them.
    fn assume_path(&mut self) -> Result<()> {
        let has_failed = self.layers().is_some_and(|layers| layers.lacks(Gap::Shell));
        let inherited = self.context.search_path();

        let keeps_path = self.host.description().keeps_path() || self.is_arranged();
        let path = match &self.session {
            Some((state, _)) if self.changes_lines() || (self.is_arranged() && !has_failed) => {
                format!(
                    "{}:{}",
                    text::from_os(shims::folder(state)?),
                    text::from_os(inherited)
                )
            }
            _ if keeps_path && !has_failed => return Ok(()),
            _ => text::from_os(shims::left_out_of(&inherited)),
        };
        self.context.replace_variable("PATH", Some(path));
        Ok(())
    }

    /// `line` with the command that puts it into its session. `None` where the shell does that by itself.
    pub fn entering(&self, line: &str) -> Option<String> {
        let (state, session) = self.session.as_ref().filter(|_| self.changes_lines())?;
        Some(format!("{}; {line}", script::command(state, session)))
    }

    /// Looks at what the event shows about the session, and adds to `answer` what the person has to know.
    pub fn complete(&mut self, event: &Event, mut answer: Answer) -> Answer {
        if event.moment == Moment::AfterTool {
            self.check_shell(event);
        }
        let is_after_tool = matches!(event.moment, Moment::AfterTool | Moment::AfterFailedTool);
        if is_after_tool || answer.decision.refusal().is_some() {
            self.tell_of_requests();
        }

        if let (Moment::SessionEnd, Some((state, session))) = (event.moment, &self.session)
            && let Some(process) = own_sessions::host_process(self.host)
        {
            session.leave(state, process);
            // It may be resumed by a launch that runs no hook.
            if session.is_hosts_own() && !session.is_live(state) {
                Layers::of(state, session, self.host).forget_hook();
                // A host shows nothing that its hook says at the end, so only a job's summary gets the report.
                if self.context.variable(JOB_SUMMARY_VARIABLE).is_some() {
                    report::at_end(&self.context, state, session);
                }
            }
        }

        let lines = self
            .for_person
            .iter()
            .map(|line| format!("agent-system: {}", displayable(line)));
        answer.for_person = Some(Vec::from_iter(lines).join("\n")).filter(|text| !text.is_empty());
        answer
    }

    fn tell(&mut self, note: Option<Note>) {
        self.for_person.extend(note.map(|note| note.in_words()));
    }

    /// A line has run, so its shell should have left its mark.
    fn check_shell(&mut self, event: &Event) {
        let has_run = event.call.as_ref().is_some_and(|call| {
            matches!(call.action, Action::Runs(_))
                && IN_BACKGROUND.iter().all(|key| call.arguments[key] != true)
        });
        let is_expected = self.is_arranged()
            && self.host.description().reads_start_up_file()
            && !self.changes_lines();
        let Some((state, session)) = self.session.as_ref().filter(|_| has_run && is_expected)
        else {
            return;
        };

        let layers = Layers::of(state, session, self.host);
        if layers.has_shell() {
            Layers::latest(state, self.host).withdraw(Gap::Shell);
        } else if self.host.description().can_change_lines() {
            // From now on the hook makes up for it.
            layers.note_gap(Gap::Shell);
        } else {
            let note = layers.report(Gap::Shell);
            self.tell(note);
        }
    }

    /// A host may show the person no more of a stop than "permission denied", or fold the output that has it away.
    fn tell_of_requests(&mut self) {
        let Some((state, session)) = &self.session else {
            return;
        };

        let layers = Layers::of(state, session, self.host);
        for request in Request::pending(state) {
            if request.session.as_ref() == Some(&session.id)
                && layers.leave(&format!("told-{}-{}", request.id, request.time))
            {
                self.for_person.push(format!(
                    "a request waits for you. Run `agent-system approve {}` in a terminal of your own to answer it. `{}`: {}",
                    request.id,
                    text::shortened(&request.command, 120),
                    request.reasons.join("; ")
                ));
            }
        }
    }
}
