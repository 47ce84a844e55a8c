//! Colours, soft edges and noise.

use image::{Rgba, RgbaImage};

/// Red, green and blue, from 0 to 255.
#[derive(Clone, Copy)]
pub struct Colour([f32; 3]);

pub const fn hex(rgb: u32) -> Colour {
    Colour([(rgb >> 16) as f32, (rgb >> 8 & 255) as f32, (rgb & 255) as f32])
}

impl Colour {
    /// Goes `share` of the way to `other`.
    pub fn mix(self, other: Self, share: f32) -> Self {
        let share = share.clamp(0.0, 1.0);
        Self([0, 1, 2].map(|channel| lerp(self.0[channel], other.0[channel], share)))
    }

    pub fn lit(self, brightness: f32) -> Self {
        Self(self.0.map(|value| value * brightness))
    }

    pub fn with_alpha(self, alpha: f32) -> Rgba<u8> {
        let [red, green, blue] = self.0;
        Rgba([red, green, blue, alpha * 255.0].map(|value| (value + 0.5) as u8))
    }

    pub fn opaque(self) -> Rgba<u8> {
        self.with_alpha(1.0)
    }
}

/// Calls `shade` with the centre of each pixel, in units of the picture's height.
pub fn draw(width: u32, height: u32, shade: impl Fn(f32, f32) -> Rgba<u8>) -> RgbaImage {
    let unit = |pixel: u32| (pixel as f32 + 0.5) / height as f32;
    RgbaImage::from_fn(width, height, |x, y| shade(unit(x), unit(y)))
}

/// The colour at `place`, from 0 to 1, along evenly spaced stops.
pub fn gradient(stops: &[u32], place: f32) -> Colour {
    let place = place.clamp(0.0, 0.9999) * (stops.len() - 1) as f32;
    let index = place as usize;
    hex(stops[index]).mix(hex(stops[index + 1]), place - index as f32)
}

pub fn lerp(from: f32, to: f32, share: f32) -> f32 {
    from + (to - from) * share
}

/// Rises smoothly from 0 at `from` to 1 at `to`.
pub fn ramp(from: f32, to: f32, value: f32) -> f32 {
    let share = ((value - from) / (to - from)).clamp(0.0, 1.0);
    share * share * (3.0 - 2.0 * share)
}

/// How much of a pixel a shape covers, given the distance outside its edge.
pub fn inside(distance: f32) -> f32 {
    ramp(0.0008, -0.0008, distance)
}

pub fn length(x: f32, y: f32) -> f32 {
    (x * x + y * y).sqrt()
}

/// The distance from a point to the line between `from` and `to`.
pub fn to_line((x, y): (f32, f32), from: (f32, f32), to: (f32, f32)) -> f32 {
    let (x, y, run, rise) = (x - from.0, y - from.1, to.0 - from.0, to.1 - from.1);
    let along = ((x * run + y * rise) / (run * run + rise * rise)).clamp(0.0, 1.0);
    length(x - run * along, y - rise * along)
}

/// A fixed random number from 0 to 1 for each point of a grid.
pub fn random(x: u32, y: u32) -> f32 {
    let bits = x.wrapping_mul(0x9E37_79B1) ^ y.wrapping_mul(0x85EB_CA77);
    let bits = (bits ^ bits >> 15).wrapping_mul(0x2C1B_3C6D);
    ((bits ^ bits >> 13).wrapping_mul(0x297A_2D39) >> 16) as f32 / 65_536.0
}

/// Smooth noise from about -0.5 to 0.5, with finer detail for each of the `octaves`.
pub fn noise(x: f32, y: f32, octaves: u32) -> f32 {
    let (mut x, mut y, mut weight, mut sum) = (x + 16.0, y + 16.0, 0.5, 0.0);
    for _ in 0..octaves {
        let (left, top) = (x as u32, y as u32);
        let (across, down) = (ramp(0.0, 1.0, x - left as f32), ramp(0.0, 1.0, y - top as f32));
        let along = |row| lerp(random(left, row), random(left + 1, row), across);
        sum += weight * (lerp(along(top), along(top + 1), down) - 0.5);
        (x, y, weight) = (x * 2.03, y * 2.03, weight * 0.52);
    }
    sum
}
