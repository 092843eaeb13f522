//! The secrets in a push: in the messages, the paths and the content of what the remote is not known to have.

use std::collections::BTreeMap;
use std::path::PathBuf;

use secrecy::ExposeSecret;

use super::leak::Leak;
use super::scanner::{Hit, MAX_SHAPES, Match, Scanner};
use super::{MAX_BYTES, SourceFile, too_large};
use crate::classify::outgoing::CREDENTIAL;
use crate::credentials::dotenv;
use crate::failure::{AtPath, Result};
use crate::git::{LfsPointer, MAX_POINTER_BYTES, Object, ObjectKind, PushedObjects, digest_of};
use crate::{secrets, text};

/// Past this, it is worth a second listing to learn early whether the push is past the limit.
const LARGE_BYTES: u64 = 64 * 1024 * 1024;
/// How many leaks of one rule are traced to their commits. Each takes a walk through the history.
const MAX_TRACED: usize = 3;
/// Past this many, no more dotenv files of a push are read for secrets. Each takes a search of the remote's files.
const MAX_DOTENV_SECRETS: usize = 200;

pub struct SearchedObjects {
    pub leaks: Vec<Leak>,
    /// As [`PushedObjects::digest`] has it.
    pub digest: String,
}

/// `source_files` are the declared ones, each with its path in the repository.
pub fn search(
    objects: &PushedObjects,
    scanner: &Scanner,
    source_files: &[(PathBuf, &SourceFile)],
) -> Result<SearchedObjects> {
    // Objects come newest first, and it is the oldest place that has to go. So a later one replaces an earlier.
    let mut hits: Vec<(Hit, Object)> = Vec::new();
    let mut committed_files: Vec<Option<Object>> = vec![None; source_files.len()];
    let mut dotenv_secrets: BTreeMap<String, (Leak, Object)> = BTreeMap::new();
    let mut lfs_files: Vec<(LfsPointer, Object)> = Vec::new();
    let mut total: u64 = 0;
    let mut past_limit = Ok(false);
    let mut ids = Vec::new();

    objects.read(|object, content| {
        ids.push(object.id.clone());
        let was_small = total <= LARGE_BYTES;
        total = total.saturating_add(object.size);
        if was_small && total > LARGE_BYTES {
            past_limit = objects.exceed(MAX_BYTES);
        }
        if !matches!(past_limit, Ok(false)) {
            return Ok(false);
        }

        if object.kind == ObjectKind::Blob && object.size > 0 {
            let declared = source_files
                .iter()
                .position(|(path, _)| *path == text::to_path(&object.path));
            if let Some(index) = declared {
                committed_files[index] = Some(object.clone());
            }
        }

        let is_dotenv = secrets::is_dotenv(&object.path) && object.size <= dotenv::MAX_BYTES as u64;
        let is_read_whole = is_dotenv || object.size <= MAX_POINTER_BYTES;

        let mut small = Vec::new();
        let found = if object.kind == ObjectKind::Blob && is_read_whole {
            content.read_to_end(&mut small)?;
            scanner.scan(&mut &small[..])?
        } else {
            scanner.scan(content)?
        };
        for hit in found {
            keep(&mut hits, hit, object);
        }

        if is_dotenv && dotenv_secrets.len() < MAX_DOTENV_SECRETS {
            for leak in Leak::of_dotenv_file(&object.path, &small) {
                dotenv_secrets.insert(leak.digest(), (leak, object.clone()));
            }
        }
        lfs_files.extend(LfsPointer::parse(&small).map(|pointer| (pointer, object.clone())));
        Ok(true)
    })?;
    if past_limit? {
        return Err(too_large());
    }
    search_lfs_files(objects, scanner, &lfs_files, &mut hits)?;

    let mut leaks = Vec::new();
    for ((_, file), object) in source_files.iter().zip(committed_files) {
        if let Some(object) = object {
            leaks.push(traced(
                objects,
                Leak::of_source_file(file, &object.path),
                &object,
            ));
        }
    }

    let has_unchecked_shapes = shapes_in(&hits) > MAX_SHAPES;
    for (hit, object) in &hits {
        let leak = Leak::of_match(scanner, &hit.what, place(object, hit.line));
        let of_same_rule = leaks.iter().filter(|it| it.rule == leak.rule).count();
        if of_same_rule >= MAX_TRACED {
            leaks.push(leak);
            continue;
        }

        // A test key or a default password that the remote has anyway must not stop every edit of its file.
        let must_count = leak.rule == &CREDENTIAL
            || (has_unchecked_shapes && matches!(hit.what, Match::Shape(_)));
        if must_count || !matches!(objects.remote_has(&leak.hidden[0]), Ok(true)) {
            leaks.push(traced(objects, leak, object));
        }
    }

    // A dotenv file may have left the work tree since, and its values are then known from nowhere else.
    for (leak, object) in dotenv_secrets.into_values() {
        let is_known = scanner
            .secrets
            .iter()
            .any(|it| it.value.expose_secret() == leak.hidden[0]);
        if is_known || matches!(objects.remote_has(&leak.hidden[0]), Ok(true)) {
            continue;
        }
        match leaks.len() < MAX_TRACED {
            true => leaks.push(traced(objects, leak, &object)),
            false => leaks.push(leak),
        }
    }
    Ok(SearchedObjects {
        leaks,
        digest: digest_of(ids),
    })
}

/// A hit is put down to the blob that points to its file, since that is what has to leave the commit.
fn search_lfs_files(
    objects: &PushedObjects,
    scanner: &Scanner,
    files: &[(LfsPointer, Object)],
    hits: &mut Vec<(Hit, Object)>,
) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }

    let store = objects.lfs_store()?;
    let mut total: u64 = 0;
    for (pointer, blob) in files {
        let Some(mut content) = pointer.open_text(&store).at("read", &store)? else {
            continue;
        };

        total = total.saturating_add(content.get_ref().metadata().at("read", &store)?.len());
        if total > MAX_BYTES {
            return Err(too_large());
        }
        for hit in scanner.scan(&mut content).at("read", &store)? {
            keep(hits, hit, blob);
        }
    }
    Ok(())
}

fn shapes_in(hits: &[(Hit, Object)]) -> usize {
    hits.iter()
        .filter(|(hit, _)| matches!(hit.what, Match::Shape(_)))
        .count()
}

fn keep(hits: &mut Vec<(Hit, Object)>, hit: Hit, object: &Object) {
    if let Some(earlier) = hits.iter_mut().find(|(known, _)| known.what == hit.what) {
        *earlier = (hit, object.clone());
    } else if matches!(hit.what, Match::Known(_)) || shapes_in(hits) <= MAX_SHAPES {
        hits.push((hit, object.clone()));
    }
}

fn place(object: &Object, line: u64) -> String {
    match object.kind {
        ObjectKind::Blob => format!("{}:{line}", object.path),
        ObjectKind::Tree => "the name of a file".to_owned(),
        ObjectKind::Commit => "the message".to_owned(),
        ObjectKind::Tag => format!("the message of the tag {}", object.path),
    }
}

/// The leak with its commit, and with the way to take that out. It stands even if git cannot name the commit.
fn traced(objects: &PushedObjects, mut leak: Leak, object: &Object) -> Leak {
    if object.kind == ObjectKind::Tag {
        leak.advice = Some(
            "make the tag again with another message, by `git tag --force --annotate`".to_owned(),
        );
        return leak;
    }

    let found = objects.commit_with(object).ok().flatten();
    let undo = match &found {
        Some(it) => match &it.parent {
            Some(parent) => format!("`git reset --soft {parent}`"),
            None => "`git checkout --orphan NEW-BRANCH`".to_owned(),
        },
        None => "`git reset --soft` to the last commit without it".to_owned(),
    };
    leak.advice = Some(format!(
        "take the commit out, since a later one that deletes the secret still sends it: on that branch, run {undo}, \
         remove the secret (a whole file with `git rm --cached FILE`, and add it to .gitignore), and commit again"
    ));

    if let Some(found) = found {
        leak.place = Some(match leak.place {
            Some(place) => format!("{place} of commit {}", found.commit),
            None => format!("commit {}", found.commit),
        });
    }
    leak
}
