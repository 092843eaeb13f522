//! Whose key signs a commit or a tag: the agent's, the repository's own, or none.

use manifest_schema::{Signing, SigningFormat};
use secrecy::ExposeSecret;

use super::{GitSettings, git_settings, ssh};
use crate::classify::Needs;
use crate::credentials::Credentials;
use crate::failure::{Failure, Result};
use crate::launch::TemporaryFiles;
use crate::model::Config;
use crate::text;

/// The settings that make git sign. Each is off unless the repository turns it on, since the operator's setting would
/// use the operator's key.
pub(super) const SWITCHES: [&str; 4] = [
    "commit.gpgsign",
    "tag.gpgsign",
    "tag.forcesignannotated",
    "push.gpgsign",
];

/// Advice in place of a key. gpg and ssh-keygen quote the key that they cannot find, so a hook that runs `git commit
/// -S` is told why it fails.
const NO_KEY: &str = "agent-system: the agent has no signing key, and the operator's is never used";

/// Whose key signs during one call.
pub(super) enum Signer {
    Agent(Key),
    /// A key that the repository or the command names.
    Own {
        key: String,
        /// Set where the operator's `gpg.format` must not apply either.
        format: Option<String>,
        /// Those of [`SWITCHES`] that it turns on.
        switches: Vec<&'static str>,
    },
    /// Signing is switched off, and a command that asks for it all the same fails.
    Nobody,
}

impl Signer {
    /// Signs with `key`, whenever the repository's own `config` turns signing on.
    pub fn of_repository(key: Option<String>, format: Option<String>, config: &Config) -> Self {
        let Some(key) = key else {
            return Self::Nobody;
        };
        let mut switches = SWITCHES.to_vec();
        switches.retain(|switch| config.flag(switch) == Some(true));
        Self::Own {
            key,
            format,
            switches,
        }
    }

    pub fn settings(&self, needs: &Needs) -> GitSettings {
        match self {
            Self::Agent(key) => git_settings(&[
                ("gpg.format", key.format.as_str()),
                ("user.signingKey", &key.name),
                ("gpg.ssh.program", "ssh-keygen"),
                ("commit.gpgSign", "true"),
                // With this on, a plain `git tag NAME` would turn into an annotated tag and fail.
                ("tag.gpgSign", &needs.annotated_tag.to_string()),
            ]),
            Self::Own {
                key,
                format,
                switches,
            } => {
                let mut settings = only(key, switches);
                settings.extend(format.clone().map(|format| ("gpg.format".into(), format)));
                settings
            }
            Self::Nobody => only(NO_KEY, &[]),
        }
    }
}

/// Settings under which no key but `key` signs, in this repository or in another that a hook enters. They turn off each
/// of [`SWITCHES`] that is not among `switches`.
fn only(key: &str, switches: &[&str]) -> GitSettings {
    let mut settings = git_settings(&[("user.signingKey", key)]);
    for switch in SWITCHES {
        if !switches.contains(&switch) {
            settings.push((switch.to_owned(), "false".to_owned()));
        }
    }
    settings
}

/// The agent's signing key.
pub struct Key {
    pub format: SigningFormat,
    /// As `user.signingKey` takes it: a file for ssh, and otherwise an id.
    pub name: String,
}

impl Key {
    /// Loads the key that `git.signing` declares. An ssh key from an environment variable is written to `temporary`.
    pub fn load(
        credentials: &Credentials,
        declared: &Signing,
        temporary: &mut TemporaryFiles,
    ) -> Result<Self> {
        let format = declared.format.unwrap_or(SigningFormat::Ssh);

        let Some(variable) = &declared.key else {
            // The manifest has exactly one of `key` and `path`.
            let path = declared.path.as_deref().unwrap_or("");
            let name = match format {
                SigningFormat::Ssh => {
                    text::from_os(ssh::existing_key(credentials, path, "git.signing.path")?)
                }
                _ => path.to_owned(),
            };
            return Ok(Self { format, name });
        };

        let value = credentials
            .environment()?
            .require(variable, "git.signing.key")?;
        if format == SigningFormat::Ssh {
            let name = text::from_os(ssh::key_file(temporary, &value)?);
            return Ok(Self { format, name });
        }

        if value.expose_secret().contains("PRIVATE KEY") {
            return Err(Failure::setup(format!(
                "for {format}, git.signing.key must hold the key's id, not the key"
            ))
            .fix("import the key into the agent's keyring"));
        }
        let name = value.expose_secret().trim().to_owned();
        Ok(Self { format, name })
    }
}
