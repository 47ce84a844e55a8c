//! Small files that would cost a codec minutes or gigabytes are refused, or can be stopped.

use std::cell::Cell;

use coldgate_imaging::{Accepted, Error, Options, Placement, Query, Settings, Stop, Transform, Watermark};

use crate::avif::Avif;
use crate::support::*;
use crate::tiff::tiff;

/// What the log is told of a file that is refused from its header.
fn refusal(source: &[u8]) -> String {
    match Transform::open(source, &Options::default(), Accepted::default(), &Settings::default()) {
        Err(Error::Broken(detail)) => detail,
        other => panic!("{:?}", other.map(|transform| transform.memory())),
    }
}

fn place(file: &[u8], name: &[u8]) -> usize {
    file.windows(name.len()).position(|window| window == name).unwrap()
}

fn boxed(name: &[u8; 4], parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    [&(content.len() as u32 + 8).to_be_bytes()[..], name, &content].concat()
}

#[test]
fn a_jpeg_has_a_limited_number_of_segments() {
    let whole = jpeg(&gradient(8, 8), |_| ());
    let with = |count| [&whole[..2], &[0xFF, 0xE1, 0, 2].repeat(count), &whole[2..]].concat();
    run(&with(1000), "w=4");
    assert!(refusal(&with(10_001)).contains("segments"));
}

#[test]
fn an_avif_has_tables_of_limited_size() {
    let whole = Avif::default().encode(&gradient(8, 8));
    let (brands, handler) =
        (&whole[..place(&whole, b"meta") - 4], boxed(b"hdlr", &[&[0; 8], b"pict", &[0; 13]]));
    let rows = |count: u16, rest: &[u8]| -> Vec<u8> {
        let rows = (1..=count).flat_map(|item| [&item.to_be_bytes(), rest].concat());
        count.to_be_bytes().into_iter().chain(rows).collect()
    };
    let properties = |property: &[u8], rows: &[u8]| {
        boxed(b"iprp", &[&boxed(b"ipco", &[&boxed(b"what", &[property])]), &boxed(b"ipma", &[&[0; 6], rows])])
    };
    let halves = [&[0, 0, 0, 2][..], &[0, 0, 1, 0].repeat(2)].concat();
    for (case, table) in [
        ("extents of no bytes", boxed(b"iloc", &[&[0; 6], &rows(100, &[0, 0, 0xFF, 0xFF])])),
        ("items that join the same pieces", boxed(b"iloc", &[&[0, 0, 0, 0, 4, 0], &rows(100, &halves)])),
        ("many places", boxed(b"iloc", &[&[0; 6], &rows(30_000, &[0; 4])])),
        ("many tiles", boxed(b"iref", &[&[0; 4], &boxed(b"dimg", &[&[0xFF; 2], &rows(30_000, &[])])])),
        ("many owners", properties(&[], &rows(30_000, &[0]))),
        (
            "a property with many copies",
            properties(&[0; 50_000], &rows(10, &[&[255][..], &[1; 255]].concat())),
        ),
    ] {
        let meta = boxed(b"meta", &[&[0; 4], &handler, &table]);
        for outer in [boxed(b"moov", &[&boxed(b"trak", &[&meta])]), meta] {
            assert!(refusal(&[brands, &outer].concat()).contains("too large"), "{case}");
        }
    }
}

#[test]
fn an_avif_grid_is_no_larger_than_its_picture_says() {
    let mut source = Avif::default().encode_grid(&flat(1024, 512, RED));
    let size = place(&source, &[0, 0, 4, 0, 0, 0, 2, 0]);
    source[size..][..8].copy_from_slice(&[0, 0, 0, 64, 0, 0, 0, 64]);
    assert!(refusal(&source).contains("too large"));
}

#[test]
fn tiles_that_share_long_data_can_be_stopped_between_them() {
    let tile = jpeg(&flat(16, 16, RED), |_| ());
    // A comment, which each tile's decoder must pass over.
    let tables = [&[0xFF, 0xD8, 0xFF, 0xFE, 0x80, 0][..], &[0; 0x7FFE], &[0xFF, 0xD9]].concat();
    let tables: Vec<u16> = tables.as_chunks().0.iter().map(|&pair| u16::from_be_bytes(pair)).collect();
    let questions = |more: &[(u16, &[u16])]| {
        let tags: [(u16, &[u16]); 6] =
            [(258, &[8]), (259, &[7]), (262, &[6]), (277, &[3]), (322, &[16]), (323, &[16])];
        let source = tiff((320, 16), &[&tags, more].concat(), &[&tile[..]; 20], &[]);
        let (options, settings, asked) = (Options::default(), Settings::default(), Cell::new(0));
        let transform = Transform::open(&source, &options, Accepted::default(), &settings).unwrap();
        transform.run(Stop(&|| asked.replace(asked.get() + 1) == u32::MAX)).unwrap();
        asked.get()
    };
    assert!(questions(&[(347, &tables)]) >= questions(&[]) + 4);
}

#[test]
fn a_panic_in_a_stop_never_reaches_a_codec() {
    let (source, settings) = (jpeg(&gradient(400, 400), |_| ()), Settings::default());
    let options = Query::parse(b"fmt=webp").unwrap().options;
    let run = |stop: Stop<'_>| Transform::open(&source, &options, Accepted::default(), &settings)?.run(stop);
    let asked = Cell::new(0);
    run(Stop(&|| asked.replace(asked.get() + 1) < 0)).unwrap();
    // The last questions are libwebp's.
    let stop = || asked.replace(asked.get() - 1) == 3 && panic!("this stop is meant to panic");
    assert!(matches!(run(Stop(&stop)), Err(Error::Stopped)));
}

#[test]
fn a_watermark_without_pixels_is_refused() {
    let empty = b"GIF89a\0\0\0\0\x80\0\0\0\0\0\0\0\0,\0\0\0\0\0\0\0\0\0\x02\x01\x2C\0;";
    assert_eq!(Watermark::new(empty, Placement::default()).unwrap_err().status(), 422);
}

#[test]
fn a_tiff_declares_no_more_values_than_it_can_hold() {
    let mut source = tiff((1, 1), &[(262, &[1])], &[&[0]], &[]);
    let count = place(&source, &[1, 17, 0, 3]) + 4;
    source[count..][..4].copy_from_slice(&8_000_000_u32.to_be_bytes());
    assert!(refusal(&source).contains("too many values"));
}
