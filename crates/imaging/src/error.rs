//! Why a transform gave no picture.

use crate::Format;

/// A failed transform. Its text is short and safe to send to a client.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The result would have more pixels than are allowed.
    #[error("The result would be {width}x{height}, above the limit of {limit} pixels.")]
    ResultTooLarge {
        /// The width of the result.
        width: u32,
        /// The height of the result.
        height: u32,
        /// The most pixels that a result of this source may have.
        limit: u64,
    },
    /// The format that the URL asks for cannot hold the result.
    #[error("The result would be {width}x{height}, and fmt={format} holds at most {} pixels a side.", format.max_side())]
    TooLargeForFormat {
        /// The width of the result.
        width: u32,
        /// The height of the result.
        height: u32,
        /// The format asked for.
        format: Format,
    },
    /// The part that `crop` asks for lies wholly outside the picture.
    #[error("crop lies outside the picture, which is {width}x{height}.")]
    CropOutside {
        /// The width of the picture, once it is turned and trimmed.
        width: u32,
        /// Its height.
        height: u32,
    },
    /// The source's header declares too many pixels, in all or along one side.
    #[error("The source is {width}x{height}, above the limit of {limit} pixels{}.", if *per_side { " a side" } else { "" })]
    SourceTooLarge {
        /// The upright width of the source.
        width: u32,
        /// The upright height of the source.
        height: u32,
        /// The limit that it exceeds.
        limit: u64,
        /// Whether the limit is on a side rather than on the area.
        per_side: bool,
    },
    /// An animation has too many frames.
    #[error("The source has {frames} frames, above the limit of {limit}.")]
    TooManyFrames {
        /// The frames of the source.
        frames: u32,
        /// The most that an animation may have.
        limit: u32,
    },
    /// The frames of an animation have too many pixels together.
    #[error("The {} {frames} frames of {width}x{height}, above the limit of {limit} pixels in all.", if *is_result { "result would have" } else { "source has" })]
    AnimationTooLarge {
        /// The number of frames.
        frames: u32,
        /// The width of each.
        width: u32,
        /// The height of each.
        height: u32,
        /// The most pixels that they may have together.
        limit: u64,
        /// Whether these are the frames of the result rather than of the source.
        is_result: bool,
    },
    /// The source is not in a format that can be read. Holds what it is instead.
    #[error("The source is {0}; JPEG, PNG, GIF, WebP, AVIF, TIFF, BMP and SVG are supported.")]
    Unsupported(&'static str),
    /// The source is damaged or incomplete. Holds the decoder's words.
    #[error("The source image is broken or cut off.")]
    Broken(String),
    /// An encoder failed. Holds its words.
    #[error("The image could not be encoded.")]
    Encoder(String),
    /// Its [`Stop`](crate::Stop) ended it.
    #[error("The transform was stopped.")]
    Stopped,
}

impl Error {
    /// The HTTP status that answers this error.
    pub fn status(&self) -> u16 {
        match self {
            Self::ResultTooLarge { .. } | Self::TooLargeForFormat { .. } | Self::CropOutside { .. } => 400,
            Self::AnimationTooLarge { is_result: true, .. } => 400,
            Self::SourceTooLarge { .. } | Self::TooManyFrames { .. } | Self::AnimationTooLarge { .. } => 413,
            Self::Unsupported(_) => 415,
            Self::Broken(_) => 422,
            Self::Encoder(_) => 500,
            Self::Stopped => 504,
        }
    }

    /// What the codec said. It is meant for a log, not for the client.
    pub fn detail(&self) -> Option<&str> {
        match self {
            Self::Broken(detail) | Self::Encoder(detail) => Some(detail),
            _ => None,
        }
    }

    pub(crate) fn broken(detail: impl ToString) -> Self {
        Self::Broken(detail.to_string())
    }

    pub(crate) fn encoder(detail: impl ToString) -> Self {
        Self::Encoder(detail.to_string())
    }
}
