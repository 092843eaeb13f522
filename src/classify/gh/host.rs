//! The many ways of aiming gh at a host.

use super::Gh;
use crate::classify::DYNAMIC;
use crate::model::GitHubHost;
use crate::url::Url;

/// Flags whose value is a repository, and may start with a host.
const REPOSITORY_FLAGS: &[&str] = &["repo", "repo-deprecated", "issue-repo", "branch-repo"];
/// Flags whose value is an issue's number or URL.
const ISSUE_FLAGS: &[&str] = &[
    "duplicate-of",
    "parent",
    "blocked-by",
    "blocking",
    "add-blocked-by",
    "add-blocking",
    "add-sub-issue",
    "remove-blocked-by",
    "remove-blocking",
    "remove-sub-issue",
];

fn is_other(ours: &GitHubHost, host: &str) -> bool {
    !host.is_empty() && !host.contains(DYNAMIC) && !ours.is_named_by(host)
}

fn is_other_url(ours: &GitHubHost, text: &str) -> bool {
    Url::parse(text)
        .is_some_and(|url| (text.contains("://") || url.user.is_some()) && is_other(ours, url.host))
}

/// Whether a repository, as `[HOST/]OWNER/NAME` or a URL, is on another host.
pub fn names_other_host(ours: &GitHubHost, repository: &str) -> bool {
    if let Some(url) = Url::parse(repository) {
        return is_other(ours, url.host);
    }
    match repository.split('/').collect::<Vec<_>>()[..] {
        [host, _, _, ..] => is_other(ours, host),
        _ => false,
    }
}

/// Whether any flag or operand of the command leads to a host other than the agent's.
pub(super) fn aims_elsewhere(gh: &Gh) -> bool {
    let (parsed, ours) = (gh.any_flags, gh.classifier.host());
    let (group, verb) = gh.command.split_once(' ').unwrap_or((gh.command, ""));

    let (mut repositories, mut urls): (Vec<&str>, Vec<&str>) = (Vec::new(), Vec::new());
    match (group, verb) {
        ("repo", "sync") => repositories.extend(parsed.values("source").chain(parsed.operand(0))),
        ("repo", "create") => {
            repositories.extend(parsed.values("template").chain(parsed.operand(0)))
        }
        ("repo", "read-file" | "read-dir" | "autolink create" | "deploy-key add") => {}
        ("skill", "install") if parsed.on("from-local") => {}
        ("repo", _) | ("label", "clone") | ("skill", "install" | "preview") => {
            repositories.extend(parsed.operand(0))
        }
        ("issue", "transfer") => {
            urls.extend(parsed.operand(0));
            repositories.extend(parsed.operands_from(1));
        }
        ("pr" | "issue" | "discussion", _) | ("agent-task", "view") => {
            urls.extend(&parsed.operands)
        }
        ("gist", _) => urls.extend(parsed.operand(0)),
        _ => {}
    }
    // In a search, `--repo` is a list of qualifiers.
    if group != "search" {
        repositories.extend(REPOSITORY_FLAGS.iter().flat_map(|flag| parsed.values(flag)));
    }
    for flag in ISSUE_FLAGS {
        urls.extend(parsed.values(flag).flat_map(|list| list.split(',')));
    }

    parsed.values("hostname").any(|host| is_other(ours, host))
        || repositories.iter().any(|name| names_other_host(ours, name))
        || urls.iter().any(|url| is_other_url(ours, url))
}
