//! What a request is addressed to, in the one spelling that is both judged and sent on.
//!
//! `/repos/o/x/../r//git/%72efs/heads/main` becomes `/repos/o/r/git/refs/heads/main`. So GitHub is never left to read a
//! path in another way than we did. Only the API and git's own endpoints get the token.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::limits::unreadable;
use crate::failure::Result;
use crate::model::GitHubHost;
use crate::url::Url;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~')
    .remove(b':')
    .remove(b'@')
    .remove(b',');

/// To the classifier of `gh api` these stand for something else. No repository or ref needs such a name.
const PLACEHOLDERS: [&str; 6] = [
    "{owner}", "{repo}", "{branch}", ":owner", ":repo", ":branch",
];

#[derive(Debug, PartialEq)]
pub struct Address {
    pub url: String,
    pub endpoint: Endpoint,
}

#[derive(Debug, PartialEq)]
pub enum Endpoint {
    Api {
        /// With a slash before it, and with its query.
        route: String,
        /// A body there is a file, and no JSON.
        takes_files: bool,
    },
    Git {
        /// The repository's URL.
        remote: String,
        service: Service,
    },
    /// A page or a download, which is fetched with no token.
    Public,
}

#[derive(Debug, PartialEq)]
pub enum Service {
    RefsForFetch,
    Fetch,
    RefsForPush,
    Push,
    /// With what follows `info/lfs/`.
    Lfs(Vec<String>),
}

impl Address {
    /// `target` is a path, perhaps with a query.
    pub fn parse(github: &GitHubHost, host: &str, target: &str) -> Result<Self> {
        if !target.starts_with('/') || target.contains('#') {
            return Err(unreadable("its target is no path"));
        }
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        // Some servers take a semicolon for the start of another parameter.
        let query = match query {
            "" => String::new(),
            query => format!("?{}", query.replace(';', "%3B")),
        };

        let segments = segments(path)?;
        // In a list of the refs that begin with `heads/a/`, it means something.
        let slash = if path.ends_with('/') && !segments.is_empty() {
            "/"
        } else {
            ""
        };
        let url = format!("https://{host}/{}{slash}{query}", segments.join("/"));
        let endpoint = api(github, &url).or_else(|| git(github, host, &segments, &query));
        Ok(match endpoint {
            Some(endpoint) => Self { url, endpoint },
            // A download's signature may cover the very spelling.
            None => Self {
                url: format!("https://{host}{target}"),
                endpoint: Endpoint::Public,
            },
        })
    }
}

/// Each is escaped in one way, and none is empty, `.` or `..`.
fn segments(path: &str) -> Result<Vec<String>> {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        let Ok(segment) = percent_decode_str(segment).decode_utf8() else {
            return Err(unreadable("its path is not UTF-8"));
        };
        match &*segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            // A label or a branch may have an escaped slash in its name.
            name if name.split('/').any(is_ambiguous) => {
                return Err(unreadable("its path could be read in two ways"));
            }
            name => segments.push(percent_encode(name.as_bytes(), ESCAPED).to_string()),
        }
    }
    Ok(segments)
}

fn is_ambiguous(part: &str) -> bool {
    matches!(part, "." | "..") || part.contains(char::is_control) || PLACEHOLDERS.contains(&part)
}

fn api(github: &GitHubHost, url: &str) -> Option<Endpoint> {
    let url = Url::parse(url)?;
    let route = format!("/{}", github.api_route(&url)?);

    let is_upload = url.host.starts_with("uploads.") || url.path.starts_with("api/uploads/");
    let (path, _) = route.split_once('?').unwrap_or((&route, ""));
    let takes_files = (is_upload && path.ends_with("/assets")) || path == "/markdown/raw";
    Some(Endpoint::Api { route, takes_files })
}

fn git(github: &GitHubHost, host: &str, segments: &[String], query: &str) -> Option<Endpoint> {
    // A gist's URL needs no owner.
    let lengths = if host.starts_with("gist.") {
        1..=2
    } else {
        2..=2
    };
    for length in lengths {
        let (repository, rest) = segments.split_at_checked(length)?;
        let remote = format!("https://{host}/{}", repository.join("/"));
        if remote.contains(['%', '@', ',', '~']) || !github.takes_git_token(&remote) {
            return None;
        }

        let words: Vec<&str> = rest.iter().map(String::as_str).collect();
        let service = match (&words[..], query) {
            (["info", "refs"], "?service=git-upload-pack") => Service::RefsForFetch,
            (["info", "refs"], "?service=git-receive-pack") => Service::RefsForPush,
            (["git-upload-pack"], "") => Service::Fetch,
            (["git-receive-pack"], "") => Service::Push,
            (["info", "lfs", ..], "") => Service::Lfs(rest[2..].to_vec()),
            (["info", "lfs", "locks"], _) if only_filters_locks(query) => {
                Service::Lfs(rest[2..].to_vec())
            }
            _ => continue,
        };
        return Some(Endpoint::Git { remote, service });
    }
    None
}

fn only_filters_locks(query: &str) -> bool {
    let mut keys = query
        .trim_start_matches('?')
        .split('&')
        .map(|pair| pair.split('=').next());
    keys.all(|key| matches!(key, Some("path" | "id" | "cursor" | "limit" | "refspec")))
}

#[cfg(any(fuzzing, test))]
pub fn check_any(target: &str) {
    let github = GitHubHost::default();
    for host in ["api.github.com", "github.com", "gist.github.com"] {
        let Ok(address) = Address::parse(&github, host, target) else {
            continue;
        };
        let sent = address.url.strip_prefix(&format!("https://{host}"));
        let again = Address::parse(&github, host, sent.expect("it stays on its host"));
        assert_eq!(again.as_ref(), Ok(&address), "what is sent reads the same");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(host: &str, target: &str) -> Result<Address> {
        Address::parse(&GitHubHost::default(), host, target)
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_spelling_that_is_sent_is_final(
            target in "(/(\\.|\\.\\.|%2[eEfF5]|%41|a|é|;|\\?|info|refs|git-receive-pack){0,3}){1,6}",
        ) {
            check_any(&target);
        }
    }

    #[test]
    fn a_path_has_one_spelling() {
        let target = "/repos/o/x/../r//labels/./%61%2fb+c/?a=1;_method=DELETE";
        assert_eq!(
            parse("api.github.com", target).unwrap().url,
            "https://api.github.com/repos/o/r/labels/a%2Fb%2Bc/?a=1%3B_method=DELETE"
        );
    }

    #[test]
    fn a_path_that_servers_may_read_differently_is_refused() {
        for target in ["/a/..%2Fb", "/a%00", "/a%ff", "/repos/:owner/r", "*"] {
            assert!(parse("api.github.com", target).is_err(), "{target}");
        }
    }

    #[test]
    fn only_gits_own_endpoints_on_the_host_itself_get_the_token() {
        for (host, target, is_git) in [
            ("github.com", "/o/r.git/git-receive-pack", true),
            ("github.com", "/o/r/info/refs?service=git-upload-pack", true),
            ("gist.github.com", "/1a.git/git-upload-pack", true),
            ("github.com", "/o/r/info/lfs/locks?path=a&limit=1", true),
            ("github.com", "/o/r/info/lfs/locks?%5Fmethod=DELETE", false),
            (
                "github.com",
                "/o/r/info/lfs/locks/1/unlock?force=true",
                false,
            ),
            ("github.com", "/o/r.git/info/refs", false),
            ("github.com", "/o/r/blob/main/git-receive-pack", false),
            ("github.com", "/o%2Fx/r/git-receive-pack", false),
            ("codeload.github.com", "/o/r/git-receive-pack", false),
        ] {
            let endpoint = parse(host, target).unwrap().endpoint;
            assert_eq!(endpoint != Endpoint::Public, is_git, "{host}{target}");
        }
    }
}
