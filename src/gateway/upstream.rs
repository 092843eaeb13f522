//! Requests to GitHub. This is the one place where the token is put into one, and where it is taken out of an answer.

use std::io::{self, Read};
use std::pin::Pin;
use std::task::{Context as Task, Poll};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http_body_util::{BodyExt, Limited};
use hyper::body::{Body, Bytes, Frame, SizeHint};
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use secrecy::{ExposeSecret, SecretString};
use tokio::runtime::Handle;

use super::dial::{Dialer, unreachable};
use super::limits::{ANSWER_BYTES, unreadable};
use super::scrub::{Scrubbed, Scrubber};
use crate::credentials::Token;
use crate::failure::{Failure, FailureKind, Result};
use crate::secrets::values;

/// GitHub closes a connection that has been idle for a minute. A write must not be sent just as it does.
const KEPT_OPEN: Duration = Duration::from_secs(20);
const PIECE_BYTES: u64 = 64 * 1024;

/// GitHub's headers that the client does not get: those about the connection, and a session of the agent's.
const HELD_BACK: [&str; 6] = [
    "alt-svc",
    "connection",
    "keep-alive",
    "set-cookie",
    "trailer",
    "transfer-encoding",
];

#[derive(Clone)]
pub struct Upstream {
    client: Client<Dialer, Payload>,
    runtime: Handle,
}

impl Upstream {
    pub fn new(dialer: Dialer, runtime: Handle) -> Self {
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(KEPT_OPEN)
            .build(dialer);
        Self { client, runtime }
    }

    /// Waits for the head of the answer. It follows no redirect.
    pub fn send(
        &self,
        mut request: Request<Payload>,
        signature: Option<&Signature>,
    ) -> Result<Reply> {
        if let Some(signature) = signature {
            let mut value =
                HeaderValue::try_from(signature.value.expose_secret()).map_err(unreadable)?;
            value.set_sensitive(true);
            request.headers_mut().insert(header::AUTHORIZATION, value);
        }
        let host = request.uri().host().unwrap_or("GitHub").to_owned();
        let answer = self
            .runtime
            .block_on(async { self.client.request(request).await });
        let (head, body) = answer
            .map_err(|error| unreachable(&host, &error))?
            .into_parts();

        let encoding = head.headers.get(header::CONTENT_ENCODING);
        if signature.is_some() && encoding.is_some_and(|it| it != "identity") {
            let cause =
                "GitHub's answer is compressed, so the gateway cannot see that it holds no token";
            return Err(Failure::new(FailureKind::Unreachable, cause));
        }
        let mut scrubber = signature.map(Signature::scrubber).unwrap_or_default();
        let media_type = head.headers.get(header::CONTENT_TYPE);
        // With `?callback=`, GitHub wraps its JSON in a script.
        let json_types = ["application/json", "application/javascript"].map(str::as_bytes);
        scrubber.is_json = media_type.is_some_and(|it| {
            json_types
                .iter()
                .any(|json| it.as_bytes().starts_with(json))
        });

        let headers = scrubbed_headers(&head.headers, &scrubber);
        let mut response = Response::new(Scrubbed::new(body, scrubber));
        (*response.status_mut(), *response.headers_mut()) = (head.status, headers);
        Ok(Reply {
            response,
            runtime: self.runtime.clone(),
        })
    }
}

fn scrubbed_headers(headers: &HeaderMap, scrubber: &Scrubber) -> HeaderMap {
    let mut kept = HeaderMap::new();
    for (name, value) in headers {
        let mut bytes = value.as_bytes().to_vec();
        scrubber.scrub(&mut bytes);
        if let Ok(value) = HeaderValue::from_bytes(&bytes)
            && !HELD_BACK.contains(&name.as_str())
        {
            kept.append::<&HeaderName>(name, value);
        }
    }
    kept
}

pub fn new_request(method: Method, url: &str, payload: Payload) -> Result<Request<Payload>> {
    let mut request = Request::builder()
        .uri(url)
        .header(
            header::USER_AGENT,
            concat!("agent-system/", env!("CARGO_PKG_VERSION")),
        )
        // A packed answer could not be scrubbed.
        .header(header::ACCEPT_ENCODING, "identity");
    if ![Method::GET, Method::HEAD].contains(&method) {
        request = request.header(header::CONTENT_LENGTH, payload.length());
    }
    request.method(method).body(payload).map_err(unreadable)
}

pub fn set_type(request: &mut Request<Payload>, media_type: &'static str) {
    let value = HeaderValue::from_static(media_type);
    request.headers_mut().insert(header::CONTENT_TYPE, value);
}

/// The token, as an `Authorization` header has it.
pub struct Signature<'a> {
    pub token: &'a Token,
    pub value: SecretString,
}

impl<'a> Signature<'a> {
    pub fn for_api(token: &'a Token) -> Self {
        let value = format!("token {}", token.secret().expose_secret()).into();
        Self { token, value }
    }

    pub fn for_git(token: &'a Token) -> Self {
        let pair = format!("x-access-token:{}", token.secret().expose_secret());
        let value = format!("Basic {}", STANDARD.encode(pair)).into();
        Self { token, value }
    }

    fn scrubber(&self) -> Scrubber {
        let sent = self.value.expose_secret().rsplit(' ').next().unwrap_or("");
        let token = self.token.secret().expose_secret();
        let mut texts = vec![sent.into(), token.into()];
        texts.extend(values::forms(token.as_bytes()));
        texts.dedup();
        Scrubber::new(texts)
    }
}

/// One of GitHub's answers, with the token taken out.
pub struct Reply {
    pub response: Response<Scrubbed>,
    runtime: Handle,
}

impl Reply {
    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    /// After a 401, git and LFS would ask a person for a password.
    pub fn accepting_token(self) -> Result<Self> {
        if self.status() != StatusCode::UNAUTHORIZED {
            return Ok(self);
        }
        Err(Failure::setup("GitHub rejected the agent's token").hint(
            "operator",
            "it may have expired, or lack access to this repository",
        ))
    }

    pub fn whole(self) -> Result<Response<Bytes>> {
        let (head, body) = self.response.into_parts();
        let read = self
            .runtime
            .block_on(Limited::new(body, ANSWER_BYTES).collect());
        let bytes = read
            .map_err(|error| unreachable("GitHub", &*error))?
            .to_bytes();
        Ok(Response::from_parts(head, bytes))
    }
}

/// A body for GitHub. It has been judged, so all of it is in memory or in a file already.
pub struct Payload(io::Take<Box<dyn Read + Send>>);

impl Payload {
    pub fn new(content: impl Read + Send + 'static, length: u64) -> Self {
        let content: Box<dyn Read + Send> = Box::new(content);
        Self(content.take(length))
    }

    pub fn of(bytes: Vec<u8>) -> Self {
        let length = bytes.len() as u64;
        Self::new(io::Cursor::new(bytes), length)
    }

    pub fn empty() -> Self {
        Self::of(Vec::new())
    }

    pub fn length(&self) -> u64 {
        self.0.limit()
    }
}

impl Body for Payload {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Task,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if self.is_end_stream() {
            return Poll::Ready(None);
        }
        let mut piece = vec![0; self.length().min(PIECE_BYTES) as usize];
        let read = self.0.read_exact(&mut piece);
        Poll::Ready(Some(read.map(|()| Frame::data(piece.into()))))
    }

    fn is_end_stream(&self) -> bool {
        self.length() == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.length())
    }
}
