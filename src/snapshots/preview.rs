//! The commits and the staged content of steps, readable without adding them to the repository.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::checkpoint::mirror;
use super::step::Part;
use crate::failure::{AtPath, Result};
use crate::git::{self, Hash, Repo, Repository};
use crate::launch::{Launch, private_temporary_folder};
use crate::model::Location;
use crate::text;

/// A part, with the directory of its step.
#[derive(Clone, Copy)]
pub struct Recorded<'a> {
    pub part: &'a Part,
    pub directory: &'a Path,
}

/// A view of a repository in which the objects that steps have saved can be read. They lie in a temporary directory.
pub struct Preview {
    /// Runs git on the saved objects, and on the repository's own if it is still there.
    pub repo: Repo,
    pub temporary: TempDir,
    pub git: Launch,
}

impl Recorded<'_> {
    /// The copy of the git directory that it has lost, as a repository.
    pub fn saved_repository(&self) -> Option<Repository> {
        let lost = self.part.lost_git_directory.as_ref()?;
        let was = self.part.repository.as_ref()?;
        let saved = text::from_os(self.directory.join(&lost.saved));
        Some(Repository {
            top: was.top.clone(),
            common_directory: if was.is_linked() {
                was.common_directory.clone()
            } else {
                saved.clone()
            },
            git_directory: saved,
        })
    }

    /// Adds its objects to `repo`, whose directory of objects is `objects`.
    pub fn unpack(&self, repo: &Repo, objects: &Path) -> Result<()> {
        for name in &self.part.objects {
            let path = self.directory.join(name);
            match path.is_dir() {
                true => mirror::lay_over(&path, objects).at("write to", objects)?,
                false => repo.unpack(File::open(&path).at("read", &path)?)?,
            }
        }
        Ok(())
    }
}

impl Preview {
    /// A preview of `parts`, which are of one work tree. A damaged pack is left out, so its history is found missing.
    pub fn of(git: &Launch, parts: &[Recorded]) -> Result<Self> {
        let temporary = private_temporary_folder()?;
        let saved = parts.iter().find_map(Recorded::saved_repository);
        let repository = saved
            .or_else(|| parts.iter().find_map(|it| it.part.repository.clone()))
            .filter(Repository::has_objects);

        let objects: PathBuf = temporary.path().join("git/objects");
        fs::create_dir_all(&objects).at("write to", temporary.path())?;
        let repo = match repository {
            Some(repository) => {
                let mut repo = repository.git(git).borrowing(&[repository.objects_path()]);
                repo.launch.set_path("GIT_OBJECT_DIRECTORY", &objects);
                repo
            }
            None => stand_in(git, &temporary.path().join("git"), parts)?,
        };
        for recorded in parts {
            let _ = recorded.unpack(&repo, &objects);
        }
        Ok(Self {
            repo,
            temporary,
            git: git.clone(),
        })
    }
}

/// An empty repository, in the place of one that has gone.
fn stand_in(git: &Launch, directory: &Path, parts: &[Recorded]) -> Result<Repo> {
    let mut repo = Repo::new(&git::neutral(git), &Location::at(directory));
    repo.launch.set_path("GIT_DIR", directory);
    let commit = parts
        .iter()
        .find_map(|it| it.part.old_commit().or(it.part.old_tips().first().copied()));
    repo.make_bare(commit.map_or(Hash::Sha1, Hash::of_id))?;
    Ok(repo)
}
