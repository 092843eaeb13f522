//! A push. All of it is received first, the real git reads it in a mirror, and only then is it judged and sent on.
//!
//! Nothing that the client says is believed. GitHub is asked where each ref is, git says whether a ref would lose
//! commits, and the pack that GitHub gets is made anew from the objects that were searched.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use hyper::body::{Bytes, Incoming};
use hyper::{Method, Response, StatusCode};

use super::answer::{Answer, own_answer, relayed};
use super::exchange::Exchange;
use super::limits::{COMMAND_BYTES, UPLOAD_BYTES, unreadable};
use super::protocol::{Advertisement, Commands};
use super::spool::Spool;
use super::upstream::{Payload, Signature, new_request, set_type};
use crate::agent::Agent;
use crate::classify::narrower::TO_PROTECTED;
use crate::failure::{Failure, FailureKind, Result};
use crate::git::mirror::{Mirror, Packing, RefUpdate};
use crate::git::{authored, real_tool};
use crate::model::{Tool, ref_in_words};
use crate::pipeline::wire::{Measured, PushCall, TransferStep, Wire};
use crate::receipts::{MovedRef, Receipt};
use crate::secrets::Masker;

const REPORT_TYPE: &str = "application/x-git-receive-pack-result";

/// The refs that a client was last told of. Its push usually follows at once, and GitHub need not be asked again.
#[derive(Default)]
pub struct LastListing(Mutex<Option<(String, Instant, Advertisement)>>);

impl LastListing {
    const GOOD_FOR: Duration = Duration::from_secs(10);

    fn keep(&self, remote: &str, advertised: Advertisement) {
        if let Ok(mut last) = self.0.lock() {
            *last = Some((remote.to_owned(), Instant::now(), advertised));
        }
    }

    /// GitHub itself refuses to move a ref that has moved since. A deletion is always judged afresh.
    fn take_for(&self, remote: &str, updates: &[RefUpdate]) -> Option<Advertisement> {
        let (listed, time, advertised) = self.0.lock().ok()?.take()?;
        let fits = listed == remote
            && time.elapsed() < Self::GOOD_FOR
            && updates.iter().all(|it| it.new.is_some())
            && first_stale(updates, &advertised).is_none();
        fits.then_some(advertised)
    }
}

fn first_stale<'u>(updates: &'u [RefUpdate], advertised: &Advertisement) -> Option<&'u RefUpdate> {
    updates
        .iter()
        .find(|it| it.old.as_ref() != advertised.tips.get(&it.name))
}

impl Exchange<'_> {
    pub(super) fn list_refs_for_push(&self, remote: &str) -> Result<Answer> {
        let gate = &self.gateway.gate;
        let step = TransferStep::PreparePush;
        let listed = gate.pass(&Wire::Transfer { remote, step }, |token, _| {
            self.ask_for_refs(remote, &Signature::for_git(token))
        });

        match listed {
            Ok(mut answer) if answer.status() == StatusCode::OK => {
                let advertised = advertisement_in(&answer)?;
                *answer.body_mut() = advertised.to_bytes().into();
                self.gateway.last_listing.keep(remote, advertised);
                Ok(relayed(answer))
            }
            // Where the policy would refuse the push anyway, that says more than GitHub's error.
            failed => {
                let step = TransferStep::AnyPush(Vec::new());
                gate.refuse_if_denied(&Wire::Transfer { remote, step })?;
                failed.map(relayed)
            }
        }
    }

    fn ask_for_refs(&self, remote: &str, signature: &Signature) -> Result<Response<Bytes>> {
        let url = format!("{remote}/info/refs?service=git-receive-pack");
        let request = new_request(Method::GET, &url, Payload::empty())?;
        self.gateway
            .send(request, signature)?
            .accepting_token()?
            .whole()
    }

    pub(super) fn push(&self, remote: &str, body: Incoming) -> Result<Answer> {
        let spool = self.receive(body, UPLOAD_BYTES)?;
        let spool = spool.ok_or_else(|| unreadable("it has no commands"))?;
        let (commands, pack) = split(&spool)?;
        if commands.updates.is_empty() {
            return Ok(own_answer(StatusCode::OK, REPORT_TYPE, Vec::new()));
        }

        Ok(self
            .judge_and_send(remote, &commands, pack)
            .unwrap_or_else(|failure| {
                if failure.kind == FailureKind::Usage {
                    self.gateway.gate.log_unreadable("POST", &self.address.url);
                }
                let message = failure.to_string();
                let report = commands.refusal(message.lines().next().unwrap_or(""), &message);
                own_answer(StatusCode::OK, REPORT_TYPE, report)
            }))
    }

    fn judge_and_send(&self, remote: &str, commands: &Commands, pack: File) -> Result<Answer> {
        let (gate, updates) = (&self.gateway.gate, &commands.updates);
        // A repository that may not be pushed to is not copied.
        let step = TransferStep::AnyPush(updates.iter().map(|it| it.name.as_str()).collect());
        gate.refuse_if_denied(&Wire::Transfer { remote, step })?;

        let agent = gate.agent()?;
        let git = real_tool(&gate.context, &agent, Tool::Git)?;
        let mut mirror =
            Mirror::lock(agent.state()?, &git, remote, &self.gateway.repository_email)?;
        let step = TransferStep::PreparePush;
        let (packing, judged) = gate.pass(&Wire::Transfer { remote, step }, |token, _| {
            self.take_in(
                &mut mirror,
                remote,
                updates,
                pack,
                &Signature::for_git(token),
            )
        })?;

        let call = PushCall {
            remote,
            mirror: &mirror,
            updates: &judged,
            options: &commands.options,
        };
        let (report, accepted) = gate.pass(&Wire::Push(call), |token, mut receipt| {
            let sent = payload(commands, packing)
                .inspect_err(|_| complete(receipt.take(), commands, &[]))?;
            let mut request = self.onward(sent)?;
            set_type(&mut request, "application/x-git-receive-pack-request");
            let report = self
                .gateway
                .send(request, &Signature::for_git(token))?
                .accepting_token()?
                .whole()?;

            // After an error of the server's, nobody knows how far it got.
            let accepted = commands.accepted(report.body());
            complete(
                receipt.filter(|_| !report.status().is_server_error()),
                commands,
                &accepted,
            );
            Ok((report, accepted))
        })?;

        if !accepted.is_empty() && agent.operator_login().is_some() {
            note_authorship(&agent, &mirror, &accepted);
        }
        // A mirror that has missed this push fetches it with the next.
        if !accepted.is_empty() && mirror.keep(&accepted).is_ok() {
            tokio::task::spawn_blocking(move || mirror.tidy());
        }
        Ok(relayed(report))
    }

    /// Brings `mirror` up to date, and has it read the pack.
    fn take_in<'u>(
        &self,
        mirror: &mut Mirror,
        remote: &str,
        updates: &'u [RefUpdate],
        pack: File,
        signature: &Signature,
    ) -> Result<(Option<Packing>, Vec<Measured<'u>>)> {
        let advertised = match self.gateway.last_listing.take_for(remote, updates) {
            Some(advertised) => advertised,
            None => advertisement_in(&self.ask_for_refs(remote, signature)?)?,
        };
        // git's own server deletes a ref whatever old tip the command names.
        if let Some(stale) = first_stale(updates, &advertised) {
            let cause = format!(
                "the {} on GitHub is not where this push expects it",
                ref_in_words(&stale.name)
            );
            return Err(Failure::failed(cause).fix("fetch, and push again"));
        }

        mirror.set_up(remote, advertised.is_sha256())?;
        let github = mirror.online(&self.gateway.gate.context, &signature.value);
        let lacking = mirror.lacks(&advertised.tips);
        if !lacking.is_empty() {
            github.fetch(&lacking)?;
        }
        mirror.set_tips(advertised.tips)?;

        let mut packing = None;
        if updates.iter().any(|it| it.new.is_some()) {
            mirror.receive(pack)?;
            packing = Some(mirror.start_packing(updates)?);
        }

        let mut judged = Vec::new();
        for update in updates {
            judged.push((update, mirror.only_adds(update)?));
        }
        // The default branch can change with no ref moving, so it is asked for whenever a verdict can rest on it.
        let gate = &self.gateway.gate;
        if judged.iter().any(|(_, only_adds)| !only_adds)
            || mirror.default_branch().is_none()
            || gate.stops(&gate.agent()?, &TO_PROTECTED)
        {
            mirror.ask_default_branch(&github)?;
        }
        Ok((packing, judged))
    }
}

/// Under `--as-me` nothing in a commit says who made it. What was written since the session began, and came through
/// its gateway, is the agent's. What is not noted counts as the operator's, so a failure only leads to a question.
fn note_authorship(agent: &Agent, mirror: &Mirror, accepted: &[RefUpdate]) -> Option<()> {
    let start = agent.session.as_ref()?.start_seconds()?;
    let commits = mirror.commits_since(accepted, start).ok()?;
    authored::note(agent.state().ok()?, agent.runtime, commits.lines(), start).ok()
}

/// Completes a receipt, whose plan has named the repository and the way to it.
fn complete(receipt: Option<&mut Receipt>, commands: &Commands, accepted: &[RefUpdate]) {
    let Some(receipt) = receipt else { return };
    let planned = receipt.refs.first().cloned().unwrap_or_default();
    let moved = accepted.iter().map(|update| MovedRef {
        name: Masker::default().mask(&update.name),
        old: update.old.clone().into(),
        new: update.new.clone().into(),
        ..planned.clone()
    });
    receipt.take_pushed(accepted.len() == commands.updates.len(), moved.collect());
}

fn advertisement_in(answer: &Response<Bytes>) -> Result<Advertisement> {
    let problem = match (answer.status(), Advertisement::parse(answer.body())) {
        (StatusCode::OK, Ok(advertised)) => return Ok(advertised),
        (StatusCode::OK, Err(error)) => error.to_string(),
        (status, _) => status.to_string(),
    };
    let cause = format!("GitHub did not list the repository's refs: {problem}");
    Err(Failure::new(FailureKind::Unreachable, cause).fix("try again"))
}

/// The commands, and the file at the start of its pack.
fn split(spool: &Spool) -> Result<(Commands, File)> {
    let mut input = BufReader::new(spool.open()?);
    let mut read = || -> io::Result<Commands> {
        let commands = Commands::read(&mut input.by_ref().take(COMMAND_BYTES))?;
        // This drops what has been read ahead.
        let start = input.stream_position()?;
        input.seek(io::SeekFrom::Start(start))?;
        Ok(commands)
    };
    let commands = read().map_err(unreadable)?;
    Ok((commands, input.into_inner()))
}

fn payload(commands: &Commands, packing: Option<Packing>) -> Result<Payload> {
    let head = commands.to_bytes();
    let Some(packing) = packing else {
        return Ok(Payload::of(head));
    };
    let pack = packing.finish()?;
    let length = head.len() as u64 + pack.metadata().map_err(unreadable)?.len();
    Ok(Payload::new(io::Cursor::new(head).chain(pack), length))
}
