//! Signed URLs.

use coldgate_imaging::{Dialect, SigningKey};

use crate::support::{Location, SECRET, escaped, sign};

const IMGPROXY_SECRET: &str = "736563726574:68656c6c6f";

fn keyed(dialect: Dialect) -> Location {
    Location::new(dialect).allow("example.com").key("0", "retired").key("1", SECRET).key("2", SECRET)
}

fn signed(url: &str, message: &str) -> String {
    format!("{url}&sig={}", sign(SECRET, message))
}

#[test]
fn keenpixs_own_signatures_hold() {
    let plain = "/img/https://cdn.example.com/photo.jpg?project=shop&w=800&fmt=webp&kid=1\
                 &sig=0w3qgthp_JVht09ND1sfUIPh7MQ1SW2MU81R9X4sdMc";
    let timed = "/img/https%3A%2F%2Fcdn.example.com%2Fcaf%C3%A9%201.png%3Fv%3D2?w=400&gamma=2.2&gammaOut=2\
                 &bg=%23ff0000&pos=left+top&flatten&kid=2&iat=1800000000&exp=1800000300\
                 &sig=SdNrXPJ8SMFeEaXkMPN7PwNxOiSYuFsXFgcA-j_qxKw";
    for location in [keyed(Dialect::Keenpix), keyed(Dialect::Native)] {
        assert_eq!(location.reading(plain).expires, None);
        location.assert_origins(&[(timed, "https://cdn.example.com/caf%C3%A9%201.png?v=2")]);
        assert_eq!(
            Location { now: 1_800_000_330, ..location.clone() }.reading(timed).expires,
            Some(1_800_000_300)
        );
        Location { now: 1_800_000_331, ..location }.assert_refused(403, "{}", &[(timed, "expired")]);
    }
    let hosted = format!("/p/shop{}", plain.replace("project=shop&", ""));
    keyed(Dialect::Keenpix).reading(&hosted);
    keyed(Dialect::Keenpix).assert_refused(
        403,
        "{}",
        &[
            (&hosted.replace("shop", "blog"), "wrong"),
            (&plain.replace("800", "801"), "wrong"),
            (&plain.replace("example.com", "example.org"), "wrong"),
            (&plain.replace("sdMc", "sdM"), "wrong"),
            (&format!("{plain}AAAA"), "wrong"),
            (&format!("{plain}&x"), "wrong"),
            (&plain.replace("sig=", "sig=&x="), "wrong"),
            (&plain.replace("&sig=", "&SIG="), "not signed"),
        ],
    );
}

#[test]
fn imgproxys_own_signature_holds() {
    let (signature, path) = (
        "_GgQYNmjJyhZtlqYHEV8qsFXXlAGOQ3rr95IftXDb14",
        "/rs:fit:300:200/plain/https://cdn.example.com/photo.jpg@webp",
    );
    let imgproxy = || Location::new(Dialect::Imgproxy).allow("example.com");
    let location = imgproxy().key("old", "00:00").key("new", IMGPROXY_SECRET);
    location.assert_options(
        "{}",
        &[(&format!("/img/{signature}{path}"), "w=300&h=200&fit=inside&fmt=webp&noWatermark=1")],
    );
    location.assert_refused(
        403,
        "/img/{}",
        &[
            (&format!("insecure{path}"), "wrong"),
            (&format!("{}{path}", &signature[..16]), "wrong"),
            (&format!("{signature}/pr:x{path}"), "wrong"),
            ("", "wrong"),
        ],
    );
    imgproxy()
        .key("short", &format!("{IMGPROXY_SECRET}:12"))
        .reading(&format!("/img/{}{path}", &signature[..16]));
}

#[test]
fn kid_chooses_the_key_and_only_native_urls_may_omit_it() {
    let bare = signed("/img/a%20b.jpg?w=5", "/img/a b.jpg\nw=5");
    keyed(Dialect::Native).assert_origins(&[(&bare, "own")]);
    keyed(Dialect::Native).assert_refused(
        403,
        "{}",
        &[
            (&signed("/img/a?kid=0", "/img/a\nkid=0"), "wrong"),
            (&signed("/img/a?kid=9", "/img/a\nkid=9"), "wrong"),
            (&signed("/img/a?exp=soon", "/img/a\nexp=soon"), "exp must"),
            (&signed("/img/a?exp=1900000000&exp=9", "/img/a\nexp=1900000000&exp=9"), "expired"),
        ],
    );
    keyed(Dialect::Keenpix).assert_refused(403, "{}", &[(&signed("/img/a?w=5", "a\nw=5"), "kid")]);
    let next = signed("/img/?url=%2Fa.jpg&w=640&q=75&kid=1", "/a.jpg\nkid=1&q=75&url=/a.jpg&w=640");
    keyed(Dialect::Next).assert_origins(&[(&next, "/a.jpg")]);
    keyed(Dialect::Next).assert_refused(403, "{}", &[(&next.replace("w=640", "w=750"), "wrong")]);
}

#[test]
fn pairs_are_sorted_whole_and_as_javascript_does() {
    keyed(Dialect::Native).reading(&signed("/img/a?v=1&v2=1&v-=1", "/img/a\nv-=1&v2=1&v=1"));
    let (wide, emoji) = (escaped("\u{ff21}"), escaped("\u{1f600}"));
    keyed(Dialect::Native)
        .reading(&signed(&format!("/img/a?v={wide}&v={emoji}"), "/img/a\nv=\u{1f600}&v=\u{ff21}"));
}

#[test]
fn one_signature_stands_for_one_request() {
    let native = keyed(Dialect::Native);
    let message = "/img/a\nu=a b&v=3&w=5";
    for query in ["u=a+b&v=3&w=5", "w=5&%76=%33&u=a%20b", "v=3&amp;u=a+b&&w=5"] {
        native.assert_origins(&[(&signed(&format!("/img/a?{query}"), message), "own?u=a%20b&v=3")]);
    }
    native.assert_refused(
        403,
        "{}",
        &[
            (&signed("/img/a?u=a+b&v=3%26w%3D5", message), "as two"),
            (&signed("/img/a?u=a+b&v%3D3%26w=5", message), "as two"),
            (&signed("/img/a?w%3D5=", "/img/a\nw=5="), "as two"),
            (&signed("/img/a?url=x%26w=5", "/img/a\nurl=x&w=5"), "as two"),
            (&signed("/img/a%0Au=1?w=5", "/img/a\nu=1\nw=5"), "line break"),
            (&signed("/img/a?blur=0&blur=50", "/img/a\nblur=0&blur=50"), "two values"),
            (&signed("/img/a?r=0&ROTATE=90", "/img/a\nROTATE=90&r=0"), "two values"),
        ],
    );

    let source = "https://example.com/a";
    for path in ["", source] {
        let url = signed(&format!("/img/{path}?url={source}"), &format!("{source}\nurl={source}"));
        native.assert_origins(&[(&url, source)]);
    }

    let source = "https://example.com/a?v=1&w=5";
    let message = format!("{source}\nkid=1&url={source}");
    let keenpix = keyed(Dialect::Keenpix);
    keenpix.assert_origins(&[(&signed(&format!("/img/?kid=1&url={}", escaped(source)), &message), source)]);
    let split = format!("/img/{}?kid=1&url=https://example.com/a?v=1&w=5", escaped(source));
    keenpix.assert_refused(403, "{}", &[(&signed(&split, &message), "as two")]);
}

#[test]
fn a_secret_is_checked_and_never_shown() {
    for secret in
        ["", "736563726574", "73656372657:00", "secret:00", ":00", "736563726574:00:3", "736563726574:00:33"]
    {
        let message = SigningKey::new("a", secret.as_bytes(), Dialect::Imgproxy).unwrap_err();
        assert!(!message.contains("7365"), "{message}");
    }
    assert!(SigningKey::new("a", b"", Dialect::Native).is_err());
    let key = SigningKey::new("a", SECRET.as_bytes(), Dialect::Native).unwrap();
    assert_eq!(format!("{key:?}"), "SigningKey { id: \"a\", .. }");
}

#[test]
fn the_manuals_examples_hold() {
    let manual = include_str!("../../../../docs/dialects.md");
    let examples: Vec<&str> = manual.split("```console\n").skip(1).collect();
    let imgproxy = Location::new(Dialect::Imgproxy).allow("example.com").key("a", IMGPROXY_SECRET);
    assert_eq!(examples.len(), 2);
    for (example, location) in examples.into_iter().zip([keyed(Dialect::Native), imgproxy]) {
        let printed = example.lines().nth(2).unwrap();
        let url = example.lines().find(|line| line.starts_with("/img/")).unwrap();
        assert!(url.contains(printed), "{url}");
        location.reading(url);
    }
}
