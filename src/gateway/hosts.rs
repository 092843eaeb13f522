//! What becomes of a client's `CONNECT host:port`: the gateway answers as that host, tunnels to it, or refuses.

use std::net::IpAddr;

use wildmatch::WildMatch;

use crate::model::GitHubHost;

const HTTPS_PORT: u16 = 443;
/// Where github.com keeps raw files, assets, logs and the files of LFS.
const CONTENT_DOMAIN: &str = "githubusercontent.com";
/// The hosts below GitHub's own name that take a token. No pattern opens a tunnel to them.
const SIGNED_IN: [&str; 4] = ["api", "uploads", "gist", "www"];

/// The names of the agent's GitHub.
pub struct Names {
    pub github: GitHubHost,
}

impl Names {
    /// All that the authority can vouch for.
    pub fn domains(&self) -> impl Iterator<Item = String> {
        let content = self.github.is_public().then_some(CONTENT_DOMAIN);
        let domains = [self.github.name()].into_iter().chain(content);
        domains.map(str::to_owned)
    }

    /// Those in the gateway's certificate, where `*` is one label.
    pub fn certified(&self) -> Vec<String> {
        let mut names = vec![self.github.name().to_owned()];
        names.extend(self.domains().map(|domain| format!("*.{domain}")));
        if self.github.is_public() {
            names.push(format!("*.actions.{CONTENT_DOMAIN}"));
        }
        names
    }

    fn is_certified(&self, host: &str) -> bool {
        let (_, parent) = host.split_once('.').unwrap_or_default();
        let mut names = self.certified().into_iter();
        names.any(|name| name == host || name.strip_prefix("*.") == Some(parent))
    }

    fn takes_token(&self, host: &str) -> bool {
        let name = self.github.name();
        host == name || SIGNED_IN.iter().any(|it| host == format!("{it}.{name}"))
    }
}

/// The other hosts that a client may reach.
pub enum Tunnels {
    /// Each is `HOST` or `HOST:PORT`, where `*` stands for any text.
    Named(Vec<String>),
    /// Under `run --gateway`, the session could reach them without us.
    All,
}

/// The addresses that a tunnel may lead to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Addresses {
    Any,
    /// Neither this machine nor its link, where a cloud keeps the machine's own credentials.
    Remote,
}

impl Addresses {
    pub fn include(self, address: IpAddr) -> bool {
        let is_near = match address.to_canonical() {
            IpAddr::V4(v4) => v4.is_loopback() || v4.is_link_local() || v4.octets()[0] == 0,
            IpAddr::V6(v6) => v6.is_loopback() || v6.is_unicast_link_local() || v6.is_unspecified(),
        };
        self == Self::Any || !is_near
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Way {
    /// The gateway ends the TLS itself, and judges each request.
    Judged,
    Tunnel(Addresses),
    Closed,
}

/// `host` is in lowercase, with no dot at its end.
pub fn way_to(host: &str, port: u16, names: &Names, tunnels: &Tunnels) -> Way {
    if port == HTTPS_PORT && names.takes_token(host) {
        return Way::Judged;
    }
    match tunnels.addresses_of(host, port) {
        Some(addresses) => Way::Tunnel(addresses),
        None if port == HTTPS_PORT && names.is_certified(host) => Way::Judged,
        None => Way::Closed,
    }
}

impl Tunnels {
    /// `None` if no pattern names the host. Only one that spells it out can lead to this machine.
    fn addresses_of(&self, host: &str, port: u16) -> Option<Addresses> {
        let Self::Named(patterns) = self else {
            return Some(Addresses::Any);
        };

        let mut addresses = None;
        for pattern in patterns {
            let pattern = pattern.to_ascii_lowercase();
            let (name, ports) = match pattern.rsplit_once(':') {
                Some((name, ports)) if !pattern.ends_with(']') => (name, ports.to_owned()),
                _ => (pattern.as_str(), HTTPS_PORT.to_string()),
            };
            if !WildMatch::new(&ports).matches(&port.to_string()) {
                continue;
            }
            if name == host {
                return Some(Addresses::Any);
            }
            if WildMatch::new(name).matches(host) {
                addresses = Some(Addresses::Remote);
            }
        }
        addresses
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn way(pattern: &str, host: &str, port: u16) -> Way {
        let github = GitHubHost::default();
        let tunnels = Tunnels::Named(vec![pattern.to_owned()]);
        way_to(host, port, &Names { github }, &tunnels)
    }

    #[test]
    fn no_pattern_opens_a_tunnel_to_a_host_that_takes_the_token() {
        for host in ["github.com", "api.github.com", "uploads.github.com"] {
            assert_eq!(way("*:*", host, 443), Way::Judged);
            assert_eq!(way(host, host, 443), Way::Judged);
        }
    }

    #[test]
    fn a_pattern_names_a_whole_host_and_one_port() {
        let remote = || Way::Tunnel(Addresses::Remote);
        for (pattern, host, port, expected) in [
            ("*.Example.com", "a.example.com", 443, remote()),
            ("*.example.com", "a.example.com", 22, Way::Closed),
            ("*.example.com", "a.example.com.other", 443, Way::Closed),
            ("[::1]", "[::1]", 443, Way::Tunnel(Addresses::Any)),
            ("db:5432", "db", 5432, Way::Tunnel(Addresses::Any)),
            ("x", "github.com", 22, Way::Closed),
            ("x", "notgithub.com", 443, Way::Closed),
            ("x", "raw.githubusercontent.com", 443, Way::Judged),
        ] {
            assert_eq!(way(pattern, host, port), expected, "{pattern} {host}");
        }
    }

    #[test]
    fn a_wildcard_leads_neither_to_this_machine_nor_to_its_link() {
        for address in [
            "127.0.0.2",
            "0.0.0.0",
            "169.254.0.1",
            "::ffff:127.0.0.1",
            "fe80::1",
        ] {
            assert!(!Addresses::Remote.include(address.parse().unwrap()));
        }
        assert!(Addresses::Remote.include("192.0.2.1".parse().unwrap()));
    }
}
