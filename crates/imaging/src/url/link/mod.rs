//! Writes URLs: changes what one asks for, and signs it.

mod path;
mod query;

use std::fmt;

use self::path::PathLink;
use self::query::QueryLink;
use super::draft::Draft;
use super::values::{MAX_CROP, MAX_SIDE};
use super::{Dialect, Rejection, SigningKey};
use crate::Format;

/// The source's parameter that [`Link::with_version`] adds.
const VERSION: &str = "coldgate-version";

/// The length of a whole signature in base64url.
const SIGNATURE_LENGTH: usize = 43;

/// The path and query of an image URL, escaped. A change spoils its signature, so sign it last.
#[derive(Clone, Debug)]
pub struct Link {
    dialect: Dialect,
    shape: Shape,
}

#[derive(Clone, Debug)]
enum Shape {
    Query(QueryLink),
    Path(PathLink),
}

impl Link {
    /// `prefix` is the name of the URL's location, or empty if that is not known.
    pub fn new(dialect: Dialect, prefix: &str, target: &str) -> Result<Self, Rejection> {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let shape = match dialect {
            Dialect::Imgproxy => Shape::Path(PathLink::new(prefix, path)?),
            _ => Shape::Query(QueryLink::new(dialect, prefix, path, query)),
        };
        Ok(Self { dialect, shape })
    }

    /// Text that is the same for all sizes and formats of one source.
    pub fn source(&self) -> String {
        match &self.shape {
            Shape::Query(link) => link.source(),
            Shape::Path(link) => link.source(),
        }
    }

    /// In pixels of the result.
    pub fn width(&self) -> Option<u32> {
        let draft = self.draft();
        draft.sides()[0].map(|width| (width * draft.dpr.unwrap_or(1.0)).round() as u32)
    }

    /// Whether it asks for a size or a format, as the URL of a page would not.
    pub fn asks_for_picture(&self) -> bool {
        let draft = self.draft();
        let has_picture = draft.width.or(draft.height).is_some() || draft.options.format.is_some();
        has_picture || draft.auto_width || self.dialect == Dialect::Imgproxy
    }

    /// Whether the format is left to `Accept`.
    pub fn negotiates(&self) -> bool {
        self.draft().options.negotiates()
    }

    /// Whether it has an `exp`.
    pub fn expires(&self) -> bool {
        match &self.shape {
            Shape::Query(link) => link.expires(),
            Shape::Path(link) => link.expires(),
        }
    }

    /// Whether it has what looks like a whole signature. An origin may have a `sig` of its own.
    pub fn is_signed(&self) -> bool {
        match &self.shape {
            Shape::Query(link) => link.is_signed(),
            Shape::Path(link) => link.is_signed(),
        }
    }

    /// The same at another width. If it names both sides, the height follows.
    #[must_use]
    pub fn with_width(&self, width: u32) -> Self {
        let mut link = self.clone();
        if let [Some(old), Some(height)] = self.draft().sides() {
            let height = (height * f64::from(width) / old).round() as u32;
            link.set("h", height.clamp(1, MAX_SIDE));
        }
        link.set("w", width);
        link
    }

    /// The same in one format, whatever `Accept` says.
    #[must_use]
    pub fn with_format(&self, format: Format) -> Self {
        let mut link = self.clone();
        link.set(if self.dialect == Dialect::Imgproxy { "f" } else { "fmt" }, format);
        link
    }

    /// The longest side that a crop may have.
    pub fn largest_crop(&self) -> u32 {
        if self.dialect == Dialect::Keenpix { 5000 } else { MAX_CROP as u32 }
    }

    /// The same from the source's top left corner. A crop of its own wins over this one.
    #[must_use]
    pub fn with_crop(&self, width: u32, height: u32) -> Self {
        let mut link = self.clone();
        match &mut link.shape {
            Shape::Query(link) => link.push("crop", format_args!("0,0,{width},{height}")),
            Shape::Path(link) => link.set_default(format!("c:{width}:{height}:nowe")),
        }
        link
    }

    /// The same from a source that is fetched again.
    #[must_use]
    pub fn with_version(&self, version: u64) -> Self {
        let mut link = self.clone();
        match &mut link.shape {
            Shape::Query(link) => link.add_to_source(VERSION, version),
            Shape::Path(link) => link.set("cb", version),
        }
        link
    }

    /// Signs it. `id` and `expires`, in Unix seconds, replace the URL's own.
    pub fn signed(
        &self,
        key: &SigningKey,
        id: Option<&str>,
        expires: Option<u64>,
    ) -> Result<Self, Rejection> {
        let mut link = self.clone();
        expires.into_iter().for_each(|time| link.set("exp", time));
        match &mut link.shape {
            Shape::Query(link) => link.sign(key, id)?,
            Shape::Path(link) => link.sign(key),
        }
        Ok(link)
    }

    fn set(&mut self, name: &str, value: impl fmt::Display) {
        match &mut self.shape {
            Shape::Query(link) => link.set(name, value),
            Shape::Path(link) => link.set(name, value),
        }
    }

    /// The options that can be read.
    fn draft(&self) -> Draft {
        let mut draft = self.dialect.draft();
        match &self.shape {
            Shape::Query(link) => link.skim(&mut draft),
            Shape::Path(link) => link.skim(&mut draft),
        }
        draft
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.shape {
            Shape::Query(link) => link.fmt(f),
            Shape::Path(link) => link.fmt(f),
        }
    }
}

/// A part of a `str` that was cut at ASCII characters.
fn text(part: &[u8]) -> String {
    String::from_utf8_lossy(part).into_owned()
}
