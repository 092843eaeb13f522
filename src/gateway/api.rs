//! A request to GitHub's API, REST or GraphQL.

use std::sync::Arc;

use hyper::body::Incoming;
use hyper::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use hyper::{Method, Request};
use serde_json::Value;

use super::answer::{Answer, relayed};
use super::exchange::Exchange;
use super::limits::{JSON_BYTES, MIB, UPLOAD_BYTES};
use super::spool::Spool;
use super::upstream::{Payload, Signature, Upstream, new_request, set_type};
use crate::failure::Result;
use crate::model::GitHubHost;
use crate::pipeline::wire::{ApiCall, Reader, Wire};

/// These ask a server to take another method. They are judged, and so they are passed on.
const METHOD_OVERRIDES: [&str; 3] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
];

impl Exchange<'_> {
    pub(super) fn call_api(
        &self,
        route: &str,
        takes_files: bool,
        body: Incoming,
    ) -> Result<Answer> {
        let limit = if takes_files {
            UPLOAD_BYTES
        } else {
            JSON_BYTES
        };
        let mut spool = self.receive(body, limit)?;

        // Parsed, JSON can take many times its size, so large ones take turns.
        let is_large = !takes_files && spool.as_ref().is_some_and(|it| it.length > MIB);
        let turn = is_large.then(|| self.gateway.large_bodies.lock());
        let mut query = None;
        if let Some(received) = spool.take_if(|_| !takes_files) {
            let (normalised, mut json) = received.normalised()?;
            (spool, query) = (
                Some(normalised),
                json.get_mut("query")
                    .map(Value::take)
                    .filter(Value::is_string),
            );
        }

        let mut request = self.onward(Spool::payload(spool.as_ref())?)?;
        match &spool {
            Some(_) if takes_files => self.pass_on_type_of_file(&mut request),
            Some(_) => set_type(&mut request, "application/json; charset=utf-8"),
            None => {}
        }

        let mut headers = Vec::new();
        for name in METHOD_OVERRIDES {
            if let Some(value) = self.head.headers.get(name) {
                headers.push(format!(
                    "{name}: {}",
                    String::from_utf8_lossy(value.as_bytes())
                ));
                request.headers_mut().insert(name, value.clone());
            }
        }
        if self.brings_other_credential() {
            headers.push("authorization: another".to_owned());
        }

        let call = ApiCall {
            method: self.head.method.as_str(),
            route,
            headers: &headers,
            body: spool.as_ref().map(Spool::body),
            query: query.as_ref().and_then(Value::as_str),
        };
        self.gateway.gate.pass(&Wire::Api(call), |token, receipt| {
            drop(turn);
            let reply = self.gateway.send(request, &Signature::for_api(token))?;
            let Some(receipt) = receipt else {
                return Ok(reply.into());
            };
            let answer = reply.whole()?;
            receipt.take_http_reply(answer.status().as_u16(), answer.body());
            Ok(relayed(answer))
        })
    }

    /// A server would read parameters from a form, and curl calls any body one unless it is told otherwise.
    fn pass_on_type_of_file(&self, request: &mut Request<Payload>) {
        let given = self.head.headers.get(CONTENT_TYPE).filter(|given| {
            let name = String::from_utf8_lossy(given.as_bytes()).to_ascii_lowercase();
            !name.contains("form-") && !name.contains("multipart/")
        });
        match given {
            Some(given) => drop(request.headers_mut().insert(CONTENT_TYPE, given.clone())),
            None => set_type(request, "application/octet-stream"),
        }
    }
}

/// For the look-up before a write, whose reads then cost no process and no handshake.
pub fn reader(upstream: Upstream, github: &GitHubHost) -> Reader {
    let api = github.api_url();
    Arc::new(move |token, route| {
        let mut request = new_request(Method::GET, &format!("{api}{route}"), Payload::empty())?;
        request.headers_mut().insert(
            ACCEPT,
            HeaderValue::from_static("application/vnd.github+json"),
        );
        let answer = upstream
            .send(request, Some(&Signature::for_api(token)))?
            .whole()?;
        Ok((answer.status().as_u16(), answer.into_body().into()))
    })
}
