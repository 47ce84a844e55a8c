//! Keenpix's URLs.

use coldgate_imaging::{Dialect, Origin};

use crate::support::{Location, escaped};

fn keenpix() -> Location {
    Location::new(Dialect::Keenpix).allow("example.com")
}

#[test]
fn the_source_is_found_in_every_form() {
    let photo = "https://cdn.example.com/a.jpg";
    for prefix in ["/img/", "/img", "/", "/p/", ""] {
        keenpix().at(prefix).assert_origins(&[
            ("/img/https://cdn.example.com/a.jpg?project=shop&v=1", photo),
            ("/img///https%3A%2F%2Fcdn.example.com%2Fa.jpg", photo),
            ("/img/?url=https%3A%2F%2Fcdn.example.com%2Fa.jpg", photo),
            ("/img?url=https://cdn.example.com/a.jpg&url=x", photo),
            ("/img/https://cdn.example.com/a.jpg?url=https://example.com/b.jpg", photo),
            ("/p/shop/img/https://cdn.example.com/a.jpg", photo),
            ("/p/shop/img?url=https://cdn.example.com/a.jpg", photo),
            ("/img/photos/a.jpg", "/photos/a.jpg"),
        ]);
    }
    keenpix().assert_origins(&[
        ("/img/https://example.com/a+b%20c%2520d.jpg", "https://example.com/a+b%20c%20d.jpg"),
        ("/img/https://example.com/100%%20x.jpg", "https://example.com/100%%20x.jpg"),
        ("/img/https://example.com/caf%E9.jpg", "https://example.com/caf%E9.jpg"),
    ]);
    keenpix().assert_refused(
        400,
        "/img/{}",
        &[
            ("?w=5", "no source"),
            ("?url=", "no source"),
            ("ftp://example.com/a.jpg", "http"),
            ("?url=data:image/png,x", "http"),
            ("?url=//example.com/a.jpg", "http"),
        ],
    );
}

#[test]
fn a_path_is_normalised_and_escaped_again() {
    let read = |source: &str| keenpix().reading(&format!("/img/?url={}", escaped(source))).origin;
    let local = |path: &str, escaped: &str, query: &str| Origin::Local {
        path: path.into(),
        escaped: escaped.into(),
        query: query.into(),
    };
    assert_eq!(read("a//./b/"), local("/a/b/", "/a/b/", ""));
    assert_eq!(
        read("/é +%3F%25.jpg?v=a b%20#top"),
        local("/é +?%.jpg", "/%C3%A9%20%2B%3F%25.jpg", "v=a%20b%20")
    );
    assert_eq!(read("/a..b/...jpg"), local("/a..b/...jpg", "/a..b/...jpg", ""));
    assert_eq!(read("/%252e%252e/a"), local("/%2e%2e/a", "/%252e%252e/a", ""));
}

#[test]
fn a_file_name_in_the_path_is_decoded_once() {
    for name in ["a%20b", "a%2Bb", "a%2520b", "100%25_x", "a%3Fb", "a%23b", "%E5%86%99", "caf%E9"] {
        keenpix().assert_origins(&[(&format!("/img/{name}.jpg?w=5"), &format!("/{name}.jpg"))]);
    }
    keenpix().assert_refused(400, "/img/{}", &[("a/%2e%2e/b", ".."), ("a%0Ab", "control")]);
}

#[test]
fn a_source_cannot_climb_or_hold_control_characters() {
    let cases = [
        ("/../a", ".."),
        ("/a/..", ".."),
        ("/%2e%2E/a", ".."),
        ("/a%2f..%2fb", ".."),
        ("/..;/a", ".."),
        ("/a\\b", "backslash"),
        ("/a%5cb", "backslash"),
        ("/a\r\nb", "control"),
        ("/a%00", "control"),
        ("/a%0a", "control"),
        ("/a?v=\t", "control"),
        ("/a\x7f", "control"),
    ];
    for (path, words) in cases {
        for start in ["", "https://example.com"] {
            keenpix().assert_refused(400, "/img/?url={}", &[(&escaped(&format!("{start}{path}")), words)]);
        }
    }
}

#[test]
fn bad_values_are_ignored_or_clamped() {
    keenpix().assert_options(
        "/img/a?a&{}",
        &[
            ("w=300.9px&h=0&dpr=1.5", "w=450&h=2"),
            ("w=99999&dpr=7", "w=15000"),
            ("w=-5&dpr=0.5", "w=1"),
            ("w=wide&W=5&fit=tight&pos=up&kernel=x&fmt=bmp&bg=nocolour&crop=1,2&flip=maybe&tint=", ""),
            ("s=axb", ""),
            ("s=autox20", "h=20"),
            ("w=5&w=6&resize=7x8", "w=5&h=8"),
            ("s=1x1&resize=9x9&gravity=left&pos=right&position=top", "w=9&h=9&position=north"),
            ("crop=-1,99999,0,9999", "crop=0,50000,1,5000"),
            (
                "extend=5000&r=720&hue=999&gamma=9&median=99&blur=5000",
                "gamma=3&extend=1000,1000,1000,1000&median=25&blur=1000",
            ),
            ("sharpen=please&trim=300", "trim=255,auto&sharpen=on"),
            ("sharpen=false&trim=0", ""),
            ("sharpen=0", ""),
            ("fmt=jpg&bg=ff0000", "background=ff0000ff&fmt=jpeg"),
        ],
    );
    keenpix().assert_refused(
        400,
        "/img/a?fmt={}",
        &[("heif", "\"heif\""), ("tiff", "\"tiff\""), ("svg", "\"svg\"")],
    );
}

#[test]
fn defaults_give_the_picture_that_the_author_meant() {
    keenpix().assert_options(
        "/img/a?{}",
        &[
            ("", "animated=0"),
            ("animated=perhaps&q=75&enlarge=1", "animated=0"),
            ("animated=1&q=1", "commonQ=30"),
            ("fmt=avif&q=75", "q=75&fmt=avif"),
            ("a&s=9x9&fit=contain", "w=9&h=9&fit=contain"),
            ("a&flatten&trim", "background=000000ff&trim=10,auto&flatten=1"),
            ("a&flatten&bg=white", "flatten=1"),
        ],
    );
}
