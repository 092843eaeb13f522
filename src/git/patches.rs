//! Patches for people to read, as a stream.

use std::process::{ChildStdout, Stdio};

use super::Repo;
use crate::failure::Result;

/// git holds both sides of a diff in memory, and calls a larger file binary.
pub const LARGEST_COMPARED: u64 = 1 << 20;

pub enum Patch<'a> {
    /// The index against a commit, or against nothing.
    Staged(Option<&'a str>),
    /// A commit against its first parent.
    Commit(&'a str),
    /// The names of the untracked files in a stash entry.
    UntrackedInStash(&'a str),
    /// Each commit up to this one that no ref holds.
    Stranded(&'a str),
    /// Two directories in the one that git runs in.
    Directories(&'a str, &'a str),
}

impl Repo {
    /// Hands git's output to `read`. If git fails, as it does for history that has
    /// been pruned, there is simply less of it.
    pub fn patch(&self, patch: Patch, read: impl FnOnce(ChildStdout) -> Result<()>) -> Result<()> {
        let operand;
        let (command, operands) = match patch {
            Patch::Staged(Some(commit)) => ("diff-index", vec!["--cached", commit]),
            Patch::Staged(None) => {
                operand = self.run(&["hash-object", "-t", "tree", "/dev/null"])?;
                ("diff-index", vec!["--cached", operand.trim_end()])
            }
            Patch::Commit(commit) => {
                operand = format!("{commit}^");
                ("diff-tree", vec![&operand, commit])
            }
            Patch::UntrackedInStash(commit) => {
                operand = format!("{commit}^3");
                (
                    "diff-tree",
                    vec!["--root", "-r", "--no-commit-id", "--name-only", &operand],
                )
            }
            Patch::Stranded(commit) => ("log", vec![commit, "--not", "--all"]),
            Patch::Directories(old, new) => (
                "diff",
                vec!["--no-index", "--no-prefix", "--no-renames", old, new],
            ),
        };

        let threshold = format!("core.bigFileThreshold={LARGEST_COMPARED}");
        let options = ["--patch", "--no-color", "--no-ext-diff", "--no-textconv"];
        let args = [&["-c", &threshold, command], &options[..], &operands].concat();
        let spawned = self
            .command(&args)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        let mut child = spawned.map_err(|error| self.launch.cannot_run(&error))?;

        let printed = child.stdout.take().map_or(Ok(()), read);
        child
            .wait()
            .map_err(|error| self.launch.cannot_run(&error))?;
        printed
    }
}
