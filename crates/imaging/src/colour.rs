//! Keeps colours true: a profile is dropped, carried into the result, or converted to sRGB.

use moxcms::{ColorProfile, DataColorSpace, Layout, Transform8BitExecutor, TransformOptions};
use std::sync::Arc;

use crate::plane::{Plane, interleave, unpack};
use crate::raster::{Model, Raster};
use crate::stop::Pace;
use crate::{Error, Stop};

/// Display P3 and Adobe RGB take about 550 bytes. A much larger profile outweighs a thumbnail.
pub(crate) const MAX_KEPT_BYTES: usize = 4096;

/// What to do about the source's ICC profile.
pub(crate) enum Colours {
    /// There is no usable profile, or it amounts to sRGB.
    Srgb,
    /// The numbers stay as they are, with their whole gamut, and this profile goes with them.
    Keep(Vec<u8>),
    /// Grey levels go through this table to become sRGB.
    Curve(Box<[u8; 256]>),
    /// RGB or CMYK goes through this transform to become sRGB.
    Convert(Arc<Transform8BitExecutor>),
}

impl Colours {
    /// `needs_srgb` says that an sRGB colour will be mixed into the picture.
    ///
    /// A profile that is damaged or made for another model is ignored, as browsers do.
    pub fn plan(icc: Option<Vec<u8>>, model: Model, needs_srgb: bool) -> Self {
        icc.and_then(|icc| Self::from_profile(icc, model, needs_srgb)).unwrap_or(Self::Srgb)
    }

    fn from_profile(icc: Vec<u8>, model: Model, needs_srgb: bool) -> Option<Self> {
        let profile = ColorProfile::new_from_slice(&icc).ok()?;
        let to_srgb = |layout| {
            let srgb = ColorProfile::new_srgb();
            profile.create_transform_8bit(layout, &srgb, Layout::Rgb, TransformOptions::default()).ok()
        };
        match (profile.color_space, model) {
            (DataColorSpace::Cmyk, Model::Cmyk | Model::Ycck) => to_srgb(Layout::Rgba).map(Self::Convert),
            (DataColorSpace::Gray, Model::Grey) => {
                let levels: Vec<u8> = (0..=255).collect();
                let rgb = convert(&*to_srgb(Layout::Gray)?, &levels, levels.len());
                Some(Self::Curve(Box::new(std::array::from_fn(|level| rgb[3 * level + 1]))))
            }
            (DataColorSpace::Rgb, Model::Grey | Model::Rgb | Model::YCbCr) => {
                let transform = to_srgb(Layout::Rgb).filter(|transform| changes_colours(&**transform))?;
                let keep = !needs_srgb && model != Model::Grey && icc.len() <= MAX_KEPT_BYTES;
                Some(if keep { Self::Keep(icc) } else { Self::Convert(transform) })
            }
            _ => None,
        }
    }

    /// Whether [`apply`](Self::apply) needs every channel of every pixel.
    pub fn converts(&self) -> bool {
        matches!(self, Self::Convert(_))
    }

    /// Converts the raster if need be, and returns the profile that the result must carry.
    pub fn apply(&self, raster: &mut Raster, stop: Stop<'_>) -> Result<Option<Vec<u8>>, Error> {
        match self {
            Self::Srgb => {}
            Self::Keep(icc) => return Ok(Some(icc.clone())),
            Self::Curve(curve) => raster.planes[0] = raster.planes[0].map(|level| curve[usize::from(level)]),
            Self::Convert(transform) => {
                raster.decode_inks();
                if raster.model == Model::Cmyk {
                    // A profile counts ink, where JPEG counts its absence.
                    raster.planes.iter_mut().for_each(Plane::invert);
                } else {
                    raster.make_rgb();
                }
                convert_planes(&**transform, &mut raster.planes, stop)?;
                raster.planes.truncate(3);
                raster.model = Model::Rgb;
            }
        }
        Ok(None)
    }
}

/// Leaves RGB in the first three planes. It works in bands, so that the picture is never in memory twice.
fn convert_planes(
    transform: &Transform8BitExecutor,
    planes: &mut [Plane],
    stop: Stop<'_>,
) -> Result<(), Error> {
    const BAND_PIXELS: usize = 1 << 14;
    let (length, mut pace) = (planes[0].samples.len(), Pace::new(stop));
    for band in (0..length).step_by(BAND_PIXELS).map(|start| start..length.min(start + BAND_PIXELS)) {
        let rgb = convert(transform, &interleave(&*planes, band.clone()), band.len());
        let [red, green, blue, ..] = planes else { unreachable!("RGB and CMYK have three planes or more") };
        unpack(rgb.as_chunks().0, [red, green, blue].map(|plane| &mut plane.samples[band.start..]));
        pace.advance(band.len())?;
    }
    Ok(())
}

fn convert(transform: &Transform8BitExecutor, packed: &[u8], pixels: usize) -> Vec<u8> {
    let mut rgb = vec![0; pixels * 3];
    transform.transform(packed, &mut rgb).expect("both buffers hold the same number of pixels");
    rgb
}

/// sRGB profiles come in many editions, so they are known by what they do to a grid of colours.
fn changes_colours(transform: &Transform8BitExecutor) -> bool {
    const LEVELS: [u8; 5] = [16, 64, 128, 192, 240];
    const TOLERANCE: u8 = 2;
    let grid: Vec<u8> =
        (0..125).flat_map(|index| [index / 25, index / 5 % 5, index % 5].map(|i| LEVELS[i])).collect();
    convert(transform, &grid, 125)
        .iter()
        .zip(&grid)
        .any(|(after, &before)| after.abs_diff(before) > TOLERANCE)
}
