//! Questions put to the real git. We never work out its configuration, refs or URLs ourselves.

pub mod authored;
mod changes;
mod commits;
mod facts;
mod hints;
mod history;
mod hooks;
mod ignore;
mod index;
mod lfs;
mod loose;
pub mod mirror;
mod objects;
mod origins;
mod patches;
mod patterns;
mod questions;
mod refs;
mod remembered;
pub mod remotes;
mod repository;
pub mod ssh;
mod status;
mod usage;

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

pub use facts::RealFacts;
pub use hints::{Hints, SYSTEM_FILES, global_files};
pub use history::{Range, is_object_id};
pub use ignore::Ignores;
pub use index::{Blob, Hash, Index, Staging, Tracked};
pub use lfs::{LfsPointer, MAX_POINTER_BYTES};
pub use objects::{Object, ObjectKind, PushedObjects, digest_of};
pub use origins::{have_one_origin, origin_here, origins, origins_at};
pub use patches::{LARGEST_COMPARED, Patch};
pub use questions::MeansNo;
pub use refs::{Head, RefFiles, Refs, STASH, StashEntry, is_per_worktree};
pub use repository::{Repository, neutral};

use crate::agent::{Agent, AgentKind, variables};
use crate::classify::is_computed;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::launch::{Launch, last_error_line};
use crate::model::{Location, Tool};
use crate::trace::trace;
use crate::{argv, text};

/// The real git, pointed at one place. It cannot reach the network, and runs no hook.
#[derive(Clone)]
pub struct Repo {
    pub launch: Launch,
}

/// The real `tool` as this agent runs it: behind its prefix, and without the credentials of others.
pub fn real_tool(context: &Context, agent: &Agent, tool: Tool) -> Result<Launch> {
    let mut launch = Launch::real(context, tool, agent.tool_site())?;
    variables::withheld(agent, context)
        .iter()
        .for_each(|name| launch.unset(name));
    Ok(launch)
}

/// git's arguments as the tools behind an account's prefix need them: with every `-C` turned into one that is mapped.
pub fn mapped_arguments(context: &Context, agent: &Agent, args: &[String]) -> Vec<String> {
    let AgentKind::Account(account) = &agent.kind else {
        return args.to_vec();
    };
    let globals = argv::git::globals(args);
    let folder = Location {
        globals: args[..globals.length].to_vec(),
        ..Location::default()
    }
    .effective_folder();
    let Some(mapped) = account
        .entry
        .mapped(&context.absolute(&folder))
        .filter(|_| !agent.tool_site().is_here())
    else {
        return args.to_vec();
    };
    let mut kept = vec!["-C".to_owned(), text::from_os(mapped)];
    let mut options = args[..globals.length].iter();
    while let Some(option) = options.next() {
        if option == "-C" {
            options.next();
        } else {
            kept.push(option.clone());
        }
    }
    [&kept, &args[globals.length..]].concat()
}

/// These point git at a repository, or at a part of one.
pub const LOCATING_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
];

/// `git` without the variables that would point it at some other repository than the one we name.
pub fn unlocated(git: &Launch) -> Launch {
    let mut git = git.clone();
    for name in LOCATING_VARIABLES {
        git.unset(name);
    }
    git
}

impl Repo {
    pub fn new(git: &Launch, location: &Location) -> Self {
        let mut launch = git.clone();
        // A computed variable would not show among the arguments, where `answer` looks for such words.
        let mut values = location.variables.iter().map(|(_, value)| value);
        if let Some(computed) = values.find(|value| is_computed(value)) {
            launch.args.extend(["-C".to_owned(), computed.clone()]);
        } else if !location.folder.as_os_str().is_empty() {
            launch
                .args
                .extend(["-C".to_owned(), text::from_os(&location.folder)]);
        }
        launch.args.extend(
            location
                .earlier
                .settings
                .iter()
                .flat_map(|setting| ["-c".to_owned(), setting.clone()]),
        );
        launch.args.extend(
            location
                .globals
                .iter()
                .filter(|option| !option.starts_with("--exec-path"))
                .cloned(),
        );
        launch.args.extend(
            [
                "-c",
                "core.fsmonitor=false",
                "-c",
                "core.hooksPath=/dev/null",
            ]
            .map(str::to_owned),
        );
        location
            .variables
            .iter()
            .for_each(|(name, value)| launch.set(name, value));
        for (name, value) in [
            ("LC_ALL", "C"),
            ("GIT_ALLOW_PROTOCOL", ""),
            ("GIT_NO_LAZY_FETCH", "1"),
            ("GIT_OPTIONAL_LOCKS", "0"),
        ] {
            launch.set(name, value);
        }
        // This one would hide every other source from `git config`, and from nothing else.
        launch.unset("GIT_CONFIG");
        Self { launch }
    }

    pub fn command<T: AsRef<str>>(&self, args: &[T]) -> Command {
        trace!(
            "asking git: {}",
            Vec::from_iter(args.iter().map(AsRef::as_ref)).join(" ")
        );

        let mut command = self.launch.with_args(args).command();
        command.stdin(Stdio::null());
        command
    }

    pub fn output<T: AsRef<str>>(&self, args: &[T], input: &str) -> Result<Output> {
        let run = || {
            if input.is_empty() {
                return self.command(args).output();
            }
            let mut child = self
                .command(args)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()?;
            let stdin = child.stdin.take();
            std::thread::scope(|scope| {
                std::thread::Builder::new().spawn_scoped(scope, || {
                    stdin.map(|mut stdin| stdin.write_all(&text::to_bytes(input)))
                })?;
                child.wait_with_output()
            })
        };
        run().map_err(|error| self.launch.cannot_run(&error))
    }

    /// What git prints, or the last line of its error.
    pub fn feed<T: AsRef<str>>(&self, args: &[T], input: &str) -> Result<String> {
        let output = self.output(args, input)?;
        if output.status.success() {
            Ok(text::from_bytes(&output.stdout))
        } else {
            Err(failed(args, &output))
        }
    }

    pub fn run<T: AsRef<str>>(&self, args: &[T]) -> Result<String> {
        self.feed(args, "")
    }
}

pub fn failed<T: AsRef<str>>(args: &[T], output: &Output) -> Failure {
    let command = args
        .iter()
        .map(AsRef::as_ref)
        .find(|arg| !arg.starts_with('-') && !arg.contains('='))
        .unwrap_or("itself");
    Failure::failed(format!("git {command} failed: {}", last_error_line(output)))
}

/// A folder that belongs to the repository that git would use at `location`, found without starting git.
pub fn repository_folder(context: &Context, location: &Location) -> PathBuf {
    let globals = argv::git::globals(&location.globals).options;
    let named = globals
        .iter()
        .rfind(|(name, _)| *name == "--git-dir")
        .and_then(|(_, value)| *value)
        .or(context.variable("GIT_DIR"));
    // A clone is judged with `--git-dir=/dev/null`, which names no repository.
    context.absolute(
        &location.resolve(
            named
                .filter(|folder| *folder != "/dev/null")
                .unwrap_or_default(),
        ),
    )
}
