//! The stand-in for GitHub: an HTTPS and SOCKS proxy on loopback that answers every request itself and connects nowhere.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use base64::Engine;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

use super::{AGENT_TOKEN, OPERATOR_TOKEN, real_git};

/// A GitHub Enterprise Server, and an enterprise on `ghe.com`.
pub const SERVER_HOST: &str = "github.example.com";
pub const CLOUD_HOST: &str = "acme.ghe.com";

/// An empty user with an empty password, which names no one.
const NOBODY: &str = "Basic Og==";
const SOCKS_VERSION: u8 = 5;

#[derive(Debug, Clone)]
pub struct Request {
    pub host: String,
    pub method: String,
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// Whose token it carried.
    pub login: Option<String>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }

    pub fn line(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    /// Its line as github.com's API would get it, or `None` if it is for no API.
    pub fn api_line(&self) -> Option<String> {
        let path = match self.path.as_str() {
            path if self.host.starts_with("api.") => path,
            "/api/graphql" => "/graphql",
            path => path.strip_prefix("/api/v3")?,
        };
        Some(format!("{} {path}", self.method))
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: String,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn json(status: u16, body: Value) -> Self {
        Self {
            status,
            headers: "Content-Type: application/json\r\n".into(),
            body: body.to_string().into(),
        }
    }
}

type Route = Arc<dyn Fn(&Request) -> Option<Reply> + Send + Sync>;

#[derive(Default)]
struct Shared {
    requests: Vec<Request>,
    routes: Vec<Route>,
    logins: BTreeMap<String, String>,
}

#[derive(Clone)]
pub struct GitHub {
    pub proxy: String,
    pub certificate: PathBuf,
    /// Holds `OWNER/NAME.git`. Those of the owner `public` can be fetched without a token.
    pub repositories: PathBuf,
    shared: Arc<Mutex<Shared>>,
}

impl GitHub {
    pub fn start(folder: &Path) -> Self {
        let (certificate, repositories) = (folder.join("ca.pem"), folder.join("repositories"));
        fs::create_dir_all(&repositories).unwrap();
        let tls = tls_config(&certificate);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = format!("http://{}", listener.local_addr().unwrap());
        let github = Self {
            proxy,
            certificate,
            repositories: repositories.clone(),
            shared: Arc::default(),
        };
        github.accept(AGENT_TOKEN, "bot");
        github.accept(OPERATOR_TOKEN, "operator");
        let shared = github.shared.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (tls, shared, repositories) =
                    (tls.clone(), shared.clone(), repositories.clone());
                thread::spawn(move || serve(stream, tls, &shared, &repositories));
            }
        });
        github
    }

    pub fn revoke(&self, token: &str) {
        self.shared.lock().unwrap().logins.remove(token);
    }

    pub fn accept(&self, token: &str, login: &str) {
        self.shared
            .lock()
            .unwrap()
            .logins
            .insert(token.into(), login.into());
    }

    /// Later routes are tried first.
    pub fn route(&self, route: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) {
        self.shared
            .lock()
            .unwrap()
            .routes
            .insert(0, Arc::new(route));
    }

    /// Answers the requests whose line or body contains `text`.
    pub fn answer(&self, text: &'static str, status: u16, body: Value) {
        self.route(move |request| {
            (request.line().contains(text) || request.text().contains(text))
                .then(|| Reply::json(status, body.clone()))
        });
    }

    /// The requests since the last call.
    pub fn take(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.lock().unwrap().requests)
    }

    pub fn take_lines(&self) -> Vec<String> {
        self.take().iter().map(Request::line).collect()
    }

    /// Fails unless something since the last call was sent as `login`, and nothing as anyone else.
    #[track_caller]
    pub fn assert_only(&self, login: &str) -> Vec<Request> {
        let requests = self.take();
        let signed: Vec<_> = requests
            .iter()
            .filter(|request| {
                request
                    .header("authorization")
                    .is_some_and(|it| it != NOBODY)
            })
            .collect();
        assert!(
            !signed.is_empty(),
            "nothing carried a credential: {requests:#?}"
        );
        for request in signed {
            let credentials = request
                .headers
                .iter()
                .filter(|(name, _)| name == "authorization")
                .count();
            assert_eq!(
                (request.login.as_deref(), credentials),
                (Some(login), 1),
                "{}",
                request.line()
            );
        }
        requests
    }
}

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, which a loopback mock does not need"
)]
fn tls_config(certificate: &Path) -> Arc<rustls::ServerConfig> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority
        .distinguished_name
        .push(DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    fs::write(certificate, authority.pem()).unwrap();
    let hosts = [
        "github.com",
        "*.github.com",
        "other.example",
        SERVER_HOST,
        CLOUD_HOST,
        "*.acme.ghe.com",
    ]
    .map(String::from);
    let key = KeyPair::generate().unwrap();
    let leaf = CertificateParams::new(hosts)
        .unwrap()
        .signed_by(&key, &authority)
        .unwrap();
    let key = rustls::pki_types::PrivateKeyDer::Pkcs8(key.serialize_der().into());
    let builder = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::ring::default_provider().into(),
    );
    Arc::new(
        builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![leaf.der().clone()], key)
            .unwrap(),
    )
}

fn serve(
    mut stream: TcpStream,
    tls: Arc<rustls::ServerConfig>,
    shared: &Mutex<Shared>,
    repositories: &Path,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut first = [0];
    stream.peek(&mut first)?;
    if first == [SOCKS_VERSION] {
        accept_socks(&mut stream)?;
    } else {
        let connect = read_request(&mut BufReader::new(&stream))?;
        if connect.method != "CONNECT" {
            shared.lock().unwrap().requests.push(connect);
            return Ok(());
        }
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    }
    let connection = rustls::ServerConnection::new(tls).map_err(io::Error::other)?;
    let mut stream = BufReader::new(rustls::StreamOwned::new(connection, stream));
    loop {
        let mut request = read_request(&mut stream)?;
        let routes = {
            let mut shared = shared.lock().unwrap();
            request.login = request
                .header("authorization")
                .and_then(|header| login(header, &shared.logins));
            shared.requests.push(request.clone());
            shared.routes.clone()
        };
        let reply = routes
            .iter()
            .find_map(|route| route(&request))
            .unwrap_or_else(|| respond(&request, repositories));
        let head = format!(
            "HTTP/1.1 {} X\r\n{}Content-Length: {}\r\n\r\n",
            reply.status,
            reply.headers,
            reply.body.len()
        );
        stream
            .get_mut()
            .write_all(&[head.as_bytes(), &reply.body].concat())?;
        stream.get_mut().flush()?;
    }
}

/// The handshake of RFC 1928, with no password. It takes only a host's name, so the client must not have looked that up.
fn accept_socks(stream: &mut TcpStream) -> io::Result<()> {
    let mut greeting = [0; 2];
    stream.read_exact(&mut greeting)?;
    stream.read_exact(&mut vec![0; greeting[1].into()])?;
    stream.write_all(&[SOCKS_VERSION, 0])?;

    let mut request = [0; 5];
    stream.read_exact(&mut request)?;
    let [SOCKS_VERSION, 1, 0, 3, name_length] = request else {
        return Err(io::Error::other("no request to connect to a name"));
    };
    stream.read_exact(&mut vec![0; usize::from(name_length) + 2])?;
    stream.write_all(&[SOCKS_VERSION, 0, 0, 1, 0, 0, 0, 0, 0, 0])
}

fn login(header: &str, logins: &BTreeMap<String, String>) -> Option<String> {
    let (scheme, value) = header.split_once(' ')?;
    let decoded = base64::engine::general_purpose::STANDARD
        .decode(value)
        .ok()
        .filter(|_| scheme.eq_ignore_ascii_case("basic"));
    let value = decoded.map_or(value.to_owned(), |bytes| {
        String::from_utf8_lossy(&bytes).into_owned()
    });
    value.split(':').find_map(|part| logins.get(part).cloned())
}

fn read_line(stream: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    if stream.read_line(&mut line)? == 0 {
        Err(io::ErrorKind::UnexpectedEof.into())
    } else {
        Ok(line.trim_end().to_owned())
    }
}

fn read_request(stream: &mut impl BufRead) -> io::Result<Request> {
    let line = read_line(stream)?;
    let mut words = line.split(' ').map(str::to_owned);
    let (method, path) = (
        words.next().unwrap_or_default(),
        words.next().unwrap_or_default(),
    );
    let mut request = Request {
        host: String::new(),
        method,
        path,
        headers: Vec::new(),
        body: Vec::new(),
        login: None,
    };
    while let Some((name, value)) = read_line(stream)?.split_once(':') {
        request
            .headers
            .push((name.to_lowercase(), value.trim().to_owned()));
    }
    request.host = request.header("host").unwrap_or_default().to_owned();
    let mut body = Vec::new();
    if request.header("transfer-encoding") == Some("chunked") {
        loop {
            let size = u64::from_str_radix(&read_line(stream)?, 16).map_err(io::Error::other)?;
            stream.by_ref().take(size).read_to_end(&mut body)?;
            read_line(stream)?;
            if size == 0 {
                break;
            }
        }
    } else {
        let size = request
            .header("content-length")
            .map_or(0, |size| size.parse().unwrap());
        stream.by_ref().take(size).read_to_end(&mut body)?;
    }
    if request.header("content-encoding") == Some("gzip") {
        flate2::read::GzDecoder::new(&body[..]).read_to_end(&mut request.body)?;
    } else {
        request.body = body;
    }
    Ok(request)
}

fn respond(request: &Request, repositories: &Path) -> Reply {
    let Some(line) = request.api_line() else {
        return repository(request, repositories);
    };
    match (&request.login, line.as_str()) {
        (None, _) => Reply::json(401, json!({"message": "Bad credentials"})),
        (Some(login), "GET /user") => Reply::json(200, json!({"login": login})),
        (Some(login), "POST /graphql") if request.text().contains("viewer") => {
            Reply::json(200, json!({"data": {"viewer": {"login": login}}}))
        }
        (_, "POST /graphql") => Reply::json(200, json!({"data": {}})),
        _ => Reply::json(200, json!({})),
    }
}

/// git's smart HTTP, through the real `git http-backend`, and the basic transfers of LFS.
fn repository(request: &Request, repositories: &Path) -> Reply {
    let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    if request.login.is_none()
        && (!path.starts_with("/public/") || request.path.contains("receive-pack"))
    {
        return Reply {
            status: 401,
            headers: "WWW-Authenticate: Basic realm=\"GitHub\"\r\n".into(),
            body: Vec::new(),
        };
    }
    if let Some((repository, rest)) = path.split_once("/info/lfs/") {
        return lfs(request, repository, rest, repositories);
    }
    let mut backend = Command::new(real_git())
        .arg("http-backend")
        .env_clear()
        .envs([
            ("PATH_INFO", path),
            ("QUERY_STRING", query),
            ("REQUEST_METHOD", &request.method),
            ("REMOTE_USER", "user"),
        ])
        .envs([("GIT_HTTP_EXPORT_ALL", "1"), ("PATH", "/usr/bin:/bin")])
        .env("GIT_PROJECT_ROOT", repositories)
        .env(
            "CONTENT_TYPE",
            request.header("content-type").unwrap_or_default(),
        )
        .env(
            "GIT_PROTOCOL",
            request.header("git-protocol").unwrap_or_default(),
        )
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let _ = backend.stdin.take().unwrap().write_all(&request.body);
    let output = backend.wait_with_output().unwrap().stdout;
    let end = output
        .windows(4)
        .position(|bytes| bytes == b"\r\n\r\n")
        .unwrap();
    let headers = String::from_utf8_lossy(&output[..end + 2]).into_owned();
    let status = headers
        .split_once("Status: ")
        .map_or(200, |(_, status)| status[..3].parse().unwrap());
    Reply {
        status,
        headers,
        body: output[end + 4..].to_vec(),
    }
}

fn lfs(request: &Request, repository: &str, rest: &str, store: &Path) -> Reply {
    match (request.method.as_str(), rest.strip_prefix("content/")) {
        ("PUT", Some(oid)) => fs::write(store.join(oid), &request.body)
            .map(|()| Reply::json(200, json!({})))
            .unwrap(),
        ("GET", Some(oid)) => Reply {
            status: 200,
            headers: String::new(),
            body: fs::read(store.join(oid)).unwrap(),
        },
        _ if rest == "objects/batch" => {
            let mut batch: Value = serde_json::from_slice(&request.body).unwrap();
            let operation = batch["operation"].as_str().unwrap().to_owned();
            for object in batch["objects"].as_array_mut().unwrap() {
                let href = format!(
                    "https://github.com{repository}/info/lfs/content/{}",
                    object["oid"].as_str().unwrap()
                );
                object["actions"] = json!({&operation: {"href": href}});
            }
            Reply::json(200, json!({"objects": batch["objects"]}))
        }
        _ => Reply::json(200, json!({})),
    }
}
