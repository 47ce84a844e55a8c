//! The shapes of URL that a location can be set to read.

pub(super) mod imgproxy;
mod keenpix;
mod native;
mod next;
pub(super) mod path;

use std::borrow::Cow;
use std::str::FromStr;

use percent_encoding::percent_decode;

use super::draft::Draft;
use super::pairs::{self, Pair};
use super::parameter::Name;
use super::signature::SIGNING_NAMES;
use super::values::Manner;
use super::{Asked, Grammar, Origin, Rejection};

/// A shape of URL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// `/img/shoe.jpg?w=640`
    #[default]
    Native,
    /// `/img/https://example.com/shoe.jpg?project=shop&w=640`
    Keenpix,
    /// `/_next/image?url=%2Fshoe.jpg&w=640&q=75`
    Next,
    /// `/signature/rs:fit:640:0/plain/https://example.com/shoe.jpg`
    Imgproxy,
}

/// A word that names no [`Dialect`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected native, keenpix, next or imgproxy")]
pub struct UnknownDialect;

impl FromStr for Dialect {
    type Err = UnknownDialect;

    fn from_str(word: &str) -> Result<Self, UnknownDialect> {
        match word.to_ascii_lowercase().as_str() {
            "native" => Ok(Self::Native),
            "keenpix" => Ok(Self::Keenpix),
            "next" => Ok(Self::Next),
            "imgproxy" => Ok(Self::Imgproxy),
            _ => Err(UnknownDialect),
        }
    }
}

/// What a URL says besides its options.
pub(super) struct Found {
    pub origin: Origin,
    pub expires: Option<u64>,
    pub version: Vec<u8>,
}

/// What the signature of a query covers besides the query, decoded.
pub(super) struct Named<'a> {
    pub source: Cow<'a, [u8]>,
    /// That of a hosted path.
    pub project: Option<Cow<'a, [u8]>>,
}

impl Dialect {
    /// For a URL that is being signed. If it carries an http(s) source, its location is taken to allow that.
    pub(super) fn named<'a>(self, asked: &Asked<'a>) -> Result<Named<'a>, Rejection> {
        let source = match self {
            Self::Keenpix => return keenpix::named(asked),
            Self::Next => next::only("url", asked.query)?,
            _ => native::remote(asked).unwrap_or_else(|| percent_decode(asked.path).into()),
        };
        Ok(Named { source, project: None })
    }

    pub(super) fn draft(self) -> Draft {
        Draft::new(if self == Self::Keenpix { Manner::Lenient } else { Manner::Strict })
    }

    /// Reads a URL, and unless there is a preset, puts its options in `draft`.
    pub(super) fn read(
        self,
        grammar: &Grammar,
        asked: &Asked<'_>,
        draft: &mut Draft,
    ) -> Result<Found, Rejection> {
        let found = match self {
            Self::Native => return native::read(grammar, asked, draft),
            Self::Keenpix => keenpix::read(grammar, asked, draft),
            Self::Next => next::read(grammar, asked, draft),
            Self::Imgproxy => imgproxy::read(grammar, asked, draft),
        };
        // The author of a URL that names no format cannot have chosen `q` for AVIF's scale.
        draft.options.common_scale = draft.options.negotiates();
        found
    }
}

impl Grammar {
    /// The option that a name in the query stands for.
    #[inline]
    pub(super) fn option_named(&self, name: &[u8]) -> Option<Name> {
        let option =
            if self.dialect == Dialect::Native { Name::in_any_case(name) } else { Name::exactly(name) };
        option.filter(|_| !self.source_params.lists(name))
    }

    /// Whether a parameter is the signature's, and so not the origin's.
    fn signs_with(&self, pair: &Pair<'_>) -> bool {
        !self.keys.is_empty() && SIGNING_NAMES.contains(&&*pair.name)
    }

    /// A signature does not cover order or escaping, so under one, neither may reach origin or cache key.
    fn as_signed(&self, query: Vec<u8>) -> Vec<u8> {
        if self.keys.is_empty() { query } else { pairs::canonical(&query) }
    }
}
