//! Mirrors, turns, crops, trims, positions and margins.

use image::{Rgba, RgbaImage, imageops};

use crate::support::*;

const BLUE: [u8; 4] = [0, 0, 255, 255];

fn edited(image: &RgbaImage, query: &str) -> RgbaImage {
    pixels(&png(image.clone()), &format!("fmt=png&{query}"))
}

/// A red rectangle of 30x20 at 10,15 in a picture of 100x60.
fn on_ground(ground: [u8; 4]) -> RgbaImage {
    let mut image = flat(100, 60, ground);
    imageops::replace(&mut image, &flat(30, 20, RED), 10, 15);
    image
}

/// The picture stored on its side, in each format, with the EXIF that turns it upright.
fn sideways(image: &RgbaImage) -> [Vec<u8>; 3] {
    let exif = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    tagged(&imageops::rotate270(image), exif, &[])
}

#[test]
fn exif_comes_first_then_mirrors_then_turns_then_the_crop() {
    let image = gradient(48, 32);
    let turned = imageops::rotate90(&imageops::flip_vertical(&image));
    for (query, wanted) in [
        ("flip", imageops::flip_vertical(&image)),
        ("flop", imageops::flip_horizontal(&image)),
        ("rotate=180", imageops::rotate180(&image)),
        ("rotate=-90", imageops::rotate270(&image)),
        ("crop=3,5,20,30&rotate=90&flip", imageops::crop_imm(&turned, 3, 5, 20, 30).to_image()),
    ] {
        for (source, tolerance) in sideways(&image).iter().zip([6, 0, 0]) {
            assert_alike(&pixels(source, &format!("fmt=png&{query}")), &wanted, tolerance, query);
        }
    }
}

#[test]
fn a_crop_is_cut_down_to_fit_unless_it_is_wholly_outside() {
    assert_eq!(edited(&gradient(40, 30), "crop=30,10,500,500").dimensions(), (10, 20));
    for query in ["crop=40,0,5,5", "crop=0,30,5,5", "crop=35,0,5,5&rotate=90"] {
        let error = attempt(&png(gradient(40, 30)), query).unwrap_err();
        assert!(error.status() == 400 && error.to_string().contains("crop"), "{query}: {error}");
    }
}

#[test]
fn nothing_beside_a_crop_bleeds_into_it() {
    for (width, height) in [(9, 6), (90, 60)] {
        let result = edited(&on_ground(BLUE), &format!("crop=10,15,30,20&w={width}&enlarge"));
        assert_alike(&result, &flat(width, height, RED), 0, "crop");
    }
}

#[test]
fn a_free_rotation_is_clockwise_about_the_middle() {
    // The box is 100 cos 30 + 60 sin 30 by 100 sin 30 + 60 cos 30. The red's middle goes from (-25, -5)
    // of the picture's to (-19.2, -16.8).
    for (query, size, scale) in [("rotate=30", (117, 102), 1.0), ("rotate=30&w=39", (39, 34), 1.0 / 3.0)] {
        let result = edited(&on_ground(BLUE), query);
        assert_eq!(result.dimensions(), size);
        let (mut sums, mut area) = ([0.0; 3], 0.0);
        for (x, y, pixel) in result.enumerate_pixels() {
            let red = f64::from(pixel[0]) * f64::from(pixel[3]);
            sums =
                [sums[0] + red * (f64::from(x) + 0.5), sums[1] + red * (f64::from(y) + 0.5), sums[2] + red];
            area += f64::from(pixel[3]) / 255.0 / scale / scale;
        }
        let middle = [sums[0] / sums[2] / scale - 58.5, sums[1] / sums[2] / scale - 51.0];
        assert!((middle[0] + 19.15).abs() < 0.3 && (middle[1] + 16.83).abs() < 0.3, "{query}: {middle:?}");
        assert!((area - 6000.0).abs() < 30.0, "{query}: {area}");
    }
}

#[test]
fn corners_take_the_background_and_edges_stay_clean() {
    let clear = edited(&flat(60, 40, RED), "rotate=33");
    assert_eq!(clear[(0, 0)][3], 0);
    assert!(clear.pixels().filter(|pixel| (1..255).contains(&pixel[3])).count() > 100);
    assert!(clear.pixels().all(|pixel| pixel[3] == 0 || pixel.0[..3] == RED[..3]));

    assert_near(&edited(&flat(60, 40, RED), "rotate=33&bg=0000ff")[(0, 0)], BLUE, 0, "opaque");
    let see_through = edited(&flat(60, 40, [255, 0, 0, 100]), "rotate=33&bg=0000ff80");
    assert_eq!([see_through[(0, 0)].0, see_through[(36, 33)].0], [[0, 0, 255, 128], [255, 0, 0, 100]]);
}

#[test]
fn trim_removes_the_colour_of_the_top_left_pixel() {
    for ground in [WHITE, BLUE, [0; 4]] {
        let mut image = on_ground(ground);
        image[(80, 50)] = Rgba(RED);
        // A speck is no content, and nor are the four corners of the rectangle, which leaves its box.
        assert_alike(&edited(&image, "trim"), &flat(30, 20, RED), 0, "trim");
        assert_eq!(edited(&image, "trim&w=15").dimensions(), (15, 10));
        assert_eq!(edited(&image, "trim&crop=25,0,99,99").dimensions(), (5, 20));
    }
    let mut halves = flat(50, 20, WHITE);
    imageops::replace(&mut halves, &flat(50, 8, [0, 0, 0, 255]), 0, 12);
    for source in sideways(&halves) {
        assert_eq!(pixels(&source, "trim=60&fmt=png").dimensions(), (50, 8));
        assert_eq!(pixels(&source, "trim=60&flip&fmt=png").dimensions(), (50, 12));
    }
}

#[test]
fn trim_heeds_its_threshold_and_its_colour() {
    let image = on_ground([235, 0, 0, 255]);
    for (query, size) in [
        ("trim=19", (30, 20)),
        ("trim=20", (100, 60)),
        ("trim&bg=white", (100, 60)),
        ("trim&bg=eb0000", (30, 20)),
        ("trim&bg=eb0000&rotate=30", (36, 32)),
    ] {
        let (width, height) = edited(&image, query).dimensions();
        let slack = u32::from(query.contains("rotate"));
        assert!(
            width.abs_diff(size.0) <= slack && height.abs_diff(size.1) <= slack,
            "{query}: {width}x{height}"
        );
    }
}

#[test]
fn entropy_attention_and_focus_find_the_subject() {
    let mut random = fastrand::Rng::with_seed(1);
    let subject = RgbaImage::from_fn(40, 40, |_, _| Rgba([random.u8(150..), random.u8(..150), 60, 255]));
    for left in [20, 240] {
        let mut image = flat(300, 100, [70, 110, 160, 255]);
        imageops::replace(&mut image, &subject, left, 30);
        let focus = format!("focus={},0.5", (left + 20) as f32 / 300.0);
        for how in ["pos=entropy", "pos=attention", &focus, "pos=center"] {
            for source in sideways(&image) {
                let result = pixels(&source, &format!("w=50&h=50&fmt=png&{how}"));
                let shown = result.pixels().filter(|pixel| pixel[0] > 130).count();
                assert_eq!(shown > 350, how != "pos=center", "{how} at {left}: {shown}");
            }
        }
    }
}

#[test]
fn extend_continues_the_picture_in_four_ways() {
    let row = RgbaImage::from_fn(3, 1, |x, _| Rgba([x as u8 + 1, 0, 0, 255]));
    for (with, wanted) in [
        ("background", [9, 9, 9, 9, 1, 2, 3, 9, 9]),
        ("copy", [1, 1, 1, 1, 1, 2, 3, 3, 3]),
        ("repeat", [3, 1, 2, 3, 1, 2, 3, 1, 2]),
        ("mirror", [3, 3, 2, 1, 1, 2, 3, 3, 2]),
    ] {
        for margins in ["extend=0,2,0,4", "extend=4,0,2,0&rotate=90"] {
            let result = edited(&row, &format!("{margins}&extendWith={with}&bg=090000"));
            assert_eq!(result.pixels().map(|pixel| pixel[0]).collect::<Vec<_>>(), wanted, "{with} {margins}");
        }
    }
    let padded = edited(&flat(20, 10, RED), "w=10&h=10&fit=contain&extend=2");
    assert_eq!([3, 4, 8, 9].map(|y| padded[(2, y)][3]), [0, 255, 255, 0]);
    assert_eq!(padded.dimensions(), (14, 14));
}

#[test]
fn imgproxys_auto_and_zoom_follow_the_picture() {
    let source = png(gradient(400, 300));
    for (options, wanted) in [
        ("rs:auto:100:50", (100, 50)),
        ("rs:auto:100:100", (100, 100)),
        ("rs:auto:100:200", (100, 75)),
        ("rs:auto:100:200/rot:90", (100, 200)),
        ("z:0.25", (100, 75)),
        ("z:2", (400, 300)),
        ("z:2/el:1/c:10:30", (20, 60)),
    ] {
        let settings = coldgate_imaging::Settings::default();
        assert_eq!(imgproxy(&source, options, &settings).dimensions(), wanted, "{options}");
    }
}
