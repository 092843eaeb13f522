//! What the process was started with, captured once.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::failure::{Failure, Result};
use crate::text;

#[derive(Clone)]
pub struct Context {
    pub variables: BTreeMap<String, String>,
    /// `None` if it has been deleted.
    pub folder: Option<PathBuf>,
    /// The names of the variables that differ from the process's own.
    replaced: BTreeSet<String>,
}

impl Context {
    pub fn capture() -> Self {
        let variables = std::env::vars_os()
            .map(|(name, value)| (text::from_os(name), text::from_os(value)))
            .collect();
        Self {
            variables,
            replaced: BTreeSet::new(),
            folder: std::env::current_dir().ok(),
        }
    }

    pub fn moved_to(&self, folder: PathBuf) -> Self {
        Self {
            variables: self.variables.clone(),
            replaced: self.replaced.clone(),
            folder: Some(folder),
        }
    }

    /// An empty variable counts as unset.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    /// Changes or removes a variable, for us and for the real tools.
    pub fn replace_variable(&mut self, name: &str, value: Option<String>) {
        self.replaced.insert(name.to_owned());
        match value {
            Some(value) => self.variables.insert(name.to_owned(), value),
            None => self.variables.remove(name),
        };
    }

    pub fn replaced_variables(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let value = |name: &String| self.variables.get(name).map(String::as_str);
        self.replaced
            .iter()
            .map(move |name| (name.as_str(), value(name)))
    }

    /// Every CI service sets `CI`.
    pub fn is_in_ci(&self) -> bool {
        self.variable("CI")
            .is_some_and(|value| !matches!(value, "0" | "false"))
    }

    pub fn path_variable(&self, name: &str) -> Option<PathBuf> {
        self.variable(name).map(text::to_path)
    }

    pub fn search_path(&self) -> std::ffi::OsString {
        text::to_os(
            self.variables
                .get("PATH")
                .map_or("/usr/local/bin:/usr/bin:/bin", String::as_str),
        )
    }

    pub fn folder(&self) -> Result<&Path> {
        self.folder.as_deref().ok_or_else(|| {
            Failure::setup("the working directory no longer exists").fix("change to one that does")
        })
    }

    /// `path` made absolute.
    pub fn absolute(&self, path: &Path) -> PathBuf {
        self.folder
            .as_deref()
            .unwrap_or(Path::new(""))
            .join(path)
            .components()
            .collect()
    }
}

/// Seconds since 1970.
pub fn now() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |elapsed| elapsed.as_secs())
}

pub fn timestamp(seconds: u64) -> String {
    // humantime formats no year past 9999.
    let time = UNIX_EPOCH + std::time::Duration::from_secs(seconds.min(253_402_300_799));
    humantime::format_rfc3339_seconds(time).to_string()
}

/// Whether `time` lies within the last `seconds`. One in the future does not.
pub fn is_within(time: u64, seconds: u64) -> bool {
    now().checked_sub(time).is_some_and(|age| age < seconds)
}

pub fn random_hex(bytes: usize) -> Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random)
        .map_err(|error| Failure::failed(format!("the system gave no random bytes: {error}")))?;
    Ok(random.iter().map(|byte| format!("{byte:02x}")).collect())
}

pub fn own_path() -> Result<PathBuf> {
    shim::own_path().map_err(|error| {
        Failure::setup(format!(
            "cannot tell where agent-system is installed: {error}"
        ))
    })
}
