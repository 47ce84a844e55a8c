//! What the operator decides, as opposed to the URL.

use std::fmt::Write;
use std::sync::Arc;

use crate::{Format, Watermark};

/// The settings of one location.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The formats that negotiation offers, the most preferred first.
    pub formats: Vec<Format>,
    /// The qualities used when a URL has no `q`.
    pub quality: Quality,
    /// How hard the encoders try.
    pub effort: Effort,
    /// The most pixels that a source or a result may have.
    pub max_pixels: u64,
    /// Laid over every result.
    pub watermark: Option<Arc<Watermark>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            formats: vec![Format::Avif, Format::Webp],
            quality: Quality::default(),
            effort: Effort::default(),
            max_pixels: 120_000_000,
            watermark: None,
        }
    }
}

impl Settings {
    /// The settings that change the picture, as text for a cache key.
    ///
    /// `max_pixels` is left out: it decides whether there is a picture, never which.
    pub fn fingerprint(&self) -> String {
        let Quality { jpeg, webp, avif } = self.quality;
        let mut text = format!("q{jpeg},{webp},{avif}");
        for format in &self.formats {
            write!(text, ",{format}").expect("a String takes any text");
        }
        if self.effort == Effort::Small {
            text.push_str(",small");
        }
        if let Some(watermark) = &self.watermark {
            write!(text, ",wm{watermark}").expect("a String takes any text");
        }
        text
    }
}

/// What an encoder saves first, at the same look.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effort {
    /// CPU time.
    #[default]
    Fast,
    /// Bytes.
    Small,
}

/// A quality from 1 to 100 for each lossy format, on that format's own scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quality {
    jpeg: u8,
    webp: u8,
    avif: u8,
}

impl Default for Quality {
    /// Matched by SSIMULACRA2 to what sharp gives with its defaults.
    fn default() -> Self {
        Self { jpeg: 80, webp: 75, avif: 52 }
    }
}

/// A quality that cannot be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadQuality {
    /// PNG and GIF have no quality.
    #[error("png and gif have no quality")]
    Lossless,
    /// The value is not from 1 to 100.
    #[error("a quality is from 1 to 100")]
    OutOfRange,
}

impl Quality {
    /// Sets the quality of one lossy format.
    pub fn set(&mut self, format: Format, quality: u8) -> Result<(), BadQuality> {
        let slot = match format {
            Format::Jpeg => &mut self.jpeg,
            Format::Webp => &mut self.webp,
            Format::Avif => &mut self.avif,
            Format::Png | Format::Gif => return Err(BadQuality::Lossless),
        };
        if !(1..=100).contains(&quality) {
            return Err(BadQuality::OutOfRange);
        }
        *slot = quality;
        Ok(())
    }

    pub(crate) fn of(self, format: Format) -> u8 {
        match format {
            Format::Jpeg => self.jpeg,
            Format::Webp => self.webp,
            Format::Avif => self.avif,
            Format::Png | Format::Gif => 100,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quality_refuses_png_and_values_out_of_range() {
        let mut quality = Quality::default();
        assert_eq!(quality.set(Format::Png, 50), Err(BadQuality::Lossless));
        assert_eq!(quality.set(Format::Jpeg, 0), Err(BadQuality::OutOfRange));
        assert_eq!(quality.set(Format::Avif, 101), Err(BadQuality::OutOfRange));
        assert_eq!(quality, Quality::default());
    }

    #[test]
    fn fingerprint_follows_what_changes_the_picture() {
        let plain = Settings::default().fingerprint();
        for format in [Format::Jpeg, Format::Webp, Format::Avif] {
            let mut settings = Settings::default();
            settings.quality.set(format, 1).unwrap();
            assert_ne!(settings.fingerprint(), plain);
        }
        let reordered = Settings { formats: vec![Format::Webp, Format::Avif], ..Settings::default() };
        assert_ne!(reordered.fingerprint(), plain);
        assert_ne!(Settings { effort: Effort::Small, ..Settings::default() }.fingerprint(), plain);
        assert_eq!(Settings { max_pixels: 1, ..Settings::default() }.fingerprint(), plain);
    }
}
