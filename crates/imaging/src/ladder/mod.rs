//! One decode for all the sizes of a source that are wanted together.
//!
//! A [`Rung`] is the whole picture at some size, before any edit, and can stand in for the decoder's frame.
//! Each transform enters the [`Shape`] that it wants on a [`Shelf`]. The widest decodes, and makes each
//! narrower rung from the one above, while the others wait. They then only have to edit and encode.

mod rung;
mod shape;
mod shelf;

pub use rung::{Label, Rung};
pub use shape::Shape;
pub use shelf::{Advice, Claim, Kept, Place, Shelf, SourceId};

use crate::{Error, Stop};

/// Copying a larger frame on the chance of a wider request costs about as much as decoding it again.
const MAX_PIXELS_AHEAD: u64 = 7_000_000;

/// Makes the `own` rung and those of the `followers` from `base`, hands them to `keep`, and gives the one that
/// its caller goes on from. `keep` says whether there was room.
pub fn climb(
    base: Rung,
    own: Shape,
    mut followers: Vec<Shape>,
    mut keep: impl FnMut(&Rung) -> bool,
    stop: Stop<'_>,
) -> Result<Rung, Error> {
    let top =
        (own.is_exact() && !own.is_met_by(base.shape())).then(|| base.resized(own, stop)).transpose()?;
    if top.is_some() && base.is_ahead && base.shape().pixels() <= MAX_PIXELS_AHEAD {
        keep(&base);
    }
    let first = top.as_ref().unwrap_or(&base);
    // Keeping costs a copy, which a small result cannot pay for if nobody else is known to want it.
    let most = if first.is_ahead { MAX_PIXELS_AHEAD } else { 0 }.max(5 * own.pixels());
    let is_cheap = first.shape().pixels() <= most;
    let mut met = Vec::from_iter((is_cheap && keep(first)).then(|| first.shape()));

    followers.sort_by_key(|shape| std::cmp::Reverse((shape.pixels(), shape.has_full_chroma())));
    let mut last: Option<Rung> = None;
    for shape in followers {
        if met.iter().any(|&rung| shape.is_met_by(rung)) {
            continue;
        }
        let above = last.iter().chain(&top).find(|rung| shape.is_served_by(rung.shape())).unwrap_or(&base);
        let rung = above.resized(shape, stop)?;
        if !keep(&rung) {
            break;
        }
        met.push(rung.shape());
        last = Some(rung);
    }
    Ok(top.unwrap_or(base))
}
