//! A source on its way to the pool, whose thread reads it so that a slow disk does not hold up the event loop.

use std::borrow::Cow;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use flate2::bufread::MultiGzDecoder;

use super::lifetime::Lifetime;
use super::problem::Problem;
use crate::nginx::Extent;

pub enum Bytes {
    Memory(Vec<u8>),
    /// In the cache, or under `root`.
    File(Extent),
}

pub struct Source {
    pub bytes: Bytes,
    /// Its Content-Encoding, in lower case. Empty if it has none.
    pub encoding: String,
    pub lifetime: Lifetime,
    /// False if only the closing of a connection ended it, so that it may have been cut off unnoticed.
    pub is_whole: bool,
}

/// A problem, and what to log of it.
pub type Trouble = (Problem, String);

impl Source {
    /// The image file, of at most `max_bytes`.
    pub fn load(&self, max_bytes: u64) -> Result<Cow<'_, [u8]>, Trouble> {
        let too_large = || (Problem::too_large(max_bytes), String::new());
        let bytes = match &self.bytes {
            Bytes::Memory(bytes) => Cow::Borrowed(&bytes[..]),
            Bytes::File(extent) if extent.range.end - extent.range.start > max_bytes => {
                return Err(too_large());
            }
            Bytes::File(extent) => {
                read(extent).map_err(|error| (Problem::unreadable(), error.to_string()))?.into()
            }
        };
        if !self.is_gzipped() {
            return Ok(bytes);
        }
        let mut inflated = Vec::new();
        match MultiGzDecoder::new(&*bytes).take(max_bytes + 1).read_to_end(&mut inflated) {
            Ok(len) if len as u64 > max_bytes => Err(too_large()),
            Ok(_) => Ok(inflated.into()),
            Err(error) => Err((
                Problem::new(422, "The source image is broken or cut off."),
                format!("Content-Encoding \"gzip\": {error}"),
            )),
        }
    }

    /// An encoding that `load` leaves on. Like a browser, it ignores one that may be a slip in a bucket's metadata.
    pub fn unknown_encoding(&self) -> Option<&str> {
        Some(&*self.encoding).filter(|name| !self.is_gzipped() && !["", "identity"].contains(name))
    }

    fn is_gzipped(&self) -> bool {
        self.encoding.split(',').any(|name| ["gzip", "x-gzip"].contains(&name.trim()))
    }
}

pub fn read(Extent { file, range }: &Extent) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.read_exact_at(&mut bytes, range.start)?;
    Ok(bytes)
}
