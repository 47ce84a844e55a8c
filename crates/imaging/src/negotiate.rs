//! Reads `Accept`, and chooses a format for a URL that names none.

use std::fmt;

use crate::Format;
use crate::geometry::Size;

/// The offered formats that a client names. Its text is the same for equivalent headers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Accepted([bool; Format::ALL.len()]);

impl Accepted {
    /// Finds the `offered` formats that the headers name with a weight above 0.
    ///
    /// Wildcards do not count: browsers that decode neither WebP nor AVIF send `image/*` too.
    pub fn parse<'a>(accept_header_values: impl IntoIterator<Item = &'a [u8]>, offered: &[Format]) -> Self {
        let mut accepted = Self::default();
        for range in accept_header_values.into_iter().flat_map(|value| value.split(|&byte| byte == b',')) {
            let mut parts = range.split(|&byte| byte == b';').map(<[u8]>::trim_ascii);
            let media_type = parts.next().unwrap_or_default();
            let named =
                offered.iter().find(|format| media_type.eq_ignore_ascii_case(format.media_type().as_bytes()));
            if let Some(&format) = named {
                accepted.0[format as usize] = !parts.any(is_zero_weight);
                // Every cache hit comes here, and browsers name their best formats first.
                if offered.iter().all(|&format| accepted.contains(format)) {
                    break;
                }
            }
        }
        accepted
    }

    /// Whether the client names `format`.
    pub fn contains(self, format: Format) -> bool {
        self.0[format as usize]
    }

    /// The same client, as if it did not name `format`.
    #[must_use]
    pub fn without(mut self, format: Format) -> Self {
        self.0[format as usize] = false;
        self
    }

    /// Whether the client can show `format`, named or not.
    pub(crate) fn takes(self, format: Format) -> bool {
        format.is_universal() || self.contains(format)
    }

    /// The first of `offered` that the client names and that suits the picture, else JPEG, PNG or GIF.
    pub(crate) fn choose(self, offered: &[Format], needs: Needs) -> Format {
        // A GIF has few colours and no partial alpha, so it is only ever a last resort.
        let named = offered.iter().copied().filter(|&format| self.contains(format) && format != Format::Gif);
        let suits = |format: &Format| {
            format.holds(needs.size)
                && (format.has_alpha() || !needs.transparent)
                && (format.animates() || !needs.animated)
        };
        let fallback = (!needs.lossless_source).then_some(Format::Jpeg);
        named.chain(fallback).find(suits).unwrap_or(last_resort(needs.animated))
    }
}

/// The format that holds the largest pictures of a kind, for any client.
pub(crate) fn last_resort(animated: bool) -> Format {
    if animated { Format::Gif } else { Format::Png }
}

/// What a picture asks of its format.
#[derive(Clone, Copy)]
pub(crate) struct Needs {
    pub size: Size,
    pub transparent: bool,
    pub animated: bool,
    /// A PNG or GIF is likely to be a drawing, which JPEG would smear.
    pub lossless_source: bool,
}

fn is_zero_weight(parameter: &[u8]) -> bool {
    let [b'q' | b'Q', rest @ ..] = parameter else { return false };
    let weight = rest.trim_ascii_start().strip_prefix(b"=");
    weight.is_some_and(|weight| !weight.iter().any(|digit| (b'1'..=b'9').contains(digit)))
}

impl fmt::Display for Accepted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for format in Format::ALL.into_iter().filter(|&format| self.contains(format)) {
            f.write_str(separator)?;
            f.write_str(format.name())?;
            separator = ",";
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OFFERED: [Format; 2] = [Format::Avif, Format::Webp];

    fn accepted(headers: &[&str]) -> Accepted {
        Accepted::parse(headers.iter().map(|header| header.as_bytes()), &OFFERED)
    }

    #[test]
    fn counts_only_offered_formats_named_with_a_weight() {
        for (headers, text) in [
            (&["image/avif,image/webp,image/apng,image/*,*/*;q=0.8"][..], "webp,avif"),
            (&["IMAGE/WebP ; Q=0.001", " image/avif"], "webp,avif"),
            (&["image/avif;q=0,image/webp"], "webp"),
            (&["image/avif; q=0.000, image/webp;level=1; q = 0"], ""),
            (&["image/png,image/*,*/*"], ""),
            (&["image/avif-sequence,image/webp2,,;"], ""),
            (&[], ""),
        ] {
            assert_eq!(accepted(headers).to_string(), text, "{headers:?}");
        }
    }

    #[test]
    fn chooses_a_format_that_holds_the_picture() {
        let photo =
            Needs { size: Size::new(800, 600), transparent: false, animated: false, lossless_source: false };
        let wide = |width| Needs { size: Size::new(width, 10), ..photo };
        let (both, webp) = (accepted(&["image/webp,image/avif"]), accepted(&["image/webp"]));
        let none = Accepted::default();
        for (client, needs, format) in [
            (both, photo, Format::Avif),
            (webp, wide(16_383), Format::Webp),
            (webp, wide(16_384), Format::Jpeg),
            (both, wide(70_000), Format::Png),
            (webp, Needs { transparent: true, ..wide(16_384) }, Format::Png),
            (both, Needs { animated: true, ..photo }, Format::Webp),
            (both.without(Format::Webp), Needs { animated: true, ..photo }, Format::Gif),
            (webp, Needs { animated: true, ..wide(16_384) }, Format::Gif),
            (none, photo, Format::Jpeg),
            (none, Needs { transparent: true, ..photo }, Format::Png),
            (none, Needs { lossless_source: true, ..photo }, Format::Png),
        ] {
            assert_eq!(client.choose(&OFFERED, needs), format);
        }
    }
}
