//! What lies at a path: the values that a step changes from and to.

use serde::{Deserialize, Serialize};

use super::stamp::Stamp;
use crate::git::Blob;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Content {
    Absent,
    Directory {
        mode: u32,
    },
    /// A directory that was not looked into: bulk, or a repository of its own.
    Closed,
    Link(String),
    File(FileContent),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileContent {
    pub mode: u32,
    pub size: u64,
    /// In nanoseconds since 1970.
    pub modified: i64,
    /// The id that git gives a blob of these bytes. `None` for a file that was not read, which goes by its size and time.
    pub digest: Option<String>,
    pub bytes: Bytes,
}

/// Where a file's bytes can be had.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bytes {
    /// In the store, under their digest.
    Stored,
    /// git checks them out from the blob that the digest names.
    Committed,
    /// In a hard link to the file itself, by its name in the step's directory.
    Linked(String),
    /// In a file of the step's directory, from this offset on. Only earlier releases wrote these.
    Range(String, u64),
    /// Nowhere: the file was seen but not saved, so it cannot be put back.
    NotKept,
}

impl Content {
    /// A version known only from git. Its size and time are 0, and so is its mode if it is a link.
    pub fn of_blob(blob: &Blob) -> Self {
        Self::File(FileContent {
            mode: u32::from_str_radix(&blob.mode, 8).unwrap_or(0o644) & 0o777,
            size: 0,
            modified: 0,
            digest: Some(blob.object.clone()),
            bytes: Bytes::Committed,
        })
    }

    pub fn file(&self) -> Option<&FileContent> {
        match self {
            Self::File(file) => Some(file),
            _ => None,
        }
    }

    pub fn digest(&self) -> Option<&str> {
        self.file()?.digest.as_deref()
    }

    pub fn is_directory(&self) -> bool {
        matches!(self, Self::Directory { .. } | Self::Closed)
    }

    pub fn is_file_or_link(&self) -> bool {
        matches!(self, Self::File(_) | Self::Link(_))
    }

    /// Whether it can be put back.
    pub fn is_kept(&self) -> bool {
        self.file().is_none_or(|file| file.bytes != Bytes::NotKept)
    }

    /// Whether the two have the same bytes and mode, or the same target. Any two directories are the same.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(one), Self::File(other)) => {
                one.mode == other.mode && one.has_bytes_of(other)
            }
            _ => self == other || (self.is_directory() && other.is_directory()),
        }
    }
}

impl FileContent {
    /// The file that has `stamp`. `digest` is given only if it has been stored.
    pub fn of(stamp: &Stamp, digest: Option<String>) -> Self {
        Self {
            mode: stamp.permissions(),
            size: stamp.size,
            modified: stamp.modified,
            bytes: if digest.is_some() {
                Bytes::Stored
            } else {
                Bytes::NotKept
            },
            digest,
        }
    }

    pub fn stored_digest(&self) -> Option<String> {
        self.digest.clone().filter(|_| self.bytes == Bytes::Stored)
    }

    pub fn has_bytes_of(&self, other: &Self) -> bool {
        match (&self.digest, &other.digest) {
            (Some(one), Some(other)) => one == other,
            _ => (self.size, self.modified) == (other.size, other.modified),
        }
    }

    /// The blob to check it out from. `None` unless its bytes are [`Bytes::Committed`]. A mode of 0 stands for a link,
    /// as [`Content::of_blob`] leaves it.
    pub fn blob(&self) -> Option<Blob> {
        let mode = match self.mode {
            0 => "120000",
            mode if mode & 0o100 != 0 => "100755",
            _ => "100644",
        };
        Some(Blob {
            mode: mode.to_owned(),
            object: self
                .digest
                .clone()
                .filter(|_| self.bytes == Bytes::Committed)?,
        })
    }
}
