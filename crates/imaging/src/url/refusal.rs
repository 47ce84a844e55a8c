//! Why a URL is refused, in words that are safe to send back.

use std::fmt;

/// How much of a client's text a message shows, in bytes after escaping.
const SHOWN_BYTES: usize = 32;

/// A URL that is answered with an error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct Rejection {
    /// The HTTP status.
    pub status: u16,
    /// Short, names the cause, and is safe to send to a client.
    pub text: String,
}

impl Rejection {
    pub(super) fn bad(text: impl Into<String>) -> Self {
        Self { status: 400, text: text.into() }
    }

    pub(super) fn forbidden(text: impl Into<String>) -> Self {
        Self { status: 403, text: text.into() }
    }

    pub(super) fn no_source() -> Self {
        Self::bad("The URL names no source.")
    }
}

impl From<BadParameter> for Rejection {
    fn from(BadParameter(text): BadParameter) -> Self {
        Self::bad(text)
    }
}

/// A value that cannot be used. Its text names the parameter, and is safe to send to a client.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadParameter(String);

impl BadParameter {
    #[cold]
    pub(super) fn new(name: impl fmt::Display, value: &[u8], expected: &str) -> Self {
        Self(format!("Bad value \"{}\" for {name}: expected {expected}.", Shown(value)))
    }
}

/// A client's text, cut short and with everything escaped that could be taken for markup.
pub(super) struct Shown<'a>(pub &'a [u8]);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = String::new();
        for &byte in self.0 {
            if shown.len() >= SHOWN_BYTES {
                shown.push_str("...");
                break;
            } else if byte.is_ascii_alphanumeric() || b" #$%()*+,-./:;=?[]_{}".contains(&byte) {
                shown.push(char::from(byte));
            } else {
                shown.push_str(percent_encoding::percent_encode_byte(byte));
            }
        }
        f.write_str(&shown)
    }
}
