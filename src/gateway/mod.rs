//! The gateway: an HTTPS proxy that holds the token for an agent in a box. It has no rules, and asks `pipeline`.
//!
//! ```text
//! proxy -> hosts -> address -> spool -> api | push | lfs -> pipeline::wire -> upstream -> scrub
//! ```
//!
//! `proxy` checks the client's secret. For a host of GitHub's it ends the TLS with the certificate of `authority`, and
//! `exchange` takes each request from there: its `address` gets one spelling, its body goes to a `spool`, and the two
//! are judged. What may be sent gets the token, and goes `upstream`. The answer comes back with the token scrubbed out.
//!
//! The process belongs to a session, and finds its agent as a shim does. It is that session's broker too.

mod address;
mod answer;
mod api;
mod authority;
mod dial;
pub mod distrust;
mod exchange;
mod hosts;
mod idle;
mod lfs;
mod limits;
mod protocol;
mod proxy;
mod push;
mod scrub;
pub mod share;
mod spool;
mod upstream;

use std::net::{SocketAddr, TcpListener};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

#[cfg(any(fuzzing, test))]
pub use address::check_any as check_address;
use authority::Authority;
use dial::Dialer;
use hosts::Names;
pub use hosts::Tunnels;
#[cfg(any(fuzzing, test))]
pub use protocol::check_any as check_push;
use rustix::process::{Resource, getrlimit, setrlimit};
use share::{Share, Variables};
use shim::ProcessId;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio_rustls::TlsAcceptor;
use upstream::Upstream;

use crate::agent::variables::PLACEHOLDER_START;
use crate::agent::{Agent, session};
use crate::context::{Context, random_hex};
use crate::failure::{Failure, Result};
use crate::git::mirror::Mirror;
use crate::git::{RealFacts, Repository};
use crate::outgoing::RememberedSecrets;
use crate::pipeline::wire::Gate;
use crate::state::State;
use crate::text;

/// Below the state: a directory for each gateway's bodies, named after its process.
const RUNNING: &str = "gateway/running";
const OWNER_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// All that a request is served with.
struct Gateway {
    gate: Gate,
    names: Names,
    tunnels: Tunnels,
    acceptor: TlsAcceptor,
    dialer: Dialer,
    upstream: Upstream,
    secret_digest: String,
    /// Private, and removed when the gateway ends.
    directory: PathBuf,
    /// The operator's `user.email`, as it was before the box could change it.
    repository_email: String,
    last_listing: push::LastListing,
    lfs_links: lfs::Links,
    large_bodies: Mutex<()>,
}

impl Gateway {
    /// Comparing digests takes a time that says nothing about the secret.
    fn is_secret(&self, text: &str) -> bool {
        text::digest([text]) == self.secret_digest
    }
}

pub struct Settings {
    pub listen: SocketAddr,
    pub tunnels: Tunnels,
    pub repository_email: String,
    /// The gateway ends with this process, if not by a signal before.
    pub owner: Option<ProcessId>,
}

/// A gateway that clients can connect to, and that has yet to answer them.
pub struct Listening {
    gateway: Gateway,
    runtime: Runtime,
    port: TcpListener,
    owner: Option<ProcessId>,
    pub address: SocketAddr,
    /// What leads a program to it.
    pub variables: Variables,
}

/// Makes this process's private directory, and removes those that killed gateways have left.
pub fn private_directory(state: &State) -> Result<PathBuf> {
    for name in state.names(RUNNING) {
        // One of another boot or namespace cannot be seen from here, and is given a day.
        let has_ended = match session::leader(&name) {
            Some(process) => !process.is_running(),
            None => state.age(&format!("{RUNNING}/{name}")) > Some(24 * 3600),
        };
        if has_ended {
            let _ = std::fs::remove_dir_all(state.path(RUNNING).join(name));
        }
    }
    Mirror::sweep(state);

    let name = session::new_id(&session::Binding::ProcessTree)?;
    state.folder(&format!("{RUNNING}/{name}"))
}

/// `directory` is the [`private_directory`].
pub fn listen(
    context: &Context,
    agent: &Agent,
    share: &Share,
    directory: &Path,
    settings: Settings,
) -> Result<Listening> {
    let cannot_listen = |error| {
        Failure::setup(format!("cannot listen on {}: {error}", settings.listen))
            .fix("give --listen another address")
    };
    let port = TcpListener::bind(settings.listen).map_err(cannot_listen)?;
    let address = port.local_addr().map_err(cannot_listen)?;

    let names = Names {
        github: agent.github_host(),
    };
    let authority = Authority::new(&names)?;
    let trusted = rustls_native_certs::load_native_certs().certs;
    share.write_authorities(context, &[&[authority.certificate], &trusted[..]].concat())?;

    let mut tops = distrust::work_trees(context, agent);
    tops.retain(|top| Repository::with_top(top).is_some());
    let secrets = RememberedSecrets::of(&RealFacts::new(context, agent), tops)?;

    let secret = format!("{PLACEHOLDER_START}{}", random_hex(20)?);
    let variables = share.variables(&names.github, address, &secret);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        // Each client may have one, and so may the look-up of a name for each.
        .max_blocking_threads(3 * limits::CONNECTIONS)
        .build()
        .map_err(cannot_serve)?;
    let dialer = Dialer::new(context, &trusted)?;
    let upstream = Upstream::new(dialer.clone(), runtime.handle().clone());
    let reader = api::reader(upstream.clone(), &names.github);

    let gateway = Gateway {
        dialer,
        upstream,
        secret_digest: text::digest([&secret]),
        gate: Gate::new(context.clone(), &secret, reader, secrets),
        names,
        tunnels: settings.tunnels,
        acceptor: authority.acceptor,
        directory: directory.to_owned(),
        repository_email: settings.repository_email,
        last_listing: push::LastListing::default(),
        lfs_links: lfs::Links::default(),
        large_bodies: Mutex::default(),
    };
    Ok(Listening {
        gateway,
        runtime,
        port,
        owner: settings.owner,
        address,
        variables,
    })
}

impl Listening {
    /// Returns once the gateway is told to end. `announce` is called as soon as that would be heard.
    pub fn serve(
        self,
        socket: Option<UnixListener>,
        announce: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        allow_enough_descriptors();
        let runtime = self.runtime;
        let entered = runtime.enter();
        let register = || {
            self.port.set_nonblocking(true)?;
            let socket = socket.map(|socket| {
                socket.set_nonblocking(true)?;
                tokio::net::UnixListener::from_std(socket)
            });
            let signals = [
                SignalKind::interrupt(),
                SignalKind::terminate(),
                SignalKind::hangup(),
            ];
            let [interrupt, terminate, hangup] = signals.map(signal);
            let port = tokio::net::TcpListener::from_std(self.port)?;
            Ok((port, socket.transpose()?, (interrupt?, terminate?, hangup?)))
        };
        let (port, socket, mut signals) = register().map_err(cannot_serve)?;
        drop(entered);
        announce()?;

        runtime.block_on(async {
            tokio::select! {
                () = proxy::serve(Arc::new(self.gateway), port, socket) => {}
                () = end_of(self.owner) => {}
                _ = signals.0.recv() => {}
                _ = signals.1.recv() => {}
                _ = signals.2.recv() => {}
            }
        });
        // Requests that are under way end with the process. Their threads must find the runtime alive until then.
        std::mem::forget(runtime);
        Ok(())
    }
}

fn cannot_serve(error: std::io::Error) -> Failure {
    Failure::failed(format!("the gateway cannot start: {error}"))
}

async fn end_of(owner: Option<ProcessId>) {
    let Some(owner) = owner else {
        return std::future::pending().await;
    };
    while owner.is_running() {
        tokio::time::sleep(OWNER_POLL_INTERVAL).await;
    }
}

/// macOS allows 256 at first. With too few, some clients wait for others to go.
fn allow_enough_descriptors() {
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = limit
        .maximum
        .unwrap_or(u64::MAX)
        .min(8 * limits::CONNECTIONS as u64);
    limit.current = limit.current.map(|current| current.max(wanted));
    let _ = setrlimit(Resource::Nofile, limit);
}
