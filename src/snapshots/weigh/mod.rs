//! What a step has lost.
//!
//! It loses something if it deletes or discards content that no commit holds, overwrites such content that its session
//! did not write, or drops commits from a ref. Content that has only moved is not lost: to another path, into the index,
//! a commit or the stash. Nor is build output, or a stash entry that was applied.

mod files;
mod history;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::Path;

use super::authors::Authors;
use super::checkpoint::Checkpoint;
use super::content::Content;
use super::scope::Scope;
use super::step::Part;
use super::store::Store;
use crate::failure::Result;
use crate::git::{Range, Repo, STASH, is_object_id};
use crate::text;

/// A larger file is not compared line by line.
const LARGEST_TEXT: u64 = 1 << 20;

fn is_autostash(name: &str) -> bool {
    name.to_lowercase().ends_with("autostash")
}

/// All that the weights of one part's changes depend on.
pub struct Scales<'a> {
    pub store: &'a Store,
    pub repo: Option<Repo>,
    /// The checkpoint that yielded the part. `None` for files that were looked at by themselves, and for remote tips.
    pub checkpoint: Option<&'a Checkpoint<'a>>,
    pub scope: &'a Scope,
    pub session: Option<&'a str>,
    /// The step's directory.
    pub directory: &'a Path,
    /// The objects that the part's new commits and stash entries brought, each with whether it is a commit. They are
    /// listed when first needed.
    pub new_objects: OnceCell<BTreeMap<String, bool>>,
}

impl Scales<'_> {
    /// Gives each change its weight, and notes in `authors` what the session has written. Returns the objects that an
    /// undo needs and no ref holds.
    pub fn weigh(&self, part: &mut Part, authors: &mut Authors) -> Result<Vec<String>> {
        self.weigh_files(part, authors)?;
        self.weigh_index(part);
        self.weigh_history(part)
    }

    /// The bytes of a file that is kept and not large.
    fn text_of(&self, content: &Content) -> Option<Vec<u8>> {
        let file = content.file().filter(|file| file.size <= LARGEST_TEXT)?;
        let mut bytes = Vec::new();
        self.store
            .copy_file(file, self.directory, &mut bytes)
            .ok()?;
        Some(bytes)
    }

    /// The commits named in `content`, a version of the git directory's file `name`, such as `MERGE_HEAD` or a reflog.
    fn commits_in(&self, name: &str, content: Option<&Content>) -> Vec<String> {
        let is_reflog = name.starts_with("logs/") || name.contains("/logs/");
        let names_commits = name.ends_with("HEAD") || is_autostash(name);
        let content = content.filter(|_| is_reflog || names_commits);

        let listing =
            text::from_bytes(&content.and_then(|it| self.text_of(it)).unwrap_or_default());
        let words = listing.lines().flat_map(|line| line.split(' ').take(2));
        words
            .filter(|word| is_object_id(word))
            .map(str::to_owned)
            .collect()
    }

    /// Whether a commit or a stash entry that this part has made holds `object`.
    fn has_committed(&self, part: &Part, object: &str) -> bool {
        self.new_objects
            .get_or_init(|| self.find_new_objects(part).unwrap_or_default())
            .contains_key(object)
    }

    fn find_new_objects(&self, part: &Part) -> Option<BTreeMap<String, bool>> {
        let set_aside = part
            .git_files
            .iter()
            .flat_map(|(name, change)| self.commits_in(name, change.after.as_ref()));
        let set_aside: Vec<String> = set_aside.collect();
        let old_commit = self.checkpoint.and_then(Checkpoint::last_commit);

        let mut new: Vec<&str> = part
            .refs
            .values()
            .filter_map(|change| change.after.as_ref()?.as_deref())
            .collect();
        new.extend(part.stash_added.iter().map(|entry| entry.commit.as_str()));
        new.extend(set_aside.iter().map(String::as_str));
        let mut moved: Vec<&str> = part.refs.keys().map(String::as_str).take(100).collect();
        // A commit on the same branch may have come between two looks at the files. A switch to a branch has made none.
        if let Some(head) = part.head_after()
            && (part.moved_head().is_none() || head.branch.is_none())
        {
            new.extend(
                head.commit
                    .as_deref()
                    .filter(|commit| Some(*commit) != old_commit),
            );
            moved.extend(head.branch.as_deref());
        }
        moved.push(STASH);

        let old = part
            .refs
            .values()
            .filter_map(|change| change.before.as_deref());
        let range = Range {
            from: new,
            without: old.chain(old_commit).collect(),
            without_refs_but: Some(moved),
            ..Range::default()
        };
        range.objects(self.repo.as_ref()?).ok()
    }
}
