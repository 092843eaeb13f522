//! The hooks that a repository has, whatever one command does to get round them.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{Hints, RealFacts};
use crate::classify::{ConfigFacts, Hook};
use crate::failure::Result;
use crate::model::{Config, ConfigEntry, Location};
use crate::paths::resolved;
use crate::state::{Links, read_user_file};
use crate::text;

/// A hook manager's own script is shorter than this.
const MAX_SCRIPT: usize = 64 * 1024;

/// The script of a hook that git would run and that does something.
fn script(directory: &Path, name: &str) -> Option<String> {
    let file = directory.join(name);
    let metadata = file.metadata().ok()?;
    if !metadata.is_file() || metadata.permissions().mode() & 0o111 == 0 {
        return None;
    }

    // husky installs a stub for every hook, which runs the file of the same name one directory up.
    if directory.ends_with(".husky/_") && !directory.with_file_name(name).exists() {
        return None;
    }

    // A program that is no short script belongs to no manager.
    let content =
        read_user_file(&file, MAX_SCRIPT, Links::Follow).unwrap_or_else(|_| String::new());
    Some(format!("{}\n{content}", text::from_os(file)))
}

/// Our own questions come with a `core.hooksPath` of /dev/null.
fn names_hooks(entry: &ConfigEntry) -> bool {
    entry.key.starts_with("hook.")
        || (entry.key == "core.hookspath" && entry.value.as_deref() != Some("/dev/null"))
}

impl RealFacts<'_> {
    /// Git is asked only if the files mention hooks, or include others that may.
    pub fn has_any_hook(&self, hints: &Hints, location: &Location) -> bool {
        if hints.has_hook_files() {
            return true;
        }
        if !hints.may_configure_hooks(self.context, location) {
            return false;
        }
        match self.config(location) {
            Ok(config) => config.0.iter().any(names_hooks),
            Err(_) => true,
        }
    }

    pub(super) fn usual_hooks(&self, location: &Location, names: &[&str]) -> Result<Vec<Hook>> {
        let Some(repository) = self.repository(location)? else {
            return Ok(Vec::new());
        };
        let (top, common) = (text::to_path(repository.name()), repository.common_path());

        // The last `core.hooksPath` is the one that our own questions come with.
        let mut entries = self.config(location)?.0.clone();
        if let Some(ours) = entries.iter().rposition(|it| it.key == "core.hookspath") {
            entries.remove(ours);
        }
        let given = Config(entries);
        let usual = self.usual_config(location)?;

        let directory = self.hooks_directory(&usual, &top, &common);
        let is_moved = directory != self.hooks_directory(&given, &top, &common);

        let mut hooks = Vec::new();
        for name in names {
            let is_off = |config: &Config, label: &str| {
                config.flag(&format!("hook.{label}.enabled")) == Some(false)
            };
            if let Some(text) = script(&directory, name) {
                hooks.push(Hook {
                    name: (*name).to_owned(),
                    text,
                    is_overridden: is_moved,
                });
            }

            // Newer versions of git also take hooks from the configuration.
            for (label, _) in usual
                .each("hook", "event")
                .filter(|(_, event)| event == name)
            {
                if let Some(command) = usual.get(&format!("hook.{label}.command"))
                    && !is_off(&usual, label)
                {
                    let is_overridden = is_off(&given, label) || is_off(&given, name);
                    hooks.push(Hook {
                        name: (*name).to_owned(),
                        text: command.to_owned(),
                        is_overridden,
                    });
                }
            }
        }
        Ok(hooks)
    }

    /// Without the command's own settings, and with the operator's global file if the command has put another in its place.
    fn usual_config(&self, location: &Location) -> Result<Config> {
        let mut entries = self.config(location)?.0.clone();
        if self.has_scratch_globals(location) {
            let mut repo = self.repo(location)?;
            repo.launch.unset("GIT_CONFIG_GLOBAL");
            entries = repo.read_config()?.0;
        }

        entries.retain(|entry| entry.scope != "command");
        Ok(Config(entries))
    }

    fn hooks_directory(&self, config: &Config, top: &Path, common: &Path) -> PathBuf {
        let directory = match config.get("core.hookspath") {
            None => common.join("hooks"),
            Some(path) => match (path.strip_prefix("~/"), self.context.path_variable("HOME")) {
                (Some(rest), Some(home)) => home.join(text::to_path(rest)),
                _ => top.join(text::to_path(path)),
            },
        };
        resolved(&directory)
    }
}
