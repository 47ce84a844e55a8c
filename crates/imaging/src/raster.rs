//! A picture in memory, and the arithmetic between its colour models.

use multiversion::multiversion;

use crate::geometry::Size;
use crate::plane::{Plane, nearest};

/// What the colour planes of a [`Raster`] mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Model {
    Grey,
    Rgb,
    /// Full-range BT.601, as in JPEG. Cb and Cr may be smaller than Y.
    YCbCr,
    /// Inks as JPEG stores them: 255 is no ink.
    Cmyk,
    /// Amounts of cyan, magenta and yellow coded as if they were RGB, then black as in `Cmyk`.
    Ycck,
}

/// The resolution of Cb and Cr.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Chroma {
    /// 4:4:4.
    Full,
    /// 4:2:0. Along an odd side, the last sample covers one pixel.
    Half,
}

/// A picture as 8-bit planes. Every source takes this form, so each step is written once.
#[derive(Clone, Debug)]
pub(crate) struct Raster {
    pub model: Model,
    pub planes: Vec<Plane>,
    /// Straight, not premultiplied.
    pub alpha: Option<Plane>,
}

/// Coefficients in units of 1/65536.
const RGB_TO_YCBCR: [[i32; 3]; 3] =
    [[19_595, 38_470, 7_471], [-11_059, -21_709, 32_768], [32_768, -27_439, -5_329]];
const YCBCR_TO_RGB: [[i32; 3]; 3] = [[65_536, 0, 91_881], [65_536, -22_553, -46_802], [65_536, 116_130, 0]];
const YCBCR_ZERO: [i32; 3] = [0, 128, 128];

impl Raster {
    pub fn size(&self) -> Size {
        self.planes[0].size
    }

    pub fn chroma(&self) -> Chroma {
        if self.planes.iter().all(|plane| plane.size == self.size()) { Chroma::Full } else { Chroma::Half }
    }

    /// Turns YCCK into CMYK, and leaves any other model as it is.
    pub fn decode_inks(&mut self) {
        if self.model == Model::Ycck {
            self.multiply(YCBCR_TO_RGB, YCBCR_ZERO, [0; 3]);
            self.planes[..3].iter_mut().for_each(Plane::invert);
            self.model = Model::Cmyk;
        }
    }

    /// Needs full chroma. Inks are taken as ideal filters, for want of a profile.
    pub fn make_rgb(&mut self) {
        self.decode_inks();
        match self.model {
            Model::Rgb => {}
            Model::Grey => self.planes.resize(3, self.planes[0].clone()),
            Model::YCbCr => self.multiply(YCBCR_TO_RGB, YCBCR_ZERO, [0; 3]),
            Model::Cmyk | Model::Ycck => {
                let (colours, black) = (&self.planes[..3], &self.planes[3]);
                self.planes =
                    colours.iter().map(|ink| ink.zip(black, |ink, black| blend(ink, 0, black))).collect();
            }
        }
        self.model = Model::Rgb;
    }

    /// Turns inks into RGB, and leaves any other model as it is.
    pub fn make_light(&mut self) {
        if matches!(self.model, Model::Cmyk | Model::Ycck) {
            self.make_rgb();
        }
    }

    /// Needs full chroma.
    pub fn make_grey_or_rgb(&mut self) {
        if self.model != Model::Grey {
            self.make_rgb();
        }
    }

    /// Takes a model that holds `rgb` exactly, and gives it as a value for each plane. Needs full chroma.
    pub fn make_hold(&mut self, rgb: [u8; 3]) -> [u8; 3] {
        match self.model {
            Model::Grey if rgb == [rgb[0]; 3] => rgb,
            Model::YCbCr if rgb == [rgb[0]; 3] => [rgb[0], 128, 128],
            _ => {
                self.make_rgb();
                rgb
            }
        }
    }

    pub fn make_ycbcr(&mut self, chroma: Chroma) {
        if self.model != Model::YCbCr {
            self.make_rgb();
            self.multiply(RGB_TO_YCBCR, [0; 3], YCBCR_ZERO);
            self.model = Model::YCbCr;
        }
        if chroma == Chroma::Half && self.chroma() == Chroma::Full {
            for plane in &mut self.planes[1..] {
                *plane = halved(plane, self.alpha.as_ref());
            }
        }
    }

    /// Replaces each pixel `p` of the first three planes with `matrix * (p - from) + to`.
    fn multiply(&mut self, matrix: [[i32; 3]; 3], from: [i32; 3], to: [i32; 3]) {
        assert_eq!(self.chroma(), Chroma::Full);
        let [first, second, third, ..] = &mut self.planes[..] else {
            unreachable!("a model of three planes")
        };
        multiply([first, second, third].map(|plane| &mut plane.samples[..]), matrix, from, to);
    }
}

#[multiversion(targets = "simd")]
fn multiply(planes: [&mut [u8]; 3], matrix: [[i32; 3]; 3], from: [i32; 3], to: [i32; 3]) {
    let [first, second, third] = planes;
    for ((a, b), c) in first.iter_mut().zip(second).zip(third) {
        let pixel = [i32::from(*a) - from[0], i32::from(*b) - from[1], i32::from(*c) - from[2]];
        let channel = |index: usize| {
            let sum = matrix[index][0] * pixel[0] + matrix[index][1] * pixel[1] + matrix[index][2] * pixel[2];
            (((sum + 32_768) >> 16) + to[index]).clamp(0, 255) as u8
        };
        (*a, *b, *c) = (channel(0), channel(1), channel(2));
    }
}

/// Averages each 2x2 block. With `alpha`, a pixel counts as much as it can be seen.
#[multiversion(targets = "simd")]
fn halved(plane: &Plane, alpha: Option<&Plane>) -> Plane {
    let mut result = Plane::filled(Size::new(plane.size.width.div_ceil(2), plane.size.height.div_ceil(2)), 0);
    let width = result.width();
    // The upper and the lower row, then their weights, each as pairs of neighbours.
    let mut rows = [(); 4].map(|()| vec![[0; 2]; width]);
    for (y, target) in result.rows_mut().enumerate() {
        for (pair, plane) in rows.chunks_exact_mut(2).zip([plane].into_iter().chain(alpha)) {
            plane.read_row(2 * y as isize, 0, pair[0].as_flattened_mut());
            plane.read_row(2 * y as isize + 1, 0, pair[1].as_flattened_mut());
        }
        let [upper, lower, upper_weights, lower_weights] = &rows;
        let sum = |[a, b]: [u8; 2]| u16::from(a) + u16::from(b);
        for (sample, (&upper, &lower)) in target.iter_mut().zip(upper.iter().zip(lower)) {
            *sample = ((sum(upper) + sum(lower) + 2) / 4) as u8;
        }
        if alpha.is_some() {
            let dot = |a: [u8; 2], b: [u8; 2]| {
                f32::from(a[0]) * f32::from(b[0]) + f32::from(a[1]) * f32::from(b[1])
            };
            let blocks = upper.iter().zip(upper_weights).zip(lower.iter().zip(lower_weights));
            for (sample, ((&upper, &above), (&lower, &below))) in target.iter_mut().zip(blocks) {
                let total = sum(above) + sum(below);
                let mean = (dot(upper, above) + dot(lower, below)) / f32::from(total.max(1));
                *sample = if total == 0 { *sample } else { nearest(mean, 255.0) as u8 };
            }
        }
    }
    result
}

/// The mean of `(value, weight)` pairs, unless they weigh nothing.
pub(crate) fn weighted_mean(pairs: impl Iterator<Item = (u8, u8)>) -> Option<u8> {
    let (sum, total) = pairs.fold((0, 0), |(sum, total), (value, weight)| {
        (sum + u32::from(value) * u32::from(weight), total + u32::from(weight))
    });
    (sum + total / 2).checked_div(total).map(|mean| mean as u8)
}

/// `over`, with this `alpha`, in front of an opaque `under`.
#[inline(always)]
pub(crate) fn blend(over: u8, under: u8, alpha: u8) -> u8 {
    ((u16::from(over) * u16::from(alpha) + u16::from(under) * u16::from(255 - alpha) + 127) / 255) as u8
}
