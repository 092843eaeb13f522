//! A request's body, kept in a private file until it has been judged. So memory stays flat, and what is sent on is
//! what was read.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::write::GzDecoder;
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::body::{Body as _, Incoming};
use hyper::header::{CONTENT_ENCODING, TRANSFER_ENCODING};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::runtime::Handle;

use super::limits::{IDLE_TIME, MIB, SPOOLED_BYTES, unreadable};
use super::upstream::Payload;
use crate::failure::{AtPath, Result};
use crate::pipeline::wire::{BODY, Body};

pub struct Spool {
    directory: tempfile::TempDir,
    pub length: u64,
    digest: String,
    _room: Room,
}

/// The bytes of all spools.
static TAKEN: AtomicU64 = AtomicU64::new(0);

/// One spool's part of [`SPOOLED_BYTES`], which it gives back when it is dropped.
struct Room(u64);

impl Room {
    fn grow(&mut self, bytes: u64) -> io::Result<()> {
        self.0 += bytes;
        if TAKEN.fetch_add(bytes, Ordering::Relaxed) + bytes > SPOOLED_BYTES {
            let why = format!(
                "the bodies under way are past {} MiB together",
                SPOOLED_BYTES / MIB
            );
            return Err(io::Error::other(why));
        }
        Ok(())
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        TAKEN.fetch_sub(self.0, Ordering::Relaxed);
    }
}

/// Counts and digests what it writes, and takes no more than a limit.
struct Sink {
    file: File,
    room: Room,
    limit: u64,
    digest: Sha256,
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.room.grow(bytes.len() as u64)?;
        if self.room.0 > self.limit {
            return Err(past(self.limit));
        }
        self.digest.update(bytes);
        self.file.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn past(limit: u64) -> io::Error {
    io::Error::other(format!("its body is past the limit of {} MiB", limit / MIB))
}

impl Spool {
    /// Reads and unpacks all of `body` into a directory below `parent`. `None` if there is none.
    pub fn receive(
        parent: &Path,
        headers: &HeaderMap,
        body: Incoming,
        limit: u64,
    ) -> Result<Option<Self>> {
        if body.is_end_stream() {
            return Ok(None);
        }
        if body.size_hint().lower() > limit {
            return Err(unreadable(past(limit)));
        }

        let codings = [CONTENT_ENCODING, TRANSFER_ENCODING].map(|name| headers.get_all(name));
        let mut codings: Vec<_> = codings.into_iter().flatten().collect();
        codings.retain(|coding| *coding != "identity" && *coding != "chunked");
        let is_packed = match codings[..] {
            [] => false,
            [only] if only == "gzip" => true,
            _ => return Err(unreadable("its body has another encoding than gzip")),
        };

        let directory = tempfile::tempdir_in(parent).at("write to", parent)?;
        let spool = Self::fill(directory, limit, |sink| {
            if !is_packed {
                return copy(body, sink);
            }
            let mut unpacked = GzDecoder::new(sink);
            copy(body, &mut unpacked)?;
            unpacked.try_finish()
        })?;
        Ok((spool.length > 0).then_some(spool))
    }

    fn fill(
        directory: tempfile::TempDir,
        limit: u64,
        write: impl FnOnce(&mut Sink) -> io::Result<()>,
    ) -> Result<Self> {
        let path = directory.path().join(BODY);
        // ext4 writes a file out at once if it was emptied and filled again.
        let _ = std::fs::remove_file(&path);
        let mut sink = Sink {
            file: File::create_new(&path).at("write", &path)?,
            room: Room(0),
            limit,
            digest: Sha256::new(),
        };
        write(&mut sink).map_err(unreadable)?;
        Ok(Self {
            directory,
            length: sink.room.0,
            _room: sink.room,
            digest: format!("{:x}", sink.digest.finalize()),
        })
    }

    /// The same JSON, written anew: with no key twice and no needless escape, it can be read in only one way.
    pub fn normalised(self) -> Result<(Self, Value)> {
        let bytes = std::fs::read(self.path()).at("read", &self.path())?;
        let value = parse_json(&bytes)?;
        drop(bytes);

        let text = value.to_string();
        let spool = Self::fill(self.directory, u64::MAX, |sink| {
            sink.write_all(text.as_bytes())
        })?;
        Ok((spool, value))
    }

    fn path(&self) -> PathBuf {
        self.directory.path().join(BODY)
    }

    pub fn open(&self) -> Result<File> {
        File::open(self.path()).at("read", &self.path())
    }

    pub fn body(&self) -> Body<'_> {
        Body {
            directory: self.directory.path(),
            digest: &self.digest,
        }
    }

    pub fn payload(spool: Option<&Self>) -> Result<Payload> {
        match spool {
            Some(spool) => Ok(Payload::new(spool.open()?, spool.length)),
            None => Ok(Payload::empty()),
        }
    }
}

fn parse_json(bytes: &[u8]) -> Result<Value> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let mut value: Value = serde_json::from_slice(bytes)
        .map_err(|error| unreadable(format!("its body is not JSON: {error}")))?;

    // GitHub also takes a GraphQL request's variables as a string of JSON.
    if value["query"].is_string()
        && let Some(text) = value["variables"]
            .as_str()
            .filter(|it| !it.trim().is_empty())
    {
        value["variables"] = serde_json::from_str(text)
            .map_err(|error| unreadable(format!("its variables are not JSON: {error}")))?;
    }
    Ok(value)
}

fn copy(mut body: Incoming, sink: &mut dyn Write) -> io::Result<()> {
    Handle::current().block_on(async {
        while let Some(frame) = tokio::time::timeout(IDLE_TIME, body.frame()).await? {
            let frame = frame.map_err(|_| io::Error::other("its body was cut off"))?;
            sink.write_all(&frame.into_data().unwrap_or_default())?;
        }
        Ok(())
    })
}
