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

const PROFILE_START: &[u8] = b"\x21\xFF\x0BICCRGBG1012";

/// A file in which every block is whole.
pub struct Gif<'a> {
    pub screen: Size,
    /// Up to the end of the global palette.
    head: &'a [u8],
    body: &'a [u8],
}

pub struct Frame<'a> {
    pub left: u32,
    pub top: u32,
    pub size: Size,
    pub is_interlaced: bool,
    /// Its own, or else the global one.
    pub palette: &'a [u8],
    pub transparent: Option<u8>,
    /// 2 clears its area afterwards, and 3 restores it.
    pub disposal: u8,
    pub milliseconds: u32,
    /// Of a symbol of its LZW.
    pub bits: u8,
    pub data: SubBlocks<'a>,
}

/// Gives the content of each, up to the empty one that ends them.
pub struct SubBlocks<'a>(&'a [u8]);

impl<'a> Iterator for SubBlocks<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let length = *self.0.split_off_first()?;
        self.0.split_off(..usize::from(length)).filter(|content| !content.is_empty())
    }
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

    pub fn frames(&self) -> impl Iterator<Item = Frame<'a>> + use<'a> {
        let (global, mut control) = (&self.head[13..], [0; 4]);
        self.blocks().filter_map(move |block| {
            if let [EXTENSION, 0xF9, 4, flags, low, high, index, ..] = *block {
                control = [flags, low, high, index];
            }
            let (own, rest) = (block[0] == IMAGE).then(|| block[10..].split_at(palette_bytes(block[9])))?;
            let control = std::mem::take(&mut control);
            Some(Frame {
                left: word(block, 1),
                top: word(block, 3),
                size: Size::new(word(block, 5), word(block, 7)),
                is_interlaced: block[9] & 0x40 != 0,
                palette: if own.is_empty() { global } else { own },
                transparent: (control[0] & 1 == 1).then_some(control[3]),
                disposal: control[0] >> 2 & 7,
                milliseconds: 10 * word(&control, 1),
                bits: rest[0],
                data: SubBlocks(&rest[1..]),
            })
        })
    }

    pub fn icc_profile(&self) -> Option<Vec<u8>> {
        let parts = self.blocks().find_map(|block| block.strip_prefix(PROFILE_START))?;
        Some(SubBlocks(parts).flatten().copied().collect())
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

    fn blocks(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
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
