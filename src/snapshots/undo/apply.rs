//! Carrying a plan out. A file that cannot be put back is named, and stops no other.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::files::{Entry, Source};
use super::history::TreePlan;
use super::write::{self, write_content};
use super::{Plan, Tree, Undone};
use crate::failure::{AtPath, Result};
use crate::git::{self, Blob, Hash, Head, Repo, Repository};
use crate::launch::Launch;
use crate::model::Location;
use crate::snapshots::checkpoint::{GitSettings, mirror};
use crate::snapshots::content::{Content, FileContent};
use crate::snapshots::keeper::Keeper;
use crate::snapshots::preview::Recorded;
use crate::snapshots::step::{Revival, Step};
use crate::snapshots::store::Store;
use crate::text;

/// Where git checks committed files out, in their work tree, before each is moved to its place.
const CHECKED_OUT: &str = ".agent-system-undo.checkout";
/// The directories in which git keeps an operation that is in progress.
const OPERATIONS: [&str; 3] = ["rebase-merge", "rebase-apply", "sequencer"];

/// Carries out `plan`: git directories, objects and settings first, then the files, and last the index, the stash, the
/// refs and HEAD. The stash must follow the files, since an entry is dropped only if they all came back.
pub(super) fn apply(
    keeper: &Keeper,
    plan: &Plan,
    shown: &Step,
    outcome: &mut Undone,
) -> Result<()> {
    let mut repos = Vec::new();
    for (number, (tree, planned)) in plan.trees.iter().enumerate() {
        write::remove(&tree.root.join(CHECKED_OUT)).at("write to", &tree.root)?;
        // A repository that is about to be replaced may be all that has some version.
        if let Some(replaced) = Repository::at(&tree.root).filter(|_| planned.revived.is_some()) {
            let _ = check_out(tree, &replaced.git(keeper.git), &entries_in(plan, number));
        }
        repos.push(prepare_repository(keeper, tree, planned)?);
    }

    let mut failed = take_files_away(plan);
    for (number, ((tree, _), repo)) in plan.trees.iter().zip(&repos).enumerate() {
        let entries = entries_in(plan, number);
        check_out(tree, repo.as_ref().unwrap_or(&tree.preview.repo), &entries)?;
        failed.extend(put_files(&keeper.store, tree, entries));
    }
    set_modes_of_directories(plan);
    outcome.failed = failed
        .iter()
        .map(|(path, error)| (shown.shown(path), error.to_string()))
        .collect();

    // Each `Repo` is made anew, since its work tree may have gone with the files.
    let mut repos = Vec::new();
    for (_, planned) in &plan.trees {
        if let Some(repository) = &planned.repository {
            put_history(&repository.git(keeper.git), planned, failed.is_empty())?;
            repos.push((repository, planned));
        }
    }
    for (repository, planned) in repos {
        outcome.detaches |= detach_from_moved_branch(&repository.git(keeper.git), planned)?;
    }
    Ok(())
}

/// Gives the directories their old modes. This follows the files, since a directory may have been read-only.
fn set_modes_of_directories(plan: &Plan) {
    for (path, entry) in plan.files.changes().rev() {
        if let Content::Directory { mode } = entry.wanted.content
            && write::is_directory(path)
            && write::refuse_links_above(&plan.trees[entry.tree].0.root, path).is_ok()
        {
            let _ = set_mode(path, mode);
        }
    }
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Gives the repository its git directory, its objects and its settings back.
fn prepare_repository(keeper: &Keeper, tree: &Tree, plan: &TreePlan) -> Result<Option<Repo>> {
    let Some(repository) = &plan.repository else {
        return Ok(None);
    };
    let git_directory = repository.git_path();
    if let Some(saved) = plan.revived.as_ref().and_then(Recorded::saved_repository) {
        let revive = || {
            fs::create_dir_all(&tree.root)?;
            if repository.has_git_directory() || !write::is_directory(&git_directory) {
                write::remove(&git_directory)?;
            }
            mirror::lay_over(&saved.git_path(), &git_directory)
        };
        revive().at("restore", &git_directory)?;
    }
    fs::create_dir_all(&tree.root).at("make", &tree.root)?;

    let repo = repository.git(keeper.git);
    if !plan.lacks_history {
        tree.parts
            .iter()
            .try_for_each(|recorded| recorded.unpack(&repo, &repository.objects_path()))?;
    }
    plan.settings
        .iter()
        .try_for_each(|(key, values)| repo.configure(key, values))?;
    for (name, (content, directory)) in &plan.git_files {
        let path = git_directory.join(text::to_path(name));
        put_git_file(
            &keeper.store,
            content,
            directory,
            &path,
            name.starts_with("logs/"),
        )
        .at("restore", &path)?;
    }
    Ok(Some(repo))
}

/// Puts back one file of the git directory. A reflog keeps the lines that it has gained since.
fn put_git_file(
    store: &Store,
    content: &Content,
    directory: &Path,
    path: &Path,
    is_reflog: bool,
) -> io::Result<()> {
    let newer = if is_reflog {
        fs::read(path).unwrap_or_default()
    } else {
        Vec::new()
    };
    write_content(store, content, directory, path)?;
    if *content == Content::Absent {
        // An empty `rebase-merge` would still say that a rebase is in progress.
        for above in path.ancestors() {
            if OPERATIONS.iter().any(|name| above.ends_with(name)) {
                let _ = fs::remove_dir(above);
            }
        }
    }
    if newer.is_empty() || !content.is_file_or_link() {
        return Ok(());
    }

    let old = fs::read(path)?;
    let known: HashSet<&[u8]> = old.split_inclusive(|byte| *byte == b'\n').collect();
    let mut merged = old.clone();
    for line in newer.split_inclusive(|byte| *byte == b'\n') {
        if !known.contains(line) {
            merged.extend(line);
        }
    }
    fs::write(path, merged)
}

/// Removes what the plan wants gone, and returns what could not be removed. The deepest goes first, so that a directory
/// is empty when its turn comes. One that is not empty stays.
fn take_files_away(plan: &Plan) -> Vec<(PathBuf, io::Error)> {
    let working_directory = std::env::current_dir().ok();
    let remove_if_empty = |directory: &Path| {
        Some(directory) != working_directory.as_deref() && fs::remove_dir(directory).is_ok()
    };

    let mut failed = Vec::new();
    for (path, entry) in plan.files.changes().rev() {
        match (&entry.now, &entry.wanted.content) {
            (now, Content::Absent) if now.is_directory() => drop(remove_if_empty(path)),
            (now, wanted) if now.is_file_or_link() && !wanted.is_file_or_link() => {
                failed.extend(write::remove(path).err().map(|error| (path.clone(), error)));
                // As git does for a file of its own, take away the directories that this has left empty.
                let root = &plan.trees[entry.tree].0.root;
                for above in path.ancestors().skip(1) {
                    if !entry.is_committed || above == root || !remove_if_empty(above) {
                        break;
                    }
                }
            }
            _ => {}
        }
    }
    failed
}

/// The paths of one work tree where something is to be put.
fn entries_in<'a>(plan: &'a Plan, tree: usize) -> Vec<(&'a PathBuf, &'a Entry<'a>)> {
    plan.files
        .changes()
        .filter(|(_, entry)| entry.tree == tree && entry.wanted.content != Content::Absent)
        .collect()
}

/// The blob that git has to check out for `entry`. `None` if its bytes are with us.
fn blob_of(entry: &Entry) -> Option<Blob> {
    entry
        .wanted
        .content
        .file()?
        .blob()
        .filter(|_| matches!(entry.wanted.source, Source::Step(_)))
}

/// Has git write those of the files that `repo` has below [`CHECKED_OUT`].
fn check_out(tree: &Tree, repo: &Repo, entries: &[(&PathBuf, &Entry)]) -> Result<()> {
    let mut blobs: Vec<(&str, Blob)> = entries
        .iter()
        .filter_map(|(_, entry)| Some((entry.path.as_str(), blob_of(entry)?)))
        .collect();
    if blobs.is_empty() {
        return Ok(());
    }
    let hash = GitSettings::ask(repo).unwrap_or_default().hash;
    blobs.retain(|(_, blob)| Hash::of_id(&blob.object) == hash);

    let checked_out = tree.root.join(CHECKED_OUT);
    let index = tree.preview.temporary.path().join("index");
    write::remove(&index)
        .and_then(|()| fs::create_dir_all(&checked_out))
        .at("write to", &tree.root)?;
    repo.with_temporary_index(&index, None, &blobs)?
        .check_out_into(&checked_out)
}

/// Writes the planned files of one work tree, after [`check_out`]. Returns those that failed.
fn put_files(
    store: &Store,
    tree: &Tree,
    entries: Vec<(&PathBuf, &Entry)>,
) -> Vec<(PathBuf, io::Error)> {
    let checked_out = tree.root.join(CHECKED_OUT);
    let mut failed = Vec::new();
    for (path, entry) in entries {
        if let Err(error) = write::refuse_links_above(&tree.root, path) {
            failed.push((path.clone(), error));
            continue;
        }

        let put = match (&entry.wanted.source, &entry.wanted.content) {
            (Source::Disk, Content::File(file)) => set_mode(path, file.mode),
            (Source::Merged(bytes), Content::File(file)) => {
                write::write_file(path, file.mode, |written| written.write_all(bytes))
            }
            (Source::Step(_), Content::File(file)) if blob_of(entry).is_some() => {
                move_into_place(&checked_out.join(text::to_path(&entry.path)), file, path)
            }
            (Source::Step(directory), content) => write_content(store, content, directory, path),
            (_, _) => fs::create_dir_all(path),
        };
        failed.extend(put.err().map(|error| (path.clone(), error)));
    }
    let _ = fs::remove_dir_all(checked_out);
    failed
}

/// Moves `source`, which git has checked out for `file`, to `path`.
fn move_into_place(source: &Path, file: &FileContent, path: &Path) -> io::Result<()> {
    write::replace(path, |unfinished| {
        let found = source
            .symlink_metadata()
            .map_err(|_| io::Error::other("git no longer has it"))?;
        fs::rename(source, unfinished)
            .or_else(|_| mirror::copy_like(source, &found, unfinished))?;
        // Of one that was never seen on disk, only git knows the mode.
        if file.modified == 0 || found.is_symlink() {
            Ok(())
        } else {
            set_mode(unfinished, file.mode)
        }
    })
}

/// Puts back the index, the stash, the refs and HEAD. Unless `has_all_files`, no stash entry is dropped: it may hold
/// what is missing.
fn put_history(repo: &Repo, plan: &TreePlan, has_all_files: bool) -> Result<()> {
    let mut entries = plan.restaged.clone();
    entries.extend(plan.index.clone());
    if !entries.is_empty() {
        repo.stage(&entries, if plan.hash == Hash::Sha256 { 64 } else { 40 })?;
    }
    let has_work_tree = plan
        .repository
        .as_ref()
        .is_some_and(|repository| repository.top.is_some());
    if has_work_tree && (!entries.is_empty() || plan.revived.is_some()) {
        repo.refresh_index()?;
    }

    if let Some((now, wanted)) = &plan.stash
        && (has_all_files || now.iter().all(|entry| wanted.contains(entry)))
    {
        repo.rewrite_stash(now, wanted)?;
    }
    repo.move_refs(&plan.refs)?;
    plan.head.iter().try_for_each(|head| repo.move_head(head))
}

/// Detaches the HEAD of a restored worktree whose branch has moved or is checked out elsewhere, and returns whether it
/// did. On a branch that has gained commits, its old files and index would read as a staged revert of them.
fn detach_from_moved_branch(repo: &Repo, plan: &TreePlan) -> Result<bool> {
    let is_linked = plan.repository.as_ref().is_some_and(Repository::is_linked);
    let has_own_history = plan.head.is_some() || !plan.refs.is_empty();
    let lost = plan
        .revived
        .and_then(|recorded| recorded.part.lost_git_directory.as_ref())
        .filter(|_| is_linked && !has_own_history);
    let Some(Head {
        branch: Some(branch),
        commit: Some(commit),
    }) = lost.map(|lost| &lost.head)
    else {
        return Ok(false);
    };

    let is_taken = repo
        .worktrees()?
        .iter()
        .filter(|(_, checked_out)| checked_out.as_ref() == Some(branch))
        .count()
        > 1;
    let has_moved = repo.resolve(branch)?.as_ref() != Some(commit);
    let detaches =
        (is_taken || has_moved) && repo.resolve(&format!("{commit}^{{commit}}"))?.is_some();
    if detaches {
        repo.move_head(&Head {
            branch: None,
            commit: Some(commit.clone()),
        })?;
    }
    Ok(detaches)
}

/// Has git check out a worktree or a submodule that release 0.1.0 saved, after which it is like any other.
pub(super) fn check_out_again(git: &Launch, step: &mut Step) -> Result<()> {
    for part in &mut step.parts {
        let (root, directory) = (part.root_path(), &step.directory);
        let Some((revival, repository)) = part.revival.zip(part.repository.clone()) else {
            continue;
        };
        if !repository.has_objects() || root.join(".git").exists() {
            continue;
        }

        Recorded { part, directory }.unpack(&repository.git(git), &repository.objects_path())?;
        if revival == Revival::Worktree {
            repository
                .git(git)
                .add_worktree(&part.root, part.old_commit().unwrap_or("HEAD"))?;
        } else {
            let link = text::to_bytes(&format!("gitdir: {}\n", repository.git_directory));
            fs::create_dir_all(&root)
                .and_then(|()| fs::write(root.join(".git"), link))
                .at("write to", &root)?;
            repository
                .git(git)
                .configure("core.worktree", std::slice::from_ref(&part.root))?;
            repository.git(git).check_out_head()?;
            Repo::new(&git::neutral(git), &Location::at(root.join("..")))
                .register_submodule(&part.root)?;
        }
        part.repository = Repository::at(&root).or(Some(repository));
    }
    Ok(())
}
