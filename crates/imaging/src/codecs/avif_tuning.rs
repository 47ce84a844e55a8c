//! What libaom is asked to search for, by the picture, the quality and the effort.

use std::ffi::CStr;

use super::avif_content::{is_drawn, repeats_shapes};
use crate::Effort;
use crate::geometry::Size;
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
    [[1, 62, 4], [10, 57, 4], [30, 47, 4], [52, 33, 6], [70, 19, 7], [80, 13, 8], [90, 7, 9], [100, 1, 10]];

/// libaom's name for a setting, and its value. One without `color:` holds for alpha too.
type Setting = (&'static CStr, i32);

const ALWAYS: [Setting; 5] = [
    (c"color:sharpness", 6),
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
    let luma = &raster.planes[0];
    let is_drawing = pixels <= MAX_DRAWING_PIXELS && is_drawn(luma);
    let [quantiser, matrix] = steps(quality);
    // Full chroma looks as good with coarser steps.
    let quantiser = if has_full_chroma { (quantiser + quantiser / 20).min(63) } else { quantiser };
    let is_quick = effort == Effort::Fast && !is_drawing && pixels > MAX_THUMBNAIL_PIXELS;
    let has_large_blocks = is_quick && pixels > MAX_FINE_BLOCK_PIXELS;
    // How much more finely calm parts are coded, in percent. It evens out the look of the searches.
    let boost = match effort {
        Effort::Fast if has_large_blocks => 100,
        Effort::Fast => 90,
        Effort::Small if pixels > MAX_FINE_BLOCK_PIXELS => 85,
        Effort::Small => 76,
    };
    let mut settings = vec![
        (c"color:deltaq-strength", boost),
        (c"color:cq-level", quantiser),
        (c"color:qm-min", matrix),
        (c"color:qm-max", matrix),
        (c"enable-rect-partitions", (effort == Effort::Small).into()),
        // Copying blocks halves the bytes of text. But it doubles the time, and turns off deblocking.
        (c"color:enable-intrabc", (is_drawing && has_full_chroma && repeats_shapes(luma)).into()),
        (c"alpha:enable-intrabc", 0),
    ];
    settings.extend(ALWAYS);
    if is_quick {
        settings.extend(QUICK);
        settings.push((c"color:min-partition-size", if has_large_blocks { 16 } else { 8 }));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_higher_quality_is_never_coarser_and_never_lossless() {
        for quality in 0..=u8::MAX {
            let ([quantiser, matrix], next) = (steps(quality), steps(quality.saturating_add(1)));
            assert!((1..=63).contains(&quantiser) && (0..=15).contains(&matrix), "{quality}");
            assert!(next[0] <= quantiser && next[1] >= matrix, "{quality}");
        }
    }
}
