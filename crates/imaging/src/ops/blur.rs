//! Gaussian blur. A wide one is done on a smaller copy, so its cost does not grow with its radius.

use multiversion::multiversion;

use super::{check_row, weighted};
use crate::edits::Kernel;
use crate::geometry::Size;
use crate::plane::{Plane, Sample, nearest};
use crate::raster::Raster;
use crate::resize::Resize;
use crate::{Error, Stop};

/// The sigma that is left to do on the smaller copy. The copy is made from twice this on.
const REDUCED_SIGMA: f32 = 2.0;

/// The copy keeps this many samples a side, or its edges would not be the picture's.
const MIN_REDUCED_SIDE: u32 = 128;

/// A Gaussian that ends where it has fallen to a share of its peak.
#[derive(Clone, Copy)]
pub struct Bell {
    sigma: f32,
    /// From the middle to the far side of the last pixel.
    reach: f32,
}

impl Bell {
    pub fn new(sigma: f32, end: f32) -> Self {
        Self { sigma, reach: (sigma * (-2.0 * end.ln()).sqrt()).floor().max(1.0) + 0.5 }
    }

    /// The mean of each 3x3 block.
    pub const BOX: Self = Self { sigma: f32::INFINITY, reach: 1.5 };

    /// The same bell over samples that are `step` pixels apart.
    fn sampled(self, step: f32) -> Self {
        Self { sigma: self.sigma / step, reach: self.reach / step }
    }

    /// From the middle out. Those that reach past a whole `side` all meet its edge, so they become one.
    fn weights(self, side: u32) -> Vec<f32> {
        let weight = |at: f32| (-0.5 * (at / self.sigma).powi(2)).exp() * (self.reach + 0.5 - at).min(1.0);
        let outer = (1..(self.reach + 0.5).ceil() as u32).map(|at| weight(at as f32));
        let mut weights: Vec<f32> = [1.0].into_iter().chain(outer).collect();
        if weights.len() > side as usize {
            let beyond = weights.drain(side as usize..).sum();
            weights.push(beyond);
        }
        let total = 2.0 * weights.iter().sum::<f32>() - 1.0;
        weights.into_iter().map(|weight| weight / total).collect()
    }

    /// Blurs a plane, whose edges count as running on.
    pub fn run<T: Sample>(self, plane: &Plane<T>, stop: Stop<'_>) -> Result<Plane<T>, Error> {
        let step = self.sigma.min(self.reach) / REDUCED_SIGMA;
        if step < 2.0 {
            return convolve(plane, &self.weights(plane.size.width), &self.weights(plane.size.height), stop);
        }
        let reduce = |side: u32| ((side as f32 / step).ceil() as u32).max(side.min(MIN_REDUCED_SIDE));
        let (size, small) = (plane.size, Size::new(reduce(plane.size.width), reduce(plane.size.height)));
        let weights = |side: u32, small: u32| self.sampled(side as f32 / small as f32).weights(small);
        let resize = |from, to| Resize { kernel: Kernel::Cubic, ..Resize::between(from, to) };

        let reduced = resize(size, small).run_plane(plane, stop)?;
        let (across, down) = (weights(size.width, small.width), weights(size.height, small.height));
        resize(small, size).run_plane(&convolve(&reduced, &across, &down, stop)?, stop)
    }
}

/// The bell ends at a fifth of its peak, as in libvips, so that a sigma looks as it does elsewhere.
pub fn blur(raster: &mut Raster, sigma: f32, stop: Stop<'_>) -> Result<(), Error> {
    let (bell, size) = (Bell::new(sigma, 0.2), raster.size());
    if let Some(alpha) = &mut raster.alpha {
        (raster.planes, *alpha) =
            weighted::filter(raster.planes.drain(..), alpha, |plane| bell.run(plane, stop))?;
        return Ok(());
    }
    for plane in &mut raster.planes {
        *plane = bell.sampled(if plane.size == size { 1.0 } else { 2.0 }).run(plane, stop)?;
    }
    Ok(())
}

#[multiversion(targets = "simd")]
fn convolve<T: Sample>(
    plane: &Plane<T>,
    across: &[f32],
    down: &[f32],
    stop: Stop<'_>,
) -> Result<Plane<T>, Error> {
    let (width, margin) = (plane.width(), across.len() - 1);
    let most = ((1u32 << (8 * size_of::<T>())) - 1) as f32;
    let mut result = Plane::filled(plane.size, T::default());
    let (mut padded, mut sums) = (vec![0.0; width + 2 * margin], vec![0.0; width]);
    for (y, target) in result.rows_mut().enumerate() {
        check_row(stop, y, width)?;
        let columns = &mut padded[margin..][..width];
        for (sum, &sample) in columns.iter_mut().zip(plane.row(y)) {
            *sum = down[0] * Into::<f32>::into(sample);
        }
        for (away, weight) in down.iter().enumerate().skip(1) {
            let pairs = plane.row(y.saturating_sub(away)).iter().zip(plane.row(y + away));
            for (sum, (&above, &below)) in columns.iter_mut().zip(pairs) {
                *sum += weight * (Into::<u32>::into(above) + Into::<u32>::into(below)) as f32;
            }
        }
        for (sum, column) in sums.iter_mut().zip(&*columns) {
            *sum = across[0] * column;
        }
        let (first, last) = (columns[0], columns[width - 1]);
        padded[..margin].fill(first);
        padded[margin + width..].fill(last);
        for (away, weight) in across.iter().enumerate().skip(1) {
            let pairs = padded[margin - away..].iter().zip(&padded[margin + away..]);
            for (sum, (left, right)) in sums.iter_mut().zip(pairs) {
                *sum += weight * (left + right);
            }
        }
        for (sample, &sum) in target.iter_mut().zip(&sums) {
            *sample = T::narrow(nearest(sum, most));
        }
    }
    Ok(result)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bell_wider_than_the_picture_takes_no_more_steps_for_the_same_result() {
        let plane = Plane::<u8> { size: Size::new(4, 2), samples: vec![255, 90, 0, 7, 200, 0, 31, 0] };
        let bell = Bell::new(20.0, 0.2);
        let (across, down, all) = (bell.weights(4), bell.weights(2), bell.weights(1000));
        assert_eq!([across.len(), down.len(), all.len()], [5, 3, 36]);
        let blurred = |across, down| convolve(&plane, across, down, Stop::NEVER).unwrap().samples;
        assert_eq!(blurred(&across, &down), blurred(&all, &all));
    }
}
