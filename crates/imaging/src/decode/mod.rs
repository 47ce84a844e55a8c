//! Opens a source by its bytes: first the header, so that limits apply, and then the pixels.

mod avif;
mod bmp;
mod canvas;
mod cicp;
mod gif;
mod jpeg;
mod lzw;
mod png;
mod png_colour;
mod rows;
mod sniff;
mod stoppable;
mod svg;
mod tiff;
mod webp;
mod ycbcr;

use crate::geometry::{Orientation, Size};
use crate::raster::Raster;
use crate::{Error, Format, Stop};
pub(crate) use rows::reduction;
use sniff::Kind;
pub(crate) use svg::is_svg;

/// A file whose header has been read.
pub(crate) struct Source<'a> {
    pub header: Header,
    /// The file's format, if a result can have it too.
    pub format: Option<Format>,
    pub animation: Option<Animation>,
    pub pixels: Box<dyn Pixels + 'a>,
}

pub(crate) struct Header {
    /// As stored, before `orientation`.
    pub size: Size,
    pub orientation: Orientation,
    pub icc: Option<Vec<u8>>,
    /// Whether the format is one that is chosen to keep edges exact.
    pub lossless: bool,
    pub may_have_alpha: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Animation {
    /// At least 2.
    pub frames: u32,
    /// How often it runs. 0 is for ever.
    pub plays: u32,
}

impl Animation {
    fn new(frames: u32, plays: u32) -> Option<Self> {
        (frames > 1).then_some(Self { frames, plays })
    }
}

/// The rest of a file, not yet decoded.
///
/// The picture will be made `shrink` times smaller, which a decoder may use to do less.
pub(crate) trait Pixels {
    /// Allows the decoder to do less still.
    fn leave_out(&mut self, _: Unused) {}

    fn cost(&self, shrink: f64) -> Cost;

    /// Decodes the next frame as it is shown, with whatever the earlier ones left. A still has one.
    fn next_frame(&mut self, shrink: f64, stop: Stop<'_>) -> Result<Frame, Error>;
}

/// What no part of the result depends on.
#[derive(Clone, Copy, Default)]
pub(crate) struct Unused {
    /// The result has [`Chroma::Half`](crate::raster::Chroma::Half).
    pub half_of_chroma: bool,
    /// The rows from this one on, as they are stored. The planes may end there.
    pub rows_from: Option<u32>,
}

/// What the header says of the work ahead.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    /// The bytes of a [`Decoded`].
    pub frame: u64,
    /// The bytes that the decoder holds besides.
    pub working: u64,
    /// No shorter file can hold the pixels that the header declares.
    pub least_file_bytes: u64,
}

pub(crate) struct Frame {
    pub decoded: Decoded,
    /// How long it is shown.
    pub milliseconds: u32,
}

impl Frame {
    pub fn still(decoded: Decoded) -> Self {
        Self { decoded, milliseconds: 0 }
    }

    /// Browsers show a frame of 10 ms or less for 100 ms, and many files count on that.
    fn timed(decoded: Decoded, milliseconds: u32) -> Self {
        Self { decoded, milliseconds: if milliseconds <= 10 { 100 } else { milliseconds } }
    }
}

/// Pixels as the file stores them. There is an alpha plane only if some pixel is not opaque.
pub(crate) struct Decoded {
    pub raster: Raster,
    /// One for each colour plane. With alpha, all planes have the same.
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
            Kind::Png => png::open(bytes),
            Kind::Webp => webp::open(bytes),
            Kind::Gif => gif::open(bytes),
            Kind::Avif => avif::open(bytes),
            Kind::Tiff => tiff::open(bytes),
            Kind::Bmp => bmp::open(bytes),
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

/// Rounds a 16-bit sample to 8 bits.
fn narrow(sample: u16) -> u8 {
    ((u32::from(sample) * 255 + 32_895) >> 16) as u8
}
