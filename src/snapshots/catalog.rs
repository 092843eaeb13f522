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
        let common = self.repository.as_ref().map(Repository::common_path);
        let shares = |it: &Repository| {
            common
                .as_ref()
                .is_some_and(|common| it.git_path().starts_with(common))
        };
        self.is_here(step)
            || step
                .parts
                .iter()
                .filter_map(|part| part.repository.as_ref())
                .any(shares)
    }

    /// Whether it ran in this work tree, or changed it. Another worktree may be another agent's desk.
    fn is_here(&self, step: &Step) -> bool {
        let Some(here) = &self.here else { return false };
        let is_of_here = |part: &Part| {
            let (root, linked) = (
                part.root_path(),
                part.repository.as_ref().filter(|it| it.is_linked()),
            );
            let was_removed_from_here =
                linked
                    .zip(self.repository.as_ref())
                    .is_some_and(|(it, ours)| {
                        it.common_directory == ours.common_directory && !it.has_git_directory()
                    });
            // Outside a repository, we may be in what is left of one, or beside where it was.
            let is_below = root.starts_with(here)
                && linked.is_none()
                && (self.repository.is_some() || !root.join(".git").exists());
            root == *here
                || was_removed_from_here
                || is_below
                || (self.repository.is_none() && here.starts_with(&root))
        };
        step.origin
            .place
            .as_deref()
            .is_some_and(|place| text::to_path(place) == *here)
            || step.parts.iter().any(is_of_here)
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
        let is_killed_undo_of = |other: &Step, undone: Option<&str>| {
            other.ending == Some(Ending::Killed)
                && undone.is_some()
                && !other.origin.is_partial
                && other.origin.undoes.as_deref() == undone
        };
        let is_resumed = later
            .iter()
            .any(|other| is_killed_undo_of(other, Some(step.id())));

        let earlier = self.all().skip(later.len() + 1);
        let mut steps: Vec<Step> = match step.origin.undoes.as_deref() {
            Some(undone) => earlier
                .take_while(|other| is_killed_undo_of(other, Some(undone)))
                .collect(),
            None => Vec::new(),
        };
        steps.reverse();
        steps.push(step.clone());
        steps.extend(
            later
                .into_iter()
                .rev()
                .filter(|other| deletes_branch_of_removed_worktree(other, &step)),
        );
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
        let is_loss = |step: &Step| step.weight().is_loss() || step.origin.undoes.is_some();
        let is_here_and = |weight: Weight| {
            move |step: &Step| self.is_here(step) && (is_loss(step) || step.weight() >= weight)
        };
        let latest = self
            .preferred(is_here_and(Weight::Loss))
            .or_else(|| self.preferred(is_here_and(Weight::Output)));
        let Some(step) = latest else {
            return Err(match (&self.repository, self.keeper.bound_session()) {
                (None, _) => {
                    missing("this is not a git repository, and nothing has been lost here")
                }
                (_, Some(_)) => missing("this work tree has no snapshot of this session"),
                (_, None) => missing("this work tree has no snapshot"),
            });
        };

        if let (Some(Ending::Killed), Some(undone)) = (step.ending, &step.origin.undoes)
            && !step.origin.is_partial
        {
            let resumed = undone
                .strip_prefix(SESSION_FLAG)
                .map_or_else(|| self.find(undone), |session| self.session(Some(session)));
            return resumed.map(|chosen| Chosen {
                is_resumed: true,
                ..chosen
            });
        }
        let before = self
            .all()
            .skip_while(|other| other.id() != step.id())
            .skip(1)
            .take(20);
        let removal = before
            .into_iter()
            .find(|other| deletes_branch_of_removed_worktree(&step, other));
        Ok(self.choose(removal.unwrap_or(step)))
    }

    /// For each of `paths`, the latest step that changed something there.
    pub fn latest_with(&self, paths: &[PathBuf]) -> Result<Chosen> {
        let mut steps: Vec<Step> = Vec::new();
        for path in paths {
            let only = |step: &Step| step.clone().only(std::slice::from_ref(path));
            let Some(step) = self.preferred(|step| has_changed(step, path)) else {
                let cause = format!("no step has anything at {}", self.shown(path).display());
                return Err(Failure::failed(cause).fix("`agent-system snapshots --all` lists them"));
            };
            steps.push(only(&step));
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
        let mut from_roots = step
            .iter()
            .flat_map(|step| &step.parts)
            .map(|part| part.root_path().join(given));
        match step.filter(|step| {
            !has_changed(step, &from_here)
                && !step
                    .parts
                    .iter()
                    .any(|part| here.starts_with(part.root_path()))
        }) {
            Some(step) => from_roots
                .find(|path| has_changed(step, path))
                .unwrap_or(from_here),
            None => from_here,
        }
    }

    fn shown<'b>(&self, path: &'b Path) -> &'b Path {
        self.here
            .as_ref()
            .and_then(|here| path.strip_prefix(here).ok())
            .unwrap_or(path)
    }

    /// The latest step that `is_wanted`: our own before an ended session's, and a typed command's before a library's.
    fn preferred(&self, is_wanted: impl Fn(&Step) -> bool) -> Option<Step> {
        let (session, caller) = (
            self.keeper.bound_session(),
            CalledFrom::current(self.keeper.context),
        );
        // The operator, who is in no session, may undo anyone's.
        let is_ours = |origin: &Origin| {
            let of_origin = origin
                .session
                .as_deref()
                .filter(|id| !id.starts_with(open::HOST_SESSION));
            session.is_none() || of_origin.is_none() || of_origin == session
        };
        let is_typed =
            |origin: &Origin| origin.caller == CalledFrom::Shell || caller == CalledFrom::Library;
        let has_ended = |origin: &Origin| {
            let id = origin.session.as_deref();
            id.is_some_and(|id| session::has_ended(self.keeper.state, id))
        };

        let preferences: [&dyn Fn(&Origin) -> bool; 3] = [
            &|it| is_ours(it) && is_typed(it),
            &|it| has_ended(it) && is_typed(it),
            &is_ours,
        ];
        preferences.iter().find_map(|is_preferred| {
            self.all()
                .find(|step| is_preferred(&step.origin) && is_wanted(step))
        })
    }

    /// All the steps of one session. With no name, that is the one that we are in, or else the latest that worked here.
    pub fn session(&self, name: Option<&str>) -> Result<Chosen> {
        let is_named = |origin: &Origin| match name {
            Some(name) => {
                origin.id == name
                    || origin
                        .session
                        .as_deref()
                        .is_some_and(|id| id == name || short_id(id) == name)
            }
            None => {
                origin.session.is_some()
                    && self
                        .keeper
                        .bound_session()
                        .is_none_or(|ours| origin.session.as_deref() == Some(ours))
            }
        };
        let found = self
            .recorded()
            .find(|step| is_named(&step.origin) && (name.is_some() || self.is_here(step)));
        let Some(session) = found.and_then(|step| step.origin.session) else {
            let cause = name.map_or("no session has changed anything here".to_owned(), |name| {
                format!("there is no session `{name}`")
            });
            return Err(Failure::failed(cause)
                .fix("`agent-system snapshots --all` lists the steps of each"));
        };

        let mut steps: Vec<Step> = self.recorded().collect();
        let undone: Vec<String> = steps
            .iter()
            .filter_map(|step| step.origin.undoes.clone())
            .collect();
        // A call that its host never reported did not run, so what changed meanwhile was someone else's doing.
        steps.retain(|step| {
            step.origin.session.as_ref() == Some(&session) && step.ending != Some(Ending::Doubtful)
        });
        steps.reverse();
        for part in steps
            .iter_mut()
            .filter(|step| undone.contains(&step.origin.id))
            .flat_map(|step| &mut step.parts)
        {
            // That repository is back already.
            part.lost_git_directory.take_if(|_| {
                part.repository
                    .as_ref()
                    .is_some_and(Repository::has_git_directory)
            });
        }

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
                .all(|(name, it)| it.after == Some(None) && branches.contains(&name))
    };
    step.parts.iter().any(|part| !part.refs.is_empty())
        && step.parts.iter().all(deletes_only_those)
        && step.origin.undoes.is_none()
}
