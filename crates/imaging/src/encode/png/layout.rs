//! The forms in which a PNG can hold a picture without visible loss. Invisible pixels are all stored as black.

use png::{BitDepth, ColorType, Info};

use crate::geometry::Size;
use crate::plane::{Plane, interleave};
use crate::raster::Raster;
use crate::stop::Pace;
use crate::{Error, Stop};

pub enum Layout<'a> {
    Direct { colours: &'a [Plane], alpha: Option<&'a Plane> },
    Indexed { indices: Plane, palette: Vec<[u8; 4]> },
}

impl<'a> Layout<'a> {
    /// RGB that is all grey becomes grey, unless it must suit an RGB profile.
    pub fn direct(raster: &'a Raster, has_profile: bool) -> Self {
        let is_grey = !has_profile && raster.planes[1..].iter().all(|plane| *plane == raster.planes[0]);
        let colours = if is_grey { &raster.planes[..1] } else { &raster.planes };
        Self::Direct { colours, alpha: raster.alpha.as_ref() }
    }

    /// The same pixels through a palette, if one holds them all in fewer bits.
    pub fn indexed(&self, stop: Stop<'_>) -> Result<Option<Self>, Error> {
        let &Self::Direct { colours, alpha } = self else { return Ok(None) };
        let mut palette = Palette::new(if self.pixel_bytes() == 1 { 16 } else { 256 });
        let (size, mut pace) = (self.size(), Pace::new(stop));
        let opaque = vec![255; size.width as usize];
        let mut indices = Plane { size, samples: Vec::with_capacity(size.pixels() as usize) };
        for y in 0..colours[0].height() {
            let [red, green, blue] = [0, 1, 2].map(|index| colours[index % colours.len()].row(y));
            let pixels = red.iter().zip(green).zip(blue).zip(alpha.map_or(&opaque[..], |alpha| alpha.row(y)));
            let keys: Vec<u32> = pixels
                .map(|(((&r, &g), &b), &alpha)| u32::from_le_bytes([r, g, b, alpha]) * u32::from(alpha > 0))
                .collect();
            indices.samples.resize((y + 1) * keys.len(), 0);
            for (index, &key) in indices.samples[y * keys.len()..].iter_mut().zip(&keys) {
                let Some(found) = palette.index(key) else { return Ok(None) };
                *index = found;
            }
            pace.advance(keys.len())?;
        }
        // The list of alphas can end where the opaque colours begin.
        let mut sorted = palette.colours.clone();
        sorted.sort_by_key(|colour| colour[3] == 255);
        if sorted != palette.colours {
            let mut places = [0; 256];
            for (&colour, place) in sorted.iter().zip(0..=255) {
                places[usize::from(palette.index(u32::from_le_bytes(colour)).expect("it is known"))] = place;
            }
            indices.samples.iter_mut().for_each(|index| *index = places[usize::from(*index)]);
        }
        Ok(Some(Self::Indexed { indices, palette: sorted }))
    }

    fn size(&self) -> Size {
        match self {
            Self::Direct { colours, .. } => colours[0].size,
            Self::Indexed { indices, .. } => indices.size,
        }
    }

    /// At least 1.
    pub fn pixel_bytes(&self) -> usize {
        match self {
            Self::Direct { colours, alpha } => colours.len() + alpha.iter().len(),
            Self::Indexed { .. } => 1,
        }
    }

    /// With the frames of its chunks.
    pub fn palette_bytes(&self) -> usize {
        let Info { palette, trns, .. } = self.info();
        palette.iter().chain(&trns).map(|chunk| 12 + chunk.len()).sum()
    }

    pub fn info(&self) -> Info<'static> {
        let mut info = Info::with_size(self.size().width, self.size().height);
        let Self::Indexed { palette, .. } = self else {
            let types = [ColorType::Grayscale, ColorType::GrayscaleAlpha, ColorType::Rgb, ColorType::Rgba];
            info.color_type = types[self.pixel_bytes() - 1];
            return info;
        };
        (info.color_type, info.bit_depth) = (ColorType::Indexed, depth(palette));
        info.palette = Some(palette.iter().flat_map(|&[red, green, blue, _]| [red, green, blue]).collect());
        let last_clear = palette.iter().rposition(|colour| colour[3] < 255);
        info.trns = last_clear.map(|last| palette[..=last].iter().map(|colour| colour[3]).collect());
        info
    }

    pub fn row(&self, y: usize) -> Vec<u8> {
        match self {
            Self::Direct { colours, alpha } => {
                let width = colours[0].width();
                let mut row = interleave(colours.iter().chain(*alpha), y * width..(y + 1) * width);
                match self.pixel_bytes() {
                    2 => row.as_chunks_mut().0.iter_mut().for_each(|pixel| {
                        *pixel = (u16::from_le_bytes(*pixel) * u16::from(pixel[1] > 0)).to_le_bytes();
                    }),
                    4 => row.as_chunks_mut().0.iter_mut().for_each(|pixel| {
                        let word = u32::from_le_bytes(*pixel);
                        *pixel = if word >> 24 == 0 { 0 } else { word }.to_le_bytes();
                    }),
                    _ => {}
                }
                row
            }
            Self::Indexed { indices, palette } => match depth(palette) {
                BitDepth::One => packed::<8>(indices.row(y)),
                BitDepth::Two => packed::<4>(indices.row(y)),
                BitDepth::Four => packed::<2>(indices.row(y)),
                _ => indices.row(y).to_vec(),
            },
        }
    }
}

fn depth(palette: &[[u8; 4]]) -> BitDepth {
    match palette.len() {
        ..=2 => BitDepth::One,
        3..=4 => BitDepth::Two,
        5..=16 => BitDepth::Four,
        _ => BitDepth::Eight,
    }
}

/// `N` indices to a byte, the first in its highest bits.
fn packed<const N: usize>(indices: &[u8]) -> Vec<u8> {
    let byte = |indices: &[u8]| (0..N).fold(0, |byte, at| byte << (8 / N) | indices.get(at).unwrap_or(&0));
    let (whole, rest) = indices.as_chunks::<N>();
    whole.iter().map(|indices| byte(indices)).chain((!rest.is_empty()).then(|| byte(rest))).collect()
}

/// Numbers colours in the order of their appearance.
struct Palette {
    colours: Vec<[u8; 4]>,
    most: usize,
    /// A hash table of colours with their indices. It is never more than an eighth full.
    slots: Box<[Option<(u32, u8)>; Self::SLOTS]>,
}

impl Palette {
    const SLOTS: usize = 2048;

    fn new(most: usize) -> Self {
        Self { colours: Vec::new(), most, slots: Box::new([None; Self::SLOTS]) }
    }

    /// `None` for one colour too many.
    #[inline]
    fn index(&mut self, colour: u32) -> Option<u8> {
        let mut slot = (colour.wrapping_mul(0x9E37_79B1) >> (32 - Self::SLOTS.ilog2())) as usize;
        while let Some((other, index)) = self.slots[slot] {
            if other == colour {
                return Some(index);
            }
            slot = (slot + 1) % Self::SLOTS;
        }
        let index = (self.colours.len() < self.most).then_some(self.colours.len() as u8)?;
        self.slots[slot] = Some((colour, index));
        self.colours.push(colour.to_le_bytes());
        Some(index)
    }
}
