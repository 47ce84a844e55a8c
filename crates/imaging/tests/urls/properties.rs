//! What holds for any URL, tried on seeded random ones.

use std::collections::HashMap;

use coldgate_imaging::{Dialect, Origin, Query};
use fastrand::Rng;

use crate::support::{Location, SECRET, sign};

const URLS: [(Dialect, &str); 7] = [
    (Dialect::Native, "/img/a.jpg?s=30x20&fit=contain&pos=left-top&bg=rgb(1,2,3)&r=-7.5&trim=5,red&v=1"),
    (
        Dialect::Native,
        "/img/https://example.com/a?w=auto&dpr=auto&crop=1,2,3,4&fp=1%25,0&extend=1,2&tint=%23fff",
    ),
    (
        Dialect::Keenpix,
        "/p/x/img/https%3A%2F%2Fa.example.com%3A81%2Fa?resize=9px,9&q=50&hue=5&sharpen&gamma=2",
    ),
    (Dialect::Keenpix, "/img/?url=/a/b.jpg%3Fv=1&w=5&flatten&median=3"),
    (Dialect::Next, "/img/?url=%2Fa%2Fb.jpg&w=640&q=80"),
    (
        Dialect::Imgproxy,
        "/img/_/rs:fill:30:20:1:1:so/c:9:0.5:fp:0:1/pd:1:2/dpr:2/bg:1:2:3/plain/https://example.com/a@png",
    ),
    (Dialect::Imgproxy, "/img/_/t:5:fff/rot:90/g:sm/q:9/wm:1/cb:1/exp:1900000000/bG9jYWw6/Ly8vYS5qcGc.jpg"),
];

/// Changes a few places of a good URL, so that every stage of reading is reached.
fn mutated(random: &mut Rng, url: &str) -> Vec<u8> {
    let pieces: Vec<&str> = "/ // .. %2e %2F %00 %0a %ff %C3 % %25 ? & = : , . - + @ # \\ [ ] x é 0 9 99999999999999999999 1e9 NaN auto".split(' ').collect();
    let mut url = url.as_bytes().to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=url.len());
        let end = url.len().min(start + random.usize(..3));
        let byte = [random.u8(..)];
        let piece = if random.u8(..4) == 0 { &byte } else { random.choice(&pieces).unwrap().as_bytes() };
        url.splice(start..end, piece.iter().copied());
    }
    url
}

#[test]
fn any_bytes_give_a_safe_source_or_a_safe_message() {
    let mut random = Rng::with_seed(2);
    let mut by_text = HashMap::new();
    for (dialect, good) in URLS {
        let location = Location::new(dialect).allow("example.com");
        let keyed = location.clone().key("1", "00:00");
        location.reading(good);
        for _ in 0..20_000 {
            let url = mutated(&mut random, good);
            let shown = url.escape_ascii().to_string();
            assert!(keyed.read([&url[..], b"&kid=1&sig=AAAA"].concat()).is_err(), "{shown}");
            let reading = match location.read(&url) {
                Ok(reading) => reading,
                Err(rejection) => {
                    let is_inert =
                        rejection.text.bytes().all(|byte| (b' '..=b'~').contains(&byte) && byte != b'<');
                    assert!(
                        is_inert && rejection.text.len() < 200 && matches!(rejection.status, 400 | 403),
                        "{shown}"
                    );
                    continue;
                }
            };
            let first = by_text.entry(reading.options.to_string()).or_insert_with(|| reading.options.clone());
            assert_eq!(*first, reading.options, "{shown}");
            let target = match reading.origin {
                Origin::Own { .. } => continue,
                Origin::Local { escaped, query, .. } => format!("{escaped}?{query}"),
                Origin::Remote(remote) => {
                    assert!(format!(".{}", remote.host()).ends_with(".example.com"), "{shown}");
                    remote.target().to_owned()
                }
            };
            let path = target.split('?').next().unwrap();
            assert!(path.starts_with('/') && !path.split('/').any(|segment| segment == ".."), "{shown}");
            assert!(target.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'#'), "{shown}");
        }
    }
    assert!(by_text.len() > 500);
}

#[test]
fn the_text_of_any_native_url_parses_back_to_itself() {
    let mut random = Rng::with_seed(3);
    for (_, url) in &URLS[..4] {
        for _ in 0..20_000 {
            let query = mutated(&mut random, url.split_once('?').unwrap().1);
            let Ok(Query { options, .. }) = Query::parse(&query) else { continue };
            let text = options.to_string();
            let again = Query::parse(text.as_bytes()).unwrap();
            assert_eq!((again.options.to_string(), again.options, again.rest), (text, options, Vec::new()));
        }
    }
}

#[test]
fn requests_with_one_signature_ask_for_one_thing() {
    let location = Location::new(Dialect::Native).key("1", SECRET);
    let pairs =
        ["w=1", "w=2", "W=1", "v=1", "v=%31", "v=2", "v=1%26w=1", "v%3D1%26w=1", "url=1%26w=1", "url=1", "v"];
    let mut random = Rng::with_seed(4);
    let mut by_signature = HashMap::new();
    for _ in 0..10_000 {
        let chosen: Vec<&str> = (0..random.usize(1..5)).map(|_| random.choice(pairs).unwrap()).collect();
        let text = |pair: &&str| {
            percent_encoding::percent_decode_str(if *pair == "v" { "v=" } else { pair })
                .decode_utf8_lossy()
                .into_owned()
        };
        let mut texts: Vec<String> = chosen.iter().map(text).collect();
        texts.sort();
        let signature = sign(SECRET, &format!("/img/a\n{}", texts.join("&")));
        if let Ok(reading) = location.read(format!("/img/a?{}&sig={signature}", chosen.join("&"))) {
            assert_eq!(
                *by_signature.entry(signature).or_insert_with(|| reading.clone()),
                reading,
                "{chosen:?}"
            );
        }
    }
    assert!(by_signature.len() > 100);
}
