//! Rotation by an angle that is no right one.
//!
//! Only the part that the result shows is turned, and only after it has been brought near the
//! result's scale, so the cost follows the result and not the source.

use multiversion::multiversion;

use super::{check_row, weighted};
use crate::geometry::{Axis, Layout, Rect, Size};
use crate::options::Rgba;
use crate::plane::{Plane, Sample, nearest};
use crate::raster::Raster;
use crate::{Error, Stop, compose};

/// Interpolation softens, unless it starts from a picture this much finer than it makes.
const OVERSAMPLING: f64 = 1.4;

/// A turn about the middle of the upright picture, into the box around it.
#[derive(Clone, Copy)]
pub struct Turn {
    sin: f64,
    cos: f64,
    upright: Size,
    pub turned: Size,
}

impl Turn {
    pub fn new(degrees: f32, upright: Size) -> Self {
        let (sin, cos) = f64::from(degrees).to_radians().sin_cos();
        let side = |along: u32, other: u32| {
            (f64::from(along) * cos.abs() + f64::from(other) * sin.abs()).round() as u32
        };
        let turned = Size::new(side(upright.width, upright.height), side(upright.height, upright.width));
        Self { sin, cos, upright, turned }
    }

    /// Where a point of the upright picture goes.
    pub fn forward(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        let ([from_x, from_y], [to_x, to_y]) = (middle(self.upright), middle(self.turned));
        let (x, y) = (x - from_x, y - from_y);
        [to_x + x * self.cos - y * self.sin, to_y + x * self.sin + y * self.cos]
    }

    fn back(&self, point: [f64; 2]) -> [f64; 2] {
        Self { sin: -self.sin, cos: self.cos, upright: self.turned, turned: self.upright }.forward(point)
    }
}

fn middle(size: Size) -> [f64; 2] {
    [size.width, size.height].map(|side| f64::from(side) / 2.0)
}

/// The way to the part of a turned picture that a layout keeps.
pub struct Rotation {
    turn: Turn,
    kept: Layout,
    /// What to make of the upright source beforehand.
    pub before: Layout,
    /// The size that it is turned into: the layout's own, unless that enlarges or stretches.
    pub size: Size,
}

impl Rotation {
    pub fn new(turn: Turn, kept: Layout) -> Self {
        let Layout { x, y } = kept;
        let (fine, coarse) = (1.0 / kept.shrink(), 1.0 / x.shrink().max(y.shrink()));
        // However the layout stretches, this makes at most twice its pixels.
        let scale = fine.min((2.0 * fine * coarse).sqrt()).min(1.0);
        let side = |axis: Axis| ((axis.end - axis.start) * scale).ceil() as u32;
        let size =
            if fine <= 1.0 && fine < 1.1 * coarse { kept.picture() } else { Size::new(side(x), side(y)) };

        let scale = (scale * OVERSAMPLING).min(1.0);
        let corners = [[x.start, y.start], [x.end, y.start], [x.start, y.end], [x.end, y.end]];
        let part = Rect::around(corners.map(|corner| turn.back(corner)), 4.0 / scale, turn.upright);
        let side = |side: u32| (f64::from(side) * scale).ceil() as u32;
        let before =
            Layout::stretch(turn.upright, part, Size::new(side(part.size.width), side(part.size.height)));
        Self { turn, kept, before, size }
    }

    /// Turns the picture that `before` made, and fills the corners. Needs full chroma.
    pub fn run(&self, mut raster: Raster, background: Rgba, stop: Stop<'_>) -> Result<Raster, Error> {
        let Layout { x, y } = self.before;
        let in_samples =
            self.grid(|[u, v]| [(u - x.start) / x.shrink() - 0.5, (v - y.start) / y.shrink() - 0.5]);
        if let Some(alpha) = &mut raster.alpha {
            let warp = |plane: &Plane<u16>| warp(plane, &in_samples, stop);
            (raster.planes, *alpha) = weighted::filter(raster.planes.drain(..), alpha, warp)?;
        } else {
            for plane in &mut raster.planes {
                *plane = warp(plane, &in_samples, stop)?;
            }
        }
        stop.check()?;
        let scale = f64::from(self.size.width) / (self.kept.x.end - self.kept.x.start);
        let half = middle(self.turn.upright).map(|half| half * scale);
        let from_middle = self.grid(|[u, v]| [u * scale - half[0], v * scale - half[1]]);
        compose::mask(&mut raster, coverage(&from_middle, half), background, stop)?;
        Ok(raster)
    }

    /// Where the middles of the turned pixels lie in the upright picture, in the terms of `convert`.
    fn grid(&self, convert: impl Fn([f64; 2]) -> [f64; 2]) -> Grid {
        let along =
            |axis: Axis, at: f64, side: u32| axis.start + at * (axis.end - axis.start) / f64::from(side);
        let [origin, right, below] = [[0.5, 0.5], [1.5, 0.5], [0.5, 1.5]].map(|[x, y]| {
            convert(
                self.turn
                    .back([along(self.kept.x, x, self.size.width), along(self.kept.y, y, self.size.height)]),
            )
        });
        let to = |point: [f64; 2]| [point[0] - origin[0], point[1] - origin[1]];
        Grid { size: self.size, origin, across: to(right), down: to(below) }
    }
}

/// A point for each pixel.
struct Grid {
    size: Size,
    origin: [f64; 2],
    across: [f64; 2],
    down: [f64; 2],
}

impl Grid {
    fn at(&self, x: usize, y: usize) -> [f64; 2] {
        [0, 1].map(|axis| self.origin[axis] + x as f64 * self.across[axis] + y as f64 * self.down[axis])
    }
}

/// Interpolates linearly at each point. Points far outside the plane get anything.
fn warp<T: Sample>(plane: &Plane<T>, grid: &Grid, stop: Stop<'_>) -> Result<Plane<T>, Error> {
    /// Reading at a slant, a tile stays in the processor's cache where a row would not.
    const TILE: usize = 64;
    // A pixel that is partly covered has its middle no further outside than this.
    let fringe = [0, 1].map(|axis| grid.across[axis].abs() + grid.down[axis].abs() + 1.0);
    let fixed = |point: [f64; 2]| point.map(|at| (at * 65_536.0).round() as i64);
    let last = [plane.size.width, plane.size.height].map(|side| f64::from(side - 1));
    let (width, [last_u, last_v], [step_u, step_v]) = (plane.width(), fixed(last), fixed(grid.across));
    let interpolate = |[upper, lower]: [[T; 2]; 2], u: i64, v: i64| {
        let mix = |a: u32, b: u32, at: i64| a * (256 - (at as u32 >> 8 & 255)) + b * (at as u32 >> 8 & 255);
        let [upper, lower] = [upper, lower].map(|[left, right]| mix(left.into(), right.into(), u));
        T::narrow((mix(upper, lower, v) + 32_768) >> 16)
    };

    let mut result = Plane::filled(grid.size, T::default());
    let stride = result.width();
    for (band, rows) in result.samples.chunks_mut(TILE * stride).enumerate() {
        check_row(stop, band, TILE * stride)?;
        for left in (0..stride).step_by(TILE) {
            let length = TILE.min(stride - left);
            for (y, row) in rows.chunks_exact_mut(stride).enumerate() {
                let (from, to) = (grid.at(left, band * TILE + y), grid.at(left + length, band * TILE + y));
                let span = |axis: usize| (from[axis].min(to[axis]), from[axis].max(to[axis]), axis);
                let spans = [span(0), span(1)];
                if spans
                    .iter()
                    .any(|&(least, most, axis)| most < -fringe[axis] || least > last[axis] + fringe[axis])
                {
                    continue;
                }
                let [u, v] = fixed(from);
                let points =
                    row[left..][..length].iter_mut().zip((0..).map(|x| (u + x * step_u, v + x * step_v)));
                if spans.iter().all(|&(least, most, axis)| least > 0.01 && most < last[axis] - 0.01) {
                    for (sample, (u, v)) in points {
                        let block =
                            &plane.samples[(v >> 16) as usize * width + (u >> 16) as usize..][..width + 2];
                        *sample = interpolate([[block[0], block[1]], [block[width], block[width + 1]]], u, v);
                    }
                } else {
                    for (sample, (u, v)) in points {
                        let (u, v) = (u.clamp(0, last_u), v.clamp(0, last_v));
                        let (x, y) = ((u >> 16) as usize, (v >> 16) as usize);
                        let block =
                            [plane.row(y), plane.row(y + 1)].map(|row| [row[x], row[(x + 1).min(width - 1)]]);
                        *sample = interpolate(block, u, v);
                    }
                }
            }
        }
    }
    Ok(result)
}

/// How much of each pixel lies within `half` of 0, both ways.
#[multiversion(targets = "simd")]
fn coverage(grid: &Grid, half: [f64; 2]) -> Plane {
    let mut result = Plane::filled(grid.size, 0);
    let (half, step) = (half.map(|half| half as f32), grid.across.map(|step| step as f32));
    for (y, row) in result.rows_mut().enumerate() {
        let start = grid.at(0, y).map(|at| at as f32);
        for (x, sample) in row.iter_mut().enumerate() {
            let inside = |axis: usize| {
                let at = start[axis] + x as i32 as f32 * step[axis];
                (half[axis] + 0.5 - at.abs()).clamp(0.0, 1.0)
            };
            *sample = nearest(inside(0) * inside(1) * 255.0, 255.0) as u8;
        }
    }
    result
}
