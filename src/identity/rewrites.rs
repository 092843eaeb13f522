//! URL rewrites that take GitHub URLs away from the operator's passwords and ssh keys.
//!
//! With `url."https://me:secret@github.com/".insteadOf = https://github.com/` in the operator's configuration, every
//! transfer would be theirs. A rule cannot be removed, so ours outbid it and lead back to the plain URL.

use super::GitSettings;
use crate::model::{Config, Destination, GitHubHost};
use crate::url::Url;

/// What decides the `url.*.insteadOf` rules for one GitHub host.
pub(super) struct Rewrites {
    pub host: GitHubHost,
    pub ssh: SshUrls,
    /// Other names that ssh has for the host.
    pub aliases: Vec<String>,
}

/// What becomes of an ssh URL of GitHub's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SshUrls {
    Kept,
    /// There is no ssh key to use, so the token does the job.
    CarriedOverHttps,
}

/// The setting `url.TO.KIND = FROM`, where `kind` is `insteadof` or `pushinsteadof`.
fn rule(kind: &str, from: String, to: &str) -> (String, String) {
    (format!("url.{to}.{kind}"), from)
}

impl Rewrites {
    /// Every rule for a call, given the operator's `config` and the `urls` that the call may use.
    pub fn all(&self, config: &Config, urls: &[String]) -> GitSettings {
        [self.standard(), self.overriding(config, urls)].concat()
    }

    /// The rules that need no look at the operator's configuration.
    fn standard(&self) -> GitSettings {
        if self.ssh == SshUrls::Kept {
            return GitSettings::new();
        }

        let prefixes = self.host.ssh_prefixes().into_iter();
        prefixes
            .map(|prefix| rule("insteadof", prefix.clone(), &self.plain(&prefix)))
            .collect()
    }

    /// Whether git would sign in to GitHub at this URL with something that is not the agent's, or under a name that
    /// the agent's token is not given to.
    pub fn is_needed_for(&self, text: &str) -> bool {
        let Some(url) = Url::parse(text) else {
            return false;
        };
        let is_alias = url.scheme.contains("ssh") && self.aliases.iter().any(|it| it == url.host);
        if is_alias || self.host.destination(text) == Destination::GitHubSsh {
            return self.ssh == SshUrls::CarriedOverHttps;
        }

        let has_credential = self.host.includes(url.host) && url.user.is_some();
        let is_www = url.is_https() && self.host.is_www(url.host);
        (url.scheme.starts_with("http") && has_credential) || is_www
    }

    /// Rules that undo the operator's, and that clean those `urls` which are spelled with a credential.
    fn overriding(&self, config: &Config, urls: &[String]) -> GitSettings {
        let mut rules = GitSettings::new();

        for kind in ["insteadof", "pushinsteadof"] {
            for (base, prefix) in config.each("url", kind) {
                if !self.is_needed_for(base) {
                    continue;
                }

                // The longest rule wins, and of two that are equally long the first. So ours are one character longer.
                let plain = self.plain(base);
                let characters = ('a'..='z').chain('A'..='Z').chain('0'..='9');
                for next in characters.chain("/-_.".chars()) {
                    rules.push(rule(
                        kind,
                        format!("{prefix}{next}"),
                        &format!("{plain}{next}"),
                    ));
                }
            }
        }

        for text in urls.iter().filter(|url| self.is_needed_for(url)) {
            let path = Url::parse(text).map_or("", |url| url.path);
            let start = &text[..text.len() - path.len()];
            rules.push(rule("insteadof", start.to_owned(), &self.plain(start)));
        }
        rules
    }

    /// The same place as a plain HTTPS URL. `text` may be only the start of a URL.
    fn plain(&self, text: &str) -> String {
        let Some(url) = Url::parse(text) else {
            return text.to_owned();
        };

        let keeps_name = url.scheme.starts_with("http") || url.host.starts_with("gist.");
        let host = if keeps_name && !self.host.is_www(url.host) {
            url.host
        } else {
            self.host.name()
        };
        if url.path.is_empty() && !text.ends_with(['/', ':']) {
            return format!("https://{host}");
        }
        format!("https://{host}/{}", url.path)
    }
}
