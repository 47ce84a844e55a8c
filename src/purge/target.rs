//! A URL that an operator names, and the forms in which URLs are compared.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};
use url::{Position, Url};

const IN_PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'?').add(b'#');

/// A source, or a prefix of sources.
#[derive(Clone, PartialEq)]
pub struct Target {
    /// `None` is every host.
    pub host: Option<String>,
    /// The host and any port, or nothing.
    pub authority: String,
    /// The path, fit for a request line.
    pub escaped: String,
    pub query: String,
    pub is_prefix: bool,
}

impl Target {
    /// Reads a path or a full URL. The error is for the client.
    pub fn read(text: &[u8], is_prefix: bool) -> Result<Self, String> {
        let name = if is_prefix { "prefix" } else { "source" };
        let text = percent_encode(text.trim_ascii(), CONTROLS).to_string();
        let is_path = text.starts_with('/');
        let url = Url::parse(&if is_path { format!("http://any{text}") } else { text });
        let url = url.ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or(format!(
            "\"{name}\" must be a path that starts with a slash, or a URL with http:// or https://."
        ))?;
        if is_prefix && url.query().or(url.fragment()).is_some() {
            return Err("\"prefix\" takes no query or fragment.".into());
        } else if !is_prefix && url.path().ends_with('*') {
            return Err(
                "\"source\" takes no wildcard: use \"prefix\", or write a real asterisk as %2A.".into()
            );
        } else if decoded(url.path()).contains(|character: char| character.is_ascii_control()) {
            return Err(format!("\"{name}\" cannot hold a control character."));
        }
        let host = url.host_str().filter(|_| !is_path).map(|host| host.trim_end_matches('.').to_owned());
        Ok(Self {
            authority: host.iter().map(|_| &url[Position::BeforeHost..Position::AfterPort]).collect(),
            host,
            escaped: url.path().trim_end_matches('*').into(),
            query: url.query().unwrap_or_default().into(),
            is_prefix,
        })
    }

    /// The same at another path, which is given decoded.
    pub fn at(&self, path: &str) -> Self {
        Self { escaped: percent_encode(path.as_bytes(), IN_PATH).to_string(), ..self.clone() }
    }

    /// As nginx's `$uri` would have it.
    pub fn path(&self) -> String {
        merged(&decoded(&self.escaped))
    }
}

pub fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

/// With each run of slashes as one.
pub fn merged(path: &str) -> String {
    let mut path = path.to_owned();
    let mut follows_slash = false;
    path.retain(|character| !(std::mem::replace(&mut follows_slash, character == '/') && character == '/'));
    path
}

/// The server of an http(s) URL, and the rest of it.
pub fn split_server(url: &str) -> Option<(&str, &str)> {
    let rest = url.strip_prefix("http://").or(url.strip_prefix("https://"))?;
    Some(rest.split_at(rest.find('/').unwrap_or(rest.len())))
}

/// A request line's target as a path and a query.
pub fn split_query(target: &str) -> (&str, &str) {
    target.split_once('?').unwrap_or((target, ""))
}

/// The parameters that narrow a purge.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Narrowing(Vec<String>);

impl Narrowing {
    /// Those of `query` that have a value.
    pub fn by(query: &str) -> Self {
        let query = decoded(query).replace('+', " ");
        Self(
            query
                .split('&')
                .filter(|pair| !pair.is_empty() && !pair.ends_with('='))
                .map(Into::into)
                .collect(),
        )
    }

    /// Whether a decoded query has them all, or is none: that copy may well be of the same thing.
    pub fn admits(&self, query: &str) -> bool {
        let has = |wanted: &String| query.split('&').any(|pair| pair.replace('+', " ") == *wanted);
        query.is_empty() || self.0.iter().all(has)
    }
}
