//! The first checkpoints of a step: those of the work trees that it names, and of the repositories inside them.

use std::path::PathBuf;

use super::checkpoint::tree::Kind;
use super::checkpoint::{self, Checkpoint};
use super::doomed::{self, Endangered};
use super::keeper::Keeper;
use super::open::OpenStep;
use super::recording::Asking;
use super::scope::{Root, Scope};
use super::store::Writer;
use crate::failure::Result;
use crate::git::Repository;
use crate::model::Fate;
use crate::text;

/// Besides its submodules, a step looks into this many repositories inside a work tree. If there are more, or they are
/// other agents' worktrees, this many get a checkpoint now and then, to bring them back from if they vanish.
const MAX_NESTED: usize = 4;

/// What a step's first checkpoints have found.
#[derive(Default)]
pub struct Found {
    /// The paths to keep by themselves, as (root, path, fate).
    pub to_keep: Vec<(PathBuf, PathBuf, Fate)>,
    /// What is in danger and cannot be saved, each with the reason.
    pub unsaved: Vec<(PathBuf, &'static str)>,
    /// The latest order of those checkpoints.
    pub order: u64,
    /// The paths that a sandbox hides, as the host last said for each of these work trees.
    pub hidden: Vec<String>,
    /// Nested repositories that get a checkpoint before the step, but do not become its roots, since other agents may
    /// be at work in them. They are looked at again only if they vanish.
    only_before: Vec<(Root, Scope)>,
}

impl Keeper<'_> {
    /// Takes a checkpoint of each of the step's roots. The nested repositories that it may change become roots too.
    pub(super) fn first_checkpoints(
        &self,
        step: &mut OpenStep,
        writer: &mut Writer,
    ) -> Result<Found> {
        let mut found = Found::default();
        let session = step.bound_session.clone().unwrap_or_default();

        // Both lists grow as nested repositories are found. The step's own roots go first.
        let mut next = 0;
        loop {
            let (root, scope) = if let Some(own) = step.roots.get(next) {
                next += 1;
                own.clone()
            } else if let Some(nested) = found.only_before.pop() {
                nested
            } else {
                return Ok(found);
            };

            let asking = Asking::Before(step.role, &session);
            let taken = self.checkpoint(&root, &scope, asking, writer, &mut |checkpoint| {
                found.note_unsaved_git_directory(checkpoint, &root, &scope);
                let endangered = doomed::endangered(checkpoint, &scope, &self.store)?;
                found.note_endangered(step, &root, endangered);
                self.note_nested(&mut found, step, checkpoint, &root, &scope);
                found.hidden.extend(checkpoint.hidden().0.iter().cloned());
                Ok(())
            })?;
            found.order = found.order.max(taken.order);
        }
    }

    /// Decides which of the repositories inside `root` the step looks into. See [`MAX_NESTED`].
    fn note_nested(
        &self,
        found: &mut Found,
        step: &mut OpenStep,
        checkpoint: &Checkpoint,
        root: &Root,
        scope: &Scope,
    ) {
        let Some((tree, index)) = checkpoint
            .tree()
            .zip(checkpoint.index())
            .filter(|_| scope.is_anything || scope.checks_out)
        else {
            return;
        };
        let (mut looked_into, mut clones, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for (path, _) in tree.all(|node| node.kind == Kind::Repository) {
            let nested = inside(root, &path);
            match index.has(&path) {
                true => looked_into.push(nested),
                false if Repository::at(&nested.top()).is_some_and(|it| it.is_linked()) => {
                    others.push(nested)
                }
                false => clones.push(nested),
            }
        }
        if clones.len() <= MAX_NESTED {
            looked_into.append(&mut clones);
        } else {
            others.append(&mut clones);
        }

        for nested in looked_into {
            if step.scope_in(&nested).is_none() {
                step.roots.push((nested, scope.for_nested()));
            }
        }
        others.retain(|nested| {
            scope.is_anything
                && step.scope_in(nested).is_none()
                && !checkpoint::last_settings(self.state, nested).is_recent()
        });
        found.only_before.extend(
            others
                .into_iter()
                .take(MAX_NESTED)
                .map(|nested| (nested, Scope::anything())),
        );
    }
}

impl Found {
    fn note_unsaved_git_directory(&mut self, checkpoint: &Checkpoint, root: &Root, scope: &Scope) {
        if scope.dooms_git_directory()
            && checkpoint.changes.repository.is_some()
            && !checkpoint.has_whole_mirror()
        {
            let reason = "it is too large to copy to the state's file system";
            self.unsaved.push((root.top().join(".git"), reason));
        }
    }

    fn note_endangered(&mut self, step: &mut OpenStep, root: &Root, endangered: Endangered) {
        for (path, fate) in &endangered.paths {
            let whole = root.top().join(text::to_path(path));
            self.to_keep.push((root.top(), whole, *fate));
        }

        for (path, goes_whole) in &endangered.repositories {
            let (nested, mut scope) = (inside(root, path), Scope::default());
            scope.doom("", Fate::Deleted);
            match step.roots.iter_mut().find(|(known, _)| *known == nested) {
                Some((_, known)) if !goes_whole => known.doom("", Fate::Deleted),
                None if !goes_whole => step.roots.push((nested, scope)),
                _ => self.only_before.push((nested, scope)),
            }
        }
    }
}

fn inside(root: &Root, path: &str) -> Root {
    Root::at(&root.top().join(text::to_path(path)))
}
