//! Every kind of source is read, and every format is written.

use coldgate_imaging::Format;
use image::{DynamicImage, ImageFormat};
use jpeg_encoder::{ColorType, SamplingFactor};

use crate::support::*;

#[test]
fn reads_every_jpeg_sampling_at_every_decoder_scale() {
    use SamplingFactor::*;
    for sampling in [R_4_4_4, R_4_4_0, R_4_4_1, R_4_2_2, R_4_2_0, R_4_2_1, R_4_1_1, R_4_1_0] {
        for progressive in [false, true] {
            let source = jpeg(&gradient(603, 405), |encoder| {
                encoder.set_sampling_factor(sampling);
                encoder.set_progressive(progressive);
            });
            for (width, height) in [(603, 405), (250, 168), (181, 122), (120, 81), (61, 41)] {
                let case = format!("{sampling:?} at {width}");
                assert_alike(
                    &pixels(&source, &format!("w={width}&fmt=png")),
                    &gradient(width, height),
                    9,
                    &case,
                );
            }
        }
    }
}

#[test]
fn reads_grey_cmyk_and_ycck_jpegs() {
    for (colour, sample, wanted) in [
        (ColorType::Luma, &[77][..], [77, 77, 77, 255]),
        (ColorType::Cmyk, &[0, 255, 128, 51], [204, 0, 102, 255]),
        (ColorType::CmykAsYcck, &[0, 255, 128, 51], [204, 0, 102, 255]),
    ] {
        let source = jpeg_of(&sample.repeat(40 * 30), (40, 30), colour, |_| ());
        for format in ["png", "jpeg", "webp"] {
            let case = format!("{colour:?} to {format}");
            assert_alike(
                &pixels(&source, &format!("w=20&q=95&fmt={format}")),
                &flat(20, 15, wanted),
                4,
                &case,
            );
        }
    }
}

#[test]
fn harmless_oddities_in_a_jpeg_change_nothing() {
    let plain = jpeg(&gradient(64, 48), |_| ());
    let tables = plain.windows(2).position(|marker| marker == [0xFF, 0xDB]).unwrap();
    let scan_parameters = plain.windows(2).position(|marker| marker == [0xFF, 0xDA]).unwrap() + 11;
    let mut zeroed_scan = plain.clone();
    zeroed_scan[scan_parameters..][..3].fill(0);
    for (case, odd) in [
        ("trailing bytes", [&plain[..], b"a motion photo's video"].concat()),
        ("bytes between segments", [&plain[..tables], &[0; 3], &plain[tables..]].concat()),
        ("no end marker", plain[..plain.len() - 2].to_vec()),
        ("zeros for the scan's parameters", zeroed_scan),
    ] {
        assert!(run(&odd, "fmt=png") == run(&plain, "fmt=png"), "{case}");
    }
}

#[test]
fn lossless_sources_survive_exactly() {
    let colour = DynamicImage::from(gradient(37, 21));
    let grey = DynamicImage::from(colour.to_luma8());
    for (case, source, wanted) in [
        ("RGB", png(colour.to_rgb8()), &colour),
        ("16-bit RGBA", png(colour.to_rgba16()), &colour),
        ("grey", png(grey.clone()), &grey),
        ("16-bit grey and alpha", png(grey.to_luma_alpha16()), &grey),
        ("WebP", file(colour.clone(), ImageFormat::WebP), &colour),
    ] {
        assert_alike(&pixels(&source, "flip&fmt=png"), &wanted.flipv().to_rgba8(), 0, case);
    }
}

#[test]
fn lossy_results_look_like_the_source_and_follow_q() {
    let image = gradient(300, 200);
    for source in [jpeg(&image, |_| ()), png(image.clone())] {
        for query in ["fmt=jpeg", "fmt=jpeg&q=95", "fmt=webp"] {
            assert_alike(&pixels(&source, &format!("w=151&{query}")), &gradient(151, 101), 12, query);
        }
        for format in ["jpeg", "webp", "avif"] {
            let [low, high] =
                [10, 100].map(|q| run(&source, &format!("w=150&q={q}&fmt={format}")).bytes.len());
            assert!(low < high, "{format}: {low} and {high} bytes");
        }
    }
}

#[test]
fn an_older_client_gets_jpeg_for_photographs_and_png_for_the_rest() {
    let photo = jpeg(&gradient(40, 30), |_| ());
    assert_eq!(run(&photo, "").format, Some(Format::Jpeg));
    assert_eq!(run(&photo, "w=9&h=9&fit=contain&bg=red").format, Some(Format::Jpeg));
    assert_eq!(run(&photo, "w=9&h=9&fit=contain").format, Some(Format::Png));
    assert_eq!(run(&png(gradient(40, 30)), "").format, Some(Format::Png));
    assert_eq!(run(&file(flat(4, 4, RED), ImageFormat::WebP), "").format, Some(Format::Jpeg));
    assert_eq!(run(&file(flat(4, 4, [9; 4]), ImageFormat::WebP), "").format, Some(Format::Png));
}

#[test]
fn a_flat_colour_stays_flat_at_any_shape() {
    const TEAL: [u8; 4] = [20, 140, 150, 255];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..400 {
        let [width, height, w, h] = [(); 4].map(|()| {
            let bits = random.u32(1..9);
            random.u32(1..1 << bits)
        });
        let sources = tagged(&flat(width, height, TEAL), &crate::orientation::exif(random.u8(1..=8)), &[]);
        let fit = random.choice(["cover", "contain", "fill", "inside"]).unwrap();
        let position = random.choice(["center", "northwest", "southeast"]).unwrap();
        let format = random.choice(["jpeg", "png", "webp"]).unwrap();
        let enlarge = random.bool();
        let query =
            format!("w={w}&h={h}&fit={fit}&pos={position}&enlarge={enlarge}&bg=148c96&q=89&fmt={format}");
        for pixel in pixels(&sources[random.usize(..2)], &query).pixels() {
            assert_near(pixel, TEAL, 5, &query);
        }
    }
}

#[test]
fn a_long_strip_can_be_stretched_the_other_way() {
    let result = pixels(&png(flat(60_000, 2, RED)), "w=2&h=16000&fit=fill&enlarge&fmt=png");
    assert_alike(&result, &flat(2, 16_000, RED), 2, "strip");
}

#[test]
fn a_gif_may_have_runs_longer_than_its_rows() {
    let mut random = fastrand::Rng::with_seed(1);
    for (width, height) in (1..12).flat_map(|width| [5, 40, 3000].map(|height| (width, height))) {
        for run in [2, 30, 100_000] {
            let mut is_red = true;
            let image = image::RgbaImage::from_fn(width, height, |_, _| {
                is_red ^= random.u32(..run) == 0;
                image::Rgba(if is_red { RED } else { WHITE })
            });
            let source = file(image.clone(), image::ImageFormat::Gif);
            assert_alike(&pixels(&source, "fmt=png"), &image, 0, &format!("{width}x{height}, runs of {run}"));
        }
    }
}
