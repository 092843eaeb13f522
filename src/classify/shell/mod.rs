//! Shell lines: finds every git and gh command that a line would run, and judges each.
//!
//! `parser` turns the line into a tree, and `walk` follows that as the shell would, without running anything. In
//! `cd app && B=main; sh -c "git push -f origin $B"` it notes the directory and the variable, enters the inner script,
//! and hands `git push -f origin main` to `tool`, to be judged in `app`.
//!
//! What the shell computes at run time cannot be read here, and stands in a word as `DYNAMIC`. That is left to
//! the shim where the shim will see the command, and is `unknown` where it will not and the verdict could depend on it.
//!
//! A command goes *past the shim* if it reaches the real tool directly, by its path or by another PATH. This judgement
//! is then the only one that it gets.
//!
//! The walk also notes what other programs do: what they delete (`removal`, `find`), what they write (`reads`,
//! `writes`) and which files they may show (`named`). A *footprint* is what a command can change, and so what must be
//! saved before the line runs.

mod commits;
mod directories;
mod expand;
mod filters;
mod find;
mod named;
mod other;
pub mod parser;
mod reads;
mod removal;
pub mod rules;
mod syntax;
#[cfg(test)]
mod tests;
mod tool;
mod variables;
mod walk;
mod words;
mod wrappers;
mod writes;

pub use self::named::NamedFiles;
use self::walk::Runner;
use super::{Assessment, Classifier};
use crate::model::{Footprint, Location};

/// One judged command of a line.
pub struct Command {
    pub program: String,
    pub args: Vec<String>,
    pub location: Location,
    /// The shim is sure to judge it again when it runs.
    pub shimmed: bool,
    /// A loop, `xargs` or `find` may run it many times.
    pub repeats: bool,
    pub assessment: Assessment,
}

/// What was found in a script.
pub struct Script {
    /// Its git and gh commands, and the others that matter to a verdict, such as `rm` and `sudo`.
    pub commands: Vec<Command>,
    /// What all of it can change, whichever program does it. Empty if it is known to only read.
    pub footprints: Vec<(Location, Footprint)>,
    /// Besides its commands, it may write a file or run a program that is more than a text filter.
    pub does_more: bool,
    /// The files whose content it may show.
    pub named_files: Vec<NamedFiles>,
}

/// Judges a line that an agent's own shell is about to run.
pub fn line(classifier: &Classifier, location: &Location, script: &str) -> Script {
    walk::Walker::run(classifier, location, script, Runner::AgentsShell)
}

/// Judges a script that git runs with `args` as its parameters.
pub(super) fn past_the_shim(
    classifier: &Classifier,
    location: &Location,
    script: &str,
    args: &[String],
) -> Script {
    let parameters = args.to_vec();
    walk::Walker::run(classifier, location, script, Runner::Git { parameters })
}
