//! Whose name is on a commit.
//!
//! In its workspace, an agent's declared name and email beat every other. Elsewhere, what the command or the
//! repository sets comes first, since that is how test suites make commits. The operator's global identity is in line
//! only under `--as-me`: otherwise the commit is refused, or in a scratch repository is by a neutral name.
//!
//! So `git -c user.name=T -c user.email=t@x commit` is by the agent in its workspace, and by T in `/tmp/fixture`.

use super::author::PartialPerson;
use super::git_settings;
use super::plan::Plan;
use crate::classify::Authorship;
use crate::failure::Failure;
use crate::model::{Config, Person};

/// One of the two people on a commit, and the places where git looks for them.
pub(super) struct Role {
    pub section: &'static str,
    pub name_variable: &'static str,
    pub email_variable: &'static str,
}

pub(super) const AUTHOR: Role = Role {
    section: "author",
    name_variable: "GIT_AUTHOR_NAME",
    email_variable: "GIT_AUTHOR_EMAIL",
};
pub(super) const COMMITTER: Role = Role {
    section: "committer",
    name_variable: "GIT_COMMITTER_NAME",
    email_variable: "GIT_COMMITTER_EMAIL",
};

/// Advice that stands in for the email where there is no author. git quotes the email when it fails for want of a name.
const NO_EMAIL: &str = "agent-system: declare agent.name and agent.email, or set user.name and user.email in this repository";

/// The identity that the command and the repository set for themselves, as opposed to the agent's and the operator's.
/// It is empty in the workspace of an agent that declares one.
#[derive(Default)]
pub(super) struct Own {
    /// The entries from the repository's files and the command's `-c`.
    pub config: Config,
    pub author: PartialPerson,
    pub committer: PartialPerson,
    /// The global configuration is one that the session made, and is part of `config`.
    pub has_global_config: bool,
}

/// Everyone who is in line to be named.
pub(super) struct Authors {
    pub own: Own,
    /// Fills in what `own` leaves open.
    pub agent: PartialPerson,
    pub is_in_workspace: bool,
}

impl Authors {
    /// Adds the author and the committer to `plan`, in the form that suits what the command does with them.
    pub fn add_to(&self, plan: &mut Plan, authorship: Authorship) {
        let (author, committer) = match (authorship, self.people()) {
            (Authorship::None, _) => return self.add_as_configuration(plan),
            (_, Some(people)) => people,
            (Authorship::Shown, None) => return self.hide_operator(plan),
            // git's own stand-in, which it would use if there were no identity at all.
            (Authorship::Stash, None) => {
                let stash = Person::new("git stash", "git@stash");
                (stash.clone(), stash)
            }
            // With an empty name, git fails if it does come to make a commit, and never invents `user@host`.
            (_, None) => (Person::new("", NO_EMAIL), Person::new("", NO_EMAIL)),
        };

        for (role, person) in [(AUTHOR, &author), (COMMITTER, &committer)] {
            plan.set(role.name_variable, &person.name);
            plan.set(role.email_variable, &person.email);
        }
        // For a program that drops the variables, and for `git config user.name` where nothing else answers.
        if authorship != Authorship::Shown || self.own.author.name.is_none() {
            plan.author.extend(as_settings("user", &committer));
        }
        add_roles(plan, &committer);
    }

    /// The author and the committer, if both are whole.
    pub fn people(&self) -> Option<(Person, Person)> {
        let author = self.own.author.or(&self.agent).whole();
        author.zip(self.own.committer.or(&self.agent).whole())
    }

    /// Hides the operator's configuration from a command that only shows the identity, where there is none to show.
    /// `git config user.name || …` must then find no name, rather than the operator's.
    fn hide_operator(&self, plan: &mut Plan) {
        if !self.own.has_global_config {
            plan.set("GIT_CONFIG_GLOBAL", "/dev/null");
        }
        plan.set("GIT_CONFIG_NOSYSTEM", "1");
        plan.author
            .extend(git_settings(&[("user.useConfigOnly", "true")]));
    }

    /// Sets the identity as configuration only, for the reflog and the hooks of a command that makes no commit. Unlike
    /// variables, configuration gives way to what a test suite in the hook sets with `-c`.
    fn add_as_configuration(&self, plan: &mut Plan) {
        // The repository's own are repeated, since the hook may commit in another one. An empty value hides the
        // operator's.
        for role in [AUTHOR, COMMITTER] {
            let person = PartialPerson::in_config(&self.own.config, role.section).or_empty();
            plan.author.extend(as_settings(role.section, &person));
            if self.is_in_workspace {
                plan.unset(role.name_variable);
                plan.unset(role.email_variable);
            }
        }

        let user = PartialPerson::in_config(&self.own.config, "user");
        let user = user.or(&self.agent).or_empty();
        plan.author.extend(as_settings("user", &user));
        add_roles(plan, &user);
    }
}

/// Makes `person` both the author and the committer in [`Plan::roles`].
fn add_roles(plan: &mut Plan, person: &Person) {
    for role in [AUTHOR, COMMITTER] {
        plan.roles.extend(as_settings(role.section, person));
    }
}

fn as_settings(section: &str, person: &Person) -> [(String, String); 2] {
    [
        (format!("{section}.name"), person.name.clone()),
        (format!("{section}.email"), person.email.clone()),
    ]
}

pub(super) fn no_author(lacking: &str) -> Failure {
    Failure::setup(format!(
        "there is no author {lacking}, and the operator's global identity is never used"
    ))
    .fix("declare agent.name and agent.email in the manifest; an account takes git.name and git.email")
    .hint(
        "operator",
        "`agent-system run --name NAME --email EMAIL` names it for one session, and `agent-system run --as-me` lets it commit as you; \
         an agent that declares neither also takes `git config user.name NAME` and `user.email` from this repository",
    )
}
