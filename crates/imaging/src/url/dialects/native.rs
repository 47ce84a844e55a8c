//! coldgate's own URLs: the source's path, and options in the query.

use std::borrow::Cow;

use percent_encoding::percent_decode;

use super::Found;
use super::path::{Carried, after_img};
use crate::url::draft::Draft;
use crate::url::pairs::pairs;
use crate::url::source::is_http;
use crate::url::{Asked, Grammar, Origin, Rejection, query, signature};

pub fn read(grammar: &Grammar, asked: &Asked<'_>, draft: &mut Draft) -> Result<Found, Rejection> {
    let carried = match grammar.hosts.is_empty() {
        true => None,
        false => Carried::new(after_img(asked), asked.query).filter(|carried| is_http(&carried.source)),
    };
    let expires = match &carried {
        _ if grammar.keys.is_empty() => None,
        Some(carried) => signature::check_query(grammar, asked, &carried.source, None)?,
        None => signature::check_query(grammar, asked, &Cow::from(percent_decode(asked.path)), None)?,
    };

    let url_is_source = carried.as_ref().is_some_and(|carried| carried.is_in_query);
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
        Some(carried) => Origin::carried(grammar, &carried.source, &query)?,
        None => Origin::Own { query },
    };
    outcome.map(|()| Found { origin, expires, version: Vec::new() })
}
