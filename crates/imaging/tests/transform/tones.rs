//! The edits that change colours.

use image::{GrayImage, Luma, Rgba, RgbaImage};
use jpeg_encoder::ColorType;
use moxcms::ColorProfile;

use crate::support::*;

#[test]
fn each_edit_gives_its_colour_and_leaves_alpha_alone() {
    // Red has a luminance of 0.2126, which is grey 127 and L 53.2. Grey 119 has L 50.
    for (query, from, to) in [
        ("negate", [200, 100, 50], [55, 155, 205]),
        ("grayscale", [255, 0, 0], [127; 3]),
        ("saturation=0", [255, 0, 0], [127; 3]),
        ("threshold=127", [255, 0, 0], [255; 3]),
        ("threshold=128", [255, 0, 0], [0; 3]),
        ("brightness=0.5", [255; 3], [119; 3]),
        ("lightness=50", [0; 3], [119; 3]),
        // Lab 50, 20, 0 becomes 50, 0, 20.
        ("hue=90", [151, 106, 120], [131, 118, 85]),
        ("tint=976a78", [119; 3], [151, 106, 120]),
        ("tint=red", [255; 3], [255; 3]),
        ("gamma=2.2", [3, 100, 250], [3, 100, 250]),
        ("gamma=2&gammaOut=1", [51, 102, 255], [10, 41, 255]),
        ("gamma=1&gammaOut=2&negate", [10, 41, 255], [205, 153, 0]),
    ] {
        for alpha in [255, 90] {
            let source = png(flat(4, 4, [from[0], from[1], from[2], alpha]));
            let result = pixels(&source, &format!("fmt=png&{query}"))[(1, 1)];
            assert_near(&result, [to[0], to[1], to[2], alpha], 1, query);
            assert_eq!(result[3], alpha);
        }
    }
}

#[test]
fn gamma_averages_light() {
    let stripes = png(GrayImage::from_fn(64, 64, |x, _| Luma([if x % 2 == 0 { 0 } else { 255 }])));
    // 255 * 0.5^(1 / 2.2) is 186.
    for (query, grey) in [("", 128), ("gamma=2.2", 186), ("gamma=2.2&blur=1", 186)] {
        assert_near(&pixels(&stripes, &format!("w=16&{query}"))[(8, 8)], [grey, grey, grey, 255], 1, query);
    }
}

#[test]
fn normalize_stretches_what_can_be_seen() {
    // L is 25, 50 and 75.
    let greys = [[59, 255], [119, 255], [185, 255], [0, 0], [255, 0]];
    let image = RgbaImage::from_fn(5, 1, |x, _| Rgba([0, 0, 0, 1].map(|part| greys[x as usize][part])));
    let result = pixels(&png(image), "normalize&fmt=png");
    for (x, grey) in [(0, 0), (1, 119), (2, 255)] {
        assert_near(&result[(x, 0)], [grey, grey, grey, 255], 1, "normalize");
    }
    assert_alike(&pixels(&png(flat(4, 4, RED)), "normalize"), &flat(4, 4, RED), 0, "flat");
}

#[test]
fn flatten_leaves_nothing_transparent() {
    let source = png(flat(8, 8, [255, 0, 0, 51]));
    for (query, picture, margin) in
        [("", [255, 204, 204, 255], WHITE), ("bg=000", [51, 0, 0, 255], [0, 0, 0, 255])]
    {
        let result = pixels(&source, &format!("flatten&extend=1&fmt=png&{query}"));
        assert_eq!([result[(4, 4)].0, result[(0, 0)].0], [picture, margin]);
    }
}

#[test]
fn what_is_transparent_stays_white_in_a_jpeg() {
    for query in ["negate", "brightness=0.3"] {
        let result = pixels(&png(flat(16, 16, RED)), &format!("extend=16&fmt=jpeg&{query}"));
        assert_near(&result[(2, 2)], WHITE, 2, query);
    }
}

#[test]
fn every_colour_model_and_gamut_is_edited_as_its_srgb() {
    let image = flat(16, 16, [190, 90, 70, 255]);
    let [wide, ..] = tagged(&image, &[], &ColorProfile::new_display_p3().encode().unwrap());
    let inks = [40, 150, 170, 30].repeat(256);
    for source in [
        wide,
        jpeg(&image, |_| ()),
        jpeg_of(&[90; 256], (16, 16), ColorType::Luma, |_| ()),
        jpeg_of(&inks, (16, 16), ColorType::Cmyk, |_| ()),
        jpeg_of(&inks, (16, 16), ColorType::CmykAsYcck, |_| ()),
    ] {
        // A coloured margin brings any source to sRGB.
        let srgb = png(flat(16, 16, pixels(&source, "extend=1&bg=123456&fmt=png")[(8, 8)].0));
        for edit in ["negate", "grayscale", "hue=70", "lightness=9", "tint=teal", "gamma=2&gammaOut=1.5&w=8"]
        {
            let query = format!("fmt=png&sharpen&blur=1&median=3&{edit}");
            assert!(!contains(&run(&source, &query).bytes, b"iCCP"), "{edit}");
            assert_alike(&pixels(&source, &query), &pixels(&srgb, &query), 3, edit);
        }
    }
}
