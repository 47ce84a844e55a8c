//! ICC profiles are kept, dropped or converted, and the picture looks the same.

use std::io::Cursor;

use image::{ImageDecoder, codecs::png::PngDecoder};
use jpeg_encoder::ColorType;
use moxcms::ColorProfile;

use crate::support::*;

/// One colour in Display P3 and in sRGB, by the matrices of the two standards.
pub const IN_P3: [u8; 4] = [200, 100, 50, 255];
pub const IN_SRGB: [u8; 4] = [215, 93, 31, 255];

fn profile_of_png(png: &[u8]) -> Option<Vec<u8>> {
    PngDecoder::new(Cursor::new(png)).unwrap().icc_profile().unwrap()
}

#[test]
fn a_wide_gamut_profile_travels_with_unchanged_numbers() {
    let p3 = ColorProfile::new_display_p3().encode().unwrap();
    for source in tagged(&flat(32, 32, IN_P3), &[], &p3) {
        for query in ["w=16&fmt=jpeg", "w=16&fmt=webp", "w=16&fmt=avif"] {
            assert!(contains(&run(&source, query).bytes, &p3), "{query}");
        }
        assert_eq!(profile_of_png(&run(&source, "w=16&fmt=png").bytes).as_ref(), Some(&p3));
        assert_alike(&pixels(&source, "w=16&fmt=webp"), &flat(16, 16, IN_P3), 4, "kept");
    }
}

#[test]
fn a_coloured_background_brings_the_picture_to_srgb() {
    let query = "w=32&h=64&fit=contain&bg=ff0000&fmt=png";
    for source in tagged(&flat(32, 32, IN_P3), &[], &ColorProfile::new_display_p3().encode().unwrap()) {
        assert_eq!(profile_of_png(&run(&source, query).bytes), None);
        let result = pixels(&source, query);
        assert_near(&result[(16, 32)], IN_SRGB, 3, "picture");
        assert_near(&result[(16, 0)], RED, 0, "padding");
    }
}

#[test]
fn srgb_damaged_and_mismatched_profiles_are_dropped() {
    let [srgb, grey] = [ColorProfile::new_srgb(), ColorProfile::new_gray_with_gamma(1.0)];
    for icc in [srgb.encode().unwrap(), grey.encode().unwrap(), vec![7; 300]] {
        for source in tagged(&flat(16, 16, IN_P3), &[], &icc) {
            assert_eq!(profile_of_png(&run(&source, "fmt=png").bytes), None);
            assert_alike(&pixels(&source, "fmt=png"), &flat(16, 16, IN_P3), 2, "dropped");
        }
    }
}

#[test]
fn a_grey_profile_is_converted() {
    let linear = ColorProfile::new_gray_with_gamma(1.0).encode().unwrap();
    let source =
        jpeg_of(&[128; 64], (8, 8), ColorType::Luma, |encoder| encoder.add_icc_profile(&linear).unwrap());
    // Half the light is 188 in sRGB.
    assert_alike(&pixels(&source, "fmt=png"), &flat(8, 8, [188, 188, 188, 255]), 1, "grey");
}
