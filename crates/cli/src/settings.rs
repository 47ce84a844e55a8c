//! The directives that change a picture, as options.

use clap::ValueEnum;
use coldgate_imaging::{Effort, Format, Options, Quality, Query, Settings};

use crate::Failure;

#[derive(clap::Args)]
#[group(id = "settings")]
pub struct Arguments {
    /// As image_effort
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    effort: EffortWord,
    /// As image_quality, such as jpeg=80,avif=52
    #[arg(long, value_name = "FORMAT=N", value_delimiter = ',', value_parser = quality)]
    quality: Vec<(Format, u8)>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum EffortWord {
    #[default]
    Fast,
    Small,
}

impl Arguments {
    pub fn settings(&self) -> Settings {
        let effort = match self.effort {
            EffortWord::Fast => Effort::Fast,
            EffortWord::Small => Effort::Small,
        };
        let mut settings = Settings { effort, ..Settings::default() };
        for &(format, quality) in &self.quality {
            settings.quality.set(format, quality).expect("the parser has tried it");
        }
        settings
    }

    /// The same options, for another run of the command.
    pub fn words(&self) -> Vec<String> {
        let effort = self.effort.to_possible_value().map(|word| format!("--effort={}", word.get_name()));
        self.quality
            .iter()
            .map(|(format, quality)| format!("--quality={format}={quality}"))
            .chain(effort)
            .collect()
    }
}

/// Options as in a native URL.
pub fn options(query: &str) -> Result<Options, Failure> {
    let parsed = Query::parse(query.trim_start_matches('?').as_bytes());
    let Query { options, rest } = parsed.map_err(|error| Failure::Usage(error.to_string()))?;
    // In a URL these would go to the origin. Here they can only be slips.
    if !rest.is_empty() {
        return Err(Failure::Usage(format!("not an image option: {}", String::from_utf8_lossy(&rest))));
    }
    Ok(options)
}

/// The `Accept` of the browsers whose best format is `format`. All that show AVIF name WebP too, and the
/// cache key holds every format that is named.
pub fn accept(format: Format) -> &'static str {
    match format {
        Format::Avif => "image/avif,image/webp,image/apng,image/svg+xml,image/*,*/*;q=0.8",
        Format::Webp => "image/webp,image/apng,image/svg+xml,image/*,*/*;q=0.8",
        _ => "*/*",
    }
}

/// An item of a list, which may have a space after its comma.
pub fn format(word: &str) -> Result<Format, String> {
    word.trim().parse().map_err(|error| format!("{error}"))
}

/// The same, and with the unit of `srcset` or CSS.
pub fn width(word: &str) -> Result<u32, &'static str> {
    let number = word.trim().trim_end_matches("px").trim_end_matches('w').parse().ok();
    number.filter(|width| (1..=16_383).contains(width)).ok_or("expected a width from 1 to 16383")
}

fn quality(word: &str) -> Result<(Format, u8), String> {
    let (name, number) = word.split_once('=').ok_or("expected FORMAT=N")?;
    let (format, quality) = (format(name)?, number.trim().parse().unwrap_or(0));
    Quality::default().set(format, quality).map_err(|error| error.to_string())?;
    Ok((format, quality))
}
