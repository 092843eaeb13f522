//! Git LFS: its batches, its files and its locks.
//!
//! GitHub answers a batch with a link and a credential for each file, often at a storage host. The box gets neither.
//! It gets a link to the gateway, which searches an upload for secrets and then follows the real one.

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;
use std::sync::Mutex;

use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, HeaderName, HeaderValue};
use hyper::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::{Answer, relayed};
use super::exchange::Exchange;
use super::limits::{MIB, UPLOAD_BYTES, unreadable};
use super::spool::Spool;
use super::upstream::{Payload, Reply, Signature, set_type};
use crate::context::random_hex;
use crate::failure::{Failure, FailureKind, Result};
use crate::pipeline::wire::{TransferStep, Wire};

const MEDIA_TYPE: &str = "application/vnd.git-lfs+json";
/// Follows `info/lfs/` in a link to the gateway.
const LINKS: &str = "gateway-links";
/// LFS asks for 100 files at a time, and asks again if a link has gone.
const KEPT_LINKS: usize = 10_000;

/// Where GitHub has said that a file is to be sent, verified or fetched.
#[derive(Clone, Deserialize)]
struct Link {
    href: String,
    #[serde(default)]
    header: Option<BTreeMap<String, String>>,
    /// `upload`, `verify` or `download`.
    #[serde(skip)]
    action: String,
}

/// The latest links, each under a name that cannot be guessed.
#[derive(Default)]
pub struct Links(Mutex<VecDeque<(String, Link)>>);

impl Links {
    fn keep(&self, link: Link) -> Result<String> {
        let name = random_hex(16)?;
        let mut links = self.0.lock().unwrap_or_else(|it| it.into_inner());
        links.truncate(KEPT_LINKS);
        links.push_front((name.clone(), link));
        Ok(name)
    }

    fn find(&self, name: &str) -> Option<Link> {
        let links = self.0.lock().unwrap_or_else(|it| it.into_inner());
        let (_, link) = links.iter().find(|(known, _)| known == name)?;
        Some(link.clone())
    }
}

impl Exchange<'_> {
    /// `path` is what follows `info/lfs/`.
    pub(super) fn call_lfs(&self, remote: &str, path: &[String], body: Incoming) -> Result<Answer> {
        let path: Vec<&str> = path.iter().map(String::as_str).collect();
        if let [LINKS, name] = path[..] {
            return self.follow_link(remote, name, body);
        }

        let (spool, json) = self
            .receive(body, MIB)?
            .map(Spool::normalised)
            .transpose()?
            .unzip();
        let json = json.unwrap_or_default();
        let step = match (&self.head.method, &path[..]) {
            (&Method::POST, ["objects", "batch"]) => return self.batch(remote, json),
            (&Method::GET, ["locks"]) => TransferStep::Fetch,
            (&Method::POST, ["locks", "verify"]) => TransferStep::PreparePush,
            (&Method::POST, ["locks"]) => TransferStep::LfsLock,
            (&Method::POST, ["locks", _, "unlock"]) => TransferStep::LfsUnlock {
                is_forced: !matches!(json["force"], Value::Null | Value::Bool(false)),
            },
            _ => return Err(unreadable("LFS sends no such request")),
        };
        Ok(self
            .send_to_lfs(remote, step, Spool::payload(spool.as_ref())?)?
            .into())
    }

    fn send_to_lfs(&self, remote: &str, step: TransferStep, payload: Payload) -> Result<Reply> {
        self.gateway
            .gate
            .pass(&Wire::Transfer { remote, step }, |token, _| {
                let mut request = self.onward(payload)?;
                set_type(&mut request, MEDIA_TYPE);
                self.gateway
                    .send(request, &Signature::for_git(token))?
                    .accepting_token()
            })
    }

    fn batch(&self, remote: &str, mut batch: Value) -> Result<Answer> {
        let gate = &self.gateway.gate;
        let lfs_push = Wire::Transfer {
            remote,
            step: TransferStep::LfsPush,
        };
        let step = match batch["operation"].as_str() {
            Some("download") => TransferStep::Fetch,
            Some("upload") => gate
                .refuse_if_denied(&lfs_push)
                .map(|()| TransferStep::PreparePush)?,
            _ => {
                return Err(unreadable(
                    "its operation is neither an upload nor a download",
                ));
            }
        };
        batch["transfers"] = json!(["basic"]);

        let mut answer = self
            .send_to_lfs(remote, step, Payload::of(batch.to_string().into()))?
            .whole()?;
        if answer.status() != StatusCode::OK {
            return Ok(relayed(answer));
        }
        let mut listed: Value = serde_json::from_slice(answer.body()).map_err(|_| no_batch())?;

        // Only a batch that leads to an upload is a write. So a push that is tried again does not ask for it again.
        let objects = listed
            .get_mut("objects")
            .and_then(Value::as_array_mut)
            .ok_or_else(no_batch)?;
        if objects.iter().any(|it| it["actions"]["upload"].is_object()) {
            gate.pass_anonymously(&lfs_push)?;
        }
        for object in objects.iter_mut().filter_map(Value::as_object_mut) {
            self.replace_links(remote, object)?;
        }
        *answer.body_mut() = listed.to_string().into();
        Ok(relayed(answer))
    }

    fn replace_links(
        &self,
        remote: &str,
        object: &mut serde_json::Map<String, Value>,
    ) -> Result<()> {
        // The oldest name for `actions`.
        object.remove("_links");
        object.insert("authenticated".to_owned(), true.into());

        let actions = object.get_mut("actions").and_then(Value::as_object_mut);
        for (action, given) in actions
            .into_iter()
            .flatten()
            .filter(|(_, it)| !it.is_null())
        {
            let mut link = Link::deserialize(&*given).map_err(|_| no_batch())?;
            link.action.clone_from(action);
            let name = self.gateway.lfs_links.keep(link)?;
            *given = json!({"href": format!("{remote}/info/lfs/{LINKS}/{name}")});
        }
        Ok(())
    }

    fn follow_link(&self, remote: &str, name: &str, body: Incoming) -> Result<Answer> {
        let link = self.gateway.lfs_links.find(name);
        let link = link
            .ok_or_else(|| Failure::failed("this link to a file has expired").fix("try again"))?;

        let (spool, step, media_type);
        match (link.action.as_str(), &self.head.method) {
            ("download", &Method::GET) => {
                (spool, step, media_type) = (None, TransferStep::Fetch, None)
            }
            ("verify", &Method::POST) => {
                spool = self
                    .receive(body, MIB)?
                    .map(Spool::normalised)
                    .transpose()?
                    .map(|(spool, _)| spool);
                (step, media_type) = (TransferStep::PreparePush, Some(MEDIA_TYPE));
            }
            ("upload", &Method::PUT) => {
                spool = self.receive(body, UPLOAD_BYTES)?;
                step = match spool.as_ref().filter(|it| is_text(it)) {
                    Some(text) => TransferStep::LfsFile(text.body()),
                    None => TransferStep::PreparePush,
                };
                media_type = Some("application/octet-stream");
            }
            _ => return Err(unreadable("LFS sends no such request")),
        }

        let mut request = self.onward(Spool::payload(spool.as_ref())?)?;
        *request.uri_mut() = link
            .href
            .parse()
            .ok()
            .filter(|_| link.href.starts_with("https://"))
            .ok_or_else(no_batch)?;
        if let Some(media_type) = media_type {
            set_type(&mut request, media_type);
        }
        for (name, value) in link.header.iter().flatten() {
            let name = HeaderName::try_from(name).map_err(|_| no_batch())?;
            request
                .headers_mut()
                .insert(name, HeaderValue::try_from(value).map_err(|_| no_batch())?);
        }

        // A link that brings no credential gets the token only where git would send it.
        let given = request.headers().get(AUTHORIZATION);
        let is_signed_already = given.is_some_and(|it| !it.as_bytes().contains(&b'*'));
        let takes_token =
            !is_signed_already && self.gateway.names.github.takes_git_token(&link.href);
        self.gateway
            .gate
            .pass(&Wire::Transfer { remote, step }, |token, _| {
                let signature = takes_token.then(|| Signature::for_git(token));
                Ok(self
                    .gateway
                    .upstream
                    .send(request, signature.as_ref())?
                    .accepting_token()?
                    .into())
            })
    }
}

/// As git tells text from binary. Binary files of LFS are not searched beside a shim either.
fn is_text(spool: &Spool) -> bool {
    let mut start = Vec::new();
    let read = spool
        .open()
        .map(|file| file.take(8000).read_to_end(&mut start));
    read.is_err() || !start.contains(&0)
}

fn no_batch() -> Failure {
    Failure::new(
        FailureKind::Unreachable,
        "GitHub's answer is no batch of LFS",
    )
    .fix("try again")
}
