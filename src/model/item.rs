//! An item: an issue, a pull request, a comment or a release on GitHub.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::GitHubHost;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ItemKind {
    Issue,
    PullRequest,
    /// In the conversation of an issue or a pull request.
    Comment,
    /// On a line of a pull request.
    ReviewComment,
    CommitComment,
    /// The text of a review, which counts as a comment.
    Review,
    Release,
}

impl ItemKind {
    pub fn is_comment(self) -> bool {
        !self.has_state() && self != Self::Release
    }

    /// Whether it can be opened and closed.
    pub fn has_state(self) -> bool {
        matches!(self, Self::Issue | Self::PullRequest)
    }

    /// What follows the repository in the REST route of such items.
    pub fn collection(self) -> &'static str {
        match self {
            Self::Issue => "issues",
            Self::PullRequest => "pulls",
            Self::Comment => "issues/comments",
            Self::ReviewComment => "pulls/comments",
            Self::CommitComment => "comments",
            Self::Review => "reviews",
            Self::Release => "releases",
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Issue => "issue",
            Self::PullRequest => "pull request",
            Self::Review => "review",
            Self::Release => "release",
            Self::Comment | Self::ReviewComment | Self::CommitComment => "comment",
        }
    }
}

/// Whatever is not known of it is `None`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    pub kind: ItemKind,
    /// `owner/name`, in lowercase.
    pub repository: Option<String>,
    /// For a comment or a release, its id.
    pub number: Option<u64>,
    /// For a comment, the number of its issue or pull request.
    pub parent: Option<u64>,
}

impl Item {
    /// The item that a page such as `https://github.com/o/r/pull/7#issuecomment-12` shows.
    pub fn at_url(url: &str) -> Option<Self> {
        let (_, address) = url.split_once("://")?;
        let (path, fragment) = address.split_once('#').unwrap_or((address, ""));
        let parts: Vec<&str> = path.split(['/', '?']).collect();
        let [_, owner, name, section, number, ..] = parts[..] else {
            return None;
        };

        let page = Self {
            kind: match section {
                "issues" => ItemKind::Issue,
                "pull" => ItemKind::PullRequest,
                _ => return None,
            },
            repository: Some(format!("{owner}/{name}").to_ascii_lowercase()),
            number: Some(number.parse().ok()?),
            parent: None,
        };

        for (prefix, kind) in [
            ("issuecomment-", ItemKind::Comment),
            ("discussion_r", ItemKind::ReviewComment),
            ("pullrequestreview-", ItemKind::Review),
        ] {
            if let Some(id) = fragment.strip_prefix(prefix) {
                return Some(Self {
                    kind,
                    number: Some(id.parse().ok()?),
                    parent: page.number,
                    ..page
                });
            }
        }
        Some(page)
    }

    /// Its REST route.
    pub fn route(&self) -> Option<String> {
        let (repository, number) = (self.repository.as_ref()?, self.number?);
        let above = match self.kind {
            ItemKind::Review => format!("pulls/{}/", self.parent?),
            _ => String::new(),
        };
        Some(format!(
            "repos/{repository}/{above}{}/{number}",
            self.kind.collection()
        ))
    }

    /// The page of an issue or a pull request, or of the one that a comment is on.
    pub fn page(&self, host: &GitHubHost) -> Option<String> {
        let (section, number) = match self.kind {
            ItemKind::Issue => ("issues", self.number?),
            ItemKind::PullRequest => ("pull", self.number?),
            // GitHub redirects this to a pull request.
            _ => ("issues", self.parent?),
        };
        let repository = self.repository.as_ref()?;
        Some(format!(
            "https://{}/{repository}/{section}/{number}",
            host.name()
        ))
    }

    /// Whether both are known to be one item. Issues and pull requests share their numbers.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let is_same_kind =
            self.kind == other.kind || (self.kind.has_state() && other.kind.has_state());
        is_same_kind
            && self.number.is_some()
            && (&self.repository, self.number) == (&other.repository, other.number)
    }
}

/// Such as `issue o/r#7`, or `a comment on o/r#7`.
impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = self.kind.noun();
        let article = if self.kind == ItemKind::Issue {
            "an"
        } else {
            "a"
        };
        let repository = self.repository.as_deref().unwrap_or("");

        match (self.number, self.parent) {
            (Some(number), _) if self.kind.has_state() => write!(f, "{noun} {repository}#{number}"),
            (_, Some(parent)) => write!(f, "a {noun} on {repository}#{parent}"),
            _ if repository.is_empty() => write!(f, "{article} {noun}"),
            _ => write!(f, "{article} {noun} in {repository}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_page_leads_back_to_its_item(repository in "[a-z]{1,5}/[a-z.]{1,5}", number: u64, junk in "\\PC{0,30}") {
            let item = Item { kind: ItemKind::PullRequest, repository: Some(repository), number: Some(number), parent: None };
            let page = item.page(&GitHubHost::default()).unwrap();
            assert_eq!(Item::at_url(&format!("{page}/files")), Some(item));

            let comment = Item::at_url(&format!("{page}#issuecomment-5")).unwrap();
            assert_eq!((comment.kind, comment.number, comment.parent), (ItemKind::Comment, Some(5), Some(number)));
            Item::at_url(&format!("{page}{junk}"));
        }
    }
}
