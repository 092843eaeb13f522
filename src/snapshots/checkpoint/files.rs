//! A checkpoint's look at the index and the files.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Checkpoint;
use super::read::Reader;
use super::tree::{self, Node};
use super::walk::Walk;
use crate::failure::Result;
use crate::git::{Index, Repo, Staging};
use crate::snapshots::cache::load;
use crate::snapshots::stamp::{self, Stamp};
use crate::snapshots::step::Change;
use crate::snapshots::store::Writer;
use crate::text;

/// What a checkpoint saves as `files`.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Files {
    pub top: Node,
    /// The stamp of git's index. It is the default if it was too fresh to go by.
    pub index: Stamp,
    /// The paths whose index entries were not those of `commit`.
    pub staged: BTreeSet<String>,
    /// The commit that was checked out.
    pub commit: Option<String>,
    /// The identity of the store that has its content. With another store, the stored files are read again.
    pub store: Option<stamp::Identity>,
}

impl Checkpoint<'_> {
    /// Walks the work tree, stores what is new, and notes in `changes` how the files and the index differ from last
    /// time.
    pub(super) fn look_at_files(&mut self, writer: &mut Writer) -> Result<()> {
        let repo = self.repo().filter(|_| !self.is_lost);
        // What was committed in no repository, or in another, has to be read again.
        let is_same_repository = self.knows_history() == self.notes.repository.is_some();
        let mut last: Option<Files> = load(self.keeper.state, &format!("{}/files", self.name))
            .filter(|_| self.last.is_some());

        let (index, stamp) =
            self.look_at_index(repo.as_ref(), last.as_ref().filter(|_| is_same_repository));
        let commit = self.notes.refs.head.commit.clone();
        let staged = match (
            self.staged_as_far_as_known(&index, last.as_ref().filter(|_| is_same_repository)),
            &repo,
        ) {
            (Some(known), _) => known,
            (None, Some(repo)) => repo
                .staged_paths(commit.as_deref())
                .or_else(|_| repo.staged_paths(None))
                .unwrap_or_default(),
            (None, None) => BTreeSet::new(),
        };
        if let Some(last) = &mut last {
            for path in self
                .changes
                .index
                .keys()
                .chain(staged.symmetric_difference(&last.staged))
            {
                if let Some(node) = last.top.find_mut(path) {
                    node.is_settled = false;
                }
            }
        }

        let (top, context, settings) = (self.root.top(), self.keeper.context, &self.notes.settings);
        let only_tracked = context
            .path_variable("HOME")
            .is_some_and(|home| home.starts_with(&top));
        let walk = Walk {
            top: &top,
            index: &index,
            excludes: &settings.exclude_files(context, self.notes.repository.as_ref()),
            settings: self.keeper.settings,
            limits: &self.keeper.limits,
            state: &self.keeper.real_state(),
            only_tracked,
            started: self.started,
            measured: Default::default(),
        };
        let mut tree = walk.run(last.as_ref().map(|last| &last.top));
        self.forget_what_is_hidden(&mut tree);
        if last
            .as_ref()
            .is_some_and(|last| last.store != self.keeper.store.identity())
        {
            tree.unread(|_, _| true);
        }
        let reader = Reader {
            top: &top,
            repo: repo.as_ref(),
            index: &index,
            index_written: stamp.modified,
            staged: &staged,
            filters: &settings.filters,
            hash: settings.hash,
            limits: &self.keeper.limits,
            hidden: &self.notes.hidden,
            only_tracked,
        };
        reader.run(&mut tree, writer)?;

        if let Some(last) = &last {
            tree::compare(
                &top,
                "",
                last.top.children(),
                tree.children(),
                &mut self.changes.files,
            );
        }
        for (path, file) in &mut self.changes.files {
            let staging = self
                .changes
                .index
                .get(path)
                .map(|change| change.before.clone());
            file.base = staging
                .unwrap_or_else(|| index.staging(path))
                .blob()
                .filter(|_| !file.was_committed);
        }
        self.note_staged_content_of_lost_worktree(&index, last.as_ref());

        self.files = Some(Files {
            top: tree,
            index: if stamp.is_settled(self.started) {
                stamp
            } else {
                Stamp::default()
            },
            staged,
            commit,
            store: self.keeper.store.identity(),
        });
        (self.last_files, self.index) = (last, Some(index));
        Ok(())
    }

    /// The paths whose index entries are not HEAD's. `None` where only git can tell.
    fn staged_as_far_as_known(
        &self,
        index: &Index,
        last: Option<&Files>,
    ) -> Option<BTreeSet<String>> {
        let commit = &self.notes.refs.head.commit;
        let changes = &self.changes.index;
        if let Some(last) = last.filter(|last| {
            last.commit == *commit && !changes.keys().any(|path| last.staged.contains(path))
        }) {
            let changed = changes.iter().filter(|(_, change)| {
                change
                    .after
                    .as_ref()
                    .is_some_and(|it| it.entries != change.before.entries)
            });
            return Some(
                changed
                    .map(|(path, _)| path)
                    .chain(&last.staged)
                    .cloned()
                    .collect(),
            );
        }

        let committed = self
            .notes
            .repository
            .as_ref()?
            .loose_commit(commit.as_ref()?)?
            .tree;
        (index.tree()? == committed).then(BTreeSet::new)
    }

    /// Returns the index and its stamp, and notes how it has changed. One that cannot be read counts as unchanged.
    fn look_at_index(&mut self, repo: Option<&Repo>, last: Option<&Files>) -> (Index, Stamp) {
        let (hash, kept) = (self.notes.settings.hash, self.path("index"));
        let read_kept = || Index::read(&kept, hash).unwrap_or_else(|_| Index::empty(hash));
        let file = match &self.notes.repository {
            // It comes back from the mirror, which a look at the refs alone may have brought further than `kept`.
            Some(_) if self.is_lost => self.path("git/index"),
            Some(repository) => repository.git_path().join("index"),
            None => return (read_kept(), Stamp::default()),
        };
        let stamp = file.metadata().map(|it| Stamp::of(&it)).unwrap_or_default();
        // Linking the index into the mirror changes its ctime, so only its mtime counts.
        let stamp = Stamp {
            changed: stamp.modified,
            ..stamp
        };
        let expanded = |index: Index| match repo {
            Some(repo) => index.expanded(repo).ok(),
            None => Some(index).filter(|index| !index.has_sparse_directories()),
        };
        let Some(index) = Index::read(&file, hash).ok().and_then(expanded) else {
            return (read_kept(), Stamp::default());
        };

        match last {
            None => self.has_index_changed = true,
            Some(last) if last.index == stamp && stamp != Stamp::default() => {}
            Some(_) => {
                let old = read_kept();
                for path in old.differences(&index) {
                    let change = Change::new(old.staging(&path), index.staging(&path));
                    self.changes.index.insert(path, change);
                }
                self.has_index_changed = !self.changes.index.is_empty();
            }
        }
        (index, stamp)
    }

    /// Takes what is hidden now out of the store, if an earlier checkpoint has put it there.
    fn forget_what_is_hidden(&self, tree: &mut Node) {
        if self
            .last
            .as_ref()
            .is_none_or(|last| last.hidden == self.notes.hidden)
        {
            return;
        }

        tree.unread(|path, digest| {
            let is_hidden = self
                .notes
                .hidden
                .covers(&self.root.top().join(text::to_path(path)));
            if is_hidden {
                self.keeper.store.forget(digest);
            }
            is_hidden
        });
    }

    /// Notes what a removed worktree had staged as gone from its index. A linked worktree's index goes with it, but its
    /// blobs are in the shared directory, where nothing holds them then.
    fn note_staged_content_of_lost_worktree(&mut self, index: &Index, last: Option<&Files>) {
        if self.is_lost && self.repo().is_some() {
            for path in last.iter().flat_map(|last| &last.staged) {
                self.changes.index.insert(
                    path.clone(),
                    Change::new(index.staging(path), Staging::default()),
                );
            }
        }
    }
}
