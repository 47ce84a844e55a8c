//! The whole picture at one size, in memory and in a file.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use bytemuck::{Pod, Zeroable};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Shape;
use crate::decode::{Decoded, Scale};
use crate::geometry::Size;
use crate::plane::Plane;
use crate::raster::{Chroma, Model, Raster};
use crate::resize::Resize;
use crate::{Error, Stop};

const MODELS: [Model; 5] = [Model::Grey, Model::Rgb, Model::YCbCr, Model::Cmyk, Model::Ycck];

/// A source's pixels, in its own colours and orientation, at its own size or a smaller one.
pub struct Rung {
    pub(crate) decoded: Decoded,
    source: Size,
    shape: Shape,
    /// Whether it was decoded for requests that may yet come.
    pub(super) is_ahead: bool,
}

/// All of a [`Rung`] but its samples.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Label {
    pub(super) shape: Shape,
    source: [u32; 2],
    model: u32,
    colours: u32,
    /// Of the colour planes, then of alpha, then zeroes.
    sizes: [[u32; 2]; 5],
    scales: [[f64; 2]; 4],
    checksum: u64,
}

impl Label {
    /// The length of the samples.
    pub fn bytes(&self) -> u64 {
        self.sizes.iter().map(|&[width, height]| Size::new(width, height).pixels()).sum()
    }
}

impl Rung {
    /// The frame that a decoder made of a `source` of this size.
    pub(crate) fn new(decoded: Decoded, source: Size, is_ahead: bool) -> Self {
        let of_plane = |index: usize| decoded.scales.get(index).map(|scale| scale.x.min(scale.y));
        let (luma, chroma) =
            (of_plane(0).unwrap_or(1.0), of_plane(1).into_iter().chain(of_plane(2)).reduce(f64::min));
        let (scale, chroma) = match chroma {
            Some(chroma) if chroma < luma => (luma.min(2.0 * chroma), Chroma::Half),
            _ => (luma, Chroma::Full),
        };
        let side = |side: u32| (f64::from(side) * scale).ceil() as u32;
        let shape = Shape::new(Size::new(side(source.width), side(source.height)), chroma, scale == 1.0);
        Self { decoded, source, shape, is_ahead }
    }

    pub(super) fn shape(&self) -> Shape {
        self.shape
    }

    pub(super) fn resized(&self, to: Shape, stop: Stop<'_>) -> Result<Self, Error> {
        let Raster { model, alpha, .. } = &self.decoded.raster;
        let halves = !to.has_full_chroma() && *model == Model::YCbCr && alpha.is_none();
        let (size, chroma) = (to.size(), if halves { Chroma::Half } else { Chroma::Full });
        let raster = Resize { chroma, ..Resize::between(self.source, size) }.run(&self.decoded, stop)?;
        let scale = |index: usize| {
            let share = if halves && index > 0 { 0.5 } else { 1.0 };
            let along = |side: u32, source: u32| share * f64::from(side) / f64::from(source);
            Scale { x: along(size.width, self.source.width), y: along(size.height, self.source.height) }
        };
        let decoded = Decoded { scales: (0..raster.planes.len()).map(scale).collect(), raster };
        // Only an exact shape is sure to have been left its margin.
        Ok(Self {
            decoded,
            source: self.source,
            shape: Shape::new(size, chroma, to.is_exact()),
            is_ahead: false,
        })
    }

    fn planes(&self) -> impl Iterator<Item = &Plane> {
        self.decoded.raster.planes.iter().chain(&self.decoded.raster.alpha)
    }

    /// What [`Self::read`] will need.
    pub fn label(&self) -> Label {
        let Decoded { raster, scales } = &self.decoded;
        let mut label = Label {
            shape: self.shape,
            source: [self.source.width, self.source.height],
            model: MODELS.iter().take_while(|&&model| model != raster.model).count() as u32,
            colours: raster.planes.len() as u32,
            checksum: self.planes().fold(0, |sum, plane| xxh3_64_with_seed(&plane.samples, sum)),
            ..Label::zeroed()
        };
        for (size, plane) in label.sizes.iter_mut().zip(self.planes()) {
            *size = [plane.size.width, plane.size.height];
        }
        label.scales.iter_mut().zip(scales).for_each(|(pair, scale)| *pair = [scale.x, scale.y]);
        label
    }

    /// Writes the samples.
    pub fn write(&self, file: &File, mut offset: u64) -> io::Result<()> {
        for plane in self.planes() {
            file.write_all_at(&plane.samples, offset)?;
            offset += plane.samples.len() as u64;
        }
        Ok(())
    }

    /// `None` if the samples are no longer there. So nobody need hold a lock while they are read or written.
    pub fn read(label: &Label, file: &File, mut offset: u64) -> Option<Self> {
        let mut planes = Vec::new();
        for &[width, height] in label.sizes.iter().take_while(|size| **size != [0, 0]) {
            let mut plane = Plane::filled(Size::new(width, height), 0);
            file.read_exact_at(&mut plane.samples, offset).ok()?;
            offset += plane.samples.len() as u64;
            planes.push(plane);
        }
        let alpha = planes.split_off(label.colours as usize).pop();
        let scales = label.scales[..planes.len()].iter().map(|&[x, y]| Scale { x, y }).collect();
        let decoded =
            Decoded { raster: Raster { model: MODELS[label.model as usize], planes, alpha }, scales };
        let rung = Self {
            decoded,
            source: Size::new(label.source[0], label.source[1]),
            shape: label.shape,
            is_ahead: false,
        };
        Some(rung).filter(|rung| rung.label() == *label)
    }
}
