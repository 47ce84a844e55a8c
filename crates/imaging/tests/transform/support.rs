//! Makes sources with other encoders than the pipeline's, and looks at results.

use std::io::Cursor;

use coldgate_imaging::{
    Accepted, Asked, Dialect, Error, Format, Grammar, Picture, Query, Settings, transform,
};
use image::codecs::{png::PngEncoder, webp::WebPEncoder};
use image::{DynamicImage, ImageEncoder, ImageFormat, Rgba, RgbaImage};
use jpeg_encoder::{ColorType, Encoder};

pub const WHITE: [u8; 4] = [255; 4];
pub const RED: [u8; 4] = [255, 0, 0, 255];

pub type JpegEncoder<'a> = Encoder<&'a mut Vec<u8>>;

/// Smooth, and different in every corner.
pub fn gradient(width: u32, height: u32) -> RgbaImage {
    let ramp = |place: u32, side: u32| (40 + 170 * (2 * place + 1) / (2 * side)) as u8;
    RgbaImage::from_fn(width, height, |x, y| Rgba([ramp(x, width), ramp(y, height), 90, 255]))
}

pub fn flat(width: u32, height: u32, colour: [u8; 4]) -> RgbaImage {
    RgbaImage::from_pixel(width, height, Rgba(colour))
}

pub fn file(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

pub fn png(image: impl Into<DynamicImage>) -> Vec<u8> {
    file(image, ImageFormat::Png)
}

pub fn jpeg(image: &RgbaImage, set_up: impl FnOnce(&mut JpegEncoder)) -> Vec<u8> {
    jpeg_of(image, image.dimensions(), ColorType::Rgba, set_up)
}

pub fn jpeg_of(
    samples: &[u8],
    size: (u32, u32),
    colour: ColorType,
    set_up: impl FnOnce(&mut JpegEncoder),
) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes, 98);
    encoder.set_sampling_factor(jpeg_encoder::SamplingFactor::R_4_2_0);
    set_up(&mut encoder);
    encoder.encode(samples, size.0 as u16, size.1 as u16, colour).unwrap();
    bytes
}

/// The picture as a JPEG, a PNG and a WebP, each with this EXIF and profile unless they are empty.
pub fn tagged(image: &RgbaImage, exif: &[u8], icc: &[u8]) -> [Vec<u8>; 3] {
    fn write(image: &RgbaImage, mut encoder: impl ImageEncoder, exif: &[u8], icc: &[u8]) {
        encoder.set_exif_metadata(exif.to_vec()).unwrap();
        encoder.set_icc_profile(icc.to_vec()).unwrap();
        image.write_with_encoder(encoder).unwrap();
    }
    offer_seed("profiles", icc);
    let jpeg = jpeg(image, |encoder| {
        encoder.add_app_segment(1, [b"Exif\0\0", exif].concat()).unwrap();
        encoder.add_icc_profile(icc).unwrap();
    });
    let (mut png, mut webp) = (Vec::new(), Vec::new());
    write(image, PngEncoder::new(&mut png), exif, icc);
    write(image, WebPEncoder::new_lossless(&mut webp), exif, icc);
    [jpeg, png, webp]
}

/// Leaves a small input where `scripts/fuzz.sh` asks for it, as a seed for a fuzz target.
pub fn offer_seed(target: &str, input: &[u8]) {
    if let Some(directory) = std::env::var_os("COLDGATE_SEEDS").filter(|_| input.len() <= 8192) {
        let name = format!("{target}/{:x}", xxhash_rust::xxh3::xxh3_64(input));
        std::fs::write(std::path::Path::new(&directory).join(name), input).unwrap();
    }
}

pub fn attempt(source: &[u8], query: &str) -> Result<Picture, Error> {
    transform(
        source,
        &Query::parse(query.as_bytes()).unwrap().options,
        Accepted::default(),
        &Settings::default(),
    )
    .inspect(|picture| [source, &picture.bytes].into_iter().for_each(|file| offer_seed("sources", file)))
}

pub fn run(source: &[u8], query: &str) -> Picture {
    attempt(source, query).unwrap_or_else(|error| panic!("{query}: {error:?}"))
}

/// The pixels of the result, as stored. A JPEG is read back through the pipeline.
pub fn pixels(source: &[u8], query: &str) -> RgbaImage {
    let picture = run(source, query);
    if picture.format == Some(Format::Jpeg) {
        return pixels(&picture.bytes, "fmt=png");
    }
    image::load_from_memory(&picture.bytes).unwrap().into_rgba8()
}

pub fn contains(bytes: &[u8], piece: &[u8]) -> bool {
    bytes.windows(piece.len()).any(|window| window == piece)
}

#[track_caller]
pub fn assert_near(got: &Rgba<u8>, wanted: [u8; 4], tolerance: u8, case: &str) {
    let near = got.0.iter().zip(wanted).all(|(got, wanted)| got.abs_diff(wanted) <= tolerance);
    assert!(near, "{case}: {:?} is not near {wanted:?}", got.0);
}

#[track_caller]
pub fn assert_alike(got: &RgbaImage, wanted: &RgbaImage, tolerance: u8, case: &str) {
    assert_eq!(got.dimensions(), wanted.dimensions(), "{case}");
    for (got, wanted) in got.pixels().zip(wanted.pixels()) {
        assert_near(got, wanted.0, tolerance, case);
    }
}

pub fn noise(width: u32, height: u32) -> RgbaImage {
    let mut random = fastrand::Rng::with_seed(1);
    RgbaImage::from_fn(width, height, |_, _| Rgba([random.u8(..), random.u8(..), random.u8(..), 255]))
}

/// The PNG with one more chunk after its header.
pub fn with_png_chunk(file: &[u8], name: &[u8; 4], data: &[u8]) -> Vec<u8> {
    const HEADER_BYTES: usize = 33;
    let mut other = Vec::new();
    png::Encoder::new(&mut other, 1, 1)
        .write_header()
        .unwrap()
        .write_chunk(png::chunk::ChunkType(*name), data)
        .unwrap();
    [&file[..HEADER_BYTES], &other[HEADER_BYTES..][..12 + data.len()], &file[HEADER_BYTES..]].concat()
}

/// For a client with this `Accept` header.
pub fn run_for(accept: &str, source: &[u8], query: &str) -> Picture {
    let (options, settings) = (Query::parse(query.as_bytes()).unwrap().options, Settings::default());
    transform(source, &options, Accepted::parse([accept.as_bytes()], &settings.formats), &settings).unwrap()
}

pub fn within(max_pixels: u64, source: &[u8], query: &str) -> Result<Picture, Error> {
    let settings = Settings { max_pixels, ..Settings::default() };
    transform(source, &Query::parse(query.as_bytes()).unwrap().options, Accepted::default(), &settings)
}

/// The pixels that these options of imgproxy's give.
pub fn imgproxy(source: &[u8], options: &str, settings: &Settings) -> RgbaImage {
    let path = format!("/_/{options}/plain/a@png");
    let asked =
        Asked { path: path.as_bytes(), prefix: b"/", query: b"", preset: None, header: &|_| None, now: 0 };
    let options = Grammar { dialect: Dialect::Imgproxy, ..Grammar::default() }.read(&asked).unwrap().options;
    pixels(&transform(source, &options, Accepted::default(), settings).unwrap().bytes, "")
}
