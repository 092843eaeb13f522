//! The captures that release 0.2.0 left waiting: how things stood before a command that nobody saw the end of. What is
//! gone since makes the step.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Deserialize;

use super::version2::{OldContent, OldFile};
use super::weighed;
use crate::git::{Hash, Index, RefFiles, Refs, Repository, Staging};
use crate::snapshots::content::Content;
use crate::snapshots::kept::content_at;
use crate::snapshots::step::{DroppedEntry, Ending, FileChange, Origin, Part, RemoteTip, Step};
use crate::snapshots::store;
use crate::text;

#[derive(Deserialize)]
pub struct Capture {
    origin: Origin,
    parts: Vec<Captured>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Captured {
    repository: Repository,
    before: Observation,
    /// Of the index, as `git ls-files -z --stage -v` gives it.
    listing: OldFile,
    staged: BTreeSet<String>,
    ignored: BTreeSet<String>,
    remote_tips: Vec<RemoteTip>,
    only_files_change: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Observation {
    refs: Refs,
    files: BTreeMap<String, OldContent>,
}

pub fn upgrade(old: Capture, directory: &Path) -> Step {
    let parts = old.parts.into_iter().enumerate().map(|(number, captured)| {
        let objects =
            Some(format!("objects-{number}")).filter(|name| directory.join(name).is_dir());
        Part {
            objects: objects.into_iter().collect(),
            ..what_is_gone(captured, directory)
        }
    });
    Step {
        origin: old.origin,
        parts: parts.filter(|part| !part.is_empty()).collect(),
        ending: Some(Ending::Unreported),
        directory: directory.to_owned(),
        old_summary: None,
    }
}

fn what_is_gone(old: Captured, directory: &Path) -> Part {
    let Observation { refs, files } = old.before;
    let mut part = Part {
        root: old.repository.name().to_owned(),
        head: Some(weighed(refs.head.clone(), Some(refs.head.clone()), false)),
        remote_tips: old.remote_tips,
        ..Part::default()
    };

    let hash = refs.head.commit.as_deref().map_or(Hash::Sha1, Hash::of_id);
    let mut listing = Vec::new();
    let _ = store::copy_from_step(&old.listing.upgrade(), directory, &mut listing);
    let listing = text::from_bytes(&listing);
    let entries = listing
        .split('\0')
        .filter_map(|line| line.get(2..)?.split_once('\t'));
    let was: BTreeMap<&str, Staging> = entries
        .map(|(entry, path)| {
            (
                path,
                Staging {
                    entries: vec![entry.to_owned()],
                    ..Staging::default()
                },
            )
        })
        .collect();

    let now = Index::read(&old.repository.git_path().join("index"), hash)
        .unwrap_or_else(|_| Index::empty(hash));
    for (&path, before) in &was {
        if old.staged.contains(path) && before.entries != now.staging(path).entries {
            let change = weighed(before.clone(), Some(now.staging(path)), true);
            part.index.insert(path.to_owned(), change);
        }
    }
    for (path, before) in files {
        let before = before.upgrade();
        let now = content_at(&part.whole(&path));
        if before != Content::Absent && before.is_kept() && !before.is_same_as(&now) {
            let file = FileChange {
                is_ignored: old.ignored.contains(&path),
                base: was.get(path.as_str()).and_then(Staging::blob),
                change: weighed(before.clone(), Some(now), before.is_file_or_link()),
                ..FileChange::new(Content::Absent, Content::Absent)
            };
            part.files.insert(path, file);
        }
    }

    if !old.only_files_change && !old.repository.has_reftable() {
        let now = RefFiles::of(&old.repository);
        let moved = refs.objects.into_iter().filter(|(name, object)| {
            !name.starts_with("refs/remotes/") && now.object(name).as_ref() != Some(object)
        });
        part.refs = moved
            .map(|(name, object)| (name, weighed(Some(object), None, true)))
            .collect();

        let stash = now.stash();
        let dropped = refs
            .stash
            .into_iter()
            .enumerate()
            .filter(|(_, entry)| !stash.contains(entry));
        part.stash_dropped = dropped
            .map(|(depth, entry)| DroppedEntry {
                entry,
                depth,
                is_loss: true,
            })
            .collect();
    }
    part.repository = Some(old.repository);
    part
}
