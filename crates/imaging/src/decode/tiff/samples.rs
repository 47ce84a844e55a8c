//! Makes 8-bit pixels of a TIFF's samples.

use tiff::tags::Tag;

use super::Tags;
use super::chunks::{Chunk, Chunks};
use super::floats::Census;
use crate::decode::narrow;
use crate::decode::rows::Packing;
use crate::geometry::Size;
use crate::raster::Model;
use crate::stop::Pace;
use crate::{Error, Stop};

pub struct Samples {
    bits: usize,
    is_big_endian: bool,
    /// For floats, that of the colours and that of alpha.
    floats: Option<[Census; 2]>,
    model: Model,
    /// The samples of a pixel that make its colour. Any others follow them.
    colours: usize,
    /// Whether a high sample is dark. Inks are, where a raster counts their absence.
    is_inverted: bool,
    /// By the 8-bit level of an index.
    palette: Option<Box<[[u8; 3]; 256]>>,
    /// Which sample is alpha.
    alpha: Option<usize>,
    is_premultiplied: bool,
}

impl Samples {
    pub fn new(tags: &mut Tags<'_>, chunks: &Chunks) -> Result<Self, Error> {
        let interpretation = tags.number(Tag::PhotometricInterpretation, 1)?;
        let (model, colours) = match interpretation {
            0 | 1 => (Model::Grey, 1),
            2 => (Model::Rgb, 3),
            3 if chunks.bits <= 8 => (Model::Rgb, 1),
            5 => (Model::Cmyk, 4),
            6 if chunks.is_jpeg() || tags.numbers::<u32>(Tag::ChromaSubsampling)? == [1, 1] => {
                (Model::YCbCr, 3)
            }
            8..=10 => return Err(Error::Unsupported("a TIFF in Lab colour")),
            _ => return Err(Error::Unsupported("a TIFF with a rare colour model")),
        };
        let is_float = match (tags.number(Tag::SampleFormat, 1)?, chunks.bits) {
            (1 | 4, _) => false,
            (3, 32) => true,
            _ => return Err(Error::Unsupported("a TIFF with a rare type of sample")),
        };
        if chunks.samples < colours {
            return Err(Error::broken("too few samples for the colour model"));
        }

        // 0 is a channel with no stated meaning, 1 premultiplied alpha, 2 straight alpha.
        let mut extras = tags.numbers::<u32>(Tag::ExtraSamples)?;
        if extras.is_empty() && interpretation == 2 && chunks.samples == 4 {
            extras.push(2);
        }
        let alpha = extras.iter().take(chunks.samples - colours).position(|kind| matches!(kind, 1 | 2));
        let palette = (interpretation == 3).then(|| palette(&tags.numbers(Tag::ColorMap)?, chunks.bits));
        Ok(Self {
            bits: chunks.bits,
            is_big_endian: chunks.is_big_endian,
            floats: is_float.then(Default::default),
            model,
            colours,
            is_inverted: matches!(interpretation, 0 | 5),
            palette: palette.transpose()?,
            alpha: alpha.map(|extra| colours + extra),
            is_premultiplied: alpha.is_some_and(|extra| extras[extra] == 1),
        })
    }

    pub fn packing(&self, size: Size) -> Packing {
        Packing { size, model: self.model, has_alpha: self.alpha.is_some() }
    }

    /// Whether the file's profile describes the pixels that are made here.
    pub fn follow_profile(&self) -> bool {
        self.floats.is_none()
    }

    /// Reads all floats once, so that every part of the picture is taken on the same scale.
    pub fn survey(&mut self, chunks: &Chunks, file: &[u8], stop: Stop<'_>) -> Result<(), Error> {
        let Some([mut colours, mut alpha]) = self.floats else { return Ok(()) };
        let mut pace = Pace::new(stop);
        for band in 0..chunks.bands() {
            let band = chunks.read_band(band, file, &mut pace, stop)?;
            for (chunk, y) in band.chunks.iter().flat_map(|chunk| (0..band.rows).map(move |y| (chunk, y))) {
                for (word, sample) in self.words(chunk, y) {
                    if sample < self.colours {
                        colours.count(f32::from_bits(word));
                    } else if Some(sample) == self.alpha {
                        alpha.count(f32::from_bits(word));
                    }
                }
                pace.advance(chunk.columns.len())?;
            }
        }
        self.floats = Some([colours, alpha]);
        Ok(())
    }

    /// The 32-bit samples of a chunk's row, each with its place in the pixel.
    fn words<'a>(&self, chunk: &'a Chunk<'_>, y: usize) -> impl Iterator<Item = (u32, usize)> + use<'a> {
        let is_big_endian = self.is_big_endian;
        let read =
            move |&bytes| if is_big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) };
        let words = chunk.row(y).as_chunks().0.iter().take(chunk.columns.len() * chunk.samples.len());
        words.map(read).zip(chunk.samples.clone().cycle())
    }

    pub fn suit_drawings(&self) -> bool {
        self.bits < 8 || self.palette.is_some()
    }

    /// Whether a chunk's rows are the picture's as they are, which spares [`Self::place`] and [`Self::finish`].
    pub fn are_pixels(&self, chunk: &Chunk<'_>) -> bool {
        self.bits == 8 && self.are_in_order(chunk) && !self.is_premultiplied && !self.is_inverted
    }

    fn are_in_order(&self, chunk: &Chunk<'_>) -> bool {
        chunk.samples == (0..self.channels())
            && self.palette.is_none()
            && self.alpha.is_none_or(|alpha| alpha == self.colours)
    }

    /// Puts a chunk's row `y` in its place in a row of the picture. `levels` is room to work in.
    pub fn place(&self, chunk: &Chunk<'_>, y: usize, levels: &mut Vec<u8>, row: &mut [u8]) {
        let (channels, stored) = (self.channels(), chunk.samples.len());
        let levels = &self.levels(chunk, y, levels)[..chunk.columns.len() * stored];
        let row = &mut row[chunk.columns.start * channels..chunk.columns.end * channels];
        if self.are_in_order(chunk) {
            return row.copy_from_slice(levels);
        }
        for (index, sample) in chunk.samples.clone().enumerate() {
            let channel = match sample {
                _ if sample < self.colours => sample,
                _ if Some(sample) == self.alpha => channels - 1,
                _ => continue,
            };
            for (pixel, levels) in row.chunks_exact_mut(channels).zip(levels.chunks_exact(stored)) {
                pixel[channel] = levels[index];
            }
        }
    }

    /// Interprets a row once all its samples are in place.
    pub fn finish(&self, row: &mut [u8]) {
        let channels = self.channels();
        let colours = channels - usize::from(self.alpha.is_some());
        if let Some(palette) = &self.palette {
            for pixel in row.chunks_exact_mut(channels) {
                let colour = palette[usize::from(pixel[0])];
                pixel[..3].copy_from_slice(&colour);
            }
        } else if self.is_premultiplied {
            for pixel in row.chunks_exact_mut(channels).filter(|pixel| pixel[colours] < 255) {
                let alpha = u16::from(pixel[colours]).max(1);
                for sample in &mut pixel[..colours] {
                    *sample = ((u16::from(*sample) * 255 + alpha / 2) / alpha).min(255) as u8;
                }
            }
        }
        if self.is_inverted {
            row.iter_mut().for_each(|sample| *sample = !*sample);
            if colours < channels {
                row.chunks_exact_mut(channels).for_each(|pixel| pixel[colours] = !pixel[colours]);
            }
        }
    }

    fn channels(&self) -> usize {
        self.packing(Size::new(1, 1)).channels()
    }

    /// A chunk's row with each sample scaled to 8 bits.
    fn levels<'a>(&self, chunk: &'a Chunk<'_>, y: usize, levels: &'a mut Vec<u8>) -> &'a [u8] {
        let stored = chunk.row(y);
        levels.clear();
        match self.bits {
            1 => unpack::<8>(stored, levels),
            2 => unpack::<4>(stored, levels),
            4 => unpack::<2>(stored, levels),
            8 => return stored,
            16 if self.is_big_endian => {
                levels.extend(stored.as_chunks().0.iter().map(|&pair| narrow(u16::from_be_bytes(pair))))
            }
            16 => levels.extend(stored.as_chunks().0.iter().map(|&pair| narrow(u16::from_le_bytes(pair)))),
            _ => levels.extend(self.words(chunk, y).map(|(word, sample)| match self.floats {
                Some([colours, _]) if sample < self.colours => {
                    colours.level(f32::from_bits(word), self.model != Model::Cmyk)
                }
                Some([_, alpha]) => alpha.level(f32::from_bits(word), false),
                None => narrow((word >> 16) as u16),
            })),
        }
        levels
    }
}

/// Appends the levels of samples that are packed `N` to a byte, the first in its highest bits.
fn unpack<const N: usize>(stored: &[u8], levels: &mut Vec<u8>) {
    let (bits, most) = (8 / N, u8::MAX >> (8 - 8 / N));
    levels.resize(stored.len() * N, 0);
    for (levels, &byte) in levels.as_chunks_mut::<N>().0.iter_mut().zip(stored) {
        *levels = std::array::from_fn(|index| (byte >> (8 - bits * (index + 1)) & most) * (255 / most));
    }
}

/// `map` has all the reds, then the greens, then the blues.
fn palette(map: &[u16], bits: usize) -> Result<Box<[[u8; 3]; 256]>, Error> {
    let count = 1 << bits;
    if map.len() < 3 * count {
        return Err(Error::broken("the palette is too short"));
    }
    // The entries should have 16 bits, but some writers give 8.
    let is_narrow = map.iter().all(|&value| value < 256);
    Ok(Box::new(std::array::from_fn(|level| {
        let values = [0, 1, 2].map(|channel| map[channel * count + level * (count - 1) / 255]);
        values.map(|value| if is_narrow { value as u8 } else { narrow(value) })
    })))
}
