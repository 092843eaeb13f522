//! The landmarks, against which any other path is placed: HOME, the workspace, and the directories for temporary files.

use std::path::{Path, PathBuf};

use crate::agent::{Agent, workspaces};
use crate::git::{RealFacts, Repository};
use crate::model::KnownDirectories;
use crate::paths::resolved;
use crate::text;

const TEMPORARY: [&str; 4] = ["/tmp", "/var/tmp", "/dev/shm", "/private/tmp"];

/// Says how a path lies to the landmarks. It compares paths by their names, so each that it is given must be
/// [`resolved`].
#[derive(Clone, Copy)]
pub(super) struct Landmarks<'a> {
    known: &'a KnownDirectories,
    agent: &'a Agent,
}

impl RealFacts<'_> {
    /// The landmarks of this call. They are resolved once, when first needed.
    pub(super) fn landmarks(&self) -> Landmarks<'_> {
        Landmarks {
            known: self
                .known_directories
                .get_or_init(|| self.resolve_directories()),
            agent: self.agent,
        }
    }

    fn resolve_directories(&self) -> KnownDirectories {
        let (context, agent) = (self.context, self.agent);
        let session = agent.session.as_ref();
        let home = session
            .and_then(|it| it.home.as_deref())
            .or(context.variable("HOME"));
        let home = home.map(|home| resolved(&text::to_path(home)));

        let named = TEMPORARY.into_iter().chain(context.variable("TMPDIR"));
        let mut temporary: Vec<PathBuf> = named.map(|it| resolved(&text::to_path(it))).collect();
        temporary.retain(|root| root.parent().is_some() && Some(root) != home.as_ref());

        let repository = match session {
            Some(session) => session.start_repository.as_deref().map(text::to_path),
            None => context.folder.as_deref().and_then(Repository::top_around),
        };
        let workspaces = agent.workspace().into_iter().chain(repository);
        let mut known = KnownDirectories {
            home,
            temporary,
            workspaces: workspaces.map(|it| resolved(&it)).collect(),
            plain_start: None,
        };

        // HOME and the temporary directories are shared, and get no checkpoints of their own.
        let landmarks = Landmarks {
            known: &known,
            agent,
        };
        let start = session.and_then(|it| it.start_directory.as_deref());
        let start = start
            .map(|start| resolved(&text::to_path(start)))
            .filter(|start| {
                let is_shared = landmarks.holds_home(start) || landmarks.is_temporary_root(start);
                !is_shared && landmarks.project_around(start).is_none()
            });
        known.workspaces.extend(start.clone());
        known.plain_start = start;
        known
    }
}

impl<'a> Landmarks<'a> {
    pub fn home(self) -> Option<&'a Path> {
        self.known.home.as_deref()
    }

    /// Whether `path` is HOME or a directory above it.
    pub fn holds_home(self, path: &Path) -> bool {
        self.home().is_some_and(|home| home.starts_with(path))
    }

    /// Whether `path` is this session's workspace or a directory above it, or is itself a task or another agent's
    /// workspace. If the records of those cannot be read, it counts as one.
    pub fn holds_workspace(self, path: &Path) -> bool {
        let is_claimed = |state| !matches!(workspaces::exactly(state, path), Ok(None));
        self.known.workspaces.iter().any(|it| it.starts_with(path))
            || self.agent.state().is_ok_and(is_claimed)
    }

    /// Whether it is within HOME or the workspace.
    pub fn is_lived_in(self, path: &Path) -> bool {
        let mut places = self.known.home.iter().chain(&self.known.workspaces);
        places.any(|place| path.starts_with(place))
    }

    /// The top of the work tree that holds `path`. A work tree that holds HOME, as a repository of dotfiles does, does
    /// not count.
    fn project_around(self, path: &Path) -> Option<PathBuf> {
        Repository::top_around(path).filter(|top| !self.holds_home(top))
    }

    /// The *root* of `path`, the directory whose checkpoints hold it: the top of its work tree, or else the plain
    /// directory that the session started in.
    pub fn root_around(self, path: &Path) -> Option<PathBuf> {
        let start = self
            .known
            .plain_start
            .clone()
            .filter(|start| path.starts_with(start));
        self.project_around(path).or(start)
    }

    /// Whether `path` is itself a directory for temporary files, such as `/tmp`, `$TMPDIR` or macOS's
    /// `/var/folders/xx/yyyy/T`.
    pub fn is_temporary_root(self, path: &Path) -> bool {
        let is_per_user = path.ends_with("T")
            && path
                .ancestors()
                .nth(3)
                .is_some_and(|it| it.ends_with("var/folders"));
        (is_per_user && self.home() != Some(path))
            || self.known.temporary.iter().any(|root| root == path)
    }

    /// Whether it lies below a temporary directory. A directory there that holds HOME or the workspace is somebody's
    /// place of work, and none of it is temporary.
    pub fn is_temporary(self, path: &Path) -> bool {
        path.ancestors().any(|entry| {
            let is_in_root = entry
                .parent()
                .is_some_and(|parent| self.is_temporary_root(parent));
            is_in_root && !self.holds_home(entry) && !self.holds_workspace(entry)
        })
    }
}
