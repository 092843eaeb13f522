//! Questions that can go unanswered.
//!
//! git says "no" by failing, and it also fails when it crashes or cannot read its files. The two must not be mixed
//! up: `rev-parse --verify gone` exiting 1 means that there is no such ref, while `config --list` exiting 128 says
//! nothing about `remote.origin.mirror`. So each question names the failures that are answers, and any other is an error.

use std::path::PathBuf;

use super::{Repo, failed};
use crate::classify::is_computed;
use crate::failure::Result;
use crate::model::{Config, ConfigEntry, Direction};
use crate::text;

/// What git says, under `LC_ALL=C`, where there is no repository or work tree for any command to act on.
const NO_REPOSITORY: &[&str] = &[
    "not a git repository",
    "cannot change to",
    "cannot chdir",
    "Invalid path",
    "invalid gitfile format",
    "dubious ownership",
    "cannot use bare repository",
    "must be run in a work tree",
];

/// The failures by which git answers "no", besides there being no repository.
#[derive(Clone, Copy, Default)]
pub struct MeansNo<'a> {
    pub codes: &'a [i32],
    pub messages: &'a [&'a str],
}

impl<'a> MeansNo<'a> {
    pub const NOTHING: Self = Self::code(&[]);

    pub const fn code(codes: &'a [i32]) -> Self {
        Self {
            codes,
            messages: &[],
        }
    }

    pub const fn message(messages: &'a [&'a str]) -> Self {
        Self {
            codes: &[],
            messages,
        }
    }

    /// A name that is not there makes git exit 1, but `@{upstream}`, `@{9}` and `HEAD:../file` make it die.
    fn for_revisions(revisions: &[&str]) -> Self {
        let can_die = |revision: &&str| revision.contains("@{") || revision.contains(':');
        Self {
            codes: if revisions.iter().any(can_die) {
                &[1, 128]
            } else {
                &[1]
            },
            messages: &["Not a valid"],
        }
    }
}

impl Repo {
    /// What git prints, without its last line break, or `None` for "no".
    pub fn answer(&self, question: &[&str], no: MeansNo) -> Result<Option<String>> {
        // Nothing has a name that the shell has yet to compute. The shell reader accounts for such words itself.
        let options = self.launch.args.iter().map(String::as_str);
        if options.chain(question.iter().copied()).any(is_computed) {
            return Ok(None);
        }

        let output = self.output(question, "")?;
        if output.status.success() {
            let printed = text::from_bytes(&output.stdout);
            return Ok(Some(printed.trim_end_matches('\n').to_owned()));
        }

        let stderr = text::from_bytes(&output.stderr);
        let mut messages = NO_REPOSITORY.iter().chain(no.messages);
        match output.status.code() {
            Some(code) if no.codes.contains(&code) => Ok(None),
            Some(_) if messages.any(|message| stderr.contains(message)) => Ok(None),
            _ => Err(failed(question, &output)),
        }
    }

    /// The records of an answer. "No" is an empty list.
    pub fn list(&self, question: &[&str], no: MeansNo, separator: char) -> Result<Vec<String>> {
        let Some(listing) = self.answer(question, no)? else {
            return Ok(Vec::new());
        };
        Ok(listing
            .split_terminator(separator)
            .map(str::to_owned)
            .collect())
    }

    fn verify(&self, options: &[&str], revision: &str) -> Result<Option<String>> {
        let question = [
            &["rev-parse", "--quiet", "--verify"],
            options,
            &["--end-of-options", revision],
        ];
        let answer = self.answer(&question.concat(), MeansNo::for_revisions(&[revision]))?;
        Ok(answer.filter(|answer| !answer.is_empty()))
    }

    /// A path that `git rev-parse` gives for these options.
    pub fn path(&self, options: &[&str]) -> Result<Option<PathBuf>> {
        let question = [&["rev-parse", "--path-format=absolute"], options].concat();
        let answer = self.answer(&question, MeansNo::NOTHING)?;
        Ok(answer
            .filter(|path| !path.is_empty())
            .map(|path| text::to_path(&path)))
    }

    /// The object that `revision` names.
    pub fn resolve(&self, revision: &str) -> Result<Option<String>> {
        self.verify(&[], revision)
    }

    /// The ref that `revision` names, at the end of any symbolic refs.
    pub fn full_name(&self, revision: &str) -> Result<Option<String>> {
        self.verify(&["--symbolic-full-name"], revision)
    }

    /// Whether the commit `old` is `new` or one of its ancestors.
    pub fn leads_to(&self, old: &str, new: &str) -> Result<bool> {
        let question = ["merge-base", "--is-ancestor", "--end-of-options", old, new];
        let answer = self.answer(&question, MeansNo::for_revisions(&[old, new]))?;
        Ok(answer.is_some())
    }

    pub fn read_config(&self) -> Result<Config> {
        self.config_from(&[])
    }

    /// What the `includeIf "gitdir:…"` sections can bring in, whichever repository they turn out to match.
    pub fn conditional_config(&self) -> Result<Vec<ConfigEntry>> {
        let question = [
            "config",
            "-z",
            "--show-origin",
            "--type=path",
            "--get-regexp",
            r"^includeif\.gitdir.*\.path$",
        ];
        let fields = self.list(&question, MeansNo::code(&[1]), '\0')?;

        let mut entries = Vec::new();
        for pair in fields.chunks_exact(2) {
            let (Some(origin), Some((_, included))) =
                (pair[0].strip_prefix("file:"), pair[1].split_once('\n'))
            else {
                continue;
            };

            // git passes over an included file that is not there.
            let file = text::to_path(origin)
                .with_file_name("")
                .join(text::to_path(included));
            if file.exists() {
                let source = ["--includes", "--file", &text::from_os(file)];
                entries.extend(self.config_from(&source)?.0);
            }
        }
        Ok(entries)
    }

    fn config_from(&self, source: &[&str]) -> Result<Config> {
        let question = [&["config", "-z", "--list", "--show-scope"], source].concat();
        let fields = self.list(&question, MeansNo::NOTHING, '\0')?;

        let entry = |pair: &[String]| {
            let (key, value) = match pair[1].split_once('\n') {
                Some((key, value)) => (key, Some(value.to_owned())),
                None => (pair[1].as_str(), None),
            };
            ConfigEntry {
                scope: pair[0].clone(),
                key: key.to_owned(),
                value,
            }
        };
        Ok(Config(fields.chunks_exact(2).map(entry).collect()))
    }

    /// The URLs of a remote's name, or of a URL, after every rewrite.
    pub fn urls(&self, remote: &str, direction: Direction) -> Result<Vec<String>> {
        let urls = match direction {
            Direction::Fetch => {
                let question = ["ls-remote", "--get-url", "--", remote];
                self.list(&question, MeansNo::NOTHING, '\n')?
            }
            Direction::Push => self.push_urls(remote)?,
        };

        if urls.is_empty() {
            return Ok(vec![remote.to_owned()]);
        }
        Ok(urls)
    }

    fn push_urls(&self, remote: &str) -> Result<Vec<String>> {
        let question = ["remote", "get-url", "--push", "--all", "--", remote];
        let urls = self.list(&question, MeansNo::message(&["No such remote"]), '\n')?;
        if !urls.is_empty() {
            return Ok(urls);
        }

        // `get-url` sees neither a bare URL nor a remote that `-c` made, but `remote -v` lists both.
        let as_remote = format!("remote.agent-system.url={remote}");
        let listed = self.list(&["-c", &as_remote, "remote", "-v"], MeansNo::NOTHING, '\n')?;
        for name in [remote, "agent-system"] {
            let urls: Vec<String> = listed
                .iter()
                .filter_map(|line| line.strip_prefix(name)?.strip_prefix('\t'))
                .filter_map(|rest| rest.strip_suffix(" (push)"))
                .map(str::to_owned)
                .collect();
            if !urls.is_empty() {
                return Ok(urls);
            }
        }
        Ok(Vec::new())
    }

    /// Each worktree's directory, with the ref that it has checked out. The main one comes first.
    pub fn worktrees(&self) -> Result<Vec<(PathBuf, Option<String>)>> {
        let question = ["worktree", "list", "--porcelain", "-z"];

        let mut worktrees = Vec::new();
        for field in self.list(&question, MeansNo::NOTHING, '\0')? {
            if let Some(directory) = field.strip_prefix("worktree ") {
                worktrees.push((text::to_path(directory), None));
            } else if let (Some(branch), Some((_, checked_out))) =
                (field.strip_prefix("branch "), worktrees.last_mut())
            {
                *checked_out = Some(branch.to_owned());
            }
        }
        Ok(worktrees)
    }
}
