//! Which part of the source a result shows, and which way up: mirrors, turns, trim, crop and fit.
//!
//! All of them end as one [`Layout`] over the turned picture, so the source is resampled only once.

use crate::colour::Colours;
use crate::decode::{Decoded, Header, reduction};
use crate::edits::{Crop, Interest, Kernel, Trim};
use crate::geometry::{Axis, DEFAULT_BOX, Layout, Orientation, Rect, Size, cut_before};
use crate::ladder::Shape;
use crate::ops::rotate::{Rotation, Turn};
use crate::ops::{interest, trim};
use crate::options::{Fit, Rgba};
use crate::raster::{Chroma, Raster};
use crate::resize::{Frame, MIN_SHRINK_AFTER_SCALING, Resize};
use crate::{Error, Format, Options, Stop, compose};

pub(crate) struct Framing<'a> {
    options: &'a Options,
    stored: Size,
    /// The source's own, with the mirrors and the nearest right angle.
    orientation: Orientation,
    /// The rest of the angle.
    turn: Option<Turn>,
    /// Until [`Self::settle`], as if there were no border and the middle mattered most.
    pub layout: Layout,
}

impl<'a> Framing<'a> {
    pub fn new(header: &Header, options: &'a Options) -> Result<Self, Error> {
        let edits = &options.edits;
        let quarters = (edits.rotate / 90.0).round();
        let mirrored = header.orientation.mirrored(edits.flop, edits.flip);
        let orientation = (0..quarters as u8).fold(mirrored, |orientation, _| orientation.turned());
        let (upright, rest) = (orientation.upright(header.size), edits.rotate - 90.0 * quarters);
        let turn = (rest != 0.0).then(|| Turn::new(rest, upright));

        let turned = turn.map_or(upright, |turn| turn.turned);
        let crop = cropped(Rect::whole(turned), edits.crop)?;
        let layout = Layout::new(turned, crop, options, edits.interest);
        Ok(Self { options, stored: header.size, orientation, turn, layout })
    }

    /// Whether there are corners to fill.
    pub fn is_slanted(&self) -> bool {
        self.turn.is_some()
    }

    /// The rung that can take the place of the source. There is none for a part that is cut out, which is
    /// better decoded alone, or for a way of resizing other than the usual one.
    pub fn shape(&self, chroma: Chroma) -> Option<Shape> {
        let edits = &self.options.edits;
        if edits.crop.is_some()
            || edits.trim.is_some()
            || edits.gamma.is_some()
            || edits.kernel != Kernel::default()
        {
            return None;
        }
        let is_only_shrunk = |axis: Axis| axis.is_whole() && axis.length <= axis.source;
        if !self.is_slanted() && is_only_shrunk(self.layout.x) && is_only_shrunk(self.layout.y) {
            return Some(Shape::new(self.orientation.upright(self.layout.picture()), chroma, true));
        }
        let scale = (MIN_SHRINK_AFTER_SCALING / self.layout.shrink()).min(1.0);
        let side = |side: u32| ((f64::from(side) * scale) as u32).max(1);
        Some(Shape::new(Size::new(side(self.stored.width), side(self.stored.height)), chroma, false))
    }

    /// How many of the stored rows are read, where a crop is known to leave out the last ones.
    pub fn rows_used(&self) -> Option<u32> {
        let edits = &self.options.edits;
        let is_fixed = matches!(edits.crop?, Crop::At { .. } | Crop::Placed { interest: None, .. });
        let Orientation { transposed, mirror_x, mirror_y } = self.orientation;
        let (axis, mirrored) = if transposed { (self.layout.x, mirror_x) } else { (self.layout.y, mirror_y) };
        let rows = if mirrored { axis.source - axis.bounds[0] } else { axis.bounds[1] };
        Some(rows).filter(|_| is_fixed && edits.trim.is_none() && !self.is_slanted() && rows < axis.source)
    }

    /// The largest canvas that is allowed to follow from any trim. It keeps within `most_pixels`,
    /// unless the canvas without a trim does not.
    pub fn largest_canvas(&self, most_pixels: u64) -> Size {
        let Options { width, height, fit, enlarge, ref edits, .. } = *self.options;
        let longest = self.options.format.map_or(u32::MAX, Format::max_side);
        let axes = [(self.layout.x, width), (self.layout.y, height)];
        let [top, right, bottom, left] = edits.extend;
        let margins = [left + right, top + bottom];
        let mut sides = [0, 1].map(|index| {
            let (axis, wanted) = axes[index];
            let side = axis.bounds[1] - axis.bounds[0];
            let most = match wanted {
                Some(wanted) if fit != Fit::Outside => wanted,
                None if width.or(height).is_none() => DEFAULT_BOX.width,
                _ => side.max(DEFAULT_BOX.width).min(longest.saturating_sub(margins[index])),
            };
            (if enlarge { most } else { most.min(side) }).max(axis.canvas)
        });
        for (index, other) in [(0, 1), (1, 0)] {
            let room =
                (most_pixels / u64::from(sides[other] + margins[other])).min(sides[index].into()) as u32;
            if u64::from(sides[index] + margins[index]) * u64::from(sides[other] + margins[other])
                > most_pixels
            {
                sides[index] = room.saturating_sub(margins[index]).max(axes[index].0.canvas);
            }
        }
        Size::new(sides[0], sides[1])
    }

    /// Finds the border and the parts that matter. A trim that leaves a sliver is fitted inside `largest`.
    pub fn settle(
        &mut self,
        first: &Decoded,
        icc: Option<&[u8]>,
        largest: Size,
        stop: Stop<'_>,
    ) -> Result<(), Error> {
        let (options, turned) = (self.options, self.turned());
        let colours = |needs_srgb| Colours::plan(icc.map(Into::into), first.raster.model, needs_srgb);
        let trimmed = match options.edits.trim {
            Some(trim) => self.trimmed(first, trim, colours, stop)?,
            None => Rect::whole(turned),
        };
        let focus = |of: Rect, kept: [f64; 2], interest| self.focus(first, colours, of, kept, interest, stop);

        let mut crop = options.edits.crop;
        let Size { width, height } = cropped(trimmed, crop)?.size;
        if let Some(Crop::Placed { interest, .. }) = &mut crop {
            *interest = focus(trimmed, [width, height].map(f64::from), *interest)?;
        }
        let crop = cropped(trimmed, crop)?;

        let Layout { x, y } = Layout::new(turned, crop, options, None);
        let interest = focus(crop, [x.end - x.start, y.end - y.start], options.edits.interest)?;
        self.layout = Layout::new(turned, crop, options, interest);
        if self.layout.x.canvas > largest.width || self.layout.y.canvas > largest.height {
            let (width, height) = (Some(largest.width), Some(largest.height));
            self.layout = Layout::new(
                turned,
                crop,
                &Options { width, height, fit: Fit::Inside, ..options.clone() },
                None,
            );
        }
        Ok(())
    }

    /// The most bytes that [`Self::settle`] and [`Self::render`] hold at once, for a canvas up to `largest`.
    ///
    /// `wide` says that samples may pass through 16 bits, and `shrink` is what the decoder is told.
    pub fn memory(&self, largest: Size, wide: bool, shrink: f64) -> u64 {
        let rendering = |layout: Layout| {
            let (resize, rotation) = self.steps(layout);
            let made = resize.layout.picture().pixels();
            let mut most = resize.memory(wide, reduction(self.stored, shrink));
            if let Some(Rotation { size, .. }) = rotation {
                most = most.max(6 * made + 9 * size.pixels());
                if size != layout.picture() {
                    most =
                        most.max(4 * size.pixels() + Resize::between(size, layout.picture()).memory(true, 1));
                }
            }
            most
        };
        let (edits, turned) = (&self.options.edits, self.turned());
        let whole = |size| rendering(Layout::stretch(turned, Rect::whole(turned), size));
        let mut most = rendering(self.layout);
        if edits.trim.is_some() {
            // Turned, a thin part can reach across the whole source.
            let across = if self.is_slanted() { 6 * self.stored.pixels() } else { 0 };
            let outline = 512 * u64::from(self.stored.longest_side());
            most = most.max(whole(largest) + across).max(outline);
        }
        if edits.interest.is_some() || matches!(edits.crop, Some(Crop::Placed { .. })) {
            most = most.max(whole(interest::entropy_preview(turned)));
        }
        most
    }

    /// The resize that the source goes through, and the rotation after it.
    fn steps(&self, layout: Layout) -> (Resize, Option<Rotation>) {
        let rotation = self.turn.map(|turn| Rotation::new(turn, layout));
        let layout = rotation.as_ref().map_or(layout, |rotation| rotation.before);
        (Resize { orientation: self.orientation, ..Resize::new(layout) }, rotation)
    }

    /// Makes the picture, without its padding, and gives the profile that it must carry.
    pub fn render(
        &self,
        decoded: Decoded,
        chroma: Chroma,
        colours: Colours,
        background: Rgba,
        stop: Stop<'_>,
    ) -> Result<(Raster, Option<Vec<u8>>), Error> {
        let (kernel, gamma) = (self.options.edits.kernel, self.options.edits.gamma.map(|[gamma, _]| gamma));
        let style = |resize: Resize| {
            let scales = [resize.layout.x, resize.layout.y].iter().any(|axis| axis.shrink() != 1.0);
            Resize { kernel, chroma, gamma: gamma.filter(|&gamma| scales && gamma != 1.0), ..resize }
        };
        self.render_layout(decoded.into(), self.layout, style, colours, background, stop)
    }

    fn render_layout(
        &self,
        frame: Frame<'_>,
        layout: Layout,
        style: impl Fn(Resize) -> Resize,
        colours: Colours,
        background: Rgba,
        stop: Stop<'_>,
    ) -> Result<(Raster, Option<Vec<u8>>), Error> {
        let (resize, rotation) = self.steps(layout);
        let mut raster = style(resize).run(frame, stop)?;
        let icc = colours.apply(&mut raster, stop)?;
        if let Some(rotation) = rotation {
            raster = rotation.run(raster, background, stop)?;
            if rotation.size != layout.picture() {
                raster = style(Resize::between(rotation.size, layout.picture())).run(raster, stop)?;
            }
        }
        stop.check()?;
        Ok((raster, icc))
    }

    fn turned(&self) -> Size {
        Size::new(self.layout.x.source, self.layout.y.source)
    }

    /// The part of the turned picture inside its border: all of it, if all of it is border.
    fn trimmed(
        &self,
        first: &Decoded,
        trim: Trim,
        colours: impl Fn(bool) -> Colours,
        stop: Stop<'_>,
    ) -> Result<Rect, Error> {
        let (whole, corners) = (Rect::whole(self.turned()), self.turn.map(|_| self.options.background));
        let given = trim.colour.or(corners);
        let is_absent = |border: Rgba| first.raster.alpha.is_none() && 255 - border.alpha > trim.threshold;
        if given.is_some_and(is_absent) || (corners.is_some() && corners != given) {
            return Ok(whole);
        }
        // A pixel of the picture can be compared with the others as it is.
        let colours = given.map_or(Colours::Srgb, |border| colours(compose::needs_srgb(border)));
        let scan = trim::Scan { decoded: first, size: self.stored, colours };
        let border = given.unwrap_or_else(|| {
            let Orientation { transposed, mirror_x, mirror_y } = self.orientation;
            let (right, bottom) = if transposed { (mirror_y, mirror_x) } else { (mirror_x, mirror_y) };
            scan.colour_at(
                u32::from(right) * (self.stored.width - 1),
                u32::from(bottom) * (self.stored.height - 1),
            )
        });

        let outline = scan.outline(border, trim.threshold, self.turn.is_none(), stop)?;
        let place = |&point| {
            let point = self.orientation.place(point, self.orientation.upright(self.stored));
            self.turn.map_or(point, |turn| turn.forward(point))
        };
        Ok(if outline.is_empty() { whole } else { Rect::around(outline.iter().map(place), 0.0, whole.size) })
    }

    /// Turns a way of choosing into the focal point that it chooses, to keep `kept` pixels `of` the picture.
    fn focus(
        &self,
        first: &Decoded,
        colours: impl Fn(bool) -> Colours,
        of: Rect,
        kept: [f64; 2],
        interest: Option<Interest>,
        stop: Stop<'_>,
    ) -> Result<Option<Interest>, Error> {
        let sides = [of.size.width, of.size.height].map(f64::from);
        let kept = [kept[0] / sides[0], kept[1] / sides[1]];
        let (size, choose): (_, fn(&Raster, _) -> _) = match interest {
            None | Some(Interest::Focus(_)) => return Ok(interest),
            _ if kept == [1.0; 2] => return Ok(None),
            Some(Interest::Attention) => (interest::ATTENTION_PREVIEW, interest::attention),
            Some(Interest::Entropy) => (interest::entropy_preview(of.size), interest::entropy),
        };
        let layout = Layout::stretch(self.turned(), of, size);
        let (mut preview, _) =
            self.render_layout(first.into(), layout, |resize| resize, colours(true), Rgba::default(), stop)?;
        compose::flatten(&mut preview, Rgba { rgb: [0; 3], alpha: 255 });
        preview.make_rgb();
        Ok(Some(Interest::Focus(choose(&preview, kept))))
    }
}

/// The part of `picture` that `crop` keeps. What overhangs is cut off.
fn cropped(picture: Rect, crop: Option<Crop>) -> Result<Rect, Error> {
    let whole = picture.size;
    let (left, top, size) = match crop {
        None => return Ok(picture),
        Some(Crop::At { left, top, .. }) if left >= whole.width || top >= whole.height => {
            return Err(Error::CropOutside { width: whole.width, height: whole.height });
        }
        Some(Crop::At { left, top, width, height }) => {
            (left, top, Size::new(width.min(whole.width - left), height.min(whole.height - top)))
        }
        Some(Crop::Placed { width, height, position, interest }) => {
            let [(left, width), (top, height)] =
                [(0, width, whole.width), (1, height, whole.height)].map(|(axis, length, side)| {
                    let length = match length {
                        0.0 => side,
                        ..1.0 => ((length * side as f32).round() as u32).max(1),
                        _ => (length as u32).min(side),
                    };
                    (cut_before(axis, side, length, position, interest), length)
                });
            (left, top, Size::new(width, height))
        }
    };
    Ok(Rect { left: picture.left + left, top: picture.top + top, size })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::{Align, Position};

    #[test]
    fn a_placed_crop_takes_pixels_shares_or_the_whole_side() {
        let picture = Rect { left: 10, top: 20, size: Size::new(400, 300) };
        let position = Position { x: Align::End, y: Align::Centre };
        for (width, height, interest, wanted) in [
            (100.0, 0.5, None, [310, 95, 100, 150]),
            (0.0, 999.0, None, [10, 20, 400, 300]),
            (100.0, 100.0, Some(Interest::Focus([0.25, 1.0])), [60, 220, 100, 100]),
        ] {
            let Rect { left, top, size } =
                cropped(picture, Some(Crop::Placed { width, height, position, interest })).unwrap();
            assert_eq!([left, top, size.width, size.height], wanted);
        }
    }
}
