//! A host's own settings: looking at them, and the changes that `enable` makes and `disable` takes back.

mod document;
mod edits;
mod hooks;
mod original;
mod shell;

use std::path::{Path, PathBuf};

pub(super) use edits::{ChangedFile, FileEdit, plan, take_back};
pub(super) use hooks::{HookSettings, installed_command, is_installed, is_partly_installed};
use serde_json::Value;

use crate::state::{self, Links};

const MAX_BYTES: usize = 8 * 1024 * 1024;

/// The names that lead from the top of a file to one setting.
pub(super) type KeyPath = &'static [&'static str];

/// What a host needs besides the hook.
#[derive(Default)]
pub(super) struct Setup {
    pub shell: Option<ShellSettings>,
    /// A file that is all ours, with its content.
    pub own_file: Option<(PathBuf, String)>,
    pub wants_launcher: bool,
}

/// The settings that reach a host's shell.
pub(super) struct ShellSettings {
    pub file: PathBuf,
    /// The table of the shell's variables, and ours for it.
    pub variables: (KeyPath, Vec<(&'static str, String)>),
    /// The list of the directories that its sandbox can write in, and ours for it.
    pub writable: (KeyPath, Vec<String>),
}

/// A settings file's text, for a look that can do without it.
pub(super) fn peek_at_text(file: &Path) -> Option<String> {
    state::read_user_file(file, MAX_BYTES, Links::Follow).ok()
}

/// The same, parsed.
pub(super) fn peek(file: &Path) -> Option<Value> {
    let parsed = document::Document::parse(file, &peek_at_text(file)?);
    Some(parsed.ok()?.to_value())
}
