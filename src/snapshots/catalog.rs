//! Finding steps: all of them, one by its id, those of a session, or the one that a bare `undo` means.

use std::path::{Path, PathBuf};

use super::caller::CalledFrom;
use super::keeper::Keeper;
use super::open::{self, OpenStep};
use super::scope::real_path;
use super::slot::Slot;
use super::step::{Ending, Origin, Part, RemoteTip, Step, Weight};
use crate::agent::known_sessions::short_id;
use crate::agent::session;
use crate::failure::{Failure, Result};
use crate::git::Repository;
use crate::text;

/// The recorded steps, as seen from the working directory and the current session.
pub struct Catalog<'a> {
    keeper: &'a Keeper<'a>,
    /// The top of the work tree that we are in, or else the working directory.
    here: Option<PathBuf>,
    repository: Option<Repository>,
}

/// What is about to be shown or undone.
#[derive(Clone)]
pub struct Chosen {
    /// What the user would call it: an id, or `--session` and a session's.
    pub name: String,
    /// The step that it is about. For a session, all its steps as one.
    pub shown: Step,
    /// The steps to take back, oldest first.
    pub(super) steps: Vec<Step>,
    /// An earlier undo of it was killed, and this one finishes the job.
    pub(super) is_resumed: bool,
}

fn missing(why: impl Into<String>) -> Failure {
    Failure::failed(why).fix("name a snapshot; `agent-system snapshots` lists them")
}

impl<'a> Catalog<'a> {
    /// Opens the catalog, after recording what the open steps have changed so far.
    pub fn new(keeper: &'a Keeper) -> Self {
        keeper.settle();
        let place = keeper.place();
        Self {
            keeper,
            repository: place.as_ref().and_then(|root| root.repository()),
            here: place.map(|root| root.top()).or(keeper.working_directory()),
        }
    }

    /// Every step with its parts as they were recorded, newest first. One that cannot be read is skipped.
    fn recorded(&self) -> impl Iterator<Item = Step> {
        Slot::all(self.keeper.state)
            .into_iter()
            .filter_map(|slot| slot.read(self.keeper.state).ok()?)
    }

    /// Every step that has changed something on balance, with its parts joined, newest first.
    pub fn all(&self) -> impl Iterator<Item = Step> {
        self.recorded()
            .map(Step::net)
            .filter(|step| !step.parts.is_empty())
    }

    /// Whether it is of the repository that we are in, or of one of its worktrees or submodules.
    pub fn is_of_this_repository(&self, step: &Step) -> bool {
        if self.is_here(step) {
            return true;
        }
        let Some(common) = self.repository.as_ref().map(Repository::common_path) else {
            return false;
        };
        step.parts
            .iter()
            .filter_map(|part| part.repository.as_ref())
            .any(|repository| repository.git_path().starts_with(&common))
    }

    /// Whether it ran in this work tree, or changed it. Another worktree may be another agent's desk.
    fn is_here(&self, step: &Step) -> bool {
        let Some(here) = &self.here else { return false };
        let place = step.origin.place.as_deref().map(text::to_path);
        place.as_ref() == Some(here) || step.parts.iter().any(|part| self.is_part_here(part, here))
    }

    /// Whether `part` changed `here`, something nested in it, or a worktree of this repository that is gone now.
    fn is_part_here(&self, part: &Part, here: &Path) -> bool {
        let root = part.root_path();
        let Some(ours) = &self.repository else {
            // Outside a repository, we may be in what is left of one, or beside where it was.
            let was_below =
                root.starts_with(here) && !part.is_linked() && !root.join(".git").exists();
            return was_below || here.starts_with(&root);
        };
        match &part.repository {
            Some(worktree) if worktree.is_linked() => {
                let was_removed = worktree.common_directory == ours.common_directory
                    && !worktree.has_git_directory();
                was_removed || root == here
            }
            _ => root.starts_with(here),
        }
    }

    fn slot(&self, id: &str) -> Result<Slot> {
        let found = Slot::all(self.keeper.state)
            .into_iter()
            .find(|slot| slot.id == id);
        found.ok_or_else(|| self.has_nothing(id))
    }

    /// The failure for an id that has no record.
    fn has_nothing(&self, id: &str) -> Failure {
        match OpenStep::all(self.keeper.state)
            .iter()
            .any(|step| step.origin.id == id)
        {
            true => Failure::failed(format!("the step {id} has changed nothing so far")),
            false => Failure::failed(format!("there is no snapshot `{id}`"))
                .fix("`agent-system snapshots` lists them"),
        }
    }

    pub fn find(&self, id: &str) -> Result<Chosen> {
        let step = self
            .slot(id)?
            .read(self.keeper.state)?
            .ok_or_else(|| self.has_nothing(id))?;
        Ok(self.choose(step.net()))
    }

    /// Who ran the step `id`. `None` if its record cannot be read, in which case it can still be deleted.
    pub fn origin(&self, id: &str) -> Result<Option<Origin>> {
        Ok(self
            .slot(id)?
            .read(self.keeper.state)
            .ok()
            .flatten()
            .map(|step| step.origin))
    }

    /// Deletes the step `id`. Its content goes too, unless another step or a work tree's checkpoint has the same.
    pub fn delete(&self, id: &str) -> Result<()> {
        let slot = self.slot(id)?;
        let is_running = |step: &OpenStep| step.slot.id == id && step.role == open::Role::Command;
        if OpenStep::all(self.keeper.state).iter().any(is_running) {
            return Err(Failure::failed(format!(
                "the snapshot {id} belongs to a command in progress"
            ))
            .fix("wait for it to end"));
        }

        slot.remove(self.keeper.state);
        let directory = slot.directory(self.keeper.state);
        if directory.exists() {
            return Err(Failure::failed(format!(
                "cannot remove {}",
                directory.display()
            )));
        }
        self.keeper.tidy().map(drop)
    }

    /// `step`, with the steps that must be undone along with it: if it is an undo, the killed attempts before it; if it
    /// removed a worktree, the later deletion of that worktree's branch.
    fn choose(&self, step: Step) -> Chosen {
        let later: Vec<Step> = self
            .all()
            .take_while(|other| other.id() != step.id())
            .collect();
        let is_resumed = later
            .iter()
            .any(|other| killed_undo_of(other) == Some(step.id()));

        let earlier = self.all().skip(later.len() + 1);
        let mut steps: Vec<Step> = match step.origin.undoes.as_deref() {
            Some(undone) => earlier
                .take_while(|other| killed_undo_of(other) == Some(undone))
                .collect(),
            None => Vec::new(),
        };
        steps.reverse();
        steps.push(step.clone());
        for other in later.into_iter().rev() {
            if deletes_branch_of_removed_worktree(&other, &step) {
                steps.push(other);
            }
        }
        Chosen {
            name: step.id().to_owned(),
            shown: step,
            steps,
            is_resumed,
        }
    }

    /// What a bare `undo` takes: the latest loss or undo in this work tree. With none, the latest step that deleted a
    /// merged branch or build output. For a killed undo, it takes what that was putting back.
    pub fn latest(&self) -> Result<Chosen> {
        let latest = self
            .latest_here(Weight::Loss)
            .or_else(|| self.latest_here(Weight::Output));
        let Some(step) = latest else {
            return Err(match (&self.repository, self.keeper.bound_session()) {
                (None, _) => {
                    missing("this is not a git repository, and nothing has been lost here")
                }
                (_, Some(_)) => missing("this work tree has no snapshot of this session"),
                (_, None) => missing("this work tree has no snapshot"),
            });
        };

        if let Some(undone) = killed_undo_of(&step) {
            let chosen = match undone.strip_prefix(SESSION_FLAG) {
                Some(session) => self.session(Some(session))?,
                None => self.find(undone)?,
            };
            return Ok(Chosen {
                is_resumed: true,
                ..chosen
            });
        }

        let removal = self
            .all()
            .skip_while(|other| other.id() != step.id())
            .skip(1)
            .take(20)
            .find(|earlier| deletes_branch_of_removed_worktree(&step, earlier));
        Ok(self.choose(removal.unwrap_or(step)))
    }

    /// The latest step in this work tree that is an undo, or weighs at least `lightest`.
    fn latest_here(&self, lightest: Weight) -> Option<Step> {
        self.preferred(|step| {
            self.is_here(step) && (step.weight() >= lightest || step.origin.undoes.is_some())
        })
    }

    /// For each of `paths`, the latest step that changed something there.
    pub fn latest_with(&self, paths: &[PathBuf]) -> Result<Chosen> {
        let mut steps: Vec<Step> = Vec::new();
        for path in paths {
            let Some(step) = self.preferred(|step| has_changed(step, path)) else {
                let cause = format!("no step has anything at {}", self.shown(path).display());
                return Err(Failure::failed(cause).fix("`agent-system snapshots --all` lists them"));
            };
            steps.push(step.only(std::slice::from_ref(path)));
        }
        steps.sort_by_key(|step| step.parts.first().map(|part| part.order));

        let newest = steps
            .last()
            .map(|step| step.id().to_owned())
            .unwrap_or_default();
        Ok(Chosen {
            steps,
            ..self.find(&newest)?
        })
    }

    /// Makes absolute a path that the user gave. It is relative to the working directory, but from outside the work
    /// trees of `step` it may also be relative to one of those, as `snapshots` shows it.
    pub fn whole_path(&self, step: Option<&Step>, given: &Path) -> PathBuf {
        let here = self.keeper.working_directory().unwrap_or_default();
        let from_here = real_path(&here.join(given), false);
        let Some(step) = step else { return from_here };

        let roots: Vec<PathBuf> = step.parts.iter().map(Part::root_path).collect();
        if has_changed(step, &from_here) || roots.iter().any(|root| here.starts_with(root)) {
            return from_here;
        }
        roots
            .iter()
            .map(|root| root.join(given))
            .find(|path| has_changed(step, path))
            .unwrap_or(from_here)
    }

    fn shown<'b>(&self, path: &'b Path) -> &'b Path {
        self.here
            .as_ref()
            .and_then(|here| path.strip_prefix(here).ok())
            .unwrap_or(path)
    }

    /// The latest step that `is_wanted`: our own before an ended session's, and a typed command's before a library's.
    fn preferred(&self, is_wanted: impl Fn(&Step) -> bool) -> Option<Step> {
        let is_asked_by_library = CalledFrom::current(self.keeper.context) == CalledFrom::Library;
        let is_typed = |step: &Step| step.origin.caller == CalledFrom::Shell || is_asked_by_library;

        self.all()
            .find(|step| self.is_ours(step) && is_typed(step) && is_wanted(step))
            .or_else(|| {
                self.all()
                    .find(|step| self.has_session_ended(step) && is_typed(step) && is_wanted(step))
            })
            .or_else(|| {
                self.all()
                    .find(|step| self.is_ours(step) && is_wanted(step))
            })
    }

    /// Whether `step` is of our session, or of none that we started. The operator, who is in no session, owns them all.
    fn is_ours(&self, step: &Step) -> bool {
        match (self.keeper.bound_session(), &step.origin.session) {
            (Some(ours), Some(its)) => its == ours || its.starts_with(open::HOST_SESSION),
            _ => true,
        }
    }

    fn has_session_ended(&self, step: &Step) -> bool {
        let id = step.origin.session.as_deref();
        id.is_some_and(|id| session::has_ended(self.keeper.state, id))
    }

    /// The id of the session that `name` stands for: the session's id in full or in short, or that of one of its steps.
    fn session_named(&self, name: &str) -> Option<String> {
        let mut origins = self.recorded().map(|step| step.origin);
        let named = origins.find(|origin| {
            let session = origin.session.as_deref();
            origin.id == name || session.is_some_and(|id| id == name || short_id(id) == name)
        });
        named?.session
    }

    /// The id of the latest session that has worked here. From inside a session, no other counts.
    fn session_here(&self) -> Option<String> {
        let ours = self.keeper.bound_session();
        let latest = self.recorded().find(|step| match &step.origin.session {
            Some(id) => ours.is_none_or(|ours| ours == id) && self.is_here(step),
            None => false,
        });
        latest?.origin.session
    }

    /// The steps to take back for `session`, oldest first.
    fn steps_of(&self, session: &str) -> Vec<Step> {
        let mut steps: Vec<Step> = self.recorded().collect();
        let undone: Vec<String> = steps
            .iter()
            .filter_map(|step| step.origin.undoes.clone())
            .collect();
        // A call that its host never reported did not run, so what changed meanwhile was someone else's doing.
        steps.retain(|step| {
            step.origin.session.as_deref() == Some(session) && step.ending != Some(Ending::Doubtful)
        });
        steps.reverse();

        // A repository that an undo has brought back already is not put back a second time.
        for step in &mut steps {
            if !undone.contains(&step.origin.id) {
                continue;
            }
            for part in &mut step.parts {
                if part.lost_git_directory.is_some()
                    && part
                        .repository
                        .as_ref()
                        .is_some_and(Repository::has_git_directory)
                {
                    part.lost_git_directory = None;
                }
            }
        }
        steps
    }

    /// All the steps of one session. With no name, that is the one that we are in, or else the latest that worked here.
    pub fn session(&self, name: Option<&str>) -> Result<Chosen> {
        let session = match name {
            Some(name) => self.session_named(name),
            None => self.session_here(),
        };
        let Some(session) = session else {
            let cause = name.map_or("no session has changed anything here".to_owned(), |name| {
                format!("there is no session `{name}`")
            });
            return Err(Failure::failed(cause)
                .fix("`agent-system snapshots --all` lists the steps of each"));
        };

        let steps = self.steps_of(&session);

        let mut shown = steps
            .first()
            .cloned()
            .ok_or_else(|| Failure::failed("that session has changed nothing"))?;
        shown.parts = steps.iter().flat_map(|step| step.parts.clone()).collect();
        shown.origin.command = format!("the session {}", short_id(&session));
        Ok(Chosen {
            name: format!("{SESSION_FLAG}{}", short_id(&session)),
            shown: shown.net(),
            steps,
            is_resumed: false,
        })
    }
}

/// Begins the [`Chosen::name`] of a whole session. It is stored too, in the `undoes` of that session's undo.
const SESSION_FLAG: &str = "--session ";

impl Chosen {
    pub fn origins(&self) -> impl Iterator<Item = &Origin> {
        self.steps.iter().map(|step| &step.origin)
    }

    pub fn is_session(&self) -> bool {
        self.name.starts_with(SESSION_FLAG)
    }

    /// Takes the remotes' old tips out of it, since those are not put back here.
    pub fn take_remote_tips(&mut self) -> Vec<RemoteTip> {
        self.shown
            .parts
            .iter_mut()
            .for_each(|part| part.remote_tips.clear());
        let parts = self.steps.iter_mut().flat_map(|step| &mut step.parts);
        parts
            .flat_map(|part| std::mem::take(&mut part.remote_tips))
            .collect()
    }

    /// Whether its steps have changed nothing.
    pub fn is_empty(&self) -> bool {
        self.steps
            .iter()
            .flat_map(|step| &step.parts)
            .all(Part::is_empty)
    }

    /// Narrows it to these paths. The error is the position of the first path at which nothing has changed.
    pub fn only(mut self, paths: &[PathBuf]) -> std::result::Result<Self, usize> {
        if let Some(unmatched) = paths
            .iter()
            .position(|path| !self.steps.iter().any(|step| has_changed(step, path)))
        {
            return Err(unmatched);
        }
        self.steps = self
            .steps
            .into_iter()
            .map(|step| step.only(paths))
            .collect();
        Ok(self)
    }
}

/// What `step` was putting back, if it is the undo of a whole step or session and was killed.
fn killed_undo_of(step: &Step) -> Option<&str> {
    let was_killed = step.ending == Some(Ending::Killed) && !step.origin.is_partial;
    step.origin.undoes.as_deref().filter(|_| was_killed)
}

/// Whether `step` has changed a file or an index entry at or below `path`.
fn has_changed(step: &Step, path: &Path) -> bool {
    step.parts.iter().any(|part| {
        part.files
            .keys()
            .chain(part.index.keys())
            .any(|own| part.whole(own).starts_with(path))
    })
}

/// Whether `step` does nothing but delete the branch of a worktree that `removal` removed. `git worktree remove w &&
/// git branch -D w` is one loss, though no hook may have said so.
fn deletes_branch_of_removed_worktree(step: &Step, removal: &Step) -> bool {
    let branches: Vec<&String> = removal
        .parts
        .iter()
        .filter_map(|part| part.lost_git_directory.as_ref()?.head.branch.as_ref())
        .collect();
    let deletes_only_those = |part: &Part| {
        part.files.is_empty()
            && part
                .refs
                .iter()
                .all(|(name, change)| change.is_deletion() && branches.contains(&name))
    };
    step.parts.iter().any(|part| !part.refs.is_empty())
        && step.parts.iter().all(deletes_only_those)
        && step.origin.undoes.is_none()
}
