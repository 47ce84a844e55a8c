//! The exact median of a square window, at a cost for each pixel that is bounded whatever its side.

use multiversion::multiversion;

use super::check_row;
use crate::plane::{Plane, nearest};
use crate::raster::{Raster, blend};
use crate::{Error, Stop};

/// Up to this side, counting the window's samples is faster than keeping histograms.
const MAX_COUNTED_SIDE: usize = 9;

/// The columns that are done together, so that their state stays in the processor's cache.
const STRIP: usize = 512;

/// From `255 - value` on, this is the cumulative histogram of that one value.
static STEP: [u8; 511] = {
    let mut step = [1; 511];
    let mut index = 0;
    while index < 255 {
        step[index] = 0;
        index += 1;
    }
    step
};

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

/// Slides a cumulative histogram down each column, and their sum along each row.
#[multiversion(targets = "simd")]
fn by_histograms(
    plane: &Plane,
    side: usize,
    left: usize,
    result: &mut Plane,
    stop: Stop<'_>,
) -> Result<(), Error> {
    let (reach, rank) = (side as isize / 2, (side * side / 2) as i16);
    let width = STRIP.min(plane.width() - left);
    // The first column stays empty.
    let mut columns = vec![[0u8; 256]; width + side];
    let (mut entering, mut leaving) = (vec![0; width + side - 1], vec![0; width + side - 1]);
    let step = |value: u8| &STEP[255 - usize::from(value)..][..256];

    // The columns begin as those of a window that lies above the picture, and slide into it.
    plane.read_row(0, left as isize - reach, &mut entering);
    for (column, &value) in columns[1..].iter_mut().zip(&entering) {
        column[value.into()..].fill(side as u8);
    }
    for y in reach + 1 - side as isize..plane.height() as isize {
        check_row(stop, y.unsigned_abs(), width)?;
        plane.read_row(y - reach + side as isize - 1, left as isize - reach, &mut entering);
        plane.read_row(y - reach - 1, left as isize - reach, &mut leaving);
        for ((column, &new), &old) in columns[1..].iter_mut().zip(&entering).zip(&leaving) {
            slide(column, step(new), step(old));
        }
        let Ok(y) = usize::try_from(y) else { continue };

        // For each level, the samples up to it, less one more than the median's rank.
        let mut excess = [-rank - 1; 256];
        for column in &columns[..side] {
            advance(&mut excess, column, &columns[0]);
        }
        let target = &mut result.samples[y * plane.width() + left..][..width];
        for ((sample, new), old) in target.iter_mut().zip(&columns[side..]).zip(&columns) {
            *sample = advance(&mut excess, new, old);
        }
    }
    Ok(())
}

#[inline(always)]
fn slide(column: &mut [u8; 256], new: &[u8], old: &[u8]) {
    for level in 0..256 {
        column[level] = column[level] + new[level] - old[level];
    }
}

/// Gives the number of levels that lie below the median, which is the median.
#[inline(always)]
fn advance(excess: &mut [i16; 256], new: &[u8; 256], old: &[u8; 256]) -> u8 {
    let mut below = 0;
    for level in 0..256 {
        excess[level] += i16::from(new[level].wrapping_sub(old[level]) as i8);
        below -= excess[level] >> 15;
    }
    below as u8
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
            for side in [2, 3, 4, 9, 10, 11, 25] {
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
