//! Unsharp masks. They change brightness alone, so edges gain no colour.

use super::blur::Bell;
use super::weighted;
use crate::edits::Sharpen;
use crate::plane::Plane;
use crate::raster::{Model, Raster};
use crate::{Error, Stop};

/// Detail up to this many levels is added once more, and the rest twice, so that noise gains less.
const FLAT: i16 = 5;

/// The most levels that a halo may darken and brighten by.
const HALO: [i16; 2] = [-51, 26];

pub fn sharpen(raster: &mut Raster, how: Sharpen, stop: Stop<'_>) -> Result<(), Error> {
    raster.make_light();
    match how {
        Sharpen::Mild => unsharp(raster, Bell::BOX, |detail| (3 * detail + 4 * detail.signum()) / 8, stop),
        Sharpen::Sigma(sigma) => {
            let gain = |detail: i16| (2 * detail - detail.clamp(-FLAT, FLAT)).clamp(HALO[0], HALO[1]);
            unsharp(raster, Bell::new(sigma, 0.1), gain, stop)
        }
    }
}

fn unsharp(raster: &mut Raster, bell: Bell, gain: impl Fn(i16) -> i16, stop: Stop<'_>) -> Result<(), Error> {
    let mixed = (raster.model == Model::Rgb).then(|| luma(&raster.planes));
    let luma = mixed.as_ref().unwrap_or(&raster.planes[0]);
    let soft = match &raster.alpha {
        Some(alpha) => weighted::filter([luma], alpha, |plane| bell.run(plane, stop))?.0.remove(0),
        None => bell.run(luma, stop)?,
    };
    let changes = luma.zip(&soft, |sharp, soft| gain(i16::from(sharp) - i16::from(soft)) as i8);
    for plane in raster.planes.iter_mut().take(if mixed.is_some() { 3 } else { 1 }) {
        stop.check()?;
        for (sample, &change) in plane.samples.iter_mut().zip(&changes.samples) {
            *sample = sample.saturating_add_signed(change);
        }
    }
    Ok(())
}

fn luma(rgb: &[Plane]) -> Plane {
    let pixels = rgb[0].samples.iter().zip(&rgb[1].samples).zip(&rgb[2].samples);
    let mix =
        |((&r, &g), &b)| ((77 * u16::from(r) + 150 * u16::from(g) + 29 * u16::from(b) + 128) >> 8) as u8;
    Plane { size: rgb[0].size, samples: pixels.map(mix).collect() }
}
