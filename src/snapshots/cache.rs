//! Files that each step rewrites, and that can be done without: checkpoints and the like.
//!
//! The encoding, postcard, has no field names. Whoever changes a type that is saved here must change `FORMAT` too, or
//! old files may be misread.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;

use rustix::fs::{CWD, RenameFlags};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::failure::Result;
use crate::state::{self, State};

/// The first bytes of each file. One that begins otherwise counts as missing.
const FORMAT: &[u8] = b"cache 2\n";

/// Reads what [`save`] wrote. `None` if it is missing or damaged: nothing is synced, so a power cut may leave anything.
pub fn load<T: DeserializeOwned>(state: &State, name: &str) -> Option<T> {
    let bytes = state.read_bytes(name).ok()??;
    let (content, sum) = bytes.split_last_chunk()?;
    if crc32fast::hash(content) != u32::from_le_bytes(*sum) {
        return None;
    }
    postcard::from_bytes(content.strip_prefix(FORMAT)?).ok()
}

/// Writes `value` between `FORMAT` and a checksum.
pub fn save(state: &State, name: &str, value: &impl Serialize) -> Result<()> {
    let encoded = postcard::to_extend(value, FORMAT.to_vec());
    let mut bytes = encoded
        .map_err(|error| state::unusable("write", &state.path(name), &io::Error::other(error)))?;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    save_bytes(state, name, &bytes)
}

/// Replaces the file `name` in one move. It writes over the version before the last, and then swaps the two. That
/// spares the file system a new file, and ext4 the flush that it starts whenever a rename replaces one.
pub fn save_bytes(state: &State, name: &str, bytes: &[u8]) -> Result<()> {
    let (path, spare) = (state.path(name), state.path(&format!("{name}.spare")));
    let write = || {
        let mut file = shim::open_without_following(
            File::options().write(true).create(true).mode(0o600),
            &spare,
        )?;
        file.write_all(bytes)?;
        file.set_len(bytes.len() as u64)?;
        rustix::fs::renameat_with(CWD, &spare, CWD, &path, RenameFlags::EXCHANGE)
            .or_else(|_| fs::rename(&spare, &path))
    };
    state.folder(name.rsplit_once('/').map_or("", |(directory, _)| directory))?;
    write().map_err(|error| state::unusable("write", &path, &error))
}
