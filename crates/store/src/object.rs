//! The stored form of a result, and the envelope that it shares with a purge. What was stored must stay readable.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::Stamp;

/// Of a whole stored object.
pub const MAX_BYTES: usize = 64 << 20;

const VERSION: &str = "coldgate 1";

/// A result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    /// All of the cache key, of which the name has only a digest.
    pub key: String,
    /// The last second in which it is fresh, since 1970.
    pub expires: u64,
    /// What its maker knew of purges.
    #[serde(flatten)]
    pub stamp: Stamp,
    /// Those that cannot be worked out from the body.
    pub headers: BTreeMap<String, String>,
    /// The picture.
    #[serde(skip)]
    pub body: Vec<u8>,
}

impl Object {
    /// Its stored form.
    pub fn to_bytes(&self) -> Vec<u8> {
        seal(&[&serde_json::to_vec(self).expect("it is plain data"), &b"\n"[..], &self.body].concat())
    }

    /// `None` if it is damaged, or of another version.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (head, body) = first_line(unseal(bytes)?)?;
        Some(Self { body: body.into(), ..serde_json::from_slice(head).ok()? })
    }
}

fn heading(content: &[u8]) -> String {
    format!("{VERSION} {:032x}", xxh3_128(content))
}

pub fn seal(content: &[u8]) -> Vec<u8> {
    [heading(content).as_bytes(), b"\n", content].concat()
}

pub fn unseal(bytes: &[u8]) -> Option<&[u8]> {
    first_line(bytes)
        .filter(|(line, content)| *line == heading(content).as_bytes())
        .map(|(_, content)| content)
}

fn first_line(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = bytes.iter().position(|&byte| byte == b'\n')?;
    Some((&bytes[..end], &bytes[end + 1..]))
}
