//! The resize filters, as the resizer takes them.

use std::f64::consts::PI;
use std::sync::LazyLock;

use fast_image_resize::{Filter, FilterType, ResizeAlg};

use crate::edits::Kernel;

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

    pub fn algorithm(self) -> ResizeAlg {
        let custom = |weight| {
            FilterType::Custom(Filter::new(self.name(), weight, self.radius()).expect("a positive radius"))
        };
        ResizeAlg::Convolution(match self {
            // A box that does not widen with the scale holds one sample.
            Self::Nearest => return ResizeAlg::Interpolation(FilterType::Box),
            Self::Linear => FilterType::Bilinear,
            Self::Cubic => FilterType::CatmullRom,
            Self::Mitchell => FilterType::Mitchell,
            Self::Lanczos2 => custom(|x| lanczos(x, 2.0)),
            Self::Lanczos3 => custom(lanczos3),
            Self::Mks2013 => custom(|x| sharpened_magic(x, &[6.0 / 4.0, -1.0 / 4.0])),
            Self::Mks2021 => {
                custom(|x| sharpened_magic(x, &[204.0, -35.0, 6.0, -1.0].map(|tap| tap / 144.0)))
            }
        })
    }
}

fn lanczos(x: f64, radius: f64) -> f64 {
    let sinc = |x: f64| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
    if x.abs() < radius { sinc(x) * sinc(x / radius) } else { 0.0 }
}

/// From a table, good to a millionth: the sines would take a third as long as the resize itself.
fn lanczos3(x: f64) -> f64 {
    const STEPS: usize = 1024;
    static TABLE: LazyLock<Vec<f64>> =
        LazyLock::new(|| (0..=3 * STEPS).map(|step| lanczos(step as f64 / STEPS as f64, 3.0)).collect());
    let place = x.abs() * STEPS as f64;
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
