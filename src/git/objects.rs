//! The objects that a push would send, as a stream.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use super::{MeansNo, RealFacts, Repo, failed};
use crate::classify::is_computed;
use crate::classify::outgoing::PushedCommits;
use crate::failure::{Failure, Result};
use crate::text;

const BUFFER_BYTES: usize = 64 * 1024;
/// How many of the commits where a push joins the remote's history are searched for a text.
const MAX_BASES: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ObjectKind {
    Commit,
    Tag,
    Tree,
    Blob,
}

#[derive(Debug, Clone)]
pub struct Object {
    pub id: String,
    pub kind: ObjectKind,
    pub size: u64,
    /// The first path that has it, or a tag's name.
    pub path: String,
}

pub struct CommitAndParent {
    pub commit: String,
    pub parent: Option<String>,
}

pub struct PushedObjects {
    repo: Repo,
    /// What tells `git rev-list` of the revisions that patterns name.
    options: Vec<String>,
    /// The other revisions, a line each. There can be too many for a command line.
    input: String,
    filter: &'static str,
}

impl PushedObjects {
    /// `None` if there is nothing to look at: git will only fail, or the shell has yet to say what is pushed.
    pub fn of(facts: &RealFacts, pushed: &PushedCommits) -> Result<Option<Self>> {
        let mut repo = facts.repo(&pushed.location)?;
        // A push sends the real objects.
        repo.launch.set("GIT_NO_REPLACE_OBJECTS", "1");
        // Our own pathspecs name the top of the work tree by magic.
        repo.launch.unset("GIT_LITERAL_PATHSPECS");

        let mut sources = pushed.sources.clone();
        sources.retain(|it| !is_computed(it));
        if sources.is_empty() || pushed.location.is_computed() {
            return Ok(None);
        }
        if pushed.follows_tags {
            sources.extend(tags_that_follow(&repo, &sources)?);
        }

        let (patterns, named): (Vec<String>, Vec<String>) =
            sources.into_iter().partition(|it| it.contains('*'));
        let mut options = vec!["--ignore-missing".to_owned(), "--not".to_owned()];
        options.extend(pushed.remotes.iter().map(|it| format!("--remotes={it}")));
        options.push("--not".to_owned());
        options.extend(patterns.iter().map(|pattern| format!("--glob={pattern}")));
        options.extend(["--stdin", "--"].map(str::to_owned));

        // git would read anything else as an option, or as the end. Nor could it push that.
        let is_revision =
            |it: &&String| !it.is_empty() && !it.starts_with('-') && !it.contains('\n');
        let wanted = named.iter().filter(is_revision).map(|it| format!("{it}\n"));
        let had = pushed.remote_tips.iter().map(|tip| format!("^{tip}\n"));
        Ok(Some(Self {
            repo,
            options,
            input: wanted.chain(had).collect(),
            filter: "--no-filter",
        }))
    }

    pub fn only_commits_and_tags(self) -> Self {
        Self {
            filter: "--filter=tree:0",
            ..self
        }
    }

    fn over_revisions<'a>(&'a self, command: &[&'a str]) -> Vec<&'a str> {
        let options = self.options.iter().map(String::as_str);
        command.iter().copied().chain(options).collect()
    }

    /// The same for the same objects, however they were named. This reads no content.
    pub fn digest(&self) -> Result<String> {
        let listing = self.repo.feed(&self.listing(), &self.input)?;
        let ids = listing.lines().filter_map(|line| line.split(' ').next());
        Ok(digest_of(ids.map(str::to_owned).collect()))
    }

    fn listing(&self) -> Vec<&str> {
        // What a partial clone lacks came from a remote, and was not made here.
        self.over_revisions(&["rev-list", "--objects", "--missing=allow-any", self.filter])
    }

    /// Hands each object and its content to `visit`, newest first, until that returns `false`.
    pub fn read(
        &self,
        mut visit: impl FnMut(&Object, &mut dyn BufRead) -> io::Result<bool>,
    ) -> Result<()> {
        self.stream("--batch", |object, output| {
            let mut content = output.take(object.size);
            if !visit(object, &mut content)? {
                return Ok(false);
            }

            // A line break follows the content.
            let rest = content.limit() + 1;
            io::copy(&mut output.take(rest), &mut io::sink())?;
            Ok(true)
        })
    }

    /// Whether they hold more than `limit` bytes together. This reads no content.
    pub fn exceed(&self, limit: u64) -> Result<bool> {
        let mut total: u64 = 0;
        self.stream("--batch-check", |object, _| {
            total = total.saturating_add(object.size);
            Ok(total <= limit)
        })?;
        Ok(total > limit)
    }

    /// `git rev-list --objects | git cat-file MODE`
    fn stream(
        &self,
        mode: &str,
        mut visit: impl FnMut(&Object, &mut dyn BufRead) -> io::Result<bool>,
    ) -> Result<()> {
        let cannot_run = |error: io::Error| self.repo.launch.cannot_run(&error);
        let list = self.listing();
        let format = format!("{mode}=%(objectname) %(objecttype) %(objectsize) %(rest)");
        let print = ["cat-file", "--buffer", &format];

        let (listing, to_listing) = io::pipe().map_err(cannot_run)?;
        let (output, to_output) = io::pipe().map_err(cannot_run)?;
        let spawn = |args: &[&str], stdin: Stdio, stdout: Stdio| -> io::Result<Child> {
            let mut command = self.repo.command(args);
            command
                .stdin(stdin)
                .stdout(stdout)
                .stderr(Stdio::null())
                .spawn()
        };
        let mut lister = spawn(&list, Stdio::piped(), to_listing.into()).map_err(cannot_run)?;
        let mut printer = spawn(&print, listing.into(), to_output.into()).map_err(cannot_run)?;

        // git reads all of this before it prints. If it has ended instead, its status says so below.
        if let Some(mut stdin) = lister.stdin.take() {
            let _ = stdin.write_all(&text::to_bytes(&self.input));
        }

        // Once `output` is closed, both end by themselves.
        let is_whole = visit_all(BufReader::with_capacity(BUFFER_BYTES, output), &mut visit);
        let printed = printer.wait().map_err(cannot_run)?;
        let listed = lister.wait().map_err(cannot_run)?;

        match is_whole {
            Err(error) => Err(Failure::failed(format!("git cat-file failed: {error}"))),
            Ok(false) => Ok(()),
            // Where there is no repository, git will push nothing.
            Ok(true) if !listed.success() => match self
                .repo
                .answer(&["rev-parse", "--git-dir"], MeansNo::NOTHING)?
            {
                None => Ok(()),
                // Asked again, it gives its reason.
                Some(_) => Err(failed(&list, &self.repo.output(&list, &self.input)?)),
            },
            Ok(true) if !printed.success() => {
                Err(Failure::failed(format!("git cat-file failed: {printed}")))
            }
            Ok(true) => Ok(()),
        }
    }

    pub fn lfs_store(&self) -> Result<PathBuf> {
        super::lfs::store(&self.repo)
    }

    /// The oldest of the pushed commits that has `object`. `None` for a tag, and for what only a merge has brought in.
    pub fn commit_with(&self, object: &Object) -> Result<Option<CommitAndParent>> {
        let find = format!("--find-object={}", object.id);
        let log = [
            "log",
            "--no-show-signature",
            "--no-patch",
            "--format=%T %h %p",
        ];
        // git finds an object by the changes to it, and the top tree is in none.
        let is_top_tree = object.kind == ObjectKind::Tree && object.path.is_empty();
        let question = match object.kind {
            ObjectKind::Tag => return Ok(None),
            ObjectKind::Commit => [&log[..], &["--max-count=1", &object.id, "--"]].concat(),
            _ if is_top_tree => self.over_revisions(&log),
            _ => self.over_revisions(&[&log[..], &["--root", "-t", &find]].concat()),
        };

        let listing = self.repo.feed(&question, &self.input)?;
        let oldest = listing
            .lines()
            .rfind(|line| !is_top_tree || line.starts_with(&object.id));
        let mut ids = oldest
            .into_iter()
            .flat_map(|line| line.split_whitespace().skip(1));
        Ok(ids.next().map(|commit| CommitAndParent {
            commit: commit.to_owned(),
            parent: ids.next().map(str::to_owned),
        }))
    }

    /// Whether a file that the remote has already, in a commit that the push builds on, holds every line of `text`.
    pub fn remote_has(&self, text: &str) -> Result<bool> {
        let question = self.over_revisions(&["rev-list", "--boundary"]);
        let commits = self.repo.feed(&question, &self.input)?;
        let bases = commits.lines().filter_map(|it| it.strip_prefix('-'));
        let bases: Vec<&str> = bases.take(MAX_BASES).collect();
        self.repo.holds_text(&bases, text)
    }
}

/// See [`PushedObjects::digest`].
pub fn digest_of(mut ids: Vec<String>) -> String {
    ids.sort_unstable();
    text::digest(ids)
}

impl Repo {
    /// Whether a file in one of `commits` holds every line of `text`.
    pub fn holds_text(&self, commits: &[&str], text: &str) -> Result<bool> {
        if commits.is_empty() {
            return Ok(false);
        }

        // On stdin, to keep it out of process lists.
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let patterns = lines.collect::<Vec<_>>().join("\n");
        let search = [
            "grep",
            "--quiet",
            "--fixed-strings",
            "--all-match",
            "--no-recurse-submodules",
            "-f",
            "-",
        ];
        let question = [&search[..], commits, &["--", ":/"]].concat();

        let output = self.output(&question, &patterns)?;
        match output.status.code() {
            Some(code @ (0 | 1)) => Ok(code == 0),
            _ => Err(failed(&question, &output)),
        }
    }
}

fn tags_that_follow(repo: &Repo, sources: &[String]) -> Result<Vec<String>> {
    // `--merged` takes no pattern. Where all branches are pushed, nearly every tag follows.
    if sources.iter().any(|it| it.contains('*')) {
        return Ok(vec!["refs/tags/*".to_owned()]);
    }

    let merged: Vec<String> = sources.iter().map(|it| format!("--merged={it}")).collect();
    let mut question = vec!["for-each-ref", "--format=%(objectname)"];
    question.extend(merged.iter().map(String::as_str));
    question.push("refs/tags");
    repo.list(
        &question,
        MeansNo::message(&["malformed object name"]),
        '\n',
    )
}

/// Returns whether `visit` wanted them all.
fn visit_all(
    mut output: impl BufRead,
    visit: &mut impl FnMut(&Object, &mut dyn BufRead) -> io::Result<bool>,
) -> io::Result<bool> {
    let mut line = Vec::new();
    while output.read_until(b'\n', &mut line)? > 0 {
        let object = parse_header(&text::from_bytes(&line));
        let object = object.ok_or_else(|| io::Error::other("an object cannot be read"))?;
        if !visit(&object, &mut output)? {
            return Ok(false);
        }
        line.clear();
    }
    Ok(true)
}

fn parse_header(line: &str) -> Option<Object> {
    let mut fields = line.trim_end_matches('\n').splitn(4, ' ');
    Some(Object {
        id: fields.next()?.to_owned(),
        kind: match fields.next()? {
            "commit" => ObjectKind::Commit,
            "tag" => ObjectKind::Tag,
            "tree" => ObjectKind::Tree,
            "blob" => ObjectKind::Blob,
            _ => return None,
        },
        size: fields.next()?.parse().ok()?,
        path: fields.next()?.to_owned(),
    })
}
