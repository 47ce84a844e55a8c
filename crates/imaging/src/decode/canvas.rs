//! The surface that the frames of a GIF or APNG are drawn on.

use std::ops::Range;

use super::Decoded;
use super::rows::Packing;
use crate::geometry::Size;
use crate::raster::Model;
use crate::{Error, Stop};

/// What becomes of a frame's area before the next frame is drawn.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Disposal {
    #[default]
    Keep,
    Clear,
    Restore,
}

/// RGBA pixels, transparent at first.
pub struct Canvas {
    size: Size,
    /// Empty until the first frame, so that opening a file costs nothing.
    pixels: Vec<u8>,
    /// The part of the current frame that lies on the canvas.
    columns: Range<usize>,
    rows: Range<usize>,
    disposal: Disposal,
    /// What the current frame covered, if that is to be restored.
    covered: Vec<[u8; 4]>,
}

impl Canvas {
    pub fn new(size: Size) -> Self {
        Self { size, pixels: vec![], columns: 0..0, rows: 0..0, disposal: Disposal::Keep, covered: vec![] }
    }

    pub fn packing(&self) -> Packing {
        Packing { size: self.size, model: Model::Rgb, has_alpha: true }
    }

    /// Disposes of the last frame, and starts one of `size` at this place.
    pub fn start(&mut self, left: u32, top: u32, size: Size, disposal: Disposal) {
        if self.pixels.is_empty() {
            self.pixels = vec![0; self.packing().bytes() as usize];
        }
        let mut covered = std::mem::take(&mut self.covered);
        for y in 0..self.rows.len() {
            let disposal = self.disposal;
            let row = self.row(y);
            match disposal {
                Disposal::Keep => break,
                Disposal::Clear => row.fill([0; 4]),
                Disposal::Restore => row.copy_from_slice(&covered[y * row.len()..][..row.len()]),
            }
        }

        let clip = |start: u32, length: u32, side: u32| {
            start.min(side) as usize..start.saturating_add(length).min(side) as usize
        };
        self.columns = clip(left, size.width, self.size.width);
        self.rows = clip(top, size.height, self.size.height);
        self.disposal = disposal;
        covered.clear();
        if disposal == Disposal::Restore {
            (0..self.rows.len()).for_each(|y| covered.extend_from_slice(self.row(y)));
        }
        self.covered = covered;
    }

    /// As much of the current frame's row `y` as lies on the canvas.
    pub fn row(&mut self, y: usize) -> &mut [[u8; 4]] {
        if y >= self.rows.len() {
            return &mut [];
        }
        let start = (self.rows.start + y) * self.size.width as usize;
        &mut self.pixels.as_chunks_mut().0[start..][self.columns.clone()]
    }

    pub fn show(&self, shrink: f64, stop: Stop<'_>) -> Result<Decoded, Error> {
        self.packing().collect(&self.pixels, shrink, stop)
    }
}

/// One pixel in front of another, both with straight alpha.
pub fn over(front: [u8; 4], back: [u8; 4]) -> [u8; 4] {
    match front[3] {
        0 => back,
        255 => front,
        alpha => {
            let (near, far) = (255 * u32::from(alpha), u32::from(back[3]) * u32::from(255 - alpha));
            let total = near + far;
            let mix = |i: usize| {
                ((u32::from(front[i]) * near + u32::from(back[i]) * far + total / 2) / total) as u8
            };
            [mix(0), mix(1), mix(2), ((total + 127) / 255) as u8]
        }
    }
}
