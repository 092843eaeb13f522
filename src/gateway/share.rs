//! The directory that a box gets: `env`, the authorities that it trusts, and a socket.
//!
//! The box may be able to write there. So nothing in it is ever read back, and no link in it is followed.

use std::fs::{self, Permissions};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use rustix::fs::Mode;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::agent::variables::{GATEWAY, GATEWAY_SOCKET};
use crate::context::Context;
use crate::failure::{AtPath, Failure, Result};
use crate::model::{GitHubHost, Person};
use crate::state::replace_file;
use crate::text;

const VARIABLES: &str = "env";
const AUTHORITIES: &str = "ca.pem";
const SOCKET: &str = "gateway.sock";

/// By these, programs find the authorities that they trust.
const AUTHORITY_VARIABLES: [&str; 5] = [
    "SSL_CERT_FILE",
    "GIT_SSL_CAINFO",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
];
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

pub type Variables = Vec<(String, String)>;

/// Its files are removed when this is dropped.
pub struct Share {
    pub directory: PathBuf,
}

impl Share {
    pub fn open(directory: &Path) -> Result<Self> {
        if !directory.exists() {
            fs::create_dir_all(directory).at("create", directory)?;
            // The box has a user of its own.
            fs::set_permissions(directory, Permissions::from_mode(0o755))
                .at("create", directory)?;
        }
        if text::from_os(directory).contains(['\n', '\r']) {
            return Err(Failure::usage(
                "the path of --share has a line break, which `env` cannot hold",
            ));
        }

        let socket = directory.join(SOCKET);
        let is_socket = socket
            .symlink_metadata()
            .is_ok_and(|it| it.file_type().is_socket());
        if is_socket && UnixStream::connect(&socket).is_ok() {
            let cause = format!("another gateway serves {}", directory.display());
            return Err(Failure::setup(cause).fix("stop that one, or share another directory"));
        }

        let share = Self {
            directory: directory.to_owned(),
        };
        share.clear();
        Ok(share)
    }

    fn clear(&self) {
        for name in [VARIABLES, AUTHORITIES, SOCKET] {
            let _ = fs::remove_file(self.directory.join(name));
        }
    }

    /// Any user may connect, and then needs the secret. It must be called while there is only one thread.
    pub fn listen(&self) -> Result<UnixListener> {
        let path = self.directory.join(SOCKET);
        // A `chmod` afterwards would follow whatever the box had put there by then.
        let usual = rustix::process::umask(Mode::from_raw_mode(0o111));
        let listener = UnixListener::bind(&path);
        rustix::process::umask(usual);

        listener.map_err(|error| {
            Failure::file("listen on", &path, &error)
                .fix("share a directory of your own, with a short path")
        })
    }

    /// Ours, and all that the operator's programs trust, since a tunnel leads to the real host.
    pub fn write_authorities(
        &self,
        context: &Context,
        trusted: &[CertificateDer<'static>],
    ) -> Result<()> {
        let mut all = trusted.to_vec();
        for file in AUTHORITY_VARIABLES
            .iter()
            .filter_map(|it| context.path_variable(it))
        {
            for certificate in CertificateDer::pem_file_iter(file)
                .into_iter()
                .flatten()
                .flatten()
            {
                if !all.contains(&certificate) {
                    all.push(certificate);
                }
            }
        }

        let blocks: Vec<_> = all
            .iter()
            .map(|it| pem::Pem::new("CERTIFICATE", it.to_vec()))
            .collect();
        let with_newlines = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        self.write(
            AUTHORITIES,
            &pem::encode_many_config(&blocks, with_newlines),
        )
    }

    /// In the form of `docker --env-file`, which has no quotes.
    pub fn write_variables(&self, variables: &Variables) -> Result<()> {
        let lines = variables
            .iter()
            .map(|(name, value)| format!("{name}={value}\n"));
        self.write(VARIABLES, &lines.collect::<String>())
    }

    fn write(&self, name: &str, content: &str) -> Result<()> {
        let path = self.directory.join(name);
        replace_file(&path, &text::to_bytes(content), 0o644).at("write", &path)
    }

    /// What leads any program to the gateway at `address`.
    pub fn variables(
        &self,
        github: &GitHubHost,
        mut address: SocketAddr,
        secret: &str,
    ) -> Variables {
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let proxy = format!("http://agent:{secret}@{address}");
        let authorities = text::from_os(self.directory.join(AUTHORITIES));

        let mut variables = vec![
            ("HTTPS_PROXY", proxy.as_str()),
            ("https_proxy", &proxy),
            ("NODE_USE_ENV_PROXY", "1"),
            // git would otherwise connect once without the secret, to learn that it needs one.
            ("GIT_HTTP_PROXY_AUTHMETHOD", "basic"),
            (GATEWAY, secret),
        ];
        variables.extend(AUTHORITY_VARIABLES.map(|name| (name, authorities.as_str())));

        let mut for_token = github.variables_for_gh();
        for_token.push(github.token_variables()[1]);
        variables.extend(for_token.into_iter().map(|name| (name, secret)));
        if !github.is_public() {
            variables.push(("GH_HOST", github.name()));
        }
        variables
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect()
    }

    /// What a box needs besides, since no session has set it up.
    pub fn variables_for_box(
        &self,
        github: &GitHubHost,
        port: u16,
        author: Option<&Person>,
    ) -> Variables {
        let mut variables = exemptions(github, "");
        let mut set = |name: &str, value: &str| variables.push((name.to_owned(), value.to_owned()));
        set(GATEWAY_SOCKET, &text::from_os(self.directory.join(SOCKET)));
        set("AGENT_SYSTEM_GATEWAY_PORT", &port.to_string());

        if let Some(Person { name, email }) = author {
            for role in ["AUTHOR", "COMMITTER"] {
                set(&format!("GIT_{role}_NAME"), &text::printable(name));
                set(&format!("GIT_{role}_EMAIL"), &text::printable(email));
            }
        }

        let rewrites = rewrites(github);
        set("GIT_CONFIG_COUNT", &rewrites.len().to_string());
        for (index, (key, value)) in rewrites.iter().enumerate() {
            set(&format!("GIT_CONFIG_KEY_{index}"), key);
            set(&format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        variables
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.clear();
    }
}

/// git's settings that carry an ssh URL of GitHub's over HTTPS, and so through the gateway.
pub fn rewrites(github: &GitHubHost) -> Vec<(String, String)> {
    let mut settings = Vec::new();
    for prefix in github.ssh_prefixes() {
        let base = match prefix.contains("@gist.") {
            true => github.gist_url(),
            false => format!("https://{}/", github.name()),
        };
        settings.push((format!("url.{base}.insteadOf"), prefix));
    }
    settings
}

/// `NO_PROXY`: loopback, and those of the `usual` entries that do not lead GitHub's requests past the gateway.
pub fn exemptions(github: &GitHubHost, usual: &str) -> Variables {
    let covers_github = |entry: &str| {
        let name = entry
            .trim_end_matches(":443")
            .trim_start_matches(['*', '.']);
        github.includes(name) || github.name().ends_with(&name.to_ascii_lowercase())
    };
    let others = usual.split(',').map(str::trim);
    let others = others.filter(|entry| !covers_github(entry) && !LOOPBACK.contains(entry));

    let list = LOOPBACK
        .into_iter()
        .chain(others)
        .collect::<Vec<_>>()
        .join(",");
    Vec::from(["NO_PROXY", "no_proxy"].map(|name| (name.to_owned(), list.clone())))
}
