//! What a gh command can change on this machine. Most change only GitHub, and a clone or a plain download only adds.

use super::Gh;
use crate::classify::{Swept, Taking};
use crate::model::{Fate, Footprint};

/// How many files that a download may replace are named.
const MAX_REPLACED: usize = 1000;

pub(super) fn record(gh: &mut Gh) {
    let parsed = gh.parsed;
    let switches = match gh.command {
        "pr checkout" => true,
        "issue develop" => parsed.on("checkout"),
        _ => false,
    };
    if switches && !parsed.on("worktree") {
        gh.assessment
            .sweeps_up(gh.location, Taking::SwitchAway, Swept::All, &[]);
    }

    let footprint = match gh.command {
        "release download" | "repo read-file" if parsed.on("clobber") => {
            Footprint::Paths(Fate::Overwritten, clobbered(gh))
        }
        // Only GitHub knows which branch these check out or delete.
        "pr checkout" | "skill install" | "skill update" => Footprint::Everything,
        "pr merge" | "pr close" if parsed.on("delete-branch") => Footprint::Everything,
        "issue develop" if parsed.on("checkout") => Footprint::Everything,
        "repo sync" if parsed.operands.is_empty() => Footprint::Everything,
        _ => return,
    };
    gh.assessment.may_change(gh.location, footprint);
}

/// The files that `--clobber` may write into.
fn clobbered(gh: &Gh) -> Vec<String> {
    let output = gh.parsed.value("output");
    if output.is_some() || gh.command != "release download" {
        return Vec::from_iter(output.filter(|file| *file != "-").map(str::to_owned));
    }

    // Only GitHub knows the names of the assets, so any file that fits a pattern may be one.
    let mut patterns: Vec<&str> = gh.parsed.values("pattern").collect();
    if patterns.is_empty() || patterns.iter().any(|it| it.contains(['\\', '/'])) {
        patterns = vec!["*"];
    }

    let facts = gh.classifier.facts;
    let directory = gh.parsed.value("dir").unwrap_or(".");
    let mut files = Vec::new();
    for pattern in patterns {
        let pattern = format!("{directory}/{pattern}");
        files.extend(facts.matching_paths(gh.location, &pattern, MAX_REPLACED));
    }
    files.retain(|path| !facts.exists(gh.location, &format!("{path}/.")));
    files
}
