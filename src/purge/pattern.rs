//! Finding a URL in the keys that a `proxy_cache_key` makes, whatever else is in them.

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::target::Narrowing;

/// A longer query is not looked into, since each of its lengths would be tried.
const LONGEST_QUERY: usize = 512;

/// Variables whose values have no slash, and so are no part of a path.
const WORDS: [&str; 12] = [
    "scheme",
    "https",
    "request_method",
    "proxy_host",
    "proxy_port",
    "server_name",
    "server_port",
    "server_addr",
    "remote_addr",
    "host",
    "http_host",
    "is_args",
];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Piece {
    Text(String),
    /// In any case, and with any port.
    Host(String),
    /// With any number of slashes for each one.
    Path(String),
    /// Nothing, or `?` and arguments.
    Query,
    Args,
    /// Nothing, or `bytes=0-9`.
    Range,
    Word,
    Anything,
}

/// The keys of one URL, or of all under a prefix.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pattern {
    /// `None` is any.
    cache: Option<u64>,
    pieces: Vec<Piece>,
    /// Whether the keys hold the path escaped.
    is_escaped: bool,
    narrowing: Narrowing,
}

/// What to look for. The paths are decoded.
#[derive(Clone, Copy)]
pub struct Sought<'a> {
    pub cache: Option<u64>,
    pub host: Option<&'a str>,
    /// As the client asks for it.
    pub path: &'a str,
    pub is_prefix: bool,
    pub narrowing: &'a Narrowing,
}

impl Pattern {
    /// For the proxy module's own keys: `server`, in which variables are wildcards, and the URL that it is asked for.
    pub fn by_default(server: &str, sought: Sought<'_>) -> Self {
        Self::new(pieces(&tokens(server), None), true, Vec::new(), sought)
    }

    /// For the keys that `template` makes. `$uri` may also be any of `rewritten`.
    pub fn by_template(template: &str, sought: Sought<'_>, rewritten: &[String]) -> Vec<Self> {
        let tokens = tokens(template);
        let has_url = tokens.iter().any(|token| token.is_ok_and(is_url));
        let mut patterns = Vec::new();
        for (at, name) in tokens.iter().enumerate().filter_map(|(at, token)| Some((at, token.ok()?))) {
            // With none of those, any variable that is not known may be made of one.
            if !(is_url(name) || !has_url && piece(name, None) == Piece::Anything) {
                continue;
            }
            let (before, after) =
                (pieces(&tokens[..at], sought.host), pieces(&tokens[at + 1..], sought.host));
            let mut add = |is_request_uri, path| {
                patterns.push(Self::new(
                    before.clone(),
                    is_request_uri,
                    after.clone(),
                    Sought { path, ..sought },
                ));
            };
            if name == "request_uri" || !has_url {
                add(true, sought.path);
            }
            if name != "request_uri" {
                rewritten.iter().map(String::as_str).chain([sought.path]).for_each(|path| add(false, path));
            }
        }
        patterns
    }

    fn new(mut pieces: Vec<Piece>, is_request_uri: bool, after: Vec<Piece>, sought: Sought<'_>) -> Self {
        pieces.push(Piece::Path(sought.path.into()));
        match sought.is_prefix {
            true => pieces.push(Piece::Anything),
            false => pieces.extend(is_request_uri.then_some(Piece::Query).into_iter().chain(after)),
        }
        Self { cache: sought.cache, pieces, is_escaped: is_request_uri, narrowing: sought.narrowing.clone() }
    }

    /// A text that is in every key that it matches, as it is or decoded.
    pub fn telltale(&self) -> &str {
        let path = self
            .pieces
            .iter()
            .find_map(|piece| if let Piece::Path(path) = piece { Some(path) } else { None });
        path.and_then(|path| path.rsplit('/').find(|segment| !segment.is_empty())).unwrap_or_default()
    }

    pub fn matches(&self, entry: &Entry) -> bool {
        let key = if self.is_escaped { entry.decoded_key() } else { &entry.key };
        let may_fit = |piece: &Piece| match piece {
            Piece::Path(path) => path.rsplit('/').all(|segment| key.contains(segment)),
            _ => true,
        };
        if self.cache.is_some_and(|cache| cache != entry.cache) || !self.pieces.iter().all(may_fit) {
            return false;
        }
        // Every offset at which the pieces so far can end is kept, so nothing is tried twice.
        let mut reached = vec![false; key.len() + 1];
        reached[0] = true;
        for piece in &self.pieces {
            let starts = std::mem::replace(&mut reached, vec![false; key.len() + 1]);
            for start in (0..starts.len()).filter(|&start| starts[start] && key.is_char_boundary(start)) {
                // What an earlier start has run through, a later one would only run through again.
                if !(reached[start] && matches!(piece, Piece::Anything | Piece::Word | Piece::Args)) {
                    self.lengths(piece, &key[start..])
                        .into_iter()
                        .for_each(|len| reached[start + len] = true);
                }
            }
        }
        reached[key.len()]
    }

    /// The lengths that `piece` can have at the start of `text`.
    fn lengths(&self, piece: &Piece, text: &str) -> Vec<usize> {
        let run = |from: usize, fits: fn(u8) -> bool| {
            from + text.bytes().skip(from).take_while(|&it| fits(it)).count()
        };
        let args = |from: usize| {
            let admits = move |args: &str| match self.is_escaped {
                _ if args.len() > LONGEST_QUERY => true,
                true => self.narrowing.admits(args),
                false => self.narrowing.admits(&super::target::decoded(args)),
            };
            (from..=text.len()).filter(move |&end| text.get(from..end).is_some_and(admits))
        };
        match piece {
            Piece::Text(own) => text.starts_with(own).then_some(own.len()).into_iter().collect(),
            Piece::Host(host) if text.get(..host.len()).is_some_and(|it| it.eq_ignore_ascii_case(host)) => {
                (host.len()..=run(host.len(), |byte| byte == b':' || byte.is_ascii_digit())).collect()
            }
            Piece::Host(_) => Vec::new(),
            Piece::Path(path) => {
                let step = |at: usize, byte| match byte {
                    _ if text.as_bytes().get(at) != Some(&byte) => None,
                    b'/' => Some(run(at, |byte| byte == b'/')),
                    _ => Some(at + 1),
                };
                path.bytes().try_fold(0, step).into_iter().collect()
            }
            Piece::Query if text.starts_with('?') => args(1).chain([0]).collect(),
            Piece::Args => args(0).collect(),
            Piece::Range if text.starts_with("bytes=") => {
                (6..=run(6, |byte| byte == b'-' || byte.is_ascii_digit())).chain([0]).collect()
            }
            Piece::Query | Piece::Range => vec![0],
            Piece::Word => (0..=run(0, |byte| byte != b'/')).collect(),
            Piece::Anything => (0..=text.len()).collect(),
        }
    }
}

/// The name of a variable, or else text.
pub type Token<'t> = Result<&'t str, &'t str>;

/// Whether a variable holds the request's path.
pub fn is_url(name: &str) -> bool {
    ["request_uri", "uri", "document_uri"].contains(&name)
}

pub fn tokens(template: &str) -> Vec<Token<'_>> {
    let mut parts = template.split('$');
    let mut tokens = vec![Err(parts.next().unwrap_or_default())];
    for part in parts {
        let is_name = |character: char| character.is_ascii_alphanumeric() || character == '_';
        let (name, text) = match part.strip_prefix('{').and_then(|part| part.split_once('}')) {
            Some(braced) => braced,
            None if part.starts_with(|it: char| it.is_ascii_digit()) => part.split_at(1),
            None => part.split_at(part.find(|it| !is_name(it)).unwrap_or(part.len())),
        };
        tokens.extend([Ok(name), Err(text)]);
    }
    tokens.retain(|token| *token != Err(""));
    tokens
}

fn pieces(mut tokens: &[Token<'_>], host: Option<&str>) -> Vec<Piece> {
    std::iter::from_fn(|| {
        let (piece, rest) = match tokens {
            [] => return None,
            [Ok("is_args"), Ok("args" | "query_string"), rest @ ..] => (Piece::Query, rest),
            [Ok(name), rest @ ..] => (piece(name, host), rest),
            [Err(text), rest @ ..] => (Piece::Text((*text).into()), rest),
        };
        tokens = rest;
        Some(piece)
    })
    .collect()
}

fn piece(variable: &str, host: Option<&str>) -> Piece {
    match (variable, host) {
        ("host" | "http_host", Some(host)) => Piece::Host(host.into()),
        ("args" | "query_string", _) => Piece::Args,
        ("slice_range", _) => Piece::Range,
        _ if WORDS.contains(&variable) => Piece::Word,
        _ => Piece::Anything,
    }
}

#[cfg(test)]
mod tests {
    use super::super::target::Target;
    use super::*;

    /// A URL that ends with a slash is a prefix.
    fn finds(template: &str, url: &str, key: &str) -> bool {
        let target = Target::read(url.as_bytes(), url.ends_with('/')).unwrap();
        let (host, narrowing) = (target.host.as_deref(), &Narrowing::by(&target.query));
        let sought =
            Sought { cache: None, host, path: &target.path(), is_prefix: target.is_prefix, narrowing };
        let entry = Entry::read(0, key.as_bytes(), &[]);
        Pattern::by_template(template, sought, &[]).iter().any(|pattern| pattern.matches(&entry))
    }

    #[test]
    fn a_url_is_found_wherever_the_key_has_it() {
        for (template, url, key) in [
            ("$scheme$request_method$host$request_uri", "/a.js", "httpGETa.com/a.js?v=1"),
            ("$uri$is_args$args$slice_range", "/a.ts", "/a.tsbytes=0-1048575"),
            ("$uri$is_args$args$slice_range", "/a.ts?t=1", "/a.ts?t=1bytes=0-1048575"),
            ("$host$request_uri $accept", "/a b", "a.com//a%20b image/avif,image/webp"),
            ("$http_accept:${uri}|$args", "/100%25", "text/html,*/*:/100%|x=1"),
            ("$request_uri$cookie_user", "/me", "/mebob"),
            ("$http_host$request_uri", "https://a.com/x?b=2&a=1", "A.com:8443/x?a=1&b=2&c=3"),
            ("$host$tidy_path", "/x/", "a.com/x/y"),
            ("$uri", "/%E5%86%99/", "/写/真"),
        ] {
            assert!(finds(template, url, key), "{template} {url} {key}");
        }
    }

    #[test]
    fn its_neighbours_are_not() {
        for (template, url, key) in [
            ("$host$request_uri", "/a.js", "a.com/a.json"),
            ("$host$request_uri", "/a.js", "a.com/old/a.js"),
            ("$host$request_uri", "/a.js", "a.com/b?next=/a.js"),
            ("$host$request_uri", "/x/", "a.com/old/x/y"),
            ("$host$request_uri", "http://a.com/x", "www.a.com/x"),
            ("$host$request_uri", "/item?id=3", "a.com/item?id=33"),
            ("$host$request_uri", "/a b", "a.com/a%2520b"),
            ("$uri$is_args$args$slice_range", "/a.ts", "/a.ts2bytes=0-9"),
            ("$uri $http_referer", "/a", "/b /a"),
        ] {
            assert!(!finds(template, url, key), "{template} {url} {key}");
        }
    }
}
