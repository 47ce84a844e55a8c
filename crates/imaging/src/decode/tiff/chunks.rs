//! Finds and decompresses a TIFF's strips or tiles.

use std::borrow::Cow;
use std::ops::Range;

use hayro_ccitt::EncodingMode;
use tiff::tags::Tag;

use super::Tags;
use super::fax::Fax;
use super::general::{General, Predictor};
use crate::codecs::jpeg_reader::Reader;
use crate::decode::jpeg;
use crate::geometry::Size;
use crate::stop::Pace;
use crate::{Error, Stop};

/// CMYK with alpha has five. Photoshop adds one for each saved selection or spot colour.
const MAX_SAMPLES: u32 = 16;

/// Tiles may overhang a small picture, but not by any amount.
const MAX_OVERHANGING_SIDE: u32 = 4096;

const T4_OPTIONS: Tag = Tag::Unknown(292);

enum Compression {
    None,
    Fax(Fax),
    /// With the tables that the chunks share, as a file without a picture.
    Jpeg(Vec<u8>),
    General(General, Predictor),
}

pub struct Chunks {
    picture: Size,
    /// Of a whole strip or tile.
    size: Size,
    /// The scale of both sizes.
    eighths: u32,
    compression: Compression,
    /// Whether the bits of each stored byte are in reverse order. Those of a JPEG never are.
    lowest_bit_first: bool,
    /// Where each is in the file: by plane, then down, then across.
    places: Vec<Range<usize>>,
    pub bits: usize,
    /// Of a pixel, in all planes together.
    pub samples: usize,
    /// 1, or else one for each sample.
    planes: usize,
    /// Of the samples that [`Self::read_band`] gives.
    pub is_big_endian: bool,
}

/// The chunks, of all planes, that hold the same rows of the picture.
pub struct Band<'a> {
    pub rows: usize,
    pub chunks: Vec<Chunk<'a>>,
}

pub struct Chunk<'a> {
    data: Cow<'a, [u8]>,
    stride: usize,
    /// The columns of the picture, and the samples of each pixel, that it holds.
    pub columns: Range<usize>,
    pub samples: Range<usize>,
}

impl Chunk<'_> {
    pub fn row(&self, y: usize) -> &[u8] {
        &self.data[y * self.stride..][..self.stride]
    }
}

impl Chunks {
    pub fn new(tags: &mut Tags<'_>, picture: Size, file: &[u8]) -> Result<Self, Error> {
        let fax = |mode, rows_are_byte_aligned| Compression::Fax(Fax { mode, rows_are_byte_aligned });
        let predictor = match tags.number(Tag::Predictor, 1)? {
            2 => Predictor::Left,
            3 if tags.number(Tag::BitsPerSample, 1)? == 32 => Predictor::Float,
            1 => Predictor::None,
            _ => return Err(Error::Unsupported("a TIFF with a rare predictor")),
        };
        let compression = match tags.number(Tag::Compression, 1)? {
            2 => fax(EncodingMode::Group3_1D, true),
            3 if tags.number(T4_OPTIONS, 0)? & 1 == 1 => fax(EncodingMode::Group3_2D { k: u32::MAX }, false),
            3 => fax(EncodingMode::Group3_1D, false),
            4 => fax(EncodingMode::Group4, false),
            7 => Compression::Jpeg(tags.bytes(Tag::JPEGTables).unwrap_or_default()),
            1 => Compression::None,
            5 => Compression::General(General::Lzw, predictor),
            8 | 32_946 => Compression::General(General::Deflate, predictor),
            32_773 => Compression::General(General::PackBits, predictor),
            _ => return Err(Error::Unsupported("a TIFF with a rare compression")),
        };
        let lowest_bit_first = tags.number(Tag::FillOrder, 1)? == 2;
        let (bits, samples) = (tags.number(Tag::BitsPerSample, 1)?, tags.number(Tag::SamplesPerPixel, 1)?);
        let is_readable = match compression {
            Compression::Fax(_) => bits == 1 && samples == 1,
            Compression::Jpeg(_) => bits == 8,
            _ => matches!(bits, 1 | 2 | 4 | 8 | 16 | 32),
        };
        if !is_readable || samples > MAX_SAMPLES {
            return Err(Error::Unsupported("a TIFF with a rare depth or number of channels"));
        }

        let (width, height) = tags.chunk_size();
        let (size, offsets, lengths) = if tags.has(Tag::TileOffsets) {
            (Size::new(width, height), Tag::TileOffsets, Tag::TileByteCounts)
        } else {
            (Size::new(width, height.min(picture.height)), Tag::StripOffsets, Tag::StripByteCounts)
        };
        let fits = |side: u32, whole: u32| side <= whole.saturating_add(15).max(MAX_OVERHANGING_SIDE);
        if !fits(size.width, picture.width) || !fits(size.height, picture.height) {
            return Err(Error::broken("the tiles are far larger than the picture"));
        }
        let places = tags.numbers::<usize>(offsets)?.into_iter().zip(tags.numbers::<usize>(lengths)?);
        let places = places.map(|(start, length)| start..start.saturating_add(length)).collect();
        let planes = if tags.number(Tag::PlanarConfiguration, 1)? == 2 { samples as usize } else { 1 };
        let is_big_endian =
            file.starts_with(b"MM") || matches!(compression, Compression::General(_, Predictor::Float));
        let (bits, samples) = (bits as usize, samples as usize);
        Ok(Self {
            picture,
            size,
            eighths: 8,
            compression,
            lowest_bit_first,
            places,
            bits,
            samples,
            planes,
            is_big_endian,
        })
    }

    pub fn is_jpeg(&self) -> bool {
        matches!(self.compression, Compression::Jpeg(_))
    }

    /// The eighths of their size that chunks are decoded at. JPEG ones can be smaller, if they then still
    /// meet at whole pixels.
    pub fn eighths_for(&self, shrink: f64) -> u32 {
        let meets = |side: u32, whole: u32| side.is_multiple_of(8) || side >= whole;
        let Self { size, picture, .. } = self;
        let scales = self.is_jpeg() && meets(size.width, picture.width) && meets(size.height, picture.height);
        if scales { jpeg::eighths(shrink) } else { 8 }
    }

    pub fn scale(&mut self, eighths: u32) {
        (self.eighths, self.picture, self.size) =
            (eighths, scaled(self.picture, eighths), scaled(self.size, eighths));
    }

    pub fn bands(&self) -> usize {
        self.picture.height.div_ceil(self.size.height) as usize
    }

    pub fn least_file_bytes(&self) -> u64 {
        self.places.iter().map(|place| place.end as u64).max().unwrap_or(0)
    }

    /// The bytes of a band, and of the work on one chunk.
    pub fn memory(&self) -> u64 {
        let chunk = self.stride(self.size.width) as u64 * u64::from(self.size.height);
        let band = chunk * (self.across() * self.planes) as u64;
        let longest = self.places.iter().map(Range::len).max().unwrap_or(0) as u64;
        match self.compression {
            Compression::None if !self.lowest_bit_first => 0,
            Compression::General(..) if !self.lowest_bit_first => band,
            // One of several scans keeps two bytes for each sample.
            Compression::Jpeg(ref tables) => band + 2 * chunk + longest + tables.len() as u64,
            _ => band + longest,
        }
    }

    pub fn read_band<'a>(
        &self,
        band: usize,
        file: &'a [u8],
        pace: &mut Pace<'_>,
        stop: Stop<'_>,
    ) -> Result<Band<'a>, Error> {
        let rows = self.size.height.min(self.picture.height - band as u32 * self.size.height);
        let (width, per_plane) = (self.size.width as usize, self.samples / self.planes);
        let mut chunks = Vec::new();
        for (plane, column) in
            (0..self.planes).flat_map(|plane| (0..self.across()).map(move |column| (plane, column)))
        {
            let index = (plane * self.bands() + band) * self.across() + column;
            let stored = self.places.get(index).and_then(|place| file.get(place.clone()));
            let stored = stored.ok_or_else(|| Error::broken("a strip or tile is missing"))?;
            // Any number of chunks may share the same bytes.
            pace.advance(self.bytes_to_parse(stored))?;
            let columns = column * width..(self.picture.width as usize).min((column + 1) * width);
            let stride = self.stride(self.size.width);
            let data = match &self.compression {
                Compression::None => self.in_order(&stored[..stored.len().min(stride * rows as usize)]),
                Compression::Fax(fax) => {
                    fax.decode(&self.in_order(stored), Size::new(self.size.width, rows))?.into()
                }
                Compression::Jpeg(tables) => self.decode_jpeg(tables, stored, stop)?.into(),
                Compression::General(general, predictor) => {
                    let mut data = general.expand(&self.in_order(stored), stride * rows as usize, pace)?;
                    for row in data.chunks_exact_mut(stride) {
                        predictor.undo(row, per_plane, self.bits, self.is_big_endian);
                        pace.advance(width)?;
                    }
                    data.into()
                }
            };
            if data.len() < stride * rows as usize {
                return Err(Error::broken("a strip or tile ends early"));
            }
            chunks.push(Chunk { data, stride, columns, samples: plane * per_plane..(plane + 1) * per_plane });
        }
        Ok(Band { rows: rows as usize, chunks })
    }

    /// What a chunk costs beyond its pixels.
    fn bytes_to_parse(&self, stored: &[u8]) -> usize {
        match &self.compression {
            Compression::Jpeg(tables) => tables.len() + stored.len(),
            Compression::None => 0,
            _ => stored.len(),
        }
    }

    fn in_order<'a>(&self, stored: &'a [u8]) -> Cow<'a, [u8]> {
        if self.lowest_bit_first {
            stored.iter().map(|byte| byte.reverse_bits()).collect()
        } else {
            stored.into()
        }
    }

    fn decode_jpeg(&self, tables: &[u8], stored: &[u8], stop: Stop<'_>) -> Result<Vec<u8>, Error> {
        // The tables lose their end marker, and the chunk its start marker.
        let file = match (tables, stored) {
            ([tables @ .., 0xFF, 0xD9], [0xFF, 0xD8, rest @ ..]) => Cow::Owned([tables, rest].concat()),
            _ => Cow::Borrowed(stored),
        };
        let mut reader = Reader::new(&file)?;
        let size = scaled(reader.size(), self.eighths);
        // The last strip may be cut to the picture, or a lone one padded to whole blocks.
        if size.width != self.size.width || size.height > self.size.height.next_multiple_of(16) {
            return Err(Error::broken("a JPEG strip or tile has the wrong size"));
        }
        if reader.components().count() != self.samples / self.planes {
            return Err(Error::broken("a JPEG strip or tile has the wrong channels"));
        }
        reader.read_packed(self.eighths, stop)
    }

    fn across(&self) -> usize {
        self.picture.width.div_ceil(self.size.width) as usize
    }

    fn stride(&self, width: u32) -> usize {
        (width as usize * (self.samples / self.planes) * self.bits).div_ceil(8)
    }
}

pub fn scaled(size: Size, eighths: u32) -> Size {
    let side = |side: u32| (u64::from(side) * u64::from(eighths)).div_ceil(8) as u32;
    Size::new(side(size.width), side(size.height))
}
