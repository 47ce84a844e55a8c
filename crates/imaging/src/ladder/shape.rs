//! Which rung will do for which transform.

use bytemuck::{Pod, Zeroable};

use crate::geometry::Size;
use crate::raster::Chroma;
use crate::resize::MIN_SHRINK_AFTER_SCALING;

/// A rung that is to be resized again may be this many times wider than it need be, as a JPEG's frame may.
const MAX_EXCESS: f64 = 2.1;

/// A size of the whole picture, in the orientation that it is stored in: one that is wanted, or that a rung has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Shape {
    width: u32,
    height: u32,
    full_chroma: u32,
    exact: u32,
}

impl Shape {
    /// An exact shape is a result's own, and an exact rung is as sharp as a result must be. Anything else is
    /// resized again.
    pub(crate) fn new(size: Size, chroma: Chroma, is_exact: bool) -> Self {
        let full_chroma = (chroma == Chroma::Full).into();
        Self { width: size.width, height: size.height, full_chroma, exact: is_exact.into() }
    }

    pub(crate) fn size(self) -> Size {
        Size::new(self.width, self.height)
    }

    pub(crate) fn pixels(self) -> u64 {
        self.size().pixels()
    }

    pub(crate) fn has_full_chroma(self) -> bool {
        self.full_chroma != 0
    }

    pub(crate) fn is_exact(self) -> bool {
        self.exact != 0
    }

    /// The most bytes that [`climb`](super::climb) holds beyond a transform's own: two more rungs.
    pub fn memory(self) -> u64 {
        2 * 4 * self.pixels()
    }

    /// Whether whatever serves this also serves `other`.
    pub(crate) fn covers(self, other: Self) -> bool {
        other.least().is_within(self.least(), 1.0)
    }

    /// Whether a transform that wants this can start from `rung`.
    pub(crate) fn is_served_by(self, rung: Self) -> bool {
        self.is_met_by(rung) || self.is_within(rung, self.margin())
    }

    /// Whether, given `rung`, no other is worth making for it.
    pub(crate) fn is_met_by(self, rung: Self) -> bool {
        self.is_within(rung, 1.0)
            && match self.is_exact() {
                true => rung.is_exact() && rung.size() == self.size(),
                false => f64::from(rung.width) <= MAX_EXCESS * f64::from(self.width),
            }
    }

    /// That of an inexact shape is part of its size.
    fn margin(self) -> f64 {
        if self.is_exact() { MIN_SHRINK_AFTER_SCALING } else { 1.0 }
    }

    fn least(self) -> Self {
        let side = |side: u32| (f64::from(side) * self.margin()) as u32;
        Self { width: side(self.width), height: side(self.height), ..self }
    }

    fn is_within(self, other: Self, margin: f64) -> bool {
        let margin = margin * if self.has_full_chroma() && !other.has_full_chroma() { 2.0 } else { 1.0 };
        let fits = |own: u32, other: u32| (f64::from(own) * margin) as u32 <= other;
        fits(self.width, other.width) && fits(self.height, other.height)
    }
}
