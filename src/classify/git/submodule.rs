//! `git submodule`, whose losses lie in other repositories.

use super::rules::*;
use super::{Git, programs, transfer};
use crate::model::{Direction, Fate, Footprint, Location};

/// For a command that deletes the work trees of the submodules below `pathspecs`.
pub(super) fn may_lose_work_trees(git: &mut Git, pathspecs: &[&str]) {
    for directory in git.submodules(pathspecs) {
        let whole = Footprint::Paths(Fate::Deleted, vec![".".to_owned()]);
        git.assessment.may_change(&Location::at(directory), whole);
    }
}

pub(super) fn submodule(git: &mut Git) {
    let (subcommand, args) = git.subcommand();
    match subcommand {
        "" | "status" | "summary" => return git.add(&READ),
        "init" | "sync" | "set-branch" | "set-url" | "absorbgitdirs" => {
            git.add(&WRITE);
            // The others edit `.gitmodules`.
            if !subcommand.starts_with("set-") {
                git.only_adds();
            }
            return transfer::refuse_credentials(git);
        }
        "add" | "update" | "deinit" | "foreach" => {}
        _ => return git.add(&UNKNOWN_COMMAND),
    }
    let Some(parsed) = git.parse_row(&format!("submodule--helper {subcommand}"), args) else {
        return;
    };
    git.add(&WRITE);
    match subcommand {
        "foreach" => git.changes(Footprint::Everything),
        _ => git.checks_out(&[]),
    }
    let pathspecs = if parsed.operands.is_empty() {
        &[":/"]
    } else {
        &parsed.operands[..]
    };
    match subcommand {
        "add" => {
            transfer::options(git, &parsed);
            transfer::to(git, parsed.operand(0).unwrap_or(""), Direction::Fetch);
        }
        "update" => {
            transfer::options(git, &parsed);
            let config = git.config();
            let urls: std::collections::BTreeSet<&str> = config
                .each("submodule", "url")
                .map(|(_, url)| url)
                .collect();
            for url in urls {
                transfer::to(git, url, Direction::Fetch);
            }
            config
                .each("submodule", "update")
                .filter(|(_, how)| how.starts_with('!'))
                .for_each(|(_, how)| programs::judge(git, how));
            git.assessment.needs.network = true;
            // Set-up scripts pair --init with --force, which loses nothing while no submodule has changes.
            let is_dirty = |folder| git.answer(git.facts.is_dirty(&Location::at(folder)));
            if parsed.on("force")
                && (!parsed.on("init") || git.submodules(pathspecs).into_iter().any(is_dirty))
            {
                git.add(&SUBMODULE_FORCE);
            }
        }
        "deinit" => {
            if parsed.on("force") {
                git.add(&SUBMODULE_FORCE);
            }
            may_lose_work_trees(git, pathspecs);
        }
        _ => {
            let mut folders: Vec<_> = git.submodules(&[":/"]).into_iter().map(Some).collect();
            let (none, footprints) = (folders.is_empty(), git.assessment.footprints.len());
            folders.extend(none.then_some(None));
            for folder in folders {
                git.run_words(&git.child_location(folder), &parsed.operands);
            }
            if none {
                git.assessment.footprints.truncate(footprints);
            }
        }
    }
}
