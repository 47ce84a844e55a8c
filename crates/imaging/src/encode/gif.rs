//! Writes a GIF, still or animated. Each frame holds only the pixels that change.

use gif::{DisposalMethod, Encoder, Repeat};

use super::Animator;
use super::palette::{Palette, Sample};
use super::screen::{Area, Screen};
use crate::geometry::Size;
use crate::plane::Plane;
use crate::raster::Raster;
use crate::{Error, Stop};

/// In hundredths of a second. Browsers show a shorter frame for a tenth.
const MIN_DELAY: u64 = 2;

pub struct Gif {
    size: Size,
    /// `None` for a still.
    plays: Option<u32>,
    screen: Screen,
    /// The file and its global palette, both from the first frame on.
    started: Option<(Encoder<Vec<u8>>, Palette)>,
    /// The last palette that a frame needed for itself.
    local: Option<Palette>,
    /// The last frame. It waits for the next, which decides how it is disposed of.
    waiting: Option<Waiting>,
    /// The end of the last frame that was pushed, in milliseconds, and of the last that was kept, in hundredths.
    clock: u64,
    kept_until: u64,
    /// The last frame that was too short to show. If it is the final one, it is shown after all.
    skipped: Option<Raster>,
}

struct Waiting {
    /// For the whole screen.
    indices: Plane,
    area: Area,
    frame: gif::Frame<'static>,
}

impl Gif {
    pub fn new(size: Size, plays: Option<u32>) -> Self {
        let screen = Screen::transparent(size);
        Self {
            size,
            plays,
            screen,
            started: None,
            local: None,
            waiting: None,
            clock: 0,
            kept_until: 0,
            skipped: None,
        }
    }

    pub fn still(raster: Raster, stop: Stop<'_>) -> Result<Vec<u8>, Error> {
        let mut gif = Box::new(Self::new(raster.size(), None));
        gif.add(raster, 0, stop)?;
        gif.finish(stop)
    }

    fn add(&mut self, mut frame: Raster, delay: u64, stop: Stop<'_>) -> Result<(), Error> {
        frame.make_rgb();
        frame.alpha = frame.alpha.map(|alpha| alpha.map(|alpha| if alpha < 128 { 0 } else { 255 }));
        // A frame can only paint. For pixels to vanish, the one before must clear its area.
        let vanishing = frame
            .alpha
            .as_ref()
            .and_then(|new| Area::around(&self.screen.alpha.zip(new, |old, new| old & !new)));
        self.write_waiting(vanishing)?;

        let mask = self.screen.changes(&frame);
        let area = if self.started.is_none() {
            Area::whole(self.size)
        } else {
            Area::around(&mask).unwrap_or(Area::CORNER)
        };
        let is_opaque_still = self.plays.is_none() && frame.alpha.is_none();
        let (palette, is_local) = self.palette_for(&Sample::new(&frame, &mask))?;
        let indices = palette.map(&frame, &mask, &area, stop)?;
        let header = gif::Frame {
            delay: delay.try_into().unwrap_or(u16::MAX),
            dispose: DisposalMethod::Keep,
            transparent: (!is_opaque_still).then(|| palette.transparent_index()),
            palette: is_local.then(|| palette.bytes()),
            ..gif::Frame::default()
        };
        self.waiting = Some(Waiting { indices, area, frame: header });
        self.screen.draw(&frame, &mask);
        Ok(())
    }

    /// Also says whether the palette is a local one. Keeping a palette saves time, bytes and flicker.
    fn palette_for(&mut self, sample: &Sample) -> Result<(&mut Palette, bool), Error> {
        let global = match &mut self.started {
            Some((_, global)) => global,
            empty => {
                let global = Palette::new(sample)?;
                let (width, height) = (self.size.width as u16, self.size.height as u16);
                let mut encoder =
                    Encoder::new(Vec::new(), width, height, &global.bytes()).map_err(Error::encoder)?;
                let repeat = match self.plays.unwrap_or(1) {
                    0 => Repeat::Infinite,
                    plays => Repeat::Finite((plays - 1).try_into().unwrap_or(u16::MAX)),
                };
                encoder.set_repeat(repeat).map_err(Error::encoder)?;
                return Ok((&mut empty.insert((encoder, global)).1, false));
            }
        };
        if global.suits(sample) {
            return Ok((global, false));
        }
        let local =
            self.local.take_if(|local| local.suits(sample)).map_or_else(|| Palette::new(sample), Ok)?;
        Ok((self.local.insert(local), true))
    }

    fn write_waiting(&mut self, to_clear: Option<Area>) -> Result<(), Error> {
        let (Some(Waiting { indices, mut area, mut frame }), Some((encoder, _))) =
            (self.waiting.take(), &mut self.started)
        else {
            return Ok(());
        };
        if let Some(to_clear) = to_clear {
            (area, frame.dispose) = (area.union(to_clear), DisposalMethod::Background);
            area.fill(&mut self.screen.alpha, 0);
        }
        (frame.left, frame.top) = (area.columns.start as u16, area.rows.start as u16);
        (frame.width, frame.height) = (area.columns.len() as u16, area.rows.len() as u16);
        frame.buffer = area.cut(&indices).samples.into();
        encoder.write_frame(&frame).map_err(Error::encoder)
    }
}

impl Animator for Gif {
    /// Above 50 frames a second some are left out, so that the animation keeps its speed.
    fn push(&mut self, frame: Raster, milliseconds: u32, stop: Stop<'_>) -> Result<(), Error> {
        self.clock += u64::from(milliseconds);
        let delay = (self.clock + 5) / 10 - self.kept_until;
        if delay < MIN_DELAY {
            self.skipped = Some(frame);
            return Ok(());
        }
        (self.kept_until, self.skipped) = (self.kept_until + delay, None);
        self.add(frame, delay, stop)
    }

    fn len(&self) -> usize {
        self.started.as_ref().map_or(0, |(encoder, _)| encoder.get_ref().len())
    }

    fn finish(mut self: Box<Self>, stop: Stop<'_>) -> Result<Vec<u8>, Error> {
        if let Some(frame) = self.skipped.take() {
            self.add(frame, MIN_DELAY, stop)?;
        }
        self.write_waiting(None)?;
        let (encoder, _) = self.started.ok_or_else(|| Error::encoder("a GIF needs a frame"))?;
        encoder.into_inner().map_err(Error::encoder)
    }
}
