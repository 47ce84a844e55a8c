//! What a TIFF's floating-point samples stand for, which no tag tells.
//!
//! Renderers and photo editors write light from 0 to 1, with highlights above it. libvips, ImageJ and NumPy write the
//! levels that the picture had as whole numbers.

use crate::decode::cicp::srgb_sample;

/// Levels up to here are taken for 8-bit ones that a filter has overshot.
const MOST_NARROW: f32 = 384.0;

/// Counts the samples of colour, or those of alpha.
#[derive(Clone, Copy, Default)]
pub struct Census {
    above_zero: u64,
    above_one: u64,
    wide: u64,
}

impl Census {
    pub fn count(&mut self, sample: f32) {
        // Maps mark missing data with the largest float.
        if sample < f32::MAX {
            self.above_zero += u64::from(sample > 0.0);
            self.above_one += u64::from(sample > 1.0);
            self.wide += u64::from(sample > MOST_NARROW);
        }
    }

    /// The level of white, unless the samples are shares of 1: as those, most that are not black would be white.
    fn white(self) -> Option<f32> {
        let is_wide = 100 * self.wide > self.above_zero;
        (4 * self.above_one > 3 * self.above_zero).then_some(if is_wide { 65_535.0 } else { 255.0 })
    }

    /// `is_light` says that a share of 1 is one of light, and not of ink or alpha.
    pub fn level(self, sample: f32, is_light: bool) -> u8 {
        match self.white() {
            None if is_light => srgb_sample(sample),
            white => (255.0 * sample / white.unwrap_or(1.0) + 0.5) as u8,
        }
    }
}
