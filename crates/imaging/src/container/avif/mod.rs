//! AVIF's boxes.
//!
//! Pixels and metadata lie side by side in one box, where others point at them. So the pointing boxes
//! are written anew, together with just the data that they still point at.

mod bulk;
mod items;
mod tracks;

use std::collections::HashMap;
use std::iter;

pub use bulk::is_modest;

pub fn strip(file: &[u8]) -> Option<Vec<u8>> {
    let write = |data_start: usize| {
        let mut data = Data { file, start: data_start, bytes: Vec::new(), copied: HashMap::new() };
        // This brand promises a gain map, which is left out.
        let brands = find(file, b"ftyp")?.as_chunks::<4>().0.iter().filter(|&brand| brand != b"tmap");
        let mut head = boxed(b"ftyp", &brands.flatten().copied().collect::<Vec<_>>());
        // Tracks go first, since an item may share a track's first frame.
        let movie = find(file, b"moov").map_or(Some(Vec::new()), |movie| tracks::strip(movie, &mut data))?;
        head.extend(find(file, b"meta").map_or(Some(Vec::new()), |meta| items::strip(meta, &mut data))?);
        head.extend(movie);
        Some((head, data.bytes))
    };
    // Where the data starts depends on the length of the boxes before it, but not the other way round.
    let data_start = write(0)?.0.len() + 8;
    let (mut stripped, data) = write(data_start)?;
    stripped.extend([(data.len() as u32 + 8).to_be_bytes(), *b"mdat"].as_flattened());
    stripped.extend(data);
    Some(stripped)
}

/// How many tiles the picture is made of, if it is a grid.
pub fn tiles(file: &[u8]) -> Option<usize> {
    items::tiles(find(file, b"meta")?)
}

/// The content of the new `mdat` box.
struct Data<'a> {
    file: &'a [u8],
    /// Its place in the new file.
    start: usize,
    bytes: Vec<u8>,
    /// The length and the new place of each piece, by its old address.
    copied: HashMap<*const u8, (usize, usize)>,
}

impl Data<'_> {
    /// Copies a piece of the file unless it has been copied already, and gives its new place.
    fn add(&mut self, piece: &[u8]) -> Option<u32> {
        let place = match self.copied.get(&piece.as_ptr()) {
            Some(&(length, place)) if length >= piece.len() => place,
            // Pieces that overlap could make the copy any size.
            _ if self.bytes.len() + piece.len() > self.file.len() => return None,
            _ => {
                let place = self.start + self.bytes.len();
                self.copied.insert(piece.as_ptr(), (piece.len(), place));
                self.bytes.extend_from_slice(piece);
                place
            }
        };
        place.try_into().ok()
    }
}

/// Reads big-endian fields one after another.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take(&mut self, bytes: usize) -> Option<&'a [u8]> {
        self.0.split_off(..bytes)
    }

    fn number(&mut self, bytes: usize) -> Option<usize> {
        self.take(bytes)?
            .iter()
            .try_fold(0_usize, |number, &byte| Some(number.checked_mul(256)? + usize::from(byte)))
    }

    /// The version and the flags, with which many boxes start.
    fn version(&mut self) -> Option<(usize, usize)> {
        Some((self.number(1)?, self.number(3)?))
    }
}

/// The name and the content of each box, up to the first that is not whole.
fn boxes(bytes: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut fields = Fields(bytes);
    iter::from_fn(move || {
        let (size, name) = (fields.number(4)?, fields.take(4)?);
        let length = match size {
            0 => fields.0.len(),
            1 => fields.number(8)?.checked_sub(16)?,
            _ => size.checked_sub(8)?,
        };
        Some((name, fields.take(length)?))
    })
}

fn find<'a>(bytes: &'a [u8], wanted: &[u8; 4]) -> Option<&'a [u8]> {
    boxes(bytes).find(|(name, _)| name == wanted).map(|(_, content)| content)
}

fn boxed(name: &[u8], content: &[u8]) -> Vec<u8> {
    [&(content.len() as u32 + 8).to_be_bytes(), name, content].concat()
}

/// A `hdlr` box with its type, but not the name of the program that wrote it.
fn handler(content: &[u8]) -> Option<Vec<u8>> {
    Some(boxed(b"hdlr", &[content.get(..12)?, &[0; 13]].concat()))
}
