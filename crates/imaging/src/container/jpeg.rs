//! JPEG's segments.

use super::Stripped;

/// Encoders write about ten scans. Each is a pass over the whole picture for a few bytes of file.
pub const MAX_SCANS: usize = 100;

/// A file of 50 MB could otherwise hold twelve million.
pub const MAX_SEGMENTS: usize = 10_000;

const START: [u8; 2] = [0xFF, 0xD8];
const END: [u8; 2] = [0xFF, 0xD9];
const SCAN: u8 = 0xDA;

struct Segment<'a> {
    marker: u8,
    data: &'a [u8],
    /// What follows the header of a scan.
    coded: &'a [u8],
}

impl Segment<'_> {
    fn write(&self, file: &mut Vec<u8>) {
        file.extend([[0xFF, self.marker], (self.data.len() as u16 + 2).to_be_bytes()].as_flattened());
        file.extend_from_slice(self.data);
        file.extend_from_slice(self.coded);
    }

    /// Those that it is a scan of.
    fn components(&self) -> impl Iterator<Item = &u8> {
        let count = self.data.first().filter(|_| self.marker == SCAN).map_or(0, |&count| count.into());
        self.data.iter().skip(1).step_by(2).take(count)
    }

    fn scan(&self) -> Option<Scan> {
        match *self.data {
            [1, component, _, first, _, bits] if self.marker == SCAN => {
                Some(Scan { component, first, refines_bit: bits >> 4 })
            }
            _ => None,
        }
    }
}

/// A scan of one component.
pub struct Scan {
    pub component: u8,
    /// Its first coefficient, in zigzag order.
    pub first: u8,
    /// Counted from 1 for the lowest. 0 for the scan that brings the coefficients in.
    pub refines_bit: u8,
}

/// `None` without an end marker, since there is then no telling where the picture stops and something else
/// starts. `None` too past the limits.
fn segments(file: &[u8]) -> Option<Vec<Segment<'_>>> {
    let (mut rest, mut segments) = (file.strip_prefix(&START)?, Vec::new());
    while segments.len() < MAX_SEGMENTS {
        rest = &rest[next_marker(rest)?..];
        if rest.starts_with(&END) {
            let scans = segments.iter().filter(|segment: &&Segment<'_>| segment.marker == SCAN).count();
            return Some(segments).filter(|_| scans <= MAX_SCANS);
        }
        let length = usize::from(u16::from_be_bytes(*rest[2..].first_chunk()?));
        let (marker, data) = (rest[1], rest.get(4..2 + length)?);
        rest = &rest[2 + length..];
        let coded = rest.split_off(..if marker == SCAN { next_marker(rest)? } else { 0 })?;
        segments.push(Segment { marker, data, coded });
    }
    None
}

/// Whether the file reaches its end marker.
pub fn is_whole(file: &[u8]) -> bool {
    segments(file).is_some()
}

/// The file with only those scans of one component that `is_needed`, which is also shown all such scans. A component's
/// very first scan always stays, which in a sound file is that of its means.
pub fn with_scans(file: &[u8], is_needed: impl Fn(&Scan, &[Scan]) -> bool) -> Option<Vec<u8>> {
    let segments = segments(file)?;
    let scans: Vec<Scan> = segments.iter().filter_map(Segment::scan).collect();

    let (mut bytes, mut is_named) = (START.to_vec(), [false; 256]);
    for segment in &segments {
        if segment
            .scan()
            .is_none_or(|scan| !is_named[usize::from(scan.component)] || is_needed(&scan, &scans))
        {
            segment.write(&mut bytes);
            segment.components().for_each(|&component| is_named[usize::from(component)] = true);
        }
    }
    bytes.extend(END);
    Some(bytes)
}

/// Takes a file that the decoder has read, which has therefore checked each table's length.
pub(super) fn strip(file: &[u8], keeps_profile: bool) -> Option<Stripped> {
    let mut stripped = Stripped { bytes: START.to_vec(), suits_browsers: true };
    for segment in segments(file)? {
        let data = segment.data;
        let mut write = |data: &[u8]| Segment { data, ..segment }.write(&mut stripped.bytes);
        match segment.marker {
            // Tables, the restart interval, and the picture.
            0xC4 | 0xCC | 0xDB | 0xDD | SCAN => write(data),
            // Browsers read Huffman-coded frames alone, and differ over CMYK.
            marker @ 0xC0..=0xCF => {
                write(data);
                stripped.suits_browsers &= marker <= 0xC2 && matches!(data.get(5), Some(1 | 3));
            }
            // These two tell the colour model. JFIF ends with the size of a thumbnail.
            0xE0 if data.starts_with(b"JFIF\0") => write(&[data.get(..12)?, &[0, 0]].concat()),
            0xEE if data.starts_with(b"Adobe") => write(data.get(..12)?),
            0xE2 if keeps_profile && data.starts_with(b"ICC_PROFILE\0") => write(data),
            0xE0..=0xEF | 0xFE => {}
            _ => return None,
        }
    }
    stripped.bytes.extend(END);
    Some(stripped)
}

/// Stuffed zeros, padding and restart markers all belong to coded data.
fn next_marker(bytes: &[u8]) -> Option<usize> {
    memchr::memchr_iter(0xFF, bytes)
        .find(|&index| !matches!(bytes.get(index + 1), None | Some(0 | 0xFF | 0xD0..=0xD7)))
}
