//! The dotenv files and keys of a manifest that `git add` would take.

use crate::agent::Agent;
use crate::classify::WorkTreeFacts;
use crate::context::Context;
use crate::failure::Result;
use crate::git::RealFacts;
use crate::model::Location;
use crate::text;

pub const UNIGNORED_FIX: &str =
    "add it to .gitignore, and run `git rm --cached FILE` if it is tracked";

/// Those that are tracked, or that are neither tracked nor ignored.
pub fn unignored_secret_files(context: &Context, agent: &Agent) -> Result<Vec<String>> {
    let facts = RealFacts::new(context, agent);

    let mut unignored = Vec::new();
    for path in agent.secret_files(context) {
        // One that is missing cannot be added. Of a link, git would take only the link.
        let Ok(path) = path.canonicalize() else {
            continue;
        };
        let Some(top) = crate::git::Repository::top_around(&path) else {
            continue;
        };

        let name = text::from_os(&path);
        let options = ["--cached", "--others", "--exclude-standard"];
        if !facts
            .files(
                &Location::at(top),
                &options,
                &[&format!(":(literal){name}")],
            )?
            .is_empty()
        {
            unignored.push(name);
        }
    }
    Ok(unignored)
}
