//! The resize filters, and the weighted sum of rows that applies one.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::LazyLock;

use multiversion::multiversion;

use crate::edits::Kernel;
use crate::plane::Sample;

/// Weights are in units of 2^-14. Their products with samples of 16 bits then add up within 32.
const PRECISION: u32 = 14;

/// The sums that are made side by side, in vector registers.
const LANES: usize = 64;

impl Kernel {
    /// How far the filter reaches, in pixels of the coarser picture.
    pub fn radius(self) -> f64 {
        match self {
            Self::Nearest => 0.5,
            Self::Linear => 1.0,
            Self::Cubic | Self::Mitchell | Self::Lanczos2 => 2.0,
            Self::Mks2013 => 2.5,
            Self::Lanczos3 => 3.0,
            Self::Mks2021 => 4.5,
        }
    }

    fn weight(self, distance: f64) -> f64 {
        match self {
            Self::Nearest => 1.0,
            Self::Linear => (1.0 - distance).max(0.0),
            Self::Cubic => cubic(distance, 0.0, 0.5),
            Self::Mitchell => cubic(distance, 1.0 / 3.0, 1.0 / 3.0),
            Self::Lanczos2 => lanczos(distance, 2.0),
            Self::Lanczos3 => lanczos3(distance),
            Self::Mks2013 => sharpened_magic(distance, &[6.0 / 4.0, -1.0 / 4.0]),
            Self::Mks2021 => sharpened_magic(distance, &[204.0, -35.0, 6.0, -1.0].map(|tap| tap / 144.0)),
        }
    }
}

/// The weights that make one row out of its neighbours. It is reused from row to row.
#[derive(Default)]
pub struct Taps {
    /// The row that the first weight is for.
    pub first: usize,
    weights: Vec<i16>,
    running_sums: Vec<f64>,
}

impl Taps {
    /// For the row around `centre`, which stands for `step` of the `readable` ones.
    pub fn aim(&mut self, kernel: Kernel, centre: f64, step: f64, readable: &Range<u32>) {
        let (scale, within) =
            (step.max(1.0), |row: f64| (row as u32).clamp(readable.start, readable.end - 1));
        let reach = if kernel == Kernel::Nearest { 0.0 } else { kernel.radius() * scale - 0.5 };
        let (first, last) = (within(centre - reach), within(centre + reach));
        let (mut sum, squeeze) = (0.0, scale.recip());
        self.running_sums.clear();
        self.running_sums.extend((first..last + 1).map(|row| {
            sum += kernel.weight((f64::from(row) + 0.5 - centre).abs() * squeeze);
            sum
        }));

        // Rounding the running sums keeps the total exact, so a flat colour stays as it is.
        let (unit, mut before) = (f64::from(1 << PRECISION) / sum, 0);
        self.first = first as usize;
        self.weights.clear();
        self.weights.extend(self.running_sums.iter().map(|running| {
            let rounded = (running * unit + 65_536.5) as i32 - 65_536;
            (rounded - std::mem::replace(&mut before, rounded)) as i16
        }));
        if self.weights.len() == 1 {
            self.weights[0] = 1 << PRECISION;
        }
    }

    /// Fills `target` from the rows that start every `stride` samples in `rows`, the [first](Self::first) at its start.
    pub fn apply<T: Sample>(&self, rows: &[T], stride: usize, target: &mut [T]) {
        apply(&self.weights, rows, stride, target);
    }
}

#[multiversion(targets = "simd")]
fn apply<T: Sample>(weights: &[i16], rows: &[T], stride: usize, target: &mut [T]) {
    match target.len() {
        LANES.. => in_lanes::<T, LANES>(weights, rows, stride, target),
        8.. => in_lanes::<T, 8>(weights, rows, stride, target),
        _ => in_lanes::<T, 1>(weights, rows, stride, target),
    }
}

#[inline(always)]
fn in_lanes<T: Sample, const N: usize>(weights: &[i16], rows: &[T], stride: usize, target: &mut [T]) {
    let most = (1 << (8 * size_of::<T>())) - 1;
    for left in (0..target.len()).step_by(N) {
        // The last group overlaps the one before it.
        let left = left.min(target.len() - N);
        let mut sums = [1_i32 << (PRECISION - 1); N];
        for (row, &weight) in weights.iter().enumerate() {
            let samples = &rows[row * stride + left..][..N];
            for lane in 0..N {
                let sample: u32 = samples[lane].into();
                sums[lane] = sums[lane].wrapping_add(sample as i32 * i32::from(weight));
            }
        }
        let target = &mut target[left..][..N];
        for lane in 0..N {
            target[lane] = T::narrow((sums[lane] >> PRECISION).clamp(0, most) as u32);
        }
    }
}

/// Mitchell and Netravali's family.
fn cubic(x: f64, b: f64, c: f64) -> f64 {
    let factors = match x {
        ..1.0 => [12.0 - 9.0 * b - 6.0 * c, 12.0 * b + 6.0 * c - 18.0, 0.0, 6.0 - 2.0 * b],
        ..2.0 => [-b - 6.0 * c, 6.0 * b + 30.0 * c, -12.0 * b - 48.0 * c, 8.0 * b + 24.0 * c],
        _ => return 0.0,
    };
    factors.into_iter().fold(0.0, |sum, factor| sum * x + factor) / 6.0
}

fn lanczos(x: f64, radius: f64) -> f64 {
    let sinc = |x: f64| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
    if x < radius { sinc(x) * sinc(x / radius) } else { 0.0 }
}

/// From a table, good to a millionth: the sines would take as long as the resize itself.
fn lanczos3(x: f64) -> f64 {
    const STEPS: usize = 1024;
    static TABLE: LazyLock<Vec<f64>> =
        LazyLock::new(|| (0..=3 * STEPS).map(|step| lanczos(step as f64 / STEPS as f64, 3.0)).collect());
    let place = x * STEPS as f64;
    let step = place as u32;
    match TABLE.get(step as usize..) {
        Some([before, after, ..]) => before + (after - before) * (place - f64::from(step)),
        _ => 0.0,
    }
}

/// Costella's Magic Kernel Sharp: a quadratic B-spline, then symmetric `taps`, given from the middle out.
fn sharpened_magic(x: f64, taps: &[f64]) -> f64 {
    let spline = |x: f64| if x.abs() < 0.5 { 0.75 - x * x } else { (1.5 - x.abs()).max(0.0).powi(2) / 2.0 };
    let reach = taps.len() as i32 - 1;
    (-reach..=reach).map(|shift| taps[shift.unsigned_abs() as usize] * spline(x - f64::from(shift))).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_are_those_worked_out_by_hand() {
        let mut taps = Taps::default();
        for (kernel, centre, step, first, sixteenths) in [
            (Kernel::Linear, 5.0, 2.0, 3, &[2, 6, 6, 2][..]),
            (Kernel::Cubic, 5.0, 1.0, 3, &[-1, 9, 9, -1]),
            (Kernel::Lanczos3, 5.5, 1.0, 3, &[0, 0, 16, 0, 0, 0]),
            (Kernel::Nearest, 5.9, 4.0, 5, &[16]),
        ] {
            taps.aim(kernel, centre, step, &(0..20));
            let wanted: Vec<i16> = sixteenths.iter().map(|sixteenth| sixteenth << (PRECISION - 4)).collect();
            assert_eq!((taps.first, &taps.weights), (first, &wanted), "{kernel:?}");
        }
    }

    #[test]
    fn a_flat_colour_stays_at_any_scale_edge_and_width() {
        let (mut random, mut taps) = (fastrand::Rng::with_seed(1), Taps::default());
        for _ in 0..2000 {
            let (kernel, rows, width) =
                (random.choice(Kernel::ALL).unwrap(), random.u32(1..300), random.usize(1..140));
            let (level, mut target) = (random.u16(..40_000), vec![0; width]);
            taps.aim(kernel, random.f64() * f64::from(rows), 1000_f64.powf(random.f64() - 0.3), &(0..rows));
            taps.apply(&vec![level; width * rows as usize][taps.first * width..], width, &mut target);
            assert_eq!(target, vec![level; width], "{kernel:?}");
        }
    }
}
