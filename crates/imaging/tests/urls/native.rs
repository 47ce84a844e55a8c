//! Native URLs, and the settings that every dialect shares.

use coldgate_imaging::{Dialect, Grammar, Params, Position, SourceParams};

use crate::support::Location;

fn native() -> Location {
    Location::new(Dialect::Native)
}

#[test]
fn without_hosts_or_keys_every_other_parameter_is_the_origins() {
    native().assert_origins(&[
        ("/img/a.jpg?w=5&v=3&sig=x&kid=1&iat=2&exp=3&project=p", "own?v=3&sig=x&kid=1&iat=2&exp=3&project=p"),
        ("/img/?url=https://example.com/a.jpg&w=5", "own?url=https://example.com/a.jpg"),
        ("/img/https://example.com/a.jpg", "own"),
    ]);
    assert_eq!(native().reading("/img/a.jpg?exp=3").expires, None);
}

#[test]
fn with_hosts_a_url_may_carry_its_source() {
    native().allow("example.com").assert_origins(&[
        ("/img/https://example.com/a.jpg?w=5&v=3", "https://example.com/a.jpg?v=3"),
        ("/img/https%3A%2F%2Fexample.com%2Fa.jpg%3Fu%3D1?v=3", "https://example.com/a.jpg?u=1&v=3"),
        ("/img/?w=5&url=http://example.com/a.jpg", "http://example.com/a.jpg"),
        ("/img/a.jpg?url=http://example.com/a.jpg", "own?url=http://example.com/a.jpg"),
        ("/img/?url=/a.jpg", "own?url=/a.jpg"),
        ("/img/mirror/https://example.com/a.jpg", "own"),
        ("//%69mg///https:/example.com/a.jpg", "https://example.com/a.jpg"),
    ]);
    for prefix in ["", "/other/"] {
        let location = native().allow("example.com").at(prefix);
        location.assert_origins(&[
            ("/a/b/https%3a%2f%2fexample.com/a.jpg", "https://example.com/a.jpg"),
            ("/a/b.jpg", "own"),
        ]);
    }
    native().allow("example.com").assert_refused(
        403,
        "/img/{}/a.jpg?w=0",
        &[("https://example.org", "example.org")],
    );
}

#[test]
fn widths_round_up_and_the_box_keeps_its_shape() {
    let mut location = native();
    location.grammar.widths = vec![100, 400, 800];
    location.assert_options(
        "/img/a?{}",
        &[
            ("w=100", "w=100"),
            ("w=101", "w=400"),
            ("w=150&h=75&dpr=2", "w=400&h=200"),
            ("w=9000&h=3000&dpr=2", "w=800&h=267"),
            ("w=1&h=16000", "w=100&h=16383"),
            ("h=77", "h=77"),
        ],
    );
}

#[test]
fn params_limit_options_under_all_their_names() {
    assert_eq!(Params::from_names(["w", "width", "x"]), Err("width".into()));
    let limited = |dialect| {
        let mut location = Location::new(dialect);
        location.grammar.params = Params::from_names(["w", "h", "bg"]).unwrap();
        location
    };
    limited(Dialect::Native).assert_options("/img/a?{}", &[("w=5&background=red&v=1", "w=5")]);
    limited(Dialect::Imgproxy).assert_options("/img/_/{}/plain/a", &[("rs:fit:5:0:0:0/wm:1", "w=5")]);
    for (dialect, url, name) in [
        (Dialect::Native, "/img/a?w=5&BLUR=1", "blur"),
        (Dialect::Keenpix, "/img/a?w=5&r=90", "r"),
        (Dialect::Next, "/img/?url=/a&w=640&q=75", "q"),
        (Dialect::Imgproxy, "/img/_/rs:fill:5:5/plain/a", "fit"),
        (Dialect::Imgproxy, "/img/_/pd:5/plain/a", "extend"),
        (Dialect::Imgproxy, "/img/_/plain/a@png", "fmt"),
    ] {
        limited(dialect).assert_refused(400, "{}", &[(url, &format!("option {name} is not allowed"))]);
    }
}

#[test]
fn listed_source_params_are_the_origins_and_the_rest_are_dropped() {
    let listing = |dialect| {
        let mut location = Location::new(dialect).allow("example.com");
        location.grammar.source_params = SourceParams::only(["v", "s"]);
        location
    };
    let url = "/img/a.jpg?utm=x&s=f00d&w=5&v=3";
    listing(Dialect::Native).assert_options("{}", &[(url, "w=5")]);
    listing(Dialect::Native).assert_origins(&[(url, "own?s=f00d&v=3")]);
    listing(Dialect::Keenpix).assert_origins(&[
        (url, "/a.jpg?s=f00d&v=3"),
        ("/img/https://example.com/a.jpg%3Fr=1%26v=2", "https://example.com/a.jpg?v=2"),
    ]);
    assert_eq!(listing(Dialect::Imgproxy).reading("/img/_/cb:1/plain/a").version, b"");
}

#[test]
fn a_preset_replaces_the_options_in_every_dialect() {
    for (dialect, url, origin) in [
        (Dialect::Native, "/img/a.jpg?w=bad&blur=9&v=1", "own?v=1"),
        (Dialect::Keenpix, "/img/a.jpg?w=9&fmt=svg&flatten", "/a.jpg"),
        (Dialect::Next, "/img/?url=/a.jpg", "/a.jpg"),
        (Dialect::Imgproxy, "/img/_/pr:card/w:9/plain/a.jpg@ico", "/a.jpg"),
    ] {
        let mut location = Location::new(dialect).preset("w=64&h=-&q=75&flip=&grayscale&bg=");
        location.grammar.params = Params::from_names([]).unwrap();
        location.assert_options("{}", &[(url, "w=64&q=75&grayscale=1")]);
        location.assert_origins(&[(url, origin)]);
    }
    for (preset, text) in
        [("w=-&h=20", "h=20"), ("s=-x20", "h=20"), ("s=20x-", "w=20"), ("s=-x-", ""), ("", "")]
    {
        native().preset(preset).assert_options("{}", &[("/img/a?w=9", text)]);
    }
    native().preset("w=0").assert_refused(400, "{}", &[("/img/a", "for w:")]);
}

#[test]
fn settings_are_checked_when_they_are_read() {
    assert_eq!(Grammar::check_preset(b"w=64&h=-"), Ok(()));
    assert!(Grammar::check_preset(b"width=64").unwrap_err().contains("\"width\""));
    assert!(Grammar::check_preset(b"fit=tight").unwrap_err().contains("\"tight\""));
    assert_eq!("keenpix".parse(), Ok(Dialect::Keenpix));
    assert!("imgix".parse::<Dialect>().is_err());
    assert_eq!("bottom-right".parse::<Position>(), "southeast".parse());
    assert!("".parse::<Position>().is_err() && "entropy".parse::<Position>().is_err());
}

#[test]
fn client_hints_fill_in_auto_and_each_one_consulted_is_named() {
    let all = "Sec-CH-DPR DPR Sec-CH-Width Width Sec-CH-Viewport-Width Viewport-Width";
    let cases: [(&[(&str, &str)], _, _, _, _); 9] = [
        (&[], "w=auto&dpr=auto", "", all, None),
        (&[("Sec-CH-DPR", "2.625")], "w=100&dpr=auto", "w=250", "Sec-CH-DPR", Some(2.5)),
        (&[("Sec-CH-DPR", "x"), ("DPR", " 9")], "h=100&dpr=auto", "h=300", "Sec-CH-DPR DPR", Some(3.0)),
        (&[("Sec-CH-DPR", "2")], "dpr=auto", "", "", None),
        (&[("Sec-CH-DPR", "2"), ("Sec-CH-Width", "9")], "w=100&dpr=1", "w=100", "", None),
        (
            &[("Sec-CH-DPR", "2"), ("Sec-CH-Width", "700")],
            "w=auto&dpr=auto",
            "w=960",
            "Sec-CH-DPR Sec-CH-Width",
            Some(2.0),
        ),
        (&[("Sec-CH-DPR", "2"), ("Width", "700")], "w=auto", "w=768", "Sec-CH-Width Width", None),
        (&[("DPR", "2"), ("Viewport-Width", "99999")], "w=auto&dpr=auto", "w=10000", all, Some(2.0)),
        (&[("Width", "0")], "w=auto&s=50&dpr=auto", "w=50", all, None),
    ];
    for (headers, query, text, vary, content_dpr) in cases {
        for dialect in [Dialect::Native, Dialect::Keenpix] {
            let reading =
                Location { headers, ..Location::new(dialect) }.reading(&format!("/img/a?a&{query}"));
            let got = (reading.options.to_string(), reading.vary.join(" "), reading.content_dpr);
            assert_eq!(got, (text.into(), vary.into(), content_dpr), "{headers:?} {query}");
        }
    }
}
