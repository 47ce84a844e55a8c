//! `coldgate samples`: pictures drawn from formulas, so that the repository holds no image files.

mod exif;
mod graphics;
mod paint;
mod scenery;

use std::error::Error;
use std::fs;
use std::path::Path;

use coldgate_imaging::{Accepted, Query, Settings, transform};
use image::codecs::gif::GifEncoder;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{Frame, RgbaImage, imageops};

use crate::Failure;
use crate::output::Output;

type Encoded = Result<Vec<u8>, Box<dyn Error>>;
type Sample = (&'static str, fn() -> Encoded);

const SAMPLES: [Sample; 5] = [
    ("landscape.jpg", || encode(&scenery::lake(), "fmt=jpeg&q=89")),
    ("portrait.jpg", || {
        let sideways = imageops::rotate270(&scenery::balloon());
        Ok(exif::as_from_a_phone(encode(&sideways, "fmt=jpeg&q=89")?))
    }),
    ("badge.png", || encode(&graphics::badge(), "fmt=png")),
    ("pattern.webp", || encode(&graphics::pattern(), "fmt=webp&q=90")),
    ("chart.gif", || {
        let mut bytes = Vec::new();
        GifEncoder::new(&mut bytes).encode_frame(Frame::new(graphics::chart()))?;
        Ok(bytes)
    }),
];

pub fn run(dir: &Path, output: Output) -> Result<(), Failure> {
    fs::create_dir_all(dir).map_err(|error| Failure::file(dir, error))?;
    let mut paths = Vec::new();
    for (name, draw) in SAMPLES {
        let path = dir.join(name);
        draw().and_then(|bytes| Ok(fs::write(&path, bytes)?)).map_err(|error| Failure::file(&path, error))?;
        paths.push(path.display().to_string());
    }
    output.print(&paths, || paths.join("\n") + "\n")
}

/// Reaches the pipeline's encoders by way of a PNG.
fn encode(image: &RgbaImage, query: &str) -> Encoded {
    let mut png = Vec::new();
    image.write_with_encoder(PngEncoder::new_with_quality(
        &mut png,
        CompressionType::Fast,
        FilterType::Up,
    ))?;
    let options = Query::parse(query.as_bytes())?.options;
    Ok(transform(&png, &options, Accepted::default(), &Settings::default())?.bytes)
}
