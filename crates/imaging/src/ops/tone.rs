//! Changes that give each colour a new one, whatever its neighbours are. None touches alpha.
//!
//! They take the numbers as sRGB and, except for [`negate`], need full chroma.

use super::PACE;
use super::lab::{self, Srgb};
use crate::edits::Modulate;
use crate::plane::Plane;
use crate::raster::{Model, Raster};
use crate::{Error, Stop};

/// Keeps each pixel's luminance.
pub fn grayscale(raster: &mut Raster, stop: Stop<'_>) -> Result<(), Error> {
    if raster.model != Model::Grey {
        raster.make_rgb();
        (raster.planes, raster.model) = (vec![luminance(raster, 1, stop)?], Model::Grey);
    }
    Ok(())
}

/// Every `stride`th row of a grey or RGB picture, as grey.
fn luminance(raster: &Raster, stride: usize, stop: Stop<'_>) -> Result<Plane, Error> {
    let (srgb, mut size) = (Srgb::get(), raster.size());
    size.height = size.height.div_ceil(stride as u32);
    let mut grey = Plane::filled(size, 0);
    for (y, target) in grey.rows_mut().enumerate() {
        super::check_row(stop, y, target.len())?;
        let [red, green, blue] =
            [0, 1, 2].map(|index| raster.planes[index % raster.planes.len()].row(y * stride));
        for (((level, &red), &green), &blue) in target.iter_mut().zip(red).zip(green).zip(blue) {
            *level = srgb.grey([red, green, blue]);
        }
    }
    Ok(grey)
}

/// Greys from `level` up become white, and the rest black.
pub fn threshold(raster: &mut Raster, level: u8, stop: Stop<'_>) -> Result<(), Error> {
    grayscale(raster, stop)?;
    raster.planes[0].samples.iter_mut().for_each(|grey| *grey = if *grey >= level { 255 } else { 0 });
    Ok(())
}

/// Raises each of red, green and blue, as a share of 255, to `power`.
pub fn raise(raster: &mut Raster, power: f32, stop: Stop<'_>) -> Result<(), Error> {
    if power == 1.0 {
        return Ok(());
    }
    raster.make_grey_or_rgb();
    look_up(&mut raster.planes, |level| ((f32::from(level) / 255.0).powf(power) * 255.0).round() as u8, stop)
}

pub fn modulate(raster: &mut Raster, by: Modulate, stop: Stop<'_>) -> Result<(), Error> {
    let Modulate { brightness, saturation, hue, lightness } = by;
    if raster.model == Model::Grey {
        let srgb = Srgb::get();
        let changed = |level| srgb.rgb([srgb.lab([level; 3])[0] * brightness + lightness, 0.0, 0.0])[1];
        return look_up(&mut raster.planes, changed, stop);
    }
    let (sin, cos) = hue.to_radians().sin_cos();
    let (sin, cos) = (sin * saturation, cos * saturation);
    lab::change(raster, [[brightness, 0.0, 0.0], [0.0, cos, -sin], [0.0, sin, cos]], lightness, stop)
}

/// Stretches L, so that the darkest hundredth of what can be seen is black and the lightest of it white.
pub fn normalize(raster: &mut Raster, stop: Stop<'_>) -> Result<(), Error> {
    raster.make_grey_or_rgb();
    // A million pixels show the range well enough. An odd stride does not fall in step with a dither.
    let stride = (raster.size().pixels() >> 20) as usize | 1;
    let grey = luminance(raster, stride, stop)?;
    let mut weights = [0u64; 256];
    for y in 0..grey.height() {
        let alpha = raster.alpha.as_ref().map(|alpha| alpha.row(y * stride));
        for (x, &level) in grey.row(y).iter().enumerate() {
            // The faintest pixels weigh nothing: their colour is mostly a filter's ringing.
            weights[usize::from(level)] += alpha.map_or(1, |alpha| (alpha[x] / 32).into());
        }
    }
    let (total, mut so_far) = (weights.iter().sum::<u64>(), 0);
    let darkest = weights.iter().position(|weight| {
        so_far += weight;
        so_far * 100 > total
    });
    let lightest = weights.iter().rposition(|&weight| weight > 0);
    let [low, high] = [darkest, lightest].map(|level| Srgb::get().lab([level.unwrap_or(0) as u8; 3])[0]);
    if high - low <= 1.0 {
        return Ok(());
    }
    let brightness = 100.0 / (high - low);
    modulate(raster, Modulate { brightness, lightness: -low * brightness, ..Modulate::NONE }, stop)
}

/// Keeps each pixel's L and gives it the chroma of `colour`, which fades towards black and white.
pub fn tint(raster: &mut Raster, colour: [u8; 3], stop: Stop<'_>) -> Result<(), Error> {
    let srgb = Srgb::get();
    let [_, a, b] = srgb.lab(colour);
    let tinted = |level| {
        let lightness = srgb.lab([level; 3])[0];
        let strength = 1.0 - (lightness / 50.0 - 1.0).powi(2);
        srgb.rgb([lightness, a * strength, b * strength])
    };
    grayscale(raster, stop)?;
    raster.make_rgb();
    for (channel, plane) in raster.planes.chunks_mut(1).enumerate() {
        look_up(plane, |level| tinted(level)[channel], stop)?;
    }
    Ok(())
}

pub fn negate(raster: &mut Raster) {
    raster.make_light();
    for (index, plane) in raster.planes.iter_mut().enumerate() {
        // Chroma is mirrored about 128.
        let offset = u8::from(raster.model == Model::YCbCr && index > 0);
        plane.samples.iter_mut().for_each(|level| *level = (255 - *level).saturating_add(offset));
    }
}

fn look_up(planes: &mut [Plane], change: impl Fn(u8) -> u8, stop: Stop<'_>) -> Result<(), Error> {
    let table: [u8; 256] = std::array::from_fn(|level| change(level as u8));
    for run in planes.iter_mut().flat_map(|plane| plane.samples.chunks_mut(8 * PACE)) {
        stop.check()?;
        run.iter_mut().for_each(|level| *level = table[usize::from(*level)]);
    }
    Ok(())
}
