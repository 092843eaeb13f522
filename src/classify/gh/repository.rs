//! The repository that a gh command addresses, found the way gh finds it.
//!
//! The first of these decides: an operand that names one, such as an issue's URL; `-R`; `GH_REPO`; the remote that
//! `gh repo set-default` marked; and the first remote in the order upstream, github, origin, the rest. So in a fork with
//! an `upstream` remote, `gh pr create` addresses the upstream repository. Some commands skip a step; the test that
//! compares each write with the real gh says which.

use super::Gh;
use crate::classify::api::named_repository;
use crate::classify::api::nodes::Mutation;
use crate::classify::{Classifier, DYNAMIC};
use crate::model::{Direction, Location, RepositoryAddress};

const PREFERRED_REMOTES: [&str; 3] = ["upstream", "github", "origin"];

/// A flag with one of these in its name links an issue to others.
const LINK_FLAGS: [&str; 4] = ["parent", "sub-issue", "block", "duplicate"];

/// The groups that take no notice of `gh repo set-default`.
const IGNORE_DEFAULT: [&str; 3] = ["secret", "skill", "variable"];

/// The commands of `gh repo` whose first operand is the repository that they act on. They have no `-R`, and so take no
/// notice of `GH_REPO` either.
const TAKE_REPOSITORY: &[&str] = &[
    "archive",
    "clone",
    "create",
    "delete",
    "edit",
    "sync",
    "unarchive",
    "view",
];

/// `None` for a command that addresses no repository, and where it cannot be known.
pub(super) fn addressed(gh: &Gh) -> Option<RepositoryAddress> {
    let ours = gh.classifier.host();
    let (group, verb) = gh.command.split_once(' ').unwrap_or((gh.command, ""));

    match (group, gh.parsed.operand(0)) {
        ("repo", Some(operand)) if TAKE_REPOSITORY.contains(&verb) => {
            return named_repository(ours, operand);
        }
        ("repo", None) if verb == "sync" => {
            let here = gh.classifier.facts.repository_key(gh.location);
            return Some(RepositoryAddress::Local(here));
        }
        ("repo", None) if TAKE_REPOSITORY.contains(&verb) && verb != "create" => {
            return of_remotes(gh, gh.location);
        }
        ("skill", directory) if verb == "publish" => {
            let location = Location {
                folder: gh.location.resolve(directory.unwrap_or(".")),
                ..gh.location.clone()
            };
            return of_remotes(gh, &location);
        }
        _ if by_node_id(gh).is_some() => return None,
        // A computed word could be a URL.
        ("pr" | "issue" | "discussion", Some(url))
            if url.contains("://") || url.starts_with(DYNAMIC) =>
        {
            return named_repository(ours, url);
        }
        ("repo", _) if matches!(verb, "create" | "fork") => return None,
        ("secret" | "variable", _) if gh.any_flags.any(&["org", "user"]) => return None,
        ("codespace" | "gist" | "gpg-key" | "project" | "ssh-key", _) => return None,
        _ => {}
    }

    let flags = gh.any_flags;
    match flags.value("issue-repo").or(flags.value("repo")) {
        Some(flag) => named_repository(ours, flag),
        None => implied(gh),
    }
}

/// The write of a command whose operand is a node id. That can be of any repository, whatever `-R` says.
pub(super) fn by_node_id(gh: &Gh) -> Option<Mutation> {
    let operand = gh.parsed.operand(0)?;
    let is_number = operand.trim_start_matches('#').parse::<u64>().is_ok();
    let is_id = gh.command == "discussion comment" && !is_number && !operand.contains("://");
    is_id.then(|| Mutation::of_node(operand))
}

/// The repositories that a command writes to besides the one that it addresses.
pub(super) fn further(gh: &Gh) -> Vec<Option<RepositoryAddress>> {
    let later_operands = gh.parsed.operands_from(1).iter().copied();

    let names: Vec<&str> = match gh.command {
        "issue transfer" => later_operands.collect(),
        // Beside the older `--issue-repo`, `--repo` names the branch's repository.
        "issue develop" if gh.parsed.value("issue-repo").is_some() => {
            let flags = gh.parsed.values("repo");
            flags.chain(gh.parsed.values("branch-repo")).collect()
        }
        "issue develop" => gh.parsed.values("branch-repo").collect(),
        "issue close" | "issue create" | "issue edit" => {
            // A link between two issues changes both.
            let mut words: Vec<&str> = later_operands.collect();
            for used in &gh.parsed.uses {
                if LINK_FLAGS.iter().any(|part| used.name.contains(part)) {
                    words.extend(used.value.iter().flat_map(|list| list.split(',')));
                }
            }
            words.retain(|word| word.contains("://"));
            words
        }
        _ => Vec::new(),
    };
    names
        .into_iter()
        .map(|name| named_repository(gh.classifier.host(), name))
        .collect()
}

/// The repository that gh takes when the command names none.
pub(super) fn implied(gh: &Gh) -> Option<RepositoryAddress> {
    match gh.classifier.variable(gh.location, "GH_REPO") {
        Some(variable) => named_repository(gh.classifier.host(), variable),
        None => of_remotes(gh, gh.location),
    }
}

/// The repository that gh picks from the remotes at `location`.
fn of_remotes(gh: &Gh, location: &Location) -> Option<RepositoryAddress> {
    let group = gh.command.split(' ').next().unwrap_or("");
    picked_by(group, gh.classifier, location)
}

/// The repository that `gh pr` picks from the remotes at `location`.
pub fn repository_of_remotes(
    classifier: &Classifier,
    location: &Location,
) -> Option<RepositoryAddress> {
    picked_by("pr", classifier, location)
}

/// Where a remote comes in gh's order. The lowest is taken first.
fn rank_of_remote(name: &str) -> usize {
    PREFERRED_REMOTES
        .iter()
        .position(|preferred| preferred.eq_ignore_ascii_case(name))
        .unwrap_or(PREFERRED_REMOTES.len())
}

fn picked_by(
    group: &str,
    classifier: &Classifier,
    location: &Location,
) -> Option<RepositoryAddress> {
    let ours = classifier.host();

    // A target that git cannot give stays unknown. That is no reason to stop a gh command.
    let config = classifier.facts.config(location).ok()?;
    let heeds_default = !IGNORE_DEFAULT.contains(&group);
    // What `gh repo set-default` has noted on a remote: `base` for its own repository, or the name of another.
    let default = |name: &str| {
        config
            .get(&format!("remote.{name}.gh-resolved"))
            .filter(|_| heeds_default)
    };
    let mut remotes: Vec<&str> = config.each("remote", "url").map(|(name, _)| name).collect();
    remotes.sort_by_key(|name| (default(name).is_none(), rank_of_remote(name), *name));

    for remote in remotes {
        let urls = classifier
            .facts
            .urls(location, remote, Direction::Fetch)
            .ok()?;
        let repository = RepositoryAddress::at_url(ours, urls.first()?);
        if !matches!(repository, RepositoryAddress::GitHub(_)) {
            continue;
        }
        return match default(remote) {
            None | Some("base") => Some(repository),
            Some(other) => named_repository(ours, other),
        };
    }
    None
}
