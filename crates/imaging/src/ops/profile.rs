//! Applies a profile a band at a time, which needs no second copy of the picture and can be stopped.

use crate::colour::Colours;
use crate::geometry::Size;
use crate::plane::Plane;
use crate::raster::{Model, Raster};
use crate::{Error, Stop};

const BAND_PIXELS: usize = 1 << 14;

/// Does what [`Colours::apply`] does.
pub fn apply(colours: Colours, raster: &mut Raster, stop: Stop<'_>) -> Result<Option<Vec<u8>>, Error> {
    if !colours.converts() {
        return Ok(colours.apply(raster));
    }
    if raster.model == Model::Grey {
        raster.make_rgb();
    }
    let pixels = raster.planes[0].samples.len();
    for (index, start) in (0..pixels).step_by(BAND_PIXELS).enumerate() {
        super::check_row(stop, index, BAND_PIXELS)?;
        let part = start..pixels.min(start + BAND_PIXELS);
        let size = Size::new(part.len() as u32, 1);
        let cut = |plane: &Plane| Plane { size, samples: plane.samples[part.clone()].to_vec() };
        let mut band =
            Raster { model: raster.model, planes: raster.planes.iter().map(cut).collect(), alpha: None };
        colours.clone().apply(&mut band);
        for (plane, converted) in raster.planes.iter_mut().zip(band.planes) {
            plane.samples[part.clone()].copy_from_slice(&converted.samples);
        }
    }
    raster.planes.truncate(3);
    raster.model = Model::Rgb;
    Ok(None)
}
