//! From a query string to canonical options, or to a message.

use coldgate_imaging::Query;

fn parse(query: &str) -> Query {
    Query::parse(query.as_bytes()).unwrap_or_else(|error| panic!("{query}: {error}"))
}

fn assert_canonical(cases: &[(&str, &str)]) {
    for (query, text) in cases {
        assert_eq!(parse(query).options.to_string(), *text, "{query}");
    }
}

#[test]
fn values_may_be_written_in_many_ways() {
    assert_canonical(&[
        ("W=300PX&H=%32%30%30&Fit=INSIDE&FMT=JPG", "w=300&h=200&fit=inside&fmt=jpeg"),
        ("w=+300%20&h=&q=&fmt=&fit=", "w=300"),
        ("w=333.33&dpr=3x&q=80%25", "w=1000&q=80"),
        ("w=1&dpr=0.1", "w=1"),
        ("w=auto&h=50&dpr=auto&q=auto&fmt=auto", "h=50"),
        ("w=300&amp;h=200&amp;amp;q=50&amp%3Bfmt=webp", "w=300&h=200&q=50&fmt=webp"),
        ("&&w=&w=300&w=400&", "w=300"),
        ("w=9&enlarge", "w=9&enlarge=1"),
        ("w=9&enlarge=Yes", "w=9&enlarge=1"),
        ("w=9&enlarge=false", "w=9"),
    ]);
    for corner in ["position=right+top", "pos=Top-Right", "gravity=northeast", "gravity=north_east"] {
        assert_canonical(&[(&format!("w=9&h=9&{corner}"), "w=9&h=9&position=northeast")]);
    }
    for red in ["bg=ff0000", "bg=%23F00", "background=Red", "bg=rgb(255,+0,+0)", "bg=hsl(0,100%25,50%25)"] {
        assert_canonical(&[(&format!("fmt=jpeg&{red}"), "background=ff0000ff&fmt=jpeg")]);
    }
}

#[test]
fn options_without_effect_are_dropped() {
    assert_canonical(&[
        ("dpr=2&fit=fill&pos=top&enlarge=1&bg=red", ""),
        ("w=100&fit=contain&pos=top&bg=red", "w=100"),
        ("w=100&fit=fill", "w=100&fit=fill"),
        ("w=9&h=9&fit=cover&position=centre", "w=9&h=9"),
        ("w=9&h=9&fit=inside&position=left", "w=9&h=9&fit=inside"),
        ("w=9&h=9&fit=contain&bg=ff000000", "w=9&h=9&fit=contain"),
        ("w=9&h=9&fit=contain&bg=white", "w=9&h=9&fit=contain&background=ffffffff"),
        ("fmt=jpeg&bg=white", "fmt=jpeg"),
        ("fmt=png&q=10", "fmt=png"),
    ]);
}

#[test]
fn every_edit_is_read_under_each_of_its_names() {
    assert_canonical(&[
        ("resize=300x200", "w=300&h=200"),
        ("s=300px,200px&w=50", "w=50&h=200"),
        ("s=x200&dpr=2", "h=400"),
        ("s=300px", "w=300"),
        ("s=9x9&pos=Entropy", "w=9&h=9&position=entropy"),
        ("s=9x9&gravity=attention", "w=9&h=9&position=attention"),
        ("s=9x9&fp=25%25,0.7&pos=top", "w=9&h=9&focus=0.25,0.7"),
        ("s=9x9&focus=25%,70%", "w=9&h=9&focus=0.25,0.7"),
        ("kernel=MKS2021&a=0", "animated=0&kernel=mks2021"),
        ("extract=1:2:30x40", "crop=1,2,30,40"),
        ("crop=0,+0,+6000,+10.4", "crop=0,0,6000,10"),
        ("trim", "trim=10,auto"),
        ("trim=1&bg=red", "trim=1,ff0000ff"),
        ("trim=20,auto&bg=red&extend=1", "background=ff0000ff&trim=20,auto&extend=1,1,1,1"),
        ("extend=1+2&extendwith=mirror&bg=red", "extend=1,2,1,2&extendWith=mirror"),
        ("extend=1,2,3&w=5&dpr=2", "w=10&extend=1,2,3,2"),
        ("r=-90&bg=red", "rotate=270"),
        ("rotate=-0.5deg&bg=red", "background=ff0000ff&rotate=359.5"),
        ("flip&flop", "rotate=180"),
        ("flop&r=270", "flip=1&rotate=90"),
        ("flatten&bg=white", "flatten=1"),
        ("flatten&extend=1", "background=ffffffff&flatten=1&extend=1,1,1,1"),
        ("flatten&bg=00000080", "background=7f7f7fff&flatten=1"),
        ("blur=0.5&sharpen&median=3&threshold=128", "median=3&threshold=128&blur=0.5&sharpen=on"),
        ("sharpen=1", "sharpen=1"),
        ("gamma=2.2&gammaOut=2.20", "gamma=2.2"),
        ("gammaOut=2&gamma=1", "gamma=1&gammaOut=2"),
        (
            "lightness=-5&hue=-90&saturation=0&brightness=1.5",
            "brightness=1.5&saturation=0&hue=270&lightness=-5",
        ),
        ("tint=%23704214&greyscale&normalise&negate", "grayscale=1&normalize=1&tint=704214ff&negate=1"),
    ]);
}

#[test]
fn edits_without_effect_are_dropped() {
    let idle = "r=360 r=-0 r=-0.000000001 trim=0 trim=false extend=0 extendWith=copy blur=0 sharpen=0 sharpen=false \
                median=1 threshold=0 gamma=1 gammaOut=2 brightness=1 hue=-360 lightness=-0 flip=0 animated \
                kernel=lanczos3 pos=entropy focus=0,0 flip&flop&r=180";
    for query in idle.split(' ') {
        assert_canonical(&[(query, "")]);
    }
    assert_canonical(&[
        ("s=9x9&focus=.5,.5&pos=top", "w=9&h=9"),
        ("s=9x9&fit=contain&pos=attention", "w=9&h=9&fit=contain"),
        ("s=9x9&fit=contain&pos=top&focus=0,0", "w=9&h=9&fit=contain&position=north"),
        ("fmt=jpeg&animated=0", "fmt=jpeg"),
    ]);
}

#[test]
fn other_parameters_are_passed_on_untouched() {
    let query = parse("v=3&w=120&view=a%20b+c&&flag&amp;faq=%zz&q=50&ww=1");
    assert_eq!(query.rest, b"v=3&view=a%20b+c&flag&faq=%zz&ww=1");
    assert_eq!(query.options.to_string(), "w=120&q=50");
    assert!(query.options.negotiates());
    assert!(!parse("fmt=png").options.negotiates());
}

#[test]
fn a_bad_value_is_named() {
    let cases = "w=0 w=-1 w=1e3 w=NaN w=undefined w=16384 w=18446744073709551716 w=50%25 w=1.2.3 w=300?v=3 \
                 h=%ff q=0 q=101 dpr=0 dpr=1,5 w=9000&dpr=2 fmt=heif fmt=tiff fmt=svg fit=squash position=faces \
                 s=0x5 resize=axb focus=2,0 fp=0.5 kernel=box a=2 crop=1,2,3 extract=0,0,0,5 trim=256 extend=1,2,3,4,5 \
                 extend=1001 extendWith=x r=361 blur=-1 blur=1001 sharpen=11 median=26 gamma=0.9 gammaOut=4 hue=x \
                 brightness=11 saturation=-1 lightness=101 tint=x w=9&tint= threshold=256 flip=2 \
                 pos=left+right gravity=- enlarge=maybe background=nocolour bg=%C3%A9%C3%A9%C3%A9 w=9&bg=";
    for query in cases.split(' ') {
        let name = query.rsplit('&').next().unwrap().split('=').next().unwrap();
        let message = Query::parse(query.as_bytes()).expect_err(query).to_string();
        assert!(message.contains(&format!(" for {name}: ")), "{query}: {message}");
    }
}

#[test]
fn a_message_is_short_and_inert() {
    for name in ["w", "dpr", "fit", "position", "enlarge", "background", "q", "fmt"] {
        let query = format!("{name}={}", "<b>%0d%0a\"é".repeat(500));
        let message = Query::parse(query.as_bytes()).unwrap_err().to_string();
        assert!(
            message.len() < 200 && message.is_ascii() && !message.contains(['<', '\r', '\n']),
            "{message}"
        );
    }
}

#[test]
fn canonical_text_parses_back_whatever_the_order() {
    let choices: &[&[&str]] = &[
        &["w=1", "w=640", "w=99.5"],
        &["h=7", "h=480"],
        &["dpr=1.5", "dpr=3"],
        &["fit=contain", "fit=contain", "fit=fill", "fit=inside", "fit=outside"],
        &["pos=top", "pos=left", "pos=southeast", "pos=entropy", "pos=attention"],
        &["focus=0.1,33%25"],
        &["animated=0"],
        &["flip"],
        &["flop"],
        &["r=90", "r=180", "r=-33.3"],
        &["trim", "trim=1", "trim=5,auto"],
        &["crop=1,2,3,4"],
        &["flatten"],
        &["gamma=1", "gamma=2.2"],
        &["gammaOut=1.1"],
        &["extend=0", "extend=1,2,3"],
        &["extendWith=copy"],
        &["kernel=cubic", "median=3", "threshold=9", "blur=0.3", "greyscale", "negate", "normalize"],
        &["sharpen", "sharpen=1", "tint=red", "hue=-1", "brightness=0", "saturation=2", "lightness=-0.1"],
        &["enlarge"],
        &["bg=white", "bg=transparent", "bg=12345678", "bg=black"],
        &["q=1", "q=100"],
        &["fmt=jpeg", "fmt=png", "fmt=avif"],
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let mut pairs: Vec<&str> =
            choices.iter().filter_map(|values| values.get(random.usize(..=values.len())).copied()).collect();
        let options = parse(&pairs.join("&")).options;
        random.shuffle(&mut pairs);
        assert_eq!(parse(&pairs.join("&")).options, options);
        assert_eq!(parse(&options.to_string()), Query { options, rest: Vec::new() });
    }
}
