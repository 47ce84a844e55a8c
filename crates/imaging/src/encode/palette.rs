//! Chooses a GIF's colours, and maps pixels to them.

use quantizr::{Image, Options, QuantizeResult};

use super::screen::Area;
use crate::plane::Plane;
use crate::raster::Raster;
use crate::stop::Pace;
use crate::{Error, Stop};

/// The last of a GIF's 256 stands for transparency.
const MAX_COLOURS: usize = 255;

/// A palette is chosen from about this many pixels.
const SAMPLED_PIXELS: usize = 8192;

/// The share of a pixel's error, in sixteenths, that its neighbours make up for. All of it would
/// hide little more banding, and cost many more bytes.
const DITHER: i32 = 12;

/// A pixel repeats its neighbour if that adds no more than this to its squared error. Runs compress well.
const RUN_TOLERANCE: i32 = 24;

const CACHE_BITS: u32 = 16;

type Rgb = [u8; 3];

/// Some of the pixels that a mask selects, with every rare colour among them.
pub struct Sample(Vec<[u8; 4]>);

impl Sample {
    pub fn new(frame: &Raster, mask: &Plane) -> Self {
        let [red, green, blue] = [0, 1, 2].map(|index| &frame.planes[index].samples);
        // An odd step is less likely to fall in with a pattern in the picture.
        let step = (mask.samples.iter().filter(|&&mask| mask != 0).count() / SAMPLED_PIXELS) | 1;
        let (mut pixels, mut seen, mut wait) = (Vec::new(), vec![false; 1 << 15], 0);
        for (((&red, &green), &blue), _) in
            red.iter().zip(green).zip(blue).zip(&mask.samples).filter(|(_, mask)| **mask != 0)
        {
            let cell = usize::from(red >> 3) << 10 | usize::from(green >> 3) << 5 | usize::from(blue >> 3);
            if !std::mem::replace(&mut seen[cell], true) || wait == 0 {
                pixels.push([red, green, blue, 255]);
            }
            wait = if wait == 0 { step - 1 } else { wait - 1 };
        }
        Self(pixels)
    }
}

/// Squared distances from a sample's pixels to a palette.
#[derive(Clone, Copy, Default)]
struct Fit {
    mean: i32,
    worst: i32,
}

pub struct Palette {
    colours: Vec<Rgb>,
    /// The same by channel, for SIMD. Unused places hold a colour that is far from all.
    channels: Box<[[f32; 256]; 3]>,
    /// Colours that were looked up, each above its index.
    cache: Vec<u32>,
    /// The bits of a colour that the cache tells apart.
    precision: u32,
    /// To the sample that it was made for.
    fit: Fit,
}

impl Palette {
    pub fn new(sample: &Sample) -> Result<Self, Error> {
        let pixels = if sample.0.is_empty() { &[[0, 0, 0, 255]] } else { &sample.0[..] };
        let mut options = Options::default();
        options.set_max_colors(MAX_COLOURS as i32).map_err(Error::encoder)?;
        let image = Image::new(pixels.as_flattened(), pixels.len(), 1).map_err(Error::encoder)?;
        let result = QuantizeResult::quantize(&image, &options);
        let chosen = result.get_palette();
        let colours: Vec<Rgb> =
            chosen.entries[..chosen.count as usize].iter().map(|c| [c.r, c.g, c.b]).collect();

        let channel =
            |channel: usize| std::array::from_fn(|i| colours.get(i).map_or(1e6, |rgb| rgb[channel].into()));
        let channels = Box::new([0, 1, 2].map(channel));
        // With room to spare, the palette has each colour exactly, and near ones must not be confused.
        let precision = if colours.len() < MAX_COLOURS { 0xFF_FF_FF } else { 0xFC_FC_FC };
        let mut palette = Self {
            colours,
            channels,
            cache: vec![u32::MAX; 1 << CACHE_BITS],
            precision,
            fit: Fit::default(),
        };
        palette.fit = palette.fit_to(sample);
        Ok(palette)
    }

    /// Whether it serves these pixels about as well as those that it was made for.
    pub fn suits(&mut self, sample: &Sample) -> bool {
        let Fit { mean, worst } = self.fit_to(sample);
        mean <= self.fit.mean * 3 / 2 + 2 && worst <= self.fit.worst * 2 + 48
    }

    pub fn transparent_index(&self) -> u8 {
        self.colours.len() as u8
    }

    /// With an entry for transparency.
    pub fn bytes(&self) -> Vec<u8> {
        [self.colours.as_flattened(), &[0; 3]].concat()
    }

    /// The index of each pixel of the frame. Those that `mask` leaves out, all within `area`, are transparent.
    pub fn map(&mut self, frame: &Raster, mask: &Plane, area: &Area, stop: Stop<'_>) -> Result<Plane, Error> {
        let mut indices = Plane::filled(frame.size(), self.transparent_index());
        let run_tolerance = RUN_TOLERANCE.min(self.fit.mean);
        // Sierra's lightest filter: half of an error goes right, and a quarter each down and down left.
        let mut from_above = vec![[0; 3]; area.columns.len() + 1];
        let mut pace = Pace::new(stop);
        for span in area.spans(mask.width()) {
            let [red, green, blue] = [0, 1, 2].map(|index| &frame.planes[index].samples[span.clone()]);
            let (mask, indices) = (&mask.samples[span.clone()], &mut indices.samples[span]);
            let (mut from_left, mut last) = ([0; 3], 0);
            for x in 0..indices.len() {
                let mut error = [0; 3];
                if mask[x] != 0 {
                    let pixel = [red[x], green[x], blue[x]];
                    let owed = [0, 1, 2].map(|i| (2 * from_left[i] + from_above[x + 1][i]) * DITHER / 64);
                    let wanted = [0, 1, 2].map(|i| (i32::from(pixel[i]) + owed[i]).clamp(0, 255) as u8);
                    let nearest = self.nearest(wanted);
                    if self.distance(last, wanted) > self.distance(nearest, wanted) + run_tolerance {
                        last = nearest;
                    }
                    indices[x] = last;
                    let got = self.colours[usize::from(last)];
                    error = [0, 1, 2].map(|i| i32::from(wanted[i]) - i32::from(got[i]));
                }
                from_above[x] = [0, 1, 2].map(|i| from_above[x][i] + error[i]);
                (from_above[x + 1], from_left) = (error, error);
            }
            pace.advance(indices.len())?;
        }
        Ok(indices)
    }

    fn fit_to(&mut self, sample: &Sample) -> Fit {
        let (mut sum, mut worst) = (0, 0);
        for &[red, green, blue, _] in &sample.0 {
            let nearest = self.nearest([red, green, blue]);
            let distance = self.distance(nearest, [red, green, blue]);
            (sum, worst) = (sum + distance as usize, distance.max(worst));
        }
        Fit { mean: (sum / sample.0.len().max(1)) as i32, worst }
    }

    fn distance(&self, index: u8, colour: Rgb) -> i32 {
        let entry = self.colours[usize::from(index)];
        (0..3).map(|i| (i32::from(entry[i]) - i32::from(colour[i])).pow(2)).sum()
    }

    #[inline]
    fn nearest(&mut self, colour: Rgb) -> u8 {
        let key = u32::from_be_bytes([0, colour[0], colour[1], colour[2]]) & self.precision;
        let slot = (key.wrapping_mul(0x9E37_79B1) >> (32 - CACHE_BITS)) as usize;
        if self.cache[slot] >> 8 != key || self.cache[slot] == u32::MAX {
            self.cache[slot] = key << 8 | u32::from(self.search(colour));
        }
        self.cache[slot] as u8
    }

    /// Each distance carries its index in its lowest bits, so that one minimum finds both.
    #[inline(never)]
    fn search(&self, colour: Rgb) -> u8 {
        const LANES: usize = 16;
        let (colour, channels) = (colour.map(f32::from), &*self.channels);
        let mut tagged: [f32; 256] = std::array::from_fn(|index| {
            let [red, green, blue] = [0, 1, 2].map(|i| channels[i][index] - colour[i]);
            f32::from_bits((1.0 + red * red + green * green + blue * blue).to_bits() & !0xFF | index as u32)
        });
        let (least, others) = tagged.split_at_mut(LANES);
        for others in others.as_chunks::<LANES>().0 {
            for (least, &other) in least.iter_mut().zip(others) {
                *least = if other < *least { other } else { *least };
            }
        }
        least.iter().map(|distance| distance.to_bits()).min().unwrap_or_default() as u8
    }
}
