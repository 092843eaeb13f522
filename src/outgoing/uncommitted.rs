//! What a shell line is about to commit and push.
//!
//! In `git add f && git commit -m x && /usr/bin/git push`, the hook has the only look at the push, and the commit is
//! not there yet. So the files that will go into it are searched as they lie in the work tree.

use super::leak::Leak;
use crate::classify::WorkTreeFacts;
use crate::classify::outgoing::{CREDENTIAL, Uncommitted};
use crate::failure::Result;
use crate::git::{MeansNo, RealFacts};
use crate::model::Location;
use crate::text;

const ADVICE: &str = "take it out of the file; or, if that will not be committed, run the push as a command of its own";

/// Each regular file, as the top of its work tree and its path there.
pub fn files(
    facts: &RealFacts,
    location: &Location,
    which: &Uncommitted,
) -> Result<Vec<(Location, String)>> {
    let Some(top) = facts.top_level(location)? else {
        return Ok(Vec::new());
    };

    let mut paths = match which {
        Uncommitted::Staged => {
            let question = ["diff", "--cached", "--name-only", "--no-relative", "-z"];
            facts
                .repo(location)?
                .list(&question, MeansNo::NOTHING, '\0')?
        }
        Uncommitted::Listed { options, pathspecs } => {
            let pathspecs: Vec<&str> = pathspecs.iter().map(String::as_str).collect();
            facts.files(
                location,
                &[&options[..], &["--full-name"]].concat(),
                &pathspecs,
            )?
        }
    };
    paths.retain(|path| {
        let metadata = top.join(text::to_path(path)).symlink_metadata();
        metadata.is_ok_and(|it| it.is_file())
    });
    Ok(paths
        .into_iter()
        .map(|path| (Location::at(&top), path))
        .collect())
}

/// What HEAD holds already is on the remote, or is found by the search of the commits.
pub fn not_yet_in_head(facts: &RealFacts, location: &Location, mut leaks: Vec<Leak>) -> Vec<Leak> {
    let is_in_head = |secret: &str| facts.repo(location)?.holds_text(&["HEAD"], secret);
    leaks.retain(|leak| {
        leak.rule == &CREDENTIAL || !matches!(is_in_head(&leak.hidden[0]), Ok(true))
    });

    for leak in &mut leaks {
        leak.advice = Some(ADVICE.to_owned());
    }
    leaks
}
