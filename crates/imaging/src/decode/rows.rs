//! Collects a decoder's rows of packed pixels as planes.
//!
//! A large picture that will be made much smaller is averaged in squares as it arrives, so that it
//! is never in memory at its full size.

use multiversion::multiversion;

use super::{Cost, Decoded, Scale};
use crate::geometry::Size;
use crate::plane::{Plane, nearest, unpack};
use crate::raster::{Model, Raster};
use crate::stop::Pace;
use crate::{Error, Stop};

/// Up to this size a picture is kept whole, and the resize filter sees every pixel.
const MAX_UNREDUCED_PIXELS: u64 = 4_000_000;

/// Averaging is a crude filter, so the resize must be left at least this much to do.
const MIN_SHRINK_AFTER_REDUCING: f64 = 2.0;

/// A picture of more pixels than this is halved already when that leaves the resize this little.
const HUGE_PIXELS: u64 = 32_000_000;
const MIN_SHRINK_AFTER_HALVING: f64 = 1.15;

/// The sums of a square this large still fit 32 bits.
const MAX_FACTOR: u32 = 64;

/// How many times smaller each side is decoded. This holds for every source with alpha.
pub fn reduction(size: Size, shrink: f64) -> u32 {
    let halves = size.pixels() > HUGE_PIXELS && shrink >= 2.0 * MIN_SHRINK_AFTER_HALVING;
    let wanted = ((shrink / MIN_SHRINK_AFTER_REDUCING) as u32).clamp(1 + u32::from(halves), MAX_FACTOR);
    if size.pixels() > MAX_UNREDUCED_PIXELS { wanted } else { 1 }
}

/// The form of a decoder's rows: 8 bits a sample, with straight alpha last.
#[derive(Clone, Copy)]
pub struct Packing {
    pub size: Size,
    pub model: Model,
    pub has_alpha: bool,
}

impl Packing {
    pub fn channels(self) -> usize {
        let colours = match self.model {
            Model::Grey => 1,
            Model::Rgb | Model::YCbCr => 3,
            Model::Cmyk | Model::Ycck => 4,
        };
        colours + usize::from(self.has_alpha)
    }

    pub fn row_bytes(self) -> usize {
        self.size.width as usize * self.channels()
    }

    /// Of the whole picture, packed.
    pub fn bytes(self) -> u64 {
        self.size.pixels() * self.channels() as u64
    }

    /// For a decoder that holds `working` bytes of its own.
    pub fn cost(self, shrink: f64, working: u64) -> Cost {
        let frame = Self { size: self.reduced(reduction(self.size, shrink)), ..self }.bytes();
        let working = working + 8 * self.row_bytes() as u64;
        Cost { frame, working, least_file_bytes: 0 }
    }

    /// Makes planes of a whole picture.
    pub fn collect(self, packed: &[u8], shrink: f64, stop: Stop<'_>) -> Result<Decoded, Error> {
        let mut rows = Rows::new(self, shrink, stop);
        packed.chunks_exact(self.row_bytes()).try_for_each(|row| rows.push(row))?;
        rows.finish()
    }

    pub fn reduced(self, factor: u32) -> Size {
        Size::new(self.size.width.div_ceil(factor), self.size.height.div_ceil(factor))
    }
}

pub struct Rows<'a> {
    packing: Packing,
    /// The side of the squares that are averaged.
    factor: u32,
    /// They grow as rows arrive, so a file that ends early never touches the rest of their memory.
    planes: Vec<Plane>,
    /// For each sample of a row, its sum over the rows of the current squares.
    sums: Vec<u32>,
    received: u32,
    pace: Pace<'a>,
}

impl<'a> Rows<'a> {
    pub fn new(packing: Packing, shrink: f64, stop: Stop<'a>) -> Self {
        let factor = reduction(packing.size, shrink);
        let size = packing.reduced(factor);
        let plane = |_| Plane { size, samples: Vec::with_capacity(size.pixels() as usize) };
        let (planes, sums) = ((0..packing.channels()).map(plane).collect(), vec![0; packing.row_bytes()]);
        Self { packing, factor, planes, sums, received: 0, pace: Pace::new(stop) }
    }

    /// Ends the picture soon after this row, if nothing from there on is needed.
    pub fn until(mut self, row: Option<u32>) -> Self {
        let (Some(row), size) = (row, &mut self.packing.size) else { return self };
        size.height = size.height.min((row / self.factor + 2).saturating_mul(self.factor));
        let size = self.packing.reduced(self.factor);
        self.planes.iter_mut().for_each(|plane| plane.size = size);
        self
    }

    /// The number of rows that it still takes.
    pub fn missing(&self) -> u32 {
        self.packing.size.height - self.received
    }

    pub fn push(&mut self, row: &[u8]) -> Result<(), Error> {
        assert_eq!(row.len(), self.packing.row_bytes());
        self.received += 1;
        match self.planes.len() {
            1 => self.take::<1>(row.as_chunks().0),
            2 => self.take::<2>(row.as_chunks().0),
            3 => self.take::<3>(row.as_chunks().0),
            4 => self.take::<4>(row.as_chunks().0),
            _ => self.take::<5>(row.as_chunks().0),
        }
        self.pace.advance(self.packing.size.width as usize)
    }

    pub fn finish(self) -> Result<Decoded, Error> {
        let Self { packing, factor, mut planes, received, .. } = self;
        if received != packing.size.height {
            return Err(Error::broken("rows are missing"));
        }
        let alpha = planes.pop_if(|_| packing.has_alpha).filter(|alpha| !is_opaque(alpha));
        let scale = f64::from(factor).recip();
        let scales = vec![Scale { x: scale, y: scale }; planes.len()];
        Ok(Decoded { raster: Raster { model: packing.model, planes, alpha }, scales })
    }

    fn take<const N: usize>(&mut self, pixels: &[[u8; N]]) {
        let Self { packing, factor, received, .. } = *self;
        if factor == 1 {
            return self.append(pixels);
        }
        add(self.sums.as_chunks_mut().0, pixels, packing.has_alpha);
        if received.is_multiple_of(factor) || received == packing.size.height {
            let square = Size::new(factor, (received - 1) % factor + 1);
            self.append(&averages::<N>(self.sums.as_chunks().0, square, packing.has_alpha));
            self.sums.fill(0);
        }
    }

    fn append<const N: usize>(&mut self, pixels: &[[u8; N]]) {
        let mut planes = self.planes.iter_mut().map(|plane| {
            let start = plane.samples.len();
            plane.samples.resize(start + pixels.len(), 0);
            &mut plane.samples[start..]
        });
        unpack(pixels, std::array::from_fn(|_| planes.next().expect("a plane for each channel")));
    }
}

fn is_opaque(alpha: &Plane) -> bool {
    alpha.samples.chunks(4096).all(|run| run.iter().fold(255, |all, alpha| all & alpha) == 255)
}

/// A pixel for each `square` of the columns that [`add`] has summed.
#[multiversion(targets = "simd")]
fn averages<const N: usize>(sums: &[[u32; N]], square: Size, has_alpha: bool) -> Vec<[u8; N]> {
    let squares = sums.chunks(square.width as usize);
    let mut means = vec![[0.0; N]; squares.len()];
    for (mean, columns) in means.iter_mut().zip(squares) {
        let mut total = [0; N];
        for column in columns {
            for channel in 0..N {
                total[channel] += column[channel];
            }
        }
        let count = square.height * columns.len() as u32;
        let of_colour = 1.0 / if has_alpha { total[N - 1].max(1) } else { count } as f32;
        for channel in 0..N {
            mean[channel] = total[channel] as f32 * of_colour;
        }
        mean[N - 1] = total[N - 1] as f32 / count as f32;
    }
    let mut pixels = vec![[0; N]; means.len()];
    for (sample, &mean) in pixels.as_flattened_mut().iter_mut().zip(means.as_flattened()) {
        *sample = nearest(mean, 255.0) as u8;
    }
    pixels
}

/// With alpha, a colour counts as much as it can be seen.
#[multiversion(targets = "simd")]
fn add<const N: usize>(sums: &mut [[u32; N]], pixels: &[[u8; N]], has_alpha: bool) {
    if !has_alpha {
        let pairs = sums.as_flattened_mut().iter_mut().zip(pixels.as_flattened());
        return pairs.for_each(|(sum, &sample)| *sum += u32::from(sample));
    }
    for (sums, pixel) in sums.iter_mut().zip(pixels) {
        for channel in 0..N {
            let value = if channel == N - 1 { 1 } else { u16::from(pixel[channel]) };
            sums[channel] += u32::from(value * u16::from(pixel[N - 1]));
        }
    }
}
