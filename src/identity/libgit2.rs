//! External commands that are built on libgit2, such as `git absorb`.
//!
//! libgit2 reads `user.name` from the repository and from `~/.gitconfig`, and heeds none of git's environment
//! variables. So such a program gets a HOME that is the operator's but for that one file. No other program does, since
//! with it `includeIf "gitdir:~/…"` stops matching, and takes the operator's hooks along.

use std::fs::File;

use aho_corasick::AhoCorasick;

use super::CallContext;
use super::plan::Plan;
use crate::classify::ConfigFacts;
use crate::failure::{AtPath, Failure, Result};
use crate::git::MeansNo;
use crate::text;

impl CallContext<'_> {
    /// Whether the call runs a program built on libgit2, and has an author to give it. Fails if the repository's own
    /// `user.email` would be used instead.
    pub(super) fn runs_libgit2(&self, plan: &Plan) -> Result<bool> {
        let mut findings = self.assessment.findings.iter();
        let name = findings.find_map(|finding| finding.extension.as_ref());
        let email = plan.author.iter().rfind(|(key, _)| key == "user.email");

        match (name, email) {
            (Some(name), Some((_, email))) if self.uses_libgit2(name)? => {
                self.refuse_other_local_author(name, email)?;
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    /// Whether the program `git-NAME` is built on libgit2. Linked statically or not, its file then holds the library's
    /// name.
    fn uses_libgit2(&self, name: &str) -> Result<bool> {
        let repository = self.facts.repo(&self.assessment.needs.location)?;
        let gits_own = repository
            .list(&["--exec-path"], MeansNo::NOTHING, '\n')?
            .concat();
        let path = format!("{gits_own}:{}", text::from_os(self.context.search_path()));
        let Ok(program) = which::which_in(
            text::to_os(&format!("git-{name}")),
            Some(text::to_os(&path)),
            ".",
        ) else {
            return Ok(false);
        };

        let library = AhoCorasick::new(["libgit2"]).expect("one short pattern always builds");
        let file = File::open(&program).at("read", &program)?;
        let first = library.stream_find_iter(file).next();
        Ok(first.transpose().at("read", &program)?.is_some())
    }

    /// Fails if the repository sets a `user.email` other than `email`. For libgit2, nothing of ours outranks that file.
    fn refuse_other_local_author(&self, name: &str, email: &String) -> Result<()> {
        let config = self.facts.config(&self.assessment.needs.location)?;
        let local = config
            .0
            .iter()
            .rfind(|it| it.key == "user.email" && matches!(&*it.scope, "local" | "worktree"));
        if local.is_none_or(|it| it.value.as_ref() == Some(email)) {
            return Ok(());
        }

        let cause = format!(
            "git-{name} would commit with the repository's own user.email, which is not the agent's"
        );
        Err(Failure::setup(cause).hint(
            "operator",
            "move user.name and user.email from the repository's configuration to your global one",
        ))
    }
}
