//! The receipt of a call that we run ourselves: from the plan, by way of the tool's output or git's packet trace.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use super::call::Call;
use crate::audit::Pending;
use crate::classify::PlannedPush;
use crate::classify::git::rules::PROTECTED_BRANCH;
use crate::classify::narrower::TO_PROTECTED;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::git::is_object_id;
use crate::git::remotes::{self, PACKET_TRACE_VARIABLE, SentRef};
use crate::github::GitHub;
use crate::identity::gh::SignedIn;
use crate::launch::{Launch, Printed};
use crate::model::{Tool, ref_in_words};
use crate::receipts::{Confirmation, MovedRef, Receipt, Tip, texts};
use crate::url::Url;
use crate::{argv, context, text};

const TRACES: &str = "runtime/pushes";

/// Ends the name of a trace whose call is `git push` itself, and no alias for one.
const OF_THE_PUSH_ITSELF: &str = ".own";

/// A daemon that a hook has started may write a trace anew.
const TRACE_SECONDS: u64 = 24 * 3600;

/// The most refs of a push that is not seen to end which its receipt lists.
const MAX_PLANNED_REFS: usize = 100;

impl Call<'_> {
    /// What it means to do, with the earlier state that the look-up has found.
    pub(super) fn planned_receipt(&self) -> Result<Receipt> {
        let mut receipt = Receipt {
            id: context::random_hex(4)?,
            agent: self.agent().reference(),
            items: self.looked_up.items.clone(),
            refs: self.looked_up.refs.clone(),
            ..Receipt::default()
        };

        for push in &self.assessment.pushes {
            let mut refs: Vec<_> = push.refs.iter().collect();
            // A branch says more than an old tag.
            refs.sort_by_key(|it| {
                (
                    !self.is_protected(&it.name),
                    !it.name.starts_with("refs/heads/"),
                )
            });
            for pushed in refs.into_iter().take(MAX_PLANNED_REFS) {
                let tips = push.remote_tips.as_ref();
                receipt.refs.push(MovedRef {
                    name: pushed.name.clone(),
                    old: tips.map_or(Tip::Unknown, |tips| tips.get(&pushed.name).cloned().into()),
                    new: if pushed.source.is_some() {
                        Tip::Unknown
                    } else {
                        Tip::Absent
                    },
                    ..on_remote_of(push)
                });
            }
        }

        for moved in &mut receipt.refs {
            moved.is_protected = self.is_protected(&moved.name);
        }
        texts::abridge(&mut receipt, self.agent().state()?, &self.masker())?;
        Ok(receipt)
    }

    /// Whether the ref of this full name is a protected branch that the call changes.
    pub(super) fn is_protected(&self, name: &str) -> bool {
        let findings = self.assessment.findings.iter();
        findings
            .filter(|it| it.rule == &TO_PROTECTED || it.rule == &PROTECTED_BRANCH)
            .any(|it| it.target.refs.iter().any(|protected| protected == name))
    }
}

fn on_remote_of(push: &PlannedPush) -> MovedRef {
    MovedRef {
        repository: push.repository.on_github().map(str::to_owned),
        remote: Some(push.remote.clone()),
        ..MovedRef::default()
    }
}

/// How we see what one run of the tool does.
pub(super) struct Witness {
    pub pending: Pending,
    /// Where git writes what it says on the wire.
    trace: Option<PathBuf>,
    /// gh as the call has it, for what its output leaves open.
    github: Option<GitHub>,
    began: u64,
}

impl Witness {
    pub fn set_on(call: &Call, tool: &mut Launch, pending: Pending) -> Result<Self> {
        let mut witness = Self {
            pending,
            trace: None,
            github: None,
            began: context::now(),
        };

        if call.tool() == Some(Tool::Gh) {
            let signed_in = call
                .looked_up
                .signed_in
                .get()
                .and_then(|it| it.as_ref().ok());
            let gh = signed_in.map_or(tool.for_program(tool.path()), |SignedIn { gh, .. }| {
                gh.clone()
            });
            witness.github = Some(GitHub::new(gh));
            return Ok(witness);
        }

        // Behind a prefix the file is out of git's reach. A trace that the caller has asked for stays theirs.
        let callers = tool.variable(call.caller.context, PACKET_TRACE_VARIABLE);
        if call.agent().tool_site().is_here() && callers.is_none_or(is_off_or_ours) {
            let state = call.agent().state()?;
            let is_the_push = call
                .args
                .get(argv::git::globals(&call.args).length)
                .is_some_and(|it| it == "push");
            let suffix = if is_the_push { OF_THE_PUSH_ITSELF } else { "" };
            let trace = state.folder(TRACES)?.join(context::random_hex(8)? + suffix);
            state.sweep(TRACES, TRACE_SECONDS);
            tool.set_path(PACKET_TRACE_VARIABLE, &trace);
            witness.trace = Some(trace);
        }
        Ok(witness)
    }

    pub fn printed(&self) -> Printed {
        match self.github {
            Some(_) => Printed::Copied,
            None => Printed::Untouched,
        }
    }

    /// Completes the receipt, once the tool has ended.
    pub fn take(&mut self, call: &Call, status: ExitStatus, printed: &[u8]) {
        let receipt = self.pending.receipt();
        // A tool that was killed may have got as far as anything.
        let has_ended = status.code().is_some();

        if let Some(github) = &self.github {
            if has_ended {
                receipt.take_reply(status.success(), printed);
                let mut words = call.assessment.commands.iter().flat_map(|it| &it.words);
                let is_filtered =
                    words.any(|it| matches!(&**it, "--jq" | "--template" | "--silent"));
                match status.success() {
                    true => receipt.fill_gaps(github, is_filtered.then_some(self.began)),
                    false => receipt.check_after_failure(github, printed, self.began, is_filtered),
                }

                // A filter can print any URL of an answer, such as a webhook's.
                let host = call.agent().github_host();
                let is_githubs =
                    |url: &str| Url::parse(url).is_some_and(|url| host.includes(url.host));
                receipt.url.take_if(|url| !is_githubs(url));
            }
            return;
        }

        // The exit status alone does not say which refs were sent.
        let Some(trace) = &self.trace else { return };
        let mut accepted = sent_in(trace);
        accepted.retain(|sent| sent.is_accepted);
        let _ = std::fs::remove_file(trace);

        let moved = call.own_refs_among(accepted);
        if has_ended || !moved.is_empty() {
            receipt.take_pushed(status.success(), moved);
        }
    }
}

fn sent_in(trace: &Path) -> Vec<SentRef> {
    let sent = File::open(trace).map(|file| remotes::sent_refs(BufReader::new(file)));
    sent.unwrap_or_default()
}

/// Just before a push sends its pack: fails if a ref that it forces is no longer where the look-up found it. `judged` has
/// each such ref with that tip. So `--force` holds to what it was allowed to replace, as a lease would.
pub(super) fn refuse_if_overtaken(
    context: &Context,
    judged: &[(String, Option<String>)],
) -> Result<()> {
    let trace = context.variable(PACKET_TRACE_VARIABLE);
    let Some(trace) = trace.filter(|it| !judged.is_empty() && it.ends_with(OF_THE_PUSH_ITSELF))
    else {
        return Ok(());
    };

    for sent in sent_in(&text::to_path(trace)) {
        let old = is_object_id(&sent.old).then_some(sent.old);
        if judged
            .iter()
            .any(|(name, tip)| *name == sent.name && *tip != old)
        {
            let cause = format!(
                "somebody has just pushed to {}, so nothing was sent",
                ref_in_words(&sent.name)
            );
            return Err(Failure::failed(cause)
                .hint("next", "fetch, look at what is new there, and push again"));
        }
    }
    Ok(())
}

/// For a `git push` that git has started: a hook's or a submodule's is kept out of the trace of the push around it.
pub(super) fn keep_out_of_trace(inner_push: &mut Launch) {
    let trace = std::env::var(PACKET_TRACE_VARIABLE).unwrap_or_default();
    if trace.contains(TRACES) && trace.ends_with(OF_THE_PUSH_ITSELF) {
        inner_push.unset(PACKET_TRACE_VARIABLE);
    }
}

fn is_off_or_ours(setting: &str) -> bool {
    matches!(setting, "" | "0" | "false") || setting.contains(TRACES)
}

impl Call<'_> {
    /// Leaves out what a hook or a submodule has pushed from another repository.
    fn own_refs_among(&self, accepted: Vec<SentRef>) -> Vec<MovedRef> {
        let pushes = &self.assessment.pushes;
        let Some(first) = pushes.first() else {
            return Vec::new();
        };
        let new_tips: Vec<&str> = accepted.iter().map(|it| it.new.as_str()).collect();
        let here = match self.has_company() {
            true => self
                .caller
                .facts
                .repo(&first.location)
                .and_then(|repo| repo.objects(&new_tips))
                .ok(),
            false => None,
        };

        let masker = self.masker();
        let mut own = Vec::new();
        for (index, SentRef { name, old, new, .. }) in accepted.iter().enumerate() {
            let moved = MovedRef::pushed(&masker.mask(name), old, new);
            let is_own = match &here {
                None => true,
                Some(_) if moved.new == Tip::Absent => pushes.iter().any(|push| {
                    let mut deleted = push.refs.iter().filter(|it| it.source.is_none());
                    push.endangered_tips().contains_key(&**name)
                        || deleted.any(|it| it.name == *name)
                }),
                Some(here) => {
                    here[index].is_some() && pushes.iter().any(|push| push.may_send(name))
                }
            };

            // The trace does not say which of several remotes has answered.
            let mut naming = pushes
                .iter()
                .filter(|it| it.refs.iter().any(|it| it.name == *name));
            let place = match (&pushes[..], naming.next(), naming.next()) {
                ([only], ..) | (_, Some(only), None) => on_remote_of(only),
                _ => MovedRef::default(),
            };
            own.extend(is_own.then(|| MovedRef {
                repository: place.repository,
                remote: place.remote.map(|remote| masker.mask(&remote)),
                ..moved
            }));
        }
        own
    }

    /// Whether other pushes may run as a part of this one.
    fn has_company(&self) -> bool {
        let sent = self.assessment.outgoing.iter();
        let repositories =
            sent.filter(|it| matches!(it, crate::classify::outgoing::Outgoing::Commits(_)));
        repositories.count() > 1 || super::transfer::may_start_programs(self)
    }

    /// The refs that a push has really moved or deleted. `None` if that is not known. Someone may have
    /// pushed since the look-up, so their objects are fetched once more if need be.
    pub(super) fn replaced_tips<'r>(&self, receipt: &'r Receipt) -> Option<Vec<&'r MovedRef>> {
        let [push] = &self.assessment.pushes[..] else {
            return None;
        };
        if receipt.result == Confirmation::Unseen || !receipt.refs.iter().all(|it| it.is_confirmed)
        {
            return None;
        }

        let mut replaced: Vec<&MovedRef> = receipt.refs.iter().collect();
        replaced.retain(|moved| moved.old.object().is_some());
        let tips = replaced.iter().filter_map(|it| it.old.object());
        if let Ok(url) = self.url_of(push) {
            self.fetch_missing(&push.location, &url, &tips.map(|tip| (tip, tip)).collect());
        }
        Some(replaced)
    }
}
