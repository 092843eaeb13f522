//! Every way of not succeeding: a kind, a cause and hints, mapped to an exit code in one place.

use std::fmt;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use crate::secrets::Masker;
use crate::text;

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum FailureKind {
    Failed = 1,
    Usage = 2,
    Unreachable = 69,
    NeedsApproval = 75,
    Refused = 77,
    Setup = 78,
    CannotRun = 126,
    NotFound = 127,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub struct Failure {
    pub kind: FailureKind,
    pub cause: String,
    pub hints: Vec<(&'static str, String)>,
    /// The id of the request for approval that was recorded.
    pub request: Option<String>,
    /// What only the operator can act on. It is never printed with the rest, which a model reads.
    pub advice: Option<String>,
}

impl Failure {
    pub fn new(kind: FailureKind, cause: impl Into<String>) -> Self {
        Self {
            kind,
            cause: cause.into(),
            hints: Vec::new(),
            request: None,
            advice: None,
        }
    }

    pub fn failed(cause: impl Into<String>) -> Self {
        Self::new(FailureKind::Failed, cause)
    }

    pub fn usage(cause: impl Into<String>) -> Self {
        Self::new(FailureKind::Usage, cause)
    }

    pub fn refused(cause: impl Into<String>) -> Self {
        Self::new(FailureKind::Refused, cause)
    }

    pub fn setup(cause: impl Into<String>) -> Self {
        Self::new(FailureKind::Setup, cause)
    }

    /// A file of ours, or one that the manifest names, could not be used.
    pub fn file(action: &str, path: &Path, error: &io::Error) -> Self {
        Self::setup(format!("cannot {action} {}: {error}", path.display()))
    }

    pub fn hint(mut self, label: &'static str, hint: impl Into<String>) -> Self {
        self.hints.push((label, hint.into()));
        self
    }

    pub fn fix(self, hint: impl Into<String>) -> Self {
        self.hint("fix", hint)
    }

    pub fn report(&self) -> ExitCode {
        // With stderr closed there is no one left to tell.
        let _ = writeln!(io::stderr(), "{self}");
        ExitCode::from(self.kind as u8)
    }
}

/// Prints one line of ours on stderr, about something that stops nothing.
pub fn say(notice: &str) {
    // With stderr closed there is no one left to tell.
    let _ = writeln!(io::stderr(), "agent-system: {}", displayable(notice));
}

/// Text that came from users, as it may be shown.
pub fn displayable(line: &str) -> String {
    text::printable(&Masker::default().mask(line))
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "agent-system: {}", displayable(&self.cause))?;
        self.hints
            .iter()
            .try_for_each(|(label, hint)| write!(f, "\n  {label}: {}", displayable(hint)))
    }
}

/// Names the file in an I/O error.
pub trait AtPath<T> {
    fn at(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|error| Failure::file(action, path, &error))
    }
}
