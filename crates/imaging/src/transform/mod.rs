//! From a file to a file: the choice of format, and each frame's way through its [`Recipe`].

mod memory;

use crate::codecs::avif_tuning;
use crate::colour::Colours;
use crate::container::{self, Stripped};
use crate::decode::{Animation, Frame, Header, Pixels, Source, Unused, is_svg};
use crate::encode::{Encoding, compact_png};
use crate::geometry::Orientation;
use crate::ladder::{Rung, Shape};
use crate::limits::Limits;
use crate::negotiate::{Needs, last_resort};
use crate::raster::{Chroma, Model};
use crate::recipe::{Recipe, Target};
use crate::resize::MIN_SHRINK_AFTER_SCALING;
use crate::{Accepted, Error, Format, Options, Settings, Stop};

/// A smaller source is decoded sooner than a rung can be waited for.
const MIN_SHARED_PIXELS: u64 = 250_000;

/// The widest size in most `srcset`s.
const WIDEST_USUAL: f64 = 2048.0;

/// The shares of its quality, in percent, that a result may fall back to rather than outgrow its source.
const LOWER_QUALITIES: [u16; 3] = [85, 65, 40];

const SVG: &str = "image/svg+xml";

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
        self.format.map_or(SVG, Format::media_type)
    }

    /// Whether [`Self::media_type`] can give this.
    pub fn may_be(media_type: &str) -> bool {
        media_type == SVG
            || media_type.strip_prefix("image/").and_then(|name| name.parse().ok()).map(Format::media_type)
                == Some(media_type)
    }
}

/// A transform whose source has passed every limit that its header can be held to. Nothing is decoded yet.
pub struct Transform<'a> {
    file: &'a [u8],
    /// An SVG needs none.
    work: Option<Work<'a>>,
}

impl<'a> Transform<'a> {
    /// Reads the header of the file in `source`.
    pub fn open(
        source: &'a [u8],
        options: &'a Options,
        accepted: Accepted,
        settings: &'a Settings,
    ) -> Result<Self, Error> {
        let file = source;
        if is_svg(file) {
            return Ok(Self { file, work: None });
        }
        let Source { header, format, animation: in_source, mut pixels } = Source::open(file)?;
        let animation = in_source.filter(|_| !options.still && options.format.is_none_or(Format::animates));
        let limits = Limits {
            source: header.orientation.upright(header.size),
            frames: animation.map_or(1, |animation| animation.frames),
            max_pixels: settings.max_pixels,
        };
        limits.check_source()?;
        let recipe = Recipe::new(&header, options, settings)?;
        limits.check_result(recipe.size(), options.format.unwrap_or(last_resort(animation.is_some())))?;
        if (file.len() as u64) < pixels.cost(recipe.shrink()).least_file_bytes {
            return Err(Error::broken("the file is too short for the pixels that it declares"));
        }

        let is_unchanged = recipe.changes_nothing() && animation.is_some() == in_source.is_some();
        let is_wanted =
            |&format: &Format| options.format.map_or(accepted.takes(format), |wanted| wanted == format);
        let rival = format.filter(|_| is_unchanged).filter(is_wanted);
        let mut work = Work {
            header,
            pixels: None,
            is_ahead: false,
            animation,
            rival,
            recipe,
            options,
            accepted,
            settings,
        };
        pixels.leave_out(work.unused());
        work.pixels = Some(pixels);
        Ok(Self { file, work: Some(work) })
    }

    /// The most bytes that [`Self::run`] is expected to hold at once, besides the source's own.
    pub fn memory(&self) -> u64 {
        let file = self.file.len() as u64;
        self.work.as_ref().map_or(file, |work| work.memory(file))
    }

    /// Makes the picture on the calling thread alone. The same arguments give the same bytes.
    pub fn run(self, stop: Stop<'_>) -> Result<Picture, Error> {
        match self.work {
            Some(mut work) => {
                let first = work.first_frame(stop)?;
                work.run(self.file, first, stop)
            }
            None => Ok(Picture { format: None, bytes: self.file.to_vec() }),
        }
    }

    /// The rung that it wants, if it can [share a decode](crate::ladder).
    pub fn shape(&self) -> Option<Shape> {
        self.work.as_ref()?.shape()
    }

    /// Has [`Self::decode`] give a frame that serves the widths of an ordinary page too. That takes more memory.
    pub fn look_ahead(&mut self) {
        self.work.iter_mut().for_each(|work| work.is_ahead = true);
    }

    /// The first half of [`Self::run`], for a transform that has a [shape](Self::shape).
    pub fn decode(&mut self, stop: Stop<'_>) -> Result<Rung, Error> {
        let work = self.work.as_mut().expect("a transform with a shape has pixels");
        Ok(Rung::new(work.first_frame(stop)?.decoded, work.header.size, work.is_ahead))
    }

    /// The second half, from any rung of the same source that serves its shape.
    pub fn finish(self, rung: Rung, stop: Stop<'_>) -> Result<Picture, Error> {
        let work = self.work.expect("a transform with a shape has pixels");
        work.run(self.file, Frame::still(rung.decoded), stop)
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

struct Work<'a> {
    header: Header,
    /// Until it has no more frames to give.
    pixels: Option<Box<dyn Pixels + 'a>>,
    is_ahead: bool,
    /// Only if it is kept.
    animation: Option<Animation>,
    /// The source's format, if the source itself answers the request. No result should then be larger.
    rival: Option<Format>,
    recipe: Recipe<'a>,
    options: &'a Options,
    accepted: Accepted,
    settings: &'a Settings,
}

impl Work<'_> {
    /// Of an opaque source. With alpha, planes are of one size.
    fn chroma(&self) -> Chroma {
        self.recipe.chroma(self.target(self.encoding(false)))
    }

    fn unused(&self) -> Unused {
        // A trim looks at every sample.
        let half_of_chroma = self.chroma() == Chroma::Half && self.options.edits.trim.is_none();
        Unused { half_of_chroma, rows_from: self.recipe.framing.rows_used() }
    }

    fn shape(&self) -> Option<Shape> {
        let shares = self.animation.is_none()
            && self.rival.is_none()
            && self.header.size.pixels() >= MIN_SHARED_PIXELS;
        self.recipe.framing.shape(self.chroma()).filter(|_| shares)
    }

    fn target(&self, encoding: Encoding) -> Target {
        let format = encoding.format;
        match self.animation {
            Some(_) => Target { has_alpha: true, chroma: Chroma::Full, has_profile: false },
            None => Target {
                has_alpha: format.has_alpha(),
                chroma: encoding.chroma(),
                has_profile: format != Format::Gif,
            },
        }
    }

    /// How many times smaller the source may be decoded.
    fn shrink(&self) -> f64 {
        let ahead = match f64::from(self.header.size.longest_side()) / WIDEST_USUAL {
            // A large picture is not decoded whole on a guess.
            shrink @ 1.3.. => shrink.max(2.0 * MIN_SHRINK_AFTER_SCALING),
            _ => 1.0,
        };
        self.recipe.shrink().min(if self.is_ahead { ahead } else { f64::MAX })
    }

    fn first_frame(&mut self, stop: Stop<'_>) -> Result<Frame, Error> {
        let mut pixels = self.pixels.take().expect("the first frame is decoded once");
        let first = pixels.next_frame(self.shrink(), stop);
        // The decoder of a still gives its memory back.
        self.pixels = self.animation.map(|_| pixels);
        first
    }

    fn run(mut self, file: &[u8], first: Frame, stop: Stop<'_>) -> Result<Picture, Error> {
        let shrink = self.recipe.shrink();
        let later = self.animation.zip(self.pixels.take()).map(|(animation, mut pixels)| {
            (animation.plays, (1..animation.frames).map(move |_| pixels.next_frame(shrink, stop)))
        });
        self.recipe.settle(&first.decoded, stop)?;
        let encoding = self.encoding(first.decoded.raster.alpha.is_some());

        let stripped = self.strip(file, first.decoded.raster.model);
        let budget =
            self.rival.map(|_| stripped.as_ref().map_or(file.len(), |stripped| stripped.bytes.len()));
        let stripped = stripped.filter(|stripped| self.can_send(stripped));
        let made = match later {
            Some((plays, later)) => {
                let frames = [Ok(first)].into_iter().chain(later);
                let bytes =
                    self.animate(frames, plays, encoding, budget.filter(|_| stripped.is_some()), stop)?;
                bytes.map(|bytes| Picture { format: Some(encoding.format), bytes })
            }
            None => Some(self.still(first, encoding, budget.filter(|_| stripped.is_none()), stop)?),
        };
        let source = stripped.map(|stripped| Picture { format: self.rival, bytes: stripped.bytes });
        let smallest = source.into_iter().chain(made).min_by_key(|picture| picture.bytes.len());
        Ok(smallest.expect("only a rival ends an encoding"))
    }

    fn encoding(&self, source_has_alpha: bool) -> Encoding {
        let needs = Needs {
            size: self.recipe.size(),
            transparent: self.recipe.is_transparent(source_has_alpha),
            animated: self.animation.is_some(),
            lossless_source: self.header.lossless,
        };
        let format =
            self.options.format.unwrap_or_else(|| self.accepted.choose(&self.settings.formats, needs));
        let quality = self.options.quality_for(format, self.settings.quality.of(format));
        let has_fine_detail = avif_tuning::has_fine_detail(self.recipe.size(), self.header.lossless);
        Encoding { format, quality, effort: self.settings.effort, has_fine_detail }
    }

    /// To keep within the `budget` of bytes, packs a PNG harder, or lowers a quality that the URL did not set.
    fn still(
        &self,
        frame: Frame,
        encoding: Encoding,
        budget: Option<usize>,
        stop: Stop<'_>,
    ) -> Result<Picture, Error> {
        let Encoding { format, quality, .. } = encoding;
        let (raster, icc) = self.recipe.apply(frame.decoded, self.target(encoding), stop)?;
        let picture = |bytes| Picture { format: Some(format), bytes };
        let is_png = self.rival == Some(Format::Png);
        let may_lower = format.has_quality() && self.options.quality.is_none() && !self.header.lossless;
        let Some(budget) = budget.filter(|_| is_png || may_lower) else {
            return encoding.encode(raster, icc.as_deref(), stop).map(picture);
        };
        let encode = |quality| Encoding { quality, ..encoding }.encode(raster.clone(), icc.as_deref(), stop);
        let best = encode(quality)?;
        if is_png && best.len() > budget {
            let bytes = compact_png(raster, icc.as_deref(), stop)?;
            return Ok(if bytes.len() < best.len() {
                Picture { format: self.rival, bytes }
            } else {
                picture(best)
            });
        }
        for share in LOWER_QUALITIES.into_iter().take_while(|_| best.len() > budget) {
            let bytes = encode((u16::from(quality) * share).div_ceil(100) as u8)?;
            if bytes.len() <= budget {
                return Ok(picture(bytes));
            }
        }
        Ok(picture(best))
    }

    /// Gives up on a file that outgrows the `budget` of bytes, but still decodes every frame, which may be broken.
    fn animate(
        &self,
        mut frames: impl Iterator<Item = Result<Frame, Error>>,
        plays: u32,
        encoding: Encoding,
        budget: Option<usize>,
        stop: Stop<'_>,
    ) -> Result<Option<Vec<u8>>, Error> {
        let target = self.target(encoding);
        let mut animator = encoding.animator(self.recipe.size(), plays)?;
        while let Some(Frame { decoded, milliseconds }) = frames.next().transpose()? {
            animator.push(self.recipe.apply(decoded, target, stop)?.0, milliseconds, stop)?;
            stop.check()?;
            if budget.is_some_and(|budget| animator.len() > budget) {
                return frames.try_for_each(|frame| frame.and_then(|_| stop.check())).map(|()| None);
            }
        }
        animator.finish(stop).map(Some)
    }

    fn strip(&self, file: &[u8], model: Model) -> Option<Stripped> {
        let format = self.rival?;
        let keeps_profile = !matches!(Colours::plan(self.header.icc.clone(), model, false), Colours::Srgb);
        container::strip(file, format, keeps_profile)
    }

    fn can_send(&self, stripped: &Stripped) -> bool {
        self.stays_upright() && stripped.suits_browsers && Source::open(&stripped.bytes).is_ok()
    }

    /// Without its metadata. An AVIF has its orientation in boxes that stay. The other formats have it in EXIF.
    fn stays_upright(&self) -> bool {
        self.rival == Some(Format::Avif) || self.header.orientation == Orientation::default()
    }
}
