//! One channel of a picture.

use std::ops::Range;

use multiversion::multiversion;
use wide::{i16x8, u8x16};

use crate::geometry::Size;

/// Samples in rows, with no gaps between the rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Plane<T = u8> {
    pub size: Size,
    pub samples: Vec<T>,
}

/// A type of sample.
pub(crate) trait Sample: bytemuck::Pod + Default + Into<u32> + Into<f32> {
    /// Keeps the low bits.
    fn narrow(value: u32) -> Self;

    /// Transposes a square of 16 bytes a row, between the starts of two planes with these strides.
    fn transpose_tile(from: &[Self], from_stride: usize, to: &mut [Self], to_stride: usize);
}

impl Sample for u8 {
    #[inline(always)]
    fn narrow(value: u32) -> Self {
        value as u8
    }

    #[inline(always)]
    fn transpose_tile(from: &[u8], from_stride: usize, to: &mut [u8], to_stride: usize) {
        transpose_tile((from, from_stride), (to, to_stride), |tile| riffled(riffled(riffled(riffled(tile)))));
    }
}

impl Sample for u16 {
    #[inline(always)]
    fn narrow(value: u32) -> Self {
        value as u16
    }

    #[inline(always)]
    fn transpose_tile(from: &[u16], from_stride: usize, to: &mut [u16], to_stride: usize) {
        transpose_tile((from, from_stride), (to, to_stride), i16x8::transpose);
    }
}

/// The nearest whole number from 0 to `most`. Unlike a cast, this vectorises.
#[inline(always)]
pub(crate) fn nearest(value: f32, most: f32) -> u32 {
    // Beside 2^23 a float has no bits left for a fraction.
    const SHIFT: f32 = 8_388_608.0;
    (value.clamp(0.0, most) + SHIFT).to_bits() - SHIFT.to_bits()
}

impl Plane {
    pub fn invert(&mut self) {
        self.samples.iter_mut().for_each(|sample| *sample = !*sample);
    }
}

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
        result.put_transposed(0, &self.samples);
        result
    }

    /// Makes `rows`, each as long as this plane is high, its columns from `first` on.
    pub fn put_transposed(&mut self, first: usize, rows: &[T]) {
        let (stride, width) = (self.width(), self.height());
        let (target, height) = (&mut self.samples[first..], rows.len() / width);
        let side = size_of::<u8x16>() / size_of::<T>();
        if width < side || height < side {
            for (x, column) in target.chunks_mut(stride).enumerate() {
                column[..height].iter_mut().enumerate().for_each(|(y, sample)| *sample = rows[y * width + x]);
            }
            return;
        }
        // The last tile in each direction overlaps the one before it.
        let starts = |length: usize| (0..length).step_by(side).map(move |start| start.min(length - side));
        for left in starts(width) {
            for top in starts(height) {
                T::transpose_tile(
                    &rows[top * width + left..],
                    width,
                    &mut target[left * stride + top..],
                    stride,
                );
            }
        }
    }

    pub fn reverse_rows(&mut self) {
        let mut rows = self.rows_mut();
        while let (Some(upper), Some(lower)) = (rows.next(), rows.next_back()) {
            upper.swap_with_slice(lower);
        }
    }
}

#[inline(always)]
fn transpose_tile<T: Sample, V: bytemuck::Pod, const N: usize>(
    (from, from_stride): (&[T], usize),
    (to, to_stride): (&mut [T], usize),
    transpose: impl Fn([V; N]) -> [V; N],
) {
    let mut rows = [V::zeroed(); N];
    for (y, row) in rows.iter_mut().enumerate() {
        *row = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&from[y * from_stride..][..N]));
    }
    for (x, column) in transpose(rows).iter().enumerate() {
        bytemuck::cast_slice_mut(&mut to[x * to_stride..][..N]).copy_from_slice(bytemuck::bytes_of(column));
    }
}

/// Interleaves the two halves of a tile, like a pack of cards. Four such shuffles transpose it.
#[inline(always)]
fn riffled(tile: [u8x16; 16]) -> [u8x16; 16] {
    let mut result = tile;
    for y in 0..8 {
        result[2 * y] = u8x16::unpack_low(tile[y], tile[y + 8]);
        result[2 * y + 1] = u8x16::unpack_high(tile[y], tile[y + 8]);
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
