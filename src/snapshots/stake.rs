//! The work that a command puts at stake, for a refusal or a request.
//!
//! The command does not run, so there is nothing to compare. This names the uncommitted work within its reach.

use std::collections::BTreeSet;

use super::keeper::Keeper;
use super::scope::Reach;
use super::step::is_within;
use super::summary;
use crate::failure::Result;

impl Keeper<'_> {
    /// The uncommitted files within `reach`, in words. `None` if the command is of a kind that leaves files alone.
    pub fn at_stake(&self, reach: &Reach) -> Result<Option<String>> {
        let (mut files, mut has_looked) = (BTreeSet::new(), false);
        for (root, scope) in &reach.roots {
            // Where history is rewritten and expired, the files are the least of it.
            let repository = root
                .repository()
                .filter(|it| it.top.is_some() && !scope.expires);
            let Some(repository) =
                repository.filter(|_| scope.checks_out || !scope.doomed.is_empty())
            else {
                continue;
            };
            has_looked = true;

            let with_ignored = scope.doomed.iter().any(|doomed| doomed.with_ignored);
            for (is_tracked, path) in repository
                .git(self.git)
                .uncommitted(!scope.doomed.is_empty(), with_ignored)?
            {
                let reaching = scope
                    .doomed
                    .iter()
                    .filter(|doomed| !(is_tracked && doomed.takes_directory));
                for doomed in reaching {
                    files.extend(is_within(&path, &doomed.path).then(|| path.clone()));
                    files.extend(is_within(&doomed.path, &path).then(|| doomed.path.clone()));
                }
                // A command that names its paths reaches no others.
                files.extend(
                    (is_tracked && scope.checks_out && scope.doomed.is_empty()).then_some(path),
                );
            }
        }

        let files: Vec<String> = files.into_iter().collect();
        Ok(has_looked.then(|| match files.is_empty() {
            true => "nothing; there is no work here that it would lose".to_owned(),
            false => summary::of_files(&files),
        }))
    }
}
