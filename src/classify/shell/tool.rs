//! Judges one git or gh command of a line.
//!
//! The whole line is judged before any of it runs, which raises two matters. Earlier commands will have changed the
//! repository: in `git checkout main && git push -f`, the push is one of `main`. And some words are not known yet, as
//! in `git push $FLAGS`. Where the shim is sure to see the command, what is unclear now is left to it. Where it is not,
//! this judgement is the only one, and what is unclear is `shell.unreadable`.

use manifest_schema::Class;

use super::expand::FROM_MKTEMP;
use super::walk::{ShellState, Walker};
use super::{Command, rules};
use crate::argv;
use crate::classify::outgoing::Outgoing;
use crate::classify::{Assessment, Body, BranchChange, DYNAMIC, Finding, gh, git, narrower};
use crate::model::{EarlierChanges, Footprint, Location, Stakes, Tool};
use crate::{text, url};

/// How many of a repository's `other_branches` are kept. Each costs one more judgement of every later hazard. The
/// earliest are kept, since a protected one is most likely there.
const MAX_OTHER_BRANCHES: usize = 8;

/// Whatever their arguments, these lose only what a snapshot of their repository holds.
const LOSE_ONLY_LOCALLY: &[&str] = &[
    "git branch",
    "git checkout",
    "git fetch",
    "git mv",
    "git pull",
    "git rebase",
    "git reset",
    "git restore",
    "git rm",
    "git stash drop",
    "git switch",
    "git tag",
];

/// The repositories that the line has made so far.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Made {
    Nothing,
    LocalRepository,
    /// One of them has been given a remote on the network.
    NetworkRemote,
}

/// What the line has changed in one repository so far.
#[derive(Clone, Default)]
pub(super) struct Changes {
    /// The changes, supposing that every command has run.
    earlier: EarlierChanges,
    /// The branches that the repository may still be on, because an `if` or a `||` can skip a checkout.
    other_branches: Vec<String>,
}

impl Changes {
    fn add(&mut self, later: EarlierChanges, scope: &ShellState) {
        if later.branch.is_some() {
            if !scope.optional {
                self.other_branches.clear();
            } else if self.other_branches.len() < MAX_OTHER_BRANCHES {
                let current = self.earlier.branch.as_deref().unwrap_or("@");
                self.other_branches.push(current.to_owned());
            }
        }
        self.earlier.extend(later);
    }

    fn applied_to(&self, location: &Location) -> Location {
        let mut location = location.clone();
        location.earlier.extend(self.earlier.clone());
        location
    }
}

impl Walker<'_> {
    /// Where a command runs, with what the line has changed there before it.
    pub fn location(&self, scope: &ShellState) -> Location {
        self.changes_at(&Location::at(&scope.location.folder))
            .applied_to(&scope.location)
    }

    fn changes_at(&self, location: &Location) -> Changes {
        // Most lines change nothing, and need no search for the repository.
        if self.changes.is_empty() {
            return Changes::default();
        }

        match self
            .changes
            .get(&self.classifier.facts.repository_key(location))
        {
            Some(changes) => changes.clone(),
            None => Changes::default(),
        }
    }

    /// Judges the git or gh command `words`, records it, and notes what it changes for later commands.
    pub fn tool(&mut self, tool: Tool, words: &[String], scope: &ShellState) {
        let (program, args) = (&words[0], &words[1..]);
        let shimmed = scope.keeps_path
            && program == tool.name()
            && self.classifier.facts.is_shimmed(tool.name());

        // `git -C DIR` acts on the repository in DIR.
        let mut repository = Location::at(&scope.location.folder);
        if tool == Tool::Git {
            repository.globals = args[..argv::git::globals(args).length].to_vec();
        }
        let changes = self.changes_at(&repository);
        let location = changes.applied_to(&scope.location);

        let mut assessment = self.classifier.command(tool, &location, args);
        if assessment.rests_on_computed_word
            || assessment.footprints.iter().any(|(it, _)| it.is_computed())
        {
            self.may_change_anything(scope);
        }
        if shimmed {
            self.expect_scratch(&mut assessment, &repository);
            self.leave_to_shim(&mut assessment, args, scope);
        } else {
            self.judge_on_other_branches(&mut assessment, tool, args, &location, &changes);
            self.judge_what_is_unclear(&mut assessment, tool, scope);
            self.pending_commits.add_to(&mut assessment);
            if assessment
                .commands
                .iter()
                .any(|it| it.location.is_computed())
            {
                assessment.goes_unsaved();
            }
            assessment.derive_saved();
            if self.has_changed_things() {
                assessment.runs_after_changes();
            }
        }
        self.note_effects(&assessment);

        if assessment.changes_for_later != EarlierChanges::default() {
            let key = self.classifier.facts.repository_key(&repository);
            let changes = self.changes.entry(key).or_default();
            changes.add(assessment.changes_for_later.clone(), scope);
        }

        self.commands.push(Command {
            program: program.clone(),
            args: args.to_vec(),
            location: scope.location.clone(),
            shimmed,
            repeats: scope.repeats,
            assessment,
        });
    }

    /// Drops the findings that only say "not known yet". The shim will know the words, and will see the files and
    /// directories that the line has yet to make.
    fn leave_to_shim(&self, assessment: &mut Assessment, args: &[String], scope: &ShellState) {
        assessment.remove(|finding| finding.rule == &gh::rules::UNSEEN_BODY);
        // Only the body says whether a review approves, or which branch gets a commit.
        let may_be_rewritten = assessment.body == Body::Read && self.has_changed_things();
        if assessment.body == Body::Unread || may_be_rewritten {
            assessment.remove(|it| it.narrower.is_some() || it.rule == &narrower::PUBLISH);
            assessment
                .remote_branches
                .retain(|it| it.change == BranchChange::Replace);
        }

        let has_computed_word = args.iter().any(|arg| arg.contains(DYNAMIC));
        if has_computed_word || !self.classifier.facts.exists(&scope.location, ".") {
            assessment.remove(|finding| finding.rule.class == Class::Unknown);
            assessment.transfer_commands.clear();
            assessment.is_judged_again_with_more_known = true;
        }
        assessment.is_judged_again_with_more_known |= !assessment.mutations.is_empty();

        // By then the files and the commits may hold other things.
        if self.has_changed_things() {
            assessment
                .outgoing
                .retain(|it| matches!(it, Outgoing::Text { .. }));
        }

        // By then the last commit, the stash or the identity may be another, and a computed branch need not be the
        // default one.
        if has_computed_word || self.has_changed_repository {
            assessment
                .remove(|it| [&narrower::OTHERS_WORK, &narrower::IDENTITY].contains(&it.rule));
            assessment.sweeps.clear();
        }
        if has_computed_word {
            assessment
                .remote_branches
                .retain(|it| it.name.is_some() || it.change == BranchChange::Replace);
        }

        // With `HOME=$(mktemp -d)`, the global configuration is not the operator's.
        let moves_globals = |(name, value): &(String, String)| {
            matches!(name.as_str(), "HOME" | "GIT_CONFIG_GLOBAL") && value.contains(DYNAMIC)
        };
        if scope.location.variables.iter().any(moves_globals) {
            assessment.remove(|finding| finding.rule == &git::rules::CONFIG_GLOBAL);
        }
    }

    /// Notes what later commands of the line have to allow for.
    fn note_effects(&mut self, assessment: &Assessment) {
        self.has_changed_repository |=
            assessment.class() != Class::Read || assessment.needs.network;

        let is_url = |word: &String| {
            word.contains([':', DYNAMIC])
                && !word.starts_with("file:")
                && !word.starts_with(FROM_MKTEMP)
        };
        self.pending_commits.note_sweeps(assessment);
        for command in &assessment.commands {
            self.pending_commits.note(command);

            let makes = matches!(command.family.as_str(), "git init" | "git clone");
            let names_remote = makes || command.family.starts_with("git remote");
            if command.family.starts_with("gh repo")
                || (names_remote && command.words.iter().any(is_url))
            {
                self.made = Made::NetworkRemote;
            } else if makes && self.made == Made::Nothing {
                self.made = Made::LocalRepository;
            }
        }
    }

    /// Takes a repository that the line has yet to make for scratch, if it can be. In `git init /tmp/x && git -C /tmp/x
    /// gc --prune=now` there is none to look at yet. This is safe only for a command that the shim will judge again.
    fn expect_scratch(&self, assessment: &mut Assessment, repository: &Location) {
        let facts = self.classifier.facts;
        let directory = text::from_os(repository.effective_folder());
        let is_yet_to_be_made = directory.starts_with(FROM_MKTEMP)
            || (!directory.contains(DYNAMIC) && !facts.exists(repository, "."));
        let mut urls = assessment.needs.transfers.iter().flat_map(|it| &it.urls);

        if self.made == Made::LocalRepository
            && is_yet_to_be_made
            && urls.all(|url| url::is_local(url))
            && !assessment.reaches_beyond_repositories()
            && facts.may_be_scratch(repository, ".")
        {
            assessment.stake_only_scratch();
        }
    }

    /// Adds the findings that the command would have on each branch that a skipped checkout could leave it on.
    fn judge_on_other_branches(
        &self,
        assessment: &mut Assessment,
        tool: Tool,
        args: &[String],
        location: &Location,
        changes: &Changes,
    ) {
        if !assessment.can_be_hazardous {
            return;
        }

        for branch in &changes.other_branches {
            let mut location = location.clone();
            location.earlier.branch = Some(branch.clone());
            assessment.absorb_findings(self.classifier.command(tool, &location, args));
        }
    }

    /// For a command past the shim, reports a verdict that depends on what is only known at run time, and variables
    /// that aim gh at another host.
    fn judge_what_is_unclear(&self, assessment: &mut Assessment, tool: Tool, scope: &ShellState) {
        let may_differ = scope.may_split || scope.location.has_computed_folder();
        if assessment.rests_on_computed_word || (assessment.can_be_hazardous && may_differ) {
            report_unreadable(assessment);
        }

        // The shim would clear these variables. Past it, they send gh elsewhere.
        let ours = self.classifier.host();
        let aims_elsewhere = |(name, value): &(String, String)| match name.as_str() {
            "GH_HOST" => value != ours.name(),
            "GH_REPO" => gh::names_other_host(ours, value),
            _ => false,
        };
        if tool == Tool::Gh && scope.location.variables.iter().any(aims_elsewhere) {
            assessment.add(&gh::rules::OTHER_HOST);
        }
    }
}

/// Adds `shell.unreadable`, with the stakes `saved` for one of [`LOSE_ONLY_LOCALLY`]. In an alias such as `git branch
/// --merged | xargs git branch -d`, the computed words can at worst make the command delete a branch or discard a
/// change. The snapshot of its repository covers that.
fn report_unreadable(assessment: &mut Assessment) {
    let mut finding = Finding::new(&rules::UNREADABLE);
    if let [command] = &assessment.commands[..]
        && LOSE_ONLY_LOCALLY.contains(&command.family.as_str())
        && !command.location.is_computed()
    {
        finding = finding.staking(Stakes::Saved);
        let location = command.location.clone();
        assessment.may_change(&location, Footprint::Everything);
        assessment.may_change(&location, Footprint::Refs(vec!["*".to_owned()]));
    }
    assessment.push(finding);
}
