//! The CCITT compressions of black-and-white scans.

use hayro_ccitt::{DecodeSettings, DecoderContext, EncodingMode};

use crate::Error;
use crate::geometry::Size;

#[derive(Clone, Copy)]
pub struct Fax {
    pub mode: EncodingMode,
    pub rows_are_byte_aligned: bool,
}

impl Fax {
    /// Rows of bits, each padded to a byte. A run that the code calls black is ones.
    pub fn decode(self, data: &[u8], size: Size) -> Result<Vec<u8>, Error> {
        let mut context = DecoderContext::new(DecodeSettings {
            columns: size.width,
            rows: size.height,
            end_of_block: true,
            end_of_line: false,
            rows_are_byte_aligned: self.rows_are_byte_aligned,
            encoding: self.mode,
            invert_black: false,
        });
        let mut bits = Bits::default();
        hayro_ccitt::decode(data, &mut bits, &mut context).map_err(Error::broken)?;
        Ok(bits.bytes)
    }
}

#[derive(Default)]
struct Bits {
    bytes: Vec<u8>,
    /// The bits of the last byte that are still to be filled.
    free: u32,
}

impl hayro_ccitt::Decoder for Bits {
    fn push_pixel(&mut self, white: bool) {
        if self.free == 0 {
            self.bytes.push(0);
            self.free = 8;
        }
        self.free -= 1;
        if let Some(last) = self.bytes.last_mut() {
            *last |= u8::from(!white) << self.free;
        }
    }

    fn push_pixel_chunk(&mut self, white: bool, bytes: u32) {
        self.bytes.resize(self.bytes.len() + bytes as usize, if white { 0 } else { 0xFF });
    }

    fn next_line(&mut self) {
        self.free = 0;
    }
}
