//! Keeps the operator's credentials out of whatever git sends to GitHub over HTTPS.
//!
//! The credential helper and the ssh command are always ours, and they load nothing until git calls them. Where a
//! command may connect, if only through a hook, LFS or a partial clone, the configuration is also read for whatever
//! else would speak for the operator: a header, a cookie file, a URL with a password.
//!
//! A *scope* here is the URL in a key such as `http.URL.extraheader`. git goes by the most specific scope that matches,
//! so to clear a header for the host is not enough: it must be cleared for each scope that the operator has set it for.

use super::netrc::{Outbid, is_lfs_scope};
use super::plan::Plan;
use super::rewrites::Rewrites;
use super::{GitSettings, Variables, git_settings};
use crate::model::{Config, GitHubHost};
use crate::url::Url;

/// Settings of `http.URL.*` that carry a credential. An empty value clears each.
const CARRIERS: [&str; 2] = ["extraheader", "cookiefile"];

/// How one GitHub host is to be reached.
pub(super) struct Transport {
    pub rewrites: Rewrites,
    /// The host's only credential helper.
    pub helper: String,
    /// What the callbacks need.
    pub variables: Variables,
    /// The operator's configuration. Empty where nothing is expected to connect.
    pub operators: Config,
    /// The URLs that the command names. Those of the remotes are in `operators`.
    pub urls: Vec<String>,
    /// Set if the operator's netrc could answer.
    pub netrc: Option<Outbid>,
    /// Settings that only some calls have.
    pub further: GitSettings,
}

impl Transport {
    /// A transport with only the rewrites and the helper, which is enough for a git that is not expected to connect.
    pub fn plain(rewrites: Rewrites, helper: String) -> Self {
        Self {
            rewrites,
            helper,
            variables: Variables::new(),
            operators: Config::default(),
            urls: Vec::new(),
            netrc: None,
            further: GitSettings::new(),
        }
    }

    pub fn add_to(&self, plan: &mut Plan) {
        let host = &self.rewrites.host;
        let urls = with_remotes(&self.urls, &self.operators);
        plan.variables.extend_from_slice(&self.variables);
        plan.transport
            .extend(self.rewrites.all(&self.operators, &urls));

        // The empty value drops the operator's helpers, which would otherwise answer, and would store our token.
        for scope in host_scopes(host) {
            let key = format!("credential.{}.helper", scope.trim_end_matches('/'));
            plan.transport
                .extend(git_settings(&[(&key, ""), (&key, &self.helper)]));
        }

        let mut scopes = host_scopes(host);
        scopes.extend(header_scopes(host, &self.operators, &urls));
        for scope in &scopes {
            let cleared = CARRIERS.map(|name| (format!("http.{scope}.{name}"), String::new()));
            plan.transport.extend(cleared);
        }
        if let Some(outbid) = &self.netrc {
            scopes.push(host.gist_url());
            for scope in &scopes {
                outbid.add_to(plan, host, scope);
            }
        }
        plan.transport.extend_from_slice(&self.further);
    }
}

/// `urls` and those of every remote, since a hook may use any.
pub(super) fn with_remotes(urls: &[String], config: &Config) -> Vec<String> {
    let mut urls = urls.to_vec();
    for name in ["url", "pushurl"] {
        urls.extend(config.each("remote", name).map(|(_, url)| url.to_owned()));
    }
    urls
}

/// Takes the headers that only LFS sends out of `settings`.
pub(super) fn take_lfs_headers(settings: &mut GitSettings) -> GitSettings {
    let (for_lfs, others) = std::mem::take(settings)
        .into_iter()
        .partition(|(key, _)| is_lfs_scope(key.trim_end_matches(".extraheader")));
    *settings = others;
    for_lfs
}

/// The scopes that cover every URL of the host and of its subdomains.
fn host_scopes(host: &GitHubHost) -> Vec<String> {
    let name = host.name();
    ["https://", "https://*.", "http://", "http://*."]
        .map(|start| format!("{start}{name}/"))
        .into()
}

/// The URLs below the host that need settings of their own. Ours count only if they are at least as specific as the
/// operator's.
fn header_scopes(host: &GitHubHost, operators: &Config, urls: &[String]) -> Vec<String> {
    let mut scopes = Vec::new();
    for carrier in CARRIERS {
        for (scope, _) in operators.each("http", carrier) {
            if Url::parse(scope).is_some_and(|url| host.includes(url.host)) {
                scopes.push(scope.to_owned());
            }
        }
    }

    // A clone's own directory can bring in more keys, and LFS takes the most specific key whole, without resets.
    for url in urls.iter().filter_map(|url| Url::parse(url)) {
        if host.includes(url.host) {
            let repository = url.path.trim_end_matches('/').trim_end_matches(".git");
            for suffix in ["", ".git", ".git/info/lfs"] {
                scopes.push(format!("https://{}/{repository}{suffix}", host.name()));
            }
        }
    }

    scopes.sort();
    scopes.dedup();
    scopes
}
