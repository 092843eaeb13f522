//! Answers the classifiers' questions from the real git and the file system.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::authored::Noted;
use super::remembered::Remembered;
use super::{Hints, MeansNo, Repo, Repository};
use crate::agent::declaration::{Declaration, email_without_secrets};
use crate::agent::{Agent, shims, variables};
use crate::classify::{
    Commit, ConfigFacts, HistoryFacts, Hook, Ref, Reset, Surroundings, ToolFacts, WorkTreeFacts,
};
use crate::context::{self, Context};
use crate::failure::{AtPath, Failure, Result};
use crate::launch::{Input, Inputs, Launch, StdinOwner};
use crate::model::{Config, Direction, GitHubHost, KnownDirectories, Location, Tool};
use crate::paths::resolved;
use crate::text;

/// The largest body that is read in order to be judged.
const MAX_BODY: u64 = 16 * 1024 * 1024;
const TWO_WEEKS: u64 = 14 * 24 * 3600;

pub struct RealFacts<'a> {
    pub context: &'a Context,
    pub agent: &'a Agent,
    /// What `places` has found out: whether each location is scratch, and the directories that it goes by.
    pub scratch: Remembered<bool>,
    pub known_directories: OnceCell<KnownDirectories>,
    /// Each host that ssh was asked about, with GitHub's name if it is an alias for that.
    pub(super) ssh_hosts: RefCell<BTreeMap<String, Option<String>>>,
    pub(super) noted_commits: OnceCell<Noted>,
    host: GitHubHost,
    git: OnceCell<Result<Launch>>,
    configs: Remembered<Result<Rc<Config>>>,
    repositories: Remembered<Result<Option<Repository>>>,
    nearest: Remembered<Option<Repository>>,
    owned: Remembered<bool>,
    shimmed: [OnceCell<bool>; 2],
    inputs: Inputs,
}

impl<'a> RealFacts<'a> {
    pub fn new(context: &'a Context, agent: &'a Agent) -> Self {
        Self::with_inputs(context, agent, Inputs::new(StdinOwner::SomeoneElse))
    }

    pub fn with_inputs(context: &'a Context, agent: &'a Agent, inputs: Inputs) -> Self {
        Self {
            context,
            agent,
            host: agent.github_host(),
            git: OnceCell::new(),
            configs: Remembered::default(),
            repositories: Remembered::default(),
            nearest: Remembered::default(),
            owned: Remembered::default(),
            scratch: Remembered::default(),
            ssh_hosts: RefCell::default(),
            noted_commits: OnceCell::new(),
            known_directories: OnceCell::new(),
            shimmed: Default::default(),
            inputs,
        }
    }

    pub fn git(&self) -> Result<&Launch> {
        self.git
            .get_or_init(|| super::real_tool(self.context, self.agent, Tool::Git))
            .as_ref()
            .map_err(Clone::clone)
    }

    pub fn repo(&self, location: &Location) -> Result<Repo> {
        let mut repo = Repo::new(self.git()?, location);
        repo.launch.args = super::mapped_arguments(self.context, self.agent, &repo.launch.args);
        Ok(repo)
    }

    /// Why the tool cannot be given an input that was read in order to judge it.
    pub fn input_problem(&self) -> Option<Failure> {
        self.inputs.problem()
    }

    /// What a command at `location` reads for the operand `path`. Of a pipe, at most `limit` bytes are taken.
    pub fn open_input(&self, location: &Location, path: &str, limit: u64) -> Input {
        // Behind a prefix the tool sees other files than we do, and shares only stdin with us.
        let is_behind_prefix = !self.agent.tool_site().is_here();

        match Inputs::descriptor(path) {
            Some(0) => self.inputs.open_descriptor(0, limit),
            _ if is_behind_prefix => Input::Nothing,
            Some(number) => self.inputs.open_descriptor(number, limit),
            None => Inputs::open_file(&self.absolute(location, path)),
        }
    }

    /// All of that, unless it is longer than `limit`.
    pub fn read_input(&self, location: &Location, path: &str, limit: u64) -> Option<Vec<u8>> {
        let Input::Readable(file) = self.open_input(location, path, limit) else {
            return None;
        };
        let mut bytes = Vec::new();
        let length = file.take(limit + 1).read_to_end(&mut bytes).ok()?;
        (length as u64 <= limit).then_some(bytes)
    }

    pub fn repository(&self, location: &Location) -> Result<Option<Repository>> {
        self.repositories.get_or_find(location, || {
            Repository::find(self.context, self.git()?, location)
        })
    }

    /// [`Repository::near`], which walks up from the directory only once.
    pub fn repository_near(&self, location: &Location) -> Option<Repository> {
        self.nearest
            .get_or_find(location, || Repository::near(self.context, location))
    }

    /// Whether the agent [owns](Agent::owns) the repository at `location`.
    pub fn is_agents(&self, location: &Location) -> bool {
        self.owned.get_or_find(location, || {
            self.agent
                .owns(&super::repository_folder(self.context, location))
        })
    }

    /// A file system that keeps no time of birth has nothing new.
    pub fn is_new(&self, path: &Path) -> bool {
        let born = path.metadata().and_then(|metadata| metadata.created());
        matches!((born, self.session_start()), (Ok(born), Some(start)) if born >= start)
    }

    pub fn session_start(&self) -> Option<std::time::SystemTime> {
        self.agent.session.as_ref()?.started
    }

    /// The work tree that this one is a submodule of.
    pub fn superproject(&self, location: &Location) -> Result<Option<PathBuf>> {
        self.repo(location)?
            .path(&["--show-superproject-working-tree"])
    }

    /// The paths that `git status` lists. An untracked directory stands for all that is in it.
    pub fn status_paths(&self, location: &Location, with_ignored: bool) -> Result<Vec<String>> {
        let ignored = if with_ignored {
            "--ignored=matching"
        } else {
            "--ignored=no"
        };
        let question = [
            "-c",
            "core.quotePath=false",
            "status",
            "--porcelain",
            "--untracked-files=normal",
            ignored,
        ];
        let lines = self.lines(location, &question)?;
        Ok(lines
            .iter()
            .filter_map(|line| line.get(3..))
            .map(str::to_owned)
            .collect())
    }

    /// Where git keeps `name`, which a variable such as `GIT_INDEX_FILE` can move.
    pub(super) fn git_path(&self, location: &Location, name: &str) -> Result<Option<PathBuf>> {
        self.repo(location)?.path(&["--git-path", name])
    }

    pub(super) fn lines(&self, location: &Location, question: &[&str]) -> Result<Vec<String>> {
        self.repo(location)?.list(question, MeansNo::NOTHING, '\n')
    }

    pub fn absolute(&self, location: &Location, path: &str) -> PathBuf {
        // Joined by hand, since a final `/.` asks whether the path is a directory.
        match &self.context.folder {
            Some(folder) => folder.join(location.resolve(path)),
            None => location.resolve(path),
        }
    }
}

fn holds_only_git(directory: &Path) -> bool {
    let is_git = |entry: io::Result<fs::DirEntry>| entry.is_ok_and(|it| it.file_name() == ".git");
    fs::read_dir(directory).is_ok_and(|mut entries| entries.all(is_git))
}

impl Surroundings for RealFacts<'_> {
    fn github_host(&self) -> &GitHubHost {
        &self.host
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.context.variable(name)
    }

    fn is_secret_variable(&self, name: &str) -> bool {
        variables::is_secret(self.agent, self.context, name)
    }

    fn is_shimmed(&self, tool: &str) -> bool {
        *self.shimmed[usize::from(tool == "git")]
            .get_or_init(|| shims::is_first_on(&self.context.search_path(), tool))
    }

    fn content(&self, location: &Location, path: &str) -> Option<Rc<[u8]>> {
        self.read_input(location, path, MAX_BODY).map(Into::into)
    }

    fn exists(&self, location: &Location, path: &str) -> bool {
        self.absolute(location, path).symlink_metadata().is_ok()
    }

    fn absolute_directory(&self, location: &Location) -> Option<PathBuf> {
        Some(self.context.absolute(&location.effective_folder())).filter(|it| it.is_absolute())
    }

    fn matching_paths(&self, location: &Location, pattern: &str, limit: usize) -> Vec<String> {
        self.expand(location, pattern, limit)
    }
}

impl ToolFacts for RealFacts<'_> {
    fn has_command(&self, location: &Location, name: &str) -> Result<bool> {
        let commands = self.lines(location, &["--list-cmds=main,others"])?;
        Ok(commands.iter().any(|command| command == name))
    }

    fn autocorrection(&self, location: &Location, name: &str) -> Result<Option<String>> {
        // This runs the name, which is safe only because it is known to be no command, no alias and no path.
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Ok(None);
        }

        let question = ["-c", "help.autocorrect=0", name];
        let output = self.repo(location)?.output(&question, "")?;
        if output.status.code() != Some(1) {
            return Err(super::failed(&question, &output));
        }

        let stderr = text::from_bytes(&output.stderr);
        let suggestion = stderr.split_once("The most similar command is");
        Ok(suggestion.map(|(_, command)| command.trim().to_owned()))
    }

    fn rejects(&self, tool: Tool, location: &Location, command: &str, word: &str) -> bool {
        let answer = match tool {
            _ if crate::classify::is_computed(word) => return false,
            Tool::Git => self.git_rejects(location, command, word),
            Tool::Gh => self.gh_rejects(command, word),
        };
        // The finding is unknown already, and stays so if the tool cannot be asked.
        matches!(answer, Ok(true))
    }

    fn is_recent(&self, expiry: &str) -> Result<bool> {
        let setting = format!("agent-system.date={expiry}");
        let question = [
            "-c",
            &setting,
            "config",
            "--type=expiry-date",
            "agent-system.date",
        ];
        let is_no_date = MeansNo::message(&["not a valid timestamp"]);
        let answer = self
            .repo(&Location::default())?
            .answer(&question, is_no_date)?;

        // The two hours allow for a change of daylight saving time within "2.weeks.ago".
        let default = context::now().saturating_sub(TWO_WEEKS) + 7200;
        let date = answer.and_then(|date| date.parse::<u64>().ok());
        Ok(date.is_none_or(|date| date > default))
    }
}

impl ConfigFacts for RealFacts<'_> {
    fn config(&self, location: &Location) -> Result<Rc<Config>> {
        self.configs
            .get_or_find(location, || self.repo(location)?.read_config().map(Rc::new))
    }

    fn has_scratch_globals(&self, location: &Location) -> bool {
        let Some(operators) = self
            .agent
            .session
            .as_ref()
            .and_then(|session| session.git_globals.as_ref())
        else {
            return false;
        };
        let mut context = self.context.clone();
        context.variables.extend(location.variables.iter().cloned());

        let operators: Vec<_> = operators
            .iter()
            .map(|file| resolved(&text::to_path(file)))
            .collect();
        let is_scratch =
            |file: PathBuf| file.is_absolute() && !operators.contains(&resolved(&file));
        super::global_files(&context).into_iter().all(is_scratch)
    }

    fn urls(&self, location: &Location, remote: &str, way: Direction) -> Result<Vec<String>> {
        let urls = self.repo(location)?.urls(remote, way)?.into_iter();
        Ok(urls
            .map(|url| self.without_ssh_alias(location, url))
            .collect())
    }

    fn refspecs(&self, location: &Location, remote: &str, way: Direction) -> Result<Vec<String>> {
        let (key, label) = match way {
            Direction::Fetch => ("fetch", "Pull:"),
            Direction::Push => ("push", "Push:"),
        };
        let config = self.config(location)?;
        let key = format!("remote.{remote}.{key}");
        let mut refspecs: Vec<String> = config.all(&key).map(str::to_owned).collect();

        let is_configured = config.get(&format!("remote.{remote}.url")).is_some();
        if is_configured || remote.contains(['/', ':']) {
            return Ok(refspecs);
        }

        let file = self.git_path(location, &format!("remotes/{remote}"))?;
        if let Some(file) = file.filter(|file| file.is_file()) {
            let content = text::from_bytes(&fs::read(&file).at("read", &file)?);
            let declared = content.lines().filter_map(|line| line.strip_prefix(label));
            refspecs.extend(declared.map(|refspec| refspec.trim().to_owned()));
        }
        Ok(refspecs)
    }

    fn hooks(&self, location: &Location, names: &[&str]) -> Result<Vec<Hook>> {
        self.usual_hooks(location, names)
    }

    fn may_run_hooks(&self, location: &Location) -> bool {
        self.has_any_hook(&Hints::of(self.repository_near(location)), location)
    }
}

impl WorkTreeFacts for RealFacts<'_> {
    fn repository_key(&self, location: &Location) -> PathBuf {
        let folder = self.context.absolute(&location.effective_folder());
        folder
            .canonicalize()
            .ok()
            .and_then(|folder| Repository::top_around(&folder))
            .unwrap_or(folder)
    }

    fn top_level(&self, location: &Location) -> Result<Option<PathBuf>> {
        // Behind a prefix, git sees other files than we do.
        if !self.agent.tool_site().is_here() {
            return self.repo(location)?.path(&["--show-toplevel"]);
        }
        Ok(self.repository(location)?.and_then(|it| it.top_path()))
    }

    fn files(&self, location: &Location, options: &[&str], paths: &[&str]) -> Result<Vec<String>> {
        let question = [&["ls-files", "-z"], options, &["--"], paths].concat();
        let matches_nothing = MeansNo::message(&["outside repository", "pathspec"]);
        self.repo(location)?.list(&question, matches_nothing, '\0')
    }

    fn worktree(&self, location: &Location, name: &str) -> Result<Option<PathBuf>> {
        let worktrees = self.repo(location)?.worktrees()?;
        let directories: Vec<PathBuf> = worktrees.into_iter().map(|(it, _)| it).collect();

        // git takes the last parts of a path for a worktree's name, if they fit only one.
        let suffix = text::to_path(name);
        let by_suffix: Vec<&PathBuf> = directories
            .iter()
            .filter(|it| it.ends_with(&suffix))
            .collect();
        let meant = match by_suffix[..] {
            [only] => Some(only.clone()),
            _ => self.absolute(location, name).canonicalize().ok(),
        };

        Ok(meant.filter(|meant| directories.iter().skip(1).any(|linked| linked == meant)))
    }

    fn has_linked_worktrees(&self, location: &Location) -> Result<bool> {
        Ok(self.repo(location)?.worktrees()?.len() > 1)
    }

    fn submodules(&self, location: &Location, pathspecs: &[&str]) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for entry in self.files(location, &["--stage"], pathspecs)? {
            let Some((_, path)) = entry
                .split_once('\t')
                .filter(|_| entry.starts_with("160000"))
            else {
                continue;
            };

            let directory = self.absolute(location, path);
            if Repository::with_top(&directory).is_some() && !directory.is_symlink() {
                found.push(directory.clone());
                found.extend(self.submodules(&Location::at(directory), &[])?);
            }
        }
        Ok(found)
    }

    fn is_unpopulated(&self, location: &Location) -> Result<bool> {
        // Nearly every work tree shows a file at once, with no question to git.
        let directory = self.absolute(location, ".");
        if !holds_only_git(&directory) {
            return Ok(false);
        }

        let is_empty = self
            .top_level(location)?
            .is_some_and(|top| holds_only_git(&top));
        Ok(is_empty
            && self
                .git_path(location, "index")?
                .is_some_and(|index| !index.exists()))
    }

    fn is_dirty(&self, location: &Location) -> Result<bool> {
        let question = ["status", "--porcelain", "--untracked-files=no"];
        Ok(!self.lines(location, &question)?.is_empty())
    }

    fn sparse_cone(&self, location: &Location) -> Result<Vec<String>> {
        let is_not_sparse = MeansNo::message(&["not sparse"]);
        self.repo(location)?
            .list(&["sparse-checkout", "list"], is_not_sparse, '\n')
    }
}

impl HistoryFacts for RealFacts<'_> {
    fn object(&self, location: &Location, revision: &str) -> Result<Option<String>> {
        self.repo(location)?.resolve(revision)
    }

    fn full_name(&self, location: &Location, revision: &str) -> Result<Option<String>> {
        let revision = match (&location.earlier.branch, revision) {
            (Some(earlier), "HEAD" | "@") if earlier.starts_with('@') => earlier,
            (Some(earlier), "HEAD" | "@") => return Ok(Some(format!("refs/heads/{earlier}"))),
            _ => revision,
        };
        self.repo(location)?.full_name(revision)
    }

    fn refs(&self, location: &Location, patterns: &[&str]) -> Result<Vec<Ref>> {
        let question = ["for-each-ref", "--format=%(refname) %(symref)", "--"];
        let lines = self.lines(location, &[&question, patterns].concat())?;

        let fields = lines.iter().filter_map(|line| line.split_once(' '));
        let refs = fields.map(|(name, points_to)| Ref {
            name: name.to_owned(),
            points_to: (!points_to.is_empty()).then(|| points_to.to_owned()),
        });
        Ok(refs.collect())
    }

    fn is_ancestor(&self, location: &Location, old: &str, new: &str) -> Result<bool> {
        self.repo(location)?.leads_to(old, new)
    }

    fn is_checked_out(&self, location: &Location, branch: &str) -> bool {
        let head = self
            .repository_near(location)
            .map(|it| super::RefFiles::of(&it).head());
        head.and_then(|head| head.branch) == Some(format!("refs/heads/{branch}"))
    }

    fn commits(&self, location: &Location, revisions: &[&str]) -> Result<Vec<Commit>> {
        self.list_commits(location, revisions)
    }

    fn is_agents_own(&self, location: &Location, commit: &Commit) -> Result<bool> {
        self.made_by_agent(location, commit)
    }

    fn commit_email(&self, location: &Location) -> Result<Option<String>> {
        if Declaration::of(self.agent).has_email() {
            return Ok(email_without_secrets(self.context, self.agent));
        }

        let config = self.config(location)?;
        let email = self
            .variable_at(location, "GIT_AUTHOR_EMAIL")
            .or(config.get("author.email"))
            .or(config.get("user.email"));
        Ok(email.map(str::to_owned))
    }

    fn branches_in_other_worktrees(&self, location: &Location) -> Result<Vec<String>> {
        let worktrees = self.repo(location)?.worktrees()?;
        if worktrees.len() < 2 {
            return Ok(Vec::new());
        }

        let own = self.current_branch(location)?;
        let branches = worktrees
            .iter()
            .map(|(_, name)| name.as_deref()?.strip_prefix("refs/heads/"));
        let others = branches.filter(|it| *it != own.as_deref());
        Ok(others
            .map(|it| it.unwrap_or("(no branch)").to_owned())
            .collect())
    }

    fn resets(&self, location: &Location) -> Result<Vec<Reset>> {
        self.list_resets(location)
    }
}
