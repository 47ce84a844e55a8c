//! What libaom is asked to search for, by the picture, the quality and the effort.

use std::ffi::CStr;

use crate::Effort;
use crate::geometry::Size;
use crate::plane::Plane;
use crate::raster::{Chroma, Raster};

/// Of 0 to 10. From 7 up libaom guesses the size of each block, which costs 7% more bytes and
/// saves less time than limiting the search does.
pub const SPEED: i32 = 6;

/// Up to this size, detail is as fine as the pixels, and a full search takes a few milliseconds.
const MAX_THUMBNAIL_PIXELS: u64 = 200 * 200;

/// Up to this size, a photograph takes about 3% more bytes without blocks of 8 pixels. Above it the loss
/// is half that, and not worth a third more time.
const MAX_FINE_BLOCK_PIXELS: u64 = 500 * 500;

/// Above this size, what suits a drawing takes too much memory.
const MAX_DRAWING_PIXELS: u64 = 3840 * 2160;

/// A quality, its quantiser (0 to 63) and its quantisation matrix (0 to 15). Others lie between.
///
/// A low matrix is coarser with fine detail. At middle qualities that needs fewer bytes for the same
/// look than libaom's own choice, which is 8. Quantiser 0 is lossless, and cannot be tuned.
const STEPS: [[i32; 3]; 8] =
    [[1, 61, 4], [10, 55, 4], [30, 44, 4], [52, 30, 4], [70, 18, 7], [80, 12, 8], [90, 7, 9], [100, 1, 10]];

/// libaom's name for a setting, and its value. One without `color:` holds for alpha too.
type Setting = (&'static CStr, i32);

const ALWAYS: [Setting; 6] = [
    (c"color:sharpness", 6),
    // How much more finely the calm parts are coded, in percent of the tuning's own amount.
    (c"color:deltaq-strength", 60),
    (c"disable-trellis-quant", 1),
    (c"enable-filter-intra", 0),
    // The prices of symbols are worked out once for each row of superblocks.
    (c"coeff-cost-upd-freq", 1),
    (c"mode-cost-upd-freq", 1),
];

/// For photographs, which lose little by it. Text would ring.
const QUICK: [Setting; 3] = [
    (c"color:use-intra-dct-only", 1),
    (c"color:enable-paeth-intra", 0),
    // Plain squared error. With other transforms it would favour those that escape the matrix.
    (c"color:dist-metric", 0),
];

/// The settings that follow libaom's tuning for stills. Takes YCbCr.
pub fn settings(raster: &Raster, quality: u8, effort: Effort) -> Vec<Setting> {
    let (pixels, has_full_chroma) = (raster.size().pixels(), raster.chroma() == Chroma::Full);
    let is_drawing = pixels <= MAX_DRAWING_PIXELS && is_drawn(&raster.planes[0]);
    let [quantiser, matrix] = steps(quality);
    // Full chroma looks as good with coarser steps.
    let quantiser = if has_full_chroma { (quantiser + quantiser / 14).min(63) } else { quantiser };
    let mut settings = vec![
        (c"color:cq-level", quantiser),
        (c"color:qm-min", matrix),
        (c"color:qm-max", matrix),
        (c"enable-rect-partitions", (effort == Effort::Small).into()),
        // A letter that comes again is copied.
        (c"color:enable-intrabc", (is_drawing && has_full_chroma).into()),
        (c"alpha:enable-intrabc", 0),
    ];
    settings.extend(ALWAYS);
    if effort == Effort::Fast && !is_drawing && pixels > MAX_THUMBNAIL_PIXELS {
        settings.extend(QUICK);
        settings.push((c"color:min-partition-size", if pixels <= MAX_FINE_BLOCK_PIXELS { 8 } else { 16 }));
    }
    settings
}

/// Whether single pixels are likely to matter, so that halved chroma would show.
pub fn has_fine_detail(size: Size, lossless_source: bool) -> bool {
    size.pixels() <= if lossless_source { MAX_DRAWING_PIXELS } else { MAX_THUMBNAIL_PIXELS }
}

/// The most bytes that encoding holds at once, with the raster and the file.
pub fn memory(size: Size, chroma: Chroma, has_alpha: bool) -> u64 {
    // libaom keeps notes for each square of 4 pixels, or of 8 once both sides reach 1080.
    let notes = if size.width.min(size.height) < 1080 { 11 } else { 3 };
    let frames = match chroma {
        Chroma::Half => 16,
        // With the index of blocks that may be copied.
        Chroma::Full if size.pixels() <= MAX_DRAWING_PIXELS => 36,
        Chroma::Full => 28,
    };
    // Alpha is encoded after the colours, by an encoder that takes less.
    let alpha = if has_alpha { 2 } else { 0 };
    (8 << 20) + Size::new(size.width + 96, size.height + 96).pixels() * (notes + frames + alpha)
}

fn steps(quality: u8) -> [i32; 2] {
    let quality = i32::from(quality).clamp(1, 100);
    let next = STEPS.partition_point(|step| step[0] < quality).max(1);
    let (low, high) = (STEPS[next - 1], STEPS[next]);
    let (above, below) = (quality - low[0], high[0] - quality);
    [1, 2].map(|i| (low[i] * below + high[i] * above + (above + below) / 2) / (above + below))
}

/// Text and drawings have their edges on flat ground, where a photograph has texture or noise.
fn is_drawn(plane: &Plane) -> bool {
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
            drawn += usize::from(contrast >= 64 && repeats.into_iter().sum::<u8>() >= 90);
        }
    }
    4 * drawn > busy
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plane(mut sample: impl FnMut(u32, u32) -> u8) -> Plane {
        let size = Size::new(333, 250);
        let samples = (0..size.width * size.height).map(|i| sample(i % size.width, i / size.width)).collect();
        Plane { size, samples }
    }

    #[test]
    fn a_higher_quality_is_never_coarser_and_never_lossless() {
        for quality in 0..=u8::MAX {
            let ([quantiser, matrix], next) = (steps(quality), steps(quality.saturating_add(1)));
            assert!((1..=63).contains(&quantiser) && (0..=15).contains(&matrix), "{quality}");
            assert!(next[0] <= quantiser && next[1] >= matrix, "{quality}");
        }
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
}
