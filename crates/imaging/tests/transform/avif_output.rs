//! What an AVIF result keeps of a picture, and what it costs in bytes.

use coldgate_imaging::{Accepted, Effort, Query, Settings, Stop, Transform};
use image::{Rgba, RgbaImage};

use crate::support::*;

/// Waves of several lengths, with grain.
fn photograph(width: u32, height: u32) -> RgbaImage {
    let mut random = fastrand::Rng::with_seed(3);
    RgbaImage::from_fn(width, height, |x, y| {
        let (x, y) = (x as f32, y as f32);
        let light = 50.0 * (x * y / 900.0).sin() * (x / 70.0).cos() + 6.0 * random.f32();
        let channel = |length: f32| (120.0 + light + 40.0 * ((x + y) / length).sin()) as u8;
        Rgba([channel(31.0), channel(57.0), channel(83.0), 255])
    })
}

/// Lines of small letters from a short alphabet.
fn page(width: u32, height: u32, ink: [u8; 4]) -> RgbaImage {
    let letter = |column: u32, line: u32| fastrand::Rng::with_seed((column * 997 + line).into()).u64(..12);
    RgbaImage::from_fn(width, height, |x, y| {
        let dots = fastrand::Rng::with_seed(letter(x / 7, y / 14)).u64(..);
        let is_ink = x % 7 < 5 && y % 14 < 8 && dots >> (y % 14 * 5 + x % 7) & 1 == 1;
        Rgba(if is_ink { ink } else { [255; 4] })
    })
}

/// The bytes of the result, and its mean error in a channel.
fn outcome(image: &RgbaImage, source: &[u8], query: &str, effort: Effort) -> (usize, f64) {
    let options = Query::parse(format!("fmt=avif&{query}").as_bytes()).unwrap().options;
    let settings = Settings { effort, ..Settings::default() };
    let transform = Transform::open(source, &options, Accepted::default(), &settings).unwrap();
    let file = transform.run(Stop(&|| false)).unwrap().bytes;
    let result = pixels(&file, "fmt=png");
    assert_eq!(result.dimensions(), image.dimensions());
    let sum: f64 =
        result.iter().zip(image.iter()).map(|(&got, &wanted)| f64::from(got.abs_diff(wanted))).sum();
    (file.len(), sum / f64::from(3 * image.width() * image.height()))
}

#[test]
fn quality_buys_likeness_with_bytes() {
    let image = photograph(261, 203);
    let source = full_chroma_jpeg(&image);
    for effort in [Effort::Fast, Effort::Small] {
        let outcomes = [1, 30, 52, 75, 100].map(|q| outcome(&image, &source, &format!("q={q}"), effort));
        assert!(outcomes.is_sorted_by(|low, high| low.0 < high.0 && low.1 > high.1), "{outcomes:?}");
        assert!(outcomes[2].1 < 4.0, "{outcomes:?}");
    }
}

#[test]
fn large_blocks_reach_the_edges_of_any_size() {
    for (width, height) in [(641, 403), (4001, 67), (63, 4001)] {
        let image = photograph(width, height);
        let (_, error) = outcome(&image, &full_chroma_jpeg(&image), "q=80", Effort::Fast);
        assert!(error < 4.0, "{width}x{height}: {error}");
    }
}

#[test]
fn text_stays_sharp() {
    let image = page(640, 420, [0, 0, 0, 255]);
    let (_, error) = outcome(&image, &png(image.clone()), "", Effort::Fast);
    assert!(error < 1.0, "{error}");
}

#[test]
fn coloured_text_keeps_its_colour_in_a_screenshot_and_in_a_thumbnail() {
    let (screenshot, thumbnail) = (page(640, 420, RED), page(96, 96, RED));
    for (image, source) in
        [(&screenshot, png(screenshot.clone())), (&thumbnail, full_chroma_jpeg(&thumbnail))]
    {
        let (_, error) = outcome(image, &source, "", Effort::Fast);
        assert!(error < 2.0, "{:?}: {error}", image.dimensions());
    }
}

#[test]
fn a_letter_that_comes_again_costs_little() {
    let image = page(640, 420, RED);
    let (bytes, _) = outcome(&image, &png(image.clone()), "", Effort::Fast);
    let letters = 640 / 7 * 420 / 14;
    assert!(bytes < 5 * letters, "{bytes}");
}

fn full_chroma_jpeg(image: &RgbaImage) -> Vec<u8> {
    jpeg(image, |encoder| encoder.set_sampling_factor(jpeg_encoder::SamplingFactor::F_1_1))
}
