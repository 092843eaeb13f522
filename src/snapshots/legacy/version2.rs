//! The snapshots of release 0.2.0.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Deserialize;

use super::weighed;
use crate::git::{Blob, Head, Repository, Staging, StashEntry};
use crate::snapshots::content::{Bytes, Content, FileContent};
use crate::snapshots::step::{
    Change, DroppedEntry, Ending, FileChange, Origin, Part, RemoteTip, Step,
};

#[derive(Deserialize)]
pub struct Snapshot {
    origin: Origin,
    summary: String,
    left_out: Vec<String>,
    parts: Vec<OldPart>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OldPart {
    repository: Repository,
    head: Option<OldChange<Head>>,
    paths: BTreeMap<String, PathChange>,
    git_files: BTreeMap<String, OldChange<OldContent>>,
    refs: BTreeMap<String, RefChange>,
    settings: BTreeMap<String, OldChange<Vec<String>>>,
    stash_dropped: Vec<DroppedEntry>,
    stash_added: Vec<StashEntry>,
    remote_tips: Vec<RemoteTip>,
    loses_head: bool,
    loses_autostash: bool,
    expired: BTreeSet<String>,
    stranded_commits: usize,
    packs: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PathChange {
    file: Option<OldChange<OldContent>>,
    index: Option<OldChange<Staging>>,
    loses_file: bool,
    loses_staged: bool,
    is_ignored: bool,
}

#[derive(Deserialize)]
struct OldChange<T> {
    before: T,
    after: Option<T>,
}

#[derive(Deserialize)]
struct RefChange {
    before: Option<String>,
    after: Option<String>,
    is_loss: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OldContent {
    Absent,
    Clean(Blob),
    Directory { mode: u32 },
    Link(String),
    File(OldFile),
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct OldFile {
    mode: u32,
    size: u64,
    modified: i64,
    digest: Option<String>,
    saved: Option<Saved>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Saved {
    Copy(String, u64),
    HardLink(String),
    Reflink(String),
}

impl OldFile {
    pub fn upgrade(self) -> FileContent {
        FileContent {
            mode: self.mode,
            size: self.size,
            modified: self.modified,
            digest: self
                .digest
                .map(|digest| format!("{}{digest}", crate::snapshots::digest::PLAIN)),
            bytes: match self.saved {
                Some(Saved::Copy(name, offset)) => Bytes::Range(name, offset),
                Some(Saved::Reflink(name)) => Bytes::Range(name, 0),
                Some(Saved::HardLink(name)) => Bytes::Linked(name),
                None => Bytes::NotKept,
            },
        }
    }
}

impl OldContent {
    pub fn upgrade(self) -> Content {
        match self {
            Self::Absent => Content::Absent,
            Self::Clean(blob) => Content::of_blob(&blob),
            Self::Directory { mode } => Content::Directory { mode },
            Self::Link(target) => Content::Link(target),
            Self::File(file) => Content::File(file.upgrade()),
        }
    }

    fn is_clean(&self) -> bool {
        matches!(self, Self::Clean(_))
    }
}

pub fn upgrade(old: Snapshot, directory: &Path) -> Step {
    let mut parts: Vec<Part> = old.parts.into_iter().map(upgrade_part).collect();
    if let Some(first) = parts.first_mut() {
        first.left_out = old.left_out;
    }
    Step {
        origin: old.origin,
        parts,
        ending: Some(Ending::Succeeded),
        directory: directory.to_owned(),
        old_summary: Some(old.summary),
    }
}

fn upgrade_change(old: OldChange<OldContent>, is_loss: bool) -> Change<Content> {
    weighed(
        old.before.upgrade(),
        old.after.map(OldContent::upgrade),
        is_loss,
    )
}

fn upgrade_part(old: OldPart) -> Part {
    let refs = old.refs.into_iter().map(|(name, it)| {
        // Both sides are the same where nobody saw how the command left it.
        let after = (it.after != it.before).then_some(it.after);
        (name, weighed(it.before, after, it.is_loss))
    });
    let mut part = Part {
        root: old.repository.name().to_owned(),
        repository: Some(old.repository),
        head: old
            .head
            .map(|head| weighed(head.before, head.after, old.loses_head)),
        refs: refs.collect(),
        git_files: old
            .git_files
            .into_iter()
            .map(|(name, it)| (name, upgrade_change(it, false)))
            .collect(),
        settings: old
            .settings
            .into_iter()
            .map(|(key, it)| (key, weighed(it.before, it.after, false)))
            .collect(),
        stash_dropped: old.stash_dropped,
        stash_added: old.stash_added,
        remote_tips: old.remote_tips,
        loses_autostash: old.loses_autostash,
        expired: old.expired,
        stranded_commits: old.stranded_commits,
        objects: old.packs,
        ..Part::default()
    };

    for (path, old) in old.paths {
        if let Some(file) = old.file {
            let file = FileChange {
                is_ignored: old.is_ignored,
                was_committed: file.before.is_clean(),
                is_committed: file.after.as_ref().is_some_and(OldContent::is_clean),
                base: old.index.as_ref().and_then(|index| index.before.blob()),
                change: upgrade_change(file, old.loses_file),
            };
            part.files.insert(path.clone(), file);
        }
        if let Some(index) = old
            .index
            .filter(|index| index.after.as_ref() != Some(&index.before))
        {
            part.index
                .insert(path, weighed(index.before, index.after, old.loses_staged));
        }
    }
    part
}
