//! What the JPEG decoder leaves out does not show.

use image::{Rgba, RgbaImage};
use jpeg_encoder::SamplingFactor::{R_4_1_1, R_4_2_0, R_4_2_2, R_4_4_0, R_4_4_4};

use crate::support::*;

/// Sharp edges between colours, which are all in the higher frequencies.
fn patches() -> RgbaImage {
    RgbaImage::from_fn(1001, 667, |x, y| {
        Rgba([(x / 170 % 2 * 160) as u8, (y / 150 % 2 * 200) as u8, (x / 4) as u8, 255])
    })
}

fn mean_error(a: &RgbaImage, b: &RgbaImage) -> f64 {
    assert_eq!(a.dimensions(), b.dimensions());
    a.iter().zip(b.iter()).map(|(a, &b)| f64::from(a.abs_diff(b))).sum::<f64>() / a.len() as f64
}

#[test]
fn each_sampling_and_scale_looks_like_a_whole_decode() {
    for sampling in [R_4_4_4, R_4_2_2, R_4_4_0, R_4_2_0, R_4_1_1] {
        for progressive in [false, true] {
            let source = jpeg(&patches(), |encoder| {
                encoder.set_sampling_factor(sampling);
                encoder.set_progressive(progressive);
            });
            let whole = run(&source, "fmt=png").bytes;
            for query in [60, 105, 200, 320, 430, 800]
                .iter()
                .flat_map(|w| [format!("w={w}&fmt=png"), format!("w={w}&fmt=jpeg&q=89")])
            {
                let error = mean_error(&pixels(&source, &query), &pixels(&whole, &query));
                assert!(error < 3.5, "{sampling:?}, progressive {progressive}, {query}: {error}");
            }
        }
    }
}

#[test]
fn a_crop_reads_the_rows_that_it_needs_whichever_way_up() {
    let source = jpeg(&patches(), |encoder| encoder.set_sampling_factor(R_4_4_4));
    let whole = run(&source, "fmt=png").bytes;
    for turn in ["", "flip=1", "rotate=90", "rotate=180", "rotate=270", "rotate=270&flop=1", "rotate=10"] {
        for crop in ["10,20,99,77", "400,500,200,150", "0,0,300,16"] {
            let query = format!("{turn}&crop={crop}&fmt=png");
            assert_alike(&pixels(&source, &query), &pixels(&whole, &query), 3, &query);
        }
    }
}

#[test]
fn a_file_that_is_cut_off_is_refused_even_if_the_rest_would_not_show() {
    for progressive in [false, true] {
        let source = jpeg(&patches(), |encoder| encoder.set_progressive(progressive));
        for query in ["w=20", "crop=0,0,50,50"] {
            assert_eq!(
                attempt(&source[..source.len() * 9 / 10], query).unwrap_err().status(),
                422,
                "{query}"
            );
        }
    }
}
