//! Tells drawings and text from photographs, by their luma.

use std::collections::HashSet;

use crate::plane::Plane;

/// The least difference between two samples that counts as an edge.
const EDGE: u8 = 64;

/// Text and drawings have their edges on flat ground, where a photograph has texture or noise.
pub fn is_drawn(plane: &Plane) -> bool {
    const SIDE: usize = 16;
    let width = plane.width();
    let (mut busy, mut drawn) = (0, 0);
    for band in plane.samples.chunks_exact(SIDE * width) {
        for left in (0..width / SIDE).map(|column| column * SIDE) {
            let row = |y: usize| *band[y * width + left..].first_chunk::<SIDE>().expect("a whole block");
            let (mut least, mut most, mut repeats) = (row(0), row(0), [0_u8; SIDE]);
            for y in 1..SIDE {
                let (above, here) = (row(y - 1), row(y));
                for x in 0..SIDE {
                    (least[x], most[x]) = (least[x].min(here[x]), most[x].max(here[x]));
                    repeats[x] += u8::from(here[x] == above[x]);
                }
            }
            let contrast = most.into_iter().fold(0, u8::max) - least.into_iter().fold(255, u8::min);
            busy += usize::from(contrast >= 16);
            drawn += usize::from(contrast >= EDGE && repeats.into_iter().sum::<u8>() >= 90);
        }
    }
    4 * drawn > busy
}

/// Whether most shapes come again pixel for pixel, as letters do unless they have been resized.
pub fn repeats_shapes(plane: &Plane) -> bool {
    const SIDE: usize = 8;
    /// Fewer cost too little to matter, and more tell nothing new.
    const SHAPES: std::ops::Range<usize> = 200..20_000;
    let (width, samples) = (plane.width(), &plane.samples);
    // A shape is taken from each corner that stands out of flat ground, wherever that lies.
    let is_corner = |&at: &usize| {
        let (left, above) = (samples[at - 1], samples[at - width]);
        left == above && samples[at].abs_diff(left) >= EDGE
    };
    let shape = |at: usize| -> [[u8; SIDE]; SIDE] {
        std::array::from_fn(|y| *samples[at + y * width..].first_chunk().expect("within the plane"))
    };
    let corners = (width..samples.len().saturating_sub(SIDE * (width + 1))).filter(is_corner);
    let shapes: Vec<_> = corners.take(SHAPES.end).map(shape).collect();
    shapes.len() >= SHAPES.start && 2 * shapes.iter().collect::<HashSet<_>>().len() < shapes.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::Size;

    fn plane(mut sample: impl FnMut(u32, u32) -> u8) -> Plane {
        let size = Size::new(333, 250);
        let samples = (0..size.width * size.height).map(|i| sample(i % size.width, i / size.width)).collect();
        Plane { size, samples }
    }

    #[test]
    fn strokes_on_flat_ground_are_drawn_and_texture_is_not() {
        let mut random = fastrand::Rng::with_seed(7);
        let is_stroke = |x: u32, y: u32| y % 18 < 10 && (x + y / 3) % 7 < 2;
        assert!(is_drawn(&plane(|x, y| if is_stroke(x, y) { 20 } else { 250 })));
        assert!(is_drawn(&plane(|x, y| if is_stroke(x, y) && y < 40 { 230 } else { 30 })));
        assert!(!is_drawn(&plane(|x, y| random.u8(..8) + if is_stroke(x, y) { 20 } else { 240 })));
        assert!(!is_drawn(&plane(|_, _| 255)));
        // A product on white.
        let is_inside = |x: u32, y: u32| x.abs_diff(166).pow(2) + y.abs_diff(125).pow(2) < 110 * 110;
        assert!(!is_drawn(&plane(|x, y| if is_inside(x, y) { random.u8(60..140) } else { 255 })));
    }

    #[test]
    fn letters_repeat_and_scribbles_do_not() {
        let marks = |kinds: u32| {
            plane(|x, y| {
                let dots = fastrand::Rng::with_seed(((x / 9 + y / 11 * 37) % kinds).into()).u64(..);
                if x % 9 < 7 && y % 11 < 8 && dots >> (y % 11 * 7 + x % 9) & 1 == 1 { 0 } else { 255 }
            })
        };
        assert!(repeats_shapes(&marks(26)));
        assert!(!repeats_shapes(&marks(u32::MAX)));
        assert!(!repeats_shapes(&Plane::filled(Size::new(1, 1), 0)));
    }
}
