//! The last look for secrets, at the pack that a push is really about to send.
//!
//! The search before a call goes by its words and by the remote-tracking branches. Both can be wrong: a hook or a script
//! alias can commit and push, and after `git remote set-url` the branches tell of another remote. So a call that may push
//! runs under a [`TransferCheck`]. Once git has heard what the remote has, it starts `git pack-objects` with just those
//! tips and the new ones, and through `launch::exec_path` that is us. If we fail there, no object leaves.

use std::process::ExitStatus;

use manifest_schema::{Class, Decision};
use serde::{Deserialize, Serialize};

use super::StdinOwner;
use super::call::{Asker, Call, Caller, Route};
use crate::agent::{Agent, Choice, Reference, Search};
use crate::classify::git::rules::PUSH_FORCE;
use crate::classify::outgoing::{Outgoing, PushedCommits};
use crate::classify::{Canonical, PlaceFacts, PlannedPush};
use crate::context::{self, Context};
use crate::failure::{Failure, Result};
use crate::git::Hints;
use crate::launch::ToolSite;
use crate::launch::{Launch, PreparedCommand, exec_path, parent};
use crate::model::{Location, Tool};
use crate::outgoing::Searched;
use crate::state::{self, State};
use crate::{argv, text};

/// Holds a [`TransferCheck`] as JSON.
const VARIABLE: &str = "AGENT_SYSTEM_WATCH";
/// Each file there has the exit code of a stop at the transfer.
const STOPS: &str = "runtime/stopped-transfers";
/// The commands that have a pack made as a push does, and send it nowhere: a fetch from this machine, and a bundle.
const LOCAL_PACKERS: [&str; 2] = ["upload-pack", "bundle"];
/// A line for each ref of the remote.
const MAX_REVISION_BYTES: u64 = 256 << 20;

/// What a call hands down to the transfers that it leads to.
#[derive(Serialize, Deserialize)]
pub(super) struct TransferCheck {
    agent: Option<Reference>,
    /// The call's words, as they may be shown.
    words: Vec<String>,
    searched: Searched,
    /// Whether the call itself pushes from a scratch repository to a real one.
    sends_from_scratch: bool,
    /// The refs that the call forces, each with the tip that the look-up found there.
    #[serde(default)]
    forced: Vec<(String, Option<String>)>,
    /// Set if the call is known to push. It then waits, and a stop is left for it under this name in the state.
    stop: Option<String>,
}

impl TransferCheck {
    /// Sets one on `git`, if the call may lead to a push.
    pub fn set_on(call: &Call, git: &mut Launch) -> Result<Option<Self>> {
        let (context, agent) = (call.caller.context, call.agent());
        let (mut pushes, mut sends_from_scratch) = (false, false);
        for item in &call.assessment.outgoing {
            if let Outgoing::Commits(pushed) = item {
                pushes = true;
                sends_from_scratch |= call.caller.facts.is_scratch(&pushed.location);
            }
        }

        // Behind a prefix, git cannot start us. With no state, only reads run.
        let (Ok(state), ToolSite::Here) = (agent.state(), agent.tool_site()) else {
            return Ok(None);
        };
        if call.tool() != Some(Tool::Git) || !(pushes || may_start_programs(call)) {
            return Ok(None);
        }

        let masker = call.masker();
        let words = call.args.iter().take(20);
        let check = Self {
            agent: agent.reference(),
            words: words
                .map(|word| text::shortened(&masker.mask(word), 100))
                .collect(),
            searched: call.caller.inspector.searched(),
            sends_from_scratch,
            forced: forced_refs(call),
            stop: match pushes {
                true => Some(format!("{STOPS}/{}", context::random_hex(8)?)),
                false => None,
            },
        };
        exec_path::interpose(context, state, git)?;
        // A hook may move HOME, and the state must still be found.
        git.set_path(state::HOME_VARIABLE, &state.root);
        git.set(VARIABLE, serde_json::json!(check).to_string());
        Ok(Some(check))
    }

    pub fn is_waited_for(&self) -> bool {
        self.stop.is_some()
    }

    /// How the call is to end. git only exits 1 where we have stopped its transfer, and our own code says more.
    pub fn ending(&self, state: &State, of_git: ExitStatus) -> ExitStatus {
        use std::os::unix::process::ExitStatusExt;

        let Some(stop) = &self.stop else {
            return of_git;
        };
        match state.read_bytes(stop) {
            Ok(Some(code)) if state.remove(stop) && of_git.code().is_some_and(|it| it != 0) => code
                .first()
                .map_or(of_git, |code| ExitStatus::from_raw(i32::from(*code) << 8)),
            _ => of_git,
        }
    }
}

fn forced_refs(call: &Call) -> Vec<(String, Option<String>)> {
    /// They travel in an environment variable.
    const MAX_REFS: usize = 100;

    let [
        push @ PlannedPush {
            remote_tips: Some(tips),
            ..
        },
    ] = &call.assessment.pushes[..]
    else {
        return Vec::new();
    };
    let forced = push
        .refs
        .iter()
        .filter(|it| it.rule == &PUSH_FORCE)
        .take(MAX_REFS);
    forced
        .map(|it| (it.name.clone(), tips.get(&it.name).cloned()))
        .collect()
}

/// Whether git may start a hook, a script alias or an external command, any of which could push.
pub(super) fn may_start_programs(call: &Call) -> bool {
    let (context, needs) = (call.caller.context, &call.assessment.needs);
    if call.assessment.class() == Class::Read {
        return false;
    }

    let hints = Hints::of(call.caller.facts.repository_near(&needs.location));
    needs.runs_programs
        || hints.has_hook_files()
        || hints.may_configure_hooks(context, &needs.location)
}

/// Becomes `real`, for a git that git or one of its programs has started. Returns only if that may not run, or cannot.
pub fn pass_on(real: &Launch, args: &[String], capture: fn() -> Context) -> Failure {
    if is_packing_for_push(args)
        && let Err(refusal) = judge_pack(&capture())
    {
        return refusal;
    }
    let mut git = real.with_args(args);
    if command_in(args) == Some("push") {
        super::receipt::keep_out_of_trace(&mut git);
    }
    PreparedCommand::from(git).hand_over()
}

/// git 2.56 packs for a push, a fetch and a bundle with the very same words, so only the parent tells them apart. One
/// that cannot be seen is taken to push.
fn is_packing_for_push(args: &[String]) -> bool {
    let is_streamed = ["--revs", "--stdout"]
        .map(String::from)
        .iter()
        .all(|flag| args.contains(flag));
    if command_in(args) != Some("pack-objects") || !is_streamed {
        return false;
    }

    let parent = parent::words().unwrap_or_default();
    let Some((program, args)) = parent.split_first() else {
        return true;
    };
    let command = match text::last_name(program).strip_prefix("git-") {
        Some(dashed) => Some(dashed),
        None => command_in(args),
    };
    !command.is_some_and(|it| LOCAL_PACKERS.contains(&it))
}

fn command_in(args: &[String]) -> Option<&str> {
    args.get(argv::git::globals(args).length)
        .map(String::as_str)
}

fn judge_pack(context: &Context) -> Result<()> {
    // A program on the way may have cleared the variable. The pack is then searched as if nothing had been.
    let check = context
        .variable(VARIABLE)
        .and_then(|json| serde_json::from_str(json).ok());
    let check = check.unwrap_or_else(|| TransferCheck {
        agent: None,
        words: vec!["push".to_owned()],
        searched: Searched::default(),
        sends_from_scratch: false,
        forced: Vec::new(),
        stop: None,
    });
    let choice = check
        .agent
        .clone()
        .map_or(Choice::Implicit, Choice::Exactly);
    let agent = Agent::find(context, &choice, &Search::default())?;

    let judged = authorize_pack(context, &agent, &check);
    if let (Err(refusal), Some(stop)) = (&judged, &check.stop) {
        // Without this, the call only ends with git's code instead of ours.
        let _ = agent.state()?.write_bytes(stop, &[refusal.kind as u8]);
    }
    judged
}

fn authorize_pack(context: &Context, agent: &Agent, check: &TransferCheck) -> Result<()> {
    super::receipt::refuse_if_overtaken(context, &check.forced)?;

    let here = Location::default();
    let caller = Caller::new(context, agent, Asker::Agent, StdinOwner::Command);
    let revisions = caller.facts.read_input(&here, "-", MAX_REVISION_BYTES);
    let revisions = revisions.ok_or_else(|| {
        let cause =
            "what this push would send cannot be read, so it cannot be searched for secrets";
        caller
            .facts
            .input_problem()
            .unwrap_or_else(|| Failure::failed(cause))
    })?;

    let pushed = pushed_commits(&text::from_bytes(&revisions));
    if check.searched.covers(&caller.facts, &pushed) {
        return Ok(());
    }
    // A hook may run a test suite, which pushes between its fixtures.
    if !check.sends_from_scratch && caller.facts.is_scratch(&here) {
        return Ok(());
    }

    let mut assessment = caller
        .inspector
        .inspect_again(&caller.facts, pushed, &check.searched);
    if assessment.findings.is_empty() {
        return Ok(());
    }

    assessment
        .commands
        .push(Canonical::new("git push", &[], &here));
    let mut call = caller.direct_call(Tool::Git.name(), &check.words, assessment);
    // Its words are only for show, and git itself goes on with it.
    call.route = Route::PastShim;
    // The call that led here is in the log, and one more line is worth it only for an answer or an observation.
    if call.verdict().decision() == Decision::Allow {
        return Ok(());
    }
    call.authorize()?.let_through()
}

/// git gives it a line for each new tip, and one for each tip that both sides have. The latter begin with `^`, or in
/// git 2.56 follow a line `--not`.
fn pushed_commits(revisions: &str) -> PushedCommits {
    let (mut sources, mut remote_tips) = (Vec::new(), Vec::new());
    let mut is_after_not = false;
    for line in revisions.lines().filter(|line| !line.is_empty()) {
        match line.strip_prefix('^') {
            Some(tip) => remote_tips.push(tip.to_owned()),
            None if line == "--not" => is_after_not = !is_after_not,
            None if line.starts_with("--") => {}
            None if is_after_not => remote_tips.push(line.to_owned()),
            None => sources.push(line.to_owned()),
        }
    }

    PushedCommits {
        location: Location::default(),
        sources,
        follows_tags: false,
        remotes: Vec::new(),
        remote_tips,
    }
}
