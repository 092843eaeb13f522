//! Commands in, findings out.
//!
//! A classifier says what a command would do, under stable rule ids. `git push origin +feature` yields `git.push` and
//! `git.push.force`, with the remote's `refs/heads/feature` as their target. Whether that is allowed is for `policy`:
//! nothing here knows the manifest. Nothing here does I/O either. What a verdict depends on, such as an alias or the
//! current branch, is asked of [`Facts`].

pub mod api;
mod assessment;
mod computed;
mod facts;
mod finding;
pub mod gh;
pub mod git;
pub mod mcp;
pub mod narrower;
pub mod outgoing;
mod remote_writes;
mod rule;
pub mod scope;
pub mod shell;
mod stakes;
mod sweep;
#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};

pub use assessment::*;
use computed::{DYNAMIC, DYNAMIC_WORD};
pub use computed::{is_computed, with_gaps_shown};
pub use facts::*;
pub use finding::Finding;
use manifest_schema::Class;
pub use remote_writes::*;
pub use rule::{Effect, Rule};
pub use sweep::{Sweep, Swept, Taking};

use crate::failure::{Failure, Result};
use crate::model::{GitHubHost, Location, RepositoryAddress, Tool};

/// Everything that `rules` in a manifest may name.
pub fn all_rules() -> impl Iterator<Item = &'static Rule> {
    [
        git::rules::ALL,
        gh::rules::ALL,
        shell::rules::ALL,
        scope::ALL,
        outgoing::ALL,
        narrower::ALL,
    ]
    .into_iter()
    .flatten()
    .copied()
}

/// How deeply aliases, wrappers and shells may run one another.
const MAX_DEPTH: u32 = 24;
/// How many commands one call or line may unfold into.
const MAX_STEPS: u32 = 20_000;

pub struct Classifier<'a> {
    facts: &'a dyn Facts,
    /// The first question that went unanswered while the current command was judged.
    unanswered: RefCell<Option<Failure>>,
    depth: Cell<u32>,
    steps: Cell<u32>,
}

impl<'a> Classifier<'a> {
    pub fn new(facts: &'a dyn Facts) -> Self {
        Self {
            facts,
            unanswered: RefCell::new(None),
            depth: Cell::new(0),
            steps: Cell::new(0),
        }
    }

    pub fn command(&self, tool: Tool, location: &Location, args: &[String]) -> Assessment {
        let mut assessment = Assessment::default();
        let judged = self.nested(|| match tool {
            Tool::Gh => gh::assess(self, location, args, &mut assessment),
            Tool::Git => git::assess(self, location, args, &mut assessment),
        });
        if judged.is_none() {
            assessment.add_because(
                &shell::rules::UNREADABLE,
                "its aliases or scripts run one another too deeply to follow".into(),
            );
        }
        if let Some(failure) = self.unanswered.take() {
            let reason = format!("what it would do could not be found out: {}", failure.cause);
            assessment.add_because(&git::rules::UNANSWERED, reason);
        }

        if assessment.commands.is_empty() {
            assessment
                .commands
                .push(Canonical::new(tool.name(), args, location));
        }
        if assessment.class() == Class::Read {
            // A pager is a program, and still leaves a read a read.
            assessment.footprints.clear();
        }
        assessment.derive_saved();
        if tool == Tool::Git {
            self.recognise_scratch(&mut assessment);
        }
        assessment
    }

    /// Runs `job` one level deeper, unless a limit has been reached.
    fn nested<T>(&self, job: impl FnOnce() -> T) -> Option<T> {
        if self.depth.get() >= MAX_DEPTH || self.steps.get() >= MAX_STEPS {
            return None;
        }
        self.steps.set(self.steps.get() + 1);
        self.depth.set(self.depth.get() + 1);
        let result = job();
        self.depth.set(self.depth.get() - 1);
        Some(result)
    }

    fn host(&self) -> &GitHubHost {
        self.facts.github_host()
    }

    /// The repository that a transfer at `location` reaches by `url`.
    fn repository_at(&self, location: &Location, url: &str) -> RepositoryAddress {
        match RepositoryAddress::at_url(self.host(), url) {
            // git runs a transfer from the top of the work tree.
            RepositoryAddress::Local(path) => {
                RepositoryAddress::Local(self.facts.repository_key(location).join(path))
            }
            hosted => hosted,
        }
    }

    /// An environment variable, as a command at `location` gets it.
    fn variable<'b>(&'b self, location: &'b Location, name: &str) -> Option<&'b str> {
        self.facts.variable_at(location, name)
    }

    /// The answer to a question. If there is none, the command becomes unknown. Judging goes on with an empty answer
    /// all the same, since a manifest that allows what is unknown must still hear of the hazards that are known.
    fn answer<T: Default>(&self, answer: Result<T>) -> T {
        answer.unwrap_or_else(|failure| {
            self.unanswered.borrow_mut().get_or_insert(failure);
            T::default()
        })
    }
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

/// The name of an option, for a message: its value may be anything.
fn option_name(arg: &str) -> String {
    let name = arg.split_once('=').map_or(arg, |(name, _)| name);
    crate::text::shortened(name, if arg.starts_with("--") { 40 } else { 4 })
}
