//! A PNG result is exact, and small for its kind of picture.

use coldgate_imaging::{Accepted, Effort, Query, Settings, transform};
use image::{Rgba, RgbaImage, imageops};
use png::{BitDepth, ColorType, Filter};

use crate::support::*;

/// Checks the pixels. The flip keeps the source from being sent as it is.
fn written(image: &RgbaImage, effort: Effort) -> Vec<u8> {
    let (source, query) = (png(imageops::flip_vertical(image)), Query::parse(b"flip&fmt=png").unwrap());
    let settings = Settings { effort, ..Settings::default() };
    let file = transform(&source, &query.options, Accepted::default(), &settings).unwrap().bytes;
    let mut visible = image.clone();
    visible.pixels_mut().filter(|pixel| pixel[3] == 0).for_each(|pixel| pixel.0 = [0; 4]);
    let got = image::load_from_memory(&file).unwrap().into_rgba8();
    assert!(got == visible, "{:?}", image.dimensions());
    file
}

fn form(file: &[u8]) -> (ColorType, BitDepth) {
    let reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
    (reader.info().color_type, reader.info().bit_depth)
}

type Colours = fn(usize) -> [u8; 4];

fn scattered(width: u32, height: u32, colours: usize, colour: Colours) -> RgbaImage {
    let mut random = fastrand::Rng::with_seed(1);
    RgbaImage::from_fn(width, height, |_, _| Rgba(colour(random.usize(..colours))))
}

#[test]
fn takes_the_fewest_bits_that_hold_the_colours() {
    use {BitDepth::*, ColorType::*};
    let colour = |index: usize| [index as u8, (index >> 8) as u8, (index * 37) as u8, 255];
    let grey = |index: usize| [15 * index as u8, 15 * index as u8, 15 * index as u8, 255];
    let faded = |index: usize| [9, index as u8, 0, [255, 0, 255, 255, 255, 255, 255, 255][index % 8]];
    let cases: [(usize, Colours, _); 9] = [
        (2, colour, (Indexed, One)),
        (4, faded, (Indexed, Two)),
        (5, colour, (Indexed, Four)),
        (2, grey, (Indexed, One)),
        (17, grey, (Grayscale, Eight)),
        (256, colour, (Indexed, Eight)),
        (256, faded, (Indexed, Eight)),
        (257, colour, (Rgb, Eight)),
        (
            768,
            |index| [index as u8, index as u8, index as u8, [255, 0, 200][index >> 8]],
            (GrayscaleAlpha, Eight),
        ),
    ];
    for (count, colour, wanted) in cases {
        let image = scattered(131, 67, count, colour);
        let file = written(&image, Effort::Fast);
        assert_eq!(form(&file), wanted, "{count}");
        for (width, height) in [(1, 1), (1, 9), (9, 1), (7, 5)] {
            written(&scattered(width, height, count, colour), Effort::Small);
        }
    }
}

#[test]
fn is_as_small_as_the_better_of_predicting_and_not() {
    let (grain, smooth) = (noise(400, 300), gradient(400, 300));
    let photograph = RgbaImage::from_fn(400, 300, |x, y| {
        let [red, green, blue] = [0, 1, 2].map(|i| smooth[(x, y)][i] + grain[(x, y)][i] / 32);
        Rgba([red, green, blue, 255])
    });
    // Forty letters of noise, in no order.
    let text = RgbaImage::from_fn(400, 300, |x, y| {
        grain[(u32::from(grain[(x / 3, y / 12)][0] % 40) * 3 + x % 3, y % 12)]
    });
    for image in [photograph, text, grain] {
        let rgb = image::DynamicImage::from(image.clone()).into_rgb8();
        let usual = [Filter::NoFilter, Filter::Adaptive].map(|filter| {
            let mut file = Vec::new();
            let mut encoder = png::Encoder::new(&mut file, 400, 300);
            encoder.set_color(ColorType::Rgb);
            encoder.set_filter(filter);
            encoder.write_header().unwrap().write_image_data(&rgb).unwrap();
            file.len()
        });
        for effort in [Effort::Fast, Effort::Small] {
            let length = written(&image, effort).len();
            assert!(length <= usual[0].min(usual[1]) * 103 / 100, "{length} against {usual:?}");
        }
    }
}
