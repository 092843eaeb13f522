//! What every part of `snapshots` works with: the state, git, and one agent's limits.

use std::cell::Cell;
use std::fs::File;
use std::path::{Path, PathBuf};

use manifest_schema::Snapshots;

use super::caller::CalledFrom;
use super::hidden::Hidden;
use super::limits::Limits;
use super::scope::{Reach, Root, Surroundings, real_path};
use super::step::Origin;
use super::store::{Store, Writer};
use crate::agent::Agent;
use crate::context::{self, Context};
use crate::failure::{AtPath, Result};
use crate::launch::Launch;
use crate::model::{Footprint, Location};
use crate::state::State;
use crate::{audit, text};

const LOCK: &str = "runtime/store.lock";

/// The way in to `snapshots`. Other modules add the methods for their own jobs.
pub struct Keeper<'a> {
    pub(super) context: &'a Context,
    pub(super) agent: &'a Agent,
    pub(super) state: &'a State,
    pub(super) git: &'a Launch,
    pub(super) settings: &'a Snapshots,
    pub(super) limits: Limits,
    pub(super) store: Store,
    /// What the host's sandbox hides. `None` where that is not known, which leaves what was last said of each work tree.
    pub(super) hidden: Option<Hidden>,
    /// The project's directory as a host gives it. It stands for the start of a session that is none of ours.
    host_directory: Option<PathBuf>,
    /// The bytes that this process has added to the state.
    pub(super) added: Cell<u64>,
}

impl<'a> Keeper<'a> {
    /// A keeper for `agent`. `git` must be the real git, and not the shim.
    pub fn new(context: &'a Context, agent: &'a Agent, git: &'a Launch) -> Result<Self> {
        let (state, settings) = (agent.state()?, &agent.manifest.git.snapshots);
        Ok(Self {
            context,
            agent,
            state,
            git,
            settings,
            limits: Limits::of(settings),
            store: Store::of(state),
            hidden: None,
            host_directory: None,
            added: Cell::new(0),
        })
    }

    /// Keeps these paths out of the store. See [`Hidden`] for their form.
    pub fn hiding(mut self, paths: Vec<String>) -> Self {
        self.hidden = Some(Hidden(paths));
        self
    }

    pub fn in_project(mut self, directory: PathBuf) -> Self {
        self.host_directory = Some(directory);
        self
    }

    /// All that these footprints can change, each of a command at its location.
    pub fn reach<'b>(
        &self,
        footprints: impl IntoIterator<Item = (&'b Location, &'b Footprint)>,
    ) -> Result<Reach> {
        let (mut reach, start) = (Reach::default(), self.start());
        for (location, footprint) in footprints {
            reach.add(&self.surroundings(start.as_deref()), location, footprint)?;
        }
        Ok(reach)
    }

    /// The directory where the session began. `None` if that is unknown, or is too much to look at and no project: the
    /// home directory, one above it, or the temporary directory.
    pub(super) fn start(&self) -> Option<PathBuf> {
        let of_session = self
            .agent
            .session
            .as_ref()
            .and_then(|session| session.start_directory.as_deref());
        let start = real_path(
            &of_session
                .map(text::to_path)
                .or(self.host_directory.clone())?,
            true,
        );
        let home = self
            .context
            .path_variable("HOME")
            .map(|home| real_path(&home, true));
        let is_shared = start.parent().is_none() || start == real_path(&std::env::temp_dir(), true);
        (!is_shared && !home.is_some_and(|home| home.starts_with(&start))).then_some(start)
    }

    pub(super) fn surroundings<'b>(&'b self, start: Option<&'b Path>) -> Surroundings<'b> {
        Surroundings {
            context: self.context,
            git: self.git,
            start,
        }
    }

    /// The root that holds the working directory.
    pub(super) fn place(&self) -> Option<Root> {
        self.surroundings(self.start().as_deref())
            .root_around(&self.working_directory()?)
    }

    /// The working directory with its links resolved. If it has been deleted, `PWD` still names it.
    pub(super) fn working_directory(&self) -> Option<PathBuf> {
        let directory = self
            .context
            .folder
            .clone()
            .or(self.context.path_variable("PWD"))?;
        Some(real_path(&directory, true))
    }

    /// The id of the session of ours that this process runs in. A host's own session does not count.
    pub(super) fn bound_session(&self) -> Option<&str> {
        self.agent
            .session
            .as_ref()
            .map(|session| session.id.as_str())
    }

    pub(super) fn new_origin(&self, command: &str) -> Result<Origin> {
        Ok(Origin {
            id: context::random_hex(4)?,
            time: context::now(),
            agent: self.agent.id().map(str::to_owned),
            session: self.bound_session().map(str::to_owned),
            caller: CalledFrom::current(self.context),
            command: text::shortened(command, audit::MAX_COMMAND_CHARS),
            undoes: None,
            is_partial: false,
            place: self.place().map(|root| root.path),
        })
    }

    pub(super) fn writer(&self) -> Writer<'_> {
        Writer::new(self.state, &self.store)
    }

    /// Counts bytes towards the next [`tidy_if_due`](Self::tidy_if_due).
    pub(super) fn count_added(&self, bytes: u64) {
        self.added.set(self.added.get().saturating_add(bytes));
    }

    pub(super) fn real_state(&self) -> PathBuf {
        self.state
            .root
            .canonicalize()
            .unwrap_or(self.state.root.clone())
    }

    /// Takes the store's lock, shared. While it is held nothing is tidied away, so hold it from storing content until a
    /// checkpoint or a record names that content.
    pub(super) fn use_store(&self) -> Result<File> {
        let file = self.state.open_for_locking(LOCK)?;
        file.lock_shared().at("lock", &self.state.path(LOCK))?;
        Ok(file)
    }

    /// Takes the store's lock, exclusive. Do not call it while holding [`use_store`](Self::use_store).
    pub(super) fn own_store(&self) -> Result<File> {
        self.state.lock(LOCK)
    }
}
