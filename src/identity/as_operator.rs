//! Follows up a call that may have committed under the operator's own name, as it does under `--as-me`.

use std::process::ExitStatus;

use super::CallContext;
use crate::classify::Authorship;
use crate::failure::{Failure, Result};
use crate::git::Repo;
use crate::git::authored::Watch;
use crate::launch::PreparedCommand;

/// git's exit code when it cannot write a commit, among other fatal errors.
const FATAL: i32 = 128;

impl CallContext<'_> {
    /// Notes the commits that `git` makes, since nothing else tells them from the operator's.
    pub(super) fn follow_up_as_operator(&self, git: &mut PreparedCommand) -> Result<()> {
        let needs = &self.assessment.needs;
        if needs.authorship < Authorship::Possible || !self.agent.commits_as_operator() {
            return Ok(());
        }
        let Some(watch) = Watch::begin(self.context, &needs.location) else {
            return Ok(());
        };

        let state = self.agent.state()?.clone();
        let repository = self.facts.repo(&needs.location)?;
        let is_commit = self.assessment.family() == "git commit";
        git.afterwards = Some(Box::new(move |status: ExitStatus| {
            let _ = watch.end(&state);
            if is_commit && status.code() == Some(FATAL) {
                advise_on_signing(&repository);
            }
        }));
        Ok(())
    }
}

/// After a failed commit that had to be signed, tells the agent not to switch signing off. With only git's own error to
/// go by, it would try again without the signature.
fn advise_on_signing(repository: &Repo) {
    let config = repository.read_config().unwrap_or_default();
    if config.flag("commit.gpgsign") != Some(true) {
        return;
    }

    Failure::failed("no commit was made; the operator's git signs each one here")
        .hint(
            "instead",
            "if it was the signing that failed, tell the operator, and do not switch it off",
        )
        .hint(
            "operator",
            "unlock the key, and let a host's sandbox reach it or its agent's socket",
        )
        .report();
}
