//! What `origin` stands for in `github.repositories`.
//!
//! It is read once, when a session starts or a manifest is installed. A later `git remote set-url` widens nothing.

use std::fs;
use std::path::Path;

use super::RealFacts;
use crate::agent::Agent;
use crate::classify::{ConfigFacts, Surroundings};
use crate::context::Context;
use crate::failure::{AtPath, Result};
use crate::model::{Direction, Location, RepositoryAddress};

/// `owner/name` of `origin` in the working directory. It is only a hint, so a git that fails gives none.
pub fn origin_here(context: &Context, agent: &Agent) -> Option<String> {
    let facts = RealFacts::new(context, agent);
    origin_at(&facts, &Location::default()).ok()?.pop()
}

/// As `owner/name`. Empty where `origin` is not on the agent's GitHub.
fn origin_at(facts: &RealFacts, location: &Location) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for url in facts.urls(location, "origin", Direction::Fetch)? {
        if let RepositoryAddress::GitHub(name) =
            RepositoryAddress::at_url(facts.github_host(), &url)
        {
            names.push(name);
        }
    }
    Ok(names)
}

/// Whether two directories are in clones of one repository, going by where their `origin` fetches from.
pub fn have_one_origin(context: &Context, agent: &Agent, directories: [&Path; 2]) -> bool {
    let facts = RealFacts::new(context, agent);
    let [one, other] = directories.map(|directory| {
        let location = Location::at(directory);
        let has_origin = facts
            .config(&location)
            .ok()?
            .each("remote", "url")
            .any(|(name, _)| name == "origin");
        let url = facts
            .urls(&location, "origin", Direction::Fetch)
            .ok()?
            .pop()?;
        has_origin.then(
            || match RepositoryAddress::at_url(facts.github_host(), &url) {
                RepositoryAddress::GitHub(name) => name,
                _ => url,
            },
        )
    });
    one.is_some() && one == other
}

/// [`origins_at`], or `None` if the agent's manifest has no use for them.
pub fn origins(context: &Context, agent: &Agent, directory: &Path) -> Result<Option<Vec<String>>> {
    let mut listed = agent.manifest.repositories().into_iter().flatten();
    match listed.any(|it| it.is_origin()) {
        true => origins_at(context, agent, directory).map(Some),
        false => Ok(None),
    }
}

/// The GitHub repositories that are `origin` to the repository at `directory`, and to those directly within it.
pub fn origins_at(context: &Context, agent: &Agent, directory: &Path) -> Result<Vec<String>> {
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
    Ok(names)
}
