//! The digest of content: the id that git gives it as a blob. So one name says whether a file is in our store, in the
//! index or in a commit.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use sha1::Digest;

use crate::git::Hash;

/// Begins a digest of release 0.2.0, which is the first half of a plain SHA-256 of the bytes.
pub const PLAIN: &str = "plain:";

/// Copies `size` bytes from `source` to `sink`, and returns their digest.
pub fn copy(hash: Hash, size: u64, source: impl Read, sink: impl Write) -> io::Result<String> {
    let header = format!("blob {size}\0");
    match hash {
        Hash::Sha1 => copy_through(sha1::Sha1::new_with_prefix(header), size, source, sink),
        Hash::Sha256 => copy_through(sha2::Sha256::new_with_prefix(header), size, source, sink),
    }
}

/// Copies as [`copy`] does, and returns a digest of the same sort as `other`: SHA-1, SHA-256 or [`PLAIN`].
pub fn copy_like(
    other: &str,
    size: u64,
    source: impl Read,
    sink: impl Write,
) -> io::Result<String> {
    match other.starts_with(PLAIN) {
        true => copy_through(sha2::Sha256::new(), size, source, sink)
            .map(|digest| format!("{PLAIN}{}", &digest[..32])),
        false => copy(Hash::of_id(other), size, source, sink),
    }
}

fn copy_through(
    mut hasher: impl Digest,
    size: u64,
    mut source: impl Read,
    mut sink: impl Write,
) -> io::Result<String> {
    let mut buffer = vec![0; size.min(128 << 10) as usize];
    let mut left = size;
    while left > 0 {
        let piece = &mut buffer[..left.min(128 << 10) as usize];
        source.read_exact(piece)?;
        hasher.update(&piece);
        sink.write_all(piece)?;
        left -= piece.len() as u64;
    }

    let digits = hasher
        .finalize()
        .into_iter()
        .flat_map(|byte| [byte >> 4, byte & 15]);
    Ok(digits
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect())
}

/// Copies `size` bytes, and fails unless they have `digest`. By then `sink` has been written to.
pub fn copy_checked(
    digest: &str,
    size: u64,
    source: impl Read,
    sink: impl Write,
) -> io::Result<()> {
    match copy_like(digest, size, source, sink)? == digest {
        true => Ok(()),
        false => Err(io::Error::new(
            ErrorKind::InvalidData,
            "its bytes are not those that were saved",
        )),
    }
}

pub fn of_bytes(hash: Hash, bytes: &[u8]) -> String {
    // Neither reading a slice nor writing to nowhere can fail.
    copy(hash, bytes.len() as u64, bytes, io::sink()).unwrap_or_default()
}

/// The digest of a file's first `size` bytes.
pub fn of_file(hash: Hash, path: &Path, size: u64) -> io::Result<String> {
    copy(hash, size, open(path)?, io::sink())
}

/// Opens a file to read. It never follows a link, and never waits for a pipe that has taken the file's place.
pub fn open(path: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags};
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}
