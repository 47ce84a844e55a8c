//! A prefix is asked about with a made-up file name after it, and whatever comes of that is cut at the name.

use percent_encoding::percent_decode_str;

use super::sites::Site;
use crate::nginx::Question;
use crate::purge::target::{Target, merged};

pub const MARK: &str = "coldgate-purge-mark";
const EXTENSION: &str = "jpg";

/// The path to ask about.
pub struct Posed<'t> {
    target: &'t Target,
    /// Decoded.
    pub path: Vec<u8>,
    pub escaped: String,
}

impl<'t> Posed<'t> {
    pub fn new(target: &'t Target) -> Self {
        let name = if target.is_prefix { format!("{MARK}.{EXTENSION}") } else { String::new() };
        let escaped = format!("{}{name}", target.escaped);
        let mut path: Vec<u8> = percent_decode_str(&escaped).collect();
        path.dedup_by(|one, other| *one == b'/' && *other == b'/');
        Self { target, path, escaped }
    }

    pub fn question(&self, site: &Site) -> Question<'_> {
        let (args, host) = (self.target.query.as_bytes(), self.target.host.as_deref().map(str::as_bytes));
        Question { path: &self.path, escaped: self.escaped.as_bytes(), args, host, server: Some(site.block) }
    }
}

/// What a probe's path has become, without what was added to a prefix.
pub fn cut(target: &Target, path: &str) -> Option<String> {
    Some(merged(if target.is_prefix { path.split_once(MARK)?.0 } else { path }))
}

/// Whether the made-up name has come through, with no part of it moved to the front.
pub fn keeps_mark(target: &Target, path: &str) -> bool {
    let count = |text: &str| text.matches(EXTENSION).count();
    path.split_once(MARK).is_some_and(|(before, _)| count(before) <= count(&target.escaped))
}
