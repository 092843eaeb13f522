//! The private state folder: folders 0700, files 0600, each write atomic, each record versioned.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::failure::{AtPath, Failure, Result};
use crate::text;

pub const HOME_VARIABLE: &str = "AGENT_SYSTEM_HOME";
/// The version of every format that this release stores.
pub const VERSION: u32 = 1;

/// The directories that an agent's calls write to, and all that a host's sandbox has to open. What the operator has
/// decided is elsewhere: accepted manifests, sessions and approvals.
pub const WRITTEN_BY_CALLS: [&str; 4] = ["log", "requests", "runtime", "snapshots"];

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    record: T,
}

#[derive(Debug, Clone, PartialEq)]
pub struct State {
    pub root: PathBuf,
}

impl State {
    /// Only says where the state is. It is made by the first write.
    pub fn locate(context: &Context) -> Result<Self> {
        let standard = || {
            directories::BaseDirs::new().map(|dirs| {
                dirs.state_dir()
                    .unwrap_or(dirs.data_local_dir())
                    .join("agent-system")
            })
        };
        let root = context.path_variable(HOME_VARIABLE).or_else(standard);
        Self::at(context.absolute(&root.ok_or_else(|| {
            Failure::setup("there is no home folder to keep state in").fix(RELOCATE)
        })?))
    }

    pub fn at(root: PathBuf) -> Result<Self> {
        // An empty folder holds nothing that anyone could have planted, and the first write makes it private.
        if let Ok(Err(failure)) = fs::metadata(&root).map(|metadata| trusted(&root, &metadata))
            && !fs::read_dir(&root).is_ok_and(|mut entries| entries.next().is_none())
        {
            return Err(failure);
        }
        Ok(Self { root })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Makes sure of a private folder, and of each one above it.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let mut path = self.root.clone();
        secure_folder(&path, fs::metadata)?;
        for part in Path::new(name) {
            path.push(part);
            secure_folder(&path, fs::symlink_metadata)?;
        }
        Ok(path)
    }

    fn prepare(&self, name: &str) -> Result<PathBuf> {
        self.folder(name.rsplit_once('/').map_or("", |(folder, _)| folder))?;
        Ok(self.path(name))
    }

    /// `None` if there is no such file.
    pub fn open(&self, name: &str) -> Result<Option<File>> {
        let path = self.path(name);
        let file = match shim::open_without_following(OpenOptions::new().read(true), &path) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(None);
            }
            opened => opened.map_err(|error| unusable("read", &path, &error))?,
        };
        trusted(&path, &file.metadata().at("read", &path)?)?;
        Ok(Some(file))
    }

    pub fn read_bytes(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let Some(mut file) = self.open(name)? else {
            return Ok(None);
        };

        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).at("read", &self.path(name))?;
        Ok(Some(bytes))
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        #[derive(Deserialize)]
        struct Version {
            version: u32,
        }
        let Some(bytes) = self.read_bytes(name)? else {
            return Ok(None);
        };
        let path = || self.path(name).display().to_string();
        match serde_json::from_slice(&bytes) {
            Ok(Version { version }) if version > VERSION => Err(Failure::setup(format!(
                "{} was written by a newer agent-system",
                path()
            ))
            .fix("upgrade agent-system")),
            _ => serde_json::from_slice(&bytes)
                .map(Some)
                .map_err(|_| Failure::setup(format!("{} is corrupt", path())).fix(REPAIR)),
        }
    }

    /// Every record in a folder that can still be read.
    pub fn read_all<T: DeserializeOwned>(&self, folder: &str) -> Vec<T> {
        self.names(folder)
            .iter()
            .filter_map(|name| self.read(&format!("{folder}/{name}")).ok().flatten())
            .collect()
    }

    /// The entries of a folder, in order, without unfinished ones.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder))
            .into_iter()
            .flatten()
            .flatten();
        let mut names: Vec<String> = entries
            .map(|entry| text::from_os(entry.file_name()))
            .filter(|name| !name.starts_with('.'))
            .collect();
        names.sort();
        names
    }

    pub fn write_bytes(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.prepare(name)?;
        replace_file(&path, bytes, 0o600).map_err(|error| unusable("write", &path, &error))
    }

    pub fn write<T: Serialize>(&self, name: &str, record: &T) -> Result<()> {
        self.write_bytes(name, &encode(record))
    }

    /// Leaves a file that already has this content alone, so that it works where the state is read-only.
    pub fn write_if_changed(&self, name: &str, bytes: &[u8]) -> Result<()> {
        match self.read_bytes(name) {
            Ok(Some(stored)) if stored == bytes => Ok(()),
            _ => self.write_bytes(name, bytes),
        }
    }

    /// Whether it was this call that made the file. Of several racing processes, exactly one is told so.
    pub fn create_once(&self, name: &str, bytes: &[u8]) -> Result<bool> {
        let path = self.prepare(name)?;
        let create = || {
            let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&self.root))?;
            file.write_all(bytes)?;
            file.persist_noclobber(&path).map_err(|error| error.error)
        };

        match create() {
            Ok(_) => Ok(true),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(error) => Err(unusable("write", &path, &error)),
        }
    }

    /// Seconds since it was last written. `None` if it is not there.
    pub fn age(&self, name: &str) -> Option<u64> {
        let modified = self.path(name).metadata().ok()?.modified().ok()?;
        Some(modified.elapsed().map_or(0, |age| age.as_secs()))
    }

    /// Deletes the files of `folder` that are older than `seconds`, without reading them.
    pub fn sweep(&self, folder: &str, seconds: u64) {
        for name in self.names(folder) {
            let name = format!("{folder}/{name}");
            if self.age(&name).is_some_and(|age| age > seconds) {
                self.remove(&name);
            }
        }
    }

    /// Whether it was this call that removed the file. Of several racing processes, exactly one is told so.
    pub fn remove(&self, name: &str) -> bool {
        fs::remove_file(self.path(name)).is_ok()
    }

    /// Opens a file for appending and locks it, until it is dropped or the process ends.
    pub fn lock(&self, name: &str) -> Result<File> {
        let file = self.open_for_locking(name)?;
        file.lock()
            .map_err(|error| unusable("write", &self.path(name), &error))?;
        Ok(file)
    }

    pub fn open_for_locking(&self, name: &str) -> Result<File> {
        let path = self.prepare(name)?;
        let open = || {
            let file = shim::open_without_following(
                OpenOptions::new()
                    .read(true)
                    .append(true)
                    .create(true)
                    .mode(0o600),
                &path,
            )?;
            let metadata = file.metadata()?;
            if metadata.is_file() && metadata.mode() & 0o077 != 0 {
                file.set_permissions(Permissions::from_mode(0o600))?;
            }
            Ok(file)
        };
        open().map_err(|error: io::Error| unusable("write", &path, &error))
    }
}

const RELOCATE: &str = "set AGENT_SYSTEM_HOME to a folder of your own that can be written to";
const REPAIR: &str =
    "delete that file, then run `agent-system install` in the workspace or start the session again";

pub fn encode<T: Serialize>(record: &T) -> Vec<u8> {
    // Our records are structs with string keys, which always serialise.
    let mut bytes = serde_json::to_vec(&Versioned {
        version: VERSION,
        record,
    })
    .unwrap_or_default();
    bytes.push(b'\n');
    bytes
}

pub fn unusable(action: &str, path: &Path, error: &io::Error) -> Failure {
    if path.is_symlink() {
        return Failure::setup(format!(
            "{} is a symlink, which state may not be",
            path.display()
        ))
        .fix("remove the link");
    }

    let in_sandbox = "a host's sandbox may be keeping it read-only: start the host with `agent-system run`, or list \
        the state's log, requests, runtime and snapshots in its sandbox_workspace_write.writable_roots (Codex) or \
        sandbox.filesystem.allowWrite (Claude Code); tasks and the operator's commands must run outside the sandbox";
    let failure = Failure::file(action, path, error);
    match error.kind() {
        ErrorKind::StorageFull => failure.fix("free some disk space"),
        ErrorKind::ReadOnlyFilesystem => failure.fix(in_sandbox),
        // That is also how the sandbox of macOS refuses.
        ErrorKind::PermissionDenied => failure.fix(RELOCATE).hint("or", in_sandbox),
        _ => failure.fix(RELOCATE),
    }
}

/// State decides what an agent may do, so no one else may be able to change it.
fn trusted(path: &Path, metadata: &Metadata) -> Result<()> {
    if metadata.uid() != shim::user_id() {
        Err(Failure::setup(format!("{} belongs to another user", path.display())).fix(RELOCATE))
    } else if metadata.mode() & 0o002 != 0 {
        Err(
            Failure::setup(format!("anyone can write to {}", path.display())).fix(format!(
                "check its content, then run: chmod -R go-rwx {}",
                text::quoted(&text::from_os(path))
            )),
        )
    } else {
        Ok(())
    }
}

fn secure_folder(path: &Path, inspect: fn(PathBuf) -> io::Result<Metadata>) -> Result<()> {
    match inspect(path.to_owned()) {
        Ok(metadata) if !metadata.is_dir() => Err(ErrorKind::NotADirectory.into()),
        Ok(metadata) if metadata.mode() & 0o077 == 0 => Ok(()),
        Ok(_) => fs::set_permissions(path, Permissions::from_mode(0o700)),
        Err(_) => DirBuilder::new().recursive(true).mode(0o700).create(path),
    }
    .map_err(|error| unusable("create", path, &error))
}

/// Readers see the old content or the new, never a part.
pub fn replace_file(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(bytes)?;
    file.as_file()
        .set_permissions(Permissions::from_mode(mode))?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

/// What to do with a user's file that is a symlink.
#[derive(Clone, Copy)]
pub enum Links {
    Follow,
    Refuse,
}

fn invalid(problem: String) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, problem)
}

/// Reads a file that a user wrote: a regular one of at most `limit` bytes.
pub fn read_user_bytes(path: &Path, limit: usize, links: Links) -> io::Result<Vec<u8>> {
    let metadata = match links {
        Links::Follow => fs::metadata(path)?,
        Links::Refuse => fs::symlink_metadata(path)?,
    };

    if metadata.is_symlink() {
        return Err(invalid(
            "it is a symlink, and must be a regular file".into(),
        ));
    } else if !metadata.is_file() {
        return Err(invalid("it is not a regular file".into()));
    } else if metadata.len() > limit as u64 {
        return Err(invalid(format!("it is larger than {} KiB", limit / 1024)));
    }
    fs::read(path)
}

/// The same, as text. It must be in UTF-8.
pub fn read_user_file(path: &Path, limit: usize, links: Links) -> io::Result<String> {
    let text = String::from_utf8(read_user_bytes(path, limit, links)?)
        .ok()
        .filter(|text| !text.contains('\0'));
    Ok(text
        .ok_or_else(|| invalid("it is not UTF-8 text; save it as UTF-8".into()))?
        .trim_start_matches('\u{feff}')
        .to_owned())
}
