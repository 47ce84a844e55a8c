//! The estimate by which a transform is admitted.

use super::Work;
use crate::Format;
use crate::colour::MAX_KEPT_BYTES;
use crate::raster::Chroma;

/// For tables, rows, profiles and the other things that do not grow with the picture.
const BASE_MEMORY: u64 = 4 << 20;

impl Work<'_> {
    /// For a source of `file` bytes.
    pub(super) fn memory(&self, file: u64) -> u64 {
        let cost = self.pixels.as_ref().map(|pixels| pixels.cost(self.shrink())).unwrap_or_default();
        let size = self.recipe.size();
        let encoder = |has_alpha: bool| {
            // An animation hides what does not change behind alpha.
            let is_transparent = self.recipe.is_transparent(has_alpha) || self.animation.is_some();
            self.encoding(has_alpha).memory(size, is_transparent)
        };
        // A picture that may need a second try keeps its raster. An upright 4:2:0 JPEG seldom does, and
        // its encoder's share has room for that.
        let is_halved =
            self.rival == Some(Format::Jpeg) && (size.pixels() + 1..2 * size.pixels()).contains(&cost.frame);
        let spare = if self.rival.is_some() && !(is_halved && self.stays_upright()) { cost.frame } else { 0 };
        let encoder = spare + encoder(false).max(encoder(self.header.may_have_alpha));
        // Such planes go to the encoder as they are, or turned one at a time.
        let may_convert = self.header.icc.as_ref().is_some_and(|icc| icc.len() > MAX_KEPT_BYTES);
        let is_direct = is_halved && !may_convert && self.encoding(false).chroma() == Chroma::Half;
        let editing = match is_direct {
            true => size.pixels() * if self.stays_upright() { 1 } else { 3 },
            false => self.recipe.memory(),
        };
        let work = (cost.frame + editing).max(encoder);
        let peak = match self.animation {
            // The decoder stays, and so do the screen and a file of up to a byte a pixel.
            Some(animation) => cost.working + work + size.pixels() * (8 + u64::from(animation.frames)),
            None => work.max(cost.frame + cost.working),
        };
        let stripped = self.rival.map_or(0, |_| 2 * file);
        let profiles = 4 * self.header.icc.as_ref().map_or(0, Vec::len) as u64;
        BASE_MEMORY + peak + stripped + profiles
    }
}
