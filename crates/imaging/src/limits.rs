//! How large a source and a result may be.

use crate::geometry::Size;
use crate::{Error, Format};

/// A resize filter's weights take memory, and lose precision, in step with the source's side.
const MAX_SOURCE_SIDE: u32 = 100_000;

/// Each frame has a cost of its own, however small it is.
const MAX_FRAMES: u32 = 5000;

/// How far enlarging and padding may go. Without this, a URL could make an icon cost gigabytes.
const MAX_GROWN_PIXELS: u64 = 25_000_000;

/// The same for all frames together, which cost time but no more memory.
const MAX_GROWN_ANIMATION_PIXELS: u64 = 100_000_000;

/// The limits on one transform.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// Upright.
    pub source: Size,
    /// As many as will be decoded.
    pub frames: u32,
    pub max_pixels: u64,
}

impl Limits {
    pub fn check_source(self) -> Result<(), Error> {
        let Self { source: size @ Size { width, height }, frames, max_pixels } = self;
        if size.pixels() == 0 {
            Err(Error::broken("the header declares no pixels"))
        } else if size.pixels() > max_pixels {
            Err(Error::SourceTooLarge { width, height, limit: max_pixels, per_side: false })
        } else if size.longest_side() > MAX_SOURCE_SIDE {
            Err(Error::SourceTooLarge { width, height, limit: MAX_SOURCE_SIDE.into(), per_side: true })
        } else if frames > MAX_FRAMES {
            Err(Error::TooManyFrames { frames, limit: MAX_FRAMES })
        } else if self.in_all(size) > max_pixels {
            Err(Error::AnimationTooLarge { frames, width, height, limit: max_pixels, is_result: false })
        } else {
            Ok(())
        }
    }

    pub fn check_result(self, size: Size, format: Format) -> Result<(), Error> {
        let (Size { width, height }, frames) = (size, self.frames);
        let limit = self.source.pixels().max(MAX_GROWN_PIXELS).min(self.max_pixels);
        let limit_in_all = self.in_all(self.source).max(MAX_GROWN_ANIMATION_PIXELS).min(self.max_pixels);
        if size.pixels() > limit {
            Err(Error::ResultTooLarge { width, height, limit })
        } else if self.in_all(size) > limit_in_all {
            Err(Error::AnimationTooLarge { frames, width, height, limit: limit_in_all, is_result: true })
        } else if !format.holds(size) {
            Err(Error::TooLargeForFormat { width, height, format })
        } else {
            Ok(())
        }
    }

    fn in_all(self, size: Size) -> u64 {
        size.pixels().saturating_mul(self.frames.into())
    }
}
