//! Recognises a file by its first bytes.

use super::is_svg;

pub enum Kind {
    Jpeg,
    Png,
    Webp,
    Gif,
    Avif,
    Tiff,
    Bmp,
}

/// The lengths of the editions of BMP's second header.
const BMP_HEADERS: [u8; 7] = [12, 40, 52, 56, 64, 108, 124];

/// The format of a file that can be decoded, or else words that complete "The source is".
pub fn sniff(bytes: &[u8]) -> Result<Kind, &'static str> {
    let head = &bytes[..bytes.len().min(1024)];
    let at = |offset: usize, magic: &[u8]| head.get(offset..).is_some_and(|rest| rest.starts_with(magic));
    let mentions = |word: &[u8]| head.windows(word.len()).any(|window| window.eq_ignore_ascii_case(word));
    let is_markup = head.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(head).trim_ascii_start().starts_with(b"<");
    let has_brand = |prefix: &[u8]| {
        at(4, b"ftyp") && (8..usize::from(head[3])).step_by(4).any(|offset| at(offset, prefix))
    };
    match head {
        [0xFF, 0xD8, 0xFF, ..] => Ok(Kind::Jpeg),
        _ if at(0, b"\x89PNG\r\n\x1a\n") => Ok(Kind::Png),
        _ if at(0, b"RIFF") && at(8, b"WEBP") => Ok(Kind::Webp),
        _ if at(0, b"GIF87a") || at(0, b"GIF89a") => Ok(Kind::Gif),
        _ if has_brand(b"avif") || has_brand(b"avis") => Ok(Kind::Avif),
        [b'I', b'I', b'*' | b'+', 0, ..] | [b'M', b'M', 0, b'*' | b'+', ..] => Ok(Kind::Tiff),
        _ if at(0, b"BM") && BMP_HEADERS.iter().any(|&length| at(14, &[length, 0, 0, 0])) => Ok(Kind::Bmp),
        [] => Err("empty"),
        _ if has_brand(b"hei") || has_brand(b"hev") || has_brand(b"mif1") => Err("HEIC"),
        _ if has_brand(b"crx ") => Err("a camera's raw file"),
        _ if at(4, b"ftyp") => Err("a video"),
        _ if at(0, b"\xFF\x0A") || at(4, b"JXL ") => Err("JPEG XL"),
        _ if at(0, b"\0\0\x01\0") => Err("an ICO icon"),
        _ if at(0, b"8BPS") => Err("a Photoshop document"),
        _ if at(0, b"%PDF") => Err("PDF"),
        _ if at(0, b"\x1F\x8B") => Err("gzip data"),
        _ if at(0, b"version https://git-lfs") => Err("a Git LFS pointer"),
        _ if is_svg(bytes) => Err("SVG, which has no pixels to use here"),
        _ if is_markup && (mentions(b"<html") || mentions(b"<!doctype html")) => Err("HTML"),
        _ => Err("not a known kind of image"),
    }
}
