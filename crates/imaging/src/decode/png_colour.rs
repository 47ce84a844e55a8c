//! The colour that a PNG states in `gAMA` and `cHRM`, for want of a profile.

use moxcms::{Chromaticity, ColorPrimaries, ColorProfile};
use png::Info;

use super::cicp::rgb_profile;

/// White, red, green and blue.
const SRGB: [[f32; 2]; 4] = [[0.3127, 0.329], [0.64, 0.33], [0.3, 0.6], [0.15, 0.06]];

/// `None` if it is sRGB's, or makes no sense.
pub fn profile(info: &Info<'_>) -> Option<Vec<u8>> {
    // Most writers say 2.2 and mean sRGB's curve.
    let is_other = |gamma: &f32| (0.2..5.0).contains(gamma) && !(2.1..2.3).contains(gamma);
    let gamma = info.gamma().map(|gamma| gamma.into_value().recip()).filter(is_other);

    let points = info.chromaticities().map(|all| [all.white, all.red, all.green, all.blue]);
    let points = points.map(|points| points.map(|(x, y)| [x.into_value(), y.into_value()]));
    let gamut = points.filter(is_other_gamut).map(|points| {
        let [white, red, green, blue] = points.map(|[x, y]| Chromaticity { x, y });
        let mut profile = ColorProfile::new_srgb();
        profile.update_rgb_colorimetry(white.to_xyyb(), ColorPrimaries { red, green, blue });
        profile
    });
    if gamma.is_none() && gamut.is_none() {
        return None;
    }
    rgb_profile(gamut, gamma, "PNG gAMA/cHRM".into())
}

fn is_other_gamut(points: &[[f32; 2]; 4]) -> bool {
    let [white, red, green, blue] = *points;
    let has_white_inside = [(red, green), (green, blue), (blue, red)].iter().all(|(from, to)| {
        (to[0] - from[0]) * (white[1] - from[1]) - (to[1] - from[1]) * (white[0] - from[0]) > 0.001
    });
    let mut pairs = points.as_flattened().iter().zip(SRGB.as_flattened());
    has_white_inside && pairs.any(|(own, usual)| (own - usual).abs() > 0.01)
}
