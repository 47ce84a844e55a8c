//! WebP's chunks.

use std::iter;

const HEADER_BYTES: usize = 12;

/// A frame's place, size, duration and flags, before its own chunks.
const FRAME_HEADER_BYTES: usize = 16;

/// Flags of the `VP8X` chunk.
const HAS_PROFILE: u8 = 0x20;
const HAS_ALPHA: u8 = 0x10;
const IS_ANIMATED: u8 = 0x02;

pub struct Chunk<'a> {
    pub name: &'a [u8; 4],
    pub data: &'a [u8],
}

/// `None` if the file is shorter than it says. Its last byte may be mere padding, and be missing.
pub fn chunks(file: &[u8]) -> Option<impl Iterator<Item = Chunk<'_>> + Clone> {
    let end = 8 + u32::from_le_bytes(*file.get(4..)?.first_chunk()?) as usize;
    file.get(HEADER_BYTES..end).or_else(|| file.get(HEADER_BYTES..end - 1)).map(walk)
}

/// A still, up to the end of its pixels. libwebp would take whatever follows for more of them.
pub fn up_to_pixels(file: &[u8]) -> Option<&[u8]> {
    let pixels = chunks(file)?.find(|chunk| matches!(chunk.name, b"VP8 " | b"VP8L"))?.data;
    let end = pixels.as_ptr_range().end.addr() - file.as_ptr().addr();
    file.get(..end.next_multiple_of(2))
}

fn walk(mut rest: &[u8]) -> impl Iterator<Item = Chunk<'_>> + Clone {
    iter::from_fn(move || {
        let (name, after) = rest.split_first_chunk()?;
        let (&length, after) = after.split_first_chunk()?;
        let (data, after) = after.split_at_checked(u32::from_le_bytes(length) as usize)?;
        rest = after.get(data.len() % 2..).unwrap_or_default();
        Some(Chunk { name, data })
    })
}

pub fn strip(file: &[u8], keeps_profile: bool) -> Option<Vec<u8>> {
    let mut stripped = file.get(..HEADER_BYTES)?.to_vec();
    let is_pixels = |chunk: &Chunk<'_>| matches!(chunk.name, b"ALPH" | b"VP8 " | b"VP8L");
    let is_extended = |chunk: Chunk<'_>| matches!(chunk.name, b"ALPH" | b"ANIM");
    let needs_flags = keeps_profile || chunks(file)?.any(is_extended);
    for chunk in chunks(file)? {
        let Chunk { name, data } = chunk;
        match name {
            b"VP8X" if needs_flags => {
                let flags =
                    data.first()? & (HAS_ALPHA | IS_ANIMATED | if keeps_profile { HAS_PROFILE } else { 0 });
                write(&mut stripped, name, &[&[flags], data.get(1..10)?].concat());
            }
            b"ICCP" if keeps_profile => write(&mut stripped, name, data),
            b"ANIM" => write(&mut stripped, name, data.get(..6)?),
            b"ANMF" => {
                let (header, inner) = data.split_at_checked(FRAME_HEADER_BYTES)?;
                let mut frame = header.to_vec();
                walk(inner).filter(is_pixels).for_each(|chunk| write(&mut frame, chunk.name, chunk.data));
                write(&mut stripped, name, &frame);
            }
            _ if is_pixels(&chunk) => write(&mut stripped, name, data),
            _ => {}
        }
    }
    let length = stripped.len() as u32 - 8;
    stripped[4..8].copy_from_slice(&length.to_le_bytes());
    Some(stripped)
}

fn write(file: &mut Vec<u8>, name: &[u8; 4], data: &[u8]) {
    for part in [name, &(data.len() as u32).to_le_bytes(), data, &[0][..data.len() % 2]] {
        file.extend_from_slice(part);
    }
}
