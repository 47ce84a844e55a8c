//! The operator's watermark.

use std::sync::Arc;

use coldgate_imaging::{Accepted, Placement, Query, Settings, Watermark, transform};
use image::RgbaImage;

use crate::support::*;

/// With a red watermark of 200x100.
fn settings(placement: Placement) -> Settings {
    let watermark = Watermark::new(&png(flat(200, 100, RED)), placement).unwrap();
    Settings { watermark: Some(Arc::new(watermark)), ..Settings::default() }
}

fn marked(source: &[u8], query: &str, placement: Placement) -> RgbaImage {
    let options = Query::parse(query.as_bytes()).unwrap().options;
    let picture = transform(source, &options, Accepted::default(), &settings(placement)).unwrap();
    pixels(&picture.bytes, "fmt=png")
}

/// The left, top, width and height of what is not white.
fn extent(image: &RgbaImage) -> Option<[u32; 4]> {
    let mut places = image.enumerate_pixels().filter(|(.., pixel)| pixel.0 != WHITE);
    let (left, top, _) = places.next()?;
    let (right, bottom) = places.last().map_or((left, top), |(x, y, _)| (x, y));
    Some([left, top, right + 1 - left, bottom + 1 - top])
}

#[test]
fn it_is_scaled_from_the_result_and_kept_within_the_margins() {
    let (source, usual) = (png(flat(600, 300, WHITE)), Placement::default());
    let at = |position: &str| Placement { position: position.parse().unwrap(), ..usual };
    for (query, placement, wanted) in [
        ("", usual, Some([464, 224, 120, 60])),
        ("w=200", usual, Some([144, 64, 40, 20])),
        ("w=200", at("northwest"), Some([16, 16, 40, 20])),
        ("w=200", at("center"), Some([80, 40, 40, 20])),
        ("", Placement { scale: 100, margin: 0, ..usual }, Some([400, 200, 200, 100])),
        ("w=600&h=42", usual, Some([564, 16, 20, 10])),
        ("w=64", usual, None),
        ("", Placement { margin: u32::MAX, ..usual }, None),
    ] {
        assert_eq!(extent(&marked(&source, query, placement)), wanted, "{query} {placement:?}");
    }
}

#[test]
fn it_lies_over_opaque_and_transparent_pixels() {
    let blue = flat(200, 100, [0, 0, 255, 255]);
    for (source, wanted) in [
        (png(blue.clone()), [179, 0, 76, 255]),
        (jpeg(&blue, |_| ()), [179, 0, 76, 255]),
        (png(flat(200, 100, [0, 0, 255, 0])), [255, 0, 0, 179]),
        (png(flat(200, 100, [0, 0, 255, 128])), [210, 0, 45, 217]),
    ] {
        assert_near(&marked(&source, "", Placement::default())[(164, 74)], wanted, 3, "over");
    }
}

#[test]
fn its_file_and_its_placement_are_in_the_fingerprint() {
    let usual = Placement::default();
    let other_file = Some(Arc::new(Watermark::new(&png(flat(9, 9, RED)), usual).unwrap()));
    let all = [
        Settings::default(),
        Settings { watermark: other_file, ..Settings::default() },
        settings(usual),
        settings(Placement { opacity: 71, ..usual }),
        settings(Placement { scale: 21, ..usual }),
        settings(Placement { margin: 17, ..usual }),
        settings(Placement { position: "north".parse().unwrap(), ..usual }),
    ];
    assert_eq!(
        all.iter().map(Settings::fingerprint).collect::<std::collections::HashSet<_>>().len(),
        all.len()
    );
    assert_eq!(all[0].fingerprint(), "q80,75,52,avif,webp");
    assert_eq!(all[2].fingerprint(), settings(usual).fingerprint());
}

#[test]
fn a_file_without_pixels_is_refused() {
    for file in [&b"<svg xmlns='http://www.w3.org/2000/svg'/>"[..], b"", &png(gradient(64, 64))[..80]] {
        assert!(Watermark::new(file, Placement::default()).is_err());
    }
}

#[test]
fn an_imgproxy_url_fades_moves_and_scales_it() {
    let (source, settings) = (png(flat(600, 300, WHITE)), settings(Placement::default()));
    for (options, wanted) in [
        ("wm:0.5", [464, 224, 120, 60]),
        ("wm:1:nowe", [0, 0, 120, 60]),
        ("wm:1:soea:10:0.1:0.5", [290, 120, 300, 150]),
        ("wm:1:ce:-20:9999", [220, 240, 120, 60]),
        ("wm:1:we:-5:0:1", [0, 0, 600, 300]),
    ] {
        assert_eq!(extent(&imgproxy(&source, options, &settings)), Some(wanted), "{options}");
    }
    assert_near(&imgproxy(&source, "wm:0.5", &settings)[(500, 250)], [255, 166, 166, 255], 1, "35%");
}
