//! What a command means to do to items and refs that are elsewhere.
//!
//! A finding says what sort of write a command is. These say exactly what it writes, in the same terms for
//! `gh issue close 7`, a `PATCH` and a mutation. So one look-up can find the author and the earlier state of any of them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Rule;
use crate::model::{ItemKind, Location, RepositoryAddress};

/// How a command says which item it means.
#[derive(Debug, Clone, PartialEq)]
pub enum ItemName {
    Number(u64),
    /// A pull request, by `BRANCH` or `OWNER:BRANCH`.
    Head(String),
    /// A release.
    Tag(String),
    Node(String),
    Review {
        id: u64,
        on: u64,
    },
    /// The caller's latest comment on this issue or pull request.
    LastCommentOn(Box<Self>),
    /// It has none yet, or that cannot be seen.
    Unknown,
}

/// What becomes of one field of an item.
#[derive(Debug, Clone, PartialEq)]
pub enum Edit {
    Set(Value),
    Unseen,
    /// For labels and assignees.
    Members {
        added: Vec<String>,
        removed: Vec<String>,
    },
}

/// By the names that the fields have in the REST API.
pub type Edits = BTreeMap<String, Edit>;

#[derive(Debug, Clone, PartialEq)]
pub enum Act {
    /// The write's `name` is then that of the item which a comment goes on.
    Make(Edits),
    Change(Edits),
    Delete,
    Merge,
    /// It is to be merged once it may.
    QueueMerge,
    /// Anything else, such as a review, a lock or a reaction.
    Touch,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ItemWrite {
    /// `owner/name`
    pub repository: Option<String>,
    pub kind: ItemKind,
    pub name: ItemName,
    pub act: Act,
}

impl ItemWrite {
    fn edit_of(&self, field: &str) -> Option<&Edit> {
        match &self.act {
            Act::Change(edits) => edits.get(field),
            _ => None,
        }
    }

    pub fn closes(&self) -> bool {
        self.edit_of("state")
            .is_some_and(|edit| *edit != Edit::Set("open".into()))
    }

    pub fn replaces_text(&self) -> bool {
        ["title", "body", "name"]
            .iter()
            .any(|field| self.edit_of(field).is_some())
    }

    /// Whether it changes what is there, so that the earlier state is worth a read.
    pub fn needs_earlier_state(&self) -> bool {
        !matches!(self.act, Act::Make(_) | Act::Touch)
    }
}

/// How a request to the API says which ref it means.
#[derive(Debug, Clone, PartialEq)]
pub enum RefName {
    Full(String),
    /// It cannot exist yet.
    New(String),
    /// The branch of this pull request.
    HeadOf(ItemName),
    DefaultBranch,
    /// The ref with this node id, or with a name, that ref of the repository with this id.
    Node(String, Option<String>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum NewTip {
    Deleted,
    At(String),
    Unseen,
}

/// A ref that is changed through the API.
#[derive(Debug, Clone, PartialEq)]
pub struct RefWrite {
    pub repository: Option<String>,
    pub name: RefName,
    pub new: NewTip,
}

/// One ref of a push.
#[derive(Debug, Clone)]
pub struct PushedRef {
    pub name: String,
    /// A revision here. `None` deletes the ref.
    pub source: Option<String>,
    /// `git.push`, or the rule of a push that forces, has a lease, or deletes.
    pub rule: &'static Rule,
}

/// A push to one repository.
#[derive(Debug, Clone)]
pub struct PlannedPush {
    pub location: Location,
    /// A name or a URL, as given.
    pub remote: String,
    /// Which of that remote's URLs it goes to.
    pub url_index: usize,
    pub repository: RepositoryAddress,
    pub refs: Vec<PushedRef>,
    /// It also deletes refs that only the remote knows of.
    pub prunes: bool,
    pub follows_tags: bool,
    /// The remote's refs with their tips, once they are known. A ref that is not listed does not exist.
    pub remote_tips: Option<BTreeMap<String, String>>,
}
