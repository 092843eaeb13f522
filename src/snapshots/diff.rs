//! A step as a diff of what it has saved against what was committed. It is worked out in a scratch directory.
//!
//! It is handed over line by line, so that no file's size costs memory. An ignored file is only named, since that is
//! where passwords are kept.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use super::content::{Content, FileContent};
use super::keeper::Keeper;
use super::preview::{Preview, Recorded};
use super::step::{FileChange, Part, Step, Weight, nested_git_directory};
use super::undo::write_content;
use crate::failure::{AtPath, Result};
use crate::git::{self, Blob, LARGEST_COMPARED, Patch, Repo};
use crate::model::Location;
use crate::{secrets, text};

/// A longer line is cut short.
const LONGEST_LINE: u64 = 64 << 10;

/// Takes each line of the diff, without its line break.
pub type Sink<'a> = &'a mut dyn FnMut(&str) -> Result<()>;

impl Keeper<'_> {
    pub fn write_diff(&self, step: &Step, sink: Sink) -> Result<()> {
        let lightest = if step.weight() >= Weight::Name {
            Weight::Name
        } else {
            Weight::Routine
        };
        for part in step.parts.iter().filter(|part| part.weight() >= lightest) {
            let inside = step.shown(&part.root_path());
            if !inside.is_empty() {
                sink(&format!("# in {inside}"))?;
            }

            let preview = Preview::of(
                self.git,
                &[Recorded {
                    part,
                    directory: &step.directory,
                }],
            )?;
            let mut printer = Printer {
                keeper: self,
                repo: &preview.repo,
                directory: &step.directory,
                temporary: preview.temporary.path(),
                part,
                lightest,
                sink,
            };
            printer.staged()?;
            printer.history()?;
            printer.files()?;
        }
        Ok(())
    }
}

/// Writes the diff of one part.
struct Printer<'a> {
    keeper: &'a Keeper<'a>,
    repo: &'a Repo,
    /// The step's directory.
    directory: &'a Path,
    temporary: &'a Path,
    part: &'a Part,
    /// The least weight that is shown. Of a snapshot, only the losses are.
    lightest: Weight,
    sink: Sink<'a>,
}

fn is_private(path: &str, file: Option<&FileChange>) -> bool {
    file.is_some_and(|file| file.is_ignored) || secrets::is_private_file(path)
}

impl Printer<'_> {
    /// Passes on the lines of `source`, under `title` if there are any.
    fn section(&mut self, title: &str, prefix: &str, source: impl Read) -> Result<()> {
        let (mut source, mut title) = (BufReader::new(source), Some(title));
        while let Some(line) = next_line(&mut source).at("read", self.directory)? {
            if let Some(title) = title.take() {
                (self.sink)(&format!("# {title}"))?;
            }
            (self.sink)(&format!("{prefix}{line}"))?;
        }
        Ok(())
    }

    fn patch(&mut self, title: &str, repo: &Repo, patch: Patch) -> Result<()> {
        repo.patch(patch, |output| self.section(title, "", output))
    }

    fn staged(&mut self) -> Result<()> {
        let lost = self.part.index.iter().filter(|(path, change)| {
            change.weight.is_loss() && !is_private(path, self.part.files.get(*path))
        });
        let blobs: Vec<(&str, Blob)> = lost
            .filter_map(|(path, change)| Some((path.as_str(), change.before.blob()?)))
            .collect();
        if blobs.is_empty() {
            return Ok(());
        }

        // If the commit has gone, they are shown as new files.
        let commit = self
            .repo
            .objects(self.part.old_commit().as_slice())?
            .pop()
            .flatten();
        let repo = self.repo.with_temporary_index(
            &self.temporary.join("staged-index"),
            commit.as_deref(),
            &blobs,
        )?;
        self.patch("staged", &repo, Patch::Staged(commit.as_deref()))
    }

    /// Stash entries, and the commits that no ref holds any longer.
    fn history(&mut self) -> Result<()> {
        let (part, repo) = (self.part, self.repo);
        if part.lost_git_directory.is_some() && part.has_own_repository() {
            (self.sink)("# a repository, not shown: .git")?;
        }
        for dropped in part.stash_dropped.iter().rev() {
            let title = format!("stash: {}", dropped.entry.message);
            self.patch(&title, repo, Patch::Commit(&dropped.entry.commit))?;
            // By name only, since `stash --all` takes ignored files too.
            self.patch(
                &format!("{title}, untracked"),
                repo,
                Patch::UntrackedInStash(&dropped.entry.commit),
            )?;
        }

        for (name, object) in part.lost_tips() {
            (self.sink)(&format!("# {name} was at {object}"))?;
            self.patch("its commits", repo, Patch::Stranded(object))?;
        }
        part.expired
            .iter()
            .try_for_each(|commit| (self.sink)(&format!("# no ref held {commit}")))
    }

    fn files(&mut self) -> Result<()> {
        let [staged, saved] = ["staged", "saved"].map(|name| self.temporary.join(name));
        for directory in [&staged, &saved] {
            fs::create_dir(directory).at("write to", self.temporary)?;
        }

        let (mut bases, mut named_last) = (Vec::new(), None);
        let part = self.part;
        for (path, file) in &part.files {
            if file.change.weight < self.lightest {
                continue;
            }
            let note = match nested_git_directory(path) {
                Some(repository) if named_last == Some(repository) => continue,
                Some(repository) => {
                    named_last = Some(repository);
                    format!("a repository, not shown: {repository}")
                }
                None if *file.before() == Content::Absent && file.after().is_file_or_link() => {
                    format!("new: {path}")
                }
                None if !file.before().is_file_or_link() => continue,
                None => match self.show_saved(path, file, &saved) {
                    Ok(base) => {
                        bases.extend(base.map(|base| (path.as_str(), base)));
                        continue;
                    }
                    Err(note) => note,
                },
            };
            (self.sink)(&format!("# {note}"))?;
        }

        // A file whose blob has gone is shown as a new one.
        self.repo
            .with_temporary_index(&self.temporary.join("base-index"), None, &bases)?
            .check_out_into(&staged)?;
        let outside = Repo::new(
            &git::neutral(self.keeper.git),
            &Location::at(self.temporary),
        );
        self.patch(
            "not staged",
            &outside,
            Patch::Directories("staged", "saved"),
        )
    }

    /// Writes the old version of `file` below `saved`, and returns the blob to compare it with. A large one is shown at
    /// once instead. The error is the note that stands in for a file that is not shown.
    fn show_saved(
        &mut self,
        path: &str,
        file: &FileChange,
        saved: &Path,
    ) -> std::result::Result<Option<Blob>, String> {
        if file.was_committed {
            return Err(format!("was as committed: {path}"));
        }
        if is_private(path, Some(file)) {
            return Err(format!("ignored, not shown: {path}"));
        }
        if let Some(large) = file
            .before()
            .file()
            .filter(|old| old.size > LARGEST_COMPARED)
        {
            self.whole(path, large).map_err(|failure| failure.cause)?;
            return Ok(None);
        }

        let copy = saved.join(text::to_path(path));
        write_content(&self.keeper.store, file.before(), self.directory, &copy)
            .map_err(|error| format!("{path} cannot be shown: {error}"))?;
        Ok(file.base.clone())
    }

    /// Shows all of a saved file that is too large to compare.
    fn whole(&mut self, path: &str, file: &FileContent) -> Result<()> {
        let mut start = Vec::new();
        let mut read = || -> io::Result<File> {
            let mut copy = tempfile::tempfile_in(self.temporary)?;
            self.keeper
                .store
                .copy_file(file, self.directory, &mut copy)?;
            copy.rewind()?;
            (&copy).take(8000).read_to_end(&mut start)?;
            copy.rewind().map(|()| copy)
        };
        let copy = read().at("read the saved", &text::to_path(path))?;

        // git too takes a file for binary if it has a NUL near its start.
        match start.contains(&0) {
            true => (self.sink)(&format!("# binary, {} bytes: {path}", file.size)),
            false => self.section(
                &format!("too large to compare, shown whole: {path}"),
                "+",
                copy,
            ),
        }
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
