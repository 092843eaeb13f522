//! What `origin` stands for in `github.repositories`.
//!
//! It is read once, when a session starts or a manifest is installed. A later `git remote set-url` widens nothing.

use std::fs;
use std::path::Path;

use super::RealFacts;
use crate::agent::Agent;
use crate::classify::Facts;
use crate::context::Context;
use crate::failure::{AtPath, Result};
use crate::model::{Direction, Location, Repository};

/// `owner/name` of `origin` in the working directory. It is only a hint, so a git that fails gives none.
pub fn origin_here(context: &Context, agent: &Agent) -> Option<String> {
    let facts = RealFacts::new(context, agent);
    origin_at(&facts, &Location::default()).ok()?.pop()
}

/// As `owner/name`. Empty where `origin` is not on the agent's GitHub.
fn origin_at(facts: &RealFacts, location: &Location) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for url in facts.urls(location, "origin", Direction::Fetch)? {
        if let Repository::GitHub(name) = Repository::at_url(facts.github_host(), &url) {
            names.push(name);
        }
    }
    Ok(names)
}

/// The GitHub repositories that are `origin` to the repository at `directory`, and to those directly within it.
/// `None` if the agent's manifest has no use for them.
pub fn origins(context: &Context, agent: &Agent, directory: &Path) -> Result<Option<Vec<String>>> {
    let mut listed = agent.manifest.repositories().into_iter().flatten();
    if !listed.any(|it| it.is_origin()) {
        return Ok(None);
    }

    let mut repositories = vec![directory.to_owned()];
    if super::Repository::top_around(directory).is_none() {
        let entries = fs::read_dir(directory).at("list", directory)?;
        repositories.extend(
            entries
                .flatten()
                .map(|it| it.path())
                .filter(|it| super::Repository::with_top(it).is_some()),
        );
    }

    let facts = RealFacts::new(context, agent);
    let mut names = Vec::new();
    for repository in repositories {
        names.extend(origin_at(&facts, &Location::at(repository))?);
    }
    names.sort();
    names.dedup();
    Ok(Some(names))
}
