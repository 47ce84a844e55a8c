//! The URLs of `next/image`.

use coldgate_imaging::Dialect;

use crate::support::Location;

fn next() -> Location {
    Location::new(Dialect::Next).at("/_next/image").allow("example.com")
}

#[test]
fn width_and_quality_are_read_and_the_rest_ignored() {
    next().assert_options(
        "/_next/image?url=%2Fa.jpg&{}",
        &[("w=640&q=75", "w=640"), ("q=90&w=16&h=5&fmt=png&dpl=dpl_1", "w=16&commonQ=90")],
    );
    let mut location = next();
    location.grammar.widths = vec![100, 200];
    location.assert_options("/_next/image?url=/a&q=75&w={}", &[("200", "w=200")]);
    location.assert_refused(400, "/_next/image?url=/a&q=75&w={}", &[("150", "for w:"), ("640", "for w:")]);
}

#[test]
fn the_source_is_a_path_or_an_allowed_url() {
    next().assert_origins(&[
        (
            "/_next/image?url=%2F_next%2Fstatic%2Fmedia%2Fa.1f2e.png&w=640&q=75",
            "/_next/static/media/a.1f2e.png",
        ),
        ("/_next/image?url=%2Fa%20b.jpg%3Fv%3D2&w=640&q=75", "/a%20b.jpg?v=2"),
        ("/_next/image?url=%2F_next%2Fimages.png&w=640&q=75", "/_next/images.png"),
        (
            "/_next/image?url=https%3A%2F%2Fexample.com%2Fa%3Fx%3D1%26w%3D2&w=640&q=75",
            "https://example.com/a?x=1&w=2",
        ),
    ]);
    next().assert_refused(403, "/_next/image?w=640&q=75&url={}", &[("https://example.org/a", "example.org")]);
}

#[test]
fn every_mistake_is_named() {
    next().assert_refused(
        400,
        "/_next/image?{}",
        &[
            ("w=640&q=75", "url is required"),
            ("url=/a&q=75", "w is required"),
            ("url=/a&w=640", "q is required"),
            ("url=/a&url=/a&w=640&q=75", "url is given more"),
            ("url=/a&w=640&w=640&q=75", "w is given more"),
            ("url=/a&w=641&q=75", "for w:"),
            ("url=/a&w=640px&q=75", "for w:"),
            ("url=/a&w=%2B640&q=75", "for w:"),
            ("url=/a&w=4294967936&q=75", "for w:"),
            ("url=/a&w=640&q=0", "for q:"),
            ("url=/a&w=640&q=101", "for q:"),
            ("url=a.jpg&w=640&q=75", "for url:"),
            ("url=//example.com/a&w=640&q=75", "http"),
            ("url=/_next//%2569mage%3Furl=/a&w=640&q=75", "for url:"),
            (&format!("url=/{}&w=640&q=75", "a".repeat(3072)), "3072"),
        ],
    );
}
