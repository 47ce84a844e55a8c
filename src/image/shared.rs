//! A result as an object in a shared store, and back.

use coldgate_admission::CacheControl;
use coldgate_store::{Object, Stamp};

use super::lifetime::Lifetime;
use super::response::{Made, Previous, SOURCE_HEADER};
use super::source::Bytes;

impl Made {
    /// `None` for one that is private, or a makeshift.
    pub fn to_object(&self, key: &str, stamp: Stamp) -> Option<Object> {
        let headers = [
            ("Content-Type", self.media_type.clone()),
            ("Cache-Control", self.lifetime.cache_control.to_string()),
            (SOURCE_HEADER, format!("{:032x}", self.source?)),
        ];
        let headers = headers.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Some(Object {
            key: key.into(),
            expires: self.lifetime.until?,
            stamp,
            headers,
            body: self.bytes.clone(),
        })
    }

    /// Whether [`Self::from_object`] takes it.
    pub fn is_readable(object: &Object) -> bool {
        Self::without_body(object).is_some()
    }

    pub fn from_object(object: Object) -> Option<Self> {
        Self::without_body(&object).map(|made| Self { bytes: object.body, ..made })
    }

    pub fn into_previous(self) -> Option<Previous> {
        Some(Previous { media_type: self.media_type, body: Bytes::Memory(self.bytes), source: self.source? })
    }

    /// No header is passed on as it was stored, so whoever can write to a store still cannot serve a page.
    fn without_body(object: &Object) -> Option<Self> {
        let header = |name| object.headers.get(name);
        let media_type =
            header("Content-Type").filter(|stored| coldgate_imaging::Picture::may_be(stored))?.clone();
        let cache_control = CacheControl::parse([header("Cache-Control")?.as_bytes()]);
        let source = Some(u128::from_str_radix(header(SOURCE_HEADER)?, 16).ok()?);
        Some(Self {
            media_type,
            bytes: Vec::new(),
            lifetime: Lifetime { until: Some(object.expires), cache_control },
            source,
        })
    }
}
