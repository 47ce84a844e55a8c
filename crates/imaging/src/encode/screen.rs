//! What the viewer of an animation sees so far, so that a frame need hold only what changes.

use std::ops::Range;

use crate::geometry::Size;
use crate::plane::Plane;
use crate::raster::Raster;

/// A sample that moves no further than this has not changed. Lossy sources flicker by as much.
const TOLERANCE: u8 = 2;

/// A rectangle of pixels.
#[derive(Clone)]
pub struct Area {
    pub columns: Range<usize>,
    pub rows: Range<usize>,
}

impl Area {
    /// For a frame that changes nothing, but must still take its time.
    pub const CORNER: Self = Self { columns: 0..1, rows: 0..1 };

    pub fn whole(size: Size) -> Self {
        Self { columns: 0..size.width as usize, rows: 0..size.height as usize }
    }

    /// The smallest that holds every sample of `mask` that is not zero.
    pub fn around(mask: &Plane) -> Option<Self> {
        let of_row = |(y, row): (usize, &[u8])| {
            let is_set = |&sample: &u8| sample != 0;
            Some(Self {
                columns: row.iter().position(is_set)?..row.iter().rposition(is_set)? + 1,
                rows: y..y + 1,
            })
        };
        mask.samples.chunks_exact(mask.width()).enumerate().filter_map(of_row).reduce(Self::union)
    }

    pub fn union(self, other: Self) -> Self {
        let span = |a: Range<usize>, b: Range<usize>| a.start.min(b.start)..a.end.max(b.end);
        Self { columns: span(self.columns, other.columns), rows: span(self.rows, other.rows) }
    }

    pub fn size(&self) -> Size {
        Size::new(self.columns.len() as u32, self.rows.len() as u32)
    }

    /// Where its rows are among the samples of a plane of this width.
    pub fn spans(&self, width: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let Range { start, end } = self.columns;
        self.rows.clone().map(move |y| y * width + start..y * width + end)
    }

    pub fn cut(&self, plane: &Plane) -> Plane {
        let rows: Vec<&[u8]> = self.spans(plane.width()).map(|span| &plane.samples[span]).collect();
        Plane { size: self.size(), samples: rows.concat() }
    }

    pub fn fill(&self, plane: &mut Plane, value: u8) {
        self.spans(plane.width()).for_each(|span| plane.samples[span].fill(value));
    }
}

/// The frames so far as they were before encoding. It takes frames of three planes at full size.
pub struct Screen {
    colours: [Plane; 3],
    pub alpha: Plane,
}

impl Screen {
    pub fn transparent(size: Size) -> Self {
        Self { colours: [(); 3].map(|()| Plane::filled(size, 0)), alpha: Plane::filled(size, 0) }
    }

    /// 255 where `frame` looks different, and 0 elsewhere.
    pub fn changes(&self, frame: &Raster) -> Plane {
        let mut distance = Plane::<u8>::filled(frame.size(), 0);
        for (old, new) in self.colours.iter().zip(&frame.planes) {
            for ((distance, old), new) in distance.samples.iter_mut().zip(&old.samples).zip(&new.samples) {
                *distance = old.abs_diff(*new).max(*distance);
            }
        }
        let judge = |distance: &mut u8, old: u8, new: u8| {
            *distance = 255 * u8::from((old != new) | ((new > 0) & (*distance > TOLERANCE)));
        };
        let pairs = distance.samples.iter_mut().zip(&self.alpha.samples);
        match &frame.alpha {
            Some(alpha) => {
                pairs.zip(&alpha.samples).for_each(|((distance, &old), &new)| judge(distance, old, new))
            }
            None => pairs.for_each(|(distance, &old)| judge(distance, old, 255)),
        }
        distance
    }

    /// Takes the pixels of `frame` where `mask` is 255.
    pub fn draw(&mut self, frame: &Raster, mask: &Plane) {
        for (old, new) in
            self.colours.iter_mut().zip(&frame.planes).chain([&mut self.alpha].into_iter().zip(&frame.alpha))
        {
            for ((old, new), mask) in old.samples.iter_mut().zip(&new.samples).zip(&mask.samples) {
                *old = new & mask | *old & !mask;
            }
        }
        if frame.alpha.is_none() {
            self.alpha.samples.iter_mut().zip(&mask.samples).for_each(|(alpha, mask)| *alpha |= mask);
        }
    }
}
