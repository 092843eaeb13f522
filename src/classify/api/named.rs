//! A repository as a person names it, in gh's arguments or in a request.

use crate::classify::DYNAMIC;
use crate::model::{GitHubHost, RepositoryAddress};
use crate::url::Url;

/// `[HOST/]OWNER/NAME`, or a URL at or below a repository.
pub(in crate::classify) fn named_repository(
    ours: &GitHubHost,
    text: &str,
) -> Option<RepositoryAddress> {
    let (host, path) = match (Url::parse(text), text.split_once('/')) {
        (Some(url), _) => (url.host, url.path),
        (None, Some((host, path))) if path.contains('/') => (host, path),
        (None, _) => (ours.name(), text),
    };

    let owner_and_name: Vec<&str> = path.split(['/', '#', '?']).take(2).collect();
    if owner_and_name.len() < 2 || owner_and_name.concat().contains(DYNAMIC) {
        return None;
    }
    let url = format!("https://{host}/{}", owner_and_name.join("/"));
    Some(RepositoryAddress::at_url(ours, &url))
}
