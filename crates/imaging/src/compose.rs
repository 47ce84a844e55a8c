//! Puts the picture on its background.

use crate::geometry::Layout;
use crate::options::Rgba;
use crate::plane::Plane;
use crate::raster::{Raster, blend};

/// Removes transparency by showing the picture in front of an opaque colour.
pub(crate) fn flatten(raster: &mut Raster, background: Rgba) {
    let Some(alpha) = raster.alpha.take() else { return };
    raster.make_rgb();
    for (plane, under) in raster.planes.iter_mut().zip(background.rgb) {
        *plane = plane.zip(&alpha, |over, alpha| blend(over, under, alpha));
    }
}

/// Extends the picture to the layout's canvas. Needs full chroma.
pub(crate) fn pad(raster: &mut Raster, layout: &Layout, background: Rgba) {
    if !layout.is_padded() {
        return;
    }
    raster.make_rgb();
    if background.alpha < 255 && raster.alpha.is_none() {
        raster.alpha = Some(Plane::filled(raster.size(), 255));
    }
    let colours = raster.planes.iter_mut().zip(background.rgb);
    for (plane, value) in colours.chain(raster.alpha.iter_mut().zip([background.alpha])) {
        let mut canvas = Plane::filled(layout.canvas(), value);
        for (target, row) in canvas.rows_mut().skip(layout.y.offset as usize).zip(plane.rows_mut()) {
            target[layout.x.offset as usize..][..row.len()].copy_from_slice(row);
        }
        *plane = canvas;
    }
}
