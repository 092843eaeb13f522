//! From the footprints of commands to what a step has to look at.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::step::RemoteTip;
use crate::context::Context;
use crate::failure::Result;
use crate::git::{Repository, STASH};
use crate::launch::Launch;
use crate::model::{Fate, Footprint, Location};
use crate::text;

/// A directory that has checkpoints: the top of a work tree, a bare repository, or where a session began.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Root {
    pub path: String,
    /// Set if git was told of a git directory that it would not have found there.
    told: Option<Repository>,
}

impl Root {
    pub fn at(path: &Path) -> Self {
        Self {
            path: text::from_os(path),
            told: None,
        }
    }

    pub fn of(repository: &Repository) -> Self {
        let is_usual =
            Repository::at(&text::to_path(repository.name())).as_ref() == Some(repository);
        Self {
            path: repository.name().to_owned(),
            told: (!is_usual).then(|| repository.clone()),
        }
    }

    pub fn top(&self) -> PathBuf {
        text::to_path(&self.path)
    }

    pub fn repository(&self) -> Option<Repository> {
        match &self.told {
            Some(told) => told.has_git_directory().then(|| told.clone()),
            None => Repository::at(&self.top()),
        }
    }

    /// Its name among the checkpoints.
    pub fn key(&self) -> String {
        let told = self.told.as_ref().map_or("", |told| &told.git_directory);
        text::digest([&self.path, told])[..24].to_owned()
    }
}

/// What a step can change in one root.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Scope {
    /// It runs programs that are not known.
    pub is_anything: bool,
    /// It may move HEAD, and rewrite the index, the tracked files and whatever is in their way.
    pub checks_out: bool,
    /// It stages or commits files.
    pub stages: bool,
    /// It changes the repository's configuration.
    #[serde(default)]
    pub configures: bool,
    /// It may drop reflog entries and prune objects.
    pub expires: bool,
    /// Nobody will say when it ends, so objects may be pruned before it is looked at again.
    pub ends_late: bool,
    /// The refs that it names, or patterns of them.
    pub refs: Vec<String>,
    /// The revisions whose files it may check out.
    pub revisions: Vec<String>,
    pub doomed: Vec<Doomed>,
}

/// A place where a step is known to delete or replace files.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Doomed {
    /// Relative to the root. Empty for all of it.
    pub path: String,
    pub fate: Fate,
    /// Ignored files go too.
    pub with_ignored: bool,
    /// It works as `git clean` does: it spares tracked files, and takes a whole ignored directory if given a file in
    /// it.
    pub takes_directory: bool,
}

impl Scope {
    pub fn anything() -> Self {
        Self {
            is_anything: true,
            ..Self::default()
        }
    }

    pub fn changes_files(&self) -> bool {
        self.is_anything || self.checks_out || self.stages || !self.doomed.is_empty()
    }

    /// Whether it changes no file but those that git tracks, and those in their way.
    pub fn only_checks_out(&self) -> bool {
        !self.is_anything && self.doomed.is_empty()
    }

    /// Whether it may delete objects, or the git directory itself.
    pub fn endangers_objects(&self) -> bool {
        self.is_anything || self.expires || self.ends_late || self.dooms_git_directory()
    }

    pub fn dooms_git_directory(&self) -> bool {
        let is_git = |path: &str| path.is_empty() || super::step::is_within(path, ".git");
        self.doomed
            .iter()
            .any(|doomed| !doomed.takes_directory && is_git(&doomed.path))
    }

    pub fn names_ref(&self, name: &str) -> bool {
        self.refs.iter().any(|named| {
            named == name || (named.contains('*') && WildMatch::new(named).matches(name))
        })
    }

    pub fn moves_head(&self) -> bool {
        self.is_anything || self.checks_out || self.names_ref("HEAD")
    }

    pub fn moves_stash(&self) -> bool {
        self.expires || self.names_ref(STASH)
    }

    /// The scope of the same step in a submodule, or another repository inside the root.
    pub fn for_nested(&self) -> Self {
        Self {
            is_anything: self.is_anything,
            checks_out: self.checks_out,
            ..Self::default()
        }
    }

    /// Notes that all at or below `path` meets `fate`, ignored files included.
    pub fn doom(&mut self, path: &str, fate: Fate) {
        self.doomed.push(Doomed {
            path: path.to_owned(),
            fate,
            with_ignored: true,
            takes_directory: false,
        });
    }

    /// Widens it by `footprint`, of a command that runs in the directory `inside`, relative to the root.
    fn widen(&mut self, footprint: &Footprint, inside: &Path) {
        match footprint {
            Footprint::Refs(names) => self.refs.extend(names.iter().cloned()),
            Footprint::WorkTree(revisions) => {
                self.checks_out = true;
                self.revisions.extend(revisions.iter().cloned());
            }
            Footprint::Untracked {
                with_ignored,
                pathspecs,
            } => {
                for path in covered_by(inside, pathspecs) {
                    self.doomed.push(Doomed {
                        path,
                        fate: Fate::Deleted,
                        with_ignored: *with_ignored,
                        takes_directory: true,
                    });
                }
            }
            Footprint::Staging => {
                self.stages = true;
                self.refs.push("HEAD".to_owned());
            }
            Footprint::Settings => self.configures = true,
            Footprint::Reflogs => self.expires = true,
            Footprint::Everything | Footprint::Paths(..) | Footprint::RemoteRef { .. } => {
                self.is_anything = true
            }
        }
    }
}

/// All that a step may change.
#[derive(Default)]
pub struct Reach {
    pub roots: Vec<(Root, Scope)>,
    /// The files that are looked at by themselves: those of an edit, and those in no root.
    pub files: Vec<(PathBuf, Fate)>,
    /// The tips that a push may replace, each with what takes its place.
    pub remote_tips: Vec<(Repository, RemoteTip, Option<String>)>,
}

/// Where footprints are looked up.
pub struct Surroundings<'a> {
    pub context: &'a Context,
    pub git: &'a Launch,
    /// Where the session began, which is a root even if it is no repository.
    pub start: Option<&'a Path>,
}

impl Surroundings<'_> {
    /// The root that holds `path`, which has no link in it.
    pub fn root_around(&self, path: &Path) -> Option<Root> {
        let start = self.start.filter(|start| path.starts_with(start));
        match Repository::around(path) {
            // A repository of dotfiles says nothing of the projects below it.
            Some(repository) if !self.is_home_or_above(&repository) => Some(Root::of(&repository)),
            _ => start.map(Root::at),
        }
    }

    fn is_home_or_above(&self, repository: &Repository) -> bool {
        let home = self.context.path_variable("HOME");
        home.is_some_and(|home| home.starts_with(text::to_path(repository.name())))
    }
}

/// `path` with no link above its last name. With `follows`, that is followed too.
pub fn real_path(path: &Path, follows: bool) -> PathBuf {
    if (follows || path.file_name().is_none() || !path.is_symlink())
        && let Ok(real) = path.canonicalize()
    {
        return real;
    }
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_path(parent, true).join(name),
        // It ends in `..`.
        (Some(parent), None) => real_path(parent, true)
            .parent()
            .unwrap_or(parent)
            .to_owned(),
        _ => path.to_owned(),
    }
}

impl Reach {
    /// The reach of an edit, which looks only at its own files. The paths are absolute.
    pub fn of_files(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let files = paths
            .into_iter()
            .map(|path| (real_path(&path, true), Fate::Overwritten));
        Self {
            files: files.collect(),
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.roots.is_empty() && self.files.is_empty() && self.remote_tips.is_empty()
    }

    /// The scope in `root`. A new root is added with an empty one.
    pub fn scope(&mut self, root: Root) -> &mut Scope {
        let known = self.roots.iter().position(|(known, _)| *known == root);
        let at = known.unwrap_or(self.roots.len());
        if known.is_none() {
            self.roots.push((root, Scope::default()));
        }
        &mut self.roots[at].1
    }

    /// Takes in one footprint of a command at `location`.
    pub fn add(
        &mut self,
        around: &Surroundings,
        location: &Location,
        footprint: &Footprint,
    ) -> Result<()> {
        // Where the shell has yet to compute the directory, it is most likely in this work tree.
        if location.is_computed() {
            return self.add(around, &Location::default(), &Footprint::Everything);
        }
        let directory = real_path(&around.context.absolute(&location.effective_folder()), true);
        if let Footprint::Paths(fate, paths) = footprint {
            for path in paths {
                self.add_path(around, &directory.join(text::to_path(path)), *fate);
            }
            return Ok(());
        }

        // A directory that the line has yet to make will be in the repository around it.
        let found = match directory.exists() {
            true => Repository::find(around.context, around.git, location)?,
            false => Repository::around(&directory),
        };
        // Below a repository of dotfiles, or outside any, the root is where the session began.
        if *footprint == Footprint::Everything
            && found
                .as_ref()
                .is_none_or(|repository| around.is_home_or_above(repository))
            && let Some(root) = around.root_around(&directory)
        {
            self.scope(root).is_anything = true;
        }
        let Some(repository) = found else {
            return Ok(());
        };
        if let Footprint::RemoteRef {
            remote,
            name,
            old,
            target,
        } = footprint
        {
            let object = match old {
                Some(old) => Some(old.clone()),
                None => last_seen_tip(around.git, &repository, remote, name)?,
            };
            if let Some(object) = object {
                let tip = RemoteTip {
                    remote: remote.clone(),
                    name: name.clone(),
                    object,
                };
                self.remote_tips.push((repository, tip, target.clone()));
            }
            return Ok(());
        }

        let inside = directory
            .strip_prefix(text::to_path(repository.name()))
            .unwrap_or(Path::new(""));
        self.scope(Root::of(&repository)).widen(footprint, inside);
        Ok(())
    }

    /// Dooms `path` in the root that holds it. With no such root, it is looked at by itself.
    pub(super) fn add_path(&mut self, around: &Surroundings, path: &Path, fate: Fate) {
        let path = real_path(path, fate == Fate::Overwritten);
        let within = if path.is_symlink() {
            path.parent().unwrap_or(&path)
        } else {
            &path
        };
        // A checkpoint brings a `.git` back only as a whole, so one of its files is kept by itself.
        let is_gits_file =
            path.is_file() && path.ancestors().skip(1).any(|it| it.ends_with(".git"));
        match around.root_around(within).filter(|_| !is_gits_file) {
            Some(root) => {
                let inside = text::from_os(path.strip_prefix(root.top()).unwrap_or(&path));
                self.scope(root).doom(&inside, fate);
            }
            None => self.files.push((path, fate)),
        }
    }
}

/// Where a remote's ref was last seen: for a branch at its remote-tracking branch, otherwise at the local ref of the
/// same name.
fn last_seen_tip(
    git: &Launch,
    repository: &Repository,
    remote: &str,
    name: &str,
) -> Result<Option<String>> {
    let known_as = match name.strip_prefix("refs/heads/") {
        Some(branch) => format!("refs/remotes/{remote}/{branch}"),
        None => name.to_owned(),
    };
    match repository.has_reftable() {
        true => repository.git(git).resolve(&known_as),
        false => Ok(crate::git::RefFiles::of(repository).object(&known_as)),
    }
}

/// Whether `pathspec` is only a path downwards: it has no magic, no wildcard and no `..`, and is not absolute.
fn is_plain(pathspec: &str) -> bool {
    !pathspec.starts_with([':', '/'])
        && !pathspec.contains(['*', '?', '[', '\\'])
        && !pathspec.contains("..")
}

/// The paths below which these pathspecs, given in the directory `inside`, can match.
fn covered_by(inside: &Path, pathspecs: &[String]) -> Vec<String> {
    if !pathspecs.iter().all(|pathspec| is_plain(pathspec)) {
        return vec![String::new()];
    }
    if pathspecs.is_empty() {
        return vec![from_root(inside, ".")];
    }
    pathspecs
        .iter()
        .map(|path| from_root(inside, path))
        .collect()
}

/// `path`, given in the directory `inside`, as seen from the root and without any `.`.
fn from_root(inside: &Path, path: &str) -> String {
    // `components` keeps a leading `.`, but none that follows a `/`.
    let absolute = Path::new("/").join(inside).join(text::to_path(path));
    text::from_os(absolute.components().skip(1).collect::<PathBuf>())
}
