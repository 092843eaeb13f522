//! Receipts: what a write that left the machine really did.
//!
//! A receipt is plain data in the call's line of the log. It begins as a plan, with the earlier state that the look-up
//! found and the result [`Confirmation::Unseen`]. Whoever sees the reply then completes it, in `replies`: the shim from
//! the tool's output, the gateway from the wire, a hook from its host's report.
//!
//! After `gh issue edit 7 -t New`, it has one [`ChangedItem`]: issue 7, its URL and its author, and the field `title`
//! with the old text and a digest of the new one.

mod replies;
pub mod texts;

use std::collections::BTreeMap;

pub use replies::is_plain_url;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::Reference;
use crate::model::{Item, ref_in_words};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Confirmation {
    /// The call was let through, and nobody saw how it ended. What the receipt lists is only what it meant to do.
    #[default]
    Unseen,
    Succeeded,
    /// Of what it lists, only that which is confirmed was done.
    Failed,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    /// What `undo` takes. The writes of one undo share it.
    pub id: String,
    pub result: Confirmation,
    /// Whom an undo acts as, if there is no session to say so.
    pub agent: Option<Reference>,
    /// The id or the session that this write, a part of an undo, takes back.
    pub undoes: Option<String>,
    /// Of what was made, if that is no item: a gist, a repository, a workflow run.
    pub url: Option<String>,
    pub refs: Vec<MovedRef>,
    pub items: Vec<ChangedItem>,
}

impl Receipt {
    /// The items that it changed, or where its result is unseen, may have.
    pub fn changed_items(&self) -> impl Iterator<Item = &ChangedItem> {
        self.items
            .iter()
            .filter(|it| it.is_confirmed || self.result != Confirmation::Failed)
    }

    /// The refs that it moved, or where its result is unseen, may have.
    pub fn moved_refs(&self) -> impl Iterator<Item = &MovedRef> {
        self.refs
            .iter()
            .filter(|it| it.is_confirmed || self.result != Confirmation::Failed)
    }

    pub fn has_done_nothing(&self) -> bool {
        self.result == Confirmation::Failed
            && self.changed_items().count() + self.moved_refs().count() == 0
    }
}

/// Where a remote's ref stood.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Option<String>", into = "Option<String>")]
pub enum Tip {
    /// It is stored as `"unknown"`.
    #[default]
    Unknown,
    /// It is stored as null.
    Absent,
    At(String),
}

impl Tip {
    pub fn object(&self) -> Option<&str> {
        match self {
            Self::At(object) => Some(object),
            Self::Absent | Self::Unknown => None,
        }
    }
}

impl From<Option<String>> for Tip {
    fn from(stored: Option<String>) -> Self {
        match stored {
            None => Self::Absent,
            Some(object) if crate::git::is_object_id(&object) => Self::At(object),
            Some(_) => Self::Unknown,
        }
    }
}

impl From<Tip> for Option<String> {
    fn from(tip: Tip) -> Self {
        match tip {
            Tip::Unknown => Some("unknown".to_owned()),
            Tip::Absent => None,
            Tip::At(object) => Some(object),
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MovedRef {
    /// `owner/name`, if it is on the agent's GitHub.
    pub repository: Option<String>,
    /// How git reaches it from the call's work tree: a remote's name, or a URL. `None` if only the API does.
    pub remote: Option<String>,
    /// The gateway's mirror, if that is where it was pushed from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mirror: Option<String>,
    /// Such as `refs/heads/main`.
    pub name: String,
    pub old: Tip,
    pub new: Tip,
    /// The remote itself has said that it made this change, whatever became of the rest of the call.
    pub is_confirmed: bool,
    pub is_protected: bool,
}

impl MovedRef {
    /// Such as `branch topic of o/r`, or `tag v1 on origin`.
    pub fn shown(&self) -> String {
        let name = ref_in_words(&self.name);
        match (&self.repository, &self.remote) {
            (Some(repository), _) => format!("{name} of {repository}"),
            (None, Some(remote)) => format!("{name} on {remote}"),
            (None, None) => format!("{name} on one of several remotes"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Deed {
    Made,
    Changed,
    Deleted,
    Merged,
    /// It is to be merged once it may.
    Queued,
    /// Anything else, such as a review.
    Touched,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ChangedItem {
    #[serde(flatten)]
    pub item: Item,
    pub deed: Deed,
    pub url: Option<String>,
    /// For the report.
    pub title: Option<String>,
    /// As the read before the write gave it.
    pub author: Option<String>,
    /// It has the rule `gh.others-work`.
    pub is_others: bool,
    /// The call failed, but a later read has shown that this much of it was done.
    #[serde(default)]
    pub is_confirmed: bool,
    /// By their names in the REST API.
    pub fields: BTreeMap<String, FieldChange>,
}

impl ChangedItem {
    /// What became of its state, if that changed: `open` or `closed`.
    pub fn new_state(&self) -> Option<&str> {
        let change = self
            .fields
            .get("state")
            .filter(|it| it.before != it.after)?;
        change.after.as_ref()?.as_str()
    }

    /// Whether `gh.bulk` counts it.
    pub fn is_opened_or_closed(&self) -> bool {
        self.item.kind.has_state()
            && match self.deed {
                Deed::Changed => self.new_state() == Some("closed"),
                deed => deed == Deed::Made,
            }
    }
}

/// `None` is not known, or does not apply.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FieldChange {
    /// A text that is long or holds a secret is abridged here.
    pub before: Option<Value>,
    /// The name under which [`texts`] has the whole of an abridged `before`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub whole_text: Option<String>,
    /// In the form of [`comparable`](crate::github::comparable), so a text is only its digest.
    pub after: Option<Value>,
}
