//! Which entries a purge is for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::entry::{Alias, Entry, Kind, Realm};
use super::pattern::Pattern;
use super::target::Narrowing;

/// An image's source, or all under a prefix. The order of the fields lets a set of them be searched by path.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub is_prefix: bool,
    /// Decoded.
    pub path: String,
    /// The host that it was asked of. `None` is any.
    pub host: Option<String>,
    pub realm: Realm,
    pub narrowing: Narrowing,
}

impl Place {
    pub fn under(host: Option<String>, realm: Realm, start: &str) -> Self {
        Self { is_prefix: true, path: start.into(), host, realm, narrowing: Narrowing::default() }
    }

    /// The rest of the path of `alias`, if that lies here.
    fn rest_of<'a>(&self, entry: &Entry, alias: &'a Alias) -> Option<&'a str> {
        let rest = alias.path.strip_prefix(&self.path).filter(|rest| self.is_prefix || rest.is_empty())?;
        let fits =
            self.realm.includes(&alias.realm) && self.host.as_ref().is_none_or(|host| *host == entry.host);
        (fits && self.narrowing.admits(&alias.query)).then_some(rest)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Selector {
    /// For a soft purge, the seconds over which the copies expire.
    pub soft: Option<u64>,
    pub takes_all: bool,
    /// Whether it leaves all but images' results alone.
    pub only_results: bool,
    pub places: BTreeSet<Place>,
    pub patterns: BTreeSet<Pattern>,
    /// The patterns by their telltales, as of the first match. One URL may have one for each of hundreds of servers.
    #[serde(skip)]
    pub(super) index: OnceLock<BTreeMap<String, Vec<Pattern>>>,
}

impl Selector {
    /// Its form in the shared stores, where other releases will read it.
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a selector is plain data")
    }

    /// A purge that is lost or cannot be read is taken for one of everything.
    pub fn from_bytes(bytes: Option<&[u8]>) -> Self {
        bytes
            .and_then(|bytes| serde_json::from_slice(bytes).ok())
            .unwrap_or(Self { takes_all: true, ..Self::default() })
    }

    /// The [source paths](Entry::source_path) that it is known to cover, and whether each is a prefix.
    pub fn source_paths(&self) -> Vec<(String, bool)> {
        let paths = self
            .places
            .iter()
            .filter_map(|place| Some((place.realm.qualified(&place.path)?, place.is_prefix)));
        paths.chain(self.takes_all.then(|| (String::new(), true))).collect()
    }

    pub fn matches(&self, entry: &Entry) -> bool {
        match entry.kind {
            Kind::Source | Kind::Other if self.only_results => false,
            _ if self.takes_all => true,
            Kind::Other => self.likely_patterns(entry).any(|pattern| pattern.matches(entry)),
            Kind::Source | Kind::Result => entry.aliases.iter().any(|alias| self.covers(entry, alias)),
        }
    }

    /// Where the source of a result that it matches is, if it does not know that. A `proxy_pass` may depend on
    /// more of a request than its URL, and such a source would bring the old picture back.
    pub fn lessons(&self, entry: &Entry) -> Vec<Place> {
        let origins = || entry.aliases.iter().filter(|alias| matches!(alias.realm, Realm::Origin(_)));
        if self.takes_all || entry.kind != Kind::Result || origins().any(|alias| self.covers(entry, alias)) {
            return Vec::new();
        }
        let public = entry.aliases.iter().filter(|alias| alias.realm == Realm::Public);
        let mut rests = public.flat_map(|alias| self.near(alias).filter_map(|it| it.rest_of(entry, alias)));
        let Some(rest) = rests.next() else { return Vec::new() };
        let place = |alias: &Alias| {
            let start = alias.path.strip_suffix(rest).filter(|_| !rest.is_empty());
            Place {
                host: Some(entry.host.clone()),
                realm: alias.realm.clone(),
                path: start.unwrap_or(&alias.path).into(),
                is_prefix: start.is_some(),
                narrowing: Narrowing::by(if start.is_some() { "" } else { &alias.query }),
            }
        };
        origins().map(place).collect()
    }

    fn likely_patterns(&self, entry: &Entry) -> impl Iterator<Item = &Pattern> {
        let index = self.index.get_or_init(|| {
            let mut index = BTreeMap::<_, Vec<_>>::new();
            self.patterns
                .iter()
                .for_each(|it| index.entry(it.telltale().into()).or_default().push(it.clone()));
            index
        });
        let is_in_key = |text: &str| entry.key.contains(text) || entry.decoded_key().contains(text);
        index.iter().filter(move |(telltale, _)| is_in_key(telltale)).flat_map(|(_, patterns)| patterns)
    }

    fn covers(&self, entry: &Entry, alias: &Alias) -> bool {
        self.near(alias).any(|place| place.rest_of(entry, alias).is_some())
    }

    /// The places with the path of `alias`, and the prefixes.
    fn near(&self, alias: &Alias) -> impl Iterator<Item = &Place> {
        let first = |is_prefix, path| Place { is_prefix, ..Place::under(None, Realm::Public, path) };
        let exact = self.places.range(first(false, &alias.path)..);
        exact
            .take_while(|it| !it.is_prefix && it.path == alias.path)
            .chain(self.places.range(first(true, "")..))
    }

    /// As `soft`, for one entry. A slice is removed instead: stale ones would be mixed with those of a new file.
    pub fn softness(&self, entry: &Entry) -> Option<u64> {
        self.soft.filter(|_| !entry.is_slice())
    }
}
