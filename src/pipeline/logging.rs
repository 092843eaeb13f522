//! What the audit log says about a call.

use manifest_schema::{Class, Decision};

use super::call::Call;
use crate::agent::AgentKind;
use crate::failure::{Failure, Result, displayable};
use crate::model::Tool;
use crate::{audit, context, git, text};

/// The most that a line of the log has of a ref or a path.
const MAX_NAME_CHARS: usize = 200;

/// What became of a call.
#[derive(Clone, Default)]
pub(super) struct Outcome {
    /// `None` for a call that the policy let through.
    pub stopped_by: Option<Decision>,
    pub request: Option<String>,
    pub grant: Option<String>,
    pub snapshot: Option<String>,
    /// Why a call that the policy let through did not run.
    pub error: Option<String>,
    /// The tool's exit status, if we waited for it.
    pub status: Option<i32>,
    /// For the operator, about a call that was stopped.
    pub advice: Option<String>,
}

/// What the receipts of one undo have in common.
pub(super) struct PartOfUndo {
    pub id: String,
    pub undoes: String,
}

impl Call<'_> {
    /// Puts a write on record before it is sent.
    pub(super) fn begin_receipt(
        &self,
        key: &str,
        outcome: &Outcome,
        undo: Option<&PartOfUndo>,
    ) -> Result<audit::Pending> {
        let mut entry = self.entry(outcome.clone())?;
        if let (Some(receipt), Some(undo)) = (&mut entry.receipt, undo) {
            (receipt.id, receipt.undoes) = (undo.id.clone(), Some(undo.undoes.clone()));
        }
        audit::Pending::begin(self.agent().state()?, key, entry)
    }

    /// Logs a call that has run.
    pub(super) fn log_end(&self, pending: Option<audit::Pending>, outcome: Outcome) -> Result<()> {
        let Some(mut pending) = pending else {
            return self.log(outcome);
        };
        (pending.entry.snapshot, pending.entry.status) = (outcome.snapshot, outcome.status);
        pending.finish(self.agent().state()?)
    }

    /// Fails if an agent's call cannot be logged. With no agent there may be no state at all, and git goes on.
    pub(super) fn log(&self, outcome: Outcome) -> Result<()> {
        let needs_no_line = self.assessment.class() == Class::Read || self.is_logged_by_gateway();
        if needs_no_line && outcome.stopped_by.is_none() {
            return Ok(());
        }
        let is_uneventful = self.only_observed().is_none()
            && outcome.stopped_by.is_none()
            && outcome.snapshot.is_none();
        if is_uneventful && self.keeps_private_record() {
            return Ok(());
        }

        let entry = self.entry(outcome)?;
        let state = self.agent().state();
        self.required_of_agent(state.and_then(|state| audit::append(state, &entry)))
    }

    /// A write that is let through to another repository has a receipt, whose result has yet to be seen.
    pub(super) fn entry(&self, outcome: Outcome) -> Result<audit::Entry> {
        let is_let_through = outcome.stopped_by.is_none() && outcome.error.is_none();
        let receipt = match is_let_through && self.gets_receipt() {
            true => Some(self.planned_receipt()?),
            false => None,
        };

        let (context, session) = (self.caller.context, self.agent().session.as_ref());
        let masker = self.masker();
        let safe = |text: &String| text::shortened(&masker.mask(text), MAX_NAME_CHARS);
        let safe_list = |list: &[String]| list.iter().take(audit::MAX_NAMES).map(safe).collect();

        let (target, subjects) = (self.target(), self.subjects());
        let work_tree = git::Repository::top_around(&git::repository_folder(
            context,
            &self.assessment.needs.location,
        ));
        let stakes = self.assessment.findings.iter().filter_map(|it| it.stakes);
        Ok(audit::Entry {
            session: session.map(|session| session.id.clone()),
            as_me: self.agent().operator_login().is_some(),
            would: self.only_observed().map(|decision| decision.to_string()),
            reason: None,
            work_tree: work_tree.map(text::from_os),
            target: Some(audit::LoggedTarget {
                repository: target.repository.map(|it| safe(&it.to_string())),
                refs: safe_list(&target.refs),
                paths: safe_list(&target.paths),
            }),
            subjects: audit::Subjects {
                pushed: safe_list(&subjects.pushed),
                pull_requests: safe_list(&subjects.pull_requests),
                issues: safe_list(&subjects.issues),
            },

            time: context::timestamp(context::now()),
            agent: self.agent().id().map(str::to_owned),
            folder: self.directory(),
            command: text::shortened(&self.shown(), audit::MAX_COMMAND_CHARS),
            class: self.assessment.class().to_string(),
            rules: self.assessment.rule_ids(),
            decision: outcome.stopped_by.unwrap_or(Decision::Allow).to_string(),
            request: outcome.request,
            grant: outcome.grant,
            snapshot: outcome.snapshot,
            error: outcome.error.as_deref().map(displayable),
            status: outcome.status,
            name: session.and_then(|it| Some(it.choices.author.as_ref()?.name.clone())),
            advice: outcome.advice,
            receipt,
            stakes: stakes
                .max()
                .and_then(|it| serde_json::json!(it).as_str().map(str::to_owned)),
            order: 0,
        })
    }

    /// Whether it is a plain write to a repository that a tool keeps beside the work tree's own, as hosts do for their
    /// checkpoints after every step. That is no work of the agent's.
    fn keeps_private_record(&self) -> bool {
        let (context, needs) = (self.caller.context, &self.assessment.needs);
        if self.assessment.class() != Class::Write
            || needs.network
            || self.tool() != Some(Tool::Git)
        {
            return false;
        }

        let directory = context.absolute(&needs.location.effective_folder());
        let repository = git::repository_folder(context, &needs.location);
        // With no `--git-dir`, the two are the same.
        if repository == directory {
            return false;
        }

        let (Some(own), Ok(repository)) = (
            git::Repository::of_work_tree_around(&directory),
            repository.canonicalize(),
        ) else {
            return false;
        };
        // Another work tree's repository is a `.git`, or lies in one.
        let is_work_trees = repository.iter().any(|part| part == ".git");
        let own = own.common_path().canonicalize();
        !is_work_trees && own.is_ok_and(|own| !repository.starts_with(own))
    }

    /// For a call that is logged only once it has run: fails now if that will not be possible.
    pub(super) fn check_log(&self) -> Result<()> {
        self.required_of_agent(self.agent().state().and_then(audit::check_writable))
    }

    fn required_of_agent(&self, logged: Result<()>) -> Result<()> {
        match self.agent().kind {
            AgentKind::Nobody => Ok(()),
            _ => logged,
        }
    }

    /// A log that cannot be written must not hide why the call did not run.
    pub(super) fn log_not_run(&self, failure: &Failure) {
        let _ = self.log(Outcome {
            error: Some(failure.cause.clone()),
            ..Outcome::default()
        });
    }

    /// Nor must it hide a refusal.
    pub(super) fn log_stopped(&self, decision: Decision, request: Option<&str>) {
        let _ = self.log(Outcome {
            stopped_by: Some(decision),
            request: request.map(str::to_owned),
            advice: self.advice(),
            ..Outcome::default()
        });
    }
}
