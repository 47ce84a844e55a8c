//! The name of a result in a store. Stored objects are found by it, so it must not change.

use std::fmt::Write;

use sha2::{Digest, Sha256};

const RESULTS: &str = "results/";

/// Servers that keep objects as files allow 255 bytes between slashes.
const MAX_SOURCE_BYTES: usize = 200;

/// `results/SOURCE/DIGEST`. The source's path is there so that a purge can list what it should remove.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(pub(crate) String);

impl Name {
    /// Of the result with this cache `key`.
    pub fn new(source: &str, key: &str) -> Self {
        Self(format!("{}{}", Self::start(source, false), hex::encode(&Sha256::digest(key)[..20])))
    }

    /// What the names of a source's results start with, or those of all sources whose paths start so.
    pub fn start(source: &str, is_prefix: bool) -> String {
        let mut start = String::from(RESULTS);
        for byte in source.bytes() {
            match byte {
                _ if start.len() >= RESULTS.len() + MAX_SOURCE_BYTES => break,
                b'/' if start.ends_with('/') => {}
                b'.' if !start.ends_with('/') => start.push('.'),
                b'/' | b'-' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => start.push(byte.into()),
                _ => write!(start, "_{byte:02X}").expect("a String takes any text"),
            }
        }
        if !is_prefix && !start.ends_with('/') {
            start.push('/');
        }
        start
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_as_documented() {
        let wanted = "results/origin_3A80/a_20b/_2E./x.jpg/ba7816bf8f01cfea414140de5dae2223b00361a3";
        assert_eq!(Name::new("origin:80//a b/../x.jpg", "abc").0, wanted);
    }

    #[test]
    fn any_name_is_tame_and_under_each_start_of_its_source() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut source: Vec<char> = (0..random.usize(..300))
                .map(|_| random.choice(['/', '.', 'a', '_', '*', '\n', '写']).unwrap())
                .collect();
            let name = Name::new(&String::from_iter(&source), "key").0;
            assert!(
                name.split('/').all(|part| (1..=255).contains(&part.len()) && !part.starts_with('.')),
                "{name}"
            );
            assert!(
                name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte)),
                "{name}"
            );
            source.truncate(random.usize(..=source.len()));
            assert!(name.starts_with(&Name::start(&String::from_iter(source), true)), "{name}");
        }
    }
}
