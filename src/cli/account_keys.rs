//! The public keys that the agent's GitHub account should have. They are only ever added.

use std::time::Duration;

use manifest_schema::AccountKey;
use ssh_key::{HashAlg, PublicKey};

use crate::agent::Agent;
use crate::context::Context;
use crate::failure::{AtPath, Failure, FailureKind, Result};
use crate::launch::{Launch, last_error_line};
use crate::state::{Links, read_user_file};
use crate::text;

const MAX_BYTES: usize = 64 * 1024;

pub struct Declared {
    /// The manifest's key, and the endpoint that lists and adds such keys.
    pub setting: &'static str,
    endpoint: &'static str,
    key: PublicKey,
    title: String,
}

impl Declared {
    pub fn fingerprint(&self) -> String {
        self.key.fingerprint(HashAlg::Sha256).to_string()
    }
}

/// Reads every declared key, without asking GitHub.
pub fn declared(context: &Context, agent: &Agent) -> Result<Vec<Declared>> {
    let github = &agent.manifest.github;
    let mut keys: Vec<Declared> = Vec::new();
    for (setting, endpoint, entries) in [
        ("github.ssh-keys", "user/keys", &github.ssh_keys),
        (
            "github.ssh-signing-keys",
            "user/ssh_signing_keys",
            &github.ssh_signing_keys,
        ),
    ] {
        if !entries.is_empty() && (github.token_source.is_none() || github.username.is_none()) {
            return Err(Failure::setup(format!(
                "{setting} needs an explicit github.token and github.username"
            ))
            .fix("declare both, so that keys go to no other account"));
        }
        for entry in entries.iter() {
            let is_key = |text: &str| {
                text.contains(' ')
                    && ["ssh-", "ecdsa-", "sk-"]
                        .iter()
                        .any(|start| text.starts_with(start))
            };
            let (inline, path, title) = match entry {
                AccountKey::KeyOrPath(text) if is_key(text) => (Some(&**text), None, None),
                AccountKey::KeyOrPath(path) => (None, Some(&**path), None),
                AccountKey::Titled(entry) => (
                    entry.key.as_deref(),
                    entry.path.as_deref(),
                    entry.title.as_deref(),
                ),
            };
            let file = path.map(|path| agent.resolve_path(context, path));
            let text = file
                .as_ref()
                .map(|file| {
                    read_user_file(file, MAX_BYTES, Links::Refuse).at("read the key file", file)
                })
                .transpose()?;
            let source = file.map_or_else(
                || setting.to_owned(),
                |file| format!("{setting}: {}", file.display()),
            );
            let key = public_key(text.as_deref().or(inline).unwrap_or_default())
                .map_err(|problem| Failure::setup(format!("{source} {problem}")))?;
            if !keys
                .iter()
                .any(|known| known.endpoint == endpoint && known.key.key_data() == key.key_data())
            {
                keys.push(Declared {
                    setting,
                    endpoint,
                    key,
                    title: title.map_or_else(
                        || format!("agent-system {}", agent.manifest.agent.id),
                        str::to_owned,
                    ),
                });
            }
        }
    }
    Ok(keys)
}

/// The parser would take whatever follows a public key as its comment, so that is ruled out first, and then dropped.
fn public_key(text: &str) -> std::result::Result<PublicKey, &'static str> {
    if text.contains("PRIVATE KEY") {
        return Err("holds a private key, which is never sent; name the .pub file");
    }
    let lines: Vec<&str> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    let [line] = lines[..] else {
        return Err("must hold exactly one public key");
    };
    let without_comment = line
        .split_whitespace()
        .take(2)
        .collect::<Vec<_>>()
        .join(" ");
    PublicKey::from_openssh(&without_comment).map_err(|_| "is not an OpenSSH public key")
}

fn api(gh: &Launch, args: &[&str]) -> Result<String> {
    let unreachable = |why: &str| {
        Failure::new(
            FailureKind::Unreachable,
            format!("could not reach GitHub for the account's keys: {why}"),
        )
    };
    let output = gh
        .with_args(&["api"])
        .with_args(args)
        .output_within(Duration::from_secs(60))?
        .ok_or_else(|| unreachable("no answer within a minute"))?;
    let said = text::from_bytes(&output.stderr);
    match said.lines().find(|line| line.contains("(HTTP 4") && !line.to_ascii_lowercase().contains("rate limit")) {
        _ if output.status.success() => Ok(text::from_bytes(&output.stdout)),
        Some(refusal) => Err(Failure::setup(format!("GitHub refused a request about the account's keys: {refusal}"))
            .fix("the token needs the scopes write:public_key and write:ssh_signing_key, and a key can belong to one account only")),
        None => Err(unreachable(&last_error_line(&output))),
    }
}

/// The keys that the account lacks, by fingerprint across all pages.
pub fn missing(gh: &Launch, mut keys: Vec<Declared>) -> Result<Vec<Declared>> {
    let mut endpoints: Vec<&str> = keys.iter().map(|key| key.endpoint).collect();
    endpoints.dedup();
    for endpoint in endpoints {
        let listing = api(
            gh,
            &[
                "--paginate",
                &format!("{endpoint}?per_page=100"),
                "--jq",
                ".[].key",
            ],
        )?;
        let present: Vec<PublicKey> = listing
            .lines()
            .filter_map(|line| public_key(line).ok())
            .collect();
        keys.retain(|key| {
            key.endpoint != endpoint
                || !present
                    .iter()
                    .any(|present| present.key_data() == key.key.key_data())
        });
    }
    Ok(keys)
}

pub fn add(gh: &Launch, key: &Declared) -> Result<()> {
    let text = key
        .key
        .to_openssh()
        .map_err(|error| Failure::setup(format!("{}: {error}", key.setting)))?;
    api(
        gh,
        &[
            "--method",
            "POST",
            key.endpoint,
            "-f",
            &format!("title={}", key.title),
            "-f",
            &format!("key={}", text.trim()),
        ],
    )
    .map(drop)
}
