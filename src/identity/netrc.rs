//! `~/.netrc`, which curl and LFS put before any credential helper, and which no setting of git turns off.
//!
//! An `Authorization` header of our own beats it, but `git config --list` shows that header. Where someone might run
//! that, git is instead made to name a user in its first request, since curl reads the netrc only when there is none.
//! Either way the token must be loaded before git asks for it, so none of this is done unless the operator's netrc
//! could answer for GitHub.

use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use secrecy::ExposeSecret;

use super::plan::Plan;
use crate::context::Context;
use crate::credentials::Token;
use crate::model::GitHubHost;
use crate::text;

/// The first git with `http.proactiveAuth`.
pub(super) const PROACTIVE_GIT: (u32, u32) = (2, 46);

/// What keeps the netrc from answering.
pub(super) enum Outbid {
    /// No credential is sent in its place: there is no token to send.
    Silence,
    /// The token is sent in an `Authorization` header of our own.
    Header(Token),
    /// git asks our helper before its first request.
    Proactive,
    /// An older git can only be made to try an empty user first. GitHub refuses that, and git then asks our helper.
    EmptyUser,
}

impl Outbid {
    /// Adds the settings under which the netrc answers for no URL below `scope`.
    pub fn add_to(&self, plan: &mut Plan, host: &GitHubHost, scope: &str) {
        let key = format!("http.{scope}.extraheader");
        let is_lfs = is_lfs_scope(scope);
        let takes_token = host.takes_git_token(scope);
        plan.transport.push((key.clone(), String::new()));

        let (key, value) = match self {
            Self::Header(token) if takes_token => {
                // A program gets these by several routes, and must still send only one header.
                plan.with_token.push((key.clone(), String::new()));
                return plan.with_token.push((key, header(token)));
            }
            // LFS takes an empty header for none, and would go on to the netrc.
            _ if is_lfs => (key, "Authorization: none"),
            Self::Proactive if takes_token => (format!("http.{scope}.proactiveAuth"), "basic"),
            Self::EmptyUser if takes_token => (format!("http.{scope}.emptyAuth"), "true"),
            // With no value, curl sends no such header at all.
            _ => (key, "Authorization:"),
        };
        plan.transport.push((key, value.to_owned()));
    }
}

/// Whether `scope`, the URL in an `http.URL.*` key, is a repository's LFS endpoint.
pub(super) fn is_lfs_scope(scope: &str) -> bool {
    scope.ends_with("/info/lfs")
}

fn header(token: &Token) -> String {
    let login = format!("x-access-token:{}", token.secret().expose_secret());
    format!("Authorization: Basic {}", STANDARD.encode(login))
}

/// Whether a netrc file of the operator's could supply a login for `host`.
pub(super) fn answers_for(context: &Context, host: &GitHubHost) -> bool {
    let mut files: Vec<_> = context.path_variable("NETRC").into_iter().collect();
    if let Some(home) = context.path_variable("HOME").or_else(std::env::home_dir) {
        files.extend([home.join(".netrc"), home.join("_netrc")]);
    }

    // What we cannot read, curl cannot read either.
    let mut contents = files.iter().filter_map(|file| fs::read(file).ok());
    contents.any(|content| mentions(&text::from_bytes(&content), host))
}

/// Whether the text of a netrc names `host`, or has the entry `default`, which answers for any host. It errs towards
/// yes, since outbidding does no harm.
fn mentions(netrc: &str, host: &GitHubHost) -> bool {
    netrc
        .split_whitespace()
        .map(|word| word.trim_matches('"'))
        .any(|word| word.eq_ignore_ascii_case("default") || host.includes(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_for_github_or_for_any_host_counts() {
        for netrc in [
            "machine\n  GitHub.com login a password b",
            "machine \"api.github.com\" password c",
            "default login d",
        ] {
            assert!(mentions(netrc, &GitHubHost::default()), "{netrc}");
        }
    }

    #[test]
    fn an_entry_for_another_host_does_not() {
        let netrc = "machine notgithub.com login a password b";
        assert!(!mentions(netrc, &GitHubHost::default()));
    }
}
