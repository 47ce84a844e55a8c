//! Prepares planes and tables for the lossy codecs.

use crate::raster::{Chroma, Raster, weighted_mean};

pub fn make_lossy_planes(raster: &mut Raster, chroma: Chroma) {
    raster.make_ycbcr(Chroma::Full);
    fill_invisible(raster);
    raster.make_ycbcr(chroma);
}

/// Gives invisible pixels the colour of visible ones nearby.
///
/// A lossy codec smears neighbours into each other, so whatever else lay there would show as a
/// fringe, and would cost bytes.
fn fill_invisible(raster: &mut Raster) {
    const BLOCK: usize = 8;
    let Some(alpha) = &raster.alpha else { return };
    let (width, height) = (alpha.width(), alpha.height());
    let across = width.div_ceil(BLOCK);
    let rows_of = |block: usize| {
        let (left, top) = (block % across * BLOCK, block / across * BLOCK);
        (top..height.min(top + BLOCK)).map(move |y| y * width + left..y * width + width.min(left + BLOCK))
    };
    for plane in &mut raster.planes {
        let visible_mean = |block| {
            let pairs =
                rows_of(block).flat_map(|row| plane.samples[row.clone()].iter().zip(&alpha.samples[row]));
            weighted_mean(pairs.map(|(&value, &weight)| (value, weight)))
        };
        let means: Vec<Option<u8>> = (0..across * height.div_ceil(BLOCK)).map(visible_mean).collect();
        let mut fill = means.iter().find_map(|&mean| mean).unwrap_or(128);
        for block in 0..means.len() {
            // With nothing visible here, ahead, below or above, the last colour runs on.
            let nearby = [block, block + 1, block + across, block.wrapping_sub(across)];
            fill = nearby.into_iter().find_map(|block| *means.get(block)?).unwrap_or(fill);
            for row in rows_of(block) {
                for (sample, &weight) in plane.samples[row.clone()].iter_mut().zip(&alpha.samples[row]) {
                    *sample = if weight == 0 { fill } else { *sample };
                }
            }
        }
    }
}

/// JPEG's steps for luma and chroma, in row order.
///
/// They grow smoothly with frequency, which needs fewer bytes for the same look than the tables
/// in the JPEG standard. `quality` scales them along libjpeg's curve, so its numbers mean what
/// they usually do.
pub fn quantisation(quality: u8) -> [[u32; 64]; 2] {
    let quality = f32::from(quality);
    let scale = if quality < 50.0 { 50.0 / quality } else { 2.0 - quality / 50.0 };
    let table = |dc: f32, base: f32, growth: f32| {
        std::array::from_fn(|index| {
            let frequency = ((index / 8) as f32).hypot((index % 8) as f32);
            let step = if index == 0 { dc } else { base * (1.0 + growth * frequency.powf(1.2)) };
            (step * scale).round().clamp(1.0, 255.0) as u32
        })
    };
    [table(11.0, 13.5, 0.33), table(8.0, 12.0, 0.4)]
}

/// WebP keeps luma within 16-235 and chroma within 16-240.
pub fn limited_range(mut raster: Raster) -> Raster {
    for (plane, range) in raster.planes.iter_mut().zip([219, 224, 224]) {
        // Chroma's offset is a little smaller, so that 128 stays neutral.
        let rounding = if range == 219 { 127 } else { 16 };
        for sample in &mut plane.samples {
            *sample = ((u16::from(*sample) * range + rounding) / 255 + 16) as u8;
        }
    }
    raster
}
