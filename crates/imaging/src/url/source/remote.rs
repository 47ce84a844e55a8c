//! A source at another host.

use std::borrow::Cow;
use std::fmt;
use std::net::IpAddr;

use percent_encoding::{AsciiSet, percent_decode, percent_encode};
use url::{Host, Position, Url};

use super::{Hosts, Rejection, address, check_characters, check_path};
use crate::url::refusal::Shown;

/// An http(s) URL at an allowed host. Its text is the canonical URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remote {
    url: Url,
    /// Whether its host was allowed with `private`.
    private: bool,
}

impl Remote {
    /// From a URL up to its `?`, and what follows.
    pub(super) fn new(hosts: &Hosts, place: &[u8], query: &[u8]) -> Result<Self, Rejection> {
        // Before parsing, which would resolve `..` and turn backslashes.
        check_path(&Cow::from(percent_decode(place)))?;
        let mut url = Url::parse(&text(place)).map_err(|_| malformed())?;
        url.set_query((!query.is_empty()).then(|| text(query)).as_deref());
        Self::checked(hosts, url)
    }

    /// Where a `Location` header leads from here.
    pub(super) fn join(&self, hosts: &Hosts, location: &[u8]) -> Result<Self, Rejection> {
        check_characters(location)?;
        let mut url = self.url.join(&text(location)).map_err(|_| malformed())?;
        if location.is_empty() || !matches!(url.scheme(), "http" | "https") {
            return Err(malformed());
        }
        check_path(&Cow::from(percent_decode(url.path().as_bytes())))?;
        url.set_fragment(None);
        Self::checked(hosts, url)
    }

    fn checked(hosts: &Hosts, mut url: Url) -> Result<Self, Rejection> {
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Rejection::bad("The source cannot hold a user name or password."));
        }
        if let Some(name) = url.domain().and_then(|name| name.strip_suffix('.')).map(str::to_owned) {
            url.set_host(Some(&name)).map_err(|_| malformed())?;
        }
        let host = url.host().filter(|host| url.port() != Some(0) && is_plain(host)).ok_or_else(malformed)?;
        let refusal = |what, host: &str| {
            Rejection::forbidden(format!("The host {} is {what}.", Shown(host.as_bytes())))
        };
        let private =
            hosts.find(&host).ok_or_else(|| refusal("not allowed", url.host_str().unwrap_or_default()))?;
        let remote = Self { url, private };
        match remote.ip() {
            Some(ip) if !remote.may_connect(ip) => Err(refusal("a private address", remote.host())),
            _ => Ok(remote),
        }
    }

    /// Whether it is an https URL.
    pub fn is_tls(&self) -> bool {
        self.url.scheme() == "https"
    }

    /// For DNS and SNI: in lower-case ASCII, with no trailing dot, and no brackets around an address.
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default().trim_matches(['[', ']'])
    }

    /// The host, if it is an address.
    pub fn ip(&self) -> Option<IpAddr> {
        match self.url.host()? {
            Host::Domain(_) => None,
            Host::Ipv4(ip) => Some(ip.into()),
            Host::Ipv6(ip) => Some(ip.into()),
        }
    }

    /// The URL's port, or its scheme's.
    pub fn port(&self) -> u16 {
        self.url.port_or_known_default().expect("http and https have default ports")
    }

    /// The value for `Host`.
    pub fn authority(&self) -> &str {
        &self.url[Position::BeforeHost..Position::AfterPort]
    }

    /// The path and query, fit for a request line.
    pub fn target(&self) -> &str {
        &self.url[Position::BeforePath..]
    }

    /// Whether an address that the host resolves to may be used.
    pub fn may_connect(&self, ip: IpAddr) -> bool {
        self.private || address::is_public(ip)
    }

    /// Whether scheme, host and port are all the same.
    pub fn has_same_origin(&self, other: &Self) -> bool {
        self.url[..Position::AfterPort] == other.url[..Position::AfterPort]
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.url.as_str())
    }
}

/// Whether a host is an address or a name that DNS can hold. URLs allow more, such as `a..b` and `a$b`.
pub(super) fn is_plain(host: &Host<impl AsRef<str>>) -> bool {
    let Host::Domain(name) = host else { return true };
    let is_label = |label: &[u8]| {
        (1..=63).contains(&label.len())
            && label.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
    };
    let name = name.as_ref().as_bytes();
    name.len() <= 253 && name.split(|&byte| byte == b'.').all(is_label)
}

/// Escapes spaces, which the parser would trim, and bytes beyond ASCII, which need not be UTF-8.
fn text(bytes: &[u8]) -> Cow<'_, str> {
    const SPACE: &AsciiSet = &AsciiSet::EMPTY.add(b' ');
    percent_encode(bytes, SPACE).into()
}

fn malformed() -> Rejection {
    Rejection::bad("The source is not a valid http(s) URL.")
}
