//! JPEG's segments.

use super::Stripped;

const START: [u8; 2] = [0xFF, 0xD8];
const END: u8 = 0xD9;
const SCAN: u8 = 0xDA;

/// Takes a file that the decoder has read, which has therefore checked each table's length.
pub fn strip(file: &[u8], keeps_profile: bool) -> Option<Stripped> {
    let mut stripped = Stripped { bytes: START.to_vec(), suits_browsers: true };
    let mut rest = file.strip_prefix(&START)?;
    loop {
        // Without an end marker, there is no telling where the picture stops and something else starts.
        rest = &rest[next_marker(rest)?..];
        let marker = rest[1];
        if marker == END {
            stripped.bytes.extend([0xFF, END]);
            return Some(stripped);
        }
        let length = usize::from(u16::from_be_bytes(*rest[2..].first_chunk()?));
        let data = rest.get(4..2 + length)?;
        rest = &rest[2 + length..];
        let mut write = |parts: &[&[u8]]| {
            let data = parts.concat();
            stripped.bytes.extend([[0xFF, marker], (data.len() as u16 + 2).to_be_bytes()].as_flattened());
            stripped.bytes.extend(data);
        };
        match marker {
            // Tables, and the restart interval.
            0xC4 | 0xCC | 0xDB | 0xDD => write(&[data]),
            // Browsers read Huffman-coded frames alone, and differ over CMYK.
            0xC0..=0xCF => {
                write(&[data]);
                stripped.suits_browsers &= marker <= 0xC2 && matches!(data.get(5), Some(1 | 3));
            }
            SCAN => {
                write(&[data]);
                let (coded, after) = rest.split_at(next_marker(rest)?);
                stripped.bytes.extend_from_slice(coded);
                rest = after;
            }
            // These two tell the colour model. JFIF ends with the size of a thumbnail.
            0xE0 if data.starts_with(b"JFIF\0") => write(&[data.get(..12)?, &[0, 0]]),
            0xEE if data.starts_with(b"Adobe") => write(&[data.get(..12)?]),
            0xE2 if keeps_profile && data.starts_with(b"ICC_PROFILE\0") => write(&[data]),
            0xE0..=0xEF | 0xFE => {}
            _ => return None,
        }
    }
}

/// Stuffed zeros, padding and restart markers all belong to coded data.
fn next_marker(bytes: &[u8]) -> Option<usize> {
    memchr::memchr_iter(0xFF, bytes)
        .find(|&index| !matches!(bytes.get(index + 1), None | Some(0 | 0xFF | 0xD0..=0xD7)))
}
