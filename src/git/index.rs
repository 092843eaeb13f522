//! The index. It is read here rather than by git, since a checkpoint needs the times and sizes that it has noted.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use gix_index::entry::{Flags, Mode, Stat};
use gix_index::hash::{Kind, ObjectId};
use gix_index::{Entry, State};
use serde::{Deserialize, Serialize};

use super::Repo;
use crate::failure::Result;
use crate::text;

/// The hash by which a repository names its objects.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hash {
    #[default]
    Sha1,
    Sha256,
}

impl Hash {
    pub fn empty_tree(self) -> &'static str {
        match self {
            Self::Sha1 => "4b825dc642cb6eb9a060e54bf8d69288fbee4904",
            Self::Sha256 => "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321",
        }
    }

    pub fn of_id(id: &str) -> Self {
        if id.len() == 64 {
            Self::Sha256
        } else {
            Self::Sha1
        }
    }
}

/// A file as a tree or the index has it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    pub mode: String,
    pub object: String,
}

/// One path in the index: no entry if it is not there, and several during a conflict.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Staging {
    /// `MODE OBJECT STAGE`
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub intent_to_add: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub assume_unchanged: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skip_worktree: bool,
}

impl Staging {
    pub fn of(blob: &Blob) -> Self {
        Self {
            entries: vec![format!("{} {} 0", blob.mode, blob.object)],
            ..Self::default()
        }
    }

    /// What is staged, unless the path is in conflict, is a submodule, or is only meant to be added.
    pub fn blob(&self) -> Option<Blob> {
        let (mode, object) = self.entries.first()?.strip_suffix(" 0")?.split_once(' ')?;
        (!self.intent_to_add && mode != "160000").then(|| Blob {
            mode: mode.to_owned(),
            object: object.to_owned(),
        })
    }

    /// The blobs of every stage.
    pub fn objects(&self) -> impl Iterator<Item = &str> {
        let of_files = self
            .entries
            .iter()
            .filter(|it| !it.starts_with("160000") && !self.intent_to_add);
        of_files.filter_map(|entry| entry.split(' ').nth(1))
    }
}

/// What the index says of a file that is not in conflict.
pub struct Tracked {
    pub object: String,
    pub is_link: bool,
    /// The file as git last saw it. All zeroes if git has not seen it yet.
    pub seen: Stat,
}

pub struct Index(State);

const KEPT_FLAGS: Flags = Flags::STAGE_MASK
    .union(Flags::INTENT_TO_ADD)
    .union(Flags::ASSUME_VALID)
    .union(Flags::SKIP_WORKTREE);

fn kind(hash: Hash) -> Kind {
    match hash {
        Hash::Sha1 => Kind::Sha1,
        Hash::Sha256 => Kind::Sha256,
    }
}

impl Index {
    pub fn empty(hash: Hash) -> Self {
        Self(State::new(kind(hash)))
    }

    /// A file that is not there is an empty index.
    pub fn read(file: &Path, hash: Hash) -> io::Result<Self> {
        let options = gix_index::decode::Options {
            thread_limit: Some(1),
            ..Default::default()
        };
        let read = gix_index::File::at_or_default(file, kind(hash), true, options);
        Ok(Self(
            read.map_err(|error| io::Error::other(error.to_string()))?
                .into(),
        ))
    }

    pub fn has_sparse_directories(&self) -> bool {
        self.0.is_sparse() && self.0.entries().iter().any(|entry| entry.mode.is_sparse())
    }

    /// A sparse index has one entry for a whole directory outside the cone. This gives it one for each file instead.
    pub fn expanded(mut self, repo: &Repo) -> Result<Self> {
        if !self.has_sparse_directories() {
            return Ok(self);
        }

        let mut whole = State::new(self.0.object_hash());
        whole.set_timestamp(self.0.timestamp());
        self.0.remove_entries(|_, _, entry| entry.mode.is_sparse());
        for entry in self.0.entries() {
            whole.dangerously_push_entry(
                entry.stat,
                entry.id,
                entry.flags,
                entry.mode,
                entry.path(&self.0),
            );
        }

        for line in repo
            .run(&["ls-files", "-z", "--stage"])?
            .split_terminator('\0')
        {
            let Some((mode, id, path)) = parse_entry(line) else {
                continue;
            };
            if self.0.entry_range(path.as_slice().into()).is_none() {
                let flags = Flags::SKIP_WORKTREE | Flags::EXTENDED;
                whole.dangerously_push_entry(
                    Stat::default(),
                    id,
                    flags,
                    mode,
                    path.as_slice().into(),
                );
            }
        }
        whole.sort_entries();
        Ok(Self(whole))
    }

    /// As one plain file, however git had split it.
    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let options = gix_index::write::Options {
            extensions: gix_index::write::Extensions::None,
            skip_hash: true,
        };
        let mut bytes = Vec::new();
        self.0
            .write_to(&mut bytes, options)
            .map_err(|error| io::Error::other(error.to_string()))?;
        // The place of the checksum.
        bytes.resize(bytes.len() + self.0.object_hash().len_in_bytes(), 0);
        Ok(bytes)
    }

    /// The tree that it would be committed as, if git has noted that since it last changed.
    pub fn tree(&self) -> Option<String> {
        let noted = self.0.tree().filter(|tree| tree.num_entries.is_some())?;
        Some(noted.id.to_string())
    }

    pub fn len(&self) -> usize {
        self.0.entries().len()
    }

    fn entries_at(&self, path: &str) -> &[Entry] {
        let range = self.0.entry_range((*text::as_bytes(path)).into());
        &self.0.entries()[range.unwrap_or_default()]
    }

    pub fn has(&self, path: &str) -> bool {
        !self.entries_at(path).is_empty()
    }

    pub fn has_below(&self, directory: &str) -> bool {
        let prefix = text::to_bytes(&format!("{directory}/"));
        let entries = self.0.entries();
        let first = entries.partition_point(|entry| **entry.path(&self.0) < *prefix);
        entries
            .get(first)
            .is_some_and(|entry| entry.path(&self.0).starts_with(&prefix))
    }

    pub fn tracked(&self, path: &str) -> Option<Tracked> {
        let [entry] = self.entries_at(path) else {
            return None;
        };
        let is_whole = entry.stage_raw() == 0 && !entry.flags.contains(Flags::INTENT_TO_ADD);
        (is_whole && !entry.mode.is_submodule()).then(|| Tracked {
            object: entry.id.to_string(),
            is_link: entry.mode == Mode::SYMLINK,
            seen: entry.stat,
        })
    }

    pub fn staging(&self, path: &str) -> Staging {
        let entries = self.entries_at(path);
        let has = |flag| entries.iter().any(|entry| entry.flags.contains(flag));
        let line = |entry: &Entry| {
            format!(
                "{:06o} {} {}",
                entry.mode.bits(),
                entry.id,
                entry.stage_raw()
            )
        };
        Staging {
            entries: entries.iter().map(line).collect(),
            intent_to_add: has(Flags::INTENT_TO_ADD),
            assume_unchanged: has(Flags::ASSUME_VALID),
            skip_worktree: has(Flags::SKIP_WORKTREE),
        }
    }

    /// The paths whose entries differ from those of `other`.
    pub fn differences(&self, other: &Self) -> BTreeSet<String> {
        let (mut ours, mut theirs) = (self.0.entries(), other.0.entries());
        let mut paths = BTreeSet::new();
        loop {
            let our_path = ours.first().map(|entry| entry.path(&self.0));
            let their_path = theirs.first().map(|entry| entry.path(&other.0));
            let Some(path) = our_path.into_iter().chain(their_path).min() else {
                return paths;
            };

            let one = ours.split_off(..usize::from(our_path == Some(path)));
            let two = theirs.split_off(..usize::from(their_path == Some(path)));
            let meaning = |it: &Entry| (it.id, it.mode, it.flags & KEPT_FLAGS);
            if !one
                .into_iter()
                .flatten()
                .map(meaning)
                .eq(two.into_iter().flatten().map(meaning))
            {
                paths.insert(text::from_bytes(path));
            }
        }
    }
}

/// `MODE OBJECT STAGE<tab>PATH`
fn parse_entry(line: &str) -> Option<(Mode, ObjectId, Vec<u8>)> {
    let (fields, path) = line.split_once('\t')?;
    let mut fields = fields.split(' ');
    let mode = Mode::from_bits(u32::from_str_radix(fields.next()?, 8).ok()?)?;
    let id = ObjectId::from_hex(fields.next()?.as_bytes()).ok()?;
    Some((mode, id, text::to_bytes(path)))
}
