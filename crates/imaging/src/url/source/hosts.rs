//! The hosts that sources may come from.

use std::net::Ipv6Addr;

use url::Host;

use super::remote::is_plain;
use super::{Rejection, Remote};

/// The allowed hosts. By default there are none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hosts(Vec<Allowed>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Allowed {
    host: Host,
    private: bool,
}

impl Hosts {
    /// Allows an address, or a name and its subdomains, on any port. Only with `private` may it be, or
    /// resolve to, an address that is not public.
    pub fn allow(&mut self, name: &str, private: bool) -> Result<(), String> {
        let bare = name.strip_prefix("*.").or(name.strip_prefix('.')).unwrap_or(name);
        let bare = bare.strip_suffix('.').unwrap_or(bare);
        let host =
            bare.parse::<Ipv6Addr>().map(Host::Ipv6).or_else(|_| Host::parse(bare)).ok().filter(is_plain);
        let host = host.ok_or_else(|| {
            format!("\"{name}\" is not a host name or address (give no scheme, port or path)")
        })?;
        self.0.push(Allowed { host, private });
        Ok(())
    }

    /// Whether no host is allowed.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Checks a redirect like the first URL. A `Location` that is no good URL is the origin's fault: 502.
    pub fn follow(&self, from: &Remote, location: &[u8]) -> Result<Remote, Rejection> {
        from.join(self, location.trim_ascii()).map_err(|Rejection { status, text }| Rejection {
            status: if status == 400 { 502 } else { status },
            text: format!("A redirect was not followed. {text}"),
        })
    }

    /// If `host` is allowed, whether that is with `private`.
    pub(super) fn find(&self, host: &Host<&str>) -> Option<bool> {
        let covers = |allowed: &&Allowed| match (&allowed.host, host) {
            (Host::Domain(parent), Host::Domain(name)) => name
                .strip_suffix(parent.as_str())
                .is_some_and(|start| start.is_empty() || start.ends_with('.')),
            (allowed, host) => allowed == host,
        };
        self.0.iter().filter(covers).map(|allowed| allowed.private).max()
    }
}
