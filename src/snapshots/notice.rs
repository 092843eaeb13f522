//! The one line that tells of a step: what it has saved, what it has not, and what had to make room.

use super::step::{Step, Weight};
use super::summary;
use crate::text;

/// The line for `step`. It names the undo if the step weighs at least `lightest`. `None` if there is nothing to say.
pub fn notice(step: &Step, lightest: Weight) -> Option<String> {
    let left_out = step.left_out();
    let saved = (step.weight() >= lightest).then(|| way_back(step));
    let unsaved =
        (!left_out.is_empty()).then(|| format!("not saved: {}", text::some_of(&left_out)));
    joined([saved, unsaved])
}

pub fn with_evicted(said: Option<String>, evicted: usize) -> Option<String> {
    let count = text::counted(evicted, "older snapshot");
    let removed = (evicted > 0)
        .then(|| format!("removed {count} to stay within git.snapshots.max-total-size"));
    joined([said, removed])
}

fn way_back(step: &Step) -> String {
    let summary = summary::of_step(step);
    format!(
        "saved {summary}; `agent-system undo {}` puts it back",
        step.id()
    )
}

fn joined(pieces: [Option<String>; 2]) -> Option<String> {
    pieces
        .into_iter()
        .flatten()
        .reduce(|first, second| format!("{first}; {second}"))
}
