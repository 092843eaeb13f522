//! Finding and reading `agent.yaml`.

use std::path::{Path, PathBuf};

use manifest_schema::{MAX_BYTES, Manifest};

use crate::classify;
use crate::failure::{AtPath, Failure, Result};
use crate::state::{Links, read_user_file};

pub const PRIVATE_NAME: &str = ".agent-system/agent.yaml";
pub const PLAIN_NAME: &str = "agent.yaml";

/// The manifest of the workspace `folder`. The private name shadows the plain one, which other products use too.
pub fn of_workspace(folder: &Path) -> Option<PathBuf> {
    let (private, plain) = (folder.join(PRIVATE_NAME), folder.join(PLAIN_NAME));
    if private.symlink_metadata().is_ok() {
        return Some(private);
    }
    read_user_file(&plain, MAX_BYTES, Links::Follow)
        .is_ok_and(|text| manifest_schema::is_manifest(&text))
        .then_some(plain)
}

pub fn nearest(folder: &Path) -> Option<PathBuf> {
    folder.ancestors().find_map(of_workspace)
}

pub fn workspace_of(file: &Path) -> &Path {
    file.ancestors()
        .nth(if file.ends_with(PRIVATE_NAME) { 2 } else { 1 })
        .unwrap_or(file)
}

pub fn read(file: &Path) -> Result<Manifest> {
    let text = read_user_file(file, MAX_BYTES, Links::Refuse).at("read", file)?;
    let manifest = manifest_schema::parse(&text).map_err(|error| located(file, &error))?;
    for (section, rules) in [
        ("github", &manifest.github.policy.rules),
        ("git", &manifest.git.policy.rules),
    ] {
        if let Some(id) = rules
            .keys()
            .find(|id| classify::all_rules().all(|rule| rule.id != &***id))
        {
            let path = [section, "policy", "rules", id].map(str::to_owned);
            let message = format!("unknown rule; the nearest is `{}`", nearest_rule(id));
            let error = manifest_schema::Error {
                line: manifest_schema::line_of(&text, &path),
                path: path.join("."),
                message,
            };
            return Err(located(file, &error).fix("`agent-system rules` lists them"));
        }
    }
    Ok(manifest)
}

pub fn nearest_rule(id: &str) -> &'static str {
    let id = crate::text::shortened(id, 64);
    classify::all_rules()
        .map(|rule| rule.id)
        .min_by_key(|known| strsim::levenshtein(known, &id))
        .unwrap_or_default()
}

/// `FILE:LINE: key.path: message`, which editors can jump to.
pub fn located(file: &Path, error: &manifest_schema::Error) -> Failure {
    let line = error
        .line
        .map(|line| format!(":{line}"))
        .unwrap_or_default();
    Failure::setup(format!(
        "{}{line}: {}",
        file.display(),
        manifest_schema::Error {
            line: None,
            ..error.clone()
        }
    ))
}
