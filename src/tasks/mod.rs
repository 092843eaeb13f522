//! Local tasks: the agent works in a throwaway clone, the operator reviews, and the result lands in their repository.
//!
//! `planning -> iterating -> merging -> complete`, and `dropped` from any of them.

mod dropping;
mod land;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

pub use land::Landed;
use manifest_schema::Id;
use serde::{Deserialize, Serialize};

use crate::agent::{Agent, Reference, workspaces};
use crate::failure::{AtPath, Failure, Result};
use crate::git::{MeansNo, Repo};
use crate::launch::Launch;
use crate::model::Location;
use crate::state::{Links, State, read_user_file};
use crate::url;
use crate::{context, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Planning,
    Iterating,
    Merging,
    Complete,
    Dropped,
}

impl std::fmt::Display for Stage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Task {
    pub slug: String,
    pub state: Stage,
    pub agent: Reference,
    /// The operator's repository.
    pub repo: String,
    pub path: String,
    pub plan: String,
    pub branch: String,
    pub base: String,
    /// The commit that the operator approved.
    pub approved: Option<String>,
    /// Where the base stood then. Release 0.1.0 did not record it.
    #[serde(default)]
    pub approved_base: Option<String>,
    /// How the latest landing ended, and why.
    pub outcome: Option<Landed>,
    pub message: Option<String>,
}

const MAX_PLAN_BYTES: usize = 1024 * 1024;

/// What is put before the operator.
pub struct Review {
    pub shown: String,
    /// `None` for a plan.
    diff: Option<Diff>,
}

/// The two commits that a diff was made from.
struct Diff {
    base: String,
    tip: String,
}

impl Review {
    pub fn subject(&self) -> &'static str {
        if self.diff.is_some() { "diff" } else { "plan" }
    }
}

pub struct Tasks<'a> {
    pub state: &'a State,
    pub git: Launch,
}

fn record_name(slug: &str) -> String {
    format!("tasks/{slug}/task.json")
}

impl Task {
    fn expect(&self, stage: Stage, fix: &str) -> Result<()> {
        if self.state == stage {
            Ok(())
        } else {
            Err(Failure::refused(format!(
                "the task {} is {}, not {stage}",
                self.slug, self.state
            ))
            .fix(fix))
        }
    }

    fn tip(&self, clone: &Repo) -> Result<String> {
        clone
            .resolve(&format!("refs/heads/{}", self.branch))?
            .ok_or_else(|| Failure::failed(format!("{} has no branch {}", self.path, self.branch)))
    }
}

impl Tasks<'_> {
    /// git in a repository, able to reach only local remotes.
    fn repo(&self, folder: impl Into<PathBuf>) -> Repo {
        let mut repo = Repo::new(&self.git, &Location::at(folder));
        repo.launch.set("GIT_ALLOW_PROTOCOL", "file");
        repo
    }

    fn clone_of(&self, task: &Task) -> Repo {
        self.repo(text::to_path(&task.path))
    }

    pub fn list(&self) -> Vec<Task> {
        self.state
            .names("tasks")
            .iter()
            .filter_map(|slug| self.state.read(&record_name(slug)).ok()?)
            .collect()
    }

    fn lock(&self, slug: &str) -> Result<File> {
        slug.parse::<Id>()
            .map_err(|problem| Failure::usage(format!("that is no name for a task: {problem}")))?;
        self.state.lock(&format!("locks/task-{slug}"))
    }

    /// The task, which stays locked for as long as the file is kept.
    pub fn open(&self, slug: &str) -> Result<(Task, File)> {
        let lock = self.lock(slug)?;
        let missing = || {
            Failure::failed(format!("there is no task {slug}"))
                .fix("`agent-system task list` lists them")
        };
        Ok((
            self.state.read(&record_name(slug))?.ok_or_else(missing)?,
            lock,
        ))
    }

    fn save(&self, task: &Task) -> Result<()> {
        self.state.write(&record_name(&task.slug), task)
    }

    /// The top of the local repository at `path`.
    fn local_repository(&self, path: &str) -> Result<String> {
        if !url::is_local(path) && !text::to_path(path).exists() {
            return Err(
                Failure::refused("tasks land only in a repository on this machine").hint(
                    "instead",
                    "push a branch and open a pull request: gh pr create",
                ),
            );
        }
        let repo = self.repo(text::to_path(path.trim_start_matches("file://")));
        let top = match repo.answer(&["rev-parse", "--show-toplevel"], MeansNo::NOTHING)? {
            None => repo.answer(&["rev-parse", "--absolute-git-dir"], MeansNo::NOTHING)?,
            top => top,
        };
        top.ok_or_else(|| Failure::failed(format!("{path} is not a git repository")))
    }

    /// Lets a landing update the checked-out branch. Returns the setting, and whether this call made it.
    pub fn adopt(&self, path: &str) -> Result<(String, bool)> {
        const KEY: &str = "receive.denyCurrentBranch";
        let repo = self.repo(text::to_path(&self.local_repository(path)?));
        match repo.answer(&["config", "--get", KEY], MeansNo::code(&[1]))? {
            Some(value) => Ok((value, false)),
            None => repo
                .run(&["config", "--local", KEY, "updateInstead"])
                .map(|_| ("updateInstead".to_owned(), true)),
        }
    }

    /// Where an ended task's files go, out of the way of the next task of that name.
    fn directory_for_ended(&self, slug: &str) -> Result<PathBuf> {
        Ok(self.state.folder("ended-tasks")?.join(format!(
            "{slug}-{}-{}",
            context::now(),
            context::random_hex(2)?
        )))
    }

    pub fn start(&self, agent: &Agent, slug: &str, path: &str) -> Result<Task> {
        let _lock = self.lock(slug)?;
        let origin = self.local_repository(path)?;
        let directory = self.empty_directory(slug)?;

        let clone = directory.join("clone");
        self.repo(&directory).run(&[
            "clone", "--quiet", "--origin", "origin", "--", &origin, "clone",
        ])?;
        let base = self.base_branch(&clone, &origin)?;
        let branch = format!("agent-system/{slug}");
        self.set_up_clone(&clone, &origin, &branch)?;

        let reference = agent.reference().unwrap_or(Reference::Default);
        workspaces::claim(self.state, &clone, reference.clone(), None)?;
        self.state
            .write_bytes(&format!("tasks/{slug}/plan.md"), b"")?;

        let task = Task {
            slug: slug.to_owned(),
            state: Stage::Planning,
            agent: reference,
            repo: origin,
            path: text::from_os(clone),
            plan: text::from_os(directory.join("plan.md")),
            branch,
            base,
            approved: None,
            approved_base: None,
            outcome: None,
            message: None,
        };
        self.save(&task)?;
        Ok(task)
    }

    /// The directory for a new task. Fails if a task of that name is still going on.
    fn empty_directory(&self, slug: &str) -> Result<PathBuf> {
        let name = format!("tasks/{slug}");
        let directory = self.state.folder(&name)?;
        let directory = directory.canonicalize().at("read", &directory)?;

        match self
            .state
            .read::<Task>(&record_name(slug))?
            .map(|task| task.state)
        {
            // Its clone may be all that holds its commits.
            Some(Stage::Complete | Stage::Dropped) => {
                fs::rename(&directory, self.directory_for_ended(slug)?).at("move", &directory)?;
                self.state.folder(&name)?;
            }
            Some(stage) => {
                let cause = format!("the task {slug} is already {stage}");
                return Err(Failure::failed(cause).fix("choose another name, or drop it"));
            }
            // A start that was killed can have left half a clone, with no work in it.
            None => drop(fs::remove_dir_all(directory.join("clone"))),
        }
        Ok(directory)
    }

    fn base_branch(&self, clone: &Path, origin: &str) -> Result<String> {
        let question = ["symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"];
        let head = self.repo(clone).answer(&question, MeansNo::code(&[1]))?;

        match head
            .as_deref()
            .and_then(|it| it.strip_prefix("refs/remotes/origin/"))
        {
            Some(branch) => Ok(branch.to_owned()),
            None => {
                let cause =
                    format!("{origin} has no base branch: its HEAD is detached or has no commit");
                Err(Failure::failed(cause).fix("check a branch out there"))
            }
        }
    }

    fn set_up_clone(&self, clone: &Path, origin: &str, branch: &str) -> Result<()> {
        let repo = self.repo(clone);
        repo.run(&["checkout", "--quiet", "--no-track", "-B", branch])?;
        // Work reaches the operator's repository only through review.
        repo.run(&[
            "config",
            "remote.origin.pushurl",
            "/use-agent-system-task-land",
        ])?;

        let operators = self.repo(text::to_path(origin));
        for key in ["user.name", "user.email"] {
            if let Some(value) =
                operators.answer(&["config", "--local", key], MeansNo::code(&[1]))?
            {
                repo.run(&["config", "--", key, &value])?;
            }
        }
        Ok(())
    }

    /// What the operator has to approve next: the plan, or the diff.
    pub fn review(&self, task: &Task) -> Result<Review> {
        match task.state {
            Stage::Planning => {
                let plan = text::to_path(&task.plan);
                let written =
                    read_user_file(&plan, MAX_PLAN_BYTES, Links::Refuse).at("read", &plan)?;
                let shown = if written.trim().is_empty() {
                    "(no plan was written)\n".to_owned()
                } else {
                    written
                };
                Ok(Review { shown, diff: None })
            }
            Stage::Iterating | Stage::Merging => {
                let clone = self.clone_of(task);
                let tip = task.tip(&clone)?;
                if task.state == Stage::Merging && task.approved.as_ref() == Some(&tip) {
                    return Err(Failure::failed(format!(
                        "the task {} is already approved",
                        task.slug
                    ))
                    .fix(format!("run `agent-system task land {}`", task.slug)));
                }
                let base = self.fetch_base(task, &clone)?;
                Ok(Review {
                    shown: self.diff(task, &clone, &base, &tip)?,
                    diff: Some(Diff { base, tip }),
                })
            }
            ended => Err(Failure::failed(format!(
                "the task {} is {ended}",
                task.slug
            ))),
        }
    }

    /// Moves the task on. What is approved is the commit that was shown, whatever the branch has become since.
    pub fn approve(&self, task: &mut Task, review: &Review) -> Result<()> {
        match &review.diff {
            None => task.state = Stage::Iterating,
            Some(Diff { base, tip }) => {
                task.state = Stage::Merging;
                task.approved = Some(tip.clone());
                task.approved_base = Some(base.clone());
            }
        }
        self.save(task)
    }

    /// The base as it is now in the operator's repository. The clone's own refs and remote are the agent's to change.
    fn fetch_base(&self, task: &Task, clone: &Repo) -> Result<String> {
        let tracking = format!("refs/remotes/origin/{}", task.base);
        clone.run(&[
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-recurse-submodules",
            "--",
            &task.repo,
            &format!("+refs/heads/{}:{tracking}", task.base),
        ])?;
        clone
            .resolve(&tracking)?
            .ok_or_else(|| Failure::failed(format!("{} has no branch {}", task.repo, task.base)))
    }

    fn diff(&self, task: &Task, clone: &Repo, base: &str, tip: &str) -> Result<String> {
        let plain = [
            "--no-replace-objects",
            "-c",
            "core.attributesFile=/dev/null",
        ];
        let range = format!("{base}..{tip}");
        let log = ["log", "--no-color", "--no-show-signature", "--format=%h %s"];
        let commits = clone.run(&[&plain[..], &log, &[&range, "--"]].concat())?;
        if commits.is_empty() && task.approved.as_deref() != Some(tip) {
            return Err(
                Failure::failed(format!("{} has no commit to review", task.branch))
                    .fix(format!("commit the work in {}", task.path)),
            );
        }
        // No setting or attribute of the clone's may hide a change from the reviewer.
        let options = [
            "diff-tree",
            "--patch",
            "--stat",
            "--text",
            "--no-color",
            "--no-ext-diff",
            "--no-textconv",
            "--ignore-submodules=none",
            "--merge-base",
        ];
        let diff = clone.run(&[&plain[..], &options, &[base, tip]].concat())?;
        let mut shown = format!("{commits}\n{diff}");
        if !clone.run(&["status", "--porcelain"])?.is_empty() {
            shown += "\nThe clone also has uncommitted changes, which will not land.\n";
        }
        Ok(shown)
    }
}
