//! The exact median of a square window, at a cost for each pixel that is bounded whatever its side.

use std::array::from_fn;

use multiversion::multiversion;
use wide::{CmpGt, i8x16, i16x8, u8x16};

use super::check_row;
use crate::plane::{Plane, nearest};
use crate::raster::{Raster, blend};
use crate::{Error, Stop};

const MAX_SIDE: usize = 25;

/// Up to this side, counting the window's samples is faster than keeping histograms.
const MAX_COUNTED_SIDE: usize = 7;

/// The columns that are done together, so that their state stays in the processor's cache.
const STRIP: usize = 512;

pub fn median(raster: &mut Raster, side: u8, stop: Stop<'_>) -> Result<(), Error> {
    let (side, size) = (usize::from(side), raster.size());
    let Some(alpha) = raster.alpha.take() else {
        for plane in &mut raster.planes {
            *plane = of_plane(plane, if plane.size == size { side } else { (side / 2) | 1 }, stop)?;
        }
        return Ok(());
    };
    // Colour is weighted by alpha, so that invisible pixels rank where their alpha does.
    raster.make_grey_or_rgb();
    let coverage = of_plane(&alpha, side, stop)?;
    for plane in &mut raster.planes {
        let products = of_plane(&plane.zip(&alpha, |value, alpha| blend(value, 0, alpha)), side, stop)?;
        *plane = products.zip(&coverage, |value, alpha| {
            nearest(f32::from(value) * 255.0 / f32::from(alpha.max(1)), 255.0) as u8
        });
    }
    raster.alpha = Some(coverage);
    Ok(())
}

fn of_plane(plane: &Plane, side: usize, stop: Stop<'_>) -> Result<Plane, Error> {
    if side == 1 {
        return Ok(plane.clone());
    }
    // Each row of a strip begins with a window's worth of work, which a narrow plane cannot spread.
    if plane.width() < plane.height().min(STRIP / 4) {
        return Ok(of_plane(&plane.transposed(), side, stop)?.transposed());
    }
    let mut result = Plane::filled(plane.size, 0);
    for left in (0..plane.width()).step_by(STRIP) {
        let strip = if side <= MAX_COUNTED_SIDE { by_counting } else { by_histograms };
        strip(plane, side, left, &mut result, stop)?;
    }
    Ok(result)
}

/// Finds a bit at a time, from the highest, by counting the samples below a guess.
#[multiversion(targets = "simd")]
fn by_counting(
    plane: &Plane,
    side: usize,
    left: usize,
    result: &mut Plane,
    stop: Stop<'_>,
) -> Result<(), Error> {
    const LANES: usize = 128;
    let (reach, rank) = (side as isize / 2, (side * side / 2) as u8);
    let mut window = vec![[0; STRIP + MAX_COUNTED_SIDE]; side];
    let width = STRIP.min(plane.width() - left);
    for (y, target) in result.rows_mut().enumerate() {
        check_row(stop, y, width)?;
        for row in if y == 0 { 0..side } else { y + side - 1..y + side } {
            plane.read_row(row as isize - reach, left as isize - reach, &mut window[row % side]);
        }
        for (index, target) in target[left..][..width].chunks_mut(LANES).enumerate() {
            let mut found = [0u8; LANES];
            for bit in (0..8).rev() {
                let mut below = [0u8; LANES];
                for row in &window {
                    for shift in 0..side {
                        let samples = &row[index * LANES + shift..][..LANES];
                        for lane in 0..LANES {
                            below[lane] += u8::from(samples[lane] < found[lane] | 1 << bit);
                        }
                    }
                }
                for lane in 0..LANES {
                    found[lane] |= if below[lane] <= rank { 1 << bit } else { 0 };
                }
            }
            target.copy_from_slice(&found[..target.len()]);
        }
    }
    Ok(())
}

/// Slides histograms down each column, and their sums along each row (Perreault and Hébert).
///
/// One histogram finds the median's high four bits, and one of the samples with those bits finds the
/// rest. Each holds, for each of 16 values, the number of samples that have at most that value.
fn by_histograms(
    plane: &Plane,
    side: usize,
    left: usize,
    result: &mut Plane,
    stop: Stop<'_>,
) -> Result<(), Error> {
    let (reach, rank) = (side as isize / 2, (side * side / 2) as i16);
    let width = STRIP.min(plane.width() - left);
    let one: [u8x16; 16] = from_fn(|value| u8x16::new(from_fn(|most| u8::from(value <= most))));
    // The first column stays empty, to leave the window as a row's first one enters.
    let mut high = [u8x16::ZERO; STRIP + MAX_SIDE];
    let mut low: Box<[_; 16]> = vec![high; 16].try_into().expect("16 were made");
    let mut row = vec![0; width + side - 1];

    for y in 1 - side as isize..plane.height() as isize {
        check_row(stop, y.unsigned_abs(), width)?;
        for (from, enters) in [(y - reach + side as isize - 1, true), (y - reach - 1, false)] {
            if enters || y > 0 {
                let change = one.map(|one| if enters { one } else { u8x16::ZERO - one });
                plane.read_row(from, left as isize - reach, &mut row);
                for (x, &value) in (1..high.len()).zip(&row) {
                    high[x] += change[usize::from(value >> 4)];
                    low[usize::from(value >> 4)][x] += change[usize::from(value & 15)];
                }
            }
        }
        let Ok(y) = usize::try_from(y) else { continue };

        let (mut coarse, mut fine, mut last_bin) = (Window::of(&high[..side]), Window::of(&[]), None);
        for (x, sample) in result.samples[y * plane.width() + left..][..width].iter_mut().enumerate() {
            coarse.slide(high[x + side], high[x]);
            let bin = coarse.value_at(rank);
            if last_bin.replace(bin) == Some(bin) {
                fine.slide(low[bin][x + side], low[bin][x]);
            } else {
                fine = Window::of(&low[bin][x + 1..][..side]);
            }
            *sample = (bin << 4 | fine.value_at(rank - coarse.below(bin))) as u8;
        }
    }
    Ok(())
}

/// The sum of some columns' histograms.
#[derive(Clone, Copy)]
struct Window([i16x8; 2]);

impl Window {
    #[inline(always)]
    fn of(columns: &[u8x16]) -> Self {
        let mut window = Self([i16x8::ZERO; 2]);
        for &column in columns {
            window.slide(column, u8x16::ZERO);
        }
        window
    }

    #[inline(always)]
    fn slide(&mut self, new: u8x16, old: u8x16) {
        self.0[0] += i16x8::from_u8x16_low(new) - i16x8::from_u8x16_low(old);
        self.0[1] += i16x8::from_u8x16_high(new) - i16x8::from_u8x16_high(old);
    }

    /// The value of the sample that has `rank` others before it.
    #[inline(always)]
    fn value_at(self, rank: i16) -> usize {
        let beyond = [self.0[0].cmp_gt(i16x8::splat(rank)), self.0[1].cmp_gt(i16x8::splat(rank))];
        i8x16::from_i16x16_saturate(bytemuck::cast(beyond)).move_mask().trailing_zeros() as usize % 16
    }

    /// The number of samples below `value`.
    #[inline(always)]
    fn below(self, value: usize) -> i16 {
        if value == 0 { 0 } else { bytemuck::cast::<_, [i16; 16]>(self.0)[value - 1] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::Size;

    #[test]
    fn equals_the_middle_of_the_sorted_window() {
        let mut random = fastrand::Rng::with_seed(1);
        for (width, height) in [(1, 1), (3, 40), (31, 30), (STRIP as u32 + 3, 4)] {
            let size = Size::new(width, height);
            let plane = Plane { size, samples: (0..size.pixels()).map(|_| random.u8(..)).collect() };
            for side in [2, 3, 4, 7, 8, 11, 25] {
                let around = |at: usize| (at..at + side).map(|at| at.saturating_sub(side / 2));
                for (index, &got) in of_plane(&plane, side, Stop::NEVER).unwrap().samples.iter().enumerate() {
                    let (x, y) = (index % plane.width(), index / plane.width());
                    let rows = around(y).map(|y| plane.row(y));
                    let mut window: Vec<u8> =
                        rows.flat_map(|row| around(x).map(|x| row[x.min(row.len() - 1)])).collect();
                    window.sort_unstable();
                    assert_eq!(got, window[side * side / 2], "{size:?}, side {side}, at {x},{y}");
                }
            }
        }
    }
}
