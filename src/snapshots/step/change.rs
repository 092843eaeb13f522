//! One thing that a step has changed, from what to what, and how much that matters.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use crate::git::Blob;
use crate::places;
use crate::snapshots::content::Content;

/// How much it matters that something has changed, from the least to the most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Weight {
    /// An ignored file that changes by itself. An undo takes it only by name.
    Anothers,
    /// Nothing is lost by it.
    #[default]
    Routine,
    /// Build output was deleted.
    Output,
    /// A ref was deleted or moved back, and another ref has all its commits.
    Name,
    /// Something that no commit or ref holds was discarded or overwritten, or a tag was deleted or moved.
    Loss,
    /// A loss that leaves nothing of a file, or of an edit, that the session had not made.
    Gone,
}

impl Weight {
    fn is_routine(&self) -> bool {
        *self == Self::Routine
    }

    pub fn is_loss(self) -> bool {
        self >= Self::Loss
    }
}

/// One thing's value before a step and after it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(bound(deserialize = "T: Deserialize<'de>"))]
pub struct Change<T> {
    pub before: T,
    /// The value afterwards. `None` where an earlier release did not note it. An undo then puts `before` back over
    /// whatever it finds.
    #[serde(deserialize_with = "known")]
    pub after: Option<T>,
    #[serde(default, skip_serializing_if = "Weight::is_routine")]
    pub weight: Weight,
}

/// Reads `after` as `Some`, even if it is `null`. A record always knows what came after, and its `null` is a ref that
/// is gone.
fn known<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    record: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(record).map(Some)
}

impl<T> Change<T> {
    pub fn new(before: T, after: T) -> Self {
        Self {
            before,
            after: Some(after),
            weight: Weight::Routine,
        }
    }

    /// Takes in the next change of the same thing. An undo goes back to the first value that was lost, if any was:
    /// after `echo x >>a; git reset --hard`, to the `a` with the `x`.
    pub(super) fn then(&mut self, next: Self) {
        if !self.weight.is_loss() && next.weight.is_loss() {
            self.before = next.before;
        }
        self.after = next.after;
        self.weight = self.weight.max(next.weight);
    }
}

impl Change<Option<String>> {
    /// Whether the ref is known to be gone afterwards.
    pub fn is_deletion(&self) -> bool {
        self.after == Some(None)
    }
}

impl Change<Content> {
    /// Whether it is known to have ended as it began.
    pub(super) fn came_back(&self) -> bool {
        let after = self.after.as_ref();
        after.is_some_and(|after| after.is_same_as(&self.before))
    }
}

/// The change at one path of a work tree.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileChange {
    #[serde(flatten)]
    pub change: Change<Content>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_ignored: bool,
    /// What was there before was the committed version.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub was_committed: bool,
    /// What is there afterwards is the committed version.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_committed: bool,
    /// What the index had for it, to show an edit against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Blob>,
}

impl FileChange {
    pub fn new(before: Content, after: Content) -> Self {
        Self {
            change: Change::new(before, after),
            is_ignored: false,
            was_committed: false,
            is_committed: false,
            base: None,
        }
    }

    pub fn before(&self) -> &Content {
        &self.change.before
    }

    pub fn after(&self) -> &Content {
        self.change.after.as_ref().unwrap_or(&Content::Absent)
    }

    pub fn is_loss(&self) -> bool {
        self.change.weight.is_loss()
    }

    /// Whether a file or a link is on either side, and not only directories or nothing.
    pub fn is_of_file_or_link(&self) -> bool {
        self.before().is_file_or_link() || self.after().is_file_or_link()
    }

    /// Whether it leaves a file or a link that is not the committed version.
    pub fn leaves_uncommitted(&self) -> bool {
        self.after().is_file_or_link() && !self.is_committed
    }

    /// Whether it is the first to go when room is short: ignored, and either built or large.
    pub fn is_bulk(&self, path: &str) -> bool {
        let is_large = self.before().file().is_some_and(|file| file.size > 1 << 20);
        self.is_ignored
            && (is_large || places::is_build_output(path))
            && !crate::secrets::is_private_file(path)
    }
}
