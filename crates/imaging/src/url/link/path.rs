//! An imgproxy URL, whose options are in its path.

use std::fmt;

use super::{SIGNATURE_LENGTH, text};
use crate::url::dialects::imgproxy;
use crate::url::dialects::path::{after_prefix, first_segment};
use crate::url::draft::Draft;
use crate::url::{Asked, Rejection, SigningKey};

/// What imgproxy's users and libraries write for no signature.
const UNSIGNED: [&str; 3] = ["insecure", "unsafe", "_"];

/// Each part but the signature starts with its slash.
#[derive(Clone, Debug)]
pub struct PathLink {
    prefix: String,
    signature: String,
    options: String,
    source: String,
}

impl PathLink {
    pub fn new(prefix: &str, path: &str) -> Result<Self, Rejection> {
        let (path, prefix) = (path.as_bytes(), prefix.as_bytes());
        let asked = Asked { path, prefix, query: b"", preset: None, header: &|_| None, now: 0 };
        let rest = after_prefix(&asked).or_else(|| from_signature(path)).ok_or_else(|| {
            Rejection::bad("The URL does not show where its signature goes: write \"insecure\" there.")
        })?;
        let (signature, signed) = match starts_signed_part(rest) {
            true => (UNSIGNED[0].into(), format!("/{}", text(rest).trim_start_matches('/'))),
            false => (text(first_segment(rest).0), text(first_segment(rest).1)),
        };
        let source = imgproxy::split_options(signed.as_bytes()).1;
        imgproxy::source(source)?;
        let (options, source) = signed.split_at(signed.len() - source.len());
        let prefix = text(&path[..path.len() - rest.len()]).trim_end_matches('/').into();
        Ok(Self { prefix, signature, options: options.into(), source: source.into() })
    }

    pub fn source(&self) -> String {
        let source = imgproxy::source(self.source.as_bytes()).map(|(source, _)| text(&source));
        format!("{}/{}", self.prefix, source.unwrap_or_default())
    }

    pub fn skim(&self, draft: &mut Draft) {
        imgproxy::skim(self.signed_part().as_bytes(), draft);
    }

    pub fn is_signed(&self) -> bool {
        self.signature.len() == SIGNATURE_LENGTH
    }

    pub fn expires(&self) -> bool {
        self.options.contains("/exp:") || self.options.contains("/expires:")
    }

    /// A later option overrides an earlier one.
    pub fn set(&mut self, name: &str, value: impl fmt::Display) {
        self.options += &format!("/{name}:{value}");
    }

    pub fn set_default(&mut self, option: String) {
        self.options = format!("/{option}{}", self.options);
    }

    pub fn sign(&mut self, key: &SigningKey) {
        self.signature = key.sign(self.signed_part().as_bytes());
    }

    fn signed_part(&self) -> String {
        [&*self.options, &self.source].concat()
    }
}

impl fmt::Display for PathLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}{}", self.prefix, self.signature, self.signed_part())
    }
}

/// Where no prefix is known: from the first segment that is plainly a signature, or all of a path without one.
fn from_signature(path: &[u8]) -> Option<&[u8]> {
    let mut rest = path;
    while !starts_signed_part(rest) && !rest.is_empty() {
        let (segment, after) = first_segment(rest);
        if segment.len() == SIGNATURE_LENGTH || UNSIGNED.iter().any(|word| word.as_bytes() == segment) {
            return Some(rest);
        }
        rest = after;
    }
    starts_signed_part(path).then_some(path)
}

fn starts_signed_part(path: &[u8]) -> bool {
    !imgproxy::split_options(path).0.is_empty() || first_segment(path).0 == b"plain"
}
