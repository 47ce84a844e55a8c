//! The blocks that a file is made of, and the same file without its metadata.
//!
//! Each format has a list of the blocks that a picture needs. Whatever else a file holds, known or
//! not, is left out, and so is anything after its end.

pub mod avif;
pub mod gif;
pub mod jpeg;
pub mod png;
pub mod webp;

use crate::Format;

/// A file with its pixels untouched and nothing else.
pub(crate) struct Stripped {
    pub bytes: Vec<u8>,
    /// Whether browsers can be relied on to show this kind of file, and in the right colours.
    pub suits_browsers: bool,
}

/// `None` if the file's structure is not understood. Its orientation is lost if EXIF gave it.
pub(crate) fn strip(file: &[u8], format: Format, keeps_profile: bool) -> Option<Stripped> {
    let bytes = match format {
        Format::Jpeg => return jpeg::strip(file, keeps_profile),
        Format::Png => png::strip(file, keeps_profile),
        Format::Webp => webp::strip(file, keeps_profile),
        Format::Avif => avif::strip(file),
        Format::Gif => gif::Gif::read(file).map(|gif| gif.strip()),
    };
    // Browsers ignore a GIF's profile.
    Some(Stripped { bytes: bytes?, suits_browsers: !(format == Format::Gif && keeps_profile) })
}
