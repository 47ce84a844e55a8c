//! Puts the picture on its background, and other pictures on it. Everything here needs full chroma.

use multiversion::multiversion;

use crate::edits::ExtendWith;
use crate::geometry::Size;
use crate::options::Rgba;
use crate::plane::{Plane, nearest};
use crate::raster::{Chroma, Model, Raster, blend};
use crate::{Error, Stop};

/// Whether a picture must be sRGB for this colour to mean the same in it. White and black have the same
/// numbers under every RGB profile.
pub(crate) fn needs_srgb(colour: Rgba) -> bool {
    ![[255; 3], [0; 3]].contains(&colour.rgb)
}

/// Removes transparency by showing the picture in front of an opaque colour.
pub(crate) fn flatten(raster: &mut Raster, background: Rgba) {
    let Some(alpha) = raster.alpha.take() else { return };
    let values = raster.make_hold(background.rgb);
    for (plane, under) in raster.planes.iter_mut().zip(values) {
        plane
            .samples
            .iter_mut()
            .zip(&alpha.samples)
            .for_each(|(over, &alpha)| *over = blend(*over, under, alpha));
    }
}

/// Keeps the share `coverage` of each pixel, and makes the rest of it `background`.
pub(crate) fn mask(
    raster: &mut Raster,
    coverage: Plane,
    background: Rgba,
    stop: Stop<'_>,
) -> Result<(), Error> {
    let was_opaque = raster.alpha.is_none();
    let kept = match raster.alpha.take() {
        Some(alpha) => alpha.zip(&coverage, |alpha, coverage| blend(alpha, 0, coverage)),
        None => coverage.clone(),
    };
    if background.alpha == 0 || (was_opaque && background.alpha == 255) {
        raster.alpha = Some(kept);
        if background.alpha == 255 {
            flatten(raster, background);
        }
        return Ok(());
    }
    let added = coverage.map(|coverage| blend(0, background.alpha, coverage));
    let values = raster.make_hold(background.rgb);
    for (plane, value) in raster.planes.iter_mut().zip(values) {
        stop.check()?;
        let colour = vec![value; plane.width()];
        plane.rows_mut().enumerate().for_each(|(y, row)| mix(row, kept.row(y), &colour, added.row(y)));
    }
    raster.alpha = Some(kept.zip(&added, u8::saturating_add));
    Ok(())
}

/// Lays an RGB picture with alpha over the raster, within which it must lie.
pub(crate) fn overlay(raster: &mut Raster, mut over: Raster, left: usize, top: usize) {
    if raster.model == Model::YCbCr {
        over.make_ycbcr(Chroma::Full);
    } else {
        raster.make_rgb();
    }
    let opacity = over.alpha.as_ref().expect("an overlay has alpha");
    let (columns, stride) = (left..left + opacity.width(), raster.planes[0].width());
    for y in 0..opacity.height() {
        let mut showing: Vec<u8> = opacity.row(y).iter().map(|over| 255 - over).collect();
        if let Some(alpha) = &mut raster.alpha {
            let row = &mut alpha.samples[(top + y) * stride..][columns.clone()];
            for ((alpha, showing), over) in row.iter_mut().zip(&mut showing).zip(opacity.row(y)) {
                *showing = blend(*alpha, 0, *showing);
                *alpha = over + *showing;
            }
        }
        for (plane, over) in raster.planes.iter_mut().zip(&over.planes) {
            mix(
                &mut plane.samples[(top + y) * stride..][columns.clone()],
                &showing,
                over.row(y),
                opacity.row(y),
            );
        }
    }
}

/// Replaces each sample with the weighted mean of it and the other's.
#[multiversion(targets = "simd")]
fn mix(samples: &mut [u8], weights: &[u8], others: &[u8], other_weights: &[u8]) {
    for ((sample, &own), (&other, &weight)) in
        samples.iter_mut().zip(weights).zip(others.iter().zip(other_weights))
    {
        let share = f32::from(weight) / f32::from((u16::from(own) + u16::from(weight)).max(1));
        *sample = nearest(f32::from(*sample) + share * (f32::from(other) - f32::from(*sample)), 255.0) as u8;
    }
}

/// Adds `margins` at the top, right, bottom and left.
pub(crate) fn extend(
    raster: &mut Raster,
    margins: [u32; 4],
    with: ExtendWith,
    background: Rgba,
    stop: Stop<'_>,
) -> Result<(), Error> {
    if margins == [0; 4] {
        return Ok(());
    }
    let mut values = [0; 5];
    if with == ExtendWith::Background {
        values[..3].copy_from_slice(&raster.make_hold(background.rgb));
        values[raster.planes.len()] = background.alpha;
        if background.alpha < 255 && raster.alpha.is_none() {
            raster.alpha = Some(Plane::filled(raster.size(), 255));
        }
    }
    for (plane, value) in raster.planes.iter_mut().chain(&mut raster.alpha).zip(values) {
        stop.check()?;
        *plane = extended(plane, margins, with, value);
    }
    Ok(())
}

fn extended(plane: &Plane, margins: [u32; 4], with: ExtendWith, background: u8) -> Plane {
    let [top, right, bottom, left] = margins;
    let Size { width, height } = plane.size;
    // Which of `side` pixels shows at a place in the result.
    let source = |place: u32, before: u32, side: u32| {
        let (at, side) = (i64::from(place) - i64::from(before), i64::from(side));
        let at = match with {
            ExtendWith::Background => Some(at).filter(|at| (0..side).contains(at))?,
            ExtendWith::Copy => at.clamp(0, side - 1),
            ExtendWith::Repeat => at.rem_euclid(side),
            ExtendWith::Mirror => at.rem_euclid(2 * side).min((-1 - at).rem_euclid(2 * side)),
        };
        Some(at as usize)
    };
    let beside = (0..left).chain(left + width..left + width + right);
    let copied: Vec<(usize, usize)> =
        beside.filter_map(|x| Some((x as usize, source(x, left, width)?))).collect();

    let mut result = Plane::filled(Size::new(left + width + right, top + height + bottom), background);
    for (target, y) in result.rows_mut().zip(0..) {
        let Some(row) = source(y, top, height).map(|y| plane.row(y)) else { continue };
        target[left as usize..][..row.len()].copy_from_slice(row);
        copied.iter().for_each(|&(to, from)| target[to] = row[from]);
    }
    result
}
