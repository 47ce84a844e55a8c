//! Broken, foreign and oversized sources give an error, never a wrong picture.

use image::{ImageFormat, Rgba, RgbaImage};

use crate::animation::{apng, moving};
use crate::avif::Avif;
use crate::support::*;

/// A noisy picture in each encoding, so that all of every file is needed.
fn sources() -> Vec<(&'static str, Vec<u8>)> {
    let mut random = fastrand::Rng::with_seed(1);
    let image = RgbaImage::from_fn(48, 40, |_, _| Rgba([random.u8(..4) * 80, random.u8(..4) * 80, 0, 255]));
    vec![
        ("baseline", jpeg(&image, |_| ())),
        ("progressive", jpeg(&image, |encoder| encoder.set_progressive(true))),
        ("restarts", jpeg(&image, |encoder| encoder.set_restart_interval(1))),
        ("lossy WebP", run(&png(image.clone()), "fmt=webp").bytes),
        ("lossless WebP", file(image.clone(), ImageFormat::WebP)),
        ("GIF", file(image.clone(), ImageFormat::Gif)),
        ("AVIF", Avif::default().encode(&image)),
        ("TIFF", crate::tiff::compressed(&image, tiff::encoder::Compression::Lzw)),
        ("BMP", file(image.clone(), ImageFormat::Bmp)),
        ("PNG", png(image)),
    ]
}

fn status(source: &[u8], query: &str) -> u16 {
    attempt(source, query).map_or_else(|error| error.status(), |_| 200)
}

#[test]
fn a_file_cut_at_any_offset_never_gives_a_partial_picture() {
    for (name, source) in sources() {
        let whole = run(&source, "w=8&fmt=png");
        for length in 18..source.len() {
            match attempt(&source[..length], "w=8&fmt=png") {
                // Only a trailer, which holds no pixels, may be missing.
                Ok(picture) => assert!(length + 24 >= source.len() && picture == whole, "{name} at {length}"),
                Err(error) => assert!(error.status() == 422 && error.detail().is_some(), "{name}: {error:?}"),
            }
        }
    }
}

#[test]
fn a_cut_jpeg_is_refused_behind_a_harmless_warning_and_an_end_marker() {
    let whole = jpeg(&gradient(200, 200), |_| ());
    let tables = whole.windows(2).position(|marker| marker == [0xFF, 0xDB]).unwrap();
    let cut = [&whole[..tables], &[0; 3], &whole[tables..whole.len() / 2], &[0xFF, 0xD9]].concat();
    assert_eq!(status(&cut, "w=50"), 422);
}

#[test]
fn damaged_bytes_give_a_picture_or_a_client_error() {
    let mut random = fastrand::Rng::with_seed(2);
    let frames = moving(&gradient(32, 32));
    let png = apng(&frames, 50, 0);
    let animations = [
        ("animated GIF", run(&png, "fmt=gif").bytes),
        ("animated WebP", run(&png, "fmt=webp").bytes),
        ("animated AVIF", Avif::default().encode_all(&frames, 50, 0)),
        ("APNG", png),
    ];
    for (name, source) in sources().into_iter().chain(animations) {
        for _ in 0..300 {
            let mut damaged = source.clone();
            damaged[random.usize(..source.len().min(700))] = random.u8(..);
            if let Err(error) = within(100_000, &damaged, "") {
                assert!(error.status() < 500, "{name}: {error:?}");
            }
        }
    }
}

#[test]
fn other_files_are_named() {
    for (source, name) in [
        (&b""[..], "empty"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1", "HEIC"),
        (b"\n<!DOCTYPE html><svg/>", "HTML"),
        (b"\0\0\0\x14ftypisom\0\0\0\0mp41avif", "a video"),
        (b"RIFF", "not a known kind"),
    ] {
        let error = attempt(source, "").unwrap_err();
        assert_eq!(error.status(), 415);
        assert!(error.to_string().starts_with(&format!("The source is {name}")), "{error}");
    }
}

#[test]
fn pixel_limits_apply_to_the_header() {
    for (name, source) in sources() {
        let within = |max_pixels| within(max_pixels, &source, "").map_err(|error| error.status());
        assert!(within(48 * 40).is_ok(), "{name}");
        assert_eq!(within(48 * 40 - 1), Err(413), "{name}");
    }
    // The data would run out at once, so 413 shows that none was decoded.
    let mut huge = jpeg(&gradient(16, 16), |_| ());
    let frame = huge.windows(2).position(|marker| marker == [0xFF, 0xC0]).unwrap();
    huge[frame + 5..][..4].fill(0xF0);
    assert_eq!(status(&huge, "w=10"), 413);
    assert_eq!(status(&png(flat(100_001, 1, RED)), "w=10"), 413);
}

#[test]
fn a_result_must_fit_the_limit_and_its_format() {
    let strip = png(flat(20_000, 2, RED));
    assert_eq!(status(&strip, "w=6000&h=6000&enlarge"), 400);
    assert_eq!(status(&strip, "w=6000&h=6000&fit=contain"), 400);
    assert_eq!(status(&strip, "h=16000&enlarge"), 400);
    assert_eq!(status(&strip, "h=2&fmt=webp"), 400);
    assert_eq!(status(&strip, "h=2&fmt=jpeg"), 200);
}

#[test]
fn a_png_needs_no_end_chunk() {
    let whole = png(gradient(40, 30));
    assert_alike(&pixels(&whole[..whole.len() - 12], ""), &gradient(40, 30), 0, "no IEND");
}

#[test]
fn what_follows_a_webps_pixels_is_not_taken_for_them() {
    for (name, mut source) in sources().into_iter().filter(|(name, _)| name.ends_with("WebP")) {
        // The lengths of the file and of its one chunk. The rest of the pixels then trail behind.
        let kept = (source.len() as u32 * 3 / 4) & !1;
        source[4..8].copy_from_slice(&(kept - 8).to_le_bytes());
        source[16..20].copy_from_slice(&(kept - 20).to_le_bytes());
        assert_eq!(status(&source, "fmt=webp"), 422, "{name}");
    }
}

#[test]
fn a_jpeg_needs_a_scan_of_each_component() {
    let whole = jpeg(&gradient(32, 32), |encoder| encoder.set_progressive(true));
    let mut scans = (0..whole.len()).filter(|&at| whole[at..].starts_with(&[0xFF, 0xDA]));
    let luma_alone = [&whole[..scans.nth(1).unwrap()], &[0xFF, 0xD9]].concat();
    assert_eq!([status(&luma_alone, ""), status(&luma_alone, "w=4")], [422; 2]);
}

#[test]
fn a_component_with_no_scan_of_its_means_is_read_alike_at_every_size() {
    let whole = jpeg(&gradient(96, 96), |encoder| encoder.set_progressive(true));
    let scans: Vec<_> = (0..whole.len()).filter(|&at| whole[at..].starts_with(&[0xFF, 0xDA])).collect();
    // The means of each component come first, in a scan of their own.
    let lacking = [&whole[..scans[1]], &whole[scans[3]..]].concat();
    assert_eq!([status(&lacking, "w=90"), status(&lacking, "w=1")], [200; 2]);
}
