//! Colour that a file signals by the code points of ITU-T H.273, in place of an ICC profile.

use moxcms::{
    Chromaticity, CicpColorPrimaries, ColorPrimaries, ColorProfile, LocalizableString, ProfileText,
    curve_from_gamma,
};

use super::narrow;

const BT709: u16 = 1;
const PQ: u16 = 16;
const HLG: u16 = 18;

/// The light, in cd/m², that stands for a white page in an HDR picture (ITU-R BT.2408).
const REFERENCE_WHITE: f32 = 203.0;

/// Light up to this share of reference white is left as it is. The rest is squeezed above it.
const KNEE: f32 = 0.6;

/// The entries of a table that stands for a curve.
const STEPS: usize = 4096;

#[derive(Clone, Copy)]
pub struct Cicp {
    pub primaries: u16,
    pub transfer: u16,
}

impl Cicp {
    pub fn is_hdr(self) -> bool {
        matches!(self.transfer, PQ | HLG)
    }

    /// An ICC profile for the decoded pixels, unless they are sRGB. A [`ToneMap`] makes them so.
    pub fn profile(self) -> Option<Vec<u8>> {
        // The curves of video are made for a dim room. On a page they are shown with sRGB's.
        let gamma = match self.transfer {
            4 => Some(2.2),
            5 => Some(2.8),
            8 => Some(1.0),
            17 => Some(2.6),
            _ => None,
        };
        let gamut = self.gamut();
        if self.is_hdr() || (gamma.is_none() && gamut.is_none()) {
            return None;
        }
        let name = format!("CICP {}/{}", self.primaries, self.transfer);
        rgb_profile(gamut, gamma, name)
    }

    /// sRGB's curve with these primaries, if they are known and are not sRGB's own.
    fn gamut(self) -> Option<ColorProfile> {
        let code = u8::try_from(self.primaries).ok().filter(|_| self.primaries != BT709)?;
        let primaries = ColorPrimaries::try_from(CicpColorPrimaries::try_from(code).ok()?).ok()?;
        // The white points: illuminants C and E, the cinema's, and D65.
        let (x, y) = match code {
            4 | 8 => (0.310, 0.316),
            10 => (1.0 / 3.0, 1.0 / 3.0),
            11 => (0.314, 0.351),
            _ => (0.3127, 0.3290),
        };
        let mut profile = ColorProfile::new_srgb();
        profile.update_rgb_colorimetry(Chromaticity { x, y }.to_xyyb(), primaries);
        Some(profile)
    }
}

/// The bytes of a profile. What is not given is as in sRGB.
pub fn rgb_profile(gamut: Option<ColorProfile>, gamma: Option<f32>, name: String) -> Option<Vec<u8>> {
    let mut profile = gamut.unwrap_or_else(ColorProfile::new_srgb);
    (profile.cicp, profile.copyright) = (None, None);
    let name = LocalizableString::new("en".into(), "US".into(), name);
    profile.description = Some(ProfileText::Localizable(vec![name]));
    if let Some(gamma) = gamma {
        for curve in [&mut profile.red_trc, &mut profile.green_trc, &mut profile.blue_trc] {
            *curve = Some(curve_from_gamma(gamma));
        }
    }
    let mut icc = profile.encode().ok()?;
    // The encoder writes the present time, and a result must not depend on that.
    icc[24..36].copy_from_slice([2000_u16, 1, 1, 0, 0, 0].map(u16::to_be_bytes).as_flattened());
    Some(icc)
}

/// Brings PQ or HLG pixels to sRGB.
pub struct ToneMap {
    /// From the top bits of a sample to light, where reference white is 1.
    to_light: Vec<f32>,
    to_srgb_primaries: [[f32; 3]; 3],
    /// From light, 0 to 1, to a sample.
    to_sample: Vec<u8>,
}

impl ToneMap {
    /// `None` for a picture that is not HDR.
    pub fn new(cicp: Cicp) -> Option<Self> {
        let nits = cicp.is_hdr().then_some(if cicp.transfer == PQ { pq_nits } else { hlg_nits })?;
        let steps = || (0..STEPS).map(|step| step as f32 / (STEPS - 1) as f32);
        let srgb = ColorProfile::new_srgb();
        let matrix = cicp.gamut().as_ref().unwrap_or(&srgb).transform_matrix(&srgb);
        Some(Self {
            to_light: steps().map(|signal| nits(signal) / REFERENCE_WHITE).collect(),
            to_srgb_primaries: matrix.v.map(|row| row.map(|factor| factor as f32)),
            to_sample: steps().map(srgb_sample).collect(),
        })
    }

    /// Appends 8-bit samples for `wide`, which is grey or RGB, with or without alpha.
    pub fn append(&self, wide: &[u16], channels: usize, narrowed: &mut Vec<u8>) {
        let colours = if channels < 3 { 1 } else { 3 };
        for pixel in wide.chunks_exact(channels) {
            let light = [0, 1, 2].map(|i| self.to_light[usize::from(pixel[i.min(colours - 1)] >> 4)]);
            let light =
                self.to_srgb_primaries.map(|row| row[0] * light[0] + row[1] * light[1] + row[2] * light[2]);
            // All channels are scaled alike, which keeps the hue.
            let peak = light[0].max(light[1]).max(light[2]).max(KNEE);
            let squeezed = 1.0 - (1.0 - KNEE) * (1.0 - KNEE) / (peak + 1.0 - 2.0 * KNEE);
            let scale = squeezed / peak * (STEPS - 1) as f32;
            let samples = light.map(|light| self.to_sample[((light * scale + 0.5) as usize).min(STEPS - 1)]);
            narrowed.extend(
                samples.into_iter().take(colours).chain(pixel.get(colours).map(|&alpha| narrow(alpha))),
            );
        }
    }
}

/// Encodes light from 0 to 1.
pub fn srgb_sample(light: f32) -> u8 {
    let signal = if light <= 0.003_130_8 { 12.92 * light } else { 1.055 * light.powf(1.0 / 2.4) - 0.055 };
    (255.0 * signal + 0.5) as u8
}

/// SMPTE ST 2084.
fn pq_nits(signal: f32) -> f32 {
    let power = signal.powf(4096.0 / (2523.0 * 128.0));
    let ratio = (power - 3424.0 / 4096.0).max(0.0) / (2413.0 / 128.0 - 2392.0 / 128.0 * power);
    10_000.0 * ratio.powf(16_384.0 / 2610.0)
}

/// ITU-R BT.2100 on a display of 1,000 cd/m², whose gamma is applied to each channel.
fn hlg_nits(signal: f32) -> f32 {
    let scene = if signal <= 0.5 {
        signal * signal / 3.0
    } else {
        (((signal - 0.559_910_7) / 0.178_832_77).exp() + 0.284_668_92) / 12.0
    };
    1000.0 * scene.powf(1.2)
}
