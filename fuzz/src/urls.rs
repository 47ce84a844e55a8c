//! Image URLs in each dialect, their signatures, and the headers that have a say in a picture.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{LazyLock, Mutex};

use coldgate_imaging::{
    Accepted, Asked, Dialect, Format, Grammar, Link, Options, Origin, Query, Reading, Rejection, Remote,
    SigningKey, SourceParams,
};

use crate::lines;

/// Two locations of each dialect: one as it is by default, and one with hosts and lists.
static GRAMMARS: LazyLock<Vec<Grammar>> = LazyLock::new(|| {
    let both = |dialect| {
        let plain = Grammar { dialect, ..Grammar::default() };
        let source_params = SourceParams::only(["v", "s"]);
        let mut other = Grammar { widths: vec![16, 640], source_params, ..plain.clone() };
        other.hosts.allow("example.com", false).expect("a good name");
        [plain, other]
    };
    [Dialect::Native, Dialect::Keenpix, Dialect::Next, Dialect::Imgproxy].map(both).concat()
});

fn asked(url: &[u8]) -> Asked<'_> {
    let mut halves = url.splitn(2, |&byte| byte == b'?');
    let (path, query) = (halves.next().unwrap_or_default(), halves.next().unwrap_or_default());
    Asked { path, prefix: b"/img/", query, preset: None, header: &|_| None, now: 1_800_000_000 }
}

pub fn read(grammar: &Grammar, url: &[u8]) -> Result<Reading, Rejection> {
    grammar.read(&asked(url)).inspect_err(check_refusal)
}

fn check_refusal(refusal: &Rejection) {
    let is_inert = refusal.text.bytes().all(|byte| (b' '..=b'~').contains(&byte) && byte != b'<');
    assert!(is_inert && refusal.text.len() < 250 && matches!(refusal.status, 400 | 403 | 502), "{refusal:?}");
}

/// A URL, and on a second line a redirect from its source.
pub fn dialects(input: &[u8]) {
    let [url, location] = lines(input);
    for grammar in &*GRAMMARS {
        let Ok(Reading { options, origin, .. }) = read(grammar, url) else { continue };
        check_key(options);
        match origin {
            Origin::Own { .. } => {}
            Origin::Local { escaped, query, .. } => check_target(&format!("{escaped}?{query}")),
            Origin::Remote(remote) => {
                check_remote(&remote);
                grammar
                    .hosts
                    .follow(&remote, location)
                    .inspect_err(check_refusal)
                    .iter()
                    .for_each(check_remote);
            }
        }
    }
    let query = asked(url).query;
    if let Ok(reading) = GRAMMARS[0].read(&Asked { preset: Some(query), ..asked(b"/img/a") }) {
        check_key(reading.options);
    }
    if let Ok(Query { options, .. }) = Query::parse(query) {
        let again = Query::parse(options.to_string().as_bytes());
        assert_eq!(again, Ok(Query { options, rest: Vec::new() }), "the canonical text must read as itself");
    }
}

/// No two recipes may have the same text in a cache key.
fn check_key(options: Options) {
    static SEEN: Mutex<BTreeMap<String, Options>> = Mutex::new(BTreeMap::new());
    let mut seen = SEEN.lock().expect("one thread");
    if seen.len() > 100_000 {
        seen.clear();
    }
    assert_eq!(*seen.entry(options.to_string()).or_insert_with(|| options.clone()), options);
}

fn check_remote(remote: &Remote) {
    assert!(format!(".{}", remote.host()).ends_with(".example.com"), "{remote}");
    check_target(remote.target());
}

fn check_target(target: &str) {
    let path: Vec<u8> =
        percent_encoding::percent_decode_str(target.split('?').next().unwrap_or(target)).collect();
    assert!(
        path.starts_with(b"/") && !path.split(|byte| b"/\\".contains(byte)).any(|it| it == b".."),
        "{target}"
    );
    assert!(target.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'#'), "{target}");
}

/// A URL to sign, and on a second line changes to the signed one. With them it is refused, or asks for the same.
pub fn signatures(input: &[u8]) {
    let [url, changes] = lines(input);
    let Ok(text) = str::from_utf8(url) else { return };
    for open in GRAMMARS.iter().filter(|grammar| !grammar.hosts.is_empty()) {
        let key = SigningKey::new("1", b"5ec2e7:5a17", open.dialect).expect("a good secret");
        let keyed =
            Grammar { keys: vec![key.clone()], source_params: SourceParams::default(), ..open.clone() };
        let Ok(link) = Link::new(open.dialect, "/img/", text) else { continue };
        let varied = link.with_width(16).with_format(Format::Png).with_crop(1, 1).with_version(1);
        let _ = (read(open, varied.to_string().as_bytes()), link.source(), link.width());

        let Ok(signed) = link.signed(&key, Some("1"), None) else { continue };
        let mut signed = signed.to_string().into_bytes();
        let first = match read(&keyed, &signed) {
            Ok(reading) => reading,
            Err(refusal) => {
                let is_ours = text.starts_with("/img/");
                assert!(!is_ours || refusal.text != "The signature is wrong.", "{:?}", open.dialect);
                continue;
            }
        };
        for &[at, removed, byte] in changes.as_chunks().0 {
            let at = usize::from(at) % (signed.len() + 1);
            let end = signed.len().min(at + usize::from(removed % 4));
            signed.splice(at..end, (byte != 0).then_some(byte));
        }
        if let Ok(second) = read(&keyed, &signed) {
            assert_eq!(first, second, "{:?}: {}", open.dialect, signed.escape_ascii());
        }
    }
}

/// `Accept`, then the hints for density, width and viewport.
pub fn headers(input: &[u8]) {
    let [accept, density, width, viewport] = lines(input);
    let offered = [Format::Avif, Format::Webp];
    let accepted = Accepted::parse([accept], &offered);
    for format in offered.into_iter().filter(|&format| accepted.contains(format)) {
        assert!(String::from_utf8_lossy(accept).to_ascii_lowercase().contains(format.media_type()));
    }
    let header = |name: &str| match name {
        "Sec-CH-DPR" => Some(density),
        "Width" => Some(width),
        "Sec-CH-Viewport-Width" => Some(viewport),
        _ => None,
    };
    let asked = Asked { header: &header, ..asked(b"/img/a?w=auto&dpr=auto") };
    let options = GRAMMARS[0].read(&asked).expect("a hint is never refused").options;
    // Twelve widths times seven densities, or no width.
    static KEYS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut keys = KEYS.lock().expect("one thread");
    keys.insert(options.to_string());
    assert!(keys.len() <= 12 * 7 + 1, "hints must make few cache keys");
}
