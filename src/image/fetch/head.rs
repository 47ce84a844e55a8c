//! The head of the request for a source: the proxy module's, aimed at what the URL carries.

use coldgate_imaging::{Origin, Remote};

use crate::image::reader::Wish;
use crate::nginx::{Handler, ProxyPass, Request, USER_AGENT};

/// Fields that do not choose among an origin's files, or that are in a source's key.
const USUAL: [&str; 10] = [
    "host",
    "user-agent",
    "connection",
    "if-",
    "x-forwarded-for",
    "x-forwarded-proto",
    "x-forwarded-port",
    "x-real-ip",
    "x-request-id",
    "traceparent",
];

/// A GET.
pub struct Head<'a> {
    pub target: &'a [u8],
    version: &'a [u8],
    /// Names and values.
    fields: Vec<(&'a [u8], &'a [u8])>,
}

fn starts_with(name: &[u8], prefix: &str) -> bool {
    name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
}

impl<'a> Head<'a> {
    /// Reads what the proxy module has written.
    pub fn parse(draft: &'a [u8]) -> Self {
        let mut lines = draft.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end);
        let line = lines.next().unwrap_or_default();
        // A target made of variables may hold spaces.
        let (start, end) =
            (memchr::memchr(b' ', line).map_or(0, |at| at + 1), memchr::memrchr(b' ', line).unwrap_or(0));
        let fields = lines.map_while(|line| {
            memchr::memchr(b':', line).map(|at| (&line[..at], line[at + 1..].trim_ascii()))
        });
        Self {
            target: line.get(start..end).unwrap_or_default(),
            version: line[end..].trim_ascii(),
            fields: fields.collect(),
        }
    }

    /// Asks `remote` instead. Unless that is the server of `proxy_pass`, the operator's fields stay behind, since
    /// any of them may be a credential.
    pub fn aim_at(&mut self, remote: &'a Remote, proxy_server: &[u8], is_redirected: bool) {
        let is_own = proxy_server.eq_ignore_ascii_case(server_of(remote).as_bytes());
        self.fields.retain(|(name, _)| match name {
            // Another URL's file may well have the same date.
            _ if starts_with(name, "if-") => !is_redirected,
            _ => is_own && !name.eq_ignore_ascii_case(b"host") && !name.eq_ignore_ascii_case(b"connection"),
        });
        self.fields.insert(0, (b"Host", remote.authority().as_bytes()));
        self.fields.push((b"Connection", b"close"));
        if !is_own {
            self.fields.push((b"User-Agent", USER_AGENT.as_bytes()));
        }
        (self.target, self.version) = (remote.target().as_bytes(), b"HTTP/1.1");
    }

    pub fn host(&self) -> &'a [u8] {
        self.fields
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(b"host"))
            .map_or(&[], |(_, value)| value)
    }

    pub fn has_unusual_fields(&self) -> bool {
        self.fields.iter().any(|(name, _)| !USUAL.iter().any(|usual| starts_with(name, usual)))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut text = [b"GET ", self.target, b" ", self.version, b"\r\n"].concat();
        text.extend(self.fields.iter().flat_map(|(name, value)| [name, &b": "[..], value, b"\r\n"].concat()));
        text.extend(b"\r\n");
        text
    }
}

/// Its scheme and server, as nginx would write them.
pub fn server_of(remote: &Remote) -> String {
    format!("{}://{}", if remote.is_tls() { "https" } else { "http" }, remote.authority())
}

/// Where on the server of `proxy_pass` a path that a URL carries is. `None` if the proxy module has it right.
pub fn local_target(wish: &Wish, pass: &ProxyPass<'_>) -> Option<Vec<u8>> {
    let is_local = matches!(wish.reading.origin, Origin::Local { .. });
    let prefix = pass.uri.strip_suffix(b"/").unwrap_or(pass.uri);
    (is_local && (!pass.is_dynamic || pass.uri.is_empty()))
        .then(|| [prefix, wish.source_text().as_bytes()].concat())
}

/// The server and the target that the proxy module's `handler` would ask for a probe, or for the source of its `wish`.
pub fn locate(probe: Request<'_>, handler: Handler, wish: Option<&Wish>) -> Option<(String, String)> {
    let exchange = probe.rehearse(handler, wish.map(Wish::source_url))?;
    let (pass, head) = (exchange.proxy_pass(), Head::parse(exchange.draft()?));
    let carried = wish.and_then(|wish| local_target(wish, &pass));
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Some((text(pass.server), text(carried.as_deref().unwrap_or(head.target))))
}
