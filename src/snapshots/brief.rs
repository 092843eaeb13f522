//! Every step in a few words, for the report.
//!
//! Reading thousands of records would take longer than the rest of the report. So the briefs of the steps that have
//! ended are kept in one file.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::slot::Slot;
use super::step::{Ending, Part, Step};
use super::{cache, summary};
use crate::git::authored::MadeCommit;
use crate::secrets::Masker;
use crate::state::State;
use crate::text;

/// The encoding has no field names, so a change to [`Brief`] needs another name here.
const FILE: &str = "runtime/briefs";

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
    /// The first of the keys that it changed in the repository's configuration.
    pub settings: Vec<String>,
    has_ended: bool,
}

/// The files that `part` has worked on: neither ignored, nor only switched or removed by git.
fn files_worked_on(part: &Part) -> impl Iterator<Item = &String> {
    part.files.iter().filter_map(|(path, file)| {
        let is_removed_by_git = file.was_committed && part.index.contains_key(path);
        // With no new commit, a committed version can only have come from a checkout.
        let is_gits_doing = part.commits.is_empty() && (file.is_committed || is_removed_by_git);
        (file.is_of_file_or_link() && !file.is_ignored && !is_gits_doing).then_some(path)
    })
}

/// The first [`MAX_FILES`] of `paths`, with any secrets masked.
fn first_masked(paths: &[String], masker: &Masker) -> Vec<String> {
    let first = paths.iter().take(MAX_FILES);
    first.map(|path| masker.mask(path)).collect()
}

impl Brief {
    fn of(step: Step) -> Self {
        let order = step.parts.iter().map(|part| part.order).max().unwrap_or(0);
        let mut step = step.net();
        let masker = Masker::default();

        let (mut commits, mut files, mut settings) = (Vec::new(), Vec::new(), Vec::new());
        // What changed while a call that never ran was open is someone else's doing, though it can still be a loss.
        if step.ending != Some(Ending::Doubtful) {
            for part in &step.parts {
                commits.extend(part.commits.iter().cloned());
                settings.extend(part.notable_settings().cloned());
                files.extend(files_worked_on(part).map(|path| step.shown(&part.whole(path))));
            }
        }

        for part in &mut step.parts {
            // The report takes what happened on remotes from the receipts.
            part.remote_tips.clear();
            if !part.commits.is_empty() {
                part.refs.retain(|_, change| change.is_deletion());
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
            unsaved: first_masked(&step.left_out(), &masker),
            commits,
            more_files: files.len().saturating_sub(MAX_FILES),
            files: first_masked(&files, &masker),
            settings: first_masked(&settings, &masker),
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
