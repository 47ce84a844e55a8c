//! From a file to a file: the limits, the choice of format, and each frame's way through its [`Recipe`].

use crate::decode::Source;
use crate::encode::Encoding;
use crate::geometry::Size;
use crate::negotiate::Needs;
use crate::recipe::{Recipe, Target};
use crate::{Accepted, Error, Format, Options, Settings, Stop};

/// A resize filter's weights take memory, and lose precision, in step with the source's side.
const MAX_SOURCE_SIDE: u32 = 100_000;

/// How far enlarging and padding may go. Without this, a URL could make an icon cost gigabytes.
const MAX_GROWN_PIXELS: u64 = 25_000_000;

/// An encoded result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Picture {
    /// The format of `bytes`, or `None` for an SVG, which passes through unchanged.
    pub format: Option<Format>,
    /// The whole file.
    pub bytes: Vec<u8>,
}

impl Picture {
    /// The value for `Content-Type`.
    pub fn media_type(&self) -> &'static str {
        self.format.map_or("image/svg+xml", Format::media_type)
    }
}

/// A transform whose source has passed every limit that its header can be held to. Nothing is decoded yet.
pub struct Transform<'a> {
    source: Source<'a>,
    recipe: Recipe<'a>,
    options: &'a Options,
    accepted: Accepted,
    settings: &'a Settings,
}

impl<'a> Transform<'a> {
    /// Reads the header of the file in `source`.
    pub fn open(
        source: &'a [u8],
        options: &'a Options,
        accepted: Accepted,
        settings: &'a Settings,
    ) -> Result<Self, Error> {
        let source = Source::open(source)?;
        let upright = source.header.orientation.upright(source.header.size);
        check_source(upright, settings)?;
        let recipe = Recipe::new(&source.header, options, settings)?;
        check_result(recipe.size(), upright, options, settings)?;
        Ok(Self { source, recipe, options, accepted, settings })
    }

    /// The most bytes that [`Self::run`] is expected to hold at once, besides the source's own.
    pub fn memory(&self) -> u64 {
        8 * self.source.header.size.pixels() + self.recipe.memory()
    }

    /// Makes the picture on the calling thread alone. The same arguments give the same bytes.
    pub fn run(self, stop: Stop<'_>) -> Result<Picture, Error> {
        let Self { source: Source { header, pixels }, mut recipe, options, accepted, settings } = self;
        let decoded = pixels.decode(recipe.shrink())?;
        recipe.settle(&decoded, stop)?;

        let format = options.format.unwrap_or_else(|| {
            let transparent = recipe.is_transparent(decoded.raster.alpha.is_some());
            let needs = Needs { size: recipe.size(), transparent, lossless_source: header.lossless };
            accepted.choose(&settings.formats, needs)
        });
        let encoding = Encoding { format, quality: options.quality_for(format, settings.quality.of(format)) };
        let target = Target {
            has_alpha: format.has_alpha(),
            chroma: encoding.chroma(),
            has_profile: format != Format::Gif,
        };
        let (raster, icc) = recipe.apply(decoded, target, stop)?;
        Ok(Picture { format: Some(format), bytes: encoding.encode(raster, icc.as_deref())? })
    }
}

/// Opens and runs a [`Transform`] that nothing stops.
pub fn transform(
    source: &[u8],
    options: &Options,
    accepted: Accepted,
    settings: &Settings,
) -> Result<Picture, Error> {
    Transform::open(source, options, accepted, settings)?.run(Stop::NEVER)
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
