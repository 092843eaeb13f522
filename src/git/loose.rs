//! A commit that git has just made. It is still a file of its own, which takes far less time to read than git to start.

use super::Repository;
use crate::text;

/// A commit with a longer message is left to git.
const MAX_BYTES: usize = 64 << 10;

pub struct LooseCommit {
    pub tree: String,
    pub parents: Vec<String>,
}

impl Repository {
    /// `None` for one that is packed, or is no commit.
    pub fn loose_commit(&self, id: &str) -> Option<LooseCommit> {
        let (directory, name) = id.split_at_checked(2)?;
        let compressed = std::fs::read(self.objects_path().join(directory).join(name)).ok()?;
        let object = text::from_bytes(
            &miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(&compressed, MAX_BYTES)
                .ok()?,
        );

        let mut lines = object.strip_prefix("commit ")?.split_once('\0')?.1.lines();
        Some(LooseCommit {
            tree: lines.next()?.strip_prefix("tree ")?.to_owned(),
            parents: lines
                .map_while(|line| line.strip_prefix("parent "))
                .map(str::to_owned)
                .collect(),
        })
    }
}
