//! Landing a task. The merge is made without a work tree, so no step leaves half of one, and each can be run again.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::ExitStatus;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde::{Deserialize, Serialize};

use super::{Stage, Task, Tasks};
use crate::agent::{Agent, Choice};
use crate::context::Context;
use crate::failure::{AtPath, Failure, Result};
use crate::git::{self, Repo};
use crate::launch::{Launch, PreparedCommand};
use crate::model::Tool;
use crate::pipeline::{self, Agents, Authorized, Input, StdinOwner};
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Landed {
    /// The base has it.
    Pushed,
    /// Only the task's branch reached the repository.
    Partial,
    Failed,
}

/// How often the merge is made again because the base has moved in the meantime.
const ATTEMPTS: usize = 3;

/// Why the operator's repository did not take a push.
enum Rejection {
    /// A file there that is untracked or ignored would be overwritten.
    Collision(String),
    /// The branch has moved since it was fetched.
    NotFastForward(String),
    Other(String),
}

impl fmt::Display for Rejection {
    /// The cause, and its fix.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Collision(text) | Self::NotFastForward(text) | Self::Other(text)) = self;
        f.write_str(text)
    }
}

enum Merge {
    Commit(String),
    /// The first few files that conflict.
    Conflict(String),
}

struct Landing<'a> {
    tasks: &'a Tasks<'a>,
    context: &'a Context,
    agent: &'a Agent,
    task: &'a Task,
    clone: Repo,
    /// Held for the operator's repository, so that landings there take turns.
    lock: File,
}

impl Tasks<'_> {
    /// Records how it ended in `task`. Fails only where nothing was tried.
    pub fn land(&self, context: &Context, agent: &Agent, task: &mut Task) -> Result<()> {
        if task.state == Stage::Complete {
            return self.refuse_later_commits(task);
        }
        task.expect(
            Stage::Merging,
            &format!(
                "the operator approves it with `agent-system task advance {}`",
                task.slug
            ),
        )?;
        let lock = self
            .state
            .lock(&format!("locks/land-{}", &text::digest([&task.repo])[..16]))?;
        let landing = Landing {
            tasks: self,
            context,
            agent,
            task,
            clone: self.clone_of(task),
            lock,
        };
        let (outcome, message) = landing.run()?;
        task.state = if outcome == Landed::Pushed {
            Stage::Complete
        } else {
            Stage::Iterating
        };
        (task.outcome, task.message) = (Some(outcome), Some(message));
        self.save(task)
    }

    /// Landing again is harmless, but must not let anyone believe that newer work has landed too.
    fn refuse_later_commits(&self, task: &Task) -> Result<()> {
        if !text::to_path(&task.path).exists() {
            return Ok(());
        }

        let clone = self.clone_of(task);
        let Some(tip) = clone.resolve(&format!("refs/heads/{}", task.branch))? else {
            return Ok(());
        };
        if task.approved.as_ref() == Some(&tip)
            || clone.leads_to(&tip, &self.fetch_base(task, &clone)?)?
        {
            return Ok(());
        }

        let cause = format!(
            "the task {} is complete, and the commits that {} has gained since have not landed",
            task.slug, task.branch
        );
        Err(Failure::refused(cause).fix(format!(
            "start a task with another name, and in its clone run `git pull --no-rebase {} {}`",
            text::quoted(&task.path),
            task.branch
        )))
    }
}

/// What a new file at `path` would replace in the work tree at `top`: a file in the place of a directory above it, or
/// else whatever is at `path`.
fn obstacle_to<'a>(top: &Path, path: &'a str) -> Option<&'a str> {
    let look_at = |path: &str| top.join(text::to_path(path)).symlink_metadata().ok();
    let mut directories = path.match_indices('/').map(|(at, _)| &path[..at]);
    let above = directories.find(|above| look_at(above).is_some_and(|found| !found.is_dir()));
    above.or(look_at(path).map(|_| path))
}

/// `git`, whatever repository and language the caller's variables name.
fn in_clone(git: &PreparedCommand) -> Launch {
    let mut git = git::unlocated(&git.launch);
    git.set("LC_ALL", "C");
    git
}

impl Landing<'_> {
    fn run(&self) -> Result<(Landed, String)> {
        let Task {
            branch,
            base,
            repo,
            slug,
            ..
        } = self.task;
        let tip = self.task.tip(&self.clone)?;
        if self.task.approved.as_ref() != Some(&tip) {
            let message = format!(
                "{branch} has changed since it was approved; the operator approves it again with `agent-system task advance {slug}`"
            );
            return Ok((Landed::Failed, message));
        }
        let landed = (
            Landed::Pushed,
            format!("{branch} has landed on {base} in {repo}"),
        );

        let mut attempts = 0;
        loop {
            attempts += 1;
            let old = self.tasks.fetch_base(self.task, &self.clone)?;
            if self.clone.leads_to(&tip, &old)? {
                return Ok(landed);
            }

            if self.would_bring_back_commits(&old, &tip)? {
                let message = format!(
                    "{base} has lost commits since the approval, and landing would bring them back; the operator sees \
                     them with `agent-system task advance {slug}`, or the agent first rebases {branch} off them"
                );
                return Ok((Landed::Failed, message));
            }

            let merge = match self.merge(&old, &tip)? {
                Merge::Commit(merge) => merge,
                Merge::Conflict(files) => {
                    return Ok((Landed::Failed, self.conflict_message(&files)));
                }
            };
            if let Some(rejection) = self.push(&tip, branch)? {
                return Ok((
                    Landed::Failed,
                    format!("{branch} could not be pushed: {rejection}"),
                ));
            }

            let rejection = match self.ignored_collision(&old, &merge)? {
                None => self.push(&merge, base)?,
                collision => collision,
            };
            match rejection {
                None => return Ok(landed),
                Some(Rejection::NotFastForward(_)) if attempts < ATTEMPTS => {}
                Some(rejection) => return Ok((Landed::Partial, self.partial_message(&rejection))),
            }
        }
    }

    /// Whether the branch holds commits that were not shown because the base had them, and that it now lacks.
    fn would_bring_back_commits(&self, base: &str, tip: &str) -> Result<bool> {
        let Some(approved_base) = &self.task.approved_base else {
            return Ok(false);
        };

        let shared = self.clone.run(&["merge-base", approved_base, tip])?;
        Ok(!self.clone.leads_to(shared.trim_end(), base)?)
    }

    fn conflict_message(&self, files: &str) -> String {
        let Task {
            branch, base, repo, ..
        } = self.task;
        let clone = text::quoted(&self.task.path);

        format!(
            "{branch} has a conflict with {base} in {files}: in the clone, run `git merge origin/{base}`, resolve it, \
             commit, and have the task approved again; or, in {repo}, run `git fetch {clone} +{branch}:{branch}` and \
             `git merge {branch}`"
        )
    }

    fn partial_message(&self, rejection: &Rejection) -> String {
        let Task {
            branch, base, repo, ..
        } = self.task;
        let other_way = match rejection {
            // A merge by hand would overwrite an ignored file just as the push would have.
            Rejection::Collision(_) => "or, once it is moved, run",
            _ => "or run",
        };

        format!(
            "only {branch} was pushed, and not {base}: {rejection}, then advance and land the task again; \
             {other_way} `git merge {branch}` in {repo}"
        )
    }

    /// Takes git in the clone through the same steps as any call of the agent's, and hands that to `run`.
    fn as_agent<T>(&self, args: &[&str], run: impl FnOnce(Authorized) -> Result<T>) -> Result<T> {
        let args: Vec<String> = [&["-C", &self.task.path], args]
            .concat()
            .into_iter()
            .map(str::to_owned)
            .collect();
        let (agents, choice) = (Agents::new(), Choice::Exactly(self.task.agent.clone()));
        let input = Input::Command {
            tool: Tool::Git,
            args: &args,
            stdin: StdinOwner::SomeoneElse,
        };

        let call = pipeline::evaluate(self.context, &agents, &choice, input)?.into_only_call()?;
        run(call.authorize_landing(&self.task.slug)?)
    }

    /// `git commit-tree` takes no notice of `commit.gpgSign`, so it has to be told.
    fn signs(&self) -> Result<bool> {
        if self.agent.manifest.git.signing.is_some() {
            return Ok(true);
        }
        Ok(self.agent.operator_login().is_some()
            && self.clone.read_config()?.flag("commit.gpgsign") == Some(true))
    }

    fn merge(&self, base: &str, tip: &str) -> Result<Merge> {
        let args = [
            "--no-replace-objects",
            "merge-tree",
            "--write-tree",
            "--name-only",
            "--no-messages",
            "-z",
            base,
            tip,
        ];
        let output = self.clone.output(&args, "")?;
        let listing = text::from_bytes(&output.stdout);
        let (tree, conflicts) = listing
            .split_once('\0')
            .ok_or_else(|| git::failed(&args, &output))?;
        if !output.status.success() {
            return Ok(Merge::Conflict(text::some_of(
                &conflicts.split_terminator('\0').collect::<Vec<_>>(),
            )));
        }
        let message = format!(
            "Merge branch '{}' into {}",
            self.task.branch, self.task.base
        );
        let sign = if self.signs()? {
            "--gpg-sign"
        } else {
            "--no-gpg-sign"
        };
        let commit = [
            "commit-tree",
            sign,
            "-p",
            base,
            "-p",
            tip,
            "-m",
            &message,
            tree,
        ];
        let prepared = self.as_agent(&commit, |call| call.into_command())?;
        let committer = Repo {
            launch: in_clone(&prepared),
        };
        Ok(Merge::Commit(
            committer.run::<&str>(&[])?.trim_end().to_owned(),
        ))
    }

    /// The rejection, if `merge` would overwrite a file in the operator's checkout that git does not track. git refuses
    /// that for an untracked file, but overwrites an ignored one without a word.
    fn ignored_collision(&self, old: &str, merge: &str) -> Result<Option<Rejection>> {
        let wanted = Some(format!("refs/heads/{}", self.task.base));
        let worktrees = self
            .tasks
            .repo(text::to_path(&self.task.repo))
            .worktrees()?;
        let Some((top, _)) = worktrees.into_iter().find(|(_, branch)| *branch == wanted) else {
            return Ok(None);
        };
        let checkout = self.tasks.repo(&top);
        let added = self.clone.run(&[
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--no-renames",
            "--diff-filter=AT",
            old,
            merge,
        ])?;
        let in_the_way: BTreeSet<&str> = added
            .split_terminator('\0')
            .filter_map(|path| obstacle_to(&top, path))
            .collect();
        let question = ["--literal-pathspecs", "ls-files", "-z", "--others", "--"];
        for paths in Vec::from_iter(in_the_way).chunks(500) {
            let untracked = checkout.run(&[&question, paths].concat())?;
            if !untracked.is_empty() {
                let names: Vec<&str> = untracked.split_terminator('\0').collect();
                return Ok(Some(Rejection::Collision(format!(
                    "a colliding file that is untracked or ignored would be overwritten ({}); move it away",
                    text::some_of(&names)
                ))));
            }
        }
        Ok(None)
    }

    /// The operator's repository. git-lfs uploads to a path only if that is given as a URL.
    fn destination(&self) -> String {
        if !text::to_path(&self.task.path).join(".git/lfs").is_dir() {
            return self.task.repo.clone();
        }

        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/');
        let path = text::to_bytes(&self.task.repo);
        format!("file://{}", percent_encode(&path, ESCAPED))
    }

    /// Pushes `commit` to `branch` in the operator's repository. `None` if it went through.
    fn push(&self, commit: &str, branch: &str) -> Result<Option<Rejection>> {
        let refspec = format!("{commit}:refs/heads/{branch}");
        let push = [
            "push",
            "--porcelain",
            "--no-follow-tags",
            "--recurse-submodules=no",
            "--",
            &self.destination(),
            &refspec,
        ];
        let repo = text::to_path(&self.task.repo);
        let (status, said) = self.as_agent(&push, |call| {
            call.push_by(|git| self.run_to_its_end(&git).at("push to", &repo))
        })?;
        if status.code().is_none() {
            return Err(Failure::failed("the push was interrupted").fix("land the task again"));
        }
        Ok((!status.success()).then(|| self.rejection(&said, branch)))
    }

    /// Runs a push so that it finishes even if we are killed, since the receiver updates its files before its branch.
    /// It has its own process group, writes to a file, and holds the lock as its stdin. Returns how it ended and what
    /// it said.
    fn run_to_its_end(&self, push: &PreparedCommand) -> std::io::Result<(ExitStatus, String)> {
        let mut transcript = tempfile::tempfile()?;
        let mut command = in_clone(push).command();
        let status = command
            .process_group(0)
            .stdin(self.lock.try_clone()?)
            .stdout(transcript.try_clone()?)
            .stderr(transcript.try_clone()?)
            .status()?;
        let mut said = Vec::new();
        transcript.rewind()?;
        transcript.read_to_end(&mut said)?;
        Ok((status, text::from_bytes(&said)))
    }

    /// The cause of a failed push, from what git `said`. git tells the causes apart only in words. They are not
    /// translated, since it runs with `LC_ALL=C`.
    fn rejection(&self, said: &str, branch: &str) -> Rejection {
        let says = |marks: &[&str]| marks.iter().any(|mark| said.contains(mark));

        if says(&["currently checked out"]) {
            let repo = text::quoted(&self.task.repo);
            return Rejection::Other(format!(
                "that branch is checked out there; run `agent-system task adopt {repo}` or check out another"
            ));
        }
        if says(&[
            "has unstaged changes",
            "has staged changes",
            "Up-to-date check failed",
        ]) {
            return Rejection::Other(
                "the work tree there has uncommitted changes; commit or stash them".to_owned(),
            );
        }
        if says(&["Could not update working tree"]) {
            return Rejection::Collision(
                "a colliding file there is untracked; move it away".to_owned(),
            );
        }
        if says(&["exists; cannot create", "refname conflict"]) {
            return Rejection::Other(
                "another branch there has a name that git cannot keep beside it, as `a` beside `a/b`; rename that one \
                 with `git branch -m`"
                    .to_owned(),
            );
        }
        // The last two are for a branch that moves during the push.
        if says(&[
            "non-fast-forward",
            "fetch first",
            "but expected",
            "incorrect old value",
        ]) {
            return Rejection::NotFastForward(format!(
                "it is not a fast-forward of the {branch} that is there; in the clone, run `git pull --no-rebase origin {}`",
                text::quoted(branch)
            ));
        }

        let is_complaint = |line: &&str| {
            ["!", "remote:", "fatal:", "error:"]
                .iter()
                .any(|it| line.starts_with(it))
        };
        let complaints: Vec<&str> = said.lines().filter(is_complaint).take(3).collect();
        let complaints = text::shortened(&complaints.join("; "), 400);
        Rejection::Other(format!(
            "the repository refused it ({complaints}); mend that"
        ))
    }
}
