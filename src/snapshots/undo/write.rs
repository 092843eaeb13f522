//! Writing saved content to disk.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use crate::snapshots::content::Content;
use crate::snapshots::store::Store;
use crate::text;

/// A file is written under this name and then renamed, so that bad bytes or a kill spoil nothing. The name is always the
/// same, so the next undo takes away what a killed one has left.
pub const UNFINISHED: &str = ".agent-system-undo.tmp";

/// Puts a file or a link that the step in `directory` has saved at `path`.
pub fn write_content(
    store: &Store,
    content: &Content,
    directory: &Path,
    path: &Path,
) -> io::Result<()> {
    match content {
        Content::Link(target) => replace(path, |unfinished| {
            symlink(text::to_path(target), unfinished)
        }),
        Content::File(file) => write_file(path, file.mode, |written| {
            store.copy_file(file, directory, &mut *written)?;
            // Without a digest, its time is what it is known by.
            match (&file.digest, u64::try_from(file.modified)) {
                (None, Ok(modified @ 1..)) => {
                    written.set_modified(UNIX_EPOCH + Duration::from_nanos(modified))
                }
                _ => Ok(()),
            }
        }),
        Content::Directory { .. } | Content::Closed => fs::create_dir_all(path),
        Content::Absent => remove(path),
    }
}

pub fn write_file(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    replace(path, |unfinished| {
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(unfinished)?;
        fill(&mut file)?;
        file.set_permissions(Permissions::from_mode(mode))
    })
}

/// Has `make` make a file beside `path`, which then takes its place.
pub fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let unfinished = path.with_file_name(UNFINISHED);
    fs::create_dir_all(path.with_file_name(""))?;
    remove(&unfinished)?;

    let made = make(&unfinished).and_then(|()| match is_directory(path) {
        true => fs::remove_dir_all(path),
        false => Ok(()),
    });
    made.and_then(|()| fs::rename(&unfinished, path))
        .inspect_err(|_| drop(fs::remove_file(&unfinished)))
}

/// Fails if `path` lies behind a link below `root`. The undo itself may just have put that back.
pub fn refuse_links_above(root: &Path, path: &Path) -> io::Result<()> {
    match path
        .ancestors()
        .skip(1)
        .take_while(|above| *above != root)
        .any(Path::is_symlink)
    {
        true => Err(io::Error::other("a link is in the place of its directory")),
        false => Ok(()),
    }
}

pub fn is_directory(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

pub fn remove(path: &Path) -> io::Result<()> {
    let removed = match is_directory(path) {
        true => fs::remove_dir_all(path),
        false => fs::remove_file(path),
    };
    match removed {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(())
        }
        removed => removed,
    }
}
