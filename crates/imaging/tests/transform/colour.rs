//! ICC profiles are kept, dropped or converted, and the picture looks the same.

use std::io::Cursor;

use image::{ImageDecoder, codecs::png::PngDecoder};
use jpeg_encoder::ColorType;
use moxcms::{
    ColorProfile, DataColorSpace, LutDataType, LutMultidimensionalType, LutStore, LutType, LutWarehouse,
    Matrix3d, Vector3d, curve_from_gamma,
};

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

#[test]
fn a_cmyk_profile_is_converted_by_either_kind_of_table() {
    // In Lab, the corner without ink is a grey of L = 50, and the others are black.
    let corners = |full: u16| [vec![full / 2, 0x8000, 0x8000], [0, 0x8000, 0x8000].repeat(15)].concat();
    let line = |channels| LutStore::Store16([0, 0xFFFF].repeat(channels));
    let older = LutWarehouse::Lut(LutDataType {
        num_input_channels: 4,
        num_output_channels: 3,
        num_clut_grid_points: 2,
        matrix: Matrix3d::IDENTITY,
        num_input_table_entries: 2,
        num_output_table_entries: 2,
        input_table: line(4),
        clut_table: LutStore::Store16(corners(0xFF00)),
        output_table: line(3),
        lut_type: LutType::Lut16,
    });
    let newer = LutWarehouse::Multidimensional(LutMultidimensionalType {
        num_input_channels: 4,
        num_output_channels: 3,
        grid_points: std::array::from_fn(|axis| if axis < 4 { 2 } else { 0 }),
        clut: Some(LutStore::Store16(corners(0xFFFF))),
        a_curves: vec![curve_from_gamma(1.0); 4],
        b_curves: vec![curve_from_gamma(1.0); 3],
        m_curves: vec![curve_from_gamma(1.0); 3],
        matrix: Matrix3d::IDENTITY,
        bias: Vector3d::default(),
    });
    for table in [older, newer] {
        let mut profile = ColorProfile::default();
        (profile.color_space, profile.pcs) = (DataColorSpace::Cmyk, DataColorSpace::Lab);
        profile.lut_a_to_b_perceptual = Some(table);
        let icc = profile.encode().unwrap();
        offer_seed("profiles", &icc);
        let source =
            jpeg_of(&[0; 256], (8, 8), ColorType::Cmyk, |encoder| encoder.add_icc_profile(&icc).unwrap());
        assert_alike(&pixels(&source, "fmt=png"), &flat(8, 8, [119, 119, 119, 255]), 2, "no ink");
    }
}

#[test]
fn a_png_without_a_profile_follows_its_gamma_and_primaries() {
    let chunk = |file: &[u8], name, values: &[u32]| {
        with_png_chunk(file, name, &values.iter().flat_map(|value| value.to_be_bytes()).collect::<Vec<_>>())
    };
    let grey = |level| [level, level, level, 255];
    let (middle, orange) = (png(flat(8, 8, grey(128))), png(flat(8, 8, IN_P3)));
    let linear = chunk(&middle, b"gAMA", &[100_000]);
    let p3 = [31_270, 32_900, 68_000, 32_000, 26_500, 69_000, 15_000, 6_000];
    for (case, source, wanted) in [
        ("linear", linear.clone(), grey(186)),
        (
            "linear grey",
            chunk(&png(image::GrayImage::from_pixel(8, 8, [128].into())), b"gAMA", &[100_000]),
            grey(186),
        ),
        ("P3", chunk(&orange, b"cHRM", &p3), IN_SRGB),
        ("sRGB outranks it", with_png_chunk(&linear, b"sRGB", &[0]), grey(128)),
        ("stored dark", chunk(&middle, b"gAMA", &[250_000]), grey(226)),
        ("no gamma", chunk(&middle, b"gAMA", &[0]), grey(128)),
        ("no gamut", chunk(&orange, b"cHRM", &[30_000; 8]), IN_P3),
    ] {
        // A GIF has no profile, so it is sRGB. Without parameters, the source is sent with its chunks.
        for source in [run(&source, "").bytes, run(&source, "w=4").bytes, source] {
            assert_near(&pixels(&source, "fmt=gif")[(2, 2)], wanted, 2, case);
        }
    }
    let srgb = [31_270, 32_900, 64_000, 33_000, 30_000, 60_000, 15_000, 6_000];
    let usual = chunk(&chunk(&orange, b"gAMA", &[45_455]), b"cHRM", &srgb);
    assert_eq!([run(&usual, ""), run(&usual, "w=4")], [run(&orange, ""), run(&orange, "w=4")]);
}

#[test]
fn a_gif_follows_its_profile() {
    let (plain, p3) =
        (file(flat(4, 4, IN_P3), image::ImageFormat::Gif), ColorProfile::new_display_p3().encode().unwrap());
    let parts: Vec<u8> = p3.chunks(255).flat_map(|part| [&[part.len() as u8], part].concat()).collect();
    let (head, body) = plain.split_at(plain.windows(2).position(|start| start == [0x21, 0xF9]).unwrap());
    let source = [head, b"\x21\xFF\x0BICCRGBG1012", &parts, &[0], body].concat();
    assert_near(&pixels(&source, "fmt=gif")[(0, 0)], IN_SRGB, 2, "P3");
}
