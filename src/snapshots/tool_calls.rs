//! The steps of a session: its host's tool calls, or else whatever it does between its commands.

use super::caller::CalledFrom;
use super::keeper::Keeper;
use super::notice::{notice, with_evicted};
use super::open::{self, OpenStep, Role};
use super::recording::Asking;
use super::running::Begun;
use super::scope::{Reach, Scope};
use super::step::{Ending, Origin, Weight};
use crate::failure::Result;
use crate::text;

/// The name of a session's one step of the role `Between`.
const BETWEEN: &str = "between";
/// Ends the name of a file that is there once a session's host has been seen to report more than the start of a call.
const REPORTS_ENDS: &str = ".reports";

/// How a host names one tool call.
pub struct ToolCall<'a> {
    /// The host's own name for its session. It is empty if the host gives none.
    pub host_session: &'a str,
    /// The call's id, which is the same before the call and after it.
    pub id: &'a str,
}

impl Keeper<'_> {
    /// Takes the first checkpoint of a session of ours. From now on, what changes in its directory is its doing.
    pub fn begin_session(&self, command: &str) -> Result<()> {
        let Some(root) = self.place() else {
            return Ok(());
        };
        let mut reach = Reach::default();
        *reach.scope(root) = Scope::anything();

        let origin = self.origin_of_tool(command, "")?;
        self.begin(Role::Between, BETWEEN, origin, reach)?;
        self.tidy_if_due();
        Ok(())
    }

    /// Takes the session's last checkpoint. Returns a line for the operator if the session has lost something that
    /// nobody was told of. `ending` is for the tool calls that are still open.
    pub fn end_session(&self, ending: Ending) -> Result<Option<String>> {
        self.end_tool_calls("", ending)?;
        let said = self.end_between()?;
        Ok(with_evicted(said, self.tidy_if_due()))
    }

    /// Takes a checkpoint when a host says that its session has begun, since the first is the costly one. From then on
    /// its tool calls are the steps. `host` is its program's name.
    pub fn host_has_started(&self, host: &str, host_session: &str) -> Result<()> {
        self.note_that_host_reports_ends(host_session)?;
        // Some hosts say so only at the first prompt. What has changed while one waited for that is a person's doing.
        if let Some(open) = self.open_between() {
            let program = open.origin.command.split(' ').next().unwrap_or("");
            let has_waited = text::last_name(program) == host;
            let recorded = self.end(Begun::again(open), Ending::Succeeded)?;
            for slot in recorded.iter().filter(|_| has_waited) {
                slot.end(self.state, Ending::Doubtful)?;
            }
        }

        let Some(root) = self.place() else {
            return Ok(());
        };

        let store = self.use_store()?;
        let mut writer = self.writer();
        self.checkpoint(
            &root,
            &Scope::anything(),
            Asking::Before(Role::Between, ""),
            &mut writer,
            &mut |_| Ok(()),
        )?;
        writer.sync()?;
        self.count_added(writer.added);
        drop(store);
        self.tidy_if_due();
        Ok(())
    }

    /// Begins the step of a tool call. `shown` is the line or the edit, with its secrets masked. For a call that only
    /// reads, do not call this.
    pub fn before_tool_call(
        &self,
        call: &ToolCall,
        shown: &str,
        mut reach: Reach,
    ) -> Result<Begun> {
        let origin = self.origin_of_tool(shown, call.host_session)?;
        self.end_between()?;
        // Calls run side by side, so one may be ended here only if nothing else will.
        if !self.does_host_report_ends(call.host_session) {
            self.end_tool_calls(call.host_session, Ending::Unreported)?;
            self.tidy_if_due();
            reach
                .roots
                .iter_mut()
                .for_each(|(_, scope)| scope.ends_late = true);
        } else if let Some(same) = self.open_tool_call(call) {
            self.end(Begun::again(same), Ending::Doubtful)?;
        }
        self.begin(Role::ToolCall, call.id, origin, reach)
    }

    /// Ends the step of a tool call. Returns a line for the model if someone's file or edit is gone altogether. It is
    /// cheap for a call that was not begun.
    pub fn after_tool_call(&self, call: &ToolCall, ending: Ending) -> Result<Option<String>> {
        self.note_that_host_reports_ends(call.host_session)?;
        let Some(open) = self.open_tool_call(call) else {
            return Ok(None);
        };
        let said = self
            .finish(Begun::again(open), ending)?
            .and_then(untold_loss);
        Ok(with_evicted(said, self.tidy_if_due()))
    }

    /// Ends the tool calls that are still open as a turn or a host's session ends. They get `ending` if this host
    /// reports the ends of its calls, and otherwise [`Ending::Unreported`].
    pub fn end_tool_calls(&self, host_session: &str, ending: Ending) -> Result<()> {
        let session = self.session_of(host_session);
        let mut open = OpenStep::all(self.state);
        open.retain(|step| step.role == Role::ToolCall && step.origin.session == session);

        let ending = if self.does_host_report_ends(host_session) {
            ending
        } else {
            Ending::Unreported
        };
        open.into_iter()
            .try_for_each(|step| self.end(Begun::again(step), ending).map(drop))
    }

    fn open_between(&self) -> Option<OpenStep> {
        OpenStep::find(self.state, &open::key(self.bound_session(), BETWEEN))
    }

    /// Ends the session's `Between` step, if it has one. Returns a line on a loss that nobody was told of.
    fn end_between(&self) -> Result<Option<String>> {
        let Some(open) = self.open_between() else {
            return Ok(None);
        };

        let recorded = self.end(Begun::again(open), Ending::Succeeded)?;
        let steps = recorded
            .iter()
            .filter_map(|slot| slot.read(self.state).ok()?);
        Ok(steps.filter_map(untold_loss).next())
    }

    fn open_tool_call(&self, call: &ToolCall) -> Option<OpenStep> {
        OpenStep::find(
            self.state,
            &open::key(self.session_of(call.host_session).as_deref(), call.id),
        )
    }

    /// The session that a host's steps belong to: our own or, without one, an id made from the host's.
    fn session_of(&self, host_session: &str) -> Option<String> {
        let hosts = || {
            (!host_session.is_empty()).then(|| {
                format!(
                    "{}{}",
                    open::HOST_SESSION,
                    &text::digest([host_session])[..12]
                )
            })
        };
        self.bound_session().map(str::to_owned).or_else(hosts)
    }

    fn origin_of_tool(&self, shown: &str, host_session: &str) -> Result<Origin> {
        Ok(Origin {
            session: self.session_of(host_session),
            caller: CalledFrom::Shell,
            ..self.new_origin(shown)?
        })
    }

    /// The name of this session's [`REPORTS_ENDS`] file.
    fn marker(&self, host_session: &str) -> String {
        format!(
            "{}/{}{REPORTS_ENDS}",
            open::DIRECTORY,
            open::key(self.session_of(host_session).as_deref(), "")
        )
    }

    fn does_host_report_ends(&self, host_session: &str) -> bool {
        self.state.path(&self.marker(host_session)).exists()
    }

    fn note_that_host_reports_ends(&self, host_session: &str) -> Result<()> {
        match self.does_host_report_ends(host_session) {
            true => Ok(()),
            false => self.state.write_bytes(&self.marker(host_session), b""),
        }
    }
}

/// One line on what is gone altogether, unless the shim has named it.
fn untold_loss(step: super::Step) -> Option<String> {
    let is_untold = step
        .parts
        .iter()
        .any(|part| !part.was_told && (part.weight() == Weight::Gone || !part.left_out.is_empty()));
    let step = Some(step).filter(|_| is_untold)?.net();
    notice(&step, Weight::Gone)
}
