//! Chooses the part of a picture that matters, from a small preview of it.

use super::lab::Srgb;
use crate::geometry::Size;
use crate::plane::Plane;
use crate::raster::Raster;

/// Attention is scored on a preview of this size, whatever the picture's shape.
pub const ATTENTION_PREVIEW: Size = Size::new(32, 32);

/// In XYZ, the direction of the colours of skin.
const SKIN: [f32; 3] = [0.78, 0.57, 0.44];

/// Below this luminance, a colour draws no eye.
const DARK: f32 = 0.05;

/// Entropy is measured on a preview of this size.
pub fn entropy_preview(picture: Size) -> Size {
    let scale = (200_000.0 / picture.pixels() as f64).sqrt().min(1.0);
    let side = |side: u32| (f64::from(side) * scale).ceil() as u32;
    Size::new(side(picture.width), side(picture.height))
}

/// The middle of the part that is left after slicing off, again and again, the plainer of two opposite edges.
///
/// `kept` and the result are shares of the width and height of the RGB `preview`.
pub fn entropy(preview: &Raster, kept: [f64; 2]) -> [f32; 2] {
    const SLICES: usize = 8;
    let sides = [preview.planes[0].width(), preview.planes[0].height()].map(|side| side as f64);
    let mut part = [[0.0, 1.0]; 2];
    for axis in (0..2 * SLICES).map(|turn| turn % 2).filter(|&axis| kept[axis] < 1.0) {
        let (slice, [start, end]) = ((1.0 - kept[axis]) / SLICES as f64, part[axis]);
        let [first, last] = [[start, start + slice], [end - slice, end]].map(|span| {
            let mut area = part;
            area[axis] = span;
            entropy_of(
                &preview.planes,
                [0, 1].map(|axis| {
                    let [start, end] = area[axis].map(|share| (share * sides[axis]).round() as usize);
                    let start = start.min(sides[axis] as usize - 1);
                    start..end.max(start + 1)
                }),
            )
        });
        part[axis] = if first < last { [start + slice, end] } else { [start, end - slice] };
    }
    part.map(|[start, end]| ((start + end) / 2.0) as f32)
}

fn entropy_of(planes: &[Plane], [columns, rows]: [std::ops::Range<usize>; 2]) -> f64 {
    let mut entropy = 0.0;
    for plane in planes {
        let mut counts = [0u32; 256];
        rows.clone()
            .flat_map(|y| &plane.row(y)[columns.clone()])
            .for_each(|&level| counts[usize::from(level)] += 1);
        let shares = counts.iter().map(|&count| f64::from(count) / (columns.len() * rows.len()) as f64);
        entropy -= shares.filter(|&share| share > 0.0).map(|share| share * share.log2()).sum::<f64>();
    }
    entropy
}

/// The point with the most edges, skin and red around it. Arguments and result are as for [`entropy`].
pub fn attention(preview: &Raster, kept: [f64; 2]) -> [f32; 2] {
    let (srgb, side) = (Srgb::get(), ATTENTION_PREVIEW.width as usize);
    let index = |x: isize, y: isize| {
        [y, x].into_iter().fold(0, |sum, at| sum * side + (at.max(0) as usize).min(side - 1))
    };
    let points = || (0..side as isize).flat_map(|y| (0..side as isize).map(move |x| (x, y)));
    let rgb = |x, y| [0, 1, 2].map(|channel| preview.planes[channel].samples[index(x, y)]);
    let length = |vector: [f32; 3]| vector.iter().map(|part| part * part).sum::<f32>().sqrt();

    let score = |(x, y)| {
        let [red, light, blue] = srgb.xyz(rgb(x, y));
        let around: f32 = [(x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)]
            .iter()
            .map(|&(x, y)| srgb.xyz(rgb(x, y))[1])
            .sum();
        let edge = 500.0 * (4.0 * light - around).abs();
        if light <= DARK {
            return edge;
        }
        let xyz = [0.9505 * red, light, 1.089 * blue];
        let skin = 100.0 * (1.0 - length([0, 1, 2].map(|axis| xyz[axis] / length(xyz) - SKIN[axis])));
        edge + skin + srgb.lab(rgb(x, y))[1]
    };
    let mut scores: Vec<f32> = points().map(score).collect();

    // The larger the part that is kept, the wider the neighbourhood that counts.
    let sigma = (kept[0].hypot(kept[1]) as f32 * side as f32 / 10.0).max(1.0);
    let reach = (1.8 * sigma) as isize;
    let bell: Vec<_> =
        (-reach..=reach).map(|away| (away, (-0.5 * (away as f32 / sigma).powi(2)).exp())).collect();
    for (across, down) in [(1, 0), (0, 1)] {
        let around = |(x, y)| {
            bell.iter().map(|(away, weight)| weight * scores[index(x + away * across, y + away * down)]).sum()
        };
        scores = points().map(around).collect();
    }
    // Of equal scores, the one nearest to the middle wins.
    let off_middle = |(x, y): (isize, isize)| x.abs_diff(side as isize / 2) + y.abs_diff(side as isize / 2);
    let best = points().max_by(|&a, &b| {
        scores[index(a.0, a.1)].total_cmp(&scores[index(b.0, b.1)]).then(off_middle(b).cmp(&off_middle(a)))
    });
    let (x, y) = best.expect("the preview has pixels");
    [x, y].map(|at| at as f32 / side as f32)
}
