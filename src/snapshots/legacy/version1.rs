//! The snapshots of release 0.1.0. They say what was there before the command, and not what it left.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Deserialize;

use super::weighed;
use crate::git::{Head, Repository, Staging, StashEntry};
use crate::snapshots::content::{Bytes, Content, FileContent};
use crate::snapshots::step::{
    DroppedEntry, Ending, FileChange, Origin, Part, RemoteTip, Revival, Step,
};

#[derive(Deserialize)]
pub struct Snapshot {
    id: String,
    time: u64,
    agent: Option<String>,
    command: String,
    summary: String,
    left_out: Vec<String>,
    parts: Vec<OldPart>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OldPart {
    top: Option<String>,
    git_folder: String,
    common_folder: String,
    base: Option<String>,
    /// If set, every tracked path that is not listed was as in this commit.
    head: Option<Head>,
    index: BTreeMap<String, Staging>,
    files: BTreeMap<String, OldContent>,
    git_files: BTreeMap<String, OldContent>,
    refs: BTreeMap<String, Option<String>>,
    config: Option<Vec<(String, String)>>,
    /// The whole stash, newest first.
    stash: Option<Vec<StashEntry>>,
    remote_tips: Vec<RemoteTip>,
    removed: Option<Revival>,
    lost: BTreeSet<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum OldContent {
    Absent,
    AsStaged,
    Folder,
    Link(String),
    /// A range of the snapshot's `data` file.
    File {
        mode: u32,
        offset: u64,
        size: u64,
    },
}

pub fn upgrade(old: Snapshot, directory: &Path) -> Step {
    let mut parts: Vec<Part> = old.parts.into_iter().map(upgrade_part).collect();
    for (number, part) in parts.iter_mut().enumerate() {
        part.objects
            .extend(Some(format!("{number}.pack")).filter(|pack| directory.join(pack).exists()));
    }
    if let Some(first) = parts.first_mut() {
        first.left_out = old.left_out;
    }

    Step {
        origin: Origin {
            id: old.id,
            time: old.time,
            agent: old.agent,
            command: old.command,
            ..Origin::default()
        },
        parts,
        ending: Some(Ending::Succeeded),
        directory: directory.to_owned(),
        old_summary: Some(old.summary),
    }
}

fn upgrade_part(old: OldPart) -> Part {
    let repository = Repository {
        top: old.top,
        git_directory: old.git_folder,
        common_directory: old.common_folder,
    };
    let unmoved = Head {
        branch: None,
        commit: old.base,
    };
    let mut part = Part {
        root: repository.name().to_owned(),
        repository: Some(repository),
        head: Some(
            old.head
                .map_or(weighed(unmoved.clone(), Some(unmoved), false), |head| {
                    weighed(head, None, false)
                }),
        ),
        remote_tips: old.remote_tips,
        revival: old.removed,
        ..Part::default()
    };

    for (path, content) in &old.files {
        let staging = old.index.get(path);
        let Some(before) = upgrade_content(content, staging) else {
            continue;
        };
        let file = FileChange {
            change: weighed(before, None, old.lost.contains(path)),
            base: staging.and_then(Staging::blob),
            ..FileChange::new(Content::Absent, Content::Absent)
        };
        part.files.insert(path.clone(), file);
    }
    for (path, staging) in old.index {
        let is_lost = old.lost.contains(&path);
        part.index.insert(path, weighed(staging, None, is_lost));
    }
    for (name, content) in old.git_files {
        part.git_files
            .extend(upgrade_content(&content, None).map(|it| (name, weighed(it, None, false))));
    }
    for (name, object) in old.refs.into_iter().filter(|(_, object)| object.is_some()) {
        part.refs.insert(name, weighed(object, None, true));
    }
    for (key, value) in old.config.into_iter().flatten() {
        part.settings
            .entry(key)
            .or_insert(weighed(Vec::new(), None, false))
            .before
            .push(value);
    }
    for (depth, entry) in old.stash.into_iter().flatten().rev().enumerate() {
        part.stash_dropped.push(DroppedEntry {
            entry,
            depth,
            is_loss: true,
        });
    }
    part
}

fn upgrade_content(content: &OldContent, staging: Option<&Staging>) -> Option<Content> {
    Some(match content {
        OldContent::Absent => Content::Absent,
        OldContent::AsStaged => Content::of_blob(&staging?.blob()?),
        OldContent::Folder => Content::Directory { mode: 0o755 },
        OldContent::Link(target) => Content::Link(target.clone()),
        OldContent::File { mode, offset, size } => Content::File(FileContent {
            mode: *mode,
            size: *size,
            modified: 0,
            digest: None,
            bytes: Bytes::Range("data".to_owned(), *offset),
        }),
    })
}
