//! The LZW of GIF and TIFF.

use weezl::decode::{Configuration, Decoder};
use weezl::{BitOrder, LzwStatus};

use crate::Error;

pub struct Lzw(Decoder);

impl Lzw {
    /// For symbols of this many bits.
    pub fn gif(bits: u8) -> Result<Self, Error> {
        let is_valid = (1..=11).contains(&bits);
        let configuration = is_valid.then(|| Configuration::new(BitOrder::Lsb, bits));
        configuration.map(Self::new).ok_or_else(|| Error::broken("the size of a frame's codes is not valid"))
    }

    pub fn tiff() -> Self {
        Self::new(Configuration::with_tiff_size_switch(BitOrder::Msb, 8))
    }

    /// Whatever follows the last pixel is not looked at.
    fn new(configuration: Configuration) -> Self {
        Self(configuration.with_yield_on_full_buffer(true).build())
    }

    /// The bytes that it read and wrote. Both are 0 only if it has nothing more to give for this input.
    pub fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<(usize, usize), Error> {
        loop {
            let result = self.0.decode_bytes(input, output);
            // A code that was read ahead may be a reset, or stand for more than `output` holds.
            let goes_on = matches!(result.status.map_err(Error::broken)?, LzwStatus::Ok);
            if !goes_on || output.is_empty() || result.consumed_in + result.consumed_out > 0 {
                return Ok((result.consumed_in, result.consumed_out));
            }
        }
    }
}
