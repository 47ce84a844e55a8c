//! What a cache key says of where its entry came from. `image/key.rs` writes the keys that are read here.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::target::{decoded, merged, split_query, split_server};

/// What a path is relative to.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Realm {
    /// This nginx: the path is a request's, or one that a URL carries.
    Public,
    /// The server of a `proxy_pass`, or a remote host.
    Origin(String),
    Files,
    /// The path is the name of the location that has fetched a carried source.
    Locations,
}

impl Realm {
    /// For an origin whose name is not known.
    pub const ANY_SERVER: &str = "*";

    pub(super) fn includes(&self, other: &Self) -> bool {
        self == other
            || matches!((self, other), (Self::Origin(own), Self::Origin(_)) if own == Self::ANY_SERVER)
    }

    /// `server` may have a scheme, which makes no difference.
    pub fn origin(server: &str) -> Self {
        Self::Origin(server.split_once("://").map_or(server, |(_, rest)| rest).to_ascii_lowercase())
    }

    /// A path that names a source outside this nginx too.
    pub(super) fn qualified(&self, path: &str) -> Option<String> {
        match self {
            Self::Origin(server) => Some(format!("{server}/{path}")),
            Self::Files => Some(format!("files/{path}")),
            Self::Public | Self::Locations => None,
        }
    }
}

/// One of the names that an image's source goes by. Both parts are decoded.
pub struct Alias {
    pub realm: Realm,
    pub path: String,
    pub query: String,
}

impl Alias {
    fn new(realm: Realm, path: &str, query: &str) -> Self {
        Self { realm, path: merged(path), query: decoded(query) }
    }

    fn at(server: &str, target: &str) -> Self {
        let (path, query) = split_query(target);
        Self::new(Realm::origin(server), &decoded(path), query)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Source,
    Result,
    /// That of a location with a `proxy_cache_key` of its own, or the default.
    Other,
}

pub struct Entry {
    pub cache: u64,
    pub key: String,
    pub kind: Kind,
    /// For an image, the host that it was asked of.
    pub host: String,
    pub aliases: Vec<Alias>,
    decoded_key: OnceLock<String>,
}

impl Entry {
    /// `prefixes` are the names of the locations whose `proxy_pass` may have put its URI in their place.
    pub fn read(cache: u64, key: &[u8], prefixes: &[String]) -> Self {
        let key = String::from_utf8_lossy(key).into_owned();
        let is_ours = ["image ", "source ", "url "].iter().any(|start| key.starts_with(start));
        let parts: Vec<String> = key.split(' ').take(if is_ours { 12 } else { 0 }).map(decoded).collect();
        let parts: Vec<&str> = parts.iter().map(String::as_str).collect();
        let in_location =
            |name: &str| Alias { realm: Realm::Locations, path: name.into(), query: String::new() };
        let (kind, aliases) = match parts[..] {
            ["source", _, server, _, target, scope, ..] => {
                let location = scope.strip_prefix("remote").map(in_location);
                (Kind::Source, location.into_iter().chain([Alias::at(server, target)]).collect())
            }
            ["image", _, server, uri, path, args, _, _, _, _, ref rest @ ..] => {
                let location = rest.first().filter(|_| rest.len() == 2).copied();
                let mut aliases = of_result(server, uri, path, args, location.is_some(), prefixes);
                aliases.extend(location.map(in_location));
                (Kind::Result, aliases)
            }
            ["url", _, path, args, ..] => (
                Kind::Result,
                [path, &decoded(path)].map(|path| Alias::new(Realm::Public, path, args)).into(),
            ),
            _ => (Kind::Other, Vec::new()),
        };
        let host = parts.get(1).copied().unwrap_or_default().into();
        Self { cache, key, kind, host, aliases, decoded_key: OnceLock::new() }
    }

    /// Where the source of a result is, given the name of the location that made it. Stored objects are named by this.
    pub fn source_path(key: &[u8], location: &str) -> String {
        let aliases = Self::read(0, key, &[location.into()]).aliases;
        aliases.iter().rev().find_map(|alias| alias.realm.qualified(&alias.path)).unwrap_or_default()
    }

    /// Whether its key has a `$slice_range`.
    pub fn is_slice(&self) -> bool {
        let is_range = |rest: &str| rest.starts_with(|it: char| it.is_ascii_digit());
        self.kind == Kind::Other && self.key.split("bytes=").skip(1).any(is_range)
    }

    pub fn decoded_key(&self) -> &str {
        self.decoded_key.get_or_init(|| decoded(&self.key))
    }
}

fn of_result(
    server: &str,
    uri: &str,
    path: &str,
    args: &str,
    is_carried: bool,
    prefixes: &[String],
) -> Vec<Alias> {
    if server == "file" {
        return vec![Alias::new(Realm::Files, path, "")];
    } else if let Some((host, target)) = split_server(path) {
        return vec![Alias::at(host, target)];
    }
    // With no URI, `proxy_pass` takes the path as the client wrote it, unless that has been rewritten.
    let mut paths = match is_carried {
        true => vec![decoded(path)],
        false if uri.is_empty() && !server.is_empty() => vec![decoded(path), path.into()],
        false => vec![path.into()],
    };
    paths.dedup();
    let mut aliases: Vec<Alias> = paths.iter().map(|path| Alias::new(Realm::Public, path, args)).collect();
    if server.is_empty() {
        return aliases;
    }
    let rests: Vec<&str> = match is_carried || uri.is_empty() {
        true => paths.iter().map(String::as_str).collect(),
        false => prefixes.iter().filter_map(|prefix| path.strip_prefix(prefix.as_str())).collect(),
    };
    let start = decoded(uri);
    aliases
        .extend(rests.iter().map(|rest| Alias::new(Realm::origin(server), &format!("{start}{rest}"), args)));
    if !uri.is_empty() && !uri.ends_with('/') {
        // If `proxy_pass` has variables, its URI is the whole target.
        aliases.push(Alias::at(server, uri));
    }
    aliases
}
