//! What a step is about to delete or replace, and no checkpoint holds.

use super::checkpoint::Checkpoint;
use super::checkpoint::tree::{Kind, Node};
use super::content::Bytes;
use super::scope::{Doomed, Scope};
use super::step::is_within;
use super::store::Store;
use crate::failure::Result;
use crate::model::Fate;

/// How many places of bulk are looked for in the commits that a step checks out.
const MAX_LOOKED_FOR: usize = 1000;

/// What must be saved in one root, besides its checkpoint, before a step runs.
#[derive(Default)]
pub struct Endangered {
    /// The files and directories to keep by themselves, relative to the root.
    pub paths: Vec<(String, Fate)>,
    /// The repositories inside it, each with whether it goes either whole or not at all, as with `git clean`.
    pub repositories: Vec<(String, bool)>,
}

/// Whether a checkpoint only notes that `node` is there, and could not bring it back.
fn is_not_held(node: &Node) -> bool {
    matches!(node.kind, Kind::Bulk | Kind::Regenerable | Kind::Repository)
        || node.bytes() == Some(&Bytes::NotKept)
}

impl Doomed {
    /// Whether it takes things of the sort of `node`, wherever that lies.
    fn applies_to(&self, node: &Node) -> bool {
        self.with_ignored || !node.is_ignored
    }
}

/// Finds what `scope` may destroy and `checkpoint` could not bring back.
pub fn endangered(checkpoint: &Checkpoint, scope: &Scope, store: &Store) -> Result<Endangered> {
    let mut found = Endangered::default();
    let Some((tree, index)) = checkpoint.tree().zip(checkpoint.index()) else {
        return Ok(found);
    };
    if scope.doomed.is_empty() && !scope.checks_out {
        return Ok(found);
    }

    // This is the last moment at which a saved copy that has gone bad can be made again.
    for (path, node) in tree.all(|node| node.bytes() == Some(&Bytes::Stored)) {
        let is_doomed = scope
            .doomed
            .iter()
            .any(|doomed| doomed.applies_to(node) && is_within(&path, &doomed.path));
        let is_at_risk = is_doomed || (scope.checks_out && index.has(&path));
        if is_at_risk && node.digest().is_some_and(|digest| !store.has(digest)) {
            found.paths.push((path, Fate::Overwritten));
        }
    }

    let mut untouched = Vec::new();
    for (path, node) in tree.all(is_not_held) {
        let is_tracked = index.has(&path);
        // The fate of the node as a whole, and the places inside it that are doomed by themselves.
        let (mut whole, mut inside, mut is_all_or_nothing) = (None, Vec::new(), true);
        for doomed in &scope.doomed {
            if !doomed.applies_to(node) || (doomed.takes_directory && is_tracked) {
                continue;
            }
            if is_within(&path, &doomed.path)
                || (doomed.takes_directory && is_within(&doomed.path, &path))
            {
                whole = Some(doomed.fate);
                is_all_or_nothing &= doomed.takes_directory;
            } else if is_within(&doomed.path, &path) && node.kind == Kind::Bulk {
                inside.push((doomed.path.clone(), doomed.fate));
            }
        }

        match (whole, &node.kind) {
            (Some(_), Kind::Repository) => found.repositories.push((path, is_all_or_nothing)),
            (Some(fate), _) => found.paths.push((path, fate)),
            (None, Kind::Repository | Kind::Regenerable) => {}
            (None, _) if scope.checks_out && is_tracked => found.paths.push((path, Fate::Deleted)),
            (None, _) => {
                found.paths.append(&mut inside);
                untouched.push(path);
            }
        }
    }

    let in_the_way = in_the_way(checkpoint, scope, untouched)?;
    found
        .paths
        .extend(in_the_way.into_iter().map(|path| (path, Fate::Deleted)));
    Ok(found)
}

/// Those of `paths` where a revision that the step may check out has something.
fn in_the_way(
    checkpoint: &Checkpoint,
    scope: &Scope,
    mut paths: Vec<String>,
) -> Result<Vec<String>> {
    let Some(repo) = checkpoint.repo() else {
        return Ok(Vec::new());
    };
    paths.truncate(MAX_LOOKED_FOR);

    // git gives up at a name such as `@{upstream}` if there is none, so those come last.
    let mut revisions: Vec<&String> = scope.revisions.iter().take(20).collect();
    revisions.sort_by_key(|revision| revision.contains("@{"));
    let names: Vec<String> = revisions
        .iter()
        .flat_map(|it| paths.iter().map(move |path| format!("{it}:{path}")))
        .collect();

    let found = repo.objects(&names)?.into_iter().zip(paths.iter().cycle());
    let mut in_the_way: Vec<String> = found
        .filter_map(|(object, path)| object.map(|_| path.clone()))
        .collect();
    in_the_way.sort();
    in_the_way.dedup();
    Ok(in_the_way)
}
