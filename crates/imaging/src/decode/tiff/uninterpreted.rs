//! Makes the `tiff` crate hand over samples as they are stored.

use std::io::{self, Read, Seek, SeekFrom};

use crate::decode::stoppable::Stoppable;
use crate::{Error, Stop};

const PHOTOMETRIC_INTERPRETATION: u64 = 262;
const BLACK_IS_ZERO: u8 = 1;

/// The file, reading as if its first page were grey with any number of channels.
pub struct Uninterpreted<'a> {
    file: Stoppable<'a>,
    /// The place of the one byte that differs.
    place: u64,
    /// For chunks with the lowest bit first, which the crate knows nothing of. Set once the tags are read.
    pub reverses_bits: bool,
}

impl<'a> Uninterpreted<'a> {
    pub fn new(file: &'a [u8], stop: Stop<'a>) -> Result<Self, Error> {
        let place =
            find_interpretation(file).ok_or_else(|| Error::broken("no photometric interpretation"))?;
        Ok(Self { file: Stoppable::new(file, stop), place: place as u64, reverses_bits: false })
    }
}

/// The place of the tag's lowest byte.
fn find_interpretation(file: &[u8]) -> Option<usize> {
    let is_big_endian = file.starts_with(b"MM");
    let number = |place: usize, length: usize| {
        let bytes = file.get(place..)?.get(..length)?.iter();
        let append = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        Some(if is_big_endian { bytes.fold(0, append) } else { bytes.rfold(0, append) })
    };
    // BigTIFF has wider offsets and counts.
    let (word, count_bytes) = if number(2, 2)? == 43 { (8, 8) } else { (4, 2) };
    let directory = number(word, word)? as usize;
    for index in 0..number(directory, count_bytes)? as usize {
        let entry = directory + count_bytes + index * (4 + 2 * word);
        if number(entry, 2)? == PHOTOMETRIC_INTERPRETATION {
            let value_bytes = if number(entry + 2, 2)? == 4 { 4 } else { 2 };
            return Some(entry + 4 + word + if is_big_endian { value_bytes - 1 } else { 0 });
        }
    }
    None
}

impl Read for Uninterpreted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = self.file.stream_position()?;
        let length = self.file.read(buffer)?;
        if let Some(byte) =
            self.place.checked_sub(start).and_then(|index| buffer[..length].get_mut(index as usize))
        {
            *byte = BLACK_IS_ZERO;
        }
        if self.reverses_bits {
            buffer[..length].iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        }
        Ok(length)
    }
}

impl Seek for Uninterpreted<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}
