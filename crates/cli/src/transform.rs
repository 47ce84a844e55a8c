//! `coldgate transform`: the module's pipeline, from file to file.

use std::fs;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::time::Instant;

use coldgate_imaging::{Accepted, Error, Format, Options, Picture, transform};
use serde_json::json;

use crate::output::{self, Output};
use crate::{Failure, settings, units};

/// Extensions that promise a picture of a kind that is never written.
const UNWRITABLE: [&str; 25] = [
    "bmp", "dib", "tif", "tiff", "heic", "heif", "hif", "jxl", "jp2", "j2k", "jxr", "ico", "tga", "psd",
    "pdf", "eps", "exr", "hdr", "dds", "qoi", "pbm", "pgm", "ppm", "pnm", "svgz",
];

#[derive(clap::Args)]
pub struct Arguments {
    /// The source image, or - for standard input
    file: PathBuf,
    /// Options as in a URL, such as 'w=640&fmt=webp'
    #[arg(default_value = "", hide_default_value = true)]
    query: String,
    /// Where to write the result, or - for standard output. Without fmt, its extension sets the format
    /// [default: a pipe if there is one, else a file named after the source and the options]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// The Accept header to negotiate with when nothing else sets the format
    #[arg(long, value_name = "HEADER")]
    accept: Option<String>,
    #[command(flatten)]
    settings: settings::Arguments,
}

pub fn run(arguments: &Arguments, output: Output) -> Result<(), Failure> {
    let Arguments { file, query, output: named, accept, settings } = arguments;
    let is_piped =
        named.as_ref().map_or(!output.json && !io::stdout().is_terminal(), |path| path == Path::new("-"));
    if is_piped && output.json {
        return Err(Failure::Usage("the picture and --json cannot both go to standard output".into()));
    }
    let promised = named.as_deref().map_or(Ok(None), promised)?;
    let (options, settings) = (options(query, promised)?, settings.settings());
    let accepted = Accepted::parse(accept.as_ref().map(String::as_bytes), &settings.formats);

    let source = read(file).map_err(|error| Failure::file(file, error))?;
    let started = Instant::now();
    let picture = transform(&source, &options, accepted, &settings).map_err(|error| failure(file, &error))?;
    let took = units::millis(started.elapsed());
    let made = picture.format.map_or("svg", Format::name);
    if let Some(promised) = promised.filter(|&promised| promised != made) {
        return Err(Failure::Usage(format!(
            "the result is {made}, but the extension of --output says {promised}"
        )));
    }

    let path =
        if is_piped { "-".into() } else { named.clone().unwrap_or_else(|| name(file, &options, &picture)) };
    match is_piped {
        true => output::write(&picture.bytes)?,
        false => fs::write(&path, &picture.bytes).map_err(|error| Failure::file(&path, error))?,
    }
    let (path, media_type, bytes) = (path.to_string_lossy(), picture.media_type(), picture.bytes.len());
    if !output.json {
        eprintln!("{path}: {media_type}, {bytes} bytes");
    }
    let result = json!({
        "output": path, "options": options.to_string(), "media_type": media_type,
        "bytes_in": source.len(), "bytes_out": bytes, "time_ms": took,
    });
    output.print(&result, String::new)
}

pub fn failure(file: &Path, error: &Error) -> Failure {
    match error.detail() {
        Some(detail) => Failure::file(file, format_args!("{error} ({detail})")),
        None => Failure::file(file, error),
    }
}

/// The format that a file's extension stands for, if it is an image's.
fn promised(path: &Path) -> Result<Option<&'static str>, Failure> {
    match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
        "jpe" | "jfif" | "pjpeg" => Ok(Some(Format::Jpeg.name())),
        "apng" => Ok(Some(Format::Png.name())),
        "svg" => Ok(Some("svg")),
        other if UNWRITABLE.contains(&other) => {
            Err(Failure::Usage(format!("cannot write .{other}: use .jpg, .png, .webp, .avif or .gif")))
        }
        other => Ok(other.parse().ok().map(Format::name)),
    }
}

fn options(query: &str, promised: Option<&str>) -> Result<Options, Failure> {
    let options = settings::options(query)?;
    match promised.and_then(|name| name.parse::<Format>().ok()) {
        Some(format) if options.negotiates() => {
            settings::options(&format!("fmt={format}&{}", query.trim_start_matches('?')))
        }
        _ => Ok(options),
    }
}

/// `shoe.w640.webp`, in the current directory. It is never the source's own name.
fn name(file: &Path, options: &Options, picture: &Picture) -> PathBuf {
    let stem = file.file_stem().filter(|&stem| stem != "-").unwrap_or("stdin".as_ref());
    let words = options.to_string().replace('=', "").replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let (words, extension) =
        (if words.is_empty() { "out" } else { &words }, picture.format.map_or("svg", Format::name));
    let mut name = stem.to_owned();
    name.push(format!(".{words}.{extension}"));
    name.into()
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    if path != Path::new("-") {
        return fs::read(path);
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}
