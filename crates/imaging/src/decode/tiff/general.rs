//! Undoes the compressions that suit any samples, and the prediction that comes before them.

use zlib_rs::{Inflate, InflateFlush};

use crate::Error;
use crate::decode::lzw::Lzw;
use crate::stop::Pace;

#[derive(Clone, Copy)]
pub enum General {
    Lzw,
    Deflate,
    PackBits,
}

impl General {
    /// The first `length` bytes that `stored` stands for, or all of them if they are fewer.
    pub fn expand(self, stored: &[u8], length: usize, pace: &mut Pace<'_>) -> Result<Vec<u8>, Error> {
        match self {
            Self::Lzw => {
                let mut decoder = Lzw::tiff();
                in_steps(stored, length, pace, |input, output| decoder.step(input, output))
            }
            Self::Deflate => {
                let mut decoder = Inflate::new(true, 15);
                in_steps(stored, length, pace, |input, output| {
                    let (read, written) = (decoder.total_in(), decoder.total_out());
                    let status = decoder.decompress(input, output, InflateFlush::NoFlush);
                    status.map_err(|error| Error::broken(error.as_str()))?;
                    Ok(((decoder.total_in() - read) as usize, (decoder.total_out() - written) as usize))
                })
            }
            Self::PackBits => runs(stored, length, pace),
        }
    }
}

/// Each `step` gives the bytes that it read and wrote.
fn in_steps(
    mut stored: &[u8],
    length: usize,
    pace: &mut Pace<'_>,
    mut step: impl FnMut(&[u8], &mut [u8]) -> Result<(usize, usize), Error>,
) -> Result<Vec<u8>, Error> {
    let (mut data, mut filled) = (vec![0; length], 0);
    while filled < length {
        let input = &stored[..stored.len().min(Pace::PIXELS)];
        let (read, written) = step(input, &mut data[filled..length.min(filled + Pace::PIXELS)])?;
        if read + written == 0 {
            break;
        }
        (stored, filled) = (&stored[read..], filled + written);
        pace.advance(read.max(written))?;
    }
    data.truncate(filled);
    Ok(data)
}

/// A count below 128 precedes that many bytes and one more. One above it precedes a byte to repeat.
fn runs(mut stored: &[u8], length: usize, pace: &mut Pace<'_>) -> Result<Vec<u8>, Error> {
    let mut data = Vec::with_capacity(length + 128);
    while data.len() < length
        && let [count, rest @ ..] = stored
    {
        let count = usize::from(*count);
        let read = match (count, rest) {
            (..=127, _) => {
                let bytes = &rest[..rest.len().min(count + 1)];
                data.extend_from_slice(bytes);
                bytes.len()
            }
            (129.., [byte, ..]) => {
                data.resize(data.len() + 257 - count, *byte);
                1
            }
            _ => 0,
        };
        stored = &rest[read..];
        pace.advance(16)?;
    }
    data.truncate(length);
    Ok(data)
}

/// What each sample is stored as its difference from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Predictor {
    None,
    /// The same sample of the pixel before.
    Left,
    /// Likewise, but byte by byte, in a row that has all the highest bytes first. It comes out big-endian.
    Float,
}

impl Predictor {
    /// For a row with this many `samples` to a pixel.
    pub fn undo(self, row: &mut [u8], samples: usize, bits: usize, is_big_endian: bool) {
        match (self, bits) {
            (Self::None, _) => {}
            (Self::Left, 16) => add_words::<2>(row, samples, is_big_endian),
            (Self::Left, 32) => add_words::<4>(row, samples, is_big_endian),
            (Self::Left, _) => add_bytes(row, samples),
            (Self::Float, _) => {
                add_bytes(row, samples);
                let (apart, count) = (row.to_vec(), row.len() / 4);
                for (index, float) in row.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                    *float = std::array::from_fn(|byte| apart[byte * count + index]);
                }
            }
        }
    }
}

fn add_bytes(row: &mut [u8], samples: usize) {
    /// The sums stay in registers.
    fn add<const N: usize>(row: &mut [u8]) {
        let mut sums = [0_u8; N];
        for pixel in row.as_chunks_mut::<N>().0 {
            for (sum, sample) in sums.iter_mut().zip(pixel) {
                *sum = sum.wrapping_add(*sample);
                *sample = *sum;
            }
        }
    }
    match samples {
        1 => add::<1>(row),
        3 => add::<3>(row),
        4 => add::<4>(row),
        _ => add_words::<1>(row, samples, false),
    }
}

fn add_words<const BYTES: usize>(row: &mut [u8], samples: usize, is_big_endian: bool) {
    let lowest_first = |mut word: [u8; BYTES]| {
        if is_big_endian {
            word.reverse();
        }
        word
    };
    let value = |word| lowest_first(word).iter().rfold(0, |value, &byte| value << 8 | u32::from(byte));
    let words = row.as_chunks_mut::<BYTES>().0;
    for index in samples..words.len() {
        let sum = value(words[index]).wrapping_add(value(words[index - samples])).to_le_bytes();
        words[index] = lowest_first(std::array::from_fn(|byte| sum[byte]));
    }
}
