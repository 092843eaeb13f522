//! One request for GitHub and its answer. Each has a thread of its own, since judging waits for files and for git.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Request, StatusCode};

use super::Gateway;
use super::address::{Address, Endpoint, Service};
use super::answer::{Answer, Form};
use super::limits::{JSON_BYTES, unreadable};
use super::spool::Spool;
use super::upstream::{Payload, Reply, Signature, new_request, set_type};
use crate::credentials::broker;
use crate::failure::{FailureKind, Result};
use crate::pipeline::wire::{TransferStep, Wire};

/// The client's headers that GitHub gets. Any other could change the request's meaning in a way that was not judged.
const PASSED_ON: [&str; 13] = [
    "accept",
    "cache-control",
    "git-protocol",
    "graphql-features",
    "if-match",
    "if-modified-since",
    "if-none-match",
    "if-range",
    "range",
    "time-zone",
    "user-agent",
    "x-github-api-version",
    "x-github-next-global-id",
];

pub struct Exchange<'a> {
    pub gateway: &'a Gateway,
    pub head: Parts,
    pub address: Address,
}

/// Answers a request that came through a `CONNECT` to `host`.
pub fn answer(gateway: &Gateway, host: &str, request: Request<Incoming>) -> Answer {
    let (head, body) = request.into_parts();
    let target = head.uri.path_and_query().map_or("", |it| it.as_str());
    let (method, url) = (head.method.clone(), format!("https://{host}{target}"));
    let is_from_gh = head.headers.get(header::USER_AGENT);
    let is_from_gh = is_from_gh.is_some_and(|it| it.as_bytes().starts_with(b"GitHub CLI"));

    let mut form = Form::Json;
    let answered = check_host(host, &head)
        .and_then(|()| Address::parse(&gateway.names.github, host, target))
        .and_then(|address| {
            form = Form::of(&address.endpoint, is_from_gh);
            Exchange {
                gateway,
                head: head.clone(),
                address,
            }
            .serve(body)
        });
    answered.unwrap_or_else(|failure| {
        if failure.kind == FailureKind::Usage {
            gateway.gate.log_unreadable(method.as_str(), &url);
        }
        form.refusal(&failure)
    })
}

fn check_host(host: &str, head: &Parts) -> Result<()> {
    let headers = head.headers.get_all(header::HOST).into_iter();
    let in_target = head.uri.authority().map(|it| it.as_str());
    let mut named = headers.map(|it| it.to_str().unwrap_or("")).chain(in_target);

    let is_ours = |name: &str| {
        name.trim_end_matches(":443")
            .trim_end_matches('.')
            .eq_ignore_ascii_case(host)
    };
    match named.all(is_ours) {
        true => Ok(()),
        false => Err(unreadable("it names another host than its connection does")),
    }
}

impl Exchange<'_> {
    fn serve(&self, body: Incoming) -> Result<Answer> {
        let (remote, service) = match &self.address.endpoint {
            Endpoint::Api { route, takes_files } => {
                return self.call_api(route, *takes_files, body);
            }
            Endpoint::Public => return self.download(),
            Endpoint::Git { remote, service } => (remote, service),
        };
        if self.brings_other_credential() {
            let cause = "the request brings a credential of its own, and the gateway acts only as its agent";
            return Err(unreadable(cause).hint(
                "instead",
                "leave it out of the URL and of git's configuration",
            ));
        }

        match (service, &self.head.method) {
            (Service::RefsForFetch, &Method::GET) | (Service::Fetch, &Method::POST) => {
                self.fetch(remote, body)
            }
            (Service::RefsForPush, &Method::GET) => self.list_refs_for_push(remote),
            (Service::Push, &Method::POST) => self.push(remote, body),
            (Service::Lfs(path), _) => self.call_lfs(remote, path, body),
            _ => Err(unreadable("git sends no such request")),
        }
    }

    fn download(&self) -> Result<Answer> {
        if ![Method::GET, Method::HEAD].contains(&self.head.method) {
            return Err(unreadable(
                "it is neither for GitHub's API, nor git's, nor a download",
            ));
        }
        let url = &self.address.url;
        self.gateway
            .gate
            .pass_anonymously(&Wire::Download { url })?;
        Ok(self
            .gateway
            .upstream
            .send(self.onward(Payload::empty())?, None)?
            .into())
    }

    fn fetch(&self, remote: &str, body: Incoming) -> Result<Answer> {
        let wants = self.receive(body, JSON_BYTES)?;
        let step = TransferStep::Fetch;
        self.gateway
            .gate
            .pass(&Wire::Transfer { remote, step }, |token, _| {
                let mut request = self.onward(Spool::payload(wants.as_ref())?)?;
                if wants.is_some() {
                    set_type(&mut request, "application/x-git-upload-pack-request");
                }
                Ok(self
                    .gateway
                    .send(request, &Signature::for_git(token))?
                    .accepting_token()?
                    .into())
            })
    }

    pub fn receive(&self, body: Incoming, limit: u64) -> Result<Option<Spool>> {
        Spool::receive(&self.gateway.directory, &self.head.headers, body, limit)
    }

    /// Whether it signs in with anything but the placeholder.
    pub fn brings_other_credential(&self) -> bool {
        let headers = &self.head.headers;
        let mut given = headers.get_all(header::AUTHORIZATION).into_iter();
        headers.contains_key(header::COOKIE)
            || given.any(|it| !self.gateway.is_placeholder_or_empty(it))
    }

    /// The request as GitHub gets it, but for its signature and the type of its body.
    pub fn onward(&self, payload: Payload) -> Result<Request<Payload>> {
        let mut request = new_request(self.head.method.clone(), &self.address.url, payload)?;
        for (name, value) in &self.head.headers {
            if PASSED_ON.contains(&name.as_str()) {
                request.headers_mut().insert(name, value.clone());
            }
        }
        Ok(request)
    }
}

impl Gateway {
    pub(super) fn send(&self, request: Request<Payload>, signature: &Signature) -> Result<Reply> {
        let reply = self.upstream.send(request, Some(signature))?;
        // The next request then gets a fresh token from its store.
        if reply.status() == StatusCode::UNAUTHORIZED {
            broker::forget(&self.gate.context, signature.token);
        }
        Ok(reply)
    }

    fn is_placeholder_or_empty(&self, authorization: &HeaderValue) -> bool {
        let parts = credentials_in(authorization);
        parts.iter().all(String::is_empty) || parts.iter().any(|it| self.is_secret(it))
    }
}

/// The user and the password of `Basic`, or the token of any other scheme.
pub fn credentials_in(authorization: &HeaderValue) -> Vec<String> {
    let text = String::from_utf8_lossy(authorization.as_bytes());
    let (scheme, value) = text.split_once(' ').unwrap_or(("", &text));
    match STANDARD.decode(value.trim()) {
        Ok(pair) if scheme.eq_ignore_ascii_case("basic") => {
            let pair = String::from_utf8_lossy(&pair);
            pair.splitn(2, ':').map(str::to_owned).collect()
        }
        _ => vec![value.trim().to_owned()],
    }
}
