//! Filters colour weighted by alpha, so that invisible pixels do not bleed into edges.
//!
//! The products have 15 bits: fewer put noise in faint pixels, and the 16th is room for a filter's overshoot.

use std::borrow::Borrow;

use multiversion::multiversion;

use crate::Error;
use crate::plane::{Plane, nearest};

/// An opaque pixel at full brightness.
const FULL: u16 = weigh(255, 255);

#[inline(always)]
const fn weigh(value: u8, alpha: u8) -> u16 {
    (value as u16 * alpha as u16).div_ceil(2)
}

/// Raises levels to a power, on the scale of the products, and brings them back.
pub struct Curve {
    dark: [u16; 256],
    levels: Vec<u8>,
}

impl Curve {
    pub fn new(gamma: f32) -> Self {
        let raised = |level: f32| ((level / 255.0).powf(gamma) * f32::from(FULL)).round() as u16;
        let mut levels = vec![0];
        for level in 0..=255 {
            levels.resize(levels.len().max(raised(f32::from(level) + 0.5).into()), level);
        }
        Self { dark: std::array::from_fn(|level| raised(level as f32)), levels }
    }

    pub fn darken(&self, level: u8) -> u16 {
        self.dark[usize::from(level)]
    }

    pub fn restore(&self, dark: u16) -> u8 {
        self.levels.get(usize::from(dark)).copied().unwrap_or(255)
    }
}

/// Gives the colour planes and the alpha after a `filter` that takes weighted means.
pub fn filter(
    planes: impl IntoIterator<Item = impl Borrow<Plane>>,
    alpha: &Plane,
    filter: impl Fn(&Plane<u16>) -> Result<Plane<u16>, Error>,
) -> Result<(Vec<Plane>, Plane), Error> {
    filter_through(planes, alpha, |_| None, filter)
}

/// As [`filter`], with the `curve` of each plane around it.
pub fn filter_through<'a>(
    planes: impl IntoIterator<Item = impl Borrow<Plane>>,
    alpha: &Plane,
    curve: impl Fn(usize) -> Option<&'a Curve>,
    filter: impl Fn(&Plane<u16>) -> Result<Plane<u16>, Error>,
) -> Result<(Vec<Plane>, Plane), Error> {
    let coverage = filter(&alpha.map(|alpha| weigh(255, alpha)))?;
    let mut filtered = Vec::new();
    for (index, plane) in planes.into_iter().enumerate() {
        let plane = plane.borrow();
        filtered.push(if let Some(curve) = curve(index) {
            let weigh =
                |level, alpha| (u32::from(curve.darken(level)) * u32::from(alpha)).div_ceil(255) as u16;
            filter(&plane.zip(alpha, weigh))?.zip(&coverage, |value, coverage| {
                curve.restore(nearest(share(value, coverage, FULL.into()), FULL.into()) as u16)
            })
        } else {
            divided(&filter(&plane.zip(alpha, weigh))?, &coverage)
        });
    }
    Ok((filtered, coverage.map(|coverage| ((u32::from(coverage) * 2 + 127) / 255).min(255) as u8)))
}

#[inline(always)]
fn share(value: u16, coverage: u16, of: f32) -> f32 {
    f32::from(value) * of / f32::from(coverage.max(1))
}

#[multiversion(targets = "simd")]
fn divided(products: &Plane<u16>, coverage: &Plane<u16>) -> Plane {
    let mut result = Plane::filled(products.size, 0);
    for ((sample, &value), &coverage) in
        result.samples.iter_mut().zip(&products.samples).zip(&coverage.samples)
    {
        *sample = nearest(share(value, coverage, 255.0), 255.0) as u8;
    }
    result
}
