//! Crops, resizes and turns a decoded picture upright, a plane at a time.
//!
//! A vertical convolution of one channel vectorises far better than a horizontal one, so both
//! passes are vertical, with a transpose between them. Orientation then comes almost free: a mirror
//! reverses the rows of a pass, and a sideways picture skips the transpose back.

use std::ops::Range;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};

use crate::decode::{Decoded, Scale};
use crate::geometry::{Axis, Layout, Orientation, Size};
use crate::plane::{Plane, Sample};
use crate::raster::{Chroma, Model, Raster};

const FILTER: FilterType = FilterType::Lanczos3;
const FILTER_RADIUS: f64 = 3.0;

/// Gives the part of the picture that `layout` keeps, upright and at its final size.
///
/// `chroma` applies to a YCbCr source. Any other comes out with planes of one size.
pub(crate) fn resize(decoded: Decoded, orientation: Orientation, layout: &Layout, chroma: Chroma) -> Raster {
    let Decoded { raster: Raster { model, planes, alpha }, scales } = decoded;
    let passes = |index: usize| {
        let halved = model == Model::YCbCr && index > 0 && chroma == Chroma::Half;
        Passes::new(layout, orientation, scales[index], halved)
    };
    let Some(alpha) = alpha else {
        let planes = planes.into_iter().enumerate().map(|(index, plane)| passes(index).run(&plane)).collect();
        return Raster { model, planes, alpha: None };
    };

    // Colour is weighted by alpha, or invisible pixels would bleed into edges. The products have
    // 15 bits: fewer put noise in faint pixels, and the 16th is room for the filter's overshoot.
    let passes = passes(0);
    let weighted = |value: u8, alpha: u8| (u16::from(value) * u16::from(alpha)).div_ceil(2);
    let coverage = passes.run(&alpha.map(|alpha| weighted(255, alpha)));
    let resize_colour = |plane: Plane| {
        passes.run(&plane.zip(&alpha, weighted)).zip(&coverage, |value, coverage| {
            (f32::from(value) * 255.0 / f32::from(coverage.max(1)) + 0.5) as u8
        })
    };
    let planes = planes.into_iter().map(resize_colour).collect();
    let alpha = coverage.map(|coverage| ((u32::from(coverage) * 2 + 127) / 255).min(255) as u8);
    Raster { model, planes, alpha: Some(alpha) }
}

/// The resampling of one plane, along the axes in which it is stored.
struct Passes {
    across: Pass,
    down: Pass,
    transposed: bool,
}

impl Passes {
    fn new(layout: &Layout, orientation: Orientation, scale: Scale, halved: bool) -> Self {
        let Orientation { transposed, mirror_x, mirror_y } = orientation;
        let (x, y) = ((&layout.x, mirror_x), (&layout.y, mirror_y));
        let (across, down) = if transposed { (y, x) } else { (x, y) };
        Self {
            across: Pass::new(across, scale.x, halved),
            down: Pass::new(down, scale.y, halved),
            transposed,
        }
    }

    fn run<T: Sample>(&self, plane: &Plane<T>) -> Plane<T> {
        // Stretching a long strip the other way before shortening it would take gigabytes.
        let sideways = self.down.step() < 1.0 && self.across.step() > 1.0;
        let result = if sideways {
            both_ways(&plane.transposed(), self.across, self.down)
        } else {
            both_ways(plane, self.down, self.across)
        };
        if sideways == self.transposed { result.transposed() } else { result }
    }
}

/// Applies `down` to the columns and `across` to the rows. The result is transposed.
fn both_ways<T: Sample>(plane: &Plane<T>, down: Pass, across: Pass) -> Plane<T> {
    let columns = across.reach(plane.size.width);
    let skipped = f64::from(columns.start);
    let halfway = down.run(plane, columns).transposed();
    Pass { start: across.start - skipped, end: across.end - skipped, ..across }
        .run(&halfway, 0..halfway.size.width)
}

/// A resampling in one direction.
#[derive(Clone, Copy)]
struct Pass {
    /// The part to read, in samples of the plane.
    start: f64,
    end: f64,
    /// The number of samples to make. It ends in a half for halved chroma along an odd side.
    length: f64,
    mirrored: bool,
}

impl Pass {
    fn new((axis, mirrored): (&Axis, bool), scale: f64, halved: bool) -> Self {
        let source = f64::from(axis.source);
        let (start, end) =
            if mirrored { (source - axis.end, source - axis.start) } else { (axis.start, axis.end) };
        let length = f64::from(axis.length) / if halved { 2.0 } else { 1.0 };
        Self { start: start * scale, end: end * scale, length, mirrored }
    }

    /// Samples read for each one made.
    fn step(&self) -> f64 {
        (self.end - self.start) / self.length
    }

    /// The samples, out of `available`, that the filter touches.
    fn reach(&self, available: u32) -> Range<u32> {
        let radius = FILTER_RADIUS * self.step().max(1.0);
        (self.start - radius).floor() as u32..((self.end + radius).ceil() as u32).min(available)
    }

    /// Resamples these `columns` of the plane vertically.
    fn run<T: Sample>(&self, plane: &Plane<T>, columns: Range<u32>) -> Plane<T> {
        let mut result =
            Plane::filled(Size::new(columns.len() as u32, self.length.ceil() as u32), T::default());

        // A half sample is made apart from the whole ones, which would otherwise drift against luma.
        // It belongs at the far end of the upright picture.
        let first = if self.mirrored { self.length.fract() } else { self.length.floor() };
        let border = if first == self.length { self.end } else { self.start + first * self.step() };
        let (before, after) = result.samples.split_at_mut(first.ceil() as usize * columns.len());
        convolve(plane, &columns, self.start..border, before);
        convolve(plane, &columns, border..self.end, after);

        if self.mirrored {
            result.reverse_rows();
        }
        result
    }
}

/// Fills the rows of `target` from the `rows` of `plane`.
fn convolve<T: Sample>(plane: &Plane<T>, columns: &Range<u32>, rows: Range<f64>, target: &mut [T]) {
    if target.is_empty() {
        return;
    }
    let (width, height) = (columns.len() as u32, (target.len() / columns.len()) as u32);
    // Both ends are put on a binary grid, where their sum is exact and so never rounds past the edge.
    let on_grid = |row: f64| ((row * 16_777_216.0).round() / 16_777_216.0).min(f64::from(plane.size.height));
    let (top, bottom) = (on_grid(rows.start), on_grid(rows.end));
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FILTER));
    let options = options.crop(f64::from(columns.start), top, f64::from(width), bottom - top);

    let Size { width: source_width, height: source_height } = plane.size;
    let source = TypedImageRef::<T::Pixel>::from_buffer(
        source_width,
        source_height,
        bytemuck::cast_slice(&plane.samples),
    )
    .expect("a plane holds its size");
    let mut target = TypedImage::from_buffer(width, height, bytemuck::cast_slice_mut(target))
        .expect("the target holds whole rows");
    Resizer::new().resize_typed(&source, &mut target, &options).expect("the crop lies within the plane");
}
