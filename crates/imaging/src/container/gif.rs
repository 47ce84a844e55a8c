//! GIF's blocks.

use std::iter;

use crate::geometry::Size;

const EXTENSION: u8 = 0x21;
const IMAGE: u8 = 0x2C;
const TRAILER: u8 = 0x3B;

/// What precedes the loop count, under either of its names.
const LOOP_STARTS: [&[u8; LOOP_COUNT]; 2] =
    [b"\x21\xFF\x0BNETSCAPE2.0\x03\x01", b"\x21\xFF\x0BANIMEXTS1.0\x03\x01"];
const LOOP_COUNT: usize = 16;

/// A file in which every block is whole.
pub struct Gif<'a> {
    pub screen: Size,
    /// Up to the end of the global palette.
    head: &'a [u8],
    body: &'a [u8],
}

/// Where a frame's rows go.
pub struct Place {
    pub left: u32,
    pub top: u32,
    pub size: Size,
    pub is_interlaced: bool,
}

impl<'a> Gif<'a> {
    pub fn read(file: &'a [u8]) -> Option<Self> {
        let (head, body) = file.split_at_checked(13 + palette_bytes(*file.get(10)?))?;
        // As in browsers, anything that is not a block ends the file.
        let mut end = 0;
        while let Some(&(EXTENSION | IMAGE)) = body.get(end) {
            end += block_length(&body[end..])?;
        }
        Some(Self { screen: Size::new(word(head, 6), word(head, 8)), head, body: &body[..end] })
    }

    pub fn frames(&self) -> impl Iterator<Item = Place> {
        self.blocks().filter(|block| block[0] == IMAGE).map(|block| Place {
            left: word(block, 1),
            top: word(block, 3),
            size: Size::new(word(block, 5), word(block, 7)),
            is_interlaced: block[9] & 0x40 != 0,
        })
    }

    /// 0 is for ever. The file counts the repeats after the first play.
    pub fn plays(&self) -> u32 {
        match self.blocks().find(|block| is_loop(block)).map(|block| word(block, LOOP_COUNT)) {
            None => 1,
            Some(0) => 0,
            Some(repeats) => repeats + 1,
        }
    }

    pub fn strip(&self) -> Vec<u8> {
        let mut stripped = self.head.to_vec();
        for block in self.blocks() {
            // A frame's delay and disposal, and the loop count, each have one sub-block.
            let kept = match block {
                [IMAGE, ..] => block.len() - 1,
                [EXTENSION, 0xF9, 4, ..] => 7,
                _ if is_loop(block) => LOOP_COUNT + 2,
                _ => continue,
            };
            stripped.extend_from_slice(&block[..kept]);
            stripped.push(0);
        }
        stripped.push(TRAILER);
        stripped
    }

    fn blocks(&self) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = self.body;
        iter::from_fn(move || rest.split_off(..block_length(rest)?))
    }
}

fn is_loop(block: &[u8]) -> bool {
    LOOP_STARTS.iter().any(|&start| block.starts_with(start))
}

fn block_length(bytes: &[u8]) -> Option<usize> {
    let mut length = if *bytes.first()? == IMAGE { 11 + palette_bytes(*bytes.get(9)?) } else { 2 };
    loop {
        let sub_block = *bytes.get(length)?;
        length += 1 + usize::from(sub_block);
        if sub_block == 0 {
            return Some(length);
        }
    }
}

fn palette_bytes(flags: u8) -> usize {
    if flags & 0x80 == 0 { 0 } else { 6 << (flags & 7) }
}

fn word(bytes: &[u8], place: usize) -> u32 {
    u16::from_le_bytes([bytes[place], bytes[place + 1]]).into()
}
