//! Connections to GitHub and for tunnels, by way of the operator's own proxy if they have one.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context as Task, Poll};

use hyper::Uri;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tower_service::Service;

use super::authority::provider;
use super::hosts::Addresses;
use super::idle::{Timed, Waiting};
use super::limits::{HEAD_TIME, IDLE_TIME};
use crate::context::Context;
use crate::failure::{Failure, FailureKind, Result};

/// Connects to a URI's host, with TLS if its scheme says so.
#[derive(Clone)]
pub struct Dialer {
    tls: TlsConnector,
    /// `None` for the connection to a proxy itself.
    proxies: Option<Arc<Matcher>>,
}

impl Dialer {
    /// It has gh's settings: `HTTPS_PROXY` and `NO_PROXY`.
    pub fn new(context: &Context, authorities: &[CertificateDer<'static>]) -> Result<Self> {
        let either = |name: &str| {
            let lowercase = context.variable(&name.to_ascii_lowercase());
            context.variable(name).or(lowercase).unwrap_or("")
        };
        let proxies = Matcher::builder().https(either("HTTPS_PROXY"));
        // The value may hold a password, so it is not repeated.
        let proxies = proxies.no(either("NO_PROXY")).build_strict().map_err(|_| {
            Failure::setup("HTTPS_PROXY is no proxy's URL").fix("correct it, or unset it")
        })?;

        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.iter().cloned());
        let tls = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(|error| Failure::failed(format!("cannot set up TLS: {error}")))?
            .with_root_certificates(roots)
            .with_no_client_auth();

        Ok(Self {
            tls: Arc::new(tls).into(),
            proxies: Some(Arc::new(proxies)),
        })
    }

    pub async fn tunnel(&self, host: &str, port: u16, addresses: Addresses) -> Result<Timed> {
        let open = async {
            let uri = format!("https://{host}:{port}/").parse();
            let uri = uri.map_err(io::Error::other)?;
            tokio::time::timeout(HEAD_TIME, self.open(&uri, addresses)).await?
        };
        open.await.map_err(|error| unreachable(host, &error))
    }

    async fn connect(self, uri: Uri) -> io::Result<Timed> {
        let stream = self.open(&uri, Addresses::Any).await?;
        if uri.scheme_str() != Some("https") {
            return Ok(stream);
        }
        let name = ServerName::try_from(host_of(&uri).to_owned()).map_err(io::Error::other)?;
        let stream = self.tls.connect(name, stream).await?;
        Ok(Timed::new(stream, Waiting::Writes, IDLE_TIME))
    }

    /// The bare connection.
    async fn open(&self, uri: &Uri, addresses: Addresses) -> io::Result<Timed> {
        let Some(proxy) = self.proxies.as_ref().and_then(|it| it.intercept(uri)) else {
            return open_directly(uri, addresses).await;
        };
        // A proxy looks the name up itself, and may well run on this machine.
        let host = host_of(uri);
        let literal = host.replace("localhost", "127.0.0.1").parse();
        if literal.is_ok_and(|address| !addresses.include(address)) {
            return Err(too_near());
        }

        let to_proxy = Self {
            tls: self.tls.clone(),
            proxies: None,
        };
        let stream = if proxy.uri().scheme_str().is_some_and(is_socks) {
            let mut socks = SocksV5::new(proxy.uri().clone(), to_proxy);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.to_owned(), password.to_owned());
            }
            socks.call(uri.clone()).await.map_err(io::Error::other)?
        } else {
            let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
            if let Some(credential) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(credential.clone());
            }
            tunnel.call(uri.clone()).await.map_err(io::Error::other)?
        };
        Ok(stream.into_inner())
    }
}

async fn open_directly(uri: &Uri, addresses: Addresses) -> io::Result<Timed> {
    let usual_port = match uri.scheme_str() {
        Some("https") => 443,
        Some(scheme) if is_socks(scheme) => 1080,
        _ => 80,
    };
    let port = uri.port_u16().unwrap_or(usual_port);
    let mut found: Vec<_> = tokio::net::lookup_host((host_of(uri), port))
        .await?
        .collect();
    found.retain(|it| addresses.include(it.ip()));
    if found.is_empty() {
        return Err(too_near());
    }

    let stream = TcpStream::connect(&found[..]).await?;
    stream.set_nodelay(true)?;
    Ok(Timed::new(stream, Waiting::ReadsAndWrites, IDLE_TIME))
}

fn too_near() -> io::Error {
    io::Error::other("that is this machine or its link, which `--allow-host` has to name in full")
}

fn is_socks(scheme: &str) -> bool {
    scheme.starts_with("socks")
}

fn host_of(uri: &Uri) -> &str {
    uri.host().unwrap_or("").trim_matches(['[', ']'])
}

impl Service<Uri> for Dialer {
    type Response = TokioIo<Timed>;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Self::Response>> + Send>>;

    fn poll_ready(&mut self, _: &mut Task) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let connecting = tokio::time::timeout(HEAD_TIME, self.clone().connect(uri));
        Box::pin(async { connecting.await?.map(TokioIo::new) })
    }
}

pub fn unreachable(host: &str, error: &dyn std::error::Error) -> Failure {
    let mut innermost = error;
    while let Some(source) = innermost.source() {
        innermost = source;
    }
    let cause = format!("the gateway got no answer from {host}: {innermost}");
    Failure::new(FailureKind::Unreachable, cause)
        .fix("check the network and the proxy settings outside the box, then try again")
}
