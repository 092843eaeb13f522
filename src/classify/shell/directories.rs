//! `cd`, `pushd` and `popd`: where a later command of the line runs.
//!
//! The line is followed as if every `cd` ran and worked. In `cd missing; rm -rf *` and `if a; then cd b; fi; rm -rf *`,
//! the shell may well be where it was before, so those directories are remembered too.

use std::path::{Component, Path, PathBuf};

use super::walk::{ShellState, Walker};
use crate::classify::{DYNAMIC, DYNAMIC_WORD};
use crate::model::Location;
use crate::text;

/// The most directories that are kept in the stack, and in `if_cd_is_skipped`. Both are copied for every command.
const MAX_REMEMBERED: usize = 16;

/// What is known beside the working directory itself.
#[derive(Clone, Default)]
pub(super) struct Directories {
    /// Where `cd -` leads.
    previous: Option<PathBuf>,
    /// Where each `popd` leads.
    stack: Vec<PathBuf>,
    /// Where the shell still is, after a `cd` to a directory that does not exist.
    pub if_cd_fails: Option<PathBuf>,
    /// Where it still is, after a `cd` that need not have run.
    pub if_cd_is_skipped: Vec<PathBuf>,
}

impl Directories {
    /// Forgets where `cd -` and `popd` lead, which a new shell does not know.
    pub fn forget_history(&mut self) {
        self.previous = None;
        self.stack.clear();
    }
}

impl ShellState {
    /// Allows for the commands since `before` having been skipped: the shell may still be in the directory that it had
    /// then, and where `cd -` and `popd` lead is unknown if they changed that.
    pub fn may_still_be_as(&mut self, before: &Self) {
        let ours = &mut self.directories;
        if ours.previous != before.directories.previous {
            ours.previous = None;
        }
        if ours.stack != before.directories.stack {
            ours.stack.clear();
        }

        let own = Some(&before.location.folder).filter(|it| **it != self.location.folder);
        for directory in before.directories.if_cd_is_skipped.iter().chain(own) {
            let others = &mut ours.if_cd_is_skipped;
            if !others.contains(directory) && others.len() < MAX_REMEMBERED {
                others.push(directory.clone());
            }
        }
    }
}

/// The directory that `cd TARGET` leads to from `from`. As in the shell, `..` takes off the last name, whether or not
/// that exists yet.
fn entered(from: &Path, target: &Path) -> PathBuf {
    let mut directory = from.to_owned();
    for component in target.components() {
        let last = directory.file_name().map(text::from_os);
        if component == Component::ParentDir && last.is_some_and(|it| !it.contains(DYNAMIC)) {
            directory.pop();
        } else {
            directory.push(component);
        }
    }
    directory
}

impl Walker<'_> {
    /// Follows a `cd`, `pushd` or `popd`. A destination that cannot be told makes the working directory a computed one.
    pub fn change_directory(&self, words: &[String], scope: &mut ShellState) {
        let before = scope.location.folder.clone();
        let known = &mut scope.directories;
        let is_operand = |word: &&String| *word == "-" || !word.starts_with('-');
        let operand = words[1..].iter().find(is_operand).map(String::as_str);

        // A directory that was remembered is complete, and is not entered from the present one.
        let remembered = match (words[0].as_str(), operand) {
            ("popd", None) => known.stack.pop(),
            (_, Some("-")) => known.previous.take(),
            _ => None,
        };
        let target = match (words[0].as_str(), operand) {
            ("cd", None) => self.classifier.facts.variable("HOME"),
            ("cd" | "pushd", Some(word)) if word != "-" && !word.starts_with('+') => Some(word),
            _ => None,
        };

        match (remembered, target) {
            (Some(directory), _) if known.if_cd_fails.is_none() => {
                scope.location.folder = directory;
            }
            (_, Some(target)) => self.enter(&text::to_path(target), scope),
            _ => {
                known.stack.clear();
                scope.location.folder.push(DYNAMIC_WORD);
            }
        }

        let known = &mut scope.directories;
        if words[0] == "pushd" {
            known.stack.push(before.clone());
            let excess = known.stack.len().saturating_sub(MAX_REMEMBERED);
            known.stack.drain(..excess);
        }
        known.previous = Some(before);
    }

    /// Moves to `target`, from the working directory and from each other one that the shell may be in. If it does not
    /// exist, and nothing earlier in the line could have made it, the `cd` is noted as failing.
    fn enter(&self, target: &Path, scope: &mut ShellState) {
        let exists = |directory: &Path| self.classifier.facts.exists(&Location::at(directory), ".");
        let after = entered(&scope.location.folder, target);
        let before = std::mem::replace(&mut scope.location.folder, after.clone());
        let has_computed_folder = scope.location.has_computed_folder();
        let known = &mut scope.directories;

        let others = known.if_cd_is_skipped.iter_mut();
        for other in others.chain(&mut known.if_cd_fails) {
            let next = entered(other, target);
            if exists(&next) {
                *other = next;
            }
        }
        known
            .if_cd_is_skipped
            .retain(|other| *other != after && target.is_relative());

        if exists(&after) {
            known.if_cd_fails.take_if(|other| *other == after);
        } else if !has_computed_folder && !self.has_changed_things() {
            known.if_cd_fails.get_or_insert(before);
        }
    }
}
