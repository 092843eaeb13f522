//! Putting back what steps changed, and nothing else.
//!
//! There is one rule, for files, index entries and refs alike. Given how a thing was before, after and now: where now is
//! after, restore it; where it is text, merge; otherwise stop, and name what is in the way. Several steps are taken back
//! newest first, each on what the last would leave.
//!
//! All of it is planned before anything changes. The undo then runs as a step, so undoing that reverses it.
//!
//! For example, a step changed line 1 of `a.txt`. If nobody has touched the file since, the old one comes back. If
//! someone has changed line 50, line 1 is put back and line 50 stays. If they have changed line 1 again, the undo
//! changes nothing at all without `--force`.

mod apply;
mod disk;
mod export;
mod files;
mod history;
mod write;

use std::collections::BTreeSet;
use std::path::PathBuf;

use self::files::FilePlan;
use self::history::TreePlan;
pub(super) use self::write::write_content;
use super::catalog::Chosen;
use super::keeper::Keeper;
use super::open::Role;
use super::preview::{Preview, Recorded};
use super::scope::{Reach, Root};
use super::step::{self, Ending, Origin, Step};
use super::summary;
use crate::failure::{Failure, Result};
use crate::git::STASH;
use crate::model::Fate;
use crate::text;

/// Whether `--force` was given: the undo goes ahead over what is in its way.
#[derive(Clone, Copy, PartialEq)]
pub enum Force {
    No,
    Yes,
}

/// How an undo is to be done.
#[derive(Clone, Copy)]
pub struct Manner {
    pub force: Force,
    pub is_dry_run: bool,
    /// Only files and their index entries are put back.
    pub has_paths: bool,
}

/// What an undo has done, or in a dry run would do.
#[derive(Default)]
pub struct Undone {
    /// The undo's own step. `None` for a dry run, and if there was nothing to change.
    pub overwritten: Option<Step>,
    /// The paths whose file or index entry changes.
    pub paths: Vec<String>,
    /// What else changes, such as "branch main" or "the stash".
    pub others: Vec<String>,
    /// Those of `paths` that keep a later edit.
    pub merged: Vec<String>,
    /// What has been changed again since, and was no loss.
    pub left_alone: Vec<String>,
    /// What could not be put back, each with the reason.
    pub failed: Vec<(String, String)>,
    /// The history that the steps lean on has been pruned, so only their files come back.
    pub lacks_history: bool,
    /// A worktree comes back with a detached HEAD.
    pub detaches: bool,
}

/// The parts that are to be undone in one work tree, oldest first.
struct Tree<'a> {
    root: PathBuf,
    parts: Vec<Recorded<'a>>,
    preview: Preview,
}

/// What the plans have in common.
#[derive(Clone, Copy)]
struct Terms {
    force: Force,
    has_paths: bool,
    is_resumed: bool,
    /// The point is to get lost work back, so what merely changed along with it does not stand in its way.
    is_about_loss: bool,
}

impl Tree<'_> {
    /// The root that the undo's own step looks at for this work tree. `None` if it has no repository.
    fn root_for(&self, plan: &TreePlan) -> Option<Root> {
        match plan.revived {
            Some(_) => Some(Root::at(&self.root)),
            None => plan.repository.as_ref().map(Root::of),
        }
    }

    /// A path of this work tree, as `step` shows it.
    fn shown(&self, path: &str, step: &Step) -> String {
        step.shown(&self.root.join(text::to_path(path)))
    }
}

/// All that an undo is going to change.
struct Plan<'a> {
    /// Each work tree with the plan for its repository, the outermost first.
    trees: Vec<(&'a Tree<'a>, TreePlan<'a>)>,
    files: FilePlan<'a>,
}

impl Keeper<'_> {
    /// Keeps other undos out, from the choice of a step until it has been undone.
    pub fn lock_undo(&self) -> Option<std::fs::File> {
        // With a state that cannot be written, there is still `--into`.
        self.state.lock("runtime/undo.lock").ok()
    }

    /// Plans the undo of `chosen` and, unless it is a dry run, carries it out. Without `--force`, an objection stops
    /// it.
    pub fn undo(&self, chosen: &mut Chosen, manner: Manner) -> Result<Undone> {
        if !manner.has_paths && !chosen.is_session() {
            let steps = std::mem::take(&mut chosen.steps).into_iter();
            chosen.steps = steps
                .map(|step| step.without_later_work(manner.force == Force::Yes))
                .collect();
        }
        step::forget_history_of_replacements(
            chosen.steps.iter_mut().flat_map(|step| &mut step.parts),
        );
        if !manner.is_dry_run {
            chosen
                .steps
                .iter_mut()
                .try_for_each(|step| apply::check_out_again(self.git, step))?;
        }
        let terms = Terms {
            force: manner.force,
            has_paths: manner.has_paths,
            is_resumed: chosen.is_resumed,
            is_about_loss: !chosen.is_session() && !manner.has_paths && chosen.shown.is_snapshot(),
        };

        let trees = self.trees(&chosen.steps)?;
        let plan = Plan::make(self, &trees, terms).map_err(|failure| {
            failure.fix(format!("{} writes out the saved files", into(chosen)))
        })?;
        let objections = plan.objections(&chosen.shown);
        if !objections.is_empty() && manner.force == Force::No {
            return Err(stopped(chosen, &objections));
        }

        let mut outcome = plan.outcome(&chosen.shown);
        if !manner.is_dry_run {
            self.carry_out(chosen, manner, &plan, &mut outcome)?;
        }
        Ok(outcome)
    }

    /// Puts the objects of the remotes' old tips back in their repositories, so that they can be pushed.
    pub fn unpack_remote_tips(&self, chosen: &Chosen) -> Result<()> {
        for step in &chosen.steps {
            for part in step.parts.iter().filter(|it| !it.remote_tips.is_empty()) {
                if let Some(repository) = part.repository.as_ref().filter(|it| it.has_objects()) {
                    let recorded = Recorded {
                        part,
                        directory: &step.directory,
                    };
                    recorded.unpack(&repository.git(self.git), &repository.objects_path())?;
                }
            }
        }
        Ok(())
    }

    /// Groups the parts of `steps` by work tree, the outermost first.
    fn trees<'a>(&self, steps: &'a [Step]) -> Result<Vec<Tree<'a>>> {
        let mut parts: Vec<Recorded> = Vec::new();
        for step in steps {
            parts.extend(step.parts.iter().map(|part| Recorded {
                part,
                directory: &step.directory,
            }));
        }
        parts.sort_by_key(|it| (it.part.root.len(), &it.part.root, it.part.order));

        let mut trees = Vec::new();
        for parts in parts.chunk_by(|one, other| one.part.root == other.part.root) {
            trees.push(Tree {
                root: parts[0].part.root_path(),
                preview: Preview::of(self.git, parts)?,
                parts: parts.to_vec(),
            });
        }
        Ok(trees)
    }

    /// Applies `plan` as a step of its own, which first saves what is overwritten. If applying fails, that step ends as
    /// `Killed`, so that the next undo resumes it.
    fn carry_out(
        &self,
        chosen: &Chosen,
        manner: Manner,
        plan: &Plan,
        outcome: &mut Undone,
    ) -> Result<()> {
        let origin = Origin {
            undoes: Some(chosen.name.clone()),
            is_partial: manner.has_paths,
            ..self.new_origin(&format!("agent-system undo {}", chosen.name))?
        };
        let id = origin.id.clone();
        let with_ways_out = |failure: Failure| {
            let into = format!("{} writes its files elsewhere", into(chosen));
            failure
                .hint("instead", into)
                .hint("or", "`agent-system snapshots --delete ID` makes room")
        };

        let begun = self
            .begin(Role::Command, &id, origin, self.reach_of(plan))
            .map_err(with_ways_out)?;
        if let Some(unsaved) = begun.unsaved() {
            self.cancel(begun);
            return Err(with_ways_out(Failure::refused(format!(
                "what the undo would overwrite must be saved first, but {unsaved}"
            ))));
        }

        let applied = apply::apply(self, plan, &chosen.shown, outcome);
        let ending = match applied {
            Ok(()) => Ending::Succeeded,
            Err(_) => Ending::Killed,
        };
        let overwritten = self.finish(begun, ending);
        let way_back = format!("`agent-system undo {id}` returns to the state before this undo");
        outcome.overwritten = applied
            .and(overwritten)
            .map_err(|failure| failure.hint("note", way_back))?
            .map(Step::net);
        self.tidy_if_due();
        Ok(())
    }

    /// All that the plan changes.
    fn reach_of(&self, plan: &Plan) -> Reach {
        let (mut reach, start) = (Reach::default(), self.start());
        for (tree, planned) in &plan.trees {
            let Some(root) = tree.root_for(planned) else {
                continue;
            };
            let scope = reach.scope(root);
            scope.checks_out = true;
            scope.refs.extend(planned.refs.keys().cloned());
            if planned.stash.is_some() {
                scope.refs.push(STASH.to_owned());
            }
            if planned.revived.is_some() {
                scope.doom(".git", Fate::Deleted);
            }
        }
        for (path, entry) in plan.files.changes() {
            if !entry.replaces_something() {
                continue;
            }
            let (tree, planned) = &plan.trees[entry.tree];
            match tree.root_for(planned) {
                Some(root) => reach.scope(root).doom(&entry.path, Fate::Deleted),
                None => reach.add_path(&self.surroundings(start.as_deref()), path, Fate::Deleted),
            }
        }
        reach
    }
}

fn into(chosen: &Chosen) -> String {
    format!("`agent-system undo {} --into DIRECTORY`", chosen.name)
}

fn stopped(chosen: &Chosen, objections: &[String]) -> Failure {
    let name = &chosen.name;
    Failure::failed(format!(
        "nothing was changed: the undo would {}",
        objections.join("; and ")
    ))
    .hint(
        "instead",
        format!("{} writes the old files elsewhere", into(chosen)),
    )
    .hint(
        "or",
        format!("`agent-system undo {name} -- PATH…` puts back only those files"),
    )
    .hint(
        "or",
        format!("`agent-system undo {name} --force` goes ahead, and saves what it replaces"),
    )
}

impl<'a> Plan<'a> {
    fn make(keeper: &'a Keeper, trees: &'a [Tree<'a>], terms: Terms) -> Result<Self> {
        let mut planned: Vec<(&Tree, TreePlan)> = Vec::new();
        for tree in trees {
            let plan = TreePlan::make(tree, terms, &planned)?;
            planned.push((tree, plan));
        }

        let files = FilePlan::make(&keeper.store, &planned, terms)?;
        for (number, (_, plan)) in planned.iter_mut().enumerate() {
            plan.follow_files(number, &files);
        }
        Ok(Self {
            trees: planned,
            files,
        })
    }

    /// What the plan would do that takes `--force`, each worded to follow "the undo would".
    fn objections(&self, shown: &Step) -> Vec<String> {
        let mut in_the_way: BTreeSet<String> = self
            .files
            .in_the_way
            .iter()
            .map(|path| shown.shown(path))
            .collect();
        for (tree, plan) in &self.trees {
            for path in &plan.staged_in_the_way {
                in_the_way.insert(tree.shown(path, shown));
            }
        }

        let mut objections = Vec::new();
        if !in_the_way.is_empty() {
            let files = text::some_of(&Vec::from_iter(in_the_way));
            objections.push(format!("overwrite later changes to {files}"));
        }
        for (_, plan) in &self.trees {
            objections.extend(plan.objections.iter().cloned());
        }
        objections
    }

    fn outcome(&self, shown: &Step) -> Undone {
        let mut paths = BTreeSet::new();
        for (path, entry) in self.files.changes() {
            if entry.now.is_file_or_link() || entry.wanted.content.is_file_or_link() {
                paths.insert(shown.shown(path));
            }
        }
        let mut outcome = Undone {
            merged: self.files.merged().map(|path| shown.shown(path)).collect(),
            left_alone: self
                .files
                .left_alone
                .iter()
                .map(|path| shown.shown(path))
                .collect(),
            ..Undone::default()
        };

        for (tree, plan) in &self.trees {
            paths.extend(plan.index.keys().map(|path| tree.shown(path, shown)));
            let others = &mut outcome.others;
            others.extend(plan.refs.keys().map(|name| summary::of_ref(name)));
            if plan.head.is_some() {
                others.push("HEAD".to_owned());
            }
            if plan.stash.is_some() {
                others.push("the stash".to_owned());
            }
            if plan.settings.keys().any(|key| !key.starts_with("branch.")) {
                others.push("the repository's settings".to_owned());
            }
            if plan.revived.is_some() {
                others.push(format!("the work tree {}", tree.root.display()));
            }
            outcome
                .left_alone
                .extend(plan.left_alone.iter().map(|name| summary::of_ref(name)));
            outcome.lacks_history |= plan.lacks_history;
        }
        outcome.paths = paths.into_iter().collect();
        outcome
    }
}
