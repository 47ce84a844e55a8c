//! A transform can be stopped, and takes no more memory than its job needs.

use std::cell::Cell;

use coldgate_imaging::{Accepted, Error, Query, Settings, Stop, Transform};
use image::{ImageFormat, Rgba, RgbaImage};
use tiff::encoder::Compression;

use crate::support::*;

fn opened<T>(source: &[u8], query: &str, then: impl FnOnce(Transform<'_>) -> T) -> Result<T, Error> {
    let options = Query::parse(query.as_bytes()).unwrap().options;
    Transform::open(source, &options, Accepted::default(), &Settings::default()).map(then)
}

/// Checks that the transform ends at whichever question gets a yes, and gives the number of questions.
fn questions(source: &[u8], query: &str) -> usize {
    let stop_at = |last: usize| {
        let asked = Cell::new(0);
        let stop = || asked.replace(asked.get() + 1) + 1 >= last;
        (opened(source, query, |transform| transform.run(Stop(&stop))).unwrap(), asked.get())
    };
    let (result, all) = stop_at(usize::MAX);
    assert!(result.is_ok());
    // libwebp asks once more if it is stopped in its first pass.
    for last in [1, 2, all / 2, all * 3 / 4] {
        assert!(
            matches!(stop_at(last), (Err(Error::Stopped), asked) if asked <= last + 1),
            "{query} at {last}"
        );
    }
    all
}

#[test]
fn decoders_and_encoders_ask_whether_to_stop() {
    let sources = |image: RgbaImage| {
        [
            jpeg(&image, |_| ()),
            jpeg(&image, |encoder| encoder.set_progressive(true)),
            run(&png(image.clone()), "fmt=webp").bytes,
            run(&png(image.clone()), "fmt=gif").bytes,
            crate::tiff::compressed(&image, Compression::Lzw),
            file(image.clone(), ImageFormat::Bmp),
            png(image),
        ]
    };
    let large = sources(gradient(1200, 1000));
    for (index, (small, large)) in sources(gradient(64, 64)).iter().zip(&large).enumerate() {
        assert!(questions(large, "w=8&fmt=png") >= questions(small, "w=8&fmt=png") + 3, "source {index}");
    }
    for format in ["jpeg", "png", "webp", "gif"] {
        questions(&large[0], &format!("w=900&fmt={format}"));
    }
}

#[test]
fn a_large_picture_is_reduced_as_it_is_decoded() {
    // The invisible green must not tint the red.
    let stripes = RgbaImage::from_fn(2101, 2003, |x, _| Rgba(if x % 2 == 0 { RED } else { [0, 255, 0, 0] }));
    let source = png(stripes);
    let memory = |query| opened(&source, query, |transform| transform.memory()).unwrap();
    assert!(memory("w=100") < 4 * 2101 * 2003 && 4 * 2101 * 2003 < memory("w=1000"));
    assert_near(&pixels(&source, "w=100&fmt=png")[(50, 50)], [255, 0, 0, 128], 2, "alpha");
    assert_alike(
        &pixels(&png(gradient(2101, 2003)), "w=100&h=100&fit=fill"),
        &gradient(100, 100),
        2,
        "opaque",
    );
}

#[test]
fn a_large_webp_is_reduced_as_it_is_decoded() {
    let source = run(&jpeg(&gradient(2101, 2003), |_| ()), "fmt=webp&q=90").bytes;
    let memory = |query| opened(&source, query, |transform| transform.memory()).unwrap();
    assert!(memory("w=100") + 2101 * 2003 < memory("crop=0,0,100,100"));
    for query in ["w=100&h=100&fit=fill&fmt=png", "w=333&h=333&fit=fill&fmt=png"] {
        let got = pixels(&source, query);
        assert_alike(&got, &gradient(got.width(), got.height()), 5, query);
    }
}

#[test]
fn rows_below_a_crop_are_not_decoded_unless_the_file_is_cut_off() {
    let image = gradient(2101, 2003);
    let lossless = [png(image.clone()), crate::tiff::compressed(&image, Compression::Uncompressed)];
    let bmp = file(image, ImageFormat::Bmp);
    for source in &lossless {
        for query in
            ["crop=9,9,90,90&fmt=png", "crop=0,0,2000,300&w=100&fmt=png", "flip&crop=0,1900,99,99&fmt=png"]
        {
            assert_alike(&pixels(source, query), &pixels(&bmp, query), 0, query);
        }
        assert!(questions(source, "crop=0,0,9,9") + 10 < questions(source, "crop=0,1990,9,9"));
        assert_eq!(attempt(&source[..source.len() * 3 / 4], "crop=0,0,9,9").unwrap_err().status(), 422);
    }
}

#[test]
fn a_file_too_short_for_its_size_is_refused_from_its_header() {
    let mut jpeg = jpeg(&gradient(16, 16), |encoder| encoder.set_progressive(true));
    let frame = jpeg.windows(2).position(|marker| marker == [0xFF, 0xC2]).unwrap();
    jpeg[frame + 5..][..4].fill(0x27);
    let mut bmp = file(flat(4, 4, RED), ImageFormat::Bmp);
    (bmp[19], bmp[23]) = (0x27, 0x27);
    let mut png = Vec::new();
    png::Encoder::new(&mut png, 10_000, 10_000)
        .write_header()
        .unwrap()
        .write_chunk(png::chunk::IDAT, &[0x78, 1])
        .unwrap();
    for source in [jpeg, bmp, png] {
        assert_eq!(opened(&source, "w=10", |_| ()).unwrap_err().status(), 422);
    }
}

#[test]
fn a_jpeg_at_its_own_size_needs_little_more_than_its_planes() {
    let source = jpeg(&gradient(2000, 1500), |_| ());
    let memory = |query| opened(&source, query, |transform| transform.memory()).unwrap();
    assert!((2000 * 1500 * 3..2000 * 1500 * 5).contains(&memory("")) && memory("") < memory("q=95"));
}
