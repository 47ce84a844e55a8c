//! Crops, resizes and turns a decoded picture upright, a plane at a time.
//!
//! A vertical convolution of one channel vectorises far better than a horizontal one, so both
//! passes are vertical, with a transpose between them. Orientation then comes almost free: a mirror
//! reverses the rows of a pass, and a sideways picture skips the transpose back.

use std::borrow::Cow;
use std::ops::Range;

use crate::decode::{Decoded, Scale};
use crate::edits::Kernel;
use crate::geometry::{Axis, Layout, Orientation, Rect, Size};
use crate::kernel::Taps;
use crate::ops::weighted::{self, Curve};
use crate::plane::{Plane, Sample};
use crate::raster::{Chroma, Model, Raster};
use crate::stop::Pace;
use crate::{Error, Stop};

/// Transposed, they fill a line of the CPU's cache.
const BAND_ROWS: usize = 64;

/// A pass goes through this many samples in the time that a [`Pace`] allows for one pixel.
const SAMPLES_PER_PIXEL: usize = 16;

/// A picture that a decoder or another resize has scaled already must be left at least this much to shrink,
/// or it comes out soft.
pub(crate) const MIN_SHRINK_AFTER_SCALING: f64 = 1.15;

const FULL_SCALE: Scale = Scale { x: 1.0, y: 1.0 };

/// The planes to resize. Those that it owns are freed, or reused, one by one.
pub(crate) struct Frame<'a> {
    model: Model,
    planes: Vec<Cow<'a, Plane>>,
    alpha: Option<Cow<'a, Plane>>,
    scales: Vec<Scale>,
}

impl From<Decoded> for Frame<'_> {
    fn from(Decoded { raster, scales }: Decoded) -> Self {
        Self { scales, ..raster.into() }
    }
}

impl<'a> From<&'a Decoded> for Frame<'a> {
    fn from(decoded: &'a Decoded) -> Self {
        Self { scales: decoded.scales.clone(), ..(&decoded.raster).into() }
    }
}

impl From<Raster> for Frame<'_> {
    fn from(Raster { model, planes, alpha }: Raster) -> Self {
        let scales = vec![FULL_SCALE; planes.len()];
        Self {
            model,
            planes: planes.into_iter().map(Cow::Owned).collect(),
            alpha: alpha.map(Cow::Owned),
            scales,
        }
    }
}

impl<'a> From<&'a Raster> for Frame<'a> {
    fn from(Raster { model, planes, alpha }: &'a Raster) -> Self {
        let (planes, scales) = planes.iter().map(|plane| (Cow::Borrowed(plane), FULL_SCALE)).unzip();
        Self { model: *model, planes, alpha: alpha.as_ref().map(Cow::Borrowed), scales }
    }
}

/// How to make the part of a picture that `layout` keeps, upright and at its final size.
#[derive(Clone, Copy)]
pub(crate) struct Resize {
    pub orientation: Orientation,
    pub layout: Layout,
    pub kernel: Kernel,
    /// Applies to an opaque YCbCr source. Any other comes out with planes of one size.
    pub chroma: Chroma,
    /// Brightness is averaged after being raised to this power.
    pub gamma: Option<f32>,
}

impl Resize {
    /// With the default filter, of a picture that is upright already.
    pub fn new(layout: Layout) -> Self {
        let (orientation, kernel) = Default::default();
        Self { orientation, layout, kernel, chroma: Chroma::Full, gamma: None }
    }

    /// Of a whole picture.
    pub fn between(from: Size, to: Size) -> Self {
        Self::new(Layout::stretch(from, Rect::whole(from), to))
    }

    pub fn run<'a>(&self, frame: impl Into<Frame<'a>>, stop: Stop<'_>) -> Result<Raster, Error> {
        let Frame { model, planes, alpha, scales } = frame.into();
        let curve = self.gamma.map(Curve::new);
        // Differences between colours are no amounts of light.
        let curve = |index: usize| match (model, index) {
            (Model::YCbCr, 1..) | (Model::Ycck, ..3) => None,
            _ => curve.as_ref(),
        };
        if let Some(alpha) = alpha {
            let passes = self.passes(scales[0], false);
            if passes.only_move() {
                let moved = |plane: Cow<'_, Plane>| passes.run_owned(plane, stop);
                let alpha = moved(alpha)?;
                let mut planes = planes.into_iter().map(moved).collect::<Result<Vec<_>, _>>()?;
                // What a source hides behind its alpha stays hidden.
                for plane in &mut planes {
                    let pairs = plane.samples.iter_mut().zip(&alpha.samples);
                    pairs.for_each(|(sample, &alpha)| *sample = if alpha == 0 { 0 } else { *sample });
                }
                return Ok(Raster { model, planes, alpha: Some(alpha) });
            }
            let filter = |plane: &Plane<u16>| passes.run(plane, stop);
            let (planes, alpha) = weighted::filter_through(planes, &alpha, curve, filter)?;
            return Ok(Raster { model, planes, alpha: Some(alpha) });
        }
        let resize = |(index, plane): (usize, Cow<'_, Plane>)| {
            stop.check()?;
            let halved = model == Model::YCbCr && index > 0 && self.chroma == Chroma::Half;
            let passes = self.passes(scales[index], halved);
            match curve(index).filter(|_| !passes.only_move()) {
                Some(curve) => Ok(passes
                    .run(&plane.map(|level| curve.darken(level)), stop)?
                    .map(|dark| curve.restore(dark))),
                None => passes.run_owned(plane, stop),
            }
        };
        let planes = planes.into_iter().enumerate().map(resize).collect::<Result<_, _>>()?;
        Ok(Raster { model, planes, alpha: None })
    }

    /// Resizes one plane as it is.
    pub fn run_plane<T: Sample>(&self, plane: &Plane<T>, stop: Stop<'_>) -> Result<Plane<T>, Error> {
        self.passes(FULL_SCALE, false).run(plane, stop)
    }

    /// The most bytes that [`Self::run`] holds at once, with its result, if the source is decoded whole.
    ///
    /// `wide` says that samples may pass through 16 bits, as they do for alpha and gamma.
    /// Such a source is decoded `reduction` times smaller a side.
    pub fn memory(&self, wide: bool, reduction: u32) -> u64 {
        let (source, made) = (Size::new(self.layout.x.source, self.layout.y.source), self.layout.picture());
        let Passes { across, down, .. } = self.passes(FULL_SCALE, false);
        let (columns, rows) = (across.reach(u32::MAX).len() as f64, down.reach(u32::MAX).len() as f64);
        let halfway = if down.step() < 1.0 && across.step() > 1.0 {
            source.pixels() + (rows * across.length) as u64
        } else {
            (columns * down.length) as u64
        };
        // A band, and the weights.
        let weights = 160 * u64::from(source.longest_side().max(made.longest_side()));
        weights
            + if wide {
                2 * (source.pixels() / u64::from(reduction).pow(2) + halfway / u64::from(reduction))
                    + 9 * made.pixels()
            } else {
                halfway + 5 * made.pixels()
            }
    }

    fn passes(&self, scale: Scale, halved: bool) -> Passes {
        let Orientation { transposed, mirror_x, mirror_y } = self.orientation;
        let (x, y) = ((&self.layout.x, mirror_x), (&self.layout.y, mirror_y));
        let (across, down) = if transposed { (y, x) } else { (x, y) };
        Passes {
            across: Pass::new(across, scale.x, halved, self.kernel),
            down: Pass::new(down, scale.y, halved, self.kernel),
            transposed,
        }
    }
}

/// The resampling of one plane, along the axes in which it is stored.
struct Passes {
    across: Pass,
    down: Pass,
    transposed: bool,
}

impl Passes {
    /// Makes no copy of a plane that stays as it is.
    fn run_owned(&self, plane: Cow<'_, Plane>, stop: Stop<'_>) -> Result<Plane, Error> {
        let keeps =
            self.across.keeps(plane.size.width) && self.down.keeps(plane.size.height) && !self.transposed;
        if keeps { Ok(plane.into_owned()) } else { self.run(&plane, stop) }
    }

    fn only_move(&self) -> bool {
        self.across.only_moves() && self.down.only_moves()
    }

    fn run<T: Sample>(&self, plane: &Plane<T>, stop: Stop<'_>) -> Result<Plane<T>, Error> {
        // Stretching a long strip the other way before shortening it would take gigabytes.
        if self.down.step() < 1.0 && self.across.step() > 1.0 {
            let sideways = Self { across: self.down, down: self.across, transposed: !self.transposed };
            return sideways.run(&plane.transposed(), stop);
        }
        if self.across.only_moves() {
            let columns = self.across.start as u32..self.across.end.ceil() as u32;
            let mut result = self.down.run(plane, columns, self.transposed, stop)?;
            match (self.across.mirrored, self.transposed) {
                (true, true) => result.reverse_rows(),
                (true, false) => result.rows_mut().for_each(<[T]>::reverse),
                (false, _) => {}
            }
            return Ok(result);
        }
        let columns = self.across.reach(plane.size.width);
        let across = self.across.skipping(columns.start);
        let halfway = self.down.run(plane, columns, true, stop)?;
        across.run(&halfway, 0..halfway.size.width, !self.transposed, stop)
    }
}

/// Rounds to a fine binary grid, so that what should be a whole number is one.
fn on_grid(place: f64) -> f64 {
    (place * 16_777_216.0).round() / 16_777_216.0
}

/// A resampling in one direction.
#[derive(Clone, Copy)]
struct Pass {
    /// The part to read, in samples of the plane.
    start: f64,
    end: f64,
    /// The filter reads nothing beyond these.
    bounds: [f64; 2],
    /// The number of samples to make. It ends in a half for halved chroma along an odd side.
    length: f64,
    mirrored: bool,
    kernel: Kernel,
}

impl Pass {
    fn new((axis, mirrored): (&Axis, bool), scale: f64, halved: bool, kernel: Kernel) -> Self {
        let source = f64::from(axis.source);
        let in_plane = |[start, end]: [f64; 2]| {
            (if mirrored { [source - end, source - start] } else { [start, end] })
                .map(|at| on_grid(at * scale))
        };
        let ([start, end], bounds) = (in_plane([axis.start, axis.end]), in_plane(axis.bounds.map(f64::from)));
        let length = f64::from(axis.length) / if halved { 2.0 } else { 1.0 };
        Self { start, end, bounds, length, mirrored, kernel }
    }

    /// The same pass over a plane without its first `samples`.
    fn skipping(self, samples: u32) -> Self {
        let less = |at: f64| at - f64::from(samples);
        Self { start: less(self.start), end: less(self.end), bounds: self.bounds.map(less), ..self }
    }

    /// Samples read for each one made.
    fn step(&self) -> f64 {
        (self.end - self.start) / self.length
    }

    /// Whether each sample that it makes is one that it reads.
    fn only_moves(&self) -> bool {
        self.end - self.start == self.length
            && self.start.fract() == 0.0
            && (!self.mirrored || self.end.fract() == 0.0)
    }

    /// Whether it makes the `available` samples again, as they are.
    fn keeps(&self, available: u32) -> bool {
        self.only_moves() && !self.mirrored && self.start == 0.0 && self.end.ceil() == f64::from(available)
    }

    /// The samples, out of `available`, that the filter touches.
    fn reach(&self, available: u32) -> Range<u32> {
        let radius = self.kernel.radius() * self.step().max(1.0);
        let (first, last) =
            ((self.start - radius).max(self.bounds[0]), (self.end + radius).min(self.bounds[1]));
        first.floor() as u32..(last.ceil() as u32).min(available)
    }

    /// Resamples these `columns` of the plane vertically. Each band is transposed while it is in the CPU's cache.
    fn run<T: Sample>(
        &self,
        plane: &Plane<T>,
        columns: Range<u32>,
        transposes: bool,
        stop: Stop<'_>,
    ) -> Result<Plane<T>, Error> {
        let (width, height) = (columns.len(), self.length.ceil() as usize);
        let size = Size::new(width as u32, height as u32);
        let mut result = Plane::filled(if transposes { size.transposed() } else { size }, T::default());
        let mut band = vec![T::default(); if transposes { width * BAND_ROWS.min(height) } else { 0 }];
        let (readable, mut taps, mut pace) =
            (self.reach(plane.size.height), Taps::default(), Pace::new(stop));
        for top in (0..height).step_by(BAND_ROWS) {
            let length = width * BAND_ROWS.min(height - top);
            let target =
                if transposes { &mut band[..length] } else { &mut result.samples[top * width..][..length] };
            for (y, row) in (top..).zip(target.chunks_exact_mut(width)) {
                let Range { start, end } = self.span(y);
                let from = |y: usize| &plane.samples[y * plane.width() + columns.start as usize..];
                if self.only_moves() {
                    row.copy_from_slice(&from(start as usize)[..width]);
                } else {
                    taps.aim(self.kernel, (start + end) / 2.0, end - start, &readable);
                    taps.apply(from(taps.first), plane.width(), row);
                }
                pace.advance((width as f64 * self.step().max(1.0)) as usize / SAMPLES_PER_PIXEL + 1)?;
            }
            if transposes {
                result.put_transposed(top, &band[..length]);
            }
        }
        Ok(result)
    }

    /// The part of the plane that a sample of the result stands for. A half sample comes last in the upright
    /// picture, and covers half as much, or the whole ones would drift against luma.
    fn span(&self, index: usize) -> Range<f64> {
        let [near, far] = [index as f64, self.length.min(index as f64 + 1.0)].map(|made| made * self.step());
        let [start, end] = if self.mirrored {
            [self.end - far, self.end - near]
        } else {
            [self.start + near, self.start + far]
        };
        start..end
    }
}
