//! Agents in one work tree: whose uncommitted changes a command would take along.
//!
//! The steps have noted who holds each file. That is one small file to read, and git is asked what a command sweeps up
//! only if somebody else holds anything here. Another live session's work gets `git.others-work`. The operator's may be
//! committed, since that is often meant, and one line names it.

use std::collections::{BTreeMap, BTreeSet};

use super::call::{Call, Caller};
use crate::agent::known_sessions::live_session;
use crate::agent::session::Session;
use crate::classify::narrower::OTHERS_WORK;
use crate::classify::{Assessment, Finding, Sweep, Taking};
use crate::failure::Result;
use crate::git::RefFiles;
use crate::launch::ToolSite;
use crate::model::Target;
use crate::snapshots::holders::{self, Holder, Holders};
use crate::state::State;
use crate::text;

/// One command that names more files than this is not picking out its own.
const MAX_CLAIMED: usize = 200;

impl Caller<'_> {
    pub(super) fn mind_neighbours(&self, assessment: &mut Assessment) {
        // Behind a prefix, no step sees the files.
        let (Ok(state), ToolSite::Here) = (self.agent.state(), self.agent.tool_site()) else {
            return;
        };
        for sweep in assessment.sweeps.clone() {
            // Whatever git cannot list here, the command itself will not find either.
            for (holder, files) in self.held_by_others(state, &sweep).unwrap_or_default() {
                match holder {
                    Holder::Operator => assessment.operators_files.extend(files),
                    Holder::Session(id) => {
                        let label = Session::find(state, &id).map_or(id, |it| it.label());
                        let whose = format!("the uncommitted work of the live session {label}");
                        assessment.push(finding(sweep.taking, &whose, files));
                    }
                }
            }
            if let Some(finding) = self.unclaimed_work(state, &sweep) {
                assessment.push(finding);
            }
        }
    }

    /// With no hook on either side, a file that nobody has claimed may be the other session's. That stops only a stash or
    /// a discard which names no path, since those take the file away.
    fn unclaimed_work(&self, state: &State, sweep: &Sweep) -> Option<Finding> {
        let names_paths = sweep
            .pathspecs
            .iter()
            .any(|it| !matches!(it.as_str(), "." | ":/"));
        if names_paths || !matches!(sweep.taking, Taking::Stash | Taking::Discard) {
            return None;
        }
        let own = self.agent.session.as_ref()?;
        let repository = self.facts.repository_near(&sweep.location)?;
        let others = holders::mistakable_for(state, &repository, &own.id);
        let other = others
            .iter()
            .find_map(|id| live_session(state, id, Some(own)))?;

        let Holders(held) = Holders::of(state, &repository);
        let repo = self.facts.repo(&sweep.location).ok()?;
        let mut files = repo.swept_files(sweep.files, &sweep.pathspecs).ok()?;
        files.retain(|path| held.get(path).is_none_or(BTreeMap::is_empty));

        let whose = format!(
            "what may be the uncommitted work of the live session {}",
            other.label()
        );
        (!files.is_empty()).then(|| finding(sweep.taking, &whose, files))
    }

    /// The files that `sweep` takes, by who else holds them.
    fn held_by_others(
        &self,
        state: &State,
        sweep: &Sweep,
    ) -> Result<BTreeMap<Holder, Vec<String>>> {
        let mut held = BTreeMap::new();
        let repository = self.facts.repository_near(&sweep.location);
        let Some(repository) = repository.filter(|_| sweep.taking != Taking::Stage) else {
            return Ok(held);
        };

        let Holders(files) = Holders::of(state, &repository);
        let own = self.agent.session.as_ref();
        let mut others: BTreeSet<Holder> =
            files.values().flat_map(BTreeMap::keys).cloned().collect();
        others.retain(|holder| match holder {
            Holder::Operator => sweep.taking == Taking::Commit && own.is_some(),
            Holder::Session(id) => {
                own.is_none_or(|own| own.id != *id) && live_session(state, id, own).is_some()
            }
        });
        if others.is_empty() {
            return Ok(held);
        }

        let repo = self.facts.repo(&sweep.location)?;
        let swept = repo.swept_files(sweep.files, &sweep.pathspecs)?;
        let mut by_commit: BTreeMap<_, Vec<&str>> = BTreeMap::new();
        for path in &swept {
            let holders = files.get(path).into_iter().flatten();
            for (holder, commit) in holders.filter(|(holder, _)| others.contains(holder)) {
                by_commit.entry((holder, commit)).or_default().push(path);
            }
        }

        let head = RefFiles::of(&repository).head().commit;
        for ((holder, commit), mut paths) in by_commit {
            if *commit != head {
                let committed =
                    BTreeSet::from_iter(repo.committed_since(commit.as_deref(), &paths)?);
                paths.retain(|path| !committed.contains(path));
            }
            for path in paths {
                held.entry(holder.clone())
                    .or_default()
                    .push(path.to_owned());
            }
        }
        Ok(held)
    }
}

fn finding(taking: Taking, whose: &str, files: Vec<String>) -> Finding {
    let worktree = "take a worktree of your own: `git worktree add ../NAME -b BRANCH`";
    let own_paths =
        |example: &str| format!("name your own paths, as in `{example}`; or {worktree}");
    let (verb, advice) = match taking {
        Taking::Stage | Taking::Commit => (
            "commit",
            own_paths("git add PATH && git commit -m TEXT -- PATH"),
        ),
        Taking::Stash => ("stash", own_paths("git stash push -- PATH")),
        Taking::Discard => ("discard", own_paths("git restore -- PATH")),
        Taking::SwitchAway => (
            "switch away from",
            format!("stay on this branch, or {worktree}"),
        ),
    };

    let reason = format!(
        "it would {verb} {whose}, in {}: {}",
        text::counted(files.len(), "file"),
        text::some_of(&files)
    );
    let finding = Finding::new(&OTHERS_WORK).because(reason).advising(advice);
    finding.on(Target::default().with_paths(files))
}

impl Call<'_> {
    /// The line for a commit that takes the operator's changes along.
    pub(super) fn operators_files_notice(&self) -> Option<String> {
        let files = BTreeSet::from_iter(&self.assessment.operators_files);
        let files = Vec::from_iter(files);
        (!files.is_empty()).then(|| {
            self.masker().mask(&format!(
                "this commit also takes {} that the operator had changed: {}",
                text::counted(files.len(), "file"),
                text::some_of(&files)
            ))
        })
    }

    /// Notes the files that a `git add` names one by one as its session's.
    pub(super) fn claim_staged_files(&self) {
        let (Ok(state), Some(session)) = (self.agent().state(), &self.agent().session) else {
            return;
        };

        for sweep in &self.assessment.sweeps {
            if sweep.taking != Taking::Stage || !(1..=MAX_CLAIMED).contains(&sweep.pathspecs.len())
            {
                continue;
            }
            let Some(repository) = self.caller.facts.repository_near(&sweep.location) else {
                continue;
            };

            let named = sweep.pathspecs.iter();
            let whole = named.filter_map(|it| {
                self.caller
                    .facts
                    .absolute(&sweep.location, it)
                    .canonicalize()
                    .ok()
            });
            let inside = whole.filter(|path| path.is_file()).filter_map(|path| {
                Some(text::from_os(
                    path.strip_prefix(repository.top_path()?).ok()?,
                ))
            });
            // Without a claim, the files only stay nobody's.
            let _ = holders::claim(state, &repository, &session.id, &Vec::from_iter(inside));
        }
    }
}
