//! Agents: who makes a call, under which manifest, and in which session.

pub mod accounts;
pub mod changes;
pub mod choices;
pub mod declaration;
pub mod delegation;
mod discovery;
pub mod embedded;
pub mod installed;
pub mod known_sessions;
pub mod manifest_file;
pub mod operator_login;
pub mod operators_gh;
pub mod session;
pub mod shims;
pub mod starter;
pub mod stricter;
pub mod variables;
pub mod workspaces;

use std::path::{Path, PathBuf};

use accounts::Account;
use declaration::Declaration;
use installed::{Accepted, Installed};
use manifest_schema::{Manifest, Preset};
use serde::{Deserialize, Serialize};
use session::{Lookup, Session};

use crate::agent::operator_login::OperatorLogin;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::launch::ToolSite;
use crate::model::GitHubHost;
use crate::state::State;
use crate::text;

const RUNTIME: &str = "runtime";

/// How stored records name an agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reference {
    Installed(String),
    Default,
    Account { file: String, session: String },
}

impl Reference {
    /// As [`Agent::id`] has it. An account that is no longer declared goes by its session's name.
    pub fn name(&self) -> String {
        match self {
            Self::Installed(id) => id.clone(),
            Self::Default => embedded::ID.to_owned(),
            Self::Account { file, session } => {
                accounts::load(file, session).map_or(session.clone(), |(it, _)| it.name)
            }
        }
    }
}

#[derive(Debug, Clone)]
pub enum Choice {
    Implicit,
    /// The same, but where there is no manifest at all, the embedded agent.
    ImplicitOrEmbedded,
    /// `--agent ID`
    Agent(String),
    /// `--account NAME`
    Account(String),
    /// Handed down to a helper, or stored with a task.
    Exactly(Reference),
}

impl Choice {
    pub fn or_embedded(&self) -> Self {
        match self {
            Self::Implicit => Self::ImplicitOrEmbedded,
            chosen => chosen.clone(),
        }
    }

    /// Whether, outside a session, the working directory decides.
    pub fn follows_directory(&self) -> bool {
        matches!(self, Self::Implicit | Self::ImplicitOrEmbedded)
    }
}

#[derive(Clone)]
pub enum AgentKind {
    Installed(Installed),
    Default,
    Account(Account),
    Nobody,
    /// There should be an agent here, but it cannot be used. Only reads that need no account run.
    Unusable(Failure),
}

#[derive(Clone)]
pub struct Agent {
    pub kind: AgentKind,
    /// For an installed agent, the accepted copy.
    pub manifest: Manifest,
    pub session: Option<Session>,
    pub state: Result<State>,
    /// Where, below the state, its calls keep what they remember. A host's sandbox can write to the usual one.
    pub runtime: &'static str,
}

#[derive(Default)]
pub struct Search<'a> {
    pub lookup: Lookup,
    /// Where to look if the working directory is in no workspace: the target of `git -C`.
    pub elsewhere: Option<&'a Path>,
}

impl Agent {
    fn new(kind: AgentKind, manifest: Manifest, state: &State) -> Self {
        Self {
            kind,
            manifest,
            session: None,
            runtime: RUNTIME,
            state: Ok(state.clone()),
        }
    }

    pub fn embedded(state: &State) -> Self {
        Self::new(AgentKind::Default, embedded::manifest(Preset::Solo), state)
    }

    pub fn accepted(accepted: Accepted, state: &State) -> Self {
        Self::new(
            AgentKind::Installed(accepted.agent),
            accepted.manifest,
            state,
        )
    }

    fn unusable(failure: Failure, state: Result<State>) -> Self {
        Self {
            kind: AgentKind::Unusable(failure),
            manifest: embedded::nobody(),
            session: None,
            runtime: RUNTIME,
            state,
        }
    }

    /// The agent with what the operator chose for `session`.
    pub fn in_session(mut self, session: Session) -> Self {
        session.choices.apply_to(&mut self.manifest);
        self.session = Some(session);
        self
    }

    /// Set if the operator chose, with `run --as-me`, to let it use their own login.
    pub fn operator_login(&self) -> Option<&OperatorLogin> {
        self.session.as_ref()?.choices.operator.as_ref()
    }

    /// Whether git is left to name the author: under `--as-me`, where the agent was given no name of its own.
    pub fn commits_as_operator(&self) -> bool {
        let declaration = Declaration::of(self);
        self.operator_login().is_some() && !declaration.has_name() && !declaration.has_email()
    }

    pub fn reference(&self) -> Option<Reference> {
        match &self.kind {
            AgentKind::Installed(installed) => Some(Reference::Installed(installed.id.clone())),
            AgentKind::Default => Some(Reference::Default),
            AgentKind::Account(account) => Some(account.reference.clone()),
            AgentKind::Nobody | AgentKind::Unusable(_) => None,
        }
    }

    pub fn id(&self) -> Option<&str> {
        match &self.kind {
            AgentKind::Account(account) => Some(&account.name),
            AgentKind::Installed(_) | AgentKind::Default => Some(&self.manifest.agent.id),
            AgentKind::Nobody | AgentKind::Unusable(_) => None,
        }
    }

    /// Its name among state's folders. No installed agent's id starts with an underscore.
    pub fn key(&self) -> String {
        match &self.kind {
            AgentKind::Installed(installed) => installed.id.clone(),
            AgentKind::Default => "_default".to_owned(),
            AgentKind::Account(account) => {
                format!(
                    "_account-{}",
                    &text::digest([&account.name, &account.entry.gh_config_dir])[..16]
                )
            }
            AgentKind::Nobody | AgentKind::Unusable(_) => "_none".to_owned(),
        }
    }

    /// Where its calls keep gh's files and the remembered login, below the state.
    pub fn runtime_directory(&self) -> String {
        format!("{}/agents/{}", self.runtime, self.key())
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind) {
            (AgentKind::Unusable(one), AgentKind::Unusable(other)) => one == other,
            (AgentKind::Unusable(_), _) | (_, AgentKind::Unusable(_)) => false,
            _ => self.reference() == other.reference(),
        }
    }

    pub fn github_host(&self) -> GitHubHost {
        GitHubHost::of(&self.manifest)
    }

    pub fn state(&self) -> Result<&State> {
        self.state.as_ref().map_err(Failure::clone)
    }

    pub fn workspace(&self) -> Option<PathBuf> {
        if let AgentKind::Installed(installed) = &self.kind {
            Some(text::to_path(&installed.workspace))
        } else {
            None
        }
    }

    pub fn tool_site(&self) -> ToolSite<'_> {
        match &self.kind {
            AgentKind::Account(account) => ToolSite::of_prefix(&account.entry.command_prefix),
            _ => ToolSite::Here,
        }
    }

    /// Whether `folder` is in its workspace, in a worktree of that, or in one of its tasks. For an identity that was
    /// chosen at launch, the repository where the session started is its workspace.
    pub fn owns(&self, folder: &Path) -> bool {
        if matches!(self.kind, AgentKind::Account(_)) {
            return true;
        }
        let (Ok(state), Ok(folder)) = (&self.state, folder.canonicalize()) else {
            return false;
        };

        if let Some(session) = &self.session
            && let Some(start) = &session.start_repository
            && (session.choices.author.is_some() || session.choices.manifest.is_some())
            && workspaces::is_in_repository(&folder, &text::to_path(start))
        {
            return true;
        }
        workspaces::holding(state, &folder).is_ok_and(|it| it.is_some() && it == self.reference())
    }

    /// Where its policy is written, for a refusal.
    pub fn policy_source(&self) -> String {
        match &self.kind {
            AgentKind::Installed(installed) => installed.file.clone(),
            AgentKind::Default => {
                "the embedded agent (`agent-system init` writes a manifest to edit)".to_owned()
            }
            AgentKind::Account(_) => "the default policy, which accounts have".to_owned(),
            AgentKind::Nobody | AgentKind::Unusable(_) => {
                "the default policy (`agent-system init` writes a manifest to edit)".to_owned()
            }
        }
    }

    /// The whole manifest, for whatever needs a credential. It is always the one that was accepted.
    pub fn manifest_for_credentials(&self) -> Result<Manifest> {
        match &self.kind {
            AgentKind::Installed(installed) => installed.whole_manifest(&self.manifest),
            AgentKind::Default | AgentKind::Account(_) => Ok(self.manifest.clone()),
            AgentKind::Unusable(failure) => Err(failure.clone()),
            AgentKind::Nobody => Err(Failure::setup("there is no agent here, and the operator's own account is never used")
                .fix("run `agent-system init` and `agent-system install` in the workspace, or start a session with `agent-system run`")),
        }
    }

    /// A path from the manifest: absolute, below the operator's home, or relative to the workspace.
    pub fn resolve_path(&self, context: &Context, path: &str) -> PathBuf {
        match (path.strip_prefix("~/"), self.operator_home(context)) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => self.in_workspace(path),
        }
    }

    /// A further clone lacks the ignored files, such as the token's, and then uses those of the first.
    fn in_workspace(&self, path: &str) -> PathBuf {
        let own = self.workspace().unwrap_or_default().join(path);
        if let AgentKind::Installed(installed) = &self.kind
            && let Some(first) = &installed.first_workspace
            && !own.exists()
            && text::to_path(first).join(path).is_file()
        {
            return text::to_path(first).join(path);
        }
        own
    }

    /// A program that the manifest names: a path as above, or a bare name to be found on PATH.
    pub fn resolve_program(&self, context: &Context, program: &str) -> PathBuf {
        if program.contains('/') {
            self.resolve_path(context, program)
        } else {
            text::to_path(program)
        }
    }

    /// The dotenv files and private keys that the manifest names.
    pub fn secret_files(&self, context: &Context) -> Vec<PathBuf> {
        let dotenv = self.manifest.environment.dotenv.iter();
        let dotenv = dotenv.map(|path| self.resolve_path(context, path));
        dotenv.chain(self.key_files(context)).collect()
    }

    pub fn key_files(&self, context: &Context) -> Vec<PathBuf> {
        let manifest = &self.manifest;
        let app_key = manifest.github.app.iter().map(|app| &app.private_key);
        let keys = manifest.git.ssh.private_keys.iter().chain(app_key);

        let paths = keys.filter_map(|key| key.path.as_ref());
        paths.map(|path| self.resolve_path(context, path)).collect()
    }

    /// `github.repositories`, in lowercase and with `origin` written out. `None` where that is not set.
    pub fn repositories_in_scope(&self) -> Option<Vec<String>> {
        repositories_of(&self.manifest, self.origins())
    }

    /// What `origin` stands for. It is empty where no policy had a use for it.
    pub fn origins(&self) -> &[String] {
        let at_start = self.session.as_ref().and_then(|it| it.origins.as_deref());
        match (at_start, &self.kind) {
            (Some(origins), _) => origins,
            (None, AgentKind::Installed(installed)) => &installed.origins,
            (None, _) => &[],
        }
    }

    pub fn operator_home(&self, context: &Context) -> Option<PathBuf> {
        match &self.session {
            Some(session) => session.home.as_deref().map(text::to_path),
            None => context.path_variable("HOME"),
        }
    }

    pub fn operator_config_folder(&self) -> Option<PathBuf> {
        match &self.session {
            Some(session) => session.config_folder.as_deref().map(text::to_path),
            None => directories::BaseDirs::new().map(|dirs| dirs.config_dir().join("agent-system")),
        }
    }
}

/// A manifest's `github.repositories`, in lowercase and with `origins` in the place of `origin`.
pub fn repositories_of(manifest: &Manifest, origins: &[String]) -> Option<Vec<String>> {
    let mut repositories = Vec::new();
    for pattern in manifest.repositories()? {
        if pattern.is_origin() {
            repositories.extend_from_slice(origins);
        } else {
            repositories.push(pattern.to_ascii_lowercase());
        }
    }
    Some(repositories)
}
