//! A command for the real tool, from finding the program to becoming it.

mod collect;
pub mod exec_path;
pub mod gh;
mod inputs;
pub mod overlay;
pub mod parent;
mod prepared;
mod site;
mod temporary;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

pub use inputs::{Input, Inputs, StdinOwner};
pub use prepared::{PreparedCommand, Printed};
use secrecy::{ExposeSecret, SecretString};
use shim::{FindError, HOPS_VARIABLE, Search};
pub use site::ToolSite;
pub use temporary::{TemporaryFiles, private_temporary_folder};

use crate::context::Context;
use crate::failure::{Failure, FailureKind, Result};
use crate::model::Tool;
use crate::text;

#[derive(Clone)]
pub struct Launch {
    program: PathBuf,
    /// For a tool behind an account's `command_prefix`: the rest of that prefix, and the tool.
    prefixed: Option<(Vec<String>, Tool)>,
    pub args: Vec<String>,
    /// `None` removes the variable.
    variables: BTreeMap<String, Option<String>>,
    /// Variables that are exposed only as the child starts.
    secrets: BTreeMap<String, SecretString>,
}

impl Launch {
    pub fn program(program: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            prefixed: None,
            args: Vec::new(),
            variables: BTreeMap::new(),
            secrets: BTreeMap::new(),
        }
    }

    pub fn real(context: &Context, tool: Tool, site: ToolSite) -> Result<Self> {
        let search = Search {
            tool: tool.name(),
            path: &context.search_path(),
            hops: context.variable(HOPS_VARIABLE),
        };
        if let ToolSite::Behind { program, args } = site {
            let mut launch = Self {
                prefixed: Some((args.to_vec(), tool)),
                ..Self::program(text::to_path(program))
            };
            // A prefix that stays on this machine must not lead back to the shim.
            let path = Tool::BOTH.iter().fold(context.search_path(), |path, tool| {
                Search {
                    tool: tool.name(),
                    path: &path,
                    hops: None,
                }
                .find()
                .map_or(path.clone(), |found| found.path)
            });
            launch.inherit_from(context);
            launch.set("PATH", text::from_os(path));
            return Ok(launch);
        }
        let found = search.find().map_err(|error| match error {
            FindError::NotFound(_) => Failure::new(FailureKind::NotFound, error.to_string()).fix(
                format!("install {}, or add its folder to PATH", tool.name()),
            ),
            _ => Failure::new(FailureKind::CannotRun, error.to_string())
                .fix("run `agent-system doctor`"),
        })?;
        let mut launch = Self::program(found.program);
        launch.inherit_from(context);
        launch.set("PATH", text::from_os(found.path));
        launch.set(HOPS_VARIABLE, found.hops);
        Ok(launch)
    }

    /// Gives it the environment as `context` has it, rather than as this process got it.
    pub fn inherit_from(&mut self, context: &Context) {
        for (name, value) in context.replaced_variables() {
            self.set_or_unset(name, value);
        }
    }

    /// The opposite of [`inherit_from`](Self::inherit_from).
    pub fn inherit_from_process(&mut self, context: &Context) {
        for (name, _) in context.replaced_variables() {
            self.variables.remove(name);
        }
    }

    /// Another program with the same environment.
    pub fn for_program(&self, program: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            ..self.clone()
        }
    }

    pub fn path(&self) -> &Path {
        &self.program
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.variables.insert(name.to_owned(), Some(value.into()));
    }

    pub fn set_path(&mut self, name: &str, path: &Path) {
        self.set(name, text::from_os(path));
    }

    pub fn unset(&mut self, name: &str) {
        self.variables.insert(name.to_owned(), None);
    }

    /// Leaves it as this process has it.
    pub fn inherit(&mut self, name: &str) {
        self.variables.remove(name);
    }

    pub fn set_or_unset(&mut self, name: &str, value: Option<&str>) {
        self.variables
            .insert(name.to_owned(), value.map(str::to_owned));
    }

    pub fn set_secret(&mut self, name: &str, value: &SecretString) {
        self.secrets.insert(name.to_owned(), value.clone());
    }

    pub fn secrets(&self) -> impl Iterator<Item = &SecretString> {
        self.secrets.values()
    }

    /// What is set, and with `None` what is removed.
    pub fn changes(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.variables
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_deref()))
    }

    /// The value that the tool will see.
    pub fn variable<'a>(&'a self, context: &'a Context, name: &str) -> Option<&'a str> {
        self.variables
            .get(name)
            .map_or_else(|| context.variable(name), Option::as_deref)
    }

    /// Adds git configuration above every file's, through the environment, so that it is in no process list.
    pub fn configure(&mut self, context: &Context, settings: &[(String, String)]) {
        const NAME: &str = "GIT_CONFIG_PARAMETERS";
        let added = settings.iter().map(|(key, value)| {
            format!(
                "{}={}",
                text::always_quoted(key),
                text::always_quoted(value)
            )
        });
        let all: Vec<String> = self
            .variable(context, NAME)
            .map(str::to_owned)
            .into_iter()
            .chain(added)
            .collect();
        if !settings.is_empty() {
            self.set(NAME, all.join(" "));
        }
    }

    /// Adds one setting through `GIT_CONFIG_COUNT`, after those that are there.
    pub fn count_in_config(&mut self, context: &Context, (key, value): &(String, String)) {
        let count = self.variable(context, "GIT_CONFIG_COUNT");
        let index: usize = count.and_then(|count| count.parse().ok()).unwrap_or(0);

        self.set(&format!("GIT_CONFIG_KEY_{index}"), key);
        self.set(&format!("GIT_CONFIG_VALUE_{index}"), value);
        self.set("GIT_CONFIG_COUNT", index.saturating_add(1).to_string());
    }

    pub fn with_args<T: AsRef<str>>(&self, args: &[T]) -> Self {
        let mut launch = self.clone();
        launch
            .args
            .extend(args.iter().map(|arg| arg.as_ref().to_owned()));
        launch
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        if let Some((prefix, tool)) = &self.prefixed {
            // A container inherits no variable, so they travel as arguments. Behind a prefix none holds a secret.
            let passed = || {
                self.variables
                    .iter()
                    .filter(|(name, _)| name.starts_with("GH_") || name.starts_with("GIT"))
            };
            let removed = passed()
                .filter(|(_, value)| value.is_none())
                .flat_map(|(name, _)| ["-u".to_owned(), name.clone()]);
            let assigned =
                passed().filter_map(|(name, value)| Some(format!("{name}={}", value.as_ref()?)));
            let words = prefix
                .iter()
                .cloned()
                .chain(["env".to_owned()])
                .chain(removed)
                .chain(assigned)
                .chain([tool.name().to_owned()]);
            command.args(words.map(|word| text::to_os(&word)));
        }
        command.args(self.args.iter().map(|arg| text::to_os(arg)));
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(text::to_os(name), text::to_os(value)),
                None => command.env_remove(text::to_os(name)),
            };
        }
        for (name, value) in &self.secrets {
            command.env(name, value.expose_secret());
        }
        command
    }

    /// The major and the minor number in what `--version` prints. Zeroes if it prints none.
    pub fn version(&self) -> Result<(u32, u32)> {
        let question = Self {
            args: vec!["--version".to_owned()],
            ..self.clone()
        };
        let Some(output) = question.output_within(Duration::from_secs(10))? else {
            return Ok((0, 0));
        };

        // As in "git version 2.47.3".
        let printed = text::from_bytes(&output.stdout);
        let version = printed.split_whitespace().nth(2).unwrap_or("");
        let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
        Ok((numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)))
    }

    pub fn cannot_run(&self, error: &io::Error) -> Failure {
        let missing = error.kind() == io::ErrorKind::NotFound && !self.program.exists();
        Failure::new(
            if missing {
                FailureKind::NotFound
            } else {
                FailureKind::CannotRun
            },
            format!("cannot run {}: {error}", self.program.display()),
        )
    }

    /// Runs it without stdin and collects its output. `None` if it ran out of time.
    pub fn output_within(&self, limit: Duration) -> Result<Option<Output>> {
        let mut command = self.command();
        let spawned = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        collect::within(spawned.map_err(|error| self.cannot_run(&error))?, limit)
            .map_err(|error| self.cannot_run(&error))
    }
}

/// The last thing that a failed program said.
pub fn last_error_line(output: &Output) -> String {
    let said = text::from_bytes(&output.stderr);
    let mut lines = said
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with("hint:"));
    lines.next_back().map_or_else(
        || output.status.to_string(),
        |line| text::shortened(line, 300),
    )
}
