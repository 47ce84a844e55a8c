//! A URL whose options are in its query.

use std::fmt;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{SIGNATURE_LENGTH, text};
use crate::url::dialects::Named;
use crate::url::draft::Draft;
use crate::url::pairs::{Pair, pairs};
use crate::url::parameter::Name;
use crate::url::signature::{self, SIGNING_NAMES};
use crate::url::{Asked, Dialect, Grammar, Rejection, SigningKey};

#[derive(Clone, Debug)]
pub struct QueryLink {
    dialect: Dialect,
    prefix: String,
    path: String,
    pairs: Vec<String>,
}

impl QueryLink {
    pub fn new(dialect: Dialect, prefix: &str, path: &str, query: &str) -> Self {
        let pairs = pairs(query.as_bytes()).map(|pair| text(pair.raw)).collect();
        Self { dialect, prefix: prefix.into(), path: path.into(), pairs }
    }

    pub fn source(&self) -> String {
        let is_sources =
            |pair: &Pair<'_>| self.option(pair).is_none() && !SIGNING_NAMES.contains(&&*pair.name);
        self.read().filter(is_sources).fold(self.path.clone(), |source, pair| source + "&" + &text(pair.raw))
    }

    pub fn skim(&self, draft: &mut Draft) {
        for pair in self.read() {
            let _ = self.option(&pair).map(|name| draft.set(name, &pair.value()));
        }
    }

    pub fn is_signed(&self) -> bool {
        self.read().any(|pair| pair.is("sig") && pair.value().len() == SIGNATURE_LENGTH)
    }

    pub fn expires(&self) -> bool {
        self.read().any(|pair| pair.is("exp"))
    }

    /// Replaces a parameter where it stands, since a cache in front may key on the URL's text.
    pub fn set(&mut self, name: &str, value: impl fmt::Display) {
        let is_named =
            |pair: &Pair<'_>| pair.is(name) || self.option(pair).is_some_and(|own| own.text == name);
        let places: Vec<_> =
            self.read().enumerate().filter(|(_, pair)| is_named(pair)).map(|(at, _)| at).collect();
        places.iter().rev().for_each(|&at| drop(self.pairs.remove(at)));
        self.pairs.insert(places.first().copied().unwrap_or(self.pairs.len()), format!("{name}={value}"));
    }

    pub fn push(&mut self, name: &str, value: impl fmt::Display) {
        self.pairs.push(format!("{name}={value}"));
    }

    /// Only the native dialect passes its other parameters on. The rest carry the source's whole URL.
    pub fn add_to_source(&mut self, name: &str, value: u64) {
        if self.dialect == Dialect::Native {
            return self.push(name, value);
        }
        let carrier = self.pairs.iter_mut().find(|pair| pair.starts_with("url=")).unwrap_or(&mut self.path);
        let has_query = carrier.contains('?') || carrier.to_ascii_uppercase().contains("%3F");
        *carrier += &format!("{}{name}%3D{value}", if has_query { "%26" } else { "%3F" });
    }

    pub fn sign(&mut self, key: &SigningKey, id: Option<&str>) -> Result<(), Rejection> {
        id.into_iter().for_each(|id| self.set("kid", utf8_percent_encode(id, NON_ALPHANUMERIC)));
        let query = self.pairs.join("&");
        let (path, prefix, query) = (self.path.as_bytes(), self.prefix.as_bytes(), query.as_bytes());
        let asked = Asked { path, prefix, query, preset: None, header: &|_| None, now: 0 };
        let Named { source, project } = self.dialect.named(&asked)?;
        let signature = signature::sign_query(key, self.dialect, query, &source, project.as_deref())?;
        self.set("sig", signature);
        Ok(())
    }

    fn read(&self) -> impl Iterator<Item = Pair<'_>> {
        self.pairs.iter().map(|pair| Pair::new(pair.as_bytes()))
    }

    fn option(&self, pair: &Pair<'_>) -> Option<Name> {
        Grammar { dialect: self.dialect, ..Grammar::default() }.option_named(&pair.name)
    }
}

impl fmt::Display for QueryLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.path, if self.pairs.is_empty() { "" } else { "?" }, self.pairs.join("&"))
    }
}
