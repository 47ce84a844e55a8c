//! The steps of a transform, in order.

use crate::colour::Colours;
use crate::decode::Source;
use crate::encode::Encoding;
use crate::geometry::{Layout, Size};
use crate::negotiate::Needs;
use crate::options::Rgba;
use crate::raster::Chroma;
use crate::{Accepted, Error, Format, Options, Settings, compose, resize};

/// A resize filter's weights take memory, and lose precision, in step with the source's side.
const MAX_SOURCE_SIDE: u32 = 100_000;

/// How far enlarging and padding may go. Without this, a URL could make an icon cost gigabytes.
const MAX_GROWN_PIXELS: u64 = 25_000_000;

/// An encoded result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Picture {
    /// The format of `bytes`.
    pub format: Format,
    /// The whole file.
    pub bytes: Vec<u8>,
}

/// Makes the picture that `options` ask for out of the file in `source`.
///
/// It runs on the calling thread alone, and the same arguments give the same bytes.
pub fn transform(
    source: &[u8],
    options: &Options,
    accepted: Accepted,
    settings: &Settings,
) -> Result<Picture, Error> {
    let Source { header, pixels } = Source::open(source)?;
    let upright = header.orientation.upright(header.size);
    check_source(upright, settings)?;
    let layout = Layout::new(upright, options);
    check_result(layout.canvas(), upright, options, settings)?;

    let decoded = pixels.decode(layout.shrink())?;
    let has_alpha = decoded.raster.alpha.is_some();

    let format = options.format.unwrap_or_else(|| {
        let transparent = has_alpha || (layout.is_padded() && options.background.alpha < 255);
        let needs = Needs { size: layout.canvas(), transparent, lossless_source: header.lossless };
        accepted.choose(&settings.formats, needs)
    });
    let encoding = Encoding { format, quality: options.quality.unwrap_or(settings.quality.of(format)) };
    let flattens = has_alpha && !format.has_alpha();
    let background = if format.has_alpha() { options.background } else { options.background.on_white() };

    // White and black have the same numbers under every RGB profile.
    let mixes_colour =
        (flattens || layout.is_padded()) && ![Rgba::WHITE.rgb, [0; 3]].contains(&background.rgb);
    let colours = Colours::plan(header.icc, decoded.raster.model, mixes_colour);
    // Unless a step needs RGB, a JPEG's chroma goes straight to the size that the encoder takes.
    let chroma = if colours.converts() || layout.is_padded() { Chroma::Full } else { encoding.chroma() };

    let mut raster = resize::resize(decoded, header.orientation, &layout, chroma);
    let icc = colours.apply(&mut raster);
    if flattens {
        compose::flatten(&mut raster, background);
    }
    compose::pad(&mut raster, &layout, background);
    Ok(Picture { format, bytes: encoding.encode(raster, icc.as_deref())? })
}

fn check_source(size: Size, settings: &Settings) -> Result<(), Error> {
    let Size { width, height } = size;
    if size.pixels() == 0 {
        Err(Error::broken("the header declares no pixels"))
    } else if size.pixels() > settings.max_pixels {
        Err(Error::SourceTooLarge { width, height, limit: settings.max_pixels, per_side: false })
    } else if size.longest_side() > MAX_SOURCE_SIDE {
        Err(Error::SourceTooLarge { width, height, limit: MAX_SOURCE_SIDE.into(), per_side: true })
    } else {
        Ok(())
    }
}

fn check_result(size: Size, source: Size, options: &Options, settings: &Settings) -> Result<(), Error> {
    let Size { width, height } = size;
    let limit = source.pixels().max(MAX_GROWN_PIXELS).min(settings.max_pixels);
    // PNG is negotiation's last resort.
    let format = options.format.unwrap_or(Format::Png);
    if size.pixels() > limit {
        Err(Error::ResultTooLarge { width, height, limit })
    } else if !format.holds(size) {
        Err(Error::TooLargeForFormat { width, height, format })
    } else {
        Ok(())
    }
}
