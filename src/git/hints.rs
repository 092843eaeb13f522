//! Cheap looks at a repository's files, which say when a question to git is worth a process. They err towards yes.

use std::fs;
use std::path::{Path, PathBuf};

use super::Repository;
use crate::context::Context;
use crate::model::Location;
use crate::text;

/// The files that `git config --global` stands for.
pub fn global_files(context: &Context) -> Vec<PathBuf> {
    let home = context.path_variable("HOME").unwrap_or_default();
    let folder = context
        .path_variable("XDG_CONFIG_HOME")
        .unwrap_or_else(|| home.join(".config"));
    context.path_variable("GIT_CONFIG_GLOBAL").map_or(
        vec![home.join(".gitconfig"), folder.join("git/config")],
        |file| vec![file],
    )
}

/// Where git's system configuration may be. Homebrew builds git to look outside git's own prefix.
pub const SYSTEM_FILES: &[&str] = if cfg!(target_os = "macos") {
    &[
        "/etc/gitconfig",
        "/usr/local/etc/gitconfig",
        "/opt/homebrew/etc/gitconfig",
    ]
} else {
    &["/etc/gitconfig"]
};

fn lowercase_text(file: &Path) -> String {
    text::from_bytes(&fs::read(file).unwrap_or_default()).to_ascii_lowercase()
}

#[derive(Default)]
pub struct Hints {
    git_folder: Option<PathBuf>,
    local_config: String,
}

impl Hints {
    pub fn of(repository: Option<Repository>) -> Self {
        let Some(folder) = repository.map(|it| it.common_path()) else {
            return Self::default();
        };
        Self {
            local_config: lowercase_text(&folder.join("config")),
            git_folder: Some(folder),
        }
    }

    pub fn is_partial_clone(&self) -> bool {
        ["promisor", "partialclone"]
            .iter()
            .any(|key| self.local_config.contains(key))
    }

    pub fn uses_lfs(&self) -> bool {
        self.git_folder
            .as_ref()
            .is_some_and(|folder| folder.join("lfs").exists())
    }

    pub fn has_hook_files(&self) -> bool {
        let files = self
            .git_folder
            .iter()
            .flat_map(|folder| fs::read_dir(folder.join("hooks")))
            .flatten();
        files
            .flatten()
            .any(|file| file.path().extension().is_none())
    }

    pub fn may_configure_hooks(&self, context: &Context, location: &Location) -> bool {
        let mentions = |text: &str| {
            ["hook", "[include", "worktreeconfig"]
                .iter()
                .any(|mark| text.contains(mark))
        };
        let mut files = global_files(context);
        match context.path_variable("GIT_CONFIG_SYSTEM") {
            Some(file) => files.push(file),
            None => files.extend(SYSTEM_FILES.iter().map(PathBuf::from)),
        }

        let variables = context
            .variables
            .iter()
            .filter(|(name, _)| name.starts_with("GIT_CONFIG_"));
        mentions(&self.local_config)
            || variables
                .map(|(_, value)| value)
                .chain(&location.globals)
                .any(|text| mentions(&text.to_ascii_lowercase()))
            || files.iter().any(|file| mentions(&lowercase_text(file)))
    }
}
