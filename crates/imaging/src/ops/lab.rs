//! sRGB as light and as CIELAB, in a form that vectorises.

use std::sync::LazyLock;

use multiversion::multiversion;

use crate::plane::nearest;
use crate::raster::Raster;
use crate::{Error, Stop};

pub type Matrix = [[f32; 3]; 3];

/// Between linear sRGB and XYZ, each of those as a share of D65's.
const RGB_TO_XYZ: Matrix =
    [[0.433_891, 0.376_235, 0.189_874], [0.2126, 0.7152, 0.0722], [0.017_723, 0.109_458, 0.872_819]];
const XYZ_TO_RGB: Matrix = inverse(RGB_TO_XYZ);

/// Between the cube roots of XYZ, less [`FOOT`], and L, a and b.
const ROOTS_TO_LAB: Matrix = [[0.0, 116.0, 0.0], [500.0, -500.0, 0.0], [0.0, 200.0, -200.0]];
const LAB_TO_ROOTS: Matrix = inverse(ROOTS_TO_LAB);

/// Below a root of `KNEE`, CIELAB's curve is a straight line that starts at `FOOT`.
const KNEE: f32 = 6.0 / 29.0;
const FOOT: f32 = 4.0 / 29.0;

/// The steps of light that are told apart: five to the darkest level.
const STEPS: usize = 1 << 14;

static CURVES: LazyLock<Srgb> = LazyLock::new(|| {
    let light = |level: f32| match level / 255.0 {
        low @ ..=0.040_45 => low / 12.92,
        high => ((high + 0.055) / 1.055).powf(2.4),
    };
    let mut levels = Box::new([0; STEPS]);
    let first_step = |level: u8| (light(f32::from(level) - 0.5) * (STEPS - 1) as f32).ceil() as usize;
    (1..=255).for_each(|level| levels[first_step(level)..].fill(level));
    Srgb { light: std::array::from_fn(|level| light(level as f32)), levels }
});

/// sRGB's curve as tables.
pub struct Srgb {
    light: [f32; 256],
    levels: Box<[u8; STEPS]>,
}

impl Srgb {
    pub fn get() -> &'static Self {
        &CURVES
    }

    /// The level of the grey that gives as much light.
    #[inline(always)]
    pub fn grey(&self, rgb: [u8; 3]) -> u8 {
        self.level(step(self.xyz(rgb)[1]))
    }

    #[inline(always)]
    pub fn xyz(&self, [red, green, blue]: [u8; 3]) -> [f32; 3] {
        times(&RGB_TO_XYZ, [self.light(red), self.light(green), self.light(blue)])
    }

    pub fn lab(&self, rgb: [u8; 3]) -> [f32; 3] {
        to_lab(self.xyz(rgb))
    }

    pub fn rgb(&self, lab: [f32; 3]) -> [u8; 3] {
        to_light(lab).map(|light| self.level(step(light)))
    }

    #[inline(always)]
    fn light(&self, level: u8) -> f32 {
        self.light[usize::from(level)]
    }

    #[inline(always)]
    fn level(&self, step: u32) -> u8 {
        self.levels[step as usize % STEPS]
    }
}

/// Replaces each colour's Lab with `matrix * lab`, and adds `lightness` to L. Needs full chroma.
pub fn change(raster: &mut Raster, matrix: Matrix, lightness: f32, stop: Stop<'_>) -> Result<(), Error> {
    raster.make_rgb();
    let [red, green, blue] = &mut raster.planes[..] else { unreachable!("RGB has three planes") };
    let [red, green, blue] = [red, green, blue].map(|plane| plane.samples.chunks_mut(super::PACE));
    for ((red, green), blue) in red.zip(green).zip(blue) {
        stop.check()?;
        change_samples([red, green, blue], matrix, lightness);
    }
    Ok(())
}

/// The tables are read in loops of their own, which leaves the arithmetic free to vectorise.
#[multiversion(targets = "simd")]
fn change_samples(mut planes: [&mut [u8]; 3], matrix: Matrix, lightness: f32) {
    const RUN: usize = 256;
    let srgb = Srgb::get();
    let (mut light, mut steps) = ([[0.0; RUN]; 3], [[0; RUN]; 3]);
    for start in (0..planes[0].len()).step_by(RUN) {
        for (plane, light) in planes.iter().zip(&mut light) {
            for (light, &level) in light.iter_mut().zip(&plane[start..]) {
                *light = srgb.light(level);
            }
        }
        for at in 0..RUN {
            let lab = to_lab(times(&RGB_TO_XYZ, [light[0][at], light[1][at], light[2][at]]));
            let [l, a, b] = times(&matrix, lab);
            let [red, green, blue] = to_light([l + lightness, a, b]);
            (steps[0][at], steps[1][at], steps[2][at]) = (step(red), step(green), step(blue));
        }
        for (plane, steps) in planes.iter_mut().zip(&steps) {
            for (level, &step) in plane[start..].iter_mut().zip(steps) {
                *level = srgb.level(step);
            }
        }
    }
}

#[inline(always)]
fn step(light: f32) -> u32 {
    nearest(light * (STEPS - 1) as f32, (STEPS - 1) as f32)
}

#[inline(always)]
fn to_lab([x, y, z]: [f32; 3]) -> [f32; 3] {
    times(&ROOTS_TO_LAB, [root(x), root(y), root(z)])
}

#[inline(always)]
fn to_light(lab: [f32; 3]) -> [f32; 3] {
    let [x, y, z] = times(&LAB_TO_ROOTS, lab);
    times(&XYZ_TO_RGB, [cube(x), cube(y), cube(z)])
}

#[inline(always)]
fn root(share: f32) -> f32 {
    // A third of a float's bits is near its cube root's. Newton's method refines the reciprocal of
    // that, which needs no division.
    let mut inverse = f32::from_bits(0x54A2_FA8C - share.to_bits() / 3);
    for _ in 0..3 {
        inverse *= 4.0 / 3.0 - share * (1.0 / 3.0) * inverse * inverse * inverse;
    }
    if share > KNEE * KNEE * KNEE {
        share * inverse * inverse - FOOT
    } else {
        share * (1.0 / (3.0 * KNEE * KNEE))
    }
}

#[inline(always)]
fn cube(root: f32) -> f32 {
    let whole = root + FOOT;
    if whole > KNEE { whole * whole * whole } else { root * (3.0 * KNEE * KNEE) }
}

#[inline(always)]
fn times([first, second, third]: &Matrix, [x, y, z]: [f32; 3]) -> [f32; 3] {
    [
        first[0] * x + first[1] * y + first[2] * z,
        second[0] * x + second[1] * y + second[2] * z,
        third[0] * x + third[1] * y + third[2] * z,
    ]
}

const fn inverse([[a, b, c], [d, e, f], [g, h, i]]: Matrix) -> Matrix {
    let by = a * (e * i - f * h) + b * (f * g - d * i) + c * (d * h - e * g);
    [
        [(e * i - f * h) / by, (c * h - b * i) / by, (b * f - c * e) / by],
        [(f * g - d * i) / by, (a * i - c * g) / by, (c * d - a * f) / by],
        [(d * h - e * g) / by, (b * g - a * h) / by, (a * e - b * d) / by],
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_colours_have_their_lab() {
        for (rgb, lab) in
            [([255; 3], [100.0, 0.0, 0.0]), ([255, 0, 0], [53.24, 80.09, 67.2]), ([0; 3], [0.0; 3])]
        {
            let got = Srgb::get().lab(rgb);
            assert!(got.iter().zip(lab).all(|(got, wanted)| (got - wanted).abs() < 0.05), "{got:?}");
        }
    }

    #[test]
    fn every_colour_survives_the_way_there_and_back() {
        let (srgb, mut random) = (Srgb::get(), fastrand::Rng::with_seed(1));
        for rgb in
            (0..=255).map(|level| [level; 3]).chain((0..50_000).map(|_| [(); 3].map(|()| random.u8(..))))
        {
            assert_eq!(srgb.rgb(srgb.lab(rgb)), rgb);
        }
    }
}
