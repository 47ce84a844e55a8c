//! URLs that are written here are read as they were meant.

use coldgate_imaging::Dialect::{self, Imgproxy, Keenpix, Native, Next};
use coldgate_imaging::{Format, Link, SigningKey};

use crate::support::{Location, SECRET};

const HEX_SECRET: &str = "736563726574:68656c6c6f";

const EXAMPLES: [(Dialect, &str); 7] = [
    (Native, "/img/summer%20sale.jpg?W=100&v=3"),
    (Native, "/img/https%3A%2F%2Fexample.com%2Fa.jpg%3Fv%3D2?w=100"),
    (Keenpix, "/p/shop/img/https://example.com/a.jpg?w=100"),
    (Keenpix, "/img/?url=https%3A%2F%2Fexample.com%2Fa.jpg%3Fv%3D2&w=100"),
    (Next, "/_next/image?url=%2Fa.jpg&w=128&q=75"),
    (Imgproxy, "/img/insecure/rs:fit:100:0/plain/https://example.com/a.jpg"),
    (Imgproxy, "/img/_/aHR0cHM6Ly9leGFtcGxl/LmNvbS9hLmpwZw"),
];

fn secret(dialect: Dialect) -> &'static str {
    if dialect == Imgproxy { HEX_SECRET } else { SECRET }
}

fn signed(dialect: Dialect, link: &Link, id: Option<&str>, expires: Option<u64>) -> Result<String, String> {
    let key = SigningKey::new("1", secret(dialect).as_bytes(), dialect).unwrap();
    link.signed(&key, id, expires).map(|link| link.to_string()).map_err(|rejection| rejection.text)
}

fn link(dialect: Dialect, target: &str) -> Link {
    Link::new(dialect, "", target).unwrap()
}

#[test]
fn signatures_are_those_that_openssl_makes() {
    assert_eq!(
        signed(Native, &link(Native, "/img/summer%20sale.jpg?w=640"), Some("1"), Some(1_800_000_300))
            .unwrap(),
        "/img/summer%20sale.jpg?w=640&exp=1800000300&kid=1&sig=B3aM_NVDOgeBrX0qqP-6gHcBfpAVYcLy6Aq7etIvzbk"
    );
    let url = "/img/https://cdn.example.com/photo.jpg?project=shop&w=800&fmt=webp&kid=1";
    assert_eq!(
        signed(Keenpix, &link(Keenpix, &format!("{url}&sig=old")), None, None).unwrap(),
        format!("{url}&sig=0w3qgthp_JVht09ND1sfUIPh7MQ1SW2MU81R9X4sdMc")
    );
    let (signature, rest) = (
        "agYVoLjiMfwd1Z_X3HI4h4Uj0kGRwfk8hkG_pkq2MFs",
        "rs:fill:300:200/plain/https://cdn.example.com/shoe.jpg@webp",
    );
    for (prefix, start, wanted) in [
        ("", "/img/insecure", "/img"),
        ("", "", ""),
        ("", "/a/b/0000000000000000000000000000000000000000000", "/a/b"),
        ("/img/", "/img", "/img"),
        ("/img/", "/img/anything", "/img"),
    ] {
        let link = Link::new(Imgproxy, prefix, &format!("{start}/{rest}")).unwrap();
        assert_eq!(signed(Imgproxy, &link, None, None).unwrap(), format!("{wanted}/{signature}/{rest}"));
    }
    assert!(Link::new(Imgproxy, "", &format!("/img/{rest}")).is_err());
}

#[test]
fn a_changed_url_is_signed_and_read_as_meant() {
    for (dialect, target) in EXAMPLES {
        let location = Location::new(dialect).allow("example.com").key("k 1", secret(dialect));
        let read =
            |link: &Link| location.reading(&signed(dialect, link, Some("k 1"), Some(1_900_000_000)).unwrap());
        let (plain, wide) = (link(dialect, target), link(dialect, target).with_width(640));
        assert_eq!(wide.width(), Some(640), "{target}");
        assert!(read(&wide).options.to_string().starts_with("w=640"), "{target}");
        assert_eq!((read(&wide).origin, wide.source()), (read(&plain).origin, plain.source()), "{target}");
        assert_eq!(read(&wide).expires, Some(1_900_000_000));

        let [first, second] = [1, 2].map(|version| read(&plain.with_version(version)));
        assert_ne!((first.origin, first.version), (second.origin, second.version), "{target}");
        if dialect != Next {
            let side = plain.largest_crop();
            assert_ne!(
                read(&plain.with_crop(side, side)).options,
                read(&plain.with_crop(side, side - 1)).options
            );
            assert!(plain.negotiates() && !read(&plain.with_format(Format::Webp)).options.negotiates());
        }
    }
}

#[test]
fn a_box_keeps_its_shape_at_another_width() {
    for (dialect, target, wanted) in [
        (Native, "/a.jpg?w=400&h=300&w=1&q=5", "/a.jpg?w=100&h=75&q=5"),
        (Native, "/a.jpg?s=400x300", "/a.jpg?s=400x300&h=75&w=100"),
        (Imgproxy, "/_/rs:fill:400:300/plain/a.jpg", "/_/rs:fill:400:300/h:75/w:100/plain/a.jpg"),
    ] {
        assert_eq!(link(dialect, target).with_width(100).to_string(), wanted);
    }
}

#[test]
fn a_url_that_would_be_refused_is_not_signed() {
    for (dialect, target, words) in [
        (Native, "/a.jpg?v=1%26w=2", "could be read as two"),
        (Native, "/a.jpg?w=1&w=2", "two values"),
        (Keenpix, "/img/a.jpg", "kid is missing"),
        (Next, "/_next/image?w=16&kid=1", "url is required"),
    ] {
        assert!(signed(dialect, &link(dialect, target), None, None).unwrap_err().contains(words), "{target}");
    }
}
