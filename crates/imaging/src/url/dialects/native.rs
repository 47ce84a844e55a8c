//! coldgate's own URLs: the source's path, and options in the query.

use std::borrow::Cow;

use percent_encoding::percent_decode;

use super::Found;
use super::path::{after_img, carried};
use crate::url::draft::Draft;
use crate::url::pairs::pairs;
use crate::url::source::is_http;
use crate::url::{Asked, Grammar, Origin, Rejection, query, signature};

pub fn read(grammar: &Grammar, asked: &Asked<'_>, draft: &mut Draft) -> Result<Found, Rejection> {
    let carried = if grammar.hosts.is_empty() { None } else { remote(asked) };
    let expires = match &carried {
        _ if grammar.keys.is_empty() => None,
        Some(source) => signature::check_query(grammar, asked, source, None)?,
        None => signature::check_query(grammar, asked, &Cow::from(percent_decode(asked.path)), None)?,
    };

    // A signature does not cover whether the path repeats `url`, so that must make no difference.
    let url_is_source = carried
        .as_ref()
        .is_some_and(|source| pairs(asked.query).any(|pair| pair.is("url") && pair.value() == *source));
    let mut rest = Vec::new();
    let mut outcome = Ok(());
    for pair in pairs(asked.query) {
        if let Some(name) = grammar.option_named(&pair.name) {
            if asked.preset.is_none() && outcome.is_ok() {
                outcome = grammar
                    .params
                    .check(name)
                    .and_then(|()| Ok(query::set(draft, name, &pair, asked.query)?));
            }
        } else if grammar.source_params.passes(&pair.name)
            && !(grammar.signs_with(&pair) || (url_is_source && pair.is("url")))
        {
            pair.append_to(&mut rest);
        }
    }
    let query = grammar.as_signed(rest);
    let origin = match carried {
        Some(source) => Origin::carried(grammar, &source, &query)?,
        None => Origin::Own { query },
    };
    outcome.map(|()| Found { origin, expires, version: Vec::new() })
}

/// The http(s) source that the URL carries, decoded.
pub fn remote<'a>(asked: &Asked<'a>) -> Option<Cow<'a, [u8]>> {
    carried(after_img(asked), asked.query).filter(|source| is_http(source))
}
