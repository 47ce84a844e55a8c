//! The two samples that stand in for photographs.

use image::RgbaImage;

use super::paint::{Colour, draw, gradient, hex, inside, length, lerp, noise, ramp, random, to_line};

/// A range of hills, with its skyline worked out once for each column of pixels.
struct Ridge {
    skyline: Vec<f32>,
    base: f32,
    colour: Colour,
}

impl Ridge {
    /// Columns for each unit of length.
    const DETAIL: f32 = 2000.0;

    fn new(colour: u32, base: f32, height: impl Fn(f32) -> f32) -> Self {
        let skyline = (0..=3000).map(|column| base - height(column as f32 / Self::DETAIL)).collect();
        Self { skyline, base, colour: hex(colour) }
    }

    fn mountains(colour: u32, base: f32, height: f32, seed: f32) -> Self {
        Self::new(colour, base, |x| {
            let peaks = 1.0 - 2.6 * noise(x * 2.6, seed, 2).abs();
            height * (peaks * (0.75 + noise(x * 1.3, seed + 5.0, 1)) + 0.42 * noise(x * 11.0, seed, 7))
        })
    }

    fn forest(colour: u32, base: f32, ground: impl Fn(f32) -> f32) -> Self {
        const SPACING: f32 = 0.0075;
        Self::new(colour, base, |x| {
            let tree = |index: u32| {
                let trunk = (index as f32 - 2.0 + random(index, 1)) * SPACING;
                let height = lerp(0.018, 0.05, random(index, 2)) * ramp(-0.01, 0.03, ground(trunk));
                ground(trunk) + height - (x - trunk).abs() * 4.2
            };
            let nearest = (x / SPACING) as u32;
            (nearest..nearest + 5).map(tree).fold(ground(x), f32::max) + 0.007 * noise(x * 900.0, 0.0, 1)
        })
    }

    fn depth(&self, x: f32, y: f32) -> f32 {
        y - self.skyline[((x * Self::DETAIL) as usize).min(self.skyline.len() - 1)]
    }

    fn shade(&self, x: f32, y: f32, mist: Colour) -> Colour {
        let depth = self.depth(x, y);
        let rock = noise(x * 26.0 + 5.0 * noise(x * 7.0, y * 9.0, 1), y * 20.0, 5);
        let fog = ramp(0.0, 1.0, depth / (self.base + 0.07 - (y - depth)).max(0.01));
        self.colour.lit(1.0 + 0.42 * rock).mix(mist, 0.62 * fog)
    }
}

/// What is seen at a point: the nearest of `ridges` there, listed from near to far, or the sky.
fn view(ridges: &[Ridge], mist: Colour, (x, y): (f32, f32), sky: fn(f32, f32) -> Colour) -> Colour {
    let Some((ridge, farther)) = ridges.split_first() else { return sky(x, y) };
    match inside(-ridge.depth(x, y)) {
        0.0 => view(farther, mist, (x, y), sky),
        1.0 => ridge.shade(x, y, mist),
        cover => view(farther, mist, (x, y), sky).mix(ridge.shade(x, y, mist), cover),
    }
}

fn with_grain(colour: Colour, x: f32, y: f32) -> Colour {
    colour.lit(0.985 + 0.03 * random((x * 4000.0) as u32, (y * 4000.0) as u32))
}

fn evening_sky(x: f32, y: f32) -> Colour {
    let from_sun = length(x - 0.98, y - 0.37);
    let clear = gradient(&[0x1B2F5E, 0x3D5493, 0x9277A8, 0xEE9A86, 0xFFC98A, 0xFFDDA0], y / 0.56);
    let perspective = 1.0 / (0.72 - y).max(0.1);
    let density = noise((x - 0.75) * 1.9 * perspective, 5.5 * perspective, 6);
    let cloud = gradient(&[0x5C5488, 0xE48F92, 0xFFD2A0], y * 2.0 + 0.55 - 2.2 * density - 0.3 * from_sun);
    let sky = clear.mix(cloud, 0.85 * ramp(0.0, 0.17, density) * ramp(0.46, 0.24, y));
    sky.mix(hex(0xFFE2A8), 1.0 / (1.0 + 110.0 * from_sun * from_sun))
        .mix(hex(0xFFFDF0), ramp(0.034, 0.027, from_sun))
}

/// Mountains behind a lake at sunset.
pub fn lake() -> RgbaImage {
    const SHORE: f32 = 0.64;
    let ridges = [
        Ridge::forest(0x0B1724, SHORE + 0.2, |x| {
            0.19 + 0.075 * ramp(0.62, 0.0, x) + 0.05 * ramp(1.12, 1.5, x)
        }),
        Ridge::mountains(0x232F55, SHORE, 0.11, 3.3),
        Ridge::mountains(0x494A7C, SHORE - 0.04, 0.18, 21.7),
        Ridge::mountains(0x7F6C9C, SHORE - 0.09, 0.25, 9.4),
    ];
    let above_water = |x, y| view(&ridges, hex(0xD79A9A), (x, y), evening_sky);
    draw(3000, 2000, |x, y| {
        let near = y - SHORE;
        if near < 0.0 {
            return with_grain(above_water(x, y), x, y).opaque();
        }
        let perspective = 1.0 / (near + 0.06);
        let ripple = noise((x - 0.75) * 2.2 * perspective + 30.0, 26.0 * perspective, 3);
        let mirrored = above_water(x + ripple * near * 0.06, SHORE - near * (1.15 + 0.36 * ripple));
        with_grain(mirrored.mix(hex(0x12294A), 0.2 + 1.15 * near).lit(1.0 + 0.14 * ripple), x, y).opaque()
    })
}

fn morning_sky(x: f32, y: f32) -> Colour {
    let density = noise(x * 4.5, y * 13.0, 6);
    let clear = gradient(&[0x1F62B8, 0x4E96DA, 0xA5D0EE, 0xFBE9CF], y / 0.86);
    clear.mix(hex(0xFFFFFF), 0.85 * ramp(0.0, 0.26, density) * ramp(0.1, 0.6, y))
}

/// Draws a balloon over `behind`. The point is relative to its centre, in units of its radius.
fn over_balloon(behind: Colour, (x, y): (f32, f32), radius: f32) -> Colour {
    if x.abs() > 1.1 || !(-1.1..2.0).contains(&y) {
        return behind;
    }
    let cover = |distance: f32| inside(distance * radius);
    let rope = to_line((x.abs(), y), (0.2, 1.38), (0.11, 1.66)) - 0.004;
    let weave = 0.85 + 0.12 * (x * 150.0).sin() * (y * 150.0).sin() - 1.2 * x;
    let colour = behind.mix(hex(0x3A2A20), cover(rope));
    let colour = colour.mix(hex(0x8A5A2E).lit(weave), cover((x.abs() - 0.125).max((y - 1.74).abs() - 0.09)));

    // A sphere above, and below it the cone that touches it.
    let (half_width, outside) = match y {
        ..0.6 => ((1.0 - y * y).max(1e-6).sqrt(), length(x, y) - 1.0),
        _ => (1.25 - 0.75 * y, 0.8 * x.abs() + 0.6 * y - 1.0),
    };
    let across = (x / half_width).clamp(-1.0, 1.0);
    let gore = (across.asin() * 3.8 + 6.0).max(0.0);
    let stripe = hex([0xE23D3D, 0xF58A2A, 0xFBD34D, 0xFFF6E3, 0x1FA6A0, 0x24508F][gore as usize % 6]);
    let bulge = 0.86 + 0.14 * (4.0 * gore.fract() * (1.0 - gore.fract())).sqrt();
    let light = 0.78 - 0.2 * across - 0.13 * y + 0.24 * (1.0 - across * across).sqrt();
    colour.mix(stripe.lit(bulge * light), cover(outside.max(y - 1.39)))
}

/// Balloons above hills: a picture whose right way up is plain to see.
pub fn balloon() -> RgbaImage {
    let ridges = [
        Ridge::forest(0x14382B, 1.15, |x| 0.19 + 0.07 * noise(x * 3.0, 1.0, 2)),
        Ridge::mountains(0x35686B, 0.95, 0.1, 14.2),
        Ridge::mountains(0x6F93B4, 0.89, 0.14, 4.9),
    ];
    draw(1200, 1800, |x, y| {
        let scenery = view(&ridges, hex(0xD6E4E6), (x, y), morning_sky);
        let balloons = [(0.57, 0.64, 0.03), (0.1, 0.58, 0.045), (0.35, 0.28, 0.19)];
        let colour = balloons.into_iter().fold(scenery, |behind, (centre_x, centre_y, radius)| {
            over_balloon(behind, ((x - centre_x) / radius, (y - centre_y) / radius), radius)
        });
        with_grain(colour, x, y).opaque()
    })
}
