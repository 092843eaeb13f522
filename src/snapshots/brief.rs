//! Every step in a few words, for the report.
//!
//! Reading thousands of records would take longer than the rest of the report. So the briefs of the steps that have
//! ended are kept in one file.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::slot::Slot;
use super::step::{Ending, Step};
use super::{cache, summary};
use crate::git::authored::MadeCommit;
use crate::secrets::Masker;
use crate::state::State;
use crate::text;

const FILE: &str = "runtime/step-briefs";

/// How many of a step's files are named.
const MAX_FILES: usize = 20;

/// What the report shows of one step.
#[derive(Serialize, Deserialize)]
pub struct Brief {
    pub id: String,
    pub time: u64,
    /// When it last changed something, in microseconds since 1970.
    pub order: u64,
    /// It has changed something on this machine, and not only kept a remote's tip.
    pub is_local: bool,
    pub agent: Option<String>,
    pub session: Option<String>,
    /// The top of its work tree.
    pub place: String,
    pub command: String,
    /// What this step, an undo, put back.
    pub undoes: Option<String>,
    /// What it has lost here, in words. Commits that it has made anew, as an amend does, are no loss.
    pub loss: Option<String>,
    /// What is gone and had not been saved.
    pub unsaved: Vec<String>,
    pub commits: Vec<MadeCommit>,
    /// The first of the files that it changed, but for ignored ones, and how many there are besides.
    pub files: Vec<String>,
    pub more_files: usize,
    has_ended: bool,
}

impl Brief {
    fn of(step: Step) -> Self {
        let order = step.parts.iter().map(|part| part.order).max().unwrap_or(0);
        let mut step = step.net();
        // What changed while a call that never ran was open is someone else's doing, though it can still be a loss.
        let is_own = step.ending != Some(Ending::Doubtful);
        let masker = Masker::default();

        let (mut commits, mut files) = (Vec::new(), Vec::new());
        for part in step.parts.iter().filter(|_| is_own) {
            commits.extend(part.commits.iter().cloned());
            for (path, file) in part.files.iter().filter(|(_, it)| !it.is_ignored) {
                let is_file = file.before().is_file_or_link() || file.after().is_file_or_link();
                // A checkout only brings other committed versions.
                let is_checkout = file.is_committed && part.commits.is_empty();
                let is_removed_by_git =
                    file.was_committed && part.index.contains_key(path) && part.commits.is_empty();
                if is_file && !is_checkout && !is_removed_by_git {
                    files.push(step.shown(&part.whole(path)));
                }
            }
        }

        for part in &mut step.parts {
            // The report takes what happened on remotes from the receipts.
            part.remote_tips.clear();
            if !part.commits.is_empty() {
                part.refs.retain(|_, change| change.after == Some(None));
            }
        }
        Self {
            order,
            is_local: !step
                .parts
                .iter()
                .all(|part| part.is_empty() && part.commits.is_empty()),
            loss: (step.weight().is_loss() || step.old_summary.is_some())
                .then(|| masker.mask(&summary::of_step(&step))),
            unsaved: step
                .left_out()
                .iter()
                .take(MAX_FILES)
                .map(|it| masker.mask(it))
                .collect(),
            commits,
            more_files: files.len().saturating_sub(MAX_FILES),
            files: files
                .iter()
                .take(MAX_FILES)
                .map(|it| masker.mask(it))
                .collect(),
            has_ended: step.ending.is_some(),
            place: step.origin.place.clone().unwrap_or(step.root().to_owned()),
            command: text::shortened(&step.origin.command, 100),
            id: step.origin.id,
            time: step.origin.time,
            agent: step.origin.agent,
            session: step.origin.session,
            undoes: step.origin.undoes,
        }
    }

    /// The brief of every step, oldest first. This also brings the file of briefs up to date.
    pub fn all(state: &State) -> Vec<Self> {
        let kept: Vec<Self> = cache::load(state, FILE).unwrap_or_default();
        let mut kept: HashMap<String, Self> =
            kept.into_iter().map(|it| (it.id.clone(), it)).collect();

        let (mut briefs, mut has_news) = (Vec::new(), false);
        for slot in Slot::all(state).into_iter().rev() {
            match kept.remove(&slot.id).filter(|brief| brief.has_ended) {
                Some(brief) => briefs.push(brief),
                None => {
                    let brief = slot.read(state).ok().flatten().map(Self::of);
                    has_news |= brief.as_ref().is_some_and(|it| it.has_ended);
                    briefs.extend(brief);
                }
            }
        }

        // A deleted step must leave no name behind. If this fails, the records are only read again.
        if (has_news || !kept.is_empty())
            && let Ok(_lock) = state.lock(&format!("{FILE}.lock"))
        {
            let _ = cache::save(state, FILE, &briefs);
        }
        briefs
    }
}
