//! The image pipeline. Besides a crash or a hang, these are faults: a 5xx, a result that cannot be read back, and
//! memory far above the estimate.

use std::sync::{Arc, LazyLock};

use coldgate_imaging::{
    Accepted, Dialect, Effort, Grammar, Options, Picture, Placement, Query, Settings, Stop, Transform,
    Watermark,
};
use libfuzzer_sys::arbitrary::{Result, Unstructured};

use crate::{heap, urls};

/// Larger pictures would take the time of thousands of small ones.
const MAX_PIXELS: u64 = 70_000;

/// A header is read before any memory is reserved. A PNG's profile may inflate to a thousand times its length.
fn header_memory(file: &[u8]) -> u64 {
    (8 << 20) + 4096 * file.len() as u64
}

fn settings() -> Settings {
    Settings { max_pixels: MAX_PIXELS, ..Settings::default() }
}

fn options(query: &str) -> Options {
    Query::parse(query.as_bytes()).expect("a good query").options
}

fn open<'a>(file: &'a [u8], options: &'a Options, settings: &'a Settings) -> Option<Transform<'a>> {
    let accepted = Accepted::parse([&b"image/webp,image/avif"[..]], &settings.formats);
    let (opened, bytes) = heap::measure(|| Transform::open(file, options, accepted, settings));
    assert!(bytes <= header_memory(file), "the header took {bytes} bytes");
    opened.inspect_err(|error| assert!(error.status() < 500, "{error:?}")).ok()
}

fn run(file: &[u8], options: &Options, settings: &Settings) -> Option<Picture> {
    let transform = open(file, options, settings)?;
    let estimate = transform.memory();
    let (made, bytes) = heap::measure(|| transform.run(Stop::NEVER));
    assert!(bytes <= 2 * estimate, "{options}: took {bytes} bytes, for an estimate of {estimate}");
    made.inspect_err(|error| assert!(error.status() < 500, "{options}: {error:?}")).ok()
}

fn run_and_read_back(file: &[u8], asked: &Options, settings: &Settings) {
    let Some(picture) = run(file, asked, settings) else { return };
    let back = run(&picture.bytes, &options("w=1&h=1&fmt=jpeg"), &Settings::default());
    assert!(back.is_some(), "{asked}: the result cannot be read");
}

/// A file's header alone: its blocks, EXIF, and the estimate. Quick, so sizes need no limit of their own.
pub fn containers(file: &[u8]) {
    if let Some(transform) = open(file, &Options::default(), &Settings::default()) {
        assert!(transform.memory() > 0);
    }
}

/// A file, decoded in each of the ways that options lead to. Without options, its metadata is stripped.
pub fn sources(file: &[u8]) {
    const QUERIES: [&str; 8] = [
        "",
        "q=1",
        "w=3&fmt=jpeg",
        "w=11&fmt=png",
        "w=24&fmt=webp",
        "crop=1,1,9,5&fmt=png",
        "w=9&h=5&trim&position=attention&fmt=jpeg",
        "w=20&rotate=80&bg=red&fmt=gif",
    ];
    let choice = file.iter().fold(0, |sum, byte| sum ^ byte);
    run_and_read_back(file, &options(QUERIES[usize::from(choice) % QUERIES.len()]), &settings());
}

/// An ICC profile, on a picture of the model that it names.
pub fn profiles(icc: &[u8]) {
    let model = match icc.get(16..20) {
        Some(b"GRAY") => GREY,
        Some(b"CMYK") => CMYK,
        _ => RGB,
    };
    let file = tiff([4, 4], model, false, 1, &[0, 255, 128, 7, 250], icc);
    assert!(
        run(&file, &options("fmt=png&negate"), &settings()).is_some(),
        "a profile must not cost the picture"
    );
}

/// Any options, on a sound picture of any shape, model and orientation.
pub fn edits(input: &[u8]) {
    let _ = edit(&mut Unstructured::new(input));
}

fn edit(input: &mut Unstructured<'_>) -> Result<()> {
    const NATIVE: &str = "w=# h=# w=#&h=# dpr=% fit=contain fit=fill fit=inside fit=outside pos=entropy \
        pos=attention pos=left-top pos=southeast fp=%,% enlarge kernel=nearest kernel=linear kernel=mitchell \
        kernel=mks2021 q=# flip flop r=# r=-% r=90 trim trim=#,white crop=#,#,#,# extend=#,# extendWith=copy \
        extendWith=repeat extendWith=mirror bg=rgba(#,#,#,%) bg=black flatten blur=# blur=% sharpen sharpen=% \
        median=# threshold=# brightness=% saturation=% lightness=-# hue=# grayscale tint=red negate normalize \
        gamma=2.2 gammaOut=1.1";
    const IMGPROXY: &str = "w:# h:# rs:fill:#:# rs:fill-down:#:# rs:auto:#:# rs:force:#:# el:1 ex:1:so dpr:% z:% \
        z:# g:sm g:fp:%:% g:noea c:#:# c:%:%:sm c:#:#:nowe:#:# t:#:ff00ff t:# pd:#:# rot:90 fl:1:0 bg:#:#:# bl:% \
        wm:1 wm:%:ce:-#:%:% wm:1:soea:#:#:1";
    static WATERMARK: LazyLock<Arc<Watermark>> = LazyLock::new(|| {
        let file = tiff([70, 9], RGB, true, 1, &[9, 200, 255], &[]);
        Watermark::new(&file, Placement { margin: 1, ..Placement::default() }).expect("a good file").into()
    });

    let is_native = input.ratio(3, 4)?;
    let templates: Vec<&str> = if is_native { NATIVE } else { IMGPROXY }.split(' ').collect();
    let format = input.choose(&["jpeg", "png", "jpeg", "png", "webp", "gif", "avif"])?;
    let mut text = if is_native { format!("/img/a?fmt={format}") } else { format!("/img/_/f:{format}") };
    for _ in 0..input.int_in_range(0..=9)? {
        text.push(if is_native { '&' } else { '/' });
        for character in input.choose(&templates)?.chars() {
            match character {
                '#' => text += &length(input)?.to_string(),
                '%' => text += &(f32::from(length(input)?.min(100)) / 100.0).to_string(),
                _ => text.push(character),
            }
        }
    }
    let (dialect, source) = if is_native { (Dialect::Native, "") } else { (Dialect::Imgproxy, "/plain/a") };
    let grammar = Grammar { dialect, ..Grammar::default() };
    let Ok(reading) = urls::read(&grammar, (text + source).as_bytes()) else { return Ok(()) };

    let size = [length(input)?, length(input)?];
    if u64::from(size[0]) * u64::from(size[1]) > MAX_PIXELS {
        return Ok(());
    }
    let settings = Settings {
        watermark: input.ratio(1, 4)?.then(|| WATERMARK.clone()),
        effort: *input.choose(&[Effort::Fast, Effort::Small])?,
        ..settings()
    };
    let (model, has_alpha) = (*input.choose(&[GREY, RGB, CMYK, YCBCR])?, input.arbitrary()?);
    let (orientation, coded) = (input.int_in_range(1..=8)?, input.choose(&["", "", "fmt=jpeg", "fmt=webp"])?);
    let mut file = tiff(size, model, has_alpha, orientation, input.bytes(input.len())?, &[]);
    // These give planes of halved chroma, and are scaled as they are decoded.
    if !coded.is_empty() {
        file = run(&file, &options(coded), &self::settings()).expect("a good file").bytes;
    }
    run_and_read_back(&file, &reading.options, &settings);
    Ok(())
}

/// Mostly short, and up to 16,383.
fn length(input: &mut Unstructured<'_>) -> Result<u16> {
    let most = *input.choose(&[2, 4, 9, 9, 25, 25, 25, 70, 70, 70, 255, 1000, 16_383])?;
    input.int_in_range(1..=most)
}

/// A TIFF's `PhotometricInterpretation`, and its colour samples.
type Model = (u32, u32);
const GREY: Model = (1, 1);
const RGB: Model = (2, 3);
const CMYK: Model = (5, 4);
const YCBCR: Model = (6, 3);

/// An uncompressed file whose samples repeat `pattern`.
fn tiff(
    size: [u16; 2],
    model: Model,
    has_alpha: bool,
    orientation: u32,
    pattern: &[u8],
    icc: &[u8],
) -> Vec<u8> {
    let ([width, height], samples) = (size.map(u32::from), model.1 + u32::from(has_alpha));
    let length = width * height * samples;
    let (byte, short, long) = (7_u16, 3, 4);
    let tags = [
        (256_u16, long, 1, width),
        (257, long, 1, height),
        (258, short, 1, 8),
        (262, short, 1, model.0),
        (273, long, 1, 8),
        (274, short, 1, orientation),
        (277, short, 1, samples),
        (279, long, 1, length),
        (338, short, 1, 2),
        (530, short, 2, 0x1_0001),
        (34_675, byte, icc.len() as u32, 8 + length),
    ];
    let tags: Vec<_> = tags.iter().filter(|tag| tag.2 > 0 && (has_alpha || tag.0 != 338)).collect();
    let mut file = [*b"II*\0", (8 + length + icc.len() as u32).to_le_bytes()].concat();
    file.extend(pattern.iter().chain(&[0]).cycle().take(length as usize).chain(icc));
    file.extend((tags.len() as u16).to_le_bytes());
    for (tag, kind, count, value) in tags {
        file.extend([tag.to_le_bytes(), kind.to_le_bytes()].as_flattened());
        file.extend([count.to_le_bytes(), value.to_le_bytes()].as_flattened());
    }
    file.extend([0; 4]);
    file
}
