//! Reads options from a query string in native syntax.

use std::borrow::Cow;

use super::BadParameter;
use super::draft::Draft;
use super::pairs::{Pair, pairs};
use super::parameter::{Name, Parameter};
use super::values;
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
        let mut draft = Draft::default();
        let mut rest = Vec::new();
        for pair in pairs(raw_query) {
            match Name::in_any_case(&pair.name) {
                Some(name) => set(&mut draft, name, &pair, raw_query)?,
                None => pair.append_to(&mut rest),
            }
        }
        draft.finish(&[])?;
        Ok(Self { options: draft.options, rest })
    }
}

/// Takes one option of a client's `query`.
pub(super) fn set(draft: &mut Draft, name: Name, pair: &Pair<'_>, query: &[u8]) -> Result<(), BadParameter> {
    let value = pair.value();
    // A browser takes the `#` of `bg=#fff` for a fragment, and sends nothing from there on.
    let is_colour = matches!(name.parameter, Parameter::Background | Parameter::Tint);
    if is_colour && value.trim_ascii().is_empty() && pair.ends(query) {
        return Err(BadParameter::new(name.text, b"", values::COLOUR));
    }
    draft.set(name, &value)
}

/// Reads an operator's options. A variable in them may be empty, or `-` for a side that is left free.
pub(super) fn preset(preset: &[u8]) -> Result<Draft, BadParameter> {
    let mut draft = Draft::default();
    for pair in pairs(preset) {
        let Some(name) = Name::in_any_case(&pair.name) else { continue };
        let mut value = pair.value();
        if matches!(name.parameter, Parameter::Width | Parameter::Height | Parameter::Resize) {
            let sides = value.split(|byte| b"xX,".contains(byte));
            if sides.clone().any(|side| side == b"-") {
                value = sides
                    .map(|side| if side == b"-" { b"" } else { side })
                    .collect::<Vec<_>>()
                    .join(&b'x')
                    .into();
            }
        }
        // `flip` switches on, but not `flip=$unset`.
        if !(value.is_empty() && pair.raw.contains(&b'=')) {
            draft.set(name, &value)?;
        }
    }
    Ok(draft)
}

/// The first name in `query` that is no option's.
pub(super) fn first_unknown(query: &[u8]) -> Option<Cow<'_, [u8]>> {
    pairs(query).map(|pair| pair.name).find(|name| Name::in_any_case(name).is_none())
}
