//! A GitHub App, which the [emulator](super::emulator) serves behind the mock.
//!
//! The emulator verifies each JWT, mints the tokens, and holds them to their repositories and permissions. The mock in
//! front adds what it lacks, from GitHub's documents: git's transport, expiry, the limit on a JWT's life, the list of an
//! installation's repositories, the redirect from a former name, and who may see a draft release.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use super::emulator::{EmulatedApi, Emulator};
use super::*;

pub const APP_ID: u64 = 12345;
pub const APP_LOGIN: &str = "helper[bot]";
/// The emulator numbers its users, and has two of its own before ours.
pub const APP_USER_ID: u64 = 3;

/// The private repositories that it is installed on. A stranger has installed it too, and comes first.
const INSTALLED: [&str; 5] = ["stranger/own", "o/r", "o/docs-a", "o/private", "p/private"];
/// A public repository that it is not installed on.
const NOT_INSTALLED: &str = "p/public";
/// The former name of a repository, and its name now. Its place in this list is its id in a redirect.
const MOVED: [(&str, &str); 2] = [("o/renamed", "o/r"), ("o/moved", "p/private")];

#[derive(Clone)]
pub struct Minted {
    pub token: String,
    /// As `owner/name`.
    pub repositories: Vec<String>,
    /// The permissions that it has at the level `write`.
    pub writes: Vec<String>,
    expires: SystemTime,
}

impl Minted {
    fn may_push(&self) -> bool {
        self.writes.iter().any(|it| it == "contents")
    }
}

pub struct App {
    _emulator: Emulator,
    minted: Arc<Mutex<Vec<Minted>>>,
}

/// In the form that GitHub hands out.
pub fn new_app_key(world: &World, file: &Path) {
    let mut keygen = world.command(tool("ssh-keygen"), &world.root);
    keygen.args(["-q", "-t", "rsa", "-b", "2048", "-m", "PEM", "-N", "", "-f"]);
    keygen.arg(file).finish().ok();
}

impl App {
    /// Its tokens last for `lifetime`. It is installed on the `more` repositories too.
    pub fn start(github: &GitHub, key: &Path, lifetime: Duration, more: &[String]) -> Self {
        let emulator = Emulator::start(seed(&read(key), more));
        let front = Front {
            github: github.clone(),
            api: emulator.api,
            lifetime,
            minted: Arc::default(),
        };

        let app = Self {
            _emulator: emulator,
            minted: front.minted.clone(),
        };
        github.route(move |request| front.answer(request));
        app
    }

    pub fn minted(&self) -> Vec<Minted> {
        self.minted.lock().unwrap().clone()
    }
}

fn seed(key: &str, more: &[String]) -> Value {
    let (owner, name) = NOT_INSTALLED.split_once('/').unwrap();
    let mut repositories = vec![json!({"owner": owner, "name": name})];
    let mut installed: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for repository in INSTALLED.into_iter().chain(more.iter().map(String::as_str)) {
        let (owner, name) = repository.split_once('/').unwrap();
        repositories
            .push(json!({"owner": owner, "name": name, "private": true, "auto_init": false}));
        installed.entry(owner).or_default().push(name);
    }

    let installations = [(8, "stranger"), (9, "o"), (10, "p")].map(|(id, owner)| {
        json!({"installation_id": id, "account": owner, "repository_selection": "selected", "repositories": installed[owner]})
    });
    let users = [APP_LOGIN, "stranger", "o", "p"].map(|login| json!({"login": login}));
    json!({
        "users": users,
        "repos": repositories,
        "apps": [{
            "app_id": APP_ID,
            "slug": "helper",
            "name": "Helper",
            "private_key": key,
            "permissions": {"contents": "write", "issues": "write", "workflows": "write", "metadata": "read"},
            "installations": installations,
        }],
    })
}

/// The part of the mock that stands before the emulator.
struct Front {
    github: GitHub,
    api: EmulatedApi,
    lifetime: Duration,
    minted: Arc<Mutex<Vec<Minted>>>,
}

impl Front {
    /// `None` leaves the request to the mock: git's transport, GraphQL, and whatever is not the App's.
    fn answer(&self, request: &Request) -> Option<Reply> {
        let credential = credential_of(request)?;
        let token = self.token(&credential);
        if token
            .as_ref()
            .is_some_and(|it| it.expires < SystemTime::now())
        {
            return refusal(401, "Bad credentials");
        }
        let Some(line) = request.api_line() else {
            return refuse_transfer(request, &token?);
        };

        let path = line.split_once(' ').unwrap().1;
        if let Some(redirect) = redirect_from_former_name(request, path) {
            return Some(redirect);
        }
        let path = with_name_for_id(path);
        match token {
            Some(token) => self.as_installation(request, &path, &token),
            None if credential.starts_with("eyJ") => self.as_app(request, &path, &credential),
            None => None,
        }
    }

    fn token(&self, credential: &str) -> Option<Minted> {
        let minted = self.minted.lock().unwrap();
        minted.iter().find(|it| it.token == credential).cloned()
    }

    fn as_app(&self, request: &Request, path: &str, jwt: &str) -> Option<Reply> {
        if !is_short_lived(jwt) {
            return refusal(401, "The JWT's claims are not valid");
        }
        let asked: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        if asked["permissions"]["workflows"] == "read" {
            return refusal(
                422,
                "The permissions requested are not granted to this installation.",
            );
        }

        let (status, mut body) = self.api.forward(request, path);
        if body["token"].is_string() {
            let expires = self.note_token(&body);
            body["expires_at"] = humantime::format_rfc3339_seconds(expires)
                .to_string()
                .into();
        }
        Some(Reply::json(status, body))
    }

    /// Returns when it expires.
    fn note_token(&self, answer: &Value) -> SystemTime {
        let repositories = answer["repositories"].as_array().unwrap().iter();
        let permissions = answer["permissions"].as_object().unwrap().iter();
        let writes = permissions.filter(|(_, level)| *level == "write");

        let expires = SystemTime::now() + self.lifetime;
        let minted = Minted {
            token: answer["token"].as_str().unwrap().to_owned(),
            repositories: repositories
                .map(|it| it["full_name"].as_str().unwrap().to_owned())
                .collect(),
            writes: writes.map(|(name, _)| name.clone()).collect(),
            expires,
        };
        self.github.accept(&minted.token, APP_LOGIN);
        self.minted.lock().unwrap().push(minted);
        expires
    }

    fn as_installation(&self, request: &Request, path: &str, token: &Minted) -> Option<Reply> {
        match path.split('?').next().unwrap() {
            "/graphql" => None,
            "/user" => refusal(403, "Resource not accessible by integration"),
            "/installation/repositories" => Some(page_of_repositories(path, token)),
            route => {
                let (status, mut body) = self.api.forward(request, path);
                if let Some(releases) = body.as_array_mut()
                    && route.ends_with("/releases")
                    && !token.may_push()
                {
                    releases.retain(|it| it["draft"] == false);
                }
                Some(Reply::json(status, body))
            }
        }
    }
}

fn refusal(status: u16, message: &str) -> Option<Reply> {
    Some(Reply::json(status, json!({"message": message})))
}

/// The token or the JWT that a request carries.
fn credential_of(request: &Request) -> Option<String> {
    let (scheme, value) = request.header("authorization")?.split_once(' ')?;
    if !scheme.eq_ignore_ascii_case("basic") {
        return Some(value.to_owned());
    }
    let decoded = String::from_utf8(STANDARD.decode(value).ok()?).ok()?;
    Some(decoded.split_once(':')?.1.to_owned())
}

/// GitHub takes no JWT from the future, nor one with more than ten minutes left.
fn is_short_lived(jwt: &str) -> bool {
    let claims = URL_SAFE_NO_PAD.decode(jwt.split('.').nth(1).unwrap());
    let claims: Value = serde_json::from_slice(&claims.unwrap()).unwrap();
    let now = UNIX_EPOCH.elapsed().unwrap().as_secs();
    claims["iat"].as_u64().unwrap() <= now && claims["exp"].as_u64().unwrap() <= now + 600
}

fn refuse_transfer(request: &Request, token: &Minted) -> Option<Reply> {
    let (repository, _) = request.path[1..].split_once(".git/")?;
    if !token.repositories.iter().any(|it| it == repository) {
        refusal(404, "Not Found")
    } else if request.path.contains("receive-pack") && !token.may_push() {
        refusal(403, "Resource not accessible by integration")
    } else {
        None
    }
}

fn page_of_repositories(path: &str, token: &Minted) -> Reply {
    let number: usize = path.rsplit_once("&page=").unwrap().1.parse().unwrap();
    let mut page = Vec::new();
    for full_name in token.repositories.iter().skip((number - 1) * 100).take(100) {
        let (_, name) = full_name.split_once('/').unwrap();
        page.push(json!({"name": name, "full_name": full_name}));
    }
    Reply::json(200, json!({"repositories": page}))
}

fn redirect_from_former_name(request: &Request, path: &str) -> Option<Reply> {
    let (id, rest) = MOVED.iter().enumerate().find_map(|(id, (former, _))| {
        Some((id, path.strip_prefix(&format!("/repos/{former}"))?))
    })?;
    let api = request.path.strip_suffix(path).unwrap();
    Some(Reply {
        status: if request.method == "GET" { 301 } else { 307 },
        headers: format!(
            "Location: https://{}{api}/repositories/{id}{rest}\r\n",
            request.host
        ),
        body: Vec::new(),
    })
}

fn with_name_for_id(path: &str) -> String {
    for (id, (_, present)) in MOVED.iter().enumerate() {
        if let Some(rest) = path.strip_prefix(&format!("/repositories/{id}")) {
            return format!("/repos/{present}{rest}");
        }
    }
    path.to_owned()
}
