//! What a client gets back: one of GitHub's answers, or a refusal in the form that the client prints.

use http_body_util::{Either, Full};
use hyper::body::Bytes;
use hyper::header::{self, HeaderValue};
use hyper::{Response, StatusCode};
use serde_json::json;

use super::address::{Endpoint, Service};
use super::scrub::Scrubbed;
use super::upstream::Reply;
use crate::failure::{Failure, FailureKind};

pub type Answer = Response<Either<Full<Bytes>, Scrubbed>>;

impl From<Reply> for Answer {
    fn from(reply: Reply) -> Self {
        reply.response.map(Either::Right)
    }
}

/// An answer that was read whole, and may have been changed since.
pub fn relayed(mut whole: Response<Bytes>) -> Answer {
    whole.headers_mut().remove(header::CONTENT_LENGTH);
    whole.map(|bytes| Either::Left(Full::<Bytes>::new(bytes)))
}

/// An answer of the gateway's own.
pub fn own_answer(status: StatusCode, media_type: &'static str, body: impl Into<Bytes>) -> Answer {
    let mut answer = Response::new(body.into());
    *answer.status_mut() = status;
    let headers = answer.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    relayed(answer)
}

/// How a refusal must look for a client to print it.
#[derive(Clone, Copy)]
pub enum Form {
    /// gh, octokit and LFS print a `message`.
    Json,
    /// gh prints the errors of a GraphQL request readably only if its status is 200.
    GhGraphQl,
    /// git prints plain text after `remote:`.
    Text,
}

impl Form {
    pub fn of(endpoint: &Endpoint, is_from_gh: bool) -> Self {
        match endpoint {
            Endpoint::Api { route, .. } if is_from_gh && route == "/graphql" => Self::GhGraphQl,
            Endpoint::Api { .. }
            | Endpoint::Git {
                service: Service::Lfs(_),
                ..
            } => Self::Json,
            Endpoint::Git { .. } | Endpoint::Public => Self::Text,
        }
    }

    pub fn refusal(self, failure: &Failure) -> Answer {
        const JSON: &str = "application/json; charset=utf-8";
        let status = match failure.kind {
            FailureKind::Usage => StatusCode::BAD_REQUEST,
            FailureKind::Unreachable => StatusCode::BAD_GATEWAY,
            _ => StatusCode::FORBIDDEN,
        };

        let mut message = failure.to_string();
        if failure.kind == FailureKind::NeedsApproval
            && matches!(self, Self::GhGraphQl | Self::Json)
        {
            message += "\n  note: only this request was stopped. If your command sent others before it, such as a comment, repeat only the rest";
        }
        match self {
            Self::Json => own_answer(status, JSON, json!({"message": message}).to_string()),
            Self::GhGraphQl => {
                let errors = json!({"errors": [{"type": "REFUSED", "message": message}]});
                own_answer(StatusCode::OK, JSON, errors.to_string())
            }
            Self::Text => own_answer(status, "text/plain; charset=utf-8", message + "\n"),
        }
    }
}
