//! Questions about commits and their content, many objects at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use super::{Blob, Hash, MeansNo, Repo, failed};
use crate::failure::Result;
use crate::text;

/// With these, git streams a large object instead of holding it in memory.
pub(super) const STREAMING: &[&str] = &[
    "-c",
    "core.bigFileThreshold=1m",
    "-c",
    "core.packedGitWindowSize=1m",
    "-c",
    "core.packedGitLimit=16m",
];

pub fn is_object_id(word: &str) -> bool {
    let is_null = word.bytes().all(|byte| byte == b'0');
    matches!(word.len(), 40 | 64) && word.bytes().all(|byte| byte.is_ascii_hexdigit()) && !is_null
}

pub(super) fn terminated<T: AsRef<str>>(items: impl IntoIterator<Item = T>, end: char) -> String {
    items
        .into_iter()
        .map(|item| format!("{}{end}", item.as_ref()))
        .collect()
}

/// The history of some objects, without that of some others. An object that is missing has no history.
#[derive(Default)]
pub struct Range<'a> {
    pub from: Vec<&'a str>,
    pub without: Vec<&'a str>,
    /// Also without what any ref holds, but for the refs that are listed here.
    pub without_refs_but: Option<Vec<&'a str>>,
    /// Also without what any reflog holds.
    pub without_reflogs: bool,
}

impl<'a> Range<'a> {
    /// As in `OLD..NEW`.
    pub fn between(old: &'a str, new: &'a str) -> Self {
        Self {
            from: vec![new],
            without: vec![old],
            ..Self::default()
        }
    }

    fn arguments(&self, options: &[&str]) -> Vec<String> {
        let start = [
            STREAMING,
            &["rev-list", "--ignore-missing", "--stdin"],
            options,
            &["--not"],
        ];
        let mut arguments: Vec<String> = start.concat().into_iter().map(str::to_owned).collect();
        if let Some(left_in) = &self.without_refs_but {
            arguments.extend(left_in.iter().map(|name| format!("--exclude={name}")));
            arguments.push("--glob=refs/*".to_owned());
        }
        arguments.extend(self.without_reflogs.then(|| "--reflog".to_owned()));
        arguments
    }

    fn input(&self) -> String {
        terminated(&self.from, '\n')
            + &terminated(self.without.iter().map(|it| format!("^{it}")), '\n')
    }

    fn list(&self, repo: &Repo, options: &[&str]) -> Result<Vec<String>> {
        if self.from.is_empty() {
            return Ok(Vec::new());
        }
        let listing = repo.feed(&self.arguments(options), &self.input())?;
        Ok(listing.lines().map(str::to_owned).collect())
    }

    pub fn is_empty(&self, repo: &Repo) -> Result<bool> {
        Ok(self.list(repo, &["--max-count=1"])?.is_empty())
    }

    pub fn commits(&self, repo: &Repo) -> Result<BTreeSet<String>> {
        Ok(self.list(repo, &[])?.into_iter().collect())
    }

    /// Each commit as its short id and its subject.
    pub fn subjects(&self, repo: &Repo) -> Result<Vec<String>> {
        self.list(repo, &["--no-commit-header", "--format=%h %s"])
    }

    /// All its objects, each with whether it is a commit.
    pub fn objects(&self, repo: &Repo) -> Result<BTreeMap<String, bool>> {
        // All but a commit have a name after their id, if only an empty one.
        let lines = self.list(repo, &["--objects", "--missing=allow-any"])?;
        let mut objects = BTreeMap::new();
        for line in &lines {
            let (id, is_commit) = match line.split_once(' ') {
                Some((id, _)) => (id, false),
                None => (line.as_str(), true),
            };
            if is_object_id(id) {
                objects.insert(id.to_owned(), is_commit);
            }
        }
        Ok(objects)
    }

    /// Whether each of its commits still has its parents and its files.
    pub fn is_whole(&self, repo: &Repo) -> Result<bool> {
        let mut arguments = self.arguments(&["--objects", "--quiet", "--missing=allow-promisor"]);
        arguments.retain(|argument| argument != "--ignore-missing");
        Ok(repo.output(&arguments, &self.input())?.status.success())
    }
}

/// A path, with its old blob and its new one.
type Difference = (String, Option<Blob>, Option<Blob>);

/// The files that a stash entry changes, each with its blob.
#[derive(Default)]
pub struct Stashed {
    pub files: Vec<(String, String)>,
    pub staged: Vec<(String, String)>,
}

impl Repo {
    pub(super) fn checked(
        &self,
        args: &[&str],
        output: std::io::Result<std::process::Output>,
    ) -> Result<()> {
        let output = output.map_err(|error| self.launch.cannot_run(&error))?;
        match output.status.success() {
            true => Ok(()),
            false => Err(failed(args, &output)),
        }
    }

    pub fn write_pack<'a>(
        &self,
        objects: impl Iterator<Item = &'a String>,
        pack: &File,
    ) -> Result<()> {
        let options = [
            "--threads=1",
            "--quiet",
            "--stdout",
            "--window=0",
            "--compression=1",
        ];
        let args = [STREAMING, &["pack-objects"], &options].concat();
        let run = || {
            let mut command = self.command(&args);
            command
                .stdin(Stdio::piped())
                .stdout(pack.try_clone()?)
                .stderr(Stdio::piped());
            let mut child = command.spawn()?;
            if let Some(mut stdin) = child.stdin.take() {
                // If git has stopped reading, its own message says why.
                let _ = stdin.write_all(terminated(objects, '\n').as_bytes());
            }
            child.wait_with_output()
        };
        self.checked(&args, run())
    }

    /// Whether every ref still has all its commits and their files.
    pub fn is_whole(&self) -> Result<bool> {
        let question = [
            "rev-list",
            "--objects",
            "--all",
            "--quiet",
            "--missing=allow-promisor",
        ];
        Ok(self.output(&question, "")?.status.success())
    }

    /// Lets it read the objects in `directories` besides its own.
    pub fn borrowing<T: AsRef<Path>>(mut self, directories: &[T]) -> Self {
        // Without the quotes, a colon in a path would divide it.
        let quoted = |directory: &T| {
            let path = text::from_os(directory.as_ref());
            format!("\"{}\"", path.replace('\\', r"\\").replace('"', "\\\""))
        };
        let existing = directories.iter().filter(|it| it.as_ref().is_dir());
        let list: Vec<String> = existing.map(quoted).collect();
        self.launch
            .set("GIT_ALTERNATE_OBJECT_DIRECTORIES", list.join(":"));
        self
    }

    /// The object that each of `names` stands for, or `None` where it is missing.
    pub fn objects<T: AsRef<str>>(&self, names: &[T]) -> Result<Vec<Option<String>>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        // git ends at a name such as `@{upstream}` if there is none, with the answers so far.
        let output = self.output(
            &["cat-file", "--batch-check=%(objectname)"],
            &one_per_line(names),
        )?;
        let listing = text::from_bytes(&output.stdout);
        let mut found: Vec<_> = listing
            .lines()
            .map(|it| is_object_id(it).then(|| it.to_owned()))
            .collect();
        found.resize(names.len(), None);
        Ok(found)
    }

    /// The content of each of these blobs, or `None` where it is missing.
    pub fn blobs<T: AsRef<str>>(&self, names: &[T]) -> Result<Vec<Option<Vec<u8>>>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let output = self.output(&["cat-file", "--batch"], &one_per_line(names))?;

        let (mut rest, mut blobs) = (&output.stdout[..], Vec::new());
        while let Some(end) = memchr::memchr(b'\n', rest) {
            let header = text::from_bytes(&rest[..end]);
            rest = &rest[end + 1..];
            blobs.push(match header.split(' ').collect::<Vec<_>>()[..] {
                [id, kind, size] if is_object_id(id) => {
                    // A line break follows the content.
                    let size = size.parse::<usize>().ok();
                    match size.and_then(|size| rest.split_off(..size + 1)) {
                        Some([content @ .., _]) if kind == "blob" => Some(content.to_vec()),
                        _ => None,
                    }
                }
                _ => None,
            });
        }
        blobs.resize(names.len(), None);
        Ok(blobs)
    }

    /// The blob that `git add` would make of each of these files, through its filters. Nothing is written.
    pub fn blobs_as_added<T: AsRef<str>>(&self, paths: &[T]) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for some in paths.chunks(500) {
            let mut args = vec!["-c", "core.safecrlf=false", "hash-object", "--"];
            args.extend(some.iter().map(AsRef::as_ref));
            ids.extend(self.run(&args)?.lines().map(str::to_owned));
        }
        Ok(ids)
    }

    /// The paths whose index entries are not those of `commit`. With no commit, that is all of them.
    pub fn staged_paths(&self, commit: Option<&str>) -> Result<BTreeSet<String>> {
        let listing = match commit {
            Some(commit) => self.run(&[
                "diff-index",
                "--cached",
                "--name-only",
                "--no-renames",
                "-z",
                commit,
                "--",
            ])?,
            None => self.run(&["ls-files", "-z"])?,
        };
        Ok(listing.split_terminator('\0').map(str::to_owned).collect())
    }

    /// The tracked files that go through one of these filters.
    pub fn filtered_paths(&self, filters: &[String]) -> Result<BTreeSet<String>> {
        let mut paths = BTreeSet::new();
        // git takes only one such pathspec at a time.
        for filter in filters {
            let question = [
                "ls-files",
                "-z",
                "--",
                &format!(":(top,attr:filter={filter})"),
            ];
            paths.extend(self.list(&question, MeansNo::code(&[128]), '\0')?);
        }
        Ok(paths)
    }

    /// The paths with uncommitted changes, each with whether it is tracked. A directory that is not tracked stands for its files.
    pub fn uncommitted(&self, untracked: bool, ignored: bool) -> Result<Vec<(bool, String)>> {
        let mut args = vec!["status", "--porcelain", "-z", "--no-renames"];
        args.push(if untracked {
            "--untracked-files=normal"
        } else {
            "--untracked-files=no"
        });
        args.extend(ignored.then_some("--ignored"));

        let listing = self.run(&args)?;
        let mut paths = Vec::new();
        for line in listing.split_terminator('\0') {
            if let Some((state, path)) = line.split_at_checked(3) {
                let is_tracked = !state.starts_with(['?', '!']);
                paths.push((is_tracked, path.trim_end_matches('/').to_owned()));
            }
        }
        Ok(paths)
    }

    /// Each path that differs between two commits, with what each has there. `None` is the commit before the first.
    pub fn differences(
        &self,
        old: Option<&str>,
        new: Option<&str>,
        hash: Hash,
    ) -> Result<Vec<Difference>> {
        if old == new {
            return Ok(Vec::new());
        }
        let [old, new] = [old, new].map(|commit| commit.unwrap_or(hash.empty_tree()));
        let listing = self.run(&[
            "diff-tree",
            "-r",
            "-z",
            "--no-renames",
            "--no-abbrev",
            old,
            new,
            "--",
        ])?;

        let fields: Vec<&str> = listing.split_terminator('\0').collect();
        let mut differences = Vec::new();
        // Each is `:MODE MODE OLD NEW STATUS`, and then its path.
        for pair in fields.chunks_exact(2) {
            let words: Vec<&str> = pair[0].trim_start_matches(':').split(' ').collect();
            if let [old_mode, new_mode, old, new, _] = words[..] {
                differences.push((pair[1].to_owned(), blob(old_mode, old), blob(new_mode, new)));
            }
        }
        Ok(differences)
    }

    /// What the stash entry `commit` holds. Its second parent is the index, and its third has the untracked files.
    pub fn stashed(&self, commit: &str) -> Result<Stashed> {
        let (staged, untracked) = (format!("{commit}^2"), format!("{commit}^3"));
        let options = [
            "--no-walk=unsorted",
            "--ignore-missing",
            "--first-parent",
            "-m",
            "--root",
            "--raw",
        ];
        let format = [
            "--no-abbrev",
            "--no-renames",
            "--no-show-signature",
            "-z",
            "--format=%x01",
        ];
        let listing = self.run(
            &[
                &["log"],
                &options[..],
                &format,
                &[commit, &staged, &untracked, "--"],
            ]
            .concat(),
        )?;

        let (mut stashed, mut commits) = (Stashed::default(), 0);
        let mut fields = listing
            .split('\0')
            .map(|field| field.trim_start_matches('\n'));
        while let Some(field) = fields.next() {
            commits += usize::from(field == "\x01");
            // `:MODE MODE OLD NEW STATUS`
            if let Some(blob) = field.split(' ').nth(3)
                && let Some(path) = fields.next().filter(|_| is_object_id(blob))
            {
                let list = if commits == 2 {
                    &mut stashed.staged
                } else {
                    &mut stashed.files
                };
                list.push((path.to_owned(), blob.to_owned()));
            }
        }
        Ok(stashed)
    }

    /// The settings in one file, each with all its values.
    pub fn settings_in(&self, file: &Path) -> Result<BTreeMap<String, Vec<String>>> {
        let question = [
            "config",
            "-z",
            "--list",
            "--no-includes",
            "--file",
            &text::from_os(file),
        ];
        let mut settings: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for entry in self.list(&question, MeansNo::code(&[128]), '\0')? {
            let (key, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
            settings
                .entry(key.to_owned())
                .or_default()
                .push(value.to_owned());
        }
        Ok(settings)
    }

    /// Makes an empty bare repository of the directory that it runs in.
    pub fn make_bare(&self, hash: Hash) -> Result<()> {
        let format = match hash {
            Hash::Sha1 => "--object-format=sha1",
            Hash::Sha256 => "--object-format=sha256",
        };
        self.run(&["init", "--quiet", "--bare", "--template=", format])
            .map(drop)
    }
}

/// One side of a line of `diff-tree`. `None` for the id of zeroes, which stands for no file.
fn blob(mode: &str, object: &str) -> Option<Blob> {
    is_object_id(object).then(|| Blob {
        mode: mode.to_owned(),
        object: object.to_owned(),
    })
}

/// `names` as input for `cat-file`. One with a line break would be read as two, so it is made one that names nothing.
fn one_per_line<T: AsRef<str>>(names: &[T]) -> String {
    let names = names.iter().map(AsRef::as_ref);
    let safe = names.map(|name| {
        if name.contains(['\n', '\r']) {
            "?"
        } else {
            name
        }
    });
    terminated(safe, '\n')
}
