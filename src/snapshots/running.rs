//! Beginning and ending a step: a checkpoint before, and one after.
//!
//! The order in `begin` matters. The first checkpoints come before the step is registered, so that it is not given
//! changes from before its time. What they stored is synced before `begin` returns, since the command may then destroy
//! the original.

use std::path::{Path, PathBuf};

use shim::ProcessId;

use super::authors::Authors;
use super::cache;
use super::checkpoint::Lock;
use super::hidden::Hidden;
use super::holders::Holder;
use super::keeper::Keeper;
use super::kept::{Before, Keeping, Look};
use super::open::{self, OpenStep, Role};
use super::recording::{Asking, Recipient};
use super::scope::{Reach, Root, Scope};
use super::slot::Slot;
use super::stamp;
use super::step::{Ending, Origin, Part, RemoteTip, Step};
use super::store::Writer;
use crate::agent::session;
use crate::failure::Result;
use crate::receipts::MovedRef;
use crate::text;

/// A step that has begun.
pub struct Begun {
    pub(super) step: OpenStep,
    /// What it is about to destroy and could not be saved, each with the reason.
    unsaved: Vec<(PathBuf, &'static str)>,
    /// It has waited for the disk as it began, and does not do so again as it ends.
    has_synced: bool,
    /// Its remote tips are those that a remote is known to have given up, even if the command failed.
    has_seen_remote: bool,
}

impl Begun {
    pub fn id(&self) -> &str {
        &self.step.origin.id
    }

    /// What it is about to delete or replace although that could not be saved, and why.
    pub fn unsaved(&self) -> Option<String> {
        let (_, reason) = self.unsaved.first()?;
        let shown = |path: &PathBuf| {
            let inside = self
                .step
                .roots
                .iter()
                .find_map(|(root, _)| path.strip_prefix(root.top()).ok());
            text::from_os(inside.unwrap_or(path))
        };
        let paths: Vec<String> = self.unsaved.iter().map(|(path, _)| shown(path)).collect();
        Some(format!(
            "{} cannot be saved: {reason}",
            text::some_of(&paths)
        ))
    }

    pub fn has_remote_tips(&self) -> bool {
        !self.step.remote_tips.is_empty()
    }

    /// Puts the refs that a push has really moved in the place of those that it was expected to.
    pub fn has_moved(&mut self, refs: &[&MovedRef]) {
        let Some((repository, expected, _)) = self.step.remote_tips.drain(..).next() else {
            return;
        };

        self.has_seen_remote = true;
        for moved in refs {
            let tip = RemoteTip {
                remote: expected.remote.clone(),
                name: moved.name.clone(),
                object: moved.old.object().unwrap_or_default().to_owned(),
            };
            let target = moved.new.object().map(str::to_owned);
            self.step
                .remote_tips
                .push((repository.clone(), tip, target));
        }
    }

    /// Takes up a step that was read from its file, in order to end it.
    pub(super) fn again(step: OpenStep) -> Self {
        Self {
            step,
            unsaved: Vec::new(),
            has_synced: false,
            has_seen_remote: false,
        }
    }
}

impl Keeper<'_> {
    /// Saves what `reach` puts at risk, and opens a step. `name` tells it from the other open steps of its session.
    pub(super) fn begin(
        &self,
        role: Role,
        name: &str,
        origin: Origin,
        reach: Reach,
    ) -> Result<Begun> {
        let bound_session = self.bound_session().map(str::to_owned);
        let all_open = OpenStep::all(self.state);
        self.close_the_dead(all_open.iter(), &reach.roots);

        let _store = self.use_store()?;
        let mut writer = self.writer();
        let mut step = OpenStep {
            key: open::key(origin.session.as_deref(), name),
            role,
            slot: Slot::new(&origin.id, &self.agent.key(), 0),
            origin,
            is_inside_another: false,
            process: match role {
                Role::Command => ProcessId::current().map(session::process_key),
                Role::ToolCall | Role::Between => bound_session.clone(),
            },
            bound_session,
            began: 0,
            roots: reach.roots,
            kept: Vec::new(),
            remote_tips: reach.remote_tips,
        };

        let mut found = self.first_checkpoints(&mut step, &mut writer)?;
        step.began = (found.order + 1).max(stamp::now() as u64 / 1000);
        step.slot.order = step.began;
        if let Some(around) = tool_call_around(&all_open, &step) {
            (step.origin, step.slot, step.is_inside_another) =
                (around.origin.clone(), around.slot.clone(), true);
        }

        for (path, fate) in reach.files {
            found.to_keep.push((self.root_of_file(&path), path, fate));
        }
        let mut keeping = Keeping::new(
            self,
            writer,
            &step.slot,
            self.hidden.clone().unwrap_or(Hidden(found.hidden)),
        );
        for (root, path, fate) in &found.to_keep {
            keeping.keep(root, path, *fate)?;
            step.kept.push(text::from_os(path));
        }
        keeping.writer.seal()?;
        if !step.kept.is_empty() {
            cache::save(self.state, &step.kept_file(), &keeping.before)?;
        }
        step.register(self.state)?;

        // A host does not sync an edit, so neither does the step.
        let has_synced =
            keeping.writer.has_unsynced() && !(role == Role::ToolCall && step.roots.is_empty());
        if has_synced {
            keeping.writer.sync()?;
        }
        self.count_added(keeping.writer.added);
        found.unsaved.append(&mut keeping.unsaved);
        drop(keeping);
        Ok(Begun {
            step,
            unsaved: found.unsaved,
            has_synced,
            has_seen_remote: false,
        })
    }

    /// The root that holds `path`, or else the nearest directory above it that exists.
    fn root_of_file(&self, path: &Path) -> PathBuf {
        let existing = path
            .ancestors()
            .skip(1)
            .find(|above| above.is_dir())
            .unwrap_or(path);
        let start = self.start();
        let root = self.surroundings(start.as_deref()).root_around(existing);
        root.map_or(existing.to_owned(), |root| root.top())
    }

    /// Ends those of `open` in these roots whose processes are gone, so that they take in nothing more.
    fn close_the_dead<'b>(
        &self,
        open: impl Iterator<Item = &'b OpenStep>,
        roots: &[(Root, Scope)],
    ) {
        for step in open.filter(|step| {
            roots.iter().any(|(root, _)| step.scope_in(root).is_some()) && step.is_dead()
        }) {
            // One that cannot be closed is dropped, since it would otherwise be in every later step's way.
            if self
                .end(Begun::again(step.clone()), Ending::Killed)
                .is_err()
            {
                step.unregister(self.state);
            }
        }
    }

    /// Closes a step whose command does not run after all.
    pub fn cancel(&self, begun: Begun) {
        begun.step.unregister(self.state);
        // Another process may have given it a change meanwhile, and that record may be all there is of a loss.
        if !begun.step.is_inside_another && !begun.step.slot.is_recorded(self.state) {
            begun.step.slot.remove(self.state);
        }
    }

    /// Ends a step, and returns its record if it has one.
    pub(super) fn finish(&self, begun: Begun, ending: Ending) -> Result<Option<Step>> {
        let slot = begun.step.slot.clone();
        self.end(begun, ending)?;
        slot.read(self.state)
    }

    /// Brings the records of open steps up to date, and ends those whose processes are gone. A session looks only at its
    /// own place, since a sandbox may hide the others.
    pub(super) fn settle(&self) {
        let place = self.place();
        let is_visible = |step: &OpenStep| {
            let is_here = place
                .as_ref()
                .is_some_and(|place| step.scope_in(place).is_some());
            self.bound_session().is_none()
                || step.bound_session.as_deref() == self.bound_session()
                || is_here
        };

        // One that cannot be settled now hides no other.
        for step in OpenStep::all(self.state).into_iter().filter(is_visible) {
            if step.is_dead() {
                let _ = self.end(Begun::again(step), Ending::Killed);
            } else if step.role != Role::Command {
                let _ = self.use_store().and_then(|_store| {
                    let mut writer = self.writer();
                    self.look_again(&step, &mut writer)?;
                    self.record_kept_files(&step, &mut writer, Look::ForNow)?;
                    writer.sync()
                });
            }
        }
    }

    /// Records a step's last changes, and closes it. Returns where changes were recorded. If this fails, the step stays
    /// open for a later look.
    pub(super) fn end(&self, begun: Begun, ending: Ending) -> Result<Vec<Slot>> {
        let step = &begun.step;
        if step.role != Role::Command {
            let open = OpenStep::all(self.state);
            self.close_the_dead(
                open.iter().filter(|it| it.role == Role::Command),
                &step.roots,
            );
        }

        let store = self.use_store()?;
        let mut writer = self.writer();
        let mut recorded = self.look_again(step, &mut writer)?;
        recorded.extend(self.record_kept_files(step, &mut writer, Look::Last)?);
        if ending != Ending::Failed || begun.has_seen_remote {
            recorded.extend(self.record_remote_tips(step)?);
        }

        if !step.is_inside_another {
            step.slot.end(self.state, ending)?;
            // It may have held links to files that did not go after all.
            let _ = std::fs::remove_dir(step.slot.directory(self.state));
        }
        step.unregister(self.state);
        if !begun.has_synced {
            writer.sync()?;
        }
        self.count_added(writer.added);
        drop(store);
        Ok(recorded)
    }

    /// Takes a checkpoint of each of a step's roots.
    pub(super) fn look_again(&self, step: &OpenStep, writer: &mut Writer) -> Result<Vec<Slot>> {
        let mut recorded = Vec::new();
        for (root, scope) in &step.roots {
            recorded.extend(
                self.checkpoint(root, scope, Asking::For(&step.key), writer, &mut |_| Ok(()))?
                    .recorded,
            );
        }
        Ok(recorded)
    }

    /// Records the files that were kept by themselves and have changed. They are not looked at again.
    pub(super) fn record_kept_files(
        &self,
        step: &OpenStep,
        writer: &mut Writer,
        look: Look,
    ) -> Result<Vec<Slot>> {
        let mut kept: Option<Vec<Before>> = (!step.kept.is_empty())
            .then(|| cache::load(self.state, &step.kept_file()))
            .flatten();
        let (mut recorded, anything) = (Vec::new(), Scope::anything());
        for before in kept.iter_mut().flatten() {
            let mut part = before.take_changes(self, &step.slot, writer, look)?;
            if part.is_empty() {
                continue;
            }
            part.order = (stamp::now() as u64 / 1000).max(step.began + 1);

            let root = Root::at(&part.root_path());
            let lock = Lock::on(self.state, &root)?;
            let mut authors = Authors::load(self.state, &lock.name);
            let recipient =
                Recipient::new(step, step.scope_in(&root).unwrap_or(&anything), part.order)?;
            let holder = step.origin.session.clone().map(Holder::Session);
            authors.holders.note(&part, holder.as_ref());
            recorded.extend(self.record(&recipient, part, None, &mut authors)?);
            authors.save(self.state, &lock)?;
        }
        if let Some(rest) = kept.filter(|_| look == Look::ForNow) {
            cache::save(self.state, &step.kept_file(), &rest)?;
        }
        Ok(recorded)
    }

    /// Records the remotes' tips that a push has deleted, or replaced by something that lacks them.
    fn record_remote_tips(&self, step: &OpenStep) -> Result<Option<Slot>> {
        let mut part = Part {
            order: step.began + 1,
            ..Part::default()
        };
        for (repository, tip, target) in &step.remote_tips {
            let is_kept = match target {
                // A tag that has moved on is gone from where it was.
                Some(target) if tip.name.starts_with("refs/heads/") => {
                    let repo = repository.git(self.git);
                    repo.leads_to(&tip.object, target)?
                }
                Some(target) => {
                    repository.git(self.git).resolve(target)?.as_ref() == Some(&tip.object)
                }
                None => false,
            };
            if !is_kept
                && part
                    .repository
                    .as_ref()
                    .is_none_or(|first| first == repository)
            {
                (part.root, part.repository) =
                    (repository.name().to_owned(), Some(repository.clone()));
                part.remote_tips.push(tip.clone());
            }
        }
        let scope = Scope::default();
        self.record(
            &Recipient::new(step, &scope, part.order)?,
            part,
            None,
            &mut Authors::default(),
        )
    }
}

/// The tool call that a command is a part of.
fn tool_call_around<'a>(all_open: &'a [OpenStep], command: &OpenStep) -> Option<&'a OpenStep> {
    if command.role != Role::Command || command.origin.undoes.is_some() {
        return None;
    }

    let is_around = |call: &&OpenStep| {
        let shares_root = command
            .roots
            .iter()
            .any(|(root, _)| call.scope_in(root).is_some());
        let is_same_session = call.bound_session == command.bound_session
            && (shares_root || call.bound_session.is_some());
        call.role == Role::ToolCall && !call.roots.is_empty() && is_same_session && !call.is_dead()
    };
    all_open
        .iter()
        .filter(is_around)
        .max_by_key(|call| call.began)
}
