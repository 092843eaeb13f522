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
            let Some(repository) = root.repository() else {
                continue;
            };
            let dooms_paths = !scope.doomed.is_empty();
            let risks_files = repository.top.is_some() && (scope.checks_out || dooms_paths);
            // Where history is rewritten and expired, the files are the least of it.
            if !risks_files || scope.expires {
                continue;
            }
            has_looked = true;

            let with_ignored = scope.doomed.iter().any(|doomed| doomed.with_ignored);
            let uncommitted = repository
                .git(self.git)
                .uncommitted(dooms_paths, with_ignored)?;
            for (is_tracked, path) in uncommitted {
                for doomed in &scope.doomed {
                    if is_tracked && doomed.takes_directory {
                        continue;
                    }
                    if is_within(&path, &doomed.path) {
                        files.insert(path.clone());
                    }
                    if is_within(&doomed.path, &path) {
                        files.insert(doomed.path.clone());
                    }
                }
                // A checkout reaches every tracked file, unless it names its paths.
                if is_tracked && !dooms_paths {
                    files.insert(path);
                }
            }
        }

        let files: Vec<String> = files.into_iter().collect();
        Ok(has_looked.then(|| match files.is_empty() {
            true => "nothing; there is no work here that it would lose".to_owned(),
            false => summary::of_files(&files),
        }))
    }
}
