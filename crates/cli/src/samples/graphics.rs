//! The samples with flat colour and sharp edges.

use std::f32::consts::{FRAC_PI_3, FRAC_PI_6};

use image::RgbaImage;

use super::paint::{draw, gradient, hex, inside, length, ramp, random, to_line};

/// A snowflake on a disc, with a glow that fades to nothing.
pub fn badge() -> RgbaImage {
    let strokes = [((0.0, 0.0), (0.27, 0.0)), ((0.11, 0.0), (0.155, 0.06)), ((0.19, 0.0), (0.23, 0.052))];
    draw(800, 800, |x, y| {
        let (x, y) = (x - 0.5, y - 0.5);
        let radius = length(x, y);
        // Folded into half of one arm, which the other eleven halves then mirror.
        let angle = ((x.atan2(y) + FRAC_PI_6).rem_euclid(FRAC_PI_3) - FRAC_PI_6).abs();
        let folded = (radius * angle.cos(), radius * angle.sin());
        let flake = strokes.iter().map(|&(from, to)| to_line(folded, from, to)).fold(1.0, f32::min) - 0.012;

        let disc = inside(radius - 0.38);
        let white = inside(flake).max(0.8 * inside((radius - 0.345).abs() - 0.004));
        let face = gradient(&[0x5AD7F5, 0x2583E0, 0x2A36A8], 0.5 + y + 0.5 * x).mix(hex(0xFFFFFF), white);
        let glow = 0.55 * ramp(0.5, 0.35, radius).powi(2);
        hex(0x3FA9F5).mix(face, disc).with_alpha(disc.max(glow))
    })
}

/// Overlapping fans, in rows like roof tiles.
pub fn pattern() -> RgbaImage {
    const RADIUS: f32 = 0.1;
    const PALETTE: [u32; 6] = [0x12355B, 0x1B6CA8, 0x2A9D8F, 0x1B6CA8, 0xE9B44C, 0xE76F51];
    draw(1600, 1200, |x, y| {
        let first_row = (y / RADIUS * 2.0) as u32;
        let rows = first_row..first_row + 3;
        let colour = rows.fold(hex(PALETTE[0]), |behind, row| {
            let shifted = x + RADIUS * (row % 2) as f32;
            let column = (shifted / RADIUS / 2.0) as u32;
            let distance = length(shifted - (2 * column + 1) as f32 * RADIUS, y - row as f32 * RADIUS / 2.0);
            let ring = ((distance / RADIUS * 5.0 + 0.6).fract() - 0.5).abs() * RADIUS / 5.0;
            let fan = hex(PALETTE[(random(column, row) * 6.0) as usize]).lit(0.7 + 4.0 * distance);
            behind.mix(fan.mix(hex(0xFBF5E6), inside(ring - 0.002)), inside(distance - RADIUS))
        });
        colour.opaque()
    })
}

/// Bars that surge, and a line that stays level. It has few enough colours for an exact palette.
pub fn chart() -> RgbaImage {
    const BARS: f32 = 24.0;
    const LEFT: f32 = 0.1;
    const PITCH: f32 = 1.4 / BARS;
    const FLOOR: f32 = 0.88;
    let demand = |bar: f32| 0.1 + 0.07 * random(bar as u32, 7) + 0.58 * (-((bar - 13.0) / 3.6).powi(2)).exp();
    let point = |bar: f32| (LEFT + (bar + 0.5) * PITCH, FLOOR - (0.7 * demand(bar)).min(0.2));
    let in_steps = |distance: f32| (ramp(0.0012, -0.0012, distance) * 4.0).round() / 4.0;
    draw(960, 600, |x, y| {
        let paper = hex(0xFBFCFE);
        let bar = ((x - LEFT) / PITCH).floor();
        if !(0.0..BARS).contains(&bar) {
            return paper.opaque();
        }
        let (centre, level) = point(bar);
        let grid = (0..6).map(|line| (y - FLOOR + 0.155 * line as f32).abs()).fold(1.0, f32::min) - 0.001;
        let column = ((x - centre).abs() - 0.021).max(FLOOR - demand(bar) - y).max(y - FLOOR);
        let neighbour = point((bar + (x - centre).signum()).clamp(0.0, BARS - 1.0));
        let dot = length(x - centre, y - level) - 0.01;
        let line = dot.min(to_line((x, y), (centre, level), neighbour) - 0.004);
        let layers = [(0xDCE3EC, grid), (0x5FA8EE, column), (0xE8590C, line)];
        layers
            .into_iter()
            .fold(paper, |under, (colour, distance)| under.mix(hex(colour), in_steps(distance)))
            .opaque()
    })
}
