//! From a request to what it asks for, by the rules of one location.

use super::dialects::Found;
use super::hints::Hints;
use super::{Dialect, Hosts, Origin, Params, Rejection, SigningKey, SourceParams, query};
use crate::Options;

/// How one location reads its URLs.
#[derive(Clone, Debug, Default)]
pub struct Grammar {
    /// The shape of the URLs.
    pub dialect: Dialect,
    /// Sorted; empty is unset. A width is rounded up to one of these, or down to the last.
    pub widths: Vec<u32>,
    /// The options that a URL may use.
    pub params: Params,
    /// The other parameters that go to the origin.
    pub source_params: SourceParams,
    /// If there are any, every URL must be signed with one.
    pub keys: Vec<SigningKey>,
    /// The hosts that a URL may take its source from.
    pub hosts: Hosts,
}

/// The parts of a request that decide its picture.
#[derive(Clone, Copy)]
pub struct Asked<'a> {
    /// As it came over the wire, without the query.
    pub path: &'a [u8],
    /// The name of a prefix or exact location, else empty. The path may spell it differently, or lack it.
    pub prefix: &'a [u8],
    /// What follows `?`, as it came over the wire.
    pub query: &'a [u8],
    /// Options in native syntax that replace those of the URL.
    pub preset: Option<&'a [u8]>,
    /// Gives a request header's value, whatever the case of its name.
    pub header: &'a dyn Fn(&str) -> Option<&'a [u8]>,
    /// In Unix seconds.
    pub now: u64,
}

/// What a request asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    /// Normalised.
    pub options: Options,
    /// Where the source is.
    pub origin: Origin,
    /// The client hints that were consulted, whether or not the request has them.
    pub vary: Vec<&'static str>,
    /// The density that a hint gave to `dpr=auto`.
    pub content_dpr: Option<f32>,
    /// When the URL expires, in Unix seconds. With the leeway for clocks, that can be just past.
    pub expires: Option<u64>,
    /// imgproxy's cache buster, which belongs in the keys of source and result. Else empty.
    pub version: Vec<u8>,
}

impl Grammar {
    /// Checks the signature, then the source, then reads the options.
    pub fn read(&self, asked: &Asked<'_>) -> Result<Reading, Rejection> {
        let mut draft = self.dialect.draft();
        let Found { origin, expires, version } = self.dialect.read(self, asked, &mut draft)?;
        if let Some(preset) = asked.preset {
            draft = query::preset(preset)?;
        }
        let Hints { vary, content_dpr } = Hints::apply(&mut draft, asked);
        draft.finish(&self.widths)?;
        Ok(Reading { options: draft.options, origin, vary, content_dpr, expires, version })
    }

    /// Finds the mistakes in a preset that has no variables, so that they show before any request.
    pub fn check_preset(preset: &[u8]) -> Result<(), String> {
        if let Some(name) = query::first_unknown(preset) {
            return Err(format!("\"{}\" is not an image option", String::from_utf8_lossy(&name)));
        }
        query::preset(preset).and_then(|mut draft| draft.finish(&[])).map_err(|bad| bad.to_string())
    }
}
