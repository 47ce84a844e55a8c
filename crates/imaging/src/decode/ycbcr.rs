//! Brings the YCbCr of video codecs to JPEG's, without leaving its planes.

use super::{Decoded, Scale};
use crate::plane::Plane;
use crate::raster::{Model, Raster};

/// The shares of red and of blue in luma.
pub type Weights = (f32, f32);

pub const BT601: Weights = (0.299, 0.114);

/// Maps samples of some depth and range to full-range ones of 8 bits.
#[derive(Clone, Copy)]
pub struct Levels {
    /// Both in units of 1/65536.
    gain: i32,
    offset: i32,
}

impl Levels {
    pub fn new(depth: u32, is_limited: bool, is_chroma: bool) -> Self {
        let shift = depth - 8;
        let span = if is_limited { (if is_chroma { 224 } else { 219 }) << shift } else { (1 << depth) - 1 };
        let (from, to) = if is_chroma { (128, 128) } else { (if is_limited { 16 } else { 0 }, 0) };
        let gain = ((255 << 16) + span / 2) / span;
        Self { gain, offset: (to << 16) - (from << shift) * gain + (1 << 15) }
    }

    pub fn apply(self, sample: u16) -> u8 {
        (i32::from(sample).wrapping_mul(self.gain).wrapping_add(self.offset) >> 16).clamp(0, 255) as u8
    }
}

/// Takes luma alone, or luma and chroma that is `1 << shift` times smaller across and down.
pub fn decoded(mut planes: Vec<Plane>, shift: [u32; 2], weights: Weights) -> Decoded {
    if let [luma, cb, cr] = &mut planes[..]
        && weights != BT601
    {
        reweigh(luma, cb, cr, shift, weights);
    }
    let chroma = Scale { x: 1.0 / f64::from(1 << shift[0]), y: 1.0 / f64::from(1 << shift[1]) };
    let scales = [Scale { x: 1.0, y: 1.0 }, chroma, chroma][..planes.len()].to_vec();
    let model = if planes.len() == 1 { Model::Grey } else { Model::YCbCr };
    Decoded { raster: Raster { model, planes, alpha: None }, scales }
}

/// Under other weights grey is still grey, so the new chroma and the change in luma depend on chroma alone.
fn reweigh(luma: &mut Plane, cb: &mut Plane, cr: &mut Plane, shift: [u32; 2], (red, blue): Weights) {
    let effect = |cb: f32, cr: f32| {
        let (r, b) = (2.0 * (1.0 - red) * cr, 2.0 * (1.0 - blue) * cb);
        let g = -(red * r + blue * b) / (1.0 - red - blue);
        let y = BT601.0 * r + (1.0 - BT601.0 - BT601.1) * g + BT601.1 * b;
        [y, (b - y) / (2.0 - 2.0 * BT601.1), (r - y) / (2.0 - 2.0 * BT601.0)]
            .map(|factor| (factor * 4096.0) as i32)
    };
    let (of_cb, of_cr) = (effect(1.0, 0.0), effect(0.0, 1.0));
    let mut changes = vec![0_i16; cb.width()];
    let mut luma_rows = luma.rows_mut();
    for (cb, cr) in cb.rows_mut().zip(cr.rows_mut()) {
        for ((cb, cr), change) in cb.iter_mut().zip(cr).zip(&mut changes) {
            let (u, v) = (i32::from(*cb) - 128, i32::from(*cr) - 128);
            let [y, u, v] = [0, 1, 2].map(|i| (of_cb[i] * u + of_cr[i] * v + 2048) >> 12);
            (*change, *cb, *cr) = (y as i16, (u + 128).clamp(0, 255) as u8, (v + 128).clamp(0, 255) as u8);
        }
        for row in luma_rows.by_ref().take(1 << shift[1]) {
            for (x, sample) in row.iter_mut().enumerate() {
                *sample = (i16::from(*sample) + changes[x >> shift[0]]).clamp(0, 255) as u8;
            }
        }
    }
}
