//! The content that no commit holds, stored once under its digest.
//!
//! All that one checkpoint stores goes into one file, a *bundle*, so that a single sync makes it last. A bundle ends with
//! its table of contents, and has a hard link named after each digest in it:
//!
//! ```text
//! snapshots/_content/DIGEST    CONTENT… TABLE LENGTH-OF-TABLE
//! ```
//!
//! So a look-up is one `open`, and the system frees a bundle with its last name. Bytes are checked against their digest
//! whenever they are read, and before anything new relies on them.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{Mode, OFlags};
use tempfile::NamedTempFile;

use super::content::{Bytes, FileContent};
use super::digest;
use super::stamp::{self, Identity};
use crate::failure::Result;
use crate::git::{Hash, is_object_id};
use crate::state::{self, State};
use crate::text;

/// The store's directory in the state. It lies beside those of the agents, and no agent's key is like its name.
pub const DIRECTORY: &str = "snapshots/_content";
/// ext4 allows a file 65,000 names.
const MAX_IN_BUNDLE: usize = 30_000;

/// The offset and the size of each content in a bundle.
type Table = HashMap<String, (u64, u64)>;

/// Reads stored content. A [`Writer`] adds to it.
pub struct Store {
    directory: PathBuf,
    /// The tables that have been read, by their bundle's inode and length.
    tables: RefCell<HashMap<(u64, u64), Rc<Table>>>,
}

impl Store {
    pub fn of(state: &State) -> Self {
        Self {
            directory: state.path(DIRECTORY),
            tables: RefCell::default(),
        }
    }

    fn table(&self, bundle: &File) -> io::Result<Rc<Table>> {
        let metadata = bundle.metadata()?;
        let key = (metadata.ino(), metadata.len());
        if let Some(known) = self.tables.borrow().get(&key) {
            return Ok(known.clone());
        }

        let damaged = || io::Error::new(ErrorKind::InvalidData, "the saved copy is damaged");
        let mut length = [0; 8];
        let end = metadata.len().checked_sub(8).ok_or_else(damaged)?;
        bundle.read_exact_at(&mut length, end)?;
        let start = end
            .checked_sub(u64::from_le_bytes(length))
            .ok_or_else(damaged)?;
        let mut bytes = vec![0; (end - start) as usize];
        bundle.read_exact_at(&mut bytes, start)?;

        let table: Rc<Table> = Rc::new(postcard::from_bytes(&bytes).map_err(|_| damaged())?);
        self.tables.borrow_mut().insert(key, table.clone());
        Ok(table)
    }

    /// The bundle, at the start of this content, and the content's size.
    fn open(&self, digest: &str) -> io::Result<(File, u64)> {
        self.at_content(open_kept(&self.directory.join(digest))?, digest)
    }

    fn at_content(&self, mut bundle: File, digest: &str) -> io::Result<(File, u64)> {
        let place = self.table(&bundle)?.get(digest).copied();
        let (offset, size) = place.ok_or_else(|| io::Error::other("the saved copy is damaged"))?;
        bundle.seek(SeekFrom::Start(offset))?;
        Ok((bundle, size))
    }

    pub fn copy(&self, digest: &str, sink: impl Write) -> io::Result<()> {
        let (bundle, size) = self.open(digest)?;
        digest::copy_checked(digest, size, bundle, sink)
    }

    /// Writes the bytes of `file` to `sink`, wherever we keep them. `step` is the directory of the step that it is from.
    pub fn copy_file(&self, file: &FileContent, step: &Path, sink: impl Write) -> io::Result<()> {
        match (&file.bytes, &file.digest) {
            (Bytes::Stored, Some(digest)) => self.copy(digest, sink),
            _ => copy_from_step(file, step, sink),
        }
    }

    /// Whether the content is there and undamaged. This reads all of it.
    pub fn has(&self, digest: &str) -> bool {
        self.copy(digest, io::sink()).is_ok()
    }

    /// Tells the store from one that has been made since it was deleted. `None` while there is none.
    pub fn identity(&self) -> Option<Identity> {
        self.directory.metadata().ok().as_ref().map(stamp::identity)
    }

    /// Removes a content at once. Its bundle may have other names, so its bytes are overwritten there.
    pub fn forget(&self, digest: &str) {
        let _ = self.overwrite(digest);
        let _ = fs::remove_file(self.directory.join(digest));
    }

    fn overwrite(&self, digest: &str) -> io::Result<u64> {
        // A sandbox can write here, so a link must not lead us to another file.
        let flags = OFlags::RDWR | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let bundle = rustix::fs::open(self.directory.join(digest), flags, Mode::empty())?;
        let (mut bundle, size) = self.at_content(bundle.into(), digest)?;
        let size = size.min(bundle.metadata()?.len());
        io::copy(&mut io::repeat(0).take(size), &mut bundle)
    }

    /// The size of each content.
    pub fn sizes(&self) -> HashMap<String, u64> {
        let digests = entries_of(&self.directory)
            .map(|entry| text::from_os(entry.file_name()))
            .filter(|name| is_object_id(name));
        digests
            .map(|digest| (digest.clone(), self.size(&digest)))
            .collect()
    }

    /// The size of one content, or 0 if it is not there.
    pub fn size(&self, digest: &str) -> u64 {
        self.open(digest).map_or(0, |(_, size)| size)
    }

    /// Removes all but `wanted`. A bundle that is wanted only in part is written anew, so that the rest is really gone.
    /// Nobody may be adding content meanwhile.
    pub fn keep_only(&self, state: &State, wanted: &HashSet<&str>) -> Result<()> {
        let mut writer = Writer::new(state, self);
        // By table: whether all that is in its bundle is wanted.
        let mut is_wanted_whole: HashMap<*const Table, bool> = HashMap::new();
        for entry in Vec::from_iter(entries_of(&self.directory)) {
            let digest = text::from_os(entry.file_name());
            if !wanted.contains(digest.as_str()) {
                let _ = fs::remove_file(entry.path());
                continue;
            }

            let Ok((bundle, size)) = self.open(&digest) else {
                continue;
            };
            let is_all_wanted = self.table(&bundle).is_ok_and(|table| {
                *is_wanted_whole
                    .entry(Rc::as_ptr(&table))
                    .or_insert_with(|| table.keys().all(|digest| wanted.contains(digest.as_str())))
            });
            if !is_all_wanted {
                // One that is damaged stays as it is, and is named when it is asked for.
                let _ = writer.append(Lasting::Synced, &digest, size, bundle);
            }
        }
        writer.seal()?;
        writer.sync()
    }
}

/// Writes to `sink` the bytes of a file that is kept in the directory `step`, and not in the store.
pub fn copy_from_step(file: &FileContent, step: &Path, mut sink: impl Write) -> io::Result<()> {
    let (name, offset) = match &file.bytes {
        Bytes::Linked(name) => (name, 0),
        Bytes::Range(name, offset) => (name, *offset),
        _ => return Err(io::Error::other("it was not saved")),
    };

    let mut source = open_kept(&step.join(name))?;
    let now = source.metadata()?;
    let is_as_it_was = (now.len(), stamp::modified(&now)) == (file.size, file.modified);
    if matches!(file.bytes, Bytes::Linked(_)) && !is_as_it_was {
        return Err(io::Error::other(
            "it was kept by a hard link, and has been written to since",
        ));
    }

    source.seek(SeekFrom::Start(offset))?;
    if let Some(digest) = &file.digest {
        return digest::copy_checked(digest, file.size, source, sink);
    }
    match io::copy(&mut source.take(file.size), &mut sink)? == file.size {
        true => Ok(()),
        false => Err(io::Error::other("the saved copy is cut short")),
    }
}

/// The entries of `directory` that can be read.
pub fn entries_of(directory: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}

fn open_kept(path: &Path) -> io::Result<File> {
    digest::open(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => io::Error::other("it is no longer kept"),
        _ => error,
    })
}

/// How far to go to have content outlast a power cut.
#[derive(Clone, Copy)]
pub enum Lasting {
    Synced,
    /// Build output is left to the system. It has bundles of its own, which can go without the others.
    Unsynced,
}

/// A bundle that is still being written.
struct Bundle {
    file: BufWriter<NamedTempFile>,
    table: Table,
    length: u64,
}

/// Adds content to the store. None of it can be read before [`seal`](Self::seal).
pub struct Writer<'a> {
    state: &'a State,
    store: &'a Store,
    /// One for each [`Lasting`].
    bundles: [Option<Bundle>; 2],
    to_sync: Vec<File>,
    /// The bytes that have been added.
    pub added: u64,
}

impl<'a> Writer<'a> {
    pub fn new(state: &'a State, store: &'a Store) -> Self {
        Self {
            state,
            store,
            bundles: [None, None],
            to_sync: Vec::new(),
            added: 0,
        }
    }

    fn has(&self, digest: &str) -> bool {
        let mut bundles = self.bundles.iter().flatten();
        bundles.any(|bundle| bundle.table.contains_key(digest)) || self.store.has(digest)
    }

    /// Stores the first `size` bytes of a file, and returns their digest. `None` if the file cannot be read, or changes
    /// while it is. It is an error only if the store cannot be written.
    pub fn add_file(
        &mut self,
        lasting: Lasting,
        hash: Hash,
        path: &Path,
        size: u64,
    ) -> Result<Option<String>> {
        const READ_WHOLE: u64 = 256 << 10;

        let Ok(mut file) = digest::open(path) else {
            return Ok(None);
        };
        if size <= READ_WHOLE {
            let mut bytes = vec![0; size as usize];
            return match file.read_exact(&mut bytes) {
                Ok(()) => self.add_bytes(lasting, hash, &bytes).map(Some),
                Err(_) => Ok(None),
            };
        }

        let (Ok(digest), Ok(())) = (digest::copy(hash, size, &file, io::sink()), file.rewind())
        else {
            return Ok(None);
        };
        if self.has(&digest) {
            return Ok(Some(digest));
        }
        match self.append(lasting, &digest, size, file) {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::InvalidData | ErrorKind::UnexpectedEof
                ) =>
            {
                Ok(None)
            }
            appended => appended
                .map(|()| Some(digest))
                .map_err(|error| self.unwritable(&error)),
        }
    }

    pub fn add_bytes(&mut self, lasting: Lasting, hash: Hash, bytes: &[u8]) -> Result<String> {
        let digest = digest::of_bytes(hash, bytes);
        if !self.has(&digest) {
            let appended = self.append(lasting, &digest, bytes.len() as u64, bytes);
            appended.map_err(|error| self.unwritable(&error))?;
        }
        Ok(digest)
    }

    fn unwritable(&self, error: &io::Error) -> crate::failure::Failure {
        state::unusable("write", &self.store.directory, error)
    }

    fn append(
        &mut self,
        lasting: Lasting,
        digest: &str,
        size: u64,
        source: impl Read,
    ) -> io::Result<()> {
        let slot = &mut self.bundles[lasting as usize];
        let bundle = match slot {
            Some(bundle) => bundle,
            None => {
                self.state
                    .folder(DIRECTORY)
                    .map_err(|failure| io::Error::other(failure.cause))?;
                slot.insert(Bundle {
                    file: BufWriter::with_capacity(
                        128 << 10,
                        NamedTempFile::new_in(&self.store.directory)?,
                    ),
                    table: Table::new(),
                    length: 0,
                })
            }
        };

        if let Err(error) = digest::copy_checked(digest, size, source, &mut bundle.file) {
            bundle.file.seek(SeekFrom::Start(bundle.length))?;
            bundle.file.get_ref().as_file().set_len(bundle.length)?;
            return Err(error);
        }
        bundle
            .table
            .insert(digest.to_owned(), (bundle.length, size));
        bundle.length += size;
        self.added += size;

        match bundle.table.len() < MAX_IN_BUNDLE {
            true => Ok(()),
            false => self.seal_one(lasting),
        }
    }

    /// Finishes the open bundles and links each digest, so that their content can be read. It does not sync.
    pub fn seal(&mut self) -> Result<()> {
        let sealed = self
            .seal_one(Lasting::Synced)
            .and_then(|()| self.seal_one(Lasting::Unsynced));
        sealed.map_err(|error| self.unwritable(&error))
    }

    fn seal_one(&mut self, lasting: Lasting) -> io::Result<()> {
        let Some(mut bundle) = self.bundles[lasting as usize].take() else {
            return Ok(());
        };
        let table = postcard::to_stdvec(&bundle.table).map_err(io::Error::other)?;
        bundle.file.write_all(&table)?;
        bundle.file.write_all(&(table.len() as u64).to_le_bytes())?;
        let file = bundle
            .file
            .into_inner()
            .map_err(|error| error.into_error())?;

        for digest in bundle.table.keys() {
            let name = self.store.directory.join(digest);
            match fs::hard_link(file.path(), &name) {
                // It is damaged, is being moved out of its bundle, or was stored by someone else just now.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    let link = tempfile::Builder::new()
                        .make_in(&self.store.directory, |at| fs::hard_link(file.path(), at))?;
                    link.persist(&name).map_err(|error| error.error)?;
                }
                linked => linked?,
            }
        }

        if matches!(lasting, Lasting::Synced) {
            self.to_sync.push(file.into_file());
        }
        Ok(())
    }

    /// Whether a sealed bundle waits for [`sync`](Self::sync). Those of [`Lasting::Unsynced`] never do.
    pub fn has_unsynced(&self) -> bool {
        !self.to_sync.is_empty()
    }

    /// Waits until what has been sealed is on disk. On macOS this is no flush of the whole drive, unlike `sync_data`.
    pub fn sync(&mut self) -> Result<()> {
        for file in std::mem::take(&mut self.to_sync) {
            match rustix::fs::fsync(&file) {
                // Some network file systems cannot.
                Ok(()) | Err(rustix::io::Errno::INVAL | rustix::io::Errno::NOTSUP) => {}
                Err(error) => return Err(self.unwritable(&error.into())),
            }
        }
        Ok(())
    }
}
