//! Gives an allowed call the agent's own identity, and keeps the operator's away from it.
//!
//! An *identity* is a name and email, a signing key, and credentials for GitHub. The *operator* is the person whose
//! machine this is; `--as-me` lends theirs to the agent. git's *programs* are the hooks, script aliases and external
//! commands that it runs. They get the real git, not the shim, so the identity must reach them by inheritance. An
//! account *behind a prefix* runs its tools through a command prefix, where our binary and our files are out of reach.
//!
//! git falls back on the operator's configuration for whatever it is not told. So to leave a setting out is to use
//! theirs: where the agent has no value, the plan must set an empty or unusable one.
//!
//! [`CallContext::check`] is part of the decision: with no credential loaded, it says whether the call can be made as
//! the agent at all. [`CallContext::prepare`] then loads the credentials and builds the real tool's command. For git
//! that takes three steps:
//!
//! 1. `survey` looks at the call, the repository and the operator's configuration, and loads what is needed.
//! 2. `plan` turns that into settings, with no I/O. **A setting for git and the programs that it runs is added there.**
//! 3. `delivery` hands them over. The `fence` has a plan of its own, and the same delivery.
//!
//! Under `--as-me` the plan is only shorter. It has no author and no signing, unless the agent was given its own.
//!
//! No one route reaches every git, so delivery has several:
//!
//! | Route | Used for | The leak that it closes |
//! |---|---|---|
//! | `GIT_AUTHOR_NAME` and its kin | a call that commits | an author from any configuration, `-c` included |
//! | `GIT_SSH_COMMAND` | calls, the fence | the operator's ssh keys and ssh-agent |
//! | `GIT_CONFIG_PARAMETERS` | calls | helpers, headers, URL rewrites, names and keys in any file |
//! | `-c`, after the command's own | a call with `-c credential.…` | that option, which outranks the variable |
//! | a private temporary file | a call that netrc could answer | `~/.netrc`, without the token in a variable |
//! | `GIT_CONFIG_COUNT` | programs, the fence | no `GIT_CONFIG_PARAMETERS`: under pre-commit, or past the shim |
//! | `GIT_CONFIG_GLOBAL` | programs | a hook that runs `unset $(git rev-parse --local-env-vars)` |
//! | `GIT_CONFIG_SYSTEM` | the fence | a script that does the same. The global file stays a test suite's to write |
//! | a HOME of our own | a command built on libgit2 | libgit2 heeds none of git's variables |

mod as_operator;
mod author;
pub mod callbacks;
mod commit;
mod config_file;
mod connection;
mod delivery;
pub mod fence;
pub mod gh;
mod libgit2;
mod netrc;
mod plan;
mod rewrites;
mod scratch;
mod signer;
pub mod signing;
pub mod ssh;
mod survey;
mod transfer_credentials;
mod transport;

pub use author::{PartialPerson, declared_author};
use delivery::Delivery;
use plan::Plan;

use crate::agent::delegation::{self, Delegation};
use crate::agent::{Agent, AgentKind};
use crate::classify::{Assessment, Surroundings};
use crate::context::Context;
use crate::credentials::Credentials;
use crate::failure::Result;
use crate::git::{self, RealFacts};
use crate::launch::PreparedCommand;
use crate::model::Tool;

/// git configuration, as `(key, value)` in order.
type GitSettings = Vec<(String, String)>;
/// Environment variables. `None` removes one.
type Variables = Vec<(&'static str, Option<String>)>;

fn git_settings(pairs: &[(&str, &str)]) -> GitSettings {
    pairs
        .iter()
        .map(|(key, value)| ((*key).to_owned(), (*value).to_owned()))
        .collect()
}

/// One call, and everything around it that its identity depends on.
pub struct CallContext<'a> {
    pub context: &'a Context,
    pub agent: &'a Agent,
    pub facts: &'a RealFacts<'a>,
    pub assessment: &'a Assessment,
    /// Set for a git command that gh runs.
    pub parent_gh: Option<&'a Delegation>,
}

impl CallContext<'_> {
    /// Fails if the call cannot be made as the agent. It loads no credential.
    pub fn check(&self, tool: Tool) -> Result<()> {
        match tool {
            Tool::Gh => self.check_gh(),
            // With no agent, git is left as the operator has set it up.
            Tool::Git if matches!(self.agent.kind, AgentKind::Nobody) => Ok(()),
            Tool::Git if self.is_in_scratch() => self.check_transfers(),
            Tool::Git => {
                self.check_author()?;
                self.check_signing()?;
                self.check_transfers()
            }
        }
    }

    /// The real tool, ready to run `args` as the agent.
    pub fn prepare(
        &self,
        credentials: &Credentials,
        tool: Tool,
        args: &[String],
    ) -> Result<PreparedCommand> {
        match tool {
            Tool::Gh => self.prepare_gh(credentials, args),
            Tool::Git => self.prepare_git(credentials, args),
        }
    }

    fn prepare_git(&self, credentials: &Credentials, args: &[String]) -> Result<PreparedCommand> {
        let mut args = git::mapped_arguments(self.context, self.agent, args);
        args.extend(self.assessment.needs.extra_argument.map(str::to_owned));
        let mut git = PreparedCommand::from(self.facts.git()?.with_args(&args));

        if let Some(gh) = self.parent_gh {
            git.launch.unset(delegation::VARIABLE);
            for (name, value) in &gh.restore {
                git.launch.set_or_unset(name, value.as_deref());
            }
        }
        if matches!(self.agent.kind, AgentKind::Nobody) {
            return Ok(git);
        }

        let survey = self.survey(credentials, &mut git)?;
        let mut plan = Plan::of(&survey);

        let mut delivery = Delivery::new(self.context, &mut git.launch);
        delivery.for_git(&mut plan, &mut git.temporary)?;
        if survey.runs_programs
            && let Some(state) = self.state_for_programs()
        {
            delivery.for_programs(&plan, state, self.workspace_repository(&survey).as_slice())?;
            if self.runs_libgit2(&plan)? {
                delivery.for_libgit2(&plan, state)?;
            }
        }

        self.follow_up_as_operator(&mut git)?;
        Ok(git)
    }

    /// Whether the agent runs under `--as-me`, with the operator's login.
    fn is_as_me(&self) -> bool {
        self.agent.operator_login().is_some()
    }

    /// An environment variable as the command will see it, with what its shell line assigns.
    fn variable(&self, name: &str) -> Option<&str> {
        self.facts
            .variable_at(&self.assessment.needs.location, name)
    }
}
