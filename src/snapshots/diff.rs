//! A snapshot as a diff against what was committed. It is worked out in a scratch directory, and changes nothing.
//!
//! It is handed over line by line, so that no file's size costs memory. An ignored file is only named, since that is
//! where passwords are kept.

use std::fs;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::process::Stdio;

use super::look::files::{Content, FileInfo};
use super::preview::Preview;
use super::record::{Part, PathChange, Snapshot, nested_git_directory};
use super::repository::{self, Blob, neutral, with_scratch_index};
use super::store::content;
use super::undo::Writer;
use crate::failure::{AtPath, Result};
use crate::git::Repo;
use crate::launch::{Launch, private_temporary_folder};
use crate::model::Location;
use crate::text;

/// git holds both sides of a diff in memory, so a larger file is shown whole instead.
const LARGEST_COMPARED: u64 = 1 << 20;
/// A longer line is cut short.
const LONGEST_LINE: u64 = 64 << 10;

const PATCH: [&str; 4] = ["--patch", "--no-color", "--no-ext-diff", "--no-textconv"];

/// Takes each line of the diff, without its line break.
pub type Sink<'a> = &'a mut dyn FnMut(&str) -> Result<()>;

pub fn write(git: &Launch, snapshot: &Snapshot, sink: Sink) -> Result<()> {
    for part in snapshot.parts.iter().filter(|part| part.loses_anything()) {
        let inside = snapshot.shown_path(part, "");
        if !inside.is_empty() {
            sink(&format!("# in {inside}"))?;
        }

        let preview = Preview::of(git, &snapshot.directory, part)?;
        let scratch = private_temporary_folder()?;
        let mut printer = Printer {
            git,
            repo: &preview.repo,
            directory: &snapshot.directory,
            scratch: scratch.path(),
            part,
            sink,
        };

        printer.staged()?;
        printer.history()?;
        printer.files()?;
    }
    Ok(())
}

struct Printer<'a> {
    git: &'a Launch,
    repo: &'a Repo,
    /// The snapshot's.
    directory: &'a Path,
    scratch: &'a Path,
    part: &'a Part,
    sink: Sink<'a>,
}

/// Version 1 does not say what was ignored, so a dotenv file is known by its name too.
fn is_private(path: &str, change: &PathChange) -> bool {
    change.is_ignored || crate::secrets::is_private_file(path)
}

impl Printer<'_> {
    /// Passes on the lines of `source`, under `title` if there are any.
    fn section(&mut self, title: &str, prefix: &str, source: impl Read) -> Result<()> {
        let mut source = BufReader::new(source);
        let mut title = Some(title);

        while let Some(line) = next_line(&mut source).at("read", self.directory)? {
            if let Some(title) = title.take() {
                (self.sink)(&format!("# {title}"))?;
            }
            (self.sink)(&format!("{prefix}{line}"))?;
        }
        Ok(())
    }

    /// If git fails, as it does for history that has been pruned, the rest of the snapshot is still shown.
    fn patch(&mut self, title: &str, repo: &Repo, command: &str, args: &[&str]) -> Result<()> {
        let threshold = format!("core.bigFileThreshold={LARGEST_COMPARED}");
        let args = [&["-c", &threshold, command], &PATCH[..], args].concat();
        let mut command = repo.command(&args);
        let spawned = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut child = spawned.map_err(|error| repo.launch.cannot_run(&error))?;

        let printed = child.stdout.take().map(|it| self.section(title, "", it));
        child
            .wait()
            .map_err(|error| repo.launch.cannot_run(&error))?;
        printed.unwrap_or(Ok(()))
    }

    fn staged(&mut self) -> Result<()> {
        let lost = self.part.paths.iter();
        let blobs: Vec<(&str, Blob)> = lost
            .filter(|(path, change)| change.loses_staged && !is_private(path, change))
            .filter_map(|(path, change)| Some((path.as_str(), change.index.before.blob()?)))
            .collect();
        if blobs.is_empty() {
            return Ok(());
        }

        // If the commit has gone, they are shown as new files.
        let head: Vec<&str> = self
            .part
            .head
            .before
            .commit
            .as_deref()
            .into_iter()
            .collect();
        let commit = repository::resolve(self.repo, &head)?.pop().flatten();
        let base = repository::tree_of(self.repo, commit.as_deref())?;

        let repo = with_scratch_index(
            self.repo,
            &self.scratch.join("staged-index"),
            Some(&base),
            &blobs,
        )?;
        self.patch("staged", &repo, "diff-index", &["--cached", &base])
    }

    /// Stash entries, and the commits that no ref holds any longer.
    fn history(&mut self) -> Result<()> {
        let (part, repo) = (self.part, self.repo);
        for dropped in part.stash_dropped.iter().rev() {
            let commit = &dropped.entry.commit;
            let title = format!("stash: {}", dropped.entry.message);
            self.patch(&title, repo, "diff-tree", &[&format!("{commit}^"), commit])?;

            // By name only, since `stash --all` takes ignored files too.
            let names = ["--root", "-r", "--no-commit-id", "--name-only"];
            let untracked = format!("{commit}^3");
            let args = [&names[..], &[&untracked]].concat();
            self.patch(&format!("{title}, untracked"), repo, "diff-tree", &args)?;
        }

        let lost = part.refs.iter().filter(|(_, change)| change.is_loss);
        let refs = lost.filter_map(|(name, change)| Some((name.as_str(), change.before.as_ref()?)));
        let remote = part
            .remote_tips
            .iter()
            .map(|it| (it.name.as_str(), &it.object));
        let head = part.lost_head();

        for (name, object) in refs.chain(remote).chain(head.map(|it| ("HEAD", it))) {
            (self.sink)(&format!("# {name} was at {object}"))?;
            self.patch("its commits", repo, "log", &[object, "--not", "--all"])?;
        }
        for commit in &part.expired {
            (self.sink)(&format!("# no ref held {commit}"))?;
        }
        Ok(())
    }

    fn files(&mut self) -> Result<()> {
        let [staged, saved] = ["staged", "saved"].map(|name| self.scratch.join(name));
        for directory in [&staged, &saved] {
            fs::create_dir(directory).at("write to", self.scratch)?;
        }

        let mut writer = Writer::new(saved, self.directory);
        let mut bases = Vec::new();
        let mut named_last = None;
        for (path, change) in self.part.paths.iter().filter(|(_, it)| it.is_loss()) {
            let old = change.file.as_ref().map(|file| &file.before);

            if let Some(repository) = nested_git_directory(path) {
                if named_last.replace(repository) != Some(repository) {
                    (self.sink)(&format!("# a repository, not shown: {repository}"))?;
                }
            } else if is_private(path, change) {
                (self.sink)(&format!("# ignored, not shown: {path}"))?;
            } else if let Some(Content::File(file)) = old
                && file.size > LARGEST_COMPARED
            {
                self.whole(path, file)?;
            } else if let Some(old) = old.filter(|it| it.is_file_or_link()) {
                writer.write(path, old).at("write to", self.scratch)?;
                bases.extend(change.index.before.blob().map(|it| (path.as_str(), it)));
            }
        }

        let mut repo =
            with_scratch_index(self.repo, &self.scratch.join("base-index"), None, &bases)?;
        repo.launch
            .args
            .push(format!("--work-tree={}", text::from_os(&staged)));
        // A file whose blob has gone is shown as a new one.
        repo.output(&["checkout-index", "--quiet", "--all"], "")?;

        let outside = Repo::new(&neutral(self.git), &Location::at(self.scratch));
        let args = [
            "--no-index",
            "--no-prefix",
            "--no-renames",
            "staged",
            "saved",
        ];
        self.patch("not staged", &outside, "diff", &args)
    }

    fn whole(&mut self, path: &str, file: &FileInfo) -> Result<()> {
        let open =
            || content::open(self.directory, file).at("read the saved", &text::to_path(path));

        // git too takes a file for binary if it has a NUL near its start.
        let mut start = Vec::new();
        open()?
            .take(8000)
            .read_to_end(&mut start)
            .at("read", self.directory)?;
        if start.contains(&0) {
            return (self.sink)(&format!("# binary, {} bytes: {path}", file.size));
        }

        let source = open()?;
        self.section(
            &format!("too large to compare, shown whole: {path}"),
            "+",
            source,
        )
    }
}

fn next_line(source: &mut impl BufRead) -> io::Result<Option<String>> {
    let mut line = Vec::new();
    if source.take(LONGEST_LINE).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }

    if line.pop_if(|last| *last == b'\n').is_none() && source.skip_until(b'\n')? > 1 {
        line.extend("…".as_bytes());
    }
    Ok(Some(text::from_bytes(&line)))
}
