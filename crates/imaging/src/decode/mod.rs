//! Opens a source by its bytes: first the header, so that limits apply, and then the pixels.

mod jpeg;
mod packed;
mod sniff;

use crate::Error;
use crate::geometry::{Orientation, Size};
use crate::raster::Raster;
use sniff::Kind;

/// A file whose header has been read.
pub(crate) struct Source<'a> {
    pub header: Header,
    pub pixels: Box<dyn Pixels + 'a>,
}

pub(crate) struct Header {
    /// As stored, before `orientation`.
    pub size: Size,
    pub orientation: Orientation,
    pub icc: Option<Vec<u8>>,
    /// Whether the format is one that is chosen to keep edges exact.
    pub lossless: bool,
}

/// The rest of a file, not yet decoded.
pub(crate) trait Pixels {
    /// Decodes the picture, or the first frame of an animation.
    ///
    /// It will be made `shrink` times smaller, which a decoder may use to do less.
    fn decode(self: Box<Self>, shrink: f64) -> Result<Decoded, Error>;
}

/// Pixels as the file stores them. There is an alpha plane only if some pixel is not opaque.
pub(crate) struct Decoded {
    pub raster: Raster,
    /// One for each colour plane.
    pub scales: Vec<Scale>,
}

/// Samples of a plane for each pixel of the source, across and down.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    pub x: f64,
    pub y: f64,
}

impl<'a> Source<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self, Error> {
        match sniff::sniff(bytes).map_err(Error::Unsupported)? {
            Kind::Jpeg => jpeg::open(bytes),
            Kind::Png => packed::open_png(bytes),
            Kind::Webp => packed::open_webp(bytes),
            Kind::Gif => packed::open_gif(bytes),
        }
    }
}

/// What precedes EXIF data in a JPEG. Some writers leave it in a PNG or WebP too.
const EXIF_PREFIX: &[u8] = b"Exif\0\0";

/// EXIF that is missing or damaged leaves the picture as it is stored.
fn orientation(exif: Option<&[u8]>) -> Orientation {
    exif.map(|exif| exif.strip_prefix(EXIF_PREFIX).unwrap_or(exif))
        .and_then(image::metadata::Orientation::from_exif_chunk)
        .map_or_else(Orientation::default, |tag| Orientation::from_exif(tag.to_exif()))
}
