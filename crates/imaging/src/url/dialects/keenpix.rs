//! Keenpix's URLs: the native options, read leniently, and a source in the path or in `url`.

use std::borrow::Cow;

use percent_encoding::percent_decode;

use super::path::{after_img, carried, first_segment};
use super::{Found, Named};
use crate::options::Rgba;
use crate::url::draft::Draft;
use crate::url::pairs::pairs;
use crate::url::parameter::Parameter;
use crate::url::{Asked, Grammar, Origin, Rejection, signature};

/// Keenpix writes these. To answer with another format would mislead whoever asks for one.
const UNWRITTEN_FORMATS: [&[u8]; 3] = [b"heif", b"tiff", b"svg"];

pub fn read(grammar: &Grammar, asked: &Asked<'_>, draft: &mut Draft) -> Result<Found, Rejection> {
    let Named { source, project } = named(asked)?;
    let expires = signature::check_query(grammar, asked, &source, project.as_deref())?;

    let mut listed = Vec::new();
    for pair in
        pairs(asked.query).filter(|pair| grammar.source_params.lists(&pair.name) && !grammar.signs_with(pair))
    {
        pair.append_to(&mut listed);
    }
    let listed = grammar.as_signed(listed);
    // A signature covers whether there is a `url`, but not whether the path wins over it.
    let origin = match pairs(asked.query).any(|pair| pair.is("url")) {
        true => Origin::carried(grammar, &source, &listed)?,
        false => Origin::carried_in_path(grammar, &source, &listed)?,
    };
    if asked.preset.is_none() {
        read_options(grammar, asked.query, draft)?;
    }
    Ok(Found { origin, expires, version: Vec::new() })
}

pub fn named<'a>(asked: &Asked<'a>) -> Result<Named<'a>, Rejection> {
    let (project, rest) = match hosted(asked.path) {
        Some((project, rest)) => (Some(Cow::from(percent_decode(project))), rest),
        None => (None, after_img(asked)),
    };
    Ok(Named { source: carried(rest, asked.query).ok_or_else(Rejection::no_source)?, project })
}

/// The project and the rest of `/p/<ID>/img/...`.
fn hosted(path: &[u8]) -> Option<(&[u8], &[u8])> {
    let (b"p", rest) = first_segment(path) else { return None };
    let (project, rest) = first_segment(rest);
    let (b"img", rest) = first_segment(rest) else { return None };
    Some((project, rest))
}

fn read_options(grammar: &Grammar, query: &[u8], draft: &mut Draft) -> Result<(), Rejection> {
    draft.options.still = true;
    let mut options: Vec<_> =
        pairs(query).filter_map(|pair| Some((grammar.option_named(&pair.name)?, pair.value()))).collect();
    // A name wins over its alias wherever the two stand.
    options.sort_by_key(|(name, _)| name.rank);
    for (name, value) in options {
        grammar.params.check(name)?;
        match draft.set(name, &value) {
            Err(bad) if name.parameter == Parameter::Format && UNWRITTEN_FORMATS.contains(&&*value) => {
                return Err(bad.into());
            }
            _ => {}
        }
    }
    // Whoever wrote `flatten` alone saw black, and kept the URL.
    if draft.options.edits.flatten {
        draft.options.background = Rgba { rgb: [0; 3], alpha: 255 };
    }
    Ok(())
}
