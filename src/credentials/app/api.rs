//! The few requests that an App makes for itself. gh cannot make them, since it would need the JWT in its arguments.

use std::sync::Arc;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use ureq::http::{Request, Response};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Body, Proxy};

use crate::context::{Context, now};
use crate::failure::{Failure, FailureKind, Result};
use crate::model::GitHubHost;
use crate::secrets::Masker;
use crate::text;

const TIME_LIMIT: Duration = Duration::from_secs(20);
/// How far our clock may be from GitHub's before a JWT is refused.
const MAX_SKEW_SECONDS: u64 = 60;
/// A renamed repository takes one.
const MAX_REDIRECTS: usize = 3;

pub(super) enum Method {
    Get,
    Post(Value),
}

pub(super) struct Api {
    client: ureq::Agent,
    host: GitHubHost,
}

impl Api {
    /// It has gh's settings: `HTTPS_PROXY` and `NO_PROXY`, and the system's authorities or those of `SSL_CERT_FILE` and
    /// `SSL_CERT_DIR`.
    #[allow(
        deprecated,
        reason = "the other provider has post-quantum key exchange, but runs code as each process starts"
    )]
    pub fn new(context: &Context, host: GitHubHost) -> Result<Self> {
        let authorities = rustls_native_certs::load_native_certs().certs;
        let authorities = authorities
            .iter()
            .map(|it| Certificate::from_der(it).to_owned());
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::from(authorities))
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .build();

        let client = ureq::Agent::config_builder()
            .tls_config(tls)
            .proxy(proxy(context, &host)?)
            .max_redirects(0)
            .http_status_as_error(false)
            .https_only(true)
            .timeout_global(Some(TIME_LIMIT))
            .user_agent(concat!("agent-system/", env!("CARGO_PKG_VERSION")))
            .build();
        Ok(Self {
            client: client.into(),
            host,
        })
    }

    /// `None` for a 404.
    pub fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        credential: Option<&SecretString>,
    ) -> Result<Option<T>> {
        self.send(
            method,
            &format!("{}{route}", self.host.api_url()),
            credential,
        )
    }

    /// The login that a token belongs to.
    pub fn viewer(&self, token: &SecretString) -> Result<String> {
        let query = Method::Post(json!({"query": "query{viewer{login}}"}));
        let answer: Option<Value> = self.send(query, &self.host.graphql_url(), Some(token))?;

        let login = answer
            .as_ref()
            .and_then(|it| it["data"]["viewer"]["login"].as_str());
        login
            .map(str::to_owned)
            .ok_or_else(|| unreachable("its answer named no login"))
    }

    fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        url: &str,
        credential: Option<&SecretString>,
    ) -> Result<Option<T>> {
        let secret = credential.map(ExposeSecret::expose_secret);
        let mut response = self.exchange(&method, url, secret)?;
        for _ in 0..MAX_REDIRECTS {
            match (&method, self.redirect_within_api(&response)) {
                (Method::Get, Some(url)) => response = self.exchange(&method, &url, secret)?,
                _ => break,
            }
        }

        let body = response
            .body_mut()
            .read_to_vec()
            .map_err(|error| unreachable(&error.to_string()))?;

        match response.status().as_u16() {
            404 => Ok(None),
            200..=299 => serde_json::from_slice(&body)
                .map(Some)
                .map_err(|_| unreachable("its answer is not what an App gets")),
            _ => {
                let body: Value = serde_json::from_slice(&body).unwrap_or(Value::Null);
                let message = body["message"].as_str().unwrap_or("no message");
                let message = text::shortened(&Masker::new(secret).mask(message), 300);
                Err(rejection(&response, &message))
            }
        }
    }

    /// Where a renamed repository now is. A redirect to anywhere else would carry the credential there.
    fn redirect_within_api(&self, response: &Response<Body>) -> Option<String> {
        let location = response.headers().get("location")?.to_str().ok()?;
        let is_followed =
            response.status().is_redirection() && location.starts_with(&self.host.api_url());
        is_followed.then(|| location.to_owned())
    }

    fn exchange(&self, method: &Method, url: &str, secret: Option<&str>) -> Result<Response<Body>> {
        let mut request = Request::get(url).header("Accept", "application/vnd.github+json");
        if let Some(secret) = secret {
            request = request.header("Authorization", format!("Bearer {secret}"));
        }

        let sent = match method {
            Method::Get => request.body(()).map(|it| self.client.run(it)),
            Method::Post(body) => request
                .method("POST")
                .header("Content-Type", "application/json")
                .body(body.to_string())
                .map(|it| self.client.run(it)),
        };
        match sent {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(error)) => Err(unreachable(&error.to_string())),
            Err(error) => Err(Failure::setup(format!(
                "cannot ask GitHub for {url}: {error}"
            ))),
        }
    }
}

/// Whether `entry`, one of those in `NO_PROXY`, covers `host`. A name covers its subdomains too.
fn exempts(entry: &str, host: &str) -> bool {
    let entry = entry.trim();
    let name = entry
        .trim_end_matches(":443")
        .trim_start_matches(['*', '.']);
    let suffix = format!(".{}", name.to_ascii_lowercase());
    entry == "*" || (!name.is_empty() && format!(".{host}").ends_with(&suffix))
}

fn proxy(context: &Context, host: &GitHubHost) -> Result<Option<Proxy>> {
    let Some(url) = context
        .variable("HTTPS_PROXY")
        .or(context.variable("https_proxy"))
    else {
        return Ok(None);
    };
    if let Some(list) = context
        .variable("NO_PROXY")
        .or(context.variable("no_proxy"))
        && list
            .split(',')
            .any(|entry| exempts(entry, &host.api_host()))
    {
        return Ok(None);
    }

    // gh has a SOCKS proxy look the host's name up under either scheme, and behind one there is often no other way.
    let url = match url.split_once("://") {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("socks5") => {
            format!("socks5h://{rest}")
        }
        _ => url.to_owned(),
    };

    // The value may hold a password, so it is not repeated.
    Proxy::new(&url)
        .map(Some)
        .map_err(|_| Failure::setup("HTTPS_PROXY is no proxy's URL").fix("correct it, or unset it"))
}

fn unreachable(why: &str) -> Failure {
    Failure::new(
        FailureKind::Unreachable,
        format!("could not reach GitHub for the App's token: {why}"),
    )
    .fix("check the network and the proxy settings, then try again")
}

/// GitHub tells most causes apart only in its `message`.
fn rejection(response: &Response<Body>, message: &str) -> Failure {
    let status = response.status().as_u16();
    let header = |name: &str| response.headers().get(name)?.to_str().ok();
    let lowercase = message.to_ascii_lowercase();
    let mentions = |marks: &[&str]| marks.iter().any(|mark| lowercase.contains(mark));

    if status == 429 || header("x-ratelimit-remaining") == Some("0") || mentions(&["rate limit"]) {
        return Failure::new(
            FailureKind::Unreachable,
            "GitHub's rate limit stopped the App from getting a token",
        )
        .fix("wait and try again; in a session, tokens are kept and reused");
    }

    let their_time = header("date").and_then(|date| jiff::fmt::rfc2822::parse(date).ok());
    let skew = their_time.map(|time| time.timestamp().as_second().abs_diff(now() as i64));
    match status {
        401 if skew > Some(MAX_SKEW_SECONDS) || mentions(&["'exp'", "'iat'"]) => {
            Failure::setup(format!("this machine's clock is too far from GitHub's, which refuses the App's JWT: {message}"))
                .fix("set the clock right")
        }
        401 => Failure::setup(format!("GitHub rejected the App's key: {message}"))
            .fix("check that github.app.private-key is a current key of the App that github.app.id names"),
        422 if mentions(&["repositor"]) => {
            Failure::setup(format!("the App is not installed on every repository of github.repositories: {message}"))
                .fix("install it there, or take that repository off the list")
        }
        403 if mentions(&["suspended"]) => Failure::setup(format!("the App's installation is suspended: {message}"))
            .fix("lift that in the account's settings on GitHub"),
        403 if mentions(&["allow list"]) => Failure::setup(format!("GitHub does not accept this machine's address: {message}"))
            .fix("add it to the IP allow list of the organisation, or of the App"),
        403 | 422 => Failure::setup(format!("the App lacks a permission: {message}"))
            .fix("grant it in the App's settings on GitHub, and have the installation's owner accept that"),
        300..=399 => Failure::setup("GitHub answered the App with a redirect that leaves its API or does not end, which is not followed")
            .fix("check github.host, and the proxy settings"),
        _ => unreachable(&format!("HTTP {status}: {message}")),
    }
}
