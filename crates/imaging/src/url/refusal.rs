//! Why a URL is refused, in words that are safe to send back.

use std::fmt;

/// How much of a client's text a message shows, in bytes after escaping.
const SHOWN_BYTES: usize = 32;

/// A value that cannot be used. Its text names the parameter, and is safe to send to a client.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("Bad value \"{shown}\" for {name}: expected {expected}.")]
pub struct BadParameter {
    name: &'static str,
    shown: String,
    expected: &'static str,
}

impl BadParameter {
    pub(super) fn new(name: &'static str, value: &[u8], expected: &'static str) -> Self {
        Self { name, shown: Shown(value).to_string(), expected }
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
