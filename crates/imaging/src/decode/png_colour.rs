//! The colour that a PNG states in `gAMA` and `cHRM`, for want of a profile.

use moxcms::{Chromaticity, ColorPrimaries, ColorProfile};
use png::{BitDepth, Info};

use super::cicp::rgb_profile;
use super::narrow;
use crate::container::png::gamma_correction;

/// White, red, green and blue.
const SRGB: [[f32; 2]; 4] = [[0.3127, 0.329], [0.64, 0.33], [0.3, 0.6], [0.15, 0.06]];

/// From 16-bit samples to sRGB's curve. It is applied as they are decoded: another curve is no good to resize in, nor
/// to narrow to 8 bits.
pub struct Curve {
    levels: Vec<u8>,
    /// The low bits of a sample that only repeat the high ones.
    spare_bits: u8,
}

impl Curve {
    /// `None` if the samples can stay as they are.
    pub fn of(info: &Info<'_>) -> Option<Self> {
        let exponent = gamma_correction(info.gamma()?.into_scaled())?;
        let spare_bits = if info.bit_depth == BitDepth::Sixteen { 0 } else { 8 };
        let top = u16::MAX >> spare_bits;
        let correct = |level: u16| (255.0 * (f32::from(level) / f32::from(top)).powf(exponent) + 0.5) as u8;
        Some(Self { levels: (0..=top).map(correct).collect(), spare_bits })
    }

    /// Appends 8-bit samples for `wide`, which is grey or RGB, with or without alpha.
    pub fn append(&self, wide: &[u16], channels: usize, narrowed: &mut Vec<u8>) {
        for pixel in wide.chunks_exact(channels) {
            let (colour, alpha) = pixel.split_at(if channels < 3 { 1 } else { 3 });
            narrowed.extend(colour.iter().map(|&sample| self.levels[usize::from(sample >> self.spare_bits)]));
            narrowed.extend(alpha.iter().copied().map(narrow));
        }
    }
}

/// For its primaries. `None` if they are sRGB's, or make no sense.
pub fn profile(info: &Info<'_>) -> Option<Vec<u8>> {
    let points = info.chromaticities().map(|all| [all.white, all.red, all.green, all.blue]);
    let points = points.map(|points| points.map(|(x, y)| [x.into_value(), y.into_value()]));
    let gamut = points.filter(is_other_gamut).map(|points| {
        let [white, red, green, blue] = points.map(|[x, y]| Chromaticity { x, y });
        let mut profile = ColorProfile::new_srgb();
        profile.update_rgb_colorimetry(white.to_xyyb(), ColorPrimaries { red, green, blue });
        profile
    });
    rgb_profile(Some(gamut?), None, "PNG cHRM".into())
}

fn is_other_gamut(points: &[[f32; 2]; 4]) -> bool {
    let [white, red, green, blue] = *points;
    let has_white_inside = [(red, green), (green, blue), (blue, red)].iter().all(|(from, to)| {
        (to[0] - from[0]) * (white[1] - from[1]) - (to[1] - from[1]) * (white[0] - from[0]) > 0.001
    });
    let mut pairs = points.as_flattened().iter().zip(SRGB.as_flattened());
    has_white_inside && pairs.any(|(own, usual)| (own - usual).abs() > 0.01)
}
