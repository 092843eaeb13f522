//! Looks at one call's repository and configuration, as far as its [`Plan`](super::plan::Plan) depends on them.
//!
//! Reading the configuration takes a process. So each part first asks whether it matters to this call, and a plain
//! commit in the workspace, or under `--as-me`, reads none.

use std::path::PathBuf;

use manifest_schema::Class;

use super::CallContext;
use super::author::{PartialPerson, declared_author};
use super::commit::{self, AUTHOR, Authors, COMMITTER, Own, Role};
use super::plan::{Identity, Survey};
use crate::agent::declaration::Declaration;
use crate::classify::{Authorship, ConfigFacts};
use crate::credentials::Credentials;
use crate::failure::Result;
use crate::git::Hints;
use crate::launch::{PreparedCommand, TemporaryFiles};
use crate::model::Config;
use crate::state::State;
use crate::text;

/// The commands that make no commit, yet whose hooks are worth a call to 1Password for the agent's name.
const USUAL_HOOKS: [&str; 6] = [
    "git push",
    "git checkout",
    "git switch",
    "git worktree",
    "git clone",
    "git hook",
];

/// The commands that can write the global configuration, which must then be the real one and not our file for git's
/// programs. None of them runs a hook.
const CONFIGURING: [&str; 4] = [
    "git config",
    "git lfs install",
    "git lfs uninstall",
    "git maintenance",
];

impl CallContext<'_> {
    /// Gathers all that the call's plan depends on. What it loads for the call, such as a key's file, goes into `git`.
    pub(super) fn survey(
        &self,
        credentials: &Credentials,
        git: &mut PreparedCommand,
    ) -> Result<Survey<'_>> {
        let needs = &self.assessment.needs;
        let hints = Hints::of(self.facts.repository_near(&needs.location));
        let runs_programs = (needs.network || !self.is_read()) && self.runs_programs(&hints);

        let identity = match self.is_in_scratch() {
            true => self.identity_in_scratch(credentials, runs_programs, &mut git.temporary)?,
            false => self.identity(credentials, runs_programs, &mut git.temporary)?,
        };
        Ok(Survey {
            needs,
            runs_programs,
            identity,
            transport: self.transport(credentials, git, &hints, runs_programs)?,
        })
    }

    fn identity(
        &self,
        credentials: &Credentials,
        runs_programs: bool,
        temporary: &mut TemporaryFiles,
    ) -> Result<Identity> {
        let mut authors = None;
        if self.needs_authors(runs_programs, !self.is_read() && self.is_in_workspace()) {
            authors = Some(Authors {
                is_in_workspace: self.is_in_workspace(),
                ..self.authors(credentials, self.own())?
            });
        }

        let signer = match self.may_sign(runs_programs) {
            true => self.signer(credentials, authors.as_ref(), temporary)?,
            false => None,
        };
        Ok(Identity {
            authors,
            signer,
            allowed_signers: self.allowed_signers(),
        })
    }

    fn is_read(&self) -> bool {
        self.assessment.class() == Class::Read
    }

    pub(super) fn may_sign(&self, runs_programs: bool) -> bool {
        runs_programs || !self.is_read() || self.assessment.needs.authorship > Authorship::Shown
    }

    fn runs_programs(&self, hints: &Hints) -> bool {
        let needs = &self.assessment.needs;
        needs.runs_programs || self.facts.has_any_hook(hints, &needs.location)
    }

    /// Where the files for git's programs are kept. `None` if they can have none.
    pub(super) fn state_for_programs(&self) -> Option<&State> {
        let mut commands = self.assessment.commands.iter();
        let configures = commands.any(|command| is_one_of(&command.family, &CONFIGURING));

        // Behind a prefix, our files are out of git's reach. With broken state, only reads run.
        let state = self.agent.state().ok();
        state.filter(|_| !configures && self.agent.tool_site().is_here())
    }

    /// Fails if the command is sure to commit, and neither it, the repository nor the agent supplies a name and an
    /// email.
    pub(super) fn check_author(&self) -> Result<()> {
        let is_certain = self.assessment.needs.authorship == Authorship::Certain;
        if !is_certain || self.is_as_me() {
            return Ok(());
        }

        let own = self.own();
        let declaration = Declaration::of(self.agent);
        let has_name = own.author.name.is_some() && own.committer.name.is_some();
        let has_email = own.author.email.is_some() && own.committer.email.is_some();
        match (
            has_name || declaration.has_name(),
            has_email || declaration.has_email(),
        ) {
            (true, true) => Ok(()),
            (true, false) => Err(commit::no_author("email")),
            (false, true) => Err(commit::no_author("name")),
            (false, false) => Err(commit::no_author("name and no email")),
        }
    }

    /// Whether the call is worth finding a name for. Any write puts one in the reflog, which is worth neither a question
    /// to git nor a call to 1Password. `is_configuration_known` says that git need not be asked.
    pub(super) fn needs_authors(&self, runs_programs: bool, is_configuration_known: bool) -> bool {
        let is_for_reflog =
            !self.is_read() && is_configuration_known && Declaration::of(self.agent).is_literal();
        let names_author = self.assessment.needs.authorship != Authorship::None;
        !self.agent.commits_as_operator() && (names_author || runs_programs || is_for_reflog)
    }

    /// Who is in line to be named by this call, outside the workspace.
    pub(super) fn authors(&self, credentials: &Credentials, own: Own) -> Result<Authors> {
        let names_author = self.assessment.needs.authorship != Authorship::None;
        let is_whole = own.author.whole().is_some() && own.committer.whole().is_some();
        let is_for_hooks = !names_author && is_one_of(self.assessment.family(), &USUAL_HOOKS);

        let mut agent = if names_author && !is_whole {
            declared_author(credentials)?
        } else if is_for_hooks || Declaration::of(self.agent).is_literal() {
            // The command itself needs no identity, so one that cannot be read fails only a commit that a hook makes.
            declared_author(credentials).unwrap_or_default()
        } else {
            PartialPerson::default()
        };

        if self.is_as_me() && agent.whole().is_none() {
            let operators = self.facts.config(&self.assessment.needs.location)?;
            agent = agent.or(&PartialPerson::in_config(&operators, "user"));
        }
        Ok(Authors {
            own,
            agent,
            is_in_workspace: false,
        })
    }

    /// What the command and the repository set for themselves, where that has a say. In the workspace it has none.
    pub(super) fn own(&self) -> Own {
        match self.is_in_workspace() {
            true => Own::default(),
            false => self.own_configuration(),
        }
    }

    /// The identity and the configuration that the command and the repository set for themselves.
    pub(super) fn own_configuration(&self) -> Own {
        // A repository that cannot be asked has no say, which leaves the agent's identity or none.
        let Ok(all) = self.facts.config(&self.assessment.needs.location) else {
            return Own::default();
        };

        let has_global_config = self.is_sessions_global_config(&all);
        let mut config = Config::default();
        for entry in &all.0 {
            let is_own = match entry.scope.as_str() {
                "global" => has_global_config,
                scope => matches!(scope, "local" | "worktree" | "command"),
            };
            if is_own {
                config.0.push(entry.clone());
            }
        }

        Own {
            author: self.person(&AUTHOR, &config),
            committer: self.person(&COMMITTER, &config),
            config,
            has_global_config,
        }
    }

    /// Whom git would take for `role`, given only `config` and the environment.
    fn person(&self, role: &Role, config: &Config) -> PartialPerson {
        let from_variables = PartialPerson {
            name: self.variable(role.name_variable).map(str::to_owned),
            email: self.variable(role.email_variable).map(str::to_owned),
        };
        from_variables
            .or(&PartialPerson::in_config(config, role.section))
            .or(&PartialPerson::in_config(config, "user"))
    }

    /// Whether the global part of `config` is one that a test suite or a host made. One that includes others may well
    /// include the operator's.
    pub(super) fn is_sessions_global_config(&self, config: &Config) -> bool {
        let mut global = config.0.iter().filter(|entry| entry.scope == "global");
        self.facts
            .has_scratch_globals(&self.assessment.needs.location)
            && !global.any(|entry| entry.key.starts_with("include"))
    }

    /// The path of the manifest's file of trusted signers. `None` for an inert command.
    fn allowed_signers(&self) -> Option<String> {
        let signing = self.agent.manifest.git.signing.as_ref()?;
        let file = signing.allowed_signers_file.as_ref()?;
        if self.assessment.needs.inert {
            return None;
        }
        Some(text::from_os(self.agent.resolve_path(self.context, file)))
    }

    /// Whether the agent declares an identity, and this is where that beats every other.
    fn is_in_workspace(&self) -> bool {
        let declaration = Declaration::of(self.agent);
        (declaration.has_name() || declaration.has_email())
            && self.facts.is_agents(&self.assessment.needs.location)
    }

    /// The call's git directory, if the agent's identity beats that repository's own.
    pub(super) fn workspace_repository(&self, survey: &Survey) -> Option<PathBuf> {
        survey
            .identity
            .authors
            .as_ref()
            .filter(|authors| authors.is_in_workspace)?;
        let repository = self
            .facts
            .repository_near(&self.assessment.needs.location)?;
        Some(repository.common_path())
    }
}

fn is_one_of(family: &str, families: &[&str]) -> bool {
    families.iter().any(|start| family.starts_with(start))
}
