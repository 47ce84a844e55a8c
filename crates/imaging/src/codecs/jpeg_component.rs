//! One plane of a JPEG: its sizes, and its rows as they are decoded.

use mozjpeg_sys::{DCTSIZE, DCTSIZE2, jpeg_component_info, jpeg_decompress_struct};

use crate::decode::Scale;
use crate::geometry::Size;
use crate::plane::Plane;

/// The most samples that libjpeg ever makes of one side of a block.
const MAX_BLOCK_SIDE: usize = 16;

/// What the header says of one plane.
pub struct Component {
    pub id: u8,
    /// Its samples for each pixel of the picture.
    pub density: Scale,
    picture: Size,
    /// Its blocks in each group, across and down, and the most that any component has.
    blocks: [u32; 2],
    most_blocks: [u32; 2],
    steps: [u16; DCTSIZE2],
}

impl Component {
    pub fn new(jpeg: &jpeg_decompress_struct, info: &jpeg_component_info, steps: [u16; DCTSIZE2]) -> Self {
        let blocks = [info.h_samp_factor, info.v_samp_factor].map(|factor| factor as u32);
        let most_blocks = [jpeg.max_h_samp_factor, jpeg.max_v_samp_factor].map(|factor| factor as u32);
        let [x, y] = [0, 1].map(|axis| f64::from(blocks[axis]) / f64::from(most_blocks[axis]));
        let picture = Size::new(jpeg.image_width, jpeg.image_height);
        Self { id: info.component_id as u8, density: Scale { x, y }, picture, blocks, most_blocks, steps }
    }

    /// The side that libjpeg gives its blocks for a picture at `eighths`/8 of its size. It scales a subsampled
    /// component down less, while that brings it nearer to luma in both directions.
    pub fn largest_side(&self, eighths: u32) -> u32 {
        let mut side = eighths;
        let fits = |side: u32, axis: usize| {
            (self.most_blocks[axis] * eighths).is_multiple_of(self.blocks[axis] * side * 2)
        };
        while side < 8 && fits(side, 0) && fits(side, 1) {
            side *= 2;
        }
        side
    }

    /// Of its plane, with blocks of this side.
    pub fn size(&self, side: u32) -> Size {
        let length =
            |whole: u32, axis: usize| (whole * self.blocks[axis] * side).div_ceil(self.most_blocks[axis] * 8);
        Size::new(length(self.picture.width, 0), length(self.picture.height, 1))
    }

    /// The mean quantisation step of the frequencies that blocks of this side show.
    pub fn mean_step(&self, side: u32) -> f64 {
        let shown = self.steps.chunks(DCTSIZE).take(side as usize).flat_map(|row| &row[..side as usize]);
        shown.map(|&step| f64::from(step)).sum::<f64>() / f64::from(side * side)
    }
}

/// Receives one component a row of blocks at a time, and collects it without the blocks' padding.
pub struct Band {
    buffer: Vec<u8>,
    stride: usize,
    /// The rows of `buffer` that each call fills.
    rows: usize,
    plane: Plane,
    scale: Scale,
}

impl Band {
    pub fn new(component: &Component, side: u32) -> Self {
        let (size, [across, down]) = (component.size(side), component.blocks);
        let stride = component.size(1).width.next_multiple_of(across) as usize * MAX_BLOCK_SIDE;
        let scaled = |density: f64| density * f64::from(side) / 8.0;
        Self {
            buffer: vec![0; stride * down as usize * MAX_BLOCK_SIDE],
            stride,
            rows: (down * side) as usize,
            plane: Plane { size, samples: Vec::with_capacity(size.pixels() as usize) },
            scale: Scale { x: scaled(component.density.x), y: scaled(component.density.y) },
        }
    }

    pub fn finish(mut self) -> (Plane, Scale) {
        self.plane.size.height = (self.plane.samples.len() / self.plane.width()) as u32;
        (self.plane, self.scale)
    }

    pub fn row_pointers(&mut self) -> Vec<*mut u8> {
        self.buffer.chunks_exact_mut(self.stride).map(<[u8]>::as_mut_ptr).collect()
    }

    pub fn keep(&mut self) {
        let width = self.plane.width();
        let missing = self.plane.height() - self.plane.samples.len() / width;
        for row in self.buffer.chunks_exact(self.stride).take(self.rows.min(missing)) {
            self.plane.samples.extend_from_slice(&row[..width]);
        }
    }
}
