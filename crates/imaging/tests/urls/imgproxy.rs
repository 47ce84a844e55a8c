//! imgproxy's URLs.

use coldgate_imaging::Dialect;

use crate::support::Location;

fn imgproxy() -> Location {
    Location::new(Dialect::Imgproxy).at("/").allow("example.com")
}

#[test]
fn options_are_read_under_both_names() {
    imgproxy().assert_options(
        "/insecure/wm:1/{}/plain/a.jpg",
        &[
            ("rs:fit:300:200", "w=300&h=200&fit=inside"),
            ("resize:fill:300:200:1:0/gravity:noea:0:0", "w=300&h=200&position=northeast&enlarge=1"),
            ("rs%3Afill-down%3A300%3A200", "w=300&h=200&keepShape=1"),
            ("rs:force:300:0", "w=300&fit=fill"),
            ("rs::300::t", "w=300&enlarge=1"),
            ("size:300:200:false:true:so", "w=300&h=200&fit=inside&fillBox=south"),
            ("s:300:200/ex:1/rt:fill/w:0/height:50", "h=50&fillBox=center"),
            ("w:9/h:9/resizing_type:fill/g:sm", "w=9&h=9&position=attention"),
            ("rs:fill:9:9/g:fp:0.25:1", "w=9&h=9&focus=0.25,1"),
            ("width:100/dpr:2/pd:10::5", "w=200&extend=20,20,10,20"),
            ("padding:1:2", "extend=1,2,1,2"),
            ("c:100:0.5/g:so", "crop=south:100,0.5"),
            ("crop:100:50:fp:0:0.5", "crop=center:100,50:0,0.5"),
            ("c:100:50:nowe:10:20", "crop=10,20,100,50"),
            ("c:0:0/dpr:2/el:0", ""),
            ("t:10", "trim=10,auto"),
            ("trim:5:FF00FF:0:0", "trim=5,00000000"),
            (
                "rot:-90/bl:2.5/sh:0.5/sa:0/ra:cubic",
                "rotate=270&kernel=cubic&blur=2.5&saturation=0&sharpen=0.5",
            ),
            ("fl:1", "flop=1"),
            ("flip:t:f/rot:90", "flip=1&rotate=90"),
            ("bg:255:0:0", "background=ff0000ff&flatten=1"),
            ("background:f00/bg:", ""),
            ("q:90", "commonQ=90"),
            ("quality:90/format:jpg", "q=90&fmt=jpeg"),
            ("q:0/f:best/da:1", "animated=0"),
            ("sm:1/ar:true/scp:0/kcr:0/z:1/mw:0/exar:0:ce/raw:f", ""),
            ("rs:auto:30:20", "w=30&h=20&autoFit=1"),
            ("rs:auto:30:0", "w=30"),
            ("w:100/z:1.5/dpr:2/pd:1", "w=300&extend=2,2,2,2"),
            ("zoom:0.5:0.5", "zoom=0.5"),
            ("dpr:2/el:1", "enlarge=1&zoom=2"),
            ("wm:0.5:soea:10:0.1:0.25/dpr:2", "markOpacity=0.5&markPlace=southeast:20,0.1&markScale=0.25"),
            ("wm:1::0:0:0", ""),
            ("wm:0:soea", "noWatermark=1"),
        ],
    );
    imgproxy().assert_options(
        "/_/{}",
        &[
            ("plain/a.jpg", "noWatermark=1"),
            ("f:png/plain/a.jpg@webp", "fmt=webp&noWatermark=1"),
            ("YS5qcGc.png", "fmt=png&noWatermark=1"),
        ],
    );
}

#[test]
fn what_cannot_be_honoured_is_named() {
    imgproxy().assert_refused(
        400,
        "/_/{}/plain/a.jpg",
        &[
            ("pr:sharp", "option pr "),
            ("<b>:1", "option %3Cb%3E "),
            ("rs:crop:9:9", "\"crop\" for rs"),
            ("w:-1", "for w:"),
            ("w:9:9", "for w:"),
            ("w:9000/dpr:2", "for dpr:"),
            ("g:obj:face", "\"obj\" for g"),
            ("rs:fill:9:9/g:no:0:5", "option gravity "),
            ("c:9:9:soea:5:5", "option crop "),
            ("ex:1:sm", "option ex "),
            ("t:10::1", "for t:"),
            ("rot:45", "for rot:"),
            ("bg:0:0:256", "for bg:"),
            ("f:ico", "\"ico\" for f"),
            ("sm:0", "for sm:"),
            ("z:2:3", "for z:"),
            ("pix:8", "for pix:"),
            ("wm:2", "for wm:"),
            ("wm:1:re", "\"re\" for wm"),
            ("exp:soon", "for exp:"),
        ],
    );
    imgproxy().assert_refused(
        400,
        "/_/{}",
        &[
            ("plain/a.jpg@heic", "\"heic\""),
            ("enc/YWJj", "enc"),
            ("w:9/a b", "base64"),
            ("w:9", "no source"),
            ("plain/s3://bucket/a.jpg", "http"),
            ("plain/local:///../a.jpg", ".."),
            ("plain/https://me:pw@example.com/a.jpg", "password"),
        ],
    );
}

#[test]
fn sources_are_plain_or_in_base64() {
    imgproxy().assert_origins(&[
        ("/_/w:9/plain/https://example.com/a.jpg@png?x=1", "https://example.com/a.jpg"),
        ("/_/plain/https%3A%2F%2Fexample.com%2Fa.jpg%3Fv%3D1", "https://example.com/a.jpg?v=1"),
        ("/_/plain/https://example.com/logo@2x.png", "https://example.com/logo@2x.png"),
        ("/_/w:9/aHR0cDovL2V4YW1w/bGUuY29tL2EuanBn.png", "http://example.com/a.jpg"),
        ("/_/bG9jYWw6Ly8vYS5qcGc=", "/a.jpg"),
        ("/_/plain/local:///photos/a%20b.jpg", "/photos/a%20b.jpg"),
        ("/_/plain/photos/a.jpg", "/photos/a.jpg"),
    ]);
    imgproxy().at("/img").assert_origins(&[("/img/_/plain/a.jpg", "/a.jpg")]);
}

#[test]
fn expiry_and_cache_buster_are_passed_on() {
    let reading = imgproxy().reading("/_/exp:1800000000/cachebuster:v2/plain/a.jpg");
    assert_eq!((reading.expires, &*reading.version), (Some(1_800_000_000), &b"v2"[..]));
    assert_eq!(imgproxy().reading("/_/exp:0/plain/a.jpg").expires, None);
    imgproxy().preset("w=9").assert_refused(403, "/_/{}/plain/a.jpg", &[("expires:1799999999", "expired")]);
}
