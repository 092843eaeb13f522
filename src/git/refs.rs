//! HEAD, the refs and the stash.
//!
//! git lists them all or none, which takes a third of a second for 50,000. So where they are plain files, a single one is
//! read from those.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{MeansNo, Repo, Repository, is_object_id};
use crate::failure::Result;
use crate::text;

pub const STASH: &str = "refs/stash";

/// These are files in the git directory, except where refs are kept in a reftable.
const OPERATION_REFS: [&str; 5] = [
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "REBASE_HEAD",
    "MERGE_AUTOSTASH",
    "BISECT_EXPECTED_REV",
];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    /// `None` if detached.
    pub branch: Option<String>,
    /// `None` before the first commit.
    pub commit: Option<String>,
}

impl Head {
    pub fn detached_commit(&self) -> Option<&str> {
        self.commit.as_deref().filter(|_| self.branch.is_none())
    }

    /// Whether the two are on one branch, wherever that stands, or are detached at one commit.
    pub fn is_same_place_as(&self, other: &Self) -> bool {
        (&self.branch, self.detached_commit()) == (&other.branch, other.detached_commit())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StashEntry {
    pub commit: String,
    pub message: String,
    pub name: String,
    pub email: String,
    /// `SECONDS ZONE`
    pub date: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Refs {
    pub head: Head,
    /// Without the stash and symbolic refs.
    pub objects: BTreeMap<String, String>,
    /// The branches that another worktree has checked out.
    pub elsewhere: BTreeSet<String>,
    /// Oldest first.
    pub stash: Vec<StashEntry>,
}

/// Whether each worktree has a ref of this name to itself.
pub fn is_per_worktree(name: &str) -> bool {
    let own = ["refs/bisect/", "refs/worktree/", "refs/rewritten/"];
    !name.starts_with("refs/") || own.iter().any(|prefix| name.starts_with(prefix))
}

impl Repository {
    pub fn has_reftable(&self) -> bool {
        self.common_path().join("reftable").is_dir()
    }

    /// All of them, as git lists them.
    pub fn all_refs(&self, repo: &Repo) -> Result<Refs> {
        let format = "--format=%(HEAD)%00%(refname)%00%(objectname)%00%(symref)%00%(if)%(worktreepath)%(then)in use%(end)";
        let mut refs = Refs::default();
        for line in repo.run(&["for-each-ref", format])?.lines() {
            let [marker, name, object, "", in_use] = line.split('\0').collect::<Vec<_>>()[..]
            else {
                continue;
            };
            if marker == "*" {
                refs.head.branch = Some(name.to_owned());
                refs.head.commit = Some(object.to_owned());
            } else if !in_use.is_empty() {
                refs.elsewhere.insert(name.to_owned());
            }
            refs.objects.insert(name.to_owned(), object.to_owned());
        }

        if refs.head.branch.is_none() {
            let question = ["symbolic-ref", "--quiet", "HEAD"];
            refs.head.branch = repo.answer(&question, MeansNo::code(&[1, 128]))?;
            refs.head.commit = repo.resolve("HEAD^{commit}")?;
        }
        let has_stash = refs.objects.remove(STASH).is_some();
        if !self.has_reftable() {
            refs.stash = RefFiles::of(self).stash();
            return Ok(refs);
        }

        if has_stash {
            refs.stash = repo.stash()?;
        }
        for (name, object) in OPERATION_REFS
            .into_iter()
            .zip(repo.objects(&OPERATION_REFS)?)
        {
            refs.objects
                .extend(object.map(|object| (name.to_owned(), object)));
        }
        Ok(refs)
    }
}

impl Repo {
    fn stash(&self) -> Result<Vec<StashEntry>> {
        let format = "--format=%H%x00%gs%x00%gn%x00%ge%x00%gD";
        let question = [
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "--date=raw",
            format,
            STASH,
            "--",
        ];
        let entry = |line: &str| {
            let [commit, message, name, email, selector] = line.split('\0').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            Some(StashEntry {
                commit: commit.to_owned(),
                message: message.to_owned(),
                name: name.to_owned(),
                email: email.to_owned(),
                date: selector.split(['{', '}']).nth(1)?.to_owned(),
            })
        };
        Ok(self
            .run(&question)?
            .lines()
            .rev()
            .filter_map(entry)
            .collect())
    }
}

/// Refs that are kept as files: one for each, and `packed-refs` for the rest.
pub struct RefFiles {
    own: std::path::PathBuf,
    common: std::path::PathBuf,
    packed: std::cell::OnceCell<Vec<u8>>,
}

impl RefFiles {
    pub fn of(repository: &Repository) -> Self {
        Self::at(&repository.git_path(), &repository.common_path())
    }

    pub fn at(own: &Path, common: &Path) -> Self {
        Self {
            own: own.to_owned(),
            common: common.to_owned(),
            packed: Default::default(),
        }
    }

    fn packed(&self) -> &[u8] {
        self.packed
            .get_or_init(|| fs::read(self.common.join("packed-refs")).unwrap_or_default())
    }

    /// All of `packed-refs`, by name.
    pub fn all_packed(&self) -> BTreeMap<String, String> {
        let listing = text::from_bytes(self.packed());
        let lines = listing.lines().filter_map(|line| line.split_once(' '));
        let refs = lines.filter(|(object, _)| is_object_id(object));
        refs.map(|(object, name)| (name.to_owned(), object.to_owned()))
            .collect()
    }

    /// Those of `names` that exist.
    pub fn objects(&self, names: &BTreeSet<String>) -> BTreeMap<String, String> {
        // For a few, a search is quicker than reading every line.
        if names.len() <= 20 {
            return names
                .iter()
                .filter_map(|name| Some((name.clone(), self.object(name)?)))
                .collect();
        }

        let mut packed = self.all_packed();
        let value = |name: &String| Some((name.clone(), self.loose(name).or(packed.remove(name))?));
        names
            .iter()
            .filter_map(value)
            .filter(|(_, object)| is_object_id(object))
            .collect()
    }

    fn loose(&self, name: &str) -> Option<String> {
        let directory = if is_per_worktree(name) {
            &self.own
        } else {
            &self.common
        };
        let content = fs::read(directory.join(text::to_path(name))).ok()?;
        Some(text::from_bytes(content.trim_ascii()))
    }

    /// `None` also for a ref that is symbolic or broken.
    pub fn object(&self, name: &str) -> Option<String> {
        let object = self.loose(name).or_else(|| {
            let packed = self.packed();
            let end = memchr::memmem::find(packed, &text::to_bytes(&format!(" {name}\n")))?;
            let start = memchr::memrchr(b'\n', &packed[..end]).map_or(0, |at| at + 1);
            Some(text::from_bytes(&packed[start..end]))
        });
        object.filter(|object| is_object_id(object))
    }

    pub fn head(&self) -> Head {
        let mut branch = None;
        // A branch can stand for another. git follows five of those.
        for _ in 0..5 {
            let content = self.loose(branch.as_deref().unwrap_or("HEAD"));
            match content.as_deref().and_then(|it| it.strip_prefix("ref: ")) {
                Some(name) => branch = Some(name.to_owned()),
                None => break,
            }
        }
        Head {
            commit: self.object(branch.as_deref().unwrap_or("HEAD")),
            branch,
        }
    }

    pub fn stash(&self) -> Vec<StashEntry> {
        let log = fs::read(self.common.join("logs").join(STASH)).unwrap_or_default();
        text::from_bytes(&log)
            .lines()
            .filter_map(parse_reflog_line)
            .collect()
    }
}

/// `OLD NEW NAME <EMAIL> SECONDS ZONE<tab>MESSAGE`
fn parse_reflog_line(line: &str) -> Option<StashEntry> {
    let (fields, message) = line.split_once('\t').unwrap_or((line, ""));
    let (commit, person) = fields.split_once(' ')?.1.split_once(' ')?;
    let (name, rest) = person.split_once('<')?;
    let (email, date) = rest.split_once("> ")?;
    Some(StashEntry {
        commit: commit.to_owned(),
        message: message.to_owned(),
        name: name.trim_end().to_owned(),
        email: email.to_owned(),
        date: date.to_owned(),
    })
}
