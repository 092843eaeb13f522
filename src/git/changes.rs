//! The changes that an undo has git make. They run no hook.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use super::history::{STREAMING, terminated};
use super::{Blob, Head, Repo, STASH, Staging, StashEntry, failed};
use crate::failure::Result;
use crate::text;

pub(super) const REASON: &str = "agent-system undo";

impl Repo {
    /// Adds the objects of a pack that the repository lacks.
    pub fn unpack(&self, pack: File) -> Result<()> {
        let args = [STREAMING, &["unpack-objects", "-q"]].concat();
        self.checked(&args, self.command(&args).stdin(pack).output())
    }

    /// The same repository with an index of its own at `path`, which has `blobs` on top of the commit `base`.
    pub fn with_temporary_index(
        &self,
        path: &Path,
        base: Option<&str>,
        blobs: &[(&str, Blob)],
    ) -> Result<Self> {
        let mut repo = self.clone();
        repo.launch.set_path("GIT_INDEX_FILE", path);
        for setting in [
            "core.splitIndex=false",
            "core.sparseCheckout=false",
            "index.sparse=false",
        ] {
            repo.launch.args.extend(["-c", setting].map(str::to_owned));
        }

        if let Some(base) = base {
            repo.run(&["read-tree", base])?;
        }
        let entries = blobs
            .iter()
            .map(|(path, blob)| format!("{} {}\t{path}", blob.mode, blob.object));
        repo.feed(
            &["update-index", "-z", "--index-info"],
            &terminated(entries, '\0'),
        )?;
        Ok(repo)
    }

    /// Writes the index's files below `directory`, through their filters. One whose blob is missing is left out.
    pub fn check_out_into(&self, directory: &Path) -> Result<()> {
        let prefix = format!("--prefix={}/", text::from_os(directory));
        let mut repo = self.clone();
        if !self
            .launch
            .args
            .iter()
            .any(|arg| arg.starts_with("--work-tree"))
        {
            repo.launch
                .args
                .push(format!("--work-tree={}", text::from_os(directory)));
        }
        repo.output(&["checkout-index", "--quiet", "--all", &prefix], "")
            .map(drop)
    }

    /// The three texts as one, if `ours` and `theirs` change different lines of `base`.
    pub fn merged(&self, ours: &Path, base: &Path, theirs: &Path) -> Result<Option<Vec<u8>>> {
        let [ours, base, theirs] = [ours, base, theirs].map(text::from_os);
        let output = self.output(
            &["merge-file", "--stdout", "--quiet", &ours, &base, &theirs],
            "",
        )?;
        Ok(output.status.success().then_some(output.stdout))
    }

    /// Gives each path these entries and flags. `id_length` is that of the repository's object ids.
    pub fn stage(&self, paths: &BTreeMap<String, Staging>, id_length: usize) -> Result<()> {
        // An index that is both split and sparse comes out unreadable from git 2.39.
        let mut repo = self.clone();
        repo.launch
            .args
            .extend(["-c", "index.sparse=false"].map(str::to_owned));

        let null = "0".repeat(id_length);
        let mut lines: Vec<String> = paths
            .keys()
            .map(|path| format!("0 {null}\t{path}"))
            .collect();
        for (path, staging) in paths.iter().filter(|(_, it)| !it.intent_to_add) {
            lines.extend(
                staging
                    .entries
                    .iter()
                    .map(|entry| format!("{entry}\t{path}")),
            );
        }
        repo.feed(
            &["update-index", "-z", "--index-info"],
            &terminated(lines, '\0'),
        )?;

        let having = |flag: fn(&Staging) -> bool| {
            terminated(
                paths
                    .iter()
                    .filter(|(_, it)| flag(it))
                    .map(|(path, _)| path),
                '\0',
            )
        };
        let from_stdin = ["--pathspec-from-file=-", "--pathspec-file-nul"];
        let intend = [
            &[
                "--literal-pathspecs",
                "add",
                "--intent-to-add",
                "--force",
                "--sparse",
            ],
            &from_stdin[..],
        ];
        let intended = having(|it| it.intent_to_add);
        if !intended.is_empty() {
            // This fails for a file that is not there, which then holds nothing to intend.
            repo.output(&intend.concat(), &intended)?;
        }
        for (option, flagged) in [
            ("--assume-unchanged", having(|it| it.assume_unchanged)),
            ("--skip-worktree", having(|it| it.skip_worktree)),
        ] {
            if !flagged.is_empty() {
                repo.feed(&["update-index", option, "-z", "--stdin"], &flagged)?;
            }
        }
        Ok(())
    }

    /// Has git note the times of the files that have come back, so that it need not read them again and again.
    pub fn refresh_index(&self) -> Result<()> {
        let options = [
            "-q",
            "--unmerged",
            "--ignore-missing",
            "--ignore-submodules",
            "--refresh",
        ];
        self.output(
            &[&["-c", "index.sparse=false", "update-index"], &options[..]].concat(),
            "",
        )
        .map(drop)
    }

    /// Moves each ref from its first value to its second, and fails if it no longer has the first.
    pub fn move_refs(
        &self,
        moves: &BTreeMap<String, (Option<String>, Option<String>)>,
    ) -> Result<()> {
        let (mut deletions, mut others) = (String::new(), String::new());
        for (name, values) in moves {
            match values {
                (Some(old), None) => deletions += &format!("delete {name}\0{old}\0"),
                (Some(old), Some(new)) => others += &format!("update {name}\0{new}\0{old}\0"),
                (None, Some(new)) => others += &format!("create {name}\0{new}\0"),
                (None, None) => {}
            }
        }

        // In one transaction, git cannot put `a/b` where `a` was.
        for commands in [deletions, others].iter().filter(|it| !it.is_empty()) {
            self.feed(
                &["update-ref", "--no-deref", "-m", REASON, "-z", "--stdin"],
                commands,
            )?;
        }
        Ok(())
    }

    pub fn move_head(&self, head: &Head) -> Result<()> {
        match (&head.branch, &head.commit) {
            (Some(branch), _) => self
                .run(&["symbolic-ref", "-m", REASON, "HEAD", branch])
                .map(drop),
            (None, Some(commit)) => self
                .run(&["update-ref", "--no-deref", "-m", REASON, "HEAD", commit])
                .map(drop),
            (None, None) => Ok(()),
        }
    }

    /// Makes the stash `wanted` instead of `now`, both oldest first. The new entries are added before the old ones are
    /// dropped, so that a kill in between loses none.
    pub fn rewrite_stash(&self, now: &[StashEntry], wanted: &[StashEntry]) -> Result<()> {
        let shared = now
            .iter()
            .zip(wanted)
            .take_while(|(one, other)| one == other)
            .count();
        // A ref whose entries have all expired is still there, and git would note no new entry for its commit.
        if wanted.is_empty() || now.is_empty() {
            self.run(&["update-ref", "-d", STASH])?;
        }
        if wanted.is_empty() {
            return Ok(());
        }

        let mut dropped: Vec<usize> = (shared..now.len()).collect();
        let (mut length, mut newest) = (now.len(), now.last());
        for entry in &wanted[shared..] {
            // git notes no entry for a commit that the ref has already, so another goes in between.
            if newest.is_some_and(|newest| newest.commit == entry.commit) {
                self.push_on_stash(&format!("{}^", entry.commit), entry)?;
                dropped.push(length);
                length += 1;
            }
            self.push_on_stash(&entry.commit, entry)?;
            (length, newest) = (length + 1, Some(entry));
        }

        for position in dropped.into_iter().rev() {
            length -= 1;
            let entry = format!("{STASH}@{{{}}}", length - position);
            self.run(&["reflog", "delete", "--updateref", "--rewrite", &entry])?;
        }
        Ok(())
    }

    fn push_on_stash(&self, commit: &str, like: &StashEntry) -> Result<()> {
        let mut repo = self.clone();
        repo.launch.set("GIT_COMMITTER_NAME", &like.name);
        repo.launch.set("GIT_COMMITTER_EMAIL", &like.email);
        repo.launch
            .set("GIT_COMMITTER_DATE", format!("@{}", like.date));
        let message = if like.message.is_empty() {
            REASON
        } else {
            &like.message
        };
        repo.run(&[
            "update-ref",
            "--create-reflog",
            "-m",
            message,
            STASH,
            commit,
        ])
        .map(drop)
    }

    /// Gives a key of the repository's own configuration these values.
    pub fn configure(&self, key: &str, values: &[String]) -> Result<()> {
        let unset = ["config", "--local", "--unset-all", "--", key];
        let output = self.output(&unset, "")?;
        // 5 says that it was not set.
        if !matches!(output.status.code(), Some(0 | 5)) {
            return Err(failed(&unset, &output));
        }
        for value in values {
            self.run(&["config", "--local", "--add", "--", key, value])?;
        }
        Ok(())
    }

    /// Checks a linked worktree out at `top`, detached at `commit`.
    pub fn add_worktree(&self, top: &str, commit: &str) -> Result<()> {
        self.run(&["worktree", "add", "--force", "--detach", "--", top, commit])
            .map(drop)
    }

    /// Fills the work tree and the index from HEAD.
    pub fn check_out_head(&self) -> Result<()> {
        self.run(&["read-tree", "--reset", "-u", "HEAD"]).map(drop)
    }

    /// Registers the submodule at `path` again. After `git rm` there is none to register, and nothing happens.
    pub fn register_submodule(&self, path: &str) -> Result<()> {
        self.output(&["submodule", "--quiet", "init", "--", path], "")
            .map(drop)
    }
}
