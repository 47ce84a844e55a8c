//! A picture that the operator lays over every result.

use std::fmt;

use crate::colour::Colours;
use crate::decode::Source;
use crate::geometry::{Layout, Size};
use crate::options::{Align, Position};
use crate::raster::{Chroma, Raster};
use crate::{Error, Options, resize};

/// The most pixels that a watermark's file may have.
const MAX_PIXELS: u64 = 40_000_000;

/// Where a [`Watermark`] goes, and how much it shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    /// The edge or corner of the result.
    pub position: Position,
    /// In percent.
    pub opacity: u8,
    /// Its width, in percent of the result's.
    pub scale: u8,
    /// The pixels between it and the result's edges.
    pub margin: u32,
}

impl Default for Placement {
    fn default() -> Self {
        Self { position: Position { x: Align::End, y: Align::End }, opacity: 70, scale: 20, margin: 16 }
    }
}

/// A decoded watermark with its placement.
pub struct Watermark {
    #[expect(dead_code)]
    raster: Raster,
    placement: Placement,
    digest: u128,
}

impl Watermark {
    /// Decodes `file`, which may be in any format that a source may, except SVG.
    pub fn new(file: &[u8], placement: Placement) -> Result<Self, Error> {
        let Source { header, pixels } = Source::open(file)?;
        let upright = header.orientation.upright(header.size);
        if upright.pixels() > MAX_PIXELS {
            let Size { width, height } = upright;
            return Err(Error::SourceTooLarge { width, height, limit: MAX_PIXELS, per_side: false });
        }
        let layout = Layout::new(upright, &Options::default());
        let mut raster = resize::resize(pixels.decode(1.0)?, header.orientation, &layout, Chroma::Full);
        Colours::plan(header.icc, raster.model, true).apply(&mut raster);
        Ok(Self { raster, placement, digest: xxhash_rust::xxh3::xxh3_128(file) })
    }
}

/// The file's digest and the placement, as text for a cache key.
impl fmt::Display for Watermark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Placement { position: Position { x, y }, opacity, scale, margin } = self.placement;
        write!(f, "{:032x}-{}{}-{opacity}-{scale}-{margin}", self.digest, x as u8, y as u8)
    }
}

impl fmt::Debug for Watermark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Watermark({self})")
    }
}

impl PartialEq for Watermark {
    fn eq(&self, other: &Self) -> bool {
        (self.digest, self.placement) == (other.digest, other.placement)
    }
}

impl Eq for Watermark {}
