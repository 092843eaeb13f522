//! Whether a command was typed, or run by a library.
//!
//! A library reads git's stderr, and some take any line there for an error, as GitPython does. So it gets no notice.
//! Nor is what a tool such as lint-staged discards in passing what a bare `undo` is meant for.

use serde::{Deserialize, Serialize};
use shim::ProcessId;

use crate::context::Context;
use crate::model::Tool;

/// The parent programs that mark a call as a library's. Listing shells instead would not work: a shell that is given
/// one command becomes that command, which leaves an agent's host as our parent.
const INTERPRETERS: &[&str] = &[
    "python", "pypy", "node", "nodejs", "bun", "deno", "ruby", "perl", "php", "java", "dotnet",
    "lua", "luajit",
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CalledFrom {
    /// A person, an agent's shell or a shell script.
    #[default]
    Shell,
    Library,
}

impl CalledFrom {
    pub fn current(context: &Context) -> Self {
        // bash and zsh leave the path of the command that they start in `_`, also when they become it.
        let started = context.variable("_");
        if started.is_some_and(|program| Tool::from_program(program).is_some()) {
            return Self::Shell;
        }

        let parent = ProcessId::ancestry().nth(1);
        let Some(program) = parent.and_then(ProcessId::program) else {
            return Self::Shell;
        };

        // Such as `python3.12`, or macOS's `Python`.
        let name = program.to_ascii_lowercase();
        let without_version = name.split(|c: char| !c.is_ascii_alphabetic()).next();
        match without_version {
            Some(name) if INTERPRETERS.contains(&name) => Self::Library,
            _ => Self::Shell,
        }
    }
}
