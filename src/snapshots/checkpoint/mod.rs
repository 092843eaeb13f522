//! A checkpoint: a work tree's files, index, HEAD and refs, with what no commit holds in the store.
//!
//! Only the last one of each work tree is kept. The next starts from it, reads just what has changed, and yields those
//! changes as a [`Part`]. Whose they are is not decided here.
//!
//! | In `runtime/checkpoints/KEY/` | Holds |
//! |---|---|
//! | `notes` | the repository, HEAD and the stash |
//! | `files`, `index` | the tree of files, and the index that it was read with |
//! | `git/`, `common/` | the mirror of the git directory; for a linked worktree, that of the shared one too |
//!
//! It is only a starting point. If it is missing or cannot be read, the next checkpoint is a first one.
//!
//! Its types are saved through `cache`, so a change to any of them needs a new `FORMAT` there.

mod children;
mod files;
mod history;
pub mod mirror;
mod read;
mod settings;
pub mod tree;
mod walk;

use std::fs::{self, File};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use self::files::Files;
use self::history::{Compared, History};
use self::mirror::Mirror;
pub use self::settings::GitSettings;
use self::tree::Node;
use super::cache::{self, load, save};
use super::content::Bytes;
use super::hidden::Hidden;
use super::keeper::Keeper;
use super::scope::{Root, Scope};
use super::stamp::{self};
use super::step::Part;
use super::store::Writer;
use crate::failure::{AtPath, Result};
use crate::git::{Head, Index, Refs, Repo, Repository, authored};
use crate::state::{self, State};
use crate::{outgoing, text};

pub const DIRECTORY: &str = "runtime/checkpoints";

/// What a checkpoint saves as `notes`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Notes {
    root: String,
    repository: Option<Repository>,
    /// The notes on the mirror in `git/`.
    own: mirror::Notes,
    /// The notes on the mirror in `common/`, for a linked worktree.
    common: Option<mirror::Notes>,
    refs: Refs,
    settings: GitSettings,
    hidden: Hidden,
    /// The order of the last part that it has yielded.
    order: u64,
    /// How long HEAD's reflog was.
    reflog_length: u64,
}

/// The root of the checkpoint in `runtime/checkpoints/KEY`, and the digests that it has in the store.
pub fn holdings(state: &State, key: &str) -> Option<(PathBuf, Vec<String>)> {
    let notes: Notes = load(state, &format!("{DIRECTORY}/{key}/notes"))?;
    let files: Option<Files> = load(state, &format!("{DIRECTORY}/{key}/files"));
    let stored = files
        .iter()
        .flat_map(|files| files.top.all(|node| node.bytes() == Some(&Bytes::Stored)));
    let digests = stored.filter_map(|(_, node)| node.digest().map(str::to_owned));
    Some((text::to_path(&notes.root), digests.collect()))
}

/// git's settings as of the last checkpoint of `root`, however old that is. With none, the defaults.
pub fn last_settings(state: &State, root: &Root) -> GitSettings {
    let notes: Option<Notes> = load(state, &format!("{DIRECTORY}/{}/notes", root.key()));
    notes.unwrap_or_default().settings
}

/// Keeps other checkpoints of a root out, until it is dropped.
pub struct Lock {
    /// The checkpoint's directory, relative to the state.
    pub name: String,
    _file: File,
}

impl Lock {
    pub fn on(state: &State, root: &Root) -> Result<Self> {
        let name = format!("{DIRECTORY}/{}", root.key());
        Ok(Self {
            _file: state.lock(&format!("{name}/lock"))?,
            name,
        })
    }
}

/// A checkpoint that has been taken, and has yet to be [saved](Self::save) in the place of the last.
pub struct Checkpoint<'a> {
    keeper: &'a Keeper<'a>,
    root: &'a Root,
    name: &'a str,
    /// When it began, in nanoseconds since 1970.
    started: i64,
    /// The last checkpoint's notes. `None` if this is a first one.
    last: Option<Notes>,
    notes: Notes,
    /// The git directory, and then the shared one if that is another.
    compared: Vec<Compared>,
    last_files: Option<Files>,
    files: Option<Files>,
    index: Option<Index>,
    has_index_changed: bool,
    /// The git directory has been deleted, broken or replaced.
    is_lost: bool,
    /// What has changed since the last one. It is empty for a first.
    pub changes: Part,
}

impl<'a> Checkpoint<'a> {
    /// Looks at `root`, as far as `scope` calls for. The content of new files is left in `writer`, which the caller
    /// must seal before it saves the checkpoint.
    pub fn take(
        keeper: &'a Keeper,
        root: &'a Root,
        lock: &'a Lock,
        scope: &Scope,
        writer: &mut Writer,
    ) -> Result<Self> {
        let last: Option<Notes> = load(keeper.state, &format!("{}/notes", lock.name));
        let mut checkpoint = Self {
            keeper,
            root,
            name: &lock.name,
            started: stamp::now(),
            notes: last.clone().unwrap_or_default(),
            last,
            compared: Vec::new(),
            last_files: None,
            files: None,
            index: None,
            has_index_changed: false,
            is_lost: false,
            changes: Part::default(),
        };
        checkpoint.notes.root.clone_from(&root.path);
        if let Some(hidden) = &keeper.hidden {
            checkpoint.notes.hidden.clone_from(hidden);
        }

        checkpoint.find_repository()?;
        checkpoint.look_at_history(scope, writer)?;
        let is_bare = checkpoint
            .notes
            .repository
            .as_ref()
            .is_some_and(|it| it.top.is_none());
        if (scope.changes_files() || checkpoint.is_lost) && !is_bare {
            checkpoint.look_at_files(writer)?;
        }

        let changes = &mut checkpoint.changes;
        changes.root.clone_from(&root.path);
        changes.repository.clone_from(&checkpoint.notes.repository);
        changes.order = (checkpoint.started as u64 / 1000).max(checkpoint.notes.order + 2);
        Ok(checkpoint)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.keeper.state.path(self.name).join(name)
    }

    fn mirror(&self, name: &str, real: PathBuf) -> Mirror {
        Mirror {
            real,
            copy: self.path(name),
        }
    }

    /// Finds the root's repository. It starts the mirrors of a new one, and sets `is_lost` if the last one is gone.
    fn find_repository(&mut self) -> Result<()> {
        let was = self.notes.repository.clone();
        // A submodule's git directory stays when its work tree goes.
        let is = self
            .root
            .repository()
            .or(was.clone().filter(Repository::has_git_directory));
        let is_same = is
            .as_ref()
            .is_some_and(|is| self.notes.own.is_of(&is.git_path()));

        match (was, is) {
            (Some(_), is) if is_same => self.notes.repository = is,
            (Some(_), _) => self.is_lost = true,
            (None, Some(is)) => {
                let own = self.mirror("git", is.git_path());
                self.notes.own = own.start().at("read", &own.real)?;
                if is.is_linked() {
                    let common = self.mirror("common", is.common_path());
                    self.notes.common = Some(common.start().at("read", &common.real)?);
                }
                self.notes.settings = GitSettings::default();
                self.notes.repository = Some(is);
            }
            (None, None) => {}
        }
        Ok(())
    }

    /// Whether the last checkpoint was of this same repository.
    fn knows_history(&self) -> bool {
        self.last
            .as_ref()
            .is_some_and(|last| last.repository.is_some())
    }

    /// Notes in `changes` what has changed in the git directory. Missing objects can show it to be lost.
    fn look_at_history(&mut self, scope: &Scope, writer: &mut Writer) -> Result<()> {
        let Some(repository) = self.notes.repository.clone().filter(|_| !self.is_lost) else {
            return Ok(());
        };
        let repo = repository.git(self.keeper.git);
        self.compare_mirrors(&repository, scope);
        let Some((own, common)) = self.compared.first().zip(self.compared.last()) else {
            return Ok(());
        };

        let has_lost_objects = own
            .differences
            .files
            .iter()
            .any(|(path, is_there)| !is_there && path.starts_with("objects/"));
        if has_lost_objects && scope.endangers_objects() && !scope.expires && !repo.is_whole()? {
            self.is_lost = true;
            return Ok(());
        }
        if !self.notes.settings.is_recent() || common.has_changed("config") {
            self.notes.settings = GitSettings::ask(&repo).unwrap_or(self.notes.settings.clone());
        }

        let history = History {
            repository: &repository,
            repo: &repo,
            own,
            common,
        };
        let last = self
            .last
            .as_ref()
            .filter(|_| self.knows_history())
            .map(|last| &last.refs);
        self.notes.refs = history.refs_now(last)?;
        let reflog = repository.git_path().join("logs/HEAD");
        let length = reflog.metadata().map_or(0, |it| it.len());
        let last_length = std::mem::replace(&mut self.notes.reflog_length, length);

        if let Some(last) = last {
            if length > last_length {
                let masker = outgoing::masker(self.keeper.context, self.keeper.agent);
                self.changes.commits =
                    authored::made_after(&reflog, last_length, &masker).unwrap_or_default();
            }
            history.compare_refs(last, &self.notes.refs, &mut self.changes);
            self.changes.settings = history.compare_settings()?;
            self.changes.git_files = history.compare_files(scope.expires, writer)?;
        } else if self.last.is_some() {
            self.changes.new_repository = Some(self.notes.refs.head.clone());
        }
        Ok(())
    }

    fn compare_mirrors(&mut self, repository: &Repository, scope: &Scope) {
        let (own, common) = (
            self.mirror("git", repository.git_path()),
            self.mirror("common", repository.common_path()),
        );
        let mut mirrors = vec![(own, &mut self.notes.own, scope.endangers_objects())];
        mirrors.extend(
            self.notes
                .common
                .as_mut()
                .map(|notes| (common, notes, scope.expires)),
        );

        for (mirror, notes, needs_objects) in mirrors {
            if needs_objects {
                notes.deepen();
            }
            let differences = mirror.differences(notes, self.started);
            self.compared.push(Compared {
                mirror,
                differences,
            });
        }
    }

    /// Runs git in the root's repository. `None` if there is no repository to ask.
    pub fn repo(&self) -> Option<Repo> {
        let repository = self
            .notes
            .repository
            .as_ref()
            .filter(|it| !self.is_lost || it.is_linked() && it.has_objects())?;
        Some(repository.git(self.keeper.git))
    }

    /// Like [`repo`](Self::repo), but git also sees the mirrors' objects, which include those pruned since the last
    /// checkpoint.
    pub fn repo_with_old_objects(&self) -> Option<Repo> {
        Some(
            self.repo()?
                .borrowing(&[self.path("git/objects"), self.path("common/objects")]),
        )
    }

    /// The tree of files. `None` if only the history was looked at.
    pub fn tree(&self) -> Option<&Node> {
        Some(&self.files.as_ref()?.top)
    }

    pub fn last_tree(&self) -> Option<&Node> {
        Some(&self.last_files.as_ref()?.top)
    }

    pub fn index(&self) -> Option<&Index> {
        self.index.as_ref()
    }

    pub fn hidden(&self) -> &Hidden {
        &self.notes.hidden
    }

    /// Whether the index had something at `path` that no commit held, at the last checkpoint.
    pub fn was_staged(&self, path: &str) -> bool {
        self.last_files
            .as_ref()
            .is_some_and(|last| last.staged.contains(path))
    }

    /// The commit that was checked out when the files were last looked at.
    pub fn last_commit(&self) -> Option<&str> {
        self.last_files.as_ref()?.commit.as_deref()
    }

    /// Whether the git directory could be put back whole.
    pub fn has_whole_mirror(&self) -> bool {
        let is_linked = self
            .notes
            .repository
            .as_ref()
            .is_some_and(Repository::is_linked);
        is_linked || (self.notes.own.is_deep && !self.notes.own.lacks_files)
    }

    /// For a git directory that is lost: its mirror, and the HEAD that it had.
    pub fn lost_git_directory(&self) -> Option<(PathBuf, Head)> {
        self.is_lost
            .then(|| (self.path("git"), self.notes.refs.head.clone()))
    }

    /// Makes it the last checkpoint. After a lost git directory there is none, and the next is a first one.
    pub fn save(&mut self) -> Result<()> {
        let state = self.keeper.state;
        if self.is_lost {
            for name in ["notes", "files", "index"] {
                state.remove(&format!("{}/{name}", self.name));
            }
            let _ = fs::remove_dir_all(self.path("git"));
            let _ = fs::remove_dir_all(self.path("common"));
            return Ok(());
        }

        let all_notes = [Some(&mut self.notes.own), self.notes.common.as_mut()];
        for (
            Compared {
                mirror,
                differences,
            },
            notes,
        ) in self.compared.drain(..).zip(all_notes.into_iter().flatten())
        {
            let updated = mirror.update(notes, differences, self.keeper.limits.total / 4);
            updated.map_err(|error| state::unusable("write", &mirror.copy, &error))?;
        }
        if let Some(index) = self.index.as_ref().filter(|_| self.has_index_changed) {
            cache::save_bytes(
                state,
                &format!("{}/index", self.name),
                &index.to_bytes().at("write", &self.path("index"))?,
            )?;
        }
        if let Some(files) = self
            .files
            .as_ref()
            .filter(|_| self.files != self.last_files)
        {
            save(state, &format!("{}/files", self.name), files)?;
        }

        if !self.changes.is_empty() {
            self.notes.order = self.changes.order;
        }
        match self.last.as_ref() == Some(&self.notes) {
            true => Ok(()),
            false => save(state, &format!("{}/notes", self.name), &self.notes),
        }
    }
}
