//! What classifying a command yields: findings for the policy, needs for the identity, footprints for the snapshots.

use manifest_schema::Class;

use super::api::nodes::Mutation;
use super::outgoing::Outgoing;
use super::{Finding, ItemWrite, PlannedPush, RefWrite, Rule, Sweep, narrower};
use crate::model::{Direction, EarlierChanges, Footprint, Location, RepositoryAddress, Stakes};

/// A command with aliases, abbreviations and leading options out of the way.
#[derive(Debug, Clone)]
pub struct Canonical {
    /// Such as `git commit` or `gh pr create`.
    pub family: String,
    /// Its arguments, and its options once more in their long form.
    pub words: Vec<String>,
    pub location: Location,
    /// Where it makes or serves repositories, if it acts on those rather than on the one that it runs in.
    pub directories: Vec<String>,
}

impl Canonical {
    pub fn new(family: impl Into<String>, words: &[String], location: &Location) -> Self {
        Self {
            family: family.into(),
            words: words.to_vec(),
            location: location.clone(),
            directories: Vec::new(),
        }
    }
}

/// A command that talks to a remote, as it was spelled.
#[derive(Debug, Clone)]
pub struct TransferCommand {
    /// Such as `fetch`.
    pub name: String,
    pub location: Location,
    /// By their long names, but for one that only keeps submodules out.
    pub options: Vec<&'static str>,
    pub has_unknown_option: bool,
    /// Its first operand.
    pub remote: Option<String>,
}

/// A branch on a remote that a command would change.
#[derive(Debug, Clone)]
pub struct RemoteBranch {
    pub location: Location,
    pub remote: String,
    /// `None` for the default branch, whatever that is called.
    pub name: Option<String>,
    pub change: BranchChange,
    /// Anything but `Lost` means that its protection is beside the point: it is in a scratch repository, or not there yet.
    pub stakes: Stakes,
    /// The repository's default branch, where GitHub has said which it is.
    pub known_default: Option<String>,
}

impl RemoteBranch {
    /// A branch that gh changes. Its repository is most often the one that `origin` leads to.
    pub fn on_github(location: &Location, name: Option<&str>, change: BranchChange) -> Self {
        Self {
            location: location.clone(),
            remote: "origin".to_owned(),
            name: name.map(str::to_owned),
            change,
            stakes: Stakes::Lost,
            known_default: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BranchChange {
    /// It gets more commits, and keeps those that it has.
    Advance,
    /// It is forced or deleted.
    Replace,
}

/// One remote that a command fetches from or pushes to.
#[derive(Debug, Clone)]
pub struct Transfer {
    pub location: Location,
    /// A remote's name or a URL, as given.
    pub remote: String,
    pub direction: Direction,
    pub urls: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Authorship {
    #[default]
    None,
    /// It reports the identity, as `git config user.name` does.
    Shown,
    /// It makes commits that need no identity of their own.
    Stash,
    /// It may or may not make a commit, as `git pull` does.
    Possible,
    Certain,
}

/// Whether a verdict rests on the body of an API call, in a file or on stdin.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Body {
    #[default]
    NotNeeded,
    Read,
    Unread,
}

/// What the real tool needs from us.
#[derive(Debug, Clone, Default)]
pub struct Needs {
    /// Where the outermost git command runs.
    pub location: Location,
    /// It can neither reach the network nor run a hook.
    pub inert: bool,
    pub authorship: Authorship,
    pub annotated_tag: bool,
    /// It asks for a signature itself, as `commit -S` does.
    pub signature: bool,
    pub transfers: Vec<Transfer>,
    /// It may reach remotes that cannot be listed beforehand, such as those of submodules.
    pub network: bool,
    /// An argument to add, so that the command stays out of the operator's global configuration.
    pub extra_argument: Option<&'static str>,
    /// It runs a script or an external command, which gets the real git.
    pub runs_programs: bool,
    pub account: bool,
    /// gh will run git commands that change something.
    pub runs_git: bool,
    /// gh will run an extension, which may run gh and git in turn.
    pub runs_extension: bool,
    /// Its output shows a part of the token.
    pub masked_output: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Assessment {
    pub findings: Vec<Finding>,
    /// The command itself first, then those that it runs.
    pub commands: Vec<Canonical>,
    /// What the verdict rests on besides the arguments. An approval holds only while this stays the same.
    pub evidence: Vec<String>,
    /// Arguments that are secret by their position, and the secrets that were found in what it would send.
    pub secret_values: Vec<String>,
    pub outgoing: Vec<Outgoing>,
    /// What it can change on this machine.
    pub(super) footprints: Vec<(Location, Footprint)>,
    pub sweeps: Vec<Sweep>,
    /// The files with changes of the operator's that it commits.
    pub operators_files: Vec<String>,
    pub needs: Needs,
    pub remote_branches: Vec<RemoteBranch>,
    pub transfer_commands: Vec<TransferCommand>,
    /// The repositories that it writes to besides those of its findings. `None` is one that is not known.
    pub also_writes_to: Vec<Option<RepositoryAddress>>,
    pub item_writes: Vec<ItemWrite>,
    pub ref_writes: Vec<RefWrite>,
    /// But for those within this repository or between scratch ones.
    pub pushes: Vec<PlannedPush>,
    pub body: Body,
    /// Its raw GraphQL mutations.
    pub mutations: Vec<Mutation>,
    /// It is part of a shell line, and the shim will know words, directories or node ids that are not known now.
    pub is_judged_again_with_more_known: bool,
    /// What it changes for the later commands of a shell line.
    pub changes_for_later: EarlierChanges,
    /// More arguments, or other operands, could make it hazardous.
    pub can_be_hazardous: bool,
    /// It writes to a file or a directory that may be in no repository that it names.
    pub writes_elsewhere: bool,
    /// Every repository that it changes is scratch. `pipeline/scratch.rs` says what follows from that.
    pub touches_only_scratch: bool,
    /// What it does on GitHub is judged, saved and logged by the gateway that it runs behind.
    pub is_left_to_gateway: bool,
    /// A word that the shell computes stands where it could change the verdict.
    pub rests_on_computed_word: bool,
}

impl Assessment {
    pub fn class(&self) -> Class {
        self.findings
            .iter()
            .map(|finding| finding.rule.class)
            .max()
            .unwrap_or(Class::Read)
    }

    pub fn family(&self) -> &str {
        self.commands.first().map_or("", |command| &command.family)
    }

    pub fn rule_ids(&self) -> Vec<String> {
        let mut ids: Vec<String> = Vec::new();
        for finding in &self.findings {
            if !ids.iter().any(|id| id == finding.rule.id) {
                ids.push(finding.rule.id.to_owned());
            }
        }
        ids
    }

    pub fn has(&self, rule: &Rule) -> bool {
        self.findings.iter().any(|finding| finding.rule == rule)
    }

    pub(super) fn add(&mut self, rule: &'static Rule) {
        self.push(Finding::new(rule));
    }

    pub(super) fn add_because(&mut self, rule: &'static Rule, detail: String) {
        self.push(Finding::new(rule).because(detail));
    }

    /// Findings that are alike become one, which keeps a command with 50,000 hazards short. A narrower id that makes
    /// the call worse becomes a finding of its own.
    pub fn push(&mut self, mut finding: Finding) {
        if let Some(hazard) = finding.narrower.take_if(|id| narrower::is_hazard(id)) {
            let hazard = Finding::new(hazard).on(finding.target.clone());
            self.push(finding);
            return self.push(hazard);
        }

        match self
            .findings
            .iter_mut()
            .find(|known| known.is_like(&finding))
        {
            Some(known) => known.merge(finding),
            None => self.findings.push(finding),
        }
    }

    pub fn remove(&mut self, is_unwanted: impl Fn(&Finding) -> bool) {
        self.findings.retain(|finding| !is_unwanted(finding));
    }

    /// Takes in what the policy has to know of another way in which this command may turn out.
    pub(super) fn absorb_findings(&mut self, other: Self) {
        for finding in other.findings {
            self.push(finding);
        }
        self.remote_branches.extend(other.remote_branches);
    }

    /// Takes in a command that this one runs.
    pub fn absorb(&mut self, inner: Self) {
        for finding in inner.findings {
            self.push(finding);
        }
        self.remote_branches.extend(inner.remote_branches);
        self.transfer_commands.extend(inner.transfer_commands);
        self.also_writes_to.extend(inner.also_writes_to);
        self.mutations.extend(inner.mutations);
        self.item_writes.extend(inner.item_writes);
        self.ref_writes.extend(inner.ref_writes);
        self.pushes.extend(inner.pushes);
        self.sweeps.extend(inner.sweeps);
        self.body = self.body.max(inner.body);
        self.commands.extend(inner.commands);
        self.evidence.extend(inner.evidence);
        self.secret_values.extend(inner.secret_values);
        self.outgoing.extend(inner.outgoing);
        self.footprints.extend(inner.footprints);
        self.changes_for_later.extend(inner.changes_for_later);
        self.writes_elsewhere |= inner.writes_elsewhere;
        self.can_be_hazardous |= inner.can_be_hazardous;
        self.rests_on_computed_word |= inner.rests_on_computed_word;
        self.needs.authorship = self.needs.authorship.max(inner.needs.authorship);
        self.needs.annotated_tag |= inner.needs.annotated_tag;
        self.needs.signature |= inner.needs.signature;
        self.needs.runs_programs |= inner.needs.runs_programs;
        self.needs.network |= inner.needs.network;
        self.needs.transfers.extend(inner.needs.transfers);
    }
}
