//! The tags of a TIFF's first page, through the `tiff` crate.

use std::io::Cursor;

use tiff::TiffError;
use tiff::decoder::{Decoder, Limits};
use tiff::tags::Tag;

use crate::Error;
use crate::geometry::Size;

/// In one tag. No ordinary file has as many tiles.
const MAX_VALUES: usize = 1 << 20;

/// What the crate allocates for each value that a tag declares.
const VALUE_BYTES: usize = 32;

/// The crate reads these as it opens a file, before it can be given limits.
const READ_AT_ONCE: [usize; 19] =
    [256, 257, 258, 259, 262, 273, 277, 278, 279, 284, 317, 322, 323, 324, 325, 338, 339, 347, 530];

pub struct Tags<'a>(Decoder<Cursor<&'a [u8]>>);

impl<'a> Tags<'a> {
    pub fn new(file: &'a [u8]) -> Result<Self, Error> {
        let most = MAX_VALUES.min(file.len());
        if longest_list(file).is_none_or(|values| values > most) {
            return Err(Error::broken("the tags are cut off, or have too many values"));
        }
        let mut limits = Limits::unlimited();
        limits.decoding_buffer_size = VALUE_BYTES * most;
        Ok(Self(Decoder::new(Cursor::new(file)).map_err(refusal)?.with_limits(limits)))
    }

    pub fn size(&mut self) -> Result<Size, Error> {
        self.0.dimensions().map(|(width, height)| Size::new(width, height)).map_err(refusal)
    }

    /// The width and height of a strip or tile.
    pub fn chunk_size(&self) -> (u32, u32) {
        self.0.chunk_dimensions()
    }

    pub fn has(&mut self, tag: Tag) -> bool {
        self.0.image_ifd().find_entry(tag).is_some()
    }

    /// Empty if the tag is missing.
    pub fn numbers<T: TryFrom<u64>>(&mut self, tag: Tag) -> Result<Vec<T>, Error> {
        Ok(self.0.find_tag_unsigned_vec(tag).map_err(refusal)?.unwrap_or_default())
    }

    /// The first, where there is one for each sample.
    pub fn number(&mut self, tag: Tag, default: u32) -> Result<u32, Error> {
        Ok(self.numbers(tag)?.first().copied().unwrap_or(default))
    }

    pub fn bytes(&mut self, tag: Tag) -> Option<Vec<u8>> {
        let mut value = tiff::tags::ValueBuffer::empty(tiff::tags::Type::BYTE);
        self.0.image_ifd().find_tag_buf(tag, &mut value).ok()??;
        Some(value.as_bytes().to_vec())
    }
}

/// The most values that one of [`READ_AT_ONCE`] declares.
fn longest_list(file: &[u8]) -> Option<usize> {
    let number = |at: usize, bytes: usize| {
        let (digits, append) =
            (file.get(at..)?.get(..bytes)?.iter(), |number, &byte| number << 8 | usize::from(byte));
        Some(if file.starts_with(b"MM") { digits.fold(0, append) } else { digits.rfold(0, append) })
    };
    // A BigTIFF has wider numbers.
    let (word, count_bytes) = if number(2, 2)? == 43 { (8, 8) } else { (4, 2) };
    let directory = number(word, word)?;
    let mut entries =
        (0..number(directory, count_bytes)?).map(|index| directory + count_bytes + index * (4 + 2 * word));
    entries.try_fold(0, |most, entry| match READ_AT_ONCE.contains(&number(entry, 2)?) {
        true => Some(number(entry + 4, word)?.max(most)),
        false => Some(most),
    })
}

fn refusal(error: TiffError) -> Error {
    match error {
        TiffError::UnsupportedError(_) => Error::Unsupported("a rare kind of TIFF"),
        error => Error::broken(error),
    }
}
