//! One channel of a picture.

use std::ops::Range;

use multiversion::multiversion;

use crate::geometry::Size;

/// Samples in rows, with no gaps between the rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Plane<T = u8> {
    pub size: Size,
    pub samples: Vec<T>,
}

/// A type of sample, with the resizer's name for it.
pub(crate) trait Sample: bytemuck::Pod + Default + Into<u32> + Into<f32> {
    type Pixel: fast_image_resize::PixelTrait;

    /// Keeps the low bits.
    fn narrow(value: u32) -> Self;
}

impl Sample for u8 {
    type Pixel = fast_image_resize::pixels::U8;

    #[inline(always)]
    fn narrow(value: u32) -> Self {
        value as u8
    }
}

impl Sample for u16 {
    type Pixel = fast_image_resize::pixels::U16;

    #[inline(always)]
    fn narrow(value: u32) -> Self {
        value as u16
    }
}

/// The nearest whole number from 0 to `most`. Unlike a cast, this vectorises.
#[inline(always)]
pub(crate) fn nearest(value: f32, most: f32) -> u32 {
    // Beside 2^23 a float has no bits left for a fraction.
    const SHIFT: f32 = 8_388_608.0;
    (value.clamp(0.0, most) + SHIFT).to_bits() - SHIFT.to_bits()
}

/// The side of the squares that are transposed at once.
const TILE: usize = 16;

impl<T: Sample> Plane<T> {
    pub fn filled(size: Size, value: T) -> Self {
        Self { size, samples: vec![value; size.pixels() as usize] }
    }

    pub fn width(&self) -> usize {
        self.size.width as usize
    }

    pub fn height(&self) -> usize {
        self.size.height as usize
    }

    /// Row `y`, or the last one for a `y` beyond it.
    pub fn row(&self, y: usize) -> &[T] {
        &self.samples[y.min(self.height() - 1) * self.width()..][..self.width()]
    }

    /// Fills `target` with row `y` from column `left` on. The edges repeat where it overhangs them.
    #[inline(always)]
    pub fn read_row(&self, y: isize, left: isize, target: &mut [T]) {
        let row = self.row(y.max(0) as usize);
        let (before, rest) = target.split_at_mut((left.min(0).unsigned_abs()).min(target.len()));
        let inside = &row[(left.max(0) as usize).min(row.len())..];
        let (middle, after) = rest.split_at_mut(inside.len().min(rest.len()));
        before.fill(row[0]);
        middle.copy_from_slice(&inside[..middle.len()]);
        after.fill(row[row.len() - 1]);
    }

    pub fn rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, T> {
        self.samples.chunks_exact_mut(self.size.width as usize)
    }

    pub fn map<U>(&self, f: impl Fn(T) -> U) -> Plane<U> {
        Plane { size: self.size, samples: self.samples.iter().map(|&sample| f(sample)).collect() }
    }

    /// Combines each sample with the one at the same place in `other`.
    pub fn zip<U>(&self, other: &Self, f: impl Fn(T, T) -> U) -> Plane<U> {
        assert_eq!(self.size, other.size);
        Plane {
            size: self.size,
            samples: self.samples.iter().zip(&other.samples).map(|(&a, &b)| f(a, b)).collect(),
        }
    }

    pub fn transposed(&self) -> Self {
        let mut result = Self::filled(self.size.transposed(), T::default());
        let (width, height) = (self.width(), self.height());
        if width < TILE || height < TILE {
            for (x, column) in result.rows_mut().enumerate() {
                column.iter_mut().enumerate().for_each(|(y, sample)| *sample = self.samples[y * width + x]);
            }
            return result;
        }
        // The last tile in each direction overlaps the one before it.
        let starts = |side: usize| (0..side).step_by(TILE).map(move |start| start.min(side - TILE));
        for (left, top) in starts(width).flat_map(|left| starts(height).map(move |top| (left, top))) {
            let mut tile = [[T::default(); TILE]; TILE];
            for (y, row) in tile.iter_mut().enumerate() {
                row.copy_from_slice(&self.samples[(top + y) * width + left..][..TILE]);
            }
            for _ in 0..TILE.ilog2() {
                tile = riffled(&tile);
            }
            for (x, column) in tile.iter().enumerate() {
                result.samples[(left + x) * height + top..][..TILE].copy_from_slice(column);
            }
        }
        result
    }

    pub fn reverse_rows(&mut self) {
        let mut rows = self.rows_mut();
        while let (Some(upper), Some(lower)) = (rows.next(), rows.next_back()) {
            upper.swap_with_slice(lower);
        }
    }
}

/// Interleaves the two halves of a tile, like a pack of cards. Four such shuffles transpose it,
/// and each compiles to a few SIMD instructions.
#[inline(never)]
fn riffled<T: Sample>(tile: &[[T; TILE]; TILE]) -> [[T; TILE]; TILE] {
    let (upper, lower) = tile.as_flattened().split_at(TILE * TILE / 2);
    let mut result = [[T::default(); TILE]; TILE];
    for ((pair, &a), &b) in result.as_flattened_mut().chunks_exact_mut(2).zip(upper).zip(lower) {
        (pair[0], pair[1]) = (a, b);
    }
    result
}

/// Deals packed pixels of `N` channels out to the starts of the planes.
#[multiversion(targets = "simd")]
pub(crate) fn unpack<const N: usize>(pixels: &[[u8; N]], mut planes: [&mut [u8]; N]) {
    for plane in &mut planes {
        *plane = &mut std::mem::take(plane)[..pixels.len()];
    }
    for (at, pixel) in pixels.iter().enumerate() {
        for channel in 0..N {
            planes[channel][at] = pixel[channel];
        }
    }
}

/// Packs the same `span` of one to four planes into pixels.
pub(crate) fn interleave<'a>(planes: impl IntoIterator<Item = &'a Plane>, span: Range<usize>) -> Vec<u8> {
    match planes.into_iter().map(|plane| &plane.samples[span.clone()]).collect::<Vec<_>>()[..] {
        [grey] => grey.to_vec(),
        [a, b] => pack([a, b]),
        [a, b, c] => pack([a, b, c]),
        [a, b, c, d] => pack([a, b, c, d]),
        _ => unreachable!("a pixel has one to four channels"),
    }
}

#[multiversion(targets = "simd")]
fn pack<const N: usize>(mut planes: [&[u8]; N]) -> Vec<u8> {
    let mut packed = vec![0; planes[0].len() * N];
    let (pixels, _) = packed.as_chunks_mut::<N>();
    for plane in &mut planes {
        *plane = &plane[..pixels.len()];
    }
    for (at, pixel) in pixels.iter_mut().enumerate() {
        for channel in 0..N {
            pixel[channel] = planes[channel][at];
        }
    }
    packed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transposes_every_small_size() {
        fn check<T: Sample + PartialEq + std::fmt::Debug>(plane: &Plane<T>) {
            let columns = (0..plane.width()).flat_map(|x| (0..plane.height()).map(move |y| plane.row(y)[x]));
            assert_eq!(plane.transposed().samples, columns.collect::<Vec<_>>(), "{:?}", plane.size);
        }
        let mut random = fastrand::Rng::with_seed(1);
        for size in (1..40).flat_map(|width| (1..40).map(move |height| Size::new(width, height))) {
            let wide = Plane { size, samples: (0..size.pixels()).map(|_| random.u16(..)).collect() };
            check(&wide);
            check(&wide.map(|sample| sample as u8));
        }
    }
}
