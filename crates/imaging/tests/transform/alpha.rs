//! Transparency, backgrounds and padding.

use image::{Rgba, RgbaImage};

use crate::support::*;

/// A red disc. The invisible pixels around it are green, which must never show.
fn disc() -> Vec<u8> {
    png(RgbaImage::from_fn(200, 200, |x, y| {
        Rgba(if (x as f32 - 100.0).hypot(y as f32 - 100.0) < 70.0 { RED } else { [0, 255, 0, 0] })
    }))
}

#[test]
fn edges_have_no_fringe() {
    for (format, tolerance) in [("png", 1), ("webp", 6)] {
        let result = pixels(&disc(), &format!("w=61&fmt={format}"));
        assert_eq!((result[(0, 0)][3], result[(30, 30)][3]), (0, 255));
        assert!(result.pixels().filter(|pixel| (20..235).contains(&pixel[3])).count() > 50);
        for pixel in result.pixels().filter(|pixel| pixel[3] > 0) {
            assert_near(pixel, [255, 0, 0, pixel[3]], tolerance, format);
        }
    }
}

#[test]
fn faint_pixels_keep_their_colour() {
    let faint = [200, 100, 50, 3];
    assert_alike(&pixels(&png(flat(40, 40, faint)), "w=17&fmt=png"), &flat(17, 17, faint), 1, "faint");
}

#[test]
fn a_jpeg_has_white_or_the_background_behind_it() {
    for (query, behind) in
        [("", WHITE), ("bg=0000ff", [0, 0, 255, 255]), ("bg=00000080", [127, 127, 127, 255])]
    {
        let result = pixels(&disc(), &format!("fmt=jpeg&{query}"));
        assert_near(&result[(2, 2)], behind, 3, query);
        assert_near(&result[(100, 100)], RED, 3, query);
    }
}

#[test]
fn padding_is_transparent_where_the_format_allows() {
    let source = jpeg(&flat(200, 100, RED), |_| ());
    let padded = |query: &str| pixels(&source, &format!("w=100&h=100&fit=contain&{query}"));
    for format in ["fmt=png", "fmt=webp"] {
        let result = padded(format);
        assert_eq!([24, 25, 74, 75].map(|y| result[(50, y)][3]), [0, 255, 255, 0], "{format}");
        assert_near(&result[(50, 25)], RED, 8, format);
    }
    assert_near(&padded("fmt=jpeg")[(50, 2)], WHITE, 2, "jpeg");
    assert_near(&padded("fmt=png&bg=11223344&pos=top")[(50, 50)], [0x11, 0x22, 0x33, 0x44], 0, "background");
}
