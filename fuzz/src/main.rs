//! All fuzz targets in one program, since each instrumented link is slow. `FUZZ_TARGET` names the one to run.

#![no_main]

mod heap;
mod pictures;
mod purges;
mod stored;
mod urls;

use std::sync::LazyLock;

type Target = fn(&[u8]);

/// `scripts/fuzz.sh` reads the names from here.
const TARGETS: [(&str, Target); 10] = [
    ("urls", urls::dialects),
    ("signatures", urls::signatures),
    ("headers", urls::headers),
    ("purges", purges::requests),
    ("stored", stored::objects),
    ("logs", stored::access_logs),
    ("containers", pictures::containers),
    ("profiles", pictures::profiles),
    ("sources", pictures::sources),
    ("edits", pictures::edits),
];

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|(name, _)| *name == wanted).expect("FUZZ_TARGET must name a target").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));

/// The first `N` lines of an input. The last takes the rest, and missing ones are empty.
fn lines<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut lines = input.splitn(N, |&byte| byte == b'\n');
    std::array::from_fn(|_| lines.next().unwrap_or_default())
}
