//! Reads the native query string.

use super::BadParameter;
use super::draft::Draft;
use super::pairs::pairs;
use super::parameter::Parameter;
use super::values::{self, Manner};
use crate::Options;

/// A query string, split into image options and everything else.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// The image options, normalised.
    pub options: Options,
    /// The other parameters, undecoded and in their order, joined by `&`.
    pub rest: Vec<u8>,
}

impl Query {
    /// Parses the part of a URL after `?`, as it came over the wire.
    ///
    /// The first value of a parameter counts, and an empty one is no value.
    pub fn parse(raw_query: &[u8]) -> Result<Self, BadParameter> {
        let mut draft = Draft::new(Manner::Strict);
        let mut rest = Vec::new();
        for pair in pairs(raw_query) {
            let Some((name, parameter)) = Parameter::named(&pair.name) else {
                pair.append_to(&mut rest);
                continue;
            };
            let value = pair.value();
            // A browser takes the `#` of `bg=#fff` for a fragment, and sends nothing from there on.
            let is_colour = matches!(parameter, Parameter::Background | Parameter::Tint);
            if is_colour && value.trim_ascii().is_empty() && pair.ends(raw_query) {
                return Err(BadParameter::new(name, b"", values::COLOUR));
            }
            draft.set(name, parameter, &value)?;
        }
        Ok(Self { options: draft.finish(&[])?, rest })
    }
}
