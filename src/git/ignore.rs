//! Which untracked paths git ignores.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use gix_ignore::glob::Pattern;
use gix_ignore::glob::pattern::Case;
use gix_ignore::glob::wildmatch::Mode;

use crate::state::{Links, read_user_bytes};
use crate::text;

/// git too reads no larger file of patterns.
const MAX_BYTES: usize = 100 << 20;

/// The patterns in force in one directory of a work tree. Each file is read only once a path depends on it.
pub struct Ignores<'a> {
    above: Option<&'a Ignores<'a>>,
    top: &'a Path,
    /// Relative to `top`. It is empty for the top itself.
    directory: &'a str,
    /// For the top: the files of patterns besides its `.gitignore`, the weakest first.
    excludes: &'a [PathBuf],
    patterns: OnceLock<Vec<Pattern>>,
    is_all_ignored: OnceLock<bool>,
}

impl<'a> Ignores<'a> {
    pub fn at_top(top: &'a Path, excludes: &'a [PathBuf]) -> Self {
        Self {
            above: None,
            top,
            directory: "",
            excludes,
            patterns: OnceLock::new(),
            is_all_ignored: OnceLock::new(),
        }
    }

    /// `directory` lies directly in this one.
    pub fn below(&'a self, directory: &'a str) -> Self {
        Self {
            above: Some(self),
            directory,
            ..Self::at_top(self.top, &[])
        }
    }

    /// Whether the directory itself is ignored, and so everything in it.
    pub fn is_all_ignored(&self) -> bool {
        let is_ignored = || {
            self.above
                .is_some_and(|above| above.ignores(self.directory, true))
        };
        *self.is_all_ignored.get_or_init(is_ignored)
    }

    /// `path` is relative to the top, and lies directly in this directory.
    pub fn ignores(&self, path: &str, is_directory: bool) -> bool {
        self.is_all_ignored() || self.last_match(path, is_directory).unwrap_or(false)
    }

    /// The same for a path at any depth below this directory.
    pub fn ignores_below(&self, path: &str, is_directory: bool) -> bool {
        let start = self.directory.len() + usize::from(!self.directory.is_empty());
        match path[start..].find('/') {
            Some(end) => self
                .below(&path[..start + end])
                .ignores_below(path, is_directory),
            None => self.ignores(path, is_directory),
        }
    }

    fn last_match(&self, path: &str, is_directory: bool) -> Option<bool> {
        let inside = text::to_bytes(path[self.directory.len()..].trim_start_matches('/'));
        let name_start = inside
            .iter()
            .rposition(|byte| *byte == b'/')
            .map(|at| at + 1);
        let matches = |pattern: &&Pattern| {
            let (path, mode) = (inside.as_slice().into(), Mode::NO_MATCH_SLASH_LITERAL);
            pattern.matches_repo_relative_path(
                path,
                name_start,
                Some(is_directory),
                Case::Sensitive,
                mode,
            )
        };

        match self
            .patterns
            .get_or_init(|| self.read())
            .iter()
            .rfind(matches)
        {
            Some(pattern) => Some(!pattern.is_negative()),
            None => self.above?.last_match(path, is_directory),
        }
    }

    fn read(&self) -> Vec<Pattern> {
        let own = self
            .top
            .join(text::to_path(self.directory))
            .join(".gitignore");
        let mut patterns = Vec::new();
        for file in self.excludes.iter().chain([&own]) {
            let bytes = read_user_bytes(file, MAX_BYTES, Links::Follow).unwrap_or_default();
            patterns.extend(gix_ignore::parse(&bytes, false).map(|(pattern, ..)| pattern));
        }
        patterns
    }
}
