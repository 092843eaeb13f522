//! The proxy's own side: it takes connections, checks each client's secret, and answers its `CONNECT`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::ext::ReasonPhrase;
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, UnixListener};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Gateway;
use super::answer::{Answer, Form, own_answer};
use super::exchange::{self, credentials_in};
use super::hosts::{Way, way_to};
use super::idle::{Socket, Timed, Waiting};
use super::limits::{CONNECTIONS, HEAD_BYTES, HEAD_TIME, IDLE_TIME};
use crate::failure::{Failure, Result, displayable, say};

/// A client's place among the [`CONNECTIONS`]. It is free again once the client has gone and its work is done.
type Place = Arc<OwnedSemaphorePermit>;

/// Never returns.
pub async fn serve(gateway: Arc<Gateway>, port: TcpListener, socket: Option<UnixListener>) {
    let places = Arc::new(Semaphore::new(CONNECTIONS));
    loop {
        let Ok(mut client) = accept(&port, socket.as_ref()).await else {
            // There is no descriptor left, until another client goes.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };

        let Ok(place) = places.clone().try_acquire_owned() else {
            let busy = format!(
                "HTTP/1.1 503 agent-system: the gateway has {CONNECTIONS} clients already\r\nContent-Length: 0\r\n\r\n"
            );
            tokio::spawn(async move { client.write_all(busy.as_bytes()).await });
            continue;
        };
        let (gateway, place) = (gateway.clone(), Arc::new(place));
        let service = service_fn(move |request| connect(gateway.clone(), place.clone(), request));
        let client = TokioIo::new(Timed::new(client, Waiting::Writes, IDLE_TIME));
        tokio::spawn(server().serve_connection(client, service).with_upgrades());
    }
}

async fn accept(
    port: &TcpListener,
    socket: Option<&UnixListener>,
) -> std::io::Result<Box<dyn Socket>> {
    let on_socket = async {
        match socket {
            Some(socket) => socket.accept().await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        accepted = on_socket => Ok(Box::new(accepted?.0)),
        accepted = port.accept() => {
            let (client, _) = accepted?;
            client.set_nodelay(true)?;
            Ok(Box::new(client))
        }
    }
}

fn server() -> http1::Builder {
    let mut server = http1::Builder::new();
    server
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIME)
        .max_header_size(HEAD_BYTES)
        .max_buf_size(2 * HEAD_BYTES);
    server
}

async fn connect(
    gateway: Arc<Gateway>,
    place: Place,
    request: Request<Incoming>,
) -> std::result::Result<Answer, Infallible> {
    let given = request.headers().get(header::PROXY_AUTHORIZATION);
    let given = given.map(credentials_in).unwrap_or_default();
    if !given.iter().any(|it| gateway.is_secret(it)) {
        return Ok(secret_wanted());
    }

    Ok(match open(&gateway, place, request).await {
        Ok(()) => Answer::new(http_body_util::Either::Left(Default::default())),
        Err(failure) => {
            // No client shows the body of this answer. gh shows its status line, and git and curl only the number.
            say(&failure.cause);
            let mut refusal = Form::Text.refusal(&failure);
            if let Ok(reason) =
                ReasonPhrase::try_from(format!("agent-system: {}", displayable(&failure.cause)))
            {
                refusal.extensions_mut().insert(reason);
            }
            refusal
        }
    })
}

fn secret_wanted() -> Answer {
    let message =
        "agent-system: this gateway serves only a client that has the variables of its `env`\n";
    let mut answer = own_answer(
        StatusCode::PROXY_AUTHENTICATION_REQUIRED,
        "text/plain",
        message,
    );
    let challenge = HeaderValue::from_static("Basic realm=\"agent-system\"");
    answer
        .headers_mut()
        .insert(header::PROXY_AUTHENTICATE, challenge);
    // So that it cannot keep its place.
    answer
        .headers_mut()
        .insert(header::CONNECTION, HeaderValue::from_static("close"));
    answer
}

/// Has the rest of the client's connection served, once it has been told that it may go on.
async fn open(gateway: &Arc<Gateway>, place: Place, request: Request<Incoming>) -> Result<()> {
    let (&Method::CONNECT, Some(host), Some(port)) = (
        request.method(),
        request.uri().host(),
        request.uri().port_u16(),
    ) else {
        return Err(Failure::refused(
            "the gateway takes only `CONNECT HOST:PORT`, as for HTTPS",
        ));
    };
    let host = host.trim_end_matches('.').to_ascii_lowercase();
    let client = hyper::upgrade::on(request);

    match way_to(&host, port, &gateway.names, &gateway.tunnels) {
        Way::Judged => {
            tokio::spawn(stand_in(gateway.clone(), place, host, client));
        }
        Way::Tunnel(addresses) => {
            let mut far_end = gateway.dialer.tunnel(&host, port, addresses).await?;
            tokio::spawn(async move {
                let _place = place;
                let mut client = TokioIo::new(client.await.ok()?);
                tokio::io::copy_bidirectional(&mut client, &mut far_end)
                    .await
                    .ok()
            });
        }
        Way::Closed => {
            let pattern = format!("{host}:{port}");
            return Err(Failure::refused(format!(
                "the gateway has no way to {pattern}; `--allow-host {}` would open one",
                pattern.trim_end_matches(":443")
            )));
        }
    }
    Ok(())
}

/// Answers as `host`, until the client goes.
async fn stand_in(
    gateway: Arc<Gateway>,
    place: Place,
    host: String,
    client: OnUpgrade,
) -> Option<()> {
    let handshake = gateway.acceptor.accept(TokioIo::new(client.await.ok()?));
    let client = tokio::time::timeout(HEAD_TIME, handshake)
        .await
        .ok()?
        .ok()?;

    let service = service_fn(move |request| {
        let (gateway, place, host) = (gateway.clone(), place.clone(), host.clone());
        tokio::task::spawn_blocking(move || {
            let _place = place;
            exchange::answer(&gateway, &host, request)
        })
    });
    server()
        .serve_connection(TokioIo::new(client), service)
        .await
        .ok()
}
