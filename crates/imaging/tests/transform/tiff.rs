//! The kinds of TIFF and BMP.

use std::io::Cursor;

use image::{DynamicImage, ImageFormat, Rgba, RgbaImage};
use moxcms::ColorProfile;
use tiff::encoder::{Compression, DeflateLevel, Predictor, TiffEncoder, colortype};

use crate::colour::{IN_P3, IN_SRGB};
use crate::support::*;

const BITS: u16 = 258;
const COMPRESSION: u16 = 259;
const INTERPRETATION: u16 = 262;
const SAMPLES: u16 = 277;
const EXTRA_SAMPLES: u16 = 338;

/// A big-endian file with these tags and strips, or tiles if the tags give their width.
pub fn tiff(size: (u16, u16), tags: &[(u16, &[u16])], chunks: &[&[u8]], icc: &[u8]) -> Vec<u8> {
    let mut file = b"MM\0*\0\0\0\0".to_vec();
    let (mut offsets, mut lengths) = (Vec::new(), Vec::new());
    for chunk in chunks {
        offsets.push(file.len() as u16);
        lengths.push(chunk.len() as u16);
        file.extend_from_slice(chunk);
    }
    let places = if tags.iter().any(|tag| tag.0 == 322) { [324, 325] } else { [273, 279] };
    let own = [(256, &[size.0][..]), (257, &[size.1]), (places[0], &offsets), (places[1], &lengths)];
    let shorts = |&(tag, values): &(u16, &[u16])| {
        // A JPEG's tables must be bytes.
        let (kind, count) = if tag == 347 { (7, 2 * values.len()) } else { (3, values.len()) };
        (tag, kind, count, values.iter().flat_map(|value| value.to_be_bytes()).collect())
    };
    let mut fields: Vec<(u16, u16, usize, Vec<u8>)> = own.iter().chain(tags).map(shorts).collect();
    fields.extend((!icc.is_empty()).then(|| (34_675, 7, icc.len(), icc.to_vec())));
    fields.sort();

    let mut directory = (fields.len() as u16).to_be_bytes().to_vec();
    for (tag, kind, count, mut value) in fields {
        if value.len() > 4 {
            let place = (file.len() as u32).to_be_bytes().to_vec();
            file.extend(std::mem::replace(&mut value, place));
        }
        value.resize(4, 0);
        directory.extend(
            [&tag.to_be_bytes()[..], &kind.to_be_bytes(), &(count as u32).to_be_bytes(), &value].concat(),
        );
    }
    let place = (file.len() as u32).to_be_bytes();
    file[4..8].copy_from_slice(&place);
    [file, directory, vec![0; 4]].concat()
}

pub fn compressed(image: &RgbaImage, compression: Compression) -> Vec<u8> {
    let wide = DynamicImage::from(image.clone()).into_rgb16();
    let predictor =
        if matches!(compression, Compression::Lzw) { Predictor::Horizontal } else { Predictor::None };
    let mut file = Cursor::new(Vec::new());
    let mut encoder =
        TiffEncoder::new(&mut file).unwrap().with_compression(compression).with_predictor(predictor);
    encoder.write_image::<colortype::RGB16>(wide.width(), wide.height(), &wide).unwrap();
    file.into_inner()
}

#[test]
fn reads_the_general_compressions() {
    let image = gradient(37, 21);
    for compression in [
        Compression::Uncompressed,
        Compression::Lzw,
        Compression::Deflate(DeflateLevel::Fast),
        Compression::Packbits,
    ] {
        assert_alike(&pixels(&compressed(&image, compression), "fmt=png"), &image, 0, "16 bits");
    }
}

#[test]
fn undoes_prediction_and_refuses_a_short_strip() {
    let deflated = |row: &[u8]| {
        let mut stored = [0; 64];
        zlib_rs::compress_slice(&mut stored, row, Default::default()).0.to_vec()
    };
    let grey = |level| [level, level, level, 255];
    type Case<'a> = (&'a [(u16, &'a [u16])], &'a [u8], [[u8; 4]; 2]);
    let cases: [Case; 5] = [
        (&[(BITS, &[8]), (317, &[2])], &[200, 100], [grey(200), grey(44)]),
        (&[(BITS, &[8]), (317, &[2]), (SAMPLES, &[2])], &[200, 1, 100, 1], [grey(200), grey(44)]),
        (&[(BITS, &[16]), (317, &[2])], &[0x10, 0xFF, 0x10, 0x22], [grey(17), grey(33)]),
        (&[(BITS, &[32]), (317, &[2])], &[0, 0, 0, 1, 0xFF, 0xFF, 0xFF, 0xFE], [grey(0), WHITE]),
        // The floats 1 and 0 are 3F 00, 80 00, 00 00, 00 00 with their highest bytes first.
        (&[(BITS, &[32]), (317, &[3]), (339, &[3])], &[0x3F, 0xC1, 0x80, 0x80, 0, 0, 0, 0], [WHITE, grey(0)]),
    ];
    for (tags, row, wanted) in cases {
        let tags = [tags, &[(INTERPRETATION, &[1]), (COMPRESSION, &[8])]].concat();
        let wanted = RgbaImage::from_fn(2, 1, |x, _| Rgba(wanted[x as usize]));
        let case = format!("{tags:?}");
        assert_alike(&pixels(&tiff((2, 1), &tags, &[&deflated(row)], &[]), "fmt=png"), &wanted, 0, &case);
        let short = tiff((2, 1), &tags, &[&deflated(&row[1..])], &[]);
        assert_eq!(attempt(&short, "").unwrap_err().status(), 422, "{case}");
    }
}

#[test]
fn interprets_every_kind_of_sample() {
    let black = [0, 0, 0, 255];
    let map = [[0, 0xFFFF, 0, 0], [0, 0, 0, 0x8080], [0; 4]].concat();
    type Case<'a> = (&'a str, &'a [(u16, &'a [u16])], &'a [&'a [u8]], [[u8; 4]; 2]);
    let cases: &[Case] = &[
        ("white is zero", &[(INTERPRETATION, &[0])], &[&[0b0100_0000]], [WHITE, black]),
        ("4-bit grey", &[(INTERPRETATION, &[1]), (BITS, &[4])], &[&[0xF3]], [WHITE, [51, 51, 51, 255]]),
        ("16-bit grey", &[(INTERPRETATION, &[1]), (BITS, &[16])], &[&[0xFF, 0xF0, 0, 0x70]], [WHITE, black]),
        (
            "palette",
            &[(INTERPRETATION, &[3]), (BITS, &[2]), (320, &map)],
            &[&[0b0111_0000]],
            [RED, [0, 128, 0, 255]],
        ),
        (
            "CMYK",
            &[(INTERPRETATION, &[5]), (BITS, &[8]), (SAMPLES, &[4])],
            &[&[0, 255, 255, 0, 0, 0, 0, 255]],
            [RED, black],
        ),
        (
            "premultiplied alpha after a spare channel",
            &[(INTERPRETATION, &[1]), (BITS, &[8]), (SAMPLES, &[3]), (EXTRA_SAMPLES, &[0, 1])],
            &[&[51, 9, 51, 0, 9, 255]],
            [[255, 255, 255, 51], black],
        ),
        (
            "planar",
            &[(INTERPRETATION, &[2]), (BITS, &[8]), (SAMPLES, &[4]), (EXTRA_SAMPLES, &[2]), (284, &[2])],
            &[&[255, 1], &[0, 2], &[0, 3], &[255, 4]],
            [RED, [1, 2, 3, 4]],
        ),
        ("lowest bit first", &[(INTERPRETATION, &[1]), (266, &[2])], &[&[1]], [WHITE, black]),
        (
            "PackBits, lowest bit first",
            &[(INTERPRETATION, &[1]), (BITS, &[8]), (COMPRESSION, &[32_773]), (266, &[2])],
            &[&[0x80, 0xFF, 0xCC]],
            [WHITE, [51, 51, 51, 255]],
        ),
        ("mirrored", &[(INTERPRETATION, &[1]), (274, &[2])], &[&[0b0100_0000]], [WHITE, black]),
        // The codes for a white run of 1 and a black run of 1, and in group 4 a vertical step of -1 and of 0.
        ("fax runs", &[(INTERPRETATION, &[0]), (COMPRESSION, &[2])], &[&[0b0001_1101, 0]], [WHITE, black]),
        (
            "group 4, lowest bit first",
            &[(INTERPRETATION, &[0]), (COMPRESSION, &[4]), (266, &[2])],
            &[&[0b1010, 0]],
            [WHITE, black],
        ),
    ];
    for &(case, tags, strips, wanted) in cases {
        let wanted = RgbaImage::from_fn(2, 1, |x, _| Rgba(wanted[x as usize]));
        assert_alike(&pixels(&tiff((2, 1), tags, strips, &[]), "fmt=png"), &wanted, 1, case);
    }
}

#[test]
fn reads_planar_and_jpeg_tiles_that_overhang() {
    let rgb: [(u16, &[u16]); 4] = [(BITS, &[8]), (SAMPLES, &[3]), (322, &[16]), (323, &[16])];
    let wanted = RgbaImage::from_fn(20, 10, |x, _| Rgba(if x < 16 { RED } else { WHITE }));
    // PackBits: twice a run of 128.
    let [full, none] = [255, 0].map(|level| [0x81, level, 0x81, level]);
    let tags = [&rgb[..], &[(INTERPRETATION, &[2]), (COMPRESSION, &[32_773]), (284, &[2])]].concat();
    let planar = tiff((20, 10), &tags, &[&full, &full, &none, &full, &none, &full], &[]);
    assert_alike(&pixels(&planar, "fmt=png"), &wanted, 0, "planar");

    let [red, white] = [RED, WHITE].map(|colour| jpeg(&flat(16, 16, colour), |_| ()));
    let tags = [&rgb[..], &[(INTERPRETATION, &[6]), (COMPRESSION, &[7])]].concat();
    assert_alike(&pixels(&tiff((20, 10), &tags, &[&red, &white], &[]), "fmt=png"), &wanted, 2, "JPEG");
}

#[test]
fn jpeg_strips_meet_at_every_decoder_scale() {
    let image = gradient(150, 100);
    let strip = |top| jpeg(&image::imageops::crop_imm(&image, 0, top, 150, 48).to_image(), |_| ());
    let tags: [(u16, &[u16]); 5] =
        [(INTERPRETATION, &[6]), (COMPRESSION, &[7]), (BITS, &[8]), (SAMPLES, &[3]), (278, &[48])];
    let source = tiff((150, 100), &tags, &[&strip(0), &strip(48), &strip(96)], &[]);
    for width in [150, 60, 45, 30, 15] {
        assert_alike(
            &pixels(&source, &format!("w={width}&fmt=png")),
            &gradient(width, width * 2 / 3),
            6,
            "strips",
        );
    }
}

#[test]
fn follows_a_profile() {
    let tags: [(u16, &[u16]); 3] = [(INTERPRETATION, &[2]), (BITS, &[8]), (SAMPLES, &[3])];
    let source = tiff((1, 1), &tags, &[&IN_P3[..3]], &ColorProfile::new_display_p3().encode().unwrap());
    assert_near(&pixels(&source, "fmt=gif")[(0, 0)], IN_SRGB, 2, "P3");
}

#[test]
fn names_what_it_cannot_read() {
    for (tag, name) in [((50_706, &[1][..]), "raw"), ((COMPRESSION, &[34_712]), "compression")] {
        let error = attempt(&tiff((1, 1), &[(INTERPRETATION, &[1]), tag], &[&[0]], &[]), "").unwrap_err();
        assert!(error.status() == 415 && error.to_string().contains(name), "{error}");
    }
}

#[test]
fn reads_a_bmp_and_ignores_alpha_that_is_all_zero() {
    let image = gradient(37, 21);
    let opaque = file(DynamicImage::from(image.clone()).into_rgb8(), ImageFormat::Bmp);
    assert_alike(&pixels(&opaque, "fmt=png"), &image, 0, "24 bits");
    for (stored, shown) in [(77, 77), (0, 255)] {
        let source = file(flat(5, 3, [1, 2, 3, stored]), ImageFormat::Bmp);
        assert_alike(&pixels(&source, "fmt=png"), &flat(5, 3, [1, 2, 3, shown]), 0, "32 bits");
    }
}

#[test]
fn floats_are_light_or_levels_as_most_of_them_suggest() {
    let grey: [(u16, &[u16]); 3] = [(INTERPRETATION, &[1]), (BITS, &[32]), (339, &[3])];
    let file = |tags: &[(u16, &[u16])], floats: &[f32]| {
        let strip: Vec<u8> = floats.iter().flat_map(|float| float.to_be_bytes()).collect();
        tiff((1, 4), &[&grey, tags].concat(), &[&strip], &[])
    };
    for (floats, wanted) in [
        ([0.0, 0.5, 0.5, 1.0], [0, 188, 188, 255]),
        // Highlights.
        ([0.5, 0.5, 4.0, 900.0], [188, 188, 255, 255]),
        ([0.0, 20.0, 128.0, 270.0], [0, 20, 128, 255]),
        ([0.0, 0.0, 0.0, 255.0], [0, 0, 0, 255]),
        ([f32::NAN, 20.0, 128.0, f32::MAX], [0, 20, 128, 255]),
        ([257.0, 5140.0, 32_896.0, 65_535.0], [1, 20, 128, 255]),
    ] {
        let levels = |query| pixels(&file(&[], &floats), query).pixels().map(|it| it[0]).collect::<Vec<_>>();
        assert_eq!(levels("fmt=png"), wanted, "{floats:?}");
        assert_eq!(levels("crop=0,0,1,1&fmt=png"), wanted[..1], "{floats:?}");
    }
    for alpha in [0.2, 51.0] {
        let source = file(&[(SAMPLES, &[2]), (EXTRA_SAMPLES, &[2])], &[100.0, alpha].repeat(4));
        assert_alike(&pixels(&source, "fmt=png"), &flat(1, 4, [100, 100, 100, 51]), 0, "alpha");
    }
}

#[test]
fn reads_a_bmp_of_runs() {
    let (palette, runs) = ([0, 0, 255, 0, 255, 255, 255, 0], [3, 0, 0, 0, 0, 3, 1, 0, 1, 0, 0, 1]);
    // From the file's length on: 3x2, one plane of 8 bits, runs, and two colours.
    let fields = [74, 0, 62, 40, 3, 2, 8 << 16 | 1, 1, 12, 0, 0, 2, 0].map(u32::to_le_bytes);
    let source = [b"BM", fields.as_flattened(), &palette, &runs].concat();
    let wanted = RgbaImage::from_fn(3, 2, |x, y| Rgba(if y == 0 && x != 1 { WHITE } else { RED }));
    assert_alike(&pixels(&source, "fmt=png"), &wanted, 0, "runs");
}

#[test]
fn pixels_that_spell_the_mark_of_a_raw_file_are_pixels() {
    let tags: [(u16, &[u16]); 3] = [(INTERPRETATION, &[2]), (BITS, &[8]), (SAMPLES, &[3])];
    assert_eq!(pixels(&tiff((1, 1), &tags, &[b"CR\x02"], &[]), "fmt=png")[(0, 0)].0, *b"CR\x02\xFF");
}
