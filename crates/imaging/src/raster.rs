//! A picture in memory, and the arithmetic between its colour models.

use crate::geometry::Size;
use crate::plane::Plane;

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
            self.planes[..3].iter_mut().for_each(|plane| *plane = plane.map(|ink| 255 - ink));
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
    #[inline(always)]
    fn multiply(&mut self, matrix: [[i32; 3]; 3], from: [i32; 3], to: [i32; 3]) {
        assert_eq!(self.chroma(), Chroma::Full);
        let [first, second, third, ..] = &mut self.planes[..] else {
            unreachable!("a model of three planes")
        };
        for ((a, b), c) in first.samples.iter_mut().zip(&mut second.samples).zip(&mut third.samples) {
            let pixel = [i32::from(*a) - from[0], i32::from(*b) - from[1], i32::from(*c) - from[2]];
            let channel = |index: usize| {
                let sum =
                    matrix[index][0] * pixel[0] + matrix[index][1] * pixel[1] + matrix[index][2] * pixel[2];
                (((sum + 32_768) >> 16) + to[index]).clamp(0, 255) as u8
            };
            (*a, *b, *c) = (channel(0), channel(1), channel(2));
        }
    }
}

/// Averages each 2x2 block. With `alpha`, a pixel counts as much as it can be seen.
fn halved(plane: &Plane, alpha: Option<&Plane>) -> Plane {
    let mut result = Plane::filled(Size::new(plane.size.width.div_ceil(2), plane.size.height.div_ceil(2)), 0);
    let last = plane.width() - 1;
    for (y, row) in result.rows_mut().enumerate() {
        let rows = [plane.row(2 * y), plane.row(2 * y + 1)];
        let weights = alpha.map(|alpha| [alpha.row(2 * y), alpha.row(2 * y + 1)]);
        for (x, sample) in row.iter_mut().enumerate() {
            let (left, right) = (2 * x, last.min(2 * x + 1));
            let block = |[upper, lower]: [&[u8]; 2]| [upper[left], upper[right], lower[left], lower[right]];
            let values = block(rows);
            let weighted = weights.and_then(|weights| weighted_mean(values.into_iter().zip(block(weights))));
            *sample = weighted.unwrap_or_else(|| ((values.map(u32::from).iter().sum::<u32>() + 2) / 4) as u8);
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
pub(crate) fn blend(over: u8, under: u8, alpha: u8) -> u8 {
    ((u16::from(over) * u16::from(alpha) + u16::from(under) * u16::from(255 - alpha) + 127) / 255) as u8
}
