//! The uncommitted files that a command's pathspecs reach.

use super::{MeansNo, Repo};
use crate::classify::Swept;
use crate::failure::Result;

impl Repo {
    /// By their paths from the top of the work tree.
    pub fn swept_files(&self, which: Swept, pathspecs: &[String]) -> Result<Vec<String>> {
        let untracked = match which {
            Swept::Untracked | Swept::All => "--untracked-files=all",
            Swept::Staged | Swept::Tracked => "--untracked-files=no",
        };
        let mut question = vec![
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            untracked,
            "--",
        ];
        question.extend(pathspecs.iter().map(String::as_str));
        let matches_nothing = MeansNo::message(&["outside repository", "pathspec"]);

        let mut files = Vec::new();
        for entry in self.list(&question, matches_nothing, '\0')? {
            let Some((state, path)) = entry.split_at_checked(3) else {
                continue;
            };
            let is_swept = match which {
                Swept::Staged => !state.starts_with([' ', '?']),
                Swept::Untracked => state.starts_with('?'),
                Swept::Tracked | Swept::All => true,
            };
            files.extend(is_swept.then(|| path.to_owned()));
        }
        Ok(files)
    }

    /// Those of `paths` that HEAD has in another version than `commit` had. `None` is the time before the first commit.
    pub fn committed_since<'a>(
        &self,
        commit: Option<&str>,
        paths: &[&'a str],
    ) -> Result<Vec<&'a str>> {
        let versions_in = |commit: &str| {
            let names: Vec<String> = paths
                .iter()
                .map(|path| format!("{commit}:{path}"))
                .collect();
            self.objects(&names)
        };
        let then = match commit {
            Some(commit) => versions_in(commit)?,
            None => vec![None; paths.len()],
        };

        let now = versions_in("HEAD")?;
        let changed = (0..paths.len()).filter(|index| then[*index] != now[*index]);
        Ok(changed.map(|index| paths[index]).collect())
    }
}
