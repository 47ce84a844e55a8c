//! `coldgate transform`: the module's pipeline, from file to file.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use coldgate_imaging::{Accepted, Format, Options, Query, Settings, transform};

use crate::Failure;

#[derive(clap::Args)]
pub struct Arguments {
    /// The source image, or - for standard input
    file: PathBuf,
    /// Options as in a URL, such as 'w=640&fmt=webp'
    #[arg(default_value = "", hide_default_value = true)]
    query: String,
    /// Where to write the result, or - for standard output. Without fmt, its extension sets the format
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The Accept header to negotiate with when nothing else sets the format
    #[arg(long, value_name = "HEADER")]
    accept: Option<String>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { file, query, output, accept } = arguments;
    let options = options(query, output)?;
    let settings = Settings::default();
    let accepted = Accepted::parse(accept.as_ref().map(String::as_bytes), &settings.formats);

    let source = read(file).map_err(|error| Failure::file(file, error))?;
    let picture =
        transform(&source, &options, accepted, &settings).map_err(|error| match error.detail() {
            Some(detail) => Failure::file(file, format_args!("{error} ({detail})")),
            None => Failure::file(file, error),
        })?;
    write(output, &picture.bytes).map_err(|error| Failure::file(output, error))?;
    eprintln!("{}: {}, {} bytes", output.display(), picture.media_type(), picture.bytes.len());
    Ok(())
}

fn options(query: &str, output: &Path) -> Result<Options, Failure> {
    let query = query.trim_start_matches('?');
    let parse =
        |query: &str| Query::parse(query.as_bytes()).map_err(|error| Failure::Usage(error.to_string()));
    let Query { options, rest } = parse(query)?;
    // In a URL these would go to the origin. Here they can only be slips.
    if !rest.is_empty() {
        return Err(Failure::Usage(format!("not an image option: {}", String::from_utf8_lossy(&rest))));
    }
    match output.extension().and_then(|extension| extension.to_str()?.parse::<Format>().ok()) {
        Some(format) if options.negotiates() => Ok(parse(&format!("fmt={format}&{query}"))?.options),
        _ => Ok(options),
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    if path != Path::new("-") {
        return fs::read(path);
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if path != Path::new("-") {
        return fs::write(path, bytes);
    }
    io::stdout().write_all(bytes)?;
    io::stdout().flush()
}
