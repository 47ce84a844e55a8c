//! A picture that the operator lays over every result.

use std::fmt;

use crate::colour::Colours;
use crate::decode::Source;
use crate::edits::Marking;
use crate::geometry::{Layout, Rect, Size, cut_before};
use crate::limits::Limits;
use crate::options::{Align, Fit, Position};
use crate::plane::Plane;
use crate::raster::{Raster, blend};
use crate::resize::Resize;
use crate::{Error, Options, Stop, compose};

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
    /// In sRGB, each half as large as the one before, so that a thumbnail need not read a large one.
    sizes: Vec<Raster>,
    placement: Placement,
    digest: u128,
}

impl Watermark {
    /// Decodes `file`, which may be in any format that a source may, except SVG.
    pub fn new(file: &[u8], placement: Placement) -> Result<Self, Error> {
        let Source { header, mut pixels, .. } = Source::open(file)?;
        let upright = header.orientation.upright(header.size);
        Limits { source: upright, frames: 1, max_pixels: MAX_PIXELS }.check_source()?;
        let layout = Layout::new(upright, Rect::whole(upright), &Options::default(), None);
        let resize = Resize { orientation: header.orientation, ..Resize::new(layout) };
        let mut raster = resize.run(pixels.next_frame(1.0, Stop::NEVER)?.decoded, Stop::NEVER)?;
        Colours::plan(header.icc, raster.model, true).apply(&mut raster, Stop::NEVER)?;
        raster.make_rgb();

        let mut sizes = vec![raster];
        while let Some(last) = sizes.last().filter(|last| last.size().longest_side() > 64) {
            let half = Size::new(last.size().width.div_ceil(2), last.size().height.div_ceil(2));
            sizes.push(Resize::between(last.size(), half).run(last, Stop::NEVER)?);
        }
        Ok(Self { sizes, placement, digest: xxhash_rust::xxh3::xxh3_128(file) })
    }

    /// The most bytes that [`Self::mark`] holds at once for a result of up to this size.
    pub(crate) fn memory(&self, result: Size, marking: Marking) -> u64 {
        self.fitted(result, marking)
            .map_or(0, |(from, size)| Resize::between(from.size(), size).memory(true, 1))
    }

    /// The size that it has in a result, and the copy to make that from, if the margins leave any room.
    fn fitted(&self, result: Size, marking: Marking) -> Option<(&Raster, Size)> {
        let [across, down] = self.room(result, marking);
        let [width, height] = match marking.scale {
            Some(share) => [result.width, result.height].map(|side| (side as f32 * share).round() as u32),
            None => [((u64::from(result.width) * u64::from(self.placement.scale) + 50) / 100) as u32, down],
        };
        let [width, height] = [width.min(across), height.min(down)].map(|side| (side > 0).then_some(side));
        width.and(height)?;
        let inside = Options {
            width,
            height,
            fit: Fit::Inside,
            enlarge: marking.scale.is_some(),
            ..Options::default()
        };
        let whole = self.sizes[0].size();
        let size = Layout::new(whole, Rect::whole(whole), &inside, None).canvas();
        let is_ample =
            |from: &&Raster| from.size().width >= 2 * size.width && from.size().height >= 2 * size.height;
        Some((self.sizes.iter().rfind(is_ample).unwrap_or(&self.sizes[0]), size))
    }

    fn room(&self, result: Size, marking: Marking) -> [u32; 2] {
        let margin = if marking.place.is_some() { 0 } else { self.placement.margin };
        [result.width, result.height].map(|side| side.saturating_sub(margin.saturating_mul(2)))
    }

    /// Lays it over an sRGB picture with full chroma. No offset moves it over the edge.
    pub(crate) fn mark(&self, raster: &mut Raster, marking: Marking, stop: Stop<'_>) -> Result<(), Error> {
        let (Placement { position, opacity, margin, .. }, room) =
            (self.placement, self.room(raster.size(), marking));
        let Some((from, size)) = self.fitted(raster.size(), marking) else { return Ok(()) };
        let mut mark = Resize::between(from.size(), size).run(from, stop)?;
        let opacity =
            (f32::from(opacity.min(100)) * 255.0 / 100.0 * marking.opacity.unwrap_or(1.0)).round() as u8;
        let faded = |alpha: Plane| alpha.map(|alpha| blend(alpha, 0, opacity));
        mark.alpha = Some(mark.alpha.take().map_or_else(|| Plane::filled(size, opacity), faded));

        let [left, top] = [(0, size.width), (1, size.height)].map(|(axis, side)| {
            let aligned = |position| cut_before(axis, room[axis], side, position, None);
            let Some((position, offsets)) = marking.place else { return margin + aligned(position) };
            let pixels = offsets[axis] * if offsets[axis].abs() < 1.0 { room[axis] as f32 } else { 1.0 };
            let moved = if [position.x, position.y][axis] == Align::End { -pixels } else { pixels };
            aligned(position).saturating_add_signed(moved.round() as i32).min(room[axis] - side)
        });
        compose::overlay(raster, mark, left as usize, top as usize);
        Ok(())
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
