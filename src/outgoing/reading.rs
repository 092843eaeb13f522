//! Files whose content would put a credential into the transcript.
//!
//! A file counts by what it holds, whatever its name: gh's `hosts.yml`, an agent's dotenv file, a shell's start-up file
//! that exports the token. The operator's ssh keys count too, though their values are not known here.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use memchr::memmem;
use secrecy::ExposeSecret;

use super::Inspector;
use super::known::{Known, Sensitivity};
use crate::{secrets, text};

/// No file of credentials is larger, and a large one would slow every read down.
const MAX_BYTES: u64 = 128 * 1024;
/// A file with a credential has one of these, unless it is a dotenv file.
const MARKS: [&str; 9] = [
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "oauth_token",
    "TOKEN=",
    PRIVATE_KEY,
];
const PRIVATE_KEY: &str = "PRIVATE KEY-----";

/// A search of gh's directory shows its `hosts.yml`.
fn file_at(path: &Path) -> PathBuf {
    match path.is_dir() {
        true => path.join("hosts.yml"),
        false => path.to_owned(),
    }
}

/// The content of `file`, if it is worth holding against the known credentials.
fn suspect_content(file: &Path) -> Option<Vec<u8>> {
    // Reading a pipe or a device could wait for ever. So could a file of the kernel's, which has the size 0. Of those,
    // only a process's variables can hold a token.
    let least = u64::from(!file.ends_with("environ"));
    file.metadata()
        .ok()
        .filter(|it| it.is_file() && (least..=MAX_BYTES).contains(&it.len()))?;
    let mut content = Vec::new();
    File::open(file)
        .ok()?
        .take(MAX_BYTES)
        .read_to_end(&mut content)
        .ok()?;

    let has_mark = MARKS
        .iter()
        .any(|mark| memmem::find(&content, mark.as_bytes()).is_some());
    (has_mark || secrets::is_dotenv(&text::from_os(file))).then_some(content)
}

/// False if it is plain, with no agent known, that `path` shows no credential.
pub fn may_show_credential(path: &Path) -> bool {
    suspect_content(&file_at(path)).is_some()
}

impl Inspector<'_> {
    /// What to call the credential that reading `path` would show.
    pub fn credential_in(&self, path: &Path) -> Option<String> {
        let file = file_at(path);
        let content = text::from_bytes(&suspect_content(&file)?);

        let known = self
            .of_machine
            .get_or_init(|| Known::of_machine(self.context, self.agent));
        let mut credentials = known
            .secrets
            .iter()
            .filter(|it| it.sensitivity == Sensitivity::Credential);
        if let Some(secret) = credentials.find(|it| content.contains(it.value.expose_secret())) {
            return Some(secret.name.clone());
        }
        let mut tokens = secrets::github_tokens_in(&content).into_iter();
        if let Some(name) = tokens.find_map(|place| self.hidden_tokens.name_of(&content[place])) {
            return Some(name);
        }

        let ssh = self
            .agent
            .operator_home(self.context)?
            .join(".ssh")
            .canonicalize()
            .ok()?;
        let is_ssh_key =
            content.contains(PRIVATE_KEY) && file.canonicalize().ok()?.starts_with(ssh);
        is_ssh_key.then(|| "a private ssh key of the operator's".to_owned())
    }
}
