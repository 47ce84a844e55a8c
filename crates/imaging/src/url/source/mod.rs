//! Where a picture's source is, and whether it may be fetched.

mod address;
mod hosts;
mod local;
mod remote;

use std::borrow::Cow;

use percent_encoding::percent_decode;

pub use hosts::Hosts;
pub use remote::Remote;

use super::pairs::{Pair, append};
use super::{Grammar, Rejection};

/// Where the source is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// At the request's own path.
    Own {
        /// The parameters that go to the origin.
        query: Vec<u8>,
    },
    /// At a path that the URL carries.
    Local {
        /// Decoded, with a leading slash and no empty, `.` or `..` segment.
        path: Vec<u8>,
        /// The same path, fit for a request line.
        escaped: String,
        /// Without `?`, and fit for a request line.
        query: String,
    },
    /// At an allowed host.
    Remote(Remote),
}

impl Origin {
    /// Reads the URL or path that a request carries, and adds the parameters of `more` to its query.
    pub(super) fn carried(grammar: &Grammar, source: &[u8], more: &[u8]) -> Result<Self, Rejection> {
        check_characters(source)?;
        let source = source.split(|&byte| byte == b'#').next().unwrap_or_default();
        let mut halves = source.splitn(2, |&byte| byte == b'?');
        let place = halves.next().unwrap_or_default();
        let mut query = grammar.source_params.filter(halves.next().unwrap_or_default());
        if !more.is_empty() {
            append(query.to_mut(), more);
        }
        if is_http(place) {
            Remote::new(&grammar.hosts, place, &query).map(Self::Remote)
        } else if has_scheme(place) || place.starts_with(b"//") {
            Err(Rejection::bad("The source must be a path, or a URL with http:// or https://."))
        } else {
            local::origin(&Cow::from(percent_decode(place)), &query)
        }
    }

    /// Like [`Self::carried`], but a path is taken to be decoded already: its `%`, `?` and `#` are a file name's.
    pub(super) fn carried_in_path(grammar: &Grammar, source: &[u8], more: &[u8]) -> Result<Self, Rejection> {
        if has_scheme(source) { Self::carried(grammar, source, more) } else { local::origin(source, more) }
    }
}

/// Whether a source is an http(s) URL. One slash will do, since some proxies merge the two.
pub fn is_http(source: &[u8]) -> bool {
    strip_in_any_case(source, "https:/").or(strip_in_any_case(source, "http:/")).is_some()
}

pub fn strip_in_any_case<'a>(text: &'a [u8], start: &str) -> Option<&'a [u8]> {
    let (head, rest) = text.split_at_checked(start.len())?;
    head.eq_ignore_ascii_case(start.as_bytes()).then_some(rest)
}

fn has_scheme(source: &[u8]) -> bool {
    let length =
        source.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
    length > 0 && source[length..].starts_with(b":/") || strip_in_any_case(source, "data:").is_some()
}

fn check_characters(text: &[u8]) -> Result<(), Rejection> {
    match text.iter().any(u8::is_ascii_control) {
        true => Err(Rejection::bad("The source cannot hold a control character.")),
        false => Ok(()),
    }
}

/// Refuses what an origin might take to lead out of a directory, in a decoded path.
fn check_path(path: &[u8]) -> Result<(), Rejection> {
    check_characters(path)?;
    // Java servers drop what follows `;` in a segment.
    if path.split(|&byte| byte == b'/').any(|segment| segment == b".." || segment.starts_with(b"..;")) {
        Err(Rejection::bad("The source cannot hold a \"..\" segment."))
    } else if path.contains(&b'\\') {
        Err(Rejection::bad("The source cannot hold a backslash."))
    } else {
        Ok(())
    }
}

/// The parameters that go to the origin. By default, all that are not options.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceParams(Option<Vec<String>>);

impl SourceParams {
    /// Just these, in this case. They are the origin's even where an option has the same name.
    pub fn only<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self(Some(names.into_iter().map(str::to_owned).collect()))
    }

    pub(super) fn lists(&self, name: &[u8]) -> bool {
        self.0.iter().flatten().any(|listed| listed.as_bytes() == name)
    }

    pub(super) fn passes(&self, name: &[u8]) -> bool {
        self.0.is_none() || self.lists(name)
    }

    fn filter<'a>(&self, query: &'a [u8]) -> Cow<'a, [u8]> {
        if self.0.is_none() {
            return query.into();
        }
        let mut kept = Vec::new();
        let pairs = query.split(|&byte| byte == b'&').map(Pair::new);
        pairs.filter(|pair| self.lists(&pair.name)).for_each(|pair| pair.append_to(&mut kept));
        kept.into()
    }
}
