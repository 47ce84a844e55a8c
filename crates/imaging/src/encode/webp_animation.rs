//! Writes an animated WebP. Each frame is encoded once, and holds only the blocks that change.

use super::Animator;
use super::lossy::{limited_range, make_lossy_planes};
use super::screen::{Area, Screen};
use crate::codecs::webp::{self, Muxer, Placement};
use crate::geometry::Size;
use crate::plane::Plane;
use crate::raster::{Chroma, Raster};
use crate::{Effort, Error, Stop};

/// The side of the codec's own blocks.
const BLOCK: usize = 16;

/// Hiding the blocks that stay the same takes an alpha plane, which must be worth its time and bytes.
const MIN_UNCHANGED_SHARE: f64 = 0.25;

pub struct WebpAnimation {
    quality: u8,
    effort: Effort,
    muxer: Muxer,
    screen: Screen,
    length: usize,
}

impl WebpAnimation {
    pub fn new(quality: u8, effort: Effort, size: Size, plays: u32) -> Result<Self, Error> {
        Ok(Self {
            quality,
            effort,
            muxer: Muxer::animation(size, plays)?,
            screen: Screen::transparent(size),
            length: 0,
        })
    }
}

impl Animator for WebpAnimation {
    fn push(&mut self, mut frame: Raster, milliseconds: u32, stop: Stop<'_>) -> Result<(), Error> {
        frame.make_ycbcr(Chroma::Full);
        let mut mask = self.screen.changes(&frame);
        let is_first = self.length == 0;
        let changed = if is_first { Some(Area::whole(frame.size())) } else { Area::around(&mask) };
        let mut area = changed.unwrap_or(Area::CORNER);
        // A frame's place is stored halved.
        area.columns.start &= !1;
        area.rows.start &= !1;

        // A frame that is blended with the screen cannot make any of it more transparent.
        let unchanged = widen_to_blocks(&mut mask, &area);
        let covers =
            |alpha: &Plane| alpha.samples.iter().zip(&mask.samples).all(|(alpha, mask)| alpha >= mask);
        let blends = !is_first && unchanged >= MIN_UNCHANGED_SHARE && frame.alpha.as_ref().is_none_or(covers);
        if !blends {
            area.fill(&mut mask, 255);
        }
        self.screen.draw(&frame, &mask);

        let alpha = if blends { Some(&mask) } else { frame.alpha.as_ref() };
        let planes = frame.planes.iter().map(|plane| area.cut(plane)).collect();
        let mut part = Raster { model: frame.model, planes, alpha: alpha.map(|alpha| area.cut(alpha)) };
        make_lossy_planes(&mut part, Chroma::Half);
        let file = webp::encode(limited_range(part), self.quality, self.effort, None, stop)?;
        self.length += file.len();
        self.muxer
            .push(&file, Placement { left: area.columns.start, top: area.rows.start, milliseconds, blends })
    }

    fn len(&self) -> usize {
        self.length
    }

    fn finish(self: Box<Self>, _: Stop<'_>) -> Result<Vec<u8>, Error> {
        self.muxer.assemble()
    }
}

/// Sets each block of `area` that has a change in it, and gives the share of the others.
fn widen_to_blocks(mask: &mut Plane, area: &Area) -> f64 {
    let mut unchanged = 0;
    for top in area.rows.clone().step_by(BLOCK) {
        for left in area.columns.clone().step_by(BLOCK) {
            let block = Area {
                columns: left..area.columns.end.min(left + BLOCK),
                rows: top..area.rows.end.min(top + BLOCK),
            };
            if block.spans(mask.width()).any(|span| mask.samples[span].contains(&255)) {
                block.fill(mask, 255);
            } else {
                unchanged += block.size().pixels();
            }
        }
    }
    unchanged as f64 / area.size().pixels() as f64
}
